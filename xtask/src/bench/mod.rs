//! Benchmarks of the release binary. `docs/performance.md` has the method and the current figures.

mod one_fix;
mod rig;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use self::rig::Rig;

#[derive(Args)]
pub(crate) struct Options {
    /// A folder of real projects, as docs/performance.md describes
    #[arg(long)]
    corpus: PathBuf,
    /// A zip of OSV records
    #[arg(long)]
    advisories: PathBuf,
    /// How often to repeat each timing. The median is shown
    #[arg(long, default_value_t = 3)]
    runs: usize,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    one_fix::run(&Rig::new(options)?)
}
