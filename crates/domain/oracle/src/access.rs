//! Reads and writes of records, through an ORM, a query builder or a store with conventional names.

use crate::Place;
use crate::ir::{Constant, Name};
use crate::machine::{Machine, Mode};
use crate::paths::{Fact, Paths};
use crate::value::{Change, Foreign, Kind, Source, Value};
use crate::words::{self, HANDLE, INCIDENTAL, List, SECRET};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verb {
    Read,
    /// A record goes out in the reply.
    Send,
    Create,
    Update,
    Delete,
    /// A call such as `refund(…)`, whose own name is the kind.
    Pay,
}

pub(crate) type Column = (Name, Value, Change);

#[derive(Debug, Clone)]
pub(crate) struct Access {
    pub verb: Verb,
    pub kind: String,
    pub filter: Vec<Column>,
    pub writes: Vec<Column>,
    pub keys: Vec<Name>,
    /// Where its filter was narrowed to the actor's own records.
    pub scope: Option<Place>,
    /// It was found by something like a token, and not by an id that anyone can guess.
    pub is_by_secret: bool,
    pub standing: Standing,
    pub paths: Paths,
    pub place: Place,
    source: Source,
    record: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Real,
    /// A change to an object, which counts once that is saved.
    Draft,
    /// It has been saved since, or only notes a failure.
    Void,
}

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
        if !is_store || INCIDENTAL.touches(&callee.owner) || INCIDENTAL.touches(&callee.name) {
            return None;
        } else if moves_value(&callee.name) {
            return Some(self.access(Verb::Pay, words::split(&callee.name).join(" "), None, arguments, callee));
        }
        let (verb, object) = parse(&callee.name)?;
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

    /// `sql` is a filter and writes that are known already.
    pub(crate) fn access(
        &mut self,
        verb: Verb,
        kind: String,
        sql: Option<[Vec<Column>; 2]>,
        arguments: &[Value],
        callee: &Foreign,
    ) -> Value {
        let [filter, writes] = sql.unwrap_or_else(|| self.filter_and_writes(verb, arguments));
        self.accesses.push(Access {
            verb,
            kind,
            filter: Vec::new(),
            writes: Vec::new(),
            keys: Vec::new(),
            scope: None,
            is_by_secret: false,
            standing: if self.mode == Mode::Serving { Standing::Real } else { Standing::Void },
            paths: self.paths.clone(),
            place: self.site.clone(),
            source: callee.source.clone(),
            record: None,
        });
        let access = self.accesses.len() - 1;
        self.narrow(access, filter);
        self.write(access, writes);
        self.found(access)
    }

    fn filter_and_writes(&mut self, verb: Verb, arguments: &[Value]) -> [Vec<Column>; 2] {
        let (mut filter, mut writes) = (Vec::new(), Vec::new());
        let has_where = arguments.iter().any(|it| self.entry(it, "where").is_some());
        for (number, argument) in arguments.iter().enumerate().filter(|(_, it)| !it.is_closure()) {
            if let Some(condition) = self.entry(argument, "where") {
                filter.extend(self.filter(&condition));
                writes.extend(
                    ["data", "update", "select"]
                        .iter()
                        .filter_map(|it| self.entry(argument, it))
                        .flat_map(|it| self.columns(&"".into(), &it)),
                );
                continue;
            }
            let selects = match verb {
                Verb::Create | Verb::Pay => false,
                Verb::Update => number == 0 || (matches!(argument.kind, Kind::Actor(_)) && self.is_actor(argument)),
                _ => true,
            };
            if selects && !has_where { &mut filter } else { &mut writes }.extend(self.columns(&"".into(), argument));
        }
        [filter, writes]
    }

    /// Drizzle also takes a function of the table and its operators.
    fn filter(&mut self, condition: &Value) -> Vec<Column> {
        let handles = [Value::injected("table"), Value::injected("operators")];
        let condition = if condition.is_closure() { self.call_value(condition, &handles) } else { condition.clone() };
        self.columns(&"".into(), &condition)
    }

    fn entry(&self, object: &Value, name: &str) -> Option<Value> {
        let Kind::Object(id) = object.kind else { return None };
        self.objects[id].iter().rfind(|(key, _)| **key == *name).map(|(_, value)| value.clone())
    }

    /// The leaves of a filter or of data, each with the column that it is for.
    pub(crate) fn columns(&self, name: &Name, value: &Value) -> Vec<Column> {
        const OPERATORS: List = List("id in equals eq is set connect some data and or");
        let (mut found, mut pending) = (Vec::new(), vec![(name.clone(), value.clone(), Change::Set)]);
        // An object may hold itself.
        for _ in 0..200 {
            let Some((name, value, change)) = pending.pop() else { break };
            match &value.kind {
                Kind::Object(id) => pending.extend(self.objects[*id].iter().take(64).map(|(key, inner)| {
                    let changes = [
                        ("increment inc push addtoset pull", Change::Up),
                        ("decrement", Change::Down),
                        ("not ne notin", Change::Not),
                    ];
                    let own = changes.iter().find(|it| List(it.0).has(key)).map(|it| it.1);
                    let is_operator = own.is_some() || (OPERATORS.has(key) && !name.is_empty());
                    (if is_operator { &name } else { key }.clone(), inner.clone(), own.unwrap_or(change))
                })),
                Kind::Array(items) | Kind::Template(items) => {
                    pending.extend(items.iter().map(|it| (name.clone(), it.clone(), change)));
                }
                Kind::Changed(own) => found.push((name, value.clone(), *own)),
                _ => found.push((name, value, change)),
            }
        }
        found
    }

    pub(crate) fn narrow(&mut self, access: usize, filter: Vec<Column>) {
        for (column, value, change) in &filter {
            let earlier =
                if let Kind::Record(id) | Kind::Field(id, _) = value.kind { Some(&self.accesses[id]) } else { None };
            let is_secret = earlier.map_or_else(|| SECRET.touches(column), |it| it.is_by_secret)
                || matches!(&value.kind, Kind::Input(key) if SECRET.touches(key));
            let scope = earlier.and_then(|it| it.scope.clone()).unwrap_or_else(|| self.here());
            let (keys, scope) =
                (self.keys(value), self.is_actor(value).then_some(scope).filter(|_| *change != Change::Not));
            let access = &mut self.accesses[access];
            access.is_by_secret |= is_secret && !keys.is_empty();
            access.scope = access.scope.take().or(scope);
            access.keys.extend(keys);
            access.keys.sort();
            access.keys.dedup();
        }
        self.accesses[access].filter.extend(filter);
    }

    /// A new record, or a payment, is about the records that it refers to.
    fn write(&mut self, access: usize, writes: Vec<Column>) {
        if matches!(self.accesses[access].verb, Verb::Create | Verb::Pay) {
            let refers = |(column, value, _): &&Column| match &value.kind {
                Kind::Input(key) => words::is_id(column) || words::is_id(key),
                _ => true,
            };
            let keys: Vec<_> = writes.iter().filter(refers).flat_map(|(_, value, _)| self.keys(value)).collect();
            let scope = writes.iter().find_map(|(_, value, _)| match value.kind {
                Kind::Record(id) | Kind::Field(id, _) if !self.accesses[id].keys.is_empty() => {
                    self.accesses[id].scope.clone()
                }
                _ => None,
            });
            self.accesses[access].keys.extend(keys);
            self.accesses[access].scope = scope;
        }
        self.accesses[access].writes.extend(writes);
    }

    /// Another access of the same record, here and now.
    pub(crate) fn derive(&mut self, access: usize, verb: Verb) -> usize {
        let standing = if self.mode == Mode::Serving { Standing::Real } else { Standing::Void };
        let (paths, place, record) = (self.paths.clone(), self.site.clone(), Some(access));
        self.steps += 8;
        self.accesses.push(Access { verb, standing, paths, place, record, ..self.accesses[access].clone() });
        self.accesses.len() - 1
    }

    /// An object in a `Map` or an array needs no saving.
    pub(crate) fn draft(&mut self, access: usize, column: &Name, value: &Value) {
        let (draft, writes) = (self.derive(access, Verb::Update), self.columns(column, value));
        let draft = &mut self.accesses[draft];
        draft.writes = writes;
        if draft.source != Source::Builtin && draft.standing == Standing::Real {
            draft.standing = Standing::Draft;
        }
    }

    /// What an access gives. If it is scoped, that it found something shows who the actor is.
    fn found(&mut self, id: usize) -> Value {
        let access = &self.accesses[id];
        let excludes_actor =
            access.filter.iter().any(|(_, value, change)| *change == Change::Not && self.is_actor(value));
        let is_admin = |(column, value, _): &Column| match &value.kind {
            Kind::Constant(Constant::Text(role)) => words::PRIVILEGED.touches(role),
            _ => words::PRIVILEGED.touches(column),
        };
        let here = self.here();
        let facts: Vec<_> = match &access.scope {
            Some(_) if access.keys.is_empty() && access.filter.iter().any(is_admin) => vec![Fact::Privileged],
            Some(place) => access.keys.iter().map(|key| Fact::Is(key.clone(), place.clone())).collect(),
            None if excludes_actor => access.keys.iter().map(|key| Fact::IsNot(key.clone(), here.clone())).collect(),
            None => Vec::new(),
        };
        let when = (!facts.is_empty()).then(|| [self.knowing(facts), Paths::any()].into());
        Value { kind: Kind::Record(id), when }
    }
}
