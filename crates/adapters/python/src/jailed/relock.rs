//! Has uv or Poetry resolve the plan's edits.
//!
//! Another release of theirs than wrote the lockfile may word any entry differently. So they also lock the project without
//! the edits, and only what differs between their two results is taken.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use codegenie_plan::Edits;
use codegenie_ports::{Relock, Volume};
use codegenie_support::jails::{self, TREE, quoted, refusal, volume_error};
use codegenie_types::{Digest, Files, PackageName, RepoPath, Result, Version};

use super::runner::Runner;
use crate::index::Offer;
use crate::project::{Format, Sources};
use crate::syntax::{Blocks, Text};

const MAX_LOCKFILE_BYTES: u64 = 64 << 20;

/// Any upgrade makes uv resolve anew, even that of a package which the project does not have.
const NO_PACKAGE: &str = "codegenie-no-such-package";

/// For each lockfile, by its hash, what the package manager makes of it without any edit.
#[derive(Default)]
pub(super) struct Rewordings(Mutex<HashMap<Digest, String>>);

/// `files` have the ranges raised. `plain` gives what the package manager makes of the lockfile without any edit.
pub(super) async fn relock(
    runner: &Runner,
    before: &Sources,
    plain: impl Future<Output = Result<String>>,
    mut files: Files,
    edits: &Edits,
    offer: &Offer,
) -> Result<Relock> {
    let (path, text) = (&before.lockfile, &before.files[&before.lockfile]);
    let old = Blocks::of_toml(text);
    let job = Job::prepare(runner, path, &files).await?;
    let resolve = async {
        match job.resolve(text, edits, offer.clone()).await? {
            Err(why) => Ok(job.resolve(text, edits, offer.loosened()).await?.or(Err(why))),
            resolved => Ok(resolved),
        }
    };
    let (resolved, plain) = match futures::future::try_join(resolve, plain).await? {
        (Ok(resolved), plain) => (resolved, plain),
        (Err(why), _) => return Ok(Relock::Refused(why)),
    };
    let new = Blocks::of_toml(&resolved);
    let grafted = old.grafted(&new, &Blocks::of_toml(&plain)).to_string();
    let lock = if grafted == resolved || job.accepts(&grafted, offer).await? { grafted } else { resolved };
    files.insert(path.clone(), text.with(lock).contents());
    Ok(Relock::Locked(files))
}

impl Rewordings {
    pub(super) async fn of(&self, runner: &Runner, base: &Files, before: &Sources) -> Result<String> {
        let text = &before.files[&before.lockfile];
        let key = Digest::of([&**text]);
        if let Some(known) = self.known().get(&key) {
            return Ok(known.clone());
        }
        let (job, none) = (Job::prepare(runner, &before.lockfile, base).await?, Edits::default());
        let plain = job.resolve(text, &none, Offer::new(before.pins(), &none, None)).await?;
        Ok(self.known().entry(key).or_insert(plain.unwrap_or_else(|_| text.to_string())).clone())
    }

    fn known(&self) -> MutexGuard<'_, HashMap<Digest, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Job<'a> {
    runner: &'a Runner,
    lockfile: &'a RepoPath,
    volume: Box<dyn Volume>,
}

impl<'a> Job<'a> {
    async fn prepare(runner: &'a Runner, lockfile: &'a RepoPath, changes: &Files) -> Result<Self> {
        Ok(Self { runner, lockfile, volume: runner.volume(changes).await?.0 })
    }

    /// The new lockfile, or why there is none.
    async fn resolve(&self, lock: &str, edits: &Edits, offer: Offer) -> Result<Result<String, String>> {
        let mut blocks = Blocks::of_toml(lock);
        let line = if self.runner.format == Format::Uv {
            let moved = edits.moved();
            let names = moved.iter().map(PackageName::as_str).chain([NO_PACKAGE]);
            names.fold("uv lock".to_owned(), |line, name| format!("{line} --upgrade-package {}", quoted(name)))
        } else {
            // Poetry keeps what is locked, and chooses anew only for what is not.
            blocks.retain(|block| {
                let version = block.value("version").and_then(|it| Version::python(it).ok());
                let is_it = |name, own| block.package.as_ref() == Some(name) && version.as_ref() == Some(own);
                !edits.moves.values().any(|edit| is_it(&edit.from.name, &edit.from.version))
            });
            let is_first_major = lock.contains("lock-version = \"2.0\"");
            if is_first_major { "poetry lock --no-update" } else { "poetry lock" }.to_owned()
        };
        self.run(&blocks.to_string(), &line, offer).await
    }

    /// Poetry goes by the hash of the manifest alone, which its install checks.
    async fn accepts(&self, lock: &str, offer: &Offer) -> Result<bool> {
        Ok(self.runner.format == Format::Poetry || self.run(lock, "uv lock --locked", offer.clone()).await?.is_ok())
    }

    async fn run(&self, lock: &str, line: &str, offer: Offer) -> Result<Result<String, String>> {
        let tree = self.volume.dir().open_dir(TREE).map_err(volume_error)?;
        jails::write(&tree, self.lockfile, lock)?;
        let run = self.runner.with_gateway(&*self.volume, line, false, Some(offer)).await?;
        if let Some(why) = refusal(self.runner.format.name(), &run)? {
            return Ok(Err(why));
        }
        let written =
            jails::read_up_to(&tree, self.lockfile, MAX_LOCKFILE_BYTES).map(|it| Text::new(it.into()).to_string());
        Ok(written.ok_or_else(|| format!("{} left no {}", self.runner.format.name(), self.lockfile)))
    }
}
