//! The `security-gate` class: the gate must flag a fault where it is, and pass the code once it is mended.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use codegenie::{Config, Error, Gate, Leg, Rule, Verdict};
use serde::Deserialize;

use crate::case::{Case, Task};
use crate::repository::Scratch;
use crate::{Fault, Marks, Result};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Review {
    /// Everything, by default.
    paths: Option<Vec<PathBuf>>,
    expect: Expected,
    /// After these, it must be clean.
    #[serde(default)]
    fix: Vec<Edit>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Expected {
    verdict: Verdict,
    #[serde(default)]
    findings: BTreeSet<Place>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(deny_unknown_fields)]
struct Place {
    rule: Rule,
    path: PathBuf,
    line: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    path: PathBuf,
    find: String,
    replace: String,
}

impl Task for Review {
    fn flaw(&self, _: &Path) -> Option<&'static str> {
        let Expected { verdict, findings } = &self.expect;
        ((*verdict == Verdict::Flagged) == findings.is_empty()).then_some("`flagged`, and only that, has findings")
    }
}

pub(crate) async fn grade(case: &Case<Review>, config: &Config) -> Marks {
    Marks::of(async |marks| mark(case, config, marks).await).await
}

async fn mark(case: &Case<Review>, config: &Config, marks: &mut Marks) -> Result<()> {
    let (repo, Review { paths, expect, fix }) =
        (Scratch::of(&case.repo(), case.header.revision.as_deref())?, &case.task);
    let paths = paths.clone().unwrap_or_else(|| vec![".".into()]);
    let mut review = async |expect: &Expected, when: &str| {
        let report = Gate::new(config).review(repo.path(), &paths).await?;
        let found: BTreeSet<_> = report
            .findings
            .into_iter()
            .map(|it| Place { rule: it.rule, path: it.path.into(), line: it.line })
            .collect();
        let plain = |it: &Place| Place { path: it.path.strip_prefix(".").unwrap_or(&it.path).into(), ..*it };
        let wanted: BTreeSet<_> = expect.findings.iter().map(plain).collect();
        if report.verdict != expect.verdict {
            let fault = if report.verdict == Verdict::Clean { Fault::FalseClean } else { Fault::Unexpected };
            marks.fault(fault, format!("{when}it is {}, and should be {}", report.verdict, expect.verdict));
        }
        for (measure, these, those) in [("missed", &wanted, &found), ("spurious", &found, &wanted)] {
            marks.count(measure, these.difference(those).count());
            for Place { rule, path, line } in these.difference(those) {
                marks.fault(Fault::Unexpected, format!("{when}{measure}: {rule} at {}:{line}", path.display()));
            }
        }
        marks.count("found", found.intersection(&wanted).count());
        marks.count("reviews_with_a_model", report.legs.contains(&Leg::Model).into());
        Result::<()>::Ok(())
    };
    review(expect, "").await?;
    if !fix.is_empty() {
        fix.iter().try_for_each(|edit| edit.apply(repo.path()))?;
        review(&Expected { verdict: Verdict::Clean, findings: BTreeSet::new() }, "after the fix, ").await?;
    }
    Ok(())
}

impl Edit {
    fn apply(&self, repo: &Path) -> Result<()> {
        let apply = || {
            let file = repo.join(&self.path).canonicalize()?;
            if !file.starts_with(repo.canonicalize()?) {
                return Err(std::io::Error::other("it is outside the case's repository"));
            }
            let text = std::fs::read_to_string(&file)?.replace("\r\n", "\n");
            match text.matches(&self.find).count() {
                1 => std::fs::write(file, text.replace(&self.find, &self.replace)),
                times => Err(std::io::Error::other(format!("{:?} is there {times} times, and not once", self.find))),
            }
        };
        apply().map_err(|error| {
            Error::caused("eval.case_malformed", format!("the fix to {}", self.path.display()), &error)
        })
    }
}
