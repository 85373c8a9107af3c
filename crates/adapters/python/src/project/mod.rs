//! What a Python project's own files say. Nothing here runs a program.

pub(crate) mod commits;
mod declaration;
pub(crate) mod exports;
mod file_set;
mod format;
mod gaps;
mod graph;
mod lockfile;
mod manifest;
mod poetry;
mod read;
mod requirements;
mod scanned;
mod sources;
mod uv;

use std::collections::HashMap;
use std::sync::Arc;

use codegenie_ports::{Project, Published};
use codegenie_types::Error;

pub(crate) use self::declaration::{Declaration, Purpose};
pub(crate) use self::file_set::{Requirements, Role};
pub(crate) use self::format::Format;
pub(crate) use self::manifest::{MANIFEST, Manifest};
pub(crate) use self::sources::{Entry, NamedIndex, Need, Rank, Source, Sources};
pub(crate) use self::uv::indexes as uv_indexes;

impl Sources {
    pub(crate) fn project(self, published: &Published) -> Project {
        let (graph, unmet) = graph::build(&self, published);
        let out_of_step = unmet.zip(self.format.lock_command()).map(|(how, command)| {
            Error::lasting("lockfile.out_of_step", format!("{} is out of step: {how}", self.lockfile))
                .with_hint(format!("run `{command}`, and commit the result"))
        });
        let gaps = gaps::of_entries(&self);
        // A package that several files pin counts as the first one's.
        let places = self.entries.iter().rev().filter_map(|it| Some((it.pin()?.to_string(), it.file.clone())));
        let mut elsewhere: HashMap<_, _> = places.collect();
        elsewhere.retain(|_, file| *file != self.lockfile);
        let pins = self.pins();
        let yanked = pins.iter().filter(|pin| published.get(pin).is_some_and(|it| it.deprecated.is_some()));
        Project {
            notes: yanked.map(|pin| format!("{pin} is yanked")).collect(),
            lacks: pins.into_iter().filter(|pin| !published.contains_key(pin)).collect(),
            not_assessed: [gaps, self.not_assessed].concat(),
            sources: self.files.into_keys().collect(),
            graph: Arc::new(graph),
            lockfile: self.lockfile,
            ignores: Vec::new(),
            twin: None,
            release_age: None,
            out_of_step,
            elsewhere,
        }
    }
}
