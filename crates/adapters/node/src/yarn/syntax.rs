//! The syntax of Yarn 1's lockfile. It looks like YAML and is not. The fuzz target compiles this file alone.

use std::borrow::Cow;

type Word<'a> = Cow<'a, str>;

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Block<'a> {
    pub line: usize,
    /// Each `name@range` that it satisfies. Never empty.
    pub patterns: Vec<Word<'a>>,
    /// The section if there is one, the key, and the value.
    pub fields: Vec<(Option<Word<'a>>, Word<'a>, Word<'a>)>,
}

impl Block<'_> {
    pub(crate) fn field(&self, name: &str) -> Option<&str> {
        self.fields.iter().rfind(|(section, key, _)| section.is_none() && key == name).map(|(.., value)| &**value)
    }
}

/// The error is the number of the first line that does not fit.
pub(crate) fn parse(text: &str) -> Result<Vec<Block<'_>>, usize> {
    let mut blocks = Vec::<Block>::new();
    let mut section = None;
    for (line, whole) in (1..).zip(text.lines()) {
        let content = whole.trim();
        let indent = whole.len() - whole.trim_start().len();
        if content.is_empty() || content.starts_with('#') {
            continue;
        }
        let opens = content.strip_suffix(':');
        let words = words(opens.unwrap_or(content)).ok_or(line)?;
        section.take_if(|(own_indent, _)| indent <= *own_indent);
        match (indent, opens, &words[..], blocks.last_mut()) {
            (0, Some(_), [_, ..], _) => blocks.push(Block { line, patterns: words, fields: Vec::new() }),
            (1.., Some(_), [name], Some(_)) if section.is_none() => section = Some((indent, name.clone())),
            (1.., None, [key, value], Some(block)) => {
                block.fields.push((section.as_ref().map(|(_, name)| name.clone()), key.clone(), value.clone()));
            }
            _ => return Err(line),
        }
    }
    Ok(blocks)
}

/// The keys and values of a `.yarnrc`.
pub(crate) fn settings(text: &str) -> impl Iterator<Item = (String, String)> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.starts_with('#'));
    lines.filter_map(|line| match &words(line)?[..] {
        [key, value, ..] => Some((key.trim_end_matches(':').to_owned(), value.to_string())),
        _ => None,
    })
}

/// Bare words and JSON strings, between spaces or commas.
fn words(mut rest: &str) -> Option<Vec<Word<'_>>> {
    const GAPS: [char; 3] = [' ', '\t', ','];
    let mut words = Vec::new();
    loop {
        rest = rest.trim_start_matches(GAPS);
        let length = match rest.chars().next() {
            None => return Some(words),
            Some('"') => {
                let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
                words.push(strings.next()?.ok()?.into());
                strings.byte_offset()
            }
            Some(_) => {
                let word = rest.split(GAPS).next()?;
                words.push(word.into());
                word.len()
            }
        };
        rest = rest.get(length..)?;
    }
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn names_the_first_line_that_does_not_fit() {
        for (text, line) in
            [("  version \"1\"", 1), ("a@1:\n  version", 2), ("a@1:\n\n  version \"1", 3), ("a@1\n", 1), (":", 1)]
        {
            assert_eq!(parse(text), Err(line), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn it_reads_back_what_was_written_however_it_was_saved(
            entries in prop::collection::vec((prop::collection::vec(".{0,12}", 1..3), "[a-z][-a-z0-9.]{0,6}", ".{0,12}"), 0..4),
            (indent, line_end) in (prop::sample::select(&["  ", "\t", "    "]), prop::sample::select(&["\n", "\r\n", " \n"])),
        ) {
            let quoted = |word: &String| serde_json::Value::from(word.as_str()).to_string();
            let (mut text, mut expected) = (String::new(), Vec::new());
            for (index, (patterns, bare, any)) in entries.iter().enumerate() {
                let (header, any_quoted) = (patterns.iter().map(quoted).collect::<Vec<_>>().join(", "), quoted(any));
                write!(text, "# A comment\n{header}:\n{indent}needs:\n{indent}{indent}{any_quoted} {bare}\n{indent}{bare} {any_quoted}\n\n").unwrap();
                let fields = vec![(Some("needs".into()), any.into(), bare.into()), (None, bare.into(), any.into())];
                expected.push(Block { line: 6 * index + 2, patterns: patterns.iter().map(Into::into).collect(), fields });
            }
            let text = text.replace('\n', line_end);
            prop_assert_eq!(parse(&text), Ok(expected));
        }

        #[test]
        fn it_takes_any_text_or_names_one_of_its_lines(text in "[ \t\n\r\"\\\\:,#aé@]{0,60}") {
            prop_assert!(parse(&text).err().is_none_or(|line| line <= text.lines().count()));
        }
    }
}
