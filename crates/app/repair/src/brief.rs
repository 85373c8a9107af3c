//! What a person or an agent needs to know of a breaking upgrade, in Markdown.

use codegenie_ports::{Breakage, TestResult};
use codegenie_types::text::{code_block, code_span, counted, one_line};

use crate::excerpt::excerpt;
use crate::sources::{self, CallSite};
use crate::workspace::Workspace;
use crate::{documents, task};

/// Of all call sites together. A file that fits in its share is shown whole.
const SOURCE_BYTES: usize = 18_000;
const CHANGELOG_BYTES: usize = 6000;
/// How many files are quoted. The others are listed.
const QUOTED_FILES: usize = 8;
const LISTED_LINES: usize = 12;

pub(crate) fn brief(workspace: &Workspace, breakage: &Breakage, failure: &TestResult) -> String {
    let mut blocks = vec!["## The failure".to_owned(), format!("With the upgrade, {}.", code_span(&failure.detail))];
    blocks.extend((!failure.log.trim().is_empty()).then(|| code_block(&task::gist(&failure.log))));
    blocks.push("## Where the package is used".to_owned());
    blocks.extend(call_sites(&sources::ranked(workspace, breakage, &failure.log)));
    blocks.push("## What changed in the package".to_owned());
    blocks.extend(changelogs(breakage, &failure.log));
    blocks.join("\n\n") + "\n"
}

fn call_sites(sites: &[CallSite]) -> Vec<String> {
    let mut blocks = Vec::new();
    if sites.iter().all(|site| site.is_read_only) {
        blocks.push("No source of the project's imports it. The tests, a tool or another package may.".to_owned());
    }
    let (quoted, listed) = sites.split_at(sites.len().min(QUOTED_FILES));
    for (site, room) in quoted.iter().zip(shares(quoted)) {
        blocks.extend([format!("### {}", title(site)), code_block(&excerpt(&site.text, &site.lines, room))]);
    }
    if !listed.is_empty() {
        let items: Vec<_> = listed.iter().map(|site| format!("- {}", title(site))).collect();
        blocks.extend([format!("### {}", counted(listed.len(), "more file", "more files")), items.join("\n")]);
    }
    blocks
}

/// The bytes that each may take. What a small file does not need goes to the larger ones, and a test gets few.
fn shares(sites: &[CallSite]) -> Vec<usize> {
    const READ_ONLY_BYTES: usize = 1200;
    let wanted =
        |site: &CallSite| if site.is_read_only { site.text.len().min(READ_ONLY_BYTES) } else { site.text.len() };
    let mut smallest_first: Vec<_> = sites.iter().map(wanted).enumerate().collect();
    smallest_first.sort_by_key(|(_, wanted)| *wanted);
    let (mut shares, mut left) = (vec![0; sites.len()], SOURCE_BYTES);
    for (waiting, (at, wanted)) in (1..=sites.len()).rev().zip(smallest_first) {
        shares[at] = wanted.min(left / waiting);
        left -= shares[at];
    }
    shares
}

fn title(CallSite { path, lines, is_read_only, .. }: &CallSite) -> String {
    let mut lines = lines.clone();
    lines.sort_unstable();
    lines.dedup();
    let numbers: Vec<_> = lines.iter().take(LISTED_LINES).map(|line| (line + 1).to_string()).collect();
    let noun = if lines.len() == 1 { "line" } else { "lines" };
    let more = if lines.len() > LISTED_LINES { " and more" } else { "" };
    let remark = if *is_read_only { " (part of the check, and not to be changed)" } else { "" };
    format!("{}, {noun} {}{more}{remark}", code_span(path), numbers.join(", "))
}

fn changelogs(breakage: &Breakage, log: &str) -> Vec<String> {
    let changelogs = breakage.manual.documents.iter().filter(|document| document.is_changelog);
    let mut sources: Vec<_> = changelogs.map(|document| documents::relevant(document, breakage, log)).collect();
    sources.retain(|source| !source.text.trim().is_empty());
    let room = CHANGELOG_BYTES / sources.len().max(1);
    let quoted = sources.iter().flat_map(|source| {
        [format!("From {}:", code_span(&source.title)), code_block(&excerpt(&source.text, &source.focus, room))]
    });
    let missing = sources.is_empty().then(|| {
        format!("No changelog for these versions was found in {}.", code_span(&one_line(breakage.package.as_str())))
    });
    quoted.chain(missing).collect()
}
