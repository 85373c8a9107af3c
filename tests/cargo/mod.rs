//! Rust projects, with the real Cargo.

mod checks;
mod jail;
mod recipes;
mod repair;
mod scan;

use std::ops::Deref;
use std::path::Path;

use codegenie_testkit::{Crate, CrateRegistry, crate_advisory};

use crate::world::*;

const CARGO_LOCK: &str = "Cargo.lock";
const CARGO_TOML: &str = "Cargo.toml";

/// A [`World`] whose user has replaced the public registry with one on loopback.
pub(crate) struct Rust {
    world: World,
    pub crates: CrateRegistry,
}

impl Deref for Rust {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

/// Of a package with no documentation tests, which take long to start.
fn package(name: &str, rest: &str) -> String {
    format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2021\"\n{rest}\n[lib]\ndoctest = false\n")
}

impl Rust {
    pub(crate) fn new() -> Self {
        let rust = Self { world: World::new(), crates: CrateRegistry::start() };
        let toolchain = Path::new(env!("CARGO")).parent().unwrap();
        rust.put_first_on_path(toolchain);
        rust.set("CARGO_NET_RETRY", "0");
        rust.configure_cargo("");
        rust
    }

    /// `app` with these `dependencies`, locked against the `old` crates, after which the `new` ones come out. [`CVE`] hits
    /// `lib` in `ranges`.
    fn scenario(dependencies: &str, old: &[&str], new: &[&str], ranges: &str) -> Self {
        let rust = Self::new();
        rust.crates.publish(old.iter().copied());
        rust.app(dependencies);
        rust.crates.publish(new.iter().copied());
        rust.advise(&crate_advisory(1, "lib", ranges));
        rust
    }

    /// `lib` 1.0.0 is locked, and 1.0.1 fixes it.
    pub(crate) fn simple() -> Self {
        Self::scenario("lib = \"1\"", &["lib@1.0.0"], &["lib@1.0.1"], "0..1.0.1")
    }

    fn configure_cargo(&self, more: &str) {
        let mirror = format!(
            "[source.crates-io]\nreplace-with = \"mirror\"\n[source.mirror]\nregistry = \"{}\"\n",
            self.crates.index()
        );
        self.at_home(".cargo/config.toml", &(mirror + more));
    }

    /// Writes a project with one test, has Cargo lock it anew, and commits.
    pub(crate) fn app(&self, dependencies: &str) {
        self.repo.write(CARGO_TOML, package("app", &format!("[dependencies]\n{dependencies}")));
        self.repo.write("src/lib.rs", "#[test] fn runs() {}");
        self.lock();
    }

    fn lock(&self) {
        self.cargo(self.repo.path(), &["generate-lockfile"]);
        self.repo.commit();
    }

    /// Only for this suite's own made-up crates.
    #[track_caller]
    fn cargo(&self, folder: &Path, arguments: &[&str]) {
        let output = self.command("cargo").args(arguments).current_dir(folder).output().unwrap();
        assert!(output.status.success(), "cargo {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    }

    /// The entries at a revision that have a source, as `name@version`.
    fn crates_at(&self, revision: &str) -> String {
        let lock = self.repo.show(revision, CARGO_LOCK);
        let entries = lock.split("[[package]]").filter(|entry| entry.contains("\nsource = "));
        let pin = |entry: &str| entry.split('"').skip(1).step_by(2).take(2).collect::<Vec<_>>().join("@");
        entries.map(pin).collect::<Vec<_>>().join(" ")
    }

    /// What a dry run leaves locked. Cargo itself must find nothing to add to that.
    #[track_caller]
    fn planned(&self, flags: &[&str]) -> (Ran, String) {
        let ran = self.json(&[&["remediate", "--dry-run"], flags].concat());
        std::fs::write(self.path("patch"), ran.json["diff"].as_str().unwrap_or_else(|| panic!("{}", ran.stdout)))
            .unwrap();
        self.repo.git(&["apply", "../patch"]);
        self.cargo(self.repo.path(), &["update", "--workspace", "--locked"]);
        self.repo.commit();
        (ran, self.crates_at("HEAD"))
    }

    /// Checks, without codegenie, that Cargo accepts the lockfile of each commit on the branch.
    fn assert_cargo_agrees(&self, branch: &str) {
        let clone = Repo::at(self.path("clone"));
        self.repo.git(&["clone", "--quiet", ".", "../clone"]);
        for commit in self.repo.git(&["rev-list", &format!("HEAD..{branch}")]).lines() {
            clone.git(&["checkout", "--quiet", commit]);
            self.cargo(clone.path(), &["update", "--workspace", "--locked"]);
        }
    }
}
