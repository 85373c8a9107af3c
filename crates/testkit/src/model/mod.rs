//! A model's server that follows a script. It speaks each protocol, by the path that is asked.

mod protocols;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse, Response};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use self::protocols::{Protocol, Turn};
pub use self::protocols::{SIGNATURE, THOUGHT};
use crate::{Request, Server};

/// The answer to one request. Each reply counts 100 tokens in and 20 out.
#[derive(Clone)]
pub enum Step {
    Say(String),
    /// Tools, each with its arguments.
    Call(Vec<(&'static str, Value)>),
    /// That reply, after [`THOUGHT`] and, in a protocol that signs it, [`SIGNATURE`].
    Thinking(Box<Step>),
    /// That reply, ended by the limit on tokens.
    Truncated(Box<Step>),
    /// That reply, with its stream broken off before the end.
    Dropped(Box<Step>),
    /// A status, `Retry-After` and a body.
    Status(u16, &'static str, String),
    /// A status with these headers.
    Headers(u16, Vec<(&'static str, &'static str)>),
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
                "/v1/chat/completions" => respond(answer(&body), protocols::chat),
                "/v1/responses" => respond(answer(&body), protocols::responses),
                "/v1/messages" => respond(answer(&body), protocols::anthropic),
                "/api/show" => r#"{"capabilities": ["completion", "tools"]}"#.into_response(),
                "/api/chat" => respond(answer(&body), protocols::ollama),
                _ => StatusCode::NOT_FOUND.into_response(),
            })
        }))
    }

    pub fn base_url(&self, protocol: &str) -> String {
        self.0.url() + if protocol == "ollama" { "" } else { "/v1" }
    }

    /// An entry for `models` in `config.yaml`.
    pub fn entry(&self, id: &str, protocol: &str, capabilities: Value) -> Value {
        let mut entry =
            json!({"id": id, "protocol": protocol, "base_url": self.base_url(protocol), "model": "scripted"});
        (entry["context_tokens"], entry["capabilities"]) = (32_000.into(), capabilities);
        entry
    }

    /// The bodies of the prompts since the last call.
    pub fn take_prompts(&self) -> Vec<String> {
        self.0
            .take_requests()
            .into_iter()
            .filter(|it| it.method == "POST" && it.path != "/api/show")
            .map(|it| it.body)
            .collect()
    }
}

fn respond(step: Step, protocol: Protocol) -> Response {
    let frame = |event: Value| match (event["type"].as_str(), event.get("done")) {
        (Some(kind), _) => format!("event: {kind}\ndata: {event}\n\n"),
        (_, Some(_)) => format!("{event}\n"),
        _ => format!("data: {}\n\n", event.as_str().map_or_else(|| event.to_string(), str::to_owned)),
    };
    let events = match step {
        Step::Status(status, pause, body) => {
            return (StatusCode::from_u16(status).unwrap(), [("retry-after", pause)], body).into_response();
        }
        Step::Headers(status, headers) => {
            return (StatusCode::from_u16(status).unwrap(), AppendHeaders(headers)).into_response();
        }
        Step::Raw(events) => return events.into_response(),
        Step::Endless => {
            let piece = frame(protocol(&Turn::of(Step::say("1 ")))[0].pop().unwrap());
            let pieces = stream::repeat(piece).then(|piece| async {
                tokio::time::sleep(Duration::from_millis(20)).await;
                Ok::<_, Infallible>(piece)
            });
            return Body::from_stream(pieces).into_response();
        }
        Step::Dropped(step) => protocol(&Turn::of(*step))[0].clone(),
        step => protocol(&Turn::of(step)).concat(),
    };
    ([("content-type", "text/event-stream")], events.into_iter().map(frame).collect::<String>()).into_response()
}

impl Turn {
    fn of(step: Step) -> Self {
        match step {
            Step::Say(text) => Self { text: Some(text), ..Self::default() },
            Step::Call(calls) => Self { calls, ..Self::default() },
            Step::Thinking(step) => Self { thinks: true, ..Self::of(*step) },
            Step::Truncated(step) => Self { is_truncated: true, ..Self::of(*step) },
            _ => unreachable!("it is not a reply"),
        }
    }
}
