//! Running programs.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub(crate) fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

pub(crate) fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    // `cargo run` describes xtask in these, and build scripts that watch them would run again.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(describes_xtask)) {
        cargo.env_remove(name);
    }
    cargo.current_dir(root());
    cargo
}

fn describes_xtask(variable: &str) -> bool {
    variable.starts_with("CARGO_PKG_") || variable.starts_with("CARGO_MANIFEST_")
}

/// Builds the `codegenie` binary, and returns its path.
pub(crate) fn debug_binary() -> Result<PathBuf> {
    build(&mut cargo(), &[])
}

/// The same for the one that is shipped, which is static.
pub(crate) fn release_binary() -> Result<PathBuf> {
    // With a target named, the flag is kept from macros and build scripts.
    build(cargo().env("RUSTFLAGS", "-Ctarget-feature=+crt-static"), &["--release", "--target=host-tuple"])
}

/// That, or the one which `CODEGENIE_UNDER_TEST` names.
pub(crate) fn binary_under_test() -> Result<PathBuf> {
    std::env::var_os("CODEGENIE_UNDER_TEST").map_or_else(release_binary, |path| Ok(path.into()))
}

fn build(cargo: &mut Command, more: &[&str]) -> Result<PathBuf> {
    let flags = ["build", "--locked", "--bin=codegenie", "--message-format=json-render-diagnostics"];
    let messages = cargo.args(flags).args(more).read()?;
    let executable = |line| Some(serde_json::from_str::<serde_json::Value>(line).ok()?["executable"].as_str()?.into());
    messages.lines().rev().find_map(executable).context("cargo built no executable")
}

/// git in `folder`, with an identity of its own and none of the user's configuration.
pub(crate) fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
    git.args(["--no-pager", "-c", "user.name=codegenie", "-c", "user.email=codegenie@localhost"]);
    git
}

/// In place of whatever is at `to`.
pub(crate) fn copy(folder: &Path, to: &Path) -> Result<()> {
    if to.exists() {
        std::fs::remove_dir_all(to)?;
    }
    to.parent().map(std::fs::create_dir_all).transpose()?;
    Command::new("cp").arg("-R").arg(folder).arg(to).run()
}

/// Makes the folder a repository of one commit.
pub(crate) fn commit_all(folder: &Path) -> Result<()> {
    let steps =
        [&["init", "--quiet", "--initial-branch=main"][..], &["add", "--all"], &["commit", "--quiet", "-m", "Start"]];
    steps.into_iter().try_for_each(|arguments| git(folder).args(arguments).run())
}

pub(crate) trait Run {
    /// Runs it to a successful end.
    fn run(&mut self) -> Result<()>;

    /// The same, keeping its standard output.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        self.stdout(Stdio::inherit()).read().map(drop)
    }

    fn read(&mut self) -> Result<String> {
        let shown = format!("{} {:?}", self.get_program().display(), self.get_args().collect::<Vec<_>>());
        let output = self.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output().with_context(|| shown.clone())?;
        ensure!(output.status.success(), "{shown} ended with {}", output.status);
        Ok(String::from_utf8(output.stdout)?)
    }
}
