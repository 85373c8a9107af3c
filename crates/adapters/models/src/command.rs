//! A program of the user's that reads the prompt on standard input, and writes the reply on standard output.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;

use async_trait::async_trait;
use codegenie_ports::{InferenceError, InferenceProvider, Message, Prompt, Reply};
use codegenie_types::text;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use crate::MAX_REPLY_BYTES;

/// `EX_DATAERR` and `EX_TEMPFAIL`.
const TOO_LONG: i32 = 65;
const TRUNCATED: i32 = 75;

/// Not the project's folder, where a relative path would find a repository's program, and a tool its settings.
const FOLDER: &str = "/";

pub(crate) struct Command {
    /// Never empty.
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
}

#[async_trait]
impl InferenceProvider for Command {
    async fn health(&self) -> Result<(), String> {
        let program = &self.argv[0];
        let path = self.env.get("PATH").map(String::as_str).unwrap_or_default();
        let folders = if program.contains('/') { vec![FOLDER] } else { path.split(':').collect() };
        let is_there = folders.into_iter().any(|folder| {
            let file = Path::new(FOLDER).join(folder).join(program).metadata();
            file.is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
        });
        if is_there { Ok(()) } else { Err(format!("{program} is neither on PATH nor the full path of a program")) }
    }

    async fn infer(&self, prompt: &Prompt) -> Result<Reply, InferenceError> {
        let failed = |error: std::io::Error| InferenceError::Unavailable(format!("{}: {error}", self.argv[0]));
        let mut child = tokio::process::Command::new(&self.argv[0])
            .args(&self.argv[1..])
            .env_clear()
            .envs(&self.env)
            .env("CODEGENIE_MAX_TOKENS", prompt.max_reply_tokens.to_string())
            .current_dir(FOLDER)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(failed)?;
        let group = Group(child.id().and_then(|id| id.try_into().ok()).map(Pid::from_raw));
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        // A program may answer without reading all of its input.
        let write = async { stdin?.write_all(transcript(prompt).as_bytes()).await.ok() };
        // What it leaves running would keep the pipes open.
        let wait = async {
            let status = child.wait().await;
            drop(group);
            status
        };
        let (_, text, errors, status) = tokio::join!(write, read(stdout), read(stderr), wait);
        let status = status.map_err(failed)?;
        let complaint = || format!("{status}: {}", text::one_line(&self.without_secrets(&errors)));
        match status.code() {
            Some(code @ (0 | TRUNCATED)) => Ok(Reply { text, is_truncated: code == TRUNCATED, ..Reply::default() }),
            Some(TOO_LONG) => Err(InferenceError::PromptTooLong(complaint())),
            _ => Err(InferenceError::Unavailable(complaint())),
        }
    }
}

impl Command {
    /// The end of its errors. It gets the user's whole environment, and nothing says which variable is its key.
    fn without_secrets(&self, errors: &str) -> String {
        let secrets = self.env.iter().filter(|(_, value)| value.len() >= 12 && !value.starts_with('/'));
        let errors = secrets.fold(errors.to_owned(), |text, (name, value)| text.replace(value, &format!("[{name}]")));
        text::last_lines(&errors, 3)
    }
}

/// Kills a program with all that it started.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        _ = self.0.map(|group| killpg(group, Signal::SIGKILL));
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> String {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        _ = pipe.take(MAX_REPLY_BYTES as u64).read_to_end(&mut bytes).await;
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn transcript(prompt: &Prompt) -> String {
    let part = |message: &Message| match message {
        Message::Assistant { text, .. } => format!("\n\n# You answered\n\n{text}"),
        Message::User { text } | Message::Tool { text, .. } => format!("\n\n{text}"),
    };
    [prompt.system.clone()].into_iter().chain(prompt.messages.iter().map(part)).chain(["\n".to_owned()]).collect()
}
