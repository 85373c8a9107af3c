//! uv or Poetry, in the release that writes the project's lockfile as it is.
//!
//! It comes from the user's own index, as wheels, so that no code runs while it is installed and no repository has a say
//! in it. Then all projects share it, read-only.

use std::fs::File;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use codegenie_ports::{AllowedHost, JailRun, JailSpec, Session, Toolchain, Volume};
use codegenie_support::jails::{self, FETCH, quoted, scratch, volume_error};
use codegenie_support::{Host, cache};
use codegenie_types::{Digest, Error, Result, text};
use jiff::Timestamp;
use tokio::sync::OnceCell;

use crate::index::{Gateway, Indexes, Offer};
use crate::interpreter::{Installed, Program, Python};
use crate::project::Format;

/// The minor versions of Python on which each major of Poetry can be installed from wheels.
const FOR_POETRY: [RangeInclusive<u64>; 2] = [8..=12, 9..=u64::MAX];

/// The system's authorities, for the hosts that the user has allowed.
const BUNDLES: &str = "/etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem";

/// pip is each Python's own, and so needs none.
pub(super) struct Tool(Option<Wanted>);

struct Wanted {
    name: &'static str,
    requirement: String,
    program: Program,
    folder: PathBuf,
    index: Arc<Indexes>,
    host: Host,
    /// What it runs on, once it is installed.
    ready: OnceCell<Toolchain>,
}

impl Tool {
    pub(super) fn new(
        host: &Host,
        format: Format,
        requirement: Option<String>,
        installed: &Installed,
        python: &Python,
        index: Indexes,
    ) -> Self {
        Self(requirement.map(|requirement| {
            // Poetry runs some of its own code on the project's Python, so it is installed for that one if it can be.
            let suited = &FOR_POETRY[usize::from(!requirement.starts_with("poetry>=1"))];
            let candidates = installed.admitted_by(None).into_iter().filter(|it| suited.contains(&it.minor));
            let nearest = candidates.min_by_key(|it| it.minor.abs_diff(python.program.minor));
            let program =
                if format == Format::Uv { installed.newest() } else { nearest.unwrap_or(&python.program) }.clone();
            let key = Digest::of([&requirement, &program.word(), index.upstreams[0].address.url.as_str()]);
            let folder = host.cache.join("python/tools").join(format!("{}-{}", format.name(), key.short()));
            let (name, index, host) = (format.name(), Arc::new(index), host.clone());
            Wanted { name, requirement, program, folder, index, host, ready: OnceCell::new() }
        }))
    }

    pub(super) fn requirement(&self) -> Option<&str> {
        self.0.as_ref().map(|tool| &*tool.requirement)
    }

    /// Puts it on a jail's `PATH`. It is installed on first use.
    pub(super) async fn add_to(&self, toolchain: &mut Toolchain, session: &Session) -> Result<()> {
        let Some(tool) = &self.0 else { return Ok(()) };
        let own = tool.ready.get_or_try_init(|| tool.install(session)).await?;
        toolchain.programs.insert(tool.name, tool.folder.join("bin").join(tool.name));
        toolchain.read_only.extend(own.read_only.iter().chain([&tool.folder]).cloned());
        Ok(())
    }

    /// If a command has failed because the cache was deleted under it, that is an error, and nobody else's fault.
    pub(super) fn unless_deleted(&self, run: JailRun) -> Result<JailRun> {
        let deleted = self.0.as_ref().filter(|tool| !run.succeeded() && !cache::mark(&tool.folder).exists());
        deleted.map_or(Ok(run), |tool| Err(cache::deleted(&tool.folder)))
    }
}

impl Wanted {
    async fn install(&self, session: &Session) -> Result<Toolchain> {
        let Self { requirement, folder, .. } = self;
        let toolchain = self.program.toolchain(&self.host);
        let unwritable = |error| cache::unwritable(folder, &error);
        std::fs::create_dir_all(folder).map_err(unwritable)?;
        let turn = File::create(folder.with_extension("lock")).map_err(unwritable)?;
        let turn = tokio::task::spawn_blocking(move || turn.lock().map(|()| turn)).await;
        let _turn = turn.unwrap_or_else(|error| Err(error.into())).map_err(unwritable)?;
        if cache::mark(folder).exists() && folder.join("bin").join(self.name).exists() {
            return Ok(toolchain);
        }

        (session.progress)(&format!("Fetching {requirement}"));
        let place = quoted(&folder.display().to_string());
        let line = format!(
            "{} -m venv --clear {place} && {place}/bin/pip install --quiet --disable-pip-version-check --only-binary :all: {}",
            self.program.word(),
            quoted(requirement)
        );
        let (timeout, memory) = (session.limits.install, session.limits.memory);
        let mut spec = JailSpec {
            toolchain: toolchain.clone(),
            cache: Some(folder.clone()),
            timeout,
            memory,
            ..JailSpec::shell(FETCH, &line)
        };
        let offer = Offer::any(Timestamp::now().checked_sub(session.min_release_age).ok());
        let (volume, gateway) = (
            jails::volume(session, memory).await?,
            Gateway::start(self.index.clone(), Some(offer), Format::Pip).await?,
        );
        behind(&gateway, &self.index, &*volume, &mut spec)?;
        let run = gateway.account_for(volume.run(spec).await?)?;
        if !run.succeeded() {
            let message = format!("{requirement} could not be installed: {}", text::last_lines(&run.output, 5));
            let too_new = if self.name == "poetry" { "; Poetry 1 needs a Python from 3.8 to 3.12" } else { "" };
            let hint = format!("pip's `index-url` must have it, as wheels{too_new}");
            return Err(Error::new("python.manager_unavailable", message).with_hint(hint));
        }
        std::fs::write(cache::mark(folder), "").map_err(unwritable).map(|()| toolchain)
    }
}

/// Has the jail send all its requests to the gateway, but for those to the hosts that the user has allowed.
pub(super) fn behind(gateway: &Gateway, indexes: &Indexes, volume: &dyn Volume, spec: &mut JailSpec) -> Result<()> {
    let file = scratch("authorities.pem");
    jails::write(&volume.dir().open_dir(spec.root).map_err(volume_error)?, &file, gateway.certificate())?;
    let direct: Vec<_> = spec.hosts.iter().map(AllowedHost::name).filter(|host| !indexes.serves(host)).collect();
    if let Some(line) = spec.argv.last_mut().filter(|_| !direct.is_empty()) {
        *line = format!("cat {BUNDLES} >>\"$SSL_CERT_FILE\" 2>/dev/null\n{line}");
    }
    let authorities = volume.mount_point(spec.root).join(file).display().to_string();
    // The gateway does the retrying, and may be waiting for an index.
    let seconds = spec.timeout.as_secs().clamp(30, 86_400).to_string();
    let settings = [
        (&["http_proxy", "https_proxy"][..], gateway.proxy()),
        (&["no_proxy"], direct.join(",")),
        (&["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT"], authorities),
        (&["UV_HTTP_TIMEOUT", "POETRY_REQUESTS_TIMEOUT", "PIP_DEFAULT_TIMEOUT"], seconds),
        (&["PIP_RETRIES"], "0".to_owned()),
    ];
    spec.env.extend(
        settings.iter().flat_map(|(names, value)| names.iter().map(|name| ((*name).to_owned(), value.clone()))),
    );
    spec.hosts.push(AllowedHost::loopback(gateway.port));
    Ok(())
}
