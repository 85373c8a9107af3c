//! Fixes the app in `fixtures/demo`, in a repository and with an advisory index of its own.

use std::process::Command;

use anyhow::Result;

use crate::shell::{Run, build, commit_all, copy, git, root};

const CVE: &str = "CVE-2024-21501";

pub(crate) fn run() -> Result<()> {
    let binary = build("dev")?;
    let (fixture, demo) = (root().join("fixtures/demo"), root().join("target/demo"));
    let app = demo.join("guestbook");
    copy(&fixture.join("app"), &app)?;
    commit_all(&app)?;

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
