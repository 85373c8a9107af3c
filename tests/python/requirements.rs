//! What is chosen, and how a requirements file changes.

use super::*;

/// The file after a dry run, or else why a finding remains.
#[track_caller]
fn planned(python: &Python, flags: &[&str]) -> String {
    let ran = python.json(&[&["remediate", "--dry-run"], flags].concat());
    if ran.json["diff"].is_null() {
        return format!("{}: {}", ran.json["remaining"][0]["reason"], ran.json["remaining"][0]["detail"])
            .replace('"', "");
    }
    python.plan(flags);
    python.repo.read(REQUIREMENTS)
}

#[test]
fn no_release_is_taken_that_is_yanked_fresh_early_or_for_a_later_python() {
    let python = Python::pinning("lib==1.0\n", &["lib@1.0", "lib@1.1.1", "lib@1.1.6rc1", "lib@1.2"], "0..1.1");
    python.index.publish([
        Wheel::from("lib@1.1.2").with("data-yanked", ""),
        Wheel::from("lib@1.1.3").published_just_now(),
        Wheel::from("lib@1.1.4").with("data-requires-python", ">=3.10"),
        Wheel::from("lib@1.1.5").with("data-requires-python", ">=3.6,<3.12"),
    ]);
    python.commit(&[(PYPROJECT, "[project]\nrequires-python = '>=3.9'")]);
    assert_eq!(planned(&python, &[]), "lib==1.1.1\n");

    let python = Python::pinning("lib==1.0\n", &["lib@1.0"], "0..1.1");
    python.index.publish([Wheel::from("lib@1.1").with("data-requires-python", ">=3.13")]);
    assert!(planned(&python, &["--allow-major"]).contains("lib@1.1 needs Python 3.13"));
}

#[test]
fn an_open_range_vouches_for_no_major_and_a_year_is_none() {
    let python = Python::pinning(
        "web==1.0\nlib==1.0\n",
        &["web@1.0, lib>=1", "web@1.1, lib>=1", "lib@1.0", "lib@2.0"],
        "0..2.0",
    );
    assert_eq!(planned(&python, &[]), "needs_major: the fix takes lib@2.0, a new major; --allow-major tries it");
    assert_eq!(column(&python.plan(&["--allow-major"]).json["would_fix"], "recipe"), ["major"]);

    let python = Python::pinning("lib==2022.12.7\n", &["lib@2022.12.7", "lib@2024.7.4"], "0..2024.7.4");
    assert_eq!(planned(&python, &[]), "lib==2024.7.4\n");
}

#[test]
fn the_parent_that_caps_it_is_raised_and_never_overruled() {
    let capped = ["web@1.0, lib<1.1", "web@1.1, lib<1.1", "web@1.2, lib<1.1", "lib@1.0", "lib@1.1"];
    let python = Python::pinning("Web == 1.0  # why\nlib==1.0\n", &capped, "0..1.1");
    assert_eq!(planned(&python, &["--allow-major"]), "fix_blocked: blocked because web@1.0 requires lib <1.1");
    python.index.publish(["web@1.3, lib<1.2", "web@1.4, lib"]);
    assert_eq!(planned(&python, &[]), "Web == 1.3  # why\nlib==1.1\n");
}

#[test]
fn a_pin_for_another_python_or_platform_is_held_to_its_own_rules() {
    let forked = "lib==1.0 ; python_version < '3.8'\nlib==1.1 ; python_version >= '3.8'\n";
    let python = Python::pinning(forked, &["lib@1.0", "lib@1.1"], "0..1.2");
    python.index.publish([Wheel::from("lib@1.2").with("data-requires-python", ">=3.8")]);
    assert_eq!(planned(&python, &[]), forked.replace("1.1", "1.2"));

    let releases = ["win@1.0, lib<1.1; os_name == 'nt'", "lib@1.0", "lib@1.1"];
    let python = Python::pinning("win==1.0 ; os_name == 'nt'\nlib==1.0\n", &releases, "0..1.1");
    assert!(planned(&python, &[]).contains("win@1.0 requires lib<1.1"));
}

#[test]
fn a_new_dependency_is_pinned_only_where_all_others_are() {
    let releases =
        ["lib@1.0, old", "lib@1.1, old>=1.1, new, win; os_name == 'nt'", "old@1.0", "old@1.1", "old@1.2", "new@1.0"];
    assert_eq!(planned(&Python::pinning("lib==1.0\n", &releases, "0..1.1"), &[]), "lib==1.1\n");
    assert_eq!(
        planned(&Python::pinning("lib==1.0\nold==1.0\n", &releases, "0..1.1"), &[]),
        "lib==1.1\nnew==1.0\nold==1.1\n"
    );
}

#[test]
fn a_compiled_file_ends_as_its_compiler_would_leave_it() {
    let python = Python::new();
    let old = [
        "lib@1.0, gone, shared",
        "gone@1.0, deep",
        "deep@1.0",
        "shared@1.0",
        "web@1.0, shared, extra; extra == 'x'",
        "extra@1.0",
    ];
    python.index.publish(old.into_iter().chain(["other@1.0"]));
    python.lock_with("pip", &["lib>=1.0,<1.1", "web[x]", "other"]);
    python.index.publish([
        "lib@1.1, added, extra",
        "added@1.0",
        "added@2.0, shared",
        "shared@1.1",
        "web@1.1",
        "other@1.0.1",
    ]);
    python.advise(&python_advisory(1, "lib", "0..1.1"));
    python.advise(&python_advisory(2, "other", "0..1.0.1"));

    let ran = python.json(&["remediate"]);
    assert_eq!(ran.exits(0).fixed(), ["lib 1.0 1.1 range", "other 1.0 1.0.1 lockfile"]);
    assert_eq!(python.repo.show(&ran.branch(), "requirements.in"), "lib>=1.1,<1.2\nweb[x]\nother");
    let compile =
        "uv pip compile requirements.in -o requirements.txt --refresh --generate-hashes && git diff --exit-code";
    assert_eq!(python.on_each_commit(&ran.branch(), "latest", compile), 2);
}

#[test]
fn a_file_keeps_its_encoding_through_an_approval() {
    let wide = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let python = Python::pinning("", &["lib@1.0", "lib@2.0"], "0..2.0");
    python.repo.write(REQUIREMENTS, wide("lib==1.0\r\n"));
    python.commit(&[
        ("requirements-dev.txt", "-r requirements.txt\r\nLib==1.0 \\\r\n ; os_name != 'x'"),
        ("test_app.py", TEST),
    ]);
    let waiting = python.fix(&[]);
    let branch = python.runs("approve", waiting.exits(7), &[]).branch();
    python.repo.git(&["switch", "--quiet", &branch]);
    assert_eq!(std::fs::read(python.repo.path().join(REQUIREMENTS)).unwrap(), wide("lib==2.0\r\n"));
    assert_eq!(python.repo.read("requirements-dev.txt"), "-r requirements.txt\r\nLib==2.0 \\\r\n ; os_name != 'x'");
}
