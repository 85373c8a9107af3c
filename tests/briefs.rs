//! What a run leaves for somebody else when an upgrade breaks the project.

use crate::world::*;

/// The text of the only one.
pub(crate) fn brief(ran: &Ran) -> String {
    let [path] = &column(&ran.json["briefs"], "path")[..] else { panic!("{}", ran.stdout) };
    std::fs::read_to_string(path).unwrap()
}

/// Runs the brief's commands in `folder`, with `edit` where it says to edit.
pub(crate) fn follow(world: &World, brief: &str, folder: &str, edit: &str) -> Ran {
    let steps = brief.split("```text\n").nth(1).unwrap().split("```").next().unwrap();
    let steps =
        steps.replace("# Edit", &format!("{edit} #")).replace("codegenie check", &format!("{} check", binary()));
    world.command("sh").args(["-ec", &steps]).current_dir(world.repo.path().join(folder)).output().unwrap().into()
}

#[test]
fn a_brief_has_all_that_it_takes_to_a_passing_check() {
    let world = World::renaming();
    let ran = world.fix(&["--test-command", "node 'index.js'"]);
    let brief = brief(ran.stops(1, "validation_failed"));
    let parts = [
        "# Adapt the project to `lib` 1.0.1",
        "from 1.0.0 to 1.0.1 removes GHSA-",
        r"--test-command 'node '\''index.js'\'''",
        "TypeError: lib.old is not a function",
        "### `src/use.js`, lines 1, 2\n\n```text\nconst lib = require('lib');",
        "### `index.js`, line 1 (part of the check",
        "See renamed.",
    ];
    assert!(parts.map(|part| brief.find(part).expect(&brief)).is_sorted() && !brief.contains("Ancient"), "{brief}");
    assert!(!brief.contains(world.repo.path().to_str().unwrap()));
    follow(&world, &brief, ".", "sed -i s/old/renamed/ src/use.js").exits(0).says("lib 1.0.0");
    world.audit().exits(0);
}

#[test]
fn each_culprit_gets_one_that_outlives_an_approval_and_names_no_secret() {
    let world = World::renaming();
    world.registry.publish(["easy@1.0.0"]);
    world.repo.edit_json(MANIFEST, |it| it["dependencies"] = json!({"easy": "^1.0.0", "lib": "1.0.0"}));
    world.repo.write("src/secrets.js", "require('lib'); exports.key = 'hush-hush-hush'\n");
    world.relock(&[]);
    world.registry.publish(["easy@1.0.1"]);
    world.advise(&advisory(2, "easy", "0..1.0.1"));

    let flags = ["--approval", "prompt", "--test-command", "cat src/secrets.js; node index.js"];
    let mut ran = world.json(&[&["remediate"], &flags[..]].concat());
    while ran.code == Some(7) {
        ran = world.runs("approve", &ran, &[]);
    }
    assert_eq!(column(&ran.exits(0).json["remaining"], "reason"), ["breaks_tests"]);
    assert!(brief(&ran).contains("lib.old is not a function") && !brief(&ran).contains("hush"));
    assert_eq!(world.runs("replay", &ran, &[]).exits(0).json["divergence"], Value::Null);
}

#[test]
fn the_patch_applies_from_a_project_below_the_root() {
    let world = World::renaming();
    world.repo.git(&["rm", "--quiet", "--cached", "-r", "."]);
    world.command("sh").args(["-c", "mkdir web && mv src *.js* web"]).status().unwrap();
    world.repo.commit();
    let ran = world.text(&["remediate", "web"]);
    ran.exits(1).says("Brief   web/.codegenie/runs/");
    let brief = world.repo.read(ran.stdout.split("Brief   ").nth(1).unwrap().lines().next().unwrap());
    follow(&world, &brief, "web", "true").exits(1).says("lib.old is not a function");
}

#[test]
fn an_upgrade_that_was_repaired_needs_none() {
    let (world, model) = (World::renaming(), Model::scripted([Step::edit("src/use.js", "old", "renamed")]));
    world.employ(&model);
    assert_eq!(world.fix(&["--repair"]).stops(7, "needs_approval").json["briefs"], json!([]));
}
