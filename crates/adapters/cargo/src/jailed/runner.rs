//! What one run has of Rust, of the registries and of the cache.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use codegenie_ports::{JailOutcome, JailRun, JailSpec, Session, Volume};
use codegenie_support::{Host, RunFolder, cache, jails};
use codegenie_types::{Error, Files, RepoPath, Result, Version};
use tokio::sync::OnceCell;
use url::Url;

use crate::project::Sources;
use crate::registry::{Registries, Upstream};
use crate::settings::Settings;
use crate::toolchain::{Rust, Wanted};

pub(super) struct Runner {
    pub session: Session,
    pub settings: Settings,
    pub registries: Arc<Registries>,
    /// The project's own, as far as that is installed.
    pub rust: Rust,
    /// That or the machine's, whichever is later.
    pub fetching_rust: Rust,
    /// No crate may need a later one.
    pub newest_rust: Version,
    pub notes: Vec<String>,
    /// One for each project. Only the jail that fetches can write there.
    pub cache: PathBuf,
    pub started: SystemTime,
    /// The source files that any candidate so far has changed.
    pub edited: Mutex<BTreeSet<RepoPath>>,
    target: OnceCell<RunFolder>,
}

impl Runner {
    pub(super) async fn start(host: &Host, session: Session) -> Result<Self> {
        let usual = Rust::usual(host, &*session.jail).await?;
        let wanted = Wanted::read(&*session.checkout);
        let own = match &wanted {
            Some(wanted) => Rust::named(host, &wanted.channel, &*session.jail).await,
            None => None,
        };
        let note = wanted.as_ref().filter(|it| own.is_none() && it.version().as_ref() != Some(&usual.version));
        let note = note.map(|Wanted { channel, file }| {
            format!("Rust {} ran: {file} asks for {channel}, which rustup has not installed", usual.version)
        });
        let rust = own.unwrap_or_else(|| usual.clone());

        let settings = Settings::load(host, &session)?;
        let lock = Sources::read(&*session.checkout, &Files::new())?.lock;
        let mut upstreams = Vec::new();
        for source in [None].into_iter().chain(Registries::private_sources(&lock).into_iter().map(Some)) {
            let address = settings.address(source.as_deref())?;
            let base = match address.index.clone() {
                Some(base) => base,
                None => public_index(&usual, &session).await?,
            };
            upstreams.push(Upstream::new(base, address, &settings, &session, host.cache.join("crates")));
        }
        Ok(Self {
            registries: Arc::new(Registries::new(upstreams, &lock)),
            newest_rust: wanted
                .and_then(|it| it.version())
                .filter(|it| *it < rust.version)
                .unwrap_or(rust.version.clone()),
            fetching_rust: if rust.version > usual.version { rust.clone() } else { usual },
            notes: Vec::from_iter(note),
            cache: host.project_cache(session.checkout.location()).join("cargo"),
            started: SystemTime::now(),
            edited: Mutex::default(),
            target: OnceCell::new(),
            rust,
            settings,
            session,
        })
    }

    /// It holds the repository and temporary files, in memory. What is compiled goes to the [`target`](Self::target).
    pub(super) async fn volume(&self) -> Result<Box<dyn Volume>> {
        jails::volume(&self.session, self.session.limits.disk.min(self.session.limits.memory)).await
    }

    pub(super) async fn target(&self) -> Result<&RunFolder> {
        self.target.get_or_try_init(async || RunFolder::create(&self.cache.with_file_name("targets"))).await
    }

    /// If a command has failed because the cache was deleted under it, that is an error, and nobody else's fault.
    pub(super) fn unless_deleted(&self, run: JailRun) -> Result<JailRun> {
        if run.succeeded() || cache::mark(&self.cache).exists() { Ok(run) } else { Err(cache::deleted(&self.cache)) }
    }

    /// A jail that runs `line` in the project's folder, and reaches only the hosts that the user has allowed.
    pub(super) fn jail(&self, rust: &Rust, root: &'static str, line: &str) -> JailSpec {
        JailSpec {
            cwd: self.session.checkout.project().to_string(),
            hosts: self.session.openings.hosts.clone(),
            memory: self.session.limits.memory,
            ..rust.jail(root, line)
        }
    }
}

/// Cargo has no command that prints where the public registry is. So it is asked for a crate in a jail without a network,
/// which notes the host that it wants.
async fn public_index(rust: &Rust, session: &Session) -> Result<Url> {
    let mut spec = rust.jail("probe", "cargo search any");
    let settings = [("CARGO_NET_RETRY", "0"), ("CARGO_REGISTRIES_CRATES_IO_PROTOCOL", "sparse")];
    spec.env.extend(settings.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let run = session.jail.volume(session.limits.memory).await?.run(spec).await?;
    let host = if let JailOutcome::NetworkDenied(hosts) = &run.outcome { hosts.first() } else { None };
    host.and_then(|host| format!("https://{host}/").parse().ok()).ok_or_else(|| {
        Error::new("registry.bad_settings", "Cargo did not show where its public registry is")
            .with_hint("name it, or a mirror, under `[source]` in your own Cargo configuration")
    })
}
