//! Against a real Gitea.

use codegenie_testkit::contract;

use super::server::Gitea;
use super::{action, advance, forge, nightly};
use crate::world::*;

#[test]
fn it_passes_the_contract() {
    let world = World::new();
    let gitea = Gitea::start(&world);
    world.repo.commit();
    gitea.create(&world, "app");
    world.repo.write("file", "");
    world.repo.commit();
    world.repo.git(&["push", "--quiet", &gitea.writable("app"), "HEAD:refs/heads/one", "HEAD:refs/heads/two"]);
    let forge = forge("forgejo", &gitea.url, &gitea.address("app"), &gitea.token);
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(contract::forge(&*forge));
}

#[test]
fn three_ecosystems_share_one_branch_and_one_pull_request() {
    let python = crate::python::Python::new();
    python.index.publish(["lib@1.0.0"]);
    python.lock_with("uv", &["lib"]);
    python.index.publish(["lib@1.0.1"]);

    let rust = crate::cargo::Rust::simple();
    std::fs::create_dir(rust.repo.path().join("core")).unwrap();
    rust.repo.git(&["mv", "Cargo.toml", "Cargo.lock", "src", "core"]);
    rust.registry.publish(["lib@1.0.0"]);
    rust.write("web", &app("lib@^1.0.0"));
    rust.npm(&rust.repo.path().join("web"), &["install", "--package-lock-only"]);
    rust.registry.publish(["lib@1.0.1"]);
    for file in python.repo.git(&["ls-files"]).lines() {
        rust.repo.write(&format!("api/{file}"), python.repo.read(file));
    }
    rust.repo.commit();
    python.equip(&rust);
    rust.advise(&advisory(2, "lib", "0..1.0.1"));
    rust.advise(&codegenie_testkit::python_advisory(3, "lib", "0..1.0.1"));
    let gitea = Gitea::start(&rust);
    gitea.create(&rust, "app");
    rust.repo.git(&["remote", "add", "origin", &gitea.address("app")]);

    let ran = nightly(&rust, &[]);
    assert_eq!((action(ran.exits(0)), rust.branches().len()), ("opened 1".into(), 1));
    assert_eq!(rust.changed_files(&ran.branch()), ["api/uv.lock", "core/Cargo.lock", "web/package-lock.json"]);
    assert_eq!(column(&ran.json["projects"], "evidence"), ["tests"; 3]);
    let pulls = gitea.api("GET", "repos/bot/app/pulls", &Value::Null);
    assert_eq!(column(&pulls, "title"), ["Fix 3 known vulnerabilities"]);
}

#[test]
fn one_pull_request_follows_the_base_and_yields_to_people() {
    let world = World::simple();
    let mut hostile = advisory(1, "lib", "0..1.0.1");
    hostile["summary"] = "@reviewer fixes #1 and !1 <img src=x> https://other.example\n/close".into();
    world.advise(&hostile);
    let gitea = Gitea::start(&world);
    gitea.create(&world, "app");
    // Each way in which a job's checkout has a login that may only read.
    let (address, weak) = (gitea.address("app"), gitea.address("app").replace("//", "//job:stale@"));
    world.repo.git(&["remote", "add", "origin", &address]);
    world.at_home(".gitconfig", &format!("[credential]\nhelper = store\n[url \"{weak}\"]\ninsteadOf = {address}\n"));
    world.at_home(
        ".config/git/config",
        &format!("[http \"{}/\"]\nextraheader = Authorization: Basic eDp5\n", gitea.url),
    );
    let (origin, get) =
        (gitea.writable("app"), |path: &str| gitea.api("GET", &format!("repos/bot/app/{path}"), &Value::Null));
    let tip = || world.repo.git(&["ls-remote", &origin, "refs/heads/codegenie/fixes"]);

    let flags = ["--pr-label", "security", "--reviewer", "reviewer", "--commit-prefix", "chore(deps):"];
    let opened = nightly(&world, &flags);
    assert_eq!((action(opened.exits(0)), &opened.json["notes"]), ("opened 1".into(), &json!([])));
    let pull = get("pulls/1");
    assert_eq!(pull["title"], "chore(deps): Fix 1 known vulnerability");
    assert_eq!(
        [column(&pull["labels"], "name"), column(&pull["requested_reviewers"], "login")],
        [["security"], ["reviewer"]]
    );
    assert!(world.repo.git(&["log", "-1", "--format=%s", &opened.branch()]).starts_with("chore(deps): Upgrade lib"));
    assert_text_stays_text(&world, pull["html_url"].as_str().unwrap());
    let found = world.command("grep").args(["-rlF", &gitea.token, "."]).arg(world.path("home")).output().unwrap();
    assert!(found.stdout.is_empty() && !(opened.stdout + &opened.stderr).contains(&gitea.token));

    let first = tip();
    assert_eq!((action(&nightly(&world, &flags)), tip()), ("unchanged 1".into(), first.clone()));

    world.repo.write("news", "");
    advance(&world, &origin);
    let with_note = format!("Looks fine.\r\n\r\n{}", pull["body"].as_str().unwrap());
    gitea.api("PATCH", "repos/bot/app/pulls/1", &json!({"title": "Mine", "body": with_note}));
    let updated = nightly(&world, &[]);
    assert!(action(&updated) == "updated 1" && tip() != first);
    let pull = get("pulls/1");
    assert!(pull["title"] == "Mine" && pull["body"].as_str().unwrap().starts_with("Looks fine."));

    let branch = updated.branch();
    let theirs = world.repo.git(&["commit-tree", "-p", &branch, "-m", "Mine", &format!("{branch}^{{tree}}")]);
    world.repo.git(&["push", "--quiet", &origin, &format!("{}:refs/heads/codegenie/fixes", theirs.trim())]);
    advance(&world, &origin);
    assert_eq!(action(nightly(&world, &[]).exits(0).says("it has a person's commits")), "left 1");
    assert!(tip().starts_with(theirs.trim()));

    gitea.api("PATCH", "repos/bot/app/pulls/1", &json!({"state": "closed"}));
    world.repo.git(&["push", "--quiet", &origin, ":codegenie/fixes"]);
    assert_eq!((action(nightly(&world, &[]).says("a person closed it")), tip()), ("left 1".into(), String::new()));
    world.advise(&advisory(2, "lib", "0..1.0.1"));
    world.text(&["vuln-index", "refresh"]).exits(0);
    let reopened = nightly(&world, &[]);
    assert_eq!(action(&reopened), "opened 2");

    world.npm(world.repo.path(), &["update", "--package-lock-only"]);
    advance(&world, &origin);
    assert_eq!(action(nightly(&world, &[]).exits(0)), "closed 2");
    assert!(get("pulls/2")["state"] == "closed" && column(&get("issues/2/comments"), "body")[0].starts_with("Closing"));
    assert_eq!(nightly(&world, &[]).exits(0).json["pull_request"], Value::Null);
    world.runs("show", &reopened, &[]).says("opened http");
    world.audit().exits(0);
}

/// In the page as Chromium has it.
fn assert_text_stays_text(world: &World, url: &str) {
    let flags =
        ["--headless", "--no-sandbox", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
    let page = world.command("chromium").args(flags).args(["--dump-dom", url]).output().unwrap().stdout;
    let page = String::from_utf8(page).unwrap();
    let (_, text) = page.split_once("<strong>Removes 1 of 1 finding:</strong> 1 high.").unwrap();
    let (text, _) = text.split_once("raw-content").unwrap();
    assert!(text.contains("&lt;img src=x&gt;") && text.contains("<table") && !text.contains("<details open"), "{text}");
    assert_eq!(text.matches("<a ").count(), text.matches("href=\"https://osv.dev/").count(), "{text}");
}

#[test]
fn a_fleet_opens_ten_and_closes_one() {
    let world = World::simple();
    let gitea = Gitea::start(&world);
    // The git that comes with Gitea is newer than most systems', and asks for a login in another way.
    let newer = in_checkout("target/gitea/bin");
    world.set("PATH", &format!("{}:{}", newer.display(), std::env::var("PATH").unwrap()));
    let names: Vec<_> = (0..10).map(|number| format!("app{number}")).collect();
    for name in &names {
        gitea.create(&world, name);
    }
    std::fs::write(world.path("list"), names.iter().map(|name| gitea.address(name) + "\n").collect::<String>())
        .unwrap();
    let actions = || {
        let mut fleet = world.codegenie(&["fleet", "run", "list", "--open-pr", "--format=json"]);
        let ran = Ran::from(fleet.current_dir(world.path("")).output().unwrap());
        let entries = ran.exits(0).json["repositories"].as_array().unwrap();
        let mut actions: Vec<_> =
            entries.iter().map(|it| it["pull_request"]["action"].as_str().unwrap().to_owned()).collect();
        actions.sort();
        actions
    };
    assert_eq!(actions(), ["opened"; 10]);
    world.npm(world.repo.path(), &["update", "--package-lock-only"]);
    advance(&world, &gitea.writable("app0"));
    assert_eq!(actions(), [&["closed"][..], &["unchanged"; 9]].concat());
}
