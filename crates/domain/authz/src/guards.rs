//! What guards an access, once its handler has been run.

use codegenie_types::Unresolved;

use crate::Place;
use crate::access::{Access, Verb};
use crate::keys::Keys;
use crate::machine::{Doubt, Machine};
use crate::paths::{Fact, Facts};
use crate::value::{Change, Source};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Guard {
    /// The actor was checked against the record here.
    Is(Place),
    /// The actor was only shown not to be a party.
    IsNot(Place),
    /// A secret lets it through, or something that cannot be seen may guard it.
    Waived,
    None,
}

impl Machine<'_> {
    /// With those whose check would cover them at an access.
    pub(crate) fn related(&self, access: &Access, keys: Keys) -> Keys {
        let acted_on = self.heeded | self.enforced | access.paths.decided;
        let heeded = self.facts.iter().enumerate().filter(|(number, _)| acted_on >> number & 1 == 1);
        let ties = heeded.filter_map(|(_, fact)| if let Fact::Tie(keys) = fact { Some(*keys) } else { None });
        self.inputs.with_related(keys, &ties.collect::<Vec<_>>())
    }

    /// How `keys` are guarded at an access.
    pub(crate) fn guard(&self, access: &Access, keys: Keys) -> Guard {
        let related = self.related(access, keys);
        let may_guard = |doubt: &Doubt| doubt.keys.is_empty() || doubt.keys.meets(related);
        let doubts = self.mask(|fact| matches!(fact, Fact::Doubt(it) if may_guard(&self.doubts[*it])));
        let is_doubtful = self.decided(access) & doubts != 0 || access.paths.all_have(doubts);
        let is_open_by_design =
            matches!(access.verb, Verb::Read | Verb::Send) && access.filter.iter().any(|it| it.2 == Change::Optional);
        match self.seen_guard(access, related) {
            Guard::None if is_doubtful || is_open_by_design => Guard::Waived,
            seen => seen,
        }
    }

    fn seen_guard(&self, access: &Access, related: Keys) -> Guard {
        let paths = &access.paths;
        let privileged = self.mask(|fact| *fact == Fact::Privileged);
        let is = self.mask(|fact| matches!(fact, Fact::Is(own, _) if own.meets(related)));
        let is_not = self.mask(|fact| matches!(fact, Fact::IsNot(own, _) if own.meets(related)));
        let certain = |facts: Facts| self.place(facts & paths.union()).filter(|_| paths.all_have(facts | privileged));
        let differs = certain(is_not);
        let others = self.mask(|fact| matches!(fact, Fact::Is(_, place) if Some(place) != differs.as_ref()));
        let checked =
            access.scope.clone().or_else(|| certain(is)).or_else(|| self.place(self.decided(access) & is & others));
        checked.map(Guard::Is).or(differs.map(Guard::IsNot)).unwrap_or(Guard::None)
    }

    /// Only an administrator, or someone with a shared secret, gets there.
    pub(crate) fn is_privileged(&self, access: &Access) -> bool {
        access.paths.all_have(self.mask(|fact| *fact == Fact::Privileged))
    }

    /// A record is read before it is checked, so for a read any check that the handler acts on counts.
    pub(crate) fn decided(&self, access: &Access) -> Facts {
        access.paths.decided | if access.verb == Verb::Read { self.heeded | self.enforced } else { 0 }
    }

    pub(crate) fn place(&self, facts: Facts) -> Option<Place> {
        match self.facts.get(facts.trailing_zeros() as usize)? {
            Fact::Is(_, place) | Fact::IsNot(_, place) => Some(place.clone()),
            _ => None,
        }
    }

    /// A doubt is listed if something hangs on it. What is merely injected is everywhere, and counts only where no
    /// other guard is in sight.
    pub(crate) fn unresolved(&self, number: usize, accesses: &[&Access]) -> Option<Unresolved> {
        let Doubt { place, callee, source, .. } = &self.doubts[number];
        let fact = self.mask(|fact| *fact == Fact::Doubt(number));
        let mut after =
            accesses.iter().filter(|it| it.verb != Verb::Read && (it.paths.union() | it.paths.decided) & fact != 0);
        let is_tested = self.tested & fact != 0;
        let (matters, why) = match source {
            Source::Missing(from) => {
                (is_tested || after.next().is_some(), format!("`{from}` could not be resolved or read"))
            }
            Source::Package(from) => (
                is_tested || after.next().is_some(),
                format!("it is given an identity, and is in the package `{from}`"),
            ),
            Source::Injected | Source::Builtin => (
                after.any(|it| !it.keys.is_empty() && self.is_only_doubtful(it, place)),
                "its body is supplied from elsewhere, or lies too deep".to_owned(),
            ),
        };
        let reason = format!("`{callee}` may be a guard, but {why}");
        matters.then(|| place.unresolved(callee, reason))
    }

    fn is_only_doubtful(&self, access: &Access, doubt: &Place) -> bool {
        match self.seen_guard(access, self.related(access, access.keys)) {
            Guard::Is(place) => place == *doubt,
            seen => seen == Guard::None,
        }
    }
}
