//! Gets the release of pnpm or Yarn that a project needs: the one on `PATH` if it fits, and else from the registry.

use std::cmp::Reverse;
use std::path::Path;

use codegenie_plan::{Pin, Release};
use codegenie_support::Host;
use codegenie_types::{Error, Range, RepoPath, Result, Version};
use jiff::Timestamp;
use serde_json::Value;

use super::Sources;
use crate::jailed::Runner;
use crate::json::strings;
use crate::project::without_credentials;
use crate::registry::{Integrity, Registries};
use crate::spec;
use crate::toolchain::unpack::Package;
use crate::toolchain::{Program, platform, read_manifest};

/// What a project's files, other than its manifest, say of the manager.
pub(crate) struct Requirement {
    /// What the registry calls it.
    pub package: &'static str,
    /// The releases that would leave the lockfile in its format.
    pub keeps_format: Range,
    /// The oldest major that reads all of the project's settings.
    pub oldest: u64,
    /// The release that the repository has a copy of. That copy never runs.
    pub vendored: Option<Version>,
    /// Whether two releases of one major may disagree about a lockfile.
    pub is_exact: bool,
}

/// All that decides which release runs.
pub(super) struct WantedManager {
    command: &'static str,
    requirement: Requirement,
    declared: Option<Version>,
    /// Of the declared release.
    hash: Option<Integrity>,
    engines: Vec<Range>,
    /// Why the user may not get the release that they expect.
    pub doubt: Option<String>,
}

impl WantedManager {
    pub(super) fn new(command: &'static str, requirement: Requirement, sources: &Sources) -> Result<Self> {
        let root = sources.root();
        let lockfile = &sources.lockfile.path;
        let field = root.value["packageManager"].as_str().map(|it| spec::split_name(it.trim()));
        let field = field.filter(|(name, _)| name.eq_ignore_ascii_case(command)).map(|(_, release)| release);
        let (version, hash) = field.map(|it| it.split_once('+').unwrap_or((it, ""))).unzip();
        if let Some(address) = version.filter(|it| it.contains(':')) {
            let message = format!(
                "packageManager in {} names a program at {address}, which would run beside the registry",
                root.path
            );
            return Err(Error::new("manager.runs_repository_code", without_credentials(&message))
                .with_hint(format!("name a published release there, as `{command}@VERSION`")));
        }
        let named = version.and_then(|it| it.parse::<Version>().ok());
        let declared = [&requirement.vendored, &named]
            .into_iter()
            .flatten()
            .find(|it| requirement.keeps_format.admits(it))
            .cloned();

        let for_development = &root.value["devEngines"]["packageManager"];
        let listed = for_development.as_array().into_iter().flatten().chain([for_development]);
        let ranges =
            listed.filter(|it| it["name"] == command).map(|it| &it["version"]).chain([&root.value["engines"][command]]);
        let engines: Vec<_> = ranges.filter_map(Value::as_str).map(Range::npm).collect();
        let doubt = match (&declared, &named) {
            (None, Some(named)) => {
                Some(format!("{command} {named}, which {} names, would migrate {lockfile}", root.path))
            }
            (None, None) if engines.is_empty() && requirement.package != "yarn" => {
                Some(format!("{} has no `packageManager`", root.path))
            }
            _ => None,
        };
        let hash = hash.filter(|_| named == declared).and_then(Integrity::from_manifest);
        Ok(Self { command, requirement, declared, hash, engines, doubt })
    }

    fn admits(&self, version: &Version) -> bool {
        let is_likely = match &self.declared {
            Some(declared) => declared.major() == version.major(),
            None => version.major() >= self.requirement.oldest,
        };
        is_likely && self.requirement.keeps_format.admits(version) && self.engines.iter().all(|it| it.admits(version))
    }

    /// The program on `PATH`, if it runs in the jail and fits. Corepack's does not run there, since it must download.
    pub(super) async fn on_path(&self, host: &Host, runner: &Runner) -> Result<Option<(Program, Version)>> {
        let found = which::which_in_global(self.command, host.env.get("PATH")).into_iter().flatten();
        let mut files = found.filter_map(|file| file.canonicalize().ok());
        let Some(file) = files.find(|file| !file.starts_with(runner.session.checkout.location())) else {
            return Ok(None);
        };
        let package = file.ancestors().skip(1).take(2).find_map(|folder| Some((folder, read_manifest(folder)?)));
        let home = match package {
            Some((folder, manifest)) if manifest["name"] == self.requirement.package => folder.to_owned(),
            Some((_, manifest)) if manifest["name"] == "corepack" => return Ok(None),
            _ => file.clone(),
        };
        let mut node = runner.node.clone();
        let program = node.manager.insert(Program { command: self.command, file, home }).clone();
        let limits = runner.session.limits;
        let probe = node.jail("probe", &format!("{} --version", self.command), limits.install, limits.memory);
        let run = runner.session.jail.volume(limits.disk).await?.run(probe).await?;
        let version = run.output.lines().next_back().filter(|_| run.succeeded()).and_then(|line| line.parse().ok());
        let is_close =
            |it: &Version| !self.requirement.is_exact || self.declared.as_ref().is_none_or(|declared| declared == it);
        Ok(version.filter(|it| self.admits(it) && is_close(it)).map(|version| (program, version)))
    }

    /// The declared release, or else the latest of the oldest major that fits.
    pub(super) async fn fetch(
        &self,
        registries: &Registries,
        cache: &Path,
        runtime: &Version,
        published_before: Option<Timestamp>,
    ) -> Result<(Program, Version)> {
        let package = self.requirement.package.parse()?;
        let unavailable = || {
            let wanted =
                self.declared.as_ref().map_or_else(|| self.requirement.keeps_format.to_string(), Version::to_string);
            let message = format!(
                "the registry at {} has no {package} {wanted} that suits the project",
                registries.host(&package)
            );
            Error::new("manager.unavailable", message).with_hint(format!("put a {} that does on PATH", self.command))
        };
        let packument = registries.packument(&package).await;
        let packument =
            packument.map_err(|error| if error.id() == "registry.not_found" { unavailable() } else { error })?;
        let is_declared = |release: &Release| self.declared.as_ref() == Some(&release.pin.version);
        let is_settled = |it: &Release| {
            !it.pin.version.is_prerelease() && published_before.is_none_or(|cutoff| it.published <= Some(cutoff))
        };
        let fitting =
            packument.releases.iter().filter(|it| is_declared(it) || (self.admits(&it.pin.version) && is_settled(it)));
        let release = fitting.min_by_key(|it| (!is_declared(it), it.pin.version.major(), Reverse(&it.pin.version)));
        let Release { pin, min_runtime, .. } = release.ok_or_else(unavailable)?;
        if let Some(needs) = min_runtime.as_ref().filter(|needs| *needs > runtime) {
            return Err(Error::new("manager.unavailable", format!("{pin} needs Node {needs}, and this is {runtime}"))
                .with_hint("name a newer one as `node` in codegenie.yaml"));
        }

        let manifest = packument.manifest(&pin.version).unwrap_or_default();
        let native = native_package(&manifest);
        let script =
            manifest["bin"][self.command].as_str().and_then(|it| RepoPath::default().join(it)).unwrap_or_default();
        let program = if native.is_some() { NATIVE } else { script.as_str() };
        let (home, tarball) = Package { pin, native: native.as_ref(), program }.install(registries, cache).await?;
        let file = home.join(program);
        // Corepack hashes Berry's one file, and the others' tarballs.
        let is_as_declared =
            |hash: &Integrity| hash.holds_for(&tarball) || std::fs::read(&file).is_ok_and(|it| hash.holds_for(&it));
        if self.declared.as_ref() == Some(&pin.version) && !self.hash.as_ref().is_none_or(is_as_declared) {
            return Err(Error::new(
                "manager.integrity",
                format!("{pin} does not have the hash that packageManager gives"),
            ));
        }
        Ok((Program { command: self.command, file, home }, pin.version.clone()))
    }
}

/// Where pnpm's binary finds the node-gyp that its package ships.
const NATIVE: &str = "pnpm-native";

/// From 12 on, pnpm is a binary in a package for each platform.
fn native_package(manifest: &Value) -> Option<Pin> {
    let (system, processor) = platform();
    let name = format!("@pnpm/exe.{system}-{processor}{}", if cfg!(target_env = "musl") { "-musl" } else { "" });
    let (_, version) = strings(&manifest["optionalDependencies"]).find(|(other, _)| *other == name)?;
    Some(Pin { name: name.parse().ok()?, version: version.parse().ok()? })
}
