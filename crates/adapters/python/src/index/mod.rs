//! The package indexes of a project, and the gateway through which a jailed package manager reaches them.

mod addresses;
mod all;
mod gateway;
mod metadata;
mod offer;
mod page;
mod releases;
mod replies;
mod tls;
mod upstream;

pub(crate) use self::addresses::{Address, Addresses};
pub(crate) use self::all::Indexes;
pub(crate) use self::gateway::Gateway;
pub(crate) use self::metadata::{Audience, Metadata};
pub(crate) use self::offer::Offer;
pub(crate) use self::page::Upload;

#[cfg(fuzzing)]
pub(crate) fn fuzz(text: &str) {
    page::parse(&"a".parse().unwrap(), &"https://i.example/a/".parse().unwrap(), text);
    Metadata::parse(text);
}
