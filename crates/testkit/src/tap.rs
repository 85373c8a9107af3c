use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use futures::StreamExt;

use crate::Server;

/// Stands on loopback in front of a model's server, and counts the pieces of its replies while a client takes them.
pub struct Tap {
    /// What stands for the base on this side.
    pub url: String,
    _server: Server,
    pieces: Arc<AtomicU64>,
}

impl Tap {
    pub fn before(base_url: &str) -> Self {
        let (base_url, pieces) = (reqwest::Url::parse(base_url).unwrap(), Arc::<AtomicU64>::default());
        let (client, counter) = (reqwest::Client::builder().no_proxy().build().unwrap(), pieces.clone());
        let origin = base_url.origin().ascii_serialization();
        let server = Server::responding(move |request| {
            let (url, counter) = (format!("{origin}{}", request.path), counter.clone());
            let forwarded = if request.body.is_empty() { client.get(url) } else { client.post(url).body(request.body) };
            let headers = request.headers.into_iter().filter(|(name, _)| name != "host" && name != "accept-encoding");
            let sent = headers.fold(forwarded, |it, (name, value)| it.header(name, value)).send();
            async {
                let Ok(response) = sent.await else { return StatusCode::BAD_GATEWAY.into_response() };
                let status = response.status();
                let body = response.bytes_stream().inspect(move |_| _ = counter.fetch_add(1, Ordering::Relaxed));
                (status, Body::from_stream(body)).into_response()
            }
        });
        Self { url: server.url() + base_url.path(), _server: server, pieces }
    }

    pub fn activity(&self) -> u64 {
        self.pieces.load(Ordering::Relaxed)
    }
}
