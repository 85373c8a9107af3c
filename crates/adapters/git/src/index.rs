//! Git's index file, version 2. libgit2 would write it only to a real path, where a killed run would leave it.

use std::collections::BTreeMap;

use git2::Oid;
use sha1::{Digest, Sha1};

/// The mode and blob of each path.
pub(crate) type Entries = BTreeMap<Vec<u8>, (u32, Oid)>;

/// Times, owners and sizes are zero, so git compares contents.
pub(crate) fn encode(entries: &Entries) -> Vec<u8> {
    let count = u32::try_from(entries.len()).unwrap_or(u32::MAX);
    let mut file = [*b"DIRC", 2_u32.to_be_bytes(), count.to_be_bytes()].concat();
    for (path, (mode, id)) in entries {
        let length = u16::try_from(path.len()).unwrap_or(u16::MAX).min(0xfff);
        let entry = [&[0; 24][..], &mode.to_be_bytes(), &[0; 12], id.as_bytes(), &length.to_be_bytes(), path].concat();
        file.extend(entry.iter().chain(&[0; 8][entry.len() % 8..]));
    }
    file.extend(Sha1::digest(&file));
    file
}
