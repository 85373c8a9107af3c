//! The user's own settings for pip, uv and Poetry: which indexes they have, and how each is logged in to.

use std::path::{Path, PathBuf};
use std::time::Duration;

use codegenie_http::{Network, Pem};
use codegenie_support::answer::authority;
use codegenie_support::{Host, TomlFile};
use codegenie_types::{Error, RepoPath, Result};
use configparser::ini::Ini;
use netrc::Netrc;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::project::{Rank, uv_indexes};
use crate::syntax::ini;

pub(crate) struct Settings {
    /// pip's, and then uv's. For each, the first counts most.
    pub indexes: Vec<UsersIndex>,
    /// pip's files, likewise.
    pip: Vec<(String, Ini)>,
    poetry: Vec<(String, TomlFile)>,
    netrc: Netrc,
    host: Host,
}

pub(crate) struct UsersIndex {
    /// It may have a login.
    pub url: Url,
    pub name: Option<String>,
    pub rank: Rank,
    /// The file or variable that names it.
    pub source: String,
}

#[derive(Clone)]
pub(crate) struct Login {
    pub user: String,
    pub password: String,
    /// Where it is set.
    pub source: String,
}

impl Settings {
    pub(crate) fn load(host: &Host) -> Result<Self> {
        let home = Path::new(host.variable("HOME").unwrap_or("/nonexistent"));
        let config = host.variable("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from);
        let on_mac = home.join("Library/Application Support");
        let named = |variable| host.variable(variable).map(PathBuf::from);

        let pips = [config.join("pip/pip.conf"), on_mac.join("pip/pip.conf"), home.join(".pip/pip.conf")];
        let pips = pips.into_iter().chain(["/etc/pip.conf", "/etc/xdg/pip/pip.conf"].map(PathBuf::from));
        let is_off = host.variable("PIP_CONFIG_FILE") == Some("/dev/null");
        let pip = read_all(named("PIP_CONFIG_FILE").into_iter().chain(pips).filter(|_| !is_off), ini)?;
        let folders = named("POETRY_CONFIG_DIR").into_iter().chain([config.join("pypoetry"), on_mac.join("pypoetry")]);
        let poetry = read_all(folders.flat_map(|it| [it.join("auth.toml"), it.join("config.toml")]), toml)?;
        let netrc = read_all([named("NETRC").unwrap_or_else(|| home.join(".netrc"))], |text| text.parse().ok())?;
        let netrc = netrc.into_iter().next().map(|(_, netrc)| netrc).unwrap_or_default();
        let mut settings = Self { indexes: Vec::new(), pip, poetry, netrc, host: host.clone() };

        let mut written = Vec::new();
        for (key, rank) in [("extra-index-url", Rank::Extra), ("index-url", Rank::Default)] {
            written.extend(settings.pips(key).map(|(value, source)| (value, None, rank, source)));
        }
        for (variable, rank) in UV_VARIABLES {
            written.extend(host.variable(variable).map(|value| (value.to_owned(), None, rank, variable.into())));
        }
        let uvs = named("UV_CONFIG_FILE").into_iter().chain([config.join("uv/uv.toml"), "/etc/uv/uv.toml".into()]);
        for (source, file) in read_all(uvs, toml)? {
            written.extend(uv_indexes(&file, &[]).into_iter().map(|it| (it.address, it.name, it.rank, source.clone())));
        }
        for (list, name, rank, source) in written {
            for word in list.split_whitespace() {
                // uv takes `name=address` too.
                let (named, address) = word.split_once('=').filter(|(name, _)| !name.contains('/')).unzip();
                let name = name.clone().or(named.map(str::to_owned));
                let index = |url| UsersIndex { url, name, rank, source: source.clone() };
                settings.indexes.extend(index_url(address.unwrap_or(word)).map(index));
            }
        }
        Ok(settings)
    }

    /// One of pip's settings, and where it is set.
    fn pips(&self, key: &str) -> Option<(String, String)> {
        let variable = format!("PIP_{}", key.to_uppercase().replace('-', "_"));
        let exported = self.host.variable(&variable).map(|value| (value.to_owned(), variable.clone()));
        let in_file = |(source, ini): &(String, Ini)| {
            let spellings = |section| ini.get(section, key).or_else(|| ini.get(section, &key.replace('-', "_")));
            Some((spellings("install").or_else(|| spellings("global"))?, source.clone()))
        };
        exported.or_else(|| self.pip.iter().find_map(in_file))
    }

    /// The names under which the user has an index on this `host` or `host:port`.
    pub(crate) fn names_of(&self, host: &str) -> Vec<&str> {
        let uvs = self.indexes.iter().filter(|it| authority(&it.url) == host).filter_map(|it| it.name.as_deref());
        let repositories = self.poetry.iter().flat_map(|(_, file)| file.entries(&["repositories"]));
        let is_there = |url: Option<&str>| url.and_then(index_url).is_some_and(|url| authority(&url) == host);
        let poetrys = repositories.filter(|(_, it)| is_there(it.get("url").and_then(|url| url.as_str())));
        uvs.chain(poetrys.map(|(name, _)| name)).collect()
    }

    /// Whether they name this `host` or `host:port`.
    pub(crate) fn knows(&self, host: &str) -> bool {
        self.indexes.iter().any(|index| authority(&index.url) == host)
            || !self.names_of(host).is_empty()
            || self.netrc.hosts.contains_key(host)
    }

    /// By its host, or by one of its `names`.
    pub(crate) fn login(&self, url: &Url, names: &[&str]) -> Option<Login> {
        let mut same_host: Vec<_> = self.indexes.iter().filter(|index| index.url.origin() == url.origin()).collect();
        same_host.sort_by_key(|index| index.url.path() != url.path());
        let in_address = same_host.into_iter().find_map(|index| Login::within(&index.url, &index.source));
        in_address.or_else(|| names.iter().find_map(|name| self.named_login(name))).or_else(|| self.in_netrc(url))
    }

    /// The entry for any machine is not used, since a repository chooses the hosts.
    fn in_netrc(&self, url: &Url) -> Option<Login> {
        let entry = self.netrc.hosts.get(authority(url)).or(self.netrc.hosts.get(url.host_str()?))?;
        Some(Login { user: entry.login.clone(), password: entry.password.clone(), source: ".netrc".to_owned() })
    }

    fn named_login(&self, name: &str) -> Option<Login> {
        let shouted = name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let login = |user: Option<&str>, password: Option<&str>, source: String| {
            let [user, password] = [user, password].map(|it| it.unwrap_or_default().to_owned());
            (!user.is_empty() || !password.is_empty()).then_some(Login { user, password, source })
        };
        let exported = ["UV_INDEX", "POETRY_HTTP_BASIC"].into_iter().find_map(|tool| {
            let [user, password] = ["USERNAME", "PASSWORD"].map(|part| format!("{tool}_{shouted}_{part}"));
            login(self.host.variable(&user), self.host.variable(&password), password.clone())
        });
        exported.or_else(|| {
            self.poetry.iter().find_map(|(source, file)| {
                let [user, password] = ["username", "password"].map(|part| file.string(&["http-basic", name, part]));
                login(user, password, source.clone())
            })
        })
    }

    /// With each `${NAME}` filled in, as pip does in a requirements file.
    pub(crate) fn expanded(&self, text: &str) -> String {
        self.host.env.iter().fold(text.to_owned(), |text, (name, value)| text.replace(&format!("${{{name}}}"), value))
    }

    pub(crate) fn network(&self) -> Network {
        let bundle = self.pips("cert").map(|(file, _)| file);
        let bundle = bundle.or(self.host.variable("REQUESTS_CA_BUNDLE").map(str::to_owned));
        Network {
            proxy: self.host.proxy(self.pips("proxy").as_ref().map(|(proxy, _)| proxy.as_str())),
            authorities: bundle.map(|file| Pem::File(file.into())).into_iter().collect(),
        }
    }

    /// For about how long pip would try a request again.
    pub(crate) fn patience(&self) -> Duration {
        let retries = self.pips("retries").and_then(|(count, _)| count.parse::<u64>().ok());
        Duration::from_secs(6 * retries.unwrap_or(5).min(100))
    }
}

const UV_VARIABLES: [(&str, Rank); 4] = [
    ("UV_INDEX", Rank::Extra),
    ("UV_EXTRA_INDEX_URL", Rank::Extra),
    ("UV_DEFAULT_INDEX", Rank::Default),
    ("UV_INDEX_URL", Rank::Default),
];

impl Login {
    pub(crate) fn within(url: &Url, source: &str) -> Option<Self> {
        let decoded = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let (user, password) = (decoded(url.username()), decoded(url.password().unwrap_or_default()));
        (!user.is_empty() || !password.is_empty()).then(|| Self { user, password, source: source.to_owned() })
    }
}

/// With a slash at its end. `None` unless it is on the web.
pub(crate) fn index_url(address: &str) -> Option<Url> {
    let url: Url = format!("{}/", address.trim_end_matches('/')).parse().ok()?;
    ["http", "https"].contains(&url.scheme()).then_some(url)
}

/// Each that is there, after its name. An error quotes nothing of a file, which may hold a password.
fn read_all<T>(files: impl IntoIterator<Item = PathBuf>, parse: fn(&str) -> Option<T>) -> Result<Vec<(String, T)>> {
    let read = |file: PathBuf| {
        let (bytes, source) = (std::fs::read(&file).ok()?, file.display().to_string());
        let malformed = Error::new("registry.bad_settings", format!("{source} is malformed"));
        Some(parse(&encoding_rs::UTF_8.decode(&bytes).0).map(|parsed| (source, parsed)).ok_or(malformed))
    };
    files.into_iter().filter_map(read).collect()
}

fn toml(text: &str) -> Option<TomlFile> {
    TomlFile::parse("config", RepoPath::default(), text.into()).ok()
}
