//! What a comparison shows. Every guard comes down to one, or to a query that is scoped to the actor.

use crate::ir::{Constant, Name};
use crate::machine::Machine;
use crate::paths::{Fact, Paths};
use crate::value::{Change, Kind, Value};
use crate::words::{List, PERSON, PRIVILEGED, ROLE, TRAIT};

impl Machine<'_> {
    pub(crate) fn compare(&mut self, a: &Value, b: &Value) -> Value {
        self.compare_in_order(a, b).or_else(|| self.compare_in_order(b, a)).unwrap_or_default()
    }

    fn compare_in_order(&mut self, a: &Value, b: &Value) -> Option<Value> {
        let privileged = |machine: &mut Self| Value::test(machine.knowing([Fact::Privileged]), Paths::any());
        let word = b.text().or(b.foreign().map(|it| &it.name));
        Some(match (&a.kind, &b.kind) {
            (Kind::OneOf(all), Kind::Constant(wanted)) => {
                let side = |is_equal| {
                    all.iter()
                        .filter(|(_, it)| (it == wanted) == is_equal)
                        .fold(Paths::default(), |all, (own, _)| all.or(own))
                };
                Value::test(side(true), side(false))
            }
            (Kind::Constant(a), Kind::Constant(b)) => Kind::Constant(Constant::Bool(a == b)).into(),
            (_, Kind::Constant(Constant::Nothing | Constant::Bool(false) | Constant::Number(0.0 | -1.0))) => {
                a.negated()
            }
            (_, Kind::Constant(Constant::Bool(true))) => a.negated().negated(),
            (Kind::Actor(field), _) if ROLE.touches(field) => {
                // Having some role, such as a seller's, does not make another seller's record one's own.
                let is_grant = |word: &Name| {
                    List("permission scope privilege").touches(field) && !List("read view list").touches(word)
                };
                let is_plain = word.is_some_and(|it| !PRIVILEGED.touches(it) && !is_grant(it));
                if is_plain { Value::default() } else { privileged(self) }
            }
            (Kind::Actor(field), Kind::Foreign(_) | Kind::Template(_) | Kind::Unknown) if &**field == "credential" => {
                privileged(self)
            }
            (Kind::Field(access, column), _) if self.predicate == Some(*access) => {
                self.narrow(*access, vec![(column.clone(), b.clone(), Change::Set)]);
                Value::default()
            }
            // A field of a membership has a value only if there is one.
            (_, Kind::Constant(_) | Kind::Foreign(_)) if a.when.is_some() => {
                Value::test(a.outcomes()[0].clone(), Paths::any())
            }
            _ if self.is_actor(a) && self.keys(a).is_empty() && self.can_be_party(b, a) => {
                let keys = self.keys(b);
                let here = self.here();
                let is = self.knowing(keys.iter().map(|key| Fact::Is(key.clone(), here.clone())));
                Value::test(is, self.knowing(keys.into_iter().map(|key| Fact::IsNot(key, here.clone()))))
            }
            _ if !self.keys(a).is_empty() && !self.keys(b).is_empty() => self.two_parties(a, b),
            _ => return None,
        })
    }

    fn two_parties(&mut self, a: &Value, b: &Value) -> Value {
        let ours = self.keys(a);
        let theirs = self.keys(b);
        let here = self.here();
        let mut same: Vec<_> =
            ours.iter().flat_map(|a| theirs.iter().map(|b| Fact::Linked(a.clone(), b.clone()))).collect();
        let all = || ours.iter().chain(&theirs);
        if self.is_actor(a) || self.is_actor(b) {
            same.extend(all().map(|key| Fact::Is(key.clone(), here.clone())));
        }
        let is_identity = |value: &Value| match &value.kind {
            Kind::Field(_, name) | Kind::Input(name) => {
                crate::words::is_id(name) || crate::words::PARTY.touches(name) || List("email").touches(name)
            }
            _ => false,
        };
        let differ =
            all().filter(|_| is_identity(a) && is_identity(b)).map(|key| Fact::IsNot(key.clone(), here.clone()));
        let differ = self.knowing(differ.collect::<Vec<_>>());
        Value::test(self.knowing(same), differ)
    }

    /// The acting user's identity, or something of a record that is known to be theirs.
    pub(crate) fn is_actor(&self, value: &Value) -> bool {
        match &value.kind {
            Kind::Actor(field) => !ROLE.touches(field) && !TRAIT.has(field),
            Kind::Record(access) | Kind::Field(access, _) => self.accesses[*access].scope.is_some(),
            _ => false,
        }
    }

    /// An order's own id is nobody's identity.
    fn can_be_party(&self, value: &Value, actor: &Value) -> bool {
        const NAMES: List =
            List("sub uid userid email username login handle address tenant org organization team workspace company");
        let is_identity = |name: &str| {
            crate::words::is_id(name) || [PERSON, crate::words::PARTY, NAMES].iter().any(|it| it.touches(name))
        };
        match (&value.kind, &actor.kind) {
            (Kind::Field(access, field), Kind::Actor(own))
                if List("id").has(field) && List("id userid sub uid").has(own) =>
            {
                PERSON.touches(&self.accesses[*access].kind)
                    || crate::words::PARTY.touches(&self.accesses[*access].kind)
            }
            (Kind::Field(_, field), Kind::Actor(own)) if !is_identity(field) && !is_identity(own) => false,
            _ => !self.keys(value).is_empty(),
        }
    }

    /// What the request chose that led to this value.
    pub(crate) fn keys(&self, value: &Value) -> Vec<Name> {
        match &value.kind {
            Kind::Input(key) => vec![key.clone()],
            Kind::Record(access) | Kind::Field(access, _) => self.accesses[*access].keys.clone(),
            _ => Vec::new(),
        }
    }
}
