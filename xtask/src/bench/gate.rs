//! The security gate's oracle on published server code. None of that code is run.

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use super::rig::{Rig, table, timed};
use crate::shell::{Run, commit_all};

/// Each with the folder that holds its server.
const PACKAGES: [(&str, &str); 12] = [
    ("@directus/api@23.1.0", "dist"),
    ("@medusajs/medusa@1.20.10", "dist"),
    ("@node-red/editor-api@4.0.5", "lib"),
    ("apostrophe@4.8.0", "modules"),
    ("flowise@2.1.3", "dist"),
    ("ghost@5.96.0", "core/server"),
    ("json-server@0.17.4", "lib"),
    ("n8n@1.64.0", "dist"),
    ("nodebb@1.4.0", "src"),
    ("parse-server@7.3.0", "lib"),
    ("payload@2.30.3", "dist"),
    ("verdaccio@5.32.2", "build"),
];

pub(super) fn run(rig: &Rig) -> Result<()> {
    table("The security gate", "Package | Files | Lines | Findings | Incomplete files | Seconds");
    let (mut totals, mut total_seconds) = ([0; 4], 0.0);
    for (package, server) in PACKAGES {
        let (folder, mut report) = (unpacked(rig, package)?, Value::Null);
        let seconds = rig.median(|| {
            let mut gate = Command::new("taskset");
            gate.args(["--cpu-list", "0"]).arg(rig.codegenie().get_program()).current_dir(&folder);
            gate.args(["gate", server, "--rolls=0", "--format=json"]).env("CODEGENIE_HOME", rig.work.join("home"));
            let seconds;
            (seconds, report) = timed(&mut gate, &[0, 1, 7])?;
            Ok(seconds)
        })?;
        let paths = |key: &str| report[key].as_array().into_iter().flatten().filter_map(|it| it["path"].as_str());
        let lines = |path| Ok(std::fs::read(folder.join(path))?.split_inclusive(|byte| *byte == b'\n').count());
        let counts = [
            paths("scope").count(),
            paths("scope").map(lines).sum::<Result<_>>()?,
            paths("findings").count(),
            paths("unresolved").collect::<HashSet<_>>().len(),
        ];
        row(package, counts, seconds);
        (totals, total_seconds) = (std::array::from_fn(|at| totals[at] + counts[at]), total_seconds + seconds);
    }
    row("All", totals, total_seconds);
    println!("\n{:.0} lines a second on one core", f64::from(u32::try_from(totals[1])?) / total_seconds);
    Ok(())
}

fn row(name: &str, [files, lines, findings, incomplete]: [usize; 4], seconds: f64) {
    println!("| {name} | {files} | {lines} | {findings} | {incomplete} | {seconds:.2} |");
}

/// As a repository of its own, so that the gate looks no further.
fn unpacked(rig: &Rig, package: &str) -> Result<PathBuf> {
    let parent = rig.work.join("gate").join(package.replace('/', "-"));
    let folder = parent.join("package");
    if !folder.join(".git").exists() {
        std::fs::create_dir_all(&parent)?;
        let packed = Command::new("npm").args(["pack", "--silent", package]).current_dir(&parent).read()?;
        let tarball = packed.lines().last().context("npm packed nothing")?;
        Command::new("tar").args(["-xzf", tarball]).current_dir(&parent).run()?;
        commit_all(&folder)?;
    }
    Ok(folder)
}
