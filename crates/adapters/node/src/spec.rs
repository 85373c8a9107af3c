//! What a dependency's specifier asks for.

use std::fmt::Display;

use codegenie_types::{PackageName, Range};

/// The package and range that `"name": "spec"` asks of the registry. `None` for git, URLs, paths and the like.
pub(crate) fn wanted(name: &str, spec: &str) -> Option<(PackageName, Range)> {
    if let Some(jsr) = spec.trim().strip_prefix("jsr:") {
        let (name, range) = if jsr.starts_with('@') { split_name(jsr) } else { (name, jsr) };
        let name = format!("@jsr/{}", name.strip_prefix('@')?.replacen('/', "__", 1));
        return Some((name.parse().ok()?, Range::npm(range)));
    }
    let (name, range) = match spec.trim().strip_prefix("npm:") {
        Some(range) if is_range(range) => (name, range),
        alias => alias.map_or((name, spec), split_name),
    };
    let is_elsewhere = range.contains([':', '/', '\\']) || range.starts_with('.') || is_tarball(range);
    (!is_elsewhere).then_some((name.parse().ok()?, Range::npm(range)))
}

/// `spec` with another range, keeping an alias as it was spelled.
pub(crate) fn with_range(spec: &str, range: &Range) -> String {
    match spec.trim().split_once(':') {
        Some((protocol @ ("npm" | "jsr"), old)) if is_range(old) => format!("{protocol}:{range}"),
        Some((protocol @ ("npm" | "jsr"), alias)) => format!("{protocol}:{}@{range}", split_name(alias).0),
        _ => range.to_string(),
    }
}

/// The specifier under which `name` gets `package`.
pub(crate) fn asking(name: &str, package: &PackageName, range: &impl Display) -> String {
    if name == package.as_str() { range.to_string() } else { format!("npm:{package}@{range}") }
}

/// Whether what follows `npm:` is a range, as Yarn and pnpm allow, and not a package.
fn is_range(text: &str) -> bool {
    let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_version = after_number != text && (after_number.is_empty() || after_number.starts_with(['.', ' ']));
    !text.contains('@') && (is_version || text.starts_with(['^', '~', '<', '>', '=', '*']))
}

/// `@scope/name@range` as its name and its range, which may be empty.
pub(crate) fn split_name(text: &str) -> (&str, &str) {
    let at = text.match_indices('@').map(|(at, _)| at).find(|at| *at > 0);
    at.map_or((text, ""), |at| (&text[..at], &text[at + 1..]))
}

pub(crate) fn is_tarball(path: &str) -> bool {
    [".tgz", ".tar.gz", ".tar"].iter().any(|ending| path.to_ascii_lowercase().ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_the_registry_from_everything_else() {
        let read = |spec| wanted("a", spec).map(|(name, range)| format!("{name} {range}"));
        assert_eq!(read("^1.0.0").unwrap(), "a ^1.0.0");
        assert_eq!(read("latest").unwrap(), "a latest");
        assert_eq!(read("npm:@s/b@~2.0.0").unwrap(), "@s/b ~2.0.0");
        assert_eq!(read("npm:b").unwrap(), "b ");
        assert_eq!(read("npm:1.0.0").unwrap(), "a 1.0.0");
        assert_eq!(read("npm:7zip").unwrap(), "7zip ");
        assert_eq!(read("jsr:@std/path@^1.0.0").unwrap(), "@jsr/std__path ^1.0.0");
        for spec in ["user/repo#v1", "git+ssh://x/y", "file:../a", "link:a", "workspace:*", "..", "a.tgz"] {
            assert_eq!(read(spec), None, "{spec}");
        }
        assert_eq!(with_range("npm:@s/b@~2.0.0", &Range::npm("~2.0.5")), "npm:@s/b@~2.0.5");
    }
}
