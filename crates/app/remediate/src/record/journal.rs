//! The one way from a run to its record.
//!
//! A run is a function of its request and of the world's answers. So a process that takes over a run starts it from
//! the beginning, with the recorded events as a tape. While the tape lasts, questions are answered from it, each
//! decision must be the one on it, and nothing is written. Where it ends, the run goes on as if it had never stopped.
//! Where it does not fit, the run plans afresh, and only what follows that is a tape for the next process.
//! A replay does the same, but writes as it goes, and ends with the tape.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use codegenie_ledger::{Event, Question, Request, State};
use codegenie_ports::RunLog;
use codegenie_types::{Digest, Error, Result, WorkflowId};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::state::RunState;

/// Raise it with any change that makes a run ask other questions, or decide otherwise on the same answers.
pub(crate) const PLANNER_REVISION: u32 = 4;

/// Hears what a run is busy with, in a few words.
pub type Observer = Arc<dyn Fn(&str) + Send + Sync>;

/// What a replay does where the original validated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Validation {
    /// Install from the cache, and test again.
    Repeat,
    /// Take the recorded result, and mark it as synthetic.
    Skip,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Record,
    /// It keeps no evidence, since it shows nothing.
    DryRun,
    Replay(WorkflowId, Validation),
}

pub(crate) struct Journal {
    pub id: WorkflowId,
    mode: Mode,
    /// Unset until the run has a folder, and for a validation outside any run.
    pub log: OnceLock<Arc<dyn RunLog>>,
    state: Mutex<RunState>,
    observer: Observer,
}

impl Journal {
    pub(crate) fn new(id: WorkflowId, mode: Mode, observer: Observer) -> Self {
        Self { id, mode, log: OnceLock::new(), state: Mutex::new(RunState::new(id, VecDeque::new(), false)), observer }
    }

    /// Takes in the first event, which the log wrote with the run's folder.
    pub(crate) fn begin(&self, request: Request) -> Result<()> {
        self.state().take(Event::RunRequested(request))
    }

    /// Starts over, with a stored run's events as the tape. The first `settled` ones are not derived again.
    pub(crate) fn load(&self, events: impl Iterator<Item = Event>, settled: usize) -> Result<()> {
        let tape =
            events.filter(|it| !self.is_replay() || it.gist().is_some() || matches!(it, Event::StageTimedOut { .. }));
        let mut state = self.state();
        *state = RunState::new(self.id, tape.collect(), !self.is_replay());
        state.settled = settled;
        state.skip(settled)
    }

    /// Starts over, with all that has happened as the tape.
    pub(crate) fn rewind(&self) -> Result<()> {
        let mut state = self.state();
        let tape = std::mem::take(&mut state.past).into_iter().chain(state.tape.drain(..)).collect();
        let settled = state.settled;
        *state = RunState { settled, ..RunState::new(self.id, tape, state.is_catching_up) };
        state.skip(settled)
    }

    /// Takes the rest of the tape as it is, without deriving it.
    pub(crate) fn fast_forward(&self) -> Result<()> {
        self.state().skip(usize::MAX)
    }

    /// Gives up the plan so far. Whoever goes on with the run starts from its base commit.
    pub(crate) fn replan(&self, why: String) -> Result<()> {
        let mut state = self.state();
        state.skip(usize::MAX)?;
        state.divergence = None;
        state
            .loose_ends()
            .into_iter()
            .chain([Event::Replanned { why }])
            .try_for_each(|event| self.write(&mut state, event))
    }

    /// The answers that the run got to this very question before it last planned afresh.
    pub(crate) fn earlier_answers<T: DeserializeOwned>(&self, question: Question, key: Digest) -> Result<Vec<T>> {
        let answer = |event: &Event| match event {
            Event::Observed { question: asked, key: about, evidence } if (*asked, *about) == (question, key) => {
                Some(*evidence)
            }
            _ => None,
        };
        let is_current = |event: &&Event| !matches!(event, Event::Replanned { .. });
        let digests: Vec<_> = self.state().past.iter().rev().skip_while(is_current).filter_map(answer).collect();
        digests.into_iter().map(|digest| self.evidence(digest)).collect()
    }

    /// An answer that this run got or, in a replay, that its original did.
    pub(crate) fn evidence<T: DeserializeOwned>(&self, digest: Digest) -> Result<T> {
        decode(digest, &self.stored(digest)?)
    }

    fn stored(&self, digest: Digest) -> Result<Vec<u8>> {
        let source = if let Mode::Replay(original, _) = self.mode { original } else { self.id };
        Ok(self.log.get().map(|log| log.evidence(source, digest)).transpose()?.unwrap_or_default())
    }

    pub(crate) fn emit(&self, event: Event) -> Result<()> {
        let mut state = self.state();
        let Some(gist) = event.gist() else { return self.write(&mut state, event) };
        match state.tape.pop_front_if(|recorded| recorded.gist().as_ref() == Some(&gist)) {
            Some(recorded) => self.pass(&mut state, recorded, event),
            None => self.expect_end(&mut state, &gist).and_then(|()| self.write(&mut state, event)),
        }
    }

    pub(crate) fn enter(&self, to: State) -> Result<()> {
        self.emit(Event::Moved { to })
    }

    /// The answer on the tape, or else the one that `ask` gets, which is kept as evidence.
    pub(crate) async fn observe<T: Serialize + DeserializeOwned>(
        &self,
        question: Question,
        key: Digest,
        ask: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let recorded = self.recorded(question, key)?;
        let is_asked_again = question == Question::Trial && matches!(self.mode, Mode::Replay(_, Validation::Repeat));
        match recorded {
            Some(evidence) if !is_asked_again => self.recall(evidence),
            _ => self.keep(question, key, ask.await?),
        }
    }

    /// The same, for a question that does not wait on anything.
    pub(crate) fn observe_now<T: Serialize + DeserializeOwned>(
        &self,
        question: Question,
        key: Digest,
        ask: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        match self.recorded(question, key)? {
            Some(evidence) => self.recall(evidence),
            None => self.keep(question, key, ask()?),
        }
    }

    /// For a check that holds only now: what it finds is recorded, but that it found nothing is not, so a process
    /// that takes over at this very point checks again.
    pub(crate) async fn look_out<T: Serialize + DeserializeOwned>(
        &self,
        question: Question,
        key: Digest,
        check: impl Future<Output = Result<Option<T>>>,
    ) -> Result<Option<T>> {
        let next = self.state().tape.front().cloned();
        match next {
            Some(Event::Observed { question: asked, evidence, .. }) if asked == question => {
                self.recall(evidence).map(Some)
            }
            None if !self.is_replay() => check.await?.map(|found| self.keep(question, key, found)).transpose(),
            _ => Ok(None),
        }
    }

    /// The person's answer that comes next on the tape, if one does.
    pub(crate) fn recorded_answer(&self) -> Option<Event> {
        self.state().tape.front().filter(|it| matches!(it, Event::Granted { .. } | Event::Declined { .. })).cloned()
    }

    /// Writes an event that no walk derives.
    pub(crate) fn append(&self, event: Event) -> Result<()> {
        self.write(&mut self.state(), event)
    }

    pub(crate) fn attach(&self, name: &str, contents: &[u8]) -> Result<()> {
        self.writer(&mut self.state())?.map_or(Ok(()), |log| log.attach(name, contents))
    }

    pub(crate) fn progress(&self, activity: &str) {
        if self.is_replay() || !self.state().has_tape() {
            (self.observer)(activity);
        }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, RunState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn is_replay(&self) -> bool {
        matches!(self.mode, Mode::Replay(..))
    }

    /// Whether verdicts are taken from another run.
    pub(crate) fn is_synthetic(&self) -> bool {
        matches!(self.mode, Mode::Replay(_, Validation::Skip))
    }

    /// Whether the run is still as an earlier process left it, and must stay so.
    pub(crate) fn is_behind(&self) -> bool {
        let state = self.state();
        state.is_catching_up && state.has_tape()
    }

    fn recorded(&self, question: Question, key: Digest) -> Result<Option<Digest>> {
        let mut state = self.state();
        match state.tape.front() {
            _ if self.mode == Mode::DryRun => Ok(None),
            Some(Event::Observed { question: asked, key: about, evidence }) if (*asked, *about) == (question, key) => {
                Ok(Some(*evidence))
            }
            _ => self.expect_end(&mut state, &json!({"Observed": [question, key]})).map(|()| None),
        }
    }

    /// Reads the evidence at the front of the tape.
    fn recall<T: DeserializeOwned>(&self, digest: Digest) -> Result<T> {
        let evidence = self.stored(digest)?;
        let answer = decode(digest, &evidence)?;
        self.settle(None, || Ok(evidence)).map(|()| answer)
    }

    fn keep<T: Serialize>(&self, question: Question, key: Digest, answer: T) -> Result<T> {
        let encode =
            || serde_json::to_vec(&answer).map_err(|error| Error::caused("state.unwritable", question, &error));
        if self.mode != Mode::DryRun {
            self.settle(Some((question, key)), encode)?;
        }
        Ok(answer)
    }

    /// Puts an observation behind the run: the one on the tape, or else the `new` one.
    fn settle(&self, new: Option<(Question, Digest)>, evidence: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        let mut state = self.state();
        let (question, key) = match state.tape.pop_front() {
            Some(recorded) if !self.is_replay() => return self.pass(&mut state, recorded.clone(), recorded),
            Some(Event::Observed { question, key, .. }) => (question, key),
            _ => match new {
                Some(asked) => asked,
                None => return Ok(()),
            },
        };
        let Some(log) = self.writer(&mut state)? else { return Ok(()) };
        let event = Event::Observed { question, key, evidence: log.keep(&evidence()?)? };
        self.write(&mut state, event).and_then(|()| state.skip_asides())
    }

    /// Goes past a decision that is on the tape. Outside a replay, its recorded words stand.
    fn pass(&self, state: &mut RunState, recorded: Event, derived: Event) -> Result<()> {
        state.matched += 1;
        if self.is_replay() { self.write(state, derived) } else { state.take(recorded) }?;
        state.skip_asides()
    }

    /// A decision that is not on the tape is new only if the tape has ended.
    fn expect_end(&self, state: &mut RunState, derived: &Value) -> Result<()> {
        match (state.has_tape(), self.is_replay()) {
            (true, _) => Err(state.diverge(derived)),
            (false, true) => Err(Error::new("run.end_of_record", "the original went no further")),
            (false, false) => Ok(()),
        }
    }

    fn write(&self, state: &mut RunState, event: Event) -> Result<()> {
        self.writer(state)?.map_or(Ok(()), |log| log.emit(&event))?;
        state.take(event)
    }

    /// Before the first write to a run that was taken over, says that it was.
    fn writer(&self, state: &mut RunState) -> Result<Option<&Arc<dyn RunLog>>> {
        if std::mem::take(&mut state.is_catching_up) {
            [Event::RunResumed, Event::WorkflowResumed].into_iter().try_for_each(|event| self.write(state, event))?;
        }
        Ok(self.log.get())
    }
}

fn decode<T: DeserializeOwned>(digest: Digest, evidence: &[u8]) -> Result<T> {
    serde_json::from_slice(evidence)
        .map_err(|error| Error::caused("run.unreadable", format!("the evidence {digest} cannot be read"), &error))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decision(plugin: &str) -> Event {
        Event::PluginResolved { plugin: plugin.into() }
    }

    fn taking_over(mode: Mode, tape: &[Event]) -> Journal {
        let journal = Journal::new(1.into(), mode, Arc::new(|_| {}));
        journal.load(tape.iter().cloned(), 0).unwrap();
        journal
    }

    #[test]
    fn it_writes_nothing_while_the_tape_lasts_and_then_says_that_it_took_over() {
        let tape = [decision("a"), Event::CrashMended, decision("b")];
        let journal = taking_over(Mode::Record, &tape);
        journal.emit(decision("a")).unwrap();
        assert!(journal.is_behind());
        journal.emit(decision("b")).unwrap();
        assert_eq!(journal.state().past, tape);
        journal.emit(decision("c")).unwrap();
        assert_eq!(journal.state().past[3..], [Event::RunResumed, Event::WorkflowResumed, decision("c")]);
    }

    #[test]
    fn another_decision_or_question_diverges_before_anything_is_asked() {
        let journal = taking_over(Mode::Record, &[decision("a")]);
        assert_eq!(journal.emit(decision("b")).unwrap_err().id(), "run.diverged");
        let asked = journal.observe_now::<u8>(Question::Runtime, Digest::ZERO, || unreachable!());
        assert_eq!(asked.unwrap_err().id(), "run.diverged");
        assert_eq!(journal.state().past, []);
    }

    #[test]
    fn after_a_new_plan_only_what_follows_it_is_a_tape() {
        let journal = taking_over(Mode::Record, &[decision("a"), decision("b")]);
        journal.emit(decision("c")).unwrap_err();
        journal.replan("it differs".into()).unwrap();
        journal.emit(decision("c")).unwrap();

        let next = taking_over(Mode::Record, &journal.state().past);
        next.emit(decision("c")).unwrap();
        assert_eq!(next.state().past, journal.state().past);
    }

    #[test]
    fn a_rewind_makes_a_tape_of_the_past() {
        let journal = Journal::new(1.into(), Mode::Record, Arc::new(|_| {}));
        journal.emit(decision("a")).unwrap();
        journal.rewind().unwrap();
        journal.emit(decision("b")).unwrap_err();
        journal.emit(decision("a")).unwrap();
        assert_eq!(journal.state().past, [decision("a")]);
    }

    #[test]
    fn a_replay_ends_with_its_tape() {
        let journal = taking_over(Mode::Replay(2.into(), Validation::Skip), &[Event::CrashMended, decision("a")]);
        journal.emit(decision("a")).unwrap();
        assert_eq!(journal.emit(decision("b")).unwrap_err().id(), "run.end_of_record");
        assert_eq!(journal.state().past, [decision("a")]);
    }
}
