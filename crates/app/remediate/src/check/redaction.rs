//! Keeps what the user let into the jail out of logs, which end up in pull requests.

use std::path::Path;

use codegenie_ports::Openings;

/// Shorter values are more likely settings than secrets, and would blank out ordinary words.
const SHORTEST: usize = 8;

/// Replaces the value of each `--env`, and of each `NAME=value` line in a `--copy` file, with its name.
pub(crate) fn redact(output: &str, openings: &Openings, project: &Path) -> String {
    let files: Vec<_> =
        openings.files.iter().filter_map(|file| std::fs::read_to_string(project.join(file)).ok()).collect();
    let copied = files.iter().flat_map(|text| text.lines()).filter_map(|line| {
        let (name, value) = line.split_once('=')?;
        Some((name.split_whitespace().next_back()?, value.trim().trim_matches(['"', '\''])))
    });
    let mut secrets: Vec<_> =
        openings.env.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain(copied).collect();
    secrets.retain(|(_, value)| value.len() >= SHORTEST);
    // The longest first, since one may hold another.
    secrets.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
    secrets.into_iter().fold(output.to_owned(), |output, (name, value)| output.replace(value, &format!("[{name}]")))
}
