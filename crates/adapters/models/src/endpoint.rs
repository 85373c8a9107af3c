//! What the HTTP protocols share: the address, the key and the retries.

use std::collections::BTreeMap;
use std::time::Duration;

use codegenie_http::{Network, Tls};
use codegenie_ports::{InferenceError, Reply, Verbatim};
use futures::StreamExt;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, RequestBuilder, StatusCode, redirect};
use serde_json::Value;
use url::Url;

use crate::events::{Assembled, Assembly, Ending, body};
use crate::setback::{Setback, brief, complaint};

const RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// A provider that asks for more is left for the next one.
const LONGEST_PAUSE: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub(crate) struct Address {
    pub base_url: Url,
    pub model: String,
    pub key: Option<Key>,
}

/// Where a key comes from, and where it goes.
#[derive(Clone)]
pub(crate) struct Key {
    pub variable: String,
    pub header: HeaderName,
}

/// What a provider may know of the machine.
pub struct Surroundings<'a> {
    pub env: &'a BTreeMap<String, String>,
    pub network: Network,
}

/// A blank variable counts as unset.
pub(crate) fn variable<'a>(env: &'a BTreeMap<String, String>, name: &str) -> Option<&'a str> {
    env.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}

impl Surroundings<'_> {
    /// The message must not repeat the name, since that may be the key itself.
    pub(crate) fn key(&self, name: &str) -> Result<&str, &'static str> {
        variable(self.env, name).ok_or("the variable that its api_key_env names is not set")
    }

    /// It follows no redirect, which would take the key and the source to a host that the user did not name.
    pub(crate) fn client(&self, headers: HeaderMap) -> Result<Client, String> {
        let client = self.network.client(&Tls::default()).map_err(|error| error.to_string())?;
        client.redirect(redirect::Policy::none()).default_headers(headers).build().map_err(described)
    }
}

pub(crate) struct Endpoint {
    client: Client,
    pub base_url: Url,
    pub model: String,
    key: Option<String>,
}

impl Endpoint {
    pub(crate) fn new(Address { base_url, model, key }: &Address, around: &Surroundings) -> Result<Self, String> {
        let mut headers = HeaderMap::new();
        let mut secret = None;
        if let Some(Key { variable: name, header }) = key {
            let key = around.key(name)?;
            headers.insert(header, key_value(header, key).ok_or("its key cannot be a header")?);
            secret = Some(key.to_owned());
        }
        Ok(Self { client: around.client(headers)?, base_url: base_url.clone(), model: model.clone(), key: secret })
    }

    pub(crate) fn base_path(&self) -> &str {
        self.base_url.path().trim_end_matches('/')
    }

    /// A request for `path` below the base, with the base's query.
    pub(crate) fn request(&self, path: &str, body: Option<&Value>) -> RequestBuilder {
        let mut url = self.base_url.clone();
        url.set_path(&format!("{}/{path}", self.base_path()));
        match body {
            Some(body) => self.client.post(url).header(CONTENT_TYPE, "application/json").body(body.to_string()),
            None => self.client.get(url),
        }
    }

    /// The body of the answer, unless its status `is_bad`.
    pub(crate) async fn fetch(
        &self,
        request: RequestBuilder,
        is_bad: fn(StatusCode) -> bool,
    ) -> Result<String, String> {
        let response = request.send().await.map_err(described)?;
        let (status, body) = (response.status(), self.without_key(&body(response).await));
        if is_bad(status) { Err(complaint(status.as_str(), &body)) } else { Ok(body) }
    }

    /// A server need not list its models, and a key need not be allowed to see them.
    pub(crate) async fn health(&self, listing: RequestBuilder) -> Result<(), String> {
        let is_bad = |status: StatusCode| {
            status == StatusCode::UNAUTHORIZED || (status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED)
        };
        self.fetch(listing, is_bad).await.map(drop)
    }

    /// The parts of a reply, if this model gave it through that protocol.
    pub(crate) fn own<A: Assembly>(&self, verbatim: Option<&Verbatim>) -> Option<Vec<Value>> {
        verbatim.filter(|it| it.origin == self.origin::<A>()).map(|it| it.parts.clone())
    }

    fn origin<A: Assembly>(&self) -> String {
        format!("{} {}", A::PROTOCOL, self.model)
    }

    /// Half a reply is worth nothing, so one that breaks off is asked for again as a whole.
    pub(crate) async fn stream<A: Assembly>(
        &self,
        assembly: impl Fn() -> A,
        request: impl Fn() -> RequestBuilder,
    ) -> Result<Reply, InferenceError> {
        let mut failures = 0;
        loop {
            let (why, pause) = match self.once(assembly(), request()).await {
                Ok(reply) => return Ok(reply),
                Err(Setback::Lasting(error)) => return Err(error),
                Err(Setback::Passing(why, pause)) => (why, pause.unwrap_or(FIRST_PAUSE * (1 << failures))),
            };
            failures += 1;
            if pause > LONGEST_PAUSE {
                return Err(InferenceError::Unavailable(format!("{why}; it asks for {} s of rest", pause.as_secs())));
            } else if failures > RETRIES {
                return Err(InferenceError::Unavailable(format!("{why}, {failures} times")));
            }
            tokio::time::sleep(pause).await;
        }
    }

    async fn once<A: Assembly>(&self, mut assembly: A, request: RequestBuilder) -> Result<Reply, Setback> {
        let response = request.send().await.map_err(|error| Setback::Passing(described(error), None))?;
        let status = response.status();
        if !status.is_success() {
            let headers = response.headers().clone();
            return Err(Setback::of_status(status, &headers, &self.without_key(&body(response).await)));
        }
        let mut events = A::split(response).filter(|event| std::future::ready(!event.trim().is_empty()));
        // What is not JSON is OpenAI's `[DONE]`, or else a piece of the reply is lost.
        while let Some(Ok(event)) = events.next().await.map(|event| serde_json::from_str::<Value>(&event)) {
            if let Some(error) = Setback::in_event(&event) {
                return Err(Setback::within_stream(&self.without_key(&error.to_string())));
            } else if assembly.take(&event) {
                break;
            }
        }
        self.reply(assembly.finish(), self.origin::<A>())
    }

    fn reply(&self, assembled: Assembled, origin: String) -> Result<Reply, Setback> {
        let Assembled { text, mut calls, tokens, verbatim, ending } = assembled;
        let is_truncated = match ending {
            Ending::Whole => false,
            Ending::Truncated => true,
            Ending::BrokenOff => return Err(Setback::Passing("its stream broke off".to_owned(), None)),
            Ending::Declined(why) => {
                let colon = if why.is_empty() { "" } else { ": " };
                let why = format!("it declined to answer{colon}{}", brief(&self.without_key(&why)));
                return Err(Setback::Lasting(InferenceError::Unavailable(why)));
            }
        };
        // What is as short as a word may well be one, and is part of the answer.
        let key = self.key.as_deref().filter(|key| key.len() >= 16);
        let without_key = |text: &str| without_key(text, key);
        for call in &mut calls {
            call.arguments = without_key(&call.arguments);
        }
        let verbatim = verbatim.and_then(|parts| {
            let parts = serde_json::from_str(&without_key(&Value::from(parts).to_string())).ok()?;
            Some(Verbatim { origin, parts })
        });
        Ok(Reply { text: without_key(&text), calls, is_truncated, tokens, verbatim })
    }

    fn without_key(&self, text: &str) -> String {
        without_key(text, self.key.as_deref())
    }
}

/// A key, in the form that this header takes.
pub(crate) fn key_value(header: &HeaderName, key: &str) -> Option<HeaderValue> {
    let scheme = if header == AUTHORIZATION { "Bearer " } else { "" };
    format!("{scheme}{key}").try_into().ok()
}

/// Servers quote a key that they turn down. A short one is a placeholder, such as `EMPTY`, and may be a word.
pub(crate) fn without_key(text: &str, key: Option<&str>) -> String {
    key.filter(|key| key.len() >= 8).map_or_else(|| text.to_owned(), |key| text.replace(key, "[key]"))
}

/// Without the address, which may hold a password.
pub(crate) fn described(error: reqwest::Error) -> String {
    codegenie_types::Error::caused("", "it could not be reached", &error.without_url()).to_string()
}
