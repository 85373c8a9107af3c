//! Anthropic's Messages API.

use std::collections::BTreeMap;

use async_trait::async_trait;
use codegenie_ports::{InferenceError, InferenceProvider, Message, Prompt, Reply, ToolCall, ToolSpec};
use reqwest::RequestBuilder;
use serde_json::{Map, Value, json};

use crate::http::{Assembly, Endpoint, count};

const COUNTS: [&str; 4] = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];

pub(crate) struct Anthropic(pub Endpoint);

#[async_trait]
impl InferenceProvider for Anthropic {
    async fn health(&self) -> Result<(), String> {
        self.0.health(self.request("models", None)).await
    }

    async fn infer(&self, prompt: &Prompt) -> Result<Reply, InferenceError> {
        let mut body = json!({
            "model": self.0.model,
            "system": prompt.system,
            "messages": messages(&prompt.messages),
            "max_tokens": prompt.max_reply_tokens,
            "stream": true,
        });
        if !prompt.tools.is_empty() {
            body["tools"] = prompt.tools.iter().map(tool).collect();
        }
        if let Some(temperature) = prompt.temperature {
            body["temperature"] = temperature.into();
        }
        self.0.stream::<Blocks>(|| self.request("messages", Some(&body))).await
    }
}

impl Anthropic {
    /// Anthropic's own clients take a base without `/v1`, and OpenAI's take one with it, so users write both.
    fn request(&self, path: &str, body: Option<&Value>) -> RequestBuilder {
        let version = if self.0.base_path().ends_with("/v1") { "" } else { "v1/" };
        let request = self.0.request(&format!("{version}{path}"), body).header("anthropic-version", "2023-06-01");
        self.0.key.iter().fold(request, |request, key| request.header("x-api-key", key))
    }
}

fn tool(ToolSpec { name, description, parameters }: &ToolSpec) -> Value {
    json!({"name": name, "description": description, "input_schema": parameters})
}

/// The results of one turn's calls must share a message, and a text block may not be blank.
fn messages(messages: &[Message]) -> Value {
    let is_reply = |message: &Message| matches!(message, Message::Assistant { .. });
    let turn = |same: &[Message]| {
        let content: Vec<_> = same.iter().flat_map(blocks).collect();
        (!content.is_empty())
            .then(|| json!({"role": if is_reply(&same[0]) { "assistant" } else { "user" }, "content": content}))
    };
    messages.chunk_by(|a, b| is_reply(a) == is_reply(b)).filter_map(turn).collect()
}

fn blocks(message: &Message) -> Vec<Value> {
    let prose = |text: &str| (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}));
    let call = |ToolCall { id, name, arguments }: &ToolCall| {
        let input: Map<_, _> = serde_json::from_str(arguments).unwrap_or_default();
        json!({"type": "tool_use", "id": id, "name": name, "input": input})
    };
    match message {
        Message::User { text } => prose(text).into_iter().collect(),
        Message::Assistant { text, calls } => prose(text).into_iter().chain(calls.iter().map(call)).collect(),
        Message::Tool { call_id, text, is_error } => {
            vec![json!({"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": is_error})]
        }
    }
}

#[derive(Default)]
struct Blocks {
    text: String,
    calls: BTreeMap<u64, ToolCall>,
    /// Each count is a running total.
    usage: BTreeMap<&'static str, usize>,
    stop_reason: Option<String>,
}

impl Assembly for Blocks {
    fn take(&mut self, event: &Value) -> bool {
        let index = event["index"].as_u64().unwrap_or(0);
        let block = &event["content_block"];
        let delta = &event["delta"];
        let string = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        for usage in [&event["message"]["usage"], &event["usage"]] {
            self.usage.extend(COUNTS.into_iter().filter_map(|name| Some((name, count(&usage[name])?))));
        }
        match event["type"].as_str().unwrap_or_default() {
            "content_block_start" if block["type"] == "tool_use" => {
                let (id, name) = (string(&block["id"]), string(&block["name"]));
                self.calls.insert(index, ToolCall { id, name, arguments: String::new() });
            }
            "content_block_delta" => match self.calls.get_mut(&index) {
                Some(call) => call.arguments += &string(&delta["partial_json"]),
                None => self.text += &string(&delta["text"]),
            },
            "message_delta" if delta["stop_reason"].is_string() => {
                self.stop_reason = Some(string(&delta["stop_reason"]));
            }
            kind => return kind == "message_stop",
        }
        false
    }

    fn finish(self) -> (Reply, Option<String>) {
        let calls = self.calls.into_values().collect();
        let tokens = self.usage.into_values().reduce(|a, b| a + b);
        (Reply { text: self.text, calls, is_truncated: false, tokens }, self.stop_reason)
    }
}
