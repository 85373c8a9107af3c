use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sha2::{Digest, Sha512};

/// One version of a made-up package. Its `index.js` loads its dependencies and exports its manifest.
#[derive(Clone)]
#[must_use]
pub struct Package {
    pub manifest: Value,
    pub(crate) published: Timestamp,
    files: BTreeMap<String, String>,
}

/// From `"name@version dependency@range ..."`.
impl From<&str> for Package {
    fn from(spec: &str) -> Self {
        let mut words = spec.split(' ').map(|word| word.split_at(word[1..].find('@').unwrap() + 1));
        let (name, version) = words.next().unwrap();
        let dependencies: Value = words.map(|(name, range)| (name, &range[1..])).collect();
        let index = "module.exports = require('./package.json'); Object.keys(module.exports.dependencies).forEach(it => require(it))";
        Self {
            manifest: json!({"name": name, "version": &version[1..], "dependencies": dependencies}),
            published: "2020-01-01T00:00:00Z".parse().unwrap(),
            files: [("index.js".to_owned(), index.to_owned())].into(),
        }
    }
}

impl Package {
    /// Every real package that is installed below `folder`, without its files that are not text.
    pub fn installed(folder: &Path) -> Vec<Self> {
        let entries = |folder: &Path| folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
        let mut found = Vec::new();
        for root in entries(&folder.join("node_modules")).filter(|it| it.join("package.json").exists()) {
            let (mut files, mut pending) = (BTreeMap::new(), vec![root.clone()]);
            while let Some(path) = pending.pop() {
                pending.extend(entries(&path).filter(|it| !it.ends_with("node_modules")));
                let name = path.strip_prefix(&root).unwrap().display().to_string();
                files.extend(std::fs::read_to_string(&path).ok().map(|text| (name, text)));
            }
            let manifest = serde_json::from_str(&files.remove("package.json").unwrap()).unwrap();
            found.push(Self { manifest, files, ..Self::from("any@1.0.0") });
            found.extend(Self::installed(&root));
        }
        found
    }

    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.manifest[field] = value.into();
        self
    }

    pub fn file(mut self, path: &str, contents: &str) -> Self {
        self.files.insert(path.to_owned(), contents.to_owned());
        self
    }

    /// Throws when it is loaded.
    pub fn broken(self) -> Self {
        self.file("index.js", "throw new Error('this version is broken')")
    }

    pub fn hours_old(self, hours: i64) -> Self {
        Self { published: Timestamp::now() - SignedDuration::from_hours(hours), ..self }
    }

    /// Ships `inner` in its own `node_modules`.
    pub fn bundling(mut self, inner: &str) -> Self {
        let inner = Self::from(inner);
        let name = inner.name().to_owned();
        self.files.extend(inner.contents().map(|(path, text)| (format!("node_modules/{name}/{path}"), text)));
        self.with("bundleDependencies", json!([name]))
    }

    pub fn name(&self) -> &str {
        self.manifest["name"].as_str().unwrap()
    }

    pub fn version(&self) -> &str {
        self.manifest["version"].as_str().unwrap()
    }

    pub fn contents(&self) -> impl Iterator<Item = (String, String)> {
        self.files.clone().into_iter().chain([("package.json".to_owned(), format!("{:#}\n", self.manifest))])
    }

    pub fn tarball(&self) -> Vec<u8> {
        tarball("package", self.contents())
    }

    pub fn integrity(&self) -> String {
        format!("sha512-{}", BASE64_STANDARD.encode(Sha512::digest(self.tarball())))
    }
}

/// With the `files` in one `folder`.
pub(crate) fn tarball(folder: &str, files: impl IntoIterator<Item = (String, String)>) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, text) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(text.len() as u64);
        header.set_mode(0o755);
        archive.append_data(&mut header, format!("{folder}/{path}"), text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    let mut hex = String::new();
    sha2::Sha256::digest(bytes).iter().for_each(|byte| _ = write!(hex, "{byte:02x}"));
    hex
}
