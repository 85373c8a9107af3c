//! Requests to one registry, and to the hosts that it keeps its files on.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use codegenie_http::Tls;
use codegenie_ports::Session;
use codegenie_support::answer::{Answer, Asked, authority, unreachable};
use codegenie_support::{Patience, Setback};
use codegenie_types::{Capabilities, Error, Result};
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderValue, IF_NONE_MATCH, LOCATION};
use reqwest::{Client, Response, redirect};
use tokio::sync::Mutex;
use url::Url;

use super::token_helper;
use crate::settings::{Login, Secret, Settings, is_loopback};

const SETTINGS: &str = "`registry`, `proxy` and `cafile` in your own npm configuration";
const MAX_REDIRECTS: usize = 20;

pub(crate) struct Upstream {
    pub base: Url,
    pub(super) patience: Patience,
    settings: Arc<Settings>,
    capabilities: Capabilities,
    /// How long an answer may stall.
    timeout: Duration,
    /// Built on first use: loading the system's certificates costs more than a run from the cache does.
    clients: Mutex<HashMap<Tls, Client>>,
    /// What each token helper has printed.
    tokens: Mutex<HashMap<String, Result<String>>>,
}

impl Upstream {
    pub(crate) fn new(base: Url, settings: Arc<Settings>, session: &Session) -> Self {
        Self {
            base,
            patience: Patience::new(settings.patience(), session.progress.clone()),
            // It must end before the install's own limit does, or a stall would look like the project's.
            timeout: settings.timeout().min(session.limits.install / 3 * 2),
            settings,
            capabilities: session.capabilities.clone(),
            clients: Mutex::default(),
            tokens: Mutex::default(),
        }
    }

    /// Whether this run may ask it.
    pub(super) fn is_open(&self) -> bool {
        self.capabilities.demand_registry(self.base.host_str().unwrap_or_default()).is_ok()
    }

    pub(crate) fn url(&self, path: &str) -> Result<Url> {
        self.base.join(path).map_err(|error| Error::caused("registry.bad_settings", path, &error))
    }

    /// Asks once, about a package in `scope`.
    pub(crate) async fn get(&self, url: &Url, scope: Option<&str>, etag: Option<&str>) -> Result<Answer, Setback> {
        self.capabilities.demand_registry(url.host_str().unwrap_or_default())?;
        let response = self.follow(url, scope, etag).await?;
        Asked { url, login: self.login_hint(url, scope), settings: SETTINGS }.read(response).await
    }

    /// Follows redirects by hand, so that each address gets its own login, or none.
    async fn follow(&self, url: &Url, scope: Option<&str>, etag: Option<&str>) -> Result<Response, Setback> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(&url, scope, etag).await?;
            let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
            match location.and_then(|it| url.join(it.to_str().ok()?).ok()) {
                Some(next) => url = next,
                None => return Ok(response),
            }
        }
        Err(self.fault("registry.unavailable", format!("redirected more than {MAX_REDIRECTS} times")))
    }

    async fn send(&self, url: &Url, scope: Option<&str>, etag: Option<&str>) -> Result<Response, Setback> {
        let mut address = url.clone();
        if url.origin() == self.base.origin() {
            _ = (address.set_username(self.base.username()), address.set_password(self.base.password()));
        }
        let mut request = self.client(url).await?.get(address).header(ACCEPT, "application/json, */*");
        if let Some(login) = self.login(url, scope) {
            request = request.headers([(AUTHORIZATION, self.header(login).await?)].into_iter().collect());
        }
        if let Some(etag) = etag {
            request = request.header(IF_NONE_MATCH, etag);
        }
        request.send().await.map_err(|error| unreachable(error, url, SETTINGS))
    }

    /// A wrong answer of the registry's. `what` follows its name in a sentence.
    pub(super) fn fault(&self, id: &str, what: impl Display) -> Setback {
        let error = Error::new(id, format!("the registry at {} {what}", authority(&self.base)));
        Setback::Odd(error.with_hint("try again when the registry has it"))
    }

    /// As in npm, the registry's own goes to any path on its host, and another host gets only one that is set for it.
    /// None travels in the clear, unless the registry itself is reached so.
    pub(super) fn login(&self, url: &Url, scope: Option<&str>) -> Option<Login<'_>> {
        let is_at_home = url.origin() == self.base.origin();
        let own = self.settings.login(url, scope).filter(|_| is_at_home || url.scheme() == "https" || is_loopback(url));
        own.or_else(|| self.settings.login(&self.base, scope).filter(|_| is_at_home))
    }

    async fn header(&self, Login { secret, source }: Login<'_>) -> Result<HeaderValue> {
        let text = match secret {
            Secret::Header(text) => text,
            Secret::Helper(line) => {
                let mut tokens = self.tokens.lock().await;
                if !tokens.contains_key(line) {
                    tokens.insert(line.to_owned(), token_helper::run(line, self.settings.env()).await);
                }
                tokens[line].clone()?
            }
        };
        let unfit = |_| Error::new("registry.bad_settings", format!("the login in {source} cannot be a header"));
        let mut header = HeaderValue::from_str(text.trim()).map_err(unfit)?;
        header.set_sensitive(true);
        Ok(header)
    }

    async fn client(&self, url: &Url) -> Result<Client> {
        let tls = self.settings.tls(if url.origin() == self.base.origin() { &self.base } else { url });
        let mut clients = self.clients.lock().await;
        if let Some(client) = clients.get(&tls) {
            return Ok(client.clone());
        }
        let client =
            self.settings.network().client(&tls)?.read_timeout(self.timeout).redirect(redirect::Policy::none()).build();
        let client =
            client.map_err(|error| Error::caused("network.bad_settings", "there is no HTTP client", &error))?;
        Ok(clients.entry(tls).or_insert(client).clone())
    }

    fn login_hint(&self, url: &Url, scope: Option<&str>) -> String {
        let host = authority(url);
        match (self.settings.withheld(url), self.login(url, scope)) {
            (Some(why), _) => why.to_owned(),
            (None, Some(Login { source, .. })) => format!("check the login for {host} in {source}"),
            (None, None) => {
                let path = if url.origin() == self.base.origin() { self.base.path() } else { "/" };
                format!("no login was sent; add `//{host}{path}:_authToken=` to your ~/.npmrc")
            }
        }
    }
}
