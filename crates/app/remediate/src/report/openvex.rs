//! Reports as `OpenVEX` 0.2.0. Only a person's stated justification makes a product `not_affected`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use codegenie_types::{AdvisoryId, Digest, Ecosystem, Finding, Fixed, Ignored, ProjectSummary, Report, ScanReport};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

const PURL_PART: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// A scan of `folder` as an `OpenVEX` document, issued at `now`. The product is named after the repository's folder.
///
/// `None` if there is no finding, ignored or not, since a document must state something.
pub fn openvex(report: &ScanReport, folder: &Path, now: Timestamp) -> Option<String> {
    let product = Product::at(folder, &report.projects, None);
    let affected = report.findings.iter().map(
        |Finding { id, aliases, ecosystem, project, package, version, first_fixed, .. }| {
            let action = match first_fixed {
                Some(fixed) => format!("Upgrade {package} to {fixed} or later"),
                None => format!("No fix is known. Remove or replace {package}"),
            };
            product.statement((id, aliases), (ecosystem, project, package, Some(version)), Status::Affected(action))
        },
    );
    document(affected.chain(report.ignored.iter().map(|it| product.ignored(it))), now)
}

/// A run's statements about the `commit` at the tip of its branch or, with no branch, about its base. It began with `found`.
pub(crate) fn of_run(
    report: &Report,
    found: &[Finding],
    folder: &Path,
    commit: &str,
    now: Timestamp,
) -> Option<String> {
    let product = Product::at(folder, &report.projects, Some(commit));
    let fixed = report.fixed.iter().chain(&report.also_fixed).map(
        |Fixed { id, aliases, ecosystem, project, package, to, .. }| {
            let status = report.stale_copies.first().map_or(Status::Fixed, |it| Status::Unsettled(&it.path));
            product.statement((id, aliases), (ecosystem, project, package, to.as_ref()), status)
        },
    );
    let remaining = report.remaining.iter().map(|it| {
        let action = it.detail.lines().next().unwrap_or_default().to_owned();
        let aliases = found.iter().find(|finding| finding.id == it.id).map_or(&[][..], |finding| &finding.aliases);
        product.statement(
            (&it.id, aliases),
            (&it.ecosystem, &it.project, &it.package, Some(&it.version)),
            Status::Affected(action),
        )
    });
    // A dry run lists what it would fix apart from what remains.
    let is_listed = |it: &Fixed| report.remaining.iter().any(|left| (&left.id, &left.package) == (&it.id, &it.package));
    let planned = report.would_fix.iter().filter(|it| !is_listed(it)).map(|it| {
        let status = Status::Affected("A fix is planned, and has not been shown to work".to_owned());
        product.statement((&it.id, &it.aliases), (&it.ecosystem, &it.project, &it.package, Some(&it.from)), status)
    });
    document(fixed.chain(remaining).chain(planned).chain(report.ignored.iter().map(|it| product.ignored(it))), now)
}

struct Product<'a> {
    name: String,
    commit: Option<&'a str>,
}

enum Status<'a> {
    Fixed,
    /// It is gone from the lockfile, and this committed file may still hold it.
    Unsettled(&'a str),
    /// With what to do.
    Affected(String),
    Justified(&'a Ignored),
}

impl<'a> Product<'a> {
    /// `folder` is the repository's, or that of its only project here.
    fn at(folder: &Path, projects: &[ProjectSummary], commit: Option<&'a str>) -> Self {
        let depth = match projects {
            [only] if folder.ends_with(&only.path) => only.path.split('/').count(),
            _ => 0,
        };
        let name = folder.ancestors().nth(depth).and_then(Path::file_name).unwrap_or_default();
        Self { name: name.to_string_lossy().into_owned(), commit }
    }

    fn ignored(&self, ignored: &Ignored) -> Value {
        let Ignored { id, aliases, ecosystem, project, package, version, reason, justification, .. } = ignored;
        let status = match justification {
            Some(_) => Status::Justified(ignored),
            None => Status::Affected(format!("It is ignored{}: {reason}", ignored.until())),
        };
        self.statement((id, aliases), (ecosystem, project, package, Some(version)), status)
    }

    fn statement(
        &self,
        (id, aliases): (&AdvisoryId, &[AdvisoryId]),
        (ecosystem, project, package, version): (&str, &str, &str, Option<&String>),
        status: Status,
    ) -> Value {
        let encoded = |part: &str| utf8_percent_encode(part, PURL_PART).to_string();
        let commit = self.commit.map(|commit| format!("@{commit}")).unwrap_or_default();
        let folder = if matches!(project, "" | ".") { String::new() } else { format!("#{}", encoded(project)) };
        let kind = Ecosystem::named(ecosystem).unwrap_or_default().purl_type();
        let purl =
            version.map(|version| json!({"@id": format!("pkg:{kind}/{}@{}", encoded(package), encoded(version))}));
        let product = format!("pkg:generic/{}{commit}{folder}", encoded(&self.name));

        let mut statement = match status {
            Status::Fixed => json!({"status": "fixed"}),
            Status::Unsettled(path) => {
                let notes = format!("It is gone from the lockfile, but {path} may still hold the old code");
                json!({"status": "under_investigation", "status_notes": notes})
            }
            Status::Affected(action) => json!({"status": "affected", "action_statement": action}),
            Status::Justified(Ignored { justification, reason, .. }) => {
                json!({"status": "not_affected", "justification": justification, "impact_statement": reason})
            }
        };
        statement["vulnerability"] = json!({"name": id, "aliases": aliases.iter().collect::<BTreeSet<_>>()});
        statement["products"] = json!([{"@id": product, "subcomponents": Vec::from_iter(purl)}]);
        statement
    }
}

fn document(statements: impl Iterator<Item = Value>, now: Timestamp) -> Option<String> {
    let distinct: BTreeMap<_, _> = statements.map(|it| (it.to_string(), it)).collect();
    let document = json!({
        "@context": "https://openvex.dev/ns/v0.2.0",
        "@id": format!("urn:codegenie:vex:{}", Digest::of(distinct.keys().chain([&now.to_string()]))),
        "author": "codegenie",
        "tooling": concat!("codegenie ", env!("CARGO_PKG_VERSION")),
        "timestamp": now,
        "version": 1,
        "statements": distinct.values().collect::<Vec<_>>(),
    });
    (!distinct.is_empty()).then(|| format!("{document:#}"))
}
