//! Repositories with several projects.

use super::*;

/// Each of these folders is a project with the vulnerable `lib`.
fn repository(folders: &[&str]) -> World {
    let world = World::simple();
    let files = [MANIFEST, LOCK, "index.js"].map(|file| (file, world.repo.read(file)));
    world.repo.git(&["rm", "--quiet", MANIFEST, LOCK, "index.js"]);
    for folder in folders {
        for (file, text) in &files {
            world.repo.write(&format!("{folder}/{file}"), text);
        }
    }
    world.repo.commit();
    world
}

#[test]
fn each_project_gets_a_run_and_all_share_a_branch() {
    let world = repository(&["api", "broken", "red", "web", "examples/a", "web/test/fixtures/b"]);
    world.commit(&[("broken/package-lock.json", "{"), ("red/index.js", "throw 1"), (MANIFEST, "{}")]);
    let ran = world.json(&["remediate"]);
    let branch = ran.branch();
    assert_eq!(world.branches(), [branch.as_str()]);
    assert_eq!(world.changed_files(&branch), ["api/package-lock.json", "web/package-lock.json"]);
    assert_eq!(column(&ran.json["projects"], "path"), ["api", "broken", "red", "web"]);
    assert_eq!(column(&ran.json["projects"], "kind"), ["validated", "failed", "requires_human_review", "validated"]);
    assert_eq!(column(&ran.json["fixed"], "project"), ["api", "web"]);
    assert_eq!(ran.json["remaining"][0]["ecosystem"], "npm");
    let unread = column(&ran.json["not_assessed"], "package");
    assert_eq!(unread, ["examples/a/package-lock.json", "web/test/fixtures/b/package-lock.json"]);
    assert!(ran.file("summary.md").starts_with("# Fix 2 of 3 findings in 4 projects"));
    assert_eq!(world.repo.git(&["status", "--porcelain"]), "");

    let approve = ["runs", "approve", ran.json["projects"][2]["run_id"].as_str().unwrap(), "--repo", "red"];
    world.repo.git(&["switch", "--quiet", &branch]);
    world.json(&approve).exits(4).says("is checked out");
    world.repo.git(&["switch", "--quiet", "-"]);
    assert_eq!(world.json(&["runs", "resume", approve[2], "--repo", "red"]).branch(), branch);
    assert_eq!(world.changed_files(&branch).len(), 3);
    world.json(&["audit", "verify", "api"]).exits(0);
}

#[test]
fn a_folder_that_is_a_project_takes_the_flag() {
    let world = repository(&[".", "docs"]);
    assert_eq!(column(&world.json(&["scan"]).exits(1).json["projects"], "path"), ["."]);
    let scan = world.json(&["scan", "--recursive"]);
    assert_eq!(column(&scan.exits(1).json["findings"], "project"), [".", "docs"]);
    assert_eq!(scan.json["not_assessed"], json!([]));
    let sarif = world.text(&["scan", "--recursive", "--format", "sarif"]).json;
    let location = &sarif["runs"][0]["results"][1]["locations"][0]["physicalLocation"]["artifactLocation"];
    assert_eq!(location["uri"], "docs/package-lock.json");
    world.text(&["remediate", "--recursive"]).exits(0).says("Fixed 2 of 2 findings").says("docs  fixed 1 of 1 finding");
}

#[test]
fn without_a_branch_the_gravest_outcome_is_the_exit_code() {
    let world = repository(&["broken", "red"]);
    world.commit(&[("red/index.js", "throw 1")]);
    world.commit(&[("broken/package-lock.json", "{")]);
    world.json(&["remediate"]).fails("lockfile.malformed");
    assert_eq!(column(&world.json(&["scan"]).exits(4).json["findings"], "project"), ["red"]);
    world.commit(&[(MANIFEST, r#"{"dependencies": {"lib": "1"}}"#)]);
    world.json(&["remediate"]).fails("lockfile.missing");
}

#[test]
fn no_project_gets_a_file_through_a_link_that_the_repository_supplies() {
    let world = repository(&["api", "web"]);
    std::fs::write(world.path("home/credentials"), "secret").unwrap();
    std::os::unix::fs::symlink("../home/credentials", world.repo.path().join(".env")).unwrap();
    world.repo.commit();
    world.json(&["remediate", "--copy", ".env"]).fails("copy.unreadable");
}

#[test]
fn a_fleet_has_an_entry_for_each_project() {
    let world = repository(&["api", "web"]);
    world.commit(&[("Gemfile.lock", "")]);
    std::fs::write(world.path("list"), "repo").unwrap();
    let ran = world.json(&[
        "fleet",
        "run",
        world.path("list").to_str().unwrap(),
        "--out",
        world.path("out").to_str().unwrap(),
    ]);
    assert_eq!(column(&ran.exits(0).json["repositories"], "name"), ["repo/api", "repo/web", "repo"]);
    assert_eq!(ran.json["repositories"][2]["not_assessed"][0]["package"], "Gemfile.lock");
    assert_eq!(world.branches().len(), 2);
}
