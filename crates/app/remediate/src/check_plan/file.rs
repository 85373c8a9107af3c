//! A check plan as a `codegenie.yaml`.

use codegenie_types::CheckPlan;
use codegenie_types::text::one_line;
use serde_json::json;

const HEAD: &str = "# How codegenie checks this project. Commit it: codegenie works from HEAD.\n\
    # A key that is left out is worked out anew for each run, and a flag beats both.\n";

/// Each key, what it is for, and an example.
const KEYS: [(&str, &str, &str); 8] = [
    ("node", "The releases of Node to run on, as a range.", r#""22""#),
    ("python", "The releases of Python to run on, as a range.", r#""3.12""#),
    ("install_command", "Fills an empty virtual environment.", "pip install -r requirements.txt"),
    ("build_command", "Runs before the tests. An empty one leaves the build out.", "make"),
    ("test_command", "Tests the project.", "make test"),
    ("env", "Variables for the build and the tests. No secret belongs here.", "{APP_ENV: test}"),
    ("env_file", "A committed file that stands in for .env.", ".env.example"),
    ("services", "Empty servers beside the tests: postgres, mysql, redis or mongodb.", "[{kind: redis}]"),
];

/// The values are JSON, which is YAML too, and which no text can break out of.
pub(crate) fn render(plan: &CheckPlan) -> String {
    let values = json!(plan);
    let entry = |(key, purpose, example): (&str, &str, &str)| {
        let Some(source) = plan.sources.get(key) else { return format!("\n# {purpose}\n# {key}: {example}\n") };
        // A build that was turned off has a source, and no value.
        let value = &Some(values[key].clone()).filter(|it| !it.is_null()).unwrap_or(json!(""));
        let listed = value.as_array().into_iter().flatten().map(|item| format!("\n  - {item}"));
        let mapped =
            value.as_object().into_iter().flatten().map(|(name, value)| format!("\n  {}: {value}", json!(name)));
        let value = if value.is_string() { format!(" {value}") } else { listed.chain(mapped).collect() };
        format!("\n# {purpose} From {}.\n{key}:{value}\n", one_line(source))
    };
    let others: &[_] = if plan.install_command.is_some() { &["node"] } else { &["python", "install_command"] };
    KEYS.into_iter().filter(|(key, ..)| !others.contains(key)).map(entry).fold(HEAD.to_owned(), |all, it| all + &it)
}
