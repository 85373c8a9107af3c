//! Finds Node and npm, and sets them up in a jail. Neither ever runs outside one.

pub(crate) mod ceiling;
pub(crate) mod choice;
mod installed;
mod mirror;
pub(crate) mod unpack;
pub(crate) mod wanted;

use std::path::{Path, PathBuf};
use std::time::Duration;

use codegenie_ports::{JailRun, JailSpec, Limits, SubprocessJail, Toolchain};
use codegenie_support::{Host, store};
use codegenie_types::{Digest, Error, Range, Result, Version, text};
use serde_json::{Value, json};
use url::Url;

use crate::project::MANIFEST;

/// The oldest that updates a lockfile, or is the machine's own.
const OLDEST_NPM: u64 = 9;
/// How long a manager waits for the gateway, which may be waiting for a registry. The jail's own limit comes first.
pub(crate) const WAIT_MILLISECONDS: &str = "86400000";
const BUNDLED_NPM: &str = "lib/node_modules/npm";

#[derive(Clone)]
pub(crate) struct NodeInstall {
    node: PathBuf,
    /// The folder above Node's `bin`.
    pub prefix: PathBuf,
    /// npm's own package folder.
    pub npm: PathBuf,
    pub npm_version: Version,
    home: Option<PathBuf>,
    /// Files that no jail may read.
    secrets: Vec<PathBuf>,
    cache: PathBuf,
    /// pnpm or Yarn, where the project uses one.
    pub manager: Option<Program>,
}

#[derive(Clone)]
pub(crate) struct Program {
    pub command: &'static str,
    pub file: PathBuf,
    /// The folder that it needs, or the file again if it stands alone.
    pub home: PathBuf,
}

impl NodeInstall {
    pub(crate) fn find(host: &Host) -> Result<Self> {
        let missing = |why: String| {
            Error::new("node.not_found", why).with_hint(format!("install Node with npm {OLDEST_NPM} or later"))
        };
        let node = installed::usual(host).ok_or_else(|| missing("node is not on PATH".into()))?;
        let prefix = two_up(&node);
        let on_path = which::which_in_global("npm", host.env.get("PATH")).ok().and_then(|mut all| all.next());
        let places = on_path.and_then(|cli| cli.canonicalize().ok()).map(|cli| two_up(&cli)).into_iter();
        let found = places.chain([prefix.join(BUNDLED_NPM)]).find_map(|npm| Some((npm_version(&npm)?, npm)));
        let (npm_version, npm) = found.ok_or_else(|| missing(format!("no npm goes with {}", node.display())))?;
        if npm_version.major() < OLDEST_NPM {
            return Err(missing(format!("npm {npm_version} is too old")));
        }
        let home = host.env.get("HOME").and_then(|home| Path::new(home).canonicalize().ok());
        let (secrets, cache) = (host.secrets_in_view(), host.cache.clone());
        Ok(Self { node, prefix, npm, npm_version, home, secrets, cache, manager: None })
    }

    /// Another Node, with the npm that comes with it, as the project's authors have it.
    fn with_node(&self, node: PathBuf) -> Self {
        let other = Self { prefix: two_up(&node), node, ..self.clone() };
        other.with_bundled_npm().unwrap_or(other)
    }

    /// With the npm that has this package folder.
    pub(crate) fn with_npm(&self, npm: PathBuf) -> Option<Self> {
        Some(Self { npm_version: npm_version(&npm)?, npm, ..self.clone() })
    }

    pub(crate) fn with_bundled_npm(&self) -> Option<Self> {
        self.with_npm(self.prefix.join(BUNDLED_NPM))
    }

    /// Whether its npm says that it runs on this version of Node.
    pub(crate) fn npm_admits(&self, runtime: &Version) -> bool {
        read_manifest(&self.npm).unwrap_or_default()["engines"]["node"]
            .as_str()
            .is_none_or(|it| Range::npm(it).admits(runtime))
    }

    pub(crate) fn has_old_npm(&self) -> bool {
        self.npm_version.major() < OLDEST_NPM
    }

    /// Where a build that shares libuv, as conda's does, has the headers that Node's own include.
    pub(crate) fn shared_headers(&self) -> Option<PathBuf> {
        let folder = self.prefix.join("include");
        (self.prefix.join("conda-meta").is_dir() && !folder.join("node/uv.h").exists()).then_some(folder)
    }

    /// Where `node-gyp` finds Node's headers without downloading them.
    pub(crate) fn headers(&self) -> Option<&Path> {
        self.prefix.join("include/node/node.h").is_file().then_some(&self.prefix)
    }

    /// A jail that runs `line` with Node and npm, and reaches nothing.
    pub(crate) fn jail(&self, root: &'static str, line: &str, timeout: Duration, memory: u64) -> JailSpec {
        let env = [
            ("CI", "true"),
            ("LANG", "C.UTF-8"),
            ("npm_config_audit", "false"),
            ("npm_config_fund", "false"),
            ("npm_config_update_notifier", "false"),
            ("npm_config_logs_max", "0"),
            // The gateway does the retrying, and elsewhere there is nothing to wait for.
            ("npm_config_fetch_retries", "0"),
            ("npm_config_fetch_timeout", WAIT_MILLISECONDS),
        ];
        let env = env.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        JailSpec { env, toolchain: self.toolchain(), timeout, memory, ..JailSpec::shell(root, line) }
    }

    /// Node's version, and the user's registry or else the one that npm has built in.
    pub(crate) async fn probe(&self, jail: &dyn SubprocessJail, configured: Option<&str>) -> Result<(Version, String)> {
        let run = self.ask(jail, "node --version").await?;
        let unusable = || {
            let output = text::last_lines(&run.output, 5);
            Error::new("node.unusable", format!("{} does not run in the jail: {output}", self.node.display()))
                .with_hint("with a version manager's shims, put Node's real bin folder first on PATH")
        };
        let version = run.output.lines().next().filter(|_| run.succeeded());
        let runtime = version.and_then(|it| it.parse().ok()).ok_or_else(unusable)?;
        let registry = match configured {
            Some(registry) => registry.to_owned(),
            None => self.built_in(jail, "npm config get registry").await?.ok_or_else(unusable)?.into(),
        };
        Ok((runtime, registry))
    }

    /// The address that a manager prints for `command` when it has no settings. It is kept, since asking takes longer
    /// than most plans do.
    pub(crate) async fn built_in(&self, jail: &dyn SubprocessJail, command: &str) -> Result<Option<Url>> {
        let programs = json!([command, self.npm, self.npm_version, self.manager.as_ref().map(|it| &it.file)]);
        let file = self.cache.join("built-in").join(Digest::of([programs.to_string()]).to_string());
        if let Some(known) = std::fs::read_to_string(&file).ok().and_then(|it| it.strip_suffix('\n')?.parse().ok()) {
            return Ok(Some(known));
        }
        let run = self.ask(jail, command).await?;
        let address = run.output.lines().rev().find_map(|line| line.trim().parse::<Url>().ok());
        let address = address.filter(|it| run.succeeded() && it.has_host());
        Ok(address.inspect(|address| _ = store(&file, format!("{address}\n").as_bytes())))
    }

    async fn ask(&self, jail: &dyn SubprocessJail, line: &str) -> Result<JailRun> {
        let limits = Limits::default();
        jail.volume(limits.disk).await?.run(self.jail("probe", line, limits.install, limits.memory)).await
    }

    /// The parts of the installation that a jail needs, and never a whole prefix, which may be a home folder.
    fn toolchain(&self) -> Toolchain {
        let programs = [
            ("node", self.node.clone()),
            ("npm", self.npm.join("bin/npm-cli.js")),
            ("npx", self.npm.join("bin/npx-cli.js")),
        ];
        let is_home = |home: &PathBuf| home.starts_with(&self.prefix) || self.prefix == home.join(".local");
        let libraries = (!self.home.as_ref().is_some_and(is_home)).then(|| self.prefix.join("lib"));
        let read_only =
            libraries.into_iter().chain([self.prefix.join("include/node"), self.node.clone(), self.npm.clone()]);
        let read_only = read_only.chain(self.shared_headers()).chain(self.manager.iter().map(|it| it.home.clone()));
        let npmrc = Some(self.npm.join("npmrc")).filter(|it| it.symlink_metadata().is_ok_and(|file| file.is_file()));
        Toolchain {
            programs: programs.into_iter().chain(self.manager.iter().map(|it| (it.command, it.file.clone()))).collect(),
            read_only: read_only.filter(|path| path.exists() && !path.starts_with("/usr")).collect(),
            masked: npmrc.into_iter().chain(self.secrets.clone()).collect(),
        }
    }
}

/// This machine's system and processor, as Node names them.
pub(crate) fn platform() -> (&'static str, &'static str) {
    let system = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
    match std::env::consts::ARCH {
        "x86_64" => (system, "x64"),
        "aarch64" => (system, "arm64"),
        other => (system, other),
    }
}

fn two_up(path: &Path) -> PathBuf {
    path.ancestors().nth(2).unwrap_or(path).to_owned()
}

fn npm_version(package: &Path) -> Option<Version> {
    read_manifest(package).filter(|_| package.join("bin/npm-cli.js").is_file())?["version"].as_str()?.parse().ok()
}

pub(crate) fn read_manifest(folder: &Path) -> Option<Value> {
    serde_json::from_slice(&std::fs::read(folder.join(MANIFEST)).ok()?).ok()
}
