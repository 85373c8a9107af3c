//! `scan` against `osv-scanner scan --offline`, on the same advisories.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::rig::{Project, Rig, sandbox, table, timed};

/// Each as its advisory, its package and its version.
pub(super) type Findings = BTreeSet<[String; 3]>;

pub(super) struct Scanners<'a> {
    rig: &'a Rig,
    program: PathBuf,
    database: PathBuf,
}

impl<'a> Scanners<'a> {
    /// The rig's advisories are those of the `ecosystem`.
    pub(super) fn new(rig: &'a Rig, ecosystem: &str) -> Result<Self> {
        let program = which::which("osv-scanner")
            .context("put osv-scanner on PATH (conda-forge has it), or leave this part out")?;
        let database = rig.work.join("osv-database");
        let folder = database.join("osv-scanner").join(ecosystem);
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join("all.zip"), std::fs::read(&rig.advisories)?)?;
        Ok(Self { rig, program, database })
    }

    /// The seconds, the findings, and the number of packages.
    pub(super) fn ours(&self, project: &Path) -> Result<(f64, Findings, Value)> {
        let (seconds, report) = timed(self.rig.codegenie().args(["scan", "--format=json"]).arg(project), &[0, 1])?;
        let findings = items(&report["findings"]).map(|it| finding([&it["id"], &it["package"], &it["version"]]));
        Ok((seconds, findings.collect(), report["packages"].clone()))
    }

    pub(super) fn theirs(&self, project: &Path, lockfile: &str) -> Result<(f64, Findings)> {
        let (seconds, report) = self.their_report(project, lockfile)?;
        let findings = items(&report["results"][0]["packages"]).flat_map(|entry| {
            let package = &entry["package"];
            items(&entry["vulnerabilities"]).map(|it| finding([&it["id"], &package["name"], &package["version"]]))
        });
        Ok((seconds, findings.collect()))
    }

    pub(super) fn their_report(&self, project: &Path, lockfile: &str) -> Result<(f64, Value)> {
        let (seconds, report) = timed(self.scanner(project).arg("-L").arg(project.join(lockfile)), &[0, 1])?;
        // Its sandbox fails with 1 too.
        ensure!(report.is_object(), "osv-scanner gave no report");
        Ok((seconds, report))
    }

    /// The lockfiles follow.
    pub(super) fn scanner(&self, project: &Path) -> Command {
        let mut command = sandbox(&[&self.database, project, &self.program]);
        command.env("OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY", &self.database).arg(&self.program);
        command.args(["scan", "source", "--offline", "-f", "json"]);
        command
    }
}

pub(super) fn run(rig: &Rig, projects: &[Project]) -> Result<()> {
    let scanners = Scanners::new(rig, "npm")?;
    table(
        "`scan` against `osv-scanner scan --offline`",
        "Project | Packages | Findings | Only one finds | codegenie | osv-scanner | Times faster",
    );
    for Project { name, repository } in projects {
        let (ours, theirs) = (|| scanners.ours(repository), || scanners.theirs(repository, "package-lock.json"));
        let (_, found, packages) = ours()?;
        let differences = found.symmetric_difference(&theirs()?.1).count();

        let (ours, theirs) = (rig.median(|| Ok(ours()?.0))?, rig.median(|| Ok(theirs()?.0))?);
        let times = format!("{:.0} ms | {theirs:.1} s | {:.0}", ours * 1e3, theirs / ours);
        println!("| {name} | {packages} | {} | {differences} | {times} |", found.len());
    }
    Ok(())
}

pub(super) fn finding(parts: [&Value; 3]) -> [String; 3] {
    parts.map(Value::to_string)
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
