//! How the machine notes each read and write of stored data.

use crate::access::{Access, Column, Standing, Verb};
use crate::ir::{Constant, Name};
use crate::machine::{Machine, Mode};
use crate::paths::{Fact, Paths};
use crate::value::{Change, Foreign, Kind, Source, Value};
use crate::words::{self, List, SECRET};

impl Machine<'_> {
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
    pub(crate) fn filter(&mut self, condition: &Value) -> Vec<Column> {
        let handles = [Value::injected("table"), Value::injected("operators")];
        let condition = if condition.is_closure() { self.call_value(condition, &handles) } else { condition.clone() };
        self.columns(&"".into(), &condition)
    }

    pub(crate) fn entry(&self, object: &Value, name: &str) -> Option<Value> {
        let Kind::Object(id) = object.kind else { return None };
        self.objects[id].iter().rfind(|(key, _)| **key == *name).map(|(_, value)| value.clone())
    }

    /// The leaves of a filter or of data, each with the column that it is for.
    pub(crate) fn columns(&self, name: &Name, value: &Value) -> Vec<Column> {
        const OPERATORS: List = List("id in equals eq is set connect some data and or");
        let mut found = Vec::new();
        let mut pending = vec![(name.clone(), value.clone(), Change::Set)];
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
            let keys = self.keys(value);
            let scope = self.is_actor(value).then_some(scope).filter(|_| *change != Change::Not);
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
    pub(crate) fn write(&mut self, access: usize, writes: Vec<Column>) {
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
        let paths = self.paths.clone();
        let place = self.site.clone();
        let record = Some(access);
        self.steps += 8;
        self.accesses.push(Access { verb, standing, paths, place, record, ..self.accesses[access].clone() });
        self.accesses.len() - 1
    }

    /// An object in a `Map` or an array needs no saving.
    pub(crate) fn draft(&mut self, access: usize, column: &Name, value: &Value) {
        let draft = self.derive(access, Verb::Update);
        let writes = self.columns(column, value);
        let draft = &mut self.accesses[draft];
        draft.writes = writes;
        if draft.source != Source::Builtin && draft.standing == Standing::Real {
            draft.standing = Standing::Draft;
        }
    }

    /// What an access gives. If it is scoped, that it found something shows who the actor is.
    pub(crate) fn found(&mut self, id: usize) -> Value {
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
