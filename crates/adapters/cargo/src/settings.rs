//! Cargo's configuration. The user's says where crates come from. The repository's can name programs, so only some of it
//! is heeded outside the jail that runs code.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use codegenie_http::{Network, Pem};
use codegenie_ports::{Session, SourceTree};
use codegenie_support::Host;
use codegenie_support::answer::authority;
use codegenie_types::{Error, Files, RepoPath, Result};
use serde_json::{Value, json};
use url::Url;

use codegenie_support::TomlFile;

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
        Ok(Self { user, repository, host: host.clone(), session: session.clone() })
    }

    /// Each with its source, in Cargo's order.
    fn layers(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.repository.iter().map(|(path, values)| (path.as_str(), values)).chain(self.users_layers())
    }

    fn users_layers(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.user.iter().map(|layer| (&*layer.source, &layer.values))
    }

    /// For the registry that a lockfile calls `source`, or else for the public one. It fails if that is on a host that the
    /// user does not know.
    pub(crate) fn address(&self, source: Option<&str>) -> Result<Address> {
        let Some((index, set_by)) = self.replaced(source) else {
            return Ok(Address { index: None, source: "Cargo's default".to_owned(), token: None, name: None });
        };
        let url = index.strip_prefix("sparse+").and_then(|it| format!("{}/", it.trim_end_matches('/')).parse().ok());
        let url: Url = url.ok_or_else(|| {
            let what =
                host_of(index).map_or_else(|| format!("the source {index:?}"), |host| format!("the index at {host}"));
            Error::new("registry.bad_settings", format!("{what}, set by {set_by}, is no sparse registry"))
                .with_hint("replace it with a `sparse+https://` address in Cargo's configuration")
        })?;

        let host = authority(&url);
        let users = || self.users_layers().flat_map(|(_, values)| indexes(values));
        let is_allowed = self.session.openings.registries.iter().any(|allowed| allowed.is(host));
        if !is_allowed && !users().any(|(.., url)| host_of(url).as_deref() == Some(host)) {
            let message = format!("{set_by} names a registry at {host}, which your own Cargo configuration does not");
            return Err(Error::new("registry.unknown_host", message)
                .with_hint(format!("if you trust it, run again with --allow-registry {host}")));
        }
        // A token goes by a registry's name, so the repository may give one only to a host that is allowed outright.
        let is_free = |(_, name, _): &(_, &str, _)| is_allowed && !users().any(|(_, taken, _)| taken == *name);
        let mut named = users().chain(self.repository.iter().flat_map(|(_, values)| indexes(values)).filter(is_free));
        let name = named.find(|(table, _, url)| *table == "registries" && is_same(url, index)).map(|(_, name, _)| name);
        let token = name.and_then(|name| self.token(name));
        Ok(Address { index: Some(url), source: set_by.to_owned(), token, name: name.map(str::to_owned) })
    }

    /// Its index after any replacements, and who has set that. A vendored folder of the repository's is passed over.
    fn replaced<'a>(&'a self, source: Option<&'a str>) -> Option<(&'a str, &'a str)> {
        let own = source.map(|source| source.trim_start_matches("registry+"));
        let mut named = self.layers().flat_map(|(_, values)| indexes(values));
        let mut name =
            own.map_or(Some(PUBLIC), |own| named.find(|(.., url)| is_same(url, own)).map(|(_, name, _)| name));
        let mut found = own.map(|own| (own, "the lockfile"));
        let is_vendored =
            |name: &str| self.repository.iter().any(|(_, values)| folder_of(&values["source"][name]).is_some());
        for _ in 0..MAX_REPLACEMENTS {
            let mut replacements = self.layers().filter_map(|layer| string(layer, &["source", name?, "replace-with"]));
            let Some((next, set_by)) = replacements.find(|(next, _)| !is_vendored(next)) else { break };
            let index =
                |layer| string(layer, &["source", next, "registry"]).or(string(layer, &["registries", next, "index"]));
            (name, found) = (Some(next), self.layers().find_map(index).or(Some((next, set_by))));
        }
        found
    }

    /// One of the user's own, and where it is set.
    fn get(&self, field: &[&str]) -> Option<(&str, &str)> {
        self.users_layers().find_map(|layer| string(layer, field))
    }

    fn token(&self, registry: &str) -> Option<(String, String)> {
        let variable = token_variable(registry);
        let exported = self.host.variable(&variable).map(|token| (token, variable.as_str()));
        exported.or(self.get(&["registries", registry, "token"])).map(|(token, source)| (token.into(), source.into()))
    }

    /// The index of each registry that a manifest may name. An address may hold a secret, so one of the user's is given
    /// only if it is among the `locked` sources anyway.
    pub(crate) fn registry_names(&self, locked: &[String]) -> Value {
        let repositorys = self.repository.iter().flat_map(|(_, values)| indexes(values)).map(|it| (it, true));
        let is_locked = |url: &str| locked.iter().any(|source| is_same(source.trim_start_matches("registry+"), url));
        let users = self.users_layers().flat_map(|(_, values)| indexes(values)).map(|it| (it, is_locked(it.2)));
        let mut names = BTreeMap::new();
        for ((_, name, url), is_known) in repositorys.chain(users).filter(|((table, ..), _)| *table == "registries") {
            let index =
                if is_known { url.to_owned() } else { format!("sparse+https://unused.invalid/{}/", names.len()) };
            names.entry(name).or_insert(json!({"index": index}));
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
            Some((path, folder_of(source).filter(|_| is_used)?))
        })
    }

    pub(crate) fn network(&self) -> Network {
        let setting = |key: &str| {
            self.host
                .variable(&format!("CARGO_HTTP_{}", key.to_uppercase()))
                .or(self.get(&["http", key]).map(|it| it.0))
        };
        Network {
            proxy: self.host.proxy(setting("proxy")),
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

/// With the layer's source.
fn string<'a>((source, values): (&'a str, &'a Value), field: &[&str]) -> Option<(&'a str, &'a str)> {
    Some((field.iter().fold(values, |it, key| &it[key]).as_str()?, source))
}

/// Of an entry under `[source]`.
fn folder_of(source: &Value) -> Option<&str> {
    source["directory"].as_str().or(source["local-registry"].as_str())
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
