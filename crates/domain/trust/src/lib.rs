//! Judges a change: the lockfile policy, the advisory signals, and the scorer.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod advisories;
mod policy;
mod score;

pub use advisories::{cve_delta, vuln_removed};
pub use policy::lockfile_policy;
pub use score::{Passed, TrustOutcome};

/// The first few items, and how many more there are.
fn listed(items: impl IntoIterator<Item = String>) -> Option<String> {
    const SHOWN: usize = 5;
    let mut items: Vec<_> = items.into_iter().collect();
    items.dedup();
    if items.len() > SHOWN {
        let more = items.drain(SHOWN..).count();
        items.push(format!("and {more} more"));
    }
    (!items.is_empty()).then(|| items.join("; "))
}
