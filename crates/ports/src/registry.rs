//! What the user says of registries, and what they are told of them.

use std::str::FromStr;

use codegenie_types::{Error, PackageName, Result};
use serde::{Deserialize, Serialize};

/// Where a registry is. Parse it from `HOST`, or from `HOST:PORT` if the port is not the usual one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegistryHost(String);

impl RegistryHost {
    /// Whether it is the `host` or `host:port` of an address.
    #[doc(hidden)]
    pub fn is(&self, authority: &str) -> bool {
        self.0.eq_ignore_ascii_case(authority)
    }
}

impl std::fmt::Display for RegistryHost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromStr for RegistryHost {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte)) {
            return Err(Error::new("registry.malformed_host", format!("{text:?} is not a host with an optional port"))
                .with_hint("give one such as npm.example.com or npm.example.com:8443, and not a URL"));
        }
        Ok(Self(text.trim_end_matches(":443").to_owned()))
    }
}

/// Packages of your own, which only share a name with public malware. Parse it from `HOST/NAME`, where the host is
/// that of your registry, and a `*` at the end of the name stands for anything.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OwnPackage {
    host: RegistryHost,
    name: String,
}

impl OwnPackage {
    #[doc(hidden)]
    pub fn covers(&self, host: &str, package: &PackageName) -> bool {
        let package = package.as_str();
        self.host.is(host)
            && self.name.strip_suffix('*').map_or(self.name == package, |start| package.starts_with(start))
    }
}

impl FromStr for OwnPackage {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // A whole registry is never the user's own, since it may be a proxy of the public one too.
        let parts = text.split_once('/').filter(|(_, name)| !matches!(*name, "" | "*"));
        parts.and_then(|(host, name)| Some(Self { host: host.parse().ok()?, name: name.to_owned() })).ok_or_else(|| {
            Error::new("registry.malformed_package", format!("{text:?} is not a registry's host and a package's name"))
                .with_hint("give one such as npm.example.com/auth or npm.example.com/@corp/*")
        })
    }
}

/// The registry that a locked package comes from.
pub struct Provenance {
    /// `host` or `host:port`.
    pub host: String,
    /// Whether the user's own settings name it.
    pub is_the_users: bool,
}

/// One registry that a project uses.
pub struct RegistryStatus {
    /// In words: which packages come from which address, and where that setting and the credentials are from.
    pub description: String,
    /// Why it did not answer, if it did not.
    pub fault: Option<Error>,
}
