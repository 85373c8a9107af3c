//! Published Rust programs with their lockfiles. osv-scanner does the counting, and Cargo itself the checking.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use super::Options;
use super::rig::{Rig, rows, sandbox, seconds, table, timed};
use super::scan::{Findings, Scanners, finding, items};
use crate::shell::{Run, commit_all, copy, git};

const LOCKFILE: &str = "Cargo.lock";
const NOT_COMPILED: &str = "could not compile";

pub(super) struct Bench<'a> {
    rig: &'a Rig,
    scanners: Scanners<'a>,
    rustsec: PathBuf,
    audit: PathBuf,
    /// Cargo's, for everything but codegenie.
    home: PathBuf,
}

impl<'a> Bench<'a> {
    pub(super) fn new(rig: &'a Rig, options: &Options) -> Result<Self> {
        let home = rig.work.join("cargo-home");
        std::fs::create_dir_all(&home)?;
        Ok(Self {
            scanners: Scanners::new(rig, "crates.io")?,
            rustsec: options.rustsec.as_ref().context("this part needs --rustsec")?.canonicalize()?,
            audit: which::which("cargo-audit").context("put cargo-audit on PATH")?,
            rig,
            home,
        })
    }

    pub(super) fn scan(&self) -> Result<()> {
        table(
            "`scan` on Rust projects",
            "Project | Packages | Findings | codegenie | cargo-audit | osv-scanner | Differences",
        );
        for (name, project) in self.projects()? {
            let (_, ours, packages) = self.scanners.ours(&project)?;
            let mut differences = Vec::new();
            for (peer, theirs) in [("cargo-audit", self.audited(&project)?.1), ("osv-scanner", self.counted(&project)?)]
            {
                let named = |side: &str, it: &[String; 3]| format!("{side} {peer}: {}", it.join(" ").replace('"', ""));
                differences.extend(ours.difference(&theirs).map(|it| named("not in", it)));
                differences.extend(theirs.difference(&ours).map(|it| named("only in", it)));
            }
            let times = [
                self.rig.median(|| Ok(self.scanners.ours(&project)?.0))?,
                self.rig.median(|| Ok(self.audited(&project)?.0))?,
                self.rig.median(|| Ok(self.scanners.their_report(&project, LOCKFILE)?.0))?,
            ];
            let times = times.map(|seconds| format!("{:.0} ms", seconds * 1e3)).join(" | ");
            println!("| {name} | {packages} | {} | {times} | {} |", ours.len(), differences.join("; "));
        }
        Ok(())
    }

    pub(super) fn fixes(&self) -> Result<()> {
        let columns = "Project | Findings | codegenie | `--allow-major` | `cargo update` | `cargo audit fix`";
        table("Rust projects: findings removed, entries changed, and the judge's word", columns);
        for (name, project) in self.projects()? {
            let before = self.counted(&project)?;
            let target = self.empty_target()?;
            let baseline = self.test(&self.rig.fresh_clone(&project)?, &target)?.1;
            let judged = |change: &dyn Fn(&Path) -> Result<()>| {
                let clone = self.rig.fresh_clone(&project)?;
                change(&clone)?;
                let entries = entries(&project)?.symmetric_difference(&entries(&clone)?).count();
                if entries == 0 {
                    return Ok("0, 0".to_owned());
                }
                let after = self.counted(&clone)?;
                let lacks = |all: &Findings, [id, package, _]: &[String; 3]| {
                    !all.iter().any(|it| it[0] == *id && it[1] == *package)
                };
                let (removed, new) =
                    (before.iter().filter(|it| lacks(&after, it)), after.iter().filter(|it| lacks(&before, it)));
                let new = Some(new.count()).filter(|count| *count > 0).map(|count| format!(" ({count} new)"));
                let verdict = match (self.test(&clone, &target)?.1, &baseline) {
                    (None, _) => "pass",
                    (Some(now), Some(before)) if now == *before => "as red as before",
                    (Some(_), Some(before)) if before.iter().any(|it| it.contains(NOT_COMPILED)) => "red",
                    (Some(_), _) => "**broken**",
                };
                anyhow::Ok(format!("{}{}, {entries}, {verdict}", removed.count(), new.unwrap_or_default()))
            };
            let fix = format!("{} audit --no-fetch --stale --db {} fix", self.audit.display(), self.rustsec.display());
            let ours = |flags: &[&str]| judged(&|clone| self.remediate(&name, clone, flags).map(drop));
            let plain = ours(&[])?;
            let leaves_some = !self.counted(&self.rig.work.join("clone"))?.is_empty();
            let cells = [
                plain,
                if leaves_some { ours(&["--allow-major"])? } else { "none left".to_owned() },
                judged(&|clone| seconds(&mut self.cargo(clone, None, "cargo update"), &[0, 101]).map(drop))?,
                judged(&|clone| seconds(&mut self.cargo(clone, None, &fix), &[0, 1, 2]).map(drop))?,
            ];
            println!("| {name} | {} | {} |", before.len(), cells.join(" | "));
        }
        Ok(())
    }

    /// The first advisory that a dry run would fix, against Cargo on the branch that comes of it.
    pub(super) fn one_fix(&self) -> Result<()> {
        table("One fix in a Rust project", "Project | codegenie | A cold `cargo test` | Ratio (target 1.15)");
        for (name, project) in self.projects()? {
            let (_, planned) = self.remediate(&name, &self.rig.fresh_clone(&project)?, &["--dry-run"])?;
            let Some(id) = planned["would_fix"][0]["id"].as_str() else { continue };
            let clone = self.rig.work.join("clone");
            let ours =
                self.rig.median(|| Ok(self.remediate(&name, &self.rig.fresh_clone(&project)?, &["--cve", id])?.0))?;
            let bare = self.rig.median(|| Ok(self.test(&clone, &self.empty_target()?)?.0))?;
            println!("| {name} | {ours:.1} s | {bare:.1} s | {:.2} |", ours / bare);
        }
        Ok(())
    }

    /// Each as a repository of one commit.
    fn projects(&self) -> Result<Vec<(String, PathBuf)>> {
        let mut projects = Vec::new();
        for row in rows(include_str!("crates.tsv"))?.iter().filter(|row| self.rig.is_chosen(&row["name"])) {
            let (name, version) = (&row["name"], &row["version"]);
            let folder = self.rig.work.join("projects").join(format!("{name}-{version}"));
            if !folder.exists() {
                self.cargo(&self.home, None, &format!("cargo info {name}@{version}")).read()?;
                let unpacked = self.home.join("registry/src").read_dir()?.next().context("nothing was unpacked")??;
                copy(&unpacked.path().join(format!("{name}-{version}")), &folder)?;
                commit_all(&folder)?;
                git(&folder).args(["add", "--force", LOCKFILE]).run()?;
                git(&folder).args(["commit", "--quiet", "--amend", "--no-edit"]).run()?;
            }
            projects.push((format!("{name} {version}"), folder));
        }
        Ok(projects)
    }

    /// Leaves the clone on the branch, if there is one, and keeps the report.
    fn remediate(&self, name: &str, clone: &Path, flags: &[&str]) -> Result<(f64, Value)> {
        let (seconds, report) =
            timed(self.rig.codegenie().args(["remediate", "--format=json"]).args(flags).arg(clone), &[0, 1, 3, 4, 7])?;
        std::fs::write(self.rig.work.join(format!("{name}{}.json", flags.concat())), report.to_string())?;
        report["branch"].as_str().map(|branch| git(clone).args(["switch", "--quiet", branch]).run()).transpose()?;
        Ok((seconds, report))
    }

    /// The seconds and, unless it passes, the lines that name what fails.
    fn test(&self, clone: &Path, target: &Path) -> Result<(f64, Option<BTreeSet<String>>)> {
        self.cargo(clone, None, "cargo fetch --locked").output()?;
        let start = std::time::Instant::now();
        let output = self
            .cargo(clone, Some(target), "timeout 900 cargo test --locked --offline --no-fail-fast 2>&1")
            .output()?;
        let said = String::from_utf8_lossy(&output.stdout);
        let failures = said.lines().filter(|line| line.ends_with("... FAILED") || line.contains(NOT_COMPILED));
        let failures = failures.map(|line| line.split(" due to").next().unwrap_or_default().to_owned());
        Ok((start.elapsed().as_secs_f64(), (!output.status.success()).then(|| failures.collect())))
    }

    fn empty_target(&self) -> Result<PathBuf> {
        let target = self.rig.work.join("cargo-target");
        _ = std::fs::remove_dir_all(&target);
        Ok(std::fs::create_dir(&target).map(|()| target)?)
    }

    /// A `line` in a sandbox. It has either a `target` folder to compile into, or the network.
    fn cargo(&self, project: &Path, target: Option<&Path>, line: &str) -> Command {
        let programs = Path::new(env!("CARGO")).with_file_name("");
        let mut command = sandbox(&[&self.home]);
        for seen in [programs.ancestors().nth(1).unwrap_or(&programs), &self.audit, &self.rustsec] {
            command.arg("--ro-bind").args([seen, seen]);
        }
        // Below this repository, Cargo would take it for a member of the workspace.
        command.arg("--bind").arg(project).args(["/tmp/project", "--chdir", "/tmp/project"]);
        match target {
            Some(target) => command.arg("--bind").arg(target).arg("/tmp/project/target"),
            None => command.arg("--share-net"),
        };
        command.env("PATH", format!("{}:/usr/bin:/bin", programs.display())).env("CARGO_HOME", &self.home);
        command.env("LANG", "C.UTF-8").args(["sh", "-c", line]);
        command
    }

    fn audited(&self, project: &Path) -> Result<(f64, Findings)> {
        let mut command = sandbox(&[project, &self.rustsec, &self.audit]);
        command.arg(&self.audit).args(["audit", "--no-fetch", "--stale", "--json", "--db"]).arg(&self.rustsec);
        let (seconds, report) = timed(command.arg("--file").arg(project.join(LOCKFILE)), &[0, 1])?;
        let all = items(&report["vulnerabilities"]["list"]);
        Ok((
            seconds,
            all.map(|it| finding([&it["advisory"]["id"], &it["package"]["name"], &it["package"]["version"]])).collect(),
        ))
    }

    /// osv-scanner's groups of records, each by its last id, without those that only inform.
    fn counted(&self, project: &Path) -> Result<Findings> {
        let mut findings = Findings::new();
        for entry in items(&self.scanners.their_report(project, LOCKFILE)?.1["results"][0]["packages"]) {
            let informs = |id: &Value| {
                let mut records = items(&entry["vulnerabilities"]).filter(|record| record["id"] == *id);
                records.any(|record| record["affected"][0]["database_specific"]["informational"].is_string())
            };
            let groups = items(&entry["groups"]).filter(|group| !items(&group["ids"]).any(informs));
            let ids = groups.filter_map(|group| items(&group["ids"]).max_by_key(|id| id.as_str()));
            findings.extend(ids.map(|id| finding([id, &entry["package"]["name"], &entry["package"]["version"]])));
        }
        Ok(findings)
    }
}

/// The name and version of each.
fn entries(project: &Path) -> Result<BTreeSet<String>> {
    let lock = std::fs::read_to_string(project.join(LOCKFILE))?;
    Ok(lock.split("[[package]]").skip(1).map(|entry| entry.lines().take(3).collect()).collect())
}
