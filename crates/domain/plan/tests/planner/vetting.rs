//! Which releases may enter a lockfile.

use codegenie_plan::Majors;
use codegenie_types::Range;

use crate::project::Project;

/// `lib` 1.0.1 is the first fix, and `dep` has a fault of its own from 1.5.0 on.
fn project(published: &str) -> Project {
    Project::new("lib@1 node=18.0.0", "lib@1.0.0", published, "lib 0..1.0.1, dep 1.5.0..")
}

#[test]
fn a_release_that_will_not_do_is_passed_over_or_named() {
    for (unfit, reason) in [
        ("lib@1.0.2 fresh", "too_fresh: lib@1.0.2 is too fresh: it becomes eligible on 2030-01-12"),
        ("lib@1.0.2 undated", "fix_blocked: nothing says when lib@1.0.2 was published"),
        ("lib@1.0.2-rc.1", "fix_blocked: lib@1.0.2-rc.1 is a prerelease"),
        ("lib@1.0.2 node=20.0.0", "fix_blocked: lib@1.0.2 needs Node 20.0.0"),
        ("lib@1.0.2 dep@1, dep@1.5.0", "fix_blocked: dep@1.5.0 would bring in CVE-2099-0002"),
        ("lib@1.0.2 dep@1, dep@1.0.0 fresh", "too_fresh: dep@1.0.0 is too fresh"),
    ] {
        let alone = project(unfit).plan(Majors::Never);
        assert!(alone.starts_with(reason), "{alone}");
        assert_eq!(project(&format!("{unfit}, lib@1.1.0")).plan(Majors::Never), "lockfile lib@1.1.0", "{unfit}");
    }
}

#[test]
fn a_new_dependency_gets_its_highest_sound_release() {
    let published = "lib@1.0.1 dep@1, dep@1.0.0, dep@1.3.0, dep@1.4.0 fresh, dep@1.5.0";
    assert_eq!(project(published).plan(Majors::Never), "lockfile dep@1.3.0 lib@1.0.1");
}

#[test]
fn a_dependency_cycle_ends() {
    assert_eq!(
        project("lib@1.0.1 a@1, a@1.0.0 b@1, b@1.0.0 a@1").plan(Majors::Never),
        "lockfile a@1.0.0 b@1.0.0 lib@1.0.1"
    );
}

#[test]
fn a_deprecated_release_is_the_last_resort() {
    assert_eq!(project("lib@1.0.1 deprecated, lib@1.1.0").plan(Majors::Never), "lockfile lib@1.1.0");
    assert_eq!(project("lib@1.0.1 deprecated").plan(Majors::Never), "lockfile lib@1.0.1");
}

#[test]
fn a_major_is_not_proposed_where_waiting_will_do() {
    let mut project = project("lib@1.0.1 fresh, lib@2.0.0");
    assert!(project.plan(Majors::Propose).starts_with("too_fresh"));
    project.policy.allow_major = true;
    assert!(project.plan(Majors::Propose).starts_with("major lib@2.0.0"));
}

#[test]
fn only_what_a_rule_exempts_may_be_fresh() {
    for (name, versions, is_taken) in
        [("lib", "*", true), ("l*", "1.0.1", true), ("lib", "1.0.2", false), ("*x", "*", false)]
    {
        let mut project = project("lib@1.0.1 fresh");
        project.policy.release_ages[0].exempt.push((name.into(), Range::npm(versions)));
        assert_eq!(project.candidate(Majors::Never).is_ok(), is_taken, "{name}@{versions}");
    }
}
