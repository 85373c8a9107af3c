//! Finds a method by its name, where the object that has it is put together out of sight: a registry of models, a
//! schema's statics, or a module that other files add to.

use std::sync::Arc;

use crate::calls::is_bookkeeping;
use crate::ir::{Method, Name};
use crate::machine::{Machine, Mode};
use crate::queries::is_a_query;
use crate::value::{Closure, Kind, Source, Value};
use crate::words;

/// A name that more methods have says nothing, and would only cost time.
const MAX_NAMESAKES: usize = 64;

impl Machine<'_> {
    /// `None` if there is none. One that is given an id and does nothing with any record is taken for a stranger.
    pub(crate) fn call_namesake(
        &mut self,
        receiver: &Value,
        owner: &str,
        name: &Name,
        arguments: &[Value],
    ) -> Option<Value> {
        let namesake = self.namesake(receiver, owner, name, arguments)?;
        if is_bookkeeping(owner, name, arguments) {
            return Some(Value::default());
        }
        let (paths, noted) = (self.paths.clone(), (self.accesses.len(), self.facts.len()));
        let result = self.follow(&namesake, name, arguments);
        if noted == (self.accesses.len(), self.facts.len()) && arguments.iter().any(|it| self.is_chosen_id(it)) {
            self.paths = paths;
            return None;
        }
        Some(result)
    }

    /// The project's one method that `owner.name(…)` can mean. Its owner is named alike, or its name has several words.
    fn namesake(&mut self, receiver: &Value, owner: &str, name: &str, arguments: &[Value]) -> Option<Closure> {
        let all = self.project.methods(name);
        // What is given a callback is best taken to run it.
        let is_wanted = self.mode != Mode::Loading && !is_a_query(name) && !arguments.iter().any(Value::is_closure);
        let owner = match &receiver.kind {
            _ if all.is_empty() || all.len() > MAX_NAMESAKES || !is_wanted => return None,
            Kind::Record(access) => self.accesses[*access].kind.clone(),
            Kind::Foreign(it) if it.source == Source::Injected || receiver.is_of_mongoose() => words::noun(owner),
            Kind::Unknown | Kind::Namespace(_) | Kind::Object(_) => words::noun(owner),
            _ => return None,
        };
        let is_running = |it: &Method| self.stack.iter().any(|running| Arc::ptr_eq(running, &it.function));
        let fitting =
            || all.iter().filter(|(_, it)| it.function.parameters.len() >= arguments.len() && !is_running(it));
        let mut found: Vec<_> =
            fitting().filter(|(_, it)| !owner.is_empty() && words::noun(&it.owner) == owner).collect();
        if found.is_empty() && words::parts(name).count() > 1 {
            found = fitting().filter(|(_, it)| !it.function.takes_request()).collect();
        }
        let [(module, method)] = found[..] else { return None };
        // Without a `this`, a class's method finds its own class.
        let is_this = match receiver.kind {
            Kind::Record(_) => true,
            Kind::Foreign(_) => self.project.class(&method.owner).is_none(),
            _ => false,
        };
        let (function, this) = (method.function.clone(), is_this.then(|| receiver.clone()));
        Some(Closure { function, frame: self.top(module), this, is_wrapped: false })
    }
}
