//! `remediate` without `--cve`.

use std::sync::atomic::{AtomicUsize, Ordering};

use codegenie_testkit::{Fault, Server};

use crate::world::*;

/// The direct dependencies `p0`, `p1`..., each vulnerable at 1.0.0 and fixed in the 1.0.1 that `fix` makes.
fn many(count: u32, fix: impl Fn(u32, Package) -> Package) -> World {
    let world = World::new();
    let specs = |version: &str| (0..count).map(|n| format!("p{n}@{version}")).collect::<Vec<_>>();
    world.registry.publish(specs("1.0.0").iter().map(String::as_str));
    world.lock(&app(&specs("^1.0.0").join(" ")));
    world.registry.publish((0..).zip(specs("1.0.1")).map(|(n, spec)| fix(n, Package::from(&*spec))));
    (0..count).for_each(|n| world.advise(&advisory(n, &format!("p{n}"), "0..1.0.1")));
    world
}

fn all(world: &World, flags: &[&str]) -> Ran {
    world.json(&[&["remediate"], flags].concat())
}

/// Each remaining finding as `package reason`.
fn remaining(ran: &Ran) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", it["package"].as_str().unwrap(), it["reason"].as_str().unwrap());
    ran.json["remaining"].as_array().unwrap().iter().map(line).collect()
}

/// The branch's subjects, oldest first, after checking that `npm ci` takes each commit.
fn commits(world: &World, branch: &str) -> Vec<String> {
    let log = world.repo.git(&["log", "--reverse", "--format=%H %s", &format!("HEAD..{branch}")]);
    let check = |line: &str| {
        let (commit, subject) = line.split_once(' ').unwrap();
        world.repo.git(&["worktree", "add", "--quiet", "--detach", world.path(commit).to_str().unwrap(), commit]);
        world.npm(&world.path(commit), &["ci"]);
        world.npm(&world.path(commit), &["ls", "--all"]);
        subject.to_owned()
    };
    log.lines().map(check).collect()
}

#[test]
fn a_set_that_passes_is_tested_once_and_has_a_consistent_commit_for_each_package() {
    for version in ["1", "2", "3"] {
        let world = World::new();
        world.registry.publish([
            "shared@1.0.0",
            "a@1.0.0 shared@^1.0.0",
            "b@1.0.0 shared@^1.0.0",
            "held@1.0.0",
            "holder@1.0.0 held@1.0.0",
        ]);
        world.write(".", &app("a@1.0.0 b@^1.0.0 holder@^1.0.0"));
        world.relock(&["--lockfile-version", version]);
        world.registry.publish(["shared@2.0.0", "a@1.0.1 shared@^2.0.0", "b@1.0.1 shared@^2.0.0", "held@1.0.1"]);
        for (number, package) in (1..).zip(["a", "b", "held"]) {
            world.advise(&advisory(number, package, "0..1.0.1"));
        }
        let ran = all(&world, &[]);
        assert!(ran.branch().starts_with("codegenie/fixes-") && ran.json["test_runs"] == 1);
        assert_eq!(ran.fixed(), ["a 1.0.0 1.0.1 range", "b 1.0.0 1.0.1 lockfile", "held 1.0.0 1.0.1 override"]);
        assert_eq!(
            commits(&world, &ran.branch()),
            ["Upgrade a to 1.0.1", "Upgrade b to 1.0.1", "Upgrade held to 1.0.1"]
        );
        let message = world.repo.git(&["log", "-1", &ran.branch()]);
        assert!(message.contains("holder@1.0.0 does not allow it, so it can go once holder does"), "{message}");

        assert_eq!(all(&world, &[]).branch(), ran.branch());
        world.repo.git(&["merge", "--quiet", &ran.branch()]);
        all(&world, &[]).stops(0, "not_affected");
    }
}

#[test]
fn a_culprit_that_the_failure_names_takes_no_halving() {
    let world = many(16, |n, fix| if n == 5 { fix.broken() } else { fix });
    let ran = all(&world, &[]);
    assert_eq!((ran.exits(0).fixed().len(), remaining(&ran)), (15, vec!["p5 breaks_tests".to_owned()]));
    assert!(ran.json["remaining"][0]["detail"].as_str().unwrap().contains("this version is broken"));
    // All of them, the unchanged project, all but the suspect, all again, and the clean install.
    assert_eq!(ran.json["test_runs"], 5);
    assert_eq!((world.moves(ran.id()), ran.risk()), ("plan_ready patch_applied completed".into(), "LOW".into()));
    assert!(world.locked(&ran.branch()).contains(&"p5@1.0.0".to_owned()));

    let log = ran.file("events.jsonl");
    let installs: Vec<_> = log.lines().filter(|line| line.contains("\"InstallStageOutcome\"")).collect();
    assert!(installs[2].contains("an incremental install") && installs.last().unwrap().contains("a clean install"));
}

#[test]
fn one_that_it_does_not_name_is_found_among_sixteen_within_nine_test_runs() {
    let world = many(16, |n, fix| if n == 5 { fix.file("index.js", "process.exitCode = 1") } else { fix });
    let ran = all(&world, &[]);
    assert_eq!(remaining(ran.exits(0)), ["p5 breaks_tests"]);
    assert!(ran.json["test_runs"].as_u64().unwrap() <= 9, "{}", ran.json["test_runs"]);
}

#[test]
fn several_culprits_and_a_pair_that_fails_only_together() {
    let clash = "if (require('p1/package.json').version === '1.0.1') throw new Error('not with p1')";
    let world = many(5, |n, fix| match n {
        0 => fix.broken(),
        3 => fix.file("index.js", clash),
        _ => fix,
    });
    let ran = all(&world, &[]);
    assert_eq!(remaining(ran.exits(0)), ["p0 breaks_tests", "p3 breaks_tests"]);
}

#[test]
fn a_culprit_gets_its_next_candidates_within_the_budget() {
    let world = many(2, |n, fix| if n == 0 { fix.broken() } else { fix });
    world.registry.publish(["p0@1.1.0"]);
    assert_eq!(all(&world, &[]).fixed(), ["p0 1.0.0 1.1.0 lockfile", "p1 1.0.0 1.0.1 lockfile"]);
    assert_eq!(remaining(&all(&world, &["--max-retries", "0"])), ["p0 breaks_tests"]);
    let spent = all(&world, &["--max-test-runs", "1"]);
    assert_eq!(remaining(spent.stops(1, "validation_failed")), ["p0 budget_spent", "p1 budget_spent"]);
}

#[test]
fn a_version_that_clears_fewer_advisories_is_the_fallback() {
    let world = many(1, |_, fix| fix);
    world.registry.publish([Package::from("p0@1.0.2").broken()]);
    world.advise(&advisory(7, "p0", "0..1.0.2"));
    let ran = all(&world, &[]);
    assert_eq!(
        (ran.fixed(), remaining(&ran)),
        (vec!["p0 1.0.0 1.0.1 lockfile".to_owned()], vec!["p0 breaks_tests".to_owned()])
    );
}

#[test]
fn many_refusals_cost_few_updates_and_no_other_fix() {
    let world = many(30, |_, fix| fix);
    // The last by name is p9.
    (0..30).filter(|n| *n != 9).for_each(|n| world.repo.write(&format!("patches/p{n}+1.0.0.patch"), ""));
    world.repo.commit();
    let ran = all(&world, &[]);
    assert_eq!(ran.exits(0).fixed(), ["p9 1.0.0 1.0.1 lockfile"]);
    assert!(ran.stderr.contains("(update 50)") && !ran.stderr.contains("(update 62)"), "{}", ran.stderr);
    for left in ran.json["remaining"].as_array().unwrap() {
        let own_patch = format!("patches/{}+1.0.0.patch", left["package"].as_str().unwrap());
        assert!(left["detail"].as_str().unwrap().contains(&own_patch), "{left}");
    }
}

#[test]
fn a_flaky_test_is_reported_and_blames_nothing() {
    let world = many(2, |_, fix| fix);
    let calls = AtomicUsize::new(0);
    let coin = Server::start(move |_| (if calls.fetch_add(1, Ordering::Relaxed) == 0 { 500 } else { 200 }, Vec::new()));
    let ran =
        all(&world, &["--forward-port", &coin.port.to_string(), "--test-command", &format!("curl -fs {}", coin.url())]);
    assert_eq!((ran.says("the tests are flaky").fixed().len(), &ran.json["flaky"]), (2, &json!(true)));
}

#[test]
fn each_remaining_finding_has_its_reason_and_majors_need_the_flag() {
    let world = World::new();
    world.registry.publish(["easy@1.0.0", "fresh@1.0.0", "major@1.0.0", "nasty@1.0.0", "nofix@1.0.0", "peered@1.0.0"]);
    world.registry.publish([Package::from("plugin@1.0.0").with("peerDependencies", json!({"peered": "1.0.0"}))]);
    world.lock(&app("easy@^1.0.0 fresh@^1.0.0 major@^1.0.0 nasty@^1.0.0 nofix@^1.0.0 peered@^1.0.0 plugin@^1.0.0"));
    let [easy, fresh, major, nasty, peered] =
        ["easy@1.0.1", "fresh@1.0.1", "major@2.0.0", "nasty@2.0.0", "peered@1.0.1"].map(Package::from);
    world.registry.publish([easy, fresh.hours_old(1), major, nasty.broken(), peered]);
    for (number, package) in (1..).zip(["easy", "fresh", "major", "nasty", "peered"]) {
        world.advise(&advisory(number, package, "0..1.0.1"));
    }
    world.advise(&advisory(9, "nofix", "0.."));

    let ran = all(&world, &[]);
    ran.says("becomes eligible on").says("--allow-major tries it").says("plugin@1.0.0 requires peered 1.0.0 as a peer");
    let stuck = ["nofix no_fix_published", "peered fix_blocked"];
    assert_eq!(remaining(&ran), [&["fresh too_fresh", "major needs_major", "nasty needs_major"][..], &stuck].concat());
    assert_eq!(
        remaining(&all(&world, &["--allow-major"])),
        [&["fresh too_fresh", "nasty breaks_tests"][..], &stuck].concat()
    );

    let narrowed = all(&world, &["--cve", "CVE-2099-0002", "--cve", "CVE-2099-0009"]);
    assert_eq!(remaining(narrowed.stops(3, "fix_blocked")), ["fresh too_fresh", "nofix no_fix_published"]);
}

#[test]
fn no_override_is_written_for_a_parent_that_another_fix_replaces() {
    let world = World::scenario(
        &app("top@^1.0.0"),
        &["lib@1.0.0", "mid@1.0.0 lib@1.0.0", "top@1.0.0 mid@1.0.0"],
        &[],
        "0..1.0.1",
    );
    world.registry.publish(["lib@1.0.1", "other@1.0.0 lib@1.0.0", "top@1.0.1 other@1.0.0"]);
    world.advise(&advisory(2, "top", "0..1.0.1"));
    let branch = all(&world, &[]).branch();
    assert_eq!(world.json_at(&branch, MANIFEST)["overrides"], json!({"other": {"lib": "^1.0.1"}}));
}

#[test]
fn it_says_which_packages_the_tests_loaded_whatever_their_loader() {
    let world = many(3, |_, fix| fix);
    // Like jest, this reads and evaluates a module itself. It only resolves the third.
    let test = "require('p0'); new (require('vm').Script)(require('fs').readFileSync(require.resolve('p1'), 'utf8')); require.resolve('p2')";
    world.repo.write("index.js", test);
    world.repo.commit();
    let ran = all(&world, &[]);
    let loaded: Vec<_> =
        ran.exits(0).json["changed_packages"].as_array().unwrap().iter().map(|it| it["loaded"] == true).collect();
    assert_eq!(loaded, [true, true, false]);
    assert!(ran.file("summary.md").contains("did **not** load, and so say nothing about, `p2@1.0.1`"));
}

#[test]
fn a_dry_run_shows_the_diff_and_runs_nothing() {
    let world = many(2, |_, fix| fix.broken());
    let ran = all(&world, &["--dry-run"]);
    assert_eq!(
        [&ran.exits(0).json["kind"], &ran.json["passed"], &ran.json["test_runs"]],
        [&json!("planned"), &json!(false), &json!(0)]
    );
    assert!(ran.fixed().is_empty() && world.branches().is_empty());
    world
        .text(&["remediate", "--dry-run"])
        .says("Dry run, untested: would fix 2 of 2 findings")
        .says("+      \"version\": \"1.0.1\"");
}

#[test]
fn filters_and_ignores_narrow_the_run() {
    let world = many(3, |_, fix| fix);
    let mut low = advisory(1, "p1", "0..1.0.1");
    low["database_specific"]["severity"] = "LOW".into();
    world.advise(&low);
    world.repo.write(
        "codegenie.yaml",
        "ignore:\n- {id: CVE-2099-0002, reason: unreachable, expires: 2999-01-01, despite_fix: true}",
    );
    world.repo.commit();
    let ran = all(&world, &["--min-severity", "high"]);
    assert_eq!(
        (ran.fixed(), &ran.json["ignored"][0]["package"]),
        (vec!["p0 1.0.0 1.0.1 lockfile".to_owned()], &json!("p2"))
    );
}

#[test]
fn an_ancestor_that_only_made_way_is_no_branch() {
    let world = World::scenario(
        &app("parent@^1.0.0"),
        &["lib@1.0.0", "parent@1.0.0 lib@1.0.0"],
        &["parent@1.0.1 lib@^1.0.0"],
        "0..1.0.1",
    );
    world.registry.publish([Package::from("lib@1.0.1").broken()]);
    assert_eq!(remaining(all(&world, &[]).stops(1, "validation_failed")), ["lib breaks_tests"]);
}

#[test]
fn nor_does_it_stay_beside_another_fix() {
    let old = ["lib@1.0.0", "parent@1.0.0 lib@1.0.0", "other@1.0.0"];
    let world = World::scenario(
        &app("parent@1.0.0 other@^1.0.0"),
        &old,
        &["parent@1.0.1 lib@^1.0.0", "other@1.0.1"],
        "0..1.0.1",
    );
    world.registry.publish([Package::from("lib@1.0.1").broken()]);
    world.advise(&advisory(2, "other", "0..1.0.1"));
    let ran = all(&world, &[]);
    assert_eq!(remaining(&ran), ["lib breaks_tests"]);
    assert_eq!(world.locked(&ran.branch()), ["lib@1.0.0", "other@1.0.1", "parent@1.0.0"]);
    assert_eq!(world.changed_files(&ran.branch()), [LOCK]);
}

/// `owner` 1.0.1 drops `lib`, which has three advisories, and takes `helper`, which has this one.
fn trade(new_owner: Package, on_helper: &Value) -> World {
    let world =
        World::scenario(&app("owner@^1.0.0"), &["lib@1.0.0", "owner@1.0.0 lib@1.0.0"], &["helper@1.0.0"], "0..");
    world.registry.publish([new_owner]);
    (2..=3).for_each(|number| world.advise(&advisory(number, "lib", "0..")));
    world.advise(on_helper);
    world
}

#[test]
fn a_trade_is_shown_and_made_only_if_a_person_accepts_it() {
    let (on_helper, owner) = (advisory(9, "helper", "0.."), Package::from("owner@1.0.1 helper@^1.0.0"));
    let id = on_helper["id"].as_str().unwrap();
    for owner in [owner.clone(), owner.bundling("helper@1.0.0")] {
        let world = trade(owner, &on_helper);
        let shown = all(&world, &["--approval", "yolo"]);
        assert_eq!((remaining(&shown), world.branches()), (vec!["lib needs_approval".to_owned(); 3], vec![]));
        shown.says(&format!(
            "owner@1.0.1 would remove 3 findings and bring in 1 (in helper); to try that trade, add --accept {id}"
        ));

        let made = all(&world, &["--accept", id]);
        assert_eq!((made.fixed().len(), column(&made.json["accepted"], "id")), (3, vec![id.to_owned()]));
        assert!(world.repo.git(&["log", "-1", &made.branch()]).contains(&format!("- {id} in helper")));
        assert!(made.file("summary.md").contains("as was accepted"));
    }
}

#[test]
fn a_trade_that_the_registry_withholds_costs_no_other_fix() {
    let world =
        trade(Package::from("owner@1.0.1 helper@^1.0.0").bundling("helper@1.0.0"), &advisory(9, "helper", "0.."));
    world.registry.publish(["other@1.0.0"]);
    world.lock(&app("owner@^1.0.0 other@^1.0.0"));
    world.registry.publish(["other@1.0.1"]);
    world.advise(&advisory(4, "other", "0..1.0.1"));
    world.registry.spoil("owner/-/owner-1.0.1.tgz", Fault::Replies(404, Vec::new()));
    assert_eq!(all(&world, &[]).exits(0).fixed(), ["other 1.0.0 1.0.1 lockfile"]);
}

#[test]
fn malware_is_no_trade() {
    let mut on_helper = advisory(9, "helper", "0..");
    on_helper["id"] = "MAL-2099-9".into();
    let world = trade(Package::from("owner@1.0.1 helper@^1.0.0"), &on_helper);
    let ran = all(&world, &["--accept", "MAL-2099-9"]);
    assert!(world.branches().is_empty() && !ran.exits(3).stdout.contains("--accept"), "{}", ran.stdout);
}

#[test]
fn omit_dev_leaves_the_same_copy_out_as_scan_does() {
    let project = app("lib@^2.0.0").with("devDependencies", json!({"tool": "1.0.0"}));
    let world =
        World::scenario(&project, &["lib@1.0.0", "lib@2.0.0", "tool@1.0.0 lib@^1.0.0"], &["lib@2.0.1"], "0..2.0.1");
    world.advise(&advisory(2, "absent", "0.."));
    let ran = all(&world, &["--omit-dev", "--cve", CVE, "--cve", "CVE-2099-0002"]);
    assert_eq!((ran.fixed(), remaining(&ran)), (vec!["lib 2.0.0 2.0.1 lockfile".to_owned()], vec![]));
    ran.says("CVE-2099-0002 affects no locked package");
}
