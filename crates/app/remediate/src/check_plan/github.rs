//! The jobs in GitHub's workflows.

use std::collections::BTreeMap;

use codegenie_ports::{CiJob, CiStep};
use codegenie_types::RepoPath;
use serde_json::Value;

use super::services::{self, Container};
use super::yaml::{self, Variables};

const MAX_FILES: usize = 100;
const MAX_VALUE_BYTES: usize = 4096;
const MAX_TOTAL_BYTES: usize = 16 << 20;

/// Those that run on Linux. The workflows that a pull request starts are first.
pub(super) fn jobs(files: &yaml::Reader, paths: &[RepoPath]) -> Vec<CiJob> {
    let is_workflow = |path: &&RepoPath| {
        let name = path.as_str().strip_prefix(".github/workflows/");
        name.and_then(|name| name.rsplit_once('.')).is_some_and(|(_, ending)| ["yml", "yaml"].contains(&ending))
    };
    let mut workflows: Vec<_> =
        paths.iter().filter(is_workflow).take(MAX_FILES).map(|it| (it, files.read(it))).collect();
    workflows.sort_by_key(|(_, workflow)| !workflow["on"].to_string().contains("pull_request"));
    let is_elsewhere =
        |job: &Value| job["runs-on"].as_str().is_some_and(|it| it.starts_with("windows") || it.starts_with("macos"));
    let jobs = workflows.iter().flat_map(|(file, workflow)| {
        let own = yaml::entries(&workflow["jobs"]).filter(|(_, job)| !is_elsewhere(job));
        own.map(move |(_, job)| Job { workflow, job }.read(file))
    });
    let mut bytes = 0;
    let fits = |job: &CiJob| {
        let values =
            job.steps.iter().flat_map(|step| step.env.iter().flat_map(|(name, value)| value.iter().chain([name])));
        bytes += values.chain(job.steps.iter().map(|step| &step.line)).map(String::len).sum::<usize>();
        bytes <= MAX_TOTAL_BYTES
    };
    jobs.take_while(fits).collect()
}

struct Job<'a> {
    workflow: &'a Value,
    job: &'a Value,
}

impl Job<'_> {
    fn read(&self, file: &RepoPath) -> CiJob {
        let Self { workflow, job } = *self;
        let mut read = CiJob { file: file.clone(), ..CiJob::default() };
        let container = job["container"].as_str().or(job["container"]["image"].as_str());
        read.node.extend(container.and_then(|image| release_in(image, "node")));
        read.python.extend(container.and_then(|image| release_in(image, "python")));
        for (name, service) in yaml::entries(&job["services"]) {
            let image = service["image"].as_str().and_then(|it| self.filled(it)).unwrap_or_else(|| name.clone());
            let ports = yaml::items(&service["ports"]).iter().filter_map(|it| self.filled(&yaml::scalar(it)?));
            let ports = ports.filter(|_| container.is_none()).collect();
            let (host, settings) = (container.map(|_| name.clone()), self.literal(&service["env"]));
            Container { image, host, ports, settings }.add_to(&mut read.containers, name);
        }
        for step in yaml::items(&job["steps"]) {
            if let Some(action) = step["uses"].as_str() {
                let settings = self.literal(&step["with"]);
                Container { image: action.to_owned(), host: None, ports: Vec::new(), settings }
                    .add_to(&mut read.containers, action);
                if let Some(version) = yaml::scalar(&step["with"]["node-version"]) {
                    read.node = self.all_values(&version);
                }
                if let Some(version) = yaml::scalar(&step["with"]["python-version"]) {
                    read.python = self.all_values(&version);
                }
            }
            let Some(script) = step["run"].as_str() else { continue };
            let script = script.replace("\\\n", " ");
            // One value of a matrix may stand for a part of the tests.
            let filled =
                |line: &str| self.filled(line).filter(|_| !line.contains("matrix.")).unwrap_or(line.to_owned());
            let line = script.lines().map(filled).collect::<Vec<_>>().join("\n");
            read.containers.services.extend(services::started_by(&line));
            let mut folders = [step, &job["defaults"]["run"], &workflow["defaults"]["run"]].into_iter();
            let folder = folders.find_map(|it| it["working-directory"].as_str()).unwrap_or(".");
            let Some(folder) = self.filled(folder).and_then(|it| RepoPath::default().join(&it)) else { continue };
            let env = [workflow, job, step].into_iter().flat_map(|it| yaml::variables(&it["env"]));
            let env: BTreeMap<_, _> = env.map(|(name, value)| (name, self.filled(&value))).collect();
            read.steps.push(CiStep { folder, line, env });
        }
        read
    }

    fn literal(&self, mapping: &Value) -> Variables {
        yaml::variables(mapping).into_iter().filter_map(|(name, value)| Some((name, self.filled(&value)?))).collect()
    }

    /// With each `${{ … }}` filled in. `None` if only GitHub knows one.
    fn filled(&self, text: &str) -> Option<String> {
        let mut pieces = text.split("${{");
        let mut filled = pieces.next()?.to_owned();
        for piece in pieces {
            let (expression, rest) = piece.split_once("}}")?;
            filled.extend([&*self.values(expression).into_iter().next()?, rest]);
            (filled.len() <= MAX_VALUE_BYTES).then_some(())?;
        }
        Some(filled)
    }

    /// What `text` is in each run of the job's matrix.
    fn all_values(&self, text: &str) -> Vec<String> {
        let expression = text.trim().strip_prefix("${{").and_then(|it| it.strip_suffix("}}"));
        expression.map_or_else(|| Vec::from_iter(self.filled(text)), |it| self.values(it))
    }

    fn values(&self, expression: &str) -> Vec<String> {
        let of = |term: &str| match term.split_once('.') {
            _ if term.starts_with('\'') => vec![term.trim_matches('\'').to_owned()],
            Some(("matrix", key)) => {
                let matrix = &self.job["strategy"]["matrix"];
                let included = yaml::items(&matrix["include"]).iter().map(|it| &it[key]);
                yaml::items(&matrix[key]).iter().chain(included).filter_map(yaml::scalar).collect()
            }
            Some(("env", name)) => {
                let value = [self.job, self.workflow].into_iter().find_map(|it| yaml::scalar(&it["env"][name]));
                Vec::from_iter(value.filter(|it| !it.contains("${{")))
            }
            // A service gets its usual port, where GitHub would choose one.
            Some(("job", path)) if path.contains(".ports[") => {
                Vec::from_iter(path.rsplit('[').next().map(|port| port.trim_matches([']', '\'']).to_owned()))
            }
            _ => Vec::new(),
        };
        let alternatives = expression.split("||").map(str::trim).filter(|_| !expression.contains("&&"));
        alternatives.map(of).find(|values| !values.is_empty()).unwrap_or_default()
    }
}

/// `18` from `node:18-alpine`.
pub(super) fn release_in(image: &str, runtime: &str) -> Option<String> {
    image.rsplit('/').next()?.strip_prefix(runtime)?.strip_prefix(':')?.split(['-', '@']).next().map(str::to_owned)
}
