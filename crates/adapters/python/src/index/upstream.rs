//! Requests to one index, and the cache of its answers.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use codegenie_http::{Network, Tls};
use codegenie_ports::Session;
use codegenie_support::answer::{Answer, Asked, authority, unreachable};
use codegenie_support::{Patience, Setback, cache, store};
use codegenie_types::{Capabilities, Digest, Error, PackageName, Result, Version};
use reqwest::header::{ACCEPT, CONTENT_RANGE, HeaderName, IF_NONE_MATCH, RANGE};
use reqwest::{Client, StatusCode};
use serde::{Deserialize, Serialize};
use tokio::sync::{OnceCell, Semaphore};
use url::Url;

use super::page::{self, File, Upload};
use super::{Address, Metadata};
use crate::settings::Settings;
use crate::sha256::sha256;

const PARALLEL_REQUESTS: usize = 24;
const STALL: Duration = Duration::from_mins(1);
const SETTINGS: &str = "`index-url`, `proxy` and `cert` in your own settings for pip";
const PAGE_TYPES: &str =
    "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1";

/// So much of a wheel's end holds its list of files and its metadata, unless it has thousands of files.
const TAIL_BYTES: usize = 512 << 10;

/// Lowest first.
pub(crate) type Page = Arc<[Upload]>;

type PageCell = OnceCell<Result<Option<Page>>>;

pub(crate) struct Upstream {
    pub address: Address,
    pub patience: Patience,
    network: Network,
    capabilities: Capabilities,
    cache: PathBuf,
    fresh_for: Duration,
    /// Built on first use: loading the system's certificates costs more than a run from the cache does.
    client: OnceLock<Result<Client>>,
    pages: Mutex<HashMap<PackageName, Arc<PageCell>>>,
    requests: Semaphore,
}

#[derive(Clone, Serialize, Deserialize)]
struct StoredPage {
    etag: Option<String>,
    /// Which its links are relative to.
    url: String,
    text: String,
}

impl Upstream {
    pub(crate) fn new(address: Address, settings: &Settings, session: &Session, cache: PathBuf) -> Self {
        Self {
            patience: Patience::new(settings.patience(), session.progress.clone()),
            network: settings.network(),
            capabilities: session.capabilities.clone(),
            fresh_for: cache::fresh_for(&address.url, session.min_release_age),
            client: OnceLock::new(),
            pages: Mutex::default(),
            requests: Semaphore::new(PARALLEL_REQUESTS),
            address,
            cache,
        }
    }

    /// Asked for at most once in a run. `None` if it has no such package. A copy that lacks a `locked` version is out of date.
    pub(crate) async fn page(&self, name: &PackageName, locked: &[Version]) -> Result<Option<Page>> {
        let cell = self.pages.lock().unwrap_or_else(PoisonError::into_inner).entry(name.clone()).or_default().clone();
        cell.get_or_init(|| self.read_page(name, locked)).await.clone()
    }

    async fn read_page(&self, name: &PackageName, locked: &[Version]) -> Result<Option<Page>> {
        let url = self.page_url(name.as_str());
        let file = self.cache.join("pages").join(Digest::of([url.as_str()]).to_string());
        let age = file.metadata().and_then(|file| file.modified()).ok().and_then(|written| written.elapsed().ok());
        let cached: Option<StoredPage> = std::fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let is_fresh = age.is_some_and(|age| age < self.fresh_for);
        if let Some(cached) = cached.clone().filter(|_| is_fresh || self.is_offline()) {
            let page = parse(name.clone(), cached).await?;
            let has_all = |page: &Page| locked.iter().all(|version| page.iter().any(|it| it.pin.version == *version));
            if page.as_ref().is_some_and(has_all) || self.is_offline() {
                return Ok(page);
            }
        }

        let mut headers = vec![(ACCEPT, PAGE_TYPES)];
        headers.extend(cached.as_ref().and_then(|it| Some((IF_NONE_MATCH, it.etag.as_deref()?))));
        let answer = self.patience.retried(|| self.get(&url, &headers)).await?.0;
        let body = if answer.status.is_success() { &answer.body[..] } else { &[] };
        let text = String::from_utf8_lossy(body).into_owned();
        let unchanged = cached.filter(|_| answer.status == StatusCode::NOT_MODIFIED);
        let newer = unchanged.unwrap_or(StoredPage { etag: answer.etag, url: answer.url.into(), text });
        // A cache that cannot be written only makes the next run slower.
        _ = store(&file, serde_json::json!(newer).to_string().as_bytes());
        parse(name.clone(), newer).await
    }

    /// As in a replay, which has only the cache.
    fn is_offline(&self) -> bool {
        self.capabilities.demand_registry(self.address.url.host_str().unwrap_or_default()).is_err()
    }

    /// It has the hash that the page gives. One without a hash is asked for each time, if it can be.
    pub(crate) async fn file(&self, file: &File) -> Result<Vec<u8>> {
        let key = file.sha256.clone().unwrap_or_else(|| Digest::of([file.url.as_str()]).to_string());
        let place = self.cache.join("files").join(key);
        let cached = (file.sha256.is_some() || self.is_offline()).then(|| std::fs::read(&place).ok()).flatten();
        if let Some(bytes) = cached.filter(|it| is_intact(file, it)) {
            return Ok(bytes);
        }
        let bytes = self.download(file).await?.body;
        _ = store(&place, &bytes);
        Ok(bytes)
    }

    pub(crate) async fn download(&self, file: &File) -> Result<Answer> {
        let attempt = async || match self.get(&file.url, &[]).await?.0 {
            answer if !answer.status.is_success() => {
                Err(self.fault("registry.not_found", format!("answered {} for {}", answer.status, file.name)).into())
            }
            answer if is_intact(file, &answer.body) => Ok(answer),
            _ => Err(Setback::Odd(self.fault("registry.corrupt", format!("sent a damaged {}", file.name)))),
        };
        self.patience.retried(attempt).await
    }

    /// A wheel's `METADATA`: from the file beside it, from its end, or from the whole of it.
    pub(crate) async fn metadata(&self, wheel: &File) -> Result<String> {
        let key = Digest::of([wheel.sha256.as_deref().unwrap_or_default(), self.address.url.as_str(), &wheel.name]);
        let place = self.cache.join("metadata").join(key.to_string());
        if let Some(text) = std::fs::read(&place).ok().and_then(|json| serde_json::from_slice(&json).ok()) {
            return Ok(text);
        }
        let mut beside = wheel.url.clone();
        beside.set_path(&format!("{}.metadata", wheel.url.path()));
        // Many a mirror has that file and does not say so.
        let answer = self.get(&beside, &[]).await.ok().filter(|(answer, _)| answer.status.is_success());
        let mut text =
            answer.and_then(|(it, _)| String::from_utf8(it.body).ok()).filter(|it| Metadata::parse(it).is_some());
        if text.is_none() {
            text = self.tail(wheel).await.and_then(|wheel| Metadata::within(&wheel));
        }
        let text = match text {
            Some(text) => text,
            None => Metadata::within(&self.file(wheel).await?)
                .ok_or_else(|| self.fault("registry.malformed", format!("has no metadata in {}", wheel.name)))?,
        };
        _ = store(&place, serde_json::json!(text).to_string().as_bytes());
        Ok(text)
    }

    /// The file's end, with zeros in the place of the rest.
    async fn tail(&self, file: &File) -> Option<Vec<u8>> {
        let (answer, size) = self.get(&file.url, &[(RANGE, &format!("bytes=-{TAIL_BYTES}"))]).await.ok()?;
        let mut whole = vec![0; size.unwrap_or(answer.body.len()).min(4 << 30)];
        let start = whole.len().checked_sub(answer.body.len())?;
        whole[start..].copy_from_slice(&answer.body);
        Some(whole)
    }

    /// Asks it for something, once.
    pub(crate) async fn answers(&self) -> Result<()> {
        self.get(&self.page_url("pip"), &[(ACCEPT, PAGE_TYPES)]).await.map(drop).map_err(Setback::into_error)
    }

    /// Also the size of the whole, if that is only a part. The login goes to the index's own host and no other.
    async fn get(&self, url: &Url, headers: &[(HeaderName, &str)]) -> Result<(Answer, Option<usize>), Setback> {
        self.capabilities.demand_registry(url.host_str().unwrap_or_default())?;
        let _permit = self.requests.acquire().await;
        let request = self.client()?.get(url.clone());
        let mut request = headers.iter().fold(request, |request, (name, value)| request.header(name, *value));
        let login = self.address.login.as_ref().filter(|_| url.origin() == self.address.url.origin());
        if let Some(login) = login {
            request = request.basic_auth(&login.user, Some(&login.password));
        }
        let login = login.map_or_else(
            || {
                format!(
                    "no login was sent, and no keyring is asked; add {} to your .netrc",
                    url.host_str().unwrap_or_default()
                )
            },
            |login| format!("check the login in {}", login.source),
        );
        // The rest of its path may hold a token.
        let last = url.path().trim_end_matches('/').rsplit('/').next();
        let url = &last.and_then(|last| url.join(&format!("/{last}")).ok()).unwrap_or_else(|| url.clone());
        let response = request.send().await.map_err(|error| unreachable(error, url, SETTINGS))?;
        let size =
            response.headers().get(CONTENT_RANGE).and_then(|it| it.to_str().ok()?.rsplit('/').next()?.parse().ok());
        Ok((Asked { url, login, settings: SETTINGS }.read(response).await?, size))
    }

    fn client(&self) -> Result<Client> {
        let build = || {
            let client = self.network.client(&Tls::default())?.read_timeout(STALL).build();
            client.map_err(|error| Error::caused("network.bad_settings", "there is no HTTP client", &error))
        };
        self.client.get_or_init(build).clone()
    }

    fn page_url(&self, name: &str) -> Url {
        let mut url = self.address.url.clone();
        url.set_path(&format!("{}{name}/", self.address.url.path()));
        url
    }

    /// `what` follows its name in a sentence.
    pub(crate) fn fault(&self, id: &str, what: impl Display) -> Error {
        Error::new(id, format!("the index at {} {what}", authority(&self.address.url)))
            .with_hint("try again when the index has it")
    }
}

/// `None` if it lists no release.
async fn parse(name: PackageName, StoredPage { url, text, .. }: StoredPage) -> Result<Option<Page>> {
    let page = move || Some(page::parse(&name, &url.parse().ok()?, &text)).filter(|it| !it.is_empty()).map(Page::from);
    tokio::task::spawn_blocking(page).await.map_err(|error| Error::new("registry.malformed", error))
}

fn is_intact(file: &File, bytes: &[u8]) -> bool {
    file.sha256.as_ref().is_none_or(|digest| *digest == sha256(bytes))
}
