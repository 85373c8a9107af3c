//! All that a run is given of the world outside.

use std::sync::Arc;

use codegenie_ports::{EventLog, GitOps, Plugin, Repairer, SecurityGate, SubprocessJail, VulnIndex};

#[derive(Clone)]
pub struct Ports {
    pub plugins: Vec<Arc<dyn Plugin>>,
    pub index: Arc<dyn VulnIndex>,
    pub events: Arc<dyn EventLog>,
    pub git: Arc<dyn GitOps>,
    pub jail: Arc<dyn SubprocessJail>,
    pub repairer: Arc<dyn Repairer>,
    pub gate: Arc<dyn SecurityGate>,
}
