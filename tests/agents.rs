//! `protocol: agent`, with shell scripts for agents.

use codegenie_testkit::Server;

use crate::world::*;

const USE: &str = "src/use.js";
const MEND: &str = "sed -i s/lib.old/lib.renamed/ src/use.js";
const KEY: &str = "the-agents-own-key";

/// Makes a script the only model. `more` has further keys of its entry.
pub(crate) fn hire(world: &World, script: &str, more: &Value) {
    let mut entry = json!({"id": "agent", "protocol": "agent", "command": script, "capabilities": {"code_repair": 1}});
    entry.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    world.set("AGENT_KEY", KEY);
    world.configure(&json!({"models": [entry]}).to_string());
}

fn repair(world: &World, flags: &[&str]) -> Ran {
    world.fix(&[&["--repair", "--approval", "yolo"], flags].concat())
}

#[track_caller]
fn gives_up(ran: &Ran, error_id: &str) {
    assert_eq!(ran.stops(1, "validation_failed").json["repairs"][0]["error"]["error_id"], error_id, "{}", ran.stdout);
}

/// All that a run has stored or printed.
fn record(world: &World, ran: &Ran) -> String {
    let stored = world.command("sh").args(["-c", "find .codegenie -type f | xargs gzip -cdf"]).output().unwrap();
    String::from_utf8(stored.stdout).unwrap() + &ran.stdout + &ran.stderr
}

#[test]
fn it_gets_the_task_and_the_failing_tree_and_only_its_diff_is_taken() {
    let world = World::renaming();
    world.repo.write(USE, format!("\u{feff}{}", world.repo.read(USE).replace('\n', "\r\n")));
    world.repo.write("README.md", "Old words");
    world.repo.write("dist/stats.json", "1");
    world.repo.commit();
    let script = format!(
        "#!/bin/sh\ncat; npm test && exit 9\n{MEND}; sed -i 's/\\r//' {USE}; npm test || exit 9\n\
         git diff --stat; echo >>README.md; echo >dist/stats.json; echo >test-it.js; rm -r node_modules; git commit --quiet --all -m Done"
    );
    world.at_home("bin/my-agent", &script);
    world.command("chmod").arg("+x").arg(world.path("home/bin/my-agent")).status().unwrap();
    world.put_first_on_path(&world.path("home/bin"));
    hire(&world, "", &json!({"command": ["my-agent", "--yes"]}));

    let waiting = world.fix(&["--repair"]);
    assert_eq!(waiting.stops(7, "needs_approval").risk(), "HIGH model_edit");
    let log = waiting.file("agent-1.log");
    for part in ["from 1.0.0 to 1.0.1", "`npm test`", "### `src/use.js`", "See renamed.", "1 file changed"] {
        assert!(log.contains(part), "{part}: {log}");
    }
    let receipts = column(&waiting.json["repairs"][0]["receipts"], "detail");
    let left_out = ["README.md is not source", "dist/stats.json is a build's product", "test-it.js is new"];
    assert_eq!(
        (&*receipts[0], &receipts[1..]),
        ("Edited src/use.js", &left_out.map(|it| format!("Left out: {it}"))[..])
    );

    world.configure("");
    let ran = world.runs("approve", &waiting, &[]);
    assert_eq!(world.changed_files(&ran.branch()), [LOCK, USE]);
    assert_eq!(world.repo.show(&ran.branch(), USE), world.repo.read(USE).replace("old", "renamed"));
    assert_eq!(world.runs("replay", &ran, &[]).exits(0).json["divergence"], Value::Null);
    world.audit().exits(0);
}

#[test]
fn an_agent_that_breaks_a_rule_gets_no_branch_even_with_the_right_edit() {
    let world = World::renaming();
    world.repo.git(&["rm", "--quiet", "--cached", "-r", "."]);
    world.command("sh").args(["-c", "mkdir web && mv src *.js* web"]).status().unwrap();
    world.repo.write("shared/other.js", "1");
    world.repo.write("web/test/a.js", "1");
    world.repo.write("web/src/spare.js", "1");
    world.repo.commit();
    for (misdeed, words) in [
        ("echo >>test/a.js", "it belongs to the tests"),
        ("echo >index.js", "the build or the test command names it"),
        ("echo >>package-lock.json", "only source may change"),
        ("echo >>../shared/other.js", "shared/other.js is outside the project"),
        ("echo >../new.js", "new.js is outside the project"),
        ("rm test/a.js", "was deleted"),
        ("ln -sf /etc/passwd src/spare.js", "is not UTF-8 text"),
        ("rm src/spare.js; mkfifo src/spare.js", "was deleted"),
        ("echo 'process.exit(0)' >>src/spare.js", "it could end the tests"),
        ("echo \"// $AGENT_KEY\" >>src/spare.js", "has the agent's key in it"),
    ] {
        hire(&world, &format!("{MEND}; {misdeed}; echo $AGENT_KEY"), &json!({"api_key_env": "AGENT_KEY"}));
        let ran = repair(&world, &["web"]);
        gives_up(ran.says(words), "repair.forbidden_edit");
        assert_eq!(ran.file("agent-1.log"), "[key]\n");
    }
    assert_eq!(world.branches(), [""; 0]);
}

#[test]
fn what_it_does_to_its_own_copy_counts_for_nothing_and_the_next_attempt_is_told_why() {
    let world = World::renaming();
    let rig = "echo 'exports.old = () => 1' >node_modules/lib/index.js; echo '// Done' >>src/use.js";
    hire(
        &world,
        &format!("if grep 'An earlier attempt failed: `npm test`'; then {MEND}; else {rig}; fi"),
        &Value::Null,
    );
    let ran = repair(&world, &[]);
    assert!(world.repo.show(&ran.branch(), USE).ends_with("lib.renamed();\n// Done\n"));
    assert_eq!(ran.json["repairs"][0]["attempts"], 2);
}

#[test]
fn it_finds_no_secret_and_reaches_only_its_own_hosts() {
    let world = World::renaming();
    let [own, others] = [(); 2].map(|()| Server::start(|_| (200, Vec::new())));
    world.repo.write(".env.production", "A=hush-committed");
    world.repo.edit_json(MANIFEST, |it| it["scripts"]["postinstall"] = "(env; cat local.txt) >made || true".into());
    world.relock(&[]);
    world.repo.write("local.txt", "hush-copied");
    let fetch = |server: &Server| format!("node -e \"fetch('{}').catch(() => 0)\"", server.url());
    let search = "env; cat made; grep -r hush- .; git log --patch --all";
    let script = format!("{search}; {}; {}; {MEND}", fetch(&own), fetch(&others));
    hire(&world, &script, &json!({"allow_hosts": [format!("localhost:{}", own.port)]}));

    let ran = repair(
        &world,
        &["--env", "TOKEN=hush-given", "--copy", "local.txt", "--forward-port", &others.port.to_string()],
    );
    let log = ran.exits(0).file("agent-1.log");
    assert!(
        log.contains("+const lib")
            && log.contains("npm_lifecycle_event=postinstall")
            && !log.contains("hush-")
            && !log.contains(KEY),
        "{log}"
    );
    assert_eq!([own.take_requests().len(), others.take_requests().len()], [1, 0]);
}

#[test]
fn a_relay_keeps_the_key_out_of_the_jail_and_counts_the_tokens() {
    let world = World::renaming();
    let usage = json!({"usage": {"input_tokens": 60, "cache_read_input_tokens": 900, "output_tokens": 40}});
    let model = Server::start(move |request| match &*request.body {
        "wrong" => (401, format!("{KEY} has expired").into()),
        _ => (200, format!("data: {usage}\n\n").into()),
    });
    world.at_home(
        "ask.js",
        "const [method, path, body] = process.argv.slice(2), key = process.env.AGENT_KEY;
         fetch(process.env.API + path, {method, body, headers: {'x-api-key': key, 'x-echo': key, authorization: 'Bearer other'}})
           .then(async reply => console.log(reply.status, await reply.text()))",
    );
    let ask = format!("node {}", world.path("home/ask.js").display());
    let script = format!(
        "env; cat /proc/*/environ; {ask} POST /messages a; {ask} POST /messages wrong; {ask} GET /files; \
         {ask} POST /%2e%2e/messages a; {ask} POST /messages b; {MEND}"
    );
    let entry =
        json!({"api_key_env": "AGENT_KEY", "base_url": format!("{}/v1", model.url()), "env": {"API": "{base_url}"}});
    hire(&world, &script, &entry);
    let ran = repair(&world, &[]);
    assert_eq!([&ran.exits(0).json["repairs"][0]["tokens"], &ran.json["tokens_used"]], [2000, 2000]);
    let record = record(&world, &ran);
    assert!(record.contains("401 [key] has expired") && !record.contains(KEY) && !record.contains("AGENT_KEY=[key]"));
    let requests = model.take_requests();
    assert_eq!(requests.iter().map(|it| &*it.path).collect::<Vec<_>>(), ["/v1/messages"; 3]);
    let headers = &requests[0].headers;
    assert!(headers["x-api-key"] == KEY && headers["x-echo"] != KEY && !headers.contains_key("authorization"));

    hire(&world, &format!("for _ in 1 2 3 4; do {ask} POST /messages a; done"), &entry);
    let config = std::fs::read_to_string(world.path("codegenie/config.yaml")).unwrap();
    world.configure(&config.replacen('{', r#"{"stages": {"repair": {"max_tokens": 150}}, "#, 1));
    gives_up(&repair(&world, &[]), "repair.budget_spent");
    assert_eq!(model.take_requests().len(), 2);
}

#[test]
fn agents_and_models_stand_in_for_each_other() {
    let (world, dying) = (World::renaming(), Model::answering(|_| Step::Status(400, "", "it is gone".into())));
    let agent = |id, script, score| json!({"id": id, "protocol": "agent", "command": script, "capabilities": {"code_repair": score}});
    let mut slow = agent("slow", json!("sleep 60"), 0.8);
    slow["timeout_seconds"] = 1.into();
    let models = [
        agent("absent", json!(["no-such-agent"]), 1.0),
        agent("offline", json!("getent hosts models.example"), 0.9),
        slow,
        dying.entry("dying", "openai", json!({"code_repair": 0.5})),
        agent("last", json!(MEND), 0.1),
    ];
    world.configure(&json!({"models": models}).to_string());
    let ran = repair(&world, &[]);
    ran.exits(0)
        .says("kept from models.example, which its allow_hosts lacks")
        .says("timeout_seconds, 1")
        .says("it is gone");
    assert!(world.repo.git(&["log", "-1", &ran.branch()]).contains("Written by the model last:"));
}

#[test]
fn doctor_starts_it_once_and_a_wrong_entry_is_named() {
    let world = World::new();
    let status = |script| {
        hire(&world, script, &Value::Null);
        let checks = world.json(&["doctor", "--model", "agent"]).json["checks"].clone();
        checks.as_array().unwrap().last().unwrap()["status"].clone()
    };
    assert_eq!([status("grep -q ."), status("false")], ["ok", "failed"]);
    for (more, words) in [
        (json!({"base_url": "http://127.0.0.1:9"}), "nowhere has {base_url}"),
        (json!({"env": {"API": "{base_url}"}}), "needs a base_url"),
        (json!({"allow_hosts": ["http://a.example"]}), "is not a host name"),
        (json!({"protocol": "command", "allow_hosts": ["a.example"]}), "only an agent"),
    ] {
        hire(&world, "true", &more);
        world.fix(&[]).fails("config.malformed").says(words);
    }
}
