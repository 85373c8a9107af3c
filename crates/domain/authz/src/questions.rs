//! The calls that ask what the actor may do, and whether their answers are waited for.

use crate::entry::Question;
use crate::ir::{Constant, Name};
use crate::machine::{Machine, Stage};
use crate::paths::Fact;
use crate::value::{Kind, Value};
use crate::words::{self, List, PERMITS, list};

/// What begins with one of these does something with a role, and asks nothing.
const ACTS: List = list!("log present build create insert add update set assign remove delete refresh");

impl Machine<'_> {
    /// Of a call that the handler makes, or that is one call below it.
    pub(crate) fn is_a_question(&self, name: &Name, receiver: Option<&Value>, arguments: &[Value]) -> bool {
        let is_near = self.stage == Stage::Handler && self.stack.len() <= self.handler.depth + 2;
        let acts = || words::parts(name).next().is_some_and(|it| ACTS.has(it));
        if !is_near || !PERMITS.touches(name) || words::is_id(name) || acts() {
            return false;
        }
        let given = self.lineage_of_all(arguments) | receiver.map(|it| self.own_lineage(it)).unwrap_or_default();
        given.has_actor || given.checks != 0
    }

    /// Makes the `call`, and notes which checks belong to it.
    pub(crate) fn ask(&mut self, name: &Name, call: impl FnOnce(&mut Self) -> Value) -> Value {
        let before = std::mem::take(&mut self.tested);
        let answer = call(self);
        let checks = self.tested | self.lineage(&answer).checks;
        let roles = self.mask(|fact| matches!(fact, Fact::Permitted | Fact::Privileged | Fact::Doubt(_)));
        self.body.asked.push(Question { name: name.clone(), checks, is_of_a_role: checks & roles != 0 });
        self.tested |= before;
        answer
    }

    /// A promise is always truthy, whatever the check behind it will answer.
    pub(crate) fn note_if_unawaited(&mut self, test: &Value) {
        let Kind::Promise(promise) = &test.kind else { return };
        let answer = &promise.1;
        let is_yes_or_no = match &answer.kind {
            Kind::OneOf(all) => all.iter().all(|(_, it)| matches!(it, Constant::Bool(_))),
            Kind::Unknown => answer.when.is_some(),
            Kind::Record(_) => true,
            _ => false,
        };
        let is_a_check = answer.lineage.checks | test.lineage.checks != 0;
        if is_yes_or_no && is_a_check && self.stage != Stage::Assembly {
            self.unawaited.push((promise.clone(), self.site.clone()));
        }
    }
}
