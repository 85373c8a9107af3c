//! Text, as Python's tools write it. Each reader keeps the places of what it finds, so that an edit changes nothing else.

mod blocks;
mod edits;
mod requirement;
mod requirements_file;
mod text;

use configparser::ini::Ini;

pub(crate) use self::blocks::Blocks;
pub(crate) use self::requirement::{Requirement, from_python, name, without_credentials};
pub(crate) use self::requirements_file::{Directive, Line, RequirementsFile};
pub(crate) use self::text::Text;

/// As Python reads such a file: a value goes on over the indented lines, and has no comment at its end.
pub(crate) fn ini(text: &str) -> Option<Ini> {
    let mut ini = Ini::new();
    ini.set_multiline(true);
    ini.set_inline_comment_symbols(Some(&[]));
    ini.read(text.to_owned()).ok().map(|_| ini)
}

#[cfg(fuzzing)]
pub(crate) fn fuzz(bytes: &[u8]) {
    use codegenie_types::{Range, RepoPath, Version};

    let text = Text::new(bytes.to_vec().into());
    let to = Version::python("1.2.3").unwrap();
    assert!(Range::python(&text).raised_to(&to).admits(&to));
    assert_eq!(Blocks::of_toml(&text).to_string(), *text);
    let Ok(file) = RequirementsFile::parse(RepoPath::default(), text) else { return };
    assert_eq!(file.blocks().to_string(), *file.text);
    let pins = |file: &RequirementsFile| file.pins().count();
    for (_, line) in file.pins().take(3) {
        let moved = file.with_version(line, &to, &["ab".to_owned()]).unwrap();
        assert_eq!(pins(&moved), pins(&file));
        assert_eq!(pins(&file.with_via(line, &["a".to_owned(), "b".to_owned()].into()).unwrap()), pins(&file));
    }
}
