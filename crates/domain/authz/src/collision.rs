//! Value moves between the actor and the owner of a record that the request chose, who may be the same.

use codegenie_types::{GateFinding, Rule, Severity};

use crate::access::{Access, Column, Verb};
use crate::guards::Guard;
use crate::keys::Keys;
use crate::machine::Machine;
use crate::value::{Change, Kind};
use crate::words::{PARTY, PERSON, VALUE, list};

impl Machine<'_> {
    pub(crate) fn collision(&self, handler: &str, accesses: &[&Access]) -> Option<GateFinding> {
        let writes = || accesses.iter().filter(|it| matches!(it.verb, Verb::Create | Verb::Update | Verb::Pay));
        let has_actor =
            |it: &&&Access| it.scope.is_some() || it.writes.iter().any(|(_, value, _)| self.is_actor(value));
        // A vote or a referral moves value without any leaving the actor, who is then only on record.
        let actors = writes().find(has_actor).filter(|_| !self.met.is_a_machine())?;
        let (gain, party) = writes().find_map(|access| {
            let (party, keys) = self.gainer(access)?;
            (self.guard(access, keys) == Guard::None && !self.is_privileged(access)).then_some((access, party))
        })?;
        let message = format!(
            "{handler} moves value between the acting user and {party}, which the request chose. Nothing checks that they differ."
        );
        let mut finding = gain.place.finding(Rule::IdentityCollision, Severity::High, message);
        finding.related.extend((actors.place != gain.place).then(|| actors.place.cited("the acting user's side")));
        Some(finding)
    }

    /// Who gets something from this write, in words, and the keys that chose them.
    fn gainer(&self, access: &Access) -> Option<(String, Keys)> {
        let is_value = |(column, ..): &Column| VALUE.touches(column) && !list!("time count percent").touches(column);
        let party = |(column, value, _): &Column| {
            let words = match &value.kind {
                Kind::Field(record, field) => {
                    let kind = &self.accesses[*record].kind;
                    let is_person = list!("id").has(field) && (PERSON.has(kind) || PARTY.has(kind));
                    (is_person || PARTY.touches(field) || list!("stripe").touches(field))
                        .then(|| format!("the {kind}'s `{field}`"))
                }
                Kind::Input(key) if VALUE.touches(key) || list!("fee").touches(key) => None,
                Kind::Input(key) if PARTY.touches(key) || PARTY.touches(column) => Some(format!("`{key}`")),
                _ => None,
            };
            words.zip(Some(self.keys(value)).filter(|keys| !keys.is_empty() && !self.is_actor(value)))
        };
        match access.verb {
            Verb::Update if access.writes.iter().any(|it| is_value(it) && it.2 == Change::Up) => {
                let owner = || (format!("the owner of the {}", access.kind), access.keys);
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
