//! The user's registries, and the gateway through which a jailed package manager reaches them.

mod cache;
mod gateway;
mod integrity;
mod packument;
mod upstream;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use codegenie_plan::Pin;
use codegenie_types::{Capabilities, Error, PackageName, Result};
use reqwest::StatusCode;
use tokio::sync::{OnceCell, Semaphore};
use url::Url;

pub(crate) use self::cache::Cache;
pub(crate) use self::gateway::{Gateway, Offer};
pub(crate) use self::integrity::Integrity;
pub(crate) use self::packument::{LOCKED_FIELDS, Packument};
use self::upstream::Upstream;
use crate::settings::{Settings, authority};

const PARALLEL_REQUESTS: usize = 24;

pub(crate) struct Registries {
    default: Upstream,
    scopes: HashMap<String, Upstream>,
    cache: Cache,
    packuments: Mutex<HashMap<PackageName, Arc<OnceCell<Arc<Packument>>>>>,
    requests: Semaphore,
}

impl Registries {
    /// `project_scopes` are the repository's own `@scope:registry` settings, which may only choose among hosts that
    /// the user's configuration knows.
    pub(crate) fn new(
        settings: &Arc<Settings>,
        default: &str,
        project_scopes: &BTreeMap<String, String>,
        capabilities: &Capabilities,
        cache: Cache,
    ) -> Result<Self> {
        let upstream = |url| Upstream::new(url, settings.clone(), capabilities.clone());
        let default = upstream(base_url("registry", default)?);
        let mut scopes = HashMap::new();
        for (scope, url) in settings.scopes() {
            scopes.insert(scope.to_owned(), upstream(base_url(&format!("{scope}:registry"), url)?));
        }
        for (scope, url) in project_scopes {
            if scopes.contains_key(scope) {
                continue;
            }
            let url = base_url(&format!("the repository's {scope}:registry"), url)?;
            let is_known = scopes.values().chain([&default]).any(|known| known.base.origin() == url.origin());
            if !is_known && !settings.has_credentials_for(&url) {
                let host = authority(&url);
                let message =
                    format!("the repository takes {scope} from {host}, which your npm configuration does not know");
                return Err(Error::new("registry.unknown_host", message).with_hint(format!(
                    "if you trust it, add `{scope}:registry=` with its address, and any token, to ~/.npmrc"
                )));
            }
            scopes.insert(scope.clone(), upstream(url));
        }
        let (packuments, requests) = (Mutex::default(), Semaphore::new(PARALLEL_REQUESTS));
        Ok(Self { default, scopes, cache, packuments, requests })
    }

    fn upstream(&self, package: &PackageName) -> &Upstream {
        package.scope().and_then(|scope| self.scopes.get(scope)).unwrap_or(&self.default)
    }

    /// The host that `package` comes from.
    pub(crate) fn host(&self, package: &PackageName) -> &str {
        authority(&self.upstream(package).base)
    }

    /// A package's metadata, fetched at most once in a run. It is empty if the registry does not have the package.
    pub(crate) async fn packument(&self, package: &PackageName) -> Result<Arc<Packument>> {
        let cell =
            self.packuments.lock().unwrap_or_else(PoisonError::into_inner).entry(package.clone()).or_default().clone();
        let fetch = async || {
            let _permit = self.requests.acquire().await;
            self.cache.packument(self.upstream(package), package).await.map(Arc::new)
        };
        cell.get_or_try_init(fetch).await.cloned()
    }

    /// Where the registry itself says that these versions are.
    pub(crate) async fn listed(&self, pins: &BTreeSet<Pin>) -> Result<HashMap<Pin, Url>> {
        let mut listed = HashMap::new();
        for pin in pins {
            listed.extend(self.packument(&pin.name).await?.tarball(&pin.version).map(|url| (pin.clone(), url)));
        }
        Ok(listed)
    }

    /// A version's tarball: from the usual address, or else from the one that the registry gives on its own host.
    pub(crate) async fn tarball(&self, pin: &Pin) -> Result<Option<Vec<u8>>> {
        let upstream = self.upstream(&pin.name);
        let url = upstream.url(&tarball_path(pin))?;
        let kept = self.cache.tarball(&url);
        let integrity = if kept.is_some() { self.packument(&pin.name).await?.integrity(&pin.version) } else { None };
        // A file that a kill cut short fails this check, and is fetched again.
        let is_intact = |bytes: &Vec<u8>| integrity.as_ref().is_some_and(|it| it.holds_for(bytes));
        if let Some(bytes) = kept.as_ref().and_then(|file| std::fs::read(file).ok()).filter(is_intact) {
            return Ok(Some(bytes));
        }
        let mut response = upstream.get(url, None).await?;
        if response.status() == StatusCode::NOT_FOUND {
            let listed = self.packument(&pin.name).await?.tarball(&pin.version);
            if let Some(url) = listed.filter(|url| url.origin() == upstream.base.origin()) {
                response = upstream.get(url, None).await?;
            }
        }
        if !response.status().is_success() {
            return Ok(None);
        }
        let bytes = upstream.body(response).await?;
        _ = kept.map(|file| cache::store(&file, &bytes));
        Ok(Some(bytes))
    }
}

/// Where registries keep a version, from their base address.
pub(crate) fn tarball_path(Pin { name, version }: &Pin) -> String {
    format!("{name}/-/{}-{version}.tgz", name.basename())
}

pub(crate) fn base_url(setting: &str, text: &str) -> Result<Url> {
    let url = Url::parse(&format!("{}/", text.trim_end_matches('/'))).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        Error::new("registry.bad_settings", format!("{setting} in npm's configuration is not an http(s) URL"))
    })
}
