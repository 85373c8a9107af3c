//! The project's own install scripts, less what they cannot do in a jail that has no registry.

use serde_json::Value;

use crate::checks::Scripts;
use crate::json::Document;

/// These often do chores for publishing, which the tests can do without. If they cannot, they will say.
pub(crate) const PREPARATIONS: [&str; 4] = ["prepublish", "preprepare", "prepare", "postprepare"];

const INSTALLS: [&str; 3] = ["preinstall", "install", "postinstall"];

/// The `root` manifest to install with. It leaves out each step that would download its tool, and adds a note of that.
pub(crate) fn for_install(root: &Document, scripts: &Scripts, notes: &mut Vec<String>) -> Value {
    let mut manifest = root.value.clone();
    for name in INSTALLS.into_iter().chain(PREPARATIONS) {
        if let Some((line, left_out)) = scripts.without_downloaded_tools(name) {
            manifest["scripts"][name] = line.into();
            let steps = left_out.join("` and `");
            notes.push(format!(
                "`{name}` ran without `{steps}`, since the jail has no registry to download a tool from"
            ));
        }
    }
    manifest
}
