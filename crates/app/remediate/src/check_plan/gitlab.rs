//! The jobs in `.gitlab-ci.yml`.

use codegenie_ports::{CiJob, CiStep, Containers};
use codegenie_types::RepoPath;
use serde_json::Value;

use super::dotenv;
use super::github::release_in;
use super::services::Container;
use super::yaml::{self, Variables};

/// How many templates a job may extend, through others too. They may extend each other without end.
const MAX_TEMPLATES: usize = 16;

pub(super) fn jobs(files: &yaml::Reader) -> Vec<CiJob> {
    let path = RepoPath::default().child(".gitlab-ci.yml");
    let file = files.read(&path);
    let jobs = yaml::entries(&file).filter(|(name, _)| !name.starts_with('.'));
    jobs.filter_map(|(_, job)| read(&path, &layers(&file, job))).take(yaml::MAX_ITEMS).collect()
}

/// The job, what it extends, and the file's defaults. The first that has a key counts.
fn layers<'a>(file: &'a Value, job: &'a Value) -> Vec<&'a Value> {
    let mut layers = vec![job];
    for at in 0..MAX_TEMPLATES {
        let Some(layer) = layers.get(at) else { break };
        layers.extend(yaml::items(&layer["extends"]).iter().rev().filter_map(|name| file.get(name.as_str()?)));
    }
    layers.truncate(MAX_TEMPLATES);
    layers.extend([&file["default"], file]);
    layers
}

fn read(path: &RepoPath, layers: &[&Value]) -> Option<CiJob> {
    let get = |key: &str| layers.iter().find_map(|layer| layer.get(key));
    let given: Variables = layers.iter().rev().flat_map(|layer| yaml::variables(&layer["variables"])).collect();
    let env = given.iter().map(|(name, value)| (name.clone(), dotenv::expand(value, &given)));
    let literal: Variables = env.clone().filter_map(|(name, value)| Some((name, value?))).collect();
    let image = |value: &Value| dotenv::expand(value.as_str().or(value["name"].as_str())?, &literal);

    let scripts = get("before_script").into_iter().chain([get("script")?]).flat_map(yaml::items).flat_map(yaml::items);
    let line = scripts.filter_map(Value::as_str).collect::<Vec<_>>().join("\n");
    let services = |service: &Value| {
        let image = image(service)?;
        let name = image.split(':').next()?.replace('/', "-");
        let host = service["alias"].as_str().and_then(|it| it.split([',', ' ']).next()).unwrap_or(&name);
        let mut settings = literal.clone();
        settings.retain(|key, _| name.contains(&key.split('_').next().unwrap_or_default().to_ascii_lowercase()));
        settings.extend(yaml::variables(&service["variables"]));
        Some(Container { image, host: Some(host.to_owned()), ports: Vec::new(), settings }.services())
    };
    let services = get("services").into_iter().flat_map(yaml::items).filter_map(services);
    let releases = |runtime| Vec::from_iter(get("image").and_then(image).and_then(|it| release_in(&it, runtime)));
    Some(CiJob {
        file: path.clone(),
        node: releases("node"),
        python: releases("python"),
        containers: Containers { services: services.flatten().collect(), others: [].into() },
        steps: vec![CiStep { folder: RepoPath::default(), line, env: env.collect() }],
    })
}
