//! Judges a change: the lockfile policy, the advisory signals, the scorer, its risk, and who must approve it.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod advisories;
mod approval;
mod policy;
mod risk;
mod score;

pub use advisories::{cve_delta, vuln_removed};
pub use approval::{Action, Clearance, decide};
pub use policy::lockfile_policy;
pub use risk::{assess, new_install_scripts, of_upgrades};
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
