//! The registries that the managers have built in. The user's own default registry stands in for them as a mirror.

use codegenie_ports::{Limits, Session};
use codegenie_support::answer::authority;
use codegenie_types::Result;
use tokio::sync::OnceCell;

use crate::toolchain::NodeInstall;

/// It asks the managers, which takes a jail, and so only once it has to.
pub(crate) struct PublicRegistries {
    node: NodeInstall,
    session: Session,
    hosts: OnceCell<Vec<String>>,
}

impl PublicRegistries {
    pub(crate) fn new(node: &NodeInstall, session: &Session) -> Self {
        Self { node: node.clone(), session: session.clone(), hosts: OnceCell::new() }
    }

    pub(crate) async fn include(&self, host: &str) -> Result<bool> {
        Ok(self.hosts.get_or_try_init(|| self.ask()).await?.iter().any(|it| it == host))
    }

    async fn ask(&self) -> Result<Vec<String>> {
        let Limits { install, memory, disk, .. } = self.session.limits;
        let has_yarn = self.node.manager.as_ref().is_some_and(|it| it.command == "yarn");
        let yarns = if has_yarn { "yarn config get registry; yarn config get npmRegistryServer" } else { "" };
        let probe = self.node.jail("probe", &format!("npm config get registry; {yarns}"), install, memory);
        let run = self.session.jail.volume(disk).await?.run(probe).await?;
        Ok(run.output.lines().filter_map(|line| Some(authority(&line.trim().parse().ok()?).to_owned())).collect())
    }
}
