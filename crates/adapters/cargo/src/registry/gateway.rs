//! Read-only registries on loopback, which are all the network that a fetching jail has. The user's tokens stay on this
//! side of them.
//!
//! Cargo files what it has downloaded under its registry's address. So that the address stays the same from run to run,
//! the gateway is Cargo's proxy for a host that does not exist.

use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::State;
use axum::http::header::PROXY_AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use codegenie_plan::Pin;
use codegenie_ports::JailRun;
use codegenie_support::Loopback;
use codegenie_types::{Error, Result};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::all::Registries;
use super::offer::Offer;
use crate::settings::PUBLIC;

const ADDRESS: &str = "http://gateway.invalid";

/// Serves until it is dropped.
pub(crate) struct Gateway {
    pub port: u16,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

struct Shared {
    registries: Arc<Registries>,
    /// Without one, every release is listed.
    offer: Option<Offer>,
    login: String,
    /// The first thing that went wrong upstream.
    fault: Mutex<Option<Error>>,
}

impl Gateway {
    pub(crate) async fn start(registries: Arc<Registries>, offer: Option<Offer>) -> Result<Self> {
        let loopback = Loopback::bind().await?;
        let (port, login) = (loopback.port, format!("cargo:{}", loopback.secret));
        let shared = Arc::new(Shared { registries, offer, login, fault: Mutex::default() });
        Ok(Self { port, _server: loopback.serve(axum::routing::get(answer).with_state(shared.clone())), shared })
    }

    /// The value of `http_proxy`.
    pub(crate) fn proxy(&self) -> String {
        format!("http://{}@127.0.0.1:{}", self.shared.login, self.port)
    }

    /// The `[source]` table that puts it in the place of each registry.
    pub(crate) fn sources(&self) -> Value {
        let private = &self.shared.registries.private_sources;
        let mut sources = json!({PUBLIC: {"replace-with": "gateway-0"}});
        for (number, source) in (1..).zip(private) {
            let index = source.trim_start_matches("registry+");
            sources[format!("private-{number}")] =
                json!({"registry": index, "replace-with": format!("gateway-{number}")});
        }
        for number in 0..=private.len() {
            sources[format!("gateway-{number}")] = json!({"registry": format!("sparse+{ADDRESS}/{number}/")});
        }
        sources
    }

    /// Makes a failed run an error if something went wrong upstream, which explains it better than its output can.
    pub(crate) fn account_for(&self, run: JailRun) -> Result<JailRun> {
        let fault = self.shared.fault.lock().unwrap_or_else(PoisonError::into_inner).take();
        fault.or_else(|| self.shared.registries.trouble()).filter(|_| !run.succeeded()).map_or(Ok(run), Err)
    }
}

async fn answer(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap) -> Response {
    let login = format!("Basic {}", BASE64_STANDARD.encode(&shared.login));
    if headers.get(PROXY_AUTHORIZATION).is_none_or(|header| *header != login) {
        return (StatusCode::PROXY_AUTHENTICATION_REQUIRED, [("proxy-authenticate", "Basic")]).into_response();
    }
    match shared.find(&uri.path().split('/').skip(1).collect::<Vec<_>>()).await {
        Some(Ok(body)) => body.into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
        Some(Err(fault)) => {
            let why = fault.to_string();
            shared.fault.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(fault);
            (StatusCode::BAD_GATEWAY, why).into_response()
        }
    }
}

impl Shared {
    async fn find(&self, path: &[&str]) -> Option<Result<Vec<u8>>> {
        let (registry, path) = path.split_first()?;
        let registry = registry.parse().ok().filter(|number| *number < self.registries.upstreams.len())?;
        Some(match path {
            ["config.json"] => Ok(json!({"dl": format!("{ADDRESS}/{registry}/archive")}).to_string().into()),
            ["archive", name, version, "download"] => {
                let pin = Pin { name: name.parse().ok()?, version: version.parse().ok()? };
                self.registries.archive_in(registry, &pin).await
            }
            [.., name] => match (self.registries.lines_in(registry, &name.parse().ok()?).await, &self.offer) {
                (Ok(lines), Some(offer)) => Ok(offer.listing(&lines).into()),
                (Ok(lines), None) => Ok(lines.iter().flat_map(|line| [&*line.json, "\n"]).collect::<String>().into()),
                // Cargo looks for crates that it can do without, and for other spellings of one that it misses.
                (Err(fault), _) if fault.id() == "registry.not_found" => return None,
                (Err(fault), _) => Err(fault),
            },
            [] => return None,
        })
    }
}
