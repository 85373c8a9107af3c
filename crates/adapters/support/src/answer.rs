//! What a registry answers, and what a user is told if it does not.

use codegenie_http::{is_worth_waiting_for, may_pass, retry_after};
use codegenie_types::Error;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::{ETAG, LAST_MODIFIED};
use reqwest::{Response, StatusCode};
use url::Url;

use crate::Setback;

const MAX_BODY_BYTES: usize = 512 << 20;

/// A success, "not modified", or word that there is nothing at that address.
pub struct Answer {
    /// After any redirects.
    pub url: Url,
    pub status: StatusCode,
    pub etag: Option<String>,
    pub modified: Option<Timestamp>,
    pub body: Vec<u8>,
}

/// One request, with the words for its failures.
pub struct Asked<'a> {
    pub url: &'a Url,
    /// What to do if the registry wants another login.
    pub login: String,
    /// Where the user's package manager is told how to connect.
    pub settings: &'static str,
}

impl Asked<'_> {
    pub async fn read(&self, mut response: Response) -> Result<Answer, Setback> {
        let (status, headers) = (response.status(), response.headers());
        if may_pass(status) {
            return Err(Setback::Busy(self.refused(status), retry_after(headers, Timestamp::now())));
        } else if matches!(status.as_u16(), 401 | 403 | 407) {
            return Err(self.refused(status).into());
        }
        let header = |name| headers.get(name)?.to_str().ok();
        let modified = header(LAST_MODIFIED).and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
        let etag = header(ETAG).map(str::to_owned);

        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| unreachable(error, self.url, self.settings))? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_BODY_BYTES {
                let message = format!("{} is larger than the limit of {} MiB", self.url.path(), MAX_BODY_BYTES >> 20);
                return Err(Error::new("registry.malformed", message).into());
            }
        }
        Ok(Answer { url: response.url().clone(), status, etag, modified, body })
    }

    fn refused(&self, status: StatusCode) -> Error {
        let Self { url, login, .. } = self;
        let (id, hint) = match status {
            StatusCode::UNAUTHORIZED => ("registry.unauthorized", login.clone()),
            StatusCode::FORBIDDEN => (
                "registry.forbidden",
                format!("if a firewall blocks that package, ask for it to be let in; else {login}"),
            ),
            StatusCode::PROXY_AUTHENTICATION_REQUIRED => ("registry.unreachable", "check the proxy's login".to_owned()),
            StatusCode::TOO_MANY_REQUESTS => ("registry.rate_limited", "wait a little, and run again".to_owned()),
            _ => ("registry.unavailable", "run again when the registry is back".to_owned()),
        };
        let message = format!("the registry at {} answered {status} for {}", authority(url), url.path());
        Error::new(id, message).with_hint(hint)
    }
}

/// `settings` says where the user's package manager is told how to connect.
pub fn unreachable(cause: reqwest::Error, url: &Url, settings: &str) -> Setback {
    let what =
        if cause.is_connect() { "is unreachable".to_owned() } else { format!("did not finish sending {}", url.path()) };
    let is_busy = is_worth_waiting_for(&cause);
    let message = format!("the registry at {} {what}", authority(url));
    let error = Error::caused("registry.unreachable", message, &cause.without_url())
        .with_hint(format!("check the network, and {settings}"));
    if is_busy { Setback::Busy(error, None) } else { Setback::Odd(error) }
}

/// `host` or `host:port`.
pub fn authority(url: &Url) -> &str {
    &url[url::Position::BeforeHost..url::Position::AfterPort]
}
