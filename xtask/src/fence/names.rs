//! The rules inside the crates: places that may not name something.

use std::path::Path;

use anyhow::{Result, anyhow};
use proc_macro2::{Delimiter, TokenStream, TokenTree};

const VERDICTS: &str = "crates/drivers/eval/src/recommendation.rs";
const TIERS: &str = "crates/drivers/eval/src/tiers.rs";
/// They pass on the paths of a verdict and of the tiers.
const COURIERS: [&str; 2] = ["crates/drivers/eval/src/lib.rs", "crates/drivers/cli/src/eval.rs"];
const FILE_ACCESS: &[&str] = &["fs", "file", "read_to"];

enum Scope {
    /// No identifier here may hold one of the words.
    Within(&'static str),
    /// No identifier or literal in any crate may, except in these files.
    Outside(&'static [&'static str]),
}

const FORBIDDEN: &[(Scope, &[&str], &str)] = &[
    (Scope::Within("crates/app/remediate/src/nodes"), &["orchestrator"], "nodes do not know the orchestrator"),
    (
        Scope::Within("crates/app/remediate/src"),
        &["inferenceprovider", "modelrouter"],
        "the deterministic path calls no model",
    ),
    (Scope::Outside(&[VERDICTS]), &["recommendations"], "nothing reads a recommendation"),
    (Scope::Within(VERDICTS), &["read", "open", "copy", "deserialize"], "nothing reads a recommendation"),
    (Scope::Outside(&COURIERS), &["recommendation_path"], "nothing reads a recommendation"),
    (Scope::Within(COURIERS[0]), FILE_ACCESS, "what holds those paths touches no file"),
    (Scope::Within(COURIERS[1]), FILE_ACCESS, "what holds those paths touches no file"),
    (Scope::Outside(&[TIERS]), &["trust-tiers", "current_tiers"], "nothing changes a tier"),
    (Scope::Within(TIERS), &["mut", "write", "create", "rename", "cell"], "nothing changes a tier"),
    (
        Scope::Within("crates/drivers/eval/src/promotion.rs"),
        &["fs", "env", "now", "async"],
        "the promotion gate is pure",
    ),
];

pub(super) fn check(root: &Path) -> Result<Vec<String>> {
    let (mut violations, mut pending) = (Vec::new(), vec![root.join("crates")]);
    while let Some(path) = pending.pop() {
        if path.is_dir() && !path.ends_with("target") {
            pending.extend(path.read_dir()?.flatten().map(|entry| entry.path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let tokens: TokenStream =
                std::fs::read_to_string(&path)?.parse().map_err(|error| anyhow!("{}: {error}", path.display()))?;
            let file = path.strip_prefix(root)?;
            for (scope, words, rule) in FORBIDDEN {
                let found = match scope {
                    Scope::Within(place) if file.starts_with(place) => find(tokens.clone(), words, false),
                    Scope::Outside(places) if !places.iter().any(|it| file.starts_with(it)) => {
                        find(tokens.clone(), words, true)
                    }
                    _ => None,
                };
                violations.extend(found.map(|name| format!("{} names {name}: {rule}", file.display())));
            }
        }
    }
    Ok(violations)
}

/// Comments do not count, nor do the tests at the end of a file.
fn find(tokens: TokenStream, words: &[&str], in_literals: bool) -> Option<String> {
    let attribute = |token: &TokenTree| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Bracket => {
            group.stream().to_string().replace(' ', "")
        }
        _ => String::new(),
    };
    let holds = |text: String| {
        // `AlreadyExists` does not hold `read`.
        let begins_a_word =
            |at: usize| !(text[..at].ends_with(char::is_alphabetic) && text[at..].starts_with(char::is_lowercase));
        let lower = text.to_ascii_lowercase();
        words.iter().any(|word| lower.match_indices(word).any(|(at, _)| begins_a_word(at))).then_some(text)
    };
    let code = tokens.into_iter().take_while(|it| attribute(it) != "cfg(test)");
    code.filter(|it| !attribute(it).starts_with("doc=")).find_map(|token| match token {
        TokenTree::Ident(name) => holds(name.to_string()),
        TokenTree::Literal(literal) if in_literals => holds(literal.to_string()),
        TokenTree::Group(group) => find(group.stream(), words, in_literals),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_reads_a_recommendation_or_changes_a_tier() {
        let violations = |file: &str, code: &str| {
            let root = tempfile::tempdir().unwrap();
            std::fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(file), code).unwrap();
            check(root.path()).unwrap().concat()
        };
        let cli = "crates/drivers/cli/src/main.rs";
        assert!(violations(cli, r#"fn f() { read_dir(".codegenie/eval/recommendations") }"#).contains("nothing reads"));
        assert!(violations(VERDICTS, "fn f() { folder.read_dir() }").contains("nothing reads"));
        assert!(violations(cli, r#"fn f() { write("docs/trust-tiers.yaml") }"#).contains("nothing changes"));
        assert!(violations(TIERS, "fn promote(&mut self) {}").contains("nothing changes"));
        assert!(violations(cli, "fn f() { load(it.recommendation_path) }").contains("nothing reads"));
        assert!(violations(COURIERS[1], "fn f() { fs::write(args.tiers) }").contains("touches no file"));
        assert_eq!(violations(cli, "/// See the recommendations.\nfn f() {}"), "");
    }
}
