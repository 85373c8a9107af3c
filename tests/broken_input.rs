//! Each kind of broken input gets an error that names its cause.

use crate::world::*;

#[test]
fn broken_files_are_named() {
    let world = World::simple();
    let good = world.repo.git(&["rev-parse", "HEAD"]);
    let lock = world.repo.read(LOCK);
    let manifest = |dependencies| format!("{:#}", app(dependencies).manifest);
    for (file, contents, id, words) in [
        (LOCK, lock.replacen("  \"version", "<<<<<<< HEAD\n  \"version", 1), "lockfile.conflict_markers", "line 3"),
        (LOCK, lock[..100].to_owned(), "lockfile.malformed", "EOF"),
        (LOCK, "{\"packages\":".repeat(10_000), "lockfile.too_deep", "128 levels"),
        (LOCK, r#"{"lockfileVersion": 9}"#.to_owned(), "lockfile.unsupported_version", "lockfileVersion 9"),
        (
            LOCK,
            r#"{"lockfileVersion": 3, "packages": {"node_modules/lib": 1}}"#.to_owned(),
            "lockfile.malformed",
            "not an object",
        ),
        (MANIFEST, manifest("lib@^2.0.0"), "lockfile.out_of_step", "app requires lib ^2.0.0, but lib@1.0.0 is locked"),
        (
            MANIFEST,
            manifest("lib@^1.0.0 new@1.0.0"),
            "lockfile.out_of_step",
            "app requires new 1.0.0, but it is not locked",
        ),
        (
            LOCK,
            lock.replace("\"resolved", "\"dependencies\": {\"gone\": \"1\"}, \"resolved"),
            "lockfile.out_of_step",
            "requires gone 1",
        ),
        (MANIFEST, "{,}".to_owned(), "manifest.malformed", "line 1 column 2"),
        ("codegenie.yaml", "test_command: [".to_owned(), "config.malformed", "codegenie.yaml"),
        ("codegenie.yaml", "#".repeat(300_000), "input.too_large", "256 KiB"),
        (
            "codegenie.yaml",
            format!("a: {}{}", "[".repeat(70), "]".repeat(70)),
            "config.malformed",
            "deeper than the limit of 64 levels",
        ),
        (
            "codegenie.yaml",
            format!("ignore: [{{id: {CVE}, reason: r, expires: soon}}]"),
            "config.malformed",
            "a date such as",
        ),
        (LOCK, format!("{{\"a\": [{}0]}}", "0,".repeat(6_000_000)), "input.too_large", "5000000 keys and values"),
    ] {
        world.repo.write(file, contents);
        world.repo.commit();
        let ran = world.fix(&[]);
        assert_eq!(ran.fails(id).says(words).json["partial_report_path"], ran.json["report_path"]);
        assert!(events(&ran.file("events.jsonl")).contains(&"StageFailed".to_owned()));
        world.repo.git(&["reset", "--quiet", "--hard", good.trim()]);
    }
    world.repo.git(&["rm", "--quiet", LOCK]);
    world.repo.commit();
    world.fix(&[]).fails("lockfile.missing").says("npm install --package-lock-only");
}

#[test]
fn a_registry_that_refuses_is_named_and_not_blamed_on_the_fix() {
    let world = World::simple();
    for (status, id) in [(401, "registry.unauthorized"), (429, "registry.rate_limited"), (503, "registry.unavailable")]
    {
        world.registry.fail(status, usize::MAX);
        world.fix(&[]).fails(id).says(&format!("127.0.0.1:{} answered {status}", world.registry.server.port));
    }
    world.registry.fail(429, 2);
    world.fix(&[]).exits(0);
}

#[test]
fn a_registry_that_is_down_is_named() {
    let mut world = World::simple();
    world.registry = Registry::start();
    world.fix(&[]).fails("registry.unreachable").says("refused");
}

#[test]
fn a_registry_that_fails_during_the_install_is_named_too() {
    let world = World::simple();
    let (other, url) = (Registry::start(), world.registry.url());
    other.publish(["@other/tool@1.0.0"]);
    std::fs::write(world.path("home/.npmrc"), format!("registry={url}\n@other:registry={}\n", other.url())).unwrap();
    world.lock(&app("lib@^1.0.0 @other/tool@1.0.0"));
    other.require_token("missing");
    world.fix(&[]).fails("registry.unauthorized").says("tool-1.0.0.tgz");
}

#[test]
fn the_users_config_is_read_and_its_mistakes_are_named() {
    let world = World::scenario(&app("lib@^1.0.0"), &["lib@1.0.0"], &[], "0..1.0.1");
    world.registry.publish([Package::from("lib@1.0.1").hours_old(30)]);
    let home = Repo::at(world.path("codegenie"));
    home.write("config.yaml", "limits: {test_secs: 5}");
    world.fix(&[]).fails("config.malformed").says("test_secs");
    home.write("config.yaml", "\u{feff}min_release_age_days: 1\r\ncolour: red\r\n");
    world.fix(&[]).exits(0).says("`colour` is not a setting");
}

#[test]
fn usage_errors_exit_with_2() {
    let world = World::new();
    world.text(&["frobnicate"]).exits(2);
    world.fix(&["--allow-host", "https://example.test/"]).exits(2).says("not a host name");
    world.text(&["completions", "bash"]).exits(0).says("--allow-major");
}
