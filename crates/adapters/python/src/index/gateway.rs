//! A proxy on loopback that answers for the project's indexes itself, and is all the network that a package manager has.
//! The user's logins stay on this side of it.
//!
//! The package manager sees the real addresses, and so writes those into its lockfile.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::extract::{Request, State};
use axum::http::header::{ACCEPT, PROXY_AUTHORIZATION};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use codegenie_ports::{JailOutcome, JailRun};
use codegenie_support::Loopback;
use codegenie_support::answer::authority;
use codegenie_types::{Error, Result};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::replies::Replies;
use super::tls::Authority;
use super::{Indexes, Offer};
use crate::project::Format;

/// A command cannot fill the memory with the names of hosts.
const MAX_DENIED: usize = 16;

/// Serves until it is dropped.
pub(crate) struct Gateway {
    pub port: u16,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

struct Shared {
    replies: Replies,
    authority: Authority,
    login: String,
    trouble: Mutex<Trouble>,
}

#[derive(Default)]
struct Trouble {
    /// The first thing that went wrong upstream.
    fault: Option<Error>,
    /// The hosts that are no index's.
    denied: Vec<String>,
}

impl Gateway {
    /// Without an `offer`, every release is listed. The `format` says who will ask.
    pub(crate) async fn start(indexes: Arc<Indexes>, offer: Option<Offer>, format: Format) -> Result<Self> {
        let authority = Authority::new()
            .map_err(|error| Error::caused("registry.gateway_failed", "there is no certificate", &error))?;
        let loopback = Loopback::bind().await?;
        let (port, login) = (loopback.port, format!("python:{}", loopback.secret));
        let replies = Replies { indexes, offer, format };
        let shared = Arc::new(Shared { replies, authority, login, trouble: Mutex::default() });
        Ok(Self { port, _server: loopback.serve(axum::routing::any(admit).with_state(shared.clone())), shared })
    }

    /// The value of `https_proxy`.
    pub(crate) fn proxy(&self) -> String {
        format!("http://{}@127.0.0.1:{}", self.shared.login, self.port)
    }

    /// The authority that the jail must trust, as PEM.
    pub(crate) fn certificate(&self) -> String {
        self.shared.authority.pem()
    }

    /// Makes a failed run an error if something went wrong upstream, which explains it better than its output can.
    pub(crate) fn account_for(&self, mut run: JailRun) -> Result<JailRun> {
        let Trouble { fault, denied } = std::mem::take(&mut *self.shared.trouble());
        run.output = run.output.replace(&self.shared.login, "gateway");
        if matches!(run.outcome, JailOutcome::Completed(1..)) && !denied.is_empty() {
            run.outcome = JailOutcome::NetworkDenied(denied);
        }
        fault.or_else(|| self.shared.replies.indexes.trouble()).filter(|_| !run.succeeded()).map_or(Ok(run), Err)
    }
}

async fn admit(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let login = format!("Basic {}", BASE64_STANDARD.encode(&shared.login));
    if request.headers().get(PROXY_AUTHORIZATION).is_none_or(|header| *header != login) {
        return (StatusCode::PROXY_AUTHENTICATION_REQUIRED, [("proxy-authenticate", "Basic")]).into_response();
    }
    let is_tunnel = request.method() == Method::CONNECT;
    let Ok(url) = Url::parse(&format!("{}{}", if is_tunnel { "https://" } else { "" }, request.uri())) else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    if !shared.replies.indexes.serves(authority(&url)) {
        let (denied, host) = (&mut shared.trouble().denied, url.host_str().unwrap_or_default().to_owned());
        denied.extend(Some(host).filter(|host| denied.len() < MAX_DENIED && !denied.contains(host)));
        return StatusCode::FORBIDDEN.into_response();
    }
    if is_tunnel {
        // It ends when the jail does, which closes the connection.
        tokio::spawn(tunnel(shared, url, request));
        return StatusCode::OK.into_response();
    }
    shared.answer(&url, &request.into_parts().0.headers).await
}

async fn tunnel(shared: Arc<Shared>, origin: Url, request: Request) -> Option<()> {
    let plain = TokioIo::new(hyper::upgrade::on(request).await.ok()?);
    let stream = shared.authority.acceptor(origin.host_str()?)?.accept(plain).await.ok()?;
    let answer = service_fn(|request: hyper::Request<_>| {
        let (shared, mut url, (head, _)) = (shared.clone(), origin.clone(), request.into_parts());
        url.set_path(head.uri.path());
        async move { Ok::<_, Infallible>(shared.answer(&url, &head.headers).await) }
    });
    http1::Builder::new().serve_connection(TokioIo::new(stream), answer).await.ok()
}

impl Shared {
    async fn answer(&self, url: &Url, headers: &HeaderMap) -> Response {
        let takes_json = headers.get(ACCEPT).and_then(|it| it.to_str().ok()).is_some_and(|it| it.contains("v1+json"));
        match self.replies.to(url, takes_json).await {
            Ok(Some(reply)) => reply,
            Ok(None) => StatusCode::NOT_FOUND.into_response(),
            Err(fault) => {
                let why = fault.to_string();
                self.trouble().fault.get_or_insert(fault);
                // No package manager tries again after this one, as it would after a server's error.
                (StatusCode::FAILED_DEPENDENCY, why).into_response()
            }
        }
    }

    fn trouble(&self) -> MutexGuard<'_, Trouble> {
        self.trouble.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
