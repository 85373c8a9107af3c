use std::sync::Arc;

use codegenie_advisory::Advisory;
use codegenie_ledger::Event;
use codegenie_plan::{Exposure, Scan};
use codegenie_ports::{Checkout, Plugin, Published, VulnIndex};
use codegenie_types::{AdvisoryId, Files, Reason, Result, text};
use jiff::Timestamp;

use super::{Ending, Handoff, NodeResult, Stop, Work};
use crate::bundle::{self, Bundle};
use crate::journal::Journal;
use crate::project_config::ProjectConfig;
use crate::scanner::resolve;
use crate::triage::{self, triage};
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
            let stop = Stop::new(Reason::NoConcreteMatch, plugins::unserved(plugins), &Scan::default());
            let stop = stop.with_hint("name the folder that holds the lockfile");
            return Ok(NodeResult::ShortCircuit(Ending::Review(None, stop)));
        };
        journal.emit(Event::PluginResolved { plugin: plugin.name().to_owned() })?;

        let advisories = resolve(self.index, self.requested)?;
        let bundle = self.bundle(plugin).await?;
        if bundle.targets.is_empty() {
            return Ok(NodeResult::ShortCircuit(Ending::NotApplicable(nothing_to_do(&bundle, &advisories))));
        }
        // One advisory takes few probes, too few to earn back the clean install that reuse needs at the end.
        let may_reuse = bundle.only().is_none();
        // What passes only on the last retry must wait for a person, and all else would wait with it.
        let is_last_retry_tried = options.takes_high_risks(&bundle);
        let retries = options.stages.validate.max_retries.saturating_sub(usize::from(!is_last_retry_tried));
        let work = Work::new(Transform::unchanged(Arc::new(bundle)), retries, may_reuse);
        Ok(NodeResult::Advance(Handoff::Ingested(Box::new(work))))
    }

    pub(crate) async fn bundle(&self, plugin: &Arc<dyn Plugin>) -> Result<Bundle> {
        let Self { checkout, index, journal, workshop, requested, now, .. } = *self;
        let mut project = plugin.read(&**checkout, &Files::new(), &Published::new())?;
        project.out_of_step.take().map_or(Ok(()), Err)?;
        let config = ProjectConfig::read(&**checkout)?;
        let scan = bundle::scan(&project.graph, index)?;

        let (asked, ignores) = triage::requested(&scan, &config, requested);
        let triage = triage(&asked, &project.graph, workshop.options().filters, ignores, now);
        let targets = triage.wanted;
        let is_target = |it: &Exposure| {
            targets.exposures().iter().any(|other| other.node == it.node && other.advisory.id == it.advisory.id)
        };
        let set_aside =
            scan.filter(|exposure| targets.has(&exposure.advisory.id, &exposure.pin.name) && !is_target(exposure));
        let idle = requested
            .iter()
            .filter(|id| !asked.is_empty() && !asked.exposures().iter().any(|it| it.advisory.is_known_as(id)));
        let idle = idle.map(|id| format!("{id} affects no locked package, or was withdrawn"));

        let (checkout, plugin, requested) = (checkout.clone(), plugin.clone(), requested.to_vec());
        let mut bundle = Bundle { checkout, plugin, project, config, requested, scan, targets, set_aside };
        if !bundle.targets.is_empty() && !bundle.project.lacks.is_empty() {
            bundle.project = workshop.read(&bundle, &Files::new()).await?;
        }

        let Bundle { checkout, project, config, scan, targets, .. } = &bundle;
        let config_file = ProjectConfig::path(&**checkout);
        let modified = project.sources.iter().chain([&config_file]).filter(|path| checkout.is_modified(path));
        let notes = modified
            .map(|path| format!("{path} has uncommitted changes, which were not used: codegenie works from HEAD"));
        journal.emit(Event::BundleBuilt {
            base_commit: checkout.commit().clone(),
            lockfile: project.lockfile.to_string(),
            packages: project.graph.pins().count(),
            findings: targets.findings(&project.graph),
            other_findings: scan.by_finding().count() - targets.by_finding().count(),
            ignored: triage.ignored,
            not_assessed: project.not_assessed.clone(),
            notes: notes
                .chain(idle)
                .chain(index.staleness(now))
                .chain(config.note())
                .chain(triage.notes)
                .chain(project.notes.clone())
                .collect(),
        })?;
        Ok(bundle)
    }
}

fn nothing_to_do(bundle: &Bundle, advisories: &[Advisory]) -> Stop {
    let ids = bundle.requested.iter().map(AdvisoryId::as_str).collect::<Vec<_>>().join(", ");
    let locked = text::counted(bundle.project.graph.pins().count(), "locked package", "locked packages");
    let is_asked = |advisory: &Advisory| bundle.requested.is_empty() || advisories.contains(advisory);
    let (reason, mut detail) = match &*ids {
        _ if bundle.scan.exposures().iter().any(|it| is_asked(&it.advisory)) => {
            (Reason::NotAffected, "every finding is ignored or filtered out".to_owned())
        }
        "" => (Reason::NotAffected, format!("no known advisory affects the {locked}")),
        _ if advisories.is_empty() => (Reason::Withdrawn, format!("{ids} was withdrawn")),
        _ => (Reason::NotAffected, format!("none of the {locked} has {ids}")),
    };
    let is_named =
        |name: &str| advisories.iter().flat_map(|it| &it.affected).any(|entry| entry.package.as_str() == name);
    if let Some(unseen) = bundle.project.not_assessed.iter().find(|it| is_named(&it.package)) {
        detail = format!("{detail}, but {} could not be checked", unseen.package);
    }
    Stop::new(reason, detail, &bundle.targets)
}
