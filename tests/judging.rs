//! `codegenie check`, on changes that somebody else has made.

use crate::world::*;

const USE: &str = "src/use.js";

fn check(world: &World, flags: &[&str]) -> Ran {
    world.json(&[&["check"], flags].concat())
}

/// As a bot would, on a branch.
fn bump(world: &World, folder: &str, spec: &str) {
    world.repo.git(&["switch", "--quiet", "--force-create", "bot"]);
    world.npm(&world.repo.path().join(folder), &["install", "--package-lock-only", spec]);
    world.repo.commit();
}

#[track_caller]
fn fails(ran: &Ran, signal: &str) {
    let failed = ran.exits(1).json["signals"].as_array().unwrap().iter().filter(|it| it["reason"].is_string());
    let observed: Vec<_> = failed.filter(|it| it["reason"] != "not_run").map(|it| &it["kind"]).collect();
    assert_eq!((observed, &ran.json["passed"]), (vec![&json!(signal)], &json!(false)), "{}", ran.stdout);
}

#[test]
fn a_bots_branch_is_judged_against_the_default_branch_and_nothing_is_written() {
    let world = World::simple();
    let base = world.repo.git(&["rev-parse", "HEAD"]);
    bump(&world, ".", "lib@1.0.1");
    world.repo.write("draft.txt", "not committed");
    let state = || world.command("sh").args(["-c", "find . -type f | sort | xargs cksum"]).output().unwrap().stdout;
    let before = state();

    let ran = check(&world, &[]);
    assert_eq!(column(&ran.exits(0).json["removed"], "package"), ["lib"]);
    let keys = ["base_commit", "confidence", "evidence", "introduced", "changed_files"].map(|key| &ran.json[key]);
    assert_eq!(json!(keys), json!([base.trim(), "high", "tests", [], ["draft.txt", LOCK, MANIFEST]]));
    world.text(&["check"]).exits(0).says("The change passes").says("lib 1.0.0");
    assert_eq!(state(), before);
}

#[test]
fn the_working_tree_counts_with_what_it_adds_moves_and_deletes() {
    let world = World::renaming();
    world.npm(world.repo.path(), &["install", "--package-lock-only", "lib@1.0.1"]);
    fails(check(&world, &[]).says("lib.old is not a function"), "tests");

    world.repo.write("src/use/index.js", world.repo.read(USE).replace("old", "renamed"));
    fails(&check(&world, &[]), "tests");
    std::fs::remove_file(world.repo.path().join(USE)).unwrap();
    check(&world, &[]).exits(0);
    // What git ignores would be on no branch.
    world.repo.write(".gitignore", "use/\n");
    fails(check(&world, &[]).says("Cannot find module"), "tests");
}

#[test]
fn a_finding_that_comes_in_fails_unless_it_is_accepted_and_the_tests_run_either_way() {
    let world = World::simple();
    world.advise(&advisory(2, "lib", "1.0.1..2.0.0"));
    bump(&world, ".", "lib@1.0.1");
    let id = column(&check(&world, &[]).json["introduced"], "id").remove(0);
    world.repo.write("codegenie.yaml", format!("ignore: [{{id: {id}, reason: trust me}}]"));
    let ran = check(&world, &[]);
    fails(&ran, "cve_delta");
    assert_eq!(ran.json["failing"], json!(["cve_delta"]));
    check(&world, &["--accept", &id]).exits(0);
}

#[test]
fn the_lockfile_must_keep_to_the_policy_and_to_the_manifest() {
    let world = World::simple();
    bump(&world, ".", "lib@1.0.1");
    let lock = world.repo.read(LOCK);
    world
        .repo
        .edit_json(LOCK, |it| _ = it["packages"]["node_modules/lib"].as_object_mut().unwrap().remove("integrity"));
    fails(check(&world, &[]).says("has no integrity hash"), "lockfile_policy");

    world.repo.write(LOCK, lock);
    world.repo.edit_json(MANIFEST, |it| it["dependencies"]["lib"] = "^2.0.0".into());
    fails(&check(&world, &[]), "install");
}

#[test]
fn a_change_cannot_choose_its_own_check_or_edit_it_unasked() {
    let world = World::renaming();
    bump(&world, ".", "lib@1.0.1");
    world.repo.write("codegenie.yaml", "test_command: 'true'");
    fails(&check(&world, &[]), "tests");

    let manifest = world.repo.read(MANIFEST).replace("node index.js", "node -r lib -e 0");
    for (file, text) in [
        ("index.js", "require('lib')"),
        (USE, "require('lib'); process.exit(0)"),
        ("src/node_modules/lib/index.js", "exports.old = () => 1"),
        (MANIFEST, &manifest),
    ] {
        world.repo.write(file, text);
        world.repo.git(&["add", "--force", file]);
        fails(check(&world, &[]).says(&format!("edits what judges it: {file}")), "tests_intact");
        assert_eq!(check(&world, &["--allow-test-edits"]).exits(0).json["confidence"], "degraded");
        world.repo.git(&["reset", "--quiet", "--hard"]);
    }
    for (file, text) in
        [(USE, &*world.repo.read(USE).replace("old", "renamed")), ("test/new.js", "1"), (".gitignore", "a")]
    {
        world.repo.write(file, text);
    }
    assert_eq!(check(&world, &[]).exits(0).json["confidence"], "high");
}

#[test]
fn the_gate_reads_the_changed_source() {
    let world = World::simple();
    let handler = |name: &str, guard: &str| {
        format!(
            "export async function {name}(req, res) {{\n\
             const note = await db.note.findUnique({{ where: {{ id: req.body.id }} }})\n{guard}\n\
             await db.note.delete({{ where: {{ id: note.id }} }})\n}}\n"
        )
    };
    let guard = "if (note.ownerId !== req.user.id) throw new Error('no')";
    world.repo.write("notes.ts", handler("remove", guard));
    world.repo.commit();
    world.repo.write("bulk.ts", handler("purge", guard));
    check(&world, &[]).exits(0).says("security_gate");
    world.repo.write("bulk.ts", handler("purge", ""));
    fails(check(&world, &[]).says("bulk.ts"), "security_gate");
    world.repo.commit();
    world.repo.git(&["mv", "bulk.ts", "moved.ts"]);
    check(&world, &[]).exits(0);
}

#[test]
fn only_the_projects_that_a_change_touches_are_tried() {
    let world = World::simple();
    for (folder, test) in [("web", "node index.js"), ("red", "false")] {
        world.write(folder, &app("lib@^1.0.0").with("scripts", json!({"test": test})));
        world.repo.write(&format!("{folder}/{LOCK}"), world.repo.read(LOCK));
    }
    world.write("examples/a", &app("lib@^1.0.0"));
    world.repo.write(&format!("examples/a/{LOCK}"), world.repo.read(LOCK));
    world.repo.commit();
    bump(&world, "web", "lib@1.0.1");
    let ran = check(&world, &[]);
    assert_eq!([column(&ran.exits(0).json["projects"], "path"), column(&ran.json["removed"], "project")], [["web"]; 2]);

    world.repo.write("web/more.js", "1");
    assert_eq!(column(&check(&world, &[]).exits(0).json["projects"], "path"), [".", "web"]);
    std::fs::remove_file(world.repo.path().join("red").join(LOCK)).unwrap();
    fails(&check(&world, &[]), "install");
    world.repo.git(&["checkout", "--quiet", "."]);

    bump(&world, "red", "lib@1.0.1");
    fails(&check(&world, &[]), "tests");
    world.text(&["check"]).says("fails before the change too");
    bump(&world, "examples/a", "lib@1.0.1");
    check(&world, &["--base", "HEAD~"]).fails("check.unread_lockfile");
    check(&world, &["--base", "HEAD~", "examples/a"]).exits(0);
}

#[test]
fn a_submodule_counts_as_it_is_checked_out() {
    let world = World::simple();
    let inner = Repo::init(world.repo.path().join("inner"));
    inner.write("index.js", "");
    inner.commit();
    world.repo.write("index.js", "require('./inner')");
    world.repo.commit();
    inner.write("index.js", "throw new Error('it has moved on')");
    inner.commit();
    fails(check(&world, &[]).says("it has moved on"), "tests");
}

#[test]
fn a_base_that_cannot_be_found_is_never_taken_for_no_change() {
    let world = World::simple();
    check(&world, &[]).exits(0).says("nothing differs");
    check(&world, &["--base", "nowhere"]).fails("git.unknown_revision");
    world.repo.git(&["branch", "--move", "trunk-of-ours"]);
    check(&world, &[]).fails("check.no_base").says("--base");
    world.repo.write("index.js", "throw new Error('now it is broken')");
    fails(&check(&world, &["--allow-test-edits"]), "tests");
}
