//! `codegenie doctor`.

use codegenie::{CheckStatus, Config, Error};
use serde_json::json;

use crate::ui::output::{BAD, Exit, GOOD, NOTICE, Output, plain, styled};

pub(crate) async fn run(config: &Config, output: Output) -> Result<Exit, Error> {
    let checks = codegenie::doctor(config).await;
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
