//! Moves the pins in requirements files, and then what has to follow them.
//!
//! pip has no command that edits such a file, and compiling one again would redo it for this machine's platform. So this
//! goes by the packages' metadata, and pip's install judges the result.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use codegenie_plan::{Edits, Pin};
use codegenie_ports::Relock;
use codegenie_types::{Files, PackageName, Result};
use futures::future::try_join_all;
use pep508_rs::{ExtraName, MarkerTree};

use super::runner::Runner;
use crate::index::Offer;
use crate::project::{Declaration, Requirements};
use crate::syntax::{Line, Requirement, RequirementsFile, from_python};

/// A real change takes one for each package that follows.
const MAX_STEPS: usize = 500;

/// The compilers leave these out, unless they are told otherwise.
const PACKAGING_TOOLS: [&str; 3] = ["pip", "setuptools", "distribute"];

/// For each package, what each pin of one file asks of it.
type Demands = BTreeMap<PackageName, Vec<(Pin, Requirement)>>;

struct Repin<'a> {
    runner: &'a Runner,
    offer: &'a Offer,
    all: Requirements,
    declarations: Vec<Declaration>,
    /// `None` for a release that does not say.
    requirements: HashMap<Pin, Option<Vec<Requirement>>>,
}

/// `files` have the ranges raised.
pub(super) async fn repin(runner: &Runner, mut files: Files, edits: &Edits, offer: &Offer) -> Result<Relock> {
    let sources = runner.read(&files)?;
    let old = sources.requirements;
    let mut work =
        Repin { runner, offer, all: old.clone(), declarations: sources.declarations, requirements: HashMap::new() };
    let mut before = Vec::new();
    for at in 0..old.files.len() {
        before.push(work.demands(at).await?);
    }
    for edit in edits.moves.values() {
        work.replace(&edit.from, &edit.pin()).await?;
    }
    for _ in 0..MAX_STEPS {
        match work.mend_one(&old, &before).await? {
            Err(why) => return Ok(Relock::Refused(why)),
            Ok(true) => {}
            Ok(false) => {
                let changed = work.all.files.iter().zip(&old.files).filter(|(new, old)| *new.text != *old.text);
                files.extend(changed.map(|(new, _)| (new.path.clone(), new.text.contents())));
                return Ok(Relock::Locked(files));
            }
        }
    }
    Ok(Relock::Refused(format!("its dependencies had not settled after {MAX_STEPS} steps")))
}

impl Repin<'_> {
    /// Whether there was anything left to mend, or why it cannot be.
    async fn mend_one(&mut self, old: &Requirements, before: &[Demands]) -> Result<Result<bool, String>> {
        for (at, before) in before.iter().enumerate() {
            let now = self.demands(at).await?;
            for (name, demands) in &now {
                // What was unmet before is none of this change's doing.
                let was_unmet = before.get(name).is_some_and(|it| !is_met(old, at, name, it));
                let is_left_to_pip = pinned(&self.all, at, name).is_empty() && !is_closed(old, at, before, name);
                if !was_unmet && !is_left_to_pip && !is_met(&self.all, at, name, demands) {
                    return Ok(self.provide(at, name, demands).await?.map(|()| true));
                }
            }
            if self.mend_comment(at, &old.files[at], before, &now)? {
                return Ok(Ok(true));
            }
        }
        Ok(Ok(false))
    }

    async fn demands(&mut self, at: usize) -> Result<Demands> {
        let file = &self.all.files[at];
        let pins: Vec<_> = file.pins().collect();
        let unknown = pins.iter().filter(|(pin, _)| !self.requirements.contains_key(pin));
        let known =
            try_join_all(unknown.map(async |(pin, _)| Ok((pin.clone(), self.runner.indexes.requirements(pin).await?))));
        let known: Result<Vec<_>> = known.await;
        self.requirements.extend(known?);

        let mut extras = BTreeMap::<_, BTreeSet<ExtraName>>::new();
        let declared = self.declarations.iter().map(|it| &it.requirement);
        for requirement in file.lines.iter().map(|line| &line.requirement).chain(declared) {
            extras.entry(requirement.name.clone()).or_default().extend(requirement.extras.clone());
        }
        // An extra may turn on another package's.
        loop {
            let (mut demands, mut more) = (Demands::new(), extras.clone());
            for (pin, line) in &pins {
                for requirement in self.requirements[pin].iter().flatten() {
                    if let Some(marker) = self.holds(file, requirement, &line.requirement.marker, &extras[&pin.name]) {
                        more.entry(requirement.name.clone()).or_default().extend(requirement.extras.clone());
                        let demand = (pin.clone(), Requirement { marker, ..requirement.clone() });
                        demands
                            .entry(requirement.name.clone())
                            .or_default()
                            .extend(Some(demand).filter(|it| it.1.name != pin.name));
                    }
                }
            }
            if std::mem::replace(&mut extras, more) == extras {
                demands.retain(|_, all| !all.is_empty());
                return Ok(demands);
            }
        }
    }

    /// The marker under which a package with these `extras`, pinned under the marker `parent`, needs this. `None` if it never
    /// does, on any platform that the file is for.
    fn holds(
        &self,
        file: &RequirementsFile,
        requirement: &Requirement,
        parent: &MarkerTree,
        extras: &BTreeSet<ExtraName>,
    ) -> Option<MarkerTree> {
        let extras: Vec<_> = extras.iter().cloned().collect();
        let is_marked = |line: &Line| line.requirement.name == requirement.name && !line.requirement.marker.is_true();
        if !is_for_every_platform(file) && parent.is_true() && !file.lines.iter().any(is_marked) {
            return self.runner.python.needs(requirement, &extras).then_some(MarkerTree::TRUE);
        }
        let mut marker = requirement.marker.clone().simplify_extras(&extras);
        marker.and(parent.clone());
        let supported = from_python(&self.runner.oldest_python);
        (marker.evaluate_extras(&extras) && !marker.is_disjoint(&supported)).then_some(marker)
    }

    /// Moves or adds a pin, so that it meets the `demands`.
    async fn provide(
        &mut self,
        at: usize,
        name: &PackageName,
        demands: &[(Pin, Requirement)],
    ) -> Result<Result<(), String>> {
        let pinned = pinned(&self.all, at, name).into_iter();
        let pinned = pinned
            .filter(|(_, marker)| demands.iter().any(|it| !marker.is_disjoint(&it.1.marker)))
            .map(|it| it.0)
            .max();
        let own =
            self.declarations.iter().map(|it| &it.requirement).filter(|it| it.name == *name && it.marker.is_true());
        let ranges: Vec<_> =
            demands.iter().map(|it| &it.1).chain(own).filter_map(|it| it.range.as_ref().ok()).collect();

        let (offer, page) = (self.offer.loosened(), self.runner.indexes.home(name).await?.map(|home| home.page));
        let fitting = page.iter().flat_map(|page| page.iter()).filter(|upload| {
            let runs =
                upload.requires_python().is_none_or(|it| it.lowest().as_ref() <= Some(&self.runner.oldest_python));
            let is_later = Some(&upload.pin) > pinned.as_ref();
            offer.shows(upload) && runs && is_later && ranges.iter().all(|range| range.admits(&upload.pin.version))
        });
        let mut fitting: Vec<_> = fitting.map(|upload| upload.pin.clone()).collect();
        if pinned.is_none() {
            fitting.reverse();
        }
        let Some(pin) = fitting.into_iter().min_by_key(|pin| offer.is_unforeseen(pin)) else {
            let words = demands
                .iter()
                .filter_map(|(parent, it)| Some(format!("{parent} requires {name}{}", it.range.as_ref().ok()?)));
            return Ok(Err(format!(
                "{}, and no release that may be taken fits",
                words.collect::<Vec<_>>().join(" and ")
            )));
        };

        if let Some(pinned) = pinned {
            return self.replace(&pinned, &pin).await.map(Ok);
        }
        let file = &self.all.files[at];
        let mut marker = MarkerTree::FALSE;
        for (_, demand) in demands {
            marker.or(demand.marker.clone());
        }
        let digests = if file.has_hashes() { self.runner.indexes.digests(&pin).await? } else { Vec::new() };
        self.all.files[at] = file.with_pin(&pin, marker.try_to_string(), &digests, &parents(Some(demands)))?;
        Ok(Ok(()))
    }

    /// In every file that pins it.
    async fn replace(&mut self, from: &Pin, to: &Pin) -> Result<()> {
        for file in &mut self.all.files {
            while let Some((_, line)) = { file.pins().find(|(pin, _)| pin == from && from != to) } {
                let digests = if line.hashes.is_empty() { Vec::new() } else { self.runner.indexes.digests(to).await? };
                *file = file.with_version(line, &to.version, &digests)?;
            }
        }
        Ok(())
    }

    /// Brings one `# via` up to date, or drops a pin that nothing needs any more. Whether there was one.
    fn mend_comment(&mut self, at: usize, old: &RequirementsFile, before: &Demands, now: &Demands) -> Result<bool> {
        let file = &self.all.files[at];
        let is_unknown =
            |name: &String| file.pins().any(|(pin, _)| pin.name.as_str() == name && self.requirements[&pin].is_none());
        for (pin, line) in file.pins().filter(|(_, line)| line.via_span.is_some()).collect::<Vec<_>>() {
            let [had, has] = [before, now].map(|demands| parents(demands.get(&pin.name).map(Vec::as_slice)));
            let is_gone = |name: &String| {
                [old, file].map(|it| it.pins().any(|(pin, _)| pin.name.as_str() == name)) == [true, false]
            };
            let is_lost =
                |name: &String| !has.contains(name) && (is_gone(name) || (had.contains(name) && !is_unknown(name)));
            let via: BTreeSet<_> =
                line.via.iter().filter(|it| !is_lost(it)).chain(has.difference(&had)).cloned().collect();
            if via != line.via {
                let is_needless = via.iter().all(|it| it.starts_with("-c "));
                self.all.files[at] = if is_needless { file.without(line)? } else { file.with_via(line, &via)? };
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// In the file at this place. One that is written by hand may be installed together with any other.
fn pinned(all: &Requirements, at: usize, name: &PackageName) -> Vec<(Pin, MarkerTree)> {
    let within = |file: &RequirementsFile| {
        let own = file.pins().filter(|(pin, _)| pin.name == *name);
        own.map(|(pin, line)| (pin, line.requirement.marker.clone())).collect::<Vec<_>>()
    };
    let own = within(&all.files[at]);
    if !own.is_empty() {
        return own;
    }
    let (included, is_by_hand) = (all.reached_from([all.files[at].path.clone()]), !all.files[at].is_compiled());
    all.files.iter().filter(|it| is_by_hand || included.contains(&it.path)).flat_map(within).collect()
}

fn is_met(all: &Requirements, at: usize, name: &PackageName, demands: &[(Pin, Requirement)]) -> bool {
    let pins = pinned(all, at, name);
    demands.iter().all(|(_, demand)| {
        let mut meant = pins.iter().filter(|(_, marker)| !marker.is_disjoint(&demand.marker));
        meant.any(|(pin, _)| demand.range.as_ref().map_or(true, |range| range.admits(&pin.version)))
    })
}

/// Whether the file pins all that its packages need, and so should pin this one too. A frozen environment does.
fn is_closed(old: &Requirements, at: usize, before: &Demands, name: &PackageName) -> bool {
    let is_left_out = |name: &PackageName| PACKAGING_TOOLS.contains(&name.as_str()) && !old.files[at].has_hashes();
    let is_frozen = || !before.is_empty() && before.keys().all(|it| is_left_out(it) || !pinned(old, at, it).is_empty());
    !is_left_out(name) && (old.files[at].is_compiled() || is_frozen())
}

fn parents(demands: Option<&[(Pin, Requirement)]>) -> BTreeSet<String> {
    demands.into_iter().flatten().map(|(parent, _)| parent.name.to_string()).collect()
}

/// uv says so at the top, and Poetry's export gives every pin a marker.
fn is_for_every_platform(file: &RequirementsFile) -> bool {
    ["--universal", "uv export"].iter().any(|words| file.header().contains(words))
        || file.lines.iter().all(|line| !line.requirement.marker.is_true())
}
