//! A fleet's scan of generated repositories, and what it costs to fix a real one.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::rig::{Rig, table, timed};
use super::scale::write_project;
use crate::shell::{Run, commit_all};

const COUNTS: [usize; 3] = [500, 1_000, 3_000];
const PACKAGES: usize = 500;
/// Their version 1.2.3 has real advisories.
const VULNERABLE: [&str; 4] = ["lodash", "minimist", "axios", "handlebars"];

/// Every second repository is affected, and each has 50 packages that no other has.
pub(super) fn scan(rig: &Rig) -> Result<()> {
    let (folder, mut list) = (rig.work.join("fleet"), String::new());
    table("A fleet's scan", "Repositories | Affected | Findings | Time | Memory");
    for repository in 0..COUNTS[2] {
        let project = folder.join(format!("repositories/{repository}"));
        if !project.join(".git/refs/heads/main").exists() {
            std::fs::create_dir_all(&project)?;
            write_project(&project, PACKAGES, |number| match VULNERABLE.get(number) {
                Some(name) if repository % 2 == 0 => (*name).to_owned(),
                _ if number < 50 => format!("own-{repository}-{number}"),
                _ => format!("common-{number}"),
            })?;
            commit_all(&project)?;
        }
        writeln!(list, "repositories/{repository}")?;
        if COUNTS.contains(&(repository + 1)) {
            std::fs::write(folder.join("list"), &list)?;
            let arguments = ["fleet", "run", "list", "--scan-only"];
            let (cells, report) = rig.time_and_memory(&folder, &rig.work.join("home"), &arguments)?;
            let [all, affected, findings] =
                ["repositories", "affected", "findings_before"].map(|key| &report["totals"][key]);
            println!("| {all} | {affected} | {findings} | {cells} |");
        }
    }
    Ok(())
}

/// Each project alone, from its URL, with warm metadata and no package in the cache.
pub(super) fn fix(rig: &Rig) -> Result<()> {
    let folder = rig.work.join("fleet");
    std::fs::create_dir_all(&folder)?;
    table("A fleet's fixes", "Project | Status | Findings | Left | Seconds | Clone, MB | Record, MB");
    for case in rig.cases()? {
        std::fs::write(folder.join("one"), format!("file://{}", rig.project(&case["name"])?.display()))?;
        let mut report = serde_json::Value::Null;
        let seconds = rig.median(|| {
            _ = std::fs::remove_dir_all(folder.join("out"));
            let mut fleet = rig.codegenie();
            fleet.args(["fleet", "run", "one", "--out=out", "--format=json"]).current_dir(&folder);
            let seconds;
            (seconds, report) = timed(&mut fleet, &[0, 1, 7])?;
            Ok(seconds)
        })?;
        let entry = &report["repositories"][0];
        let record = Path::new(entry["summary_path"].as_str().context("no run")?).with_file_name("");
        let (status, clone, record) =
            (entry["status"].as_str().unwrap_or_default(), size(&folder.join("out/clones"))?, size(&record)?);
        let (name, before, after) = (&case["name"], &entry["findings_before"], &entry["findings_after"]);
        println!("| {name} | {status} | {before} | {after} | {seconds:.1} | {clone:.1} | {record:.1} |");
    }
    Ok(())
}

fn size(folder: &Path) -> Result<f64> {
    let usage = Command::new("du").arg("-sk").arg(folder).read()?;
    Ok(usage.split_whitespace().next().context("du said nothing")?.parse::<f64>()? * 1024.0 / 1e6)
}
