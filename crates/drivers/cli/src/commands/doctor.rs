//! `codegenie doctor`.

use std::path::PathBuf;

use clap::Args;
use codegenie::{CheckStatus, Config, Error, RegistryHost};
use serde_json::json;

use crate::ui::output::{BAD, Exit, GOOD, NOTICE, Output, plain, styled};

#[derive(Args)]
pub(crate) struct Doctor {
    /// A project whose registries to try
    #[arg(default_value = ".")]
    repo: PathBuf,
    /// Let the project name this host as its registry
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_registry: Vec<RegistryHost>,
    /// Try a model with one small request: anthropic:NAME, openai:NAME, ollama:NAME, or an id from config.yaml
    #[arg(long)]
    model: Option<String>,
}

pub(crate) async fn run(
    mut config: Config,
    Doctor { repo, allow_registry, model }: &Doctor,
    output: Output,
) -> Result<Exit, Error> {
    config.allow_registries.extend_from_slice(allow_registry);
    let mut checks = codegenie::doctor(&config).await;
    if checks.iter().any(|check| ["node", "rust"].contains(&check.name) && check.status == CheckStatus::Ok) {
        checks.extend(codegenie::check_registries(repo, &config).await);
    }
    if model.is_some() {
        config.model.clone_from(model);
        checks.push(codegenie::check_model(&config).await);
    }
    let healthy = checks.iter().all(|check| check.status != CheckStatus::Failed);
    let lines = checks.iter().flat_map(|check| {
        let status = match check.status {
            CheckStatus::Ok => styled(GOOD, &"ok     "),
            CheckStatus::Warning => styled(NOTICE, &"warning"),
            _ => styled(BAD, &"failed "),
        };
        let hint = check.hint.iter().map(|hint| format!("{:24}{}", "", plain(hint)));
        [format!("{status} {:15} {}", check.name, plain(&check.detail))].into_iter().chain(hint)
    });
    output.result(&json!({"healthy": healthy, "checks": checks}), || lines.collect())?;
    Ok(if healthy { Exit::Success } else { Exit::Failed })
}
