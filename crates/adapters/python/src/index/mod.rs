//! The package indexes of a project, and the gateway through which a jailed package manager reaches them.

mod addresses;
mod all;
mod gateway;
mod metadata;
mod offer;
mod page;
mod replies;
mod tls;
mod upstream;

use std::fmt::Write;

use sha2::Digest;

pub(crate) use self::addresses::{Address, Addresses};
pub(crate) use self::all::Indexes;
pub(crate) use self::gateway::Gateway;
pub(crate) use self::metadata::{Audience, Metadata};
pub(crate) use self::offer::Offer;
pub(crate) use self::page::Upload;

pub(crate) fn sha256(bytes: &[u8]) -> String {
    let mut hex = String::new();
    sha2::Sha256::digest(bytes).iter().for_each(|byte| _ = write!(hex, "{byte:02x}"));
    hex
}

#[cfg(fuzzing)]
pub(crate) fn fuzz(text: &str) {
    page::parse(&"a".parse().unwrap(), &"https://i.example/a/".parse().unwrap(), text);
    Metadata::parse(text);
}
