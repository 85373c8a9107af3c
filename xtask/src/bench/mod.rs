//! Benchmarks of the release binary. `docs/performance.md` has the method and the current figures.

mod apps;
mod authorization;
mod crates;
mod fixes;
mod fleet;
mod gate;
mod loopback;
mod managers;
mod monorepo;
mod one_fix;
mod options;
mod python;
mod python_judge;
mod rig;
mod scale;
mod scan;
mod speed;

use anyhow::Result;
use clap::ValueEnum;

pub(crate) use self::options::Options;
use self::options::Part;
use self::rig::{Project, Rig};
pub(crate) use self::rig::{Row, rows, table, timed};

pub(crate) fn run(options: &Options) -> Result<()> {
    let rig = Rig::new(options)?;
    let on_each_set = |measure: fn(&Rig, &[Project]) -> Result<()>| {
        let sets = [rig.projects()?, apps::locked_by_npm(&rig, options.apps.as_deref())?];
        sets.iter().filter(|set| !set.is_empty()).try_for_each(|set| measure(&rig, set))
    };
    for part in Part::value_variants().iter().filter(|part| options.only.is_empty() || options.only.contains(part)) {
        match part {
            Part::OneFix => one_fix::run(&rig),
            Part::Fixes => fixes::by_default(&rig),
            Part::Majors => fixes::with_majors(&rig),
            Part::DryRun => on_each_set(speed::dry_run),
            Part::ColdDryRun => speed::cold_dry_run(&rig),
            Part::Apps if options.apps.is_none() && options.only.is_empty() => Ok(()),
            Part::Monorepo => monorepo::run(&rig),
            Part::WholeRun => on_each_set(speed::whole_run),
            Part::Scan => on_each_set(scan::run),
            Part::Managers => managers::run(&rig),
            Part::Scale => scale::run(&rig),
            Part::Gate => gate::run(&rig),
            Part::FleetScan => fleet::scan(&rig),
            Part::FleetFix => fleet::fix(&rig),
            Part::Services => apps::postgres_start(&rig),
            Part::Apps => apps::run(&rig, options.apps.as_deref()),
            _ if options.only.is_empty() && part.runs_only_if_named() => Ok(()),
            Part::GateFaults => authorization::run(&rig, options),
            Part::CargoScan => crates::Bench::new(&rig, options)?.scan(),
            Part::CargoFixes => crates::Bench::new(&rig, options)?.fixes(),
            Part::CargoOneFix => crates::Bench::new(&rig, options)?.one_fix(),
            Part::PythonScan => python::Bench::new(&rig, options)?.scan(),
            Part::PythonFixes => python::Bench::new(&rig, options)?.fixes(),
            Part::PythonOneFix => python::Bench::new(&rig, options)?.one_fix(),
        }?;
    }
    Ok(())
}
