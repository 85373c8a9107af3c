//! What the benchmarks share: the binary, the projects, a clock, and a sandbox for the peers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Options;
use crate::shell::{Run, binary_under_test, git, root};

const NO_MIRROR: &str = "http://127.0.0.1:9/";

pub(crate) type Row = HashMap<String, String>;

pub(super) struct Project {
    pub name: String,
    pub repository: PathBuf,
}

pub(super) struct Rig {
    pub corpus: PathBuf,
    pub advisories: PathBuf,
    /// Kept between runs, and so warm.
    pub work: PathBuf,
    binary: PathBuf,
    runs: usize,
    only: Vec<String>,
}

impl Rig {
    pub(super) fn new(options: &Options) -> Result<Self> {
        let (corpus, advisories) = (options.corpus.canonicalize()?, options.advisories.canonicalize()?);
        let rig = Self {
            corpus,
            advisories,
            work: root().join("target/bench"),
            binary: binary_under_test()?,
            runs: options.runs,
            only: options.projects.clone(),
        };
        rig.codegenie().args(["vuln-index", "refresh", "--from"]).arg(&rig.advisories).read()?;
        Ok(rig)
    }

    pub(super) fn codegenie(&self) -> Command {
        let mut command = Command::new(&self.binary);
        command.env("CODEGENIE_HOME", self.work.join("home"));
        // Nothing listens there, so the figures do not depend on what has been released since.
        command.env("CODEGENIE_NODE_MIRROR", NO_MIRROR);
        command
    }

    /// One of the corpus's tables.
    pub(super) fn table(&self, file: &str) -> Result<Vec<Row>> {
        rows(&std::fs::read_to_string(self.corpus.join(file)).with_context(|| file.to_owned())?)
    }

    pub(super) fn is_chosen(&self, project: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|it| it == project)
    }

    pub(super) fn is_narrowed(&self) -> bool {
        !self.only.is_empty()
    }

    /// The rows of the projects to go through.
    pub(super) fn cases(&self) -> Result<Vec<Row>> {
        Ok(self.table("cases.tsv")?.into_iter().filter(|case| self.is_chosen(&case["name"])).collect())
    }

    pub(super) fn projects(&self) -> Result<Vec<Project>> {
        let project = |case: &Row| Ok(Project { name: case["name"].clone(), repository: self.project(&case["name"])? });
        self.cases()?.iter().map(project).collect()
    }

    /// What a peer is recorded to have done to a project. `None` where it failed to make a fix.
    pub(super) fn peer(&self, project: &str, mode: &str) -> Result<Option<Row>> {
        Ok(self
            .table("peers.tsv")?
            .into_iter()
            .find(|row| row["name"] == project && row["mode"] == mode && row["note"] == "-"))
    }

    /// A fresh checkout of the project, in the same place each time.
    pub(super) fn fresh_clone(&self, project: &Path) -> Result<PathBuf> {
        let clone = self.work.join("clone");
        _ = std::fs::remove_dir_all(&clone);
        git(project).args(["clone", "--quiet", "."]).arg(&clone).run()?;
        Ok(clone)
    }

    /// A fresh checkout of one commit, in a folder with this name.
    pub(super) fn checkout(&self, repository: &Path, commit: &str, name: &str) -> Result<PathBuf> {
        let clone = self.work.join("apps").join(name);
        _ = std::fs::remove_dir_all(&clone);
        git(repository).args(["clone", "--quiet", "--no-checkout", "."]).arg(&clone).run()?;
        git(&clone).args(["checkout", "--quiet", "--detach", commit]).run().map(|()| clone)
    }

    /// A corpus project's repository. Its lockfile gets `resolved` addresses, as most have: without them npm asks
    /// the registry about every package, which would flatter codegenie.
    pub(super) fn project(&self, name: &str) -> Result<PathBuf> {
        let folder = self.work.join("projects").join(name);
        if !folder.exists() {
            let case =
                self.table("cases.tsv")?.into_iter().find(|case| case["name"] == name).context("no such project")?;
            let columns = ["name", "version", "before", "test_script"].map(|column| &case[column]);
            Command::new(self.corpus.join("make-project")).args(columns).arg(&folder).run()?;
            add_addresses(&folder.join("package-lock.json"))?;
            git(&folder).args(["commit", "--quiet", "--all", "--amend", "--no-edit"]).run()?;
        }
        Ok(folder)
    }

    /// The seconds that `npm ci && npm test` takes from a fresh checkout, in a sandbox without a network. Install
    /// scripts are off, since some need one. That favours npm.
    pub(super) fn bare_install_and_test(&self, project: &Path) -> Result<f64> {
        let (clone, cache) = (self.fresh_clone(project)?, self.work.join("npm-cache"));
        let warm = ["ci", "--ignore-scripts", "--script-shell=/usr/bin/true", "--prefer-offline", "--no-audit"];
        seconds(Command::new("npm").args(warm).arg("--cache").arg(&cache).current_dir(&clone), &[0])?;
        self.median(|| {
            self.fresh_clone(project)?;
            let mut sandbox = sandbox(&[&clone, &cache]);
            sandbox.arg("--chdir").arg(&clone).env("npm_config_cache", &cache).env("CI", "true");
            seconds(
                sandbox.args([
                    "timeout",
                    "300",
                    "sh",
                    "-c",
                    "npm ci --offline --no-audit --no-fund --ignore-scripts && npm test",
                ]),
                &[0],
            )
        })
    }

    /// Two cells of a table, with the median time and the highest peak of memory. Then the command's JSON. Any `npmrc` in
    /// the `folder` is the user's.
    pub(super) fn time_and_memory(&self, folder: &Path, home: &Path, arguments: &[&str]) -> Result<(String, Value)> {
        let (mut peak, mut output) = (0, Value::Null);
        let seconds = self.median(|| {
            let mut time = Command::new("time");
            time.args(["--quiet", "--format=%M", "--output=peak"]).arg(&self.binary).args(arguments);
            time.env("CODEGENIE_NODE_MIRROR", NO_MIRROR).env("npm_config_userconfig", folder.join("npmrc"));
            let (seconds, json) =
                timed(time.arg("--format=json").current_dir(folder).env("CODEGENIE_HOME", home), &[0, 1])?;
            (peak, output) = (std::fs::read_to_string(folder.join("peak"))?.trim().parse::<u64>()?.max(peak), json);
            Ok(seconds)
        })?;
        Ok((format!("{seconds:.2} s | {} MB", peak * 1024 / 1_000_000), output))
    }

    pub(super) fn median(&self, mut measure: impl FnMut() -> Result<f64>) -> Result<f64> {
        let mut values = (0..self.runs).map(|_| measure()).collect::<Result<Vec<_>>>()?;
        values.sort_by(f64::total_cmp);
        values.get(self.runs / 2).copied().context("--runs must be at least 1")
    }
}

/// Of a table with tabs between its cells, and a header.
pub(crate) fn rows(text: &str) -> Result<Vec<Row>> {
    let mut lines = text.lines().map(|line| line.split('\t').map(str::to_owned));
    let header = lines.next().context("an empty table")?;
    Ok(lines.map(|cells| header.clone().zip(cells).collect()).collect())
}

/// bwrap with no network, no home and none of this environment. The command follows.
pub(super) fn sandbox(writable: &[&Path]) -> Command {
    let mut bwrap = Command::new("bwrap");
    bwrap.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("HOME", "/tmp");
    bwrap.args(
        "--unshare-all --cap-drop ALL --uid 1000 --die-with-parent --new-session --ro-bind / / --dev /dev --proc /proc"
            .split(' '),
    );
    for hidden in std::env::home_dir().into_iter().chain(["/tmp".into(), "/run".into()]) {
        bwrap.arg("--tmpfs").arg(hidden);
    }
    for path in writable {
        bwrap.arg("--bind").args([path, path]);
    }
    bwrap
}

/// How long the command takes. It must exit with one of `codes`.
pub(super) fn seconds(command: &mut Command, codes: &[i32]) -> Result<f64> {
    timed(command, codes).map(|(seconds, _)| seconds)
}

/// The same, with its output if that is JSON.
pub(crate) fn timed(command: &mut Command, codes: &[i32]) -> Result<(f64, Value)> {
    let start = Instant::now();
    let output = command.stdin(Stdio::null()).output()?;
    let elapsed = start.elapsed().as_secs_f64();
    let said = || String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.code().is_some_and(|code| codes.contains(&code)),
        "{command:?}: {}\n{}",
        output.status,
        said()
    );
    Ok((elapsed, serde_json::from_slice(&output.stdout).unwrap_or_default()))
}

fn add_addresses(lockfile: &Path) -> Result<()> {
    let registry = Command::new("npm").args(["config", "get", "registry"]).read()?;
    let mut lock: Value = serde_json::from_slice(&std::fs::read(lockfile)?)?;
    for (key, entry) in lock["packages"].as_object_mut().context("no packages")? {
        let name = entry["name"].as_str().or(key.rsplit("node_modules/").next()).unwrap_or_default().to_owned();
        if let (Some(version), Some(_)) = (entry["version"].as_str(), entry.get("integrity")) {
            let file = name.rsplit('/').next().unwrap_or_default();
            entry["resolved"] =
                format!("{}/{name}/-/{file}-{version}.tgz", registry.trim().trim_end_matches('/')).into();
        }
    }
    Ok(std::fs::write(lockfile, format!("{lock:#}\n"))?)
}

/// Starts a Markdown table.
pub(crate) fn table(title: &str, columns: &str) {
    println!("\n## {title}\n\n| {columns} |\n|{}", "---|".repeat(columns.split('|').count()));
}
