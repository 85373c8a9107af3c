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

    /// Also from a bare SHA-1 in hex, as Yarn 1 puts it after an address. `None` for Berry's own kind of checksum.
    pub(crate) fn from_lockfile(text: &str) -> Option<Self> {
        let is_sha1 = text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_sha1 { Self::from_manifest(&format!("sha1.{text}")) } else { Self::from_registry(text) }
    }

    /// From `sha512.<hex>`, as `packageManager` gives it.
    pub(crate) fn from_manifest(text: &str) -> Option<Self> {
        text.split_once('.').map(|(algorithm, hex)| Self { algorithm: algorithm.to_owned(), hex: hex.to_owned() })
    }

    /// `None` if they cannot be compared.
    pub(crate) fn agrees_with(&self, other: &Self) -> Option<bool> {
        (self.algorithm == other.algorithm).then(|| self.hex.eq_ignore_ascii_case(&other.hex))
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
