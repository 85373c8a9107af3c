//! The hash that a tarball must have.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::Digest;

pub(crate) struct Integrity {
    algorithm: String,
    hex: String,
}

impl Integrity {
    /// From `sha512-<base64>`, as a registry gives it. Of several, the strongest.
    pub(crate) fn from_registry(text: &str) -> Option<Self> {
        let (algorithm, hash) = text.split_whitespace().filter_map(|it| it.split_once('-')).max()?;
        Some(Self { algorithm: algorithm.to_owned(), hex: hex(&BASE64_STANDARD.decode(hash).ok()?) })
    }

    /// From `sha512.<hex>`, as `packageManager` gives it.
    pub(crate) fn from_manifest(text: &str) -> Option<Self> {
        text.split_once('.').map(|(algorithm, hex)| Self { algorithm: algorithm.to_owned(), hex: hex.to_owned() })
    }

    /// Whether the two are surely of different files.
    pub(crate) fn contradicts(&self, other: &Self) -> bool {
        self.algorithm == other.algorithm && self.hex != other.hex
    }

    pub(crate) fn holds_for(&self, bytes: &[u8]) -> bool {
        let found = match self.algorithm.as_str() {
            "sha1" => hex(&sha1::Sha1::digest(bytes)),
            "sha224" => hex(&sha2::Sha224::digest(bytes)),
            "sha256" => hex(&sha2::Sha256::digest(bytes)),
            "sha384" => hex(&sha2::Sha384::digest(bytes)),
            "sha512" => hex(&sha2::Sha512::digest(bytes)),
            _ => return false,
        };
        found.eq_ignore_ascii_case(&self.hex)
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        _ = write!(text, "{byte:02x}");
        text
    })
}
