//! What splitting a change into commits takes, whichever the lockfile.

use codegenie_plan::Graph;
use codegenie_ports::CommitStep;
use codegenie_types::{Files, PackageName};
use serde_json::Value;

/// The commits that come of `advance`, which moves one more package. A family that it cannot move joins the next.
pub(crate) fn sequence(
    families: &[Vec<PackageName>],
    last: (Files, Graph),
    mut advance: impl FnMut(&PackageName) -> Option<(Files, Graph)>,
) -> Vec<CommitStep> {
    let mut commits = Vec::<CommitStep>::new();
    let mut waiting = Vec::new();
    let mut last = Some(last);
    for (number, family) in (1..).zip(families) {
        waiting.extend(family.iter().cloned());
        let moved = if number == families.len() { last.take() } else { family.iter().fold(None, |_, it| advance(it)) };
        match (moved, commits.last_mut()) {
            (Some((files, _)), Some(previous)) if files == previous.files => previous.packages.append(&mut waiting),
            (Some((files, graph)), _) if !files.is_empty() => {
                commits.push(CommitStep { packages: std::mem::take(&mut waiting), files, graph });
            }
            _ => {}
        }
    }
    commits
}

/// Each string that is new or different in `after`, with the keys that lead to it.
pub(crate) fn differences<'a>(before: &'a Value, after: &'a Value) -> Vec<(Vec<String>, &'a str)> {
    let mut found = Vec::new();
    let mut pending = vec![(Vec::new(), before, after)];
    while let Some((field, old, new)) = pending.pop() {
        match new {
            _ if old == new => {}
            Value::String(spec) => found.push((field, spec.as_str())),
            Value::Object(members) => pending.extend(
                members.iter().map(|(key, new)| ([&field[..], std::slice::from_ref(key)].concat(), &old[key], new)),
            ),
            _ => {}
        }
    }
    found
}
