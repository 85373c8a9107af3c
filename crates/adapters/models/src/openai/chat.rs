//! Chat completions, which llama.cpp, vLLM, TGI, Gemini and most gateways speak too.

use std::collections::BTreeMap;

use codegenie_ports::{InferenceError, Message, Prompt, Reply, ToolCall, ToolSpec};
use serde_json::{Map, Value, json};

use crate::endpoint::Endpoint;
use crate::events::{Assembled, Assembly, Ending, append, count, list, string};

/// Where Gemini puts its signature, on a call or on a message.
const EXTRA: &str = "extra_content";

/// `limit` is what the server calls the limit on a reply.
pub(super) async fn complete(endpoint: &Endpoint, prompt: &Prompt, limit: &str) -> Result<Reply, InferenceError> {
    let system = json!({"role": "system", "content": prompt.system});
    let history = prompt.messages.iter().flat_map(|message| match message {
        Message::User { text } => vec![json!({"role": "user", "content": text})],
        Message::Assistant { text, calls, verbatim } => {
            endpoint.own::<Chunks>(verbatim.as_ref()).unwrap_or_else(|| vec![assistant(text, calls)])
        }
        Message::Tool { call_id, text, .. } => vec![json!({"role": "tool", "tool_call_id": call_id, "content": text})],
    });
    let messages: Value = [system].into_iter().chain(history).collect();
    let mut body = json!({
        "model": endpoint.model,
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
    endpoint.stream(Chunks::default, || endpoint.request("chat/completions", Some(&body))).await
}

pub(crate) fn tool(ToolSpec { name, description, parameters }: &ToolSpec) -> Value {
    json!({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}})
}

/// Servers that parse the history would turn the whole request away for arguments that are not JSON.
pub(super) fn well_formed(arguments: &str) -> &str {
    if serde_json::from_str::<Value>(arguments).is_ok() { arguments } else { "{}" }
}

fn assistant(text: &str, calls: &[ToolCall]) -> Value {
    let call = |ToolCall { id, name, arguments }: &ToolCall| json!({"id": id, "type": "function", "function": {"name": name, "arguments": well_formed(arguments)}});
    let mut message = json!({"role": "assistant", "content": text});
    if !calls.is_empty() {
        message["tool_calls"] = calls.iter().map(call).collect();
    }
    message
}

#[derive(Default)]
struct Chunks {
    reply: Assembled,
    refusal: String,
    /// Where in the reply the call with each index is.
    places: BTreeMap<u64, usize>,
    /// The fields of the message that hold reasoning, under the server's own names.
    reasoning: Map<String, Value>,
    /// The `reasoning_details` that some gateways give.
    details: Vec<Map<String, Value>>,
    /// By the place of their call.
    extras: BTreeMap<usize, Value>,
}

impl Assembly for Chunks {
    const PROTOCOL: &str = "openai";

    fn take(&mut self, chunk: &Value) -> bool {
        let (choice, usage) = (&chunk["choices"][0], &chunk["usage"]);
        let delta = &choice["delta"];
        self.reply.text += string(&delta["content"]);
        self.refusal += string(&delta["refusal"]);
        for field in ["reasoning_content", "reasoning"] {
            append(&mut self.reasoning, field, &delta[field]);
        }
        self.reasoning.extend(delta[EXTRA].is_object().then(|| (EXTRA.to_owned(), delta[EXTRA].clone())));
        for piece in list(&delta["reasoning_details"]).iter().filter_map(Value::as_object) {
            self.take_detail(piece);
        }
        for piece in list(&delta["tool_calls"]) {
            self.take_call(piece);
        }
        match string(&choice["finish_reason"]) {
            "" => {}
            "abort" | "error" => self.reply.ending = Ending::BrokenOff,
            "length" => self.reply.ending = Ending::Truncated,
            reason if reason.starts_with("content_filter") => self.reply.ending = Ending::Declined(reason.to_owned()),
            _ => self.reply.ending = Ending::Whole,
        }
        // Gemini counts its thinking only in the total.
        let sum = || Some(count(&usage["prompt_tokens"])? + count(&usage["completion_tokens"])?);
        self.reply.tokens = count(&usage["total_tokens"]).or_else(sum).or(self.reply.tokens);
        false
    }

    fn finish(self) -> Assembled {
        let Self { mut reply, refusal, mut reasoning, details, extras, .. } = self;
        if !refusal.is_empty() {
            reply.ending = Ending::Declined(refusal);
        }
        for (number, call) in reply.calls.iter_mut().enumerate().filter(|(_, call)| call.id.is_empty()) {
            call.id = format!("call_{number}");
        }
        reasoning.extend((!details.is_empty()).then(|| ("reasoning_details".to_owned(), details.into())));
        if !reasoning.is_empty() || !extras.is_empty() {
            let mut message = assistant(&reply.text, &reply.calls);
            for (field, value) in reasoning {
                message[field] = value;
            }
            for (place, extra) in extras {
                message["tool_calls"][place][EXTRA] = extra;
            }
            reply.verbatim = Some(vec![message]);
        }
        reply
    }
}

impl Chunks {
    /// Some servers give every call the index 0, and then only a new id tells that another has begun. Gemini gives no
    /// index, and each call in one piece.
    fn take_call(&mut self, piece: &Value) {
        let (id, name) = (string(&piece["id"]), string(&piece["function"]["name"]));
        let index = piece["index"].as_u64();
        let calls = &mut self.reply.calls;
        let goes_on =
            |place: &usize| if id.is_empty() { index.is_some() || name.is_empty() } else { calls[*place].id == id };
        let place = self.places.get(&index.unwrap_or(0)).copied().filter(goes_on).unwrap_or_else(|| {
            calls.push(ToolCall { id: id.to_owned(), ..ToolCall::default() });
            calls.len() - 1
        });
        self.places.insert(index.unwrap_or(0), place);
        if !name.is_empty() {
            name.clone_into(&mut calls[place].name);
        }
        calls[place].arguments += string(&piece["function"]["arguments"]);
        self.extras.extend(piece[EXTRA].is_object().then(|| (place, piece[EXTRA].clone())));
    }

    /// Readable reasoning comes in pieces, with its signature in the last. Encrypted reasoning comes whole.
    fn take_detail(&mut self, piece: &Map<String, Value>) {
        let goes_on = |last: &&mut Map<_, _>| {
            !piece.contains_key("data") && ["type", "index"].iter().all(|field| last.get(*field) == piece.get(*field))
        };
        let Some(last) = self.details.last_mut().filter(goes_on) else { return self.details.push(piece.clone()) };
        for (field, value) in piece.iter().filter(|(_, value)| !value.is_null()) {
            match &**field {
                "text" | "summary" | "signature" => append(last, field, value),
                _ => _ = last.insert(field.clone(), value.clone()),
            }
        }
    }
}
