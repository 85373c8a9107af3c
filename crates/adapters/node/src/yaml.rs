//! A repository's YAML files: reading them within limits, and setting one value.

use codegenie_ports::yaml_documents;
use codegenie_support::conflict_markers;
use codegenie_types::{Error, RepoPath, Result};

use serde_json::{Value, json};

use crate::indented::{Outline, scalar};
use crate::json;

/// A settings file, as a mapping. An empty one has no settings.
pub(crate) fn settings(path: &RepoPath, text: &str) -> Result<Value> {
    let read = yaml_documents::<Option<json::Object>>(text).map_err(|why| {
        let conflict = conflict_markers("config", path, text);
        conflict.unwrap_or_else(|| Error::lasting("config.malformed", format!("{path}: {why}")))
    });
    Ok(read?.pop().flatten().map_or_else(|| json!({}), Value::from))
}

/// A string, or a range that YAML takes for a number.
pub(crate) fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}

/// `text` with `value` at `field`. `None` if that takes more than changing or adding lines, as in `{a: 1}` or `*a`.
pub(crate) fn with(text: &str, field: &[String], value: &str) -> Option<String> {
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let missing_end = if text.is_empty() || text.ends_with('\n') { "" } else { line_end };
    let mut outline = Outline::parse(&format!("{text}{missing_end}"));
    let step = outline.lines().map(Outline::indent).find(|it| !it.is_empty()).unwrap_or("  ").to_owned();
    let mut node = &mut outline;
    for (depth, key) in (1..).zip(field) {
        if node.child(key).is_none() {
            if node.value() == "{}" {
                node.set_value("-");
                node.line = node.line.replacen(" '-'", "", 1);
            }
            let indent = node.children.first().map_or_else(|| step.repeat(depth - 1), |it| it.indent().to_owned());
            let placeholder = if depth == field.len() { " -" } else { "" };
            let line = format!("{indent}{}:{placeholder}{line_end}", scalar(key, None));
            node.children.push(Outline { line, ..Outline::default() });
        }
        node = node.child_mut(key)?;
    }
    node.set_value(value);

    let new = outline.to_string().strip_suffix(missing_end)?.to_owned();
    let read = |text: &str| settings(&RepoPath::default(), text).ok();
    let mut expected = read(text)?;
    *json::slot(&mut expected, field) = value.into();
    (read(&new)? == expected).then_some(new)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(text: &str, field: &str) -> Option<String> {
        with(text, &field.split(' ').map(str::to_owned).collect::<Vec<_>>(), "^2.0.0")
    }

    #[test]
    fn only_the_value_changes() {
        let text = "\u{feff}catalog:\r\n    # Why\r\n    '@s/a': \"^1.0.0\" # pinned\r\n    b: 1";
        assert_eq!(set(text, "catalog @s/a").unwrap(), text.replace("^1.0.0", "^2.0.0"));
        assert_eq!(set(text, "overrides p@1>b").unwrap(), format!("{text}\r\noverrides:\r\n    p@1>b: ^2.0.0"));
        assert_eq!(set("", "overrides @s/a").unwrap(), "overrides:\n  '@s/a': ^2.0.0\n");
        assert_eq!(set("overrides: {}\nz: 1\n", "overrides a").unwrap(), "overrides:\n  a: ^2.0.0\nz: 1\n");
    }

    #[test]
    fn what_lines_cannot_express_is_left_alone() {
        for text in ["catalog: {a: ^1.0.0}\n", "catalog:\n  a: &v ^1.0.0\n  b: *v\n"] {
            assert_eq!(set(text, "catalog a"), None, "{text}");
        }
    }
}
