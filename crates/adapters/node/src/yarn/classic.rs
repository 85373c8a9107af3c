//! The lockfile of Yarn 1.

use std::fmt::Write;

use codegenie_plan::{EdgeKind, Pin};
use codegenie_types::Result;
use serde_json::Value;

use super::kind::word;
use super::table::{Record, Role, Table};
use super::{Kind, syntax};
use crate::indented::Outline;
use crate::store::{self, Lockfile};
use crate::{manifest, spec};

const SECTIONS: [(&str, EdgeKind); 2] =
    [("dependencies", EdgeKind::Regular), ("optionalDependencies", EdgeKind::Optional)];

pub(super) fn read(lockfile: &Lockfile) -> Result<Table> {
    let blocks = syntax::parse(&lockfile.text)
        .map_err(|line| lockfile.malformed(format!("line {line} is not in Yarn's syntax")))?;
    let mut outline = Outline::parse(&lockfile.text);
    let preamble = outline.children.first_mut().map(|first| std::mem::take(&mut first.lead)).unwrap_or_default();
    let entries = outline.children.iter().filter(|entry| !entry.line.starts_with(char::is_whitespace));
    let mut records = Vec::new();
    for (block, entry) in blocks.iter().zip(entries.chain(std::iter::repeat(&Outline::default()))) {
        let version = block
            .field("version")
            .ok_or_else(|| lockfile.malformed(format!("the entry at line {} has no version", block.line)))?;
        // A resolution may have put a fork or an alias under patterns that name the package itself.
        let asked = || block.patterns.iter().map(|pattern| spec::split_name(pattern));
        let foreign = asked().find(|(name, spec)| spec::wanted(name, spec).is_none());
        let address = block.field("resolved");
        let source = foreign.map(|(_, spec)| address.unwrap_or(spec));
        let name =
            spec::split_name(asked().find_map(|(_, spec)| spec.strip_prefix("npm:")).unwrap_or(&block.patterns[0])).0;
        let integrity = block.field("integrity").or_else(|| Some(address?.split_once('#')?.1));
        let role = Role::Package(store::origin((name, version), source, address, integrity));

        let needs = block.fields.iter().filter_map(|(section, name, spec)| {
            let (_, kind) = SECTIONS.iter().find(|(known, _)| section.as_deref() == Some(known))?;
            Some((name.to_string(), spec.to_string(), *kind))
        });
        let spelled =
            Record::spelled(block.line, entry, block.patterns.iter().map(ToString::to_string).collect(), role);
        records.push(Record { needs: needs.collect(), address: address.map(Into::into), ..spelled });
    }
    Ok(Table::new(Kind::Classic, preamble, records))
}

/// The lines that Yarn would write for a release with this `manifest`.
pub(super) fn body(pin: &Pin, manifest: &Value, address: Option<&str>) -> String {
    let mut body = format!("  version {}\n", word(&pin.version.to_string()));
    if let Some(address) = address {
        let hash = manifest["dist"]["shasum"].as_str().map(|hash| format!("#{hash}")).unwrap_or_default();
        _ = writeln!(body, "  resolved {}", word(&format!("{address}{hash}")));
    }
    if let Some(integrity) = manifest["dist"]["integrity"].as_str() {
        _ = writeln!(body, "  integrity {}", word(integrity));
    }
    for (section, kind) in SECTIONS {
        for (number, it) in manifest::dependencies(manifest, false).filter(|it| it.kind == kind).enumerate() {
            body.extend((number == 0).then(|| format!("  {section}:\n")));
            _ = writeln!(body, "    {} {}", word(it.name), word(it.spec));
        }
    }
    body
}

/// A record's lines with another address. The hash in its fragment stays.
pub(super) fn redirected(record: &Record, address: &str) -> String {
    let old = record.address.as_deref().and_then(|it| it.split('#').next()).filter(|it| !it.is_empty());
    old.map_or_else(
        || format!("{}  resolved \"{address}\"\n", record.body),
        |old| record.body.replacen(old, address, 1),
    )
}
