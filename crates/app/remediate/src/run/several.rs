//! Runs each project of a repository in turn, onto one branch.

use std::path::Path;
use std::sync::Arc;

use codegenie_ports::{Checkout, SourceTree};
use codegenie_types::{AdvisoryId, Digest, Error, OutcomeKind, Report, Result, SCHEMA_VERSION};
use jiff::Timestamp;

use super::orchestrator::Orchestrator;
use super::project::open;
use crate::fix::commit::branch_name;
use crate::options::ApplyContext;
use crate::report::finish::REPORT;
use crate::report::{build, combined, summary};
use crate::scan::projects::{self, Search, Subtree};

/// A run's ledger counts on from its id.
const IDS_PER_RUN: u128 = 1 << 20;

impl Orchestrator {
    /// One run if `repo` is to be taken as one project. The first run has the `context`'s id, and the others count on.
    pub async fn run_projects(
        &self,
        repo: &Path,
        recursive: bool,
        requested: Vec<AdvisoryId>,
        context: ApplyContext,
        interrupt: impl Future<Output = ()> + Clone,
    ) -> Report {
        let now = context.now.unwrap_or_else(Timestamp::now);
        let context = ApplyContext { now: Some(now), ..context };
        let search = Search { plugins: &self.ports.plugins, manager: self.options.manager.as_deref(), recursive };
        // A run of its own says best what is wrong with the folder.
        let head = open(&*self.ports.git, repo).flatten().ok();
        let projects = head.as_ref().and_then(|head| search.projects(&**head).ok()).unwrap_or_default();
        let Some(head) = head.as_ref().filter(|_| !projects.is_empty()) else {
            return self.run(repo, requested, context, now, interrupt).await.report().clone();
        };
        let several = Several { orchestrator: self, repo, head: &**head, search, requested, context: &context };
        several.run(&projects, now, interrupt).await.unwrap_or_else(|error| {
            let mut report = Report::new(SCHEMA_VERSION, context.workflow_id, OutcomeKind::Failed);
            report.error = Some(error);
            report
        })
    }
}

struct Several<'a> {
    orchestrator: &'a Orchestrator,
    repo: &'a Path,
    head: &'a dyn Checkout,
    search: Search<'a>,
    requested: Vec<AdvisoryId>,
    context: &'a ApplyContext,
}

impl Several<'_> {
    async fn run(
        &self,
        projects: &[Subtree<'_>],
        now: Timestamp,
        interrupt: impl Future<Output = ()> + Clone,
    ) -> Result<Report> {
        let first = self.context.workflow_id;
        let only = self.requested.first().filter(|_| self.requested.len() == 1);
        let branch = branch_name(only, Digest::of([self.head.commit().to_string(), first.to_string()]))?;
        // An advisory that was asked for may be known to only one of the ecosystems.
        for project in projects {
            self.orchestrator.ports.index.fetch(project.ecosystem).await;
        }
        let mut parts = Vec::new();
        for (number, project) in (0..).zip(projects) {
            let mut own = self.orchestrator.clone();
            own.options.shared_branch = Some(branch.clone());
            own.options.manager = project.manager.map(str::to_owned);
            // One command does not serve two ecosystems.
            if projects.iter().any(|other| other.ecosystem < project.ecosystem) {
                (own.options.build_command, own.options.test_command) = (None, None);
            }
            // `--copy` is from the folder that the user named, and for the projects that hold the file.
            let copied = own.options.openings.files.iter().map(|file| self.head.location().join(file));
            own.options.openings.files = copied.filter(|file| self.is_for(file, project, projects)).collect();
            let (observer, name) = (own.observer, project.name_among(projects));
            own.observer = Arc::new(move |activity| observer(&format!("{name}: {activity}")));

            let folder = match project.relative() {
                Some(relative) if self.repo == Path::new(".") => relative.into(),
                Some(relative) => self.repo.join(relative),
                None => self.repo.to_owned(),
            };
            let context = ApplyContext { workflow_id: first.plus(number * IDS_PER_RUN), ..self.context.clone() };
            let mut part =
                own.run(&folder, self.requested.clone(), context, now, interrupt.clone()).await.report().clone();
            if part.projects.is_empty() {
                part.projects.push(project.summary());
                build::attribute(&mut part);
            }
            let was_interrupted = part.error.as_ref().is_some_and(|it| it.id() == "orchestrator.interrupted");
            parts.push(part);
            if was_interrupted {
                break;
            }
        }

        let mut whole = combined::of(&parts).ok_or_else(|| Error::bug("workflow.no_project", "no project ran"))?;
        let own: Vec<_> = parts.iter().flat_map(|part| part.not_assessed.clone()).collect();
        whole.not_assessed.extend(projects::unread(self.head, &projects[..parts.len()], &own)?);
        whole.not_assessed.extend(self.search.unlocked_above(self.head, projects));
        self.store(&mut whole, &parts).unwrap_or_else(|error| whole.notes.push(error.to_string()));
        Ok(whole)
    }

    /// A file in one of the `projects` is for the innermost that holds it, and any other for all.
    fn is_for(&self, file: &Path, project: &Subtree, projects: &[Subtree]) -> bool {
        let holders = projects.iter().map(SourceTree::location).filter(|folder| file.starts_with(folder));
        holders.filter(|it| *it != self.head.location()).max().is_none_or(|folder| folder == project.location())
    }

    fn store(&self, whole: &mut Report, parts: &[Report]) -> Result<()> {
        let events = &self.orchestrator.ports.events;
        let keep =
            |name, text: String| events.keep_overview(self.repo, self.context.workflow_id, name, text.as_bytes());
        let summary = keep("summary.md", summary::overview(whole, parts))?;
        (whole.report_path, whole.summary_path) = (Some(summary.with_file_name(REPORT)), Some(summary));
        let yaml = serde_yaml::to_string(whole).map_err(|error| Error::caused("state.unwritable", REPORT, &error));
        yaml.and_then(|yaml| keep(REPORT, yaml)).map(drop).inspect_err(|_| whole.report_path = None)
    }
}
