//! Fixes the app in `fixtures/demo`, in a repository and with an advisory index of its own.

use std::process::Command;

use anyhow::Result;

use crate::shell::{Run, build, git, root};

const CVE: &str = "CVE-2024-21501";

pub(crate) fn run() -> Result<()> {
    let binary = build("dev")?;
    let (fixture, demo) = (root().join("fixtures/demo"), root().join("target/demo"));
    let app = demo.join("guestbook");
    if app.exists() {
        std::fs::remove_dir_all(&app)?;
    }
    std::fs::create_dir_all(&demo)?;
    Command::new("cp").arg("-R").arg(fixture.join("app")).arg(&app).run()?;
    for arguments in [
        &["init", "--quiet", "--initial-branch=main"][..],
        &["add", "--all"],
        &["commit", "--quiet", "-m", "A guestbook"],
    ] {
        git(&app).args(arguments).run()?;
    }

    let codegenie = || {
        let mut command = Command::new(&binary);
        command.current_dir(&app).env("CODEGENIE_HOME", demo.join("home"));
        command
    };
    codegenie().args(["vuln-index", "refresh", "--from"]).arg(fixture.join("advisories")).read()?;
    println!("\n$ cd target/demo/guestbook\n$ codegenie remediate --cve {CVE}");
    codegenie().args(["remediate", "--cve", CVE]).run()?;

    let branch = git(&app).args(["branch", "--list", "codegenie/*", "--format=%(refname:short)"]).read()?;
    println!("\n$ git diff HEAD...{}", branch.trim());
    git(&app).args(["diff", &format!("HEAD...{}", branch.trim())]).run()
}
