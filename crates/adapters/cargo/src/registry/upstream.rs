//! Requests to one sparse registry, and the cache of its answers.

use std::collections::HashMap;
use std::fmt::{Display, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use codegenie_http::{Network, Tls, is_loopback};
use codegenie_ports::Session;
use codegenie_support::answer::{Answer, Asked, authority, unreachable};
use codegenie_support::{Patience, Setback, cache, store};
use codegenie_types::{Capabilities, Digest, Error, PackageName, Result, Version};
use reqwest::header::{AUTHORIZATION, HeaderValue, IF_NONE_MATCH};
use reqwest::{Client, StatusCode};
use serde::Deserialize;
use sha2::Digest as _;
use tokio::sync::{OnceCell, Semaphore};
use url::Url;

use super::index::{self, Line};
use crate::settings::{Address, Settings, token_variable};

const PARALLEL_REQUESTS: usize = 24;
const STALL: Duration = Duration::from_mins(1);
const SETTINGS: &str = "`[source]`, `http.proxy` and `http.cainfo` in your own Cargo configuration";

pub(crate) type Lines = Arc<[Line]>;

pub(crate) struct Upstream {
    pub base: Url,
    pub address: Address,
    pub patience: Patience,
    network: Network,
    capabilities: Capabilities,
    cache: PathBuf,
    fresh_for: Duration,
    /// Built on first use: loading the system's certificates costs more than a run from the cache does.
    client: OnceLock<Result<Client>>,
    config: OnceCell<Config>,
    files: Mutex<HashMap<String, Arc<OnceCell<Result<Lines>>>>>,
    requests: Semaphore,
}

/// A registry's `config.json`.
#[derive(Deserialize)]
struct Config {
    dl: String,
    #[serde(default, rename = "auth-required")]
    is_private: bool,
}

impl Upstream {
    pub(crate) fn new(base: Url, address: Address, settings: &Settings, session: &Session, cache: PathBuf) -> Self {
        Self {
            patience: Patience::new(settings.patience(), session.progress.clone()),
            network: settings.network(),
            capabilities: session.capabilities.clone(),
            fresh_for: cache::fresh_for(&base, session.min_release_age),
            client: OnceLock::new(),
            config: OnceCell::new(),
            files: Mutex::default(),
            requests: Semaphore::new(PARALLEL_REQUESTS),
            base,
            address,
            cache,
        }
    }

    /// A crate's releases, asked for at most once in a run. A copy that lacks a `locked` one is out of date.
    pub(crate) async fn lines(&self, name: &PackageName, locked: &[Version]) -> Result<Lines> {
        let key = name.as_str().to_ascii_lowercase();
        let cell = self.files.lock().unwrap_or_else(PoisonError::into_inner).entry(key.clone()).or_default().clone();
        cell.get_or_init(|| self.index_file(&key, locked)).await.clone()
    }

    async fn index_file(&self, name: &str, locked: &[Version]) -> Result<Lines> {
        let url = self.url(&format!("{}/{name}", index::prefix(name)))?;
        let file = self.cache.join("index").join(Digest::of([url.as_str()]).to_string());
        let age = file.metadata().and_then(|file| file.modified()).ok().and_then(|written| written.elapsed().ok());
        let cached = std::fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let (etag, text): (Option<String>, String) = cached.unwrap_or_default();
        if age.is_some_and(|age| age < self.fresh_for) {
            let lines = parse(text.clone()).await?;
            if !lines.is_empty() && locked.iter().all(|version| index::find(&lines, version).is_some()) {
                return Ok(lines);
            }
        }

        let download = async || {
            let answer = self.get(&url, etag.as_deref(), true).await?;
            match answer.status {
                StatusCode::NOT_MODIFIED => Ok((etag.clone(), text.clone())),
                status if status.is_success() => Ok((answer.etag, String::from_utf8_lossy(&answer.body).into_owned())),
                _ => Err(self.fault("registry.not_found", format!("has no crate {name}")).into()),
            }
        };
        let newer = self.patience.retried(download).await?;
        let json = serde_json::json!(newer).to_string();
        let lines = parse(newer.1).await?;
        if lines.is_empty() {
            return Err(
                self.fault("registry.malformed", format!("sent an index file for {name} that lists no release"))
            );
        }
        // A cache that cannot be written only makes the next run slower.
        _ = store(&file, json.as_bytes());
        Ok(lines)
    }

    /// A release's archive, which has the checksum that the index gives.
    pub(crate) async fn archive(&self, line: &Line) -> Result<Vec<u8>> {
        let file = self.cache.join("archives").join(Digest::of([&line.checksum]).to_string());
        if let Some(bytes) = std::fs::read(&file).ok().filter(|bytes| is_intact(line, bytes)) {
            return Ok(bytes);
        }
        let bytes = self.download(line).await?.body;
        _ = store(&file, &bytes);
        Ok(bytes)
    }

    pub(crate) async fn download(&self, line: &Line) -> Result<Answer> {
        let Config { dl, is_private } = self.config().await?;
        let (pin, name) = (&line.release.pin, line.release.pin.name.as_str());
        let template = if dl.contains('{') { dl.clone() } else { format!("{dl}/{{crate}}/{{version}}/download") };
        let parts = [
            ("{crate}", name),
            ("{version}", &line.version),
            ("{prefix}", &index::prefix(name)),
            ("{lowerprefix}", &index::prefix(name).to_ascii_lowercase()),
            ("{sha256-checksum}", &line.checksum),
        ];
        let url = self.url(&parts.into_iter().fold(template, |url, (mark, part)| url.replace(mark, part)))?;
        let attempt = async || match self.get(&url, None, *is_private).await? {
            answer if !answer.status.is_success() => Err(self
                .fault("registry.not_found", format!("answered {} for the archive of {pin}", answer.status))
                .into()),
            answer if is_intact(line, &answer.body) => Ok(answer),
            _ => Err(Setback::Odd(self.fault("registry.corrupt", format!("sent a damaged archive for {pin}")))),
        };
        self.patience.retried(attempt).await
    }

    /// Asks it for something, once.
    pub(crate) async fn answers(&self) -> Result<()> {
        self.read_config().await.map(drop).map_err(Setback::into_error)
    }

    async fn config(&self) -> Result<&Config> {
        self.config.get_or_try_init(|| self.patience.retried(|| self.read_config())).await
    }

    async fn read_config(&self) -> Result<Config, Setback> {
        let answer = self.get(&self.url("config.json")?, None, true).await?;
        let malformed = |_| Setback::Odd(self.fault("registry.malformed", "has no config.json that can be read"));
        serde_json::from_slice(&answer.body).map_err(malformed)
    }

    /// The token goes to the index's own host and, if the request `is_private`, to another over TLS. A redirect to
    /// another host drops it.
    async fn get(&self, url: &Url, etag: Option<&str>, is_private: bool) -> Result<Answer, Setback> {
        self.capabilities.demand_registry(url.host_str().unwrap_or_default())?;
        let _permit = self.requests.acquire().await;
        let mut request = self.client()?.get(url.clone());
        let is_safe = url.scheme() == "https" || url.host_str().is_some_and(is_loopback);
        let token =
            self.address.token.as_ref().filter(|_| url.origin() == self.base.origin() || (is_private && is_safe));
        if let Some((token, source)) = token {
            let unfit = |_| Error::new("registry.bad_settings", format!("the token in {source} cannot be a header"));
            let mut header = HeaderValue::from_str(token.trim()).map_err(unfit)?;
            header.set_sensitive(true);
            request = request.header(AUTHORIZATION, header);
        }
        if let Some(etag) = etag {
            request = request.header(IF_NONE_MATCH, etag);
        }
        let login = match (token, &self.address.name) {
            (Some((_, source)), _) => format!("check the token in {source}"),
            (None, Some(name)) => {
                format!("no token was sent, and no credential provider is run; set {}", token_variable(name))
            }
            (None, None) => "no token was sent; name the registry and its token under `[registries]`".to_owned(),
        };
        let response = request.send().await.map_err(|error| unreachable(error, url, SETTINGS))?;
        Asked { url, login, settings: SETTINGS }.read(response).await
    }

    fn client(&self) -> Result<Client> {
        let build = || {
            let client = self.network.client(&Tls::default())?.read_timeout(STALL).build();
            client.map_err(|error| Error::caused("network.bad_settings", "there is no HTTP client", &error))
        };
        self.client.get_or_init(build).clone()
    }

    fn url(&self, path: &str) -> Result<Url> {
        self.base.join(path).map_err(|_| self.fault("registry.malformed", "names an address that cannot be read"))
    }

    /// `what` follows its name in a sentence.
    pub(crate) fn fault(&self, id: &str, what: impl Display) -> Error {
        Error::new(id, format!("the registry at {} {what}", authority(&self.base)))
            .with_hint("try again when the registry has it")
    }
}

async fn parse(text: String) -> Result<Lines> {
    let lines = tokio::task::spawn_blocking(move || index::parse(&text).into());
    lines.await.map_err(|error| Error::new("registry.malformed", error))
}

fn is_intact(line: &Line, archive: &[u8]) -> bool {
    let mut hex = String::new();
    sha2::Sha256::digest(archive).iter().for_each(|byte| _ = write!(hex, "{byte:02x}"));
    hex.eq_ignore_ascii_case(&line.checksum)
}
