//! Many findings together.

use crate::project::{Project, in_short};

fn wave(project: &Project) -> Vec<String> {
    project.ask(|planner| planner.wave(planner.known, &project.tried)).iter().map(in_short).collect()
}

#[test]
fn overrides_wait_where_a_major_may_replace_their_parent() {
    let locked = "a@1.0.0, parent@1.0.0 b@1.0.0, b@1.0.0";
    let mut project = Project::new("a@1 parent@1", locked, "a@1.0.1, b@1.0.1", "a 0..1.0.1, b 0..1.0.1");
    assert_eq!(wave(&project), ["lockfile a@1.0.1", "override b@1.0.1 parent>^1.0.1"]);
    project.policy.allow_major = true;
    assert_eq!(wave(&project), ["lockfile a@1.0.1"]);
}

#[test]
fn no_override_is_written_under_a_parent_that_moves() {
    let locked = "top@1.0.0 a@1.0.0, a@1.0.0 b@1.0.0, b@1.0.0";
    let project = Project::new("top@1", locked, "a@1.0.1 b@1.0.0, b@1.0.1", "a 0..1.0.1, b 0..1.0.1");
    assert_eq!(wave(&project), ["override a@1.0.1 top>^1.0.1"]);
}

#[test]
fn a_copy_is_cleared_of_as_many_advisories_as_can_be() {
    let published = "lib@1.0.1, lib@1.2.0, lib@2.0.0";
    let mut project =
        Project::new("lib@^1.0.0", "lib@1.0.0", published, "lib 0..1.0.1, lib 0..1.2.0, lib 0..2.0.0, lib 0..");
    assert_eq!(wave(&project), ["lockfile lib@1.2.0"]);
    project.tried.note(&project.ask(|planner| planner.wave(planner.known, &project.tried)));
    assert_eq!(wave(&project), ["lockfile lib@1.0.1"]);
}

#[test]
fn majors_are_planned_only_where_they_are_allowed() {
    let mut project = Project::new("lib@^1.0.0", "lib@1.0.0", "lib@2.0.0", "lib 0..2.0.0");
    assert_eq!(wave(&project), [""; 0]);
    project.policy.allow_major = true;
    assert_eq!(wave(&project), ["major lib@2.0.0 raise=^2.0.0"]);
}

#[test]
fn where_one_copy_must_stay_the_others_move_only_at_runtime() {
    let locked = "lib@1.0.0, owner@1.0.0 lib@0.9.0, lib@0.9.0 bundled";
    let project = |manifest| Project::new(manifest, locked, "lib@1.0.1", "lib 0..1.0.1");
    let at_runtime = project("lib@1 owner@1");
    assert_eq!(wave(&at_runtime), ["lockfile lib@1.0.1"]);
    assert_eq!(wave(&project("dev:lib@1 owner@1")), [""; 0]);
    assert!(at_runtime.ask(|planner| planner.whole_fix(planner.known, &at_runtime.tried)).is_empty());
}
