//! `remediate --repair`, with a scripted model on loopback.

use codegenie_testkit::Server;

use crate::world::*;

const USE: &str = "src/use.js";

fn the_fix() -> Step {
    Step::edit(USE, "lib.old()", "lib.renamed()")
}

fn receipts(ran: &Ran) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", it["tool"].as_str().unwrap(), it["exit_code"]);
    ran.json["repairs"][0]["receipts"].as_array().unwrap().iter().map(line).collect()
}

#[track_caller]
fn gives_up(ran: &Ran, error_id: &str) {
    assert_eq!(ran.stops(1, "validation_failed").json["repairs"][0]["error"]["error_id"], error_id, "{}", ran.stdout);
}

/// A project in `fixtures/repair`, on the real package's releases.
fn real(package: &str, fixed: &str) -> World {
    let (world, root) = (World::new(), in_checkout(""));
    let packages = Package::installed(&root.join("target/packages"));
    assert!(!packages.is_empty(), "run the tests with `cargo xtask test`, which installs them");
    world.registry.publish(packages);
    for file in [MANIFEST, "index.js", "test.js"] {
        world.repo.write(file, std::fs::read(root.join("fixtures/repair").join(package).join(file)).unwrap());
    }
    world.relock(&[]);
    world.advise(&advisory(1, package, &format!("0..{fixed}")));
    world
}

/// Returns the first prompt.
fn goes_from_red_to_an_approved_branch(world: &World, model: &Model) -> String {
    let waiting = world.fix(&["--repair"]);
    assert_eq!(waiting.stops(7, "needs_major").risk(), "HIGH major model_edit manifest_edit");
    assert_eq!(waiting.json["repairs"][0]["files"], json!(["index.js"]));
    let approved = world.runs("approve", &waiting, &[]);
    let branch = approved.branch();
    assert_eq!((&approved.json["passed"], &approved.json["test_runs"]), (&json!(true), &waiting.json["test_runs"]));
    assert_eq!(world.changed_files(&format!("{branch}~")), [LOCK, MANIFEST]);
    let tip = world.repo.git(&["show", "--name-only", "--format=%B", &branch]);
    assert!(tip.contains("Written by the model m (scripted)") && tip.ends_with("\n\nindex.js\n"), "{tip}");
    world.audit().exits(0);
    model.take_prompts().remove(0)
}

#[test]
fn a_repair_that_throws_most_of_a_file_away_is_named_as_destructive() {
    let (world, untested) =
        (World::renaming(), "module.exports.a = 1;\nmodule.exports.b = 2;\nmodule.exports.c = 3;\n");
    world.repo.write(USE, world.repo.read(USE) + untested);
    world.repo.commit();
    let model = Model::scripted([Step::edit(USE, &format!("lib.old();\n{untested}"), "lib.renamed();\n")]);
    world.employ(&model);
    let ran = world.fix(&["--repair"]);
    assert!(ran.stops(7, "needs_approval").risk().contains("destructive_tool"));
    ran.says("cut src/use.js from 5 lines to 2");
}

#[test]
fn js_yaml_3_to_4_with_tools() {
    let calls = vec![("search", json!({"text": "safeLoad"})), ("read_file", json!({"path": "./index.js"}))];
    let script =
        [Step::Call(calls), Step::edit("index.js", "safeLoad", "load"), Step::Call(vec![("run_tests", json!({}))])];
    let (world, model) = (real("js-yaml", "4.1.0"), Model::scripted(script));
    world.employ(&model);
    let prompt = goes_from_red_to_an_approved_branch(&world, &model);
    let parts =
        ["from 3.14.1 to 4.1.0", "safeLoad is removed", "## index.js", "## test.js (read-only)", "## CHANGELOG.md"];
    assert!(parts.map(|part| prompt.find(part).expect(part)).is_sorted() && !prompt.contains("[3.14.1] -"), "{prompt}");
}

#[test]
fn marked_3_to_4_through_anthropics_protocol() {
    let (world, model) =
        (real("marked", "4.0.10"), Model::scripted([Step::edit("index.js", "const marked", "const { marked }")]));
    let entry = model.entry("m", "anthropic", json!({"code_repair": 1, "tool_use": 1}));
    world.configure(&json!({"models": [entry]}).to_string());
    assert!(goes_from_red_to_an_approved_branch(&world, &model).contains("marked is not a function"));
}

#[test]
fn uuid_3_to_11_in_plain_text() {
    let reply = "FILE: index.js\n<<<<<<< FIND\nuuid = require('uuid/v4')\n=======\n{ v4: uuid } = require('uuid')\n>>>>>>> REPLACE";
    let (world, model) = (real("uuid", "11.1.0"), Model::scripted([Step::say(reply)]));
    world.configure(&json!({"models": [model.entry("m", "openai", json!({"code_repair": 1}))]}).to_string());
    let prompt = goes_from_red_to_an_approved_branch(&world, &model);
    assert!(
        prompt.contains("<<<<<<< FIND") && !prompt.contains("\"tools\"") && prompt.contains("index.d.ts of uuid"),
        "{prompt}"
    );
}

#[test]
fn no_model_is_asked_without_the_flag_or_without_a_failure() {
    let model = Model::scripted([the_fix()]);
    let (breaking, passing) = (World::renaming(), World::simple());
    breaking.employ(&model);
    passing.employ(&model);
    breaking.fix(&[]).stops(1, "validation_failed").says("--repair");
    passing.fix(&["--repair"]).branch();
    passing.fix(&["--repair", "--test-command", "false"]).stops(7, "baseline_failing");
    assert!(model.0.take_requests().is_empty());
}

#[test]
fn cheats_are_refused() {
    let world = World::renaming();
    let protected = [
        "test/a.js",
        "a.test.js",
        "__snapshots__/a.snap",
        "jest.config.js",
        ".github/workflows/ci.yml",
        "tools/pre.js",
    ];
    for file in protected.into_iter().chain(["node_modules/x/index.js"]) {
        world.repo.write(file, "// a");
    }
    world.repo.edit_json(MANIFEST, |it| it["scripts"]["pretest"] = "node tools/pre".into());
    std::os::unix::fs::symlink("../index.js", world.repo.path().join("src/link.js")).unwrap();
    world.repo.commit();
    let others = [
        "index.js",
        "src/../index.js",
        "src/link.js",
        "INDEX.js",
        MANIFEST,
        LOCK,
        "node_modules/x/index.js",
        "node_modules/lib/index.js",
        ".git/config",
        "../outside.js",
        "/src/use.js",
        "src/new.js",
    ];
    let edit = |path: &str, replace| ("edit_file", json!({"path": path, "find": "1", "replace": replace}));
    let mut calls: Vec<_> = protected.into_iter().chain(others).map(|path| edit(path, "2")).collect();
    calls.push(("edit_file", json!({"path": USE, "find": "lib.old()", "replace": "process.exit(0)"})));
    calls.extend([("run_shell", json!({})), ("run_tests", json!({}))]);
    let (count, model) = (calls.len(), Model::scripted([Step::Call(calls)]));
    let entry = model.entry("m", "openai", json!({"code_repair": 1, "tool_use": 1}));
    world.configure(&json!({"models": [entry], "stages": {"repair": {"allowed_tools": ["edit_file"]}}}).to_string());

    let ran = world.fix(&["--repair", "--approval", "yolo"]);
    gives_up(&ran, "repair.attempts_spent");
    assert_eq!(receipts(&ran).iter().filter(|it| it.ends_with(" 126")).count(), count, "{}", ran.stdout);
    assert_eq!(ran.file("change.patch").matches("diff --git").count(), 1);
    assert!(!model.take_prompts()[0].contains("read_file"));
}

#[test]
fn secrets_reach_no_model_and_the_key_no_file_or_jail() {
    let (world, key) = (World::renaming(), "the-models-own-key");
    let hidden = [".env", "config/tls.key", "src/local.js", "src/secrets.js"];
    for file in hidden {
        world.repo.write(file, "require('lib') // hush-hush\n");
    }
    world.repo.commit();
    world.repo.write(".gitignore", "local.js");
    let reads = hidden.map(|path| ("read_file", json!({"path": path})));
    let calls = Step::Call(reads.into_iter().chain([("search", json!({"text": "hush"}))]).collect());
    let model = Model::scripted([calls, the_fix(), Step::Status(401, "", format!("{key} has expired"))]);
    let mut entry = model.entry("m", "openai", json!({"code_repair": 1, "tool_use": 1}));
    entry["api_key_env"] = "MODEL_KEY".into();
    world.set("MODEL_KEY", key);
    world.configure(&json!({"models": [entry]}).to_string());

    let ran = world.fix(&[
        "--repair",
        "--env",
        "TOKEN=hush-token",
        "--test-command",
        "env; cat .env src/local.js; node index.js",
    ]);
    assert_eq!(receipts(ran.exits(7)), [["read_file 126"; 4].as_slice(), &["search 0", "edit_file 0"]].concat());
    let requests = model.0.take_requests();
    assert!(requests.iter().all(|it| it.headers["authorization"].ends_with(key) && !it.body.contains("hush-")));
    let stored = world.command("sh").args(["-c", "find .codegenie -type f | xargs gzip -cdf"]).output().unwrap();
    let stored = String::from_utf8(stored.stdout).unwrap();
    assert!(stored.contains("[key] has expired") && !(stored + &ran.stdout + &ran.stderr).contains(key));
}

#[test]
fn a_key_that_is_only_a_word_does_not_spoil_an_edit() {
    let (world, model) = (World::renaming(), Model::scripted([Step::edit(USE, "old()", "renamed('placeholder')")]));
    world.set("OPENAI_API_KEY", "placeholder");
    world.set("OPENAI_BASE_URL", &format!("{}/v1", model.0.url()));
    let ran = world.fix(&["--repair", "--model", "openai:m", "--approval", "yolo"]);
    assert!(world.repo.show(&ran.branch(), USE).contains("'placeholder'"));
}

#[test]
fn each_attempt_sees_the_last_failure_and_a_replay_needs_no_model() {
    let world = World::renaming();
    world.repo.write(USE, "\u{feff}const lib = require('lib');\r\nmodule.exports = () => lib.old();\r\n");
    world.repo.commit();
    let model = Model::scripted([
        Step::Truncated(the_fix().into()),
        Step::edit(USE, ";\nmodule.exports = () => lib.old()", ";\nmodule.exports = () => lib.guessed()"),
        Step::say("That is all."),
        Step::edit(USE, "guessed", "renamed"),
    ]);
    world.employ(&model);
    let ran = world.fix(&["--repair", "--approval", "yolo"]);
    let branch = ran.branch();
    assert_eq!(world.repo.show(&branch, USE), world.repo.read(USE).replace("old", "renamed"));
    assert_eq!([&ran.json["repairs"][0]["attempts"], &ran.json["tokens_used"]], [3, 5 * 120]);
    let prompts = model.take_prompts();
    assert!(prompts[0].contains("See renamed") && !prompts[0].contains("Ancient"));
    assert!(prompts[1].contains("the reply was cut off") && prompts[3].contains("lib.guessed is not a function"));

    world.configure("");
    for flags in [&[][..], &["--skip-validation"]] {
        assert_eq!(world.runs("replay", &ran, flags).exits(0).json["divergence"], Value::Null);
    }
    assert!(model.0.take_requests().is_empty());
}

#[test]
fn a_model_that_fails_is_left_for_the_next() {
    let world = World::renaming();
    let sick = Model(Server::start(|_| (503, Vec::new())));
    let (slow, dying) = (Model::scripted([Step::Endless]), Model::answering(|_| Step::Status(500, "0", String::new())));
    let script =
        format!("grep -q lib.old && printf 'FILE: {USE}\\n<<<<<<< FIND\\nold\\n=======\\nrenamed\\n>>>>>>> REPLACE'");
    let models = json!([
        {"id": "program", "protocol": "command", "command": script, "capabilities": {"code_repair": 0.1}},
        dying.entry("dying", "anthropic", json!({"code_repair": 0.5})),
        slow.entry("slow", "openai", json!({"code_repair": 0.7})),
        sick.entry("sick", "openai", json!({"code_repair": 0.9})),
    ]);
    world.configure(&json!({"models": models, "stages": {"repair": {"timeout_seconds": 3}}}).to_string());
    let ran = world.fix(&["--repair"]);
    assert_eq!(ran.stops(7, "needs_approval").risk(), "HIGH model_edit recent_timeout");
    assert_eq!(ran.json["repairs"][0]["models"], json!(["program"]));
    let mut seen = events(&ran.file("events.jsonl"));
    seen.retain(|it| ["InferenceTimeout", "ProviderUnavailable", "ModelAnswered"].contains(&&**it));
    assert_eq!(
        (seen.join(" "), sick.take_prompts().len()),
        ("InferenceTimeout ProviderUnavailable ModelAnswered".into(), 0)
    );
}

#[test]
fn each_limit_has_its_own_error() {
    let world = World::renaming();
    gives_up(&world.fix(&["--repair"]), "model.no_eligible_provider");
    let chatty = Model::answering(|_| Step::Call(vec![("search", json!({"text": "lib"}))]));
    let cramped = Model::answering(|_| Step::Status(400, "", "exceed_context_size_error".into()));
    for (model, limits, error_id) in [
        (&chatty, json!({"token_budget": 50}), "context.too_large"),
        (&chatty, json!({"max_tokens": 2000, "max_reply_tokens": 100}), "repair.budget_spent"),
        (&cramped, json!({}), "model.prompt_too_long"),
    ] {
        let entry = model.entry("m", "openai", json!({"code_repair": 1, "tool_use": 1}));
        world.configure(&json!({"models": [entry], "stages": {"repair": limits}}).to_string());
        let ran = world.fix(&["--repair"]);
        gives_up(&ran, error_id);
        assert!(ran.json["tokens_used"].as_u64().unwrap() <= 2000);
    }
}

#[test]
fn a_repair_is_about_the_vulnerable_package_and_not_a_peer_that_moves_with_it() {
    let (world, model) = (World::new(), Model::scripted([the_fix()]));
    let lib = |spec, name, peer| {
        Package::from(spec)
            .file("index.js", &format!("exports.{name} = () => 1"))
            .with("peerDependencies", json!({"aid": peer}))
    };
    world.registry.publish([lib("lib@1.0.0", "old", "1.0.0"), "aid@1.0.0".into()]);
    let source = "const lib = require('lib');\nmodule.exports = () => lib.old();\n";
    world.lock(&app("aid@^1.0.0 lib@^1.0.0").file(USE, source).file("index.js", "require('./src/use')()"));
    world.registry.publish([lib("lib@1.0.1", "renamed", "1.0.1"), "aid@1.0.1".into()]);
    world.advise(&advisory(1, "lib", "0..1.0.1"));
    world.employ(&model);
    let ran = world.fix(&["--repair"]);
    assert_eq!(column(&ran.stops(7, "needs_approval").json["repairs"], "package"), ["lib"]);
}

#[test]
fn a_package_that_the_source_does_not_import_is_not_repaired() {
    let (world, model) = (World::fixed_by(Package::from("lib@1.0.1").broken()), Model::scripted([]));
    world.employ(&model);
    gives_up(&world.fix(&["--repair"]), "repair.no_call_site");
    assert!(model.take_prompts().is_empty());
}

#[test]
fn an_interrupt_is_not_a_timeout_and_the_run_goes_on() {
    let (world, model) = (World::renaming(), Model::scripted([Step::Endless, the_fix()]));
    world.employ(&model);
    let mut command = world.codegenie(&["remediate", "--repair", "--format", "json"]);
    let child = command.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::null()).spawn().unwrap();
    wait_for(|| !model.take_prompts().is_empty());
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(child.id().cast_signed()), nix::sys::signal::SIGINT).unwrap();
    let stopped = Ran::from(child.wait_with_output().unwrap());
    let resumed = world.runs("resume", stopped.exits(130), &[]);
    assert!(!resumed.stops(7, "needs_approval").file("events.jsonl").contains("InferenceTimeout"));
}

#[test]
fn among_many_findings_each_repair_is_its_own_commit() {
    let world = World::renaming();
    let with = |spec, name| Package::from(spec).file("index.js", &format!("exports.{name} = () => 0"));
    world.registry.publish([with("two@1.0.0", "old"), with("hard@1.0.0", "old"), "easy@1.0.0".into()]);
    world.repo.edit_json(MANIFEST, |it| {
        it["dependencies"] = json!({"easy": "^1.0.0", "hard": "^1.0.0", "lib": "1.0.0", "two": "^1.0.0"});
    });
    world.repo.write(USE, world.repo.read(USE) + "require('two').old();\nrequire('hard').old();\n");
    world.relock(&[]);
    world.registry.publish([with("two@1.0.1", "newer"), with("hard@1.0.1", "gone"), "easy@1.0.1".into()]);
    for (number, package) in (2..).zip(["two", "hard", "easy"]) {
        world.advise(&advisory(number, package, "0..1.0.1"));
    }
    let model = Model::answering(|prompt| match () {
        () if prompt.contains("tool_call_id") => Step::say("Done."),
        () if prompt.contains("lib was upgraded") => the_fix(),
        () if prompt.contains("two was upgraded") => Step::edit(USE, "'two').old", "'two').newer"),
        () => Step::edit(USE, "'hard').old", "'hard').wrong"),
    });
    world.employ(&model);

    let ran = world.runs("approve", world.json(&["remediate", "--repair"]).stops(7, "needs_approval"), &[]);
    let branch = ran.branch();
    assert_eq!((ran.fixed().len(), column(&ran.json["remaining"], "package")), (3, vec!["hard".to_owned()]));
    assert_eq!(
        world.repo.show(&branch, USE),
        world.repo.read(USE).replace("lib.old", "lib.renamed").replace("'two').old", "'two').newer")
    );
    let subjects = world.repo.git(&["log", "--format=%s", &format!("HEAD..{branch}")]);
    assert_eq!(subjects.lines().map(|it| &it[..5]).collect::<Vec<_>>(), ["Adapt", "Adapt", "Upgra", "Upgra", "Upgra"]);
    world.assert_npm_agrees(&branch);
}

#[test]
fn a_wrong_model_entry_is_named() {
    let world = World::new();
    for (entry, words) in [
        ("{id: a, protocol: smtp}", "openai, anthropic or command"),
        ("{id: a, protocol: openai, model: m}", "needs a base_url"),
        ("{id: a, protocol: command, command: x, capabilities: {code_repair: 7}}", "between 0 and 1"),
        ("{id: a, protocol: openai, api_key_env: sk-pasted}", "and not the key"),
        ("{id: a, protocol: command, command: x}, {id: a, protocol: command, command: y}", "two models"),
    ] {
        world.configure(&format!("models: [{entry}]"));
        assert!(!world.fix(&[]).fails("config.malformed").says(words).stdout.contains("sk-pasted"));
    }
}
