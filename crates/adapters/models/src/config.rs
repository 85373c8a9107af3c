//! An entry under `models` in the user's `config.yaml`.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use codegenie_ports::{InferenceProvider, ModelCard};
use serde::Deserialize;
use url::Url;

use crate::anthropic::Anthropic;
use crate::command::Command;
use crate::http::{Address, Endpoint, Surroundings};
use crate::openai::OpenAi;

#[derive(Clone, Deserialize)]
#[serde(try_from = "Entry")]
pub struct Model {
    pub card: ModelCard,
    route: Route,
}

#[derive(Clone)]
enum Route {
    OpenAi(Address),
    Anthropic(Address),
    Command(Vec<String>),
}

impl Model {
    /// It sends nothing. It fails if the key's variable is not set, say.
    pub fn provider(&self, around: &Surroundings) -> Result<Box<dyn InferenceProvider>, String> {
        Ok(match &self.route {
            Route::OpenAi(address) => Box::new(OpenAi(Endpoint::new(address, around)?)),
            Route::Anthropic(address) => Box::new(Anthropic(Endpoint::new(address, around)?)),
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
        let Entry { id, protocol, base_url, model, api_key_env, command, context_tokens, mut capabilities } = entry;
        let wrong = |why: &str| format!("the model {id:?} {why}");
        if !capabilities.values().all(|score| (0.0..=1.0).contains(score)) {
            return Err(wrong("has a score that is not between 0 and 1"));
        }
        capabilities.retain(|_, score| *score > 0.0);
        // The message must not repeat it, since it may be the key itself.
        if api_key_env.as_ref().is_some_and(|name| !name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')) {
            return Err(wrong("needs the name of a variable in api_key_env, and not the key"));
        }
        let address = || {
            let base_url = base_url.filter(|url| matches!(url.scheme(), "http" | "https"));
            let base_url = base_url.ok_or_else(|| wrong("needs a base_url that starts with http:// or https://"))?;
            let model = model.clone().ok_or_else(|| wrong("needs a model, as its server names it"))?;
            Ok::<_, String>(Address { base_url, model, api_key_env })
        };
        let route = match (&*protocol.to_ascii_lowercase(), command) {
            ("openai", None) => Route::OpenAi(address()?),
            ("anthropic", None) => Route::Anthropic(address()?),
            ("command", Some(Line::Shell(line))) => Route::Command(vec!["/bin/sh".into(), "-c".into(), line]),
            ("command", Some(Line::Argv(argv))) if !argv.is_empty() => Route::Command(argv),
            ("command", _) => return Err(wrong("needs a command")),
            ("openai" | "anthropic", Some(_)) => return Err(wrong("has a command, which its protocol does not take")),
            _ => return Err(wrong("needs the protocol openai, anthropic or command")),
        };
        // A program takes and gives plain text, whatever the model behind it could do.
        capabilities.retain(|name, _| name != "tool_use" || !matches!(route, Route::Command(_)));
        let context_tokens = context_tokens.map_or(8192, NonZeroUsize::get);
        Ok(Self { card: ModelCard { id, model, context_tokens, capabilities }, route })
    }
}
