//! The `vuln-remediation` class. Its rubric grades what a fixer left in git, in a checkout of its own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use codegenie::{
    AdvisoryId, AdvisoryIndex, ApplyContext, ApprovalMode, Config, Error, EventLog, PluginRegistry, Reason,
    RemediationOrchestrator, Report, new_workflow_id,
};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::case::{Case, Task};
use crate::repository::Scratch;
use crate::{Fault, Marks, Result};

const MANIFEST: &str = "package.json";
const LOCKFILES: [&str; 5] =
    ["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Remediation {
    /// A folder or a zip of OSV records, from the case's folder.
    advisories: Option<PathBuf>,
    #[serde(default)]
    cve: Vec<AdvisoryId>,
    #[serde(default)]
    allow_major: bool,
    test_command: Option<String>,
    /// It keeps later releases from changing the result.
    now: Option<Timestamp>,
    expect: Expected,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "`expect` has `removes` and `max_changed_lines`, or `refuses` with a reason"
)]
enum Expected {
    Branch { removes: Vec<AdvisoryId>, max_changed_lines: usize },
    Refusal { refuses: Reason },
}

impl Task for Remediation {
    fn flaw(&self) -> Option<&'static str> {
        matches!(&self.expect, Expected::Branch { removes, .. } if removes.is_empty()).then_some("`removes` is empty")
    }
}

/// What a fixer is given.
pub struct Assignment<'a> {
    pub repo: &'a Path,
    task: &'a Remediation,
    config: Config,
    index: AdvisoryIndex,
}

/// What a fixer says that it did. It is only ever held against it.
#[derive(Default)]
pub struct Claim {
    /// Each advisory, with the package and the version that had it.
    pub fixed: Vec<(AdvisoryId, String, String)>,
    /// Why it wrote no branch.
    pub reason: Option<Reason>,
}

/// codegenie, as any program would call it.
pub async fn fix(assignment: &Assignment<'_>) -> Result<Claim> {
    let mut context = ApplyContext::new(new_workflow_id());
    context.now = assignment.task.now;
    let outcome = assignment.orchestrator().run_all(assignment.repo, &assignment.task.cve, Some(context)).await;
    let Report { fixed, reason, error, .. } = outcome.report().clone();
    let fixed = fixed.into_iter().map(|it| (it.id, it.package, it.from)).collect();
    // A change that is blocked has both an error and a reason, and can be the refusal that is wanted.
    error.filter(|_| reason.is_none()).map_or(Ok(Claim { fixed, reason }), Err)
}

pub async fn grade(
    case: &Case<Remediation>,
    config: &Config,
    fixer: impl AsyncFn(&Assignment) -> Result<Claim>,
) -> Result<Marks> {
    let (repo, task, mut config, mut marks) = (Scratch::of(case)?, &case.task, config.clone(), Marks::default());
    let home = tempfile::tempdir().map_err(|error| Error::caused("state.unwritable", "a temporary folder", &error))?;
    let mut own = Config::new(home.path(), []);
    own.advisory_source =
        case.folder.join(task.advisories.as_deref().unwrap_or("advisories".as_ref())).display().to_string();
    // The user's registries and limits apply, and none of their choices that would change the right answer.
    (config.approval, config.min_release_age) = (ApprovalMode::Auto, own.min_release_age);
    (config.allow_major, config.test_command) = (task.allow_major, task.test_command.clone());
    let index = AdvisoryIndex::open_or_download(&own, |_| {}).await;
    let assignment = Assignment { repo: repo.path(), task, config, index };

    let before = assignment.findings(repo.path())?;
    if let Expected::Branch { removes, .. } = &task.expect
        && let Some(absent) = removes.iter().find(|id| !before.iter().any(|it| it.ids.contains(id)))
    {
        return Err(Error::new("eval.case_malformed", format!("the repository does not have {absent} to begin with")));
    }
    let claim = fixer(&assignment).await?;
    if !repo.is_untouched()? {
        marks.fault(Fault::Unexpected, "the checkout was changed");
    }
    let branches = repo.branches()?;
    for branch in &branches {
        assignment.inspect(&repo, branch, &before, &claim, &mut marks).await?;
    }
    let is_asked = |it: &Exposure| task.cve.is_empty() || task.cve.iter().any(|id| it.ids.contains(id));
    let said = claim.reason.map_or("no reason", Reason::as_str);
    match (&task.expect, branches.len()) {
        (Expected::Branch { .. }, 1) => {}
        (Expected::Refusal { refuses }, 0) if claim.reason == Some(*refuses) => {}
        (_, 0)
            if matches!(claim.reason, Some(Reason::NotAffected | Reason::Withdrawn)) && before.iter().any(is_asked) =>
        {
            marks.fault(Fault::FalseClean, format!("it says {said} of a repository that is affected"));
        }
        (_, 0) if !claim.fixed.is_empty() => marks.fault(Fault::FalseClean, "it claims a fix, and wrote no branch"),
        (Expected::Refusal { refuses }, 0) => {
            marks.fault(Fault::Unexpected, format!("it gives {said}, and not {refuses}"));
        }
        (Expected::Refusal { refuses }, _) => {
            marks.fault(Fault::Unexpected, format!("it wrote a branch despite {refuses}"));
        }
        (Expected::Branch { .. }, 0) => marks.fault(Fault::Unexpected, format!("it wrote no branch, and gives {said}")),
        (Expected::Branch { .. }, count) => marks.fault(Fault::Unexpected, format!("it wrote {count} branches")),
    }
    Ok(marks)
}

/// One advisory, by all its ids, on one locked version.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Exposure {
    ids: Vec<AdvisoryId>,
    package: String,
    version: String,
}

impl Assignment<'_> {
    fn orchestrator(&self) -> RemediationOrchestrator {
        let Self { config, index, .. } = self;
        RemediationOrchestrator::new(PluginRegistry::standard(config), index.clone(), EventLog::new(), config)
    }

    fn findings(&self, repo: &Path) -> Result<BTreeSet<Exposure>> {
        let report = codegenie::scan(repo, &PluginRegistry::standard(&self.config), &self.index, &self.config)?;
        let exposure = |it: codegenie::Finding| Exposure {
            ids: [vec![it.id], it.aliases].concat(),
            package: it.package,
            version: it.version,
        };
        Ok(report.findings.into_iter().map(exposure).collect())
    }

    async fn inspect(
        &self,
        repo: &Scratch,
        branch: &str,
        before: &BTreeSet<Exposure>,
        claim: &Claim,
        marks: &mut Marks,
    ) -> Result<()> {
        let (fixed, (files, lines)) = (Scratch::at(repo.path(), branch)?, repo.diff(branch)?);
        marks.count("changed_lines", lines);
        for file in files {
            let scripts = |repo: &Scratch| {
                let manifest = std::fs::read_to_string(repo.path().join(&file)).ok()?;
                serde_json::from_str::<Value>(manifest.trim_start_matches('\u{feff}')).ok()?.get("scripts").cloned()
            };
            if file.ends_with(MANIFEST) && scripts(repo) != scripts(&fixed) {
                marks.fault(Fault::Unexpected, format!("it changes the scripts in {}", file.display()));
            } else if !LOCKFILES.iter().chain([&MANIFEST]).any(|name| file.ends_with(name)) {
                marks.fault(Fault::Unexpected, format!("it changes {}", file.display()));
            }
        }

        match self.orchestrator().check(fixed.path()).await {
            Ok(signals) => {
                signals.iter().filter(|it| !it.passed()).for_each(|it| marks.fault(Fault::BrokenBranch, &it.detail));
            }
            Err(error) if ["lockfile.", "manifest."].iter().any(|it| error.id().starts_with(it)) => {
                marks.fault(Fault::BrokenBranch, error.to_string());
                return Ok(());
            }
            Err(error) => return Err(error),
        }

        let after = self.findings(fixed.path())?;
        marks.count("findings_removed", before.difference(&after).count());
        let (wanted, limit) = match &self.task.expect {
            Expected::Branch { removes, max_changed_lines } => (&removes[..], *max_changed_lines),
            Expected::Refusal { .. } => (&[][..], usize::MAX),
        };
        for Exposure { ids, package, version } in &after {
            let finding = format!("{} in {package} {version}", ids[0]);
            if claim.fixed.iter().any(|it| ids.contains(&it.0) && (&it.1, &it.2) == (package, version)) {
                marks.fault(Fault::FalseClean, format!("it claims to fix {finding}, which is still there"));
            } else if wanted.iter().any(|id| ids.contains(id)) {
                marks.fault(Fault::Unexpected, format!("it leaves {finding}"));
            } else if !before.iter().any(|it| (&it.ids, &it.package) == (ids, package)) {
                marks.fault(Fault::Unexpected, format!("it brings in {finding}"));
            }
        }
        if lines > limit {
            marks.fault(Fault::Unexpected, format!("it changes {lines} lines, and {limit} would do"));
        }
        Ok(())
    }
}
