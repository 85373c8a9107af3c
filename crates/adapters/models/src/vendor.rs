//! A model that is named as `VENDOR:NAME`, and is set up from the variables that the vendor's own clients read.

use std::collections::BTreeMap;

use codegenie_ports::ModelCard;
use codegenie_types::{Error, Result};
use reqwest::header::AUTHORIZATION;
use url::Url;

use crate::config::{Model, Protocol, Route, is_http};
use crate::endpoint::{Address, Key, variable};

type Env = BTreeMap<String, String>;

impl Model {
    /// It sends nothing. Its only capability is `tool_use`.
    pub fn of_vendor(id: &str, env: &Env) -> Result<Self> {
        let base = |name, usual| base_url(name, variable(env, name).unwrap_or(usual));
        let key = |name: &str, header| variable(env, name).map(|_| Key { variable: name.to_owned(), header });
        let missing =
            |name| Error::lasting("model.no_key", format!("there is no key for {id}")).with_hint(format!("set {name}"));
        let (vendor, model) = id.split_once(':').filter(|(_, model)| !model.is_empty()).unwrap_or_default();
        let (protocol, base_url, key, context_tokens) = match vendor {
            "anthropic" => {
                let (name, protocol) = ("ANTHROPIC_API_KEY", Protocol::Anthropic);
                let key = key(name, protocol.key_header()).or_else(|| key("ANTHROPIC_AUTH_TOKEN", AUTHORIZATION));
                let key = key.ok_or_else(|| missing(name))?;
                (protocol, base("ANTHROPIC_BASE_URL", "https://api.anthropic.com")?, Some(key), 200_000)
            }
            "openai" => {
                let key = key("OPENAI_API_KEY", AUTHORIZATION).ok_or_else(|| missing("OPENAI_API_KEY"))?;
                (Protocol::OpenAi, base("OPENAI_BASE_URL", "https://api.openai.com/v1")?, Some(key), 128_000)
            }
            "ollama" => {
                let base_url = base_url("OLLAMA_HOST", &ollama_url(variable(env, "OLLAMA_HOST").unwrap_or_default()))?;
                let context =
                    variable(env, "OLLAMA_CONTEXT_LENGTH").and_then(|it| it.parse().ok()).filter(|it| *it > 0);
                (Protocol::Ollama, base_url, key("OLLAMA_API_KEY", AUTHORIZATION), context.unwrap_or(32_768))
            }
            _ => {
                return Err(Error::lasting("model.unknown", format!("no model is called {id:?}")).with_hint(
                    "write anthropic:NAME, openai:NAME, ollama:NAME, or an id from `models` in config.yaml",
                ));
            }
        };
        let capabilities = [("tool_use".to_owned(), 1.0)].into();
        let card = ModelCard { id: id.to_owned(), model: None, context_tokens, capabilities, is_agent: false };
        Ok(Self { card, route: Route::Http(protocol, Address { base_url, model: model.to_owned(), key }) })
    }
}

/// The message does not repeat the address, which may hold a password.
fn base_url(variable: &str, address: &str) -> Result<Url> {
    let wrong = || Error::lasting("config.malformed", format!("{variable} is not an http:// or https:// address"));
    address.parse().ok().filter(is_http).ok_or_else(wrong)
}

/// `OLLAMA_HOST` may lack its scheme, its host and its port. It also tells the server where to listen, so it may name
/// every interface.
fn ollama_url(given: &str) -> String {
    let (scheme, rest) = given.split_once("://").unzip();
    let rest = rest.unwrap_or(given);
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (host, port) = match authority.rfind(':').filter(|_| !authority.ends_with(']')) {
        Some(colon) => authority.split_at(colon),
        None => (authority, if scheme.is_some() { "" } else { ":11434" }),
    };
    let host = if ["", "0.0.0.0", "[::]"].contains(&host) { "127.0.0.1" } else { host };
    format!("{}://{host}{port}{path}", scheme.unwrap_or("http"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ollamas_host_is_completed() {
        for (given, url) in [
            ("", "http://127.0.0.1:11434"),
            (":7", "http://127.0.0.1:7"),
            ("0.0.0.0", "http://127.0.0.1:11434"),
            ("a.example/b", "http://a.example:11434/b"),
            ("https://a.example", "https://a.example"),
            ("[::1]", "http://[::1]:11434"),
            ("http://[::1]:7/", "http://[::1]:7/"),
        ] {
            assert_eq!(ollama_url(given), url);
        }
    }
}
