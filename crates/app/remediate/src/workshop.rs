use std::sync::Arc;
use std::time::Duration;

use codegenie_ports::{PackageManager, Session, SubprocessJail};
use codegenie_types::{Capabilities, Result};
use tokio::sync::OnceCell;

use crate::Options;
use crate::bundle::Bundle;

/// A run's package manager. It starts on first use, so that a run with nothing to do needs no jail.
pub(crate) struct Workshop {
    pub options: Options,
    jail: Arc<dyn SubprocessJail>,
    capabilities: Capabilities,
    manager: OnceCell<Arc<dyn PackageManager>>,
}

impl Workshop {
    pub(crate) fn new(jail: Arc<dyn SubprocessJail>, options: Options, capabilities: Capabilities) -> Self {
        Self { options, jail, capabilities, manager: OnceCell::new() }
    }

    pub(crate) async fn manager(&self, bundle: &Bundle) -> Result<&dyn PackageManager> {
        let start = || {
            bundle.plugin.start(Session {
                checkout: bundle.checkout.clone(),
                jail: self.jail.clone(),
                capabilities: self.capabilities.clone(),
                limits: self.options.limits,
                openings: self.options.openings.clone(),
                // Metadata that is younger than the release age lacks no version that could be taken.
                metadata_max_age: self.options.min_release_age.min(Duration::from_hours(1)),
            })
        };
        Ok(&**self.manager.get_or_try_init(start).await?)
    }
}
