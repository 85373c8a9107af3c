//! Installs the programs that are missing, or says exactly how.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::shell::{Run, root};

/// A program, and its package for each of [`MANAGERS`].
type Need = (&'static str, [&'static str; 4]);

pub(crate) const FOR_RUNS: &[Need] = &[
    #[cfg(target_os = "linux")]
    ("bwrap", ["bubblewrap"; 4]),
    ("node", ["nodejs", "nodejs", "nodejs", "node"]),
    ("npm", ["npm", "npm", "npm", "node"]),
    ("git", ["git"; 4]),
];

pub(crate) const FOR_TESTS: &[Need] = &[
    ("chromium", ["chromium"; 4]),
    ("curl", ["curl"; 4]),
    ("openssl", ["openssl"; 4]),
    ("ssh-keygen", ["openssh-client", "openssh-clients", "openssh", "openssh"]),
    ("ps", ["procps", "procps-ng", "procps-ng", "procps"]),
    ("make", ["make"; 4]),
    ("c++", ["g++", "gcc-c++", "gcc", "gcc"]),
    ("cc", ["gcc"; 4]),
    ("python3", ["python3", "python3", "python", "python"]),
];

pub(crate) const FOR_BENCH: &[Need] = &[("time", ["time", "time", "time", "gnu-time"]), ("unzip", ["unzip"; 4])];

const MANAGERS: [(&str, &str); 4] = [
    ("apt-get", "{sudo}apt-get update && {sudo}apt-get install -y --no-install-recommends"),
    ("dnf", "{sudo}dnf install -y"),
    ("pacman", "{sudo}pacman -S --needed --noconfirm"),
    ("brew", "brew install"),
];

pub(crate) fn ensure(needs: &[Need]) -> Result<()> {
    let is_root = || Command::new("id").arg("-u").read().is_ok_and(|id| id.trim() == "0");
    let Some(line) = install_line(needs, |program| which::which(program).is_ok(), is_root)? else { return Ok(()) };
    if !is_root() && !agrees(&line)? {
        bail!("some programs are missing. Install them with:\n\n    {line}");
    }
    Command::new("sh").args(["-c", &line]).env("DEBIAN_FRONTEND", "noninteractive").run()
}

/// Installs the packages that a folder in `fixtures` locks, and runs none of them. Returns their `node_modules`.
pub(crate) fn packages(fixture: &str) -> Result<PathBuf> {
    packages_in(fixture, &root().join("target").join(fixture))
}

/// Two majors of Node in `target/node-MAJOR`, real test runners among the newer one's libraries, and two servers.
pub(crate) fn for_check_plans() -> Result<()> {
    for major in [16, 22] {
        node(major, &root().join(format!("target/node-{major}")))?;
    }
    packages_in("runners", &root().join("target/node-22/lib/runners"))?;
    from_conda("postgres", "postgresql").and_then(|_| from_conda("redis-server", "redis-server")).map(drop)
}

/// Gitea, and two of the descriptions that GitHub publishes of its API. The others in that package are large.
pub(crate) fn for_forges() -> Result<()> {
    from_conda("gitea", "gitea")?;
    let into = root().join("target/github-api");
    let files = ["api.github.com", "ghes-3.17"].map(|name| format!("package/generated/{name}.json"));
    if !into.join(".installed").exists() {
        std::fs::create_dir_all(&into)?;
        let archive =
            Command::new("npm").args(["pack", "--silent", "@octokit/openapi@24.0.0"]).current_dir(&into).read()?;
        Command::new("tar").args(["-xzf", archive.trim()]).args(files).current_dir(&into).run()?;
        std::fs::write(into.join(".installed"), "")?;
    }
    Ok(())
}

/// Two minors of Python in `target/python-3.MINOR`. What each file in `fixtures/python` pins goes to
/// `target/python-wheels` as wheels, and into an environment `target/python-FILE`.
pub(crate) fn for_python() -> Result<()> {
    let target = |name: &str| root().join(format!("target/python-{name}"));
    for version in ["3.9", "3.12"].into_iter().filter(|version| !target(version).join("bin/python").exists()) {
        create_prefix(&format!("python={version}"), &target(version))?;
    }
    for name in ["first", "latest"] {
        let (pins, done) = (root().join(format!("fixtures/python/{name}.txt")), target(name).join(".installed"));
        if std::fs::read(&done).ok() != Some(std::fs::read(&pins)?) {
            Command::new(target("3.12").join("bin/python")).args(["-m", "venv", "--clear"]).arg(target(name)).run()?;
            for (task, place) in [(&["download"][..], "--dest"), (&["install", "--no-index"], "--find-links")] {
                let mut pip = Command::new(target(name).join("bin/pip"));
                pip.args(task).args(["--quiet", "--no-deps", "--only-binary=:all:", place]).arg(target("wheels"));
                pip.arg("--requirement").arg(&pins).run()?;
            }
            std::fs::copy(pins, done)?;
        }
    }
    Ok(())
}

pub(crate) fn node(major: u8, prefix: &Path) -> Result<()> {
    if prefix.join("bin/node").exists() { Ok(()) } else { create_prefix(&format!("nodejs={major}"), prefix) }
}

fn packages_in(fixture: &str, into: &Path) -> Result<PathBuf> {
    let from = root().join("fixtures").join(fixture);
    let (lock, done) = (std::fs::read(from.join("package-lock.json"))?, into.join("node_modules/.installed"));
    if std::fs::read(&done).ok().as_ref() != Some(&lock) {
        std::fs::create_dir_all(into)?;
        for file in ["package.json", "package-lock.json"] {
            std::fs::copy(from.join(file), into.join(file))?;
        }
        let flags = ["ci", "--ignore-scripts", "--no-bin-links", "--no-audit", "--no-fund"];
        Command::new("npm").args(flags).current_dir(into).run()?;
        std::fs::write(done, lock)?;
    }
    Ok(into.join("node_modules"))
}

/// The `program` on `PATH`, or else that of conda-forge's `package`, in `target/PROGRAM/bin`.
pub(crate) fn from_conda(program: &str, package: &str) -> Result<PathBuf> {
    let prefix = root().join("target").join(program);
    let installed = prefix.join("bin").join(program);
    if let Ok(found) = which::which(&installed).or_else(|_| which::which(program)) {
        return Ok(found);
    }
    create_prefix(package, &prefix).map(|()| installed)
}

fn create_prefix(package: &str, prefix: &Path) -> Result<()> {
    let micromamba = which::which("micromamba").with_context(|| format!("install micromamba, to fetch {package}"))?;
    let flags = ["create", "--quiet", "--yes", "--channel=conda-forge", package, "--prefix"];
    Command::new(micromamba).args(flags).arg(prefix).run()
}

/// `None` if nothing is missing.
fn install_line(needs: &[Need], has: impl Fn(&str) -> bool, is_root: impl Fn() -> bool) -> Result<Option<String>> {
    let missing: Vec<_> = needs.iter().filter(|(program, _)| !has(program)).collect();
    if missing.is_empty() {
        return Ok(None);
    }
    let Some(manager) = MANAGERS.iter().position(|(program, _)| has(program)) else {
        let programs: Vec<_> = missing.iter().map(|(program, _)| *program).collect();
        bail!("install these with your system's package manager, and run again: {}", programs.join(", "));
    };
    let mut packages: Vec<_> = missing.iter().map(|(_, packages)| packages[manager]).collect();
    packages.dedup();
    let install = MANAGERS[manager].1.replace("{sudo}", if is_root() { "" } else { "sudo " });
    Ok(Some(format!("{install} {}", packages.join(" "))))
}

fn agrees(line: &str) -> Result<bool> {
    if !std::io::stdin().is_terminal() {
        return Ok(false);
    }
    eprint!("Some programs are missing. Run `{line}`? [y/N] ");
    let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_exact_command() {
        let line =
            |present: &[&str], root| install_line(FOR_RUNS, |it| it == "bwrap" || present.contains(&it), || root);
        assert_eq!(line(&["node", "npm", "git"], false).unwrap(), None);
        assert_eq!(line(&["git", "dnf"], false).unwrap().unwrap(), "sudo dnf install -y nodejs npm");
        assert_eq!(
            line(&["node", "npm", "apt-get"], true).unwrap().unwrap(),
            "apt-get update && apt-get install -y --no-install-recommends git"
        );
        assert!(line(&["git"], true).unwrap_err().to_string().ends_with("node, npm"));
    }
}
