//! What a repository says of registries. It can choose only among the hosts that the user knows, and send them only
//! a variable that is meant for a registry.

use std::collections::BTreeMap;
use std::io::Read;

use codegenie_plan::{Graph, Locked};
use codegenie_ports::{Openings, Provenance, SourceTree};
use codegenie_support::answer::authority;
use codegenie_types::{Error, Files, Result};
use url::Url;

use super::credentials::{BareLogin, host_in};
use super::{BUILT_IN, Layer, Settings, base_url, is_loopback};
use crate::npmrc;
use crate::project::without_credentials;
use crate::registry::PublicRegistries;

/// Variables that hold a registry's token, as the registries' and the forges' own guides name them.
const TOKENS: [&str; 4] = ["NODE_AUTH_TOKEN", "GITHUB_TOKEN", "GH_TOKEN", "CI_JOB_TOKEN"];

/// So does one that has such a word in its name, and ends with `TOKEN` or `AUTH`.
const TOKEN_WORDS: [&str; 8] = ["NPM", "YARN", "REGISTRY", "PACKAGES", "ARTIFACTORY", "JFROG", "NEXUS", "CODEARTIFACT"];

/// Those that may go to the public registry.
const NPMS_TOKENS: [&str; 4] = ["NPM_TOKEN", "NPM_AUTH_TOKEN", "NODE_AUTH_TOKEN", "YARN_NPM_AUTH_TOKEN"];

/// How the source of each of its settings begins.
const SOURCE: &str = "the repository's";

const JSR: &str = "@jsr:registry";

const MAX_FILE_BYTES: u64 = 1 << 20;

/// The repository's registries and logins, with no variable expanded. Each layer is over those before it.
#[derive(Default, Clone)]
pub(crate) struct Choices(Vec<Layer>);

impl Choices {
    /// Takes those among the `settings` of a `file`.
    pub(crate) fn add(&mut self, file: &str, settings: impl IntoIterator<Item = (String, String)>) {
        let is_choice = |(key, value): &(String, String)| {
            !value.is_empty() && (npmrc::names_a_registry(key) || npmrc::is_credential(key))
        };
        self.0.push(Layer::new(format!("{SOURCE} {file}"), settings.into_iter().filter(is_choice)));
    }

    /// pnpm and Yarn have a registry for JSR's packages built in. Unless it is set, the lockfile says which that is.
    pub(crate) fn with_jsr(mut self, graph: &Graph, user: &Settings) -> Self {
        let mut locked =
            graph.nodes().filter_map(|(_, node)| node.locked()).filter(|it| it.pin.name.scope() == Some("@jsr"));
        let base = locked.find_map(|it| Some(it.address.as_deref()?.split_once("/~/")?.0.to_owned()));
        let setting = base.filter(|_| user.get(JSR).is_none()).map(|base| (JSR.to_owned(), base));
        self.0.insert(0, Layer::new(format!("{SOURCE} lockfile"), setting));
        self
    }

    /// The address of the registry for each scope and for the rest, as it is written and with its source.
    pub(crate) fn registries(&self) -> BTreeMap<&str, (&str, &str)> {
        let all = self.0.iter().flat_map(|it| it.settings.iter().map(|(key, url)| (&**key, (&**url, &*it.source))));
        all.filter(|(key, _)| npmrc::names_a_registry(key)).collect()
    }

    /// Where a package comes from: by its address, or else by these settings over the `user`'s.
    pub(crate) fn provenance(&self, user: &Settings, locked: &Locked) -> Option<Provenance> {
        let settings = user.clone().with(self.0.clone());
        let address = locked.address.as_deref().or(settings.get(&settings.registry_key(&locked.pin.name)))?;
        let url = address.parse().ok()?;
        Some(Provenance { host: authority(&url).to_owned(), is_the_users: user.knows(&url, &Openings::default()) })
    }

    /// The `user`'s settings with those of these that may apply. The user's own registry stands in for a
    /// `public` one, and any other host that they do not know is an error.
    pub(crate) async fn over(
        &self,
        user: &Settings,
        openings: &Openings,
        rule: BareLogin,
        public: &PublicRegistries,
    ) -> Result<Settings> {
        let mut settings = user.clone();
        let mut chosen = Vec::new();
        for (key, (written, source)) in self.registries() {
            let url = base_url(key, &npmrc::expand(written, &user.env)).map_err(|_| unknown(key, written))?;
            // No variable may be sent in an address, so one must come to a registry of the user's, to the letter.
            let is_known = if written.contains("${") {
                user.addresses().any(|own| own == url)
            } else {
                user.knows(&url, openings)
            };
            if is_known {
                settings.overlay(Layer::new(source, [(key.to_owned(), url.to_string())]));
                chosen.push((key.to_owned(), url.into()));
            } else if !public.include(authority(&url)).await? {
                return Err(unknown(key, written));
            }
        }
        let mut settings = user.with_bare_logins(settings, rule);
        let choices = [chosen, user.named_registries()];
        let built_in = user.get("registry").filter(|_| user.source("registry") == BUILT_IN);
        let built_in = built_in.and_then(|url| Url::parse(url).ok());
        for layer in &self.0 {
            let placed = settings.placed(layer.clone(), rule, &choices).settings;
            for (key, written) in placed.iter().chain(&layer.settings) {
                let key = npmrc::expand(key, &user.env);
                settings.add_login(&layer.source, &key, written, openings, built_in.as_ref().map(authority));
            }
        }
        Ok(settings)
    }
}

impl Settings {
    /// Whether the user has named this host as a registry, or has credentials for it. Plain HTTP is known only where
    /// they have named that themselves.
    pub(crate) fn knows(&self, url: &Url, openings: &Openings) -> bool {
        let is_named = openings.registries.iter().any(|host| host.is(authority(url))) || self.has_credentials_for(url);
        (is_named && (url.scheme() == "https" || is_loopback(url)))
            || self.addresses().any(|own| own.origin() == url.origin())
    }

    pub(crate) fn is_the_repositorys(&self, key: &str) -> bool {
        self.source(key).starts_with(SOURCE)
    }

    fn addresses(&self) -> impl Iterator<Item = Url> {
        self.registries().filter_map(|(key, url)| base_url(key, url).ok())
    }

    /// Only for the host of a registry in these settings, so that it cannot make another host known. `public` is the
    /// one that is in use without the user's having named it.
    fn add_login(&mut self, source: &str, key: &str, written: &str, openings: &Openings, public: Option<&str>) {
        let Some(host) = host_in(key).filter(|host| self.addresses().any(|url| authority(&url) == *host)) else {
            return;
        };
        let is_meant = |name: &str| if Some(host) == public { NPMS_TOKENS.contains(&name) } else { is_a_token(name) };
        let mut offered: BTreeMap<_, _> = self.env.clone().into_iter().filter(|(name, _)| is_meant(name)).collect();
        offered.extend(openings.env.clone());
        let value = npmrc::expand(written, &offered);
        let why = match npmrc::variables(written).find(|name| !offered.contains_key(*name)) {
            Some(name) if self.env.contains_key(name) => {
                format!(
                    "{source} takes the login from {name}, which is no usual name for a token of this registry's, so it was not sent; if it is meant for this registry, copy that setting to your own"
                )
            }
            Some(name) if value.is_empty() || value.contains("${") => {
                format!("{source} takes the login from {name}, which is not set")
            }
            _ if value.is_empty() => return,
            _ => return self.overlay(Layer::new(source, [(key.to_owned(), value)])),
        };
        self.withheld.insert(host.to_owned(), why);
    }
}

fn is_a_token(variable: &str) -> bool {
    let variable = variable.to_uppercase();
    let words: Vec<_> = variable.split('_').collect();
    let is_for_a_registry = words.iter().any(|word| TOKEN_WORDS.contains(word));
    TOKENS.contains(&&*variable) || (is_for_a_registry && matches!(words.last(), Some(&"TOKEN" | &"AUTH")))
}

fn unknown(key: &str, written: &str) -> Error {
    let what = key.strip_suffix(":registry").unwrap_or("its packages");
    let url = Url::parse(written).ok();
    let place = url.as_ref().map_or_else(|| without_credentials(written), |url| authority(url).to_owned());
    let hint = match url {
        _ if written.contains("${") => {
            format!(
                "if you trust it, add `{key}=` with its address to ~/.npmrc, and set the variable to that very address"
            )
        }
        Some(url) if url.scheme() == "https" || is_loopback(&url) => {
            format!("if you trust it, add --allow-registry {place}")
        }
        _ => format!("if you trust it, add `{key}=` with its address, and any token, to ~/.npmrc"),
    };
    let message = format!("the repository takes {what} from {place}, which your npm configuration does not know");
    Error::new("registry.unknown_host", message).with_hint(hint)
}

/// The project's settings files as they are on disk, where a job in CI often writes its login.
pub(crate) fn on_disk(tree: &dyn SourceTree) -> Files {
    let read = |name: &'static str| {
        let file = tree.location().join(name);
        file.symlink_metadata().ok().filter(std::fs::Metadata::is_file)?;
        let mut bytes = Vec::new();
        std::fs::File::open(file).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
        Some((tree.project().child(name), bytes.into()))
    };
    [".npmrc", ".yarnrc", ".yarnrc.yml"].into_iter().filter_map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::super::tests::load;
    use super::*;

    #[test]
    fn the_public_registry_gets_only_npms_own_tokens() {
        let sent = |variable: &str, public| {
            let mut settings = load("", &[(variable, "secret")]);
            let (key, written) = ("//global.example/:_authToken", format!("${{{variable}}}"));
            settings.add_login("", key, &written, &Openings::default(), public);
            settings.get(key).is_some()
        };
        assert!(sent("NPM_TOKEN", Some("global.example")) && sent("GITHUB_TOKEN", None));
        assert!(!sent("GITHUB_TOKEN", Some("global.example")));
    }

    #[test]
    fn only_a_login_makes_a_host_known() {
        let user = load("//a.example/:always-auth=true\n//b.example/:_authToken=\n//c.example/:_auth=eDp5", &[]);
        let knows = |host| user.knows(&format!("https://{host}.example").parse().unwrap(), &Openings::default());
        assert_eq!(["a", "b", "c"].map(knows), [false, false, true]);
    }

    #[test]
    fn only_a_registrys_token_has_a_usual_name() {
        for name in ["NPM_TOKEN", "NODE_AUTH_TOKEN", "CORP_NPM_AUTH_TOKEN", "CODEARTIFACT_AUTH_TOKEN", "nexus_auth"] {
            assert!(is_a_token(name), "{name}");
        }
        for name in ["AWS_SESSION_TOKEN", "TOKEN", "VAULT_TOKEN", "NPM_HOME", "REGISTRY_PASSWORD"] {
            assert!(!is_a_token(name), "{name}");
        }
    }
}
