//! A streamed reply, from its bytes to its end.

use std::future::ready;

use codegenie_ports::ToolCall;
use eventsource_stream::Eventsource;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, stream};
use reqwest::Response;
use serde_json::Value;

use crate::MAX_REPLY_BYTES;

/// Puts one protocol's events together.
pub(crate) trait Assembly {
    /// Stored replies bear it.
    const PROTOCOL: &str;

    /// The text of each event. By default they are server-sent events.
    fn split(response: Response) -> BoxStream<'static, String> {
        chunks(response).eventsource().scan((), |(), event| ready(event.ok().map(|it| it.data))).boxed()
    }

    /// Takes an event that is no error, and says whether it was the last.
    fn take(&mut self, event: &Value) -> bool;

    fn finish(self) -> Assembled;
}

#[derive(Default)]
pub(crate) struct Assembled {
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub tokens: Option<usize>,
    /// The reply as the server wants it back, if the text and the calls are not all of it.
    pub verbatim: Option<Vec<Value>>,
    pub ending: Ending,
}

#[derive(Default)]
pub(crate) enum Ending {
    #[default]
    BrokenOff,
    Whole,
    Truncated,
    /// With the reason, which may be empty.
    Declined(String),
}

/// Each line that is complete.
pub(crate) fn lines(response: Response) -> BoxStream<'static, String> {
    let mut line = Vec::new();
    let completed = move |chunk: Vec<u8>| {
        let mut lines = Vec::new();
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            lines.extend(
                piece.ends_with(b"\n").then(|| String::from_utf8_lossy(&std::mem::take(&mut line)).into_owned()),
            );
        }
        stream::iter(lines)
    };
    bytes(response).flat_map(completed).boxed()
}

/// As much of it as arrives.
pub(crate) async fn body(response: Response) -> String {
    String::from_utf8_lossy(&bytes(response).concat().await).into_owned()
}

fn bytes(response: Response) -> impl Stream<Item = Vec<u8>> {
    chunks(response).scan((), |(), chunk| ready(chunk.ok().map(|it| it.as_ref().to_vec())))
}

fn chunks(response: Response) -> impl Stream<Item = reqwest::Result<impl AsRef<[u8]> + Send>> {
    let mut size = 0;
    response.bytes_stream().take_while(move |chunk| {
        size += chunk.as_deref().unwrap_or_default().len();
        ready(size <= MAX_REPLY_BYTES)
    })
}

/// A count in a reply's usage. No real one comes near the ceiling, which keeps sums from overflowing.
pub(crate) fn count(value: &Value) -> Option<usize> {
    value.as_u64()?.min(u32::MAX.into()).try_into().ok()
}

/// Empty for anything but a string.
pub(crate) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty for anything but a list.
pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// Adds a piece of text to a field, which need not be there yet.
pub(crate) fn append(object: &mut serde_json::Map<String, Value>, field: &str, piece: &Value) {
    match (object.get_mut(field), piece) {
        (Some(Value::String(text)), Value::String(piece)) => *text += piece,
        (_, Value::String(_)) => _ = object.insert(field.to_owned(), piece.clone()),
        _ => {}
    }
}
