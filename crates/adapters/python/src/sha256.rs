use std::fmt::Write;

use sha2::Digest;

/// In hex, as indexes and lockfiles give it.
pub(crate) fn sha256(bytes: &[u8]) -> String {
    let mut hex = String::new();
    sha2::Sha256::digest(bytes).iter().for_each(|byte| _ = write!(hex, "{byte:02x}"));
    hex
}
