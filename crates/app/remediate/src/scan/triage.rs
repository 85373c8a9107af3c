//! Which findings count. `scan` and `remediate` share it, so that they always agree. No filter or ignore hides malware.

use std::collections::{BTreeMap, BTreeSet};

use codegenie_ledger::Request;
use codegenie_plan::{Accepted, Graph, Scan, VulnerableCopy};
use codegenie_ports::OwnPackage;
use codegenie_types::{AdvisoryId, Ecosystem, Ignored, Justification, PackageName, Severity};
use jiff::Timestamp;
use jiff::tz::Offset;

use super::project_config::Ignore;
use crate::options::{Filters, Options};

pub(crate) struct Triage {
    pub wanted: Scan,
    pub ignored: Vec<Ignored>,
    /// How many findings the filters left out.
    pub filtered: usize,
    pub notes: Vec<String>,
}

/// What is set aside.
#[derive(Default)]
pub(crate) struct Exemptions {
    /// The repository's.
    pub ignores: Vec<Ignore>,
    /// The user's own packages among those with the name of malware, each with its registry's host.
    pub own: BTreeMap<PackageName, String>,
}

/// What is asked about.
#[derive(Clone)]
pub struct Scope {
    /// Empty for every finding.
    pub requested: Vec<AdvisoryId>,
    pub accepted: Accepted,
    pub filters: Filters,
    pub own_packages: Vec<OwnPackage>,
    pub now: Timestamp,
}

impl Scope {
    pub(crate) fn of(request: &Request, options: &Options) -> Self {
        Self::at(request.now, request.requested.clone(), options)
    }

    pub fn at(now: Timestamp, requested: Vec<AdvisoryId>, options: &Options) -> Self {
        let accepted = Accepted::Named(options.accept.clone());
        Self { requested, accepted, filters: options.filters, own_packages: options.own_packages.clone(), now }
    }

    /// An advisory that the user names is wanted, whatever the ignores say.
    pub(crate) fn triage(&self, scan: &Scan, graph: &Graph, exemptions: &Exemptions) -> Triage {
        if self.requested.is_empty() {
            return triage(scan, graph, self.filters, exemptions, self.now);
        }
        let named = scan.filter(|it| self.requested.iter().any(|id| it.advisory.is_known_as(id)));
        triage(&named, graph, self.filters, &Exemptions { ignores: Vec::new(), own: exemptions.own.clone() }, self.now)
    }

    /// What a scan with the same filters lists, whichever advisories were named.
    pub(crate) fn listed(&self, scan: &Scan, graph: &Graph, exemptions: &Exemptions) -> Scan {
        triage(scan, graph, self.filters, exemptions, self.now).wanted
    }
}

fn triage(scan: &Scan, graph: &Graph, filters: Filters, exemptions: &Exemptions, now: Timestamp) -> Triage {
    let Exemptions { ignores, own } = exemptions;
    let today = Offset::UTC.to_datetime(now).date();
    let mut wanted = Vec::new();
    let mut ignored = Vec::new();
    let mut filtered = 0;
    let mut notes = BTreeSet::new();
    for copies in scan.by_finding() {
        let VulnerableCopy { advisory, pin, .. } = copies[0];
        let is_minor = advisory.severity != Severity::Unknown && Some(advisory.severity) < filters.min_severity;
        if !advisory.malware && (is_minor || (filters.omit_dev && copies.iter().all(|copy| graph.is_dev(copy.node)))) {
            filtered += 1;
            continue;
        }
        let set_aside = |reason, expires, justification| {
            let mut ignored =
                Ignored::new(advisory.id.clone(), pin.name.to_string(), pin.version.to_string(), reason, expires);
            (ignored.aliases, ignored.justification) = (advisory.aliases.clone(), justification);
            ignored
        };
        if let Some(host) = own.get(&pin.name).filter(|_| advisory.malware) {
            ignored.push(set_aside(
                format!("it is your own package, from {host}"),
                String::new(),
                Some(Justification::ComponentNotPresent),
            ));
            continue;
        }
        let lapse = |ignore: &Ignore| match advisory.first_fixed(&pin.name, &pin.version) {
            _ if advisory.malware => Some("malware cannot be ignored".to_owned()),
            _ if let Some(day) = ignore.expires.filter(|day| *day < today) => Some(format!("it expired on {day}")),
            Some(fixed) if !ignore.despite_fix => {
                Some(format!("{} {fixed} fixes it (`despite_fix: true` keeps it ignored)", pin.name))
            }
            _ => None,
        };
        let matching = ignores.iter().filter(|ignore| covers(ignore, copies[0]));
        if let Some(ignore) = matching.clone().find(|ignore| lapse(ignore).is_none()) {
            let expires = ignore.expires.map(|day| day.to_string()).unwrap_or_default();
            ignored.push(set_aside(ignore.reason.clone(), expires, ignore.justification));
        } else {
            notes.extend(
                matching.filter_map(|it| Some(format!("the ignore of {} no longer holds: {}", it.id, lapse(it)?))),
            );
            wanted.extend(copies.into_iter().cloned());
        }
    }
    Triage { wanted: wanted.into_iter().collect(), ignored, filtered, notes: notes.into_iter().collect() }
}

pub(super) fn covers(ignore: &Ignore, copy: &VulnerableCopy) -> bool {
    // No advisory is about two packages whose names only the laxest registry takes for the same.
    let [named, own] = [ignore.package.as_ref(), Some(&copy.pin.name)].map(|it| Some(Ecosystem::PyPi.canonical(it?)));
    copy.advisory.is_known_as(&ignore.id) && (named.is_none() || named == own)
}
