use std::sync::Arc;

use codegenie_advisory::Advisory;
use codegenie_ledger::Event;
use codegenie_ports::{Checkout, Plugin, VulnIndex};
use codegenie_types::{AdvisoryId, Files, Reason, Result, text};
use jiff::Timestamp;

use super::{Ending, Handoff, NodeResult, Stop, Work};
use crate::bundle::{Assessment, Bundle};
use crate::journal::Journal;
use crate::project_config::ProjectConfig;
use crate::scanner::resolve;
use crate::tally::Tally;
use crate::triage::Scope;
use crate::workshop::Workshop;
use crate::{Transform, plugins};

/// Picks the plugin, reads the project, and finds the copies that the run is to fix.
#[derive(Clone, Copy)]
pub(crate) struct IngestCve<'a> {
    pub checkout: &'a Arc<dyn Checkout>,
    pub plugins: &'a [Arc<dyn Plugin>],
    pub index: &'a dyn VulnIndex,
    pub journal: &'a Journal,
    pub workshop: &'a Workshop,
    pub requested: &'a [AdvisoryId],
    pub now: Timestamp,
}

impl IngestCve<'_> {
    pub(crate) async fn run(&self) -> Result<NodeResult> {
        let (Self { checkout, plugins, journal, .. }, options) = (*self, self.workshop.options());
        journal.progress("Reading the project");
        journal
            .emit(Event::PluginsLoaded { plugins: plugins.iter().map(|plugin| plugin.name().to_owned()).collect() })?;
        let Some(plugin) = plugins::choose(plugins, &**checkout, options.manager.as_deref())? else {
            let stop = Stop::new(Reason::NoConcreteMatch, plugins::unserved(plugins), &[]);
            let stop = stop.with_hint("name the folder that holds the lockfile");
            return Ok(NodeResult::ShortCircuit(Ending::Review(None, stop)));
        };
        journal.emit(Event::PluginResolved { plugin: plugin.name().to_owned() })?;

        let advisories = resolve(self.index, self.requested)?;
        let unchanged = Transform::unchanged(Arc::new(self.bundle(plugin).await?));
        let bundle = unchanged.bundle();
        if bundle.found.targets.is_empty() {
            let stop = if bundle.found.in_twin.is_empty() {
                nothing_to_do(&bundle.found, &advisories)
            } else {
                Stop::summing_up(Tally::of(&unchanged, |_| None, &[]).remaining)
            };
            return Ok(NodeResult::ShortCircuit(Ending::NotApplicable(stop)));
        }
        // One advisory takes few probes, too few to earn back the clean install that reuse needs at the end.
        let may_reuse = bundle.only().is_none();
        // What passes only on the last retry must wait for a person, and all else would wait with it.
        let is_last_retry_tried = options.takes_high_risks(bundle);
        let retries = options.stages.validate.max_retries.saturating_sub(usize::from(!is_last_retry_tried));
        let work = Work::new(unchanged, retries, may_reuse);
        Ok(NodeResult::Advance(Handoff::Ingested(Box::new(work))))
    }

    pub(crate) async fn bundle(&self, plugin: &Arc<dyn Plugin>) -> Result<Bundle> {
        let Self { checkout, index, journal, workshop, requested, now, .. } = *self;
        let scope = Scope { requested: requested.to_vec(), filters: workshop.options().filters, now };
        let mut bundle = Bundle::read(checkout.clone(), plugin.clone(), scope, index)?;
        if !bundle.found.targets.is_empty() && !bundle.found.project.lacks.is_empty() {
            bundle.found.project = workshop.read(&bundle, &Files::new()).await?;
        }

        let found = &bundle.found;
        let Assessment { project, scan, targets, .. } = found;
        let affects = |id: &&AdvisoryId| scan.exposures().iter().any(|it| it.advisory.is_known_as(id));
        let idle = requested.iter().filter(|id| !affects(id) && requested.iter().any(|other| affects(&other)));
        let idle = idle.map(|id| format!("{id} affects no locked package, or was withdrawn"));
        let twin = project
            .twin
            .as_ref()
            .map(|twin| format!("{} was left alone: a fix changes only {}", twin.lockfile, project.lockfile));
        let config_file = ProjectConfig::path(&**checkout);
        let modified = project.sources.iter().chain([&config_file]).filter(|path| checkout.is_modified(path));
        let notes = modified
            .map(|path| format!("{path} has uncommitted changes, which were not used: codegenie works from HEAD"));
        journal.emit(Event::BundleBuilt {
            base_commit: checkout.commit().clone(),
            lockfile: project.lockfile.to_string(),
            packages: project.graph.pins().count(),
            findings: found.findings(),
            other_findings: scan.by_finding().count() - targets.by_finding().count(),
            ignored: found.ignored.clone(),
            not_assessed: found.not_assessed(&**checkout)?,
            notes: notes.chain(idle).chain(twin).chain(found.notes.clone()).chain(project.notes.clone()).collect(),
        })?;
        Ok(bundle)
    }
}

fn nothing_to_do(found: &Assessment, advisories: &[Advisory]) -> Stop {
    let ids = found.scope.requested.iter().map(AdvisoryId::as_str).collect::<Vec<_>>().join(", ");
    let locked = text::counted(found.project.graph.pins().count(), "locked package", "locked packages");
    let is_asked = |advisory: &Advisory| found.scope.requested.is_empty() || advisories.contains(advisory);
    let (reason, mut detail) = match &*ids {
        _ if found.scan.exposures().iter().any(|it| is_asked(&it.advisory)) => {
            (Reason::NotAffected, "every finding is ignored or filtered out".to_owned())
        }
        "" => (Reason::NotAffected, format!("no known advisory affects the {locked}")),
        _ if advisories.is_empty() => (Reason::Withdrawn, format!("{ids} was withdrawn")),
        _ => (Reason::NotAffected, format!("none of the {locked} has {ids}")),
    };
    let is_named =
        |name: &str| advisories.iter().flat_map(|it| &it.affected).any(|entry| entry.package.as_str() == name);
    if let Some(unseen) = found.project.not_assessed.iter().find(|it| is_named(&it.package)) {
        detail = format!("{detail}, but {} could not be checked", unseen.package);
    }
    Stop::new(reason, detail, &[])
}
