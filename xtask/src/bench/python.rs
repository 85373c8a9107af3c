//! Public Python projects at old commits. osv-scanner does the counting, and a judge of our own the checking.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::Value;

use super::Options;
use super::python_judge::{Judge, results};
use super::rig::{Rig, Row, rows, table, timed};
use super::scan::{Scanners, items};
use crate::shell::{Run, git};

pub(super) struct Bench<'a> {
    rig: &'a Rig,
    scanners: Scanners<'a>,
    apps: PathBuf,
}

/// What osv-scanner sees in a project.
#[derive(Default)]
struct Counted {
    seconds: f64,
    versions: BTreeMap<String, BTreeSet<String>>,
    /// Each package and version, with the ids of the records that it takes for one flaw.
    flaws: BTreeSet<(String, String, BTreeSet<String>)>,
}

impl<'a> Bench<'a> {
    pub(super) fn new(rig: &'a Rig, options: &Options) -> Result<Self> {
        let apps = options.apps.as_ref().context("this part needs --apps")?.canonicalize()?;
        Ok(Self { rig, scanners: Scanners::new(rig, "PyPI")?, apps })
    }

    pub(super) fn scan(&self) -> Result<()> {
        let columns = "Project | Packages | Findings | codegenie | osv-scanner | Times faster | Differences";
        table("`scan` on Python projects", columns);
        for row in self.rows()? {
            let clone = self.fresh_clone(&row)?;
            let (report, theirs) = (self.ours(&row, &clone, &["scan"])?.1, self.counted(&row, &clone)?);
            let is_same = |finding: &Value, (package, version, ids): &(String, String, BTreeSet<String>)| {
                finding["package"] == *package && finding["version"] == *version && ids.contains(text(&finding["id"]))
            };
            let mut differences = Vec::new();
            for finding in items(&report["findings"]).filter(|it| !theirs.flaws.iter().any(|flaw| is_same(it, flaw))) {
                differences.push(format!("only ours: {} {}", text(&finding["package"]), text(&finding["id"])));
            }
            for flaw in &theirs.flaws {
                let count = items(&report["findings"]).filter(|it| is_same(it, flaw)).count();
                differences.extend((count != 1).then(|| format!("{count} for {} {:?}", flaw.0, flaw.2)));
            }
            let ours = self.rig.median(|| Ok(self.ours(&row, &clone, &["scan"])?.0))?;
            let osv = self.rig.median(|| Ok(self.counted(&row, &clone)?.seconds))?;
            let counts = format!("{} | {}", report["packages"], items(&report["findings"]).count());
            let times = format!("{:.0} ms | {osv:.1} s | {:.0}", ours * 1e3, osv / ours);
            println!("| {} | {counts} | {times} | {} |", name(&row), differences.join("; "));
        }
        Ok(())
    }

    pub(super) fn fixes(&self) -> Result<()> {
        let columns =
            "Project | Findings | With a fix in their major | codegenie | Its confidence | The manager's upgrade";
        table(
            "Python projects: findings removed (of those with such a fix), entries changed, and the judge's word",
            columns,
        );
        for row in self.rows()? {
            let (judge, clone) = (Judge::new(&self.rig.work, &row["python"])?, self.fresh_clone(&row)?);
            let (scan, before) = (self.ours(&row, &clone, &["scan"])?.1, self.counted(&row, &clone)?);
            let findings: Vec<_> = items(&scan["findings"]).collect();
            if findings.is_empty() {
                continue;
            }
            let check = || -> Result<_> {
                let installs = judge.install(&clone, &row["folder"], &row["install"])?.status.success();
                installs.then(|| Ok(results(&judge.test(&clone, &row["folder"], &row["test"])?))).transpose()
            };
            let (failed, passed) = check()?
                .filter(|(_, passed)| *passed > 0)
                .with_context(|| format!("the judge passes no test of {}", name(&row)))?;
            let judged = || {
                let after = self.counted(&row, &clone)?;
                let names: BTreeSet<_> = before.versions.keys().chain(after.versions.keys()).collect();
                let entries =
                    names.into_iter().filter(|it| before.versions.get(*it) != after.versions.get(*it)).count();
                let remains = |it: &Value| {
                    after.flaws.iter().any(|flaw| it["package"] == flaw.0 && flaw.2.contains(text(&it["id"])))
                };
                let removed = findings.iter().filter(|it| !remains(it));
                let verdict = match (entries > 0).then(check).transpose()? {
                    None => "no change",
                    Some(None) => "**does not install**",
                    Some(Some((now, count))) if now.is_subset(&failed) && count >= passed => "pass",
                    Some(Some(_)) => "**broken**",
                };
                let minor = removed.clone().filter(|it| has_minor_fix(it)).count();
                anyhow::Ok(format!("{} ({minor}), {entries}, {verdict}", removed.count()))
            };

            let (report, ours) = (self.remediate(&row, &[])?.1, judged()?);
            let is_upgraded =
                judge.install(&self.fresh_clone(&row)?, &row["folder"], &row["upgrade"])?.status.success();
            let theirs = if is_upgraded { judged()? } else { "fails".to_owned() };
            let outcome = if report["branch"].is_string() { &report["confidence"] } else { &report["reason"] };
            let minor = findings.iter().filter(|it| has_minor_fix(it)).count();
            println!("| {} | {} | {minor} | {ours} | {} | {theirs} |", name(&row), findings.len(), text(outcome));
        }
        Ok(())
    }

    /// The first advisory that a dry run would fix, against the plan's own commands on the branch that comes of it.
    pub(super) fn one_fix(&self) -> Result<()> {
        table("One fix in a Python project", "Project | codegenie | A bare install and its tests | Ratio (target 1.3)");
        for row in self.rows()? {
            let planned = self.remediate(&row, &["--dry-run"])?.1;
            let Some(id) = planned["would_fix"][0]["id"].as_str() else { continue };
            let ours = self.rig.median(|| Ok(self.remediate(&row, &["--cve", id])?.0))?;

            let (judge, clone, plan) =
                (Judge::new(&self.rig.work, &row["python"])?, self.clone_of(&row), &planned["check_plan"]);
            let variables = plan["env"].as_object().into_iter().flatten();
            let tests = variables
                .fold(text(&plan["test_command"]).to_owned(), |line, (name, it)| format!("export {name}={it}; {line}"));
            let bare = || {
                git(&clone).args(["clean", "--quiet", "-fdx"]).run()?;
                let start = Instant::now();
                judge.install(&clone, &row["folder"], text(&plan["install_command"]))?;
                judge.test(&clone, &row["folder"], &tests)?;
                Ok(start.elapsed().as_secs_f64())
            };
            let bare = bare().and_then(|_| self.rig.median(bare))?;
            println!("| {} | {ours:.1} s | {bare:.1} s | {:.2} |", name(&row), ours / bare);
        }
        Ok(())
    }

    fn rows(&self) -> Result<Vec<Row>> {
        Ok(rows(include_str!("python.tsv"))?.into_iter().filter(|row| self.rig.is_chosen(name(row))).collect())
    }

    fn clone_of(&self, row: &Row) -> PathBuf {
        self.rig.work.join("python").join(name(row))
    }

    fn fresh_clone(&self, row: &Row) -> Result<PathBuf> {
        let clone = self.clone_of(row);
        _ = std::fs::remove_dir_all(&clone);
        git(&self.apps.join(row["repository"].replace('/', "+"))).args(["clone", "--quiet", "."]).arg(&clone).run()?;
        git(&clone).args(["checkout", "--quiet", &row["commit"]]).run().map(|()| clone)
    }

    /// `--manager` only leaves out a Node project in the same folder.
    fn ours(&self, row: &Row, clone: &Path, arguments: &[&str]) -> Result<(f64, Value)> {
        let mut command: Command = self.rig.codegenie();
        command.args(arguments).args(["--format=json", "--manager", &row["manager"]]).arg(clone.join(&row["folder"]));
        timed(&mut command, &[0, 1, 3, 4, 7])
    }

    /// In a fresh clone, which it leaves on the branch if there is one. It keeps the report.
    fn remediate(&self, row: &Row, flags: &[&str]) -> Result<(f64, Value)> {
        let clone = self.fresh_clone(row)?;
        let (seconds, report) = self.ours(row, &clone, &[&["remediate"], flags].concat())?;
        std::fs::write(self.rig.work.join(format!("{}{}.json", name(row), flags.concat())), report.to_string())?;
        report["branch"].as_str().map(|branch| git(&clone).args(["switch", "--quiet", branch]).run()).transpose()?;
        Ok((seconds, report))
    }

    fn counted(&self, row: &Row, clone: &Path) -> Result<Counted> {
        let mut command = self.scanners.scanner(clone);
        let format = if row["manager"] == "pip" { "requirements.txt" } else { "" };
        for file in row["lockfiles"].split(' ') {
            command.arg("-L").arg(format!("{format}:{}", clone.join(&row["folder"]).join(file).display()));
        }
        let (seconds, report) = timed(command.args(["--all-packages", "--no-resolve"]), &[0, 1])?;
        let mut counted = Counted { seconds, ..Counted::default() };
        for entry in items(&report["results"]).flat_map(|result| items(&result["packages"])) {
            let package = text(&entry["package"]["name"]).to_lowercase().replace(['_', '.'], "-");
            let version = text(&entry["package"]["version"]).to_owned();
            let ids = |group: &Value| items(&group["ids"]).map(|id| text(id).to_owned()).collect();
            counted.flaws.extend(items(&entry["groups"]).map(|group| (package.clone(), version.clone(), ids(group))));
            counted.versions.entry(package).or_default().insert(version);
        }
        Ok(counted)
    }
}

fn name(row: &Row) -> &str {
    row["repository"].rsplit('/').next().unwrap_or_default()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Below 1.0 a minor is a major, and a year is none.
fn has_minor_fix(finding: &Value) -> bool {
    let major = |version: &str| match version.split('.').collect::<Vec<_>>()[..] {
        ["0", minor, ..] => format!("0.{minor}"),
        [year, ..] if year.len() == 4 => "a year".to_owned(),
        [major, ..] => major.to_owned(),
        [] => String::new(),
    };
    finding["first_fixed"].as_str().is_some_and(|fixed| major(fixed) == major(text(&finding["version"])))
}
