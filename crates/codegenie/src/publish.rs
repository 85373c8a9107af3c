use std::path::{Path, PathBuf};
use std::sync::Arc;

use codegenie_event_log::JsonLines;
use codegenie_forges::Hosted;
use codegenie_git::{Libgit2, Origin};
use codegenie_ports::{Forge, Remote};
use codegenie_types::Result;

use crate::{AdvisoryId, BranchName, CommitId, Config, Publication, Timestamp, WorkflowId};

/// Keeps a project's pull requests in step with its runs: one for all fixes, and one for each advisory that is fixed alone.
///
/// It never merges, and overwrites nothing that a person wrote. Any call can be repeated after a failure.
pub struct Publisher {
    repo: PathBuf,
    git: Libgit2,
    remote: Origin,
    forge: Arc<dyn Forge>,
    config: Config,
}

impl Publisher {
    /// For the project in the folder `repo`. It finds the forge of its `origin`, and the token for that, with no network.
    ///
    /// `progress` hears of each wait for the forge.
    pub async fn open(
        repo: impl AsRef<Path>,
        config: &Config,
        progress: impl Fn(&str) + Send + Sync + 'static,
    ) -> Result<Self> {
        let (repo, env) = (repo.as_ref().to_owned(), &config.host.env);
        let mut remote = Origin::new(env, &repo);
        let hosted = Hosted::find(&remote.address().await?, &config.forges, env)?;
        if let Some((address, token)) = hosted.web_login() {
            remote = remote.with_token(address, token);
        }
        let forge = hosted.forge(&config.network(), Arc::new(progress))?;
        Ok(Self { repo, git: Libgit2 { env: env.clone() }, remote, forge, config: config.clone() })
    }

    /// Opens, updates or closes the pull request on the topic of a run that has ended.
    pub async fn publish(&self, run: WorkflowId) -> Result<Publication> {
        self.publish_from(&self.repo, run).await
    }

    /// The same for a run whose `.codegenie/` is in the folder `records`, as one from another machine is.
    pub async fn publish_from(&self, records: &Path, run: WorkflowId) -> Result<Publication> {
        Box::pin(self.inner().publish(records, run)).await
    }

    /// Closes the pull request for the advisories in `only`, or for all, where a scan of `commit` has found none.
    pub async fn withdraw(&self, only: &[AdvisoryId], commit: &CommitId) -> Result<Publication> {
        Box::pin(self.inner().withdraw_all(&self.config.scope(only, Timestamp::now()), commit)).await
    }

    fn inner(&self) -> codegenie_remediate::Publisher<'_> {
        let Self { repo, git, remote, forge, config } = self;
        codegenie_remediate::Publisher {
            git,
            events: &JsonLines,
            remote,
            forge: &**forge,
            config: &config.pull_requests,
            repo,
        }
    }
}

/// Sends `origin` a run's branch under its own name, with your git's credentials and never by force.
///
/// It refuses if `origin` lacks the run's `base`, or has another branch of that name.
pub async fn push(repo: impl AsRef<Path>, branch: &BranchName, base: &CommitId, config: &Config) -> Result<()> {
    Origin::new(&config.host.env, repo.as_ref()).push(branch, base).await
}
