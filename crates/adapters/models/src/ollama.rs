//! Ollama's own API. Its copy of OpenAI's cannot set the size of the context, and cuts a long prompt without a word.

use async_trait::async_trait;
use codegenie_ports::{InferenceError, InferenceProvider, Message, ModelCard, Prompt, Reply, ToolCall};
use futures::stream::BoxStream;
use reqwest::Response;
use serde_json::{Map, Value, json};

use crate::endpoint::Endpoint;
use crate::events::{Assembled, Assembly, Ending, count, lines, list, string};
use crate::openai::tool;

pub(crate) struct Ollama {
    pub endpoint: Endpoint,
    pub context_tokens: usize,
}

#[async_trait]
impl InferenceProvider for Ollama {
    async fn health(&self) -> Result<(), String> {
        self.show().await.map(drop)
    }

    async fn correct(&self, mut card: ModelCard) -> ModelCard {
        let shown = self.show().await.unwrap_or_default();
        if shown["capabilities"].as_array().is_some_and(|all| !all.contains(&"tools".into())) {
            card.capabilities.remove("tool_use");
        }
        let facts = &shown["model_info"];
        let trained = count(&facts[format!("{}.context_length", string(&facts["general.architecture"]))]);
        card.context_tokens = card.context_tokens.min(trained.unwrap_or(usize::MAX));
        card
    }

    async fn infer(&self, prompt: &Prompt) -> Result<Reply, InferenceError> {
        let mut body = json!({
            "model": self.endpoint.model,
            "messages": self.messages(prompt),
            "stream": true,
            "truncate": false,
            "shift": false,
            "options": {"num_ctx": self.context_tokens, "num_predict": prompt.max_reply_tokens},
        });
        if !prompt.tools.is_empty() {
            body["tools"] = prompt.tools.iter().map(tool).collect();
        }
        if let Some(temperature) = prompt.temperature {
            body["options"]["temperature"] = temperature.into();
        }
        self.endpoint.stream(Lines::default, || self.endpoint.request("api/chat", Some(&body))).await
    }
}

impl Ollama {
    /// It fails for a model that was not pulled.
    async fn show(&self) -> Result<Value, String> {
        let request = self.endpoint.request("api/show", Some(&json!({"model": self.endpoint.model})));
        let body = self.endpoint.fetch(request, |status| !status.is_success()).await?;
        Ok(serde_json::from_str(&body).unwrap_or_default())
    }

    /// A result is known by the name of its tool.
    fn messages(&self, prompt: &Prompt) -> Vec<Value> {
        let mut messages = vec![json!({"role": "system", "content": prompt.system})];
        let mut open: &[ToolCall] = &[];
        for message in &prompt.messages {
            match message {
                Message::User { text } => messages.push(json!({"role": "user", "content": text})),
                Message::Assistant { text, calls, verbatim } => {
                    open = calls;
                    let own = self.endpoint.own::<Lines>(verbatim.as_ref());
                    messages.extend(own.unwrap_or_else(|| vec![assistant(text, calls)]));
                }
                Message::Tool { call_id, text, .. } => {
                    let name = open.iter().find(|call| call.id == *call_id).map_or("", |call| &call.name);
                    messages.push(json!({"role": "tool", "tool_name": name, "content": text}));
                }
            }
        }
        messages
    }
}

fn assistant(text: &str, calls: &[ToolCall]) -> Value {
    let call = |ToolCall { name, arguments, .. }: &ToolCall| {
        let arguments: Map<_, _> = serde_json::from_str(arguments).unwrap_or_default();
        json!({"function": {"name": name, "arguments": arguments}})
    };
    json!({"role": "assistant", "content": text, "tool_calls": calls.iter().map(call).collect::<Value>()})
}

#[derive(Default)]
struct Lines {
    reply: Assembled,
    thinking: String,
}

impl Assembly for Lines {
    const PROTOCOL: &str = "ollama";

    fn split(response: Response) -> BoxStream<'static, String> {
        lines(response)
    }

    fn take(&mut self, line: &Value) -> bool {
        let (reply, message) = (&mut self.reply, &line["message"]);
        reply.text += string(&message["content"]);
        self.thinking += string(&message["thinking"]);
        for function in list(&message["tool_calls"]).iter().map(|call| &call["function"]) {
            let (id, name) = (format!("call_{}", reply.calls.len()), string(&function["name"]).to_owned());
            let arguments = Some(&function["arguments"]).filter(|it| !it.is_null()).map(Value::to_string);
            reply.calls.push(ToolCall { id, name, arguments: arguments.unwrap_or_default() });
        }
        let is_done = line["done"] == true;
        if is_done {
            reply.ending = if line["done_reason"] == "length" { Ending::Truncated } else { Ending::Whole };
            reply.tokens =
                ["prompt_eval_count", "eval_count"].iter().filter_map(|it| count(&line[it])).reduce(|a, b| a + b);
        }
        is_done
    }

    fn finish(self) -> Assembled {
        let verbatim = (!self.thinking.is_empty()).then(|| {
            let mut message = assistant(&self.reply.text, &self.reply.calls);
            message["thinking"] = self.thinking.into();
            vec![message]
        });
        Assembled { verbatim, ..self.reply }
    }
}
