//! Packs three layers into a prompt of one message, which then only grows. It is pure.

use codegenie_ports::{Message, Prompt, estimate_tokens};
use codegenie_types::Error;

use crate::excerpt::excerpt;

/// An excerpt that is smaller than this shows too little to be worth its heading.
const SMALLEST_EXCERPT: usize = 200;

pub(crate) struct Layers<'a> {
    /// L0: a prompt with the instructions and the tools, and no message yet.
    pub frame: Prompt,
    /// L0: the upgrade and its failure.
    pub task: &'a str,
    /// L0: what is asked for. It comes after the sources, since a model goes on from what it read last.
    pub request: &'a str,
    /// L1, the oldest first. They are told as text: an API that signs a model's reasoning takes its calls back only with
    /// that reasoning, and the reasoning only after the prompt that it answered.
    pub turns: &'a [Turn],
    pub keep_last: usize,
    /// L2, the most relevant first.
    pub sources: &'a [Source],
}

/// A reply and what came of it. They go together, since no API takes a call without its result.
pub(crate) type Turn = Vec<Message>;

#[derive(Debug, Clone)]
pub(crate) struct Source {
    pub title: String,
    pub text: String,
    /// The lines to keep if not all fit.
    pub focus: Vec<usize>,
}

#[derive(Debug)]
pub(crate) struct Packed {
    pub prompt: Prompt,
    pub turns: usize,
    pub sources: Vec<String>,
}

impl Packed {
    /// The same prompt with the turn that answered it, if that fits.
    pub(crate) fn continued(mut self, turn: &Turn, budget: usize) -> Option<Self> {
        self.prompt.messages.extend_from_slice(turn);
        self.turns += 1;
        (estimate_tokens(self.prompt.size()) <= budget).then_some(self)
    }
}

/// L0 alone is over the budget. Both are in tokens.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct TooLarge {
    pub needed: usize,
    pub budget: usize,
}

impl From<TooLarge> for Error {
    fn from(TooLarge { needed, budget }: TooLarge) -> Self {
        let message = format!("the instructions and the failure alone take about {needed} tokens, of {budget}");
        Self::new("context.too_large", message)
            .with_hint("raise stages.repair.token_budget, or use a model with more context_tokens")
    }
}

/// A prompt with tools keeps a third of what L0 leaves free, to grow into. L1 and L2 each get half of the rest, and
/// whatever the other does not need.
pub(crate) fn pack(
    Layers { frame, task, request, turns, keep_last, sources }: Layers,
    budget: usize,
) -> Result<Packed, TooLarge> {
    let mut opening = task.to_owned();
    let fixed = frame.size() + Message::User { text: opening.clone() + request }.size();
    let room =
        budget.saturating_mul(3).checked_sub(fixed).ok_or(TooLarge { needed: estimate_tokens(fixed), budget })?;
    let room = if frame.tools.is_empty() { room } else { room - room / 3 };

    let wanted: usize = sources.iter().map(|source| section(&source.title, &source.text, &source.text).len()).sum();
    let share = (room / 2).max(room.saturating_sub(wanted));
    let mut kept = Vec::new();
    let mut used = 0;
    for turn in turns.iter().rev().take(keep_last) {
        // Without the results of its last calls, a model would only make them again.
        let (told, limit) = if kept.is_empty() { (told(turn, share), room) } else { (told(turn, usize::MAX), share) };
        if used + told.len() > limit {
            break;
        }
        used += told.len();
        kept.push(told);
    }

    let mut left = room - used;
    let mut titles = Vec::new();
    for (rank, source) in sources.iter().enumerate() {
        // One large file must leave something for the rest.
        let rest: usize = sources[rank + 1..].iter().map(|it| it.text.len()).sum();
        let space = (left - rest.min(left / 3)).saturating_sub(section(&source.title, &source.text, "").len());
        let text = excerpt(&source.text, &source.focus, space);
        if text.len() >= SMALLEST_EXCERPT.min(source.text.len()).max(1) {
            let section = section(&source.title, &source.text, &text);
            left -= section.len();
            opening += &section;
            titles.push(source.title.clone());
        }
    }
    let turns = kept.len();
    opening.extend(kept.into_iter().rev());
    let messages = vec![Message::User { text: opening + request }];
    Ok(Packed { prompt: Prompt { messages, ..frame }, turns, sources: titles })
}

/// An excerpt, in a fence that nothing in the whole can close.
fn section(title: &str, whole: &str, excerpt: &str) -> String {
    let fence = "`".repeat(whole.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("\n\n## {title}\n{fence}\n{}\n{fence}", excerpt.trim_end())
}

/// The turn as text, with its longest parts cut so that it fits if it can.
fn told(turn: &Turn, room: usize) -> String {
    let parts: Vec<_> = turn.iter().flat_map(parts).filter(|(_, text)| !text.trim().is_empty()).collect();
    let mut left = room.saturating_sub(parts.iter().map(|(title, text)| section(title, text, "").len()).sum());
    let mut sections = vec![String::new(); parts.len()];
    let mut by_size: Vec<_> = parts.iter().zip(&mut sections).collect();
    by_size.sort_by_key(|((_, text), _)| text.len());
    for (others, ((title, text), place)) in (1..=by_size.len()).rev().zip(by_size) {
        let excerpt = excerpt(text, &[], (left / others).max(SMALLEST_EXCERPT));
        left = left.saturating_sub(excerpt.len());
        *place = section(title, text, &excerpt);
    }
    sections.concat()
}

/// Each with its title.
fn parts(message: &Message) -> Vec<(String, &str)> {
    match message {
        Message::Assistant { text, calls, .. } => {
            let calls = calls.iter().map(|it| (format!("Earlier, you called {} ({})", it.name, it.id), &*it.arguments));
            [("Earlier, you wrote".to_owned(), &**text)].into_iter().chain(calls).collect()
        }
        Message::Tool { call_id, text, .. } => vec![(format!("The result of {call_id}"), text)],
        Message::User { text } => vec![("What came of that".to_owned(), text)],
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn turn(number: usize, lines: usize) -> Turn {
        let result = Message::Tool { call_id: "1".into(), text: "a result\n".repeat(lines), is_error: false };
        vec![Message::Assistant { text: format!("turn {number}."), calls: Vec::new(), verbatim: None }, result]
    }

    fn source(number: usize, lines: usize) -> Source {
        Source { title: number.to_string(), text: "a line of ```code\n".repeat(lines), focus: vec![lines / 2] }
    }

    fn packed(task: &str, turns: &[Turn], sources: &[Source], budget: usize) -> Result<Packed, TooLarge> {
        let frame = Prompt { system: "Be careful.".into(), ..Prompt::default() };
        pack(Layers { frame, task, request: "", turns, keep_last: 10, sources }, budget)
    }

    #[test]
    fn l0_is_never_cut() {
        let task = "x".repeat(265);
        assert_eq!(packed(&task, &[], &[], 99).unwrap_err(), TooLarge { needed: 100, budget: 99 });
        let prompt = packed(&task, &[turn(0, 1)], &[source(0, 1)], 100).unwrap().prompt;
        assert_eq!(prompt.messages, [Message::User { text: task }]);
    }

    #[test]
    fn sources_go_by_rank_and_a_large_result_is_cut_to_fit() {
        let sources: Vec<_> = (0..9).map(|number| source(number, 400)).collect();
        let packed = packed("", &[turn(0, 9000)], &sources, 1000).unwrap();
        assert_eq!((packed.turns, packed.sources), (1, vec!["0".to_owned(), "1".to_owned()]));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_budget_holds_and_the_oldest_turns_go_first(
            turns in prop::collection::vec(0..80_usize, 0..16),
            sources in prop::collection::vec(0..200_usize, 0..6),
            budget in 20..4000_usize,
        ) {
            let turns: Vec<_> = turns.into_iter().enumerate().map(|(number, lines)| turn(number, lines)).collect();
            let sources: Vec<_> = sources.into_iter().enumerate().map(|(number, lines)| source(number, lines)).collect();
            let Packed { prompt, turns: kept, .. } = packed("the task", &turns, &sources, budget).unwrap();
            prop_assert!(estimate_tokens(prompt.size()) <= budget && kept <= 10);
            let [Message::User { text }] = &*prompt.messages else { panic!("{prompt:?}") };
            let told: Vec<_> = text.lines().filter(|line| line.starts_with("turn ")).collect();
            let newest: Vec<_> = (turns.len() - kept..turns.len()).map(|number| format!("turn {number}.")).collect();
            prop_assert_eq!(told, newest);
        }
    }
}
