//! A lockfile in which only some packages have moved, made of records from the old one and the new.

use std::collections::HashSet;

use super::Yarn;
use super::table::{Record, Role};
use crate::indented::Outline;

pub(super) fn between(stage: &Yarn, old: &Yarn, new: &Yarn, taken: &HashSet<String>) -> Option<String> {
    // There is no telling which stage a stray belongs to.
    let strays = Some(old.strays()).filter(|strays| *strays == new.strays())?;
    let bindings = stage.walk(&[&old.table, &new.table], &strays, |_, request| {
        new.table.get(&request.key).filter(|it| it.pin().is_some_and(|pin| taken.contains(pin.name.as_str())))
    });
    Some(old.table.render(&bindings, |record| match &record.role {
        Role::Workspace(location) => workspace(stage, location, record, new).unwrap_or_else(|| record.body.clone()),
        Role::Package(_) => record.body.clone(),
    }))
}

/// Berry repeats a workspace's ranges. Each that this stage has raised is taken from the new lockfile.
fn workspace(stage: &Yarn, location: &str, old: &Record, new: &Yarn) -> Option<String> {
    let last = Outline::parse(&new.table.records.iter().find(|it| it.key() == location)?.body);
    let mut body = Outline::parse(&old.body);
    for (line, last) in body.child_mut("dependencies")?.children.iter_mut().zip(&last.child("dependencies")?.children) {
        let (name, spec) = (last.key(), last.value());
        if [&*spec, spec.trim_start_matches("npm:")]
            .iter()
            .any(|spec| !stage.sources.sites(location, &name, spec).is_empty())
        {
            line.clone_from(last);
        }
    }
    Some(body.to_string())
}
