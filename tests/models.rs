//! `--model`, and what each vendor's API is sent.

use codegenie_testkit::{SIGNATURE, THOUGHT};

use crate::managers::rig::installed;
use crate::world::*;

const KEY: &str = "the-vendors-own-key";

fn call(tool: &'static str, arguments: Value) -> Step {
    Step::Call(vec![(tool, arguments)])
}

fn the_fix() -> Step {
    Step::edit("src/use.js", "lib.old()", "lib.renamed()")
}

fn thinking(step: Step) -> Step {
    Step::Thinking(step.into())
}

/// A machine where every vendor is `model`.
fn world_with(model: &Model) -> World {
    let world = World::renaming();
    world.set("ANTHROPIC_BASE_URL", &model.0.url());
    world.set("OPENAI_BASE_URL", &model.base_url("openai"));
    world.set("OLLAMA_HOST", &format!(":{}", model.0.port));
    for name in ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"] {
        world.set(name, KEY);
    }
    world
}

fn bodies(model: &Model) -> Vec<Value> {
    model.take_prompts().iter().map(|body| serde_json::from_str(body).unwrap()).collect()
}

/// Whether `later` is `earlier` with more messages.
fn continues(earlier: &Value, later: &Value) -> bool {
    let field = if earlier["input"].is_null() { "messages" } else { "input" };
    let mut shortened = later.clone();
    shortened[field].as_array_mut().unwrap().truncate(earlier[field].as_array().unwrap().len());
    shortened == *earlier && later != earlier
}

/// Has TypeScript hold each body to a type of its vendor's client, which refuses a field that it does not know. Returns
/// the complaints.
fn type_errors(world: &World, bodies: &[(&str, Value)]) -> String {
    let types = r#"
        import type { MessageCreateParamsStreaming as Messages } from "@anthropic-ai/sdk/resources/messages";
        import type { ChatCompletionCreateParamsStreaming as Chat } from "openai/resources/chat/completions";
        import type { ResponseCreateParamsStreaming as Responses } from "openai/resources/responses/responses";
        import type { ChatRequest } from "ollama/browser";
        // Ollama's server has two fields that its client lacks.
        type Ollama = ChatRequest & { truncate: boolean; shift: boolean };
    "#;
    let lines = bodies.iter().map(|(name, body)| format!("({body:#}) satisfies {name};\n"));
    let (folder, packages) = (Repo::at(world.path("types")), installed("vendors"));
    folder.write("requests.mts", [types.to_owned()].into_iter().chain(lines).collect::<String>());
    std::os::unix::fs::symlink(packages.join("node_modules"), folder.path().join("node_modules")).unwrap();
    let mut jail = world.command("bwrap");
    jail.args("--ro-bind / / --dev /dev --tmpfs /home --unshare-pid --unshare-net --die-with-parent".split(' '));
    for path in [folder.path(), &packages, &installed("node-22")] {
        jail.arg("--ro-bind").args([path, path]);
    }
    jail.args([installed("node-22/bin/node"), packages.join("node_modules/typescript/bin/tsc")]);
    jail.args("--noEmit --strict --skipLibCheck --module nodenext requests.mts".split(' '));
    let output = jail.current_dir(folder.path()).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn each_vendors_model_repairs_with_no_configuration_and_gets_requests_of_its_clients_types() {
    let to_responses = Step::Status(400, "", "Use /v1/responses instead.".into());
    let mut sent = vec![("Chat", json!({"model": "m", "messages": [], "stream": true, "made_up": 1}))];
    for (name, client_type, first, thinks) in [
        ("anthropic:a", "Messages", None, true),
        ("openai:a", "Responses", Some(to_responses), true),
        // OpenAI's own chat completions have no field for reasoning.
        ("openai:a", "Chat", None, false),
        ("ollama:a:7b", "Ollama", None, true),
    ] {
        let search = call("search", json!({"text": "old"}));
        let (skipped, search) = (first.iter().count(), if thinks { thinking(search) } else { search });
        let model = Model::scripted(first.into_iter().chain([search, the_fix()]));
        let world = world_with(&model);
        let waiting = world.fix(&["--repair", "--model", name]);
        let repair = &waiting.stops(7, "needs_approval").json["repairs"][0];
        assert_eq!([&repair["models"], &repair["tokens"]], [&json!([name]), &json!(3 * 120)]);

        let bodies = bodies(&model).split_off(skipped);
        assert!(bodies.is_sorted_by(continues) && bodies.len() == 3, "{bodies:#?}");
        assert_eq!(bodies[2].to_string().contains(THOUGHT), thinks);
        assert_eq!(bodies[0]["model"], name.split_once(':').unwrap().1);
        sent.extend(bodies.into_iter().map(|body| (client_type, body)));

        world.unset("ANTHROPIC_API_KEY");
        world.unset("OPENAI_API_KEY");
        world.runs("approve", &waiting, &[]).branch();
        assert_eq!(world.runs("replay", &waiting, &["--skip-validation"]).exits(0).json["divergence"], Value::Null);
    }
    let errors = type_errors(&World::new(), &sent);
    assert!(errors.matches("error TS").count() == 1 && errors.contains("made_up"), "{errors}");
}

#[test]
fn a_prompt_that_is_packed_anew_has_no_call_and_no_signature() {
    let model = Model::scripted([
        thinking(call("search", json!({"text": "lib.old"}))),
        thinking(call("read_file", json!({"path": "long.js"}))),
        thinking(Step::edit("src/use.js", "lib.old()", "lib.guessed()")),
        thinking(Step::say("That is all.")),
        Step::edit("src/use.js", "guessed", "renamed"),
    ]);
    let world = world_with(&model);
    world.repo.write("long.js", "// a long file\n".repeat(2000));
    world.repo.commit();
    world.configure("stages: {repair: {token_budget: 4000}}");
    world.fix(&["--repair", "--model", "anthropic:a"]).stops(7, "needs_approval");

    let bodies = bodies(&model);
    let lengths: Vec<_> = bodies.iter().map(|body| body["messages"].as_array().unwrap().len()).collect();
    assert_eq!(lengths, [1, 3, 1, 3, 1, 3]);
    assert!(bodies.chunks(2).all(|pair| continues(&pair[0], &pair[1]) && !pair[0].to_string().contains(SIGNATURE)));
    assert!(bodies[2].to_string().contains("Read long.js") && bodies[4].to_string().contains("That is all."));
    assert_eq!(bodies[0]["max_tokens"], 32_000);
}

#[test]
fn every_call_of_a_reply_gets_a_result_though_only_fifty_are_made() {
    let model = Model::scripted([thinking(Step::Call(vec![("search", json!({"text": "none"})); 52])), the_fix()]);
    let ran = world_with(&model).fix(&["--repair", "--model", "anthropic:a"]);
    assert_eq!(ran.json["repairs"][0]["receipts"].as_array().unwrap().len(), 51);
    assert_eq!(bodies(&model)[1]["messages"][2]["content"].as_array().unwrap().len(), 52);
}

#[test]
fn a_model_that_cannot_be_asked_stops_everything_before_any_work() {
    let model = Model::scripted([]);
    let world = world_with(&model);
    world.unset("ANTHROPIC_API_KEY");
    world.set("OPENAI_API_KEY", " ");
    world.set("OLLAMA_HOST", "ftp://127.0.0.1");
    for (name, error_id, words) in [
        ("anthropic:a", "model.no_key", "set ANTHROPIC_API_KEY"),
        ("openai:a", "model.no_key", "set OPENAI_API_KEY"),
        ("ollama:a", "config.malformed", "OLLAMA_HOST"),
        ("openai:", "model.unknown", "openai:NAME"),
        ("a", "model.unknown", "config.yaml"),
    ] {
        world.fix(&["--repair", "--model", name]).fails(error_id).says(words);
        world.json(&["gate", ".", "--model", name]).fails(error_id);
    }
    world.text(&["remediate", "--model", "openai:a"]).exits(2).says("--repair");
    assert!(world.statuses().is_empty() && model.0.take_requests().is_empty());
}

#[test]
fn a_listed_model_that_is_named_is_the_only_one_and_keeps_its_limits() {
    let (best, named) = (Model::scripted([]), Model::answering(|_| Step::Truncated(thinking(Step::say("")).into())));
    let world = World::renaming();
    let all = json!({"code_repair": 1, "security_review": 1});
    let models = [best.entry("best", "openai", all), named.entry("named", "anthropic", json!({}))];
    world.configure(&json!({"models": models}).to_string());
    world.fix(&["--repair", "--model", "named"]).says("cut off at stages.repair.max_reply_tokens (4000 tokens");
    world.json(&["gate", ".", "--model", "named"]).says("cut off at stages.gate.max_reply_tokens");
    assert!(best.0.take_requests().is_empty());
}

#[test]
fn a_resumed_run_asks_the_model_that_it_began_with_over_the_same_transcript() {
    let model = Model::scripted([thinking(call("search", json!({"text": "old"}))), Step::Endless, the_fix()]);
    let (world, listed) = (world_with(&model), Model::scripted([]));
    world.employ(&listed);
    let mut command = world.codegenie(&["remediate", "--repair", "--model", "anthropic:a", "--format", "json"]);
    let child = command.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::null()).spawn().unwrap();
    let mut before = Vec::new();
    wait_for(|| {
        before.extend(model.take_prompts());
        before.len() == 2
    });
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(child.id().cast_signed()), nix::sys::signal::SIGINT).unwrap();
    let stopped = Ran::from(child.wait_with_output().unwrap());

    world.unset("ANTHROPIC_API_KEY");
    world.runs("resume", stopped.exits(130), &[]).fails("model.no_key");
    world.set("ANTHROPIC_AUTH_TOKEN", KEY);
    world.runs("resume", &stopped, &[]).stops(7, "needs_approval");
    let request = model.0.take_requests().remove(0);
    assert_eq!((&request.body, &request.headers["authorization"]), (&before[1], &format!("Bearer {KEY}")));
    assert!(listed.0.take_requests().is_empty());
}

#[test]
fn doctor_makes_one_request_and_only_for_a_model_that_is_named() {
    let model =
        Model::scripted([call("ready", json!({})), Step::say("No."), Step::Status(404, "", "no such model".into())]);
    let world = world_with(&model);
    world.employ(&model);
    world.json(&["doctor"]).exits(0);
    assert!(model.0.take_requests().is_empty());
    for (code, status, words) in
        [(0, "ok", "120 tokens"), (0, "warning", "did not call"), (4, "failed", "no such model")]
    {
        let ran = world.json(&["doctor", "--model", "openai:a"]);
        let check = ran.exits(code).says(words).json["checks"].as_array().unwrap().last().unwrap().clone();
        assert_eq!([&check["name"], &check["status"]], ["model", status]);
        assert_eq!(bodies(&model).iter().map(|body| &body["max_tokens"]).collect::<Vec<_>>(), [1000]);
    }
}
