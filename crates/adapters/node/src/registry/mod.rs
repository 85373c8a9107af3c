//! The user's registries, and the gateway through which a jailed package manager reaches them.

mod bundle;
mod cache;
mod gateway;
mod integrity;
mod namesake;
mod packument;
mod public;
mod status;
mod tarballs;
mod token_helper;
mod upstream;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use codegenie_plan::{Graph, Locked, Pin};
use codegenie_ports::{Listed, Openings, Session};
use codegenie_support::answer::authority;
use codegenie_types::{Error, PackageName, Result};
use tokio::sync::{OnceCell, Semaphore};
use url::Url;

pub(crate) use self::cache::Cache;
pub(crate) use self::gateway::{Gateway, Offer};
pub(crate) use self::integrity::Integrity;
pub(crate) use self::packument::{LOCKED_FIELDS, Packument};
pub(crate) use self::public::PublicRegistries;
pub(crate) use self::tarballs::is_for_this_machine;
pub(crate) use self::upstream::Upstream;
use crate::settings::{Settings, base_url};

const PARALLEL_REQUESTS: usize = 24;

type Fetched = Arc<OnceCell<Result<Arc<Packument>>>>;

pub(crate) struct Registries {
    default: Upstream,
    scopes: BTreeMap<String, Upstream>,
    settings: Arc<Settings>,
    openings: Openings,
    cache: Cache,
    /// Unset for a package manager that keeps tarballs from one install to the next itself.
    keeps_tarballs: bool,
    /// What the project's lockfile says of each package.
    locked: HashMap<PackageName, Vec<Locked>>,
    public: PublicRegistries,
    packuments: Mutex<HashMap<PackageName, Fetched>>,
    requests: Semaphore,
}

impl Registries {
    pub(crate) fn new(settings: Settings, session: &Session, cache: Cache, public: PublicRegistries) -> Result<Self> {
        let settings = Arc::new(settings);
        let upstream = |key: &str, url| Ok::<_, Error>(Upstream::new(base_url(key, url)?, settings.clone(), session));
        let scoped =
            settings.registries().filter_map(|(key, url)| Some((key.strip_suffix(":registry")?, upstream(key, url))));
        Ok(Self {
            default: upstream("registry", settings.get("registry").unwrap_or_default())?,
            scopes: scoped.map(|(scope, upstream)| Ok((scope.to_owned(), upstream?))).collect::<Result<_>>()?,
            settings,
            openings: session.openings.clone(),
            cache,
            keeps_tarballs: true,
            locked: HashMap::new(),
            public,
            packuments: Mutex::default(),
            requests: Semaphore::new(PARALLEL_REQUESTS),
        })
    }

    /// For the project that locks `graph`.
    pub(crate) fn serving(mut self, graph: &Graph) -> Self {
        for locked in graph.nodes().filter_map(|(_, node)| node.locked()).filter(|locked| !locked.sealed) {
            self.locked.entry(locked.pin.name.clone()).or_default().push(locked.clone());
        }
        self
    }

    pub(crate) fn without_keeping_tarballs(self) -> Self {
        Self { keeps_tarballs: false, ..self }
    }

    fn upstream(&self, package: &PackageName) -> &Upstream {
        package.scope().and_then(|scope| self.scopes.get(scope)).unwrap_or(&self.default)
    }

    /// Whether the repository itself names the registry that `package` comes from.
    fn is_chosen(&self, package: &PackageName) -> bool {
        self.settings.is_the_repositorys(&self.settings.registry_key(package))
    }

    /// What a registry is being waited for about, if one is.
    fn trouble(&self) -> Option<Error> {
        self.scopes.values().chain([&self.default]).find_map(|upstream| upstream.patience.trouble())
    }

    fn locked(&self, package: &PackageName) -> &[Locked] {
        self.locked.get(package).map_or(&[], Vec::as_slice)
    }

    /// The host that `package` comes from.
    pub(crate) fn host(&self, package: &PackageName) -> &str {
        authority(&self.upstream(package).base)
    }

    /// Every host that the settings or the lockfile name as a registry.
    pub(crate) fn hosts(&self) -> impl Iterator<Item = &str> {
        let configured = self.scopes.values().chain([&self.default]).map(|upstream| authority(&upstream.base));
        configured.chain(self.locked.values().flatten().filter_map(Locked::host))
    }

    /// A package's metadata, asked for at most once in a run.
    pub(crate) async fn packument(&self, package: &PackageName) -> Result<Arc<Packument>> {
        let cell =
            self.packuments.lock().unwrap_or_else(PoisonError::into_inner).entry(package.clone()).or_default().clone();
        let fetch = async || {
            let _permit = self.requests.acquire().await;
            self.cache.packument(self.upstream(package), package, self.locked(package)).await.map(Arc::new)
        };
        cell.get_or_init(fetch).await.clone()
    }

    /// A registry that answers, but not with the project's package, is no error: another version may do without it.
    pub(crate) async fn releases(&self, package: &PackageName) -> Result<Listed> {
        let listed = async {
            let packument = self.packument(package).await?;
            Ok::<_, Error>(Listed {
                fault: self.doubt(package, &packument).await?,
                releases: packument.releases.clone(),
            })
        };
        match listed.await {
            Err(error) if matches!(error.id(), "registry.not_found" | "registry.malformed" | "registry.forbidden") => {
                Ok(Listed { releases: [].into(), fault: Some(error) })
            }
            listed => listed,
        }
    }

    /// Where the registry itself says that these versions are, and the locked versions of the same packages.
    pub(crate) async fn listed(&self, pins: &BTreeSet<Pin>) -> Result<HashMap<Pin, Url>> {
        let mut listed = HashMap::new();
        for pin in pins {
            let packument = self.packument(&pin.name).await?;
            let versions = self.locked(&pin.name).iter().map(|locked| &locked.pin).chain([pin]);
            listed.extend(versions.filter_map(|pin| Some((pin.clone(), packument.tarball(&pin.version)?))));
        }
        Ok(listed)
    }
}

/// Where registries keep a version, from their base address.
pub(crate) fn tarball_path(Pin { name, version }: &Pin) -> String {
    format!("{name}/-/{}-{version}.tgz", name.basename())
}
