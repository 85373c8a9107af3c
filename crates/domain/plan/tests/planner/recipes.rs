//! Which recipe and which version, for one vulnerable copy.

use codegenie_plan::Majors;

use crate::project::{Project, in_short};

#[test]
fn the_lightest_recipe_that_works_is_taken() {
    let pinning = "parent@1.0.0 lib@1.0.0, lib@1.0.0";
    for (manifest, locked, published, expected) in [
        ("lib@^1.0.0", "lib@1.0.0", "lib@1.1.0", "lockfile lib@1.1.0"),
        ("lib@~1.0.0", "lib@1.0.0", "lib@1.1.0", "range lib@1.1.0 raise=~1.1.0"),
        ("lib@1.0.0", "lib@1.0.0", "lib@1.1.0", "range lib@1.1.0 raise=1.1.0"),
        ("parent@1", "parent@1.0.0 lib@1, lib@1.0.0", "lib@1.1.0, parent@1.1.0 lib@1", "lockfile lib@1.1.0"),
        ("parent@1", pinning, "lib@1.1.0, parent@1.0.1 lib@1.1.0", "ancestor lib@1.1.0 parent@1.0.1"),
        ("parent@1", pinning, "parent@1.0.1", "ancestor parent@1.0.1"),
        ("parent@1", pinning, "lib@1.1.0, parent@1.0.1 lib@1.0.0", "override lib@1.1.0 parent>^1.1.0"),
        ("parent@1", pinning, "lib@1.1.0, parent@2.0.0 lib@1.1.0", "override lib@1.1.0 parent>^1.1.0"),
        ("lib@^1.0.0", "lib@1.0.0", "lib@2.0.0", "major lib@2.0.0 raise=^2.0.0"),
        ("parent@^1.0.0", pinning, "lib@2.0.0, parent@2.0.0 lib@2", "major lib@2.0.0 parent@2.0.0 raise=^2.0.0"),
        ("parent@1", pinning, "lib@2.0.0", "major lib@2.0.0 parent>^2.0.0"),
    ] {
        let project = Project::new(manifest, locked, published, "lib 0..1.1.0");
        assert_eq!(project.plan(Majors::Propose), expected, "{manifest} with {published}");
    }
}

#[test]
fn what_cannot_be_fixed_has_its_reason() {
    for (locked, published, advisory, expected) in [
        ("lib@1.0.0", "lib@1.0.1", "lib 0..", "no_fix_published: no fixed version is published"),
        ("lib@1.0.0", "lib@0.9.0", "lib 1.0.0..", "no_fix_published: the only unaffected versions are older (0.9.0"),
        ("lib@1.0.0", "lib@2.0.0", "lib 0..2.0.0", "needs_major: the first fix is lib@2.0.0"),
        ("lib@1.0.0 bundled", "lib@1.0.1", "lib 0..1.0.1", "fix_blocked: it is bundled in"),
    ] {
        let plan = Project::new("lib@1", locked, published, advisory).plan(Majors::Never);
        assert!(plan.starts_with(expected), "{plan}");
    }
}

#[test]
fn each_failure_leads_to_the_next_candidate_until_the_retries_are_spent() {
    let published = "lib@1.0.1, lib@1.0.2, lib@1.0.3, lib@1.0.4, lib@1.1.0, lib@1.2.0, lib@2.0.0";
    let mut project = Project::new("lib@^1.0.0", "lib@1.0.0", published, "lib 0..1.0.1");
    let mut order = Vec::new();
    while let Ok(candidate) = project.candidate(Majors::Propose) {
        order.push(in_short(&candidate));
        project.tried.ban(candidate.edits.vetted);
        project.tried.blame(&candidate.goal.pin.name, true);
    }
    assert_eq!(order, ["1.0.4", "1.0.3", "1.0.1", "1.2.0"].map(|version| format!("lockfile lib@{version}")));
}

#[test]
fn a_peer_range_is_never_overridden() {
    let project =
        Project::new("host@1 plugin@1", "host@1.0.0, plugin@1.0.0 peer:host@~1.0.0", "host@1.1.0", "host 0..1.1.0");
    assert_eq!(
        project.plan(Majors::Propose),
        "fix_blocked: blocked because plugin@1.0.0 requires host ~1.0.0 as a peer"
    );
}

#[test]
fn packages_that_are_tied_by_exact_peers_move_together() {
    let project = Project::new(
        "core@1.0.0 dom@1.0.0",
        "core@1.0.0, dom@1.0.0 peer:core@1.0.0",
        "core@1.0.1, core@1.0.2, dom@1.0.1 peer:core@1.0.1",
        "core 0..1.0.1",
    );
    assert_eq!(project.plan(Majors::Never), "range core@1.0.1 dom@1.0.1 raise=1.0.1 raise=1.0.1");
}

#[test]
fn a_host_crosses_a_major_with_plugins_of_many_releases() {
    let plugins = ["a", "b", "c"];
    let locked = plugins.map(|name| format!("{name}@1.0.0 peer:host@^1.0.0")).join(", ");
    let releases = |name| {
        let same_major = (1..=9).map(move |minor| format!("{name}@1.{minor}.0 peer:host@^1.0.0"));
        same_major.chain([format!("{name}@2.0.0 peer:host@>=2.0.0")])
    };
    let hosts = (0..300).map(|minor| format!("host@2.{minor}.0")).chain(["host@3.0.0".to_owned()]);
    let published = plugins.into_iter().flat_map(releases).chain(hosts).collect::<Vec<_>>().join(", ");
    let project = Project::new(
        "host@^1.0.0 a@^1.0.0 b@^1.0.0 c@^1.0.0",
        &format!("host@1.0.0, {locked}"),
        &published,
        "host 0..3.0.0",
    );
    assert_eq!(
        project.plan(Majors::Propose),
        "major a@2.0.0 b@2.0.0 c@2.0.0 host@3.0.0 raise=^2.0.0 raise=^2.0.0 raise=^2.0.0 raise=^3.0.0"
    );
}
