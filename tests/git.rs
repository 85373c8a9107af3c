//! The branch, and the checkout that must stay as it is.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::world::*;

#[test]
fn the_checkout_is_untouched_and_no_hook_or_filter_runs() {
    let world = World::simple();
    world.repo.write(".gitattributes", "*.json filter=canary\n");
    world.repo.commit();
    world.repo.write("staged", "");
    world.repo.git(&["add", "staged"]);
    world.repo.edit_json(MANIFEST, |manifest| manifest["description"] = "not committed".into());
    let status = world.repo.git(&["status", "--porcelain", "--branch"]);

    let canary = format!("touch {}", world.path("canary").display());
    let config = world.repo.read(".git/config");
    world.repo.write(
        ".git/config",
        format!("{config}[filter \"canary\"]\nclean = {canary}\nsmudge = {canary}\n[core]\nfsmonitor = {canary}\n"),
    );
    for hook in ["pre-commit", "post-commit", "commit-msg", "reference-transaction", "post-checkout"] {
        world.repo.write(&format!(".git/hooks/{hook}"), format!("#!/bin/sh\n{canary}\n"));
        std::fs::set_permissions(world.repo.path().join(".git/hooks").join(hook), PermissionsExt::from_mode(0o755))
            .unwrap();
    }
    let index = || std::fs::read(world.repo.path().join(".git/index")).unwrap();
    let index_before = index();

    let branch = world.fix(&[]).says("package.json has uncommitted changes").branch();
    assert!(!world.path("canary").exists() && index() == index_before);
    world.repo.write(".git/config", config);
    assert_eq!(world.repo.git(&["status", "--porcelain", "--branch"]), status);
    assert_eq!(world.changed_files(&branch), [LOCK]);
    assert_eq!(world.repo.git(&["rev-parse", &format!("{branch}^")]), world.repo.git(&["rev-parse", "HEAD"]));
}

#[test]
fn a_second_run_changes_nothing() {
    let world = World::simple();
    let branch = world.fix(&[]).branch();
    let suffix = branch.strip_prefix("codegenie/cve-2099-0001-").unwrap();
    assert!(suffix.len() == 8 && suffix.bytes().all(|byte| byte.is_ascii_hexdigit()));

    let refs = world.repo.git(&["show-ref"]);
    assert_eq!(world.fix(&[]).says("already held this fix").branch(), branch);
    assert_eq!(world.repo.git(&["show-ref"]), refs);

    world.repo.git(&["merge", "--quiet", &branch]);
    world.fix(&[]).stops(3, "not_affected");
}

#[test]
fn a_branch_of_the_same_name_with_other_content_is_a_race() {
    let world = World::simple();
    let branch = world.fix(&[]).branch();
    world.repo.git(&["branch", "--force", &branch, "HEAD"]);
    world.fix(&[]).fails("escalate.filesystem_race");
    assert!(world.changed_files(&branch).is_empty());
}

#[test]
fn linked_worktrees_and_shallow_clones_work() {
    let world = World::simple();
    world.repo.commit();
    let (worktree, shallow) =
        (world.path("worktree").display().to_string(), world.path("shallow").display().to_string());
    world.repo.git(&["worktree", "add", "--quiet", "--detach", &worktree]);
    world.repo.git(&["clone", "--quiet", "--depth=1", &format!("file://{}", world.repo.path().display()), &shallow]);
    assert_eq!(world.fix(&[&worktree]).branch(), world.fix(&[&shallow]).branch());
}

#[test]
fn a_state_folder_that_the_repository_supplies_is_refused() {
    let world = World::simple();
    let state = world.repo.path().join(".codegenie");
    symlink(world.path("home"), &state).unwrap();
    world.fix(&[]).fails("state.symlink");

    std::fs::remove_file(state).unwrap();
    world.repo.write(".codegenie/events.jsonl", "");
    world.repo.commit();
    world.fix(&[]).fails("state.tracked");
}

#[test]
fn repositories_that_cannot_be_used_are_named() {
    let world = World::new();
    world.advise(&advisory(1, "lib", "0..1.0.1"));
    assert!(world.fix(&[]).fails("git.no_commit").file("remediation-report.yaml").contains("git.no_commit"));
    world.fix(&["../home"]).fails("git.not_a_repository");
    world.fix(&["../nowhere"]).fails("git.not_a_repository");
    assert!(!world.path("home/.codegenie").exists());

    world.repo.git(&["init", "--quiet", "--object-format=sha256", "../sha256"]);
    world.fix(&["../sha256"]).fails("git.unsupported_format").says("SHA-256");
    world.repo.write(".git/config", "[core]\nrepositoryformatversion = 1\n[extensions]\nrefStorage = reftable\n");
    world.fix(&[]).fails("git.unsupported_format").says("reftable");
}
