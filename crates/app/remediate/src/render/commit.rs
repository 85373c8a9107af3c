use std::collections::BTreeSet;

use codegenie_trust::Passed;
use codegenie_types::{Confidence, text};

use crate::Transform;

/// It quotes no advisory and no package's own words: hosts act on `[skip ci]` and `fixes #1` wherever they stand.
pub(crate) fn commit_message(transform: &Transform, passed: &Passed) -> String {
    let changes = transform.changes();
    let packages: BTreeSet<_> = changes.iter().map(|change| change.package.as_str()).collect();
    let subject = format!("Fix {} in {}", transform.bundle().requested, Vec::from_iter(packages).join(", "));
    let edits: BTreeSet<_> =
        changes.iter().flat_map(|change| &change.edits).map(|edit| format!("- {}", inert(edit))).collect();
    let (fixed, others) = transform.fixed();
    let ids: BTreeSet<_> =
        fixed.iter().chain(&others).map(|fixed| format!("- {} in {}", fixed.id, fixed.package)).collect();
    let checked = match passed.outcome().confidence() {
        Confidence::High => "In a sandbox, a clean install succeeded and the tests passed.",
        _ => "In a sandbox, a clean install succeeded. No tests ran.",
    };
    let list = |lines: BTreeSet<String>| Vec::from_iter(lines).join("\n");
    format!("{subject}\n\n{}\n\nRemoves:\n{}\n\n{checked}\n", list(edits), list(ids))
}

/// A repository's paths and ranges are its own text too.
fn inert(text: &str) -> String {
    text::one_line(text).replace(['[', ']', '#'], "_")
}
