//! Python projects, with the real Python, uv, Poetry and pip.

mod checks;
mod jail;
mod lockfiles;
mod repair;
mod requirements;
mod scan;

use std::ops::Deref;
use std::path::Path;

use codegenie_testkit::{PythonIndex, Wheel, python_advisory};

use crate::checks::installed;
use crate::world::*;

const PYPROJECT: &str = "pyproject.toml";
const REQUIREMENTS: &str = "requirements.txt";
const TEST: &str = "import unittest, lib\nclass Lib(unittest.TestCase):\n    def test_it(self): assert lib.VERSION\n";

/// A [`World`] with Python 3.9 and 3.12, whose user has an index on loopback for the default one.
pub(crate) struct Python {
    world: World,
    pub index: PythonIndex,
}

impl Deref for Python {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Python {
    pub(crate) fn new() -> Self {
        let python = Self { world: World::new(), index: PythonIndex::start() };
        python.index.publish_folder(&installed("python-wheels"));
        python.equip(&python);
        python.repo.write(".python-version", "3.12\n");
        python
    }

    /// Gives a world these Pythons, and this index.
    pub(crate) fn equip(&self, world: &World) {
        for version in ["python-3.9", "python-3.12"] {
            world.put_first_on_path(&installed(version).join("bin"));
        }
        world.set("PIP_INDEX_URL", &self.index.url());
        world.set("UV_DEFAULT_INDEX", &self.index.url());
        world.set("PIP_RETRIES", "0");
    }

    /// These requirements, and these releases. [`CVE`] hits `lib` in `ranges`.
    fn pinning(requirements: &str, releases: &[&str], ranges: &str) -> Self {
        let python = Self::new();
        python.index.publish(releases.iter().copied());
        python.commit(&[(REQUIREMENTS, requirements)]);
        python.advise(&python_advisory(1, "lib", ranges));
        python
    }

    /// `lib` 1.0.0 is pinned, and 1.0.1 fixes it.
    fn simple() -> Self {
        Self::pinning("lib==1.0.0\n", &["lib@1.0.0", "lib@1.0.1"], "0..1.0.1")
    }

    /// Writes a project with one test, has the latest `manager` lock it anew, and commits.
    pub(crate) fn lock_with(&self, manager: &str, requirements: &[&str]) {
        self.repo.write("test_app.py", TEST);
        let project = format!(
            "[project]\nname = \"app\"\nversion = \"0\"\nrequires-python = \">=3.9\"\ndependencies = {requirements:?}\n"
        );
        match manager {
            "uv" => {
                self.repo.write(PYPROJECT, project);
                self.tool("latest", "uv lock --upgrade --refresh");
            }
            "poetry" => {
                self.repo.write(PYPROJECT, format!("{project}{}", self.poetry_source()));
                self.tool("latest", "poetry lock --regenerate --no-cache");
            }
            _ => {
                self.repo.write("requirements.in", requirements.join("\n"));
                self.tool(
                    "latest",
                    "uv pip compile requirements.in -o requirements.txt --upgrade --refresh --generate-hashes",
                );
            }
        }
        self.repo.commit();
    }

    fn poetry_source(&self) -> String {
        format!("[[tool.poetry.source]]\nname = \"corp\"\nurl = \"{}\"\n", self.index.url())
    }

    /// One of the `first` or the `latest` tools. Only for this suite's own made-up packages.
    #[track_caller]
    fn tool(&self, age: &str, line: &str) {
        self.tool_in(self.repo.path(), age, line);
    }

    #[track_caller]
    fn tool_in(&self, folder: &Path, age: &str, line: &str) {
        let environment = installed(&format!("python-{age}"));
        let line = format!("{}/bin/{line}", environment.display());
        let mut shell = self.command("sh");
        shell.env("VIRTUAL_ENV", environment).env("POETRY_KEYRING_ENABLED", "false");
        let output = shell.args(["-c", &line]).current_dir(folder).output().unwrap();
        assert!(
            output.status.success(),
            "{line}: {}",
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
        );
    }

    /// Runs a tool on each commit of the branch, without codegenie. Returns how many there are.
    #[track_caller]
    fn on_each_commit(&self, branch: &str, age: &str, line: &str) -> usize {
        let clone = Repo::at(self.path("clone"));
        _ = std::fs::remove_dir_all(clone.path());
        self.repo.git(&["clone", "--quiet", ".", "../clone"]);
        let commits = self.repo.git(&["rev-list", &format!("HEAD..{branch}")]);
        for commit in commits.lines() {
            clone.git(&["checkout", "--quiet", commit]);
            self.tool_in(clone.path(), age, line);
        }
        commits.lines().count()
    }

    /// Lays a dry run's diff over the project, and commits.
    #[track_caller]
    fn plan(&self, flags: &[&str]) -> Ran {
        let ran = self.json(&[&["remediate", "--dry-run"], flags].concat());
        let diff = ran.json["diff"].as_str().unwrap_or_else(|| panic!("{}", ran.stdout));
        std::fs::write(self.path("patch"), diff).unwrap();
        self.repo.git(&["apply", "../patch"]);
        self.repo.commit();
        ran
    }

    /// The entries of a TOML lockfile at a revision, as `name@version`.
    fn entries(&self, revision: &str, lockfile: &str) -> String {
        let pin = |entry: &str| entry.split('"').skip(1).step_by(2).take(2).collect::<Vec<_>>().join("@");
        self.repo.show(revision, lockfile).split("[[package]]").skip(1).map(pin).collect::<Vec<_>>().join(" ")
    }
}
