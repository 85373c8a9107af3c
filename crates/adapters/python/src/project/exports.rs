//! Requirements files beside another lockfile, which a fix leaves alone and a deployment may install from.

use codegenie_plan::Scan;
use codegenie_ports::SourceTree;
use codegenie_types::{Files, StaleCopy, text};

use super::Format;

/// Those that still pin one of the copies that have `gone` from the lockfile.
pub(crate) fn stale(format: Format, tree: &dyn SourceTree, gone: &Scan) -> Vec<StaleCopy> {
    let exports = Format::Pip.read(tree, &Files::new()).ok().filter(|_| format != Format::Pip);
    let files = exports.iter().flat_map(|sources| &sources.requirements.files);
    let stale = files.filter(|file| file.pins().any(|(pin, _)| gone.copies().iter().any(|copy| copy.pin == pin)));
    let copy = |path: &codegenie_types::RepoPath| {
        let own = text::shell_word(path.below(tree.project()).unwrap_or(path.as_str()));
        StaleCopy::new(path.to_string(), format!("{} export -o {own}", format.name()))
    };
    stale.map(|file| copy(&file.path)).collect()
}
