//! What is published, and what is left alone.

use codegenie_testkit::Dialect;

use super::{action, advance, host, nightly};
use crate::world::*;

#[test]
fn a_rust_project_gets_its_pull_request() {
    let rust = crate::cargo::Rust::simple();
    let (forge, _origin) = host(&rust, Dialect::Github);
    assert_eq!(action(nightly(&rust, &[]).exits(0)), "opened 1");
    assert!(forge.pulls()[0].body.contains("The tests were compiled with `lib@1.0.1`"));
}

#[test]
fn a_run_that_waits_is_published_only_as_a_draft() {
    let world = World::major();
    let (forge, origin) = host(&world, Dialect::Gitlab);
    let waiting = nightly(&world, &["--cve", CVE]);
    waiting.exits(7).says("--draft does that");
    world.runs("publish", &waiting, &[]).exits(7);
    assert!(forge.pulls().is_empty() && origin.git(&["branch", "--list", "codegenie/*"]).is_empty());

    assert_eq!(action(world.runs("publish", &waiting, &["--draft"]).exits(0)), "opened 1");
    let message = || origin.git(&["log", "-1", "--format=%B", "codegenie/cve-2099-0001"]);
    assert!(forge.pulls()[0].is_draft && forge.pulls()[0].body.contains("Nobody has approved"));
    assert!(message().contains("NOT APPROVED") && world.statuses() == ["waiting"]);

    world.runs("approve", &waiting, &[]).exits(0);
    assert_eq!(action(&world.runs("publish", &waiting, &[])), "updated 1");
    assert!(message().contains("Approved-by") && !forge.pulls()[0].body.contains("Nobody has approved"));

    forge.change(|pulls| (pulls[0].is_draft, pulls[0].title) = (false, "Fix it".into()));
    assert_eq!(action(nightly(&world, &["--cve", CVE, "--draft"]).exits(7).says("it is no draft")), "left 1");
    world.audit().exits(0);
}

#[test]
fn a_draft_gives_each_finding_that_it_leaves_its_own_reason() {
    let world =
        World::scenario(&app("lib@1.0.0 stuck@1.0.0"), &["lib@1.0.0", "stuck@1.0.0"], &["lib@1.0.1"], "0..1.0.1");
    world.advise(&advisory(2, "stuck", "0.."));
    let (forge, _) = host(&world, Dialect::Github);
    nightly(&world, &["--approval", "prompt", "--draft"]).exits(7);
    assert!(forge.pulls()[0].body.contains("Of those, 1 with no fix published."), "{}", forge.pulls()[0].body);
}

#[test]
fn an_edit_an_amended_commit_or_a_later_run_is_not_overwritten() {
    let world = World::simple();
    let (forge, origin) = host(&world, Dialect::Github);
    let (first, path) = (nightly(&world, &[]), origin.path().to_str().unwrap());
    advance(&world, path);
    forge.change(|pulls| pulls[0].body = pulls[0].body.replace("Removes", "Drops"));
    let second = nightly(&world, &[]);
    assert_eq!(action(second.says("a person edited its text")), "left 1");
    let memo = forge.pulls()[0].body.rsplit("<!--").next().unwrap().to_owned();
    forge.change(|pulls| pulls[0].body = format!("<!-- codegenie -->\n<!--{memo}"));
    assert_eq!(action(&world.runs("publish", &second, &[])), "updated 1");
    assert_eq!(action(world.runs("publish", &first, &[]).says("a later run")), "left 1");

    let message = origin.git(&["log", "-1", "--format=%B", "codegenie/fixes"]);
    let amended = origin.git(&["commit-tree", "-p", "main", "-m", &message, "main^{tree}"]);
    origin.git(&["update-ref", "refs/heads/codegenie/fixes", amended.trim()]);
    assert_eq!(action(world.runs("publish", &second, &[]).says("a person's commits")), "left 1");

    // A commit of another run's on top hides nothing.
    let message = message.replace(message.trim().rsplit(' ').next().unwrap(), &"0".repeat(64));
    let on_top = origin.git(&["commit-tree", "-p", amended.trim(), "-m", &message, "main^{tree}"]);
    origin.git(&["update-ref", "refs/heads/codegenie/fixes", on_top.trim()]);
    assert_eq!(action(world.runs("publish", &second, &[]).says("reset its branch to")), "left 1");

    origin.git(&["update-ref", "refs/heads/codegenie/fixes", amended.trim()]);
    forge.change(|pulls| (pulls[0].is_closed, pulls[0].is_merged) = (true, true));
    world.runs("publish", &second, &[]).fails("git.branch_taken");
    assert_eq!(origin.git(&["rev-parse", "codegenie/fixes"]), amended);

    // What was merged is not lost with its branch. But a run from before the merge has nothing to add.
    forge.change(|pulls| amended.trim().clone_into(&mut pulls[0].sha));
    advance(&world, path);
    assert_eq!(action(world.runs("publish", &second, &[]).says("has dealt with these")), "left 1");
    assert_eq!(action(&nightly(&world, &[])), "opened 2");
}

#[test]
fn it_closes_only_once_the_base_itself_has_none_of_its_findings() {
    let world =
        World::scenario(&app("lib@^1.0.0 stuck@1.0.0"), &["lib@1.0.0", "stuck@1.0.0"], &["lib@1.0.1"], "0..1.0.1");
    world.advise(&advisory(2, "stuck", "0.."));
    let (forge, origin) = host(&world, Dialect::Github);
    nightly(&world, &[]).exits(0);
    assert!(forge.pulls()[0].body.contains("**Still there:** 1 high. Of those, 1 with no fix published."));
    assert_eq!(action(&nightly(&world, &["--min-release-age", "99999"])), "left 1");
    assert_eq!(action(nightly(&world, &["--min-severity", "critical"]).says("other filters")), "left 1");

    world.npm(world.repo.path(), &["update", "--package-lock-only"]);
    world.repo.commit();
    assert_eq!(action(nightly(&world, &[]).says("did not see the tip")), "left 1");
    advance(&world, origin.path().to_str().unwrap());
    assert_eq!(action(nightly(&world, &[]).exits(3)), "closed 1");
    forge.change(|pulls| pulls[0].is_closed = false);
    assert_eq!(action(nightly(&world, &[]).says("opened it again")), "left 1");
}

#[test]
fn commits_that_the_base_lacks_are_not_published() {
    let world = World::simple();
    let (forge, origin) = host(&world, Dialect::Github);
    world.repo.commit();
    world.repo.git(&["push", "--quiet", origin.path().to_str().unwrap(), "HEAD:refs/heads/next"]);
    let ran = nightly(&world, &[]);
    ran.fails("git.unpushed_base");
    world.runs("publish", &ran, &["--base", "none"]).fails("git.no_base");
    world.configure("pull_requests: {base: next, labels: [a], reviewers: [team/b]}");
    world.text(&["runs", "publish", ran.id()]).exits(0).says("Opened  https://forge.example/team/app/1");
    let pull = &forge.pulls()[0];
    assert_eq!(
        (&*pull.head, &*pull.base, &pull.extras[..]),
        ("codegenie/fixes-on-next", "next", &["a", "b"].map(String::from)[..])
    );
    world.runs("publish", &world.fix(&["--dry-run"]), &[]).fails("run.not_publishable");
}

#[test]
fn several_projects_share_one() {
    let world = World::simple();
    for folder in ["api", "web", "broken"] {
        for file in [MANIFEST, LOCK, "index.js"] {
            world.repo.write(&format!("{folder}/{file}"), world.repo.read(file));
        }
    }
    world.repo.git(&["rm", "--quiet", MANIFEST, LOCK]);
    world.repo.write("broken/package-lock.json", "{");
    world.repo.commit();
    let (forge, origin) = host(&world, Dialect::Github);
    let ran = nightly(&world, &[]);
    let [pull] = &forge.pulls()[..] else { panic!("{}", ran.stdout) };
    assert!(
        ["Removes 2 of 2", "1 project's run failed", "<code>web</code>: Removed"]
            .iter()
            .all(|it| pull.body.contains(it)),
        "{}",
        pull.body
    );
    assert_eq!(origin.git(&["diff", "--name-only", "main", "codegenie/fixes"]), format!("api/{LOCK}\nweb/{LOCK}\n"));
    assert_eq!(action(&world.runs("publish", &ran, &[])), "unchanged 1");
    world.runs("publish", &ran, &["--repo", "api"]).fails("run.not_publishable");
}
