//! What every [`InferenceProvider`] must do. Its prompts work on a real model too.

use std::time::Duration;

use codegenie_ports::{InferenceError, InferenceProvider, Message, Prompt};
use tokio::time::sleep;

/// What a model is asked when it is meant to go on for long.
pub const ENDLESS: &str = "Count from 1 to 5000, with one number on each line.";

/// The Responses API takes no lower limit on a reply.
pub const FEWEST_TOKENS: usize = 16;

const GRACE: Duration = Duration::from_millis(500);

/// Each clause, with what was seen or what went wrong. `activity` must grow as long as the model is at work.
pub async fn inference(
    provider: &dyn InferenceProvider,
    context_tokens: usize,
    activity: &dyn Fn() -> u64,
) -> Vec<(&'static str, Result<String, String>)> {
    let answers = match provider.infer(&prompt("Say hello in one word.", 200)).await {
        Ok(reply) if !reply.text.trim().is_empty() && !reply.is_truncated => Ok(format!("{reply:?}")),
        other => Err(format!("{other:?}")),
    };
    let truncates = match provider.infer(&prompt(ENDLESS, FEWEST_TOKENS)).await {
        Ok(reply) if reply.is_truncated => Ok(format!("{reply:?}")),
        other => Err(format!("{other:?}")),
    };
    let refuses = match provider.infer(&prompt(&"word ".repeat(context_tokens * 2), FEWEST_TOKENS)).await {
        Err(InferenceError::PromptTooLong(why)) => Ok(why),
        other => Err(format!("{other:?}")),
    };
    vec![
        ("is healthy", provider.health().await.map(|()| "yes".to_owned())),
        ("answers", answers),
        ("says that a reply was cut off", truncates),
        ("says that a prompt is too long", refuses),
        ("stops after a cancel", stops(provider, activity).await),
    ]
}

async fn stops(provider: &dyn InferenceProvider, activity: &dyn Fn() -> u64) -> Result<String, String> {
    let under_way = async {
        for _ in 0..3 {
            let before = activity();
            while activity() == before {
                sleep(Duration::from_millis(10)).await;
            }
        }
    };
    let endless = prompt(ENDLESS, 2000);
    tokio::select! {
        result = provider.infer(&endless) => return Err(format!("it ended before it could be cancelled: {result:?}")),
        () = under_way => {}
    }
    sleep(GRACE).await;
    let then = activity();
    sleep(2 * GRACE).await;
    if activity() == then {
        Ok("within 500 ms".to_owned())
    } else {
        Err("it was still at work after 500 ms".to_owned())
    }
}

fn prompt(text: &str, max_reply_tokens: usize) -> Prompt {
    let (system, messages) = ("Do as you are asked.".to_owned(), vec![Message::User { text: text.to_owned() }]);
    Prompt { system, messages, max_reply_tokens, ..Prompt::default() }
}
