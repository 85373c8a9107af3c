//! Repairs and `check` in a Rust project.

use super::*;
use crate::agents::hire;
use crate::briefs::{brief, follow};

const SOURCE: &str = "pub fn one() -> u8 { the_lib::old() }\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn works() { if super::one() != 1 { panic!() } }\n}\n";

/// `the-lib` 1.0.1 calls its `old` function `renamed`, so the project no longer compiles.
fn renaming() -> Rust {
    let rust = Rust::new();
    let with = |spec, name| Crate::from(spec).file("src/lib.rs", &format!("pub fn {name}() -> u8 {{ 1 }}"));
    rust.crates.publish([with("the-lib@1.0.0", "old")]);
    rust.app("the-lib = '1'");
    rust.repo.write("src/lib.rs", SOURCE);
    rust.repo.commit();
    rust.crates.publish([with("the-lib@1.0.1", "renamed").file("CHANGELOG.md", "## 1.0.1\nSee renamed.")]);
    rust.advise(&crate_advisory(1, "the-lib", "0..1.0.1"));
    rust
}

#[test]
fn each_attempt_is_compiled_anew_and_a_test_among_the_source_stays() {
    let rust = renaming();
    let edit = |find, replace| Step::edit("src/lib.rs", find, replace);
    let model = Model::scripted([
        edit("the_lib::old()", "the_lib::renamed() + 1"),
        edit("!= 1", "!= 2"),
        Step::say("Done."),
        edit(" + 1", ""),
    ]);
    rust.employ(&model);
    let ran = rust.runs("approve", rust.fix(&["--repair"]).stops(7, "needs_approval"), &[]);
    assert_eq!(rust.repo.show(&ran.branch(), "src/lib.rs"), SOURCE.replace("old", "renamed"));
    assert_eq!(ran.says("it changes a test").json["repairs"][0]["attempts"], 2);
    let prompt = model.take_prompts().remove(0);
    assert!(
        ["cannot find function `old`", "## src/lib.rs", "See renamed."].iter().all(|it| prompt.contains(it)),
        "{prompt}"
    );
}

#[test]
fn an_agent_can_compile_and_a_brief_leads_to_a_passing_check() {
    let rust = renaming();
    hire(&rust, "cp src/lib.rs /tmp; sed -i s/old/renamed/ src/lib.rs; cargo test && cp /tmp/lib.rs src", &Value::Null);
    let ran = rust.fix(&["--repair"]);
    assert!(ran.stops(1, "validation_failed").file("agent-1.log").contains("1 passed"));
    follow(&rust, &brief(&ran), ".", "sed -i s/old/renamed/ src/lib.rs").exits(0).says("the-lib 1.0.0");
}
