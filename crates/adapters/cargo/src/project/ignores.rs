//! The advisories that a project tells cargo-audit and cargo-deny to pass over.

use codegenie_ports::{SourceTree, ToolIgnore};
use codegenie_types::{Files, Result};
use toml_edit::{Item, TableLike};

use codegenie_support::TomlFile;

const FILES: [&str; 4] = [".cargo/audit.toml", "deny.toml", ".deny.toml", ".cargo/deny.toml"];

pub(super) fn read(tree: &dyn SourceTree) -> Result<Vec<ToolIgnore>> {
    let mut ignores = Vec::new();
    for name in FILES {
        let Some(file) = TomlFile::read("config", tree, &Files::new(), tree.project().child(name))? else { continue };
        let list = file.get(&["advisories", "ignore"]);
        let inline = list.and_then(Item::as_array).into_iter().flatten().filter_map(|it| it.as_inline_table());
        let apart = list.and_then(Item::as_array_of_tables).into_iter().flatten();
        let tables = inline.map(|it| it as &dyn TableLike).chain(apart.map(|it| it as &dyn TableLike));
        let explained =
            tables.filter_map(|it| Some((it.get("id")?.as_str()?, it.get("reason").and_then(Item::as_str))));
        for (id, reason) in file.strings(&["advisories", "ignore"]).map(|id| (id, None)).chain(explained) {
            let reason = reason.map_or_else(|| format!("{name} ignores it"), |reason| format!("{reason} ({name})"));
            // cargo-deny's list may name yanked crates too.
            ignores.extend(id.parse().ok().map(|id| ToolIgnore { id, reason }));
        }
    }
    Ok(ignores)
}
