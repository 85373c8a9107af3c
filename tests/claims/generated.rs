//! For generated projects, flags and managers: a scan of the branch has nothing that `fixed[]` lists, and nothing new.

use std::collections::BTreeSet;

use crate::dice::{Dice, for_seeds};
use crate::managers::rig::*;
use crate::world::*;

const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];
const OLD: [&str; 2] = ["1.0.0", "1.1.0"];
const NEW: [&str; 4] = ["1.0.1", "1.1.1", "1.2.0", "2.0.0"];
const OLD_RANGES: [&str; 5] = ["1.0.0", "~1.0.0", "^1.0.0", "1.1.0", "^1.1.0"];
const NEW_RANGES: [&str; 6] = ["~1.0.0", "^1.0.0", "^1.1.0", "^1.1.0", "^1.2.0", "^2.0.0"];
const AFFECTED: [&str; 6] = ["0..1.0.1", "0..1.2.0", "0..1.0.1 1.1.0..1.1.1", "1.1.0..1.2.0", "0..2.0.0", "1.0.1.."];
const FILTERS: [&[&str]; 4] = [&[], &["--omit-dev"], &["--omit-dev"], &["--min-severity", "high"]];

impl Dice {
    /// About half of the `names`, each with a range.
    fn dependencies(&mut self, names: &[&str], ranges: &[&str]) -> Value {
        let mut dependencies = json!({});
        for name in names {
            if self.pick(&[true, false]) {
                dependencies[name] = self.pick(ranges).into();
            }
        }
        dependencies
    }

    /// A package depends only on those after it.
    fn releases(&mut self, versions: &[&str], ranges: &[&str]) -> Vec<Package> {
        let all = (0..NAMES.len()).flat_map(|at| versions.iter().map(move |version| (at, version)));
        let release = |(at, version): (usize, &&str)| {
            let package = Package::from(&*format!("{}@{version}", NAMES[at]));
            package.with("dependencies", self.dependencies(&NAMES[at + 1..], ranges))
        };
        all.map(release).collect()
    }
}

/// Each row as its advisory and package.
fn findings(rows: &Value) -> BTreeSet<(String, String)> {
    column(rows, "id").into_iter().zip(column(rows, "package")).collect()
}

/// Returns whether a branch was written.
fn holds(world: &World, lock: impl Fn(&Package), seed: u64) -> bool {
    let mut dice = Dice::new(seed);
    world.registry.publish(dice.releases(&OLD, &OLD_RANGES));
    let root = app(&format!("a@{} b@{}", dice.pick(&OLD_RANGES), dice.pick(&OLD_RANGES)));
    lock(&root.with("devDependencies", dice.dependencies(&NAMES[2..], &OLD_RANGES)));
    world.registry.publish(dice.releases(&NEW, &NEW_RANGES));
    for number in 1..=6 {
        let mut record = advisory(number, dice.pick(&NAMES[1..]), dice.pick(&AFFECTED));
        record["database_specific"]["severity"] = dice.pick(&["LOW", "HIGH", "HIGH"]).into();
        world.advise(&record);
    }

    let filters = dice.pick(&FILTERS);
    let scan = |filters: &[&str]| world.json(&[&["scan"], filters].concat()).json["findings"].clone();
    let (before, all_before) = (scan(filters), scan(&[]));
    let first = column(&before, "id").into_iter().next().unwrap_or_else(|| CVE.to_owned());
    let one = ["--cve", &first, "--approval", "yolo"];
    let mode = dice.pick(&[&[][..], &[], &["--allow-major"], &one]);
    let ran = world.json(&[&["remediate"], filters, mode].concat());
    let context = format!("seed {seed}, {filters:?} {mode:?}: {}", ran.stdout);
    assert!(matches!(ran.code, Some(0 | 3)), "{context}");
    if !mode.contains(&"--cve") {
        let count = |rows: &Value| rows.as_array().unwrap().len();
        assert_eq!(count(&ran.json["fixed"]) + count(&ran.json["remaining"]), count(&before), "{context}");
    }
    let Some(branch) = ran.json["branch"].as_str() else { return false };

    world.repo.git(&["checkout", "--quiet", branch]);
    let after = findings(&scan(filters));
    assert!(after.is_disjoint(&findings(&ran.json["fixed"])), "{after:?} after {context}");
    assert!(after.is_subset(&findings(&before)), "{after:?} after {context}");
    assert!(findings(&scan(&[])).is_subset(&findings(&all_before)), "{context}");
    true
}

fn with_manager(manager: Manager, seeds: std::ops::Range<u64>) {
    for_seeds(seeds, |seed| {
        let project = Project::new(manager);
        holds(&project, |app| project.lock(app), seed)
    });
}

#[test]
fn npm() {
    for_seeds(0..8, |seed| {
        let world = World::new();
        holds(&world, |app| world.lock(app), seed)
    });
}

#[test]
fn pnpm() {
    with_manager(Pnpm12, 8..14);
}

#[test]
fn yarn() {
    with_manager(Yarn1, 14..20);
}

#[test]
fn berry() {
    with_manager(Yarn4, 20..23);
}
