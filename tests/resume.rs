//! `runs resume` after a fault, and the timeouts of stages.

use crate::world::*;

/// A run that failed for want of the registry.
fn interrupted(world: &World, flags: &[&str]) -> Ran {
    world.registry.fail(401, usize::MAX);
    let ran = world.fix(flags);
    world.registry.fail(401, 0);
    assert_eq!(ran.fails("registry.unauthorized").json["resumable"], true);
    ran
}

#[test]
fn a_passing_fault_leaves_the_run_resumable_at_its_own_commit_and_with_its_own_flags() {
    let world = World::major();
    let ran = interrupted(
        &world,
        &["--allow-major", "--env", "TOKEN=not-for-the-record", "--test-command", "test -n \"$TOKEN\""],
    );
    assert_eq!(world.statuses(), ["interrupted"]);
    let base = world.repo.git(&["rev-parse", "HEAD"]);
    world.repo.write("README.md", "HEAD moves on");
    world.repo.commit();

    world.runs("approve", &ran, &[]).fails("run.not_waiting").says("runs resume");
    world.runs("resume", &ran, &[]).fails("env.unset").says("--env TOKEN");
    let done = world.runs("resume", &ran, &["--env", "TOKEN=not-for-the-record"]);
    assert_eq!((world.repo.git(&["rev-parse", &format!("{}^", done.branch())]), done.id()), (base, ran.id()));
    assert!(!done.file("events.jsonl").contains("not-for-the-record"));
    world
        .text(&["runs", "show", ran.id()])
        .says("plan failed: the registry")
        .says("taken up again")
        .says("→ completed");
    world.audit().exits(0);
}

#[test]
fn a_new_plan_reuses_the_tests_of_the_same_files_and_not_the_yes_to_another_patch() {
    let world = World::fixed_by(Package::from("lib@1.0.1").broken());
    let waiting = world.fix(&[]);
    assert_eq!(waiting.exits(1).json["test_runs"], 3, "the fix twice, and the unchanged project");
    world.registry.publish([Package::from("lib@1.0.2").broken()]);
    let mut widened = advisory(1, "lib", "0..1.0.2");
    widened["modified"] = "2024-02-01T00:00:00Z".into();
    world.advise(&widened);
    world.json(&["vuln-index", "refresh"]).exits(0);

    let again = world.runs("approve", &waiting, &[]);
    assert_eq!(again.exits(1).says("an earlier plan was given up").json["test_runs"], 5, "only the new fix");
    assert_eq!(world.branches(), [""; 0]);
    assert_eq!(world.runs("approve", &waiting, &[]).fixed(), ["lib 1.0.0 1.0.2 lockfile"]);
    world.audit().exits(0);
}

#[test]
fn a_lasting_fault_or_nothing_to_do_ends_the_run_before_any_move() {
    let world = World::scenario(&app("lib@^1.0.0"), &["lib@1.0.0"], &[], "0..");
    let (stuck, unknown) = (world.fix(&[]), world.json(&["remediate", "--cve", "CVE-2099-9999"]));
    assert_eq!(world.statuses(), ["failed", "completed"]);
    world.text(&["runs", "list"]).says("CVE-2099-0001: no_fix_published");
    assert_eq!(world.moves(stuck.id()) + &world.moves(unknown.id()), "");
    world.runs("resume", &stuck, &[]).stops(3, "no_fix_published");
    world.runs("resume", &unknown, &[]).fails("advisory.unknown");
    world.json(&["runs", "resume", "01ARZ3NDEKTSV4RRFFQ69G5FAV"]).fails("run.unknown");
    world.json(&["runs", "show", "../x"]).fails("run.malformed_id");
}

#[test]
fn a_torn_last_line_is_mended_and_a_broken_chain_is_refused() {
    let world = World::major();
    let waiting = world.fix(&[]);
    let [ledger, own] = ["ledger", "events"].map(|name| format!(".codegenie/runs/{}/{name}.jsonl", waiting.id()));
    let good = world.repo.read(&ledger);

    let patch = format!(".codegenie/runs/{}/change.patch", waiting.id());
    let as_written = world.repo.read(&patch);
    world.repo.write(&patch, as_written.replace("2.0.0", "1.0.1"));
    world.runs("approve", &waiting, &[]).stops(4, "checkpoint_integrity").says("change.patch");
    world.repo.write(&patch, as_written);

    let forged = good.replace("\"risk\"", "\"baseline_failing\"");
    world.repo.write(&ledger, &forged);
    for command in ["resume", "approve"] {
        world
            .runs(command, &waiting, &[])
            .fails("escalate.audit_chain_corrupted")
            .stops(4, "checkpoint_integrity")
            .says("line 3");
    }
    assert_eq!((world.statuses(), world.repo.read(&ledger)), (vec!["failed".into()], forged));

    world.repo.write(&ledger, &good[..good.len() - 40]);
    for stream in [&own, ".codegenie/events.jsonl"] {
        world.repo.write(stream, &(world.repo.read(stream) + "{\"event\":\"Run"));
    }
    world.audit().exits(4).says("is cut short").says("runs resume");
    world.runs("resume", &waiting, &[]).exits(7);
    assert_eq!(world.repo.read(&ledger), good);
    world.audit().exits(0);
}

#[test]
fn a_run_whose_base_commit_is_gone_can_only_be_rejected() {
    let world = World::major();
    let waiting = world.fix(&[]);
    world.repo.git(&["commit", "--quiet", "--amend", "-m", "Rewritten"]);
    world.runs("approve", &waiting, &[]).fails("git.base_gone");
    assert_eq!(world.statuses(), ["waiting"]);
    world.runs("reject", &waiting, &[]).exits(0);
}

#[test]
fn a_candidate_past_its_timeout_is_killed_and_the_next_is_tried() {
    let world = World::fixed_by(Package::from("lib@1.0.1").file("index.js", "setInterval(() => {}, 1000)"));
    world.registry.publish(["lib@1.1.0"]);
    world.configure("stages:\n  validate: {timeout_seconds: 12}\n  valdate: {max_retries: 1}");
    let ran = world.fix(&[]);
    assert_eq!(
        (ran.exits(0).fixed(), ran.risk()),
        (vec!["lib 1.0.0 1.1.0 lockfile".into()], "MEDIUM earlier_errors recent_timeout".into())
    );
    assert!(ran.says("`stages.valdate` is not a setting").file("events.jsonl").contains("StageTimedOut"));
    assert_eq!(ran.json["attempts"][0]["failing"][0]["reason"], "timed_out");
}

#[test]
fn another_stage_past_its_timeout_is_retried_and_then_left_resumable() {
    let world = World::simple();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    world.set("npm_config_registry", &format!("http://{}/", silent.local_addr().unwrap()));
    world.configure("stages:\n  plan: {timeout_seconds: 1, max_retries: 1}");
    let ran = world.fix(&[]);
    let recorded = events(&ran.fails("stage.timed_out").file("events.jsonl"));
    assert_eq!(["StageTimedOut", "BundleBuilt"].map(|name| recorded.iter().filter(|it| *it == name).count()), [2, 1]);

    world.set("npm_config_registry", &world.registry.url());
    world.configure("");
    assert_eq!(world.runs("resume", &ran, &[]).exits(0).risk(), "MEDIUM recent_timeout");
}
