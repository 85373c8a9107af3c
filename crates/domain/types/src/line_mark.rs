//! What code scanning wants to know of the line that an alert is on.

use std::collections::{BTreeMap, BTreeSet, HashMap};

/// How many characters, from a line's start, go into its hash.
const WINDOW: u32 = 100;
const FACTOR: u64 = 37;
/// Spaces, tabs and carriage returns.
const UNCOUNTED: [u16; 3] = [0x20, 0x09, 0x0d];

/// One line of a file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LineMark {
    /// GitHub's `primaryLocationLineHash`. Its uploader works this out too, and warns of each one that differs.
    pub hash: String,
    /// In UTF-16 code units, as SARIF counts columns.
    pub width: usize,
}

impl LineMark {
    /// For each of the `wanted` lines of `text`, which count from 1.
    pub fn of(text: &str, wanted: &BTreeSet<usize>) -> BTreeMap<usize, Self> {
        let mut units: Vec<_> = text.encode_utf16().filter(|unit| !UNCOUNTED.contains(unit)).collect();
        let ends = units.iter().enumerate().filter(|(_, unit)| **unit == u16::from(b'\n'));
        let starts: Vec<_> = [0].into_iter().chain(ends.map(|(at, _)| at + 1)).collect();
        units.push(u16::MAX);
        units.extend([0; WINDOW as usize]);
        // Any window's hash follows from those of the text up to its start and up to its end.
        let up_to: Vec<u64> =
            [0].into_iter().chain(units.iter().scan(0, |hash, unit| Some(push(hash, *unit)))).collect();
        let hash_at = |start: usize| {
            up_to[start + WINDOW as usize]
                .wrapping_sub(up_to[start].wrapping_mul(const { FACTOR.wrapping_pow(WINDOW) }))
        };
        let (mut seen, mut marks) = (HashMap::<u64, usize>::with_capacity(starts.len()), BTreeMap::new());
        for ((number, line), start) in
            (1..=wanted.last().copied().unwrap_or(0)).zip(text.split_inclusive('\n')).zip(starts)
        {
            let hash = hash_at(start);
            let count = seen.entry(hash).and_modify(|count| *count += 1).or_insert(1);
            if wanted.contains(&number) {
                let width = line.trim_end_matches(['\r', '\n']).encode_utf16().count();
                marks.insert(number, Self { hash: format!("{hash:x}:{count}"), width });
            }
        }
        marks
    }
}

fn push(hash: &mut u64, unit: u16) -> u64 {
    *hash = hash.wrapping_mul(FACTOR).wrapping_add(unit.into());
    *hash
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are those that GitHub's uploader gives.
    #[test]
    fn hashes_are_githubs_whatever_the_line_ends() {
        for text in [" a\nb\n  \t\tc\n d", " a\r\nb\r\n  \t\tc\r\n d"] {
            let marks = LineMark::of(text, &[1, 2, 3, 4].into());
            let hashes: Vec<_> = marks.values().map(|it| it.hash.as_str()).collect();
            assert_eq!(hashes, ["271789c17abda88f:1", "54703d4cd895b18:1", "180aee12dab6264:1", "a23a3dc5e078b07b:1"]);
            assert_eq!(marks[&3].width, 5);
        }
    }
}
