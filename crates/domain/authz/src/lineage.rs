//! Whose a value is: the actor's, or chosen by the request.

use crate::keys::Keys;
use crate::machine::Machine;
use crate::paths::{Fact, Facts};
use crate::value::{Kind, Lineage, Value};
use crate::words::{ROLE, TRAIT, list};

impl Machine<'_> {
    /// The acting user's identity, or something of a record that is known to be theirs.
    pub(crate) fn is_actor(&self, value: &Value) -> bool {
        match &value.kind {
            Kind::Actor(field) => (!ROLE.touches(field) || crate::words::is_id(field)) && !TRAIT.has(field),
            Kind::Record(access) | Kind::Field(access, _) => {
                self.accesses[*access].scope.is_some() || self.is_actors_own(*access)
            }
            Kind::Unknown | Kind::Foreign(_) => value.lineage.has_actor && value.when.is_none(),
            _ => false,
        }
    }

    /// Whether the record is the acting user, their session, or whatever their API key stands for.
    pub(crate) fn is_actors_own(&self, access: usize) -> bool {
        let access = &self.accesses[access];
        let is_an_account = || list!("user account session profile customer token apikey key").touches(&access.kind);
        let is_by_actor =
            |value: &Value| value.is_credential() || (matches!(value.kind, Kind::Actor(_)) && is_an_account());
        access.keys.is_empty() && access.filter.iter().any(|(_, value, _)| is_by_actor(value))
    }

    /// What the request chose that led to this value.
    pub(crate) fn keys(&self, value: &Value) -> Keys {
        match &value.kind {
            Kind::Record(access) | Kind::Field(access, _) => self.accesses[*access].keys,
            _ => value.lineage.keys,
        }
    }

    /// An id from the request, or something of a record that was found by one.
    pub(crate) fn is_chosen_id(&self, value: &Value) -> bool {
        match &value.kind {
            Kind::Input(name) | Kind::Field(_, name) => crate::words::is_id(name) && !self.keys(value).is_empty(),
            Kind::Record(_) => !self.keys(value).is_empty(),
            _ => false,
        }
    }

    /// Without that of what it holds.
    pub(crate) fn own_lineage(&self, value: &Value) -> Lineage {
        value.lineage
            | Lineage {
                has_actor: self.is_actor(value) || matches!(value.kind, Kind::Context),
                has_record: matches!(value.kind, Kind::Record(_) | Kind::Field(..)),
                keys: self.keys(value),
                checks: 0,
            }
    }

    pub(crate) fn lineage(&self, value: &Value) -> Lineage {
        match &value.kind {
            Kind::Promise(promise) => self.lineage(&promise.1),
            Kind::Object(_) if self.class_name(value).is_some() => value.lineage,
            Kind::Object(_) | Kind::Array(_) | Kind::Template(_) => {
                let leaves = self.columns(&"".into(), value);
                leaves.iter().fold(value.lineage, |all, (_, leaf, _)| all | self.own_lineage(leaf))
            }
            _ => self.own_lineage(value),
        }
    }

    pub(crate) fn lineage_of_all(&self, values: &[Value]) -> Lineage {
        values.iter().fold(Lineage::default(), |all, value| all | self.lineage(value))
    }

    /// The check that ties these keys together, if there are several.
    pub(crate) fn tie(&mut self, keys: Keys) -> Facts {
        if keys.are_several() { self.bit(Fact::Tie(keys)) } else { 0 }
    }

    /// Whatever is worked out from both the actor and a key may be a check of the one against the other.
    pub(crate) fn meeting(&mut self, mut lineage: Lineage) -> Lineage {
        let is_checked =
            self.mask(|fact| matches!(fact, Fact::Is(keys, _) if *keys == lineage.keys)) & lineage.checks != 0;
        if lineage.has_actor && !lineage.keys.is_empty() && !is_checked {
            lineage.checks |= self.bit(Fact::Is(lineage.keys, self.here()));
        }
        lineage
    }
}
