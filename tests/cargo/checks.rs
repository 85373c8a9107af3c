//! How a fix to a Rust project is judged.

use super::*;

fn with_tests(rust: &Rust, tests: &str) {
    rust.repo.write("src/lib.rs", tests);
    rust.repo.commit();
}

#[test]
fn the_search_drops_what_breaks_and_compiles_nothing_twice() {
    let old = ["lib@1.0.0", "bad@1.0.0", "idle@1.0.0"];
    let rust = Rust::scenario("lib = '1'\nbad = '1'\nidle = '1'", &old, &["lib@1.0.1"], "0..1.0.1");
    rust.crates.publish([Crate::from("bad@1.0.1").file("src/lib.rs", "pub const RENAMED: u8 = 1;")]);
    rust.advise(&crate_advisory(2, "bad", "0..1.0.1"));
    with_tests(&rust, "#[test] fn works() { assert!(!bad::VERSION.is_empty()) }");

    let ran = rust.json(&["remediate"]);
    assert_eq!(rust.crates_at(&ran.branch()), "bad@1.0.0 idle@1.0.0 lib@1.0.1");
    ran.says("cannot find value `VERSION`");
    assert_eq!(column(&ran.json["remaining"], "reason"), ["breaks_tests"]);
    let logs = Path::new(ran.json["report_path"].as_str().unwrap()).parent().unwrap().read_dir().unwrap().flatten();
    let logs = logs.filter(|it| it.path().extension().is_some_and(|it| it == "log"));
    let logs: String = logs.map(|it| std::fs::read_to_string(it.path()).unwrap()).collect();
    assert_eq!(["idle v1.0.0", "lib v1.0.1"].map(|it| logs.matches(&format!("Compiling {it}")).count()), [1, 1]);
    assert_eq!(ran.json["changed_packages"], json!([{"package": "lib", "version": "1.0.1", "loaded": true}]));
    assert!(rust.runs("replay", &ran, &[]).exits(0).json["divergence"].is_null());
}

#[test]
fn red_tests_are_compared_one_by_one() {
    let rust = Rust::simple();
    rust.repo.write("tests/late.rs", "#[test] fn works() { assert_ne!(lib::VERSION, \"1.0.2\") }");
    with_tests(&rust, "#[test] fn red() { panic!() }");
    rust.crates.publish(["lib@1.0.2"]);
    let ran = rust.fix(&[]);
    assert_eq!(ran.exits(0).fixed(), ["lib 1.0.0 1.0.1 lockfile"]);
    assert_eq!((&ran.json["baseline_failures"], &ran.json["confidence"]), (&json!(["app: red"]), &json!("degraded")));
    ran.says("does not now: late: works");
}

#[test]
fn a_program_without_a_harness_counts_beside_red_tests_and_a_build_script_runs_for_each_candidate() {
    let rust = Rust::simple();
    let manifest = "build = 'tools/make.rs'\n[dependencies]\nlib = '1'\n[[test]]\nname = 'own'\nharness = false";
    rust.repo.write(CARGO_TOML, package("app", manifest));
    rust.repo.write(
        "tools/make.rs",
        r#"fn main() { std::fs::write("src/made.rs", "").unwrap(); println!("cargo:rerun-if-changed=tools") }"#,
    );
    rust.repo.write("tests/own.rs", "fn main() { assert_eq!(lib::VERSION, \"1.0.0\") }");
    with_tests(&rust, "mod made; #[test] fn red() { panic!() }");
    rust.fix(&[]).stops(1, "validation_failed").says("a test that passed before does not now: own");
}

#[test]
fn a_report_claims_only_what_was_compiled_and_tested() {
    let rust = Rust::simple();
    let claims = |flags: &[&str]| {
        let ran = rust.fix(flags);
        format!(
            "{} {}",
            ran.exits(0).json["evidence"].as_str().unwrap(),
            ran.json["doubt"].as_str().unwrap_or_default()
        )
    };
    assert!(claims(&["--test-command", "cargo test || true"]).starts_with("install the tests pass even when"));
    with_tests(&rust, "");
    assert_eq!(claims(&[]), "build the test command ran none of the project's code");

    rust.repo.write(CARGO_TOML, package("app", "[target.'cfg(windows)'.dependencies]\nlib = '1'"));
    with_tests(&rust, "#[test] fn runs() {}");
    assert_eq!(claims(&[]), "tests no changed package was seen to be compiled into the tests");
    rust.text(&["remediate"]).says("the tests were compiled without lib");
}

#[test]
fn a_major_waits_for_a_person_and_a_run_resumes() {
    let rust = Rust::scenario("lib = '0.0.1'", &["lib@0.0.1"], &["lib@0.0.2"], "0..0.0.2");
    let registry = format!("[registries.mirror]\nindex = '{}'", rust.crates.index());
    rust.configure_cargo(&registry);
    rust.crates.demand("the-token");
    let ran = rust.fix(&[]);
    ran.fails("registry.unauthorized").says("; set CARGO_REGISTRIES_MIRROR_TOKEN");

    rust.set("CARGO_REGISTRIES_MIRROR_TOKEN", "the-token");
    rust.runs("resume", &ran, &[]).stops(7, "needs_major");
    assert_eq!(rust.crates_at(&rust.runs("approve", &ran, &[]).branch()), "lib@0.0.2");
    rust.audit().exits(0);
}

#[test]
fn a_crate_that_no_longer_compiles_is_named() {
    let rust = Rust::new();
    rust.crates.publish([Crate::from("lib@1.0.0"), Crate::from("old@1.0.0").file("src/lib.rs", "mistake")]);
    rust.app("lib = '1'\nold = '1'");
    rust.crates.publish(["lib@1.0.1"]);
    rust.advise(&crate_advisory(1, "lib", "0..1.0.1"));
    rust.fix(&[]).stops(7, "baseline_failing").says("cargo update --package old@1.0.0");
}

#[test]
fn the_plan_takes_the_variables_of_the_job_that_tests_and_not_its_compilers() {
    let rust = Rust::simple();
    let job = "on: push\njobs:\n  test:\n    env: {MODE: ci, RUSTFLAGS: -Dwarnings}\n    steps: [{run: cargo test}]";
    rust.repo.write(".github/workflows/ci.yml", job);
    with_tests(&rust, "fn unused() {} #[test] fn runs() { assert_eq!(std::env::var(\"MODE\").unwrap(), \"ci\") }");
    assert_eq!(rust.json(&["init"]).exits(0).json["baseline_failures"], json!([]));
    assert!(rust.repo.read("codegenie.yaml").contains("test_command: \"cargo test --workspace --locked\""));
}
