//! `codegenie fleet`, against bare repositories on disk.

mod local;
mod page;
mod steering;
#[cfg(feature = "temporal")]
mod temporal;

use std::process::Command;

use crate::world::*;

/// A bare copy of the world's repository as it is now.
fn bare(world: &World, name: &str) -> Repo {
    let path = world.path(name);
    world.repo.git(&["clone", "--quiet", "--bare", "--no-hardlinks", ".", path.to_str().unwrap()]);
    Repo::at(path)
}

/// Commits the fix, so that later copies are clean.
fn upgrade(world: &World) {
    world.npm(world.repo.path(), &["update", "--package-lock-only"]);
    world.repo.commit();
}

fn list(world: &World, lines: &[impl AsRef<str>]) {
    std::fs::write(world.path("list"), lines.iter().flat_map(|line| [line.as_ref(), "\n"]).collect::<String>())
        .unwrap();
}

fn command(world: &World, flags: &[&str]) -> Command {
    let mut command = world.codegenie(&[&["fleet"], flags].concat());
    command.current_dir(world.path(""));
    command
}

fn fleet(world: &World, flags: &[&str]) -> Ran {
    command(world, &[&["run", "list", "--format=json"], flags].concat()).output().unwrap().into()
}

fn entry<'a>(ran: &'a Ran, name: &str) -> &'a Value {
    let entries = ran.json["repositories"].as_array().unwrap_or_else(|| panic!("{}\n{}", ran.stdout, ran.stderr));
    entries.iter().find(|it| it["name"] == name).unwrap()
}

fn references(repo: &Repo) -> Vec<String> {
    repo.git(&["for-each-ref", "--format=%(refname:short)"]).lines().map(str::to_owned).collect()
}
