//! The project's own install scripts, less what they cannot do in a jail that has no registry.

use std::collections::BTreeSet;

use codegenie_plan::Graph;
use codegenie_support::shell;
use codegenie_types::Range;
use serde_json::Value;

use crate::checks::Scripts;
use crate::json::Document;
use crate::{manifest, spec};

/// These often do chores for publishing, which the tests can do without. If they cannot, they will say.
pub(crate) const PREPARATIONS: [&str; 4] = ["prepublish", "preprepare", "prepare", "postprepare"];

/// The `root` manifest to install with. It leaves out each step that would download its tool, and adds a note of that.
pub(crate) fn for_install(root: &Document, scripts: &Scripts, graph: &Graph, notes: &mut Vec<String>) -> Value {
    let mut stand_in = root.value.clone();
    let names: BTreeSet<_> =
        manifest::INSTALL_SCRIPTS.iter().chain(&PREPARATIONS).flat_map(|it| scripts.reached_from(it)).collect();
    for name in names {
        let commands = shell::commands(manifest::script(&root.value, &name).unwrap_or_default());
        let left_out: Vec<_> = commands.iter().copied().filter(|it| downloads_its_tool(it, graph)).collect();
        if !left_out.is_empty() {
            let kept: Vec<_> = commands.iter().map(|it| if left_out.contains(it) { "true" } else { it }).collect();
            stand_in["scripts"][&name] = kept.join(" && ").into();
            let steps = left_out.join("` and `");
            notes.push(format!("the install left out `{steps}`: the jail has no registry to download a tool from"));
        }
    }
    stand_in
}

/// `npx` prefers the project's own program, which need not have its package's name. So it counts only with a version.
fn downloads_its_tool(command: &str, graph: &Graph) -> bool {
    let is_locked = |(name, range): (&str, &str)| {
        graph.pins().any(|(_, pin)| pin.name.as_str() == name && Range::npm(range).admits(&pin.version))
    };
    let mut words = shell::words(command);
    words.retain(|word| !word.starts_with('-') && !shell::is_assignment(word));
    let downloads = match words[..] {
        ["pnpm" | "yarn", "dlx", ..] | ["pnpx", ..] | ["npx", "only-allow", ..] => true,
        ["npx", tool, ..] => !spec::split_name(tool).1.is_empty() && !is_locked(spec::split_name(tool)),
        _ => false,
    };
    downloads && shell::is_simple(command)
}
