//! Ordinary projects must work in the jail.

use crate::world::*;

fn scripted(scripts: Value) -> Package {
    app("lib@^1.0.0").with("scripts", scripts)
}

#[test]
fn without_tests_the_install_is_validated_and_confidence_is_degraded() {
    for scripts in [json!({}), json!({"test": "echo \"Error: no test specified\" && exit 1"})] {
        let world = World::around(&scripted(scripts));
        let ran = world.fix(&[]);
        assert_eq!((&ran.exits(0).json["confidence"], &ran.json["test_runs"]), (&json!("degraded"), &json!(0)));
        assert!(ran.file("summary.md").contains("no tests ran"));
        assert!(world.repo.git(&["log", "-1", &ran.branch()]).contains("no tests ran"));
        world.text(&["remediate", "--cve", CVE]).says("confidence: degraded");
    }
}

#[test]
fn the_test_command_is_a_shell_line_from_the_flag_or_the_repository() {
    let world = World::around(&scripted(json!({"make": "touch built", "test": "test -e built"})));
    world.fix(&[]).stops(7, "baseline_failing").says("--test-command");
    world.fix(&["--test-command", "npm run make && npm test"]).exits(0);

    world.repo.write("codegenie.yaml", "\u{feff}# ours\r\ntest_command: npm run make && npm test\r\n");
    world.repo.commit();
    world.fix(&[]).exits(0);
    world.fix(&["--test-command", "false"]).exits(7);
}

#[test]
fn install_scripts_run_in_npms_order_and_an_optional_one_may_fail() {
    let world = World::simple();
    let logging = |word: &str| format!("echo {word} >> /run/codegenie/work/order");
    world.registry.publish([
        Package::from("tool@1.0.0").with("scripts", json!({"postinstall": logging("dependency")})),
        Package::from("extra@1.0.0").with("scripts", json!({"install": "exit 1"})),
    ]);
    let test = "test \"$(xargs < order)\" = 'dependency postinstall prepare'";
    let scripts = json!({"prepare": logging("prepare"), "postinstall": logging("postinstall"), "test": test});
    world.lock(
        &app("lib@^1.0.0 tool@1.0.0").with("scripts", scripts).with("optionalDependencies", json!({"extra": "1.0.0"})),
    );
    world.fix(&[]).exits(0);
}

#[test]
fn a_native_module_is_compiled() {
    let world = World::scenario(&app("lib@^1.0.0"), &["lib@1.0.0"], &[], "0..1.0.1");
    let addon = Package::from("lib@1.0.1")
        .file("binding.gyp", r#"{"targets": [{"target_name": "addon", "sources": ["addon.c"]}]}"#)
        .file("addon.c", "#include <node_api.h>\nNAPI_MODULE_INIT() { return exports; }\n")
        .file("index.js", "require('./build/Release/addon.node')");
    world.registry.publish([addon]);
    world.fix(&[]).exits(0);
}

#[test]
fn a_workspaces_program_is_linked() {
    let world = World::simple();
    let tool =
        Package::from("tool@1.0.0").with("bin", json!({"check": "check.js"})).file("check.js", "#!/usr/bin/env node\n");
    world.write("tool", &tool);
    world.lock(&scripted(json!({"test": "check"})).with("workspaces", json!(["tool"])));
    world.fix(&[]).exits(0);
}

#[test]
fn a_subfolder_sees_the_whole_repository_with_submodules_lfs_and_a_git_of_its_own() {
    let world = World::new();
    let shared = Repo::init(world.path("shared"));
    shared.write("data", "from the submodule");
    shared.commit();
    world.repo.git(&["submodule", "--quiet", "add", shared.path().to_str().unwrap(), "shared"]);
    let oid = "ab".repeat(32);
    world.repo.write("large", format!("version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 8\n"));
    world.repo.write(&format!(".git/lfs/objects/ab/ab/{oid}"), "from LFS");
    world.repo.git(&["remote", "add", "origin", "https://user:password@git.test/repo"]);

    let test = "grep submodule ../../shared/data && grep LFS ../../large && test \"$CI\" = true && git fsck --strict \
                && test -z \"$(git status --porcelain)$(git remote)\" && test \"$(git rev-list --count HEAD)\" = 1";
    world.registry.publish(["lib@1.0.0"]);
    world.write("apps/web", &scripted(json!({"test": test})).file(".gitignore", "node_modules"));
    world.npm(&world.repo.path().join("apps/web"), &["install", "--package-lock-only"]);
    world.repo.commit();
    world.registry.publish(["lib@1.0.1"]);
    world.advise(&advisory(1, "lib", "0..1.0.1"));

    assert_eq!(world.changed_files(&world.fix(&["apps/web"]).branch()), ["apps/web/package-lock.json"]);

    world.repo.git(&["submodule", "--quiet", "deinit", "shared"]);
    world.fix(&["apps/web"]).stops(7, "baseline_failing").says("git submodule update --init");
}

#[test]
fn a_project_that_no_plugin_serves_needs_a_person() {
    for files in [&["go.mod"][..], &[MANIFEST, "bun.lock"]] {
        let world = World::new();
        for file in files {
            world.repo.write(file, "{}");
        }
        world.repo.commit();
        world.advise(&advisory(1, "lib", "0..1.0.1"));
        assert!(world.fix(&[]).stops(7, "no_concrete_match").file("handoff.md").contains("nothing was checked"));
    }
}

#[test]
fn a_workspace_may_be_a_submodule() {
    let world = World::simple();
    let shared = Repo::init(world.path("shared"));
    Package::from("shared@1.0.0").contents().for_each(|(file, text)| shared.write(&file, text));
    shared.commit();
    world.repo.git(&["submodule", "--quiet", "add", shared.path().to_str().unwrap(), "shared"]);
    world.lock(&app("lib@^1.0.0 shared@1.0.0").with("workspaces", json!(["shared"])));
    world.fix(&[]).exits(0);
}

#[test]
fn a_project_that_npm_refuses_whatever_the_fix_is_red_already() {
    let world = World::simple();
    world.repo.edit_json(MANIFEST, |manifest| manifest["os"] = json!(["aix"]));
    world.repo.commit();
    world.fix(&[]).stops(7, "baseline_failing").says("EBADPLATFORM");
}

#[test]
fn a_publishing_chore_that_needs_the_network_is_noted_and_any_other_failure_counts() {
    let with = |script: &str, line: &str| World::around(&scripted(json!({script: line, "test": "true"}))).fix(&[]);
    let calling_out = "curl -fs https://service.test/";
    with("prepublish", calling_out).exits(0).says("`npm run prepublish` could not finish without service.test");
    with("postinstall", calling_out).stops(7, "baseline_failing").says("--allow-host service.test");
    with("prepare", "false").stops(7, "baseline_failing");
}
