//! The loop: attempts, each of a model's turns or an agent's shift, and then one verdict.

use codegenie_ports::{Breakage, Message, ModelCard, Reply, SourceEdit, TestResult};
use codegenie_types::{Error, Files, Result, text};

use crate::dialogue::{Dialogue, Halting};
use crate::tools::Tools;
use crate::workspace::Workspace;
use crate::{delegation, documents, plain, sources, task};

/// An attempt that has not ended by then is judged as it stands.
const MAX_TURNS: usize = 20;
const MAX_CALLS: usize = 50;

pub(crate) struct Session<'a> {
    breakage: &'a Breakage<'a>,
    dialogue: Dialogue<'a>,
    tools: Tools<'a>,
    /// The edits that last failed to validate, and how.
    judged: (Files, TestResult),
    authors: Vec<String>,
}

impl<'a> Session<'a> {
    pub(crate) fn new(breakage: &'a Breakage<'a>, dialogue: Dialogue<'a>, workspace: Workspace<'a>) -> Self {
        let judged = (Files::new(), workspace.censored(breakage.failure.clone()));
        let (allowed, host) = (&dialogue.config.allowed_tools, dialogue.host);
        let tools = Tools { workspace, allowed, host, tested: judged.clone() };
        Self { breakage, dialogue, tools, judged, authors: Vec::new() }
    }

    /// How many attempts it began, and the edits that passed.
    pub(crate) async fn run(mut self) -> Result<(usize, Result<SourceEdit, Error>)> {
        let max_attempts = self.dialogue.config.max_attempts;
        let mut setback = None;
        for attempt in 1..=max_attempts {
            // What a model wrote before its tokens or its server gave out may be enough.
            let ended = self.attempt(setback.as_deref()).await?;
            let edits = self.tools.workspace.edits.clone();
            let why = if matches!(ended, Ok(None)) && edits.is_empty() {
                "it had no edit in the form that was asked for".to_owned()
            } else if edits.is_empty() || edits == self.judged.0 {
                "it changed nothing".to_owned()
            } else {
                let check = self.tools.host.validate(&edits).await?;
                if check.passed {
                    return Ok((attempt, Ok(SourceEdit { files: edits, models: self.authors })));
                }
                self.judged = (edits, self.tools.workspace.censored(check));
                self.tools.tested = self.judged.clone();
                self.judged.1.detail.clone()
            };
            setback = match ended {
                Ok(remark) => Some(remark.map_or(why.clone(), |remark| format!("{why} ({remark})"))),
                Err(error) => return Ok((attempt, Err(error))),
            };
        }
        let count = text::counted(max_attempts, "attempt", "attempts");
        let why = setback.unwrap_or_default();
        Ok((max_attempts, Err(Error::new("repair.attempts_spent", format!("{count} failed, the last because {why}")))))
    }

    /// Returns what was amiss, if anything was. Where a model or an agent gives out, the next one takes over.
    async fn attempt(&mut self, setback: Option<&str>) -> Halting<Option<String>> {
        loop {
            let ended = match self.dialogue.models.front().filter(|card| card.is_agent).cloned() {
                Some(agent) => self.delegate(&agent, setback).await?,
                None => self.converse(setback).await?,
            };
            if ended.is_ok() || self.dialogue.models.is_empty() {
                return Ok(ended);
            }
        }
    }

    async fn delegate(&mut self, agent: &ModelCard, setback: Option<&str>) -> Halting<Option<String>> {
        let (before, workspace) = (self.tools.workspace.edits.clone(), &mut self.tools.workspace);
        let task = delegation::task(workspace, self.breakage, &self.judged.1, setback);
        let ended = delegation::attempt(&mut self.dialogue, agent, workspace, &self.breakage.plan, task).await;
        self.credit(agent.to_string(), &before);
        ended
    }

    /// Counts it among the authors, if the edits are no longer as they were `before` it.
    fn credit(&mut self, model: String, before: &Files) {
        if *before != self.tools.workspace.edits && !self.authors.contains(&model) {
            self.authors.push(model);
        }
    }

    async fn converse(&mut self, setback: Option<&str>) -> Halting<Option<String>> {
        let breakage = self.breakage;
        let failure = self.judged.1.clone();
        let instructions = task::task(breakage, &failure, setback);
        let (mut amiss, mut open) = (None, None);
        for _ in 0..MAX_TURNS {
            let sites = sources::ranked(&self.tools.workspace, breakage, &failure.log).into_iter().map(Into::into);
            let documents = breakage.manual.documents.iter().map(|it| documents::relevant(it, breakage, &failure.log));
            let sources: Vec<_> = sites.chain(documents).collect();
            let (reply, model) = match self.dialogue.ask(&instructions, &sources, &mut open).await? {
                Ok(answer) => answer,
                Err(error) => return Ok(Err(error)),
            };
            if let Some(why) = self.dialogue.cut_off(&reply) {
                return Ok(Ok(Some(why)));
            }
            let before = self.tools.workspace.edits.clone();
            let goes_on = !reply.calls.is_empty();
            amiss = self.act(reply).await?.or(amiss);
            self.credit(model, &before);
            if !goes_on {
                break;
            }
        }
        Ok(Ok(amiss))
    }

    /// Makes a reply's calls, or else the edits in its text, and adds the turn. Returns the last complaint.
    async fn act(&mut self, Reply { text, calls, verbatim, .. }: Reply) -> Result<Option<String>> {
        let written = if calls.is_empty() { plain::edits(&text) } else { Vec::new() };
        let mut complaint = None;
        let mut results = Vec::new();
        for call in calls.iter().chain(&written).take(MAX_CALLS) {
            let (result, worked) = self.tools.call(call).await?;
            complaint = result.lines().next().filter(|_| !worked).map(str::to_owned).or(complaint);
            results.push((call.id.clone(), result, !worked));
        }
        let excess = format!("Refused: a reply may make {MAX_CALLS} calls");
        results.extend(calls.iter().skip(MAX_CALLS).map(|call| (call.id.clone(), excess.clone(), true)));
        let results: Vec<_> = if calls.is_empty() {
            vec![Message::User { text: results.into_iter().map(|(_, result, _)| result + "\n").collect() }]
        } else {
            results.into_iter().map(|(call_id, text, is_error)| Message::Tool { call_id, text, is_error }).collect()
        };
        self.dialogue.turns.push([Message::Assistant { text, calls, verbatim }].into_iter().chain(results).collect());
        Ok(complaint.map(|line| line[..line.floor_char_boundary(300)].to_owned()))
    }
}
