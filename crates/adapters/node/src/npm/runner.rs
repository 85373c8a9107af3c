//! Describes the two jails that npm runs in.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use codegenie_ports::{AllowedHost, JailSpec, Session, Volume};
use codegenie_types::{Digest, Error, Result};

use crate::toolchain::NodeInstall;
use crate::{Host, Settings};

/// The volume's folder for fetching: manifests and the lockfile, and then the packages.
pub(super) const FETCH: &str = "fetch";
/// The volume's folder for running: the whole repository.
pub(super) const TREE: &str = "tree";

pub(super) struct Runner {
    pub session: Session,
    pub settings: Arc<Settings>,
    pub node: NodeInstall,
    /// One for each project, so that no repository can leave anything there for another.
    cache: PathBuf,
}

impl Runner {
    pub(super) fn new(host: &Host, session: Session) -> Result<Self> {
        let project = Digest::of([session.checkout.location().as_os_str().as_encoded_bytes()]);
        let cache = host.cache.join("npm").join(&project.to_string()[..16]);
        std::fs::create_dir_all(&cache).map_err(|error| {
            Error::caused("cache.unwritable", format!("could not create {}", cache.display()), &error)
        })?;
        Ok(Self { session, settings: Arc::new(Settings::load(host)), node: NodeInstall::find(host)?, cache })
    }

    pub(super) async fn volume(&self) -> Result<Box<dyn Volume>> {
        let volume = self.session.jail.volume(self.session.limits.disk).await?;
        [FETCH, TREE].into_iter().try_for_each(|folder| volume.dir().create_dir(folder)).map_err(volume_error)?;
        Ok(volume)
    }

    /// The jail that downloads. It reaches the gateway and runs no package's code.
    pub(super) fn fetching(&self, arguments: &str, gateway_port: u16) -> JailSpec {
        // npm 10 ran a `file:` dependency's `prepare` despite --ignore-scripts. A shell that does nothing stops that.
        let line = format!("exec npm {arguments} --ignore-scripts --script-shell=/usr/bin/true --loglevel=error");
        let mut spec = self.spec(FETCH, &line, self.session.limits.install);
        spec.hosts.push(AllowedHost::loopback(gateway_port));
        spec.env.insert("npm_config_cache".into(), self.cache.display().to_string());
        spec.cache = Some(self.cache.clone());
        spec
    }

    /// The jail that runs install scripts and tests. It has no registry and no cache.
    pub(super) fn running(&self, line: &str, timeout: Duration) -> JailSpec {
        let mut spec = self.spec(TREE, line, timeout);
        let openings = &self.session.openings;
        spec.hosts.extend(openings.ports.iter().copied().map(AllowedHost::loopback));
        spec.env.extend(self.node.headers().map(|prefix| ("npm_config_nodedir".into(), prefix.display().to_string())));
        spec.env.extend(openings.env.clone());
        spec
    }

    fn spec(&self, root: &'static str, line: &str, timeout: Duration) -> JailSpec {
        let mut spec = self.node.jail(root, line, timeout, self.session.limits.memory);
        spec.cwd = self.session.checkout.project().to_string();
        spec.hosts.clone_from(&self.session.openings.hosts);
        if let Some(file) =
            self.settings.ca_file().and_then(|file| file.canonicalize().ok()).filter(|_| !spec.hosts.is_empty())
        {
            spec.env.insert("NODE_EXTRA_CA_CERTS".into(), file.display().to_string());
            spec.toolchain.read_only.push(file);
        }
        spec
    }
}

#[expect(clippy::needless_pass_by_value, reason = "it is passed to `map_err`")]
pub(super) fn volume_error(error: std::io::Error) -> Error {
    let failure = Error::caused("jail.volume_failed", "could not prepare the jail's files", &error);
    if error.kind() == std::io::ErrorKind::StorageFull { failure.with_hint("raise --disk-limit") } else { failure }
}

/// A word for `sh`.
pub(super) fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
