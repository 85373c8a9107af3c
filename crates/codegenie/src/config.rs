use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use codegenie_cargo::Cargo;
use codegenie_forges::Account;
use codegenie_http::Network;
use codegenie_jail::{Egress, platform_jail};
use codegenie_models::Model;
use codegenie_ports::{
    AllowedHost, GateConfig, Limits, Openings, OwnPackage, Plugin, PullRequestConfig, RegistryHost, SubprocessJail,
};
use codegenie_remediate::{Filters, Options, Scope, Search, Stages};
use codegenie_support::Host;
use codegenie_types::{AdvisoryId, ApprovalMode, Error, Result, Severity};
use etcetera::BaseStrategy;
use jiff::Timestamp;

pub(crate) const DAY: Duration = Duration::from_hours(24);

/// The user's choices, and what codegenie may know of the machine. It can hold tokens, so it has no `Debug`.
#[derive(Clone)]
#[non_exhaustive]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag of its own")]
pub struct Config {
    /// Write a branch for a fix that crosses a major version, instead of waiting for a person.
    pub allow_major: bool,
    /// The advisories that a fix may bring in, in return for those that it removes. Malware never may.
    pub accept: Vec<AdvisoryId>,
    /// Which changes need a person's yes.
    pub approval: ApprovalMode,
    /// Whose name goes on a grant or a rejection. By default git's `user.name` and `user.email`, or else `$USER`.
    pub person: Option<String>,
    /// `npm`, `pnpm`, `yarn` or `cargo`, for a folder whose lockfiles leave that open.
    pub manager: Option<String>,
    /// Take every project below the folder too, in [`scan`](crate::scan) and in
    /// [`run_projects`](crate::RemediationOrchestrator::run_projects). They do anyway where the folder is no project.
    pub recursive: bool,
    /// How old a version must be. Three days by default.
    pub min_release_age: Duration,
    /// A shell line to run instead of the project's build. An empty one leaves the build out.
    pub build_command: Option<String>,
    /// A shell line to run instead of the project's tests.
    pub test_command: Option<String>,
    /// Wait for a person if the unchanged project fails anything, instead of judging a fix by what it passes.
    pub require_green: bool,
    /// Let a change that is [judged](crate::RemediationOrchestrator::judge) edit the tests or how they are run. It then
    /// passes with degraded confidence.
    pub allow_test_edits: bool,
    /// Plan and lock, but install nothing, test nothing and write no branch.
    pub dry_run: bool,
    /// Let a model edit the source when every upgrade of a package fails the tests. That sends source to
    /// [`model`](Self::model), or else to one from `config.yaml`; see [`Config::read`].
    pub repair: bool,
    /// The only model to ask: `anthropic:NAME`, `openai:NAME`, `ollama:NAME`, or the id of one in `config.yaml`. A
    /// vendor's key and address come from its usual variables. See [`Config::require_model`].
    pub model: Option<String>,
    /// Leave out findings below this severity. Malware, and findings of unknown severity, always count.
    pub min_severity: Option<Severity>,
    /// Leave out findings that only development dependencies lead to, malware excepted.
    pub omit_dev: bool,
    /// Private packages that a malware advisory of the same name is not about.
    pub own_packages: Vec<OwnPackage>,
    /// The timeout and the retries of each stage.
    pub stages: Stages,
    /// How far the security gate looks, by itself and in a repair.
    pub gate: GateConfig,
    /// After how many test runs the search settles for what has passed. 100 by default.
    pub max_test_runs: usize,
    /// For fetching packages, and again for their install scripts. 180 seconds by default.
    pub install_timeout: Duration,
    /// For the build, and again for the tests. 300 seconds by default.
    pub test_timeout: Duration,
    /// For each jail, in bytes. 4 GiB by default.
    pub memory_limit: u64,
    /// For each jail, in bytes. 4 GiB by default.
    pub disk_limit: u64,
    /// What stands for those four in a Rust or a Python project, whose packages may have to be compiled. By default 10 minutes, 30 minutes, 8 GiB and 32 GiB.
    pub compiling_limits: Limits,
    /// Hosts that the jail may reach.
    pub allow_hosts: Vec<AllowedHost>,
    /// Hosts that a repository may name as its registry, beside those in your package manager's settings.
    pub allow_registries: Vec<RegistryHost>,
    /// Loopback ports of this machine that install scripts and tests may reach.
    pub forward_ports: Vec<u16>,
    /// Variables for install scripts and tests.
    pub jail_env: BTreeMap<String, String>,
    /// Files to copy into the jail, as paths from the project's folder.
    pub copy_files: Vec<PathBuf>,
    /// What each commit's subject, and a pull request's title, begins with.
    pub commit_prefix: Option<String>,
    /// How a [`Publisher`](crate::Publisher) opens pull requests.
    pub pull_requests: PullRequestConfig,
    /// The URL, zip or folder that the advisory index is read from. By default OSV's export, where each ecosystem's zip
    /// is beside npm's.
    pub advisory_source: String,
    pub(crate) index_folder: PathBuf,
    pub(crate) host: Host,
    pub(crate) forges: Vec<Account>,
    pub(crate) models: Vec<Model>,
    pub(crate) warnings: Vec<String>,
}

/// See [`Config::set_limits`].
#[derive(Debug, Clone, Copy, Default, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GivenLimits {
    /// For fetching packages, and again for their install scripts.
    pub install_seconds: Option<NonZeroU32>,
    /// For the build, and again for the tests.
    pub test_seconds: Option<NonZeroU32>,
    /// For each jail.
    pub memory_mib: Option<NonZeroU32>,
    /// For each jail.
    pub disk_mib: Option<NonZeroU32>,
}

impl Config {
    /// The defaults, with the advisory index and the caches in `home`.
    ///
    /// `env` stands for the user's environment: `PATH` finds Node, Rust and bubblewrap, and `HOME`, `npm_config_*`,
    /// `CARGO_*` and the proxy variables give the package managers' configuration. None of it enters a jail.
    pub fn new(home: impl AsRef<Path>, env: impl IntoIterator<Item = (String, String)>) -> Self {
        let home = std::path::absolute(&home).unwrap_or_else(|_| home.as_ref().to_owned());
        let limits = Limits::default();
        Self {
            allow_major: false,
            accept: Vec::new(),
            approval: ApprovalMode::Auto,
            person: None,
            manager: None,
            recursive: false,
            min_release_age: 3 * DAY,
            build_command: None,
            test_command: None,
            require_green: false,
            allow_test_edits: false,
            dry_run: false,
            repair: false,
            model: None,
            min_severity: None,
            omit_dev: false,
            own_packages: Vec::new(),
            stages: Stages::default(),
            gate: GateConfig::default(),
            max_test_runs: 100,
            install_timeout: limits.install,
            test_timeout: limits.tests,
            memory_limit: limits.memory,
            disk_limit: limits.disk,
            compiling_limits: Limits::for_compiling(),
            allow_hosts: Vec::new(),
            allow_registries: Vec::new(),
            forward_ports: Vec::new(),
            jail_env: BTreeMap::new(),
            copy_files: Vec::new(),
            advisory_source: codegenie_osv::DEFAULT_SOURCE.to_owned(),
            index_folder: home.clone(),
            host: Host { env: env.into_iter().collect(), cache: home.join("cache"), node_mirror: None },
            commit_prefix: None,
            pull_requests: PullRequestConfig::default(),
            forges: Vec::new(),
            models: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Reads this process's environment, and `config.yaml` from `$CODEGENIE_HOME` or the platform's usual folder.
    pub fn from_environment() -> Result<Self> {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        let env: BTreeMap<_, _> = std::env::vars_os().filter_map(text).collect();
        let set = |name| env.get(name).filter(|value| !value.is_empty()).cloned();
        let source = set("CODEGENIE_ADVISORY_SOURCE");

        let (mut config, folder) = if let Some(home) = set("CODEGENIE_HOME") {
            (Self::new(&home, env), PathBuf::from(home))
        } else {
            let usual = etcetera::choose_base_strategy()
                .map_err(|error| Error::lasting("config.no_home", error).with_hint("set CODEGENIE_HOME"))?;
            let mut config = Self::new(usual.data_dir().join("codegenie"), env);
            config.host.cache = usual.cache_dir().join("codegenie");
            (config, usual.config_dir().join("codegenie"))
        };
        let file = folder.join("config.yaml");
        if file.try_exists().unwrap_or(true) {
            config.read(file)?;
        }
        config.advisory_source = source.unwrap_or(config.advisory_source);
        Ok(config)
    }

    /// What was ignored in `config.yaml`.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Where downloads are kept between runs. It can be deleted whenever no run is going on.
    pub fn cache_folder(&self) -> &Path {
        &self.host.cache
    }

    /// Frees the packages that are cached only for the project at this canonical path.
    pub fn clear_cache_of(&self, project: &Path) {
        self.host.forget(project);
    }

    /// Sets those of the jail's limits that are given, for every ecosystem.
    pub fn set_limits(&mut self, given: GivenLimits) {
        let seconds = |count: NonZeroU32| [Duration::from_secs(count.get().into()); 2];
        let mebibytes = |count: NonZeroU32| [u64::from(count.get()) << 20; 2];
        if let Some(count) = given.install_seconds {
            [self.install_timeout, self.compiling_limits.install] = seconds(count);
        }
        if let Some(count) = given.test_seconds {
            [self.test_timeout, self.compiling_limits.tests] = seconds(count);
        }
        if let Some(count) = given.memory_mib {
            [self.memory_limit, self.compiling_limits.memory] = mebibytes(count);
        }
        if let Some(count) = given.disk_mib {
            [self.disk_limit, self.compiling_limits.disk] = mebibytes(count);
        }
    }

    pub(crate) fn plugins(&self) -> Vec<Arc<dyn Plugin>> {
        let mut plugins = codegenie_node::plugins(&self.host);
        plugins.push(Arc::new(Cargo::new(self.host.clone())));
        plugins.extend(codegenie_python::plugins(&self.host));
        plugins
    }

    pub(crate) fn search<'a>(&'a self, plugins: &'a [Arc<dyn Plugin>]) -> Search<'a> {
        Search { plugins, manager: self.manager.as_deref(), recursive: self.recursive }
    }

    pub(crate) fn options(&self) -> Options {
        let mut stages = self.stages.clone();
        stages.repair.model = self.fitted(&stages.repair.model);
        Options {
            allow_major: self.allow_major,
            accept: self.accept.clone(),
            approval: self.approval,
            manager: self.manager.clone(),
            min_release_age: self.min_release_age,
            build_command: self.build_command.clone(),
            test_command: self.test_command.clone(),
            require_green: self.require_green,
            shared_branch: None,
            commit_prefix: self.commit_prefix.clone(),
            dry_run: self.dry_run,
            repair: self.repair,
            model: self.model.clone(),
            filters: Filters { min_severity: self.min_severity, omit_dev: self.omit_dev },
            own_packages: self.own_packages.clone(),
            stages,
            max_test_runs: self.max_test_runs.max(1),
            limits: Limits {
                install: self.install_timeout,
                tests: self.test_timeout,
                memory: self.memory_limit,
                disk: self.disk_limit,
            },
            compiling_limits: self.compiling_limits,
            openings: Openings {
                hosts: self.allow_hosts.clone(),
                registries: self.allow_registries.clone(),
                ports: self.forward_ports.clone(),
                env: self.jail_env.clone(),
                files: self.copy_files.clone(),
            },
            exported: self.host.env.keys().cloned().collect(),
        }
    }

    pub(crate) fn names(&self) -> [Option<String>; 2] {
        [self.person.clone(), ["USER", "LOGNAME"].iter().find_map(|name| self.host.env.get(*name)).cloned()]
    }

    pub(crate) fn scope(&self, only: &[AdvisoryId], now: Timestamp) -> Scope {
        Scope::at(now, only.to_vec(), &self.options())
    }

    pub(crate) fn network(&self) -> Network {
        codegenie_node::network(&self.host)
    }

    pub(crate) fn jail(&self) -> Arc<dyn SubprocessJail> {
        let proxy = self.network().proxy;
        platform_jail(
            self.host.env.get("PATH").map(AsRef::as_ref),
            Egress::through(move |host, port| proxy.to(host, port)),
        )
    }
}
