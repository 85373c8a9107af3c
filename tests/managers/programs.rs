//! Which pnpm or Yarn runs.

use super::rig::*;
use crate::world::*;

/// The real manager's `files`, as a registry would have them.
fn published(manager: Manager, files: &[&str]) -> Package {
    let read = |file: &str| std::fs::read_to_string(manager.folder().join(file)).unwrap();
    let manifest: Value = serde_json::from_str(&read(MANIFEST)).unwrap();
    let spec = format!("{}@{}", manifest["name"].as_str().unwrap(), manifest["version"].as_str().unwrap());
    files.iter().fold(Package::from(&*spec).with("bin", manifest["bin"].clone()), |it, file| it.file(file, &read(file)))
}

/// A pnpm that only says which it is.
fn stand_in(spec: &str) -> Package {
    Package::from(spec)
        .with("bin", json!({"pnpm": "pnpm"}))
        .file("pnpm", &format!("#!/bin/sh\necho {spec} ran; exit 1\n"))
}

fn declare(project: &Project, manager: &str) {
    project.repo.edit_json(MANIFEST, |manifest| manifest["packageManager"] = manager.into());
    project.repo.commit();
}

#[test]
fn berry_is_told_by_its_lockfile_and_fetched_when_yarn_1_is_on_path() {
    let project = Project::new(Yarn4);
    project.around(&app("lib@^1.0.0"));
    project.put_on_path(Yarn1);
    declare(&project, "yarn@1.22.22");
    project.fix(&[]).fails("manager.unavailable").says("no @yarnpkg/cli-dist >=4.15.0");

    project.registry.publish([published(Yarn4, &["bin/yarn.js"])]);
    let ran = project.fix(&[]);
    ran.says("yarn 4.18.1 ran, because yarn 1.22.22, which package.json names, would migrate yarn.lock");
    assert_eq!(project.diff(&ran.branch()).len(), 6);
}

#[test]
fn a_pnpm_that_would_migrate_the_lockfile_or_is_of_another_major_is_passed_over() {
    let project = Project::new(Pnpm8);
    project.around(&app("lib@^1.0.0"));
    project.put_on_path(Pnpm12);
    project.registry.publish(["pnpm@8.1.0", "pnpm@8.2.0", "pnpm@9.0.0", "pnpm@9.1.0", "pnpm@10.0.0"].map(stand_in));
    project.registry.publish([
        stand_in("pnpm@8.3.0").hours_old(2),
        stand_in("pnpm@11.0.0").with("engines", json!({"node": ">=999"})),
    ]);
    project.fix(&[]).says("pnpm@8.2.0 ran");

    project.repo.write("pnpm-lock.yaml", project.repo.read("pnpm-lock.yaml").replace("'6.0'", "'9.0'"));
    declare(&project, "pnpm@9.0.0");
    project.fix(&[]).says("pnpm@9.0.0 ran");
    declare(&project, "pnpm@11.0.0");
    project.fix(&[]).fails("manager.unavailable").says("pnpm@11.0.0 needs Node 999");
}

#[test]
fn a_fetched_manager_must_have_the_registrys_hash_and_the_projects() {
    let project = Project::new(Pnpm12);
    project.around(&app("lib@^1.0.0"));
    project.put_on_path(Yarn1);
    let platforms = ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64"].map(|it| format!("@pnpm/exe.{it}"));
    project.registry.publish(platforms.iter().map(|name| stand_in(&format!("{name}@12.0.0"))));
    project.registry.publish([
        stand_in("pnpm@10.0.0").with("dist", json!({"integrity": stand_in("pnpm@10.0.1").integrity()})),
        stand_in("pnpm@12.0.0")
            .with("optionalDependencies", platforms.iter().map(|name| (name, "12.0.0")).collect::<Value>()),
    ]);
    declare(&project, "pnpm@10.0.0");
    project.fix(&[]).fails("manager.integrity").says("the hash that the registry at");
    declare(&project, &format!("pnpm@12.0.0+sha512.{}", "0".repeat(128)));
    project.fix(&[]).fails("manager.integrity").says("the hash that packageManager gives");
    declare(&project, "pnpm@12.0.0");
    project.fix(&[]).says("@pnpm/exe.").says("@12.0.0 ran");
}
