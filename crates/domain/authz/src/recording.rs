//! How the machine notes each read and write of stored data.

use crate::access::{Access, Column, Standing, Verb};
use crate::ir::{Constant, Name};
use crate::keys::Keys;
use crate::machine::{Machine, Mode, Stage};
use crate::paths::{Fact, Paths};
use crate::value::{Change, Foreign, Kind, Source, Value};
use crate::words::{self, list};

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
        let is_certain = sql.is_some() || self.is_surely_query(callee, arguments);
        let [mut filter, writes] = sql.unwrap_or_else(|| self.filter_and_writes(verb, arguments));
        // `findByPk(…)` and `getByTeamId(…)` name the column of their first argument.
        let named = callee
            .name
            .split_once("By")
            .or_else(|| callee.name.split_once("by"))
            .and_then(|(_, rest)| rest.split_inclusive("Id").next());
        if let (Some(named), Some((column, ..))) = (named, filter.first_mut().filter(|it| it.0.is_empty())) {
            *column = if named == "Pk" { "id" } else { named }.into();
        }
        self.accesses.push(Access {
            verb,
            kind,
            filter: Vec::new(),
            writes: Vec::new(),
            keys: Keys::NONE,
            identifying: Keys::NONE,
            checks: 0,
            scope: None,
            is_by_secret: false,
            is_certain,
            is_in_middleware: self.stage == Stage::Middleware,
            standing: self.standing(verb),
            paths: self.paths.clone(),
            place: self.site.clone(),
            source: callee.source.clone(),
            record: None,
        });
        let access = self.accesses.len() - 1;
        self.narrow(access, filter);
        self.write(access, writes);
        let Access { keys, scope, filter, .. } = &self.accesses[access];
        let is_optional = filter.iter().any(|it| it.2 == Change::Optional);
        if verb == Verb::Read && scope.is_none() && !keys.is_empty() && !is_optional {
            let asked = crate::value::Lineage { keys: *keys, checks: 0, ..self.lineage_of_all(arguments) };
            self.accesses[access].checks = self.meeting(asked).checks;
        }
        self.found(access)
    }

    fn standing(&self, verb: Verb) -> Standing {
        match (self.mode, verb) {
            (Mode::Serving, _) | (Mode::Reading, Verb::Read | Verb::Send) => Standing::Real,
            _ => Standing::Void,
        }
    }

    pub(crate) fn narrow(&mut self, access: usize, filter: Vec<Column>) {
        // Beside an id, a code or a name is one more column, and in a path a name is an id.
        let has_id = filter.iter().any(|(column, value, _)| list!("id").has(column) && self.is_chosen_id(value));
        let is_secret =
            |name: &str| words::is_secret(name) && (!has_id || list!("token secret hash otp").touches(name));
        for (column, value, change) in &filter {
            let earlier =
                if let Kind::Record(id) | Kind::Field(id, _) = value.kind { Some(&self.accesses[id]) } else { None };
            let is_secret = match &value.kind {
                Kind::Input(key) if key.starts_with("params.") && list!("username email").touches(key) => false,
                Kind::Input(key) => is_secret(key) || is_secret(column),
                _ => earlier.map_or_else(|| is_secret(column), |it| it.is_by_secret),
            };
            let scope = earlier.and_then(|it| it.scope.clone()).unwrap_or_else(|| self.here());
            let keys = if *change == Change::Not { Keys::NONE } else { self.keys(value) };
            let scope = (self.is_actor(value) && ![Change::Not, Change::Optional].contains(change)).then_some(scope);
            let access = &mut self.accesses[access];
            access.is_by_secret |= is_secret && !keys.is_empty();
            access.scope = access.scope.take().or(scope);
            access.keys |= keys;
            access.paths.decided |= value.lineage.checks;
        }
        self.accesses[access].filter.extend(filter);
        let values = || self.accesses[access].filter.iter().map(|(_, value, _)| value);
        let identifies = |(column, value, _): &&Column| match &value.kind {
            Kind::Field(_, name) => words::is_identity(name) || words::is_identity(column),
            _ => true,
        };
        let identifying = self.accesses[access].filter.iter().filter(identifies).map(|it| self.keys(&it.1)).collect();
        if self.stage == Stage::Handler && values().any(Value::is_the_user) {
            self.body.is_personal |= !self.accesses[access].keys.is_empty();
            self.body.users_own.push(Some(self.accesses[access].kind.clone()));
        }
        self.accesses[access].identifying = identifying;
    }

    /// `orWhere`: an alternative to all that came before.
    pub(crate) fn widen(&mut self, access: usize, alternative: Vec<Column>) {
        let earlier = std::mem::take(&mut self.accesses[access].filter);
        self.accesses[access].scope = None;
        self.narrow(access, self.any_of(vec![earlier, alternative]));
    }

    /// A new record, or a payment, is about the records that it refers to.
    pub(crate) fn write(&mut self, access: usize, writes: Vec<Column>) {
        if matches!(self.accesses[access].verb, Verb::Create | Verb::Pay) {
            let refers = |(column, value, _): &&Column| match &value.kind {
                Kind::Input(key) => words::is_id(column) || words::is_id(key),
                Kind::Record(_) | Kind::Field(..) => true,
                _ => words::is_id(column),
            };
            let keys: Keys = writes.iter().filter(refers).map(|(_, value, _)| self.keys(value)).collect();
            let scope = writes.iter().find_map(|(_, value, _)| match value.kind {
                Kind::Record(id) | Kind::Field(id, _) if !self.accesses[id].keys.is_empty() => {
                    self.accesses[id].scope.clone()
                }
                _ => None,
            });
            let actors = || writes.iter().map(|(_, value, _)| value).filter(|it| self.is_actor(it));
            let is_for_oneself = keys.is_empty() && actors().next().is_some() && actors().all(Value::is_the_user);
            if self.stage == Stage::Handler && is_for_oneself {
                self.body.is_personal = true;
                self.body.users_own.push(Some(self.accesses[access].kind.clone()));
            }
            self.accesses[access].keys |= keys;
            self.accesses[access].scope = scope;
        }
        self.accesses[access].writes.extend(writes);
    }

    /// Another access of the same record, here and now.
    pub(crate) fn derive(&mut self, access: usize, verb: Verb) -> usize {
        let standing = self.standing(verb);
        let paths = self.paths.clone();
        let place = self.site.clone();
        let record = Some(access);
        self.steps += 8;
        self.accesses.push(Access {
            verb,
            standing,
            paths,
            place,
            record,
            is_in_middleware: self.stage == Stage::Middleware,
            ..self.accesses[access].clone()
        });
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
        let Access { filter, keys, identifying, scope, .. } = &self.accesses[id];
        let identifying = *identifying;
        let excludes_actor = filter.iter().any(|(_, value, change)| *change == Change::Not && self.is_actor(value));
        let is_admin = |(column, value, _): &Column| match &value.kind {
            Kind::Constant(Constant::Text(role)) => words::PRIVILEGED.touches(role),
            _ => words::PRIVILEGED.touches(column),
        };
        let fact = match scope {
            Some(_) if keys.is_empty() => filter.iter().any(is_admin).then_some(Fact::Privileged),
            Some(_) if identifying.is_empty() => None,
            Some(place) => Some(Fact::Is(identifying, place.clone())),
            None => (excludes_actor && !keys.is_empty()).then(|| Fact::IsNot(*keys, self.here())),
        };
        let shown = fact.map(|fact| Value::check(self.knowing(fact), Paths::any())).unwrap_or_default();
        Value { kind: Kind::Record(id), ..shown }.telling(self.tie(identifying))
    }
}
