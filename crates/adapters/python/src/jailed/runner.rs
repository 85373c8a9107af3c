//! What one run has of Python, of the indexes and of the cache.

use std::collections::BTreeSet;
use std::sync::Arc;

use codegenie_ports::{JailRun, JailSpec, Session, Volume};
use codegenie_support::jails::{self, TREE, scratch};
use codegenie_support::{Host, RunFolder};
use codegenie_types::{Error, Files, PackageName, Range, Result, Version};
use pep508_rs::MarkerTree;
use serde_json::{Value, json};

use super::machine::Machine;
use super::tool::{Tool, behind};
use crate::index::{Audience, Gateway, Indexes, Offer};
use crate::interpreter::Python;
use crate::project::{Format, Rank, Sources};
use crate::syntax::from_python;

pub(super) struct Runner {
    pub session: Session,
    pub format: Format,
    pub indexes: Arc<Indexes>,
    pub python: Python,
    /// That one's version, or the oldest that the project is tested on. No package may need a later one.
    pub oldest_python: Version,
    pub tool: Tool,
    pub notes: Vec<String>,
    all_pythons: Option<MarkerTree>,
    /// The pinned packages, if the project leaves others to pip.
    pinned: Option<BTreeSet<PackageName>>,
    /// The package manager's cache, if a locked package must be built. Its code can write there, so no later run gets that.
    builds: Option<RunFolder>,
}

impl Runner {
    pub(super) async fn start(host: &Host, format: Format, session: Session) -> Result<Self> {
        let sources = format.read(&*session.checkout, &Files::new())?;
        if format != Format::Pip && sources.manager.is_none() {
            let remedy = match format {
                Format::Poetry => "run `poetry lock` with Poetry 1.3 or later, and commit the result",
                _ => "`codegenie scan` names the first fixed version of each package",
            };
            let message = format!("{} can be scanned, but not fixed", sources.lockfile);
            return Err(Error::lasting("lockfile.unsupported", message).with_hint(remedy));
        }
        let machine = Machine::find(host, &session, &sources).await?;
        let pages = machine.indexes.locked_uploads().await?;
        let uploads: Vec<_> = pages.iter().map(|(page, at)| &page[*at]).collect();
        let (python, note) = machine.choose(host, &session, &sources, &uploads).await?;
        let has_builds =
            uploads.iter().any(|it| it.file_for(python.program.minor).is_some_and(|file| !file.is_wheel()));
        let builds = host.project_cache(session.checkout.location()).join("builds");
        let tested_on = session.plan.python.as_deref().and_then(|range| Range::python(range).lowest());
        let floor = sources.python.as_ref().and_then(Range::lowest);
        let by_hand = sources.requirements.files.iter().any(|it| !it.lines.is_empty() && !it.is_compiled());
        Ok(Self {
            tool: Tool::new(host, format, sources.manager.clone(), &machine.installed, &python, machine.usual_index),
            oldest_python: tested_on.filter(|it| it.minor() < python.version.minor()).unwrap_or(python.version.clone()),
            all_pythons: floor.filter(|_| format != Format::Pip).map(|it| from_python(&it)),
            pinned: by_hand.then(|| sources.pins().into_iter().map(|pin| pin.name).collect()),
            indexes: Arc::new(machine.indexes),
            notes: Vec::from_iter(note),
            builds: has_builds.then(|| RunFolder::create(&builds)).transpose()?,
            python,
            format,
            session,
        })
    }

    pub(super) fn read(&self, changes: &Files) -> Result<Sources> {
        self.format.read(&*self.session.checkout, changes)
    }

    pub(super) fn audience(&self) -> Audience<'_> {
        Audience { python: &self.python, all_pythons: self.all_pythons.as_ref(), only: self.pinned.as_ref() }
    }

    /// It holds the repository with `changes`, and has room for its environment, in memory. Also the export's notes.
    pub(super) async fn volume(&self, changes: &Files) -> Result<(Box<dyn Volume>, Vec<String>)> {
        let Session { limits, .. } = &self.session;
        let volume = jails::volume(&self.session, limits.disk.min(limits.memory)).await?;
        let tree = volume.dir().open_dir(TREE).map_err(jails::volume_error)?;
        let notes = jails::export(&self.session, changes.clone(), &tree)?.await?;
        Ok((volume, notes))
    }

    /// A jail that runs `line` in the project's folder and its environment, and reaches only the hosts that the user has allowed.
    pub(super) async fn jail(&self, volume: &dyn Volume, line: &str) -> Result<JailSpec> {
        let mut spec = self.python.jail(TREE, line);
        self.tool.add_to(&mut spec.toolchain, &self.session).await?;
        spec.env.extend(self.session.plan.env.clone());
        let environment = volume.mount_point(TREE).join(scratch("venv")).display().to_string();
        let own = [
            ("PATH", &*format!("{environment}/bin")),
            ("VIRTUAL_ENV", &environment),
            ("UV_PROJECT_ENVIRONMENT", &environment),
            ("UV_PYTHON", &format!("{environment}/bin/python")),
            ("UV_PYTHON_DOWNLOADS", "never"),
            ("POETRY_KEYRING_ENABLED", "false"),
            ("POETRY_NO_INTERACTION", "1"),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
        spec.env.extend(own);
        let Session { checkout, openings, limits, .. } = &self.session;
        Ok(JailSpec {
            cwd: checkout.project().to_string(),
            hosts: openings.hosts.clone(),
            memory: limits.memory,
            ..spec
        })
    }

    /// Runs `line` there, with the gateway. It first makes the environment, if there is none.
    pub(super) async fn with_gateway(
        &self,
        volume: &dyn Volume,
        line: &str,
        has_pip: bool,
        offer: Option<Offer>,
    ) -> Result<JailRun> {
        let flag = if has_pip { "" } else { "--without-pip" };
        let create =
            format!(r#"[ -d "$VIRTUAL_ENV" ] || {} -m venv {flag} "$VIRTUAL_ENV" || exit"#, self.python.program.word());
        let mut spec = self.jail(volume, &format!("{create}\n{line}")).await?;

        let tree = volume.dir().open_dir(TREE).map_err(jails::volume_error)?;
        jails::write(&tree, &scratch("config").child("uv").child("uv.toml"), self.uv_settings())?;
        spec.cache = self.builds.as_ref().map(RunFolder::path);
        let cache = spec.cache.clone().unwrap_or(volume.mount_point(TREE).join(scratch("cache"))).display().to_string();
        let own = [
            ("XDG_CONFIG_HOME", &*volume.mount_point(TREE).join(scratch("config")).display().to_string()),
            ("UV_CACHE_DIR", &format!("{cache}/uv")),
            ("POETRY_CACHE_DIR", &format!("{cache}/poetry")),
            ("PIP_CACHE_DIR", &format!("{cache}/pip")),
            ("UV_LINK_MODE", if self.builds.is_some() { "copy" } else { "hardlink" }),
            // Python compiles what the tests import, which is far less. The value turns it off.
            ("PIP_NO_COMPILE", "0"),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
        spec.env.extend(own);
        spec.timeout = self.session.limits.install;

        let gateway = Gateway::start(self.indexes.clone(), offer, self.format).await?;
        behind(&gateway, &self.indexes, volume, &mut spec)?;
        let run = match &self.builds {
            Some(builds) => builds.watch(volume.run(spec), self.session.limits.disk).await?,
            None => volume.run(spec).await?,
        };
        gateway.account_for(self.tool.unless_deleted(run)?)
    }

    /// The indexes of its lockfile that uv has from the settings of whoever made that.
    fn uv_settings(&self) -> String {
        let addresses = self.indexes.upstreams.iter().map(|upstream| &upstream.address);
        let unnamed =
            addresses.filter(|it| self.format == Format::Uv && !it.is_the_projects && it.url != self.indexes.public);
        let index: Value = unnamed.map(|it| json!({"url": it.spelling, "default": it.rank == Rank::Default})).collect();
        toml_edit::ser::to_string(&json!({"index": index})).unwrap_or_default()
    }
}
