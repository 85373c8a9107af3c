//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use codegenie::{AllowedHost, ApprovalMode, Config, Error, Severity};
use codegenie_eval::TaskClass;

/// Removes known vulnerabilities from a repository's dependencies, and tests the result in a sandbox.
#[derive(Parser)]
#[command(name = "codegenie", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// How to print the result. Progress goes to standard error either way
    #[arg(long, global = true, value_enum, default_value_t, display_order = 100)]
    pub format: Format,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
    /// For `scan` and `gate` only
    Sarif,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Fix vulnerabilities, test the result in a jail, and write a branch
    Remediate(Box<Remediate>),
    /// List the vulnerabilities in a lockfile, without Node or a jail
    Scan {
        /// The project's folder
        #[arg(default_value = ".")]
        repo: PathBuf,
        #[command(flatten)]
        filters: Filters,
    },
    /// Review TypeScript and JavaScript for authorization and concurrency faults
    Gate(Gate),
    /// Measure how far a task class can be trusted
    #[command(subcommand)]
    Eval(Eval),
    /// Scan many repositories, and fix those that are affected
    #[command(subcommand)]
    Fleet(crate::fleet::Command),
    /// Look at a project's runs, and resume, approve, reject or replay one
    Runs {
        #[command(subcommand)]
        command: Runs,
        /// The project's folder
        #[arg(long, global = true, default_value = ".")]
        repo: PathBuf,
    },
    /// Check the records of a project's runs
    #[command(subcommand)]
    Audit(Audit),
    /// Manage the local advisory index
    #[command(subcommand)]
    VulnIndex(VulnIndex),
    /// Check that the jail, Node and the advisory index work on this machine
    Doctor,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub(crate) struct Gate {
    /// Files and folders
    #[arg(value_name = "PATH", required_unless_present = "diff", default_value = ".", hide_default_value = true)]
    pub paths: Vec<PathBuf>,
    /// Only the files that differ from where HEAD left this revision
    #[arg(long, value_name = "REF")]
    pub diff: Option<String>,
    /// How often a model is asked about each file; with 0 no code is sent to one [default: 3]
    #[arg(long, value_name = "K")]
    pub rolls: Option<u8>,
    /// How many imports away a file may be pulled in [default: 2]
    #[arg(long, value_name = "N")]
    pub depth: Option<usize>,
}

#[derive(Subcommand)]
pub(crate) enum Eval {
    /// Run a bench, and add its report to the log in this folder's .codegenie
    Run(Bench),
}

#[derive(Args)]
pub(crate) struct Bench {
    /// vuln-remediation or security-gate
    pub task_class: TaskClass,
    /// A folder of cases, or one case
    #[arg(long, value_name = "DIR", default_value = "fixtures/bench")]
    pub cases: PathBuf,
    /// The tiers, instead of those that are built in
    #[arg(long, value_name = "FILE")]
    pub tiers: Option<PathBuf>,
    /// Write the verdict to a file, whatever it is
    #[arg(long)]
    pub with_verdict: bool,
    #[command(flatten)]
    pub jail: Jail,
}

#[derive(Subcommand)]
pub(crate) enum Runs {
    /// List the runs, newest first
    List,
    /// Show a run's timeline
    Show { run: String },
    /// Go on with a run that was interrupted, without repeating a finished validation
    Resume(Takeover),
    /// Say yes to a waiting run, and go on with it
    Approve(Takeover),
    /// Say no to a waiting run, which ends it
    Reject(Takeover),
    /// Derive a run's decisions again from its evidence, without a network
    Replay {
        #[command(flatten)]
        takeover: Takeover,
        /// Take the recorded results instead of installing and testing again
        #[arg(long)]
        skip_validation: bool,
    },
}

#[derive(Args)]
pub(crate) struct Takeover {
    /// The run's id
    pub run: String,
    /// The name to record with an answer [default: git's user.name and user.email]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// A variable that the run passes to the jail. Values are not stored
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
}

impl Takeover {
    pub(crate) fn configure(&self, config: &mut Config) -> Result<(), Error> {
        config.person.clone_from(&self.by);
        config.jail_env = self.env.iter().map(|setting| variable(setting)).collect::<Result<_, _>>()?;
        Ok(())
    }
}

#[derive(Subcommand)]
pub(crate) enum Audit {
    /// Check the ledgers, the event streams and the evidence, and name the first bad record
    Verify {
        /// The project's folder
        #[arg(default_value = ".")]
        repo: PathBuf,
    },
}

#[derive(Subcommand)]
pub(crate) enum VulnIndex {
    /// Bring the index up to date
    Refresh {
        /// Where to read OSV records from, instead of OSV's npm export
        #[arg(long, value_name = "ZIP|FOLDER|URL")]
        from: Option<String>,
        /// Read everything and not only what changed, even if most of the index is lost
        #[arg(long)]
        full: bool,
    },
    /// Show what the index holds, and how old it is
    Status,
}

#[derive(Args)]
pub(crate) struct Remediate {
    /// The project's folder, in a git repository
    #[arg(default_value = ".")]
    pub repo: PathBuf,
    /// A CVE, GHSA or MAL id to fix. Without any: every finding
    #[arg(long, value_name = "ID")]
    pub cve: Vec<String>,
    /// Show the plan and the lockfile's diff. Nothing is tested, and no branch is written
    #[arg(long, conflicts_with = "repair")]
    dry_run: bool,
    #[command(flatten)]
    choices: Choices,
    #[command(flatten)]
    jail: Jail,
    /// Copy a file that is not in git, such as .env, into the jail; the path is from REPO
    #[arg(long, value_name = "FILE")]
    copy: Vec<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Choices {
    /// Keep fixes that cross a major version, if they pass
    #[arg(long)]
    allow_major: bool,
    /// When an upgrade breaks the tests, send source to a model from config.yaml and let it adapt the call sites
    #[arg(long)]
    repair: bool,
    /// What needs a person's yes: prompt, auto, deny or yolo [default: auto]
    #[arg(long, value_name = "MODE")]
    approval: Option<ApprovalMode>,
    /// A shell line to run instead of the project's tests
    #[arg(long, value_name = "CMD")]
    test_command: Option<String>,
    /// Take no version that is younger than this [default: 3]
    #[arg(long, value_name = "DAYS")]
    min_release_age: Option<u32>,
    /// How many more upgrades of a package to try after one fails [default: 3]
    #[arg(long, value_name = "COUNT")]
    max_retries: Option<usize>,
    /// Settle for what has passed after this many test runs [default: 100]
    #[arg(long, value_name = "COUNT")]
    max_test_runs: Option<NonZeroUsize>,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Args)]
pub(crate) struct Filters {
    /// Leave out findings below low, moderate, high or critical. Never malware
    #[arg(long, value_name = "SEVERITY")]
    min_severity: Option<Severity>,
    /// Leave out findings in development dependencies. Never malware
    #[arg(long)]
    omit_dev: bool,
    /// Whose lockfile to use, if there are several
    #[arg(long, value_parser = ["npm", "pnpm", "yarn"], ignore_case = true)]
    manager: Option<String>,
}

impl Filters {
    pub(crate) fn configure(&self, config: &mut Config) {
        (config.min_severity, config.omit_dev) = (self.min_severity, self.omit_dev);
        config.manager.clone_from(&self.manager);
    }
}

#[derive(Args)]
#[command(next_help_heading = "The jail")]
pub(crate) struct Jail {
    /// Let the jail reach a host, on ports 80 and 443 or on the one given
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<AllowedHost>,
    /// Let the tests reach a loopback port of this machine, such as a database's
    #[arg(long, value_name = "PORT", value_parser = value_parser!(u16).range(1..))]
    forward_port: Vec<u16>,
    /// Pass a variable to install scripts and tests
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// The time for fetching, and again for install scripts [default: 180]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..))]
    install_timeout: Option<u32>,
    /// The time for the tests [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..))]
    test_timeout: Option<u32>,
    /// The memory for each command [default: 4096]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u32).range(1..))]
    memory_limit: Option<u32>,
    /// The space for the installed project [default: 4096]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u32).range(1..))]
    disk_limit: Option<u32>,
}

impl Remediate {
    /// Lays the flags over the user's configuration.
    pub(crate) fn configure(&self, config: &mut Config) -> Result<(), Error> {
        (config.dry_run, config.copy_files) = (self.dry_run, self.copy.clone());
        self.choices.configure(config);
        self.jail.configure(config)
    }
}

impl Choices {
    pub(crate) fn configure(&self, config: &mut Config) {
        self.filters.configure(config);
        (config.allow_major, config.repair) = (self.allow_major, self.repair);
        config.approval = self.approval.unwrap_or(config.approval);
        config.stages.validate.max_retries = self.max_retries.unwrap_or(config.stages.validate.max_retries);
        config.max_test_runs = self.max_test_runs.map_or(config.max_test_runs, NonZeroUsize::get);
        config.test_command.clone_from(&self.test_command);
        config.min_release_age =
            self.min_release_age.map_or(config.min_release_age, |days| days * Duration::from_hours(24));
    }
}

impl Jail {
    pub(crate) fn configure(&self, config: &mut Config) -> Result<(), Error> {
        let seconds = |count: u32| Duration::from_secs(count.into());
        let mebibytes = |count: u32| u64::from(count) << 20;
        config.install_timeout = self.install_timeout.map_or(config.install_timeout, seconds);
        config.test_timeout = self.test_timeout.map_or(config.test_timeout, seconds);
        config.memory_limit = self.memory_limit.map_or(config.memory_limit, mebibytes);
        config.disk_limit = self.disk_limit.map_or(config.disk_limit, mebibytes);
        config.allow_hosts.clone_from(&self.allow_host);
        config.forward_ports.clone_from(&self.forward_port);
        config.jail_env = self.env.iter().map(|setting| variable(setting)).collect::<Result<_, _>>()?;
        Ok(())
    }
}

fn variable(setting: &str) -> Result<(String, String), Error> {
    let given =
        setting.split_once('=').filter(|(name, _)| !name.is_empty()).map(|(name, value)| (name.into(), value.into()));
    let inherited = || Some((setting.to_owned(), std::env::var(setting).ok()?));
    given
        .or_else(inherited)
        .ok_or_else(|| Error::new("env.unset", format!("--env {setting}: there is no such variable")))
}
