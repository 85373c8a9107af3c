//! Test scripts that begin by installing the project. That is done already, and cannot be done again with no registry.

use cap_std::fs::Dir;
use codegenie_types::Result;

use super::write;
use crate::json::Document;
use crate::manifest;

/// The flags with which an install still gives the tree that the jail has.
const SAME_TREE: &[&str] =
    &["--frozen-lockfile", "--immutable", "--no-audit", "--no-fund", "--prefer-offline", "--quiet", "--silent"];

/// Takes those steps out of the manifest in `tree`, and returns a note for each script that had one.
pub(crate) fn remove(tree: &Dir, root: &Document) -> Result<Vec<String>> {
    let mut value = root.value.clone();
    let mut notes = Vec::new();
    for name in ["pretest", "test"] {
        if let Some(line) = manifest::script(&root.value, name).and_then(without_install) {
            value["scripts"][name] = line.into();
            notes.push(format!("the `{name}` script ran without its own install, since the jail had just made one"));
        }
    }
    if !notes.is_empty() {
        write(tree, &root.path, root.rewritten(&value).as_bytes())?;
    }
    Ok(notes)
}

/// `None` if the script does not begin with an install. A later one may be another folder's, or follow a clean-up.
fn without_install(script: &str) -> Option<&str> {
    let (first, rest) = script.split_once("&&").unwrap_or((script, "true"));
    let words: Vec<_> = first.split_whitespace().filter(|word| !SAME_TREE.contains(word)).collect();
    matches!(words[..], ["npm" | "pnpm" | "yarn", "ci" | "i" | "install"] | ["yarn"]).then_some(rest.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_projects_own_install_goes() {
        assert_eq!(without_install("npm ci"), Some("true"));
        assert_eq!(without_install("yarn --frozen-lockfile && tsc && jest"), Some("tsc && jest"));
        for other in ["cd web && npm ci", "npm i --prefix=web", "yarn --version", "npm i left-pad", "npm ci; jest"] {
            assert_eq!(without_install(other), None, "{other}");
        }
    }
}
