//! The security gate's oracle on real faults of authorization, before and after their fixes. None of the code is run.

use std::ops::RangeInclusive;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::Options;
use super::rig::{Rig, Row, rows, sandbox, table, timed};
use super::scan::items;
use crate::shell::{Run, git};

/// All that the gate reads.
const SOURCE: &str = "*.[jt]s *.[jt]sx *.[cm][jt]s package.json [jt]sconfig*.json .gitignore";

/// A file, from the repository's root, and a line of it.
type Place = (String, u64);
type Span<'a> = (&'a str, RangeInclusive<u64>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Missed,
    /// It is flagged after the fix too.
    Indifferent,
    Found,
}

pub(super) fn run(rig: &Rig, options: &Options) -> Result<()> {
    let clones = options.apps.as_deref().context("this part needs --apps")?;
    let rules = options.semgrep_rules.as_deref().map(Path::canonicalize).transpose()?;
    let mut cases = rows(include_str!("authorization.tsv"))?;
    cases.retain(|case| rig.is_chosen(&case["set"]) || rig.is_chosen(&case["repository"]));
    for set in cases.chunk_by(|a, b| a["set"] == b["set"]) {
        table(
            &format!("Real faults: {}", set[0]["set"]),
            "Repository | Commit | Oracle | Its findings in all | Semgrep",
        );
        let mut outcomes = Vec::new();
        for case in set {
            let (repository, commit) = (&case["repository"], &case["commit"]);
            let folder = repository.replace('/', "+");
            let clone = rig.work.join("authorization").join(&folder);
            if !clone.exists() {
                git(&clones.join(&folder))
                    .args(["clone", "--quiet", "--shared", "--no-checkout", "."])
                    .arg(&clone)
                    .run()?;
                git(&clone).args(["sparse-checkout", "set", "--no-cone"]).args(SOURCE.split(' ')).run()?;
            }
            let mut counts = Vec::new();
            let ours =
                outcome(&clone, case, |_| oracle(rig, &clone, &case["folder"]).inspect(|it| counts.push(it.len())))?;
            let theirs =
                rules.as_ref().map(|rules| outcome(&clone, case, |spans| semgrep(rules, &clone, spans))).transpose()?;
            println!(
                "| {repository} | {commit:.7} | {} | {} | {} |",
                ours.words(),
                counts[0],
                theirs.map_or("", Outcome::words)
            );
            outcomes.push([Some(ours), theirs]);
        }
        let [ours, theirs] = [0, 1].map(|tool| outcomes.iter().filter(|it| it[tool] == Some(Outcome::Found)).count());
        let theirs = if rules.is_some() { theirs.to_string() } else { String::new() };
        println!("| Found, of {} | | {ours} | | {theirs} |", set.len());
    }
    Ok(())
}

/// A case without spans after it has no fix, and its commit is the faulty one.
fn outcome(clone: &Path, case: &Row, mut findings: impl FnMut(&[Span]) -> Result<Vec<Place>>) -> Result<Outcome> {
    let mut is_flagged = |revision: &str, cell: &str| -> Result<bool> {
        git(clone).args(["checkout", "--quiet", "--force", "--detach", revision]).run()?;
        let spans =
            cell.split(' ').map(span).collect::<Option<Vec<_>>>().with_context(|| format!("bad spans: {cell}"))?;
        let is_inside = |(path, line): &Place| spans.iter().any(|(file, lines)| file == path && lines.contains(line));
        Ok(findings(&spans)?.iter().any(is_inside))
    };
    let (commit, is_fixed) = (&case["commit"], !case["after"].is_empty());
    Ok(if !is_flagged(&if is_fixed { format!("{commit}^") } else { commit.clone() }, &case["before"])? {
        Outcome::Missed
    } else if is_fixed && is_flagged(commit, &case["after"])? {
        Outcome::Indifferent
    } else {
        Outcome::Found
    })
}

/// `src/notes.ts:12-40`
fn span(text: &str) -> Option<Span<'_>> {
    let (path, lines) = text.rsplit_once(':')?;
    let (first, last) = lines.split_once('-')?;
    Some((path, first.parse().ok()?..=last.parse().ok()?))
}

fn oracle(rig: &Rig, clone: &Path, folder: &str) -> Result<Vec<Place>> {
    let (_, report) =
        timed(rig.codegenie().args(["gate", folder, "--rolls=0", "--format=json"]).current_dir(clone), &[0, 1, 7])?;
    Ok(items(&report["findings"])
        .filter_map(|it| Some((it["path"].as_str()?.to_owned(), it["line"].as_u64()?)))
        .collect())
}

/// Any of its security rules counts, whatever it is about. They look at one file at a time, so those of the spans will do.
fn semgrep(rules: &Path, clone: &Path, spans: &[Span]) -> Result<Vec<Place>> {
    let mut command: Command = sandbox(&[clone, rules]);
    command.arg("--chdir").arg(clone).args([
        "semgrep",
        "scan",
        "--json",
        "--quiet",
        "--metrics=off",
        "--disable-version-check",
    ]);
    for language in ["javascript", "typescript"] {
        command.arg("--config").arg(rules.join(language));
    }
    let (_, report) = timed(command.arg("--").args(spans.iter().map(|(path, _)| path)), &[0])?;
    let found = items(&report["results"]).filter(|it| it["extra"]["metadata"]["category"] == "security");
    Ok(found.filter_map(|it| Some((it["path"].as_str()?.to_owned(), it["start"]["line"].as_u64()?))).collect())
}

impl Outcome {
    fn words(self) -> &'static str {
        match self {
            Self::Missed => "missed",
            Self::Indifferent => "flagged after the fix too",
            Self::Found => "**found**",
        }
    }
}
