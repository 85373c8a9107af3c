//! Installs and tests a Python project without codegenie, in a sandbox, with the latest uv and Poetry.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result};

use super::rig::sandbox;
use crate::setup;
use crate::shell::root;

pub(super) struct Judge {
    /// Its home folder, with the package managers' caches.
    home: PathBuf,
    python: PathBuf,
}

impl Judge {
    /// `python` is a minor version, which must be on `PATH`.
    pub(super) fn new(work: &Path, python: &str) -> Result<Self> {
        setup::for_python()?;
        let home = work.join("python-home");
        std::fs::create_dir_all(&home)?;
        let python = which::which(format!("python{python}")).with_context(|| format!("put python{python} on PATH"))?;
        Ok(Self { home, python: python.canonicalize()? })
    }

    /// Runs `line` in an empty virtual environment, with the network.
    pub(super) fn install(&self, clone: &Path, folder: &str, line: &str) -> Result<Output> {
        let flag = if line.starts_with("uv ") { "--without-pip" } else { "" };
        let line = format!(r#"{} -m venv --clear {flag} "$VIRTUAL_ENV" && {line}"#, self.python.display());
        Ok(self.shell(clone, folder, &line, true).output()?)
    }

    /// Runs `line` in that environment, without the network.
    pub(super) fn test(&self, clone: &Path, folder: &str, line: &str) -> Result<Output> {
        Ok(self.shell(clone, folder, line, false).output()?)
    }

    fn shell(&self, clone: &Path, folder: &str, line: &str, has_network: bool) -> Command {
        let (environment, tools) = (clone.with_extension("venv"), root().join("target"));
        _ = std::fs::create_dir(&environment);
        let mut command = sandbox(&[]);
        for seen in [self.python.ancestors().nth(2).unwrap_or(&self.python), &tools] {
            command.arg("--ro-bind").args([seen, seen]);
        }
        // Below this repository, a package manager would take it for part of that.
        for (outside, inside) in [(clone, "/tmp/project"), (&environment, "/tmp/venv"), (&self.home, "/tmp/home")] {
            command.arg("--bind").arg(outside).arg(inside);
        }
        // PostgreSQL wants a user that has a name.
        command.args(["--uid", "65534", "--tmpfs", "/var/tmp", "--chdir"]).arg(format!("/tmp/project/{folder}"));
        command.args(has_network.then_some("--share-net"));
        let path = format!("/tmp/venv/bin:{}/python-latest/bin:/usr/local/bin:/usr/bin:/bin", tools.display());
        command.envs([
            ("PATH", &*path),
            ("HOME", "/tmp/home"),
            ("LANG", "C.UTF-8"),
            ("POETRY_KEYRING_ENABLED", "false"),
        ]);
        command.envs(["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"].map(|name| (name, "/tmp/venv")));
        let kept = ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "PIP_INDEX_URL"];
        command.envs(kept.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.env("UV_PYTHON", "/tmp/venv/bin/python").args([
            "timeout",
            "600",
            "sh",
            "-c",
            &format!("exec 2>&1; {line}"),
        ]);
        command
    }
}

/// The tests that did not pass, and how many did, by the verbose output of pytest or unittest.
pub(super) fn results(output: &Output) -> (BTreeSet<String>, usize) {
    let said = String::from_utf8_lossy(&output.stdout);
    let failed = said
        .lines()
        .filter_map(|line| ["FAILED ", "ERROR ", "FAIL: ", "ERROR: "].iter().find_map(|it| line.strip_prefix(it)));
    let failed: BTreeSet<_> = failed.filter_map(|rest| rest.split(' ').next()).map(str::to_owned).collect();
    let number_before =
        |word: &str| said.rmatch_indices(word).find_map(|(at, _)| said[..at].rsplit([' ', '\n']).next()?.parse().ok());
    let ran = said.rsplit_once("\nRan ").and_then(|(_, rest)| rest.split(' ').next()?.parse::<usize>().ok());
    let passed = ran.map(|ran| ran.saturating_sub(failed.len())).or_else(|| number_before(" passed"));
    (failed, passed.unwrap_or(0))
}
