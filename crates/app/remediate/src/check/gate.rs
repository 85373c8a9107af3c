//! The `security_gate` signal: what edits to the source add to the gate's findings.

use std::sync::Arc;

use codegenie_ledger::{Event, Question};
use codegenie_ports::{Checkout, Review, SecurityGate, is_source};
use codegenie_types::{
    Concern, FailureReason, Files, GateFinding, GateReport, RepoPath, Result, RiskSignal, Signal, SignalKind,
    Unresolved, text,
};

use crate::candidate::transform::Transform;
use crate::record::journal::Journal;

/// `None` if the change leaves the source alone.
pub(crate) async fn screen(
    gate: &dyn SecurityGate,
    journal: &Journal,
    transform: &Transform,
) -> Result<Option<Signal>> {
    let edits = transform.edits_to_source();
    let is_other_source = |path: &RepoPath| matches!(path.name().rsplit_once('.'), Some((_, "py" | "rs")));
    let edited: Vec<_> = match transform.foreign() {
        Some(foreign) => foreign.changed.iter().filter(|it| is_source(it) || is_other_source(it)).cloned().collect(),
        None => edits.keys().cloned().collect(),
    };
    if edited.is_empty() {
        return Ok(None);
    }
    let (sources, others): (Vec<_>, Vec<_>) = edited.into_iter().partition(is_source);
    let progress = |activity: &str| journal.progress(activity);
    let review = |tree: &Arc<dyn Checkout>, changes| {
        let (files, removed) = sources.iter().cloned().partition(|path| tree.contains(path));
        gate.review(Review { tree: tree.clone(), changes, files, removed, is_change: true, progress: &progress })
    };
    let ask = async {
        let after = review(transform.checkout(), edits.clone()).await?;
        let before = if after.findings.is_empty() {
            None
        } else {
            Some(review(&transform.base().checkout, Files::new()).await?)
        };
        Ok((after, before))
    };
    let (after, before): (GateReport, Option<GateReport>) =
        journal.observe(Question::Gate, transform.digest(), ask).await?;

    let describe = |it: &Unresolved| format!("{}: {}", it.path, it.reason);
    let unread = others.iter().map(|path| format!("{path}: the gate cannot read this kind of file"));
    let unresolved: Vec<_> = after.unresolved.iter().map(describe).chain(unread).collect();
    let tokens = after.tokens_used + before.as_ref().map_or(0, |it| it.tokens_used);
    let legs: Vec<_> = after.legs.iter().map(|leg| leg.as_str()).collect();
    let detail = match unresolved.len() {
        0 => format!("the edits bring in no finding of the {}", legs.join(" or the ")),
        count => {
            format!("incomplete: no new finding, but {} could not be checked", text::counted(count, "thing", "things"))
        }
    };
    journal.emit(Event::GateChecked { transform: transform.digest(), unresolved, tokens })?;
    let is_gone = |path: &str| RepoPath::default().join(path).is_some_and(|it| !transform.checkout().contains(&it));
    Ok(Some(match introduced(after.findings, before.map(|it| it.findings).unwrap_or_default(), is_gone) {
        None => Signal::pass(SignalKind::SecurityGate, detail),
        Some(GateFinding { path, line, rule, message, .. }) => {
            let detail = format!("the edits bring in a finding ({rule}) at {path}:{line}: {message}");
            Signal::fail(SignalKind::SecurityGate, FailureReason::FindingIntroduced, detail)
        }
    }))
}

/// Lines move, and an edit may touch one that was flagged already. So each earlier finding accounts for one of its
/// file and rule: that with the same text, if there is one. Where its file `is_gone`, that text may be in any other.
fn introduced(
    mut after: Vec<GateFinding>,
    before: Vec<GateFinding>,
    is_gone: impl Fn(&str) -> bool,
) -> Option<GateFinding> {
    for earlier in before {
        let is_in_place =
            |it: &GateFinding| it.path == earlier.path || (is_gone(&earlier.path) && it.excerpt == earlier.excerpt);
        let alike = after.iter().enumerate().filter(|(_, it)| it.rule == earlier.rule && is_in_place(it));
        if let Some((at, _)) =
            alike.min_by_key(|(_, it)| (it.excerpt != earlier.excerpt, it.line.abs_diff(earlier.line)))
        {
            after.remove(at);
        }
    }
    after.into_iter().next()
}

pub(crate) fn incomplete(journal: &Journal, transform: &Transform) -> Option<Concern> {
    let (state, digest) = (journal.state(), transform.digest());
    let unresolved = state.past.iter().rev().find_map(|event| match event {
        Event::GateChecked { transform, unresolved, .. } if *transform == digest => Some(unresolved),
        _ => None,
    });
    Some(Concern::new(
        RiskSignal::IncompleteGate,
        format!("the security gate is incomplete ({})", unresolved?.first()?),
    ))
}
