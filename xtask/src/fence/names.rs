//! The rules inside one crate: folders that may not name something.

use std::path::Path;

use anyhow::{Result, anyhow};
use proc_macro2::{TokenStream, TokenTree};

/// A folder, a word that none of its identifiers may hold, and the rule.
const FORBIDDEN: &[(&str, &str, &str)] = &[
    ("crates/app/remediate/src/nodes", "orchestrator", "nodes do not know the orchestrator"),
    ("crates/app/remediate/src", "inferenceprovider", "the deterministic path calls no model"),
    ("crates/app/remediate/src", "modelrouter", "the deterministic path calls no model"),
];

pub(super) fn check(root: &Path) -> Result<Vec<String>> {
    let mut violations = Vec::new();
    for (folder, word, rule) in FORBIDDEN {
        let mut pending = Vec::from_iter(Some(root.join(folder)).filter(|folder| folder.exists()));
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(path.read_dir()?.flatten().map(|entry| entry.path()));
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let tokens =
                    std::fs::read_to_string(&path)?.parse().map_err(|error| anyhow!("{}: {error}", path.display()))?;
                let file = path.strip_prefix(root)?.display();
                violations.extend(find(tokens, word).map(|name| format!("{file} names {name}: {rule}")));
            }
        }
    }
    Ok(violations)
}

fn find(tokens: TokenStream, word: &str) -> Option<String> {
    tokens.into_iter().find_map(|token| match token {
        TokenTree::Ident(name) => Some(name.to_string()).filter(|name| name.to_lowercase().contains(word)),
        TokenTree::Group(group) => find(group.stream(), word),
        _ => None,
    })
}
