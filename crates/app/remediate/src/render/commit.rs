use std::collections::BTreeSet;

use codegenie_plan::{Scan, Upgrade};
use codegenie_trust::Passed;
use codegenie_types::{AdvisoryId, Confidence, text};

/// `only` is the advisory and its findings, in a run about one. `passed` is the verdict, if this very tree has one.
///
/// It quotes no advisory and no package's own words: hosts act on `[skip ci]` and `fixes #1` wherever they stand.
pub(crate) fn commit_message(
    only: Option<(&AdvisoryId, &Scan)>,
    upgrades: &[&Upgrade],
    removed: &Scan,
    passed: Option<&Passed>,
) -> String {
    let subject = match (only, upgrades) {
        (Some((id, targets)), _) => {
            format!("Fix {id} in {}", joined(targets.exposures().iter().map(|it| it.pin.name.to_string()), ", "))
        }
        (None, [one]) if one.pins().next().is_some() => {
            format!("Upgrade {} to {}", one.package, joined(one.pins().map(|pin| pin.version.to_string()), " and "))
        }
        (None, _) => format!("Upgrade {}", joined(upgrades.iter().map(|upgrade| upgrade.package.to_string()), ", ")),
    };
    let edits = upgrades.iter().flat_map(|upgrade| upgrade.edits.describe()).map(|edit| format!("- {}", inert(&edit)));
    let removes = joined(removed.exposures().iter().map(|it| format!("- {} in {}", it.advisory.id, it.pin.name)), "\n");
    let removes = if removed.is_empty() {
        "A step towards a fix that takes more than one package.".to_owned()
    } else {
        format!("Removes:\n{removes}")
    };
    let checked = match passed.map(|passed| passed.outcome().confidence()) {
        Some(Confidence::High) => "In a sandbox, a clean install succeeded and the tests passed.",
        Some(_) => "In a sandbox, a clean install succeeded. No tests ran.",
        None => "Checked only as part of the whole branch.",
    };
    format!("{subject}\n\n{}\n\n{removes}\n\n{checked}\n", joined(edits, "\n"))
}

fn joined(items: impl Iterator<Item = String>, separator: &str) -> String {
    Vec::from_iter(items.collect::<BTreeSet<_>>()).join(separator)
}

/// A repository's paths and ranges are its own text too.
fn inert(text: &str) -> String {
    text::one_line(text).replace(['[', ']', '#'], "_")
}
