//! The Responses API, with nothing stored on the server.

use codegenie_ports::{InferenceError, Message, Prompt, Reply, ToolCall, ToolSpec};
use serde_json::{Value, json};

use super::chat::well_formed;
use crate::endpoint::Endpoint;
use crate::events::{Assembled, Assembly, Ending, count, list, string};

pub(super) async fn create(endpoint: &Endpoint, prompt: &Prompt) -> Result<Reply, InferenceError> {
    let input = prompt.messages.iter().flat_map(|message| match message {
        Message::User { text } => vec![json!({"role": "user", "content": text})],
        Message::Assistant { text, calls, verbatim } => {
            endpoint.own::<Items>(verbatim.as_ref()).unwrap_or_else(|| assistant(text, calls))
        }
        Message::Tool { call_id, text, .. } => {
            vec![json!({"type": "function_call_output", "call_id": call_id, "output": text})]
        }
    });
    let mut body = json!({
        "model": endpoint.model,
        "instructions": prompt.system,
        "input": input.collect::<Value>(),
        "max_output_tokens": prompt.max_reply_tokens,
        "store": false,
        "stream": true,
    });
    if !prompt.tools.is_empty() {
        body["tools"] = prompt.tools.iter().map(tool).collect();
    }
    if let Some(temperature) = prompt.temperature {
        body["temperature"] = temperature.into();
    }
    let items = || Items { limit: prompt.max_reply_tokens, ..Items::default() };
    endpoint.stream(items, || endpoint.request("responses", Some(&body))).await
}

/// A strict tool could have no optional parameter.
fn tool(ToolSpec { name, description, parameters }: &ToolSpec) -> Value {
    json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false})
}

fn assistant(text: &str, calls: &[ToolCall]) -> Vec<Value> {
    let prose = (!text.is_empty()).then(|| json!({"type": "message", "role": "assistant", "content": text}));
    let call = |ToolCall { id, name, arguments }: &ToolCall| json!({"type": "function_call", "call_id": id, "name": name, "arguments": well_formed(arguments)});
    prose.into_iter().chain(calls.iter().map(call)).collect()
}

#[derive(Default)]
struct Items {
    /// On the reply's tokens. llama.cpp calls a reply that reaches it completed.
    limit: usize,
    /// An item's encrypted reasoning is whole only in the event that says that it is done.
    done: Vec<Value>,
    tokens: Option<usize>,
    ending: Ending,
}

impl Assembly for Items {
    const PROTOCOL: &str = "openai-responses";

    fn take(&mut self, event: &Value) -> bool {
        let response = &event["response"];
        self.ending = match (string(&event["type"]), string(&response["incomplete_details"]["reason"])) {
            ("response.output_item.done", _) => {
                self.done.push(event["item"].clone());
                return false;
            }
            ("response.completed", _) if count(&response["usage"]["output_tokens"]) == Some(self.limit) => {
                Ending::Truncated
            }
            ("response.completed", _) => Ending::Whole,
            ("response.incomplete", reason @ "content_filter") => Ending::Declined(reason.to_owned()),
            ("response.incomplete", _) => Ending::Truncated,
            _ => return false,
        };
        self.tokens = count(&response["usage"]["total_tokens"]);
        true
    }

    fn finish(mut self) -> Assembled {
        let mut reply = Assembled { tokens: self.tokens, ending: self.ending, ..Assembled::default() };
        for item in &mut self.done {
            if item["type"] == "function_call" {
                let [id, name, arguments] = ["call_id", "name", "arguments"].map(|it| string(&item[it]).to_owned());
                item["arguments"] = well_formed(&arguments).into();
                reply.calls.push(ToolCall { id, name, arguments });
            }
            for part in list(&item["content"]) {
                match string(&part["type"]) {
                    "output_text" => reply.text += string(&part["text"]),
                    "refusal" => reply.ending = Ending::Declined(string(&part["refusal"]).to_owned()),
                    _ => {}
                }
            }
        }
        // Reasoning that is only an id names what was not stored, and the other items' ids would ask for it.
        let is_only_an_id = |item: &Value| {
            item["type"] == "reasoning" && !item["encrypted_content"].is_string() && list(&item["content"]).is_empty()
        };
        Assembled { verbatim: (!self.done.iter().any(is_only_an_id)).then_some(self.done), ..reply }
    }
}
