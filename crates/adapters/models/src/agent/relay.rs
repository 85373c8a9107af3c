//! Stands between an agent and its model. It adds the key, passes on only requests for a completion, and counts tokens.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use codegenie_ports::{AllowedHost, Shift, estimate_tokens};
use codegenie_support::Loopback;
use codegenie_types::Result;
use futures::TryStreamExt;
use reqwest::Client;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::usage::Usage;
use crate::MAX_REPLY_BYTES;
use crate::endpoint::{described, key_value, without_key};

/// How the paths end that ask for a completion, or for its price. A key may be good for much else, such as stored files.
const COMPLETIONS: [&str; 10] = [
    "/messages",
    "/messages/count_tokens",
    "/responses",
    "/responses/compact",
    "/completions",
    "/api/chat",
    "/api/generate",
    ":generateContent",
    ":streamGenerateContent",
    ":countTokens",
];

/// The key goes into no other, since a server may quote a header that it finds wrong.
const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];

/// Each is about one connection, or would have the reply compressed.
const DROPPED_HEADERS: [&str; 6] =
    ["host", "connection", "content-length", "transfer-encoding", "upgrade", "accept-encoding"];
const RETURNED_HEADERS: [&str; 4] = ["content-type", "retry-after", "retry-after-ms", "x-should-retry"];

/// It listens until it is dropped.
pub(super) struct Relay {
    port: u16,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

struct Shared {
    client: Client,
    base_url: Url,
    key: Option<String>,
    /// It begins each path, which keeps other users of this machine out, and it stands in for the key.
    secret: String,
    budget: usize,
    tokens: AtomicUsize,
    uncached: AtomicUsize,
    has_refused: AtomicBool,
}

impl Relay {
    pub(super) async fn start(client: Client, base_url: Url, key: Option<String>, budget: usize) -> Result<Self> {
        let loopback = Loopback::bind().await?;
        let (port, secret) = (loopback.port, loopback.secret.clone());
        let (tokens, uncached, has_refused) = Default::default();
        let shared = Arc::new(Shared { client, base_url, key, secret, budget, tokens, uncached, has_refused });
        Ok(Self { port, _server: loopback.serve(axum::routing::any(answer).with_state(shared.clone())), shared })
    }

    pub(super) fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}", self.port, self.shared.secret)
    }

    pub(super) fn host(&self) -> AllowedHost {
        AllowedHost::loopback(self.port)
    }

    /// What the agent is given for a key.
    pub(super) fn stand_in(&self) -> &str {
        &self.shared.secret
    }

    /// A shift that has only its counts.
    pub(super) fn spent(&self) -> Shift {
        let [tokens, uncached] = [&self.shared.tokens, &self.shared.uncached].map(|it| it.load(Ordering::Relaxed));
        Shift {
            tokens,
            cached_tokens: tokens.saturating_sub(uncached),
            is_over_budget: self.shared.has_refused.load(Ordering::Relaxed),
            ..Shift::default()
        }
    }
}

async fn answer(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let Some(url) = shared.target(&parts.method, &parts.uri) else {
        return refusal(StatusCode::FORBIDDEN, "only requests for a completion are passed on");
    };
    // Agents try again after most other statuses.
    if shared.uncached.load(Ordering::Relaxed) >= shared.budget {
        shared.has_refused.store(true, Ordering::Relaxed);
        return refusal(StatusCode::BAD_REQUEST, "the run's tokens are spent");
    }
    let Ok(body) = axum::body::to_bytes(body, MAX_REPLY_BYTES).await else {
        return refusal(StatusCode::PAYLOAD_TOO_LARGE, "the request is too large");
    };
    let estimate = if url.path().to_ascii_lowercase().ends_with("tokens") { 0 } else { estimate_tokens(body.len()) };
    let request = shared.client.request(parts.method, url).headers(shared.with_key(parts.headers)).body(body);
    let response = match request.send().await {
        Ok(response) => response,
        Err(error) => return refusal(StatusCode::BAD_GATEWAY, &described(error)),
    };
    let returned = response.headers().iter().filter(|(name, _)| RETURNED_HEADERS.contains(&name.as_str()));
    let headers: HeaderMap = returned.map(|(name, value)| (name.clone(), value.clone())).collect();
    let status = response.status();
    if !status.is_success() {
        return (status, headers, without_key(&crate::events::body(response).await, shared.key.as_deref()))
            .into_response();
    }
    let mut meter = Meter::start(shared, estimate);
    (status, headers, Body::from_stream(response.bytes_stream().inspect_ok(move |chunk| meter.take(chunk))))
        .into_response()
}

fn refusal(status: StatusCode, why: &str) -> Response {
    let error =
        json!({"type": "error", "error": {"type": "invalid_request_error", "message": format!("codegenie: {why}")}});
    (status, [(header::CONTENT_TYPE, "application/json")], error.to_string()).into_response()
}

impl Shared {
    /// `None` for a request that is not to be passed on.
    fn target(&self, method: &Method, uri: &Uri) -> Option<Url> {
        let rest = uri.path().strip_prefix('/')?.strip_prefix(&self.secret)?;
        let is_plain = rest.starts_with('/') && !rest.contains("..") && !rest.contains(['%', '\\', ';']);
        let is_completion = method == Method::POST && COMPLETIONS.iter().any(|end| rest.ends_with(end));
        let is_listing = method == Method::GET && rest.ends_with("/models");
        let mut url = self.base_url.clone();
        url.set_path(&format!("{}{rest}", self.base_url.path().trim_end_matches('/')));
        url.set_query(uri.query().or(self.base_url.query()));
        (is_plain && (is_completion || is_listing)).then_some(url)
    }

    fn with_key(&self, mut headers: HeaderMap) -> HeaderMap {
        for name in DROPPED_HEADERS {
            headers.remove(name);
        }
        // Any other key would send the project's source to another account.
        for name in KEY_HEADERS.map(HeaderName::from_static) {
            let given = headers.remove(&name).filter(|value| value.to_str().is_ok_and(|it| it.contains(&self.secret)));
            let key = given.and(self.key.as_ref()).and_then(|key| key_value(&name, key));
            headers.extend(key.map(|key| (name, key)));
        }
        headers
    }
}

/// Keeps the relay's counts up to date while a reply streams by, so that one which is broken off counts too.
struct Meter {
    shared: Arc<Shared>,
    /// What has come since the last line that could be read.
    pending: Vec<u8>,
    usage: Usage,
    /// What it has added to the counts: all tokens, and the uncached ones.
    booked: [usize; 2],
}

impl Meter {
    /// The `estimate` stands until the server gives a count.
    fn start(shared: Arc<Shared>, estimate: usize) -> Self {
        let mut meter = Self { shared, pending: Vec::new(), usage: Usage::default(), booked: [0; 2] };
        meter.book([estimate; 2]);
        meter
    }

    fn take(&mut self, chunk: &Bytes) {
        if self.pending.len() < MAX_REPLY_BYTES {
            self.pending.extend_from_slice(chunk);
        }
        self.usage.read(&mut self.pending);
        if let Some(counts) = self.usage.counts() {
            self.book(counts);
        }
    }

    fn book(&mut self, counts: [usize; 2]) {
        for ((total, now), before) in
            [&self.shared.tokens, &self.shared.uncached].into_iter().zip(counts).zip(self.booked)
        {
            total.fetch_add(now, Ordering::Relaxed);
            total.fetch_sub(before, Ordering::Relaxed);
        }
        self.booked = counts;
    }
}
