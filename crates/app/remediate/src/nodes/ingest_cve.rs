use std::sync::Arc;

use codegenie_advisory::Resolution;
use codegenie_plan::Scan;
use codegenie_ports::{Checkout, Plugin, VulnIndex};
use codegenie_types::{AdvisoryId, Error, Event, Files, Reason, Result, text};
use jiff::Timestamp;

use super::{Ending, NodeResult, Step, Stop, Work};
use crate::bundle::{self, Bundle};
use crate::journal::Journal;
use crate::project_config::{self, ProjectConfig};

/// Picks the plugin, reads the project, and finds the copies that the advisory affects.
pub(crate) struct IngestCve<'a> {
    pub checkout: &'a Arc<dyn Checkout>,
    pub plugins: &'a [Arc<dyn Plugin>],
    pub index: &'a dyn VulnIndex,
    pub journal: &'a Journal,
    pub requested: &'a AdvisoryId,
    pub now: Timestamp,
}

impl IngestCve<'_> {
    pub(crate) fn run(&self) -> Result<NodeResult> {
        let Self { checkout, plugins, index, journal, requested, .. } = *self;
        journal.progress("Reading the project");
        let names: Vec<_> = plugins.iter().map(|plugin| plugin.name().to_owned()).collect();
        journal.emit(Event::PluginsLoaded { plugins: names.clone() })?;
        let Some(plugin) = plugins.iter().find(|plugin| plugin.serves(&**checkout)) else {
            let detail =
                format!("no plugin serves this project, so nothing was checked (plugins: {})", names.join(", "));
            let stop = Stop::new(Reason::NoConcreteMatch, detail, &Scan::default());
            return Ok(NodeResult::ShortCircuit(Ending::Review(
                None,
                stop.with_hint("name the folder that holds the lockfile"),
            )));
        };
        journal.emit(Event::PluginResolved { plugin: plugin.name().to_owned() })?;

        let resolution = Resolution::of(index.by_id(requested)?);
        if resolution == Resolution::Unknown {
            return Err(Error::new(
                "advisory.unknown",
                format!("{requested} is not in the advisory index, so nothing was checked"),
            )
            .with_hint("check the id; if the advisory is new, run `codegenie vuln-index refresh`"));
        }
        let bundle = self.bundle(plugin)?;
        let not_applicable = |reason, detail| Ending::NotApplicable(Stop::new(reason, detail, &bundle.targets));
        Ok(match resolution {
            Resolution::Withdrawn => {
                NodeResult::ShortCircuit(not_applicable(Reason::Withdrawn, format!("{requested} was withdrawn")))
            }
            _ if bundle.targets.is_empty() => {
                let locked = text::counted(bundle.project.graph.pins().count(), "locked package", "locked packages");
                NodeResult::ShortCircuit(not_applicable(
                    Reason::NotAffected,
                    format!("{requested} affects none of the {locked}"),
                ))
            }
            _ => {
                let work = Work { bundle: Arc::new(bundle), attempts: 0, fallbacks: None, failures: Vec::new() };
                NodeResult::Advance(Step::MatchRecipe(work))
            }
        })
    }

    fn bundle(&self, plugin: &Arc<dyn Plugin>) -> Result<Bundle> {
        let Self { checkout, index, journal, requested, now, .. } = *self;
        let project = plugin.read(&**checkout, &Files::new())?;
        let config_file = checkout.project().child(project_config::FILE);
        let config = ProjectConfig::parse(checkout.read(&config_file)?.as_deref())?;
        let scan = bundle::scan(&project.graph, index)?;
        let targets = scan.filter(|exposure| exposure.advisory.is_known_as(requested));

        let modified = project.sources.iter().chain([&config_file]).filter(|path| checkout.is_modified(path));
        let notes = modified
            .map(|path| format!("{path} has uncommitted changes, which were not used: codegenie works from HEAD"));
        journal.emit(Event::BundleBuilt {
            base_commit: checkout.commit().clone(),
            lockfile: project.lockfile.to_string(),
            packages: project.graph.pins().count(),
            findings: targets.findings(&project.graph),
            other_findings: scan.by_finding().count() - targets.by_finding().count(),
            not_assessed: project.not_assessed.clone(),
            notes: notes.chain(index.staleness(now)).chain(config.note()).chain(project.notes.clone()).collect(),
        })?;
        Ok(Bundle {
            checkout: checkout.clone(),
            plugin: plugin.clone(),
            project,
            config,
            requested: requested.clone(),
            scan,
            targets,
        })
    }
}
