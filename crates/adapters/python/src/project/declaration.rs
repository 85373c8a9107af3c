//! The project's own requirements.

use codegenie_plan::Site;
use codegenie_types::RepoPath;

use crate::syntax::Requirement;

/// A requirement that the project wrote down, and so can raise. Its span is in the text of the site's file.
#[derive(Clone)]
pub(crate) struct Declaration {
    pub requirement: Requirement,
    pub site: Site,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Runtime,
    Development,
    /// It limits or overrides what others ask for, and asks for nothing itself.
    Constraint,
}

impl Declaration {
    /// A package may be declared once for each marker.
    pub(super) fn new(requirement: Requirement, file: &RepoPath, table: &[&str], purpose: Purpose) -> Self {
        let marker = requirement.marker.try_to_string().map(|marker| format!(" ({marker})")).unwrap_or_default();
        let field = table.iter().map(ToString::to_string).chain([format!("{}{marker}", requirement.name)]).collect();
        Self { requirement, site: Site { file: file.clone(), field }, purpose }
    }
}
