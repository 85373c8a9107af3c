//! An entry under `models` in the user's `config.yaml`.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use codegenie_ports::{InferenceProvider, ModelCard};
use reqwest::header::{AUTHORIZATION, HeaderName};
use serde::Deserialize;
use url::Url;

use crate::anthropic::Anthropic;
use crate::command::Command;
use crate::endpoint::{Address, Endpoint, Key, Surroundings};
use crate::ollama::Ollama;
use crate::openai::{Dialect, OpenAi};

#[derive(Clone, Deserialize)]
#[serde(try_from = "Entry")]
pub struct Model {
    pub card: ModelCard,
    pub(crate) route: Route,
}

#[derive(Clone)]
pub(crate) enum Route {
    Http(Protocol, Address),
    Command(Vec<String>),
}

#[derive(Clone, Copy)]
pub(crate) enum Protocol {
    OpenAi,
    Responses,
    Anthropic,
    Ollama,
}

impl Protocol {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "openai" => Self::OpenAi,
            "openai-responses" => Self::Responses,
            "anthropic" => Self::Anthropic,
            "ollama" => Self::Ollama,
            _ => return None,
        })
    }

    pub(crate) fn key_header(self) -> HeaderName {
        if matches!(self, Self::Anthropic) { HeaderName::from_static("x-api-key") } else { AUTHORIZATION }
    }
}

pub(crate) fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

impl Model {
    /// It sends nothing. It fails if the key's variable is not set, say.
    pub fn provider(&self, around: &Surroundings) -> Result<Box<dyn InferenceProvider>, String> {
        Ok(match &self.route {
            Route::Http(protocol, address) => {
                let endpoint = Endpoint::new(address, around)?;
                match protocol {
                    Protocol::OpenAi => Box::new(OpenAi::new(endpoint, Dialect::Chat)),
                    Protocol::Responses => Box::new(OpenAi::new(endpoint, Dialect::Responses)),
                    Protocol::Anthropic => Box::new(Anthropic::new(endpoint)),
                    Protocol::Ollama => Box::new(Ollama { endpoint, context_tokens: self.card.context_tokens }),
                }
            }
            Route::Command(argv) => Box::new(Command { argv: argv.clone(), env: around.env.clone() }),
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    id: String,
    protocol: String,
    base_url: Option<Url>,
    model: Option<String>,
    api_key_env: Option<String>,
    api_key_header: Option<String>,
    command: Option<Line>,
    context_tokens: Option<NonZeroUsize>,
    #[serde(default)]
    capabilities: BTreeMap<String, f64>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a command is a line for sh, or a list of strings; quote any number")]
enum Line {
    Shell(String),
    Argv(Vec<String>),
}

impl TryFrom<Entry> for Model {
    type Error = String;

    fn try_from(entry: Entry) -> Result<Self, String> {
        let Entry {
            id,
            protocol,
            base_url,
            model,
            api_key_env,
            api_key_header,
            command,
            context_tokens,
            mut capabilities,
        } = entry;
        let wrong = |why: &str| format!("the model {id:?} {why}");
        if !capabilities.values().all(|score| (0.0..=1.0).contains(score)) {
            return Err(wrong("has a score that is not between 0 and 1"));
        }
        capabilities.retain(|_, score| *score > 0.0);
        // The message must not repeat it, since it may be the key itself.
        if api_key_env.as_ref().is_some_and(|name| !name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')) {
            return Err(wrong("needs the name of a variable in api_key_env, and not the key"));
        }
        let http = |protocol: Protocol| {
            let base_url = base_url.filter(is_http);
            let base_url = base_url.ok_or_else(|| wrong("needs a base_url that starts with http:// or https://"))?;
            let model = model.clone().ok_or_else(|| wrong("needs a model, as its server names it"))?;
            let header = api_key_header.map_or_else(|| Ok(protocol.key_header()), |name| name.parse());
            let header = header.map_err(|_| wrong("needs the name of a header in api_key_header"))?;
            let key = api_key_env.map(|variable| Key { variable, header });
            Ok::<_, String>(Route::Http(protocol, Address { base_url, model, key }))
        };
        let protocol = protocol.to_ascii_lowercase();
        let route = match (Protocol::named(&protocol), command) {
            (Some(protocol), None) => http(protocol)?,
            (Some(_), Some(_)) => return Err(wrong("has a command, which its protocol does not take")),
            _ if protocol != "command" => {
                return Err(wrong("needs the protocol ollama, openai-responses, openai, anthropic or command"));
            }
            (None, Some(Line::Shell(line))) => Route::Command(vec!["/bin/sh".into(), "-c".into(), line]),
            (None, Some(Line::Argv(argv))) if !argv.is_empty() => Route::Command(argv),
            (None, _) => return Err(wrong("needs a command")),
        };
        // A program takes and gives plain text, whatever the model behind it could do.
        capabilities.retain(|name, _| name != "tool_use" || !matches!(route, Route::Command(_)));
        let context_tokens = context_tokens.map_or(8192, NonZeroUsize::get);
        Ok(Self { card: ModelCard { id, model, context_tokens, capabilities }, route })
    }
}
