//! One flaw with two records: that of the ecosystem's own database, and GitHub's.

use codegenie_types::{PackageName, Severity};

use crate::{Advisory, Affected, Interval, UpperBound};

/// The `records` on one package, with each of GitHub's folded into those that tell of the same flaw.
pub fn without_twins(package: &PackageName, records: Vec<Advisory>) -> Vec<Advisory> {
    let (mut githubs, mut own): (Vec<_>, Vec<_>) =
        records.into_iter().partition(|it| it.id.as_str().starts_with("GHSA-"));
    let are_twins = |own: &Advisory, github: &Advisory| {
        let share_a_cve = !own.is_curated() && own.aliases.iter().any(|id| github.is_known_as(id));
        own.is_known_as(&github.id) || github.is_known_as(&own.id) || share_a_cve
    };
    let twins: Vec<_> = githubs.extract_if(.., |it| own.iter().any(|record| are_twins(record, it))).collect();
    for record in &mut own {
        for twin in twins.iter().filter(|twin| are_twins(record, twin)).collect::<Vec<_>>() {
            record.take_in(twin, package);
        }
    }
    own.extend(githubs);
    own.sort_by(|a, b| a.id.cmp(&b.id));
    own
}

impl Advisory {
    /// Rust's records are written by hand, and learn of backports. Most of Python's are made from a CVE, and have no title.
    fn is_curated(&self) -> bool {
        !self.id.as_str().starts_with("PYSEC-")
    }

    /// A version is affected if either says so. From a curated record's first fix on, its word is the last.
    fn take_in(&mut self, twin: &Self, package: &PackageName) {
        for id in [&twin.id].into_iter().chain(&twin.aliases) {
            if !self.is_known_as(id) {
                self.aliases.push(id.clone());
            }
        }
        if twin.severity != Severity::Unknown {
            self.severity = if self.malware { self.severity } else { twin.severity };
        }
        if self.summary.is_empty() || !(self.is_curated() || twin.summary.is_empty()) {
            self.summary.clone_from(&twin.summary);
        }
        self.malware |= twin.malware;
        self.informational.take_if(|_| twin.malware);

        let first_fix = self.entries(package).flat_map(Affected::fixes).min().filter(|_| self.is_curated()).cloned();
        for mut entry in twin.entries(package).cloned() {
            if let Some(fix) = &first_fix {
                entry.versions.retain(|version| version < fix);
                entry.intervals.retain(|it| it.introduced.as_ref() < Some(fix));
                for Interval { end, .. } in entry.intervals.iter_mut().filter(|it| it.contains(fix)) {
                    *end = Some(UpperBound::Limit(fix.clone()));
                }
            }
            self.affected.push(entry);
        }
    }
}

#[cfg(test)]
mod tests {
    use codegenie_types::Ecosystem;
    use serde_json::{Value, json};

    use super::*;
    use crate::OsvRecord;

    fn record(id: &str, aliases: &[&str], events: &Value) -> Advisory {
        let entry = json!({"package": {"ecosystem": "crates.io", "name": "a"}, "ranges": [{"type": "SEMVER", "events": events}]});
        let record = json!({"id": id, "aliases": aliases, "modified": "2024-01-01T00:00:00Z", "affected": [entry]});
        OsvRecord::parse(&record.to_string()).unwrap().advisory(Ecosystem::Cargo).unwrap()
    }

    #[test]
    fn a_twin_adds_its_ids_and_older_versions_and_cannot_undo_a_backport() {
        let backported =
            json!([{"introduced": "0.5.0"}, {"fixed": "0.10.4"}, {"introduced": "0.11.0"}, {"fixed": "1.0.0"}]);
        let whole = json!([{"introduced": "0"}, {"fixed": "1.0.0"}]);
        let package = "a".parse().unwrap();
        let records = vec![
            record("GHSA-aaaa", &["CVE-2099-1", "RUSTSEC-2099-1"], &whole),
            record("GHSA-bbbb", &[], &whole),
            record("RUSTSEC-2099-1", &[], &backported),
        ];
        let [alone, merged] = &without_twins(&package, records)[..] else { panic!() };
        assert_eq!((alone.id.as_str(), merged.id.as_str()), ("GHSA-bbbb", "RUSTSEC-2099-1"));
        assert_eq!(json!(merged.aliases), json!(["GHSA-aaaa", "CVE-2099-1"]));
        let affects = |version: &str| merged.affects(&package, &version.parse().unwrap());
        assert_eq!(["0.1.0", "0.10.3", "0.10.4", "0.11.0", "1.0.0"].map(affects), [true, true, false, true, false]);
    }

    #[test]
    fn a_python_record_is_a_twin_by_its_cve_too_and_has_no_last_word() {
        let package = "a".parse().unwrap();
        let mut records = vec![
            record("GHSA-aaaa", &["CVE-2099-1"], &json!([{"introduced": "0"}, {"fixed": "3.0.0"}])),
            record("PYSEC-2099-1", &["CVE-2099-1"], &json!([{"introduced": "0"}, {"fixed": "2.0.0"}])),
        ];
        (records[0].summary, records[1].summary) = ("A title".into(), "The first line of the details".into());
        let [merged] = &without_twins(&package, records)[..] else { panic!() };
        assert!(merged.affects(&package, &"2.5.0".parse().unwrap()) && merged.summary == "A title");
    }
}
