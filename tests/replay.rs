//! `runs replay`.

use std::sync::atomic::{AtomicUsize, Ordering};

use codegenie_testkit::Server;

use crate::world::*;

fn artifacts(world: &World, replay: &Ran) -> Vec<String> {
    let line =
        |it: &Value| format!("{}{}", it["status"].as_str().unwrap(), if it["synthetic"] == true { "*" } else { "" });
    world.runs("show", replay, &[]).json["artifacts"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn it_derives_the_same_decisions_without_the_registry_or_the_index() {
    let world = World::fixed_by(Package::from("lib@1.0.1").broken());
    world.registry.publish(["lib@2.0.0"]);
    let original = world.fix(&[]);
    let branch = world.runs("approve", original.exits(7), &[]).branch();
    world.repo.git(&["branch", "-D", &branch]);
    std::fs::remove_file(world.path("codegenie/advisories.sqlite")).unwrap();
    world.registry.server.take_requests();

    let (again, skipped) =
        (world.runs("replay", &original, &[]), world.runs("replay", &original, &["--skip-validation"]));
    assert!(world.registry.server.take_requests().is_empty() && world.branches().is_empty());
    assert_eq!([&again.exits(0).json["divergence"], &skipped.exits(0).json["divergence"]], [&Value::Null; 2]);
    assert_eq!(world.moves(again.id()), world.moves(original.id()));
    assert_eq!(artifacts(&world, &again), ["rejected", "rejected", "validated"]);
    assert_eq!(artifacts(&world, &skipped), ["rejected*", "rejected*", "validated*"]);
    assert!(!world.repo.read(&format!(".codegenie/runs/{}/events.jsonl", skipped.id())).contains("TestStageOutcome"));

    assert_eq!(world.statuses(), ["replayed", "replayed", "completed"]);
    for command in ["resume", "replay"] {
        world.runs(command, &again, &[]).fails("run.replayed");
    }
    world.audit().exits(0);
    std::fs::remove_dir_all(world.path("codegenie/cache")).unwrap();
    world.runs("replay", &original, &[]).fails("run.not_replayable").says("--skip-validation");
}

#[test]
fn a_test_that_now_fails_is_a_divergence() {
    let world = World::simple();
    let calls = AtomicUsize::new(0);
    let once = Server::start(move |_| (if calls.fetch_add(1, Ordering::Relaxed) == 0 { 200 } else { 500 }, Vec::new()));
    let original =
        world.fix(&["--forward-port", &once.port.to_string(), "--test-command", &format!("curl -fs {}", once.url())]);
    let replay = world.runs("replay", original.exits(0), &[]);
    let divergence = &replay.exits(1).json["divergence"];
    assert!(divergence["recorded"].as_str().unwrap().contains("\"tests\":true"), "{divergence}");
    assert!(divergence["derived"].as_str().unwrap().contains("\"tests\":false"), "{divergence}");
    assert_eq!((artifacts(&world, &replay), &*world.statuses()[0]), (vec!["rejected*".into()], "replayed"));
    world.text(&["runs", "list"]).says("diverged from");
}

#[test]
fn it_ends_where_an_interrupted_run_did_and_leaves_nothing_validating() {
    let world = World::simple();
    let original = world.fix(&["--copy", "absent.env"]);
    assert_eq!(artifacts(&world, original.fails("copy.unreadable")), ["validating"]);
    assert_eq!(artifacts(&world, world.runs("replay", &original, &["--skip-validation"]).exits(0)), ["rejected*"]);
}
