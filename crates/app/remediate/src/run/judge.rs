//! Judges a change that somebody else has made, by the checks that a fix must pass. It keeps no record.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use codegenie_plan::{Catalog, Graph, Scan};
use codegenie_ports::{Comparison, Plugin, Project, Published, is_lockfile};
use codegenie_trust::{TrustOutcome, new_install_scripts};
use codegenie_types::{
    ChangeOutcome, Confidence, Error, FailureReason, Files, Finding, JudgedProject, Judgement, RepoPath, Result,
    Signal, SignalKind, text,
};
use jiff::Timestamp;

use super::orchestrator::Orchestrator;
use crate::candidate::base::BaseProject;
use crate::candidate::transform::{Foreign, Transform};
use crate::check::{gate, validator};
use crate::check_plan;
use crate::options::ApplyContext;
use crate::scan::assessment::match_advisories;
use crate::scan::projects::Search;
use crate::scan::touched::{Touched, touched};
use crate::scan::triage::Scope;

/// What a change is held to.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    /// By default, the default branch.
    pub base: Option<&'a str>,
    pub allow_test_edits: bool,
}

impl Orchestrator {
    /// The working tree against the commit at which HEAD left `base`, in each project that differs.
    pub async fn judge(
        &self,
        repo: &Path,
        Terms { base, allow_test_edits }: Terms<'_>,
        context: &ApplyContext,
        now: Timestamp,
    ) -> Result<Judgement> {
        let change = self.ports.git.compare(repo, base)?;
        let search =
            Search { plugins: &self.ports.plugins, manager: self.options.manager.as_deref(), recursive: false };
        let mut parts = Vec::new();
        for Touched { folder, plugin, changed } in touched(search, &change)? {
            let [before, after] = [&change.before, &change.after].map(|checkout| checkout.for_project(&folder));
            self.ports.index.fetch(plugin.ecosystem()).await;
            let scope = Scope::at(now, Vec::new(), &self.options);
            let base = BaseProject::read(before.clone(), plugin, scope, &*self.ports.index).map_err(|error| {
                let message = format!("{folder} cannot be read as it was at {}: {error}", change.base);
                Error::new("check.unreadable_base", message).with_hint("`codegenie scan` lists what it has now")
            })?;
            parts.push((Arc::new(base), Comparison { before, after, changed, ..change.clone() }));
        }
        let unread = unread_lockfiles(&change, &parts)?;

        let mut projects = Vec::new();
        for (base, part) in parts {
            let (path, plugin) = (base.checkout.project().to_string(), base.plugin.clone());
            let outcome = Box::pin(self.judge_project(base, &part, allow_test_edits, context)).await?;
            projects.push(JudgedProject::new(path, plugin.ecosystem().to_string(), plugin.name().to_owned(), outcome));
        }
        let changed = change.changed.iter().map(ToString::to_string).collect();
        let mut judgement = Judgement::new(change.base.clone(), change.before.commit().to_string(), changed, projects);
        if change.changed.is_empty() {
            judgement.outcome.notes.push(format!("nothing differs from {}", change.base));
        }
        if !change.is_from_fork_point {
            let base = &change.base;
            judgement.outcome.notes.push(format!(
                "HEAD shares no history with {base} here, so all that {base} has gained since counts as undone; \
                 in a shallow clone, `git fetch --unshallow` mends that"
            ));
        }
        if let Some(doubt) = unread {
            degrade(&mut judgement.outcome, doubt);
        }
        Ok(judgement)
    }

    async fn judge_project(
        &self,
        base: Arc<BaseProject>,
        change: &Comparison,
        allow_test_edits: bool,
        context: &ApplyContext,
    ) -> Result<ChangeOutcome> {
        let project = match read(&*base.plugin, change) {
            Ok(project) => project,
            Err(error) => return Ok(outcome_of(&unreadable(&error))),
        };
        let scan = match_advisories(&project.graph, &*self.ports.index)?;
        let foreign = Foreign { checkout: change.after.clone(), changed: change.changed.clone() };
        let transform = Transform::of_foreign(base.clone(), foreign, project.graph, scan);

        let checker = self.unrecorded_checker(context.workflow_id, self.settings(context, String::new()));
        let plan = checker.manager.plan(&base)?;
        checker.journal.progress(&check_plan::describe(&plan));
        let validator = validator::wrapped(checker.clone(), self.ports.gate.clone(), &[]);
        let validate = async || {
            let verdict = validator.validate_stage6(&transform, context).await;
            verdict.error().cloned().map_or(Ok(verdict), Err)
        };
        let (verdict, baseline) = checker.fairly(&transform.undone(), false, validate).await?;

        let tampering = self.ports.repairer.tampering(change, base.plugin.ecosystem(), &plan)?;
        let files = text::some_of(&tampering.iter().map(String::as_str).collect::<Vec<_>>());
        let tampering = (!tampering.is_empty()).then(|| format!("the change edits what judges it: {files}"));
        let refusal = tampering.clone().filter(|_| !allow_test_edits).map(|detail| {
            failure(SignalKind::TestsIntact, FailureReason::PolicyViolation, detail, Some("--allow-test-edits"))
        });
        let signals = verdict.signals().iter().cloned().chain(refusal).collect();
        let mut outcome = outcome_of(&TrustOutcome::score(signals, verdict.confidence()));
        let (tested, report) = (transform.tested().clone(), checker.journal.state().report.clone());
        (outcome.evidence, outcome.doubt) = if outcome.passed { (tested.evidence, tested.doubt) } else { (None, None) };
        (outcome.changed_packages, outcome.baseline) = (tested.changed_packages, baseline);
        (outcome.baseline_failures, outcome.notes) = (report.baseline_failures, report.notes);
        count_findings(&mut outcome, &transform);

        let scripts =
            new_install_scripts(&transform.delta(), &Catalog::new(), &BTreeSet::new()).map(|(_, concern)| concern);
        let concerns = scripts.into_iter().chain(gate::incomplete(&checker.journal, &transform));
        let unassessed =
            project.not_assessed.iter().map(|it| format!("{} was not assessed: {}", it.package, it.reason));
        outcome.notes.extend(concerns.map(|it| it.detail).chain(unassessed));
        outcome.notes.extend(self.ports.index.staleness(base.plugin.ecosystem(), base.found.scope.now));
        if let Some(doubt) = tampering.filter(|_| allow_test_edits) {
            degrade(&mut outcome, doubt);
        }
        Ok(outcome)
    }
}

fn read(plugin: &dyn Plugin, change: &Comparison) -> Result<Project> {
    let mut project = plugin.read(&*change.after, &Files::new(), &Published::new())?;
    project.out_of_step.take().map_or(Ok(project), Err)
}

/// The project could be read before, so this is the change's fault.
fn unreadable(error: &Error) -> TrustOutcome {
    let detail = format!("it was not tried: {error}");
    let signal = failure(SignalKind::Install, FailureReason::CommandFailed, detail, error.hint());
    TrustOutcome::score(vec![signal], Confidence::Degraded)
}

fn failure(kind: SignalKind, reason: FailureReason, detail: String, hint: Option<&str>) -> Signal {
    let mut signal = Signal::fail(kind, reason, detail);
    if let Some(failure) = &mut signal.failure {
        failure.hint = hint.map(str::to_owned);
    }
    signal
}

fn outcome_of(verdict: &TrustOutcome) -> ChangeOutcome {
    let mut outcome = ChangeOutcome::default();
    (outcome.passed, outcome.failing, outcome.signals) =
        (verdict.passed(), verdict.failing(), verdict.signals().to_vec());
    outcome.confidence = verdict.passed().then(|| verdict.confidence());
    outcome
}

fn count_findings(outcome: &mut ChangeOutcome, transform: &Transform) {
    let BaseProject { found, checkout, .. } = transform.base();
    let listed = |scan: Scan, graph: &Graph| {
        let mut findings: Vec<Finding> = scan.findings(graph);
        for finding in &mut findings {
            (finding.ecosystem, finding.project) = (graph.ecosystem.to_string(), checkout.project().to_string());
        }
        findings
    };
    outcome.removed = listed(found.targets.absent_from(transform.scan()), &found.project.graph);
    outcome.introduced = listed(transform.introduced(), transform.graph());
    outcome.accepted = listed(transform.accepted(), transform.graph());
    outcome.remaining = listed(transform.left(), transform.graph());
    if outcome.removed.is_empty() {
        let on_disk = outcome.signals.iter_mut().filter(|it| it.kind == SignalKind::VulnRemoved && it.passed());
        on_disk.for_each(|signal| signal.detail = "the change removes no finding".into());
    }
}

/// In words, if the change has lockfiles that no project reads. It is an error if it has no others.
fn unread_lockfiles(change: &Comparison, parts: &[(Arc<BaseProject>, Comparison)]) -> Result<Option<String>> {
    let is_read = |path: &&RepoPath| parts.iter().any(|(base, _)| base.found.project.sources.contains(path));
    let is_in_reach = |path: &&RepoPath| path.below(change.after.project()).is_some() && change.after.contains(path);
    let (read, unread): (Vec<_>, Vec<_>) =
        change.changed.iter().filter(|it| is_lockfile(it)).filter(is_in_reach).partition(is_read);
    let words = format!(
        "{} changed, and was not read",
        text::some_of(&unread.iter().map(|it| it.as_str()).collect::<Vec<_>>())
    );
    match (&*read, &*unread) {
        (_, []) => Ok(None),
        ([], _) => {
            Err(Error::new("check.unread_lockfile", words).with_hint("name its folder, or its manager with --manager"))
        }
        _ => Ok(Some(words)),
    }
}

/// Of a change that has failed, it is only a note.
fn degrade(outcome: &mut ChangeOutcome, doubt: String) {
    if outcome.passed {
        outcome.confidence = Some(Confidence::Degraded);
        outcome.doubt = Some([doubt].into_iter().chain(outcome.doubt.take()).collect::<Vec<_>>().join("; "));
    } else {
        outcome.notes.push(doubt);
    }
}
