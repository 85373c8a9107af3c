use crate::{Error, Result};

/// What a run may do beyond reading the repository. The adapters check it before each request and each write.
///
/// The default allows every registry in the user's configuration, and the creation of a branch.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Capabilities {
    registries: Option<Vec<String>>,
    create_branch: bool,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self { registries: None, create_branch: true }
    }
}

impl Capabilities {
    /// Narrows the configured registries to those on these hosts.
    #[must_use]
    pub fn only_registries(self, hosts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { registries: Some(hosts.into_iter().map(Into::into).collect()), ..self }
    }

    /// Forbids every write to git.
    #[must_use]
    pub fn without_git_writes(self) -> Self {
        Self { create_branch: false, ..self }
    }

    #[doc(hidden)]
    pub fn demand_registry(&self, host: &str) -> Result<()> {
        match &self.registries {
            Some(hosts) if !hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(host)) => {
                Err(Error::lasting("capability.denied", format!("this run may not use the registry at {host}")))
            }
            _ => Ok(()),
        }
    }

    #[doc(hidden)]
    pub fn demand_branch(&self) -> Result<()> {
        if self.create_branch {
            Ok(())
        } else {
            Err(Error::lasting("capability.denied", "this run may not write to git"))
        }
    }
}
