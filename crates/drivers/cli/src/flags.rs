//! The flags that several commands share.

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use clap::{Args, value_parser};
use codegenie::{AllowedHost, ApprovalMode, Config, Error, GivenLimits, OwnPackage, RegistryHost, Severity};

const MANAGERS: [&str; 10] = ["npm", "pnpm", "yarn", "cargo", "uv", "poetry", "pip", "pipenv", "pdm", "pylock"];

#[derive(Args)]
pub(crate) struct Choices {
    /// Keep fixes that cross a major version, if they pass
    #[arg(long)]
    allow_major: bool,
    /// When an upgrade breaks the build or the tests, let a model or a coding agent adapt the source
    #[arg(long)]
    repair: bool,
    /// The only model to ask: anthropic:NAME, openai:NAME, ollama:NAME, or an id from config.yaml
    #[arg(long, requires = "repair")]
    model: Option<String>,
    /// What needs a person's yes: prompt, auto, deny or yolo [default: auto]
    #[arg(long, value_name = "MODE")]
    approval: Option<ApprovalMode>,
    #[command(flatten)]
    commands: Commands,
    /// Wait for a person if the unchanged project fails anything, instead of judging by what it passes
    #[arg(long)]
    require_green: bool,
    /// Take no version that is younger than this [default: 3]
    #[arg(long, value_name = "DAYS")]
    min_release_age: Option<u32>,
    /// How many more upgrades of a package to try after one fails [default: 3]
    #[arg(long, value_name = "COUNT")]
    max_retries: Option<usize>,
    /// Settle for what has passed after this many test runs [default: 100]
    #[arg(long, value_name = "COUNT")]
    max_test_runs: Option<NonZeroUsize>,
    /// Begin each commit's subject, and a pull request's title, with this
    #[arg(long, value_name = "TEXT")]
    commit_prefix: Option<String>,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Args)]
#[command(next_help_heading = "The pull request")]
pub(crate) struct PullRequests {
    /// Open it as a draft, and do so even if the run waits for a person
    #[arg(long)]
    draft: bool,
    /// The branch to merge into [default: origin's default branch]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// A label for a new one
    #[arg(long, value_name = "NAME")]
    pr_label: Vec<String>,
    /// A user, or an ORGANISATION/TEAM, to review a new one
    #[arg(long, value_name = "NAME")]
    reviewer: Vec<String>,
}

impl PullRequests {
    pub(crate) fn configure(&self, config: &mut Config) {
        let own = &mut config.pull_requests;
        (own.draft, own.base) = (self.draft, self.base.clone().or(own.base.take()));
        own.labels.extend_from_slice(&self.pr_label);
        own.reviewers.extend_from_slice(&self.reviewer);
    }
}

/// How the project is installed, built and tested, for a command that fixes nothing.
#[derive(Args)]
pub(crate) struct Checking {
    /// Whose lockfile to use, if there are several
    #[arg(long, value_parser = MANAGERS, ignore_case = true)]
    manager: Option<String>,
    #[command(flatten)]
    commands: Commands,
    #[command(flatten)]
    jail: Jail,
}

impl Checking {
    pub(crate) fn configure(&self, config: &mut Config) -> Result<(), Error> {
        config.manager.clone_from(&self.manager);
        self.commands.configure(config);
        self.jail.configure(config)
    }
}

#[derive(Args)]
struct Commands {
    /// A shell line to run instead of the project's build, or '' for none
    #[arg(long, value_name = "CMD")]
    build_command: Option<String>,
    /// A shell line to run instead of the project's tests
    #[arg(long, value_name = "CMD")]
    test_command: Option<String>,
}

impl Commands {
    fn configure(&self, config: &mut Config) {
        config.build_command.clone_from(&self.build_command);
        config.test_command.clone_from(&self.test_command);
    }
}

#[derive(Args)]
pub(crate) struct Filters {
    /// Take every project below the folder too, but no fixtures, examples or vendored code
    #[arg(long)]
    recursive: bool,
    /// Leave out findings below low, moderate, high or critical. Never malware
    #[arg(long, value_name = "SEVERITY")]
    min_severity: Option<Severity>,
    /// Leave out findings in development dependencies. Never malware
    #[arg(long)]
    omit_dev: bool,
    /// A private package from that registry, which a malware advisory of the same name is not about
    #[arg(long, value_name = "HOST/NAME")]
    own_package: Vec<OwnPackage>,
    /// Whose lockfile to use, if there are several
    #[arg(long, value_parser = MANAGERS, ignore_case = true)]
    manager: Option<String>,
}

impl Filters {
    pub(crate) fn configure(&self, config: &mut Config) {
        (config.min_severity, config.omit_dev) = (self.min_severity, self.omit_dev);
        config.own_packages.extend_from_slice(&self.own_package);
        (config.manager, config.recursive) = (self.manager.clone(), self.recursive);
    }
}

#[derive(Args)]
#[command(next_help_heading = "The jail")]
pub(crate) struct Jail {
    /// Let the jail reach a host, on ports 80 and 443 or on the one given
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<AllowedHost>,
    /// Let the repository name this host as its registry, and send it a token from a usual variable
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_registry: Vec<RegistryHost>,
    /// Let the tests reach a loopback port of this machine, such as a database's
    #[arg(long, value_name = "PORT", value_parser = value_parser!(u16).range(1..))]
    forward_port: Vec<u16>,
    /// Pass a variable to install scripts and tests
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// The time for fetching, and again for install scripts [default: 180; for Rust and Python 600]
    #[arg(long, value_name = "SECONDS")]
    install_timeout: Option<NonZeroU32>,
    /// The time for the build, and again for the tests [default: 300; for Rust and Python 1800]
    #[arg(long, value_name = "SECONDS")]
    test_timeout: Option<NonZeroU32>,
    /// The memory for each command [default: 4096; for Rust and Python 8192]
    #[arg(long, value_name = "MIB")]
    memory_limit: Option<NonZeroU32>,
    /// The space for the installed project [default: 4096; for Rust and Python 32768]
    #[arg(long, value_name = "MIB")]
    disk_limit: Option<NonZeroU32>,
}

impl Choices {
    pub(crate) fn configure(&self, config: &mut Config) {
        config.commit_prefix = self.commit_prefix.clone().or(config.commit_prefix.take());
        self.filters.configure(config);
        (config.allow_major, config.repair) = (self.allow_major, self.repair);
        config.model.clone_from(&self.model);
        config.approval = self.approval.unwrap_or(config.approval);
        config.stages.validate.max_retries = self.max_retries.unwrap_or(config.stages.validate.max_retries);
        config.max_test_runs = self.max_test_runs.map_or(config.max_test_runs, NonZeroUsize::get);
        self.commands.configure(config);
        config.require_green = self.require_green;
        config.min_release_age =
            self.min_release_age.map_or(config.min_release_age, |days| days * Duration::from_hours(24));
    }
}

impl Jail {
    pub(crate) fn configure(&self, config: &mut Config) -> Result<(), Error> {
        config.set_limits(GivenLimits {
            install_seconds: self.install_timeout,
            test_seconds: self.test_timeout,
            memory_mib: self.memory_limit,
            disk_mib: self.disk_limit,
        });
        config.allow_hosts.extend_from_slice(&self.allow_host);
        config.allow_registries.extend_from_slice(&self.allow_registry);
        config.forward_ports.clone_from(&self.forward_port);
        config.jail_env = self.env.iter().map(|setting| variable(setting)).collect::<Result<_, _>>()?;
        Ok(())
    }
}

pub(crate) fn variable(setting: &str) -> Result<(String, String), Error> {
    let given =
        setting.split_once('=').filter(|(name, _)| !name.is_empty()).map(|(name, value)| (name.into(), value.into()));
    let inherited = || Some((setting.to_owned(), std::env::var(setting).ok()?));
    given
        .or_else(inherited)
        .ok_or_else(|| Error::new("env.unset", format!("--env {setting}: there is no such variable")))
}
