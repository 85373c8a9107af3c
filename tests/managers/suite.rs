//! One suite for every manager. Each project holds many cases, since starting a manager is what takes the time.

use super::rig::*;
use crate::world::*;

fn advise(project: &Project, advisories: &[(&str, &str)]) {
    for (number, (package, ranges)) in (1..).zip(advisories) {
        project.advise(&advisory(number, package, ranges));
    }
}

/// Each finding that is left, as `package reason`.
fn remaining(ran: &Ran) -> Vec<String> {
    let pairs = column(&ran.json["remaining"], "package").into_iter().zip(column(&ran.json["remaining"], "reason"));
    pairs.map(|(package, reason)| format!("{package} {reason}")).collect()
}

fn peering(spec: &str, peer: &str, range: &str) -> Package {
    Package::from(spec).with("peerDependencies", json!({peer: range}))
}

/// `app`, with an override of `name` where its manager reads one.
fn overriding(project: &Project, app: Package, name: &str, range: &str) -> Package {
    match project.manager {
        Pnpm11 | Pnpm12 => project.append("pnpm-workspace.yaml", &format!("overrides:\n  {name}: {range} # Pinned\n")),
        Pnpm8 | Pnpm9 | Pnpm10 => return app.with("pnpm", json!({"overrides": {name: range}})),
        _ => return app.with("resolutions", json!({name: range})),
    }
    app
}

/// The overrides at a revision, as compact JSON.
fn overrides(project: &Project, revision: &str) -> String {
    match project.manager {
        Pnpm11 | Pnpm12 => serde_yaml::from_str::<Value>(&project.repo.show(revision, "pnpm-workspace.yaml")).unwrap()
            ["overrides"]
            .to_string(),
        Pnpm8 | Pnpm9 | Pnpm10 => project.json_at(revision, MANIFEST)["pnpm"]["overrides"].to_string(),
        _ => project.json_at(revision, MANIFEST)["resolutions"].to_string(),
    }
}

fn scoped(project: &Project, parent: &str, name: &str) -> String {
    match project.manager {
        Yarn1 => format!("**/{parent}/{name}"),
        Yarn3 | Yarn4 => format!("{parent}@npm:1.0.0/{name}"),
        _ => format!("{parent}@1.0.0>{name}"),
    }
}

with!(Pnpm8 Pnpm9 Pnpm10 Pnpm11 Pnpm12 Yarn1 Yarn3 Yarn4: every_recipe_in_one_branch);
fn every_recipe_in_one_branch(project: &Project) {
    let foreign = |spec| Package::from(spec).with("os", json!(["aix"]));
    let native = |spec, optional: Value| Package::from(spec).with("optionalDependencies", optional);
    project.registry.publish([
        "a@1.0.0 ranged@^1.0.0 twice@^1.0.0 ruled@^1.0.0",
        "ranged@1.0.0 old@1.0.0",
        "old@1.0.0",
        "b@1.0.0 held@1.0.0",
        "held@1.0.0",
        "c@1.0.0 forced@1.0.0",
        "forced@1.0.0",
        "twice@1.0.0",
        "twice@2.0.0",
        "ruled@1.0.0",
        "host@1.0.0",
        "real@1.0.0",
        "still@1.0.0",
    ]);
    project.registry.publish([
        peering("plugin@1.0.0", "host", "^1.0.0"),
        foreign("aix@1.0.0"),
        native("native@1.0.0", json!({"aix": "1.0.0"})),
    ]);
    let root = app(
        "a@^1.0.0 b@^1.0.0 c@^1.0.0 host@~1.0.0 native@^1.0.0 nickname@npm:real@1.0.0 plugin@^1.0.0 still@^1.0.0 twice@^2.0.0",
    );
    project.lock(&overriding(project, root, "ruled", "1.0.0"));

    project.registry.publish([
        "ranged@1.0.2 new@^1.0.0 still@^1.0.0",
        "ranged@1.1.0",
        "new@1.0.0",
        "a@1.1.0",
        "b@1.1.0 held@^1.0.0",
        "held@1.0.1",
        "held@1.1.0",
        "forced@1.0.1",
        "twice@1.0.1",
        "twice@1.1.0",
        "twice@2.0.1",
        "ruled@1.0.1",
        "host@1.1.0",
        "real@1.0.1",
        "still@1.5.0",
    ]);
    project.registry.publish([
        foreign("aix@1.0.1"),
        foreign("more@1.0.0"),
        native("native@1.0.1", json!({"aix": "1.0.1", "more": "1.0.0"})),
    ]);
    let one = ["forced", "held", "native", "ranged", "real", "ruled"].map(|package| (package, "0..1.0.1"));
    advise(project, &[&one[..], &[("host", "0..1.1.0"), ("twice", "0..1.0.1 2.0.0..2.0.1")]].concat());

    // What an earlier run leaves in Berry's cache must not matter.
    (project.manager == Yarn4).then(|| project.json(&["remediate", "--dry-run"]));
    let ran = project.json(&["remediate"]);
    let branch = ran.branch();
    assert_eq!(
        ran.fixed(),
        [
            "forced 1.0.0 1.0.1 override",
            "held 1.0.0 1.0.1 ancestor",
            "host 1.0.0 1.1.0 range",
            "native 1.0.0 1.0.1 lockfile",
            "ranged 1.0.0 1.0.2 lockfile",
            "real 1.0.0 1.0.1 range",
            "ruled 1.0.0 1.0.1 range",
            "twice 1.0.0 1.0.1 lockfile",
            "twice 2.0.0 2.0.1 lockfile",
        ]
    );
    assert_eq!(
        project.locked(&branch),
        "a@1.0.0 aix@1.0.1 b@1.1.0 c@1.0.0 forced@1.0.1 held@1.0.1 host@1.1.0 more@1.0.0 native@1.0.1 new@1.0.0 \
         plugin@1.0.0 ranged@1.0.2 real@1.0.1 ruled@1.0.1 still@1.0.0 twice@1.0.1 twice@2.0.1"
    );
    let dependencies = &project.json_at(&branch, MANIFEST)["dependencies"];
    assert_eq!([&dependencies["host"], &dependencies["nickname"]], ["~1.1.0", "npm:real@1.0.1"]);
    assert_eq!(
        overrides(project, &branch),
        json!({"ruled": "1.0.1", scoped(project, "c", "forced"): "^1.0.1"}).to_string()
    );
    ran.says("c@1.0.0 requires forced 1.0.0").says("can go: every dependent accepts the locked version");
    assert_eq!(ran.json["test_runs"], 1);
    let subjects = project.repo.git(&["log", "--format=%s", &format!("HEAD..{branch}")]);
    assert!(subjects.lines().count() >= 8, "{subjects}");
    project.assert_manager_agrees(&branch, &format!("{} run test", project.manager.command()));

    project.repo.git(&["checkout", "--quiet", &branch]);
    project.json(&["remediate"]).stops(0, "not_affected");
}

with!(Pnpm10 Yarn1 Yarn4: each_rule_against_a_version_holds);
fn each_rule_against_a_version_holds(project: &Project) {
    let needs = |spec, node: &str| Package::from(spec).with("engines", json!({"node": node}));
    let names = ["engine", "fresh", "guest", "host", "major", "older", "promised", "tainted"];
    project.registry.publish(names.map(|name| Package::from(&*format!("{name}@1.0.0"))));
    project.registry.publish([
        peering("plugin@1.0.0", "host", "~1.0.0"),
        needs("modern@1.0.0", ">=16"),
        "older@0.9.0".into(),
    ]);
    let dependencies = [&names[..], &["modern", "plugin"]].concat().join("@^1.0.0 ") + "@^1.0.0";
    project.lock(
        &app(&dependencies)
            .with("engines", json!({"node": ">=14"}))
            .with("peerDependencies", json!({"promised": "~1.0.0"})),
    );
    project.registry.publish([
        needs("engine@1.0.1", ">=18"),
        "engine@1.0.2-rc.1".into(),
        needs("engine@1.0.3", ">=16"),
        Package::from("fresh@1.0.1").hours_old(2),
        peering("guest@1.0.1", "modern", "^2.0.0"),
        "host@1.1.0".into(),
        "major@2.0.0".into(),
        "promised@1.1.0".into(),
        "tainted@1.0.1 bad@1.0.0".into(),
        "bad@1.0.0".into(),
    ]);
    let one = ["engine", "fresh", "guest", "host", "major", "promised", "tainted"].map(|package| (package, "0..1.0.1"));
    advise(project, &[&one[..], &[("older", "1.0.0.."), ("bad", "0..")]].concat());

    let ran = project.json(&["remediate", "--dry-run"]);
    assert_eq!(column(&ran.exits(0).json["would_fix"], "to"), ["1.0.3"]);
    let left = [
        "fresh too_fresh",
        "guest fix_blocked",
        "host fix_blocked",
        "major needs_major",
        "older no_fix_published",
        "promised fix_blocked",
        "tainted fix_blocked",
    ];
    assert_eq!(remaining(&ran), left);
    ran.says("plugin@1.0.0 requires host ~1.0.0 as a peer").says("does not accept modern@1.0.0").says("would bring in");
}

with!(Pnpm9 Pnpm11 Pnpm12 Yarn1 Yarn4: the_search_drops_what_breaks_and_what_stays_bundled);
fn the_search_drops_what_breaks_and_what_stays_bundled(project: &Project) {
    project.registry.publish([
        "breaks@1.0.0".into(),
        "inner@1.0.0".into(),
        Package::from("owner@1.0.0 inner@^1.0.0").bundling("inner@1.0.0"),
    ]);
    project.around(&app("breaks@^1.0.0 inner@^1.0.0 lib@^1.0.0 owner@^1.0.0"));
    project.registry.publish([Package::from("breaks@1.0.1").broken(), "inner@1.0.1".into()]);
    project.advise(&advisory(2, "breaks", "0..1.0.1"));
    project.advise(&advisory(3, "inner", "0..1.0.1"));

    let ran = project.json(&["remediate", "--cve", CVE, "--cve", "CVE-2099-0002"]);
    assert_eq!(
        (ran.fixed(), remaining(&ran)),
        (vec!["lib 1.0.0 1.0.1 lockfile".into()], vec!["breaks breaks_tests".into()])
    );
    ran.says("this version is broken");
    project
        .json(&["remediate", "--cve", "CVE-2099-0003"])
        .stops(1, "validation_failed")
        .says("inner@1.0.0 is still installed");
}

with!(Pnpm8 Pnpm9 Pnpm11 Pnpm12 Yarn1 Yarn4: a_fix_in_range_changes_one_entry_in_the_lockfiles_own_style);
fn a_fix_in_range_changes_one_entry_in_the_lockfiles_own_style(project: &Project) {
    let (manager, lockfile, mirror) = (project.manager, project.manager.lockfile(), project.registry.url());
    project.registry.publish(["parent@1.0.0 lib@^1.0.0", "other@1.0.0"]);
    project.around(&app("other@^1.0.0 parent@^1.0.0"));
    project
        .registry
        .publish([Package::from("other@1.0.0").with("deprecated", "since it was locked"), "lib@1.1.0".into()]);

    let mut lock = project.repo.read(lockfile).replace(&mirror, "https://corp.test/npm/");
    for name in ["lib", "other", "parent"] {
        let (address, hash) =
            (format!("https://corp.test/npm/{name}/-/{name}-1.0.0.tgz"), format!("{name}@1.0.0:\n    resolution: {{"));
        let resolution = format!("resolution: \"{name}@npm:1.0.0");
        lock = lock.replace(
            &resolution,
            &format!("{resolution}::__archiveUrl={}", address.replace(':', "%3A").replace('/', "%2F")),
        );
        if let Some(end) = lock.find(&hash).and_then(|start| Some(start + lock[start..].find('}')?)) {
            lock.insert_str(end, &format!(", tarball: {address}"));
        }
    }
    project.repo.write(lockfile, format!("\u{feff}{}", lock.replace('\n', "\r\n")));
    project.repo.commit();

    // Only the manager's own settings know the registry and its token.
    project.registry.require_token("t0ken");
    project.set("npm_config_registry", &Registry::start().url());
    let (home, place) = (Repo::at(project.path("home")), &mirror["http:".len()..]);
    match manager {
        Pnpm8 | Pnpm9 => home.write(".config/pnpm/rc", format!("registry={mirror}\n{place}:_authToken=t0ken\n")),
        Pnpm10 | Pnpm11 | Pnpm12 => {
            home.write(".config/pnpm/config.yaml", format!("registries:\n  default: {mirror}\n"));
            home.write(".config/pnpm/auth.ini", format!("{place}:_authToken=t0ken\n"));
        }
        Yarn1 => home.write(".yarnrc", format!("registry \"{mirror}\"\n\"{place}:_authToken\" t0ken\n")),
        _ => home.write(".yarnrc.yml", format!("npmRegistryServer: {mirror}\nnpmAuthToken: ${{TOKEN}}\n")),
    }
    project.set("TOKEN", "t0ken");

    let ran = project.fix(&[]);
    let (branch, diff) = (ran.branch(), project.diff(&ran.branch()));
    assert_eq!(project.changed_files(&branch), [lockfile]);
    assert!(
        diff.len() <= 10 && diff.iter().all(|line| !line.contains("other") && !line.contains("127.0.0.1")),
        "{diff:#?}"
    );
    assert!(diff.iter().any(|line| line.contains("corp.test") && line.contains("lib-1.0.1.tgz")), "{diff:#?}");
    let text = project.repo.show(&branch, lockfile);
    assert!(text.starts_with('\u{feff}') && text.matches('\n').count() == text.matches("\r\n").count());
    assert_eq!(ran.json["changed_packages"], json!([{"package": "lib", "version": "1.0.1", "loaded": true}]));
}

with!(Pnpm9 Pnpm10 Pnpm11 Pnpm12 Yarn1 Yarn4: workspaces_catalogs_and_local_packages);
fn workspaces_catalogs_and_local_packages(project: &Project) {
    let manager = project.manager;
    project.registry.publish(["lib@1.0.0", "listed@1.0.0", "parent@1.0.0 forced@1.0.0", "forced@1.0.0", "big@1.0.0"]);
    let settings = if manager.is_pnpm() { "pnpm-workspace.yaml" } else { ".yarnrc.yml" };
    let (listed, sibling) = if manager == Yarn1 { ("~1.0.0", "1.0.0") } else { ("catalog:", "workspace:*") };
    project.write(
        "packages/api",
        &app(&format!("big@^1.0.0 docs@{sibling} lib@1.0.0 listed@{listed} parent@^1.0.0")).with("name", "api"),
    );
    project.write("packages/docs", &Package::from("docs@1.0.0").file("index.js", ""));
    project.write("vendor/local", &Package::from("local@1.0.0"));
    if manager != Yarn1 {
        let packages = if manager.is_pnpm() { "packages: [packages/*]\n" } else { "" };
        project.append(settings, &format!("{packages}catalog:\n  # Shared\n  listed: '~1.0.0'\n"));
    }
    let mut root = Package::from("root@1.0.0 local@file:vendor/local")
        .with("private", true)
        .with("workspaces", json!(["packages/*"]));
    if manager == Pnpm12 {
        root.manifest.as_object_mut().unwrap().remove("workspaces");
    }
    project.lock(&root);
    project.registry.publish(["lib@1.0.1", "listed@1.1.0", "forced@1.0.1", "big@2.0.0"]);
    advise(project, &[("lib", "0..1.0.1"), ("listed", "0..1.1.0"), ("forced", "0..1.0.1"), ("big", "0..2.0.0")]);

    let ran = project.json(&["remediate", "--allow-major"]);
    let branch = ran.branch();
    assert_eq!(project.locked(&branch), "big@2.0.0 forced@1.0.1 lib@1.0.1 listed@1.1.0 parent@1.0.0");
    let api = &project.json_at(&branch, "packages/api/package.json")["dependencies"];
    assert_eq!([&api["big"], &api["lib"], &api["listed"]], ["^2.0.0", "1.0.1", &listed.replace("1.0.0", "1.1.0")]);
    assert!(
        manager == Yarn1
            || project.repo.show(&branch, settings).starts_with(&project.repo.read(settings).replace("1.0.0", "1.1.0"))
    );
    assert_eq!(overrides(project, &branch), json!({scoped(project, "parent", "forced"): "^1.0.1"}).to_string());
    assert_eq!(column(&ran.json["not_assessed"], "package"), ["local"]);
    assert!(project.diff(&branch).iter().all(|line| !line.contains("local")));
    assert!(column(&ran.json["signals"], "detail")[1].contains("cd ./packages/api"));
    assert!(ran.json["changed_packages"].as_array().unwrap().iter().all(|it| it["loaded"] == true), "{}", ran.stdout);
    project.assert_manager_agrees(&branch, &format!("cd packages/api && {} run test", manager.command()));
}

with!(Npm12 Pnpm9 Pnpm10 Pnpm11 Yarn1 Yarn4: a_patched_package_is_reported_and_not_moved);
fn a_patched_package_is_reported_and_not_moved(project: &Project) {
    let patch = "diff --git a/patched.js b/patched.js\nnew file mode 100644\n--- /dev/null\n+++ b/patched.js\n@@ -0,0 +1 @@\n+// Patched\n";
    project.registry.publish(["fork@1.0.0"]);
    let (root, file) = match project.manager {
        Yarn1 => (
            app("fork@^1.0.0 lib@^1.0.0").with("scripts", json!({"preinstall": "npx only-allow yarn"})),
            "patches/fork+0.9.0.patch",
        ),
        Yarn3 | Yarn4 => (app("fork@patch:fork@npm%3A1.0.0#~/patches/fork.patch lib@^1.0.0"), "patches/fork.patch"),
        Npm12 => (
            app("fork@^1.0.0 lib@^1.0.0").with("patchedDependencies", json!({"fork@1.0.0": "patches/fork.patch"})),
            "patches/fork.patch",
        ),
        Pnpm11 => {
            project.append("pnpm-workspace.yaml", "patchedDependencies:\n  fork@1.0.0: patches/fork.patch\n");
            (app("fork@^1.0.0 lib@^1.0.0"), "patches/fork.patch")
        }
        _ => (
            app("fork@^1.0.0 lib@^1.0.0")
                .with("pnpm", json!({"patchedDependencies": {"fork@1.0.0": "patches/fork.patch"}})),
            "patches/fork.patch",
        ),
    };
    project.repo.write(file, patch);
    project.around(&root);
    project.registry.publish(["fork@1.0.1"]);
    project.advise(&advisory(2, "fork", "0..1.0.1"));

    let applied = if project.manager == Yarn1 { "true" } else { "node -e 'require(\"fork/patched\")'" };
    let ran = project.json(&["remediate", "--test-command", applied]);
    assert_eq!(project.locked(&ran.branch()), "fork@1.0.0 lib@1.0.1");
    assert_eq!(remaining(ran.says("fork@1.0.0 is patched by")), ["fork fix_blocked"]);
    assert_eq!(ran.json["changed_packages"][0]["loaded"], false);
}

#[test]
fn npm_leaves_what_patch_package_patches_even_below_an_ancestor() {
    let world =
        World::scenario(&app("lib@^1.0.0"), &["lib@1.0.0 @s/fork@1.0.0", "@s/fork@1.0.0"], &["lib@1.0.1"], "0..1.0.1");
    world.repo.write("patches/lib++@s+fork+1.0.0.patch", "");
    world.repo.commit();
    world.fix(&[]).stops(3, "fix_blocked").says("@s/fork@1.0.0 is patched by patches/lib++@s+fork+1.0.0.patch");
}

#[test]
fn pnpm_12_gets_the_file_that_it_reads_overrides_from() {
    let project = Project::new(Pnpm12);
    project.registry.publish(["parent@1.0.0 lib@1.0.0"]);
    project.around(&app("parent@^1.0.0"));
    let ran = project.fix(&[]);
    assert_eq!(project.repo.show(&ran.branch(), "pnpm-workspace.yaml"), "overrides:\n  parent@1.0.0>lib: ^1.0.1\n");
    project.repo.git(&["apply", ran.json["patch_path"].as_str().unwrap()]);
}

#[test]
fn a_resolution_that_would_reach_another_major_is_refused() {
    let project = Project::new(Yarn1);
    project.registry.publish([
        "parent@1.0.0 lib@1.0.0",
        "parent@2.0.0 lib@^2.0.0",
        "lib@2.0.0",
        "top@1.0.0 parent@1.0.0",
    ]);
    project.around(&app("parent@^2.0.0 top@^1.0.0"));
    let ran = project.fix(&["--dry-run"]);
    ran.says("a resolution would reach every parent, and parent@2.0.0 requires lib ^2.0.0");
}

#[test]
fn berry_in_a_subfolder_inherits_its_settings_and_keeps_the_node_gyp_that_it_added() {
    let project = Project::new(Yarn4);
    let native = |spec| Package::from(spec).with("scripts", json!({"build": "node-gyp rebuild"}));
    project.registry.publish([native("lib@1.0.0"), "node-gyp@1.0.0 tool@^1.0.0".into(), "tool@1.0.0".into()]);
    project.repo.write(".yarnrc.yml", "compressionLevel: mixed\nnodeLinker: pnpm\n");
    project.write("site", &app("lib@^1.0.0"));
    project.repo.write("site/yarn.lock", "");
    project.shell(project.repo.path(), &format!("cd site && {}", project.locking()));
    project.repo.commit();
    project.registry.publish([native("lib@1.0.1"), "node-gyp@2.0.0".into(), "tool@1.1.0".into()]);
    project.advise(&advisory(1, "lib", "0..1.0.1"));

    let ran = project.fix(&["site"]);
    assert_eq!(
        (&ran.exits(0).json["lock_entries_changed"], &ran.json["changed_packages"][0]["loaded"]),
        (&json!(2), &json!(true))
    );
    ran.says("a clean install of 3 packages");
}

with!(Pnpm8 Yarn1 Yarn3: a_download_is_skipped_and_the_tests_may_install_again);
fn a_download_is_skipped_and_the_tests_may_install_again(project: &Project) {
    project.registry.publish([crate::jail::downloader()]);
    let test = format!("{} install && node index.js", project.manager.command());
    project.around(&app("lib@^1.0.0 cypress@^1.0.0").with("scripts", json!({"test": test})));
    let ran = project.fix(&[]);
    ran.exits(0).says("CYPRESS_INSTALL_BINARY=0");
    assert_eq!(project.changed_files(&ran.branch()), [project.manager.lockfile()]);
}

with!(Yarn1: a_locked_package_that_refuses_this_node_stops_nothing);
fn a_locked_package_that_refuses_this_node_stops_nothing(project: &Project) {
    project.registry.publish([Package::from("old@1.0.0").with("engines", json!({"node": ">=4 <=9"}))]);
    project.repo.write(".yarnrc", "ignore-engines true\n");
    project.around(&app("lib@^1.0.0 old@^1.0.0"));
    project.repo.write(".yarnrc", "");
    project.repo.commit();
    project.fix(&[]).exits(0).says("Yarn ignored `engines`: before any change, old@1.0.0 refuses Node");
}

with!(Yarn1: a_fix_that_refuses_this_node_is_not_taken);
fn a_fix_that_refuses_this_node_is_not_taken(project: &Project) {
    project.around(&app("lib@^1.0.0"));
    project.registry.publish([Package::from("lib@1.0.2").with("engines", json!({"node": ">=4 <=9"}))]);
    assert_eq!(project.fix(&[]).exits(0).fixed(), ["lib 1.0.0 1.0.1 lockfile"]);
}

with!(Pnpm8 Pnpm9 Pnpm10 Pnpm11 Pnpm12: a_package_that_the_fix_reaches_by_a_new_path_keeps_its_dependencies);
fn a_package_that_the_fix_reaches_by_a_new_path_keeps_its_dependencies(project: &Project) {
    project.registry.publish(["top@1.0.0 mid@^1.0.0", "mid@1.0.0 shared@^1.0.0", "shared@1.0.0 leaf@^1.0.0"]);
    project.registry.publish(["leaf@1.0.0", "lib@1.0.0"]);
    project.lock(&app("lib@^1.0.0 top@^1.0.0"));
    project.registry.publish(["leaf@1.1.0", "other@1.0.0 leaf@^1.1.0"]);
    project.lock(&app("lib@^1.0.0 other@^1.0.0 top@^1.0.0"));
    let before = project.locked("HEAD");
    assert!(before.contains("leaf@1.0.0 leaf@1.1.0"), "{before}");
    project.registry.publish(["lib@1.0.1 shared@^1.0.0"]);
    advise(project, &[("lib", "0..1.0.1")]);

    let branch = project.fix(&[]).exits(0).branch();
    assert_eq!(project.locked(&branch), before.replace("lib@1.0.0", "lib@1.0.1"));
    project.assert_manager_agrees(&branch, "true");
}

// From 11 on, pnpm itself refuses to install such a lockfile.
with!(Pnpm8 Pnpm9 Pnpm10: another_platforms_package_stays_though_the_registry_lacks_it);
fn another_platforms_package_stays_though_the_registry_lacks_it(project: &Project) {
    let foreign = Package::from("tool-aix@1.0.0 leaf@^1.0.0").with("os", json!(["aix"]));
    let tool = Package::from("tool@1.0.0").with("optionalDependencies", json!({"tool-aix": "1.0.0"}));
    project.registry.publish([foreign, tool, "leaf@1.0.0".into(), "lib@1.0.0".into()]);
    project.lock(&app("lib@^1.0.0").with("devDependencies", json!({"tool": "^1.0.0"})));
    // It is then no longer only for development, which pnpm 8 writes into its entry.
    project.registry.publish(["lib@1.0.1 tool@^1.0.0"]);
    advise(project, &[("lib", "0..1.0.1")]);
    project.registry.spoil("tool-aix", codegenie_testkit::Fault::Replies(404, Vec::new()));

    let branch = project.fix(&[]).exits(0).branch();
    assert_eq!(project.locked(&branch), "leaf@1.0.0 lib@1.0.1 tool-aix@1.0.0 tool@1.0.0");
    assert!(project.repo.show(&branch, project.manager.lockfile()).contains("os: [aix]"));
}

with!(Npm10 Pnpm10 Yarn4: an_install_script_runs_without_the_step_that_downloads_its_tool);
fn an_install_script_runs_without_the_step_that_downloads_its_tool(project: &Project) {
    let postinstall = format!("{} run lint:workspaces && touch generated", project.manager.command());
    let test = "test -f generated && grep -q 'lint:workspaces &&' package.json && node index.js";
    let scripts = json!({"lint:workspaces": "npx tool@latest", "postinstall": postinstall, "test": test});
    project.around(&app("lib@^1.0.0").with("scripts", scripts));
    let ran = project.fix(&[]);
    ran.exits(0).says("the install left out `npx tool@latest`");
    assert_eq!(project.changed_files(&ran.branch()), [project.manager.lockfile()]);
}

with!(Npm10: a_step_whose_tool_is_locked_in_that_version_runs);
fn a_step_whose_tool_is_locked_in_that_version_runs(project: &Project) {
    let tool = Package::from("tool@8.0.0").with("bin", json!({"tool": "index.js"}));
    project
        .registry
        .publish([tool.file("index.js", "#!/usr/bin/env node\nrequire('fs').writeFileSync('patched', '')")]);
    let scripts = json!({"postinstall": "npx tool@8", "test": "test -f patched"});
    project.around(&app("lib@^1.0.0 tool@^8.0.0").with("scripts", scripts));
    project.fix(&[]).exits(0);
}
