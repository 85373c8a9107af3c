//! Takes the arguments of a query apart: what chooses its rows, and what it writes.

use crate::access::{Column, Verb};
use crate::ir::Name;
use crate::machine::Machine;
use crate::value::{Change, Kind, Value};
use crate::words::{List, list};

const OPERATORS: List = list!("id in equals eq is set connect some data and or");
const CHANGES: [(List, Change); 3] = [
    (list!("increment inc push addtoset pull"), Change::Up),
    (list!("decrement"), Change::Down),
    (list!("not ne notin nin"), Change::Not),
];

impl Machine<'_> {
    pub(crate) fn filter_and_writes(&mut self, verb: Verb, arguments: &[Value]) -> [Vec<Column>; 2] {
        let (mut filter, mut writes) = (Vec::new(), Vec::new());
        let has_where = arguments.iter().any(|it| self.entry(it, "where").is_some());
        for (number, argument) in arguments.iter().enumerate().filter(|(_, it)| !it.is_closure()) {
            if let Some(condition) = self.entry(argument, "where") {
                filter.extend(self.filter(&condition));
                let parts = ["data", "update", "select"].into_iter().filter_map(|it| self.entry(argument, it));
                writes.extend(parts.flat_map(|it| self.columns(&"".into(), &it)));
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

    /// Drizzle and Kysely also take a function of the table and its operators.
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
        let mut found = Vec::new();
        // An object may hold itself.
        self.gather((name, value, Change::Set), &mut found, &mut 200);
        found
    }

    fn gather(&self, (name, value, change): (&Name, &Value, Change), found: &mut Vec<Column>, budget: &mut u8) {
        let Some(left) = budget.checked_sub(1) else { return };
        *budget = left;
        // `{field: 'id', value}`
        if let (Some(field), Some(value)) = (self.entry(value, "field"), self.entry(value, "value")) {
            return self.gather((field.text().unwrap_or(name), &value, change), found, budget);
        }
        match &value.kind {
            Kind::Object(id) => {
                for (key, inner) in self.objects[*id].iter().take(64) {
                    let own = CHANGES.iter().find(|it| it.0.has(key)).map(|it| it.1);
                    let is_operator = own.is_some() || (OPERATORS.has(key) && !name.is_empty());
                    let column = if is_operator { name } else { key };
                    if let (Kind::Array(all), true) = (&inner.kind, list!("or").has(key)) {
                        let alternative = |it| {
                            let mut own = Vec::new();
                            self.gather((column, it, change), &mut own, budget);
                            own
                        };
                        let alternatives = all.iter().map(alternative).collect();
                        found.extend(self.any_of(alternatives));
                    } else {
                        self.gather((column, inner, own.unwrap_or(change)), found, budget);
                    }
                }
            }
            Kind::Array(items) | Kind::Template(items) => {
                items.iter().for_each(|item| self.gather((name, item, change), found, budget));
            }
            Kind::Changed(own) => found.push((name.clone(), value.clone(), *own)),
            _ => found.push((name.clone(), value.clone(), change)),
        }
    }

    /// An `OR` narrows rows to the actor's only if each of its alternatives does.
    pub(crate) fn any_of(&self, alternatives: Vec<Vec<Column>>) -> Vec<Column> {
        let may_narrow = |(_, value, _): &Column| !matches!(value.kind, Kind::Input(_) | Kind::Constant(_));
        let is_open = alternatives.iter().any(|it| !it.is_empty() && !it.iter().any(may_narrow));
        let loosened = |(column, value, change): Column| {
            let change = if is_open && self.is_actor(&value) { Change::Optional } else { change };
            (column, value, change)
        };
        alternatives.into_iter().flatten().map(loosened).collect()
    }
}
