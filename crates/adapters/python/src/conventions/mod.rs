//! How a Python project is checked, by its own files and its CI.

mod ci;
mod folder;
mod install;
mod python;
mod tests;
mod tox;

use codegenie_ports::{CiJob, Conventions, SourceTree, Sourced};
use codegenie_types::{Result, ServiceKind};

use self::ci::Job;
use self::folder::Folder;
use crate::project::Sources;

pub(crate) fn detect(tree: &dyn SourceTree, sources: &Sources, jobs: &[CiJob]) -> Result<Conventions> {
    let paths = tree.tracked()?.iter().filter_map(|path| path.below(tree.project()).map(str::to_owned)).collect();
    let folder = Folder { tree, paths, sources };
    let mut testing: Vec<_> = jobs.iter().filter_map(|job| Job::testing(tree.project(), job)).collect();
    // One that is given secrets is likely to test against real services.
    let secrets = |job: &Job| job.cut.steps.last().map(|step| step.env.values().filter(|it| it.is_none()).count());
    testing.sort_by_key(|job| (secrets(job), job.tests.is_empty()));
    let job = testing.into_iter().next();
    let by_tox =
        job.as_ref().is_none_or(|job| job.tests.is_empty()).then(|| tox::job(&folder, job.as_ref().map(|it| &it.cut)));
    let job =
        by_tox.flatten().and_then(|it| Job::testing(tree.project(), &it)).filter(|it| !it.tests.is_empty()).or(job);

    let tests = match job.as_ref().filter(|job| !job.tests.is_empty()) {
        Some(job) => Some(Sourced::new(job.tests.join(" && "), job.cut.file.as_str())),
        None => tests::usual(&folder),
    };
    let after = |steps: Vec<&String>| {
        let Sourced { value, source } = tests.clone()?;
        Some(Sourced::new(steps.into_iter().cloned().chain([value]).collect::<Vec<_>>().join(" && "), source))
    };
    let has = |names: &[&str]| names.iter().any(|name| sources.mentions(name));
    let has_client = |kind: &ServiceKind| match kind {
        ServiceKind::Postgres => has(&["psycopg", "psycopg2", "psycopg2-binary", "asyncpg", "pg8000"]),
        ServiceKind::Mysql => has(&["mysqlclient", "pymysql", "aiomysql", "mysql-connector-python"]),
        ServiceKind::Redis => has(&["redis", "aioredis"]),
        _ => has(&["pymongo"]),
    };
    let chores = job.iter().flat_map(|job| &job.chores);
    let mut migrations = job.as_ref().map(|job| job.migrations.clone()).unwrap_or_default();
    // A script of the CI's is likely to do that, where the CI itself does not show how it tests.
    if job.as_ref().is_none_or(|job| job.tests.is_empty())
        && folder.has("alembic.ini")
        && has_client(&ServiceKind::Postgres)
    {
        migrations = vec!["alembic upgrade head".to_owned()];
    }
    Ok(Conventions {
        python: python::wanted(&folder, job.as_ref()),
        install: Some(install::command(
            &folder,
            job.as_ref(),
            tests.as_ref().is_some_and(|it| it.value.contains("pytest")),
        )),
        tests: after(chores.clone().collect()),
        tests_on_new_data: after(chores.chain(&migrations).collect()),
        starts_containers: job.iter().flat_map(|it| &it.cut.steps).any(|step| step.line.contains("compose")),
        reads_env_file: has(&["python-dotenv", "django-environ", "environs", "python-decouple", "pytest-dotenv"]),
        clients: ServiceKind::ALL.into_iter().filter(has_client).collect(),
        job: job.map(|it| it.cut),
        ..Conventions::default()
    })
}
