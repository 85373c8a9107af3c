use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use codegenie_plan::{Edits, Graph, Locked, Pin, Release, ReleaseAge, Scan};
use codegenie_types::{
    AdvisoryId, Capabilities, CheckPlan, Ecosystem, Error, Files, NotAssessed, PackageName, RepoPath, Result,
    StaleCopy, Version,
};
use jiff::Timestamp;

use crate::{
    Checkout, CiJob, Conventions, Finished, Installation, Limits, Openings, Provenance, RegistryStatus, SourceTree,
    SubprocessJail,
};

/// Serves one package manager's projects. Until it is started, it runs nothing and uses no network.
#[async_trait]
pub trait Plugin: Send + Sync {
    fn name(&self) -> &'static str;

    fn ecosystem(&self) -> Ecosystem;

    /// What speaks for the project being of this plugin's kind, even if it is broken.
    fn claim(&self, tree: &dyn SourceTree) -> Claim;

    /// Reads the project with `changes` laid over it. What its lockfile leaves out is taken from `published`.
    fn read(&self, tree: &dyn SourceTree, changes: &Files, published: &Published) -> Result<Project>;

    /// How the project says that it is checked, in its own files, by what it locks, and in the `jobs` of its CI.
    fn conventions(&self, tree: &dyn SourceTree, graph: &Graph, jobs: &[CiJob]) -> Result<Conventions>;

    /// The line of each entry in a lockfile, by its node's key.
    fn lines(&self, lockfile: &[u8]) -> HashMap<String, usize>;

    /// Splits `changes` into commits that move the `families` one after another, each with a consistent lockfile.
    ///
    /// Those that cannot be parted share a stage. The last stage's files are `changes`.
    fn commits(&self, tree: &dyn SourceTree, changes: &Files, families: &[Vec<PackageName>])
    -> Result<Vec<CommitStep>>;

    /// The committed files that hold the flaws of the copies that have `gone` from the project's graph.
    fn stale_copies(&self, _tree: &dyn SourceTree, _graph: &Graph, _gone: &Scan) -> Result<Vec<StaleCopy>> {
        Ok(Vec::new())
    }

    /// The releases whose install scripts the project, with `changes`, allows by their version.
    fn pinned_scripts(&self, _tree: &dyn SourceTree, _changes: &Files) -> Result<BTreeSet<Pin>> {
        Ok(BTreeSet::new())
    }

    /// By the lockfile and the settings alone. `None` if nothing names a registry for it.
    fn provenance(&self, tree: &dyn SourceTree, locked: &Locked) -> Option<Provenance>;

    /// Asks each registry that the project would use for something, once.
    async fn registries(&self, session: Session) -> Result<Vec<RegistryStatus>>;

    /// Finds the package manager and makes sure that it runs in the jail.
    async fn start(&self, session: Session) -> Result<Arc<dyn PackageManager>>;
}

#[derive(Debug, Clone, Default)]
pub struct Claim {
    pub lockfile: Option<RepoPath>,
    /// The project names this manager.
    pub is_declared: bool,
    /// Nothing points to any manager, and this is the ecosystem's usual one.
    pub is_default: bool,
    /// If it asks for packages, whether or not anything locks them.
    pub manifest: Option<RepoPath>,
}

pub type Published = HashMap<Pin, Release>;

#[derive(Debug)]
pub struct Project {
    pub graph: Arc<Graph>,
    /// The releases whose ranges, peers or runtime the graph lacks. It is fit to scan without them, but not to plan on.
    /// They add to its edges, and leave its nodes as they are.
    pub lacks: BTreeSet<Pin>,
    /// Set if the lockfile does not give the manifests what they ask for.
    pub out_of_step: Option<Error>,
    pub lockfile: RepoPath,
    /// By their keys, the entries that are in another file than that.
    pub elsewhere: HashMap<String, RepoPath>,
    pub twin: Option<Twin>,
    /// The project's own demand on the age of releases.
    pub release_age: Option<ReleaseAge>,
    /// Every file that was read, the lockfiles among them.
    pub sources: Vec<RepoPath>,
    pub not_assessed: Vec<NotAssessed>,
    /// What the project tells the ecosystem's own auditing tools to pass over.
    pub ignores: Vec<ToolIgnore>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct ToolIgnore {
    pub id: AdvisoryId,
    /// It names the file.
    pub reason: String,
}

/// A second lockfile of the same manager's, which some of its releases install from. It is assessed, and not changed.
#[derive(Debug)]
pub struct Twin {
    pub lockfile: RepoPath,
    pub graph: Graph,
}

#[derive(Debug)]
pub struct CommitStep {
    pub packages: Vec<PackageName>,
    /// Every file that differs from the commit by this stage.
    pub files: Files,
    pub graph: Graph,
}

/// What one run gives its package manager.
#[derive(Clone)]
pub struct Session {
    pub checkout: Arc<dyn Checkout>,
    pub jail: Arc<dyn SubprocessJail>,
    pub capabilities: Capabilities,
    pub limits: Limits,
    pub openings: Openings,
    pub plan: CheckPlan,
    pub min_release_age: Duration,
    /// Tells the user what the run is waiting for.
    pub progress: Arc<dyn Fn(&str) + Send + Sync>,
}

/// A package manager at work on one project. It runs only in the jail.
///
/// An error is a fault of the machine or the registry. What is the change's fault comes back as a value.
#[async_trait]
pub trait PackageManager: Send + Sync {
    /// The version of the runtime that the tests run on, or of the compiler that builds them.
    fn runtime(&self) -> &Version;

    /// The versions of all the programs that an install and the tests depend on, and the commands that install.
    fn toolchain(&self) -> String;

    /// What a user should know of which programs those are.
    fn notes(&self) -> Vec<String>;

    async fn releases(&self, package: &PackageName) -> Result<Listed>;

    /// Just this release, if there is such a one, with its dependencies.
    async fn describe(&self, pin: &Pin) -> Result<Listed> {
        let all = self.releases(&pin.name).await?.releases;
        Ok(Listed { releases: all.iter().filter(|it| it.pin == *pin).cloned().collect(), fault: None })
    }

    /// Downloads these releases ahead of an install. Returns those that the registry does not deliver, and why.
    async fn fetch(&self, pins: &BTreeSet<Pin>) -> Result<Vec<(Pin, Error)>>;

    /// Begins to download what the project locks, except the packages that are `leaving`. It goes on until an install
    /// begins. Only the first call counts.
    fn fetch_ahead(&self, _leaving: &BTreeSet<PackageName>) {}

    /// A time by which the registry had this release, where its metadata gives none.
    async fn date(&self, pin: &Pin) -> Result<Option<Timestamp>>;

    /// Applies `edits` to the project as `base` left it. Entries that do not trace to an edit stay byte for byte.
    async fn relock(&self, base: &Files, edits: &Edits, filter: ReleaseFilter) -> Result<Relock>;

    /// Installs the project with `changes` and then runs its install scripts without a network.
    async fn install(&self, changes: &Files, install_mode: InstallMode) -> Result<Install>;

    /// Makes anew, for the project with `changes`, those of the `stale` files that it can.
    async fn renew(&self, _changes: &Files, _stale: &[StaleCopy]) -> Result<Vec<Renewal>> {
        Ok(Vec::new())
    }
}

/// Committed products of an install or a build, made anew.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Renewal {
    /// Of the stale copies that it replaces.
    pub paths: Vec<String>,
    pub written: Files,
    pub removed: Vec<RepoPath>,
}

/// What the registry says of a package.
#[derive(Debug, Clone)]
pub struct Listed {
    /// Lowest first.
    pub releases: Arc<[Release]>,
    /// Why no release is to be taken from it.
    pub fault: Option<Error>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InstallMode {
    /// From nothing, and only if the lockfile is exact.
    Clean,
    /// By updating the packages of the last such install, if the manager can. No script or test has touched those.
    Reused,
}

/// What the package manager may choose from for a package that the plan did not foresee.
#[derive(Debug, Clone, Copy)]
pub struct ReleaseFilter {
    pub published_before: Option<Timestamp>,
}

#[derive(Debug, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Relock {
    /// Every file that differs from the commit.
    Locked(Files),
    Refused(String),
}

pub enum Install {
    Installed(Box<dyn Installation>),
    Failed(Finished),
}
