//! Cargo's configuration. The user's says where crates come from. The repository's can name programs, so only some of it
//! is heeded outside the jail that runs code.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use codegenie_http::{Network, Pem, Proxy};
use codegenie_ports::{Session, SourceTree};
use codegenie_support::Host;
use codegenie_support::answer::authority;
use codegenie_types::{Error, Files, RepoPath, Result};
use serde_json::{Value, json};
use url::Url;

use crate::toml::TomlFile;

/// What Cargo's configuration calls the public registry.
pub(crate) const PUBLIC: &str = "crates-io";

/// In a `.cargo` folder. Cargo reads the first that is there.
const FILES: [&str; 2] = ["config", "config.toml"];
const MAX_REPLACEMENTS: usize = 16;

/// Whether a lockfile's source, or an index's address, is the public registry.
pub(crate) fn is_public(source: &str) -> bool {
    source.ends_with("/rust-lang/crates.io-index")
}

/// One file's settings, or the environment's.
struct Layer {
    source: String,
    values: Value,
}

pub(crate) struct Settings {
    /// The first counts most, as in `repository`.
    user: Vec<Layer>,
    repository: Vec<(RepoPath, Value)>,
    /// The user's, and then what the repository says of registries that the user knows.
    heeded: Vec<Layer>,
    known_hosts: Vec<String>,
    host: Host,
    session: Session,
}

/// Where a registry's index really is.
pub(crate) struct Address {
    /// `None` for wherever Cargo itself has the public one.
    pub index: Option<Url>,
    /// The file or variable that says so.
    pub source: String,
    /// The token, and where it is from.
    pub token: Option<(String, String)>,
    /// What the configuration calls it.
    pub name: Option<String>,
}

impl Settings {
    pub(crate) fn load(host: &Host, session: &Session) -> Result<Self> {
        let tree = &*session.checkout;
        let folders: Vec<_> = std::iter::successors(Some(tree.project().clone()), RepoPath::parent).collect();
        let home = host
            .variable("CARGO_HOME")
            .map(PathBuf::from)
            .or(host.variable("HOME").map(|it| Path::new(it).join(".cargo")));
        let above = tree.location().ancestors().skip(folders.len()).map(|folder| folder.join(".cargo"));
        let credentials = home.iter().map(|home| users_file(home, &["credentials", "credentials.toml"]));
        let files = credentials.chain(above.chain(home.clone()).map(|folder| users_file(&folder, &FILES)));
        let user: Vec<_> = variables(host).map(Ok).chain(files.filter_map(Result::transpose)).collect::<Result<_>>()?;
        let repository =
            folders.iter().filter_map(|it| repositorys_file(tree, it).transpose()).collect::<Result<_>>()?;

        let known_hosts =
            user.iter().flat_map(|layer| indexes(&layer.values)).filter_map(|(.., url)| host_of(url)).collect();
        let mut settings =
            Self { user, repository, heeded: Vec::new(), known_hosts, host: host.clone(), session: session.clone() };
        settings.heeded = settings.repository.iter().map(|(path, values)| settings.safe_part(path, values)).collect();
        Ok(settings)
    }

    /// The registries on hosts that the user knows, under names that the user has not given to others, and the
    /// replacements that lead to a registry which is then known.
    fn safe_part(&self, path: &RepoPath, values: &Value) -> Layer {
        let mut safe = json!({});
        for (table, name, url) in indexes(values).filter(|(.., url)| self.knows(url)) {
            safe[table][name][if table == "source" { "registry" } else { "index" }] = url.into();
        }
        for (name, source) in values["source"].as_object().into_iter().flatten() {
            let all = || self.user.iter().map(|layer| &layer.values).chain([&safe]).flat_map(indexes);
            if all().any(|(_, known, _)| source["replace-with"] == known) {
                safe["source"][name]["replace-with"] = source["replace-with"].clone();
            }
        }
        Layer { source: path.to_string(), values: safe }
    }

    fn knows(&self, index: &str) -> bool {
        host_of(index).is_some_and(|host| {
            self.known_hosts.contains(&host) || self.session.openings.registries.iter().any(|allowed| allowed.is(&host))
        })
    }

    fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.user.iter().chain(&self.heeded)
    }

    /// A string, and where it is set.
    fn get(&self, field: &[&str]) -> Option<(&str, &str)> {
        self.layers()
            .find_map(|layer| Some((field.iter().fold(&layer.values, |it, key| &it[key]).as_str()?, &*layer.source)))
    }

    /// For the registry that a lockfile calls `source`, or else for the public one.
    pub(crate) fn address(&self, source: Option<&str>) -> Result<Address> {
        let named = || self.layers().flat_map(|layer| indexes(&layer.values));
        let own = source.map(|source| source.trim_start_matches("registry+"));
        let mut name =
            own.map_or(Some(PUBLIC), |own| named().find(|(.., url)| is_same(url, own)).map(|(_, name, _)| name));
        let mut found = own.map(|own| (own, "the lockfile"));
        for _ in 0..MAX_REPLACEMENTS {
            let Some((next, set_by)) = name.and_then(|name| self.get(&["source", name, "replace-with"])) else { break };
            let url = self.get(&["source", next, "registry"]).or(self.get(&["registries", next, "index"]));
            (name, found) = (Some(next), Some((url.map_or(next, |(url, _)| url), set_by)));
        }
        let Some((index, set_by)) = found else {
            return Ok(Address { index: None, source: "Cargo's default".to_owned(), token: None, name: None });
        };
        let url = index.strip_prefix("sparse+").and_then(|it| format!("{}/", it.trim_end_matches('/')).parse().ok());
        let url: Url = url.ok_or_else(|| {
            let what =
                host_of(index).map_or_else(|| format!("the source {index:?}"), |host| format!("the index at {host}"));
            Error::new("registry.bad_settings", format!("{what}, set by {set_by}, is no sparse registry"))
                .with_hint("replace it with a `sparse+https://` address in your own Cargo configuration")
        })?;
        if !self.knows(index) {
            let host = authority(&url);
            return Err(Error::new(
                "registry.unknown_host",
                format!("{set_by} names a registry at {host}, which your own Cargo configuration does not"),
            )
            .with_hint(format!("if you trust it, run again with --allow-registry {host}")));
        }
        let registries: Vec<_> =
            named().filter(|(table, _, url)| *table == "registries" && is_same(url, index)).collect();
        // A name that the user has given to another registry has that one's token.
        let is_its = |name: &&str| self.get(&["registries", name, "index"]).is_some_and(|(url, _)| is_same(url, index));
        let name = registries.into_iter().map(|(_, name, _)| name).find(is_its);
        let token = name.and_then(|name| self.token(name));
        Ok(Address { index: Some(url), source: set_by.to_owned(), token, name: name.map(str::to_owned) })
    }

    fn token(&self, registry: &str) -> Option<(String, String)> {
        let variable = token_variable(registry);
        let exported = self.host.variable(&variable).map(|token| (token, variable.as_str()));
        exported.or(self.get(&["registries", registry, "token"])).map(|(token, source)| (token.into(), source.into()))
    }

    /// The index of each registry that a manifest may name. Cargo lets the repository's word count first.
    pub(crate) fn registry_names(&self) -> Value {
        let layers =
            self.repository.iter().map(|(_, values)| values).chain(self.user.iter().map(|layer| &layer.values));
        let mut names = BTreeMap::new();
        for (_, name, url) in layers.flat_map(indexes).filter(|(table, ..)| *table == "registries") {
            names.entry(name).or_insert(json!({"index": url}));
        }
        json!(names)
    }

    /// Each of the repository's files, with those of its tables whose name passes `keep`.
    pub(crate) fn repository_with(&self, keep: impl Fn(&str) -> bool) -> impl Iterator<Item = (&RepoPath, Value)> {
        self.repository.iter().map(move |(path, values)| {
            let tables = values.as_object().into_iter().flatten().filter(|(name, _)| keep(name));
            (path, tables.map(|(name, table)| (name.clone(), table.clone())).collect())
        })
    }

    pub(crate) fn repository_has(&self, table: &str) -> bool {
        self.repository.iter().any(|(_, values)| values.get(table).is_some())
    }

    /// The file that has Cargo take crates from a folder, and that folder.
    pub(crate) fn vendored(&self) -> Option<(&RepoPath, &str)> {
        let sources = || {
            self.repository
                .iter()
                .flat_map(|(path, it)| it["source"].as_object().into_iter().flatten().map(move |source| (path, source)))
        };
        sources().find_map(|(path, (name, source))| {
            let is_used = sources().any(|(_, (_, other))| other["replace-with"] == **name);
            Some((path, source["directory"].as_str().or(source["local-registry"].as_str()).filter(|_| is_used)?))
        })
    }

    pub(crate) fn network(&self) -> Network {
        let variable = |name: &str| self.host.variable(name).or(self.host.variable(&name.to_uppercase()));
        let setting = |key: &str| {
            self.host
                .variable(&format!("CARGO_HTTP_{}", key.to_uppercase()))
                .or(self.get(&["http", key]).map(|it| it.0))
        };
        let proxy = setting("proxy").or(variable("https_proxy")).or(variable("http_proxy"));
        let with_scheme =
            |it: &str| if it.contains("://") { it.parse().ok() } else { format!("http://{it}").parse().ok() };
        Network {
            proxy: Proxy {
                url: proxy.and_then(with_scheme),
                exempt: variable("no_proxy").unwrap_or_default().to_owned(),
            },
            authorities: setting("cainfo").map(|file| Pem::File(file.into())).into_iter().collect(),
        }
    }

    /// For about how long Cargo would try a request again.
    pub(crate) fn patience(&self) -> Duration {
        let exported = self.host.variable("CARGO_NET_RETRY").and_then(|it| it.parse().ok());
        let retries = exported.or(self.user.iter().find_map(|layer| layer.values["net"]["retry"].as_u64()));
        Duration::from_secs(10 * retries.unwrap_or(3).min(100))
    }
}

pub(crate) fn token_variable(registry: &str) -> String {
    format!("CARGO_REGISTRIES_{}_TOKEN", registry.to_uppercase().replace('-', "_"))
}

/// Each address of an index, after its table and its name.
fn indexes(values: &Value) -> impl Iterator<Item = (&'static str, &str, &str)> {
    [("source", "registry"), ("registries", "index")].into_iter().flat_map(|(table, key)| {
        let all = values[table].as_object().into_iter().flatten();
        all.filter_map(move |(name, entry)| Some((table, name.as_str(), entry[key].as_str()?)))
    })
}

fn is_same(a: &str, b: &str) -> bool {
    a.trim_end_matches('/') == b.trim_end_matches('/')
}

fn host_of(index: &str) -> Option<String> {
    Some(authority(&index.trim_start_matches("sparse+").parse().ok()?).to_owned())
}

/// A variable cannot tell a hyphen in a registry's name from an underscore, so it stands for both.
fn variables(host: &Host) -> impl Iterator<Item = Layer> {
    host.env.iter().filter_map(|(variable, index)| {
        let name = variable.strip_prefix("CARGO_REGISTRIES_")?.strip_suffix("_INDEX")?.to_lowercase();
        let values = json!({"registries": {name.replace('_', "-"): {"index": index}, name: {"index": index}}});
        Some(Layer { source: variable.clone(), values })
    })
}

fn users_file(folder: &Path, names: &[&str]) -> Result<Option<Layer>> {
    let Some((file, bytes)) =
        names.iter().map(|name| folder.join(name)).find_map(|it| Some((it.clone(), std::fs::read(it).ok()?)))
    else {
        return Ok(None);
    };
    let source = file.display().to_string();
    // The whole error would quote the line, which may hold a token.
    let malformed =
        |error: toml_edit::de::Error| Error::new("registry.bad_settings", format!("{source}: {}", error.message()));
    let mut values: Value = toml_edit::de::from_slice(&bytes).map_err(malformed)?;
    if let Some(cainfo) = values.pointer_mut("/http/cainfo") {
        *cainfo = json!(cainfo.as_str().map(|it| folder.with_file_name("").join(it)));
    }
    Ok(Some(Layer { source, values }))
}

fn repositorys_file(tree: &dyn SourceTree, folder: &RepoPath) -> Result<Option<(RepoPath, Value)>> {
    for name in FILES {
        if let Some(file) = TomlFile::read("config", tree, &Files::new(), folder.child(".cargo").child(name))? {
            let values = toml_edit::de::from_str(&file.text).map_err(|error| file.malformed(error.message()))?;
            return Ok(Some((file.path, values)));
        }
    }
    Ok(None)
}
