//! YAML from a repository, which is read within limits.

use serde::de::DeserializeOwned;
use serde_saphyr::Error;
use serde_saphyr::budget::BudgetBreach;

/// Each document in `text`, or why it cannot be read.
pub fn yaml_documents<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, String> {
    // Room for the largest lockfile.
    let budget =
        serde_saphyr::budget! { max_nodes: 25_000_000, max_events: 50_000_000, simple_key_max_lookahead: 1 << 14 };
    let options = serde_saphyr::options! { budget: budget, with_snippet: false };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| match &error {
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => TOO_DEEP.to_owned(),
        Error::Budget { .. } => "it has more values, aliases or text than any real file does".to_owned(),
        _ if error.to_string().contains("recursion limit") => TOO_DEEP.to_owned(),
        _ => error.to_string(),
    })
}

const TOO_DEEP: &str = "it nests deeper than the limit of 64 levels";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_named_in_words() {
        let indented: Vec<_> = (0..80).map(|depth| format!("{:depth$}a:", "")).collect();
        for text in [indented.join("\n"), "[".repeat(80) + &"]".repeat(80), "[".repeat(100_000), "- ".repeat(80)] {
            assert_eq!(yaml_documents::<serde_json::Value>(&text).unwrap_err(), TOO_DEEP, "{text:.20}");
        }
    }
}
