//! What a run prints and leaves behind.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::world::*;

#[test]
fn a_good_run_has_its_events_in_order_and_a_report_that_matches_its_json() {
    let world = World::simple();
    let ran = world.fix(&[]);
    let expected = "PluginsLoaded PluginResolved BundleBuilt RecipeMatched RecipeApplied InstallStageOutcome \
                    TestStageOutcome StageOutcome GitHooksDisabledForRun LocalBranchWritten";
    let mut own = events(&ran.exits(0).file("events.jsonl"));
    own.retain(|event| expected.split(' ').any(|it| it == event));
    assert_eq!(own.join(" "), expected);
    assert_eq!((world.moves(ran.id()), ran.risk()), ("plan_ready patch_applied completed".into(), "LOW".into()));
    assert_eq!(events(&world.repo.read(".codegenie/events.jsonl")), ["WorkflowStarted", "WorkflowCompleted"]);
    assert_eq!(serde_yaml::from_str::<Value>(&ran.file("remediation-report.yaml")).unwrap(), ran.json);

    let contract = json!({
        "schema_version": 1, "kind": "validated", "passed": true, "failing": [], "confidence": "high", "reason": null,
        "test_runs": 1, "remaining": [],
    });
    for (key, value) in contract.as_object().unwrap() {
        assert_eq!(ran.json.get(key), Some(value), "{key}");
    }
    assert_eq!(
        (&ran.json["fixed"][0]["id"], &ran.json["fixed"][0]["aliases"]),
        (&json!("GHSA-test-0000-0001"), &json!([CVE]))
    );
    assert_eq!(ran.file("change.patch"), world.repo.git(&["diff", "--abbrev=7", "HEAD", &ran.branch()]));
}

#[test]
fn the_terminal_gets_a_few_lines() {
    let world =
        World::scenario(&app("parent@^1.0.0"), &["lib@1.0.0", "parent@1.0.0 lib@^1.0.0"], &["lib@1.0.1"], "0..1.0.1");
    let ran = world.text(&["remediate", "--cve", CVE]);
    let run =
        std::fs::read_dir(world.repo.path().join(".codegenie/runs")).unwrap().next().unwrap().unwrap().file_name();
    let expected = "\
Fixed
  lib 1.0.0 → 1.0.1  CVE-2099-0001 (high) A made-up fault in lib
    through parent@1.0.0 > lib@1.0.0
Changed
  lock lib 1.0.0 → 1.0.1
Checked
  ok     install         a clean install of 2 packages succeeded
  ok     tests           `npm test` passed
  ok     lockfile_policy 1 lock entry changed, none unrelated, from no new host
  ok     vuln_removed    gone from the lockfile and from the installed files
  ok     cve_delta       no other advisory came in
  the tests loaded lib

Branch  BRANCH
Report  .codegenie/runs/RUN/summary.md
Next    git diff HEAD...BRANCH
";
    assert_eq!(
        ran.exits(0).stdout.replace(&world.branches()[0], "BRANCH").replace(run.to_str().unwrap(), "RUN"),
        expected
    );
}

#[test]
fn hostile_text_stays_text() {
    const HOSTILE: &str =
        "\u{1b}]0;title\u{7}\u{202e} <img src=x> [link](https://x.test) @everyone [skip ci] ``` |\nSigned-off-by: x";
    let world = World::scenario(&app("lib@^1.0.0"), &["lib@1.0.0"], &[], "0..1.0.1");
    let mut record = advisory(1, "lib", "0..1.0.1");
    record["summary"] = HOSTILE.into();
    world.advise(&record);
    let noisy =
        Package::from("lib@1.0.1").file("index.js", &format!("console.log({}); process.exit(1)", json!(HOSTILE)));
    world.registry.publish([noisy.with("deprecated", HOSTILE)]);
    world.set("CLICOLOR_FORCE", "1");
    let on_terminal = || {
        let ran = world.text(&["remediate", "--cve", CVE]);
        assert!(
            !ran.stdout.contains("\u{1b}]")
                && !ran.stdout.contains(['\u{7}', '\u{202e}'])
                && !ran.stdout.contains("\nSigned")
        );
        ran.says("<img src=x>").code
    };
    assert_eq!(on_terminal(), Some(1));
    world.registry.publish([Package::from("lib@1.1.0").with("deprecated", HOSTILE)]);
    assert_eq!(on_terminal(), Some(0));

    let ran = world.fix(&[]);
    let summary = ran.file("summary.md");
    let [before, log, after] = summary.split("````").collect::<Vec<_>>()[..] else { panic!("{summary}") };
    assert!(log.contains("<img src=x>") && !summary.contains('\u{1b}'));
    for markup in [" <img", " [link]", "https://x.test", "@everyone", "\nSigned"] {
        assert!(!before.contains(markup) && !after.contains(markup), "{markup}: {summary}");
    }
    let message = world.repo.git(&["log", "-1", "--format=%B", &ran.branch()]);
    assert!(
        message.starts_with("Fix CVE-2099-0001 in lib\n")
            && !message.contains("skip ci")
            && !message.contains("Signed")
    );
}

/// A run whose tests have started, and will not end.
fn stuck_run(world: &World, marker: &str) -> Child {
    let flags = ["remediate", "--cve", CVE, "--format", "json", "--test-command", &format!("sleep 600; : {marker}")];
    let mut child = world.codegenie(&flags).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(child.stderr.as_mut().unwrap()).lines().any(|line| line.unwrap().starts_with("Testing")));
    wait_for(|| jailed(marker));
    child
}

fn jailed(marker: &str) -> bool {
    let command_lines =
        std::fs::read_dir("/proc").unwrap().filter_map(|entry| std::fs::read(entry.ok()?.path().join("cmdline")).ok());
    command_lines
        .map(|line| String::from_utf8_lossy(&line).into_owned())
        .any(|line| line.starts_with("/bin/sh") && line.contains(marker))
}

#[test]
fn a_second_run_at_once_exits_8_and_ctrl_c_leaves_a_report() {
    let world = World::simple();
    let marker = world.path("marker").display().to_string();
    let first = stuck_run(&world, &marker);
    assert_eq!(world.fix(&[]).exits(8).json["error"]["error_id"], "run.locked");
    assert_eq!(world.statuses(), ["running"]);
    world.audit().exits(0).says("is running, and was not checked");

    kill(Pid::from_raw(first.id().cast_signed()), Signal::SIGINT).unwrap();
    let ran = Ran::from(first.wait_with_output().unwrap());
    assert!(ran.exits(130).file("remediation-report.yaml").contains("orchestrator.interrupted"));
    assert!(events(&ran.file("events.jsonl")).join(" ").contains("InstallStageOutcome StageFailed"));
    assert_eq!((world.statuses(), &ran.json["resumable"]), (vec!["interrupted".into()], &json!(true)));
    assert_eq!(events(&world.repo.read(".codegenie/events.jsonl")), ["WorkflowStarted", "WorkflowCompleted"]);
    assert!(!jailed(&marker) && world.branches().is_empty());
}

#[test]
fn a_killed_run_takes_its_jail_along_and_frees_the_lock() {
    let world = World::simple();
    let marker = world.path("marker").display().to_string();
    let mut run = stuck_run(&world, &marker);
    run.kill().unwrap();
    run.wait().unwrap();
    wait_for(|| !jailed(&marker));
    world.fix(&[]).exits(0);
}

#[test]
fn a_broken_chain_stops_the_next_run() {
    let world = World::scenario(&app("lib@^1.0.0"), &["lib@1.0.0"], &[], "0..");
    world.fix(&[]).exits(3);
    let forged = world.repo.read(".codegenie/events.jsonl").replace("not_applicable", "validated");
    world.repo.write(".codegenie/events.jsonl", &forged);
    let ran = world.fix(&[]);
    assert_eq!(
        events(&ran.fails("escalate.audit_chain_corrupted").says("line 2").file("events.jsonl"))[1],
        "StageFailed"
    );
    assert_eq!(world.repo.read(".codegenie/events.jsonl"), forged);
}
