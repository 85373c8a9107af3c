//! Each major of npm, and what only npm 12 has.

use std::process::Command;

use super::rig::*;
use crate::world::*;

// Those tests take whichever npm is on `PATH`. These are the oldest and the newest.
with!(Npm9 Npm12: every_recipe_and_shape_of_lockfile);
fn every_recipe_and_shape_of_lockfile(project: &Project) {
    let mut tests = Command::new(std::env::current_exe().unwrap());
    tests.env("PATH", &project.env.borrow()["PATH"]).args(["--test-threads=1", "recipes::", "lockfiles::"]);
    tests.args(["--skip", "cargo::", "--skip", "python::"]);
    // npm 12 no longer locks what a dependency's own shrinkwrap says.
    tests.args(["--skip", "a_dependencys_own_shrinkwrap"].into_iter().filter(|_| project.manager == Npm12));
    let output = tests.output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && !said.contains(" 0 passed"), "{said}");
}

fn extending(project: &Project) {
    project.registry.publish(["extra@1.0.0"]);
    let extensions = json!({"lib@1": {"dependencies": {"extra": "^1.0.0"}}});
    project.around(&app("lib@^1.0.0").with("packageExtensions", extensions));
    assert_eq!(project.json_at("HEAD", LOCK)["lockfileVersion"], 4);
}

#[test]
fn a_package_keeps_its_extension_in_a_lockfile_of_version_4() {
    let project = Project::new(Npm12);
    extending(&project);
    let branch = project.fix(&[]).branch();
    assert_eq!(project.locked(&branch), "extra@1.0.0 lib@1.0.1");
    project.assert_manager_agrees(&branch, "npm test");
}

#[test]
fn an_older_npm_never_installs_version_4() {
    let project = Project::new(Npm12);
    extending(&project);
    project.put_on_path(Npm10);
    project.json(&["scan"]).exits(1);
    project.fix(&[]).fails("manager.unavailable").says("package-lock.json needs npm 12");
}

#[test]
fn the_projects_extension_file_never_runs_beside_the_registry() {
    let project = Project::new(Npm12);
    let extension = "if (require('fs').existsSync('.npmrc')) process.exit(9);\n\
                     exports.transformManifest = (it) => it.name === 'held' ? {...it, dependencies: {lib: '1'}} : it;";
    project.repo.write(".npm-extension.cjs", extension);
    project.registry.publish(["held@1.0.0", "lib@1.0.0"]);
    project.write(".", &app("held@^1.0.0 lib@^1.0.0"));
    project.shell(project.repo.path(), "npm install --package-lock-only --no-audit");
    project.repo.commit();
    project.registry.publish(["held@1.0.1", "lib@1.0.1"]);
    project.advise(&advisory(1, "lib", "0..1.0.1"));
    project.advise(&advisory(2, "held", "0..1.0.1"));

    let ran = project.json(&["remediate"]);
    assert_eq!(project.locked(&ran.branch()), "held@1.0.0 lib@1.0.1");
    ran.says("held@1.0.0 is patched by .npm-extension");
}

#[test]
fn the_permissions_in_npmrc_hold() {
    let (project, elsewhere) = (Project::new(Npm12), Registry::start());
    let built = json!({"postinstall": "touch built"});
    project.registry.publish(["mine@1.0.0", "theirs@1.0.0"].map(|it| Package::from(it).with("scripts", built.clone())));
    elsewhere.publish(["remote@1.0.0"]);
    project.ports.borrow_mut().push(elsewhere.server.port);
    project.repo.write(".npmrc", "allow-scripts=mine, other\nallow-remote=all\n");
    let remote = format!("remote@{}remote/-/remote-1.0.0.tgz", elsewhere.url());
    project.around(&app(&format!("lib@^1.0.0 mine@1.0.0 theirs@1.0.0 {remote}")));

    let test = "test -e node_modules/mine/built && ! test -e node_modules/theirs/built && node index.js";
    let ran = project.fix(&["--allow-host", &format!("localhost:{}", elsewhere.server.port), "--test-command", test]);
    assert_eq!((&ran.exits(0).json["confidence"], &ran.json["notes"]), (&json!("high"), &json!([])));
}
