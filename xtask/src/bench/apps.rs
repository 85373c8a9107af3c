//! Runs on public applications with no flags, and has each branch judged without codegenie.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::rig::{Project, Rig, Row, rows, sandbox, table, timed};
use super::speed::AuditEndpoint;
use crate::setup;
use crate::shell::{Run, git};

/// The lines in which test runners count what passed and what failed.
const COUNTS: [&str; 6] = ["Tests:", "Tests ", " passing", " failing", "# pass", "# fail"];

/// Without its version, since it is removed only with the last copy that has the advisory.
type Finding = [String; 3];

struct Bench<'a> {
    rig: &'a Rig,
    clones: &'a Path,
    /// A folder in nvm's layout.
    nodes: PathBuf,
    /// With the servers.
    search_path: String,
    managers: PathBuf,
    audit: AuditEndpoint,
}

/// `clones` has a clone of each repository, as `owner+name`.
pub(super) fn run(rig: &Rig, clones: Option<&Path>) -> Result<()> {
    let clones = &clones.context("this part needs --apps")?.canonicalize()?;
    let nodes = rig.work.join("nvm");
    for major in [16, 18, 22, 24] {
        setup::node(major, &nodes.join(format!("versions/node/{major}")))?;
    }
    let mut search_path = std::env::var("PATH")?;
    for (program, package) in [
        ("postgres", "postgresql"),
        ("redis-server", "redis-server"),
        ("mongod", "mongodb"),
        ("mysqld", "mysql-server"),
    ] {
        search_path = format!("{search_path}:{}", setup::from_conda(program, package)?.with_file_name("").display());
    }
    let bench = Bench {
        rig,
        clones,
        nodes,
        search_path,
        managers: setup::packages("managers")?,
        audit: AuditEndpoint::start(rig)?,
    };

    let mut all = rows(include_str!("apps.tsv"))?;
    all.retain(|row| rig.is_chosen(&row["repository"]));
    for set in all.chunk_by(|a, b| a["set"] == b["set"]) {
        let columns = "Repository | Commit | Removed | Evidence | Judge | Seconds | npm | Its judge";
        table(&format!("Applications: {}", set[0]["set"]), columns);
        set.chunk_by(|a, b| a["repository"] == b["repository"]).try_for_each(|projects| bench.application(projects))?;
    }
    Ok(())
}

/// The applications in `clones` that npm locks at their root.
pub(super) fn locked_by_npm(rig: &Rig, clones: Option<&Path>) -> Result<Vec<Project>> {
    let Some(clones) = clones else { return Ok(Vec::new()) };
    let mut projects = Vec::new();
    for row in rows(include_str!("apps.tsv"))?.iter().filter(|row| rig.is_chosen(&row["repository"])) {
        let folder = row["repository"].replace('/', "+");
        if row["install"].starts_with("npm") && row["folder"] == "." && clones.join(&folder).exists() {
            let repository = rig.checkout(&clones.join(&folder), &row["commit"], &folder)?;
            projects.push(Project { name: row["repository"].clone(), repository });
        }
    }
    Ok(projects)
}

impl Bench<'_> {
    /// `projects` has a row for each of its projects that is judged.
    fn application(&self, projects: &[Row]) -> Result<()> {
        let (repository, commit) = (&projects[0]["repository"], &projects[0]["commit"]);
        let name = repository.replace('/', "+");
        let clone = self.rig.checkout(&self.clones.join(&name), commit, &name)?;
        let mut codegenie = self.rig.codegenie();
        codegenie.env("PATH", &self.search_path).env("NVM_DIR", &self.nodes);
        let (seconds, report) = timed(codegenie.args(["remediate", "--format=json"]).arg(&clone), &[0, 1, 3, 4, 7])?;
        std::fs::write(clone.with_file_name(format!("{name}.json")), report.to_string())?;

        if let (Some(error), true) = (report["error"]["error_id"].as_str(), report["findings_before"].is_null()) {
            println!("| {repository} | {commit:.7} | | | no branch: {error} | {seconds:.0} | | |");
            return Ok(());
        }
        let findings = self.findings(&clone)?;
        let before = findings.len();
        let ours = match report["branch"].as_str() {
            Some(branch) => {
                let evidence = report["evidence"].as_str().unwrap_or_default();
                let removed = report["fixed"].as_array().map_or(0, Vec::len);
                format!("{removed} of {before} | {evidence} | {}", self.judge(&clone, projects, branch)?)
            }
            None if before == 0 => "no findings | |".to_owned(),
            None => format!("0 of {before} | | no branch: {}", report["reason"].as_str().unwrap_or("failed")),
        };
        let theirs = if before > 0 { self.npm(&clone, projects, &findings)? } else { "|".to_owned() };
        println!("| {repository} | {commit:.7} | {ours} | {seconds:.0} | {theirs} |");
        Ok(())
    }

    /// Two cells, for `npm audit fix`. pnpm and Yarn have nothing that asks the same endpoint.
    fn npm(&self, clone: &Path, projects: &[Row], before: &[Finding]) -> Result<String> {
        if projects.iter().any(|project| !project["install"].starts_with("npm")) {
            return Ok("|".to_owned());
        }
        git(clone).args(["switch", "--quiet", "--create", "npm"]).run()?;
        for project in projects {
            self.audit.fix(self.rig, &clone.join(&project["folder"]))?;
        }
        if git(clone).args(["diff", "--quiet"]).status()?.success() {
            return Ok("no fix |".to_owned());
        }
        git(clone).args(["commit", "--quiet", "--all", "--message=npm audit fix"]).run()?;
        let count = |after: Vec<_>| before.iter().filter(|finding| !after.contains(*finding)).count().to_string();
        let removed = self.findings(clone).map_or_else(|_| "unreadable".into(), count);
        Ok(format!("{removed} | {}", self.judge(clone, projects, "npm")?))
    }

    fn findings(&self, clone: &Path) -> Result<Vec<Finding>> {
        let (_, scan) = timed(self.rig.codegenie().args(["scan", "--format=json"]).arg(clone), &[0, 1])?;
        let finding = |it: &serde_json::Value| ["project", "package", "id"].map(|key| it[key].to_string());
        Ok(scan["findings"].as_array().into_iter().flatten().map(finding).collect())
    }

    /// A branch that fails something is broken unless the unchanged project fails in just the same way.
    fn judge(&self, clone: &Path, projects: &[Row], branch: &str) -> Result<&'static str> {
        let mut verdict = "pass";
        for project in projects {
            let changed = git(clone)
                .args(["diff", "--name-only", &project["commit"], branch, "--", &project["folder"]])
                .read()?;
            if changed.is_empty() {
                continue;
            }
            let after = self.outcome(clone, project, branch)?;
            if after.iter().any(|line| line.starts_with("judge:")) {
                if after != self.outcome(clone, project, &project["commit"])? {
                    return Ok("**broken**");
                }
                verdict =
                    if after[0] == "judge: no install" { "does not install, as before" } else { "as red as before" };
            }
        }
        Ok(verdict)
    }

    /// The commands that fail, and the counts of tests.
    fn outcome(&self, clone: &Path, project: &Row, revision: &str) -> Result<Vec<String>> {
        let revision = git(clone).args(["rev-parse", &format!("{revision}^{{commit}}")]).read()?;
        let name = clone.file_name().unwrap_or_default().display().to_string();
        let tree = self.rig.checkout(clone, revision.trim(), &format!("{name}.judged"))?;
        let registry = Command::new("npm").args(["config", "get", "registry"]).read()?;
        let mut log = String::new();
        let mut step = |verb: &str| -> Result<bool> {
            let mut judge = sandbox(&[&tree]);
            judge.args((verb == "install").then_some("--share-net")).arg("--chdir").arg(tree.join(&project["folder"]));
            let node = self.nodes.join("versions/node").join(&project["node"]).join("bin");
            judge.env("PATH", format!("{}:{}", node.display(), self.search_path)).env("M", &self.managers);
            judge.env("npm_config_registry", registry.trim());
            judge.envs(std::env::var_os("NODE_EXTRA_CA_CERTS").map(|file| ("NODE_EXTRA_CA_CERTS", file)));
            judge.args(["timeout", "900", "bash", "-c", include_str!("judge.sh"), "judge", verb]);
            let output = judge.args([&project["install"], &project["check"]]).env("NO_COLOR", "1").output()?;
            log += &(String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr));
            log += if output.status.code() == Some(124) { "\njudge: timed out\n" } else { "\n" };
            Ok(output.status.success())
        };
        let is_installed = step("install")?;
        if is_installed {
            step("check")?;
        }
        std::fs::write(
            clone.with_file_name(format!("{name}.{revision:.7}.{}.log", project["folder"].replace('/', "+"))),
            &log,
        )?;
        std::fs::remove_dir_all(&tree)?;
        let tells =
            |line: &&str| line.starts_with("judge:") || (line.len() < 100 && COUNTS.iter().any(|it| line.contains(it)));
        let without_time = |line: &str| line.split(" (").next().unwrap_or_default().to_owned();
        Ok(if is_installed {
            log.lines().filter(tells).map(without_time).collect()
        } else {
            vec!["judge: no install".into()]
        })
    }
}

/// How much longer the jail takes to test a project with PostgreSQL than without.
pub(super) fn postgres_start(rig: &Rig) -> Result<()> {
    let project = rig.work.join("services");
    _ = std::fs::remove_dir_all(&project);
    std::fs::create_dir_all(&project)?;
    std::fs::write(project.join("package.json"), "{}")?;
    std::fs::write(project.join("package-lock.json"), r#"{"lockfileVersion": 3, "packages": {"": {}}}"#)?;
    let service =
        "services: [{kind: postgres, user: app, database: app}]\ntest_command: bash -c 'true </dev/tcp/127.0.0.1/5432'";
    let mut seconds = Vec::new();
    for plan in [service, "test_command: bash -c true"] {
        std::fs::write(project.join("codegenie.yaml"), plan)?;
        crate::shell::commit_all(&project)?;
        seconds.push(rig.median(|| {
            // `init` tries the plan at HEAD, and only where the working tree has none.
            std::fs::remove_file(project.join("codegenie.yaml"))?;
            timed(rig.codegenie().arg("init").arg(&project), &[0]).map(|(seconds, _)| seconds)
        })?);
    }
    table("Starting PostgreSQL", "A check with it | Without | Difference (target 1.5 s)");
    println!("| {:.2} s | {:.2} s | {:.2} s |", seconds[0], seconds[1], seconds[0] - seconds[1]);
    Ok(())
}
