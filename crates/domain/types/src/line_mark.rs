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
        let counted = text.encode_utf16().filter(|unit| !UNCOUNTED.contains(unit));
        let leaving = counted.chain([u16::MAX]).chain(std::iter::repeat(0)).map(u64::from);
        let mut entering = leaving.clone();
        let mut hash = entering.by_ref().take(WINDOW as usize).fold(0, push);
        let mut window = leaving.zip(entering);
        let (mut seen, mut marks) = (HashMap::<u64, usize>::new(), BTreeMap::new());
        for (number, line) in (1..=wanted.last().copied().unwrap_or(0)).zip(text.split_inclusive('\n')) {
            let count = seen.entry(hash).and_modify(|count| *count += 1).or_insert(1);
            if wanted.contains(&number) {
                let width = line.trim_end_matches(['\r', '\n']).encode_utf16().count();
                marks.insert(number, Self { hash: format!("{hash:x}:{count}"), width });
            }
            for (left, entered) in window.by_ref() {
                hash = push(hash, entered).wrapping_sub(left.wrapping_mul(const { FACTOR.wrapping_pow(WINDOW) }));
                if left == u64::from(b'\n') || !line.ends_with('\n') {
                    break;
                }
            }
        }
        marks
    }
}

fn push(hash: u64, unit: u64) -> u64 {
    hash.wrapping_mul(FACTOR).wrapping_add(unit)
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
