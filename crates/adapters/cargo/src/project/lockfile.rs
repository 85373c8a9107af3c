//! `Cargo.lock`, in its four formats. Cargo moves a lockfile to the newest one whenever it changes it, so what it has
//! resolved is written again here, in the format that the project has.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::{self, Write};

use codegenie_plan::Pin;
use codegenie_types::{Error, Result};
use toml_edit::{Item, Table};

use codegenie_support::TomlFile;

pub(crate) const LOCKFILE: &str = "Cargo.lock";
const NEWEST_FORMAT: i64 = 4;
const MAX_PACKAGES: usize = 100_000;

/// It sorts as Cargo lists them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id {
    pub name: String,
    pub version: semver::Version,
    /// `None` for a folder.
    pub source: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Entry {
    pub checksum: Option<String>,
    pub dependencies: BTreeSet<Id>,
    /// What `[replace]` has put in its place.
    pub replace: Option<Id>,
}

#[derive(Clone)]
pub(crate) struct Lockfile {
    pub packages: BTreeMap<Id, Entry>,
    pub unused_patches: Vec<Id>,
    layout: Layout,
    lines: HashMap<Id, usize>,
}

/// How it is written, whatever it locks.
#[derive(Clone)]
struct Layout {
    /// The comments and the `version` before the first table.
    head: String,
    /// Format 1 spells each dependency out, and keeps the checksums under `[metadata]`.
    is_first_format: bool,
    /// The oldest ones set the root package apart.
    root: Option<Id>,
    /// What else is under `[metadata]`.
    metadata: BTreeMap<String, String>,
    has_crlf: bool,
}

impl Id {
    /// `None` unless it comes from a registry.
    pub(crate) fn pin(&self) -> Option<Pin> {
        self.source.as_ref().filter(|it| it.starts_with("registry+") || it.starts_with("sparse+"))?;
        Some(Pin { name: self.name.parse().ok()?, version: self.version.to_string().parse().ok()? })
    }

    /// Without a git commit, as another entry refers to it.
    fn place(&self) -> Option<&str> {
        self.source.as_deref()?.split('#').next()
    }
}

/// In full, as format 1 refers to it.
impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)?;
        self.place().map_or(Ok(()), |place| write!(f, " ({place})"))
    }
}

impl Lockfile {
    pub(crate) fn parse(file: &TomlFile) -> Result<Self> {
        let format = file.get(&["version"]).map(Item::as_integer);
        if format.is_some_and(|number| number.is_none_or(|number| !(1..=NEWEST_FORMAT).contains(&number))) {
            let message = format!("{} is in a format other than 1 to {NEWEST_FORMAT}", file.path);
            return Err(Error::lasting("lockfile.unsupported_version", message).with_hint("upgrade codegenie"));
        }
        let listed = |field: &[&str]| file.get(field).and_then(Item::as_array_of_tables).into_iter().flatten();
        let root = file.get(&["root"]).and_then(Item::as_table);
        let tables: Vec<_> = root.into_iter().chain(listed(&["package"])).collect();
        if tables.len() > MAX_PACKAGES {
            let message = format!("{} has more than the limit of {MAX_PACKAGES} entries", file.path);
            return Err(Error::lasting("input.too_large", message));
        }
        let ids = tables.iter().map(|table| id(file, table)).collect::<Result<Vec<_>>>()?;
        let names = Names::of(&ids);

        let mut metadata: BTreeMap<_, _> = file
            .entries(&["metadata"])
            .filter_map(|(key, it)| Some((key.to_owned(), it.as_str()?.to_owned())))
            .collect();
        let mut packages = BTreeMap::new();
        for (id, table) in ids.iter().zip(&tables) {
            let find = |reference: &str| {
                let unknown =
                    || file.malformed(format!("{} needs {reference:?}, which is not one of its entries", id.name));
                names.find(reference).cloned().ok_or_else(unknown)
            };
            let in_metadata = metadata.remove(&format!("checksum {id}")).filter(|it| it != "<none>");
            let entry = Entry {
                checksum: string(table, "checksum").map(str::to_owned).or(in_metadata),
                dependencies: references(table).map(find).collect::<Result<_>>()?,
                replace: string(table, "replace").map(find).transpose()?,
            };
            if packages.insert(id.clone(), entry).is_some() {
                return Err(file.malformed(format!("it has two entries for {} {}", id.name, id.version)));
            }
        }
        metadata.retain(|key, _| !key.starts_with("checksum "));

        let is_short = |table: &&Table| table.contains_key("checksum") || references(table).any(|it| !it.contains(' '));
        let first_table = tables.iter().filter_map(|table| table.span()).map(|span| span.start).min();
        let layout = Layout {
            head: file.text[..first_table.unwrap_or(file.text.len())].replace("\r\n", "\n"),
            is_first_format: format.is_none() && !tables.iter().any(is_short),
            root: root.and(ids.first().cloned()),
            metadata,
            has_crlf: file.text.contains("\r\n"),
        };
        let breaks: Vec<_> = file.text.match_indices('\n').map(|(at, _)| at).collect();
        let line =
            |table: &Table| Some(1 + breaks.partition_point(|at| Some(*at) < table["name"].span().map(|it| it.start)));
        Ok(Self {
            unused_patches: listed(&["patch", "unused"]).map(|table| id(file, table)).collect::<Result<_>>()?,
            lines: ids.iter().cloned().zip(tables.into_iter().filter_map(line)).collect(),
            packages,
            layout,
        })
    }

    /// What the graph calls each entry. Only a version that comes from two places has its source in there.
    pub(crate) fn keys(&self) -> HashMap<&Id, String> {
        let names = Names::of(self.packages.keys());
        let key = |id: &Id| if names.twins(id) > 1 { id.to_string() } else { format!("{}@{}", id.name, id.version) };
        self.packages.keys().map(|id| (id, key(id))).collect()
    }

    pub(crate) fn lines(&self) -> HashMap<String, usize> {
        self.keys().into_iter().filter_map(|(id, key)| Some((key, *self.lines.get(id)?))).collect()
    }

    pub(crate) fn render(&self) -> String {
        let Layout { head, is_first_format, root, metadata, has_crlf } = &self.layout;
        let names = Names::of(self.packages.keys());
        let reference = |id: &Id| if *is_first_format { id.to_string() } else { names.shortest(id) };
        let (mut text, mut metadata) = (head.clone(), metadata.clone());
        let (roots, others): (Vec<_>, Vec<_>) = self.packages.iter().partition(|(id, _)| Some(*id) == root.as_ref());
        for (id, Entry { checksum, dependencies, replace }) in roots.into_iter().chain(others) {
            write_id(&mut text, if Some(id) == root.as_ref() { "[root]" } else { "[[package]]" }, id);
            match checksum {
                _ if *is_first_format && id.source.is_some() => {
                    metadata.insert(format!("checksum {id}"), checksum.as_deref().unwrap_or("<none>").to_owned());
                }
                Some(checksum) => _ = writeln!(text, "checksum = {}", quoted(checksum)),
                None => {}
            }
            let mut dependencies: Vec<_> = dependencies.iter().collect();
            dependencies.sort_by_cached_key(|id| (&id.name, id.version.to_string()));
            if !dependencies.is_empty() {
                let lines: Vec<_> = dependencies.into_iter().map(|id| quoted(&reference(id))).collect();
                _ = writeln!(text, "dependencies = [\n {},\n]", lines.join(",\n "));
            }
            text.extend(replace.iter().map(|id| format!("replace = {}\n", quoted(&reference(id)))));
            text.push('\n');
        }
        for id in &self.unused_patches {
            write_id(&mut text, "[[patch.unused]]", id);
            text.push('\n');
        }
        if !metadata.is_empty() {
            text += "[metadata]\n";
            text.extend(metadata.iter().map(|(key, value)| format!("{} = {}\n", quoted(key), quoted(value))));
        } else if !is_first_format {
            text.pop();
        }
        if *has_crlf { text.replace('\n', "\r\n") } else { text }
    }
}

/// The entries by their names.
struct Names<'a>(HashMap<&'a str, Vec<&'a Id>>);

impl<'a> Names<'a> {
    fn of(ids: impl IntoIterator<Item = &'a Id>) -> Self {
        let mut names = HashMap::<_, Vec<_>>::new();
        for id in ids {
            names.entry(id.name.as_str()).or_default().push(id);
        }
        Self(names)
    }

    /// From `name`, `name version` or `name version (source)`. Of several, one without a source means the folder.
    fn find(&self, reference: &str) -> Option<&'a Id> {
        let mut parts = reference.splitn(3, ' ');
        let (name, version) = (parts.next()?, parts.next());
        let place = parts.next().and_then(|it| it.strip_prefix('(')?.strip_suffix(')')?.split('#').next());
        let mut fitting = self.0.get(name)?.clone();
        fitting.retain(|id| version.is_none_or(|version| id.version.to_string() == version));
        if fitting.len() > 1 || place.is_some() {
            fitting.retain(|id| id.place() == place);
        }
        fitting.pop().filter(|_| fitting.is_empty())
    }

    /// How many have its name and its version.
    fn twins(&self, id: &Id) -> usize {
        self.0.get(id.name.as_str()).into_iter().flatten().filter(|other| other.version == id.version).count()
    }

    fn shortest(&self, id: &Id) -> String {
        match self.0.get(id.name.as_str()).map_or(0, Vec::len) {
            1 => id.name.clone(),
            _ if self.twins(id) == 1 => format!("{} {}", id.name, id.version),
            _ => id.to_string(),
        }
    }
}

fn id(file: &TomlFile, table: &Table) -> Result<Id> {
    let name = string(table, "name").ok_or_else(|| file.malformed("an entry has no name"))?;
    let version = string(table, "version").and_then(|it| it.parse().ok());
    let version = version.ok_or_else(|| file.malformed(format!("the entry of {name:?} has no valid version")))?;
    Ok(Id { name: name.to_owned(), version, source: string(table, "source").map(str::to_owned) })
}

fn string<'a>(table: &'a Table, key: &str) -> Option<&'a str> {
    table.get(key)?.as_str()
}

fn references(table: &Table) -> impl Iterator<Item = &str> {
    table.get("dependencies").and_then(Item::as_array).into_iter().flatten().filter_map(|it| it.as_str())
}

fn write_id(text: &mut String, header: &str, Id { name, version, source }: &Id) {
    _ = writeln!(text, "{header}\nname = {}\nversion = \"{version}\"", quoted(name));
    text.extend(source.iter().map(|source| format!("source = {}\n", quoted(source))));
}

fn quoted(text: &str) -> String {
    toml_edit::Value::from(text).to_string()
}

#[cfg(test)]
mod tests {
    use codegenie_types::RepoPath;

    use super::*;

    const FIRST: &str = r#"[root]
name = "zoo"
version = "0.1.0"
dependencies = [
 "a 0.10.0 (registry+https://r.example/)",
 "a 0.9.0 (git+https://g.example/a)",
]

[[package]]
name = "a"
version = "0.9.0"
source = "git+https://g.example/a#1234"

[[package]]
name = "a"
version = "0.10.0"
source = "registry+https://r.example/"

[metadata]
"checksum a 0.10.0 (registry+https://r.example/)" = "ab"
"checksum a 0.9.0 (git+https://g.example/a)" = "<none>"
"#;

    fn parse(text: &str) -> Result<Lockfile> {
        Lockfile::parse(&TomlFile::parse("lockfile", RepoPath::default(), text.into())?)
    }

    #[test]
    fn a_lockfile_is_written_as_it_was_read() {
        let own = include_str!("../../../../../Cargo.lock");
        for text in
            [FIRST, own, &format!("\u{feff}{}", own.replace('\n', "\r\n")), &own.replace("\nversion = 4\n\n", "\n")]
        {
            assert_eq!(parse(text).unwrap().render(), text);
        }
        assert_eq!(parse(FIRST).unwrap().lines()["a@0.10.0"], 15);
    }

    #[test]
    fn what_cargo_would_have_to_guess_is_refused() {
        for (text, words) in [
            (FIRST.replace("\"a 0.9.0 (git+https://g.example/a)\",", "\"a\","), "zoo needs \"a\""),
            (FIRST.replace("version = \"0.9.0\"", "version = \"0.9\""), "no valid version"),
            (format!("version = 5\n{FIRST}"), "other than 1 to 4"),
        ] {
            let error = parse(&text).err().unwrap().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
