//! Yarn. Yarn 1 and Berry share a file name, so the file itself says which it is.

mod berry;
mod classic;
mod contents;
mod kind;
mod parsed;
mod relock;
mod resolutions;
mod settings;
mod split;
mod syntax;
mod table;
mod walk;

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use codegenie_plan::{Graph, Locked, Origin, Override, Pin, Site};
use codegenie_ports::Published;
use codegenie_support::Host;
use codegenie_types::{Error, Range, Result, Version};

use self::kind::Kind;
pub(crate) use self::parsed::Yarn;
use self::table::{Record, Role, Table};
use crate::json::strings;
use crate::patches::Patch;
use crate::project::{self, Overlay};
use crate::settings::{BareLogin, Choices, Layer};
use crate::store::{Commands, Contents, Format, Job, Lockfile, Place, Relocked, Relocker, Requirement, Rules, Sources};
use crate::{manifest, spec};

impl Yarn {
    fn table(lockfile: &Lockfile) -> Result<Table> {
        let is_berry = lockfile.text.lines().any(|line| line.trim_end() == "__metadata:");
        let table = if is_berry { berry::read(lockfile) } else { classic::read(lockfile) }?;
        project::check_entries(&lockfile.path, table.records.len()).map(|()| table)
    }

    /// A record's lines, with its release taken from its `address` if it has one.
    fn redirect(&self, record: &Record, address: &dyn Fn(&Locked) -> Option<String>) -> String {
        let is_by_name = self.table.kind != Kind::Classic
            || record.descriptors.iter().all(|it| self.table.kind.wanted(it).is_some());
        match &record.role {
            Role::Package(Origin::Registry(locked)) if let Some(address) = address(locked).filter(|_| is_by_name) => {
                match self.table.kind {
                    Kind::Classic => classic::redirected(record, &address),
                    Kind::Berry { .. } => berry::located(record, None),
                }
            }
            _ => record.body.clone(),
        }
    }

    /// A dependency that Berry could not fetch without running the repository's code: it builds git and `exec:` ones as
    /// it fetches them, and any protocol that it does not know is a plugin's.
    fn runs_code(&self) -> Option<String> {
        let is_inert = |descriptor: &String| {
            let source = kind::layers(descriptor).last().unwrap_or_else(|| descriptor.clone());
            let source = spec::split_name(kind::without_parameters(&source)).1;
            match source.split_once(':') {
                Some(("npm" | "jsr" | "workspace" | "catalog" | "file" | "link" | "portal", _)) => true,
                Some(("http" | "https", _)) => spec::is_tarball(source),
                Some(_) => false,
                None => !source.contains('/') || source.starts_with(['.', '/']) || spec::is_tarball(source),
            }
        };
        let Sources { manifests, rules, .. } = &self.sources;
        let settings = &rules.settings.value;
        let members = |key: &str| settings[key].as_object().into_iter().flatten().map(|(_, value)| value);
        let lists = members("catalogs")
            .chain([&settings["catalog"]])
            .chain(members("packageExtensions").map(|it| &it["dependencies"]));
        let asked =
            manifests.values().flat_map(|it| manifest::dependencies(&it.value, true)).filter(|it| !it.kind.is_peer());
        let written = asked
            .map(|it| (it.name, it.spec))
            .chain(lists.flat_map(strings))
            .chain(rules.all.iter().map(|it| (&*it.name, &*it.spec)));
        let locked = self.table.records.iter().flat_map(|it| it.descriptors.clone());
        let mut all = locked.chain(written.map(|(name, spec)| format!("{name}@{spec}")));
        all.find(|it| self.table.kind != Kind::Classic && !is_inert(it))
    }
}

#[async_trait]
impl Relocker for Yarn {
    async fn relock(&self, job: &Job<'_, Self>) -> Result<Relocked> {
        relock::relock(self, job).await
    }
}

impl Format for Yarn {
    const NAME: &'static str = "yarn";
    const LOCKFILE: &'static str = "yarn.lock";
    const LOCK_COMMAND: &'static str = "yarn install";
    const BARE_LOGIN: BareLogin = BareLogin::ToScopesToo;

    fn parse(files: &Overlay, lockfile: Lockfile) -> Result<Self> {
        let root = files.root()?;
        let table = Self::table(&lockfile)?;
        let (mut config, settings, vendored) = settings::of_repository(files, table.kind)?;
        let has_jsr = table.records.iter().filter_map(Record::pin).any(|pin| pin.name.scope() == Some("@jsr"));
        if has_jsr && table.kind != Kind::Classic {
            settings::redirect_jsr(&mut config, &settings);
        }
        let rules = Rules::new(resolutions::rules(&root, &table), settings);
        let locked =
            table.records.iter().filter(|it| matches!(it.role, Role::Workspace(_))).map(|it| it.key().to_owned());
        let mut manifests = files.manifests(locked.chain(project::workspaces(files.tree, &root)?), root)?;
        // Yarn 1 passes over a workspace that lacks a name or a version.
        manifests.retain(|location, manifest| {
            let is_whole = manifest.value["name"].is_string() && manifest.value["version"].is_string();
            is_whole || location.is_empty() || table.kind != Kind::Classic
        });
        let patches = table.records.iter().filter_map(|record| {
            let pin = record.pin()?;
            let source = record.descriptors.iter().find_map(|it| kind::patch_file(it))?;
            Some(Patch { name: pin.name.to_string(), versions: Range::npm(&pin.version.to_string()), source })
        });
        Ok(Self {
            sources: Sources { lockfile, manifests, rules, config, patches: patches.collect() },
            table,
            vendored,
        })
    }

    fn sources(&self) -> &Sources {
        &self.sources
    }

    fn contents(&self, published: &Published) -> Contents {
        self.read_contents(published)
    }

    fn lines(lockfile: &Lockfile) -> HashMap<String, usize> {
        let records = Self::table(lockfile).map(|table| table.records).unwrap_or_default();
        records.iter().rev().filter_map(|it| Some((it.pin()?.to_string(), it.line))).collect()
    }

    fn requirement(&self) -> Result<Requirement> {
        if let Some(descriptor) = self.runs_code() {
            let message = format!("Yarn would run code beside the registry in order to fetch {descriptor}");
            return Err(Error::new("manager.runs_repository_code", project::without_credentials(&message))
                .with_hint("depend on a published release, a tarball or a folder instead"));
        }
        let keeps_format = Range::npm(match self.table.kind {
            Kind::Classic => "1",
            Kind::Berry { format: ..=4 } => ">=2.4.0 <3.1.0",
            Kind::Berry { format: 5 } => "3.1",
            Kind::Berry { format: 6 } => "^3.2.0",
            Kind::Berry { format: 7 | 8 } => ">=4.0.0 <4.14.0",
            Kind::Berry { format: 9 } => "4.14",
            Kind::Berry { format: 10.. } => ">=4.15.0",
        });
        // Each release of Berry has its own compatibility patches, whose hashes are in the lockfile.
        let is_exact = self.table.kind != Kind::Classic;
        let package = if is_exact { "@yarnpkg/cli-dist" } else { "yarn" };
        Ok(Requirement { package, keeps_format, oldest: 0, vendored: self.vendored.clone(), is_exact })
    }

    fn user_settings(&self, host: &Host) -> Result<Vec<Layer>> {
        if self.table.kind == Kind::Classic {
            Ok(settings::of_classic_user(host))
        } else {
            settings::of_berry_user(host)
        }
    }

    fn choices(&self, files: &Overlay) -> Result<Choices> {
        Ok(settings::of_repository(files, self.table.kind)?.0.registries)
    }

    fn commands(&self, version: &Version) -> Commands {
        let berry = |fetch| Commands { fetch, install: "yarn install --immutable", launcher: Some("yarn exec") };
        match version.major() {
            1 => Commands {
                fetch: "yarn install --frozen-lockfile --ignore-scripts --non-interactive --no-progress",
                // Its cache has every platform's packages, unpacked, and would leave the build no room.
                install: r#"yarn install --frozen-lockfile --offline --non-interactive --no-progress && rm -rf "$YARN_CACHE_FOLDER""#,
                launcher: None,
            },
            2 => berry("yarn install --immutable --skip-builds"),
            _ => berry("yarn install --immutable --mode=skip-build"),
        }
    }

    fn runs_hooks(&self) -> bool {
        self.table.kind == Kind::Classic
    }

    fn env(&self, place: &Place) -> Vec<(String, String)> {
        settings::env(self.table.kind, place)
    }

    fn redirected(&self, address: &dyn Fn(&Locked) -> Option<String>) -> String {
        self.table.render(&self.table.bindings(), |record| self.redirect(record, address))
    }

    fn override_site(&self, _: &Version, graph: &Graph, edge: &(Pin, String), edit: &Override) -> Result<Site, String> {
        resolutions::new_site(self.sources.root(), self.table.kind, graph, edge, edit)
    }

    fn between(&self, old: &Self, new: &Self, taken: &HashSet<String>) -> Option<String> {
        split::between(self, old, new, taken)
    }
}
