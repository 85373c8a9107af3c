use std::fmt::Display;

use serde::{Deserialize, Serialize};

/// The result of anything in codegenie that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What failed and why, with a stable id for programs and, where there is one, a remedy for people.
///
/// The message may quote a repository or a registry, so escape it before it reaches a terminal.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    #[serde(rename = "error_id")]
    id: String,
    message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    #[serde(default, skip_serializing_if = "ErrorKind::may_pass")]
    kind: ErrorKind,
}

crate::keywords! {
    /// Whether a run that meets an error can be resumed.
    #[derive(Default)]
    ErrorKind {
        /// Another try may work. That is also the safe guess for an embedding tool's own errors.
        #[default]
        Passing = "passing",
        /// The run would meet it again, at the same commit and with the same request.
        Lasting = "lasting",
        Bug = "bug",
    }
}

impl ErrorKind {
    #[expect(clippy::trivially_copy_pass_by_ref, reason = "serde calls it")]
    fn may_pass(&self) -> bool {
        *self == Self::Passing
    }
}

impl Error {
    /// An error with a dotted id, such as `lockfile.missing`.
    pub fn new(id: &str, message: impl Display) -> Self {
        Self { id: id.to_owned(), message: message.to_string(), hint: None, kind: ErrorKind::Passing }
    }

    /// A fault in a run's own input.
    #[doc(hidden)]
    pub fn lasting(id: &str, message: impl Display) -> Self {
        Self { kind: ErrorKind::Lasting, ..Self::new(id, message) }
    }

    #[doc(hidden)]
    pub fn bug(id: &str, message: impl Display) -> Self {
        Self { kind: ErrorKind::Bug, ..Self::new(id, format!("codegenie has a bug: {message}")) }
    }

    #[doc(hidden)]
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Adds what to do about it.
    #[must_use]
    pub fn with_hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    /// The id, which stays the same from release to release.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What to do about it.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    /// An error whose message is `context` followed by every cause in the chain.
    #[doc(hidden)]
    pub fn caused(id: &str, context: impl Display, cause: &dyn std::error::Error) -> Self {
        let mut parts = vec![context.to_string(), cause.to_string()];
        parts.extend(std::iter::successors(cause.source(), |cause| cause.source()).map(ToString::to_string));
        parts.dedup();
        Self::new(id, parts.join(": "))
    }

    #[doc(hidden)]
    pub fn escalation(&self) -> Option<Escalation> {
        let reason = self.id.strip_prefix("escalate.")?;
        Escalation::ALL.into_iter().find(|known| known.as_str() == reason)
    }
}

crate::keywords! {
    /// A fault in something that codegenie relies on, which no other candidate could get around.
    Escalation {
        FilesystemRace = "filesystem_race",
        SubprocessJailUnavailable = "subprocess_jail_unavailable",
        AuditChainCorrupted = "audit_chain_corrupted",
        VulnIndexCorrupted = "vuln_index_corrupted",
    }
}

impl Escalation {
    const ALL: [Self; 4] =
        [Self::FilesystemRace, Self::SubprocessJailUnavailable, Self::AuditChainCorrupted, Self::VulnIndexCorrupted];

    /// The error `escalate.<reason>`.
    pub fn error(self, message: impl Display) -> Error {
        Error::new(&format!("escalate.{self}"), message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_escalation_survives_as_an_error() {
        for reason in Escalation::ALL {
            assert_eq!(reason.error("why").escalation(), Some(reason));
        }
        assert_eq!(Escalation::FilesystemRace.error("why").id(), "escalate.filesystem_race");
        assert_eq!(Error::lasting("lockfile.missing", "why").escalation(), None);
    }
}
