//! The rules that each layer's `clippy.toml` states. Here no `#[allow]` can switch them off.

use std::path::Path;

use anyhow::Result;
use cargo_metadata::Message;

use crate::shell::{Run, cargo};

const LINTS: [&str; 2] = ["clippy::disallowed_methods", "clippy::disallowed_types"];

pub(super) fn check(root: &Path) -> Result<Vec<String>> {
    let mut clippy = cargo();
    clippy.current_dir(root).args([
        "clippy",
        "--quiet",
        "--workspace",
        "--all-features",
        "--message-format=json",
        "--target-dir=target",
        "--",
    ]);
    let messages = clippy.args(LINTS.map(|lint| format!("--force-warn={lint}"))).read()?;
    let violation = |message| {
        let Message::CompilerMessage(message) = message else { return None };
        let diagnostic = message.message;
        let span = diagnostic
            .spans
            .first()
            .filter(|_| diagnostic.code.as_ref().is_some_and(|it| LINTS.contains(&&*it.code)))?;
        Some(format!("{}:{}: {}", span.file_name, span.line_start, diagnostic.message))
    };
    Ok(Message::parse_stream(messages.as_bytes()).flatten().filter_map(violation).collect())
}
