//! Works out how a project is checked. Flags beat its `codegenie.yaml`, which beats what its other files say.
//!
//! All but the flags is untrusted, and only shapes what happens inside the jail. A file of another tool's that cannot
//! be read is named and passed over: it is not codegenie's to judge.

mod compose;
mod dotenv;
pub(crate) mod file;
mod github;
mod gitlab;
mod services;
mod yaml;

use std::cell::RefCell;
use std::collections::BTreeMap;

use codegenie_ports::{Containers, Conventions, Sourced};
use codegenie_types::text::one_line;
use codegenie_types::{CheckPlan, RepoPath, Result, Service};

use self::yaml::Variables;
use crate::candidate::base::BaseProject;
use crate::options::Options;
use crate::scan::project_config::FILE;

/// Each starts a server or makes an account, so a file cannot ask for any number.
const MAX_SERVICES: usize = 16;

pub(crate) fn resolve(base: &BaseProject, options: &Options) -> Result<CheckPlan> {
    let (tree, config) = (&*base.checkout, &base.found.config);
    let paths = tree.paths()?;
    let files = yaml::Reader { tree, passed_over: RefCell::default() };
    let jobs: Vec<_> = github::jobs(&files, &paths).into_iter().chain(gitlab::jobs(&files)).collect();
    let found = base.plugin.conventions(tree, &base.found.project.graph, &jobs)?;
    let given = |line: &Option<String>, source| line.clone().map(|line| Sourced::new(line, source));
    let is_set = |it: &Sourced<String>| !it.value.trim().is_empty();

    let node = given(&config.node, FILE).or(found.node.clone()).filter(is_set);
    let python = given(&config.python, FILE).or(found.python.clone()).filter(is_set);
    let install =
        found.install.clone().map(|usual| given(&config.install_command, FILE).filter(is_set).unwrap_or(usual));
    let build = given(&options.build_command, "--build-command").or(given(&config.build_command, FILE));
    let has_other_tests = options.test_command.is_some() || config.test_command.is_some();
    let build = build.or(found.build.clone().filter(|_| !(found.builds_the_tests && has_other_tests)));
    let may_reach_real_data = !options.openings.ports.is_empty() || !options.openings.hosts.is_empty();
    let own_tests = if may_reach_real_data { found.tests.clone() } else { found.tests_on_new_data.clone() };
    let tests = [given(&options.test_command, "--test-command"), given(&config.test_command, FILE), own_tests];
    let tests = tests.into_iter().flatten().find(is_set);
    let env_file = given(&config.env_file, FILE).or_else(|| dotenv::stand_in(tree, &found)).filter(is_set);
    let mut variables = dotenv::for_tests(tree, env_file.as_ref().map(|it| it.value.as_str()));
    let env = config
        .env
        .clone()
        .map(|env| Sourced::new(env, FILE))
        .or_else(|| detected_env(&found, env_file.as_ref(), &variables));
    let env = env.map(without_the_jails_own).filter(|it| !it.value.is_empty());
    variables.extend(env.iter().flat_map(|it| it.value.clone()));

    let Sourced { value: Containers { mut services, mut others }, source } = match &config.services {
        Some(own) => {
            Sourced::new(Containers { services: own.iter().map(Into::into).collect(), others: [].into() }, FILE)
        }
        None if tests.is_some() => detected_containers(&files, &paths, &found, &variables),
        None => Sourced::default(),
    };
    let is_forwarded = |port: &u16| options.openings.ports.contains(port);
    services.truncate(MAX_SERVICES);
    services.retain(|it| !is_forwarded(&it.port));
    others.retain(|_, ports| !ports.iter().any(is_forwarded));

    let mut plan = CheckPlan::default();
    plan.node = take(&mut plan.sources, "node", node);
    plan.python = take(&mut plan.sources, "python", python);
    plan.install_command = take(&mut plan.sources, "install_command", install);
    plan.build_command = take(&mut plan.sources, "build_command", build).filter(|line| !line.trim().is_empty());
    plan.test_command = take(&mut plan.sources, "test_command", tests);
    plan.env = take(&mut plan.sources, "env", env).unwrap_or_default();
    plan.env_file = take(&mut plan.sources, "env_file", env_file);
    let services = (!services.is_empty()).then(|| Sourced::new(services, source));
    plan.services = take(&mut plan.sources, "services", services).unwrap_or_default();
    (plan.other_containers, plan.passed_over) = (others, files.passed_over.take());
    Ok(plan)
}

fn take<T>(sources: &mut BTreeMap<String, String>, key: &str, found: Option<Sourced<T>>) -> Option<T> {
    let Sourced { value, source } = found?;
    sources.insert(key.to_owned(), source);
    Some(value)
}

/// What the step that tests is given, and a value for each of the `.env`'s `variables` that must have one.
fn detected_env(
    found: &Conventions,
    env_file: Option<&Sourced<String>>,
    variables: &Variables,
) -> Option<Sourced<Variables>> {
    let source = found.job.as_ref().map(|job| job.file.as_str()).or(env_file.map(|it| it.value.as_str()))?;
    let empty = variables.iter().filter(|(_, value)| value.is_empty() && found.refuses_empty_variables);
    let given = found.job.iter().filter_map(|job| job.steps.last()).flat_map(|step| &step.env);
    let literal = given.filter_map(|(name, value)| Some((name.clone(), value.clone()?)));
    // It passes for a port as well as for a word.
    Some(Sourced::new(empty.map(|(name, _)| (name.clone(), "1".to_owned())).chain(literal).collect(), source))
}

/// The loader's variables would reach the programs that set the jail up.
fn without_the_jails_own(mut env: Sourced<Variables>) -> Sourced<Variables> {
    env.value.retain(|name, _| {
        let is_name = !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
        is_name
            && !["PATH", "HOME", "TMPDIR"].contains(&&**name)
            && !name.starts_with("LD_")
            && !name.starts_with("DYLD_")
    });
    env
}

/// Those of the job that tests. Without such a job, those of a compose file, or else those that the project has a
/// client for. Each gets the accounts that the `variables` name too.
fn detected_containers(
    files: &yaml::Reader,
    paths: &[RepoPath],
    found: &Conventions,
    variables: &Variables,
) -> Sourced<Containers> {
    let mut containers = match &found.job {
        Some(job) if !job.containers.services.is_empty() || !found.starts_containers => {
            Sourced::new(job.containers.clone(), job.file.as_str())
        }
        _ => {
            let mut composed = compose::containers(files, paths, variables).unwrap_or_default();
            // Such a file is often for running the project, and not for testing it.
            composed.value.others.retain(|_, _| found.starts_containers);
            if composed.value.services.is_empty() {
                composed.value.services.extend(found.clients.iter().copied().map(Service::new));
                "the project's dependencies".clone_into(&mut composed.source);
            }
            composed
        }
    };
    services::add_named_by(variables, &mut containers.value.services);
    containers
}

/// The plan for people, one line for each part.
pub(crate) fn describe(plan: &CheckPlan) -> String {
    let width = plan.rows().map(|(key, ..)| key.len()).fold("build_command".len(), usize::max);
    let row = |(key, value, source): (_, String, _)| {
        format!("\n  {key:<width$}  {}  ({})", one_line(&value), one_line(source))
    };
    let unread = plan.passed_over.iter().map(|(file, why)| ("not read", file.clone(), why.as_str()));
    let rows: String = plan.rows().chain(unread).map(row).collect();
    format!("The check plan:{}", if rows.is_empty() { "\n  only the install" } else { &rows })
}
