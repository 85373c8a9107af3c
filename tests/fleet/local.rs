use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn a_rust_project_is_one_of_a_fleet() {
    let rust = crate::cargo::Rust::simple();
    let origin = bare(&rust, "rust.git");
    list(&rust, &[format!("file://{}", origin.path().display())]);
    let ran = fleet(&rust, &["--push", "--cve", "RUSTSEC-2099-0001"]);
    assert_eq!(
        (column(&ran.exits(0).json["repositories"], "status"), references(&origin).len()),
        (vec!["fixed".into()], 2)
    );
}

#[test]
fn it_fixes_only_the_affected_and_pushes_only_their_branches_and_only_once() {
    let world = World::simple();
    let (origin, by_url) = (bare(&world, "origin.git"), bare(&world, "affected.git"));
    world.repo.git(&["clone", "--quiet", "../origin.git", "../checkout"]);
    let checkout = Repo::at(world.path("checkout"));
    checkout.git(&["tag", "--annotate", "--message=Private", "private"]);
    checkout.git(&["config", "push.followTags", "true"]);
    checkout.git(&["config", "remote.origin.mirror", "true"]);
    checkout.write(".git/hooks/pre-push", "#!/bin/sh\ntouch hook-ran; exit 1");
    std::fs::set_permissions(checkout.path().join(".git/hooks/pre-push"), PermissionsExt::from_mode(0o755)).unwrap();
    upgrade(&world);
    bare(&world, "clean.git");
    let url = format!("file://{}", by_url.path().display());
    list(
        &world,
        &[
            "\u{feff}# Ours\r",
            "",
            "\tabsent \r",
            "clean.git  # Billing",
            &url,
            "checkout",
            "./checkout/",
            "file:///absent.git",
        ],
    );

    let scanned = fleet(&world, &["--scan-only", "--cve", CVE]);
    assert_eq!(
        column(&scanned.exits(4).json["repositories"], "status"),
        ["failed", "failed", "affected", "affected", "clean"]
    );
    assert!(entry(&scanned, "absent")["findings_before"].is_null() && !checkout.path().join(".codegenie").exists());

    let ran = fleet(&world, &["--cve", CVE]);
    let branch = entry(&ran, &url)["branch"].as_str().unwrap();
    assert!(ran.stderr.rfind("Scanned").unwrap() < ran.stderr.find("Finished").unwrap());
    assert_eq!([&ran.json["totals"]["findings_before"], &ran.json["totals"]["findings_after"]], [2, 0]);
    assert_eq!(
        [&ran.json["advisories"][0]["repositories_before"], &ran.json["advisories"][0]["repositories_after"]],
        [2, 0]
    );
    assert_eq!(references(&by_url), ["main"]);

    // Nothing is done twice, so the registry is not missed.
    world.registry.fail(503, usize::MAX);
    let again = fleet(&world, &["--cve", CVE, "--push"]);
    for (name, remote) in [(&*url, &by_url), ("checkout", &origin)] {
        assert_eq!(
            (&entry(&again, name)["run_id"], &entry(&again, name)["pushed"]),
            (&entry(&ran, name)["run_id"], &json!(true))
        );
        assert_eq!(references(remote), [branch, "main"]);
        assert_eq!(remote.git(&["rev-parse", "main"]), remote.git(&["rev-parse", &format!("{branch}~")]));
    }
    assert_eq!(checkout.git(&["status", "--short"]), "");

    by_url.git(&["branch", "--delete", "--force", branch]);
    // A commit that leaves the lockfile alone brings no second branch either.
    checkout.commit();
    checkout.git(&["push", "--quiet", "--no-verify", "--no-follow-tags", "../origin.git", "main"]);
    let text: Ran = command(&world, &["run", "list", "--cve", CVE, "--push"]).output().unwrap().into();
    text.exits(4).says("5: 2 failed, 2 fixed, 1 clean").says(&format!("{branch}; pushed"));
    assert_eq!([references(&by_url), references(&origin)], [&["main"][..], &[branch, "main"]]);
}

#[test]
fn a_push_never_forces_and_never_publishes_other_commits() {
    let world = World::simple();
    let origin = bare(&world, "origin.git");
    world.repo.git(&["remote", "add", "origin", "../origin.git"]);
    world.repo.commit();
    world.repo.git(&["push", "--quiet", "origin", "main:purged"]);
    origin.git(&["branch", "--delete", "--force", "purged"]);
    list(&world, &["repo"]);
    let push = |out: &str| entry(&fleet(&world, &["--push", "--out", out]), "repo").clone();
    let refused = push("a");
    assert_eq!(
        (&refused["error"]["error_id"], references(&origin)),
        (&json!("git.unpushed_base"), vec!["main".into()])
    );

    let branch = refused["branch"].as_str().unwrap();
    world.repo.git(&["push", "--quiet", "origin", "main", &format!("main~:refs/heads/{branch}")]);
    assert_eq!(push("a")["error"]["error_id"], "git.branch_taken");
    assert_eq!(origin.git(&["rev-parse", branch]), origin.git(&["rev-parse", "main~"]));

    // Another machine has pushed the same files.
    let twin = world.repo.git(&["commit-tree", &format!("{branch}^{{tree}}"), "-p", "main", "-m", "The same"]);
    world.repo.git(&["push", "--quiet", "origin", &format!("{}:refs/heads/{branch}", twin.trim())]);
    assert_eq!((&push("b")["pushed"], origin.git(&["rev-parse", branch])), (&json!(true), twin));
}

#[test]
fn what_waits_keeps_waiting_and_what_failed_is_tried_again() {
    let world = World::major();
    std::fs::create_dir(world.repo.path().join("web")).unwrap();
    world.repo.git(&["mv", MANIFEST, LOCK, "index.js", "web"]);
    world.repo.commit();
    let remote = bare(&world, "mono.git");
    list(&world, &["mono.git#web"]);
    let run = |code| entry(fleet(&world, &["--cve", CVE, "--push"]).exits(code), "mono.git#web").clone();

    world.registry.fail(403, usize::MAX);
    assert_eq!(run(4)["status"], "failed");
    world.registry.fail(403, 0);
    let waiting = run(7);
    assert_eq!((&run(7)["run_id"], &waiting["reason"]), (&waiting["run_id"], &json!("needs_major")));
    let approve: Vec<_> = waiting["hint"].as_str().unwrap().split(' ').skip(1).collect();
    let branch = world.json(&approve).branch();
    assert_eq!((&run(0)["run_id"], references(&remote)), (&waiting["run_id"], vec![branch, "main".into()]));
}

#[test]
fn what_was_not_checked_or_is_ignored_never_passes_for_clean() {
    let world = World::simple();
    world.repo.write(
        "codegenie.yaml",
        format!("ignore: [{{id: {CVE}, reason: No, expires: 2999-01-01, despite_fix: true}}]"),
    );
    world.repo.commit();
    bare(&world, "ignoring.git");
    world.repo.edit_json(MANIFEST, |it| it["dependencies"]["unlocked"] = "1.0.0".into());
    world.repo.commit();
    list(&world, &["ignoring.git", "repo"]);
    let text: Ran = command(&world, &["run", "list"]).output().unwrap().into();
    text.exits(4).says("it ignores 1 finding").says("1 failed, 1 clean").says("and commit the lockfile");
    assert_eq!(entry(&fleet(&world, &["--scan-only", "--cve", CVE]), "ignoring.git")["status"], "affected");
}

#[test]
fn bad_input_is_refused_before_anything_runs() {
    let world = World::new();
    world.advise(&advisory(1, "lib", "0..1.0.1"));
    fleet(&world, &[]).fails("fleet.list_unreadable");
    list(&world, &["# Nothing"]);
    fleet(&world, &[]).fails("fleet.list_empty");
    list(&world, &["repo", "https://user:hunter2@127.0.0.1:9/a.git"]);
    assert!(!fleet(&world, &[]).fails("fleet.list_malformed").says("line 2").stdout.contains("hunter2"));
    list(&world, &["repo\r# Then nothing would count.\rother"]);
    fleet(&world, &[]).fails("fleet.list_malformed").says("on each line");
    list(&world, &["a".repeat(5000)]);
    fleet(&world, &[]).fails("fleet.list_malformed").says("longer than");
    assert!(!world.path(".codegenie").exists());

    std::os::unix::fs::symlink(world.path("home"), world.repo.path().join("link")).unwrap();
    world.repo.commit();
    bare(&world, "a.git");
    list(&world, &["a.git#link"]);
    fleet(&world, &["--cve", "CVE-2099-0404"]).fails("advisory.unknown");
    assert_eq!(entry(&fleet(&world, &[]), "a.git#link")["error"]["error_id"], "fleet.no_folder");
    fleet(&world, &["--temporal", "127.0.0.1:9", "--env", "TOKEN=1"]).exits(2);

    let lock = std::fs::File::open(world.path(".codegenie/fleet/.lock")).unwrap();
    lock.lock().unwrap();
    fleet(&world, &[]).exits(8);
}

#[test]
fn it_overwrites_no_report_but_its_own() {
    let world = World::simple();
    list(&world, &["repo"]);
    for name in ["report.html", "report.json"] {
        let out = Repo::at(world.path("out"));
        out.write(name, "coverage");
        fleet(&world, &["--scan-only", "--out", "out"]).fails("fleet.foreign_file").says(name);
        assert_eq!(out.read(name), "coverage");
        std::fs::remove_file(out.path().join(name)).unwrap();
    }
    for _ in ["writes", "overwrites"] {
        fleet(&world, &["--scan-only", "--out", "out"]).exits(1);
    }
    fleet(&world, &["--now", "tomorrow"]).exits(2).says("not a time such as");
}
