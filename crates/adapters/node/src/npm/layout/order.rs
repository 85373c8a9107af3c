//! The order in which npm writes the keys of an object.

use std::cmp::Ordering;

use serde_json::Value;

const FIRST: [&str; 8] =
    ["name", "version", "lockfileVersion", "resolved", "integrity", "requires", "packages", "dependencies"];

/// As English sorts them, before digits and letters.
const MARKS: &[u8] = b" _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$";

/// Sorts every object in `value`: plain values come before objects.
pub(super) fn sort(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(sort),
        Value::Object(object) => {
            let mut members: Vec<_> = std::mem::take(object).into_iter().collect();
            members.sort_by(|(a, left), (b, right)| {
                by_number(a, b).then(left.is_object().cmp(&right.is_object())).then_with(|| compare(a, b))
            });
            object.extend(members);
            object.values_mut().for_each(sort);
        }
        _ => {}
    }
}

pub(super) fn compare(a: &str, b: &str) -> Ordering {
    let rank = |key: &str| FIRST.iter().position(|it| *it == key).unwrap_or(FIRST.len());
    let shared = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    let (a_rest, b_rest) = (&a.as_bytes()[shared..], &b.as_bytes()[shared..]);
    by_number(a, b)
        .then(rank(a).cmp(&rank(b)))
        .then_with(|| a_rest.iter().copied().map(weight).cmp(b_rest.iter().copied().map(weight)))
        // Small letters come first.
        .then_with(|| b.cmp(a))
}

/// JavaScript keeps the keys that are whole numbers ahead of all others.
fn by_number(a: &str, b: &str) -> Ordering {
    let number = |key: &str| key.parse::<u32>().ok().filter(|it| it.to_string() == key).map_or(u64::MAX, u64::from);
    number(a).cmp(&number(b))
}

fn weight(byte: u8) -> usize {
    let mark = if byte.is_ascii_alphanumeric() { None } else { MARKS.iter().position(|it| *it == byte) };
    mark.unwrap_or(MARKS.len() + usize::from(byte.to_ascii_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_order_that_npm_writes() {
        let keys = ["9", "101", "version", "_a", "@s/a", "7zip", "a", "A", "a_b", "a-b", "a.b", "a/b", "a1", "ab", "B"];
        assert!(keys.is_sorted_by(|a, b| compare(a, b).is_lt()));
    }
}
