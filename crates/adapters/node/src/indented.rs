//! Indented text as a tree of its own lines, so that a part can change and leave every other byte as it was.
//!
//! It does not read YAML: a real parser does that, before and after. The fuzz target compiles this file alone.

use std::borrow::Cow;
use std::fmt;

/// Lines that are deeper still count as siblings.
const MAX_DEPTH: usize = 8;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Outline {
    /// The blank lines and comments before it.
    pub lead: String,
    /// With its indent and its line break. Empty for the whole text, and for the last child if that is only a lead.
    pub line: String,
    pub children: Vec<Self>,
}

impl Outline {
    pub(crate) fn parse(text: &str) -> Self {
        let (mut root, mut lead) = (Self::default(), String::new());
        for line in text.split_inclusive('\n') {
            let content = line.trim_start_matches('\u{feff}').trim();
            if content.is_empty() || content.starts_with('#') {
                lead.push_str(line);
            } else {
                root.push(Self { lead: std::mem::take(&mut lead), line: line.to_owned(), children: Vec::new() }, 1);
            }
        }
        root.children.extend((!lead.is_empty()).then(|| Self { lead, ..Self::default() }));
        root
    }

    fn push(&mut self, new: Self, depth: usize) {
        // YAML writes a long key as `? key`, and its value after a `:` in the same column.
        let indent = new.indent().len() + usize::from(new.line.trim_start().starts_with(':'));
        match self.children.last_mut() {
            Some(last) if depth < MAX_DEPTH && last.indent().len() < indent => last.push(new, depth + 1),
            _ => self.children.push(new),
        }
    }

    pub(crate) fn indent(&self) -> &str {
        &self.line[..self.line.len() - self.line.trim_start_matches([' ', '\t']).len()]
    }

    pub(crate) fn key(&self) -> Cow<'_, str> {
        let content = self.line.trim_start_matches('\u{feff}').trim();
        unquoted(content.strip_prefix("? ").unwrap_or_else(|| split(content).0))
    }

    /// What follows the key on its line, without a comment.
    pub(crate) fn value(&self) -> Cow<'_, str> {
        unquoted(split(&self.line).1)
    }

    /// Keeps the kind of quotes, and any comment.
    pub(crate) fn set_value(&mut self, value: &str) {
        let old = split(&self.line).1;
        let start = old.as_ptr().addr() - self.line.as_ptr().addr();
        self.line.replace_range(start..start + old.len(), &scalar(value, old.chars().next()));
    }

    pub(crate) fn child(&self, key: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.key() == key)
    }

    pub(crate) fn child_mut(&mut self, key: &str) -> Option<&mut Self> {
        self.children.iter_mut().find(|child| child.key() == key)
    }

    /// [`lines`](Self::lines) with their numbers, for the whole text.
    pub(crate) fn numbered(&self) -> impl Iterator<Item = (usize, &Self)> {
        self.lines().skip(1).scan(0, |number, it| {
            *number += 1 + it.lead.matches('\n').count();
            Some((*number, it))
        })
    }

    /// Itself and all below it, in the order of the text.
    pub(crate) fn lines(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|next| pending.extend(next.children.iter().rev())))
    }
}

impl fmt::Display for Outline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines().try_for_each(|it| write!(f, "{}{}", it.lead, it.line))
    }
}

/// A YAML scalar for `text`: in the `quote` given, and else bare if it can be.
pub(crate) fn scalar(text: &str, quote: Option<char>) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphanumeric() || "^~".contains(c))
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "^~.-_@/>+".contains(c));
    match quote {
        Some('"') => serde_json::Value::from(text).to_string(),
        _ if is_plain && quote != Some('\'') => text.to_owned(),
        _ => format!("'{}'", text.replace('\'', "''")),
    }
}

/// A line's key and value, as slices of it.
fn split(line: &str) -> (&str, &str) {
    let line = line.trim();
    let after_key = quoted_length(line);
    let mut colons = line[after_key..].match_indices(':').map(|(at, _)| after_key + at);
    let Some(colon) = colons.find(|at| line[at + 1..].chars().next().is_none_or(char::is_whitespace)) else {
        return (line, &line[line.len()..]);
    };
    let rest = &line[colon + 1..];
    let value = line[colon + 1..].trim_start();
    let start = rest.len() - value.len();
    let skip = if value.starts_with('#') { 0 } else { start + quoted_length(value) };
    let end = rest[skip..].find(" #").map_or(rest.len(), |at| skip + at);
    (line[..colon].trim_end(), rest[start.min(end)..end].trim_end())
}

/// The length of the quoted string that `text` begins with, or 0.
fn quoted_length(text: &str) -> usize {
    let mut bytes = text.bytes().enumerate().peekable();
    let Some((_, quote @ (b'"' | b'\''))) = bytes.next() else { return 0 };
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (b'"', b'\\') => _ = bytes.next(),
            (b'\'', b'\'') if bytes.next_if(|(_, next)| *next == b'\'').is_some() => {}
            _ if byte == quote => return at + 1,
            _ => {}
        }
    }
    0
}

fn unquoted(text: &str) -> Cow<'_, str> {
    match text.strip_prefix('\'').and_then(|it| it.strip_suffix('\'')) {
        Some(inner) => inner.replace("''", "'").into(),
        None if text.starts_with('"') => serde_json::from_str(text).map_or(text.into(), Cow::Owned),
        None => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_long_key_owns_its_value() {
        let outline = Outline::parse("? 'a@1, a@2'\n: x: 1\n  y: 2\n\n\"b: c\": '#' # why\n");
        let read = |it: &Outline| format!("{}={} in {}", it.key(), it.value(), it.lines().count());
        assert_eq!(outline.children.iter().map(read).collect::<Vec<_>>(), ["a@1, a@2= in 3", "b: c=# in 1"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_comes_back_as_it_was(text in "[ \t\n\r\"'\\\\:?#aé\u{feff}]{0,80}") {
            let outline = Outline::parse(&text);
            outline.lines().for_each(|it| it.clone().set_value(&(it.key() + it.value())));
            prop_assert_eq!(outline.to_string(), text);
        }

        #[test]
        fn a_value_is_set_and_nothing_else(
            (key, old, new) in ("[ -~]{1,8}", "[ -~]{1,8}", "[ -~]{1,8}"),
            quote in prop::sample::select(&[None, Some('"'), Some('\'')]),
            end in prop::sample::select(&["", "\n", "\r\n", "  # why: 'so'\n"]),
        ) {
            let mut outline = Outline::parse(&format!("top:\n  {}: {}{end}", scalar(&key, quote), scalar(&old, quote)));
            let line = outline.children[0].child_mut(&key).unwrap();
            prop_assert_eq!(line.value(), old);
            line.set_value(&new);
            prop_assert_eq!((&*line.key(), &*line.value(), line.line.ends_with(end)), (&*key, &*new, true));
        }
    }
}
