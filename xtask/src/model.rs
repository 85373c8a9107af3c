//! Tries a real model: the providers' contract, and then the repair of `fixtures/repair/js-yaml`.

use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::shell::{Run, cargo, commit_all, copy, debug_binary, root};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Such as `http://127.0.0.1:8080/v1`
    base_url: String,
    #[arg(long, default_value = "openai", value_parser = ["openai", "openai-responses", "anthropic", "ollama"])]
    protocol: String,
    /// As the server names it
    #[arg(long, default_value = "default")]
    model: String,
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,
    /// The real size, since the contract sends a prompt of twice as many
    #[arg(long, default_value_t = 4096)]
    context_tokens: usize,
    /// Offer it tools, and not plain-text edits
    #[arg(long)]
    tool_use: bool,
    #[arg(long)]
    temperature: Option<f64>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let entry = json!({
        "id": "trial", "protocol": options.protocol, "base_url": options.base_url, "model": options.model,
        "api_key_env": options.api_key_env, "context_tokens": options.context_tokens,
        "capabilities": {"code_repair": 1, "tool_use": u8::from(options.tool_use)},
    });
    let example = ["run", "--quiet", "--locked", "--package=codegenie-models", "--example=contract", "--"];
    let contract = cargo().args(example).arg(entry.to_string()).run();

    let (binary, home) = (debug_binary()?, root().join("target/model"));
    let (app, advisories) = (home.join("app"), root().join("fixtures/repair/advisories"));
    copy(&root().join("fixtures/repair/js-yaml"), &app)?;
    let lock = ["install", "--package-lock-only", "--ignore-scripts", "--no-audit", "--no-fund"];
    Command::new("npm").args(lock).current_dir(&app).read()?;
    commit_all(&app)?;
    let stages = json!({"repair": {"temperature": options.temperature}});
    let config = json!({"models": [entry], "advisory_source": advisories, "stages": stages});
    std::fs::write(home.join("config.yaml"), config.to_string())?;

    let codegenie = |arguments: &[&str]| {
        let mut command = Command::new(&binary);
        command.args(arguments).current_dir(&app).env("CODEGENIE_HOME", &home).env_remove("CODEGENIE_ADVISORY_SOURCE");
        command
    };
    // Whether the model succeeds is the result, and no error.
    codegenie(&["remediate", "--cve", "CVE-2099-0001", "--repair"]).status()?;
    let runs: Value = serde_json::from_str(&codegenie(&["runs", "list", "--format=json"]).read()?)?;
    codegenie(&["runs", "show", runs["runs"][0]["run_id"].as_str().context("there was no run")?]).run()?;
    contract
}
