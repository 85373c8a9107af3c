use std::path::Path;
use std::time::Duration;

use codegenie_cargo::Cargo;
use codegenie_node::Npm;
use codegenie_ports::{
    Agent, InferenceError, JailOutcome, JailRun, JailSpec, MachineProgram, Message, Prompt, RegistryStatus, Shift,
    SubprocessJail, ToolSpec, Workplace,
};
use codegenie_types::{Error, Result, ServiceKind, text};
use jiff::Timestamp;
use serde::Serialize;

use crate::{AdvisoryIndex, ApplyContext, Config, EventLog, PluginRegistry, RemediationOrchestrator, new_workflow_id};

const SMALL: u64 = 32 << 20;
/// In tokens. It leaves room for a little thought.
const SHORT_REPLY: usize = 1000;

/// One thing that [`doctor`] looked at.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// A stable name, such as `jail` or `memory_limit`.
    pub name: &'static str,
    /// Whether it works.
    pub status: CheckStatus,
    /// What was seen.
    pub detail: String,
    /// What to do about it.
    pub hint: Option<String>,
}

/// See [`Check`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CheckStatus {
    /// It works.
    Ok,
    /// Runs will work, but some projects may not.
    Warning,
    /// No fix can be validated until this is mended.
    Failed,
}

/// Checks that this machine can validate a fix, by starting jails and running each into a limit. It uses no network.
pub async fn doctor(config: &Config) -> Vec<Check> {
    let jail = config.jail();
    let starts = run(&*jail, shell("true")).await.map(|_| "it starts".to_owned());
    let mut checks = vec![check("jail", CheckStatus::Failed, starts.clone())];
    if starts.is_ok() {
        for (name, spec, expected, detail) in provocations() {
            let seen = run(&*jail, spec).await.and_then(|run| match run.outcome {
                outcome if outcome == expected => Ok(detail.to_owned()),
                outcome => Err(Error::new(
                    "doctor.failed",
                    format!("expected {expected:?}, but saw {outcome:?} {}", run.output),
                )),
            });
            checks.push(check(name, CheckStatus::Failed, seen));
        }
        let npm = Npm::new(config.host.clone());
        let node = npm.describe(&*jail).await;
        let rust = Cargo::new(config.host.clone()).describe(&*jail).await;
        let python = codegenie_python::describe(&config.host, &*jail).await;
        // A machine is of use with any of them.
        let without_node = if rust.is_ok() || python.is_ok() { CheckStatus::Warning } else { CheckStatus::Failed };
        checks.extend([
            check("node", without_node, node),
            check("rust", CheckStatus::Warning, rust),
            check("python", CheckStatus::Warning, python),
        ]);
        let tools = run(&*jail, shell("command -v c++ && command -v make && command -v python3")).await;
        let native = if tools.is_ok_and(|run| run.succeeded()) && npm.has_headers() {
            Ok("a compiler, make, Python and Node's headers are in the jail".to_owned())
        } else {
            Err(Error::new("doctor.failed", "native modules cannot be built in the jail")
                .with_hint("install a C++ compiler, make, python3 and Node's headers"))
        };
        checks.push(check("native_modules", CheckStatus::Warning, native));
        let servers = ServiceKind::ALL.map(|kind| (kind.as_str(), MachineProgram::Server(kind)));
        for (name, program) in servers.into_iter().chain([("browser", MachineProgram::Browser)]) {
            checks.push(check(
                name,
                CheckStatus::Warning,
                jail.locate(program).map(|it| it.file.display().to_string()),
            ));
        }
    }
    checks.push(advisories(config));
    checks
}

/// A check named `registry` for each that the project in the folder `repo` would use: where its setting came from, and
/// whether it answers. There is none if no project is committed there.
pub async fn check_registries(repo: impl AsRef<Path>, config: &Config) -> Vec<Check> {
    let orchestrator = RemediationOrchestrator::new(
        PluginRegistry::standard(config),
        AdvisoryIndex::open(config),
        EventLog::new(),
        config,
    );
    let context = ApplyContext::new(new_workflow_id());
    let of = |error: Error| {
        let may_pass = matches!(error.id(), "registry.unreachable" | "registry.unavailable" | "registry.rate_limited");
        check("registry", if may_pass { CheckStatus::Warning } else { CheckStatus::Failed }, Err(error))
    };
    let describe = |RegistryStatus { description, fault }| match fault.map(of) {
        Some(check) => Check { detail: format!("{description}: {}", check.detail), ..check },
        None => check("registry", CheckStatus::Ok, Ok(format!("{description}: it answers"))),
    };
    match Box::pin(orchestrator.inner.registries(repo.as_ref(), &context, Timestamp::now())).await {
        Ok(all) => all.into_iter().map(describe).collect(),
        Err(error) if error.id().starts_with("registry.") => vec![of(error)],
        Err(error) if matches!(error.id(), "git.not_a_repository" | "git.no_commit" | "plugin.no_concrete_match") => {
            Vec::new()
        }
        Err(error) => vec![check("registry", CheckStatus::Warning, Err(error))],
    }
}

/// A check named `model`, of the one that a repair would ask first. It makes one small request, which may cost money and
/// holds nothing of a project's.
pub async fn check_model(config: &Config) -> Check {
    greet_model(config).await.unwrap_or_else(|error| check("model", CheckStatus::Failed, Err(error)))
}

async fn greet_model(config: &Config) -> Result<Check> {
    config.require_model()?;
    let stage = config.fitted(&config.stages.repair.model);
    let router = config.router(&stage);
    let card = router.route(&stage.capabilities).await?.swap_remove(0);
    if let Ok(agent) = router.agent(&card.id) {
        return greet_agent(config, &card.id, agent).await;
    }
    let has_tools = card.capabilities.contains_key("tool_use");
    let tool = ToolSpec {
        name: "ready".to_owned(),
        description: "Says that you are ready.".to_owned(),
        parameters: serde_json::json!({"type": "object", "properties": {}}),
    };
    let text = if has_tools { "Call the tool `ready`." } else { "Answer with the word ready." }.to_owned();
    let prompt = Prompt {
        system: "This is a test of the connection.".to_owned(),
        messages: vec![Message::User { text }],
        tools: has_tools.then_some(tool).into_iter().collect(),
        max_reply_tokens: stage.room(&card).1.min(SHORT_REPLY),
        temperature: stage.temperature,
    };
    let reply = router.ask(&card.id, &prompt, stage.timeout).await.map_err(|error| {
        let why = match error {
            InferenceError::Unavailable(why) | InferenceError::PromptTooLong(why) => why,
            InferenceError::TimedOut => format!("it took more than {} s", stage.timeout.as_secs()),
        };
        Error::new("doctor.failed", format!("{card}: {why}"))
    })?;
    let seen = match (has_tools, reply.calls.is_empty()) {
        (true, true) => {
            Err(Error::new("doctor.failed", format!("{card} answers, but did not call the tool that it was asked to"))
                .with_hint("listed in config.yaml without tool_use, a model writes its edits as text"))
        }
        (true, false) => Ok("calls tools"),
        (false, _) => Ok("answers"),
    };
    let detail = |seen| format!("{card} {seen}; that took {} tokens", reply.tokens_with(&prompt));
    Ok(check("model", CheckStatus::Warning, seen.map(detail)))
}

/// It works in an empty folder.
async fn greet_agent(config: &Config, id: &str, agent: &dyn Agent) -> Result<Check> {
    let volume = config.jail().volume(config.disk_limit).await?;
    let workplace = Workplace { volume: &*volume, spec: JailSpec { memory: config.memory_limit, ..shell("") } };
    let task = "This is a test of the connection. Answer with the word ready, and do nothing else.";
    let Shift { output, tokens, fault, .. } = agent.work(task, workplace, config.stages.repair.max_tokens).await?;
    fault.map_or(Ok(()), |why| Err(Error::new("doctor.failed", format!("{id}: {why}"))))?;
    let cost = if tokens > 0 { format!("; that took {tokens} tokens") } else { String::new() };
    let last_words = text::one_line(&text::last_lines(&output, 2));
    Ok(check("model", CheckStatus::Warning, Ok(format!("{id} runs in the jail, and ends with {last_words:?}{cost}"))))
}

fn provocations() -> [(&'static str, JailSpec, JailOutcome, &'static str); 5] {
    // The name is reserved, and the question reaches only the jail's own DNS stub or proxy.
    let unreachable = "codegenie-doctor.invalid";
    let reach = if cfg!(target_os = "linux") { "getent hosts" } else { "curl -fs" };
    let secrets = r#"test -z "$(ls -A ~)$USER$SSH_AUTH_SOCK" && ! touch /usr/.codegenie-doctor"#;
    [
        (
            "isolation",
            shell(secrets),
            JailOutcome::Completed(0),
            "no home folder, no host variables, a read-only system",
        ),
        (
            "network",
            shell(&format!("{reach} {unreachable}")),
            JailOutcome::NetworkDenied(vec![unreachable.into()]),
            "other hosts are denied",
        ),
        (
            "time_limit",
            JailSpec { timeout: Duration::from_millis(100), ..shell("sleep 10") },
            JailOutcome::TimedOut,
            "it is enforced",
        ),
        (
            "memory_limit",
            JailSpec { memory: SMALL, ..shell("x=$(yes | head -c 200000000); sleep 5") },
            JailOutcome::OomKilled,
            "it is enforced",
        ),
        ("disk_limit", shell("head -c 64000000 /dev/zero > full"), JailOutcome::DiskQuotaExceeded, "it is enforced"),
    ]
}

fn advisories(config: &Config) -> Check {
    let index = AdvisoryIndex::open(config);
    let is_usable = index.status().err().is_none_or(|error| error.id() == "vuln_index.absent");
    let seen = index.status().and_then(|status| match index.staleness() {
        Some(warning) => Err(Error::new("doctor.failed", warning)),
        None => Ok(format!("{} records", status.records)),
    });
    check("advisories", if is_usable { CheckStatus::Warning } else { CheckStatus::Failed }, seen)
}

fn shell(line: &str) -> JailSpec {
    JailSpec { timeout: Duration::from_secs(30), ..JailSpec::shell("doctor", line) }
}

async fn run(jail: &dyn SubprocessJail, spec: JailSpec) -> Result<JailRun> {
    jail.volume(SMALL).await?.run(spec).await
}

fn check(name: &'static str, on_error: CheckStatus, seen: Result<String>) -> Check {
    match seen {
        Ok(detail) => Check { name, status: CheckStatus::Ok, detail, hint: None },
        Err(error) => {
            Check { name, status: on_error, detail: error.to_string(), hint: error.hint().map(str::to_owned) }
        }
    }
}
