//! Reads the [OSV schema](https://ossf.github.io/osv-schema/), leniently: a new value in a field that codegenie does
//! not use never costs a record.

use std::collections::BTreeSet;

use codegenie_types::{AdvisoryId, Ecosystem, Severity, Version, text};
use jiff::Timestamp;
use serde::Deserialize;

use crate::{Advisory, Affected, Interval, UpperBound};

const MALWARE_CWE: &str = "CWE-506";

/// Why a record was skipped.
#[derive(Debug, thiserror::Error)]
pub enum BadRecord {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("{0:?} is not a version")]
    Bound(String),
}

/// A record as a database publishes it, which may be about several ecosystems.
#[derive(Deserialize)]
pub struct OsvRecord {
    id: AdvisoryId,
    modified: Timestamp,
    withdrawn: Option<String>,
    aliases: Option<Vec<String>>,
    summary: Option<String>,
    details: Option<String>,
    severity: Option<Vec<Score>>,
    affected: Option<Vec<Entry>>,
    #[serde(default)]
    database_specific: serde_json::Value,
}

#[derive(Deserialize)]
struct Score {
    score: String,
}

#[derive(Deserialize)]
struct Entry {
    package: Option<Package>,
    ranges: Option<Vec<Range>>,
    versions: Option<Vec<String>>,
    #[serde(default)]
    database_specific: serde_json::Value,
}

#[derive(Deserialize)]
struct Package {
    ecosystem: String,
    name: String,
}

#[derive(Deserialize)]
struct Range {
    r#type: String,
    events: Vec<RangeEvent>,
}

#[derive(Deserialize)]
struct RangeEvent {
    introduced: Option<String>,
    fixed: Option<String>,
    last_affected: Option<String>,
    limit: Option<String>,
}

impl OsvRecord {
    pub fn parse(json: &str) -> Result<Self, BadRecord> {
        Ok(serde_json::from_str(json.trim_start_matches('\u{feff}'))?)
    }

    /// Those that it names a package of. `None` stands for any that codegenie does not serve.
    pub fn ecosystems(&self) -> BTreeSet<Option<Ecosystem>> {
        self.affected.iter().flatten().filter_map(Entry::ecosystem).map(Ecosystem::named).collect()
    }

    /// What it says of one ecosystem.
    pub fn advisory(&self, ecosystem: Ecosystem) -> Result<Advisory, BadRecord> {
        let cwes = self.database_specific["cwe_ids"].as_array();
        let categories = self.affected.iter().flatten().filter_map(|it| it.database_specific["categories"].as_array());
        let malware = self.id.as_str().starts_with("MAL-")
            || cwes.is_some_and(|ids| ids.iter().any(|id| id == MALWARE_CWE))
            || categories.flatten().any(|category| category == "malicious");
        let title = self.summary.as_deref().or(self.details.as_deref()).unwrap_or_default();
        let title = title.trim().lines().next().unwrap_or_default();
        let entries =
            || self.affected.iter().flatten().filter(|it| it.ecosystem().and_then(Ecosystem::named) == Some(ecosystem));
        let words: Option<Vec<_>> = entries().map(|it| it.database_specific["informational"].as_str()).collect();
        Ok(Advisory {
            id: self.id.clone(),
            aliases: self.aliases.iter().flatten().filter_map(|alias| alias.parse().ok()).collect(),
            summary: text::one_line(&title[..title.floor_char_boundary(200)]),
            severity: if malware { Severity::Critical } else { severity(self) },
            malware,
            modified: self.modified,
            withdrawn: self.withdrawn.is_some(),
            affected: entries().filter_map(|it| affected(it, ecosystem).transpose()).collect::<Result<_, _>>()?,
            informational: words.and_then(|mut all| all.pop()).filter(|_| !malware).map(text::one_line),
        })
    }
}

impl Entry {
    fn ecosystem(&self) -> Option<&str> {
        Some(&self.package.as_ref()?.ecosystem)
    }
}

/// The database's own rating, which is what its web pages show; else the highest CVSS vector.
fn severity(record: &OsvRecord) -> Severity {
    let named = |word: &str| word.parse::<Severity>().ok();
    let vectors = record.severity.iter().flatten().filter_map(|entry| entry.score.parse::<cvss::Cvss>().ok());
    let rated = record.database_specific["severity"].as_str().and_then(named);
    rated.or_else(|| vectors.filter_map(|vector| named(vector.severity().as_str())).max()).unwrap_or(Severity::Unknown)
}

type Reader = fn(&str) -> Result<Version, BadRecord>;

fn affected(entry: &Entry, ecosystem: Ecosystem) -> Result<Option<Affected>, BadRecord> {
    let (bound, listed): (Reader, Reader) =
        if ecosystem == Ecosystem::PyPi { (python_bound, python) } else { (semantic, semantic) };
    // A name that no registry could serve is in no lockfile either.
    let Some(package) = entry.package.as_ref().and_then(|package| package.name.parse().ok()) else { return Ok(None) };
    let mut intervals = Vec::new();
    for range in entry.ranges.iter().flatten().filter(|range| range.r#type != "GIT") {
        intervals.extend(intervals_of(&range.events, bound)?);
    }
    let listed = entry.versions.iter().flatten().filter_map(|version| listed(version).ok());
    let versions = listed.filter(|version| !intervals.iter().any(|interval| interval.contains(version))).collect();
    Ok(Some(Affected { package, intervals, versions }))
}

/// Pairs each `introduced` with the nearest end above it, whatever order the events come in.
fn intervals_of(events: &[RangeEvent], bound: Reader) -> Result<Vec<Interval>, BadRecord> {
    let bounds = |field: fn(&RangeEvent) -> &Option<String>| {
        let texts = events.iter().filter_map(|event| field(event).as_deref()).filter(|text| *text != "*");
        texts.map(bound).collect::<Result<Vec<_>, _>>()
    };
    let (fixed, last) = (bounds(|event| &event.fixed)?, bounds(|event| &event.last_affected)?);
    let unlimited = events.iter().any(|event| event.limit.as_deref() == Some("*"));
    let limit = bounds(|event| &event.limit)?.into_iter().max().filter(|_| !unlimited);

    let starts = events.iter().filter_map(|event| event.introduced.as_deref());
    starts
        .map(|start| {
            let introduced = if start == "0" { None } else { Some(bound(start)?) };
            let start = introduced.as_ref();
            let ends = (fixed.iter().filter(|end| Some(*end) > start).map(|end| (end, UpperBound::Fixed(end.clone()))))
                .chain(limit.iter().map(|end| (end, UpperBound::Limit(end.clone()))))
                .chain(
                    last.iter()
                        .filter(|end| Some(*end) >= start)
                        .map(|end| (end, UpperBound::LastAffected(end.clone()))),
                );
            let end = ends.min_by_key(|(version, _)| *version).map(|(_, end)| end);
            Ok(Interval { introduced, end })
        })
        .collect()
}

/// A version, completing the short forms (`1.90`) that a few records use.
fn semantic(text: &str) -> Result<Version, BadRecord> {
    let (core, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let padding = ".0".repeat(2_usize.saturating_sub(core.matches('.').count()));
    format!("{core}{padding}{suffix}").parse().map_err(|_| BadRecord::Bound(text.to_owned()))
}

fn python(text: &str) -> Result<Version, BadRecord> {
    Version::python(text).map_err(|_| BadRecord::Bound(text.to_owned()))
}

/// A few bounds are older than PEP 440, or a distribution's, such as `0.9-stable`. Their dotted numbers count.
fn python_bound(text: &str) -> Result<Version, BadRecord> {
    let numbers = text.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default();
    python(text).or_else(|bad| python(numbers.trim_end_matches('.')).map_err(|_| bad))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::Resolution;

    fn read(extra: &Value) -> Result<Advisory, BadRecord> {
        let mut record = json!({"id": "GHSA-aaaa-bbbb-cccc", "modified": "2024-01-01T00:00:00Z"});
        record.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        OsvRecord::parse(&record.to_string())?.advisory(Ecosystem::Npm)
    }

    fn entry(events: &Value) -> Value {
        json!({"package": {"ecosystem": "npm", "name": "a"}, "ranges": [{"type": "ECOSYSTEM", "events": events}]})
    }

    #[track_caller]
    fn check(events: &Value, affected: &[&str], clear: &[&str]) {
        let advisory = read(&json!({"affected": [entry(events)]})).unwrap();
        let affects = |version: &&str| advisory.affects(&"a".parse().unwrap(), &version.parse().unwrap());
        assert!(affected.iter().all(affects), "{advisory:?}");
        assert!(!clear.iter().any(affects), "{advisory:?}");
    }

    #[test]
    fn bounds_include_and_exclude_as_osv_says() {
        check(&json!([{"introduced": "0"}, {"fixed": "1.2.0"}]), &["0.0.0-0", "1.1.9", "1.2.0-rc.1"], &["1.2.0"]);
        check(&json!([{"introduced": "1.0.0"}, {"last_affected": "1.2.0"}]), &["1.0.0", "1.2.0"], &["0.9.0", "1.2.1"]);
        check(&json!([{"introduced": "1.0.0"}, {"last_affected": "1.0.0"}]), &["1.0.0"], &["1.0.1"]);
        check(&json!([{"introduced": "0"}, {"limit": "2.0.0"}]), &["1.9.0"], &["2.0.0"]);
        check(&json!([{"introduced": "3.0.0"}]), &["99.0.0"], &["3.0.0-beta"]);
        check(&json!([{"introduced": "0"}, {"fixed": "1.90"}]), &["1.89.0"], &["1.90.0"]);
    }

    #[test]
    fn pythons_versions_go_by_pep_440_and_an_odd_one_costs_no_record() {
        let events =
            json!([{"introduced": "0"}, {"fixed": "0.9-stable"}, {"introduced": "2a0"}, {"fixed": "2.6.11-1"}]);
        let commits = json!({"type": "GIT", "events": [{"introduced": "0"}, {"fixed": "88ad1313e577"}]});
        let record = json!({"id": "PYSEC-2099-1", "modified": "2024-01-01T00:00:00Z", "affected": [{
            "package": {"ecosystem": "PyPI", "name": "a"},
            "ranges": [commits, {"type": "ECOSYSTEM", "events": events}],
            "versions": ["1.1-bulbasaur", "3.0"],
        }]});
        let advisory = OsvRecord::parse(&record.to_string()).unwrap().advisory(Ecosystem::PyPi).unwrap();
        let affects = |version: &str| advisory.affects(&"a".parse().unwrap(), &Version::python(version).unwrap());
        assert_eq!(["0.8", "2.0b1", "2.6.11", "3.0.0"].map(affects), [true; 4]);
        assert_eq!(["0.9", "1.1", "2.dev1", "2.6.11.post1"].map(affects), [false; 4]);
    }

    #[test]
    fn events_may_come_in_any_order() {
        let events = json!([{"fixed": "2.1.0"}, {"introduced": "2.0.0"}, {"fixed": "1.1.0"}, {"introduced": "0"}]);
        check(&events, &["1.0.0", "2.0.5"], &["1.1.0", "1.9.0", "2.1.0"]);
    }

    #[test]
    fn only_this_ecosystem_counts_and_a_version_list_is_enough() {
        let advisory = read(&json!({"affected": [
            {"package": {"ecosystem": "RubyGems", "name": "a"}, "versions": ["1.0.0"]},
            {"package": {"ecosystem": "npm", "name": "a"}, "versions": ["2.0.0"], "ranges": null},
        ]}))
        .unwrap();
        let affects = |version: &str| advisory.affects(&"a".parse().unwrap(), &version.parse().unwrap());
        assert_eq!((affects("1.0.0"), affects("2.0.0")), (false, true));
    }

    #[test]
    fn the_first_fix_is_clear_of_every_entry() {
        let entries = [
            entry(&json!([{"introduced": "0"}, {"fixed": "1.1.0"}])),
            entry(&json!([{"introduced": "1.1.0"}, {"fixed": "1.3.0"}])),
        ];
        let advisory = read(&json!({"affected": entries})).unwrap();
        let fixed = advisory.first_fixed(&"a".parse().unwrap(), &"1.0.0".parse().unwrap());
        assert_eq!(fixed.unwrap().to_string(), "1.3.0");
    }

    #[test]
    fn a_withdrawn_record_matches_nothing() {
        let affected = [entry(&json!([{"introduced": "0"}]))];
        let advisory = read(&json!({"withdrawn": "2024-02-01T00:00:00Z", "affected": affected})).unwrap();
        assert!(!advisory.affects(&"a".parse().unwrap(), &"1.0.0".parse().unwrap()));
        assert_eq!(Resolution::of(vec![advisory]), Resolution::Withdrawn);
        assert_eq!(Resolution::of(vec![]), Resolution::Unknown);
    }

    #[test]
    fn severity_falls_back_on_the_vector() {
        let vector = json!([{"type": "CVSS_V3", "score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H"}]);
        let of = |extra| read(&extra).unwrap().severity;
        assert_eq!(of(json!({"severity": vector})), Severity::High);
        assert_eq!(of(json!({"severity": vector, "database_specific": {"severity": "MODERATE"}})), Severity::Moderate);
        assert_eq!(of(json!({"id": "MAL-2025-1"})), Severity::Critical);
        assert_eq!(of(json!({})), Severity::Unknown);
    }

    #[test]
    fn a_bound_that_is_no_version_spoils_the_record() {
        let bad = read(&json!({"affected": [entry(&json!([{"introduced": "0"}, {"fixed": "soon"}]))]}));
        assert_eq!(bad.unwrap_err().to_string(), r#""soon" is not a version"#);
    }
}
