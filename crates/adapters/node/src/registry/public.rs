//! The registries that the managers have built in. The user's own default registry stands in for them as a mirror.

use codegenie_ports::Session;
use codegenie_support::answer::authority;
use codegenie_types::Result;
use futures::future::try_join_all;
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
        let mut commands = vec!["npm config get registry"];
        if self.node.manager.as_ref().is_some_and(|it| it.command == "yarn") {
            commands.extend(["yarn config get registry", "yarn config get npmRegistryServer"]);
        }
        let addresses =
            try_join_all(commands.into_iter().map(|it| self.node.built_in(&*self.session.jail, it))).await?;
        Ok(addresses.iter().flatten().map(|address| authority(address).to_owned()).collect())
    }
}
