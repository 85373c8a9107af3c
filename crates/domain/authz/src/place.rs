//! A line of a file.

use codegenie_types::{GateFinding, Leg, Related, RepoPath, Rule, Severity, Unresolved};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Place(pub RepoPath, pub u32);

impl Place {
    pub(crate) fn finding(&self, rule: Rule, severity: Severity, message: String) -> GateFinding {
        GateFinding::new(self.0.to_string(), self.1, rule, severity, Leg::Oracle, message)
    }

    pub(crate) fn unresolved(&self, symbol: &str, reason: String) -> Unresolved {
        Unresolved::new(self.0.to_string(), Some(self.1), Some(symbol.to_owned()), reason)
    }

    pub(crate) fn cited(&self, message: &str) -> Related {
        Related::new(self.0.to_string(), self.1, message.to_owned())
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.0, self.1)
    }
}
