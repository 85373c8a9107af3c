//! npm as the judge of the lockfiles that codegenie lays out: `npm ci` and `npm ls` accept them, and `npm install` leaves
//! them byte for byte.

use std::cell::Cell;

use crate::dice::{Dice, for_seeds};
use crate::world::*;

const HANDED_OVER: &str = "Leaving the lockfile to npm";

const NAMES: [&str; 10] = ["a", "a-b", "@s/a", "b_c", "B2", "d", "e", "@s/f", "g", "h"];
const OLD: [&str; 3] = ["1.0.0", "1.1.0", "2.0.0"];
const NEW: [&str; 5] = ["1.0.1", "1.1.1", "1.2.0", "2.0.1", "3.0.0"];
const OLD_RANGES: [&str; 7] = ["1.0.0", "~1.0.0", "^1.0.0", "^1.0.0", "1.1.0", "^2.0.0", "*"];
const NEW_RANGES: [&str; 8] = ["~1.0.0", "^1.0.0", "^1.1.0", "^1.1.1", "^1.2.0", "^2.0.0", "^2.0.1", "^3.0.0"];
const PEER_RANGES: [&str; 4] = ["*", ">=1.0.0", "^1.0.0 || ^2.0.0", ">=1.1.0"];
const AFFECTED: [&str; 5] = ["0..1.0.1", "0..1.2.0", "0..1.0.1 1.1.0..1.1.1", "0..2.0.1", "2.0.0..2.0.1"];

/// Most dependencies are on later names, and a few go back to make a cycle.
fn release(dice: &mut Dice, at: usize, version: &str, ranges: &[&str]) -> Package {
    let mut package = Package::from(&*format!("{}@{version}", NAMES[at])).file("index.js", "");
    let manifest = &mut package.manifest;
    for (other, name) in NAMES.into_iter().enumerate().filter(|(other, _)| *other != at) {
        if !dice.one_in(if other > at { 3 } else { 60 }) {
            continue;
        }
        match dice.pick(&["plain", "plain", "plain", "plain", "plain", "optional", "peer", "optional peer", "alias"]) {
            "plain" => manifest["dependencies"][name] = dice.pick(ranges).into(),
            "optional" => manifest["optionalDependencies"][name] = dice.pick(ranges).into(),
            "alias" => {
                manifest["dependencies"][format!("as{other}")] = format!("npm:{name}@{}", dice.pick(ranges)).into();
            }
            kind => {
                manifest["peerDependencies"][name] = dice.pick(&PEER_RANGES).into();
                if kind == "optional peer" {
                    manifest["peerDependenciesMeta"][name]["optional"] = true.into();
                }
            }
        }
    }
    let (field, value) = dice
        .pick(&[
            &("license", json!({"type": "MIT"})),
            &("license", json!("ISC")),
            &("funding", json!("https://fund.example")),
            &("funding", json!([{"url": "https://fund.example", "type": "other"}])),
            &("bin", json!("./index.js")),
            &("bin", json!({"z": "./lib/../index.js", "@s/y": "index.js"})),
            &("engines", json!({"npm": "*", "node": ">=4"})),
        ])
        .clone();
    package = package.with(field, value);
    if dice.one_in(12) {
        package.manifest["dependencies"]["inner"] = "^1.0.0".into();
        package = package.bundling(&format!("inner@{}", dice.pick(&["1.0.0", "1.0.1"])));
    }
    package
}

fn publish(world: &World, dice: &mut Dice, versions: &[&str], ranges: &[&str]) {
    for at in 0..NAMES.len() {
        world.registry.publish(versions.iter().map(|version| release(dice, at, version, ranges)));
    }
}

fn own_package(dice: &mut Dice, mut package: Package) -> Package {
    for name in NAMES {
        if dice.one_in(3) {
            let section = dice.pick(&[
                "dependencies",
                "dependencies",
                "devDependencies",
                "devDependencies",
                "optionalDependencies",
            ]);
            package.manifest[section][name] = dice.pick(&OLD_RANGES).into();
        }
    }
    package
}

/// The first of npm's commands that fails or changes the lockfile at this revision, with what it said.
fn objection(world: &World, revision: &str, version: &str) -> Option<String> {
    let clone = world.path("clone");
    _ = std::fs::remove_dir_all(&clone);
    world.repo.git(&["clone", "--quiet", "--branch", revision, ".", clone.to_str().unwrap()]);
    // npm looks up anew what version 1 does not record, and would convert it anyway.
    let commands: &[_] = if version == "1" { &["ci --legacy-peer-deps"] } else { &["ci", "ls --all", "install"] };
    commands.iter().find_map(|command| {
        let mut npm = world.command("npm");
        npm.args(command.split(' ')).args(["--ignore-scripts", "--no-audit", "--lockfile-version", version]);
        let ran = Ran::from(npm.env("npm_config_allow_remote", "all").current_dir(&clone).output().unwrap());
        let diff = Repo::at(&clone).git(&["diff"]);
        (ran.code != Some(0) || !diff.is_empty()).then(|| format!("npm {command}: {}\n{diff}", ran.stderr))
    })
}

/// A project that npm locks and has no objection to. The dice may take a few throws.
fn project(dice: &mut Dice, version: &str) -> World {
    loop {
        let world = World::new();
        world.registry.publish(["inner@1.0.0", "inner@1.0.1"]);
        publish(&world, dice, &OLD, &OLD_RANGES);
        let mut root = own_package(dice, app("").file("index.js", ""));
        if version != "1" && dice.one_in(3) {
            root = root.with("workspaces", json!(["packages/*"]));
            world.write("packages/one", &own_package(dice, Package::from("one@1.0.0")));
            world.write("packages/two", &own_package(dice, Package::from("two@1.0.0 one@^1.0.0")));
        }
        for _ in 0..dice.pick(&[0, 0, 1, 3]) {
            root.manifest["overrides"][dice.pick(&NAMES[..5])][dice.pick(&NAMES[5..])] = dice.pick(&OLD_RANGES).into();
        }
        world.write(".", &root);
        if dice.one_in(6) {
            world.repo.write(".npmrc", "legacy-peer-deps=true");
        }
        let lock = ["install", "--package-lock-only", "--no-audit", "--lockfile-version", version];
        if world.command("npm").args(lock).output().unwrap().status.success() {
            world.repo.commit();
            if objection(&world, "main", version).is_none() {
                return world;
            }
        }
    }
}

#[test]
fn a_shape_that_is_not_modelled_is_left_to_npm_and_said() {
    let world = World::simple();
    assert!(!world.fix(&["--dry-run"]).exits(0).stderr.contains(HANDED_OVER));
    world.repo.write(".npmrc", "install-strategy=nested");
    world.repo.commit();
    let ran = world.fix(&[]);
    assert_eq!(
        world.locked(&ran.says(&format!("{HANDED_OVER}, since the project sets install-strategy")).branch()),
        ["lib@1.0.1"]
    );
}

#[test]
fn what_moves_stays_where_it_is_and_shares_what_it_can() {
    let old = ["x@1.0.0", "x@2.0.0", "y@1.0.0", "gone@1.0.0", "lib@1.0.0 x@^1.0.0 y@^1.0.0 gone@^1.0.0"];
    let new = ["y@1.1.0", "new@1.0.0", "lib@1.0.1 x@^2.0.0 y@^1.1.0 new@^1.0.0"];
    let world = World::scenario(&app("lib@^1.0.0 x@^2.0.0 y@^1.0.0"), &old, &new, "0..1.0.1");
    assert_eq!(world.locked("HEAD"), ["gone@1.0.0", "lib@1.0.0", "lib/x@1.0.0", "x@2.0.0", "y@1.0.0"]);
    assert_eq!(world.locked(&world.fix(&[]).branch()), ["lib@1.0.1", "new@1.0.0", "x@2.0.0", "y@1.1.0"]);
}

#[test]
fn an_override_holds_below_a_copy_that_two_other_overrides_lead_to() {
    let own = app("a@1.0.0 b@1.0.0").with("overrides", json!({"a": {"parent": "^1.1.0"}, "b": {"parent": "^1.1.0"}}));
    let old = ["lib@1.0.0", "parent@1.1.0 lib@1.0.0", "a@1.0.0 parent@1.0.0", "b@1.0.0 parent@1.0.0"];
    let world = World::scenario(&own, &old, &["lib@1.0.1"], "0..1.0.1");
    let branch = world.fix(&[]).branch();
    assert_eq!(world.json_at(&branch, MANIFEST)["overrides"]["lib@1.0.0 || ^1.0.1"], "^1.0.1");
    assert_eq!(objection(&world, &branch, "3"), None);
}

#[test]
fn a_dependency_that_becomes_a_peer_does_not_stay_nested() {
    let old = ["x@1.0.0", "x@2.0.0", "a@1.0.0 x@^2.0.0", "lib@1.0.0 x@^1.0.0"];
    let world = World::scenario(&app("a@^1.0.0 lib@^1.0.0"), &old, &[], "0..1.0.1");
    world.registry.publish([Package::from("lib@1.0.1").with("peerDependencies", json!({"x": "^1.0.0"}))]);
    assert_eq!(objection(&world, &world.fix(&[]).branch(), "3"), None);
}

#[test]
fn what_a_bundle_ships_is_scanned_even_if_nothing_asks_for_it() {
    let world = World::fixed_by(Package::from("lib@1.0.1").bundling("stowaway@1.0.0"));
    assert!(world.locked(&world.fix(&[]).branch()).contains(&"lib/stowaway@1.0.0".to_owned()));
    world.advise(&advisory(2, "stowaway", "0.."));
    world.json(&["vuln-index", "refresh"]).exits(0);
    world.fix(&[]).exits(3).says("stowaway@1.0.0 brings in");
}

#[test]
#[expect(clippy::print_stdout, reason = "with --nocapture, it counts the shapes that are left to npm")]
fn npm_has_no_objection_to_a_generated_projects_fix() {
    let (all, handed_over) = (Cell::new(0), Cell::new(0));
    for_seeds(0..8, |seed| {
        let mut dice = Dice::new(seed);
        let version = dice.pick(&["3", "3", "2", "1"]);
        let world = project(&mut dice, version);
        publish(&world, &mut dice, &NEW, &NEW_RANGES);
        for number in 1..=5 {
            world.advise(&advisory(number, dice.pick(&NAMES), dice.pick(&AFFECTED)));
        }
        let ran = world.json(&[&["remediate"][..], dice.pick(&[&[][..], &["--allow-major"]])].concat());
        let is_ours = !ran.stderr.contains(HANDED_OVER);
        all.update(|count| count + 1);
        handed_over.update(|count| count + usize::from(!is_ours));
        println!("seed {seed}: {}", ran.stderr.lines().find(|line| line.contains(HANDED_OVER)).unwrap_or("laid out"));
        assert!(matches!(ran.code, Some(0 | 3)) || !is_ours, "seed {seed}: {}", ran.stdout);
        let Some(branch) = ran.json["branch"].as_str().filter(|_| is_ours) else { return false };
        assert_eq!(ran.json["test_runs"], 1, "seed {seed}: the first lockfile did not install: {}", ran.stdout);
        if let Some(objection) = objection(&world, branch, version) {
            panic!("seed {seed}: {objection}\nThe fix:\n{}", world.repo.git(&["diff", "HEAD", branch]));
        }
        true
    });
    println!("npm was needed for {} of {} projects", handed_over.get(), all.get());
}
