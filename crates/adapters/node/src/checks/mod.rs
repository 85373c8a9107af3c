//! How a Node project is built and tested, and how to read what came of that.

mod browser;
mod command;
mod conventions;
mod imports;
mod results;
mod scripts;
mod steps;

use codegenie_plan::Graph;
use codegenie_ports::{CiJob, Conventions, SourceTree};
use codegenie_support::shell;

pub(crate) use self::browser::offer_programs;
pub(crate) use self::command::is_only_scripts;
pub(crate) use self::imports::Imports;
pub(crate) use self::scripts::Scripts;
pub(crate) use self::steps::StepScript;
use crate::toolchain::{ceiling, wanted};

/// Where a check keeps its own files in the jail's copy of the repository. No linter or test runner looks there.
const SCRATCH: &str = ".git/codegenie/check";

/// Programs that bundle the tests with webpack.
const BUNDLERS: [&str; 4] = ["webpack", "karma", "mochapack", "mocha-webpack"];

pub(crate) fn conventions(tree: &dyn SourceTree, scripts: &Scripts, graph: &Graph, jobs: &[CiJob]) -> Conventions {
    let found = conventions::detect(tree.project(), scripts, jobs);
    let asked = wanted::node(tree, scripts.manifest(""), found.job.iter().chain(jobs));
    let test_steps = scripts.expand(found.tests.as_ref().map_or("", |it| &it.value)).steps;
    let bundles_tests = test_steps.iter().any(|step| {
        step.scripts.iter().any(|it| it == "build") || shell::words(&step.line).iter().any(|it| BUNDLERS.contains(it))
    });
    Conventions { node: ceiling::lowered(asked, graph, found.build.is_some() || bundles_tests), ..found }
}
