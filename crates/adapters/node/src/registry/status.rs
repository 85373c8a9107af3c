//! Says which registries a project uses, and tries each.

use std::collections::BTreeMap;

use codegenie_plan::Locked;
use codegenie_ports::RegistryStatus;
use codegenie_support::Setback;
use codegenie_support::answer::authority;
use codegenie_types::PackageName;
use futures::future::join_all;
use url::Url;

use super::upstream::Upstream;
use super::{Registries, cache};

/// A firewall may block a package, so one that is refused does not speak for the registry.
const PACKAGES_TRIED: usize = 3;

impl Registries {
    /// The default one, that of each scope that the project locks a package of, and any other that the lockfile names.
    pub(crate) async fn status(&self) -> Vec<RegistryStatus> {
        let packages = |scope: Option<&str>| {
            let is_from_there = |name: &&PackageName| name.scope().filter(|it| self.scopes.contains_key(*it)) == scope;
            let mut names: Vec<_> = self.locked.keys().filter(is_from_there).collect();
            names.sort();
            names
        };
        let scoped = self.scopes.iter().map(|(scope, it)| (Some(&**scope), it, packages(Some(scope))));
        let all = [(None, &self.default, packages(None))].into_iter().chain(scoped.filter(|it| !it.2.is_empty()));
        let mut all = join_all(all.map(|(scope, upstream, packages)| self.status_of(scope, upstream, packages))).await;
        all.extend(join_all(self.other_hosts().await.values().map(|(locked, url)| self.status_at(locked, url))).await);
        all
    }

    /// A tarball on each host that is used only because the lockfile names it.
    async fn other_hosts(&self) -> BTreeMap<String, (&Locked, Url)> {
        let mut hosts = BTreeMap::new();
        for locked in self.locked.values().flatten() {
            if let Ok(Some(url)) = self.locked_address(&locked.pin).await
                && authority(&url) != self.host(&locked.pin.name)
            {
                hosts.insert(authority(&url).to_owned(), (locked, url));
            }
        }
        hosts
    }

    async fn status_at(&self, Locked { pin, .. }: &Locked, url: &Url) -> RegistryStatus {
        let login = login(self.upstream(&pin.name), url, pin.name.scope());
        RegistryStatus {
            description: format!("tarballs from {}, set by the lockfile, with {login}", authority(url)),
            fault: self.download_from(pin, url).await.err().map(Setback::into_error),
        }
    }

    async fn status_of(&self, scope: Option<&str>, upstream: &Upstream, packages: Vec<&PackageName>) -> RegistryStatus {
        let base = &upstream.base;
        let source = self.settings.source(&scope.map_or("registry".to_owned(), |scope| format!("{scope}:registry")));
        let login = login(upstream, base, scope);
        let what = scope.unwrap_or("packages");
        let ask = async {
            if packages.is_empty() {
                return upstream.get(&upstream.url("-/ping")?, None, None).await.map(drop);
            }
            let asked = packages.iter().take(PACKAGES_TRIED).map(|package| cache::download(upstream, package, None));
            join_all(asked).await.into_iter().map(|answer| answer.map(drop)).reduce(Result::or).unwrap_or(Ok(()))
        };
        RegistryStatus {
            description: format!("{what} from {}{}, set by {source}, with {login}", authority(base), base.path()),
            fault: ask.await.err().map(Setback::into_error),
        }
    }
}

fn login(upstream: &Upstream, url: &Url, scope: Option<&str>) -> String {
    upstream.login(url, scope).map_or("no login".to_owned(), |it| format!("a login from {}", it.source))
}
