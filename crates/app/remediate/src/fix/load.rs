//! Picks the plugin, reads the project, and finds the copies that the run is to fix.

use std::sync::Arc;

use codegenie_advisory::Advisory;
use codegenie_ledger::Event;
use codegenie_ports::{Plugin, Published, Twin};
use codegenie_types::{AdvisoryId, CheckPlan, Files, Reason, RepoPath, Result, text};

use super::context::{Context, off_thread};
use super::state::SearchState;
use super::step::Step;
use crate::candidate::base::BaseProject;
use crate::candidate::tally::Tally;
use crate::candidate::transform::Transform;
use crate::check_plan;
use crate::report::ending::{Ending, Stop};
use crate::scan::assessment::Assessment;
use crate::scan::discovery;
use crate::scan::list::resolve;
use crate::scan::lockfiles::folder_of;
use crate::scan::project_config::ProjectConfig;
use crate::scan::triage::Scope;

pub(super) async fn project(run: &Context<'_>) -> Result<Step> {
    let plugins = &run.ports.plugins;
    run.journal.progress("Reading the project");
    run.journal.emit(Event::PluginsLoaded { plugins: plugins.iter().map(|it| it.name().to_owned()).collect() })?;
    let Some(plugin) = discovery::choose(plugins, &**run.checkout, run.options().manager.as_deref())? else {
        let stop = Stop::new(Reason::NoConcreteMatch, discovery::unserved(plugins), &[]);
        return Ok(Ending::Review(None, stop.with_hint("name the folder that holds the lockfile")).into());
    };
    run.journal.emit(Event::PluginResolved { plugin: plugin.name().to_owned() })?;

    if !run.journal.is_replay() {
        run.ports.index.fetch(plugin.ecosystem()).await;
    }
    let advisories = resolve(&run.index, &run.request.requested)?;
    let unchanged = Transform::unchanged(Arc::new(read(run, plugin.clone()).await?));
    let base = unchanged.base();
    let check_plan = (!base.found.targets.is_empty()).then(|| run.manager.plan(base)).transpose()?;
    announce(run, base, check_plan)?;
    if base.found.targets.is_empty() {
        let stop = if base.found.in_twin.is_empty() {
            nothing_to_do(&base.found, &advisories)
        } else {
            Stop::summing_up(Tally::of(&unchanged, |_| None, &[]).remaining)
        };
        return Ok(Ending::NotApplicable(stop).into());
    }
    // One advisory takes few probes, too few to earn back the clean install that reuse needs at the end.
    let may_reuse = base.only().is_none();
    // What passes only on the last retry must wait for a person, and all else would wait with it.
    let is_last_retry_tried = base.takes_high_risks(run.options());
    let retries = run.options().stages.validate.max_retries.saturating_sub(usize::from(!is_last_retry_tried));
    Ok(Step::Unplanned(Box::new(SearchState::new(unchanged, retries, may_reuse))))
}

async fn read(run: &Context<'_>, plugin: Arc<dyn Plugin>) -> Result<BaseProject> {
    let checkout = run.checkout.clone();
    let reader = plugin.clone();
    let project = off_thread(move || reader.read(&*checkout, &Files::new(), &Published::new())).await?;
    let found = Assessment::of(project, &*plugin, &**run.checkout, Scope::of(run.request, run.options()), &run.index)?;
    let mut base = BaseProject { checkout: run.checkout.clone(), plugin, found };
    if base.found.targets.is_empty() {
        return Ok(base);
    }
    run.journal.progress(&check_plan::describe(&run.manager.plan(&base)?));
    if !base.found.project.lacks.is_empty() {
        base.found.project = run.manager.read(&base, &Files::new()).await?;
    }
    Ok(base)
}

fn announce(
    run: &Context,
    BaseProject { plugin, found, .. }: &BaseProject,
    check_plan: Option<CheckPlan>,
) -> Result<()> {
    let Assessment { scope, project, scan, targets, .. } = found;
    let checkout = &**run.checkout;
    let affects = |id: &&AdvisoryId| scan.copies().iter().any(|it| it.advisory.is_known_as(id));
    let idle = scope.requested.iter().filter(|id| !affects(id) && scope.requested.iter().any(|other| affects(&other)));
    let idle = idle.map(|id| format!("{id} affects no locked package, or was withdrawn"));
    let left_alone = |twin: &Twin| format!("{} was left alone: a fix changes only {}", twin.lockfile, project.lockfile);
    let config_file = ProjectConfig::path(checkout);
    let modified = project.sources.iter().chain([&config_file]).filter(|path| checkout.is_modified(path));
    let modified =
        modified.map(|path| format!("{path} has uncommitted changes, which were not used: codegenie works from HEAD"));
    let notes = modified.chain(idle).chain(project.twin.as_ref().map(left_alone));
    let mut not_assessed = found.not_assessed(checkout)?;
    not_assessed.extend(discovery::unlocked(&run.ports.plugins, checkout));
    // The other projects have runs of their own, and any beside this one is taken out of the whole report.
    let is_below =
        |path: &str| RepoPath::default().join(path).and_then(|it| folder_of(&it)).as_ref() != Some(checkout.project());
    not_assessed.retain(|it| !(it.is_lockfile && run.options().shared_branch.is_some() && is_below(&it.package)));
    run.journal.emit(Event::BundleBuilt {
        base_commit: checkout.commit().clone(),
        lockfile: project.lockfile.to_string(),
        packages: project.graph.pins().count(),
        findings: found.findings(),
        other_findings: scan.by_finding().count() - targets.by_finding().count(),
        ignored: found.ignored.clone(),
        not_assessed,
        notes: notes.chain(found.notes.clone()).chain(project.notes.clone()).collect(),
        check_plan: check_plan.map(Box::new),
        project: Some(Box::new(discovery::summary(&**plugin, checkout))),
    })
}

fn nothing_to_do(found: &Assessment, advisories: &[Advisory]) -> Stop {
    let ids = found.scope.requested.iter().map(AdvisoryId::as_str).collect::<Vec<_>>().join(", ");
    let locked = text::counted(found.project.graph.pins().count(), "locked package", "locked packages");
    let is_asked = |advisory: &Advisory| found.scope.requested.is_empty() || advisories.contains(advisory);
    let (reason, mut detail) = match &*ids {
        _ if found.scan.copies().iter().any(|it| is_asked(&it.advisory)) => {
            (Reason::NotAffected, "every finding is ignored or filtered out".to_owned())
        }
        "" => (Reason::NotAffected, format!("no known advisory affects the {locked}")),
        _ if found.remarks.iter().any(|it| found.scope.requested.iter().any(|id| it.advisory.is_known_as(id))) => {
            (Reason::NotAffected, format!("{ids} only informs, and is no vulnerability to fix"))
        }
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
