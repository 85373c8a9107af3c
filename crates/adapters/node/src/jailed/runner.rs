//! Describes the two jails that a package manager runs in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use cap_std::fs::Dir;
use codegenie_ports::{AllowedHost, JailOutcome, JailRun, JailSpec, Session, Volume};
use codegenie_types::{Error, Files, RepoPath, Result, text};

use crate::registry::{Cache, Gateway, Registries};
use crate::toolchain::NodeInstall;
use crate::{Host, Settings};

/// The volume's folder for fetching: manifests and the lockfile, and then the packages.
pub(crate) const FETCH: &str = "fetch";
/// The volume's folder for running: the whole repository.
pub(crate) const TREE: &str = "tree";

pub(crate) struct Runner {
    pub session: Session,
    pub settings: Arc<Settings>,
    pub node: NodeInstall,
    /// One for each project, so that no repository can leave anything there for another.
    pub cache: PathBuf,
}

impl Runner {
    pub(crate) fn new(host: &Host, manager: &str, session: Session) -> Result<Self> {
        let cache = host.project_cache(session.checkout.location()).join(manager);
        std::fs::create_dir_all(&cache).map_err(|error| {
            Error::caused("cache.unwritable", format!("could not create {}", cache.display()), &error)
        })?;
        Ok(Self { session, settings: Arc::new(Settings::load(host)), node: NodeInstall::find(host)?, cache })
    }

    pub(crate) async fn volume(&self) -> Result<Box<dyn Volume>> {
        let volume = self.session.jail.volume(self.session.limits.disk).await?;
        [FETCH, TREE].into_iter().try_for_each(|folder| volume.dir().create_dir(folder)).map_err(volume_error)?;
        Ok(volume)
    }

    /// `scopes` are the repository's own choices of registry.
    pub(crate) fn registries(
        &self,
        default: &str,
        scopes: &BTreeMap<String, String>,
        cache: Cache,
    ) -> Result<Arc<Registries>> {
        Registries::new(&self.settings, default, scopes, &self.session.capabilities, cache).map(Arc::new)
    }

    /// Starts to write the repository, with `changes`, into one of the volume's folders.
    pub(crate) fn export(
        &self,
        changes: Files,
        into: &Dir,
    ) -> Result<impl Future<Output = Result<Vec<String>>> + use<>> {
        let (checkout, into) = (self.session.checkout.clone(), into.try_clone().map_err(volume_error)?);
        let export = tokio::task::spawn_blocking(move || checkout.export(&changes, &into));
        Ok(async { export.await.map_err(|error| Error::new("git.export_failed", error))? })
    }

    /// The jail that downloads. It reaches the gateway, so `line` must run no code of the repository's or a package's.
    pub(crate) fn fetching(&self, line: &str, gateway: &Gateway) -> JailSpec {
        let mut spec = self.spec(FETCH, line, self.session.limits.install);
        spec.hosts.push(AllowedHost::loopback(gateway.port()));
        spec.cache = Some(self.cache.clone());
        spec
    }

    /// The jail that runs install scripts and tests. It has no registry and no cache.
    pub(crate) fn running(&self, line: &str, timeout: Duration) -> JailSpec {
        let mut spec = self.spec(TREE, line, timeout);
        let openings = &self.session.openings;
        spec.hosts.extend(openings.ports.iter().copied().map(AllowedHost::loopback));
        spec.env.extend(self.node.headers().map(|prefix| ("npm_config_nodedir".into(), prefix.display().to_string())));
        spec.env.extend(openings.env.clone());
        spec
    }

    /// Copies the user's `--copy` files: one from the project to the same place, and any other to the project's top.
    pub(crate) fn copy_in(&self, tree: &Dir) -> Result<()> {
        let checkout = &self.session.checkout;
        for file in &self.session.openings.files {
            let source = checkout.location().join(file);
            let unreadable =
                |error| Error::caused("copy.unreadable", format!("could not read {}", source.display()), &error);
            let within = source.strip_prefix(checkout.location()).ok().and_then(Path::to_str);
            let beside = || checkout.project().join(source.file_name()?.to_str()?);
            let target = within.and_then(|it| checkout.project().join(it)).or_else(beside).unwrap_or_default();
            // Otherwise a repository could commit `.env` as a link to any file of the user's.
            if checkout.is_tracked(&target) && source.is_symlink() {
                return Err(unreadable(std::io::Error::other("it is a symbolic link that the repository supplies")));
            }
            let contents = std::fs::read(&source).map_err(unreadable)?;
            write(tree, &target, contents)?;
        }
        Ok(())
    }

    pub(crate) fn spec(&self, root: &'static str, line: &str, timeout: Duration) -> JailSpec {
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
pub(crate) fn volume_error(error: std::io::Error) -> Error {
    let failure = Error::caused("jail.volume_failed", "could not prepare the jail's files", &error);
    if error.kind() == std::io::ErrorKind::StorageFull { failure.with_hint("raise --disk-limit") } else { failure }
}

/// A word for `sh`.
pub(crate) fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// In place of whatever is there, and never through a link.
pub(crate) fn write(folder: &Dir, path: &RepoPath, contents: impl AsRef<[u8]>) -> Result<()> {
    _ = folder.remove_file(path);
    let parent = path.parent().unwrap_or_default();
    folder.create_dir_all(&parent).and_then(|()| folder.write(path, contents)).map_err(volume_error)
}

/// Why `manager` would not update a lockfile, if it would not. It is an error where the change is not at fault.
pub(crate) fn refusal(manager: &str, run: &JailRun) -> Result<Option<String>> {
    match &run.outcome {
        JailOutcome::Completed(0) => Ok(None),
        JailOutcome::Completed(_) => {
            let said: Vec<_> = run.output.lines().filter(|line| !line.contains("    at ")).collect();
            Ok(Some(format!("{manager} could not lock it: {}", text::last_lines(&said.join("\n"), 12))))
        }
        JailOutcome::NetworkDenied(host) => {
            Err(Error::new("relock.network_denied", format!("{manager} needs {host} in order to update the lockfile"))
                .with_hint(format!("--allow-host {host}")))
        }
        limit => Err(Error::new(
            "relock.limit_reached",
            format!("{manager} did not finish updating the lockfile: {limit:?}"),
        )
        .with_hint("raise --install-timeout, --memory-limit or --disk-limit")),
    }
}
