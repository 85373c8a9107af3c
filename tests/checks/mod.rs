//! Projects that need more than an install and `npm test`: their own Node, a build, services, or several runs.

mod build;
mod node;
mod plan;
mod products;
mod red;
mod services;
mod several;

use std::path::{Path, PathBuf};

use crate::world::*;

/// A folder that `cargo xtask test` fills.
pub(crate) fn installed(name: &str) -> PathBuf {
    let folder = in_checkout("target").join(name);
    folder.canonicalize().expect("`cargo xtask test` installs it")
}

/// [`World::simple`], with these scripts.
fn with_scripts(scripts: Value) -> World {
    World::around(&app("lib@^1.0.0").with("scripts", scripts))
}

/// A line of JavaScript that throws on this version of `lib`.
fn throws_on(version: &str) -> String {
    format!("if (require('lib').version === '{version}') throw new Error('it broke');")
}

impl World {
    pub(crate) fn commit(&self, files: &[(&str, &str)]) {
        for (file, text) in files {
            self.repo.write(file, text);
        }
        self.repo.commit();
    }

    pub(crate) fn put_first_on_path(&self, folder: &Path) {
        let path = self.env.borrow()["PATH"].clone();
        self.set("PATH", &format!("{}:{path}", folder.display()));
    }
}
