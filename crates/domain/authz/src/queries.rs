//! Recognises the calls of an ORM, a query builder or a store with conventional names.

use crate::access::{Standing, Verb};
use crate::ir::Name;
use crate::machine::Machine;
use crate::value::{Change, Foreign, Kind, Source, Value};
use crate::words::{self, HANDLE, INCIDENTAL, List};

fn verb(word: &str) -> Option<Verb> {
    let verbs = [
        (Verb::Read, "find get load fetch select read lookup retrieve count exists where first"),
        (Verb::Create, "create insert add"),
        (Verb::Delete, "delete del remove destroy purge erase"),
        (
            Verb::Update,
            "update upsert set save patch put edit replace rename mark increment decrement cancel approve reject publish \
             unpublish archive restore close complete revoke",
        ),
        (Verb::Pay, "transfer credit debit refund payout pay charge settle release award reward withdraw deposit"),
    ];
    verbs.into_iter().find(|(_, words)| List(words).has(word)).map(|(verb, _)| verb)
}

pub(crate) fn moves_value(name: &str) -> bool {
    let words = words::split(name);
    let hands_over =
        |word: &String| List("add grant send move issue give increment").has(word) && words::VALUE.touches(name);
    words.first().is_some_and(|word| verb(word) == Some(Verb::Pay) || hands_over(word))
}

/// The verb of a method, and the words that name its object. In `findByIdAndDelete` the last verb counts.
fn parse(name: &str) -> Option<(Verb, Vec<String>)> {
    let mut words = words::split(name);
    words.retain(|word| !List("soft hard bulk batch force").has(word));
    let later = words.iter().position(|word| word == "and").and_then(|at| verb(words.get(at + 1)?));
    let first = verb(words.first()?)?;
    let object =
        words.drain(1..).take_while(|word| word != "and").filter(|word| !List("status from into").has(word)).collect();
    Some((later.unwrap_or(first), object))
}

impl Machine<'_> {
    /// `None` if the callee's name is not that of a query.
    pub(crate) fn query(&mut self, callee: &Foreign, arguments: &[Value]) -> Option<Value> {
        let is_store = callee.source != Source::Builtin || !callee.owner.starts_with(char::is_uppercase);
        // A table may be called `forms` or `notifications` too.
        let is_surely_query = List("by one many unique").touches(&callee.name)
            || arguments.iter().any(|it| self.entry(it, "where").is_some());
        if !is_store || (!is_surely_query && (INCIDENTAL.touches(&callee.owner) || INCIDENTAL.touches(&callee.name))) {
            return None;
        } else if moves_value(&callee.name) {
            return Some(self.access(Verb::Pay, words::split(&callee.name).join(" "), None, arguments, callee));
        }
        let (verb, object) = parse(&callee.name)
            .filter(|(_, object)| !List("connection conn pool db database").has(&object.concat()))?;
        // A function that is missing, and is told who acts, may do anything with that.
        let is_function =
            matches!(&callee.source, Source::Missing(from) if *from == callee.owner || callee.owner.is_empty());
        if is_function && arguments.iter().any(|it| matches!(it.kind, Kind::Actor(_) | Kind::Context)) {
            return None;
        }
        let named =
            |name: &str| Some(words::noun(&words::split(name))).filter(|noun| !noun.is_empty() && !HANDLE.has(noun));
        let table = arguments.first().and_then(|it| it.foreign().map(|it| &it.name).or(it.text()));
        let table =
            table.filter(|_| HANDLE.has(&callee.owner) || callee.owner.is_empty() || named(&callee.owner).is_none());
        let of_record = arguments.first().and_then(|it| match &it.kind {
            Kind::Record(access) => Some(self.accesses[*access].kind.clone()),
            Kind::Field(access, name) if List("id").has(name) => Some(self.accesses[*access].kind.clone()),
            _ => None,
        });
        let kind = of_record.filter(|_| !object.is_empty() && verb != Verb::Read && verb != Verb::Create);
        let kind = kind.or(named(&object.join("_"))).or(table.and_then(|it| named(it))).or(named(&callee.owner));
        let rest = &arguments[usize::from(table.is_some() && object.is_empty())..];
        let value = self.access(verb, kind.unwrap_or_else(|| "record".to_owned()), None, rest, callee);
        Some(self.settle(value, &callee.name, arguments))
    }

    /// A method of a query that is being built, or of the record that one found.
    pub(crate) fn of_record(&mut self, access: usize, record: &Value, name: &Name, arguments: &[Value]) -> Value {
        let column = arguments.first().and_then(|it| it.text().or(it.foreign().map(|it| &it.name)));
        let given = |machine: &mut Self| match (column, arguments) {
            (Some(column), [_, .., last]) => machine.columns(column, last),
            _ => arguments.iter().flat_map(|it| machine.filter(it)).collect(),
        };
        let is_writing = self.accesses[access].verb != Verb::Read;
        match (&**name, parse(name)) {
            ("where" | "andWhere" | "whereIn" | "eq" | "in" | "match" | "whereNot" | "neq", _) => {
                let mut filter = given(self);
                filter.iter_mut().filter(|_| List("wherenot neq").has(name)).for_each(|it| it.2 = Change::Not);
                self.narrow(access, filter);
            }
            ("from", _) => self.accesses[access].kind = words::noun(&words::split(column.map_or("record", |it| it))),
            ("set" | "values", _) if is_writing => {
                let writes = given(self);
                self.write(access, writes);
            }
            ("set", _) => {
                self.draft(access, &column.cloned().unwrap_or_default(), arguments.last().unwrap_or(&Value::NOTHING));
            }
            ("get", _) if column.is_some() => return self.index(record, arguments[0].clone()),
            (_, Some((verb @ (Verb::Update | Verb::Delete | Verb::Pay), _))) => {
                let mut writes = given(self);
                if let Some(change) =
                    [("increment", Change::Up), ("decrement", Change::Down)].iter().find(|it| it.0 == &**name)
                {
                    writes = vec![(
                        column.or(writes.first().map(|it| &it.0)).cloned().unwrap_or_default(),
                        Value::default(),
                        change.1,
                    )];
                }
                for draft in
                    self.accesses.iter_mut().filter(|it| it.record == Some(access) && it.standing == Standing::Draft)
                {
                    draft.standing = Standing::Void;
                    writes.append(&mut draft.writes);
                }
                let written = self.derive(access, if verb == Verb::Pay { Verb::Update } else { verb });
                self.accesses[written].writes = writes;
                return self.found(written);
            }
            // Such as `doc.isOwnedBy(user)`, from a schema that cannot be seen.
            _ if arguments.iter().any(|it| matches!(it.kind, Kind::Actor(_))) => {
                return self.opaque(&Foreign::new(name, Source::Injected), arguments);
            }
            _ => {}
        }
        let value = self.found(access);
        self.settle(value, name, arguments)
    }

    /// A query may throw if it finds nothing, or hand what it finds to a callback.
    fn settle(&mut self, mut value: Value, name: &str, arguments: &[Value]) -> Value {
        if let (Kind::Record(access), Some(callback)) =
            (value.kind.clone(), arguments.last().filter(|it| it.is_closure()))
        {
            if arguments.len() == 1 && self.accesses[access].verb == Verb::Read && name != "where" {
                let outer = self.predicate.replace(access);
                self.call_value(callback, std::slice::from_ref(&value));
                (self.predicate, value) = (outer, self.found(access));
            } else if name != "where" {
                self.call_value(callback, &[Value::default(), value.clone()]);
            }
        }
        let insists = ["OrThrow", "OrFail", "orFail"].iter().any(|it| name.contains(it));
        let is_strict_write =
            ["update", "delete"].contains(&name) && arguments.iter().any(|it| self.entry(it, "where").is_some());
        if insists || is_strict_write {
            return Kind::Promise((value.outcomes()[0].clone(), value).into()).into();
        }
        value
    }
}
