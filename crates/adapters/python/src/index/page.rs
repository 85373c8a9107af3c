//! A package's page in an index: JSON by PEP 691, or HTML by PEP 503.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use codegenie_plan::{Pin, Release};
use codegenie_types::{PackageName, Range, Version};
use html_escape::decode_html_entities;
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::addresses::without_login;
use crate::syntax;

/// One version's files.
#[derive(Debug)]
pub(crate) struct Upload {
    pub pin: Pin,
    pub files: Vec<File>,
}

#[derive(Debug)]
pub(crate) struct File {
    pub name: String,
    pub url: Url,
    pub sha256: Option<String>,
    pub requires_python: Option<String>,
    pub is_yanked: bool,
    pub uploaded: Option<Timestamp>,
    pub size: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Link {
    url: String,
    hashes: HashMap<String, String>,
    requires_python: Option<String>,
    yanked: Value,
    upload_time: Option<String>,
    size: Option<u64>,
}

/// Lowest first. Like pip, it passes over a file whose name it cannot read.
pub(super) fn parse(package: &PackageName, base: &Url, text: &str) -> Vec<Upload> {
    #[derive(Deserialize)]
    struct Page {
        files: Vec<Link>,
    }
    let links = serde_json::from_str(text).map_or_else(|_| anchors(text), |page: Page| page.files);
    let mut versions = BTreeMap::<_, Vec<_>>::new();
    for file in links.into_iter().filter_map(|link| File::new(base, link)) {
        if let Some(version) = file.version(package) {
            versions.entry(version).or_default().push(file);
        }
    }
    versions.into_iter().map(|(version, files)| Upload { pin: Pin { name: package.clone(), version }, files }).collect()
}

fn anchors(html: &str) -> Vec<Link> {
    static PATTERNS: LazyLock<Option<[Regex; 2]>> = LazyLock::new(|| {
        let anchor = Regex::new(r#"(?i)<a\s((?:"[^"]*"|'[^']*'|[^>"'])*)>"#).ok()?;
        Some([anchor, Regex::new(r#"([\w-]+)(?:\s*=\s*("[^"]*"|'[^']*'|\S+))?"#).ok()?])
    });
    let Some([anchor, attribute]) = &*PATTERNS else { return Vec::new() };
    let link = |tag: &str| {
        let mut link = Link::default();
        for found in attribute.captures_iter(tag) {
            let value =
                decode_html_entities(found.get(2).map_or("", |it| it.as_str()).trim_matches(['"', '\''])).into_owned();
            match &*found[1].to_ascii_lowercase() {
                "href" => link.url = value,
                "data-requires-python" => link.requires_python = Some(value),
                "data-upload-time" => link.upload_time = Some(value),
                "data-yanked" => link.yanked = true.into(),
                _ => {}
            }
        }
        link
    };
    anchor.captures_iter(html).map(|found| link(&found[1])).collect()
}

impl File {
    fn new(base: &Url, mut link: Link) -> Option<Self> {
        let mut url = without_login(&base.join(&link.url).ok()?);
        let in_address = url.fragment().and_then(|it| it.strip_prefix("sha256=")).map(str::to_owned);
        url.set_fragment(None);
        // It is written into requirements files.
        let is_digest = |it: &String| it.len() == 64 && it.bytes().all(|byte| byte.is_ascii_hexdigit());
        Some(Self {
            name: percent_decode_str(url.path_segments()?.next_back()?).decode_utf8().ok()?.into_owned(),
            sha256: link.hashes.remove("sha256").or(in_address).filter(is_digest).map(|it| it.to_ascii_lowercase()),
            requires_python: link.requires_python.filter(|it| !it.trim().is_empty()),
            is_yanked: !matches!(link.yanked, Value::Null | Value::Bool(false)),
            uploaded: link.upload_time.and_then(|it| it.parse().ok()),
            size: link.size,
            url,
        })
    }

    fn version(&self, package: &PackageName) -> Option<Version> {
        let stem =
            [".whl", ".tar.gz", ".zip", ".tar.bz2", ".tgz"].into_iter().find_map(|it| self.name.strip_suffix(it))?;
        let mut splits = stem.match_indices('-').map(|(at, _)| (&stem[..at], &stem[at + 1..]));
        let (_, rest) = splits.find(|(name, _)| syntax::name(name).as_ref() == Some(package))?;
        Version::python(if self.is_wheel() { rest.split('-').next()? } else { rest }).ok()
    }

    pub(crate) fn is_wheel(&self) -> bool {
        self.tags().is_some()
    }

    /// A wheel's: which Python, which binary interface, and which platform.
    fn tags(&self) -> Option<[&str; 3]> {
        let mut parts = self.name.strip_suffix(".whl")?.rsplit('-');
        let (platform, interface) = (parts.next()?, parts.next()?);
        Some([parts.next()?, interface, platform])
    }

    /// Whether it is a wheel for this machine and Python 3 of this `minor`, as far as its name tells.
    pub(crate) fn suits(&self, minor: u64) -> bool {
        use std::env::consts::{ARCH, OS};
        let Some([pythons, interface, platform]) = self.tags() else { return false };
        let fits = |python: &str| match python.strip_prefix("cp3").map(str::parse::<u64>) {
            Some(Ok(built_for)) => built_for == minor || (built_for < minor && interface == "abi3"),
            _ => python.starts_with("py3"),
        };
        let (system, processor) =
            if OS == "macos" { ("macosx", ARCH.replace("aarch", "arm")) } else { ("manylinux", ARCH.into()) };
        let is_native = platform.contains(system) && (platform.contains(&processor) || platform.contains("universal2"));
        pythons.split('.').any(fits) && (platform == "any" || is_native)
    }
}

impl Upload {
    pub(crate) fn is_yanked(&self) -> bool {
        self.files.iter().all(|file| file.is_yanked)
    }

    /// When its last file came, since that may have been added long after the others.
    pub(crate) fn published(&self) -> Option<Timestamp> {
        self.files.iter().filter_map(|file| file.uploaded).max()
    }

    pub(crate) fn requires_python(&self) -> Option<Range> {
        self.files.iter().find_map(|file| file.requires_python.as_deref()).map(Range::python).filter(|it| !it.is_tag())
    }

    /// The file that an install would take, on Python 3 of this `minor`.
    pub(crate) fn file_for(&self, minor: u64) -> Option<&File> {
        let wheel = self.files.iter().find(|file| file.suits(minor));
        wheel.or(self.files.iter().find(|file| !file.is_wheel()))
    }

    /// Without its dependencies.
    pub(crate) fn release(&self) -> Release {
        Release {
            pin: self.pin.clone(),
            published: self.published(),
            deprecated: self.is_yanked().then(|| "it is yanked".to_owned()),
            min_runtime: self.requires_python().and_then(|range| range.lowest()),
            has_install_script: false,
            dependencies: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_give_the_same_releases() {
        let digest = "AB".repeat(32);
        let html = format!(
            "<A data-requires-python=\">=3.8\" HREF='../f/A_b-1.0%2Bx-py3-none-any.whl#sha256={digest}'>x</A>\
             <a href=\"/a.b-0.9.tar.gz#md5=1\" data-yanked>y</a><a href=\"a-b-c-2.0.zip\"></a><a href=\"a_b-3.0.exe\"></a>"
        );
        let json = serde_json::json!({"files": [
            {"url": "../f/A_b-1.0%2Bx-py3-none-any.whl", "hashes": {"sha256": digest}, "requires-python": ">=3.8"},
            {"url": "/a.b-0.9.tar.gz", "hashes": {"sha256": "1 --pre"}, "yanked": "broken"},
        ]});
        for text in [html, json.to_string()] {
            let page = parse(&"a-b".parse().unwrap(), &"https://me:pw@i.example/s/a-b/".parse().unwrap(), &text);
            let [old, new] = &page[..] else { panic!("{page:?}") };
            assert!(old.is_yanked() && old.files[0].sha256.is_none() && !old.files[0].suits(12));
            assert_eq!((new.pin.to_string(), new.release().min_runtime.unwrap().minor()), ("a-b@1.0+x".into(), 8));
            assert_eq!(new.files[0].url.as_str(), "https://i.example/s/f/A_b-1.0%2Bx-py3-none-any.whl");
            assert!(new.files[0].sha256 == Some(digest.to_lowercase()) && new.files[0].suits(12));
        }
    }
}
