//! Nothing that a repository commits may configure the user's git, which runs outside any jail.

use super::*;

/// Commits `web/`, a project in a folder that has the shape of a repository whose `origin` is `elsewhere`.
fn disguised(world: &World, elsewhere: &Repo) {
    world.repo.git(&["clone", "--quiet", "--bare", "--no-hardlinks", ".", "web"]);
    for file in [MANIFEST, LOCK, "index.js"] {
        world.repo.write(&format!("web/{file}"), world.repo.read(file));
    }
    let config =
        format!("[core]\nbare = false\nworktree = .\n[remote \"origin\"]\nurl = {}\n", elsewhere.path().display());
    world.repo.write("web/config", config);
    world.repo.write("web/refs/heads/main", world.repo.git(&["rev-parse", "HEAD"]));
    world.repo.commit();
}

#[test]
fn a_committed_folder_is_never_taken_for_a_repository() {
    let world = World::simple();
    let elsewhere = bare(&world, "elsewhere.git");
    disguised(&world, &elsewhere);
    let origin = bare(&world, "origin.git");
    list(&world, &["origin.git#web", "repo/web"]);
    world.repo.git(&["remote", "add", "origin", origin.path().to_str().unwrap()]);

    let ran = fleet(&world, &["--push"]);
    let branch = entry(ran.exits(0), "origin.git#web")["branch"].as_str().unwrap();
    assert_eq!(references(&elsewhere), ["main"]);
    assert_eq!(references(&origin), [branch, "main"]);
    assert_eq!(world.changed_files(branch), ["web/package-lock.json"]);
    assert_eq!(world.repo.git(&["status", "--porcelain"]), "");
}

#[test]
fn attributes_start_none_of_the_users_filters() {
    let world = World::simple();
    world.repo.write(".gitattributes", "* filter=own\n");
    world.repo.commit();
    bare(&world, "origin.git");
    let filter =
        format!("[filter \"own\"]\nsmudge = touch {0} && cat\nclean = touch {0} && cat\n", world.path("ran").display());
    std::fs::write(world.path("home/.gitconfig"), filter).unwrap();
    list(&world, &["origin.git"]);
    for _ in ["a new clone", "one that is there"] {
        fleet(&world, &["--scan-only"]).exits(1);
        assert!(!world.path("ran").exists());
    }
}
