//! Finds Node and npm, and sets them up in a jail. Neither ever runs outside one.

use std::path::{Path, PathBuf};
use std::time::Duration;

use codegenie_ports::{JailSpec, Limits, SubprocessJail, Toolchain};
use codegenie_types::{Error, Result, Version, text};

use crate::Host;

const OLDEST_NPM: u64 = 9;

#[derive(Clone)]
pub(crate) struct NodeInstall {
    node: PathBuf,
    /// The folder above Node's `bin`.
    pub prefix: PathBuf,
    /// npm's own package folder.
    pub npm: PathBuf,
    pub npm_version: Version,
    prefix_is_home: bool,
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
        let find = |name| which::which_in_global(name, host.env.get("PATH")).ok()?.next()?.canonicalize().ok();
        let missing = |why: String| {
            Error::new("node.not_found", why).with_hint(format!(
                "install Node with npm {OLDEST_NPM} or later; with a version manager's shims, put Node's real bin folder first on PATH"
            ))
        };
        let node = find("node").ok_or_else(|| missing("node is not on PATH".into()))?;
        let two_up = |path: &Path| path.ancestors().nth(2).unwrap_or(path).to_owned();
        let prefix = two_up(&node);

        let places = find("npm").map(|cli| two_up(&cli)).into_iter().chain([prefix.join("lib/node_modules/npm")]);
        let mut found = places.filter(|npm| npm.join("bin/npm-cli.js").is_file()).filter_map(|npm| {
            let manifest: serde_json::Value =
                serde_json::from_slice(&std::fs::read(npm.join("package.json")).ok()?).ok()?;
            Some((manifest["version"].as_str()?.parse::<Version>().ok()?, npm))
        });
        let (npm_version, npm) = found.next().ok_or_else(|| missing(format!("no npm goes with {}", node.display())))?;
        if npm_version.major() < OLDEST_NPM {
            return Err(missing(format!("npm {npm_version} is too old")));
        }
        let home = host.env.get("HOME").and_then(|home| Path::new(home).canonicalize().ok());
        let prefix_is_home = home.is_some_and(|home| home.starts_with(&prefix) || prefix == home.join(".local"));
        Ok(Self { node, prefix, npm, npm_version, prefix_is_home, manager: None })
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
        ];
        let env = env.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        JailSpec { env, toolchain: self.toolchain(), timeout, memory, ..JailSpec::shell(root, line) }
    }

    /// Node's version, and the user's registry or else the one that npm has built in.
    pub(crate) async fn probe(&self, jail: &dyn SubprocessJail, configured: Option<&str>) -> Result<(Version, String)> {
        let limits = Limits::default();
        let line = if configured.is_some() { "node --version" } else { "node --version && npm config get registry" };
        let run = jail.volume(limits.disk).await?.run(self.jail("probe", line, limits.install, limits.memory)).await?;
        let mut lines = run.output.lines().filter(|_| run.succeeded());
        let runtime = lines.next().and_then(|version| version.parse().ok());
        runtime.zip(configured.or(lines.next_back()).map(str::to_owned)).ok_or_else(|| {
            let output = text::last_lines(&run.output, 5);
            Error::new("node.unusable", format!("{} does not run in the jail: {output}", self.node.display()))
                .with_hint("with a version manager's shims, put Node's real bin folder first on PATH")
        })
    }

    /// The parts of the installation that a jail needs, and never a whole prefix, which may be a home folder.
    fn toolchain(&self) -> Toolchain {
        let programs = [
            ("node", self.node.clone()),
            ("npm", self.npm.join("bin/npm-cli.js")),
            ("npx", self.npm.join("bin/npx-cli.js")),
        ];
        let libraries = (!self.prefix_is_home).then(|| self.prefix.join("lib"));
        let read_only =
            libraries.into_iter().chain([self.prefix.join("include/node"), self.node.clone(), self.npm.clone()]);
        let read_only = read_only.chain(self.manager.iter().map(|it| it.home.clone()));
        let masked = [self.npm.join("npmrc"), "/usr/etc/npmrc".into(), "/usr/local/etc/npmrc".into()];
        let masked = masked.into_iter().filter(|path| path.symlink_metadata().is_ok_and(|file| file.is_file()));
        Toolchain {
            programs: programs.into_iter().chain(self.manager.iter().map(|it| (it.command, it.file.clone()))).collect(),
            read_only: read_only.filter(|path| path.exists() && !path.starts_with("/usr")).collect(),
            masked: masked.collect(),
        }
    }
}
