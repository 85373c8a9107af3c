//! Which upgrades must share a commit.

use std::collections::BTreeSet;

use codegenie_types::PackageName;

/// Joins the `families` whose `entries` overlap. One that has nothing `changed` among them joins the group before it.
pub fn commit_groups<T: Ord + Clone>(
    families: &[Vec<PackageName>],
    changed: &BTreeSet<T>,
    entries: impl Fn(&[PackageName]) -> BTreeSet<T>,
) -> Vec<(Vec<PackageName>, BTreeSet<T>)> {
    let mut groups = Vec::<(Vec<PackageName>, BTreeSet<T>)>::new();
    for family in families {
        let mut own = (family.clone(), entries(family));
        let last = groups.len().checked_sub(1).filter(|_| own.1.is_disjoint(changed));
        let joined: Vec<_> =
            (0..groups.len()).filter(|at| Some(*at) == last || !groups[*at].1.is_disjoint(&own.1)).collect();
        for (packages, names) in joined.iter().rev().map(|at| groups.remove(*at)) {
            own = ([packages, own.0].concat(), &names | &own.1);
        }
        groups.insert(joined.first().copied().unwrap_or(groups.len()), own);
    }
    groups
}
