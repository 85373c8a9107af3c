//! An entry under `models` in the user's `config.yaml`.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use codegenie_ports::{InferenceProvider, ModelCard};
use reqwest::header::{AUTHORIZATION, HeaderName};
use serde::Deserialize;
use url::Url;

use crate::agent::{AgentKeys, CodingAgent, Recipe};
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
    Agent(Box<Recipe>),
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
            Route::Agent(recipe) => Box::new(CodingAgent::new(recipe, around)?),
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
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    allow_hosts: Vec<String>,
    #[serde(default)]
    read_only: Vec<PathBuf>,
    timeout_seconds: Option<NonZeroU32>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a command is a line for sh, or a list of strings; quote any number")]
enum Line {
    Shell(String),
    Argv(Vec<String>),
}

impl TryFrom<Entry> for Model {
    type Error = String;

    fn try_from(mut entry: Entry) -> Result<Self, String> {
        let (id, model, mut capabilities) =
            (entry.id.clone(), entry.model.clone(), std::mem::take(&mut entry.capabilities));
        let wrong = |why: &str| format!("the model {id:?} {why}");
        if !capabilities.values().all(|score| (0.0..=1.0).contains(score)) {
            return Err(wrong("has a score that is not between 0 and 1"));
        }
        let context_tokens = entry.context_tokens.map_or(8192, NonZeroUsize::get);
        let route = entry.route().map_err(|why| wrong(&why))?;
        // A program takes and gives plain text, whatever the model behind it could do, and an agent only repairs.
        let lacks = match route {
            Route::Http(..) => None,
            Route::Command(_) => Some("tool_use"),
            Route::Agent(_) => Some("security_review"),
        };
        capabilities.retain(|name, score| *score > 0.0 && lacks != Some(name));
        let is_agent = matches!(route, Route::Agent(_));
        Ok(Self { card: ModelCard { id, model, context_tokens, capabilities, is_agent }, route })
    }
}

impl Entry {
    /// The error goes on from the model's name.
    fn route(self) -> Result<Route, String> {
        const NEEDS_BASE_URL: &str = "needs a base_url that starts with http:// or https://";
        let Self { base_url, model, api_key_env, api_key_header, env, allow_hosts, read_only, timeout_seconds, .. } =
            self;
        // The message must not repeat it, since it may be the key itself.
        if api_key_env.as_ref().is_some_and(|name| !name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')) {
            return Err("needs the name of a variable in api_key_env, and not the key".into());
        }
        let argv = self.command.map(|command| match command {
            Line::Shell(line) => vec!["/bin/sh".into(), "-c".into(), line],
            Line::Argv(argv) => argv,
        });
        let agent_keys = AgentKeys { env, allow_hosts, read_only, timeout_seconds };
        match (&*self.protocol.to_ascii_lowercase(), argv.filter(|argv| !argv.is_empty())) {
            ("agent", Some(_)) if base_url.as_ref().is_some_and(|url| !is_http(url)) => Err(NEEDS_BASE_URL.into()),
            ("agent", Some(argv)) => Ok(Route::Agent(Recipe::new(argv, base_url, api_key_env, agent_keys)?.into())),
            ("agent" | "command", None) => Err("needs a command".into()),
            _ if agent_keys != AgentKeys::default() => {
                Err("has env, allow_hosts, read_only or timeout_seconds, which only an agent takes".into())
            }
            ("command", Some(argv)) => Ok(Route::Command(argv)),
            (name, argv) => {
                let protocol = Protocol::named(name)
                    .ok_or("needs the protocol agent, ollama, openai-responses, openai, anthropic or command")?;
                if argv.is_some() {
                    return Err("has a command, which its protocol does not take".into());
                }
                let base_url = base_url.filter(is_http).ok_or(NEEDS_BASE_URL)?;
                let model = model.ok_or("needs a model, as its server names it")?;
                let header = api_key_header.map_or_else(|| Ok(protocol.key_header()), |name| name.parse());
                let header = header.map_err(|_| "needs the name of a header in api_key_header")?;
                let key = api_key_env.map(|variable| Key { variable, header });
                Ok(Route::Http(protocol, Address { base_url, model, key }))
            }
        }
    }
}
