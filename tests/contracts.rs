//! The adapters against their ports' suites. Those of the jail and the models are with their crates.

use std::sync::Arc;

use codegenie_event_log::JsonLines;
use codegenie_git::Libgit2;
use codegenie_osv::{Indexes, Refresh, Source};
use codegenie_ports::GitOps;
use codegenie_support::Host;
use codegenie_testkit::contract;

use crate::managers::rig::*;
use crate::world::*;

#[test]
fn json_lines() {
    contract::event_log(&JsonLines, tempfile::tempdir().unwrap().path());
}

#[test]
fn libgit2() {
    contract::git(&Libgit2::default(), tempfile::tempdir().unwrap().path());
}

#[tokio::test]
async fn sqlite() {
    let world = World::new();
    contract::vuln_index(async |records| {
        for record in &records {
            world.advise(record);
        }
        Refresh {
            folder: world.path("codegenie"),
            source: Source::Path(world.path("osv")),
            ecosystems: codegenie_types::Ecosystem::ALL.into(),
            full: true,
            network: codegenie_http::Network::default(),
            progress: Arc::new(|_| {}),
        }
        .run()
        .await
        .unwrap();
        Indexes::open(&world.path("codegenie"), None)
    })
    .await;
}

fn plugin(name: &str, world: &World, lock: impl Fn(&Package)) {
    let [before, after] = ["1.0.0", "1.0.1"].map(|version| {
        world.registry.publish([&*format!("lib@{version}")]);
        for stale in [LOCK, "pnpm-lock.yaml", "yarn.lock"] {
            _ = std::fs::remove_file(world.repo.path().join(stale));
        }
        lock(&app("lib@^1.0.0"));
        Libgit2::default().open(world.repo.path()).unwrap()
    });
    let plugins = codegenie_node::plugins(&Host { cache: world.path("cache"), ..Host::default() });
    contract::plugin(&**plugins.iter().find(|it| it.name() == name).unwrap(), &*before, &*after);
}

#[test]
fn npm() {
    let world = World::new();
    plugin("npm", &world, |app| world.lock(app));
}

#[test]
fn cargo() {
    let rust = crate::cargo::Rust::new();
    let [before, after] = ["lib@1.0.0", "lib@1.0.1"].map(|release| {
        rust.crates.publish([release]);
        rust.app("lib = '1'");
        Libgit2::default().open(rust.repo.path()).unwrap()
    });
    contract::plugin(&codegenie_cargo::Cargo::new(Host::default()), &*before, &*after);
}

#[test]
fn uv_poetry_and_pip() {
    for manager in ["uv", "poetry", "pip"] {
        let python = crate::python::Python::new();
        let [before, after] = ["lib@1.0.0", "lib@1.0.1"].map(|release| {
            python.index.publish([release]);
            python.lock_with(manager, &["lib>=1"]);
            Libgit2::default().open(python.repo.path()).unwrap()
        });
        let plugins = codegenie_python::plugins(&Host::default());
        contract::plugin(&**plugins.iter().find(|it| it.name() == manager).unwrap(), &*before, &*after);
    }
}

#[test]
fn pnpm_and_yarn() {
    for project in [Pnpm10, Yarn1, Yarn4].map(Project::new) {
        plugin(project.manager.command(), &project, |app| project.lock(app));
    }
}
