//! The same projects under each package manager. osv-scanner does the counting, and the manager itself the checking.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::rig::{Rig, sandbox, seconds, table, timed};
use super::scan::{Findings, Scanners};
use crate::setup;
use crate::shell::{Run, git};

/// Those of the corpus that pass their tests under every manager, unless others are named.
const PROJECTS: [&str; 3] = ["express-jwt", "fastify-jwt", "websocket-stream"];

struct Manager {
    name: &'static str,
    lockfile: &'static str,
    /// Lines for `sh`, in which `$M` is the folder of the installed managers.
    program: &'static str,
    /// Locks the versions that npm locked, as far as the manager can.
    convert: &'static [&'static str],
    frozen: &'static str,
}

const YARN_IMPORT: &str = "npm install --package-lock-only --lockfile-version=1 --ignore-scripts \
                           && node $M/yarn-1/bin/yarn.js import --ignore-scripts --ignore-engines";

const MANAGERS: [Manager; 4] = [
    Manager { name: "npm", lockfile: "package-lock.json", program: "npm", convert: &[], frozen: "ci --ignore-scripts" },
    Manager {
        name: "pnpm@10.34.10",
        lockfile: "pnpm-lock.yaml",
        program: "node $M/pnpm-10/bin/pnpm.cjs",
        convert: &["node $M/pnpm-10/bin/pnpm.cjs import"],
        frozen: "install --frozen-lockfile --ignore-scripts",
    },
    Manager {
        name: "yarn@1.22.22",
        lockfile: "yarn.lock",
        program: "node $M/yarn-1/bin/yarn.js",
        convert: &[YARN_IMPORT],
        frozen: "install --frozen-lockfile --ignore-scripts",
    },
    Manager {
        name: "yarn@4.18.1",
        lockfile: "yarn.lock",
        program: "node $M/yarn-4/bin/yarn.js",
        convert: &[
            YARN_IMPORT,
            "node $M/yarn-4/bin/yarn.js install --mode=update-lockfile",
            "echo 'nodeLinker: node-modules' > .yarnrc.yml",
        ],
        frozen: "install --immutable --mode=skip-build",
    },
];

pub(super) fn run(rig: &Rig) -> Result<()> {
    let (scanners, shell) = (Scanners::new(rig, "npm")?, Shell::new()?);
    table(
        "The same projects under each manager",
        "Project | Manager | Findings | Removed | Introduced | Frozen install and tests | `scan` differs on | Commits | Test runs | Seconds",
    );
    for case in rig.cases()?.iter().filter(|case| rig.is_narrowed() || PROJECTS.contains(&&*case["name"])) {
        for manager in &MANAGERS {
            let project = shell.converted(rig, &case["name"], manager)?;
            let before = scanners.theirs(&project, manager.lockfile)?.1;
            let differences = scanners.ours(&project)?.1.symmetric_difference(&before).count();
            let (seconds, report) = timed(rig.codegenie().args(["remediate", "--format=json"]).arg(&project), &[0, 7])?;
            let row = format!("| {} | {} | {}", case["name"], manager.name, pairs(&before).len());
            let Some(branch) = report["branch"].as_str() else {
                println!("{row} | | | {} | {differences} | | | |", report["reason"]);
                continue;
            };

            let clone = rig.fresh_clone(&project)?;
            git(&clone).args(["checkout", "--quiet", branch]).run()?;
            let (before, after) = (pairs(&before), pairs(&scanners.theirs(&clone, manager.lockfile)?.1));
            let passes =
                |line: &str, is_online| shell.run(&clone, &format!("{} {line}", manager.program), is_online).is_ok();
            let verdict = if passes(manager.frozen, true) && passes("run test", false) { "pass" } else { "FAIL" };
            let commits = git(&project).args(["rev-list", "--count", &format!("HEAD..{branch}")]).read()?;
            let counts = format!("{} | {}", before.difference(&after).count(), after.difference(&before).count());
            println!(
                "{row} | {counts} | {verdict} | {differences} | {} | {} | {seconds:.0} |",
                commits.trim(),
                report["test_runs"]
            );
        }
    }
    Ok(())
}

/// By advisory and package, as the corpus's judge counts.
fn pairs(findings: &Findings) -> BTreeSet<(String, String)> {
    findings.iter().map(|[id, package, _]| (id.clone(), package.clone())).collect()
}

struct Shell {
    managers: PathBuf,
    registry: String,
}

impl Shell {
    fn new() -> Result<Self> {
        let registry = Command::new("npm").args(["config", "get", "registry"]).read()?;
        Ok(Self { managers: setup::packages("managers")?, registry: registry.trim().trim_end_matches('/').to_owned() })
    }

    /// In a sandbox, which has the network only for a line that runs no package's code.
    fn run(&self, folder: &Path, line: &str, is_online: bool) -> Result<()> {
        let mut command = sandbox(&[folder]);
        command.arg("--ro-bind").args([&self.managers, &self.managers]).args(is_online.then_some("--share-net"));
        command.envs(std::env::var_os("NODE_EXTRA_CA_CERTS").map(|file| ("NODE_EXTRA_CA_CERTS", file)));
        command.env("M", &self.managers).env("CI", "true");
        command.env("npm_config_registry", &self.registry).env("YARN_NPM_REGISTRY_SERVER", &self.registry);
        command.env("YARN_ENABLE_TELEMETRY", "0").env("YARN_ENABLE_IMMUTABLE_INSTALLS", "0");
        seconds(command.arg("--chdir").arg(folder).args(["sh", "-c", line]), &[0]).map(drop)
    }

    fn converted(&self, rig: &Rig, name: &str, manager: &Manager) -> Result<PathBuf> {
        let (original, folder) =
            (rig.project(name)?, rig.work.join("projects").join(format!("{name}-{}", manager.name)));
        if manager.convert.is_empty() {
            return Ok(original);
        }
        if !folder.exists() {
            let clone = rig.fresh_clone(&original)?;
            let convert = manager.convert.join(" && ");
            let tidy =
                format!("rm -rf package-lock.json node_modules .yarn && npm pkg set packageManager={}", manager.name);
            self.run(&clone, &format!("{convert} && {tidy}"), true)
                .with_context(|| format!("could not lock {name} again"))?;
            git(&clone).args(["add", "--all", "--force"]).run()?;
            git(&clone).args(["commit", "--quiet", "--message=Lock again"]).run()?;
            std::fs::rename(clone, &folder)?;
        }
        Ok(folder)
    }
}
