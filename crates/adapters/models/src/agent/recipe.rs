//! What the user has said of an agent.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use codegenie_ports::AllowedHost;
use codegenie_types::Error;
use url::Url;

/// In the command and in the values of `env`, it stands for the relay's address.
pub(super) const BASE_URL: &str = "{base_url}";

#[derive(Clone)]
pub(crate) struct Recipe {
    /// Never empty.
    pub(super) argv: Vec<String>,
    pub(super) env: BTreeMap<String, String>,
    pub(super) api_key_env: Option<String>,
    /// With one, the agent reaches its model through a relay, and never sees the key.
    pub(super) base_url: Option<Url>,
    pub(super) hosts: Vec<AllowedHost>,
    pub(super) read_only: Vec<PathBuf>,
    pub(super) timeout: Duration,
}

/// The keys of an entry that only an agent has.
#[derive(Default, PartialEq)]
pub(crate) struct AgentKeys {
    pub env: BTreeMap<String, String>,
    pub allow_hosts: Vec<String>,
    pub read_only: Vec<PathBuf>,
    pub timeout_seconds: Option<NonZeroU32>,
}

impl Recipe {
    /// The error goes on from the model's name.
    pub(crate) fn new(
        argv: Vec<String>,
        base_url: Option<Url>,
        api_key_env: Option<String>,
        AgentKeys { env, allow_hosts, read_only, timeout_seconds }: AgentKeys,
    ) -> Result<Self, String> {
        // Or else the agent would ask its usual host, with a stand-in for the key.
        match (&base_url, argv.iter().chain(env.values()).any(|text| text.contains(BASE_URL))) {
            (Some(_), false) => {
                return Err(format!("has a base_url, and nowhere has {BASE_URL} in its command or env"));
            }
            (None, true) => return Err(format!("needs a base_url, for {BASE_URL} to stand for")),
            _ => {}
        }
        let hosts = allow_hosts.iter().map(|host| host.parse()).collect::<Result<_, Error>>();
        let hosts = hosts.map_err(|error| format!("has wrong allow_hosts: {error}"))?;
        let timeout = timeout_seconds.map_or(Duration::from_mins(30), |it| Duration::from_secs(it.get().into()));
        Ok(Self { argv, env, api_key_env, base_url, hosts, read_only, timeout })
    }
}
