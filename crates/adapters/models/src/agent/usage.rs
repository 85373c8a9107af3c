//! Reads the counts of tokens in a reply of any of the vendors', streamed or not.

use std::collections::BTreeMap;

use serde_json::Value;

/// Where a reply or one of its events has them.
const PLACES: [&str; 5] = ["", "/usage", "/message/usage", "/response/usage", "/usageMetadata"];

/// Together these are all. Anthropic's `input_tokens` leaves out what its cache read or wrote, and nobody else's does.
const PARTS: [&str; 11] = [
    "/prompt_eval_count",
    "/eval_count",
    "/input_tokens",
    "/output_tokens",
    "/cache_creation_input_tokens",
    "/cache_read_input_tokens",
    "/prompt_tokens",
    "/completion_tokens",
    "/promptTokenCount",
    "/candidatesTokenCount",
    "/thoughtsTokenCount",
];
const CACHED: [&str; 4] = [
    "/cache_read_input_tokens",
    "/input_tokens_details/cached_tokens",
    "/prompt_tokens_details/cached_tokens",
    "/cachedContentTokenCount",
];

/// Each count is a running total.
#[derive(Default)]
pub(super) struct Usage(BTreeMap<&'static str, usize>);

impl Usage {
    /// Takes the whole events from the front of `pending`.
    pub(super) fn read(&mut self, pending: &mut Vec<u8>) {
        let mut rest = pending.trim_ascii_start();
        while !rest.is_empty() {
            // A line of a stream of events, or else JSON: a whole reply, or one of Ollama's lines.
            let used = if rest.starts_with(b"{") {
                let mut values = serde_json::Deserializer::from_slice(rest).into_iter();
                let Some(Ok(value)) = values.next() else { break };
                self.note(&value);
                values.byte_offset()
            } else {
                let Some(end) = rest.iter().position(|byte| *byte == b'\n') else { break };
                let data = rest[..end].strip_prefix(b"data:").and_then(|data| serde_json::from_slice(data).ok());
                self.note(&data.unwrap_or_default());
                end
            };
            rest = rest[used..].trim_ascii_start();
        }
        pending.drain(..pending.len() - rest.len());
    }

    fn note(&mut self, event: &Value) {
        for usage in PLACES.iter().filter_map(|place| event.pointer(place)) {
            let count = |name: &'static str| Some((name, crate::events::count(usage.pointer(name)?)?));
            self.0.extend(PARTS.into_iter().chain(CACHED).filter_map(count));
        }
    }

    /// All tokens, and those that came from no cache. `None` until the server has counted.
    pub(super) fn counts(&self) -> Option<[usize; 2]> {
        let sum = |names: &[&str]| names.iter().filter_map(|name| self.0.get(name)).sum::<usize>();
        (!self.0.is_empty()).then(|| [sum(&PARTS), sum(&PARTS).saturating_sub(sum(&CACHED))])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_vendors_counts_are_read_wherever_a_chunk_ends() {
        let replies = [
            "event: message_start\r\ndata: {\"message\": {\"usage\": {\"input_tokens\": 10, \"cache_read_input_tokens\": 80, \
             \"output_tokens\": 1}}}\r\n\r\ndata: {\"usage\": {\"output_tokens\": 10}}\r\n\r\n",
            "data: {\"response\": {\"usage\": null}}\n\ndata: {\"response\": {\"usage\": {\"input_tokens\": 90, \
             \"input_tokens_details\": {\"cached_tokens\": 80}, \"output_tokens\": 10, \"total_tokens\": 100}}}\n\n",
            "{\n  \"usage\": {\"prompt_tokens\": 90, \"prompt_tokens_details\": {\"cached_tokens\": 80},\n \"completion_tokens\": 10}\n}",
            "data: {\"usageMetadata\": {\"promptTokenCount\": 90, \"cachedContentTokenCount\": 80, \"thoughtsTokenCount\": 6, \
             \"candidatesTokenCount\": 4}}\n\ndata: [DONE]\n\n",
        ];
        for (reply, size) in replies.into_iter().flat_map(|reply| [1, 7, 1000].map(|size| (reply, size))) {
            let (mut usage, mut pending) = (Usage::default(), Vec::new());
            for chunk in reply.as_bytes().chunks(size) {
                pending.extend(chunk);
                usage.read(&mut pending);
            }
            assert_eq!(usage.counts(), Some([100, 20]), "{size}: {reply}");
        }
        let mut usage = Usage::default();
        usage.read(&mut b"{\"done\": false}\n{\"prompt_eval_count\": 7, \"eval_count\": 2}\n".to_vec());
        assert_eq!(usage.counts(), Some([9, 9]));
    }
}
