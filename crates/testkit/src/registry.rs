use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;

use crate::{Package, Reply, Request, Server};

/// Many registries live below a path, so this one does.
const PREFIX: &str = "/repository/npm/";

/// An npm registry on loopback.
pub struct Registry {
    pub server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    packages: Vec<Package>,
    token: Option<String>,
    failure: Option<(u16, usize)>,
    faults: HashMap<String, Fault>,
}

/// What a registry does in place of its answer.
#[derive(Clone)]
pub enum Fault {
    Replies(u16, Vec<u8>),
    Stalls,
}

impl Registry {
    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let respond = move |request: Request| {
            let mut state = shared.lock().unwrap();
            let reply = match state.faults.get(request.path.trim_start_matches(PREFIX)).cloned() {
                None => Some(state.answer(&request)),
                Some(Fault::Replies(status, body)) => Some((status, body)),
                Some(Fault::Stalls) => None,
            };
            async {
                let Some((status, body)) = reply else { return std::future::pending().await };
                (StatusCode::from_u16(status).unwrap(), [("retry-after", "0")], body).into_response()
            }
        };
        Self { server: Server::responding(respond), state }
    }

    /// With a slash at the end.
    pub fn url(&self) -> String {
        self.server.url() + PREFIX
    }

    pub fn publish(&self, packages: impl IntoIterator<Item = impl Into<Package>>) {
        self.state.lock().unwrap().packages.extend(packages.into_iter().map(Into::into));
    }

    pub fn require_token(&self, token: &str) {
        self.state.lock().unwrap().token = Some(format!("Bearer {token}"));
    }

    /// For each request for `path`, such as `lib` or `lib/-/lib-1.0.1.tgz`, until [`mend`](Self::mend).
    pub fn spoil(&self, path: &str, fault: Fault) {
        self.state.lock().unwrap().faults.insert(path.to_owned(), fault);
    }

    pub fn mend(&self) {
        self.state.lock().unwrap().faults.clear();
    }

    /// Answers the next `times` requests with `status`.
    pub fn fail(&self, status: u16, times: usize) {
        self.state.lock().unwrap().failure = Some((status, times));
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Reply {
        if let Some((status, times @ 1..)) = &mut self.failure {
            *times -= 1;
            return (*status, Vec::new());
        }
        if self.token.is_some() && self.token.as_ref() != request.headers.get("authorization") {
            return (401, Vec::new());
        }
        let path = request.path.strip_prefix(PREFIX).unwrap_or_default();
        let tarball =
            |it: &Package| format!("{}/-/{}-{}.tgz", it.name(), it.name().rsplit('/').next().unwrap(), it.version());
        if let Some(package) = self.packages.iter().find(|package| tarball(package) == path) {
            return (200, package.tarball());
        }
        let mut packument = json!({"name": path});
        for package in self.packages.iter().filter(|package| package.name() == path) {
            let address = format!("http://{}{PREFIX}{}", request.headers["host"], tarball(package));
            let mut dist =
                package.manifest.get("dist").cloned().unwrap_or_else(|| json!({"integrity": package.integrity()}));
            dist["tarball"] = address.into();
            let listed = package.clone().with("dist", dist);
            packument["versions"][package.version()] = listed.manifest;
            packument["time"][package.version()] = package.published.to_string().into();
            packument["dist-tags"]["latest"] = package.version().into();
        }
        if packument["versions"].is_object() { (200, packument.to_string().into()) } else { (404, b"{}".into()) }
    }
}
