use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use async_trait::async_trait;
use cap_std::fs::Dir;
use codegenie_types::{Error, Result, Service, ServiceKind, text};
use serde::{Deserialize, Serialize};

use crate::RegistryHost;

/// Runs untrusted commands. Failing to confine one is `escalate.subprocess_jail_unavailable`, never a weaker jail.
#[async_trait]
pub trait SubprocessJail: Send + Sync {
    /// An empty scratch space that holds at most `quota` bytes, and is gone once it is dropped.
    async fn volume(&self, quota: u64) -> Result<Box<dyn Volume>>;

    /// Where the machine has a program that tests may need. If it has none, the error's hint says how to get it.
    fn locate(&self, program: MachineProgram) -> Result<Located>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MachineProgram {
    Server(ServiceKind),
    /// Chromium or Chrome.
    Browser,
}

#[derive(Debug, Clone)]
pub struct Located {
    pub file: PathBuf,
    /// What a jail must see, beyond the system's folders, in order to run it.
    pub read_only: Vec<PathBuf>,
}

#[async_trait]
pub trait Volume: Send + Sync {
    /// The volume's files. Commands may have put anything there; the handle follows no link out of it.
    fn dir(&self) -> &Dir;

    /// The path at which a command sees the folder that is its [`JailSpec::root`].
    fn mount_point(&self, root: &str) -> PathBuf;

    /// Runs one command. No process of it is left when this returns, or soon after the future is dropped.
    async fn run(&self, spec: JailSpec) -> Result<JailRun>;
}

/// A command, and all that it may see beyond the system's programs. It gets an empty home and temporary folder.
#[derive(Debug, Clone)]
pub struct JailSpec {
    pub argv: Vec<String>,
    /// The folder at the top of the volume that the command sees. It is created if need be.
    pub root: &'static str,
    /// The working directory, within `root`.
    pub cwd: String,
    /// The whole environment, apart from `HOME` and `TMPDIR`. A `PATH` here goes before the jail's own.
    pub env: BTreeMap<String, String>,
    pub toolchain: Toolchain,
    /// A folder of the host's that the command may write to, at its own path.
    pub cache: Option<PathBuf>,
    /// What it may reach apart from its own loopback.
    pub hosts: Vec<AllowedHost>,
    /// They listen on its own loopback before it starts, and end with it. One that the machine lacks is left out.
    pub services: Vec<Service>,
    pub timeout: Duration,
    /// In bytes.
    pub memory: u64,
}

impl JailSpec {
    /// A line for `sh -c`, with the default limits and no openings.
    pub fn shell(root: &'static str, line: &str) -> Self {
        let Limits { tests: timeout, memory, .. } = Limits::default();
        Self {
            argv: ["/bin/sh", "-c", line].map(str::to_owned).into(),
            root,
            cwd: ".".to_owned(),
            env: BTreeMap::new(),
            toolchain: Toolchain::default(),
            cache: None,
            hosts: Vec::new(),
            services: Vec::new(),
            timeout,
            memory,
        }
    }
}

/// Programs of the host's that live outside the system's folders.
#[derive(Debug, Clone, Default)]
pub struct Toolchain {
    /// Put on `PATH` under these names.
    pub programs: BTreeMap<&'static str, PathBuf>,
    pub read_only: Vec<PathBuf>,
    /// Files that would be visible, and may hold a secret.
    pub masked: Vec<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JailRun {
    pub outcome: JailOutcome,
    /// The end of standard output and standard error, interleaved.
    pub output: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum JailOutcome {
    /// The exit status, or 128 plus the signal.
    Completed(i32),
    TimedOut,
    OomKilled,
    /// The command failed, and had been kept from these hosts, in the order in which it asked for them.
    NetworkDenied(Vec<String>),
    DiskQuotaExceeded,
}

impl JailRun {
    pub fn succeeded(&self) -> bool {
        self.outcome == JailOutcome::Completed(0)
    }

    /// The flags that would have let the command reach the hosts that it was kept from, on the ports that it names.
    pub fn allow_flags(&self) -> String {
        let JailOutcome::NetworkDenied(hosts) = &self.outcome else { return String::new() };
        let with_port = |host: &String| match text::port_after(&self.output, &format!("{host}:")) {
            None | Some(80 | 443) => host.clone(),
            Some(port) => format!("{host}:{port}"),
        };
        // GitHub answers for a release's file with a redirect, which the command never got far enough to see.
        let is_release = hosts.iter().any(|host| host == "github.com") && self.output.contains("/releases/download/");
        let hosts =
            hosts.iter().map(with_port).chain(is_release.then(|| "release-assets.githubusercontent.com".into()));
        hosts.map(|host| format!("--allow-host {host}")).collect::<Vec<_>>().join(" ")
    }
}

/// How far a jailed command may go.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// For fetching, and again for install scripts.
    pub install: Duration,
    /// For the build, and again for the tests.
    pub tests: Duration,
    /// In bytes.
    pub memory: u64,
    /// In bytes.
    pub disk: u64,
}

impl Limits {
    #[doc(hidden)]
    pub fn for_compiling() -> Self {
        Self { install: Duration::from_mins(10), tests: Duration::from_mins(30), memory: 8 << 30, disk: 32 << 30 }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { install: Duration::from_mins(3), tests: Duration::from_mins(5), memory: 4 << 30, disk: 4 << 30 }
    }
}

/// What the user lets into the jail. Nothing in a repository can add to it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Openings {
    pub hosts: Vec<AllowedHost>,
    /// Reached through the gateway alone.
    #[serde(default)]
    pub registries: Vec<RegistryHost>,
    /// For install scripts and tests only, like `env` and `files`.
    pub ports: Vec<u16>,
    /// Never stored, since the values may be secrets.
    #[serde(skip)]
    pub env: BTreeMap<String, String>,
    /// Paths from the project's folder.
    pub files: Vec<PathBuf>,
}

/// A host that a jailed command may connect to. Parse it from `HOST`, for ports 80 and 443, or `HOST:PORT`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AllowedHost {
    name: String,
    ports: Vec<u16>,
}

impl AllowedHost {
    /// A port on the loopback interface of the machine itself.
    #[doc(hidden)]
    pub fn loopback(port: u16) -> Self {
        Self { name: "localhost".to_owned(), ports: vec![port] }
    }

    #[doc(hidden)]
    pub fn name(&self) -> &str {
        &self.name
    }

    #[doc(hidden)]
    pub fn ports(&self) -> &[u16] {
        &self.ports
    }

    #[doc(hidden)]
    pub fn is_loopback(&self) -> bool {
        self.name == "localhost"
    }
}

/// As it is parsed.
impl fmt::Display for AllowedHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ports[..] {
            [port] => write!(f, "{}:{port}", self.name),
            _ => f.write_str(&self.name),
        }
    }
}

impl FromStr for AllowedHost {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || {
            Error::new("jail.malformed_host", format!("{text:?} is not a host name with an optional port"))
                .with_hint("give a name such as example.com or db.example.com:5432, not a URL or an IP address")
        };
        let (name, ports) = match text.split_once(':') {
            Some((name, port)) => (name, vec![port.parse().ok().filter(|port| *port > 0).ok_or_else(malformed)?]),
            None => (text, vec![80, 443]),
        };
        let name = if name == "127.0.0.1" { "localhost".to_owned() } else { name.to_ascii_lowercase() };
        let is_label = |it: &str| !it.is_empty() && it.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b));
        let is_name = name.split('.').all(is_label) && name.parse::<std::net::Ipv4Addr>().is_err();
        if is_name { Ok(Self { name, ports }) } else { Err(malformed()) }
    }
}

/// Names the variables without their values, which may be secrets.
impl fmt::Debug for Openings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { hosts, registries, ports, env, files } = self;
        f.debug_tuple("Openings").field(hosts).field(registries).field(ports).field(&env.keys()).field(files).finish()
    }
}
