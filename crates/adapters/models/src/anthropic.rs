//! Anthropic's Messages API.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use codegenie_ports::{InferenceError, InferenceProvider, Message, Prompt, Reply, ToolCall, ToolSpec};
use reqwest::RequestBuilder;
use serde_json::{Map, Value, json};

use crate::endpoint::Endpoint;
use crate::events::{Assembled, Assembly, Ending, append, count, string};

const COUNTS: [&str; 4] = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];

pub(crate) struct Anthropic {
    endpoint: Endpoint,
    /// Until the server turns `cache_control` down, as a gateway may.
    may_cache: AtomicBool,
}

#[async_trait]
impl InferenceProvider for Anthropic {
    async fn health(&self) -> Result<(), String> {
        self.endpoint.health(self.request("models", None)).await
    }

    async fn infer(&self, prompt: &Prompt) -> Result<Reply, InferenceError> {
        // Writing to the cache costs extra, and only a prompt with tools is ever continued.
        let caches = !prompt.tools.is_empty() && self.may_cache.load(Ordering::Relaxed);
        match self.create(prompt, caches).await {
            Err(InferenceError::Unavailable(why)) if caches && why.contains("cache_control") => {
                self.may_cache.store(false, Ordering::Relaxed);
                self.create(prompt, false).await
            }
            result => result,
        }
    }
}

impl Anthropic {
    pub(crate) fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, may_cache: true.into() }
    }

    async fn create(&self, prompt: &Prompt, caches: bool) -> Result<Reply, InferenceError> {
        let mut body = json!({
            "model": self.endpoint.model,
            "system": prompt.system,
            "messages": self.messages(&prompt.messages),
            "max_tokens": prompt.max_reply_tokens,
            "stream": true,
        });
        if !prompt.tools.is_empty() {
            body["tools"] = prompt.tools.iter().map(tool).collect();
        }
        if caches {
            body["cache_control"] = json!({"type": "ephemeral"});
        }
        if let Some(temperature) = prompt.temperature {
            body["temperature"] = temperature.into();
        }
        self.endpoint.stream(Blocks::default, || self.request("messages", Some(&body))).await
    }

    /// Anthropic's own clients take a base without `/v1`, and OpenAI's take one with it, so users write both.
    fn request(&self, path: &str, body: Option<&Value>) -> RequestBuilder {
        let version = if self.endpoint.base_path().ends_with("/v1") { "" } else { "v1/" };
        self.endpoint.request(&format!("{version}{path}"), body).header("anthropic-version", "2023-06-01")
    }

    /// The results of one turn's calls must share a message.
    fn messages(&self, messages: &[Message]) -> Value {
        let is_reply = |message: &Message| matches!(message, Message::Assistant { .. });
        let turn = |same: &[Message]| {
            let content: Vec<_> = same.iter().flat_map(|it| self.blocks(it)).filter(|it| !is_blank(it)).collect();
            (!content.is_empty())
                .then(|| json!({"role": if is_reply(&same[0]) { "assistant" } else { "user" }, "content": content}))
        };
        messages.chunk_by(|a, b| is_reply(a) == is_reply(b)).filter_map(turn).collect()
    }

    fn blocks(&self, message: &Message) -> Vec<Value> {
        let prose = |text: &str| json!({"type": "text", "text": text});
        let call = |ToolCall { id, name, arguments }: &ToolCall| json!({"type": "tool_use", "id": id, "name": name, "input": input(arguments)});
        match message {
            Message::User { text } => vec![prose(text)],
            Message::Assistant { text, calls, verbatim } => {
                let plain = || [prose(text)].into_iter().chain(calls.iter().map(call)).collect();
                self.endpoint.own::<Blocks>(verbatim.as_ref()).unwrap_or_else(plain)
            }
            Message::Tool { call_id, text, is_error } => {
                vec![json!({"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": is_error})]
            }
        }
    }
}

fn tool(ToolSpec { name, description, parameters }: &ToolSpec) -> Value {
    json!({"name": name, "description": description, "input_schema": parameters})
}

fn input(arguments: &str) -> Map<String, Value> {
    serde_json::from_str(arguments).unwrap_or_default()
}

/// The API gives such blocks, and does not take them.
fn is_blank(block: &Value) -> bool {
    block["type"] == "text" && string(&block["text"]).trim().is_empty()
}

#[derive(Default)]
struct Blocks {
    /// By their index, each with the text of its input.
    content: BTreeMap<u64, (Map<String, Value>, String)>,
    /// Each count is a running total.
    usage: BTreeMap<&'static str, usize>,
    ending: Ending,
}

impl Assembly for Blocks {
    const PROTOCOL: &str = "anthropic";

    fn take(&mut self, event: &Value) -> bool {
        let (index, delta) = (event["index"].as_u64().unwrap_or(0), &event["delta"]);
        for usage in [&event["message"]["usage"], &event["usage"]] {
            self.usage.extend(COUNTS.into_iter().filter_map(|name| Some((name, count(&usage[name])?))));
        }
        match string(&event["type"]) {
            "content_block_start" => {
                let block = event["content_block"].as_object().cloned().unwrap_or_default();
                self.content.insert(index, (block, String::new()));
            }
            "content_block_delta" => {
                let (block, arguments) = self.content.entry(index).or_default();
                *arguments += string(&delta["partial_json"]);
                for field in ["text", "thinking", "signature"] {
                    append(block, field, &delta[field]);
                }
            }
            "message_delta" => match string(&delta["stop_reason"]) {
                "" => {}
                "refusal" => self.ending = Ending::Declined(string(&delta["stop_details"]["explanation"]).to_owned()),
                "max_tokens" | "model_context_window_exceeded" => self.ending = Ending::Truncated,
                _ => self.ending = Ending::Whole,
            },
            kind => return kind == "message_stop",
        }
        false
    }

    fn finish(self) -> Assembled {
        let tokens = self.usage.into_values().reduce(|a, b| a + b);
        let mut reply = Assembled { tokens, ending: self.ending, ..Assembled::default() };
        let mut blocks = Vec::new();
        for (block, arguments) in self.content.into_values() {
            let mut block = Value::from(block);
            reply.text += string(&block["text"]);
            if block["type"] == "tool_use" {
                let arguments = if arguments.is_empty() { block["input"].to_string() } else { arguments };
                block["input"] = input(&arguments).into();
                let [id, name] = ["id", "name"].map(|field| string(&block[field]).to_owned());
                reply.calls.push(ToolCall { id, name, arguments });
            }
            blocks.push(block);
        }
        let has_thought = blocks.iter().any(|it| it["type"] == "thinking" || it["type"] == "redacted_thinking");
        Assembled { verbatim: has_thought.then_some(blocks), ..reply }
    }
}
