use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A text file. It reads as UTF-8, with U+FFFD for any stray byte, and is written with the bytes that it had.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Contents {
    text: Arc<str>,
    /// Only if they are not those of `text`.
    bytes: Option<Arc<[u8]>>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Text(Arc<str>),
    Bytes(Vec<u8>),
}

impl Contents {
    pub fn as_bytes(&self) -> &[u8] {
        self.bytes.as_deref().unwrap_or(self.text.as_bytes())
    }

    pub fn is_utf8(&self) -> bool {
        self.bytes.is_none()
    }

    /// `text`, which is an edit of this file's, with each stray byte back in its place.
    #[must_use]
    pub fn edited(&self, text: &str) -> Self {
        const MARK: &str = "\u{fffd}";
        let Some(bytes) = &self.bytes else { return text.into() };
        let marked = bytes.utf8_chunks().flat_map(|chunk| {
            chunk.valid().matches(MARK).map(str::as_bytes).chain(Some(chunk.invalid()).filter(|it| !it.is_empty()))
        });
        let marked: Vec<_> = marked.collect();
        if marked.len() != text.matches(MARK).count() {
            return text.into();
        }
        let pieces = text.split(MARK).zip(marked.into_iter().chain([&[][..]]));
        pieces.flat_map(|(piece, stray)| [piece.as_bytes(), stray]).flatten().copied().collect::<Vec<_>>().into()
    }
}

impl Deref for Contents {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl From<&str> for Contents {
    fn from(text: &str) -> Self {
        Self { text: text.into(), bytes: None }
    }
}

impl From<String> for Contents {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Vec<u8>> for Contents {
    fn from(bytes: Vec<u8>) -> Self {
        match str::from_utf8(&bytes) {
            Ok(text) => text.into(),
            Err(_) => Self { text: String::from_utf8_lossy(&bytes).into(), bytes: Some(bytes.into()) },
        }
    }
}

impl From<Stored> for Contents {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Text(text) => Self { text, bytes: None },
            Stored::Bytes(bytes) => bytes.into(),
        }
    }
}

impl From<Contents> for Stored {
    fn from(Contents { text, bytes }: Contents) -> Self {
        bytes.map_or(Self::Text(text), |bytes| Self::Bytes(bytes.to_vec()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stray_bytes_outlive_an_edit_and_storage() {
        let file = Contents::from(b"Ren\xe9 \xef\xbf\xbd 1.0.0 \xfc".to_vec());
        let edited = file.edited(&file.replace("1.0.0", "1.0.12"));
        assert_eq!(edited.as_bytes(), b"Ren\xe9 \xef\xbf\xbd 1.0.12 \xfc");
        assert_eq!(serde_json::from_value::<Contents>(serde_json::json!(edited)).unwrap(), edited);
        assert_eq!(serde_json::json!(Contents::from("René")), "René");
    }
}
