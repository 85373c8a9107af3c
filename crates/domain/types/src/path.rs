use std::collections::BTreeMap;
use std::path::Path;

use crate::Contents;

/// New contents for some of a repository's files.
pub type Files = BTreeMap<RepoPath, Contents>;

/// A normalised path from a repository's root, with `/` between its parts. It cannot point outside.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RepoPath(String);

impl RepoPath {
    /// Follows `relative` from here. `None` if it is absolute or leaves the repository.
    pub fn join(&self, relative: &str) -> Option<Self> {
        if relative.starts_with('/') {
            return None;
        }
        let mut parts = Vec::new();
        for part in self.0.split('/').chain(relative.split('/')) {
            match part {
                "" | "." => {}
                ".." => _ = parts.pop()?,
                name => parts.push(name),
            }
        }
        Some(Self(parts.join("/")))
    }

    /// The entry called `name` in this folder.
    #[must_use]
    pub fn child(&self, name: &'static str) -> Self {
        Self(if self.is_root() { name.to_owned() } else { format!("{}/{name}", self.0) })
    }

    pub fn parent(&self) -> Option<Self> {
        self.join("..")
    }

    /// Its last part.
    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// The rest of this path below `folder`.
    pub fn below(&self, folder: &Self) -> Option<&str> {
        if folder.is_root() { Some(&self.0) } else { self.0.strip_prefix(&folder.0)?.strip_prefix('/') }
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// The path as text; `.` for the root.
    pub fn as_str(&self) -> &str {
        if self.is_root() { "." } else { &self.0 }
    }
}

impl serde::Serialize for RepoPath {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for RepoPath {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let path = Self::default().join(&String::deserialize(deserializer)?);
        path.ok_or_else(|| serde::de::Error::custom("a path leaves the repository"))
    }
}

impl AsRef<Path> for RepoPath {
    fn as_ref(&self) -> &Path {
        Path::new(self.as_str())
    }
}

impl std::fmt::Display for RepoPath {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stays_inside_the_repository() {
        let app = RepoPath::default().join("./apps//web/").unwrap();
        assert_eq!(app.join("../lib/x").unwrap().as_str(), "apps/lib/x");
        assert_eq!(app.join("../../.."), None);
        assert_eq!(app.join("/etc"), None);
        assert_eq!(app.child("package.json").below(&app), Some("package.json"));
        assert_eq!(app.join("../website").unwrap().below(&app), None);
    }
}
