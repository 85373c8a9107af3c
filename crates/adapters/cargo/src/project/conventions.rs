//! How a Rust project is checked. Its CI gives the variables and the services.

use codegenie_plan::Graph;
use codegenie_ports::{CiJob, CiStep, Conventions, Sourced};
use codegenie_types::{RepoPath, ServiceKind};

use super::workspace::MANIFEST;

const TESTS: &str = "cargo test --workspace --locked";

pub(crate) fn detect(project: &RepoPath, graph: &Graph, jobs: &[CiJob]) -> Conventions {
    let direct = graph.edges().iter().filter(|edge| graph[edge.from].is_project()).filter_map(|edge| edge.to);
    let direct: Vec<_> = direct.map(|id| graph[id].name()).collect();
    let has = |names: &[&str]| names.iter().any(|name| direct.contains(name));
    let has_client = |kind: &ServiceKind| match kind {
        ServiceKind::Postgres => has(&["postgres", "tokio-postgres", "deadpool-postgres"]),
        ServiceKind::Mysql => has(&["mysql", "mysql_async"]),
        ServiceKind::Redis => has(&["redis", "fred", "deadpool-redis"]),
        _ => has(&["mongodb"]),
    };
    let job = jobs.iter().find_map(|job| testing(project, job));
    let tests = Some(Sourced::new(TESTS.to_owned(), MANIFEST));
    Conventions {
        build: Some(Sourced::new(format!("{TESTS} --no-run"), MANIFEST)),
        builds_the_tests: true,
        tests_on_new_data: tests.clone(),
        tests,
        starts_containers: job.iter().flat_map(|job| &job.steps).any(|step| step.line.contains("compose")),
        job,
        reads_env_file: has(&["dotenv", "dotenvy"]),
        clients: ServiceKind::ALL.into_iter().filter(has_client).collect(),
        ..Conventions::default()
    }
}

/// The job up to its step that tests the project, if it has one.
fn testing(project: &RepoPath, job: &CiJob) -> Option<CiJob> {
    let tests = |step: &CiStep| {
        step.folder == *project && ["cargo test", "cargo nextest"].iter().any(|it| step.line.contains(it))
    };
    let mut steps = job.steps[..=job.steps.iter().position(tests)?].to_vec();
    // The job's own compiler, linker and cache are not in the jail, and a later compiler has more to warn of.
    let is_for_the_compiler =
        |name: &str| name.starts_with("CARGO_") || name.starts_with("RUST") && !name.starts_with("RUST_");
    steps.last_mut()?.env.retain(|name, _| !is_for_the_compiler(name));
    Some(CiJob { steps, ..job.clone() })
}
