//! Who provides a peer, where the lockfile does not say.

use std::collections::{HashMap, HashSet, VecDeque};

use codegenie_plan::Origin;

use super::Entry;

/// Gives each peer of an entry that `is_open` what the nearest dependent has under that name, or else what one of the
/// project's folders has.
pub(crate) fn provide_peers(entries: &mut [Entry], is_open: fn(&Entry) -> bool) {
    /// Far beyond any real chain of packages that hand a peer on.
    const MAX_ASKED: usize = 200;
    let mut dependents = HashMap::<&str, Vec<&Entry>>::new();
    for entry in &*entries {
        entry
            .needs
            .iter()
            .filter_map(|it| it.target.as_deref())
            .for_each(|key| dependents.entry(key).or_default().push(entry));
    }
    let has =
        |entry: &Entry, name: &str| entry.needs.iter().find(|it| it.name == name && !it.kind.is_peer())?.target.clone();
    let projects = entries.iter().filter(|it| matches!(it.origin, Origin::Project { .. }));
    let directs: HashMap<_, _> =
        projects.rev().flat_map(|it| &it.needs).filter_map(|it| Some((&*it.name, it.target.as_ref()?))).collect();
    let provider = |entry: &Entry, name: &str| {
        let mut pending = VecDeque::from([entry]);
        let mut asked = HashSet::new();
        while let Some(next) = pending.pop_front().filter(|_| asked.len() < MAX_ASKED) {
            if let Some(target) =
                has(next, name).or_else(|| next.pin().filter(|it| it.name.as_str() == name).map(|_| next.key.clone()))
            {
                return Some(target);
            }
            let above = dependents.get(&*next.key).into_iter().flatten().take(MAX_ASKED);
            pending.extend(above.filter(|it| asked.insert(&it.key)));
        }
        directs.get(name).map(|key| (*key).clone())
    };
    let peers = entries
        .iter()
        .filter(|it| is_open(it))
        .flat_map(|entry| entry.needs.iter().filter(|it| it.kind.is_peer()).map(move |it| (entry, it)));
    let providers: Vec<_> = peers.map(|(entry, need)| provider(entry, &need.name)).collect();
    for (need, provider) in entries
        .iter_mut()
        .filter(|it| is_open(it))
        .flat_map(|it| &mut it.needs)
        .filter(|it| it.kind.is_peer())
        .zip(providers)
    {
        need.target = provider;
    }
}
