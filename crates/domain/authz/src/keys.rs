//! The values that a request chose, and which of them belong together.

use std::ops::{BitOr, BitOrAssign};

use crate::ir::Name;

/// A set of values that the request chose. Each stands for the records that were found by it, too.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Keys(u128);

impl Keys {
    pub(crate) const NONE: Self = Self(0);

    pub(crate) fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub(crate) fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(crate) fn are_several(self) -> bool {
        self.0.count_ones() > 1
    }
}

impl BitOr for Keys {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Keys {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl FromIterator<Self> for Keys {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        all.into_iter().fold(Self::NONE, BitOr::bitor)
    }
}

/// The keys of one handler.
#[derive(Default)]
pub(crate) struct Inputs {
    /// Such as `params.id`.
    names: Vec<Name>,
    links: Vec<Keys>,
}

impl Inputs {
    /// Past 128 of them, the rest share the last one.
    pub(crate) fn key(&mut self, name: &Name) -> Keys {
        let number = self.names.iter().position(|known| known == name).unwrap_or_else(|| {
            self.names.extend((self.names.len() < 128).then(|| name.clone()));
            self.names.len() - 1
        });
        Keys(1 << number)
    }

    fn all(&self) -> impl Iterator<Item = (Keys, &Name)> {
        self.names.iter().enumerate().map(|(number, name)| (Keys(1 << number), name))
    }

    pub(crate) fn names(&self, keys: Keys) -> impl Iterator<Item = &Name> {
        self.all().filter(move |(key, _)| key.meets(keys)).map(|(_, name)| name)
    }

    /// One value may be any of them, so a check of one covers the others.
    pub(crate) fn link(&mut self, keys: Keys) {
        self.links.extend((keys.are_several() && !self.links.contains(&keys)).then_some(keys));
    }

    /// With those that they are linked or tied to, are part of, or hold.
    pub(crate) fn with_related(&self, keys: Keys, ties: &[Keys]) -> Keys {
        let wholes = self.those(keys, holds);
        let mut linked = keys;
        let links = || self.links.iter().chain(ties);
        while let Some(link) = links().find(|link| link.meets(linked | wholes) && (**link | linked) != linked) {
            linked |= *link;
        }
        linked | self.those(linked, |other, own| holds(other, own) || holds(own, other))
    }

    /// The keys whose name stands in `relation` to that of one of these.
    fn those(&self, keys: Keys, relation: impl Fn(&str, &str) -> bool) -> Keys {
        self.all().filter(|(_, other)| self.names(keys).any(|own| relation(other, own))).map(|(key, _)| key).collect()
    }
}

fn holds(whole: &str, part: &str) -> bool {
    part.strip_prefix(whole).is_some_and(|rest| rest.starts_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_related_to_its_whole_and_its_links_but_not_to_its_neighbours() {
        let mut inputs = Inputs::default();
        let [body, id, idle, team, org] =
            ["body", "body.id", "body.idle", "params.team", "params.org"].map(|name| inputs.key(&name.into()));
        assert_eq!(inputs.with_related(id, &[]), body | id);
        assert_eq!(inputs.with_related(body, &[]), body | id | idle);
        inputs.link(team | org);
        assert_eq!(inputs.with_related(org, &[id | team]), body | id | team | org);
    }

    #[test]
    fn too_many_keys_share_one() {
        let mut inputs = Inputs::default();
        let keys: Vec<_> = (0..200).map(|number| inputs.key(&number.to_string().into())).collect();
        assert!(!keys[0].meets(keys[127]) && keys[127] == keys[199]);
    }
}
