//! The machine, as far as an adapter may know it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use codegenie_http::Proxy;
use codegenie_types::Digest;

/// What an adapter may know of the machine.
#[derive(Clone, Default)]
pub struct Host {
    /// The user's environment variables.
    pub env: BTreeMap<String, String>,
    /// Where to keep registry metadata and downloads.
    pub cache: PathBuf,
    /// Where to download Node from, if not from its makers.
    pub node_mirror: Option<String>,
}

impl Host {
    pub fn project_cache(&self, location: &Path) -> PathBuf {
        self.cache.join("projects").join(&Digest::of([location.as_os_str().as_encoded_bytes()]).to_string()[..16])
    }

    /// Removes what the package managers keep for the project at `location`, which is a canonical path.
    pub fn forget(&self, location: &Path) {
        _ = std::fs::remove_dir_all(self.project_cache(location));
    }

    /// One of the user's own files, by its path from their home folder. Empty if there is none.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let bytes = self.env.get("HOME").and_then(|home| std::fs::read(Path::new(home).join(path)).ok());
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    }

    /// `None` if it is unset or empty.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The proxy at `own`, which is a package manager's setting, or else the one that the usual variables name.
    pub fn proxy(&self, own: Option<&str>) -> Proxy {
        let variable = |name: &str| self.variable(name).or(self.variable(&name.to_uppercase()));
        let with_scheme =
            |it: &str| if it.contains("://") { it.parse().ok() } else { format!("http://{it}").parse().ok() };
        Proxy {
            url: own.or(variable("https_proxy")).or(variable("http_proxy")).and_then(with_scheme),
            exempt: variable("no_proxy").unwrap_or_default().to_owned(),
        }
    }

    /// The package managers' settings among the system's folders, which every jail would see. They may hold tokens.
    pub fn secrets_in_view(&self) -> Vec<PathBuf> {
        let cargo_home = self.variable("CARGO_HOME").and_then(|home| Path::new(home).canonicalize().ok());
        let cargos = cargo_home
            .filter(|home| home.starts_with("/usr"))
            .into_iter()
            .flat_map(|home| ["credentials.toml", "credentials", "config.toml", "config"].map(|name| home.join(name)));
        let all = cargos.chain(
            ["/usr/etc/npmrc", "/usr/local/etc/npmrc", "/usr/pip.conf", "/usr/local/pip.conf"].map(PathBuf::from),
        );
        all.filter(|path| path.symlink_metadata().is_ok_and(|file| file.is_file())).collect()
    }
}

/// Writes a file of the cache in place, so that a kill leaves no temporary one. A reader must be able to tell if it
/// finds only half of it.
pub fn store(file: &Path, contents: &[u8]) -> std::io::Result<()> {
    std::fs::create_dir_all(file.parent().unwrap_or(file))?;
    let mut file = File::options().write(true).create(true).truncate(false).open(file)?;
    file.try_lock()?;
    file.set_len(0)?;
    file.write_all(contents)
}
