//! The user's configuration, in npm's terms: registries, credentials, proxies and certificates.

mod credentials;
mod network;
mod repository;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use codegenie_support::Host;
use codegenie_types::{Error, PackageName, Result};
use url::Url;

pub(crate) use self::credentials::{BareLogin, Login, Secret};
pub(crate) use self::repository::{Choices, on_disk};
use crate::npmrc;
use crate::toolchain::NodeInstall;

/// The source of the registry that nobody has set.
pub(crate) const BUILT_IN: &str = "npm's default";

/// The settings in one file, or in some variables.
#[derive(Clone)]
pub(crate) struct Layer {
    /// For people, as in "set by …".
    pub source: String,
    pub settings: Vec<(String, String)>,
}

impl Layer {
    pub(crate) fn new(source: impl Into<String>, settings: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { source: source.into(), settings: settings.into_iter().collect() }
    }

    /// An `.npmrc` of the user's, with their variables in it. A list becomes lines.
    pub(crate) fn of_npmrc(source: impl Into<String>, text: &str, host: &Host) -> Self {
        let mut settings = BTreeMap::<_, String>::new();
        for (key, value) in npmrc::parse(text) {
            let (name, value) =
                (npmrc::expand(key.trim_end_matches("[]"), &host.env), npmrc::expand(&value, &host.env));
            let earlier = settings.remove(&name).filter(|_| key.ends_with("[]"));
            settings.insert(name, earlier.map_or_else(|| value.clone(), |earlier| format!("{earlier}\n{value}")));
        }
        Self::new(source, settings)
    }

    /// The variables that begin with `prefix` in any case, such as `npm_config_`.
    pub(crate) fn of_variables(prefix: &str, host: &Host) -> Self {
        let setting = |(name, value): (&String, &String)| {
            let key = name.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix))?.1;
            let (first, rest) = key.split_at_checked(1).filter(|_| !value.is_empty())?;
            let key = match &*format!("{first}{}", rest.replace('_', "-")).to_lowercase() {
                _ if key.starts_with("//") => key.to_owned(),
                "_authtoken" => "_authToken".to_owned(),
                key => key.to_owned(),
            };
            Some((key, npmrc::expand(value, &host.env)))
        };
        Self::new(format!("the variables {prefix}*"), host.env.iter().filter_map(setting))
    }
}

/// It holds tokens, so it has no `Debug`.
#[derive(Clone)]
pub(crate) struct Settings {
    values: BTreeMap<String, Setting>,
    env: BTreeMap<String, String>,
    /// For a host, why a login that the repository gives for it is not used.
    withheld: BTreeMap<String, String>,
}

#[derive(Clone)]
struct Setting {
    value: String,
    source: String,
}

impl Settings {
    /// Reads npm's built-in file, the global one, the user's and then `npm_config_*`, each over those before it.
    pub(crate) fn load(host: &Host) -> Self {
        let over = |layers: &[&Layer]| {
            let none = Self { values: BTreeMap::new(), env: host.env.clone(), withheld: BTreeMap::new() };
            none.with(layers.iter().copied().cloned().collect())
        };
        let file = |path: Option<PathBuf>| {
            let path = path.unwrap_or_default();
            let text = String::from_utf8_lossy(&std::fs::read(&path).unwrap_or_default()).into_owned();
            Layer::of_npmrc(path.display().to_string(), &text, host)
        };
        let node = NodeInstall::find(host).ok();
        let variables = Layer::of_variables("npm_config_", host);
        let user = file(
            over(&[&variables]).path("userconfig").or(host.env.get("HOME").map(|it| Path::new(it).join(".npmrc"))),
        );
        let built_in = file(node.as_ref().map(|node| node.npm.join("npmrc")));
        let so_far = over(&[&built_in, &user, &variables]);
        let prefix = so_far.path("prefix").or(node.map(|node| node.prefix));
        let global = file(so_far.path("globalconfig").or(prefix.map(|prefix| prefix.join("etc/npmrc"))));
        over(&[&built_in, &global, &user, &variables])
    }

    pub(crate) fn overlay(&mut self, Layer { source, settings }: Layer) {
        self.values.extend(settings.into_iter().map(|(key, value)| (key, Setting { value, source: source.clone() })));
    }

    /// With a manager's own over npm's.
    pub(crate) fn with(mut self, layers: Vec<Layer>) -> Self {
        for layer in layers {
            self.overlay(layer);
        }
        self
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(|it| it.value.as_str()).filter(|value| !matches!(*value, "" | "null"))
    }

    pub(crate) fn source(&self, key: &str) -> &str {
        self.values.get(key).map_or(BUILT_IN, |it| &it.source)
    }

    pub(crate) fn env(&self) -> &BTreeMap<String, String> {
        &self.env
    }

    fn path(&self, key: &str) -> Option<PathBuf> {
        self.get(key).map(|path| self.at_home(path))
    }

    fn at_home(&self, path: &str) -> PathBuf {
        path.strip_prefix("~/")
            .zip(self.env.get("HOME"))
            .map_or_else(|| path.into(), |(rest, home)| Path::new(home).join(rest))
    }

    /// The setting that says where `package` comes from.
    pub(crate) fn registry_key(&self, package: &PackageName) -> String {
        let own = package.scope().map(|scope| format!("{scope}:registry"));
        own.filter(|key| self.get(key).is_some()).unwrap_or("registry".to_owned())
    }

    /// Each of `registry` and `@scope:registry` that is set, with its address as it is written.
    pub(crate) fn registries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.keys().filter(|key| npmrc::names_a_registry(key)).filter_map(|key| Some((&**key, self.get(key)?)))
    }
}

/// A registry's address, with a slash at the end.
pub(crate) fn base_url(setting: &str, text: &str) -> Result<Url> {
    let url = Url::parse(&format!("{}/", text.trim_end_matches('/'))).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        Error::new("registry.bad_settings", format!("{setting} in npm's configuration is not an http(s) URL"))
    })
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(codegenie_http::is_loopback)
}

#[cfg(test)]
mod tests {
    use super::*;

    pub(super) fn load(user: &str, env: &[(&str, &str)]) -> Settings {
        let home = tempfile::tempdir().unwrap();
        std::fs::write(home.path().join(".npmrc"), user).unwrap();
        std::fs::write(home.path().join("global"), "registry=https://global.example\nproxy=http://proxy.example:3128")
            .unwrap();
        let base = [("HOME", home.path().to_str().unwrap()), ("NPM_CONFIG_GLOBALCONFIG", "~/global")];
        let env = base.iter().chain(env).map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Settings::load(&Host { env, ..Host::default() })
    }

    #[test]
    fn variables_beat_the_users_file_which_beats_the_global_one() {
        let user = "registry=https://user.example";
        assert_eq!(load("", &[]).get("registry"), Some("https://global.example"));
        assert_eq!(load(user, &[]).get("registry"), Some("https://user.example"));
        let settings = load(user, &[("npm_config_registry", "https://env.example")]);
        assert_eq!(settings.get("registry"), Some("https://env.example"));
        assert_eq!(settings.source("registry"), "the variables npm_config_*");
    }
}
