//! pnpm.

mod contents;
mod git;
mod local;
mod lockfile;
mod merge;
mod overrides;
mod parsed;
mod relock;
mod settings;
mod split;
mod stays;
mod unlisted;

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use codegenie_plan::{Graph, Locked, Origin, Override, Pin, Site};
use codegenie_ports::Published;
use codegenie_support::Host;
use codegenie_types::{Error, Range, Result, Version};
use serde_json::Value;

use self::lockfile::{Document, without_peers};
pub(crate) use self::parsed::Pnpm;
use crate::indented::Outline;
use crate::patches::Patch;
use crate::project::{self, Overlay};
use crate::settings::{BareLogin, Choices, Layer};
use crate::spec;
use crate::store::{Commands, Contents, Format, Job, Lockfile, Place, Relocked, Relocker, Requirement, Rules, Sources};

#[async_trait]
impl Relocker for Pnpm {
    async fn relock(&self, job: &Job<'_, Self>) -> Result<Relocked> {
        relock::relock(self, job).await
    }
}

impl Format for Pnpm {
    const NAME: &'static str = "pnpm";
    const LOCKFILE: &'static str = "pnpm-lock.yaml";
    const LOCK_COMMAND: &'static str = "pnpm install --lockfile-only";
    const BARE_LOGIN: BareLogin = BareLogin::ToTheDefault;

    fn parse(files: &Overlay, lockfile: Lockfile) -> Result<Self> {
        let (root, lock, (config, settings)) =
            (files.root()?, Document::read(&lockfile)?, settings::of_repository(files)?);
        let patterns: Vec<_> =
            settings.value["packages"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let workspaces = project::matching(files.tree, &settings.path, &patterns)?;
        let rules = Rules::new(overrides::rules(&root, &settings, &lock), settings);
        let manifests = files.manifests(lock.importers.keys().cloned().chain(workspaces), root)?;
        let patches = lock.patched_dependencies.keys().map(|key| spec::split_name(key)).map(|(name, versions)| Patch {
            name: name.to_owned(),
            versions: Range::npm(versions),
            source: "patchedDependencies".to_owned(),
        });
        let has_hook = lock.pnpmfile_checksum.is_some()
            || [".pnpmfile.cjs", ".pnpmfile.mjs"].iter().any(|it| files.tree.contains(&files.tree.project().child(it)))
            || config.harmless.values().any(|text| text.contains("pnpmfile"));
        let sources = Sources { lockfile, manifests, rules, config, patches: patches.collect() };
        Ok(Self { sources, local_manifests: local::manifests(files, &lock)?, lock, has_hook })
    }

    fn sources(&self) -> &Sources {
        &self.sources
    }

    fn contents(&self, published: &Published) -> Contents {
        self.read_contents(published)
    }

    fn lines(lockfile: &Lockfile) -> HashMap<String, usize> {
        let outline = Outline::parse(&lockfile.text);
        let mut lines = HashMap::new();
        for (number, entry) in outline.numbered().filter(|(_, it)| it.indent().len() == 2) {
            lines.entry(without_peers(entry.key().trim_start_matches('/')).to_owned()).or_insert(number);
        }
        lines
    }

    fn requirement(&self) -> Result<Requirement> {
        let lock = &self.lock;
        let settings = &self.sources.rules.settings.value;
        let tools = [&settings["configDependencies"], &self.sources.root().value["pnpm"]["configDependencies"]];
        if let Some(engine) =
            ["pacquet", "@pnpm/pacquet"].iter().find(|name| tools.iter().any(|it| it.get(name).is_some()))
        {
            let message =
                format!("configDependencies hands the install to {engine}, which would run beside the registry");
            return Err(Error::new("manager.runs_repository_code", message).with_hint("pnpm 12 does not need it"));
        }
        let is_new_key = |key: &String| !["packages", "catalog", "catalogs"].contains(&key.as_str());
        let hashes = || lock.patched_dependencies.values();
        let needs_11 = !lockfile::split(&self.sources.lockfile.text).0.is_empty() || hashes().any(Value::is_string);
        let needs_10 = settings.as_object().is_some_and(|it| it.keys().any(is_new_key))
            || lock.pnpmfile_checksum.as_ref().is_some_and(|it| it.starts_with("sha256-"))
            || hashes().any(|it| it["hash"].as_str().is_some_and(|hash| hash.len() == 64));
        let (keeps_format, oldest) = match lock.lockfile_version.starts_with('6') {
            true => ("8", 8),
            false if needs_11 => (">=11", 11),
            false => (">=9", if needs_10 { 10 } else { 9 }),
        };
        Ok(Requirement {
            package: "pnpm",
            keeps_format: Range::npm(keeps_format),
            oldest,
            vendored: None,
            is_exact: false,
        })
    }

    fn user_settings(&self, host: &Host) -> Result<Vec<Layer>> {
        settings::of_user(host)
    }

    fn choices(&self, files: &Overlay) -> Result<Choices> {
        Ok(settings::of_repository(files)?.0.registries)
    }

    fn commands(&self, _: &Version) -> Commands {
        Commands {
            fetch: "pnpm fetch --ignore-pnpmfile --config.ignore-scripts=true",
            install: "pnpm install --frozen-lockfile --offline",
            launcher: None,
        }
    }

    fn env(&self, place: &Place) -> Vec<(String, String)> {
        settings::env(place)
    }

    fn redirected(&self, address: &dyn Fn(&Locked) -> Option<String>) -> String {
        let mut outline = Outline::parse(&self.sources.lockfile.text);
        let sections = outline.children.iter_mut().filter(|section| section.key() == "packages");
        for entry in sections.flat_map(|section| &mut section.children) {
            if let Some((key, package)) =
                self.lock.packages.get_key_value(&*entry.key()).filter(|(key, _)| !key.contains("://"))
                && let (Some(old), Origin::Registry(locked)) =
                    (&package.resolution.tarball, package.identify(without_peers(key)).1)
                && let Some(new) = address(&locked)
            {
                entry.line = entry.to_string()[entry.lead.len()..].replace(old, &new);
                entry.children.clear();
            }
        }
        outline.to_string()
    }

    /// Under this one version of the parent, so that it does not hold back a later one.
    fn override_site(
        &self,
        version: &Version,
        _: &Graph,
        (parent, name): &(Pin, String),
        _: &Override,
    ) -> Result<Site, String> {
        Ok(overrides::home(self.sources.root(), &self.sources.rules.settings, version, &format!("{parent}>{name}")))
    }

    fn between(&self, old: &Self, new: &Self, taken: &HashSet<String>) -> Option<String> {
        split::between(old, new, taken)
    }
}
