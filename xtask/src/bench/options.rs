//! What to measure.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

#[derive(Args)]
pub(crate) struct Options {
    /// A folder of real projects, as docs/performance.md describes
    #[arg(long)]
    pub corpus: PathBuf,
    /// A zip of OSV records
    #[arg(long)]
    pub advisories: PathBuf,
    /// A folder with a clone of each application in apps.tsv, python.tsv or authorization.tsv, as `owner+name`.
    /// With it, dry-run, whole-run and scan measure npm's applications too
    #[arg(long)]
    pub apps: Option<PathBuf>,
    /// A checkout of the database that cargo-audit reads, as of the same day as the advisories
    #[arg(long)]
    pub rustsec: Option<PathBuf>,
    /// A checkout of Semgrep's community rules. With it and semgrep on PATH, gate-faults measures Semgrep too
    #[arg(long)]
    pub semgrep_rules: Option<PathBuf>,
    /// How often to repeat each timing. The median is shown
    #[arg(long, default_value_t = 3)]
    pub runs: usize,
    /// Only these parts
    #[arg(long, value_enum, value_delimiter = ',')]
    pub(super) only: Vec<Part>,
    /// Only these projects, in the parts that go through them all
    #[arg(long, value_delimiter = ',')]
    pub projects: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Part {
    OneFix,
    Fixes,
    Majors,
    DryRun,
    /// With empty caches, behind a slow registry
    ColdDryRun,
    Monorepo,
    WholeRun,
    /// Needs osv-scanner on PATH
    Scan,
    /// Needs osv-scanner on PATH
    Managers,
    Scale,
    Gate,
    /// Needs --apps, and runs only if it is named. --projects may name a set of authorization.tsv
    GateFaults,
    FleetScan,
    FleetFix,
    Services,
    /// Needs --apps
    Apps,
    /// Needs --rustsec, advisories for crates, and osv-scanner and cargo-audit on PATH
    CargoScan,
    /// The same, and a cargo-audit that is built with its `fix` feature
    CargoFixes,
    /// The same
    CargoOneFix,
    /// `scan` on Python projects, against osv-scanner. It and the next two run only if they are named
    PythonScan,
    /// `remediate` on them, against each manager's own upgrade of everything
    PythonFixes,
    /// One fix in each, against a bare install and its tests
    PythonOneFix,
}

impl Part {
    /// These need another ecosystem's advisories, or clones of their own.
    pub(super) fn runs_only_if_named(self) -> bool {
        use Part::{CargoFixes, CargoOneFix, CargoScan, GateFaults, PythonFixes, PythonOneFix, PythonScan};
        matches!(self, GateFaults | CargoScan | CargoFixes | CargoOneFix | PythonScan | PythonFixes | PythonOneFix)
    }
}
