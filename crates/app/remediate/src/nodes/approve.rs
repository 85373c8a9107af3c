use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use codegenie_ledger::{Event, Question, State, Unrecoverable, Wait};
use codegenie_ports::VulnIndex;
use codegenie_trust::{Action, Clearance, assess, decide};
use codegenie_types::{Approval, ApprovalMode, Concern, Error, OutcomeKind, Reason, Result, Risk, RiskSignal};
use jiff::Timestamp;

use super::propose::{Proposal, Subject};
use super::{Change, Ending, Handoff, NodeResult, Stop};
use crate::conclude::HANDOFF;
use crate::journal::Journal;
use crate::proposal::{PROPOSAL, StoredProposal};
use crate::workflow::Stage;
use crate::{Answer, Approver, Transform, bundle, report};

/// A yes that came with the command, and is good once.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Consent {
    #[default]
    None,
    /// To the question on record.
    Given,
    /// The run has planned afresh since. That is enough for an untested plan, and not for a patch that nobody has seen.
    ToAPlan,
}

/// Assesses a proposal's risk, and lets it through, blocks it, or gets a person's answer.
pub(crate) struct Approve<'a> {
    /// As it is now, and not as the run first saw it.
    pub index: &'a dyn VulnIndex,
    pub journal: &'a Journal,
    pub mode: ApprovalMode,
    pub approver: Option<&'a dyn Approver>,
    /// How long the approver may take, after which the run waits.
    pub timeout: Option<Duration>,
    pub person: &'a str,
    pub consent: &'a Mutex<Consent>,
    pub has_unbound_cycle: bool,
}

impl Approve<'_> {
    pub(crate) async fn run(
        &self,
        Proposal { subject, concerns: own_concerns, mut stop }: Proposal,
    ) -> Result<NodeResult> {
        let journal = self.journal;
        let mut concerns = own_concerns.clone();
        let of_the_run = [
            (journal.folds().has_timed_out, RiskSignal::RecentTimeout, "something timed out earlier in this run"),
            (self.has_unbound_cycle, RiskSignal::UnboundCycle, "the workflow has a cycle without a retry policy"),
        ];
        concerns.extend(
            of_the_run.into_iter().filter(|it| it.0).map(|(_, signal, detail)| Concern::new(signal, detail.into())),
        );
        let risk = self.assess(concerns)?;
        let action = decide(self.mode, &risk, &journal.folds().run.grants);
        match action {
            Action::Block => return self.block(&risk, stop),
            Action::Proceed(signals) if signals.is_empty() => {}
            Action::Proceed(signals) => journal.emit(Event::ApprovalBypassed { signals })?,
            Action::Prompt(signals) => {
                if let Subject::Change(Change { fix, .. }) = &subject {
                    self.store(&StoredProposal { fix: fix.clone(), concerns: own_concerns, stop: stop.clone() })?;
                }
                self.wait(&subject, &mut stop, &risk, &signals)?;
                match self.answer(&subject, &stop, signals).await? {
                    Some(Event::Declined { by }) => {
                        stop.reason = Reason::ManifestRejected;
                        return Ok(NodeResult::ShortCircuit(Ending::Refused(decline(journal, by)?, stop)));
                    }
                    Some(grant) => journal.emit(grant)?,
                    None => return Ok(NodeResult::ShortCircuit(Ending::Review(subject.change().cloned(), stop))),
                }
            }
        }

        let change = match subject {
            Subject::Plan(work) => return Ok(NodeResult::Advance(Handoff::PlanGranted(work))),
            Subject::Change(change) => change,
            Subject::Stuck(change) => return Ok(NodeResult::ShortCircuit(Ending::Review(change, stop))),
        };
        if let Some(detail) = self.malware(&change.transform).await? {
            return self
                .block(&self.assess([risk.concerns, vec![Concern::new(RiskSignal::Malware, detail)]].concat())?, stop);
        }
        let clearance = change.fix.outcome().and_then(|outcome| Clearance::of(outcome, &journal.folds().run.grants));
        let clearance =
            clearance.ok_or_else(|| Error::new("workflow.uncleared", "codegenie has a bug: a failure got past"))?;
        Ok(NodeResult::Advance(Handoff::Cleared(Box::new(change), clearance)))
    }

    fn store(&self, proposal: &StoredProposal) -> Result<()> {
        if self.journal.is_replay() || self.journal.folds().has_tape() {
            return Ok(());
        }
        let json = serde_json::to_vec(proposal).map_err(|error| Error::caused("state.unwritable", PROPOSAL, &error))?;
        self.journal.attach(PROPOSAL, &json)
    }

    /// Uses up the yes that came with the command, if it is one to this subject.
    fn has_consent(&self, subject: &Subject) -> bool {
        match std::mem::take(&mut *self.consent.lock().unwrap_or_else(PoisonError::into_inner)) {
            Consent::Given => true,
            Consent::ToAPlan => matches!(subject, Subject::Plan(_)),
            Consent::None => false,
        }
    }

    fn assess(&self, concerns: Vec<Concern>) -> Result<Risk> {
        let risk = assess(concerns);
        self.journal.emit(Event::RiskAssessed(risk.clone())).map(|()| risk)
    }

    fn block(&self, risk: &Risk, mut stop: Stop) -> Result<NodeResult> {
        self.journal.enter(State::FailedUnrecoverable { reason: Unrecoverable::PolicyViolation })?;
        let why = risk.concerns.first().map(|gravest| gravest.detail.as_str()).unwrap_or_default();
        let error = Error::new("risk.blocked", format!("the fix is blocked, in every approval mode: {why}"));
        stop.reason = Reason::PolicyViolation;
        Ok(NodeResult::ShortCircuit(Ending::Refused(error, stop)))
    }

    /// Moves the ledger to `awaiting_human_review`, and has `stop` say why and what to do.
    fn wait(&self, subject: &Subject, stop: &mut Stop, risk: &Risk, held: &[RiskSignal]) -> Result<()> {
        let (run, reason) = (self.journal.id, stop.reason);
        if reason == Reason::NeedsApproval {
            let details: Vec<_> =
                risk.concerns.iter().filter(|it| held.contains(&it.signal)).map(|it| &*it.detail).collect();
            let why = if details.is_empty() { "the approval mode is deny".to_owned() } else { details.join("; ") };
            stop.restate(
                if held.contains(&RiskSignal::Major) { Reason::NeedsMajor } else { reason },
                format!("{}, but {why}", stop.detail),
            );
        }
        let approve = format!("`codegenie runs approve {run}`");
        let step = match (subject, stop.reason) {
            (Subject::Stuck(_), _) => {
                format!("there is nothing to approve, and `codegenie runs reject {run}` closes the run")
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
        self.journal.enter(State::AwaitingHumanReview { reason, handoff_path: HANDOFF.to_owned() })
    }

    /// `Granted` or `Declined`: from the record, from the command that took the run over, or from the approver.
    async fn answer(&self, subject: &Subject, stop: &Stop, signals: Vec<RiskSignal>) -> Result<Option<Event>> {
        let answer = match (self.journal.recorded_answer(), self.approver) {
            (Some(recorded), _) => return Ok(Some(recorded)),
            _ if self.journal.is_replay() || self.journal.folds().has_tape() => Answer::Later,
            _ if matches!(subject, Subject::Stuck(_)) => {
                if self.has_consent(subject) {
                    report::note(
                        &mut self.journal.folds().report,
                        "the yes was not recorded, since it could write nothing".into(),
                    );
                }
                Answer::Later
            }
            _ if self.has_consent(subject) => Answer::Approve,
            (_, Some(approver)) if self.mode == ApprovalMode::Prompt => {
                let (mut pending, change) = (self.journal.folds().report.clone(), subject.change());
                report::stop(&mut pending, stop.clone(), change);
                (pending.kind, pending.hint) = (OutcomeKind::RequiresHumanReview, None);
                let diff = change.map(|it| it.transform.bundle().checkout.diff(it.transform.contents())).transpose()?;
                pending.diff = diff.as_deref().map(str::to_owned);
                let timeout = self.timeout.unwrap_or(Duration::MAX);
                let Ok(answer) = tokio::time::timeout(timeout, approver.ask(&pending)).await else {
                    let (stage, seconds) = (Stage::Approve.to_string(), timeout.as_secs());
                    return self.journal.emit(Event::StageTimedOut { stage, seconds }).map(|()| None);
                };
                answer
            }
            _ => Answer::Later,
        };
        let by = self.person.to_owned();
        Ok(match answer {
            Answer::Approve => Some(Event::Granted { approval: Approval::new(by, Timestamp::now(), signals, false) }),
            Answer::Reject => Some(Event::Declined { by }),
            Answer::Later => None,
        })
    }

    /// A change may have waited for days, and malware is often found within days of its release.
    async fn malware(&self, transform: &Transform) -> Result<Option<String>> {
        let check = async {
            self.index.catch_up()?;
            if let Some(warning) = self.index.staleness(Timestamp::now()) {
                report::note(&mut self.journal.folds().report, warning);
            }
            let (scan, before) =
                (bundle::scan(transform.graph(), self.index)?, &transform.bundle().found.project.graph);
            let found = scan.exposures().iter().find(|it| it.advisory.malware && !before.has(&it.pin));
            Ok(found.map(|it| format!("{} is malware ({})", it.pin, it.advisory.id)))
        };
        self.journal.look_out(Question::Malware, transform.digest(), check).await
    }
}

impl Subject {
    fn change(&self) -> Option<&Change> {
        match self {
            Self::Change(change) | Self::Stuck(Some(change)) => Some(change),
            Self::Plan(_) | Self::Stuck(None) => None,
        }
    }
}

/// Records a person's no, and returns the error that the run ends with.
pub(crate) fn decline(journal: &Journal, by: String) -> Result<Error> {
    let error = Error::new("run.rejected", format!("{by} rejected the change"));
    journal.emit(Event::Declined { by })?;
    journal.enter(State::FailedUnrecoverable { reason: Unrecoverable::ManifestRejected }).map(|()| error)
}
