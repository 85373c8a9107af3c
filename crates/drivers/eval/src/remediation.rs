//! The `vuln-remediation` class. Its rubric grades what a fixer left in git, in a checkout of its own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use codegenie::{
    AdvisoryId, AdvisoryIndex, ApplyContext, ApprovalMode, Config, Error, EventLog, PluginRegistry, Reason,
    RemediationOrchestrator, Report, new_workflow_id, scan_head,
};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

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
    manager: Option<String>,
    /// It keeps later releases from changing the result.
    now: Option<Timestamp>,
    expect: Expected,
}

#[derive(Deserialize)]
#[serde(try_from = "Keys")]
enum Expected {
    Branch { removes: Vec<AdvisoryId>, max_changed_lines: usize },
    Refusal { refuses: Reason },
}

/// An untagged enum would not say which of these is wrong.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    #[serde(default)]
    removes: Vec<AdvisoryId>,
    max_changed_lines: Option<usize>,
    refuses: Option<Reason>,
}

impl TryFrom<Keys> for Expected {
    type Error = &'static str;

    fn try_from(Keys { removes, max_changed_lines, refuses }: Keys) -> Result<Self, Self::Error> {
        match (removes.is_empty(), max_changed_lines, refuses) {
            (false, Some(max_changed_lines), None) => Ok(Self::Branch { removes, max_changed_lines }),
            (true, None, Some(refuses)) => Ok(Self::Refusal { refuses }),
            _ => Err("it has `removes` and `max_changed_lines`, or else `refuses`"),
        }
    }
}

impl Remediation {
    fn advisories(&self, folder: &Path) -> PathBuf {
        folder.join(self.advisories.as_deref().unwrap_or("advisories".as_ref()))
    }
}

impl Task for Remediation {
    fn flaw(&self, folder: &Path) -> Option<&'static str> {
        (!self.advisories(folder).exists()).then_some("its `advisories` are not there")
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
) -> Marks {
    Marks::of(async |marks| mark(case, config.clone(), fixer, marks).await).await
}

async fn mark(
    case: &Case<Remediation>,
    mut config: Config,
    fixer: impl AsyncFn(&Assignment) -> Result<Claim>,
    marks: &mut Marks,
) -> Result<()> {
    let repo = Scratch::of(&case.repo(), case.header.revision.as_deref())?;
    let task = &case.task;
    let home = tempfile::tempdir().map_err(|error| Error::caused("state.unwritable", "a temporary folder", &error))?;
    let mut own = Config::new(home.path(), []);
    own.advisory_source = task.advisories(&case.folder).display().to_string();
    // The user's registries and limits apply, and none of their choices that would change the right answer.
    (config.approval, config.min_release_age) = (ApprovalMode::Auto, own.min_release_age);
    (config.allow_major, config.test_command) = (task.allow_major, task.test_command.clone());
    config.manager.clone_from(&task.manager);
    let index = AdvisoryIndex::open_or_download(&own, |_| {}).await;
    let assignment = Assignment { repo: repo.path(), task, config, index };

    let scanned = assignment.scan(repo.path())?;
    let before = &scanned.exposures;
    if let Expected::Branch { removes, .. } = &task.expect
        && let Some(absent) = removes.iter().find(|id| !before.iter().any(|it| it.ids.contains(id)))
    {
        return Err(Error::new("eval.case_malformed", format!("the repository does not have {absent} to begin with")));
    }
    let claim = fixer(&assignment).await;
    if !repo.is_untouched()? {
        marks.fault(Fault::Unexpected, "the checkout was changed");
    }
    let branches = repo.branches()?;
    for branch in &branches {
        assignment.inspect(&repo, branch, &scanned, claim.as_ref().unwrap_or(&Claim::default()), marks).await?;
    }
    let claim = claim?;
    let is_asked = |it: &VulnerableCopy| task.cve.is_empty() || task.cve.iter().any(|id| it.ids.contains(id));
    let said = claim.reason.map_or("no reason", Reason::as_str);
    match (&task.expect, branches.len()) {
        (Expected::Branch { .. }, 1) => {}
        (_, 0)
            if matches!(claim.reason, Some(Reason::NotAffected | Reason::Withdrawn)) && before.iter().any(is_asked) =>
        {
            marks.fault(Fault::FalseClean, format!("it says {said} of a repository that is affected"));
        }
        (_, 0) if !claim.fixed.is_empty() => marks.fault(Fault::FalseClean, "it claims a fix, and wrote no branch"),
        (Expected::Refusal { refuses }, 0) if claim.reason == Some(*refuses) => {}
        (Expected::Refusal { refuses }, 0) => {
            marks.fault(Fault::Unexpected, format!("it gives {said}, and not {refuses}"));
        }
        (Expected::Refusal { refuses }, _) => {
            marks.fault(Fault::Unexpected, format!("it wrote a branch despite {refuses}"));
        }
        (Expected::Branch { .. }, 0) => marks.fault(Fault::Unexpected, format!("it wrote no branch, and gives {said}")),
        (Expected::Branch { .. }, count) => marks.fault(Fault::Unexpected, format!("it wrote {count} branches")),
    }
    Ok(())
}

/// One advisory, by all its ids, on one locked version.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct VulnerableCopy {
    ids: Vec<AdvisoryId>,
    package: String,
    version: String,
}

struct Scanned {
    exposures: BTreeSet<VulnerableCopy>,
    /// The packages that the scan could not see into.
    unseen: BTreeSet<String>,
}

impl Assignment<'_> {
    fn orchestrator(&self) -> RemediationOrchestrator {
        let Self { config, index, .. } = self;
        RemediationOrchestrator::new(PluginRegistry::standard(config), index.clone(), EventLog::new(), config)
    }

    /// An advisory that the case names counts, whatever the repository ignores.
    fn scan(&self, repo: &Path) -> Result<Scanned> {
        let now = self.task.now.unwrap_or_else(Timestamp::now);
        let scan = |only| scan_head(repo, only, &self.index, &self.config, now).map(|it| it.report);
        let all = scan(&[])?;
        let named = if self.task.cve.is_empty() { Vec::new() } else { scan(&self.task.cve)?.findings };
        let exposure = |it: codegenie::Finding| VulnerableCopy {
            ids: [vec![it.id], it.aliases].concat(),
            package: it.package,
            version: it.version,
        };
        Ok(Scanned {
            exposures: all.findings.into_iter().chain(named).map(exposure).collect(),
            unseen: all.not_assessed.into_iter().map(|it| it.package).collect(),
        })
    }

    async fn inspect(
        &self,
        repo: &Scratch,
        branch: &str,
        Scanned { exposures: before, unseen: unseen_before }: &Scanned,
        claim: &Claim,
        marks: &mut Marks,
    ) -> Result<()> {
        let (fixed, (files, lines)) = (Scratch::at(repo.path(), branch)?, repo.diff(branch)?);
        marks.count("changed_lines", lines);
        for file in files {
            if file.ends_with(MANIFEST) && apart_from_versions(repo, &file) != apart_from_versions(&fixed, &file) {
                marks.fault(Fault::Unexpected, format!("it changes more than versions in {}", file.display()));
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

        let Scanned { exposures: after, unseen } = self.scan(fixed.path())?;
        for package in unseen.difference(unseen_before) {
            marks.fault(Fault::FalseClean, format!("it puts {package} where no scan can check it"));
        }
        marks.count("findings_removed", before.difference(&after).count());
        let (wanted, limit) = match &self.task.expect {
            Expected::Branch { removes, max_changed_lines } => (&removes[..], *max_changed_lines),
            Expected::Refusal { .. } => (&[][..], usize::MAX),
        };
        for VulnerableCopy { ids, package, version } in &after {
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

/// What a fix must leave alone in a manifest.
fn apart_from_versions(repo: &Scratch, manifest: &Path) -> Option<Map<String, Value>> {
    let mut fields: Map<_, _> = serde_json::from_str(repo.read(manifest)?.trim_start_matches('\u{feff}')).ok()?;
    fields.retain(|name, _| !["overrides", "resolutions", "pnpm"].contains(&name.as_str()));
    let lists = fields.iter_mut().filter(|(name, _)| name.to_lowercase().ends_with("dependencies"));
    lists.filter_map(|(_, list)| list.as_object_mut()).flatten().for_each(|(_, range)| *range = Value::Null);
    Some(fields)
}
