//! What a server's complaint means.

use std::time::Duration;

use codegenie_http::{may_pass, retry_after};
use codegenie_ports::InferenceError;
use codegenie_types::text;
use jiff::Timestamp;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

const TOO_LONG: [&str; 10] = [
    // llama.cpp
    "exceed_context_size",
    // OpenAI, Ollama and vLLM
    "context_length_exceeded",
    "context length",
    "context window",
    "maximum model length",
    // Anthropic
    "context limit",
    "prompt is too long",
    // Gemini
    "exceeds the maximum number of tokens allowed",
    // TGI
    "`inputs` must have less than",
    "`inputs` tokens + `max_new_tokens` must be",
];

/// OpenAI's codes for what no pause mends, though they come with a 429 or within a stream.
const LASTING: [&str; 4] = ["insufficient_quota", "invalid_prompt", "bio_policy", "policy_violation"];

pub(crate) enum Setback {
    /// With the pause that the server asks for.
    Passing(String, Option<Duration>),
    Lasting(InferenceError),
}

impl Setback {
    pub(crate) fn of_status(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let why = complaint(status.as_str(), body);
        if status == StatusCode::PAYLOAD_TOO_LARGE {
            return Self::Lasting(InferenceError::PromptTooLong(why));
        }
        let advice = headers.get("x-should-retry").and_then(|it| it.to_str().ok()?.parse().ok());
        let may_pass = advice.unwrap_or_else(|| may_pass(status) || status == StatusCode::CONFLICT);
        Self::new(why, body, may_pass, retry_after(headers, Timestamp::now()))
    }

    /// The error that an event of a stream tells of, if it is one.
    pub(crate) fn in_event(event: &Value) -> Option<&Value> {
        let nested = [&event["error"], &event["response"]["error"]].into_iter().find(|it| !it.is_null());
        nested.or((event["type"] == "error").then_some(event))
    }

    pub(crate) fn within_stream(error: &str) -> Self {
        Self::new(complaint("within its stream", error), error, true, None)
    }

    fn new(why: String, body: &str, may_pass: bool, pause: Option<Duration>) -> Self {
        let body = body.to_ascii_lowercase();
        let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
        if has_any(&TOO_LONG) {
            Self::Lasting(InferenceError::PromptTooLong(why))
        } else if may_pass && !has_any(&LASTING) {
            Self::Passing(why, pause)
        } else {
            Self::Lasting(InferenceError::Unavailable(why))
        }
    }
}

pub(crate) fn complaint(status: &str, body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let places = ["/error/message", "/0/error/message", "/error", "/message", ""];
    let message = places.into_iter().find_map(|place| json.pointer(place)?.as_str());
    format!("it answered {status}: {}", brief(message.unwrap_or(body)))
}

pub(crate) fn brief(message: &str) -> String {
    let mut line = text::one_line(message);
    line.truncate(line.floor_char_boundary(300));
    line
}
