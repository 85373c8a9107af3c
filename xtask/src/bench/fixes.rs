//! How much a run removes, by the corpus's own judge, beside the peers' recorded results.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::rig::{Rig, Row, table, timed};
use crate::shell::{Run, git};

#[derive(Default, Clone, Copy)]
struct Tally {
    removed: u32,
    entries: u32,
}

impl Tally {
    fn of(row: &Row) -> Result<Self> {
        Ok(Self { removed: row["removed"].parse()?, entries: row["lock_entries_changed"].parse()? })
    }

    fn add(&mut self, other: Self) {
        (self.removed, self.entries) = (self.removed + other.removed, self.entries + other.entries);
    }

    fn entries_each(self) -> f64 {
        f64::from(self.entries) / f64::from(self.removed)
    }
}

/// The tally, and the cells that say how the run and its judge went.
fn remediate(rig: &Rig, case: &Row, flags: &[&str]) -> Result<(Tally, String)> {
    let project = rig.project(&case["name"])?;
    // A project that is red before any change gets no branch, so there only the install can be compared.
    let is_red = case["baseline"] != "pass";
    let mut command = rig.codegenie();
    command
        .args(["remediate", "--format=json"])
        .arg(&project)
        .args(flags)
        .args(is_red.then_some("--test-command=true"));
    let (seconds, report) = timed(&mut command, &[0])?;

    let branch = report["branch"].as_str().context("no branch")?;
    let mut judge = Command::new(rig.corpus.join("judge"));
    judge.arg(&project).args(["HEAD", branch, "--advisories"]).arg(&rig.advisories);
    let (_, verdict) = timed(&mut judge, &[0])?;
    let number = |key: &str| verdict[key].as_u64().and_then(|it| it.try_into().ok()).context("the judge gave no count");
    let tests = match verdict["tests"].as_str() {
        Some("fail") if is_red => "installs; red before too",
        tests => tests.unwrap_or_default(),
    };
    let introduced = verdict["introduced"].as_array().map_or(0, Vec::len);
    let cells = format!("{introduced} | {tests} | {} | {seconds:.0}", report["test_runs"]);
    let cells = format!("{cells} | {}", npms_objection(rig, &project, branch)?);
    Ok((Tally { removed: number("removed")?, entries: number("entries_changed")? }, cells))
}

/// The first of npm's commands that fails on the branch, or changes its lockfile. None of them runs a package's code.
fn npms_objection(rig: &Rig, project: &Path, branch: &str) -> Result<&'static str> {
    let clone = rig.fresh_clone(project)?;
    git(&clone).args(["checkout", "--quiet", branch]).run()?;
    for command in ["ci", "ls --all", "install"] {
        let mut npm = Command::new("npm");
        npm.args(command.split(' ')).args(["--ignore-scripts", "--allow-git=none", "--prefer-offline", "--no-audit"]);
        npm.arg("--omit-lockfile-registry-resolved=false");
        let has_passed =
            npm.arg("--cache").arg(rig.work.join("npm-cache")).current_dir(&clone).output()?.status.success();
        if !has_passed || !git(&clone).args(["diff", "--quiet"]).status()?.success() {
            return Ok(command);
        }
    }
    Ok("none")
}

fn cell(peer: Option<&Row>, column: &str) -> String {
    peer.map_or_else(|| "no fix".to_owned(), |row| row[column].clone())
}

pub(super) fn by_default(rig: &Rig) -> Result<()> {
    let columns = "Project | Findings | Removed | npm | osv-scanner | Entries | npm's | Introduced | Judge | Test runs | Seconds | npm's objection";
    table("Findings removed, by default", columns);
    let [mut all, mut ours, mut theirs] = [Tally::default(); 3];
    for case in rig.cases()? {
        let name = &case["name"];
        let (npm, osv) = (rig.peer(name, "npm-audit-fix")?, rig.peer(name, "osv-in-place")?);
        let (tally, cells) = remediate(rig, &case, &[])?;
        let (npm, osv) = (npm.as_ref(), osv.as_ref());
        let removed = format!("{} | {} | {}", tally.removed, cell(npm, "removed"), cell(osv, "removed"));
        let entries = format!("{} | {}", tally.entries, cell(npm, "lock_entries_changed"));
        println!("| {name} | {} | {removed} | {entries} | {cells} |", cell(osv, "findings_before"));
        all.add(tally);
        if let Some(npm) = npm {
            ours.add(tally);
            theirs.add(Tally::of(npm)?);
        }
    }
    println!(
        "\nIn all: {} removed (target 510), with {:.1} entries each (target 2.5).",
        all.removed,
        all.entries_each()
    );
    let ratio = f64::from(ours.removed) / f64::from(theirs.removed);
    println!(
        "Where npm made a fix: {} removed against {}, {ratio:.2} times as many (target 1.3).",
        ours.removed, theirs.removed
    );
    let (ours, theirs) = (ours.entries_each(), theirs.entries_each());
    println!(
        "Lock entries for each finding: {ours:.1} against {theirs:.1}, {:.2} of npm's (target 0.5).",
        ours / theirs
    );
    Ok(())
}

pub(super) fn with_majors(rig: &Rig) -> Result<()> {
    let columns = "Project | Removed | `--force` | Its install and tests | Introduced | Judge | Test runs | Seconds | npm's objection";
    table("Findings removed, with `--allow-major`", columns);
    let (mut ours, mut theirs) = (Tally::default(), Tally::default());
    for case in rig.cases()? {
        let (name, force) = (&case["name"], rig.peer(&case["name"], "npm-audit-fix-force")?);
        let (tally, cells) = remediate(rig, &case, &["--allow-major"])?;
        let works = force.as_ref().map_or("", |row| if row["tests"] == "pass" { "pass" } else { "fail" });
        println!("| {name} | {} | {} | {works} | {cells} |", tally.removed, cell(force.as_ref(), "removed"));
        if let Some(force) = force {
            ours.add(tally);
            theirs.add(Tally::of(&force)?);
        }
    }
    println!("\nWhere `--force` made a fix: {} removed against {} (target: more).", ours.removed, theirs.removed);
    Ok(())
}
