//! One relock, and what a manager needs for it.

use async_trait::async_trait;
use codegenie_ports::Published;
use codegenie_types::{Files, Result, Version};
use jiff::Timestamp;

use super::jails::Started;
use super::{Choice, Format, Jails};
use crate::registry::{Offer, Registries};

/// A lockfile's text, or why the change cannot be locked.
pub(crate) type Relocked = Result<String, String>;

/// The half of a [`Format`] that may run the manager.
#[async_trait]
pub(crate) trait Relocker: Format {
    /// The lockfile for a project whose ranges and overrides have been edited already.
    async fn relock(&self, job: &Job<'_, Self>) -> Result<Relocked>;
}

pub(crate) struct Job<'a, F> {
    pub(super) manager: &'a Started,
    /// With the edits to ranges and overrides.
    pub(super) changes: &'a Files,
    pub before: &'a F,
    pub choice: Choice<'a>,
    /// Every release that is locked or vetted.
    pub published: &'a Published,
    pub published_before: Option<Timestamp>,
}

impl<'a, F: Format> Job<'a, F> {
    pub(crate) fn registries(&self) -> &'a Registries {
        &self.manager.registries
    }

    pub(crate) fn version(&self) -> &'a Version {
        &self.manager.version
    }

    pub(crate) async fn jails(&self, project: &'a F, offer: Offer) -> Result<Jails<'a, F>> {
        Jails::open(self.manager, project, self.changes, offer).await
    }
}
