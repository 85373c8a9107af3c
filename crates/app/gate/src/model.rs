//! The model leg: independent rolls on each file in scope, which may widen the scope.

use codegenie_ports::{GateConfig, InferenceError, Message, ModelCard, ModelRouter, Prompt, SourceTree, Sources};
use codegenie_types::{GateReport, Leg, RepoPath, Unresolved, is_secret};
use futures::future::join_all;

use crate::answer::{self, Answer};
use crate::merge::Sighting;
use crate::prompt::{INSTRUCTIONS, parts};
use crate::scope::{File, Scope};

pub(crate) struct ModelLeg<'a> {
    pub router: &'a dyn ModelRouter,
    pub config: &'a GateConfig,
    /// The best first.
    pub models: Vec<ModelCard>,
    pub sources: &'a dyn Sources,
    pub tree: &'a dyn SourceTree,
    pub progress: &'a (dyn Fn(&str) + Sync),
}

/// One roll on one file.
#[derive(Default)]
struct Roll {
    answers: Vec<Answer>,
    failure: Option<String>,
    tokens: usize,
    /// How many models were found dead before one answered.
    dead: usize,
}

impl ModelLeg<'_> {
    pub(crate) async fn run(mut self, scope: &mut Scope<'_>, report: &mut GateReport) -> Vec<Sighting> {
        let mut sightings = Vec::new();
        let mut next = 0;
        let rolls = self.config.rolls;
        report.rolls = rolls;
        while let Some(file) = scope.files.get(next).cloned() {
            next += 1;
            let unresolved = |reason| Unresolved::new(file.path.to_string(), None, None, reason);
            let text = match self.shown(&file.path) {
                Ok(text) => text,
                Err(why) => {
                    report.unresolved.extend(file.module.is_some().then(|| unresolved(why)));
                    continue;
                }
            };
            (self.progress)(&format!("Asking a model about {} ({next} of {})", file.path, scope.files.len()));
            let done = join_all((0..rolls).map(|_| self.roll(&file, &text))).await;
            let dead = done.iter().map(|roll| roll.dead).min().unwrap_or(0);
            for (number, Roll { answers, failure, tokens, dead }) in (1..).zip(done) {
                report.tokens_used += tokens;
                report.models.extend(
                    self.models
                        .get(dead)
                        .map(ToString::to_string)
                        .filter(|it| tokens > 0 && !report.models.contains(it)),
                );
                report
                    .unresolved
                    .extend(failure.map(|why| unresolved(format!("roll {number} of {rolls} failed: {why}"))));
                for Answer { findings, unverified } in answers {
                    let reply = sightings.len();
                    sightings.extend(findings.into_iter().map(|finding| Sighting { finding, roll: number, reply }));
                    for (path, symbol) in unverified {
                        scope.request(path.as_ref().unwrap_or(&file.path), &symbol);
                    }
                }
            }
            self.models.drain(..dead);
        }
        report.legs.extend((!report.models.is_empty()).then_some(Leg::Model));
        sightings
    }

    fn shown(&self, path: &RepoPath) -> Result<String, String> {
        let text = self.sources.text(path)?;
        let is_withheld = self.tree.is_ignored(path) || is_secret(path.as_str(), &text);
        if is_withheld {
            Err("no model was shown it, since git ignores it or it looks like a secret".to_owned())
        } else {
            Ok(text)
        }
    }

    async fn roll(&self, file: &File, text: &str) -> Roll {
        let mut roll = Roll { failure: Some("no model is left to ask".to_owned()), ..Roll::default() };
        let mut shrink = 1;
        while let Some(card) = self.models.get(roll.dead) {
            let why = match self.ask(card, (file, text), shrink, &mut roll).await {
                Ok(failure) => return Roll { failure, ..roll },
                Err(InferenceError::PromptTooLong(_)) if shrink < 4 => {
                    shrink *= 2;
                    continue;
                }
                Err(InferenceError::TimedOut) => format!("it took more than {} s", self.config.model.timeout.as_secs()),
                Err(InferenceError::PromptTooLong(why)) => return Roll { failure: Some(why), ..roll },
                Err(InferenceError::Unavailable(why)) => why,
            };
            (roll.failure, roll.dead, shrink) = (Some(format!("{card}: {why}")), roll.dead + 1, 1);
        }
        roll
    }

    /// Shows each part of the file beside as many of its critical imports as fit. Each of those has its own turn too.
    /// Returns what was wrong with a reply, if anything was.
    async fn ask(
        &self,
        card: &ModelCard,
        (file, text): (&File, &str),
        shrink: usize,
        roll: &mut Roll,
    ) -> Result<Option<String>, InferenceError> {
        let (stage, (budget, max_reply_tokens)) = (&self.config.model, self.config.model.room(card));
        let room = (budget.saturating_mul(3) / shrink).saturating_sub(INSTRUCTIONS.len());
        let Some(own) = parts(&file.path, text, room) else {
            return Ok(Some("a line is longer than a prompt may be".to_owned()));
        };
        for mut text in own {
            let mut shown = vec![file.path.clone()];
            for path in &file.beside {
                if let Some([whole]) =
                    self.shown(path).ok().and_then(|it| parts(path, &it, room - text.len())).as_deref()
                {
                    text += whole;
                    shown.push(path.clone());
                }
            }
            let system = INSTRUCTIONS.to_owned();
            let messages = vec![Message::User { text }];
            let prompt =
                Prompt { system, messages, tools: Vec::new(), max_reply_tokens, temperature: stage.temperature };
            let reply = self.router.ask(&card.id, &prompt, stage.timeout).await?;
            roll.tokens += reply.tokens_with(&prompt);
            match answer::read(&reply.text, &shown) {
                _ if reply.is_truncated => return Ok(Some(stage.cut_off("gate", card))),
                None => return Ok(Some("the reply was not the JSON that was asked for".to_owned())),
                Some(answer) => roll.answers.push(answer),
            }
        }
        Ok(None)
    }
}
