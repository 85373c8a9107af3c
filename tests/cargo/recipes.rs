//! What is changed in a Rust project, and what is not.

use super::*;

#[test]
fn each_recipe_has_a_commit_of_its_own_and_nothing_else_moves() {
    let rust = Rust::new();
    rust.crates.publish([
        "lib@1.0.0",
        "pinned@1.0.0",
        "held@1.0.0",
        "parent@1.0.0 held@=1.0.0",
        "idle@1.0.0",
        "next@0.1.0",
    ]);
    rust.app("lib = '1'\npinned = '=1.0.0'\nparent = '1'\nidle = '1'\nnext = '0.1'");
    rust.crates.publish([
        "lib@1.1.0",
        "lib@1.1.1",
        "lib@1.2.0",
        "pinned@1.0.1",
        "held@1.0.1",
        "parent@1.1.0 held@=1.0.1",
    ]);
    rust.crates.publish(["idle@1.0.1", "next@0.2.0"]);
    for (number, (name, ranges)) in
        (1..).zip([("lib", "0..1.1.0"), ("pinned", "0..1.0.1"), ("held", "0..1.0.1"), ("next", "0..0.2.0")])
    {
        rust.advise(&crate_advisory(number, name, ranges));
    }
    let ran = rust.json(&["remediate"]);
    let branch = ran.branch();
    assert_eq!(ran.fixed(), ["held 1.0.0 1.0.1 ancestor", "lib 1.0.0 1.1.1 lockfile", "pinned 1.0.0 1.0.1 range"]);
    assert_eq!(rust.crates_at(&branch), "held@1.0.1 idle@1.0.0 lib@1.1.1 next@0.1.0 parent@1.1.0 pinned@1.0.1");
    assert_eq!(column(&ran.json["remaining"], "reason"), ["needs_major"]);
    assert_eq!((&ran.json["evidence"], &ran.json["confidence"]), (&json!("tests"), &json!("high")));
    assert_eq!(rust.repo.git(&["rev-list", "--count", &format!("HEAD..{branch}")]).trim(), "3");
    rust.assert_cargo_agrees(&branch);
    assert!(
        rust.planned(&["--allow-major"]).1.contains("next@0.2.0")
            && rust.repo.read(CARGO_TOML).contains("next = '0.2.0'")
    );
}

#[test]
fn a_lockfile_stays_in_its_format() {
    let rust = Rust::simple();
    let newest = rust.repo.read(CARGO_LOCK);
    let field = |key: &str| newest.split_once(&format!("\n{key} = \"")).unwrap().1.split_once('"').unwrap().0;
    let (lib, checksum) = (format!("lib 1.0.0 ({})", field("source")), field("checksum"));
    let second = newest.replace("version = 4\n\n", "");
    let first =
        second.replace(" \"lib\",", &format!(" \"{lib}\",")).replace(&format!("checksum = \"{checksum}\"\n"), "")
            + &format!("\n[metadata]\n\"checksum {lib}\" = \"{checksum}\"\n");
    for (text, changed_lines) in
        [(first, 6), (second, 4), (newest.replace("= 4", "= 3").replace('\n', "\r\n"), 4), (newest.clone(), 4)]
    {
        rust.repo.write(CARGO_LOCK, &text);
        rust.repo.commit();
        assert_eq!(rust.planned(&[]).1, "lib@1.0.1", "{text}");
        assert_eq!(rust.diff("HEAD^").len(), changed_lines, "{text}");
    }
}

#[test]
fn a_workspaces_requirements_are_raised_where_they_are_written() {
    let rust = Rust::new();
    rust.crates.publish(["lib@1.0.0", "win@1.0.0", "tool@1.0.0"]);
    let root = "[workspace]\r\nresolver = '2'\r\nmembers = ['crates/*']\r\nexclude = ['crates/old']\r\n\r\n\
                [workspace.dependencies]\r\n# Ours.\r\n\tbase = { package = \"lib\",  version = \"~1.0\" } # Renamed.\r\n";
    let needs = "[dependencies]\nbase.workspace = true\nb = { path = '../../b' }\n\
                 [target.'cfg(windows)'.dependencies.win]\nversion = '=1.0.0'\noptional = true";
    let manifests = [
        ("", root.to_owned()),
        ("crates/a/", package("a", needs)),
        ("b/", package("b", "[dev-dependencies]\ntool = '= 1.0.0'")),
    ];
    for (folder, text) in manifests.iter().chain(&[("crates/old/", package("old", ""))]) {
        rust.repo.write(&format!("{folder}Cargo.toml"), text);
        rust.repo.write(&format!("{folder}src/lib.rs"), "");
    }
    rust.lock();
    rust.crates.publish(["lib@1.1.0", "win@1.1.0", "tool@1.1.0"]);
    (1..).zip(["lib", "tool", "win"]).for_each(|(number, name)| rust.advise(&crate_advisory(number, name, "0..1.1.0")));
    assert_eq!(column(&rust.json(&["scan", "--omit-dev"]).json["findings"], "package"), ["lib", "win"]);

    assert_eq!(rust.planned(&[]).1, "lib@1.1.0 tool@1.1.0 win@1.1.0");
    for (folder, text) in manifests {
        let raised = text.replace("~1.0", "~1.1.0").replace("=1.0.0", "=1.1.0").replace("= 1.0.0", "=1.1.0");
        assert_eq!(rust.repo.read(&format!("{folder}Cargo.toml")), raised);
    }
}

#[test]
fn each_rule_against_a_release_holds() {
    let rust = Rust::scenario("lib = '1'", &["lib@1.0.0"], &[], "0..1.0.1");
    let refused = |release: Crate, words: &str| {
        rust.crates.publish([release]);
        rust.json(&["remediate", "--allow-major"]).exits(3).says(words);
    };
    let fix = || Crate::from("lib@1.0.1");
    refused(fix().with("yanked", true), "no_fix_published");
    refused(fix().published_just_now(), "too_fresh");
    refused(fix().with("rust_version", "1.999"), "needs Rust 1.999.0");
    rust.repo.write("rust-toolchain.toml", "[toolchain]\nchannel = '1.80'");
    rust.repo.commit();
    refused(fix().with("rust_version", "1.81"), "needs Rust 1.81.0");
    rust.repo.write(CARGO_TOML, package("app", "rust-version = '1.78'\n[dependencies]\nlib = '1'"));
    rust.repo.commit();
    refused(fix().with("rust_version", "1.79"), "needs Rust 1.79.0");

    rust.crates.publish([fix().with("rust_version", "1.78"), Crate::from("lib@1.0.0").with("yanked", true)]);
    let (ran, locked) = rust.planned(&[]);
    assert_eq!((&*locked, &ran.json["notes"]), ("lib@1.0.1", &json!(["lib@1.0.0 is yanked"])));
}

#[test]
fn a_shared_copy_moves_as_far_as_the_fix_needs_with_all_that_pin_it() {
    let old = ["lib@1.0.0", "sys@1.0.0", "core@1.0.0", "user@1.0.0 sys@^1 core@=1.0.0"];
    let new = ["lib@1.0.1 sys@^1.1 core@^1.1", "sys@1.1.0", "sys@1.9.0", "core@1.1.0", "user@1.0.1 sys@^1 core@=1.1.0"];
    let rust = Rust::scenario("lib = '1'\nuser = '1'", &old, &new, "0..1.0.1");
    assert_eq!(rust.planned(&[]).1, "core@1.1.0 lib@1.0.1 sys@1.1.0 user@1.0.1");
}

#[test]
fn what_a_feature_brings_in_is_held_to_the_same_rules() {
    let old = ["lib@1.0.0 mid@^1", "mid@1.0.0 ?extra@^1 ?unused@^9", "sys@1.0.0"];
    let rust =
        Rust::scenario("lib = '1'\nsys = '1'", &old, &["lib@1.0.1 mid/extra@^1 ?absent@^1", "sys@1.1.0"], "0..1.0.1");
    let extra = |version: &str| Crate::from(&*format!("extra@{version} sys@^1.1"));
    rust.crates.publish([
        extra("1.0.0"),
        extra("1.1.0").with("yanked", true),
        extra("1.2.0").with("rust_version", "1.999"),
        extra("1.3.0").published_just_now(),
        extra("1.4.0").with("pubtime", Value::Null),
    ]);
    assert_eq!(rust.planned(&[]).1, "extra@1.0.0 lib@1.0.1 mid@1.0.0 sys@1.1.0");
}

#[test]
fn a_wide_requirement_keeps_the_major_that_it_has() {
    let old = ["lib@1.0.0", "sys@0.1.0", "wide@1.0.0 sys@>=0.1,<0.9"];
    let rust = Rust::scenario(
        "lib = '1'\nwide = '1'\nsys = '*'",
        &old,
        &["lib@1.0.1 sys@^0.2", "sys@0.2.0", "sys@0.3.0"],
        "0..1.0.1",
    );
    assert_eq!(rust.planned(&[]).1, "lib@1.0.1 sys@0.1.0 sys@0.2.0 wide@1.0.0");
    assert_eq!(rust.repo.read(CARGO_LOCK).matches("\"sys 0.1.0\"").count(), 2);
    rust.advise(&crate_advisory(2, "sys", "0..0.2.0"));
    rust.json(&["vuln-index", "refresh"]).exits(0);
    assert_eq!(rust.planned(&[]).1, "lib@1.0.1 sys@0.2.0 wide@1.0.0");
}

#[test]
fn a_patched_crate_is_not_assessed_and_what_it_needs_is_fixed() {
    let rust = Rust::new();
    rust.crates.publish(["lib@1.0.0", "fork@1.0.0"]);
    for (folder, text) in [("fork", "fork@1.0.0 lib@1"), ("spare", "spare@1.0.0")] {
        Crate::from(text).contents().for_each(|(file, text)| rust.repo.write(&format!("{folder}/{file}"), text));
    }
    rust.repo.write(".cargo/config.toml", "[patch.crates-io]\nfork = { path = 'fork' }");
    rust.app("fork = '1'\n[patch.crates-io]\nspare = { path = 'spare' }");
    rust.crates.publish(["lib@1.0.1", "fork@1.0.1"]);
    (1..).zip(["lib", "fork"]).for_each(|(number, name)| rust.advise(&crate_advisory(number, name, "0..1.0.1")));
    let ran = rust.json(&["remediate"]);
    assert_eq!(
        (rust.diff(&ran.branch()).len(), column(&ran.json["not_assessed"], "package")),
        (4, vec!["fork".into()])
    );
}

#[test]
fn a_fix_never_leaves_a_patch_behind() {
    let rust = Rust::new();
    rust.crates.publish(["lib@1.0.0 fork@1", "fork@1.0.0"]);
    Crate::from("fork@1.0.0").contents().for_each(|(file, text)| rust.repo.write(&format!("fork/{file}"), text));
    rust.app("lib = '1'\n[patch.crates-io]\nfork = { path = 'fork' }");
    rust.crates.publish(["lib@1.0.1 fork@1.1", "fork@1.1.0"]);
    rust.advise(&crate_advisory(1, "lib", "0..1.0.1"));
    rust.fix(&[]).stops(3, "fix_blocked").says("it would take fork from the registry");
}

#[test]
fn a_crate_of_the_projects_own_needs_no_workspace() {
    let rust = Rust::new();
    rust.crates.publish(["lib@1.0.0"]);
    Crate::from("own@1.0.0 lib@=1.0.0 ?unused@1")
        .contents()
        .for_each(|(file, text)| rust.repo.write(&format!("own/{file}"), text));
    rust.app("own = { path = 'own' }");
    rust.crates.publish(["lib@1.0.1"]);
    rust.advise(&crate_advisory(1, "lib", "0..1.0.1"));
    let (ran, locked) = rust.planned(&[]);
    assert_eq!((&*locked, &ran.json["not_assessed"]), ("lib@1.0.1", &json!([])));
}

#[test]
fn upgrades_that_hand_a_feature_over_share_a_commit() {
    let old = ["lib@1.0.0 mid/extra@1", "next@1.0.0 mid@1", "mid@1.0.0 ?extra@1", "extra@1.0.0"];
    let rust =
        Rust::scenario("lib = '1'\nnext = '1'", &old, &["lib@1.0.1 mid@1", "next@1.0.1 mid/extra@1"], "0..1.0.1");
    rust.advise(&crate_advisory(2, "next", "0..1.0.1"));
    rust.assert_cargo_agrees(&rust.json(&["remediate"]).branch());
}

#[test]
fn an_ancestor_goes_to_the_minor_that_brings_in_the_least() {
    let new = ["top@1.1.0 a@1 b@1", "top@1.2.0 a@1", "top@1.3.0 b@1", "a@1.0.0", "b@1.0.0"];
    let rust = Rust::scenario("top = '1'", &["top@1.0.0 lib@1", "lib@1.0.0"], &new, "0..");
    assert_eq!(rust.planned(&[]).1, "a@1.0.0 top@1.2.0");
}

#[test]
fn a_vendored_folder_is_refused_by_name() {
    let rust = Rust::simple();
    rust.repo
        .write(".cargo/config.toml", "[source.crates-io]\nreplace-with = 'own'\n[source.own]\ndirectory = 'third'");
    rust.repo.commit();
    rust.fix(&[]).stops(3, "fix_blocked").says("from the folder third").says("cargo vendor");
}
