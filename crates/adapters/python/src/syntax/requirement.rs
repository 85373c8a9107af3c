//! One requirement, by PEP 508.

use std::collections::BTreeSet;
use std::ops::Bound;

use codegenie_plan::Pin;
use codegenie_types::{Ecosystem, PackageName, Range, Version};
use pep508_rs::{ExtraName, MarkerTree, MarkerTreeKind};
use url::Url;

/// Those that uv exports have a few dozen at most.
const MAX_MARKER_TERMS: usize = 100;

/// Each term with `in` or `extra` is a question of its own, and may double the time that a marker's logic takes.
const MAX_FREE_TERMS: usize = 12;

#[derive(Debug, Clone)]
pub(crate) struct Requirement {
    pub name: PackageName,
    pub extras: BTreeSet<ExtraName>,
    /// Or else the address that it names, without credentials.
    pub range: Result<Range, String>,
    /// Of the range, in the text that was parsed.
    pub span: std::ops::Range<usize>,
    pub marker: MarkerTree,
}

/// In its normal form, by PEP 503.
pub(crate) fn name(text: &str) -> Option<PackageName> {
    Ecosystem::PyPi.canonical(&text.parse().ok()?).parse().ok()
}

pub(crate) fn without_credentials(address: &str) -> String {
    let Some((scheme, rest)) = address.split_once("://") else { return address.to_owned() };
    let host = rest.split('/').next().and_then(|authority| authority.rfind('@')).map_or(0, |at| at + 1);
    format!("{scheme}://{}", rest[host..].split('?').next().unwrap_or_default())
}

/// The marker for this Python and all later ones.
pub(crate) fn from_python(oldest: &Version) -> MarkerTree {
    format!("python_full_version >= '{oldest}'").parse().unwrap_or(MarkerTree::TRUE)
}

fn is_too_complex(marker: &str) -> bool {
    let (mut code, mut rest) = (String::new(), marker);
    while let Some(start) = rest.find(['"', '\'']) {
        code.extend([&rest[..start], " "]);
        rest = rest[start + 1..].split_once(&rest[start..=start]).map_or("", |(_, after)| after);
    }
    code += rest;
    let count = |wanted: &[&str]| {
        code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|it| wanted.contains(it)).count()
    };
    count(&["and", "or"]).max(code.matches('(').count()) > MAX_MARKER_TERMS || count(&["in", "extra"]) > MAX_FREE_TERMS
}

/// `pep508_rs` panics on some invalid input: a name or an extra that ends in a separator, `~=` before the name of a
/// variable, and a marker that is not ASCII.
fn would_panic(head: &str, marker: &str) -> bool {
    let separators = ['-', '_', '.'];
    let mut names = head.split(|c: char| !c.is_ascii_alphanumeric() && !separators.contains(&c));
    names.any(|name| name.ends_with(separators))
        || marker.split("~=").skip(1).any(|after| !after.trim_start().starts_with(['"', '\'']))
        || !marker.trim_end().is_ascii()
}

impl Requirement {
    /// The range is read apart from the rest, since old releases have some that are not PEP 440 and that pip takes.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let name_end = text.find(['<', '>', '=', '!', '~', '(', '@', ';']).unwrap_or(text.len());
        let (head, rest) = text.split_at(name_end);
        let (middle, marker) = rest.split_at(rest.find(';').unwrap_or(rest.len()));
        if would_panic(head, marker) || is_too_complex(marker) {
            return None;
        }
        let parsed: pep508_rs::Requirement<Url> = format!("{head}{marker}").parse().ok()?;

        let is_padding = |c: char| c.is_whitespace() || c == '(' || c == ')';
        let start = name_end + middle.len() - middle.trim_start_matches(is_padding).len();
        let written = middle.trim_matches(is_padding);
        let range = match written.strip_prefix('@') {
            Some(address) => Err(without_credentials(address.trim())),
            None => Ok(Some(Range::python(written)).filter(|range| !range.is_tag())?),
        };
        Some(Self {
            name: name(parsed.name.as_ref())?,
            extras: parsed.extras.into_iter().collect(),
            range,
            span: start..start + written.len(),
            marker: parsed.marker,
        })
    }

    /// The oldest Python among the `supported` ones for which its marker can hold. `None` if that says nothing of versions.
    pub(crate) fn oldest_python(&self, supported: Option<&Range>) -> Option<Version> {
        let MarkerTreeKind::Version(python) = self.marker.kind() else { return None };
        let (range, _) = python.edges().find(|(_, rest)| !rest.is_false())?;
        let oldest = supported.and_then(Range::lowest);
        match range.bounding_range()? {
            (Bound::Included(start) | Bound::Excluded(start), _) => oldest.max(Some(start.clone().into())),
            (_, Bound::Included(end) | Bound::Excluded(end)) => {
                let end = Version::from(end.clone());
                let last = Version::python(&format!("{}.{}", end.major(), end.minor().saturating_sub(1))).ok();
                oldest.into_iter().chain(last).min()
            }
            _ => None,
        }
    }

    /// The one version that it allows, if it is so.
    pub(crate) fn pin(&self) -> Option<Pin> {
        let version = self.range.as_ref().ok().filter(|range| range.is_exact())?.lowest()?;
        Some(Pin { name: self.name.clone(), version })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_range_however_it_is_spaced() {
        for (text, range) in [
            ("Zope.Interface_X", ""),
            (" zope-interface.x [a, b] >= 1.0, <2 ; python_version < '3.9'", ">= 1.0, <2"),
            ("ZOPE__interface-x (==1.0)", "==1.0"),
            ("zope.interface.x>=1.0.*", ">=1.0.*"),
        ] {
            let read = Requirement::parse(text).unwrap();
            assert_eq!(
                (read.name.as_str(), &text[read.span], read.range.unwrap().as_str()),
                ("zope-interface-x", range, range)
            );
        }
        let linked = Requirement::parse("a @ git+https://me:s3cret@git.example/a.git@v1").unwrap();
        assert_eq!(linked.range.unwrap_err(), "git+https://git.example/a.git@v1");
        let explosive = format!("a;{}", vec!["('a'in os_name and 'b'in sys_platform)"; 21].join("or"));
        for bad in [
            &explosive,
            "",
            "a b",
            "a==",
            "a==1 2 x",
            "a; python_version",
            "==1",
            "a- ==1",
            "a[b.]",
            "a;'x' ~= os_name",
            "a;os_name=='b'é",
        ] {
            assert!(Requirement::parse(bad).is_none(), "{bad}");
        }
    }
}
