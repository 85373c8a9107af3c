//! Recognises the calls of an ORM, a query builder or a store with conventional names.

use crate::access::{Column, Standing, Verb};
use crate::ir::Name;
use crate::machine::Machine;
use crate::paths::Paths;
use crate::value::{Change, Foreign, Kind, Source, Value};
use crate::words::{self, HANDLE, INCIDENTAL, List, list};

const METHODS: List = list!(
    "findone findmany findall findfirst findunique findbyid findbypk findoneby findby updateone updatemany \
     deleteone deletemany insertone insertmany findbyidandupdate findbyidanddelete findoneandupdate findoneanddelete \
     findbyidandremove findoneandremove",
);

fn verb(word: &str) -> Option<Verb> {
    let verbs = [
        (Verb::Read, list!("find get load fetch select read lookup retrieve count exists where first list")),
        (Verb::Create, list!("create insert add")),
        (Verb::Delete, list!("delete del remove destroy purge erase")),
        (
            Verb::Update,
            list!(
                "update upsert set save patch put edit replace rename mark increment decrement cancel approve reject publish \
             unpublish archive restore close complete revoke"
            ),
        ),
        (
            Verb::Pay,
            list!("transfer credit debit refund payout pay charge settle release award reward withdraw deposit"),
        ),
    ];
    verbs.into_iter().find(|(_, words)| words.has(word)).map(|(verb, _)| verb)
}

pub(crate) fn moves_value(name: &str) -> bool {
    let hands_over = |word| list!("add grant send move issue give increment").has(word) && words::VALUE.touches(name);
    words::parts(name).next().is_some_and(|word| verb(word) == Some(Verb::Pay) || hands_over(word))
}

/// A method that any ORM may have, such as `destroy` or `findOneAndUpdate`.
pub(crate) fn is_a_query(name: &str) -> bool {
    METHODS.has(name) || name == "byId" || verb(name).is_some()
}

/// The verb of a method, and the kind of record that it names. In `findByIdAndDelete` the last verb counts.
fn parse(name: &str) -> Option<(Verb, String)> {
    if name == "createQueryBuilder" || name == "byId" {
        return Some((Verb::Read, String::new()));
    }
    let mut words = words::parts(name).filter(|word| !list!("soft hard bulk batch force").has(word));
    let first = verb(words.next()?)?;
    let object: Vec<_> =
        words.by_ref().take_while(|word| *word != "And").filter(|word| !list!("status from into").has(word)).collect();
    Some((words.next().and_then(verb).unwrap_or(first), words::noun(&object.join("_"))))
}

impl Machine<'_> {
    /// `None` if the callee's name is not that of a query.
    pub(crate) fn query(&mut self, callee: &Foreign, arguments: &[Value]) -> Option<Value> {
        let is_store = match &callee.source {
            // A `Map` or an array.
            Source::Builtin => {
                let is_a_cache =
                    arguments.first().is_some_and(|it| matches!(it.kind, Kind::Template(_) | Kind::Array(_)));
                let is_lookup = list!("get set delete find findindex").has(&callee.name);
                is_lookup && !is_a_cache && !callee.owner.starts_with(char::is_uppercase)
            }
            // Unlike `update('orders')`, lodash's `get(order, 'id')` names no table.
            Source::Package(name) if *name == callee.owner => arguments.first().is_none_or(|it| it.text().is_some()),
            _ => true,
        };
        // A table may be called `forms` or `notifications` too.
        let is_messaging = list!("pubsub bus broker publisher channel qstash").touches(&callee.owner)
            && callee.name.starts_with("publish");
        let is_incidental = || is_messaging || INCIDENTAL.touches(&callee.owner) || INCIDENTAL.touches(&callee.name);
        if !is_store || (!self.is_surely_query(callee, arguments) && is_incidental()) {
            return None;
        } else if moves_value(&callee.name) {
            let kind = words::parts(&callee.name).collect::<Vec<_>>().join(" ").to_lowercase();
            return Some(self.access(Verb::Pay, kind, None, arguments, callee));
        }
        let (verb, object) = parse(&callee.name).filter(|it| !list!("connection conn pool database").has(&it.1))?;
        // Such as `getClient()`, which gives something to make queries with.
        let is_given_nothing = arguments.iter().all(|it| it.interest() < 3 && self.lineage(it).keys.is_empty());
        if callee.name.starts_with("get") && is_given_nothing && !self.is_surely_query(callee, arguments) {
            return None;
        }
        // A function that is missing, and is told who acts, may do anything with that.
        let is_function =
            matches!(&callee.source, Source::Missing(from) if *from == callee.owner || callee.owner.is_empty());
        if is_function && arguments.iter().any(|it| matches!(it.kind, Kind::Actor(_) | Kind::Context)) {
            return None;
        }
        let named = |noun: String| Some(noun).filter(|noun| noun.len() > 1 && !HANDLE.has(noun));
        let owner =
            named(words::noun(&callee.owner)).filter(|_| !HANDLE.has(&callee.owner) && &*callee.owner != "this");
        let table = arguments.first().and_then(|it| self.name_of(it)).filter(|_| owner.is_none());
        let of_record = arguments.first().and_then(|it| match &it.kind {
            Kind::Record(access) => Some(self.accesses[*access].kind.clone()),
            Kind::Field(access, name) if list!("id").has(name) => Some(self.accesses[*access].kind.clone()),
            _ => None,
        });
        let rest = &arguments[usize::from(table.is_some() && object.is_empty())..];
        let changes_it = (!object.is_empty() || owner.is_none()) && verb != Verb::Read && verb != Verb::Create;
        let option = arguments.first().and_then(|it| self.entry(it, "model").or_else(|| self.entry(it, "collection")));
        let option = option.and_then(|it| it.text().map(|it| words::noun(it)));
        let kind = option.or(of_record.filter(|_| changes_it)).or(named(object));
        let kind = kind.or(table.and_then(|it| named(words::noun(it)))).or(owner);
        let verb =
            if &*callee.name == "save" && rest.first().is_some_and(|it| self.is_new(it)) { Verb::Create } else { verb };
        let value = self.access(verb, kind.unwrap_or_else(|| "record".to_owned()), None, rest, callee);
        Some(self.settle(value, &callee.name, arguments))
    }

    pub(crate) fn is_surely_query(&self, callee: &Foreign, arguments: &[Value]) -> bool {
        let is_on_a_store = list!("model repository repo dao collection db tx trx").touches(&callee.owner);
        let has_id = |it: &Value| self.entry(it, "id").or_else(|| self.entry(it, "_id")).is_some();
        let is_by_id = callee.name.ends_with("yId") || arguments.first().is_some_and(has_id);
        callee.source != Source::Builtin
            && (is_on_a_store
                || (is_by_id && callee.owner.starts_with(char::is_uppercase))
                || METHODS.has(&callee.name)
                || arguments.iter().any(|it| self.entry(it, "where").or_else(|| self.entry(it, "data")).is_some()))
    }

    /// Mongoose's `new Note({…})`, which counts once it is saved.
    pub(crate) fn document(&mut self, model: &Foreign, arguments: &[Value]) -> Value {
        let document = self.access(Verb::Create, words::noun(&model.name), None, arguments, model);
        if let Some(access) = self.accesses.last_mut() {
            (access.standing, access.is_certain) = (Standing::Draft, true);
        }
        document
    }

    /// An entity without an id, which `save` inserts.
    fn is_new(&self, entity: &Value) -> bool {
        match entity.kind {
            Kind::Record(access) => self.accesses[access].verb == Verb::Create,
            _ => self.entry(entity, "id").is_none(),
        }
    }

    /// `where('id', '=', id)`, `where('note.id = :id', {id})` or `where({id})`.
    fn given(&mut self, arguments: &[Value]) -> Vec<Column> {
        match (arguments.first().and_then(|it| self.name_of(it)).cloned(), arguments) {
            (Some(text), [condition, values]) if text.contains([':', '?']) => self.condition(condition, values),
            (Some(column), [_, .., last]) => self.columns(&column, last),
            _ => arguments.iter().flat_map(|it| self.filter(it)).collect(),
        }
    }

    /// A method of a query that is being built, or of the record that one found.
    pub(crate) fn of_record(&mut self, access: usize, record: &Value, name: &Name, arguments: &[Value]) -> Value {
        let column = arguments.first().and_then(|it| self.name_of(it)).cloned();
        let found_by = self.accesses[access].verb;
        match (&**name, parse(name)) {
            ("where" | "andWhere" | "whereIn" | "whereRaw" | "whereExists" | "eq" | "in" | "match", _) => {
                let filter = self.given(arguments);
                self.accesses[access].is_certain = true;
                self.narrow(access, filter);
            }
            ("whereNot" | "neq", _) => {
                let filter = self.given(arguments).into_iter().map(|(column, value, _)| (column, value, Change::Not));
                self.narrow(access, filter.collect());
            }
            ("orWhere", _) => {
                let filter = self.given(arguments);
                self.widen(access, filter);
            }
            ("from" | "into", _) => self.accesses[access].kind = words::noun(column.as_deref().unwrap_or("record")),
            ("set" | "values", _) if found_by != Verb::Read => {
                let writes = self.given(arguments);
                self.write(access, writes);
            }
            ("set", _) => {
                self.draft(access, &column.unwrap_or_default(), &arguments.last().cloned().unwrap_or_default());
            }
            ("get", _) if column.is_some() => return self.index(record, arguments[0].clone()),
            ("save", _) if found_by == Verb::Create && self.accesses[access].standing == Standing::Draft => {
                return self.save(access, Verb::Create, self.accesses[access].writes.clone(), record);
            }
            ("save", _) if found_by == Verb::Create => {}
            (_, Some((verb @ (Verb::Update | Verb::Delete | Verb::Pay), _))) => {
                let writes = match &**name {
                    "increment" | "decrement" => {
                        let column = column.or_else(|| self.given(arguments).pop().map(|it| it.0)).unwrap_or_default();
                        vec![(column, Value::default(), if &**name == "increment" { Change::Up } else { Change::Down })]
                    }
                    _ => self.given(arguments),
                };
                return self.save(access, if verb == Verb::Pay { Verb::Update } else { verb }, writes, record);
            }
            // A join that brings in the actor's rows is how many queries are scoped.
            _ if list!("join").touches(name) && self.lineage_of_all(arguments).has_actor => {
                self.accesses[access].scope = Some(self.here());
            }
            // Such as `doc.isOwnedBy(user)`, from a schema that cannot be seen.
            _ if self.lineage_of_all(arguments).has_actor => {
                return self.opaque(&Foreign::new(name, Source::Injected), self.own_lineage(record), arguments);
            }
            _ => {}
        }
        let value = self.found(access).telling(record.lineage.checks);
        self.settle(value, name, arguments)
    }

    /// Writes a record that was found before, with what has been assigned to it since.
    fn save(&mut self, access: usize, verb: Verb, mut writes: Vec<Column>, record: &Value) -> Value {
        for draft in self.accesses.iter_mut().filter(|it| it.record == Some(access) && it.standing == Standing::Draft) {
            draft.standing = Standing::Void;
            writes.append(&mut draft.writes);
        }
        let written = self.derive(access, verb);
        self.accesses[written].writes = writes;
        self.accesses[written].paths.decided |= record.lineage.checks;
        self.found(written)
    }

    /// A query may throw if it finds nothing, or hand what it finds to a callback.
    fn settle(&mut self, mut value: Value, name: &str, arguments: &[Value]) -> Value {
        if let (Kind::Record(access), Some(callback)) =
            (value.kind.clone(), arguments.last().filter(|it| it.is_closure()))
            && !list!("where").touches(name)
        {
            if arguments.len() == 1 && self.accesses[access].verb == Verb::Read {
                let outer = self.predicate.replace(access);
                self.call_value(callback, std::slice::from_ref(&value));
                (self.predicate, value) = (outer, self.found(access));
            } else {
                self.call_value(callback, &[Value::default(), value.clone()]);
            }
        }
        let insists = ["OrThrow", "OrFail", "orFail"].iter().any(|it| name.contains(it));
        let is_strict_write =
            ["update", "delete"].contains(&name) && arguments.iter().any(|it| self.entry(it, "where").is_some());
        if insists || is_strict_write {
            let found = value.outcomes()[0].clone().deciding(value.lineage.checks);
            (self.tested, self.enforced) = (self.tested | found.decided, self.enforced | found.decided);
            return Kind::Promise((found, value).into()).into();
        }
        // Other names are those of stores that answer at once, too.
        if ["findFirst", "findUnique"].contains(&name) {
            Kind::Promise((Paths::any(), value).into()).into()
        } else {
            value
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_method_names_its_verb_and_its_kind() {
        let parsed =
            ["findByIdAndDelete", "softDeleteOrderItems", "updateTable", "createQueryBuilder", "render"].map(parse);
        let expected = [(Verb::Delete, ""), (Verb::Delete, "order item"), (Verb::Update, ""), (Verb::Read, "")];
        assert_eq!(parsed[..4], expected.map(|(verb, kind)| Some((verb, kind.to_owned()))));
        assert_eq!(parsed[4], None);
    }
}
