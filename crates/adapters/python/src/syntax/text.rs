//! A file's text, and the way back to bytes that are saved as its own were.

use std::ops::Deref;

use codegenie_ports::SourceTree;
use codegenie_types::{Contents, Files, RepoPath, Result};
use encoding_rs::{Encoding, UTF_8, UTF_16BE};

/// It reads without a byte order mark and, unless the file mixes its line ends, with `\n` for each.
#[derive(Clone)]
pub(crate) struct Text {
    decoded: String,
    saved: Contents,
    /// The one that its byte order mark names.
    encoding: Option<&'static Encoding>,
    line_end: &'static str,
}

impl Text {
    /// As `changes` leave it. `None` if there is no such file.
    pub(crate) fn read(tree: &dyn SourceTree, changes: &Files, path: &RepoPath) -> Result<Option<Self>> {
        match changes.get(path) {
            Some(changed) => Ok(Some(Self::new(changed.clone()))),
            None => Ok(tree.read(path)?.map(|bytes| Self::new(bytes.into()))),
        }
    }

    pub(crate) fn new(saved: Contents) -> Self {
        let text = UTF_8.decode(saved.as_bytes()).0;
        let line_end = match (text.matches("\r\n").count(), text.matches('\n').count()) {
            (_, 0) if text.contains('\r') => "\r",
            (both, feeds) if both == feeds && both > 0 => "\r\n",
            _ => "\n",
        };
        let encoding = Encoding::for_bom(saved.as_bytes()).map(|(encoding, _)| encoding);
        Self { decoded: text.replace(line_end, "\n"), encoding, line_end, saved }
    }

    /// The same file with other text.
    pub(crate) fn with(&self, text: String) -> Self {
        Self { decoded: text, ..self.clone() }
    }

    pub(crate) fn contents(&self) -> Contents {
        let mark = if self.encoding.is_some() { "\u{feff}" } else { "" };
        let text = mark.to_owned() + &self.decoded.replace('\n', self.line_end);
        match self.encoding.filter(|encoding| *encoding != UTF_8) {
            None => self.saved.edited(&text),
            Some(encoding) => {
                let bytes = if encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
                text.encode_utf16().flat_map(bytes).collect::<Vec<_>>().into()
            }
        }
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.decoded
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_written_as_it_was_saved() {
        let wide = |bytes: fn(u16) -> [u8; 2]| "\u{feff}a==1\r\nb\r\n".encode_utf16().flat_map(bytes).collect();
        let narrow = [&b"a==1\nb\n"[..], b"\xef\xbb\xbfa==1\r\nb\r\n", b"a==1\rb\r", b"a==1\nb\n# Ren\xe9\r\n"];
        for saved in narrow.map(<[u8]>::to_vec).into_iter().chain([wide(u16::to_le_bytes), wide(u16::to_be_bytes)]) {
            let text = Text::new(saved.clone().into());
            assert!(text.starts_with("a==1\nb\n"), "{saved:?}");
            assert_eq!(text.contents().as_bytes(), saved);
        }
    }
}
