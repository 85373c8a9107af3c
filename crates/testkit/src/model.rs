//! A model's server that follows a script. It speaks OpenAI's protocol and Anthropic's, by the path that is asked.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use crate::{Request, Server};

/// The answer to one request. Each reply counts 100 tokens in and 20 out.
#[derive(Clone)]
pub enum Step {
    Say(String),
    /// Tools, each with its arguments.
    Call(Vec<(&'static str, Value)>),
    /// That reply, ended by the limit on tokens.
    Truncated(Box<Step>),
    /// That reply, with its stream broken off before the end.
    Dropped(Box<Step>),
    /// A status, `Retry-After` and a body.
    Status(u16, &'static str, String),
    /// These events, as they are.
    Raw(&'static str),
    Endless,
}

impl Step {
    pub fn say(text: &str) -> Self {
        Self::Say(text.to_owned())
    }

    pub fn edit(path: &str, find: &str, replace: &str) -> Self {
        Self::Call(vec![("edit_file", json!({"path": path, "find": find, "replace": replace}))])
    }
}

pub struct Model(pub Server);

impl Model {
    /// Once the script is used up, it says that it is done.
    pub fn scripted(script: impl IntoIterator<Item = Step>) -> Self {
        let script = Mutex::new(VecDeque::from_iter(script));
        Self::answering(move |_| script.lock().unwrap().pop_front().unwrap_or_else(|| Step::say("Done.")))
    }

    /// `answer` gets the request's body.
    pub fn answering(answer: impl Fn(&str) -> Step + Send + Sync + 'static) -> Self {
        Self(Server::responding(move |Request { path, body, .. }| {
            std::future::ready(match &*path {
                "/v1/models" => r#"{"data": []}"#.into_response(),
                "/v1/chat/completions" => respond(answer(&body), openai),
                "/v1/messages" => respond(answer(&body), anthropic),
                _ => StatusCode::NOT_FOUND.into_response(),
            })
        }))
    }

    /// An entry for `models` in `config.yaml`.
    pub fn entry(&self, id: &str, protocol: &str, capabilities: Value) -> Value {
        let mut entry = json!({"id": id, "protocol": protocol, "base_url": self.0.url() + "/v1", "model": "scripted"});
        (entry["context_tokens"], entry["capabilities"]) = (32_000.into(), capabilities);
        entry
    }

    /// The bodies of the prompts since the last call.
    pub fn take_prompts(&self) -> Vec<String> {
        self.0.take_requests().into_iter().map(|request| request.body).filter(|body| !body.is_empty()).collect()
    }
}

/// The events of a reply, and those that end it.
type Events = fn(&Step, bool) -> [Vec<Value>; 2];

fn respond(step: Step, events: Events) -> Response {
    let line = |event: Value| match event["type"].as_str() {
        Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
        None => format!("data: {}\n\n", event.as_str().map_or_else(|| event.to_string(), str::to_owned)),
    };
    let events = match step {
        Step::Status(status, pause, body) => {
            return (StatusCode::from_u16(status).unwrap(), [("retry-after", pause)], body).into_response();
        }
        Step::Raw(events) => return events.into_response(),
        Step::Endless => {
            let piece = line(events(&Step::say("1 "), false)[0].pop().unwrap());
            let pieces = stream::repeat(piece).then(|piece| async {
                tokio::time::sleep(Duration::from_millis(20)).await;
                Ok::<_, Infallible>(piece)
            });
            return Body::from_stream(pieces).into_response();
        }
        Step::Truncated(step) => events(&step, true).concat(),
        Step::Dropped(step) => events(&step, false)[0].clone(),
        step => events(&step, false).concat(),
    };
    ([("content-type", "text/event-stream")], events.into_iter().map(line).collect::<String>()).into_response()
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

fn openai(step: &Step, is_truncated: bool) -> [Vec<Value>; 2] {
    let delta = |delta: Value| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]});
    let (mut events, mut reason) = (vec![delta(json!({"role": "assistant", "content": null}))], "stop");
    match step {
        Step::Say(text) => events.extend(halves(text).map(|half| delta(json!({"content": half})))),
        Step::Call(calls) => {
            reason = "tool_calls";
            for (index, (name, arguments)) in calls.iter().enumerate() {
                let start =
                    json!({"index": index, "id": format!("id{index}"), "function": {"name": name, "arguments": ""}});
                let pieces =
                    halves(&arguments.to_string()).map(|it| json!({"index": index, "function": {"arguments": it}}));
                events.extend([start].into_iter().chain(pieces).map(|call| delta(json!({"tool_calls": [call]}))));
            }
        }
        _ => unreachable!("it is not a reply"),
    }
    let end =
        json!({"choices": [{"index": 0, "delta": {}, "finish_reason": if is_truncated { "length" } else { reason }}]});
    [
        events,
        vec![end, json!({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 20}}), "[DONE]".into()],
    ]
}

fn anthropic(step: &Step, is_truncated: bool) -> [Vec<Value>; 2] {
    let start = json!({"type": "message_start", "message": {"usage": {"input_tokens": 100, "output_tokens": 1}}});
    let (mut events, mut reason) = (vec![start, json!({"type": "ping"})], "end_turn");
    let mut block = |index: usize, block: Value, deltas: [Value; 2]| {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(deltas.map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
    };
    match step {
        Step::Say(text) => {
            block(
                0,
                json!({"type": "text", "text": ""}),
                halves(text).map(|it| json!({"type": "text_delta", "text": it})),
            );
        }
        Step::Call(calls) => {
            reason = "tool_use";
            for (index, (name, arguments)) in calls.iter().enumerate() {
                let pieces =
                    halves(&arguments.to_string()).map(|it| json!({"type": "input_json_delta", "partial_json": it}));
                block(
                    index,
                    json!({"type": "tool_use", "id": format!("id{index}"), "name": name, "input": {}}),
                    pieces,
                );
            }
        }
        _ => unreachable!("it is not a reply"),
    }
    let delta = json!({"stop_reason": if is_truncated { "max_tokens" } else { reason }});
    let end = json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": 20}});
    [events, vec![json!({"type": "content_block_stop", "index": 0}), end, json!({"type": "message_stop"})]]
}
