//! What a comparison shows. Every guard comes down to one, or to a query that is scoped to the actor.

use crate::ir::Constant;
use crate::machine::{Machine, Stage};
use crate::paths::{Fact, Paths};
use crate::value::{Change, Kind, Lineage, Value};
use crate::words::{PERSON, PRIVILEGED, ROLE, is_identity, list};

impl Machine<'_> {
    pub(crate) fn compare(&mut self, a: &Value, b: &Value) -> Value {
        let mut lineage = self.own_lineage(a) | self.own_lineage(b);
        if let (Kind::OneOf(all), Kind::Constant(wanted)) = (&a.kind, &b.kind) {
            return one_of(all, wanted).tracing(Lineage { checks: 0, ..lineage });
        }
        self.met.has_used_header |= (a.is_credential() && b.interest() > 0) || (b.is_credential() && a.interest() > 0);
        // The right to read is no right to do anything else.
        let is_to_read = |it: &Value| it.text().is_some_and(|it| list!("read view list").touches(it));
        if is_to_read(a) || is_to_read(b) {
            lineage.checks &= !self.mask(|fact| *fact == Fact::Permitted);
        }
        let result = self.compare_in_order(a, b).or_else(|| self.compare_in_order(b, a));
        let is_unknown = |it: &Value| matches!(it.kind, Kind::Unknown | Kind::Foreign(_));
        if result.is_none() && (is_unknown(a) || is_unknown(b)) {
            lineage = self.meeting(lineage);
        }
        result.unwrap_or_else(|| Value::test(Paths::any(), Paths::any())).tracing(lineage)
    }

    fn compare_in_order(&mut self, a: &Value, b: &Value) -> Option<Value> {
        let word = b.text().or(b.foreign().map(|it| &it.name));
        Some(match (&a.kind, &b.kind) {
            (Kind::Constant(a), Kind::Constant(b)) => Kind::Constant(Constant::Bool(a == b)).into(),
            (_, Kind::Constant(Constant::Nothing | Constant::Bool(false) | Constant::Number(0.0 | -1.0))) => {
                a.negated()
            }
            (_, Kind::Constant(Constant::Bool(true))) => a.negated().negated(),
            (Kind::Actor(field), _) if ROLE.touches(field) && self.keys(b).is_empty() => {
                // Having some role, such as a seller's, does not make another seller's record one's own.
                if word.map_or(list!("permission scope").touches(field), |it| !PRIVILEGED.touches(it)) {
                    Value::test(Paths::any(), Paths::any())
                } else {
                    self.privilege()
                }
            }
            (_, Kind::Foreign(_) | Kind::Template(_) | Kind::Unknown) if a.is_credential() => self.privilege(),
            (Kind::Input(key), Kind::Unknown | Kind::Foreign(_) | Kind::Field(..)) if is_a_proof(key) => {
                Value::check(self.knowing(Fact::Privileged), Paths::any())
            }
            // As in `user.id === process.env.ADMIN_ID`.
            (Kind::Actor(_), Kind::Foreign(setting)) if PRIVILEGED.touches(&setting.name) => self.privilege(),
            (Kind::Field(access, column), _) if self.predicate == Some(*access) => {
                self.narrow(*access, vec![(column.clone(), b.clone(), Change::Set)]);
                Value::default()
            }
            // A field of a membership has a value only if there is one.
            (_, Kind::Constant(_) | Kind::Foreign(_))
                if a.when.is_some() && self.keys(b).is_empty() && !self.is_actor(b) =>
            {
                Value::test(a.outcomes()[0].clone(), Paths::any())
            }
            _ if self.is_actor(a) && self.keys(a).is_empty() && self.can_be_party(b, a) => {
                let (keys, here) = (self.keys(b), self.here());
                if self.stage == Stage::Handler && a.is_the_user() {
                    self.body.is_personal = true;
                    let record = if let Kind::Field(access, _) = b.kind { Some(&self.accesses[access]) } else { None };
                    self.body.users_own.push(record.map(|it| it.kind.clone()));
                }
                Value::check(self.knowing(Fact::Is(keys, here.clone())), self.knowing(Fact::IsNot(keys, here)))
            }
            // No record that the request chose, so this guards nothing. It tells which of a list a filter keeps.
            (Kind::Actor(_), Kind::Field(..)) if self.is_actor(a) && self.keys(b).is_empty() => {
                Value::test(Paths::any(), self.knowing(Fact::IsNot(self.keys(b), self.here())))
            }
            _ if !self.keys(a).is_empty() && !self.keys(b).is_empty() => self.two_parties(a, b),
            _ => return None,
        })
    }

    fn two_parties(&mut self, a: &Value, b: &Value) -> Value {
        let (keys, here) = (self.keys(a) | self.keys(b), self.here());
        let is_party = |value: &Value| match &value.kind {
            Kind::Field(_, name) | Kind::Input(name) => {
                crate::words::is_id(name) || crate::words::PARTY.touches(name) || list!("email").touches(name)
            }
            _ => false,
        };
        let is_mere_data = |value: &Value| matches!(&value.kind, Kind::Field(_, name) if !is_identity(name));
        if is_mere_data(a) && is_mere_data(b) {
            return Value::test(Paths::any(), Paths::any());
        }
        // Two ids that are named differently are compared to see that they differ.
        let last = |value: &Value| {
            if let Kind::Input(name) = &value.kind { name.rsplit('.').next().map(str::to_owned) } else { None }
        };
        let tie = if last(a).zip(last(b)).is_none_or(|(a, b)| a == b) { self.tie(keys) } else { 0 };
        let same = if self.is_actor(a) || self.is_actor(b) { self.bit(Fact::Is(keys, here.clone())) } else { 0 };
        let differ = if is_party(a) && is_party(b) { self.bit(Fact::IsNot(keys, here)) } else { 0 };
        Value::check(Paths::with(same), Paths::with(differ)).telling(tie)
    }

    /// An order's own id is nobody's identity.
    fn can_be_party(&self, value: &Value, actor: &Value) -> bool {
        let is_party = match (&value.kind, &actor.kind) {
            (Kind::Field(access, field), Kind::Actor(own))
                if list!("id").has(field) && list!("id userid sub uid").has(own) =>
            {
                [PERSON, crate::words::PARTY].iter().any(|it| it.touches(&self.accesses[*access].kind))
            }
            (Kind::Field(_, field), Kind::Actor(own)) => is_identity(field) || is_identity(own),
            _ => true,
        };
        is_party && !self.keys(value).is_empty()
    }
}

/// A value that the server once gave out, so that whoever brings it back may go on. Any caller can get a CSRF token.
fn is_a_proof(key: &str) -> bool {
    crate::words::parts(key).last().is_some_and(|it| list!("token otp secret signature").has(it))
        && !list!("csrf xsrf captcha recaptcha page sync content file").touches(key)
}

/// It tells only the checks that lie on both sides of it.
fn one_of(all: &[(Paths, Constant)], wanted: &Constant) -> Value {
    let [equal, other] = [true, false].map(|is_equal| {
        let side = all.iter().filter(|(_, it)| (it == wanted) == is_equal);
        side.fold(Paths::default(), |all, (own, _)| all.or(own))
    });
    let checks = equal.decided & other.decided;
    Value::test(equal, other).telling(checks)
}
