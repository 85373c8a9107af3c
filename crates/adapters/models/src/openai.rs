//! OpenAI's chat completions, which llama.cpp, Ollama and vLLM speak too.

use std::collections::BTreeMap;

use async_trait::async_trait;
use codegenie_ports::{InferenceError, InferenceProvider, Message, Prompt, Reply, ToolCall, ToolSpec};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::http::{Assembly, Endpoint, count};

pub(crate) struct OpenAi(pub Endpoint);

#[async_trait]
impl InferenceProvider for OpenAi {
    async fn health(&self) -> Result<(), String> {
        self.0.health(self.request("models", None)).await
    }

    async fn infer(&self, prompt: &Prompt) -> Result<Reply, InferenceError> {
        // Ollama knows only the older name of the limit, and OpenAI's reasoning models only the newer.
        match self.complete(prompt, "max_tokens").await {
            Err(InferenceError::Unavailable(why)) if why.contains("max_completion_tokens") => {
                self.complete(prompt, "max_completion_tokens").await
            }
            result => result,
        }
    }
}

impl OpenAi {
    async fn complete(&self, prompt: &Prompt, limit: &str) -> Result<Reply, InferenceError> {
        let system = json!({"role": "system", "content": prompt.system});
        let messages: Value = [system].into_iter().chain(prompt.messages.iter().map(message)).collect();
        let mut body = json!({
            "model": self.0.model,
            "messages": messages,
            "stream": true,
            "stream_options": {"include_usage": true},
            limit: prompt.max_reply_tokens,
        });
        if !prompt.tools.is_empty() {
            body["tools"] = prompt.tools.iter().map(tool).collect();
        }
        if let Some(temperature) = prompt.temperature {
            body["temperature"] = temperature.into();
        }
        self.0.stream::<Chunks>(|| self.request("chat/completions", Some(&body))).await
    }

    fn request(&self, path: &str, body: Option<&Value>) -> RequestBuilder {
        self.0.key.iter().fold(self.0.request(path, body), RequestBuilder::bearer_auth)
    }
}

fn tool(ToolSpec { name, description, parameters }: &ToolSpec) -> Value {
    json!({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}})
}

fn message(message: &Message) -> Value {
    let call = |ToolCall { id, name, arguments }: &ToolCall| {
        // Servers that parse the history would turn the whole request away.
        let arguments = if serde_json::from_str::<Value>(arguments).is_ok() { arguments } else { "{}" };
        json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
    };
    match message {
        Message::User { text } => json!({"role": "user", "content": text}),
        Message::Assistant { text, calls } if calls.is_empty() => json!({"role": "assistant", "content": text}),
        Message::Assistant { text, calls } => {
            json!({"role": "assistant", "content": text, "tool_calls": calls.iter().map(call).collect::<Value>()})
        }
        Message::Tool { call_id, text, .. } => json!({"role": "tool", "tool_call_id": call_id, "content": text}),
    }
}

#[derive(Default)]
struct Chunks {
    reply: Reply,
    /// Where in the reply the call with each index is.
    places: BTreeMap<u64, usize>,
    finish_reason: Option<String>,
}

impl Assembly for Chunks {
    fn take(&mut self, chunk: &Value) -> bool {
        let choice = &chunk["choices"][0];
        let usage = &chunk["usage"];
        self.reply.text += choice["delta"]["content"].as_str().unwrap_or_default();
        for piece in choice["delta"]["tool_calls"].as_array().into_iter().flatten() {
            self.take_call(piece);
        }
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            self.finish_reason = Some(reason.to_owned());
        }
        if let (Some(prompt), Some(completion)) = (count(&usage["prompt_tokens"]), count(&usage["completion_tokens"])) {
            self.reply.tokens = Some(prompt + completion);
        }
        false
    }

    fn finish(self) -> (Reply, Option<String>) {
        (self.reply, self.finish_reason)
    }
}

impl Chunks {
    /// Some servers give every call the index 0, and then only a new id tells that another has begun.
    fn take_call(&mut self, piece: &Value) {
        let index = piece["index"].as_u64().unwrap_or(0);
        let id = piece["id"].as_str().unwrap_or_default();
        let calls = &mut self.reply.calls;
        let open = self.places.get(&index).copied().filter(|place| id.is_empty() || calls[*place].id == id);
        let place = open.unwrap_or_else(|| {
            calls.push(ToolCall { id: id.to_owned(), ..ToolCall::default() });
            calls.len() - 1
        });
        self.places.insert(index, place);
        if let Some(name) = piece["function"]["name"].as_str().filter(|name| !name.is_empty()) {
            name.clone_into(&mut calls[place].name);
        }
        calls[place].arguments += piece["function"]["arguments"].as_str().unwrap_or_default();
    }
}
