//! Finds Rust, and sets it up in a jail. rustup itself never runs, so no file of the repository's can make it start or
//! download a program.

use std::path::{Path, PathBuf};

use codegenie_ports::{JailSpec, Limits, SourceTree, SubprocessJail, Toolchain};
use codegenie_support::Host;
use codegenie_types::{Error, RepoPath, Result, Version, text};

use crate::project::rust_version;

const PROGRAMS: [&str; 7] = ["cargo", "rustc", "rustdoc", "rustfmt", "cargo-fmt", "cargo-clippy", "clippy-driver"];

/// The first with sparse registries.
const OLDEST_MINOR: u64 = 68;

#[derive(Clone)]
pub(crate) struct Rust {
    pub version: Version,
    toolchain: Toolchain,
}

/// The channel in a project's `rust-toolchain.toml`.
pub(crate) struct Wanted {
    pub channel: String,
    pub file: RepoPath,
}

impl Rust {
    /// The one that `cargo` means outside any project.
    pub(crate) async fn usual(host: &Host, jail: &dyn SubprocessJail) -> Result<Self> {
        let missing = |why: String| {
            Error::new("cargo.not_found", why).with_hint(format!("install Rust 1.{OLDEST_MINOR} or later"))
        };
        let cargo = on_path(host, "cargo").ok_or_else(|| missing("cargo is not on PATH".into()))?;
        let is_rustups = cargo.with_file_name("rustup").exists();
        let prefix = default_channel(host).filter(|_| is_rustups).and_then(|channel| installed(host, &channel));
        let prefix = prefix.or(cargo.ancestors().nth(2).filter(|_| !cargo.ends_with("rustup")).map(Path::to_owned));
        let prefix = prefix.ok_or_else(|| missing("rustup has no default toolchain".into()))?;
        let rust = Self::at(host, &prefix, jail).await?;
        if rust.version.minor() < OLDEST_MINOR {
            return Err(missing(format!("Rust {} is too old", rust.version)));
        }
        Ok(rust)
    }

    /// `None` unless rustup has it installed.
    pub(crate) async fn named(host: &Host, channel: &str, jail: &dyn SubprocessJail) -> Option<Self> {
        Self::at(host, &installed(host, channel)?, jail).await.ok()
    }

    async fn at(host: &Host, prefix: &Path, jail: &dyn SubprocessJail) -> Result<Self> {
        let own =
            PROGRAMS.into_iter().filter_map(|name| Some((name, prefix.join("bin").join(name).canonicalize().ok()?)));
        let programs: Vec<_> = own.chain(on_path(host, "cargo-nextest").map(|file| ("cargo-nextest", file))).collect();
        // Never a whole prefix, which may be a home folder.
        let libraries = ["lib", "libexec"].map(|folder| prefix.join(folder)).into_iter();
        let libraries = libraries.filter(|it| it.exists() && prefix.join("lib/rustlib").is_dir());
        let read_only = libraries.chain(programs.iter().map(|(_, file)| file.clone()));
        let toolchain = Toolchain {
            read_only: read_only.filter(|path| !path.starts_with("/usr")).collect(),
            programs: programs.into_iter().collect(),
            masked: host.secrets_in_view(),
        };

        let spec = JailSpec { toolchain: toolchain.clone(), ..JailSpec::shell("probe", "rustc --version") };
        let run = jail.volume(Limits::default().disk).await?.run(spec).await?;
        let version = run.output.split([' ', '-']).nth(1).and_then(|it| it.parse().ok()).filter(|_| run.succeeded());
        version.map(|version| Self { version, toolchain }).ok_or_else(|| {
            let output = text::last_lines(&run.output, 5);
            Error::new("cargo.unusable", format!("the Rust in {} does not run in the jail: {output}", prefix.display()))
                .with_hint("with a version manager's shims, put Rust's real bin folder first on PATH")
        })
    }

    /// A jail that runs `line` with this Rust, and reaches nothing.
    pub(crate) fn jail(&self, root: &'static str, line: &str) -> JailSpec {
        let env = [("CI", "true"), ("LANG", "C.UTF-8")].map(|(name, value)| (name.to_owned(), value.to_owned()));
        JailSpec { env: env.into(), toolchain: self.toolchain.clone(), ..JailSpec::shell(root, line) }
    }
}

impl Wanted {
    /// A toolchain that is given by its `path` is never heeded.
    pub(crate) fn read(tree: &dyn SourceTree) -> Option<Self> {
        let folders = std::iter::successors(Some(tree.project().clone()), RepoPath::parent);
        let mut files = folders.flat_map(|it| ["rust-toolchain", "rust-toolchain.toml"].map(|name| it.child(name)));
        let (bytes, file) = files.find_map(|file| Some((tree.read(&file).ok()??, file)))?;
        let text = String::from_utf8_lossy(&bytes);
        let channel = match toml_edit::Document::parse(&*text) {
            Ok(document) => document.get("toolchain")?.get("channel")?.as_str()?.to_owned(),
            Err(_) => text.trim_start_matches('\u{feff}').trim().to_owned(),
        };
        Some(Self { channel, file })
    }

    /// `None` for one such as `stable`.
    pub(crate) fn version(&self) -> Option<Version> {
        rust_version(self.channel.split('-').next()?)
    }
}

fn on_path(host: &Host, program: &str) -> Option<PathBuf> {
    which::which_in_global(program, host.env.get("PATH")).ok()?.next()?.canonicalize().ok()
}

fn rustup_home(host: &Host) -> Option<PathBuf> {
    host.variable("RUSTUP_HOME")
        .map(PathBuf::from)
        .or(host.variable("HOME").map(|home| Path::new(home).join(".rustup")))
}

fn default_channel(host: &Host) -> Option<String> {
    let stored = || {
        let settings = std::fs::read_to_string(rustup_home(host)?.join("settings.toml")).ok()?;
        Some(toml_edit::Document::parse(settings).ok()?.get("default_toolchain")?.as_str()?.to_owned())
    };
    host.variable("RUSTUP_TOOLCHAIN").map(str::to_owned).or_else(stored)
}

/// Among rustup's folders, which are named after a channel and a platform. `1.70` stands for any `1.70.x`.
fn installed(host: &Host, channel: &str) -> Option<PathBuf> {
    let platform = format!("-{}", std::env::consts::ARCH);
    let is_it = |name: &str| {
        name.strip_prefix(channel)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(&platform) || rest.starts_with('.'))
    };
    let folders = rustup_home(host)?.join("toolchains").read_dir().ok()?.flatten();
    folders.filter(|it| it.file_name().to_str().is_some_and(is_it)).map(|it| it.path()).max()?.canonicalize().ok()
}
