//! Works out a project's build and its tests from its scripts and from what its CI runs.

use codegenie_ports::{CiJob, Conventions, Sourced};
use codegenie_support::shell;
use codegenie_types::{RepoPath, ServiceKind};

use super::command::{self, Command, Place};
use super::scripts::{Scripts, Step};
use crate::manifest::has_tests;
use crate::project::MANIFEST;

const TYPE_CHECKS: [&str; 6] = ["typecheck", "type-check", "check-types", "check:types", "types:check", "tsc"];
const CI_TESTS: [&str; 3] = ["test:ci", "test-ci", "ci:test"];
const UNIT_TESTS: [&str; 3] = ["test:unit", "test-unit", "unit"];
const RUNNERS: [&str; 5] = ["jest", "vitest", "mocha", "ava", "tap"];

/// A step with one of these words never ends, or needs what no jail has.
const OUT_OF_REACH: [&str; 8] =
    ["--watch", "--watchAll", "docker", "docker-compose", "cypress", "electron-builder", "electron-forge", "eas"];

#[rustfmt::skip]
const READ_ENV_FILE: &[&str] = &[
    "dotenv", "dotenv-safe", "dotenv-cli", "dotenv-flow", "@dotenvx/dotenvx", "env-cmd", "@nestjs/config", "next",
    "vite", "prisma",
];

const MAX_COMMANDS: usize = 2000;

/// A command of a CI job's that runs in the project's folder.
struct Ran<'a> {
    job: &'a CiJob,
    /// The position of its step.
    step: usize,
    text: &'a str,
    command: Command<'a>,
}

pub(super) fn detect(project: &RepoPath, scripts: &Scripts, jobs: &[CiJob]) -> Conventions {
    let ran: Vec<_> = jobs.iter().flat_map(|job| commands(project, scripts, job)).take(MAX_COMMANDS).collect();
    let ranked: Vec<_> = ran.iter().filter_map(|it| Some((it.rank_as_tests(scripts)?, it))).collect();
    let in_ci = ranked.iter().copied().min_by_key(|(rank, _)| *rank);
    // Calls that differ may each run a part of the tests.
    let is_the_only_call = |(rank, own): &(Rank, &Ran)| {
        let mut alike = ranked.iter().filter(|(other, _)| other == rank);
        alike.all(|(_, other)| other.in_own_words(scripts) == own.in_own_words(scripts))
    };
    let tests = tests(scripts, in_ci.filter(is_the_only_call));
    let expansion = scripts.expand(tests.as_ref().map_or("", |it| &it.value));
    let build = build(scripts, &expansion.steps);

    let last =
        in_ci.map(|(_, it)| it).or_else(|| ran.iter().find(|it| tests.is_none() && it.script() == Some("build")));
    let before: Vec<_> = ran.iter().filter(|it| last.is_some_and(|last| it.precedes(last))).collect();
    let copies = || before.iter().filter_map(|it| it.copy());
    let migrations = before.iter().filter(|it| it.is_migration()).map(|it| it.text.to_owned());
    let after = |mut steps: Vec<String>, own: Sourced<String>| {
        steps.push(own.value);
        Sourced::new(scripts.runnable(&steps.join(" && ")), own.source)
    };
    let has = |names: &[&str]| scripts.dependencies().any(|name| names.contains(&name));
    Conventions {
        python: None,
        install: None,
        node: None,
        builds_the_tests: false,
        build: build.map(|it| after(copies().collect(), it)),
        tests: tests.clone().map(|it| after(copies().collect(), it)),
        tests_on_new_data: tests.map(|it| after(copies().chain(migrations).collect(), it)),
        job: last.map(|it| CiJob { steps: it.job.steps[..=it.step].to_vec(), ..it.job.clone() }),
        starts_containers: expansion.left_out_containers
            || before.iter().any(|it| it.text.contains("compose") || scripts.expand(it.text).left_out_containers),
        reads_env_file: has(READ_ENV_FILE) || expansion.steps.iter().any(|it| it.line.contains("--env-file")),
        refuses_empty_variables: has(&["dotenv-safe"]),
        clients: ServiceKind::ALL.into_iter().filter(|kind| has_client(*kind, &has)).collect(),
    }
}

fn has_client(kind: ServiceKind, has: &dyn Fn(&[&str]) -> bool) -> bool {
    match kind {
        ServiceKind::Postgres => has(&["pg", "postgres", "pg-promise", "slonik"]),
        ServiceKind::Mysql => has(&["mysql", "mysql2", "mariadb"]),
        ServiceKind::Redis => has(&["redis", "ioredis", "bull", "bullmq", "bee-queue"]),
        _ => has(&["mongodb", "mongoose"]) && !has(&["mongodb-memory-server"]),
    }
}

fn commands<'a>(project: &RepoPath, scripts: &Scripts, job: &'a CiJob) -> Vec<Ran<'a>> {
    let mut found = Vec::new();
    for (step, own) in job.steps.iter().enumerate() {
        let mut folder = Some(own.folder.clone());
        for text in own.line.lines().flat_map(shell::commands) {
            match command::parse(text, &|name| scripts.script("", name).is_some()).1 {
                Command::Enter(next) => folder = folder.and_then(|it| it.join(next)),
                command if folder.as_ref() == Some(project) => found.push(Ran { job, step, text, command }),
                _ => {}
            }
        }
    }
    found
}

/// The project's `test`, unless its CI has a better way to call that, or it cannot run in a jail and another can.
fn tests(scripts: &Scripts, in_ci: Option<(Rank, &Ran)>) -> Option<Sourced<String>> {
    let own = |name: &str, folders: &[&str]| Sourced::new(scripts.line(name, folders), MANIFEST);
    let mut tested = scripts.workspaces();
    tested.retain(|folder| has_tests(scripts.manifest(folder)));
    let usual = if has_tests(scripts.manifest("")) { vec![""] } else { tested };
    let usual = (!usual.is_empty()).then(|| own("test", &usual));
    let from_ci = |most| {
        let (_, ran) =
            in_ci.filter(|(rank, ran)| *rank <= most && !ran.text.contains('$') && !ran.text.contains("--shard"))?;
        Some(Sourced::new(ran.in_own_words(scripts), ran.job.file.as_str()))
    };
    let named = CI_TESTS.iter().chain(&UNIT_TESTS).filter(|name| scripts.script("", name).is_some());
    let choices = [from_ci(Rank::ForCi), usual.clone(), from_ci(Rank::Other)].into_iter().flatten();
    let mut choices = choices.chain(named.map(|name| own(name, &[""])));
    let mut chosen = choices.find(|it| is_in_reach(scripts, &it.value)).or(usual)?;
    let waits = |step: &Step| step.line.starts_with("ng test") && !step.line.contains("watch");
    if scripts.expand(&chosen.value).steps.last().is_some_and(waits) {
        let gap = if scripts.manager == "npm" && !chosen.value.contains(" -- ") { " -- " } else { " " };
        chosen.value = format!("{}{gap}--watch=false", chosen.value);
    }
    Some(chosen)
}

/// `build` and a type check, in the project's folder or else in each workspace, unless the tests run them anyway.
fn build(scripts: &Scripts, tests: &[Step]) -> Option<Sourced<String>> {
    let workspaces = scripts.workspaces();
    let lines = |names: &[&str]| {
        let name_in = |folder: &str| names.iter().copied().find(|name| scripts.script(folder, name).is_some());
        let folders = if name_in("").is_some() { &[""][..] } else { &workspaces };
        let line = |folder: &&str| {
            let name = name_in(folder)?;
            let is_tested = tests.iter().any(|it| it.folder == *folder && it.scripts.iter().any(|it| it == name));
            Some(scripts.line(name, &[folder])).filter(|line| !is_tested && is_in_reach(scripts, line))
        };
        folders.iter().filter_map(line).collect::<Vec<_>>()
    };
    let all = [lines(&["build"]), lines(&TYPE_CHECKS)].concat();
    (!all.is_empty()).then(|| Sourced::new(all.join(" && "), MANIFEST))
}

fn is_in_reach(scripts: &Scripts, line: &str) -> bool {
    let is_out = |step: &Step| step.line.split([' ', '"', '\'']).any(|word| OUT_OF_REACH.contains(&word));
    !scripts.expand(line).steps.iter().any(is_out)
}

/// How surely a command is the one that tests the project. The surest is first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Usual,
    ForCi,
    Unit,
    Other,
}

impl Ran<'_> {
    fn script(&self) -> Option<&str> {
        match &self.command {
            Command::Scripts { names, place: Place::Here | Place::AllWorkspaces, .. } => names.first().copied(),
            _ => None,
        }
    }

    fn rank_as_tests(&self, scripts: &Scripts) -> Option<Rank> {
        let steps = scripts.expand(self.text).steps;
        let runs_runner = |step: &Step| shell::words(&step.line).iter().any(|word| RUNNERS.contains(word));
        let is_elsewhere = |name: &str| ["e2e", "smoke", "live", "browser"].iter().any(|word| name.contains(word));
        let is_known = steps.iter().all(|it| !it.scripts.is_empty() && !it.line.contains("no test specified"));
        let rank = match (self.script(), &self.command) {
            (Some(name), _) if is_elsewhere(name) || !is_known => return None,
            (Some("test"), _) => Rank::Usual,
            (Some(name), _) if CI_TESTS.contains(&name) => Rank::ForCi,
            (Some(name), _) if UNIT_TESTS.contains(&name) => Rank::Unit,
            (Some(_), _) if steps.iter().any(runs_runner) => Rank::Other,
            (None, Command::Other(words)) if words.first().is_some_and(|it| RUNNERS.contains(it)) => Rank::Other,
            _ => return None,
        };
        is_in_reach(scripts, self.text).then_some(rank)
    }

    /// With the project's own manager, whichever the job calls.
    fn in_own_words(&self, scripts: &Scripts) -> String {
        match command::parse(self.text, &|name| scripts.script("", name).is_some()) {
            (variables, Command::Scripts { names, place: Place::Here, arguments }) if names.len() == 1 => {
                let gap = (scripts.manager == "npm" && !arguments.is_empty()).then_some("--");
                [variables, vec![&scripts.line(names[0], &[""])], Vec::from_iter(gap), arguments].concat().join(" ")
            }
            _ => self.text.to_owned(),
        }
    }

    fn precedes(&self, other: &Self) -> bool {
        std::ptr::eq(self.job, other.job) && (self.step, self.text.as_ptr()) < (other.step, other.text.as_ptr())
    }

    /// A copy of one of the project's files. That of a `.env` is the plan's `env_file`.
    fn copy(&self) -> Option<String> {
        let Command::Other(words) = &self.command else { return None };
        let ["cp" | "mv", from, to] = words[..] else { return None };
        let is_plain = |path: &str| !path.starts_with(['/', '~', '-']) && !path.contains('$');
        (is_plain(from) && is_plain(to) && to.trim_start_matches("./") != ".env").then(|| format!("cp {from} {to}"))
    }

    fn is_migration(&self) -> bool {
        let is_tool =
            |words: &[&str]| words.first().is_some_and(|it| !["echo", "docker", "docker-compose"].contains(it));
        let is_command = match &self.command {
            Command::Scripts { .. } => true,
            Command::Other(words) => is_tool(words),
            _ => false,
        };
        let is_about_data = ["migrat", "seed", "db:", "db push", "schema:"].iter().any(|word| self.text.contains(word));
        is_command && is_about_data && shell::is_simple(self.text) && !self.text.contains('$')
    }
}

#[cfg(test)]
mod tests {
    use codegenie_ports::CiStep;
    use serde_json::{Value, json};

    use super::*;
    use crate::checks::scripts::tests::npm;

    /// The build and the tests.
    fn plan(scripts: &Value, ci: &[&str]) -> [String; 2] {
        let step = |line: &&str| CiStep { folder: RepoPath::default(), line: (*line).to_owned(), env: [].into() };
        let job = CiJob { steps: ci.iter().map(step).collect(), ..CiJob::default() };
        let found = detect(&RepoPath::default(), &npm(json!({"": {"scripts": scripts}})), &[job]);
        [found.build, found.tests_on_new_data].map(|it| it.map(|it| it.value).unwrap_or_default())
    }

    #[test]
    fn the_build_is_left_out_where_the_tests_run_it_or_it_never_ends() {
        let all = json!({"build": "tsup", "type-check": "tsc", "test": "jest"});
        assert_eq!(plan(&all, &[]), ["npm run build && npm run type-check", "npm test"]);
        assert_eq!(plan(&json!({"build": "tsc", "pretest": "npm run build", "test": "jest"}), &[]), ["", "npm test"]);
        assert_eq!(plan(&json!({"build": "tsc --watch"}), &[]), ["", ""]);
    }

    #[test]
    fn ci_gives_the_arguments_and_what_comes_first() {
        let scripts = json!({"test": "jest", "db:migrate": "knex migrate:latest", "lint": "eslint"});
        let ci =
            ["npm ci\nmv a.example.js a.js", "cp .env.ci .env", "npm run lint && npm run db:migrate", "yarn test --ci"];
        assert_eq!(plan(&scripts, &ci)[1], "cp a.example.js a.js && npm run db:migrate && npm test -- --ci");
        assert_eq!(plan(&scripts, &["npm test -- client", "npm test -- server"])[1], "npm test");
        assert_eq!(plan(&scripts, &["cd docs\nnpm test -- --docs"])[1], "npm test");
    }

    #[test]
    fn tests_that_no_jail_can_run_give_way_to_those_that_it_can() {
        let scripts = json!({"test": "npm run test:unit && cypress run", "test:unit": "vitest run"});
        assert_eq!(plan(&scripts, &["npm test"])[1], "npm run test:unit");
        assert_eq!(plan(&json!({"test": "cypress run"}), &[])[1], "npm test");
        assert_eq!(plan(&json!({"test": "ng test"}), &[])[1], "npm test -- --watch=false");
    }
}
