//! The jail that resolves and downloads. It reaches the gateway, so nothing of the repository's may run there.

use cap_std::fs::Dir;
use codegenie_ports::{AllowedHost, JailRun, Volume};
use codegenie_support::cache;
use codegenie_support::jails::{self, FETCH, quoted, scratch, volume_error};
use codegenie_types::{Error, Files, RepoPath, Result};
use serde_json::{Value, json};

use super::runner::Runner;
use crate::registry::{Gateway, Offer};

pub(super) struct Fetch<'a> {
    runner: &'a Runner,
    volume: &'a dyn Volume,
    /// The repository's files.
    pub dir: Dir,
}

impl<'a> Fetch<'a> {
    /// Writes the repository with `changes`. Of its Cargo configuration only `[patch]` is left, which shapes the lockfile.
    pub(super) async fn prepare(runner: &'a Runner, volume: &'a dyn Volume, changes: Files) -> Result<Self> {
        let dir = volume.dir().open_dir(FETCH).map_err(volume_error)?;
        jails::export(&runner.session, changes, &dir)?.await?;
        for folder in std::iter::successors(Some(runner.session.checkout.project().clone()), RepoPath::parent) {
            jails::remove(&dir, &folder.child(".cargo"));
        }
        for (path, patches) in runner.settings.repository_with(|table| table == "patch") {
            jails::write(&dir, path, toml(&patches)?)?;
        }
        Ok(Self { runner, volume, dir })
    }

    /// Runs Cargo with these `arguments`, which are words for `sh`.
    pub(super) async fn cargo(&self, arguments: &str, offer: Option<Offer>) -> Result<JailRun> {
        let Runner { session, settings, registries, cache: folder, .. } = self.runner;
        let kept_home = folder.join("home");
        let created = std::fs::create_dir_all(kept_home.join("git"));
        let marked = created.and_then(|()| std::fs::write(cache::mark(folder), ""));
        marked.map_err(|error| cache::unwritable(folder, &error))?;
        // Cargo would remember what an offer has left out of the index, so it gets a home that is thrown away.
        let home = if offer.is_some() {
            let home = scratch("home");
            jails::remove(&self.dir, &home);
            let link = || self.dir.symlink_contents(kept_home.join("git"), home.child("git"));
            self.dir.create_dir_all(&home).and_then(|()| link()).map_err(volume_error)?;
            self.volume.mount_point(FETCH).join(home)
        } else {
            kept_home
        };

        let gateway = Gateway::start(registries.clone(), offer).await?;
        let config = json!({
            "source": gateway.sources(),
            "registries": settings.registry_names(&registries.private_sources),
            // The gateway does the retrying, and may be waiting for a registry.
            "net": {"retry": 0},
            "http": {"timeout": session.limits.install.as_secs().clamp(30, 86_400)},
        });
        jails::write(&self.dir, &scratch("config.toml"), toml(&config)?)?;

        let line = format!("exec cargo --config {} {arguments}", self.word_for(&scratch("config.toml")));
        let mut spec = self.runner.jail(&self.runner.fetching_rust, FETCH, &line);
        let direct: Vec<_> = spec.hosts.iter().map(AllowedHost::name).collect();
        let env = [
            ("CARGO_HOME", home.display().to_string()),
            ("http_proxy", gateway.proxy()),
            ("no_proxy", direct.join(",")),
        ];
        spec.env.extend(env.map(|(name, value)| (name.to_owned(), value)));
        spec.hosts.push(AllowedHost::loopback(gateway.port));
        (spec.cache, spec.timeout) = (Some(folder.clone()), session.limits.install);
        gateway.account_for(self.runner.unless_deleted(self.volume.run(spec).await?)?)
    }

    /// A file as the jail sees it, for `sh`.
    pub(super) fn word_for(&self, path: &RepoPath) -> String {
        quoted(&self.volume.mount_point(FETCH).join(path).display().to_string())
    }
}

pub(super) fn toml(settings: &Value) -> Result<String> {
    toml_edit::ser::to_string(settings)
        .map_err(|error| Error::caused("config.malformed", "Cargo's configuration", &error))
}
