//! A run over every finding, against npm.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::Value;

use super::loopback::delayed;
use super::rig::{Project, Rig, seconds, table, timed};
use crate::shell::{Run, git};

const LATENCY: Duration = Duration::from_millis(50);

pub(super) fn dry_run(rig: &Rig, projects: &[Project]) -> Result<()> {
    table(
        "`remediate --dry-run` against `npm audit fix --package-lock-only`",
        "Project | Findings | Planned | Entries | Updates left to npm | codegenie | npm | Times faster",
    );
    let audit = AuditEndpoint::start(rig)?;
    let mut ratios = Vec::new();
    for Project { name, repository: project } in projects {
        let dry_run = || {
            let mut command = rig.codegenie();
            command.args(["remediate", "--dry-run", "--format=json"]).arg(project);
            command
        };
        let first = dry_run().output()?;
        let (report, progress) = (serde_json::from_slice::<Value>(&first.stdout)?, String::from_utf8(first.stderr)?);
        let [updates, left] = ["Updating the lockfile", "Leaving the lockfile"].map(|it| progress.matches(it).count());
        let (planned, entries) = (report["would_fix"].as_array().map_or(0, Vec::len), &report["lock_entries_changed"]);
        let ours = rig.median(|| seconds(&mut dry_run(), &[0, 3]))?;
        print!("| {name} | {} | {planned} | {entries} | {left} of {updates} | {ours:.2} s ", report["findings_before"]);

        let theirs = || audit.fix(rig, &rig.fresh_clone(project)?);
        if theirs().is_err() || git(&rig.work.join("clone")).args(["diff", "--quiet"]).status()?.success() {
            println!("| no fix | |");
            continue;
        }
        let theirs = rig.median(theirs)?;
        println!("| {theirs:.1} s | {:.1} |", theirs / ours);
        ratios.push(theirs / ours);
    }
    summarize(ratios, "10 in the median, 4 on each");
    Ok(())
}

pub(super) fn cold_dry_run(rig: &Rig) -> Result<()> {
    table("The same with empty caches, and 50 ms of latency", "Project | codegenie | npm | Times faster");
    let audit = AuditEndpoint::start(rig)?;
    let registry = delayed(audit.port, LATENCY)?;
    for case in rig.cases()? {
        let (name, project) = (&case["name"], rig.project(&case["name"])?);
        if rig.peer(name, "npm-audit-fix")?.is_none() {
            continue;
        }
        let ours = rig.median(|| {
            let home = tempfile::tempdir()?;
            let mut refresh = rig.codegenie();
            refresh.env("CODEGENIE_HOME", home.path()).args(["vuln-index", "refresh", "--from"]);
            refresh.arg(&rig.advisories).read()?;
            let mut command = rig.codegenie();
            command.env("CODEGENIE_HOME", home.path()).env("npm_config_registry", &registry);
            seconds(command.args(["remediate", "--dry-run"]).arg(&project), &[0])
        })?;
        let theirs = rig.median(|| audit_fix(&registry, tempfile::tempdir()?.path(), &rig.fresh_clone(&project)?))?;
        println!("| {name} | {ours:.1} s | {theirs:.1} s | {:.1} |", theirs / ours);
    }
    Ok(())
}

fn summarize(mut ratios: Vec<f64>, target: &str) {
    ratios.sort_by(f64::total_cmp);
    if let [lowest, .., highest] = ratios[..] {
        let median = f64::midpoint(ratios[(ratios.len() - 1) / 2], ratios[ratios.len() / 2]);
        println!("\nFrom {lowest:.2} to {highest:.2}, and {median:.2} in the median (target: {target}).");
    }
}

pub(super) fn whole_run(rig: &Rig, projects: &[Project]) -> Result<()> {
    table(
        "A whole run against `npm ci && npm test`",
        "Project | codegenie | npm | Ratio | Plan | Install and build | Tests | Further checks | Branch",
    );
    let mut ratios = Vec::new();
    for Project { name, repository: project } in projects {
        let Ok(theirs) = rig.bare_install_and_test(project) else {
            println!("| {name} | | fails | |");
            continue;
        };
        let command = || {
            let mut command = rig.codegenie();
            command.args(["remediate", "--format=json"]).arg(project);
            command
        };
        let run = || timed(&mut command(), &[0, 1, 3, 4, 7]);
        let first = run()?.1;
        // A second run may be that of the unchanged project, which is started beside a plan with cold caches.
        if first["branch"].is_null() || (first["test_runs"] != 1 && run()?.1["test_runs"] != 1) {
            println!("| {name} | the first set gives no branch | {theirs:.1} s | |");
            continue;
        }
        let ours = rig.median(|| Ok(run()?.0))?;
        let phases = phases(&mut command())?.map(|seconds| format!("{seconds:.1}")).join(" | ");
        println!("| {name} | {ours:.1} s | {theirs:.1} s | {:.2} | {phases} |", ours / theirs);
        ratios.push(ours / theirs);
    }
    summarize(ratios, "1.2 in the median, 1.4 on each");
    Ok(())
}

/// The seconds of each part of one run, by the lines of its progress.
fn phases(command: &mut Command) -> Result<[f64; 5]> {
    const BEGINNINGS: [(&str, usize); 5] =
        [("Installing", 1), ("Testing", 2), ("Importing the changed", 3), ("Checking that", 3), ("Writing", 4)];
    let (mut seconds, mut phase, mut since) = ([0.0; 5], 0, Instant::now());
    let mut run = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    for line in BufReader::new(run.stderr.take().context("no progress")?).lines() {
        let line = line?;
        seconds[phase] += std::mem::replace(&mut since, Instant::now()).elapsed().as_secs_f64();
        phase = BEGINNINGS.iter().find(|(words, _)| line.starts_with(words)).map_or(phase, |(_, next)| *next);
    }
    run.wait()?;
    seconds[phase] += since.elapsed().as_secs_f64();
    Ok(seconds)
}

/// The corpus's stand-in for the registry's audit endpoint, on loopback, with the same advisories.
pub(super) struct AuditEndpoint {
    process: Child,
    port: u16,
}

fn audit_fix(registry: &str, cache: &Path, folder: &Path) -> Result<f64> {
    let mut npm = Command::new("npm");
    npm.args("audit fix --audit --package-lock-only --ignore-scripts --allow-git=none --prefer-offline".split(' '));
    seconds(npm.args(["--registry", registry, "--cache"]).arg(cache).current_dir(folder), &[0, 1])
}

impl AuditEndpoint {
    /// Runs `npm audit fix` on the lockfile in `folder`, and says how many seconds that took.
    pub(super) fn fix(&self, rig: &Rig, folder: &Path) -> Result<f64> {
        audit_fix(&format!("http://127.0.0.1:{}/", self.port), &rig.work.join("npm-cache"), folder)
    }

    pub(super) fn start(rig: &Rig) -> Result<Self> {
        let (records, port) = (rig.work.join("records"), rig.work.join("audit-port"));
        Command::new("unzip").arg("-qo").arg(&rig.advisories).arg("-d").arg(&records).run()?;
        std::fs::write(&port, "")?;
        let process = Command::new("node").arg(rig.corpus.join("audit-mock.js")).args([&records, &port]).spawn()?;
        let mut endpoint = Self { process, port: 0 };
        let listening = (0..300).find_map(|_| {
            std::thread::sleep(Duration::from_millis(100));
            std::fs::read_to_string(&port).ok()?.trim().parse::<u16>().ok()
        });
        endpoint.port = listening.context("the audit stand-in did not start")?;
        Ok(endpoint)
    }
}

impl Drop for AuditEndpoint {
    fn drop(&mut self) {
        _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
