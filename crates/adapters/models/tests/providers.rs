//! The adapters and the router, against a scripted server on loopback and a shell script.

#![cfg(test)]

use std::sync::Arc;
use std::time::Duration;

use codegenie_models::{Router, Surroundings};
use codegenie_ports::{InferenceError, InferenceProvider, Message, ModelRouter, Prompt, Reply, ToolCall, ToolSpec};
use codegenie_testkit::{Model, SIGNATURE, Server, Step, THOUGHT, Tap, contract};
use serde_json::{Value, json};

const PROTOCOLS: [&str; 4] = ["openai", "openai-responses", "anthropic", "ollama"];
const KEY: &str = "a-made-up-key";

fn router(entries: impl IntoIterator<Item = Value>) -> Router {
    let env = [("PATH".to_owned(), std::env::var("PATH").unwrap()), ("KEY".to_owned(), KEY.to_owned())].into();
    let models = entries.into_iter().map(|entry| serde_json::from_value::<codegenie_models::Model>(entry).unwrap());
    Router(
        models
            .map(|it| {
                (it.card.clone(), it.provider(&Surroundings { env: &env, network: codegenie_http::Network::default() }))
            })
            .collect(),
    )
}

fn provider(protocol: &str, base_url: &str) -> Box<dyn InferenceProvider> {
    let entry = json!({"id": "a", "protocol": protocol, "base_url": base_url, "model": "m", "api_key_env": "KEY"});
    router([entry]).0.remove(0).1.unwrap()
}

/// The result, and how many requests it took.
async fn ask(protocol: &str, script: impl IntoIterator<Item = Step>) -> (Result<Reply, InferenceError>, usize) {
    let model = Model::scripted(script);
    (provider(protocol, &(model.base_url(protocol) + "/")).infer(&Prompt::default()).await, model.take_prompts().len())
}

fn status(status: u16, pause: &'static str, message: &str) -> Step {
    Step::Status(status, pause, json!({"error": {"message": message}}).to_string())
}

/// A server that does what the contract's prompts ask, behind a tap.
fn obedient(protocol: &str) -> (Model, Tap) {
    let too_long = match protocol {
        "openai" | "openai-responses" => json!({"error": {"message": "no", "code": "context_length_exceeded"}}),
        "ollama" => json!({"error": "the input length exceeds the context length"}),
        _ => {
            json!({"type": "error", "error": {"type": "invalid_request_error", "message": "prompt is too long: 9 > 8"}})
        }
    };
    let model = Model::answering(move |body| match () {
        () if body.len() > 5000 => Step::Status(400, "", too_long.to_string()),
        () if body.contains(&format!("\":{}", contract::FEWEST_TOKENS)) => Step::Truncated(Step::say("1 2").into()),
        () if body.contains(contract::ENDLESS) => Step::Endless,
        () => Step::say("Hello"),
    });
    let tap = Tap::before(&model.base_url(protocol));
    (model, tap)
}

async fn broken_clauses(provider: &dyn InferenceProvider, activity: &dyn Fn() -> u64) -> Vec<String> {
    let clauses = contract::inference(provider, 1000, activity).await;
    clauses.into_iter().filter_map(|(clause, result)| Some(format!("{clause}: {}", result.err()?))).collect()
}

#[tokio::test]
async fn each_http_adapter_keeps_the_contract() {
    for protocol in PROTOCOLS {
        let (_model, tap) = obedient(protocol);
        assert_eq!(broken_clauses(&*provider(protocol, &tap.url), &|| tap.activity()).await, [""; 0], "{protocol}");
    }
}

#[tokio::test]
async fn a_command_keeps_the_contract_with_all_that_it_starts() {
    let pulse = tempfile::NamedTempFile::new().unwrap();
    let script = r#"prompt=$(cat); [ ${#prompt} -lt 5000 ] || exit 65; [ $CODEGENIE_MAX_TOKENS -gt 16 ] || exit 75
        case $prompt in *Count*) (while :; do echo >> "$0"; sleep 0.02; done) & wait;; *) echo Hello;; esac"#;
    let entry = json!({"id": "a", "protocol": "command", "command": ["sh", "-c", script, pulse.path()]});
    let provider = router([entry]).0.remove(0).1.unwrap();
    assert_eq!(broken_clauses(&*provider, &|| pulse.path().metadata().unwrap().len()).await, [""; 0]);
}

#[tokio::test]
async fn the_contract_fails_an_adapter_that_goes_on_after_a_cancel() {
    struct Detached(Arc<dyn InferenceProvider>);

    #[async_trait::async_trait]
    impl InferenceProvider for Detached {
        async fn health(&self) -> Result<(), String> {
            self.0.health().await
        }

        async fn infer(&self, prompt: &Prompt) -> Result<Reply, InferenceError> {
            let (inner, prompt) = (self.0.clone(), prompt.clone());
            tokio::spawn(async move { inner.infer(&prompt).await }).await.unwrap()
        }
    }

    let (_model, tap) = obedient("openai");
    let broken = broken_clauses(&Detached(provider("openai", &tap.url).into()), &|| tap.activity()).await;
    assert_eq!(broken, ["stops after a cancel: it was still at work after 500 ms"]);
}

#[tokio::test]
async fn calls_are_put_together_and_counted() {
    for protocol in PROTOCOLS {
        let reply = ask(protocol, [Step::Call(vec![("search", json!({"text": "é"})), ("run_tests", json!({}))])]).await;
        let Reply { calls, tokens, is_truncated, .. } = reply.0.unwrap();
        assert!(calls[0].id.ends_with('0') && calls[1].id.ends_with('1'), "{calls:?}");
        let calls: Vec<_> = calls.iter().map(|it| format!("{} {}", it.name, it.arguments)).collect();
        assert_eq!(calls, [r#"search {"text":"é"}"#, "run_tests {}"]);
        assert_eq!((tokens, is_truncated), (Some(120), false));
    }
}

#[tokio::test]
async fn what_may_pass_is_tried_again_and_half_a_reply_is_never_used() {
    let aborted = Step::Raw("data: {\"choices\":[{\"finish_reason\":\"abort\"}]}\n\n");
    let overloaded =
        Step::Raw("event: error\ndata: {\"type\":\"error\",\"error\":{\"type\":\"overloaded_error\"}}\n\n");
    for protocol in PROTOCOLS {
        for fault in [
            status(429, "0", ""),
            status(529, "0", ""),
            status(409, "0", ""),
            Step::Headers(400, vec![("x-should-retry", "true"), ("retry-after", "3600"), ("retry-after-ms", "100")]),
            Step::Dropped(Step::say("half").into()),
            overloaded.clone(),
            aborted.clone(),
        ] {
            let (reply, requests) = ask(protocol, [fault, Step::say("whole")]).await;
            assert_eq!((&*reply.unwrap().text, requests), ("whole", 2), "{protocol}");
        }
    }
}

#[tokio::test]
async fn what_will_not_pass_is_given_up_without_the_key() {
    let cases = [
        (vec![status(503, "0", "busy"); 9], "it answered 503: busy, 4 times", 4),
        (vec![status(429, "3600", "slow")], "it answered 429: slow; it asks for 3600 s of rest", 1),
        (vec![Step::Headers(503, vec![("x-should-retry", "false")])], "it answered 503: ", 1),
        (vec![Step::Status(400, "", r#"[{"error": {"message": "listed"}}]"#.into())], "it answered 400: listed", 1),
        (vec![Step::Status(404, "", r#"{"error": "bare"}"#.into())], "it answered 404: bare", 1),
        (vec![status(429, "0", "insufficient_quota")], "it answered 429: insufficient_quota", 1),
        (vec![status(401, "", &format!("bad\nkey {KEY}"))], "it answered 401: bad key [key]", 1),
    ];
    for (protocol, (script, why, requests)) in PROTOCOLS.into_iter().flat_map(|it| cases.clone().map(|case| (it, case)))
    {
        assert_eq!(ask(protocol, script).await, (Err(InferenceError::Unavailable(why.to_owned())), requests));
    }
}

#[tokio::test]
async fn each_request_has_its_vendors_shape() {
    let calls = ["a", "b"].map(|id| ToolCall { id: id.into(), name: "search".into(), arguments: "{broken".into() });
    let results = ["a", "b"].map(|id| Message::Tool { call_id: id.into(), text: "no".into(), is_error: true });
    let turn = [
        Message::User { text: "go".into() },
        Message::Assistant { text: String::new(), calls: calls.into(), verbatim: None },
    ];
    let prompt = Prompt { messages: [turn, results].concat(), max_reply_tokens: 7, ..Prompt::default() };
    let model = Model::scripted([status(400, "", "Use 'max_completion_tokens' instead.")]);
    provider("openai", &(model.0.url() + "/v1")).infer(&prompt).await.unwrap();
    provider("anthropic", &model.0.url()).infer(&prompt).await.unwrap();

    let requests = model.0.take_requests();
    let [openai, anthropic] = [1, 2].map(|at| serde_json::from_str::<Value>(&requests[at].body).unwrap());
    assert_eq!(requests[1].headers["authorization"], format!("Bearer {KEY}"));
    assert_eq!(
        [&openai["stream"], &openai["max_completion_tokens"], &openai["max_tokens"]],
        [&json!(true), &json!(7), &Value::Null]
    );
    assert_eq!(openai["messages"][4], json!({"role": "tool", "tool_call_id": "b", "content": "no"}));
    assert_eq!([&*requests[2].headers["x-api-key"], &requests[2].headers["anthropic-version"]], [KEY, "2023-06-01"]);
    assert_eq!(
        anthropic["messages"][1]["content"][0],
        json!({"type": "tool_use", "id": "a", "name": "search", "input": {}})
    );
    assert_eq!(anthropic["messages"][2]["content"][1]["tool_use_id"], "b");
}

/// The prompt that goes on from `reply`.
fn after(Reply { text, calls, verbatim, .. }: Reply) -> Prompt {
    let result = Message::Tool { call_id: calls[0].id.clone(), text: "found".into(), is_error: false };
    Prompt { messages: vec![Message::Assistant { text, calls, verbatim }, result], ..Prompt::default() }
}

#[tokio::test]
async fn reasoning_goes_back_to_whoever_gave_it_and_to_nobody_else() {
    for giver in PROTOCOLS {
        let thinking = Step::Thinking(Step::Call(vec![("search", json!({"text": "a"}))]).into());
        let reply = ask(giver, [thinking]).await.0.unwrap();
        assert_eq!(reply.text, "");
        let (prompt, model) = (after(reply), Model::scripted([]));
        for taker in PROTOCOLS {
            provider(taker, &model.base_url(taker)).infer(&prompt).await.unwrap();
            let body = model.take_prompts().remove(0);
            let expected = [giver == taker, giver == taker && taker != "ollama", true];
            assert_eq!(
                [THOUGHT, SIGNATURE, "search"].map(|it| body.contains(it)),
                expected,
                "{giver}, {taker}: {body}"
            );
        }
    }
}

#[tokio::test]
async fn reasoning_in_pieces_and_calls_without_an_index_are_put_together() {
    let events = r#"data: {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"a"}]}}]}

data: {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"b","signature":"s"}]}}]}

data: {"choices":[{"delta":{"tool_calls":[{"function":{"name":"x","arguments":"{}"}},{"function":{"name":"y","arguments":"{}"}}]}}]}

data: {"choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":1,"completion_tokens":2,"total_tokens":9}}

"#;
    let reply = ask("openai", [Step::Raw(events)]).await.0.unwrap();
    let calls: Vec<_> = reply.calls.iter().map(|it| format!("{} {}", it.id, it.name)).collect();
    assert_eq!((calls.join(", "), reply.tokens), ("call_0 x, call_1 y".into(), Some(9)));
    assert_eq!(
        reply.verbatim.unwrap().parts[0]["reasoning_details"],
        json!([{"type": "reasoning.text", "index": 0, "text": "ab", "signature": "s"}])
    );
}

#[tokio::test]
async fn reasoning_that_only_the_server_could_have_kept_is_not_sent_back() {
    let events = r#"data: {"type":"response.output_item.done","item":{"type":"reasoning","id":"rs_0","summary":[]}}

data: {"type":"response.completed"}

"#;
    assert_eq!(ask("openai-responses", [Step::Raw(events)]).await.0.unwrap().verbatim, None);
}

#[tokio::test]
async fn a_response_that_reaches_its_limit_is_cut_off_whatever_the_server_calls_it() {
    let model = Model::scripted([]);
    for (max_reply_tokens, is_truncated) in [(20, true), (21, false)] {
        let prompt = Prompt { max_reply_tokens, ..Prompt::default() };
        let reply = provider("openai-responses", &model.base_url("openai")).infer(&prompt).await;
        assert_eq!(reply.unwrap().is_truncated, is_truncated);
    }
}

#[tokio::test]
async fn a_refusal_is_no_empty_reply() {
    let chat = "data: {\"choices\":[{\"delta\":{\"refusal\":\"No.\"},\"finish_reason\":\"stop\"}]}\n\n";
    let responses = r#"data: {"type":"response.output_item.done","item":{"content":[{"type":"refusal","refusal":"No."}]}}

data: {"type":"response.completed"}

"#;
    let failed = "data: {\"type\":\"response.failed\",\"response\":{\"error\":{\"code\":\"invalid_prompt\",\"message\":\"No.\"}}}\n\n";
    let anthropic = "data: {\"type\":\"message_delta\",\"delta\":{\"stop_reason\":\"refusal\",\"stop_details\":{\"explanation\":\"No.\"}}}\n\n";
    for (protocol, events, why) in [
        ("openai", chat, "it declined to answer: No."),
        ("openai-responses", responses, "it declined to answer: No."),
        ("openai-responses", failed, "it answered within its stream: No."),
        ("anthropic", anthropic, "it declined to answer: No."),
    ] {
        assert_eq!(ask(protocol, [Step::Raw(events)]).await, (Err(InferenceError::Unavailable(why.into())), 1));
    }
}

#[tokio::test]
async fn each_servers_words_for_a_full_context_are_known() {
    for step in [
        status(400, "", "The input token count (9) exceeds the maximum number of tokens allowed (8)."),
        status(422, "", "Input validation error: `inputs` must have less than 8 tokens. Given: 9"),
        status(422, "", "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8"),
        status(413, "", ""),
        Step::Raw("data: {\"type\":\"error\",\"code\":\"context_length_exceeded\",\"message\":\"No.\"}\n\n"),
    ] {
        let result = ask("openai", [step]).await;
        assert!(matches!(result, (Err(InferenceError::PromptTooLong(_)), 1)), "{result:?}");
    }
}

#[tokio::test]
async fn a_server_is_taken_at_its_word_about_the_api_once_and_for_all() {
    let model = Model::scripted([
        status(400, "", "Use 'max_completion_tokens' instead."),
        status(400, "", "Function tools are not supported in /v1/chat/completions. Use /v1/responses instead."),
        Step::say("One."),
        status(400, "", "No such thing in /v1/responses, nor max_completion_tokens."),
    ]);
    let provider = provider("openai", &model.base_url("openai"));
    assert_eq!(provider.infer(&Prompt::default()).await.unwrap().text, "One.");
    provider.infer(&Prompt::default()).await.unwrap_err();
    let paths: Vec<_> = model.0.take_requests().into_iter().map(|it| it.path).collect();
    assert_eq!(paths, ["/v1/chat/completions", "/v1/chat/completions", "/v1/responses", "/v1/responses"]);
}

#[tokio::test]
async fn anthropic_is_asked_to_cache_a_prompt_with_tools_until_it_objects() {
    let tool = ToolSpec { name: "a".into(), description: String::new(), parameters: json!({}) };
    let with_tools = Prompt { tools: vec![tool], ..Prompt::default() };
    let model = Model::scripted([Step::say(""), Step::say(""), status(400, "", "cache_control: not permitted")]);
    let provider = provider("anthropic", &model.0.url());
    for prompt in [&Prompt::default(), &with_tools, &with_tools, &with_tools] {
        provider.infer(prompt).await.unwrap();
    }
    let caches: Vec<_> = model.take_prompts().iter().map(|body| body.contains("cache_control")).collect();
    assert_eq!(caches, [false, true, true, false, false]);
}

#[tokio::test]
async fn azure_gets_its_key_in_its_own_header_and_keeps_its_query() {
    let server = Server::start(|_| (400, Vec::new()));
    let entry = json!({
        "id": "a", "protocol": "openai", "base_url": server.url() + "/openai/deployments/d?api-version=1", "model": "m",
        "api_key_env": "KEY", "api_key_header": "api-key",
    });
    router([entry]).ask("a", &Prompt::default(), Duration::from_mins(1)).await.unwrap_err();
    let request = server.take_requests().remove(0);
    assert_eq!(request.target, "/openai/deployments/d/chat/completions?api-version=1");
    assert_eq!((&*request.headers["api-key"], request.headers.get("authorization")), (KEY, None));
}

#[tokio::test]
async fn ollama_says_what_a_model_lacks_and_that_it_was_not_pulled() {
    let shown =
        json!({"capabilities": ["completion"], "model_info": {"general.architecture": "a", "a.context_length": 2048}});
    let small = Model(Server::start(move |_| (200, shown.to_string().into())));
    let absent = Model(Server::start(|_| (404, br#"{"error": "model 'scripted' not found"}"#.into())));
    let router =
        router([("small", &small), ("absent", &absent)].map(|(id, it)| it.entry(id, "ollama", json!({"tool_use": 1}))));
    let cards = router.route(&[]).await.unwrap();
    assert_eq!((cards.len(), cards[0].context_tokens, cards[0].capabilities.len()), (1, 2048, 0));
    let error = router.route(&["tool_use".into()]).await.unwrap_err().to_string();
    assert!(error.contains("small: it lacks tool_use; absent: it answered 404: model 'scripted' not found"), "{error}");
}

#[tokio::test]
async fn the_router_takes_the_best_healthy_model_that_has_every_capability() {
    let (up, down) = (Model::scripted([]), Model(Server::start(|_| (503, b"loading".into()))));
    let mut keyless = up.entry("keyless", "openai", json!({"a": 1, "b": 1}));
    keyless["api_key_env"] = "UNSET".into();
    let router = router([
        down.entry("down", "openai", json!({"a": 1, "b": 1})),
        keyless,
        up.entry("half", "openai", json!({"a": 1, "b": 0})),
        up.entry("fair", "anthropic", json!({"a": 0.6, "b": 0.5})),
        up.entry("good", "openai", json!({"a": 0.5, "b": 0.9})),
    ]);
    let route = async |needs: &[&str]| {
        let cards = router.route(&needs.iter().map(ToString::to_string).collect::<Vec<_>>()).await;
        cards.map(|cards| cards.into_iter().map(|card| card.id).collect::<Vec<_>>().join(" "))
    };
    assert_eq!(route(&["a", "b"]).await.unwrap(), "good fair");
    assert_eq!(route(&[]).await.unwrap(), "half fair good");
    let error = route(&["c"]).await.unwrap_err();
    assert!(error.id() == "model.no_eligible_provider" && error.to_string().contains("good: it lacks c"), "{error}");
}

#[tokio::test]
async fn a_timeout_is_the_routers() {
    let model = Model::scripted([Step::Endless]);
    let router = router([model.entry("a", "openai", json!({}))]);
    assert_eq!(router.ask("a", &Prompt::default(), Duration::from_millis(200)).await, Err(InferenceError::TimedOut));
}
