//! Requests to one registry.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use codegenie_types::{Capabilities, Error, Result};
use reqwest::header::{ACCEPT, AUTHORIZATION, IF_NONE_MATCH, RETRY_AFTER};
use reqwest::{Certificate, Client, Identity, Proxy, Response, StatusCode};
use url::Url;

use crate::settings::{Settings, authority};

const ATTEMPTS: u32 = 3;
const MAX_BODY_BYTES: usize = 512 << 20;
const LONGEST_WAIT: Duration = Duration::from_secs(20);

pub(super) struct Upstream {
    pub base: Url,
    settings: Arc<Settings>,
    capabilities: Capabilities,
    /// Built on first use: loading the system's certificates costs more than a run from the cache does.
    client: OnceLock<Result<Client>>,
}

impl Upstream {
    pub(super) fn new(base: Url, settings: Arc<Settings>, capabilities: Capabilities) -> Self {
        Self { base, settings, capabilities, client: OnceLock::new() }
    }

    pub(super) fn url(&self, path: &str) -> Result<Url> {
        self.capabilities.demand_registry(self.base.host_str().unwrap_or_default())?;
        self.base.join(path).map_err(|error| Error::caused("registry.bad_settings", path, &error))
    }

    /// A response that is a success, "not modified" or "not found". Anything else is retried and then an error.
    pub(super) async fn get(&self, url: Url, etag: Option<&str>) -> Result<Response> {
        let client = self.client.get_or_init(|| self.connect()).clone()?;
        let mut attempt = 1;
        loop {
            let mut request = client.get(url.clone()).header(ACCEPT, "application/json, */*");
            for (name, value) in
                [(AUTHORIZATION, self.settings.authorization(&self.base).as_deref()), (IF_NONE_MATCH, etag)]
            {
                if let Some(value) = value {
                    request = request.header(name, value);
                }
            }
            let (error, asked_wait) = match request.send().await {
                Err(error) => (self.unreachable(error), None),
                Ok(response) => match response.status() {
                    StatusCode::NOT_MODIFIED | StatusCode::NOT_FOUND => return Ok(response),
                    status if status.is_success() => return Ok(response),
                    status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                        let seconds = response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
                        (self.refused(status, &url), seconds.map(Duration::from_secs))
                    }
                    status => return Err(self.refused(status, &url)),
                },
            };
            let wait = asked_wait.unwrap_or(Duration::from_millis(250) * attempt * attempt);
            if attempt == ATTEMPTS || wait > LONGEST_WAIT {
                return Err(error);
            }
            tokio::time::sleep(wait).await;
            attempt += 1;
        }
    }

    pub(super) async fn body(&self, mut response: Response) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unreachable(error))? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_BODY_BYTES {
                let (path, limit) = (response.url().path(), MAX_BODY_BYTES >> 20);
                return Err(Error::new(
                    "registry.malformed",
                    format!("{path} is larger than the limit of {limit} MiB"),
                ));
            }
        }
        Ok(body)
    }

    fn connect(&self) -> Result<Client> {
        let bad = |error| Error::caused("registry.bad_settings", "npm's certificate settings cannot be used", &error);
        let settings = self.settings.clone();
        let mut client = Client::builder()
            .user_agent(concat!("codegenie/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(15))
            .read_timeout(Duration::from_mins(1))
            .proxy(Proxy::custom(move |url| settings.proxy_for(url.host_str()?)))
            .tls_danger_accept_invalid_certs(self.settings.get("strict-ssl") == Some("false"))
            .tls_certs_merge(Certificate::from_pem_bundle(&self.settings.authorities()?).map_err(bad)?);
        if let Some(pem) = self.settings.identity(&self.base)? {
            client = client.identity(Identity::from_pem(&pem).map_err(bad)?);
        }
        client.build().map_err(bad)
    }

    fn unreachable(&self, error: reqwest::Error) -> Error {
        let context = format!("the registry at {} is unreachable", authority(&self.base));
        Error::caused("registry.unreachable", context, &error.without_url())
            .with_hint("check the network, and `registry`, `proxy` and `cafile` in npm's configuration")
    }

    fn refused(&self, status: StatusCode, url: &Url) -> Error {
        let host = authority(&self.base);
        let (id, hint) = match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                ("registry.unauthorized", format!("check `//{host}{}:_authToken` in your ~/.npmrc", self.base.path()))
            }
            StatusCode::TOO_MANY_REQUESTS => ("registry.rate_limited", "wait a little, and run again".to_owned()),
            _ => ("registry.unavailable", "run again when the registry is back".to_owned()),
        };
        Error::new(id, format!("the registry at {host} answered {status} for {}", url.path())).with_hint(hint)
    }
}
