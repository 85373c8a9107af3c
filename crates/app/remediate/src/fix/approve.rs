//! Assesses a proposal's risk, and lets it through, blocks it, or gets a person's answer.

use std::sync::PoisonError;
use std::time::Duration;

use codegenie_ledger::{Event, Question, State, Unrecoverable, Wait};
use codegenie_plan::Pin;
use codegenie_trust::{Action, Clearance, assess, decide};
use codegenie_types::{Approval, ApprovalMode, Concern, Error, OutcomeKind, Reason, Result, Risk, RiskSignal};
use jiff::Timestamp;
use serde_json::json;

use super::approver::Answer;
use super::context::{Consent, Context};
use super::proposal::{Proposal, Subject};
use super::step::Step;
use super::stored_proposal::{PROPOSAL, StoredProposal};
use crate::candidate::transform::Transform;
use crate::record::fold;
use crate::record::journal::Journal;
use crate::report::build;
use crate::report::ending::{CheckedChange, Ending, Stop};
use crate::report::finish::HANDOFF;
use crate::scan::assessment::match_advisories;
use crate::stages::Stage;

pub(super) async fn weigh(
    run: &Context<'_>,
    Proposal { subject, concerns: own_concerns, mut stop }: Proposal,
) -> Result<Step> {
    let journal = run.journal;
    let mut concerns = own_concerns.clone();
    if journal.state().has_timed_out {
        concerns.push(Concern::new(RiskSignal::RecentTimeout, "something timed out earlier in this run".into()));
    }
    let risk = record_risk(run, concerns)?;
    let action = decide(run.options().approval, &risk, &journal.state().run.grants);
    match action {
        Action::Block => return block(run, &risk, stop),
        Action::Proceed(signals) if signals.is_empty() => {}
        Action::Proceed(signals) => journal.emit(Event::ApprovalBypassed { signals })?,
        Action::Prompt(signals) => {
            let unstored = match &subject {
                Subject::Change(CheckedChange { fix, .. }) => {
                    store(run, StoredProposal { fix: fix.clone(), concerns: own_concerns, stop: stop.clone() })?
                }
                _ => None,
            };
            wait(run, &subject, &mut stop, &risk, &signals)?;
            // 0.1.0 asked without storing one, and the report that stood in for it is about to be replaced.
            unstored.map(|proposal| store(run, proposal)).transpose()?;
            match answer(run, &subject, &stop, signals).await? {
                Some(Event::Declined { by }) => {
                    stop.reason = Reason::ManifestRejected;
                    return Ok(Ending::Refused(decline(journal, by)?, stop).into());
                }
                Some(grant) => journal.emit(grant)?,
                None => return Ok(Ending::Review(subject.change().cloned(), stop).into()),
            }
        }
    }

    let change = match subject {
        Subject::Plan(state) => return Ok(Step::Unplanned(state)),
        Subject::Change(change) => change,
        Subject::Stuck(change) => return Ok(Ending::Review(change, stop).into()),
    };
    if let Some(detail) = malware(run, &change.transform).await? {
        return block(
            run,
            &record_risk(run, [risk.concerns, vec![Concern::new(RiskSignal::Malware, detail)]].concat())?,
            stop,
        );
    }
    let clearance = change.fix.outcome().and_then(|outcome| Clearance::of(outcome, &journal.state().run.grants));
    let clearance = clearance.ok_or_else(|| Error::bug("workflow.uncleared", "a failure got past"))?;
    Ok(Step::Cleared(Box::new(change), clearance))
}

/// Gives the proposal back if nothing may be written yet.
fn store(run: &Context, proposal: StoredProposal) -> Result<Option<StoredProposal>> {
    if run.journal.is_replay() || run.journal.state().has_tape() {
        return Ok(Some(proposal));
    }
    let json = serde_json::to_vec(&proposal).map_err(|error| Error::caused("state.unwritable", PROPOSAL, &error))?;
    run.journal.attach(PROPOSAL, &json).map(|()| None)
}

/// Uses up the yes that came with the command, if it is one to this subject.
fn has_consent(run: &Context, subject: &Subject) -> bool {
    match std::mem::take(&mut *run.person.consent.lock().unwrap_or_else(PoisonError::into_inner)) {
        Consent::Given => true,
        Consent::ToAPlan => matches!(subject, Subject::Plan(_)),
        Consent::None => false,
    }
}

fn record_risk(run: &Context, concerns: Vec<Concern>) -> Result<Risk> {
    let risk = assess(concerns);
    run.journal.emit(Event::RiskAssessed(risk.clone())).map(|()| risk)
}

fn block(run: &Context, risk: &Risk, mut stop: Stop) -> Result<Step> {
    run.journal.enter(State::FailedUnrecoverable { reason: Unrecoverable::PolicyViolation })?;
    let why = risk.concerns.first().map(|gravest| gravest.detail.as_str()).unwrap_or_default();
    let error = Error::new("risk.blocked", format!("the fix is blocked, in every approval mode: {why}"));
    stop.reason = Reason::PolicyViolation;
    Ok(Ending::Refused(error, stop).into())
}

/// Moves the ledger to `awaiting_human_review`, and has `stop` say why and what to do.
fn wait(run: &Context, subject: &Subject, stop: &mut Stop, risk: &Risk, held: &[RiskSignal]) -> Result<()> {
    let reason = stop.reason;
    let command = |verb: &str| format!("`{} {verb} {}`", run.person.runs_command, run.journal.id);
    if reason == Reason::NeedsApproval {
        let details: Vec<_> =
            risk.concerns.iter().filter(|it| held.contains(&it.signal)).map(|it| &*it.detail).collect();
        let why = if details.is_empty() { "the approval mode is deny".to_owned() } else { details.join("; ") };
        stop.restate(
            if held.contains(&RiskSignal::Major) { Reason::NeedsMajor } else { reason },
            format!("{}, but {why}", stop.detail),
        );
    }
    let approve = command("approve");
    let step = match (subject, stop.reason) {
        (Subject::Stuck(_), _) => {
            format!("there is nothing to approve, and {} closes the run", command("reject"))
        }
        (Subject::Plan(_), _) => format!("{approve} tries the plan"),
        (_, Reason::NeedsMajor) => {
            format!("read the patch; {approve} writes the branch, as --allow-major would have")
        }
        (_, Reason::NeedsApproval) => format!("read the patch; {approve} writes the branch"),
        _ => format!("{approve} writes the branch all the same, and says what was not shown"),
    };
    stop.hint = Some(stop.hint.take().map_or(step.clone(), |hint| format!("{hint}; otherwise {step}")));
    let reason = match reason {
        Reason::ValidationFailed => Wait::TrustOutcomeFailed,
        Reason::BaselineFailing => Wait::BaselineFailing,
        Reason::MultiPackageCve => Wait::MultiPackageCve,
        _ => Wait::Risk,
    };
    run.journal.enter(State::AwaitingHumanReview { reason, handoff_path: HANDOFF.to_owned() })
}

/// `Granted` or `Declined`: from the record, from the command that took the run over, or from the approver.
async fn answer(run: &Context<'_>, subject: &Subject, stop: &Stop, signals: Vec<RiskSignal>) -> Result<Option<Event>> {
    let patch = subject.change().map(|change| change.transform.digest());
    let answer = match (run.journal.recorded_answer(), &run.person.approver) {
        (Some(Event::Granted { patch: Some(seen), .. }), _) if Some(seen) != patch => {
            return Err(run.journal.state().diverge(&json!({"Granted": patch})));
        }
        (Some(recorded), _) => return Ok(Some(recorded)),
        _ if run.journal.is_replay() || run.journal.state().has_tape() => Answer::Later,
        _ if matches!(subject, Subject::Stuck(_)) => {
            if has_consent(run, subject) {
                fold::note(
                    &mut run.journal.state().report,
                    "the yes was not recorded, since it could write nothing".into(),
                );
            }
            Answer::Later
        }
        _ if has_consent(run, subject) => Answer::Approve,
        (_, Some(approver)) if run.options().approval == ApprovalMode::Prompt => {
            let mut pending = run.journal.state().report.clone();
            let change = subject.change();
            build::stop(&mut pending, stop.clone(), change);
            (pending.kind, pending.hint) = (OutcomeKind::RequiresHumanReview, None);
            let diff = change.map(|it| it.transform.base().checkout.diff(it.transform.contents())).transpose()?;
            pending.diff = diff.as_deref().map(str::to_owned);
            let timeout = run.person.timeout.unwrap_or(Duration::MAX);
            let Ok(answer) = tokio::time::timeout(timeout, approver.ask(&pending)).await else {
                let stage = Stage::Approve.to_string();
                let seconds = timeout.as_secs();
                return run.journal.emit(Event::StageTimedOut { stage, seconds }).map(|()| None);
            };
            answer
        }
        _ => Answer::Later,
    };
    let by = run.person.name.clone();
    Ok(match answer {
        Answer::Approve => {
            Some(Event::Granted { approval: Approval::new(by, Timestamp::now(), signals, false), patch })
        }
        Answer::Reject => Some(Event::Declined { by }),
        Answer::Later => None,
    })
}

/// A change may have waited for days, and malware is often found within days of its release.
async fn malware(run: &Context<'_>, transform: &Transform) -> Result<Option<String>> {
    let check = async {
        run.ports.index.catch_up();
        if let Some(warning) = run.ports.index.staleness(transform.graph().ecosystem, Timestamp::now()) {
            fold::note(&mut run.journal.state().report, warning);
        }
        let scan = match_advisories(transform.graph(), &*run.ports.index)?;
        let found = &transform.base().found;
        let is_known = |pin: &Pin| found.project.graph.has(pin) || found.exemptions.own.contains_key(&pin.name);
        let found = scan.copies().iter().find(|it| it.advisory.malware && !is_known(&it.pin));
        Ok(found.map(|it| format!("{} is malware ({})", it.pin, it.advisory.id)))
    };
    run.journal.look_out(Question::Malware, transform.digest(), check).await
}

/// Records a person's no, and returns the error that the run ends with.
pub(crate) fn decline(journal: &Journal, by: String) -> Result<Error> {
    let error = Error::new("run.rejected", format!("{by} rejected the change"));
    journal.emit(Event::Declined { by })?;
    journal.enter(State::FailedUnrecoverable { reason: Unrecoverable::ManifestRejected }).map(|()| error)
}
