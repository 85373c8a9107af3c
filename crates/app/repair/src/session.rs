//! The loop: attempts, each of some turns and one verdict.

use std::sync::Arc;

use async_trait::async_trait;
use codegenie_ledger::Question;
use codegenie_ports::{
    Breakage, Comparison, Message, ModelCard, ModelRouter, RepairHost, RepairTask, Repairer, Reply, SourceEdit,
    TestResult,
};
use codegenie_types::{CheckPlan, Ecosystem, Error, Files, Result, text};

use crate::dialogue::{Dialogue, Halting};
use crate::guard::Guard;
use crate::tools::Tools;
use crate::workspace::Workspace;
use crate::{brief, documents, language, observe, plain, sources, task};

/// An attempt that has not ended by then is judged as it stands.
const MAX_TURNS: usize = 20;
const MAX_CALLS: usize = 50;

pub struct ModelRepairer(pub Arc<dyn ModelRouter>);

#[async_trait]
impl Repairer for ModelRepairer {
    async fn repair(&self, task: RepairTask<'_>, host: &dyn RepairHost) -> Result<(usize, Result<SourceEdit, Error>)> {
        let RepairTask { ref breakage, config, tokens_used } = task;
        let checkout = breakage.checkout;
        let router = &*self.0;
        let route: Result<Vec<ModelCard>> =
            observe(host, Question::Route, router.route(&config.model.capabilities)).await?;
        let models = match route {
            Ok(models) => models.into(),
            Err(error) => return Ok((0, Err(error))),
        };
        let files = checkout.tracked()?;
        let ignored = async { files.iter().filter(|file| checkout.is_ignored(file)).cloned().collect::<Vec<_>>() };
        let ignored = observe(host, Question::Ignored, ignored).await?.into_iter().collect();
        let workspace = Workspace::new(breakage, files, &ignored);
        if sources::ranked(&workspace, breakage, "").iter().all(|site| site.is_read_only) {
            let why = format!("no file that a model may change imports {}, so there is no call site", breakage.package);
            return Ok((0, Err(Error::new("repair.no_call_site", why))));
        }
        let tested = (Files::new(), workspace.censored(breakage.failure.clone()));
        let session = Session {
            task: &task,
            dialogue: Dialogue { router, host, config, models, turns: Vec::new(), tokens_used, ceiling: usize::MAX },
            tools: Tools { workspace, allowed: &config.allowed_tools, host, tested: tested.clone() },
            judged: tested,
            authors: Vec::new(),
        };
        session.run().await
    }

    fn brief(&self, breakage: &Breakage) -> Result<String> {
        let files = breakage.checkout.tracked()?;
        let ignored = files.iter().filter(|file| breakage.checkout.is_ignored(file)).cloned().collect();
        let workspace = Workspace::new(breakage, files, &ignored);
        Ok(brief::brief(&workspace, breakage, &workspace.censored(breakage.failure.clone())))
    }

    fn tampering(&self, change: &Comparison, ecosystem: Ecosystem, plan: &CheckPlan) -> Result<Vec<String>> {
        let Comparison { before, after, changed, .. } = change;
        let guard = Guard::new(&**before, language::of(ecosystem), plan, &before.tracked()?);
        let paths = changed.iter().filter_map(|file| file.below(before.project()));
        Ok(paths.filter_map(|path| Some(format!("{path} ({})", guard.tampering(path, &**after)?))).collect())
    }
}

struct Session<'a> {
    task: &'a RepairTask<'a>,
    dialogue: Dialogue<'a>,
    tools: Tools<'a>,
    /// The edits that last failed to validate, and how.
    judged: (Files, TestResult),
    authors: Vec<String>,
}

impl Session<'_> {
    async fn run(mut self) -> Result<(usize, Result<SourceEdit, Error>)> {
        let max_attempts = self.task.config.max_attempts;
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

    /// Returns what was amiss with its replies, if anything was.
    async fn attempt(&mut self, setback: Option<&str>) -> Halting<Option<String>> {
        let breakage = &self.task.breakage;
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
            if before != self.tools.workspace.edits && !self.authors.contains(&model) {
                self.authors.push(model);
            }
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
