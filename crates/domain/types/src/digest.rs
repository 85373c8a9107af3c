use std::str::FromStr;

use serde_json::Value;

use crate::{Error, text_form};

/// A BLAKE3 hash, written as 64 hex digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Digest(blake3::Hash);
text_form!(Digest);

impl Digest {
    /// The head of an empty chain.
    pub const ZERO: Self = Self(blake3::Hash::from_bytes([0; 32]));

    /// The plain hash of a file's contents, as `b3sum` gives it.
    pub fn of_file(contents: &[u8]) -> Self {
        Self(blake3::hash(contents))
    }

    /// Hashes a sequence of parts. Where one part ends and the next begins counts too.
    pub fn of(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&(part.as_ref().len() as u64).to_le_bytes()).update(part.as_ref());
        }
        Self(hasher.finalize())
    }

    /// The head after `record`: BLAKE3 of this head in hex, `0x1e`, and the record as compact JSON with sorted keys.
    #[must_use]
    pub fn chain(self, mut record: Value) -> Self {
        record.sort_all_objects();
        Self(blake3::hash(format!("{self}\x1e{record}").as_bytes()))
    }

    /// The first eight hex digits.
    pub fn short(self) -> String {
        self.0.to_hex()[..8].to_owned()
    }
}

impl FromStr for Digest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let hash = blake3::Hash::from_hex(text).ok().filter(|hash| hash.to_hex().as_str() == text);
        hash.map(Self).ok_or_else(|| Error::new("digest.malformed", format!("{text:?} is not a BLAKE3 digest")))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_chain_hashes_canonical_json() {
        let expected = blake3::hash(format!("{}\x1e{}", "0".repeat(64), r#"{"a":{"x":1,"y":2},"b":1}"#).as_bytes());
        assert_eq!(Digest::ZERO.chain(json!({"b": 1, "a": {"y": 2, "x": 1}})), Digest(expected));
    }

    #[test]
    fn parts_do_not_run_together() {
        assert_ne!(Digest::of(["ab", "c"]), Digest::of(["a", "bc"]));
    }
}
