use std::collections::{BTreeSet, HashSet};

use codegenie_plan::{Delta, Locked, Node, Origin, Pin};
use codegenie_types::{Digest, Ecosystem, FailureReason, PackageName, Signal, SignalKind, text};

use crate::listed;

/// Checks the structure of a lockfile change that was meant to move the packages in `moved`. That is `None` if somebody
/// else made it, since nothing says then what they meant.
pub fn lockfile_policy(delta: &Delta, moved: Option<&BTreeSet<PackageName>>) -> Signal {
    let old_nodes = || delta.before.nodes().map(|(_, node)| node);
    let known_hosts: HashSet<_> = old_nodes().filter_map(|node| node.locked()?.host()).collect();
    let known_entries: HashSet<_> = old_nodes().map(identity).collect();

    let needs_hash = |name: &PackageName| {
        let mut earlier = delta.before.copies(name).iter().filter_map(|id| delta.before[*id].locked());
        delta.before.rules().always_has_hashes
            || earlier.any(|it| it.integrity.is_some())
            || old_nodes().filter_map(Node::locked).all(|it| it.integrity.is_some())
    };

    // An entry that only changed its place is as good as it was.
    let arrivals = delta.after.nodes().map(|(_, node)| node).filter(|node| !known_entries.contains(&identity(node)));
    let sources = arrivals.filter_map(|node| match &node.origin {
        Origin::Registry(locked) => match locked.host() {
            Some(host) if !known_hosts.contains(host) => Some(format!("{node} comes from a new host, {host}")),
            _ => (locked.integrity.is_none() && !locked.sealed && needs_hash(&locked.pin.name))
                .then(|| format!("{node} has no integrity hash")),
        },
        Origin::Elsewhere { source, .. } => Some(format!("{node} comes from outside the registry, from {source}")),
        Origin::Project { .. } => None,
    });
    let traced = moved.map(|moved| delta.traced_to(moved));
    let unrelated = (delta.changed().iter().filter(|key| traced.as_ref().is_some_and(|it| !it.contains(*key))))
        .map(|key| format!("{key} changed for no reason that traces to the fix"));
    let broken = delta.broken_edges().map(|edge| format!("{}, and no longer gets it", delta.after.describe(edge)));

    let swapped = delta.after.nodes().filter(|_| moved.is_none()).filter_map(|(_, node)| substitution(delta, node));
    let mut violations = sources.chain(unrelated).chain(swapped).peekable();
    let reason =
        if violations.peek().is_some() { FailureReason::PolicyViolation } else { FailureReason::BrokenDependency };
    if let Some(detail) = listed(violations.chain(broken)) {
        return Signal::fail(SignalKind::LockfilePolicy, reason, detail);
    }
    let entries = text::counted(delta.changed().len(), "lock entry", "lock entries");
    let related = if moved.is_some() { " none unrelated," } else { "" };
    Signal::pass(SignalKind::LockfilePolicy, format!("{entries} changed,{related} from no new host"))
}

/// How an entry has been made to install something other than the release that it names, if it has.
fn substitution(delta: &Delta, node: &Node) -> Option<String> {
    let Locked { pin, integrity, address, .. } = node.locked()?;
    let earlier = delta.before.copies(&pin.name).iter().filter_map(|id| delta.before[*id].locked());
    let earlier: Vec<_> = earlier.filter(|it| it.pin == *pin).collect();
    // Of a Python release's many files, any may come first.
    let hashes =
        earlier.iter().filter_map(|it| it.integrity.as_deref()).filter(|_| delta.before.ecosystem != Ecosystem::PyPi);
    let notation =
        |hash: &'_ str| hash.split_once(['-', '/']).map_or(hash.len().to_string(), |(kind, _)| kind.to_owned());
    let comparable: Vec<_> = hashes.filter(|it| integrity.as_deref().map(notation) == Some(notation(it))).collect();
    if !comparable.is_empty() && !comparable.contains(&integrity.as_deref()?) {
        return Some(format!("{node} has another hash than it had"));
    }
    let address = address.as_ref().filter(|_| earlier.iter().all(|it| it.address != *address))?;
    (!may_be_tarball_of(pin, address)).then(|| format!("{node} comes from the address of another release"))
}

/// An address of the usual form, `…/NAME/-/NAME-VERSION.tgz`, says what it leads to.
fn may_be_tarball_of(pin: &Pin, address: &str) -> bool {
    let address = address.replace("%2f", "/").replace("%2F", "/").replace("%40", "@");
    let Some((folder, file)) = address.split(['?', '#']).next().and_then(|path| path.rsplit_once("/-/")) else {
        return true;
    };
    let above = folder.strip_suffix(pin.name.as_str()).and_then(|rest| rest.strip_suffix('/'));
    let is_its_folder = above.is_some_and(|above| above.rsplit('/').next().is_none_or(|it| !it.starts_with('@')));
    is_its_folder
        && !file.contains("..")
        && file.strip_suffix(".tgz").is_none_or(|it| it.ends_with(&format!("-{}", pin.version)))
}

/// In some lockfiles an entry's fingerprint is only its name and version.
fn identity(node: &Node) -> (Digest, Option<&str>, bool) {
    let source = match &node.origin {
        Origin::Registry(locked) => locked.host(),
        Origin::Elsewhere { source, .. } => Some(source.as_str()),
        Origin::Project { .. } => None,
    };
    (node.fingerprint, source, node.locked().is_some_and(|it| it.integrity.is_some()))
}

#[cfg(test)]
mod tests {
    use codegenie_plan::{Edge, EdgeKind, Graph, NodeId};
    use codegenie_types::Range;

    use super::*;

    fn package(name: &str, version: &str, host: &str, has_integrity: bool) -> Node {
        let pin = Pin { name: name.parse().unwrap(), version: version.parse().unwrap() };
        let origin = Origin::Registry(Locked {
            pin,
            integrity: has_integrity.then(|| "sha512-AA==".into()),
            has_install_script: false,
            address: Some(format!("https://{host}/")),
            sealed: false,
        });
        Node { key: name.into(), origin, min_runtime: None, fingerprint: Digest::of([name, version, host]) }
    }

    /// A project with the dependency `a` and the optional dependency `b`, both `^1.0.0`.
    fn graph(a: Node, b: Option<Node>) -> Graph {
        let origin = Origin::Project { name: "app".into() };
        let root = Node { key: String::new(), origin, min_runtime: None, fingerprint: Digest::ZERO };
        let edge = |name: &str, to, kind| Edge {
            from: Graph::ROOT,
            to,
            name: name.into(),
            kind,
            range: Some(Range::npm("^1.0.0")),
            sites: vec![],
        };
        let edges = vec![
            edge("a", Some(NodeId(1)), EdgeKind::Regular),
            edge("b", b.as_ref().map(|_| NodeId(2)), EdgeKind::Optional),
        ];
        Graph::new(Ecosystem::Npm, [root, a].into_iter().chain(b).collect(), edges)
    }

    #[test]
    fn somebody_elses_change_may_move_anything_and_swap_nothing() {
        let entry = |version, hash: &str, address: &str| {
            let mut node = package("a", version, "corp.example", true);
            let Origin::Registry(locked) = &mut node.origin else { unreachable!() };
            (locked.integrity, locked.address) = (Some(hash.into()), Some(format!("https://corp.example/{address}")));
            graph(node, None)
        };
        let before = entry("1.0.0", "sha512-A", "a/-/a-1.0.0.tgz");
        let passes = |after| lockfile_policy(&Delta::between(&before, &after), None).passed();
        assert!(
            passes(entry("1.0.0", "sha1-B", "npm/a/-/a-1.0.0.tgz#B")) && passes(entry("1.0.1", "sha512-B", "files/7"))
        );
        assert!(!passes(entry("1.0.0", "sha512-B", "a/-/a-1.0.0.tgz")));
        for address in ["b/-/b-1.0.1.tgz", "a/-/a-1.0.0.tgz", "@b/a/-/a-1.0.1.tgz", "a/-/../../b/b-1.0.1.tgz"] {
            assert!(!passes(entry("1.0.1", "sha512-B", address)), "{address}");
        }
    }

    #[test]
    fn names_each_kind_of_violation() {
        let good = |name, version| package(name, version, "corp.example", true);
        let before = graph(good("a", "1.0.0"), Some(good("b", "1.0.0")));
        let judge =
            |a, b| lockfile_policy(&Delta::between(&before, &graph(a, b)), Some(&["a".parse().unwrap()].into()));
        let b = || Some(good("b", "1.0.0"));

        assert!(judge(good("a", "1.0.1"), b()).passed());
        for (signal, expected) in [
            (judge(package("a", "1.0.1", "corp.example", false), b()), "a@1.0.1 has no integrity hash"),
            (judge(package("a", "1.0.1", "mirror.example", true), b()), "a new host, mirror.example"),
            (judge(good("a", "1.0.1"), Some(good("b", "1.1.0"))), "b changed for no reason"),
            (judge(good("a", "1.0.1"), None), "app requires b ^1.0.0, and no longer gets it"),
            (judge(good("a", "2.0.0"), b()), "app requires a ^1.0.0, and no longer gets it"),
        ] {
            assert!(!signal.passed() && signal.detail.contains(expected), "{signal:?}");
        }
    }
}
