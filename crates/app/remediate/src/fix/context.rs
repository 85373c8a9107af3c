//! What every node works with.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use codegenie_ledger::Request;
use codegenie_ports::Checkout;
use codegenie_types::{Error, Result};

use super::approver::Approver;
use crate::check::checker::Checker;
use crate::check::validator::Stage6Validator;
use crate::options::Options;
use crate::ports::Ports;
use crate::record::index::RecordedIndex;
use crate::record::journal::Journal;
use crate::record::manager::RecordedManager;

pub(crate) struct Context<'a> {
    pub ports: &'a Ports,
    pub journal: &'a Journal,
    pub checkout: &'a Arc<dyn Checkout>,
    pub request: &'a Request,
    pub person: &'a Person,
    /// As the run first saw it. The one in `ports` is as it is now.
    pub index: RecordedIndex,
    pub manager: Arc<RecordedManager>,
    pub checker: Arc<Checker>,
    pub validator: Arc<dyn Stage6Validator>,
}

impl Context<'_> {
    pub(crate) fn options(&self) -> &Options {
        self.manager.options()
    }
}

/// Who answers now.
#[derive(Default)]
pub(crate) struct Person {
    pub name: String,
    pub approver: Option<Arc<dyn Approver>>,
    /// How long the approver may take, after which the run waits.
    pub timeout: Option<Duration>,
    pub consent: Mutex<Consent>,
    /// How a command about this project's runs begins, from where they stand.
    pub runs_command: String,
}

/// A yes that came with the command, and is good once.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Consent {
    #[default]
    None,
    /// To the question on record.
    Given,
    /// The run has planned afresh since. That is enough for an untested plan, and not for a patch that nobody has seen.
    ToAPlan,
}

/// For work that only reads. A timeout or an interrupt can then end the wait for it.
pub(crate) async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::bug("orchestrator.uncaught_exception", error))?
}
