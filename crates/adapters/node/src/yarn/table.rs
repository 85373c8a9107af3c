//! What both of Yarn's lockfiles are: a table from descriptors, `name@range`, to the records that satisfy them.

use std::collections::{BTreeMap, HashMap};

use codegenie_plan::{EdgeKind, Origin, Pin};

use super::Kind;
use crate::indented::Outline;
use crate::spec;

pub(super) struct Table {
    pub kind: Kind,
    /// All that comes before the first record.
    pub preamble: String,
    pub records: Vec<Record>,
    /// By [`Kind::key`]: each descriptor as it is spelled, and the place of its record.
    index: HashMap<String, Vec<(String, usize)>>,
}

#[derive(Clone)]
pub(super) struct Record {
    pub descriptors: Vec<String>,
    pub role: Role,
    pub needs: Vec<(String, String, EdgeKind)>,
    /// Where the lockfile says that it is.
    pub address: Option<String>,
    pub line: usize,
    /// The comments before it, and its header.
    pub head: String,
    /// The lines below that. Empty for one that Berry has yet to describe.
    pub body: String,
}

#[derive(Clone)]
pub(super) enum Role {
    Workspace(String),
    Package(Origin),
}

/// From each descriptor, as it is spelled, to its record.
pub(super) type Bindings<'a> = BTreeMap<String, &'a Record>;

impl Record {
    /// With the text of `entry`, and as yet no meaning.
    pub(super) fn spelled(line: usize, entry: &Outline, descriptors: Vec<String>, role: Role) -> Self {
        // Berry puts the `:` of a very long header on a line of its own.
        let (colon, fields) =
            entry.children.split_at(usize::from(entry.children.first().is_some_and(|it| it.line.trim() == ":")));
        let head =
            format!("{}{}{}", entry.lead.trim_start_matches('\n'), entry.line, colon.first().map_or("", |it| &it.line));
        let fields = colon.iter().flat_map(|it| &it.children).chain(fields);
        let body = fields.map(Outline::to_string).collect::<String>().trim_end().to_owned() + "\n";
        Self { descriptors, role, needs: Vec::new(), address: None, line, head, body }
    }

    pub(super) fn pin(&self) -> Option<&Pin> {
        match &self.role {
            Role::Package(Origin::Registry(locked)) => Some(&locked.pin),
            _ => None,
        }
    }

    /// Names it in a graph.
    pub(super) fn key(&self) -> &str {
        match &self.role {
            Role::Workspace(location) => location,
            Role::Package(_) => &self.descriptors[0],
        }
    }
}

impl Table {
    pub(super) fn new(kind: Kind, preamble: String, records: Vec<Record>) -> Self {
        let mut index = HashMap::<_, Vec<_>>::new();
        for (place, record) in records.iter().enumerate() {
            for descriptor in &record.descriptors {
                let (name, spec) = spec::split_name(descriptor);
                index.entry(kind.key("", name, spec)).or_default().push((descriptor.clone(), place));
            }
        }
        Self { kind, preamble, records, index }
    }

    /// There are several where Berry tells descriptors apart by their parameters.
    pub(super) fn under(&self, key: &str) -> impl Iterator<Item = (&String, &Record)> {
        self.index.get(key).into_iter().flatten().map(|(descriptor, place)| (descriptor, &self.records[*place]))
    }

    pub(super) fn get(&self, key: &str) -> Option<&Record> {
        self.under(key).next().map(|(_, record)| record)
    }

    pub(super) fn bindings(&self) -> Bindings<'_> {
        self.records.iter().flat_map(|record| record.descriptors.iter().map(move |it| (it.clone(), record))).collect()
    }

    /// The lockfile of `bindings` in Yarn's own order, with what `body` makes of each record.
    pub(super) fn render(&self, bindings: &Bindings, body: impl Fn(&Record) -> String) -> String {
        let mut blocks = BTreeMap::<_, (Vec<&str>, &Record)>::new();
        for (descriptor, record) in bindings.iter().filter(|(_, record)| !record.body.is_empty()) {
            // Yarn 1 gives an alias a block of its own, unless an older Yarn had put them together.
            let name = |descriptor| spec::split_name(descriptor).0;
            let is_there = record.descriptors.iter().any(|it| name(it) == name(descriptor));
            let group =
                (self.kind == Kind::Classic).then(|| name(if is_there { &record.descriptors[0] } else { descriptor }));
            let own = record.pin().is_none().then(|| record.key());
            blocks.entry((&record.body, group, own)).or_insert((Vec::new(), record)).0.push(descriptor);
        }
        let mut blocks: Vec<_> = blocks.into_values().collect();
        blocks.sort_by_cached_key(|(descriptors, _)| {
            if self.kind == Kind::Classic { descriptors[0].to_owned() } else { descriptors.join(", ") }
        });
        let text = |(descriptors, record): (Vec<&str>, &Record)| {
            let is_same = descriptors.len() == record.descriptors.len()
                && record.descriptors.iter().all(|it| descriptors.contains(&&**it));
            (if is_same { record.head.clone() } else { self.kind.header(&descriptors) }) + &body(record)
        };
        self.preamble.clone() + &blocks.into_iter().map(text).collect::<Vec<_>>().join("\n")
    }
}
