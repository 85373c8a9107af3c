//! A reply, as each protocol streams it.

use serde_json::{Value, json};

pub const THOUGHT: &str = "Let me think.";
pub const SIGNATURE: &str = "c2lnbmVk";

#[derive(Default)]
pub(super) struct Turn {
    pub thinks: bool,
    pub text: Option<String>,
    pub calls: Vec<(&'static str, Value)>,
    pub is_truncated: bool,
}

/// The events of a reply, and those that end it.
pub(super) type Protocol = fn(&Turn) -> [Vec<Value>; 2];

impl Turn {
    /// Why it ends, in a protocol's words.
    fn reason(&self, [truncated, calls, whole]: [&'static str; 3]) -> &'static str {
        match (self.is_truncated, self.calls.is_empty()) {
            (true, _) => truncated,
            (false, false) => calls,
            (false, true) => whole,
        }
    }

    fn thought(&self) -> impl Iterator<Item = &'static str> {
        self.thinks.then_some(THOUGHT).into_iter().flat_map(halves)
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.text.as_deref().into_iter().flat_map(halves)
    }
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

/// It thinks aloud as llama.cpp does, and signs its first call as Gemini does.
pub(super) fn chat(turn: &Turn) -> [Vec<Value>; 2] {
    let mut deltas = vec![json!({"role": "assistant", "content": null, "refusal": null})];
    deltas.extend(turn.thought().map(|half| json!({"reasoning_content": half})));
    deltas.extend(turn.words().map(|half| json!({"content": half})));
    for (index, (name, arguments)) in turn.calls.iter().enumerate() {
        let mut start =
            json!({"index": index, "id": format!("id{index}"), "function": {"name": name, "arguments": ""}});
        if turn.thinks && index == 0 {
            start["extra_content"] = json!({"google": {"thought_signature": SIGNATURE}});
        }
        let pieces = halves(&arguments.to_string()).map(|it| json!({"index": index, "function": {"arguments": it}}));
        deltas.extend([start].into_iter().chain(pieces).map(|call| json!({"tool_calls": [call]})));
    }
    let chunk = |delta: Value, reason: Option<&str>| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]});
    let end = chunk(json!({}), Some(turn.reason(["length", "tool_calls", "stop"])));
    let usage = json!({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 20}});
    [deltas.into_iter().map(|delta| chunk(delta, None)).collect(), vec![end, usage, "[DONE]".into()]]
}

pub(super) fn responses(turn: &Turn) -> [Vec<Value>; 2] {
    let summary = json!([{"type": "summary_text", "text": THOUGHT}]);
    let reasoning = json!({"type": "reasoning", "id": "rs_0", "summary": summary, "encrypted_content": SIGNATURE});
    let message = |text| {
        let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
        json!({"type": "message", "id": "msg_0", "role": "assistant", "status": "completed", "content": content})
    };
    let call = |(index, (name, arguments)): (usize, &(_, Value))| {
        let (id, call_id, arguments) = (format!("fc_{index}"), format!("id{index}"), arguments.to_string());
        json!({"type": "function_call", "id": id, "call_id": call_id, "name": name, "arguments": arguments})
    };
    let items = turn.thinks.then_some(reasoning).into_iter().chain(turn.text.iter().map(message));
    let items = items.chain(turn.calls.iter().enumerate().map(call));
    let start = json!({"type": "response.created", "response": {"error": null, "usage": null}});
    let events =
        [start].into_iter().chain(items.map(|item| json!({"type": "response.output_item.done", "item": item})));
    let response = json!({
        "error": null,
        "incomplete_details": turn.is_truncated.then(|| json!({"reason": "max_output_tokens"})),
        "usage": {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120},
    });
    let kind = turn.reason(["response.incomplete", "response.completed", "response.completed"]);
    [events.collect(), vec![json!({"type": kind, "response": response})]]
}

pub(super) fn anthropic(turn: &Turn) -> [Vec<Value>; 2] {
    let mut blocks: Vec<(Value, Vec<Value>)> = Vec::new();
    if turn.thinks {
        let deltas = turn.thought().map(|half| json!({"type": "thinking_delta", "thinking": half}));
        let deltas = deltas.chain([json!({"type": "signature_delta", "signature": SIGNATURE})]);
        blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), deltas.collect()));
        blocks.push((json!({"type": "redacted_thinking", "data": "aGlkZGVu"}), Vec::new()));
    }
    if turn.text.is_some() {
        let deltas = turn.words().map(|half| json!({"type": "text_delta", "text": half}));
        blocks.push((json!({"type": "text", "text": ""}), deltas.collect()));
    }
    for (index, (name, arguments)) in turn.calls.iter().enumerate() {
        let deltas = halves(&arguments.to_string()).map(|it| json!({"type": "input_json_delta", "partial_json": it}));
        blocks
            .push((json!({"type": "tool_use", "id": format!("id{index}"), "name": name, "input": {}}), deltas.into()));
    }
    let usage = json!({"input_tokens": 30, "cache_read_input_tokens": 70, "output_tokens": 1});
    let mut events = vec![json!({"type": "message_start", "message": {"usage": usage}}), json!({"type": "ping"})];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = json!({"stop_reason": turn.reason(["max_tokens", "tool_use", "end_turn"])});
    let end = json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": 20}});
    [events, vec![end, json!({"type": "message_stop"})]]
}

pub(super) fn ollama(turn: &Turn) -> [Vec<Value>; 2] {
    let call =
        |(name, arguments): &(_, _)| json!({"tool_calls": [{"function": {"name": name, "arguments": arguments}}]});
    let messages = turn.thought().map(|half| json!({"thinking": half}));
    let messages = messages.chain(turn.words().map(|half| json!({"content": half}))).chain(turn.calls.iter().map(call));
    let reason = turn.reason(["length", "stop", "stop"]);
    let end = json!({"done": true, "done_reason": reason, "prompt_eval_count": 100, "eval_count": 20});
    [messages.map(|message| json!({"message": message, "done": false})).collect(), vec![end]]
}
