//! Hands a repair to a coding agent, and holds its diff to the rules that a model's tools keep to.

use codegenie_ledger::{Event, Question};
use codegenie_ports::{Alteration, Alterations, Assignment, Breakage, ModelCard, RepairHost, Shift, TestResult};
use codegenie_types::text::code_span;
use codegenie_types::{CheckPlan, Error, Receipt, RepoPath, Result, Tool, text};
use serde::{Deserialize, Serialize};

use crate::dialogue::{Dialogue, Halting};
use crate::language::Protection;
use crate::workspace::{Denial, Workspace};
use crate::{brief, pattern, task, try_observe};

/// A run of the project's commands may leave any number.
const MAX_RECEIPTS: usize = 50;

/// The evidence of one shift.
#[derive(Serialize, Deserialize)]
struct Record {
    model: String,
    task: String,
    shift: Shift,
    alterations: Alterations,
}

/// One attempt by the agent at the front of the `dialogue`'s models, which it leaves if it can do no more. Returns what
/// was amiss, if anything was.
pub(crate) async fn attempt(
    dialogue: &mut Dialogue<'_>,
    card: &ModelCard,
    workspace: &mut Workspace<'_>,
    plan: &CheckPlan,
    task: String,
) -> Halting<Option<String>> {
    let Dialogue { router, host, config, tokens_used, .. } = *dialogue;
    let (edits, withheld) = (workspace.edits.clone(), workspace.withheld(plan)?);
    let work = async {
        host.progress(&format!("{card} is working on a repair in the jail"));
        let tokens = config.max_tokens.saturating_sub(tokens_used);
        let (shift, alterations) = match router.agent(&card.id) {
            Ok(agent) => {
                host.employ(agent, Assignment { task: &task, edits: &edits, withheld: &withheld, tokens }).await?
            }
            Err(why) => (Shift { fault: Some(why), ..Shift::default() }, Alterations::new()),
        };
        Ok(Record { model: card.to_string(), task, shift, alterations })
    };
    let Record { model, shift, alterations, .. } = try_observe(host, Question::Shift, work).await?;
    dialogue.tokens_used += shift.tokens.saturating_sub(shift.cached_tokens);
    host.emit(Event::ModelAnswered { model: model.clone(), tokens: shift.tokens, cached: shift.cached_tokens })?;

    let Taken { refused, left_out } = take(workspace, &alterations, host)?;
    if let Some(why) = refused {
        workspace.edits.clear();
        dialogue.models.clear();
        let message = format!("{model} broke a rule, so none of its edits is used: {why}");
        return Ok(Err(Error::new("repair.forbidden_edit", message)));
    } else if shift.is_over_budget {
        dialogue.models.clear();
        let message = format!("{model} reached the limit of {} tokens", config.max_tokens);
        return Ok(Err(Error::new("repair.budget_spent", message).with_hint("raise stages.repair.max_tokens")));
    }
    match shift.fault {
        Some(detail) if workspace.edits == edits => {
            dialogue.models.pop_front();
            let error = Error::new("model.provider_unavailable", format!("{model}: {detail}"));
            host.emit(Event::ProviderUnavailable { model, detail }).map(|()| Err(error))
        }
        _ if !left_out.is_empty() => Ok(Ok(Some(format!("{} was left out", text::some_of(&left_out))))),
        _ if workspace.edits == edits => {
            Ok(Ok(Some(format!("it ended with: {}", text::one_line(&text::last_lines(&shift.output, 2))))))
        }
        fault => Ok(Ok(fault)),
    }
}

/// All that an agent is told.
pub(crate) fn task(workspace: &Workspace, breakage: &Breakage, failure: &TestResult, setback: Option<&str>) -> String {
    let Breakage { package, from, to, plan, .. } = breakage;
    let commands: Vec<_> = plan.build_command.iter().chain(&plan.test_command).map(|line| code_span(line)).collect();
    let setback = setback.map(|why| format!("\n\nAn earlier attempt failed: {why}. Its edits are still in place."));
    format!(
        "# Adapt the project to {package} {to}\n\n{package} was upgraded from {from} to {to} in this folder, and is installed. {}\n\n\
         Edit only source files that exist, and add or delete none. If you change a test, a manifest, a lockfile, a tool's \
         configuration or anything outside this folder, all of your work is thrown away. There is no network, and nobody to \
         ask. Check your work with {}.{}\n\n{}",
        task::RULES.replace('\n', " "),
        commands.join(" and "),
        setback.unwrap_or_default(),
        brief::brief(workspace, breakage, failure),
    )
}

#[derive(Default)]
struct Taken<'a> {
    /// The first thing that was against the rules.
    refused: Option<String>,
    /// The files that do no harm, and are no part of a repair.
    left_out: Vec<&'a str>,
}

/// Lays the alterations over the workspace, and leaves a receipt for each.
fn take<'a>(workspace: &mut Workspace, alterations: &'a Alterations, host: &dyn RepairHost) -> Result<Taken<'a>> {
    let (mut taken, mut receipts) = (Taken::default(), Vec::new());
    for (file, alteration) in alterations {
        let (exit_code, detail) = match apply(workspace, file, alteration) {
            Ok(()) => (0, format!("Edited {file}")),
            Err(Denial::Failed(why)) => {
                taken.left_out.push(file.as_str());
                (1, format!("Left out: {why}"))
            }
            Err(Denial::Refused(why)) => (Receipt::REFUSED, format!("Refused: {}", taken.refused.insert(why))),
        };
        let paths = workspace.path_of(file).filter(|_| exit_code == 0).map(str::to_owned);
        receipts.push(Receipt::new(Tool::EditFile.to_string(), exit_code, Vec::from_iter(paths), detail));
    }
    receipts.sort_by_key(|receipt| receipt.exit_code == 1);
    receipts.into_iter().take(MAX_RECEIPTS).try_for_each(|receipt| host.emit(Event::ToolCalled(receipt)))?;
    Ok(taken)
}

/// An agent is asked to run the build, which may write over what is committed.
fn is_built(path: &str) -> bool {
    pattern!(r"(^|/)(dist|out|build)/|\.(map|tsbuildinfo)$").is_match(path)
        && !pattern!(r"(^|/)(src|tests?)/").is_match(path)
}

fn apply(workspace: &mut Workspace, file: &RepoPath, alteration: &Alteration) -> Result<(), Denial> {
    let refused = |why: &str| Err(Denial::Refused(format!("{file} {why}")));
    let Some(path) = workspace.path_of(file) else { return refused("is outside the project") };
    let protection = workspace.protection(path);
    match alteration {
        _ if is_built(path) && *alteration != Alteration::Leaking => {
            Err(Denial::Failed(format!("{file} is a build's product")))
        }
        Alteration::Added => Err(Denial::Failed(format!("{file} is new"))),
        Alteration::Edited(_)
            if protection == Some(Protection::NotSource) && pattern!(r"(?i)\.(md|rst)$").is_match(path) =>
        {
            Err(Denial::Failed(format!("{file} is not source")))
        }
        Alteration::Edited(text) => workspace.rewrite(path, text),
        Alteration::Removed => refused("was deleted"),
        Alteration::Unreadable => refused("is not UTF-8 text of at most 1 MiB"),
        Alteration::Leaking => refused("has the agent's key in it"),
    }
}
