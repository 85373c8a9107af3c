//! Edits to a requirements file, each in the style that the file has.

use std::collections::BTreeSet;
use std::ops::Range;

use codegenie_plan::Pin;
use codegenie_types::{Result, Version};

use super::requirements_file::{Line, RequirementsFile};

const INDENT: &str = "    ";

impl RequirementsFile {
    /// `digests` are the SHA-256 of each of that version's files. They are written only in the place of others.
    pub(crate) fn with_version(&self, line: &Line, version: &Version, digests: &[String]) -> Result<Self> {
        let mut text = self.text.to_string();
        if let Some((first, last)) = line.hashes.first().zip(line.hashes.last()) {
            text.replace_range(first.start..last.end, &self.hashes(digests));
        }
        let old = &self.text[line.requirement.span.clone()];
        let operator = old.len() - old.trim_start_matches(|c: char| c == '=' || c.is_whitespace()).len();
        text.replace_range(line.requirement.span.start + operator..line.requirement.span.end, &version.to_string());
        Self::parse(self.path.clone(), self.text.with(text))
    }

    /// A line that has no `# via` gets none.
    pub(crate) fn with_via(&self, line: &Line, via: &BTreeSet<String>) -> Result<Self> {
        let Some(span) = line.via_span.clone() else { return Ok(self.clone()) };
        self.replaced(span, &self.via(via))
    }

    pub(crate) fn without(&self, line: &Line) -> Result<Self> {
        self.replaced(line.span.clone(), "")
    }

    /// Before the first whose name comes later.
    pub(crate) fn with_pin(
        &self,
        pin: &Pin,
        marker: Option<String>,
        digests: &[String],
        via: &BTreeSet<String>,
    ) -> Result<Self> {
        let mut new = format!("{}=={}", pin.name, pin.version);
        new.extend(marker.map(|marker| format!(" ; {marker}")));
        if self.has_hashes() {
            new.extend([self.hash_gap(), &self.hashes(digests)]);
        }
        if self.has_via() {
            let gap = if self.has_via_inline() { "  ".to_owned() } else { format!("\n{INDENT}") };
            new.extend([gap, self.via(via)]);
        }
        let later = self.lines.iter().find(|line| line.requirement.name > pin.name).map(|line| line.span.start);
        let at = later.or(self.lines.last().map(|line| line.span.end)).unwrap_or(self.text.len());
        let is_new_line = at == 0 || self.text[..at].ends_with('\n');
        self.replaced(at..at, &if is_new_line { format!("{new}\n") } else { format!("\n{new}") })
    }

    fn replaced(&self, span: Range<usize>, new: &str) -> Result<Self> {
        let mut text = self.text.to_string();
        text.replace_range(span, new);
        Self::parse(self.path.clone(), self.text.with(text))
    }

    fn hashes(&self, digests: &[String]) -> String {
        let sorted = digests.iter().collect::<BTreeSet<_>>().into_iter();
        sorted.map(|digest| format!("--hash=sha256:{digest}")).collect::<Vec<_>>().join(self.hash_gap())
    }

    /// What the file has before its first hash.
    fn hash_gap(&self) -> &str {
        let before = &self.text[..self.lines.iter().find_map(|line| line.hashes.first()).map_or(0, |hash| hash.start)];
        &before[before.trim_end_matches(|c: char| c.is_whitespace() || c == '\\').len()..]
    }

    fn has_via_inline(&self) -> bool {
        let mut comments = self.lines.iter().filter_map(|line| line.via_span.clone());
        comments.any(|span| !self.text[..span.start].trim_end_matches([' ', '\t']).ends_with('\n'))
    }

    fn via(&self, names: &BTreeSet<String>) -> String {
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        if names.len() == 1 || self.has_via_inline() {
            format!("# via {}", names.join(", "))
        } else {
            [&["# via"], &names[..]].concat().join(&format!("\n{INDENT}#   "))
        }
    }
}

#[cfg(test)]
mod tests {
    use codegenie_types::RepoPath;

    use super::*;
    use crate::syntax::Text;

    /// Moves the first pin, and adds `m`.
    fn edited(text: &str) -> String {
        let file = RequirementsFile::parse(RepoPath::default(), Text::new(text.into())).unwrap();
        let (version, digests) = (Version::python("2.0").unwrap(), ["22".to_owned(), "11".to_owned()]);
        let file = file.with_version(&file.lines[0], &version, &digests).unwrap();
        let (pin, via) = (Pin { name: "m".parse().unwrap(), version }, ["a".to_owned(), "z".to_owned()].into());
        file.with_pin(&pin, None, &digests[..1], &via).unwrap().text.to_string()
    }

    #[test]
    fn an_edit_has_the_files_style() {
        assert_eq!(edited("A[x] == 1 ; os_name=='nt' # why"), "A[x] == 2.0 ; os_name=='nt' # why\nm==2.0");
        assert_eq!(edited("a==1   # via z\nz==1\n"), "a==2.0   # via z\nm==2.0  # via a, z\nz==1\n");
        assert_eq!(
            edited("a==1 \\\n  --hash=sha256:00\n    # via -r a.in\n\n# The end\n"),
            "a==2.0 \\\n  --hash=sha256:11 \\\n  --hash=sha256:22\n    # via -r a.in\n\
             m==2.0 \\\n  --hash=sha256:22\n    # via\n    #   a\n    #   z\n\n# The end\n"
        );
    }
}
