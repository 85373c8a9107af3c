//! A read-only registry on loopback, which is all the network that a fetching jail has.
//!
//! The user's tokens stay on this side of it. It also lists only the versions that the plan vetted, so the package
//! manager's own resolver can choose nothing else.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::State;
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use codegenie_plan::{Pin, Release};
use codegenie_ports::JailRun;
use codegenie_support::Loopback;
use codegenie_types::{Error, PackageName, Result, Version};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::{Registries, tarball_path};
use crate::json::Object;

/// The versions that the gateway lists.
#[derive(Default)]
pub(crate) struct Offer {
    /// For these packages, exactly these versions.
    pub pins: HashMap<PackageName, HashSet<Version>>,
    /// For any other, those that are old enough.
    pub published_before: Option<Timestamp>,
    /// Also these, which the registry does not list, each with a manifest.
    pub unlisted: BTreeMap<Pin, Value>,
}

impl Offer {
    pub(crate) fn of<'a>(pins: impl IntoIterator<Item = &'a Pin>, published_before: Option<Timestamp>) -> Self {
        let mut offer = Self { published_before, ..Self::default() };
        for pin in pins {
            offer.pins.entry(pin.name.clone()).or_default().insert(pin.version.clone());
        }
        offer
    }

    pub(crate) fn includes(&self, release: &Release) -> bool {
        match self.pins.get(&release.pin.name) {
            Some(versions) => versions.contains(&release.pin.version),
            None => self.published_before.is_none_or(|cutoff| release.published.is_some_and(|at| at <= cutoff)),
        }
    }
}

/// Serves until it is dropped.
pub(crate) struct Gateway {
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

struct Shared {
    registries: Arc<Registries>,
    offer: Offer,
    port: u16,
    secret: String,
    /// What went wrong upstream, and for which package.
    faults: Mutex<Vec<(PackageName, Error)>>,
}

impl Gateway {
    pub(crate) async fn start(registries: Arc<Registries>, offer: Offer) -> Result<Self> {
        let loopback = Loopback::bind().await?;
        let (port, secret) = (loopback.port, loopback.secret.clone());
        let shared = Arc::new(Shared { registries, offer, port, secret, faults: Mutex::default() });
        Ok(Self { _server: loopback.serve(axum::routing::get(answer).with_state(shared.clone())), shared })
    }

    pub(crate) fn port(&self) -> u16 {
        self.shared.port
    }

    pub(crate) fn tarball_url(&self, pin: &Pin) -> String {
        self.shared.tarball_url(pin)
    }

    /// With no slash at the end.
    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port())
    }

    pub(crate) fn secret(&self) -> &str {
        &self.shared.secret
    }

    /// The `.npmrc` lines that point a package manager here.
    pub(crate) fn npmrc(&self) -> String {
        let (url, port, secret) = (self.url(), self.port(), self.secret());
        format!("registry={url}/\n@jsr:registry={url}/\n//127.0.0.1:{port}/:_authToken={secret}\n")
    }

    /// Makes a failed run an error if something went wrong upstream, which explains it better than its output can.
    pub(crate) fn account_for(&self, run: JailRun) -> Result<JailRun> {
        let faults = std::mem::take(&mut *self.shared.faults.lock().unwrap_or_else(PoisonError::into_inner));
        // A manager asks for optional packages too, and goes on without them.
        let matters = |(name, fault): &(PackageName, Error)| {
            !matches!(fault.id(), "registry.not_found" | "registry.forbidden") || run.output.contains(name.basename())
        };
        let fault =
            faults.into_iter().find(matters).map(|(_, fault)| fault).or_else(|| self.shared.registries.trouble());
        fault.filter(|_| !run.succeeded()).map_or(Ok(run), Err)
    }
}

async fn answer(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap) -> Response {
    if headers.get(AUTHORIZATION).is_none_or(|header| *header != format!("Bearer {}", shared.secret)) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let path = percent_encoding::percent_decode_str(uri.path().trim_start_matches('/')).decode_utf8_lossy();
    let (name, file) = path.split_once("/-/").map_or((&*path, None), |(name, file)| (name, Some(file)));
    let Ok(name) = name.parse::<PackageName>() else { return StatusCode::NOT_FOUND.into_response() };
    let found = match file {
        Some(file) => shared.tarball(&name, file).await,
        None => shared.packument(&name).await,
    };
    let (status, why) = match found {
        Ok(Some(response)) => return response,
        Ok(None) => (StatusCode::NOT_FOUND, format!("not in the registry at {}", shared.registries.host(&name))),
        Err(fault) => {
            let is_absent = fault.id() == "registry.not_found";
            let why = fault.to_string();
            // The plan has looked up all that it needs, so other metadata may be absent.
            if file.is_some() || !is_absent {
                shared.faults.lock().unwrap_or_else(PoisonError::into_inner).push((name, fault));
            }
            (if is_absent { StatusCode::NOT_FOUND } else { StatusCode::BAD_GATEWAY }, why)
        }
    };
    (status, json!({"error": why}).to_string()).into_response()
}

impl Shared {
    fn tarball_url(&self, pin: &Pin) -> String {
        format!("http://127.0.0.1:{}/{}", self.port, tarball_path(pin))
    }

    async fn tarball(&self, name: &PackageName, file: &str) -> Result<Option<Response>> {
        let version = || file.strip_prefix(name.basename())?.strip_prefix('-')?.strip_suffix(".tgz")?.parse().ok();
        let Some(version) = version() else { return Ok(None) };
        let bytes = self.registries.tarball(&Pin { name: name.clone(), version }).await?;
        Ok(Some(([(CACHE_CONTROL, "public, immutable")], bytes).into_response()))
    }

    async fn packument(&self, name: &PackageName) -> Result<Option<Response>> {
        if self.offer.pins.get(name).is_some_and(HashSet::is_empty) {
            return Ok(None);
        }
        let unlisted = self.offer.unlisted.iter().filter(|(pin, _)| pin.name == *name);
        let mut offered: Vec<_> = unlisted.map(|(pin, manifest)| (pin, manifest.clone(), None)).collect();
        let packument = match self.registries.packument(name).await {
            Err(fault) if offered.is_empty() => return Err(fault),
            found => found.ok(),
        };
        if let Some(packument) = &packument {
            let listed = packument.releases.iter().filter(|it| self.offer.includes(it));
            offered.extend(listed.filter_map(|it| Some((&it.pin, packument.manifest(&it.pin.version)?, it.published))));
        }
        let highest = offered.iter().map(|(pin, ..)| &pin.version).max_by_key(|it| (!it.is_prerelease(), *it));
        let Some(highest) = highest else { return Ok(None) };

        let mut tags = Object::from_iter([("latest".to_owned(), json!(highest))]);
        for (tag, version) in packument.iter().flat_map(|it| &it.tags) {
            let is_offered = offered.iter().any(|(pin, ..)| pin.version == *version);
            tags.insert(tag.clone(), json!(if is_offered { version } else { highest }));
        }
        let (mut versions, mut time) = (Object::new(), Object::new());
        for (pin, mut manifest, published) in offered {
            manifest["name"] = name.as_str().into();
            manifest["version"] = json!(pin.version);
            manifest["dist"]["tarball"] = self.tarball_url(pin).into();
            versions.insert(pin.version.to_string(), manifest);
            // A manager may have a release age of its own. Where the registry has no date, the plan has seen to that.
            time.insert(pin.version.to_string(), json!(published.unwrap_or_default()));
        }
        let body = json!({"name": name, "dist-tags": tags, "versions": versions, "time": time});
        Ok(Some(([(CACHE_CONTROL, "no-store"), (CONTENT_TYPE, "application/json")], body.to_string()).into_response()))
    }
}
