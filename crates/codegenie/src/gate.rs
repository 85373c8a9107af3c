use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use codegenie_git::Worktree;
use codegenie_js_parser::Oxc;
use codegenie_ports::{ModelRouter, Review, SecurityGate, SourceTree, is_source, is_written};
use codegenie_types::{Error, RepoPath, Result};

use crate::{Config, GateReport};

/// Reviews TypeScript and JavaScript, with the critical code that it imports. It runs none of it, and writes nothing.
///
/// If the [`Config`] has a model for it, the source is sent there, unless [`GateConfig::rolls`](crate::GateConfig) is 0.
pub struct Gate {
    inner: codegenie_gate::Gate,
    since: Option<String>,
    observer: Box<dyn Fn(&str) + Send + Sync>,
}

impl Gate {
    /// A gate with the user's models and limits.
    pub fn new(config: &Config) -> Self {
        Self { inner: wired(config, config.router(&config.gate.model)), since: None, observer: Box::new(|_| {}) }
    }

    /// Reviews only the files that differ from where HEAD left this git revision.
    #[must_use]
    pub fn changed_since(self, revision: impl Into<String>) -> Self {
        Self { since: Some(revision.into()), ..self }
    }

    /// Calls `observer` with a few words for people each time a model is asked about another file.
    #[must_use]
    pub fn on_progress(self, observer: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { observer: Box::new(observer), ..self }
    }

    /// Reviews files and folders, whose paths are from `folder`.
    ///
    /// It reads nothing outside the project: the repository that holds the first path or, with none, `folder`.
    pub async fn review(&self, folder: impl AsRef<Path>, paths: &[impl AsRef<Path>]) -> Result<GateReport> {
        let real = |path: &Path| {
            folder
                .as_ref()
                .join(path)
                .canonicalize()
                .map_err(|error| Error::caused("input.unreadable", path.display(), &error))
        };
        let here = real("".as_ref())?;
        let paths = paths.iter().map(|path| real(path.as_ref())).collect::<Result<Vec<_>>>()?;
        let tree = Worktree::around(paths.first().unwrap_or(&here), &here)?;
        let mut files = select(&tree, &paths)?;
        let mut removed = Vec::new();
        if let Some(revision) = &self.since {
            [files, removed] = tree.changed_since(revision, files)?;
            removed.retain(is_source);
        } else if files.is_empty() {
            return Err(Error::new(
                "gate.nothing_to_review",
                "there is no TypeScript or JavaScript there that git does not ignore",
            ));
        }
        let tree = Arc::new(tree);
        let is_change = self.since.is_some();
        let review = Review { tree, changes: [].into(), files, removed, is_change, progress: &self.observer };
        let mut report = self.inner.review(review).await?;
        let is_other = |path: &&PathBuf| {
            path.is_file()
                && !path.to_str().and_then(|it| RepoPath::default().join(&it[1..])).is_some_and(|it| is_source(&it))
        };
        let others = paths.iter().filter(is_other);
        report.notes.extend(
            others.map(|it| format!("{} was not reviewed: the gate cannot read that kind of file", it.display())),
        );
        Ok(report)
    }
}

pub(crate) fn wired(config: &Config, router: Arc<dyn ModelRouter>) -> codegenie_gate::Gate {
    let mut gate = config.gate.clone();
    gate.model = config.fitted(&gate.model);
    codegenie_gate::Gate { reader: Arc::new(Oxc), router, config: gate }
}

/// A folder stands for its source, without what git ignores or what is minified.
fn select(tree: &Worktree, paths: &[PathBuf]) -> Result<Vec<RepoPath>> {
    let all = tree.paths()?;
    let mut files = BTreeSet::new();
    for path in paths {
        let inside = path.strip_prefix(tree.location()).ok().and_then(|it| tree.project().join(it.to_str()?));
        let inside = inside.ok_or_else(|| {
            Error::new(
                "gate.outside_project",
                format!("{} is outside the project, {}", path.display(), tree.location().display()),
            )
            .with_hint("run it in the project's folder")
        })?;
        if path.is_dir() {
            files.extend(all.iter().filter(|file| file.below(&inside).is_some() && is_written(tree, file)).cloned());
        } else if is_source(&inside) {
            files.insert(inside);
        } else if paths.len() == 1 {
            return Err(Error::new(
                "gate.nothing_to_review",
                format!("{inside} is not TypeScript or JavaScript that can run"),
            ));
        }
    }
    Ok(files.into_iter().collect())
}
