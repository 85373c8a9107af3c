//! What Node projects have in common, whichever manager locks them.

use std::collections::BTreeMap;

use codegenie_ports::{Claim, SourceTree};
use codegenie_types::{Contents, Error, Files, RepoPath, Result};
use globset::{GlobBuilder, GlobSet};
use serde_json::Value;

use crate::json::Document;
use crate::{manifest, spec};

pub(crate) const MANIFEST: &str = "package.json";
pub(crate) const ALL_LOCKFILES: [&str; 6] =
    ["npm-shrinkwrap.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb"];

/// A large monorepo has 15,000.
const MAX_ENTRIES: usize = 250_000;

/// A parsed value takes far more memory than its text, so a file's size alone is no bound. A large monorepo has 500,000.
const MAX_WORDS: usize = 5_000_000;

/// The root's manifest under `""`, and each workspace's under its location.
pub(crate) type Manifests = BTreeMap<String, Document>;

/// A tree with some files replaced.
pub(crate) struct Overlay<'a> {
    pub tree: &'a dyn SourceTree,
    pub changes: &'a Files,
}

impl Overlay<'_> {
    pub(crate) fn read(&self, path: &RepoPath) -> Result<Option<Contents>> {
        if let Some(changed) = self.changes.get(path) {
            return Ok(Some(changed.clone()));
        }
        let Some(bytes) = self.tree.read(path)? else { return Ok(None) };
        let mut words = bytes.split(|byte| b" \t\n,[{".contains(byte)).filter(|word| !word.is_empty());
        if bytes.len() > 2 * MAX_WORDS && words.nth(MAX_WORDS).is_some() {
            return Err(Error::lasting(
                "input.too_large",
                format!("{path} has more than the limit of {MAX_WORDS} keys and values"),
            ));
        }
        Ok(Some(bytes.into()))
    }

    /// `kind` begins the id of any error.
    pub(crate) fn json(&self, kind: &str, path: RepoPath) -> Result<Option<Document>> {
        self.read(&path)?.map(|text| Document::parse(kind, path, text)).transpose()
    }

    pub(crate) fn root(&self) -> Result<Document> {
        let path = self.tree.project().child(MANIFEST);
        self.json("manifest", path.clone())?.ok_or_else(|| {
            Error::lasting("manifest.missing", format!("there is no {path}"))
                .with_hint("`remediate` works from HEAD, so it must be committed")
        })
    }

    /// The manifest of each of the `workspaces` that has one, and the `root`.
    pub(crate) fn manifests(&self, workspaces: impl IntoIterator<Item = String>, root: Document) -> Result<Manifests> {
        let mut manifests = Manifests::from([(String::new(), root)]);
        for location in workspaces.into_iter().filter(|location| !location.is_empty()) {
            if let Some(folder) = self.tree.project().join(&location) {
                manifests.extend(self.json("manifest", folder.child(MANIFEST))?.map(|manifest| (location, manifest)));
            }
        }
        Ok(manifests)
    }
}

/// The claim of the manager `name`, which has these `lockfiles`.
pub(crate) fn claim(tree: &dyn SourceTree, name: &str, lockfiles: &[&'static str]) -> Claim {
    let root = Overlay { tree, changes: &Files::new() }.root().map(|root| root.value).unwrap_or_default();
    let declared = root["packageManager"].as_str().map(|it| spec::split_name(it).0);
    let engine = &root["devEngines"]["packageManager"];
    let declared = declared.or(engine["name"].as_str()).or(engine[0]["name"].as_str());
    let lockfile = lockfiles.iter().map(|file| tree.project().child(file)).find(|path| tree.contains(path));
    let has_dependencies = manifest::dependencies(&root, true).next().is_some() || root.get("workspaces").is_some();
    Claim {
        lockfile,
        manifest: has_dependencies.then(|| tree.project().child(MANIFEST)),
        is_declared: declared.is_some_and(|it| it.trim().eq_ignore_ascii_case(name)),
        is_default: false,
    }
}

/// `command` writes one of the `lockfiles`.
pub(crate) fn no_lockfile(tree: &dyn SourceTree, lockfiles: &[&'static str], command: &str) -> Error {
    let folder = tree.project();
    let mut above = std::iter::successors(folder.parent(), RepoPath::parent);
    let hint = match above.find(|it| ALL_LOCKFILES.iter().any(|name| tree.contains(&it.child(name)))) {
        Some(root) => {
            format!("if this is a workspace, run codegenie where the lockfile is: `{root}` in the repository")
        }
        None => format!("run `{command}`, and commit {}", lockfiles.last().unwrap_or(&"the lockfile")),
    };
    Error::lasting("lockfile.missing", format!("there is no lockfile beside {}", folder.child(MANIFEST)))
        .with_hint(hint)
}

/// A note, if anything was `dropped` from a settings file.
pub(crate) fn untrusted(file: &str, dropped: &[String]) -> Option<String> {
    (!dropped.is_empty())
        .then(|| format!("ignored in the repository's {file}, which is not trusted: {}", dropped.join(", ")))
}

pub(crate) fn check_entries(lockfile: &RepoPath, count: usize) -> Result<()> {
    let too_large =
        || Error::lasting("input.too_large", format!("{lockfile} has more than the limit of {MAX_ENTRIES} entries"));
    if count > MAX_ENTRIES { Err(too_large()) } else { Ok(()) }
}

/// Text without the user, the password and the query of any address in it. Not all that git takes is a URL.
pub(crate) fn without_credentials(text: &str) -> String {
    let mut parts = text.split("://");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |clean, rest| {
        let (address, after) = rest.split_at(rest.find(char::is_whitespace).unwrap_or(rest.len()));
        let authority = address.split('/').next().unwrap_or_default();
        let address = &address[authority.rfind('@').map_or(0, |at| at + 1)..];
        format!("{clean}://{}{after}", address.split('?').next().unwrap_or_default())
    })
}

/// The location of every folder that the root's `workspaces` patterns match.
pub(crate) fn workspaces(tree: &dyn SourceTree, root: &Document) -> Result<Vec<String>> {
    let field = &root.value["workspaces"];
    let patterns = field.as_array().or(field["packages"].as_array()).into_iter().flatten();
    matching(tree, &root.path, &patterns.filter_map(Value::as_str).collect::<Vec<_>>())
}

/// The same for the `patterns` in another `file`.
pub(crate) fn matching(tree: &dyn SourceTree, file: &RepoPath, patterns: &[&str]) -> Result<Vec<String>> {
    if patterns.is_empty() {
        return Ok(Vec::new());
    }
    let matcher = |negated| {
        let patterns = patterns.iter().filter(|it| it.starts_with('!') == negated);
        let globs = patterns.map(|pattern| {
            let pattern = pattern.trim_start_matches('!').replace('\\', "/");
            let pattern = format!("{}/{MANIFEST}", pattern.trim_start_matches("./").trim_matches('/'));
            GlobBuilder::new(&pattern).literal_separator(true).build()
        });
        let set = globs.collect::<Result<Vec<_>, _>>().and_then(GlobSet::new);
        set.map_err(|error| Error::lasting("manifest.malformed", format!("the workspaces in {file}: {error}")))
    };
    let (included, excluded) = (matcher(false)?, matcher(true)?);
    let workspace = |path: RepoPath| {
        let relative = path.below(tree.project()).filter(|it| included.is_match(it) && !excluded.is_match(it))?;
        let location = relative.strip_suffix(MANIFEST)?.strip_suffix('/')?.to_owned();
        // No wildcard matches a hidden folder.
        let is_named = |part: &str| patterns.iter().any(|pattern| pattern.split('/').any(|it| it == part));
        location
            .split('/')
            .all(|part| part != "node_modules" && (!part.starts_with('.') || is_named(part)))
            .then_some(location)
    };
    Ok(tree.paths()?.into_iter().filter_map(workspace).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_credential_is_left_in_a_message() {
        let text = "a git+ssh://u:s3cret@g.example:o/a.git and https://t0ken@h.example/@s/b.tgz?key=s3cret, twice";
        assert_eq!(without_credentials(text), "a git+ssh://g.example:o/a.git and https://h.example/@s/b.tgz twice");
    }
}
