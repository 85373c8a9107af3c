//! pnpm or Yarn at work on one project.

use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::sync::Arc;

use async_trait::async_trait;
use codegenie_plan::{Edits, Graph, Pin};
use codegenie_ports::{
    Install, InstallMode, Listed, PackageManager, Project, Published, ReleaseFilter, Relock, Renewal, Session,
};
use codegenie_support::Host;
use codegenie_types::{Error, Files, PackageName, Result, StaleCopy, Version};
use jiff::Timestamp;

use super::format::{Commands, Format};
use super::jails::Started;
use super::job::{Job, Relocker};
use super::program::WantedManager;
use super::{Choice, archives, install, sources};
use crate::jailed::Runner;
use crate::patches::Patches;
use crate::project::Overlay;
use crate::registry::Registries;
use crate::toolchain::Program;
use crate::{bundles, script_pins, settings, spec};

pub(super) struct Manager<F> {
    started: Started,
    commands: Commands,
    format: PhantomData<F>,
}

impl<F: Relocker> Manager<F> {
    pub(super) async fn start(host: &Host, session: Session) -> Result<Self> {
        let project = F::read(&*session.checkout, &Files::new())?;
        let mut runner = Runner::start(host, F::NAME, session, project.user_settings(host)?, F::BARE_LOGIN).await?;
        let (program, version, doubt) = program(host, &project, &runner).await?;
        runner.node.manager = Some(program);
        let registries = Arc::new(registries(&runner, &project).await?);
        runner.notes.extend(doubt.map(|why| format!("{} {version} ran, because {why}", F::NAME)));
        let commands = project.commands(&version);
        Ok(Self { started: Started { runner: Arc::new(runner), registries, version }, commands, format: PhantomData })
    }

    /// The run has asked for all of these packages already.
    async fn published(&self, pins: impl Iterator<Item = &Pin>) -> Result<Published> {
        let found = futures::future::try_join_all(pins.map(async |pin| {
            let releases = self.releases(&pin.name).await?.releases;
            Ok::<_, Error>(releases.iter().find(|it| it.pin == *pin).map(|it| (pin.clone(), it.clone())))
        }));
        Ok(found.await?.into_iter().flatten().collect())
    }

    /// Writes the plan's ranges and overrides into `files`, or says why not.
    fn edit(&self, project: &F, graph: &Graph, edits: &Edits, files: &mut Files) -> Result<(), String> {
        let mut set = |site: &_, spec: &dyn Fn(&str) -> String| {
            sources::edit(&*self.started.runner.session.checkout, files, site, spec).map_err(|error| error.to_string())
        };
        for (site, raise) in &edits.raises {
            set(site, &|old| spec::with_range(old, &raise.range()))?;
        }
        for (edge, edit) in &edits.overrides {
            let spec = spec::asking(&edge.1, &edit.from.name, &edit.range());
            set(&project.override_site(&self.started.version, graph, edge, edit)?, &|_| spec.clone())?;
        }
        Ok(())
    }

    async fn lock(&self, base: &Files, edits: &Edits, filter: ReleaseFilter) -> Result<Relock> {
        let tree = &*self.started.runner.session.checkout;
        let none = Published::new();
        let before = F::read(tree, base)?;
        let graph = before.graph();
        let mut patches = Patches::of_patch_package(tree, &before.sources().manifests, &graph)?;
        patches.0.extend(before.sources().patches.iter().cloned());
        let mut files = base.clone();
        if let Some(why) = patches.in_the_way_of(edits).or_else(|| self.edit(&before, &graph, edits, &mut files).err())
        {
            return Ok(Relock::Refused(why));
        }

        let pins: Vec<_> = graph.pins().map(|(_, pin)| pin).chain(&edits.vetted).collect();
        let published = &self.published(pins.into_iter()).await?;
        let choice = Choice { graph: &graph, edits };
        let job = Job {
            manager: &self.started,
            changes: &files,
            before: &before,
            choice,
            published,
            published_before: filter.published_before,
        };
        let lockfile = &before.sources().lockfile;
        match F::read(tree, &files)?.relock(&job).await? {
            Ok(text) => files.insert(lockfile.path.clone(), lockfile.saved(&text)),
            Err(why) => return Ok(Relock::Refused(why)),
        };

        let Project { graph: after, out_of_step, .. } = F::read(tree, &files)?.project(&none);
        script_pins::follow(tree, &mut files, &graph, &after)?;
        let lost = || patches.lost(&graph, &after);
        Ok(out_of_step.map(|error| error.to_string()).or_else(lost).map_or(Relock::Locked(files), Relock::Refused))
    }
}

/// The manager that is to run, its version, and why the user may have expected another.
pub(super) async fn program<F: Format>(
    host: &Host,
    project: &F,
    runner: &Runner,
) -> Result<(Program, Version, Option<String>)> {
    let wanted = WantedManager::new(F::NAME, project.requirement()?, project.sources())?;
    let (program, version) = if let Some(found) = wanted.on_path(host, runner).await? {
        found
    } else {
        let cutoff = Timestamp::now().checked_sub(runner.session.min_release_age).ok();
        wanted.fetch(&runner.users_registries()?, &host.cache, &runner.runtime, cutoff).await?
    };
    Ok((program, version, wanted.doubt))
}

/// By the settings on disk.
pub(super) async fn registries<F: Format>(runner: &Runner, project: &F) -> Result<Registries> {
    let tree = &*runner.session.checkout;
    let choices = project.choices(&Overlay { tree, changes: &settings::on_disk(tree) })?;
    runner.projects_registries(&choices, &project.graph()).await
}

#[async_trait]
impl<F: Relocker> PackageManager for Manager<F> {
    fn runtime(&self) -> &Version {
        &self.started.runner.runtime
    }

    fn toolchain(&self) -> String {
        let Commands { fetch, install, .. } = self.commands;
        format!("node {} {} {}; {fetch}; {install}", self.started.runner.runtime, F::NAME, self.started.version)
    }

    fn notes(&self) -> Vec<String> {
        self.started.runner.notes.clone()
    }

    async fn releases(&self, package: &PackageName) -> Result<Listed> {
        self.started.registries.releases(package).await
    }

    async fn fetch(&self, pins: &BTreeSet<Pin>) -> Result<Vec<(Pin, Error)>> {
        self.started.registries.fetch(pins).await
    }

    async fn date(&self, pin: &Pin) -> Result<Option<Timestamp>> {
        self.started.registries.date(pin).await
    }

    async fn relock(&self, base: &Files, edits: &Edits, filter: ReleaseFilter) -> Result<Relock> {
        self.lock(base, edits, filter).await
    }

    async fn install(&self, changes: &Files, _: InstallMode) -> Result<Install> {
        install::install::<F>(&self.started, changes).await
    }

    async fn renew(&self, changes: &Files, stale: &[StaleCopy]) -> Result<Vec<Renewal>> {
        let mut renewals = bundles::renew(self, &self.started.runner.session, changes, stale).await?;
        renewals.extend(archives::renew::<F>(&self.started, changes, stale).await?);
        Ok(renewals)
    }
}
