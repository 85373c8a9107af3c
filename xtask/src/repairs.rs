//! Has a model or an agent try the real breaking upgrades in `repairs.tsv`. `docs/performance.md` has the method.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::bench::{Row, rows, table, timed};
use crate::shell::{Run, binary_under_test, commit_all, git, root};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// As `codegenie remediate --model` takes it. Without one, each case only leaves its brief
    #[arg(long)]
    model: Option<String>,
    /// A folder with a clone of each repository, as `owner+name`. By default they are fetched from GitHub
    #[arg(long, value_name = "FOLDER")]
    clones: Option<PathBuf>,
    /// Only the cases of these projects
    #[arg(long, value_delimiter = ',')]
    projects: Vec<String>,
}

/// It runs with the user's own configuration, which has their models and their registry.
pub(crate) fn run(options: &Options) -> Result<()> {
    let (binary, work) = (binary_under_test()?, root().join("target/repairs"));
    let with_model = options.model.iter().flat_map(|model| ["--repair", "--model", model]);
    let mut cases = rows(include_str!("repairs.tsv"))?;
    cases.retain(|case| options.projects.is_empty() || options.projects.contains(&case["project"]));

    table("Breaking upgrades", "Project | Upgrade | Breaks | Outcome | Attempts | Tokens | Seconds");
    let (mut broken, mut repaired) = (0, 0);
    for case in &cases {
        let folder = work.join(format!("{}+{}", case["project"], case["package"]).replace('/', "+"));
        prepare(case, options.clones.as_deref(), &folder).with_context(|| case["project"].clone())?;
        let mut codegenie = Command::new(&binary);
        codegenie.args(["remediate", "--allow-major", "--format=json", "--cve", &case["advisory"]]).arg(&folder);
        // A repair is of the first version that was tried, so the others only take time. Some suites hang once they are broken.
        codegenie.args(["--max-retries=0", "--test-timeout=90"]);
        let (seconds, report) = timed(codegenie.args(with_model.clone()), &[0, 1, 3, 4, 7])?;
        // No run began, as for a key that is missing, and so none of the others would.
        ensure!(!report["run_id"].is_null(), "{}: {}", report["error"]["message"], report["error"]["hint"]);

        let own = |key: &str| report[key].as_array()?.iter().find(|it| it["package"] == *case["package"]);
        let (repair, brief) = (own("repairs").unwrap_or(&Value::Null), own("briefs").unwrap_or(&Value::Null));
        let version = repair["version"].as_str().or(brief["version"].as_str());
        broken += usize::from(version.is_some());
        repaired += usize::from(repair["passed"] == true);
        let count = |key: &str| repair[key].as_u64().map(|it| it.to_string()).unwrap_or_default();
        println!(
            "| {} | {} {} → {} | {} | {} | {} | {} | {seconds:.0} |",
            case["project"],
            case["package"],
            case["from"],
            version.unwrap_or("?"),
            report["attempts"][0]["failing"][0]["kind"].as_str().unwrap_or_default(),
            outcome(&report, repair, version.is_some()),
            count("attempts"),
            count("tokens"),
        );
    }
    println!("\nThe upgrade broke {broken} of the {} projects here, and {repaired} were repaired.", cases.len());
    println!("Each one's run, with its patch or its brief, is below {}.", work.display());
    Ok(())
}

fn outcome(report: &Value, repair: &Value, has_broken: bool) -> String {
    let why = || report["error"]["error_id"].as_str().or(report["reason"].as_str()).unwrap_or("the upgrade passes");
    match repair["error"]["error_id"].as_str() {
        Some(error) => format!("`{error}`"),
        None if repair["passed"] == true => "**repaired**".to_owned(),
        None if has_broken => "a brief".to_owned(),
        None => format!("not counted: {}", why()),
    }
}

/// Makes `folder` a repository of the project. None of its code runs.
fn prepare(case: &Row, clones: Option<&Path>, folder: &Path) -> Result<()> {
    _ = std::fs::remove_dir_all(folder);
    std::fs::create_dir_all(folder)?;
    let (project, revision) = (&case["project"], &case["revision"]);
    if !case["locked"].is_empty() {
        return from_registry(case, folder);
    }
    let source = match clones {
        Some(clones) => clones.join(project.replace('/', "+")).canonicalize()?.display().to_string(),
        None => format!("https://github.com/{project}.git"),
    };
    git(folder).args(["init", "--quiet"]).run()?;
    git(folder).args(["fetch", "--quiet", "--depth=1", &source, revision]).run()?;
    git(folder).args(["switch", "--quiet", "--create", "main", revision]).run()
}

/// A published package that ships its tests, with its dependencies as they stood on the day that it is `locked` at.
fn from_registry(case: &Row, folder: &Path) -> Result<()> {
    let npm = |arguments: &[&str]| {
        let quiet = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
        Command::new("npm").args(arguments).args(quiet).current_dir(folder).read()
    };
    let tarball = folder.join(npm(&["pack", &format!("{}@{}", case["project"], case["revision"])])?.trim());
    Command::new("tar")
        .arg("-xzf")
        .arg(&tarball)
        .args(["--strip-components=1", "--no-same-owner"])
        .current_dir(folder)
        .run()?;
    std::fs::remove_file(tarball)?;
    for stale in [".npmrc", "package-lock.json", "npm-shrinkwrap.json", "yarn.lock"] {
        _ = std::fs::remove_file(folder.join(stale));
    }
    if !case["test"].is_empty() {
        npm(&["pkg", "set", &format!("scripts.test={}", case["test"])])?;
    }
    npm(&["install", "--package-lock-only", "--allow-git=none", "--before", &case["locked"]])?;
    commit_all(folder)
}
