//! A line of a file.

use codegenie_types::{Related, RepoPath};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place(pub RepoPath, pub u32);

impl Place {
    pub(crate) fn cited(&self, message: &str) -> Related {
        Related::new(self.0.to_string(), self.1, message.to_owned())
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.0, self.1)
    }
}
