//! Value moves between the actor and the owner of a record that the request chose, who may be the same.

use codegenie_types::{GateFinding, Leg, Rule, Severity};

use crate::access::{Access, Column, Verb};
use crate::ir::Name;
use crate::machine::Machine;
use crate::trace::Guard;
use crate::value::{Change, Kind};
use crate::words::{List, PARTY, PERSON, VALUE};

impl Machine<'_> {
    pub(crate) fn collision(&self, handler: &str, accesses: &[&Access]) -> Option<GateFinding> {
        let writes = || accesses.iter().filter(|it| matches!(it.verb, Verb::Create | Verb::Update | Verb::Pay));
        let has_actor =
            |it: &&&Access| it.scope.is_some() || it.writes.iter().any(|(_, value, _)| self.is_actor(value));
        // A vote or a referral moves value without any leaving the actor, who is then only on record.
        let actors = writes().find(has_actor)?;
        let (gain, party) = writes().find_map(|access| {
            let (party, keys) = self.gainer(access)?;
            (self.guard(access, &keys, true) == Guard::None).then_some((access, party))
        })?;
        let message = format!(
            "{handler} moves value between the acting user and {party}, which the request chose. Nothing checks that they differ."
        );
        let mut finding = GateFinding::new(
            gain.place.0.to_string(),
            gain.place.1,
            Rule::IdentityCollision,
            Severity::High,
            Leg::Oracle,
            message,
        );
        finding.related.extend((actors.place != gain.place).then(|| actors.place.cited("the acting user's side")));
        Some(finding)
    }

    /// Who gets something from this write, in words, and the keys that chose them.
    fn gainer(&self, access: &Access) -> Option<(String, Vec<Name>)> {
        let is_value = |(column, ..): &Column| VALUE.touches(column);
        let party = |(column, value, _): &Column| {
            let words = match &value.kind {
                Kind::Field(record, field) => {
                    let kind = &self.accesses[*record].kind;
                    let is_person = List("id").has(field) && (PERSON.has(kind) || PARTY.has(kind));
                    (is_person || PARTY.touches(field) || List("stripe").touches(field))
                        .then(|| format!("the {kind}'s `{field}`"))
                }
                Kind::Input(key) if PARTY.touches(key) || PARTY.touches(column) => Some(format!("`{key}`")),
                _ => None,
            };
            words.zip(Some(self.keys(value)).filter(|keys| !keys.is_empty() && !self.is_actor(value)))
        };
        match access.verb {
            Verb::Update if access.writes.iter().any(|it| is_value(it) && it.2 == Change::Up) => {
                let owner = || (format!("the owner of the {}", access.kind), access.keys.clone());
                access
                    .filter
                    .iter()
                    .find_map(party)
                    .or_else(|| (!access.keys.is_empty() && access.kind != "account").then(owner))
            }
            Verb::Create if VALUE.touches(&access.kind) || access.writes.iter().any(is_value) => {
                access.writes.iter().find_map(party)
            }
            Verb::Pay => access.writes.iter().find_map(party),
            _ => None,
        }
    }
}
