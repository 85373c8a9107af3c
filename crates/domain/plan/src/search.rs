//! Finds a set of changes that passes, when all of them together do not.
//!
//! It tries everything first. After a failure it halves the untried changes until one tips a passing set into a
//! failing one, which also finds changes that fail only together. That failure is repeated before the change is
//! blamed. Last, each culprit is offered back to the final set, in case something kept later was what it lacked,
//! and then all culprits but one, in case some pass only together.
//!
//! One culprit among n costs at most ⌈log2 n⌉ + 4 runs. The search assumes that the empty set passes.

/// A search over the changes `0..n`. Ask it for a [`probe`](Self::probe), test that, and [`record`](Self::record).
#[derive(Debug, Clone)]
pub struct Search {
    /// Passed together, in the last probe that passed.
    kept: Vec<usize>,
    pending: Vec<usize>,
    /// The kept changes and this many of the pending ones have failed together.
    failing: Option<usize>,
    /// Each culprit, and how many changes were kept when it last failed.
    dropped: Vec<(usize, usize)>,
    /// How many of the culprits have had their turn at being the one left out.
    left_out: usize,
}

/// What a result showed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ProbeResult {
    /// The set failed twice with this change, and passed without it.
    Blamed(usize),
    /// The same set failed and then passed.
    Flaky,
    /// These culprits pass after all: together, or with changes that were kept after them.
    Cleared(Vec<usize>),
}

impl Search {
    pub fn new(changes: usize) -> Self {
        Self { kept: Vec::new(), pending: (0..changes).collect(), failing: None, dropped: Vec::new(), left_out: 0 }
    }

    /// The next set to test, in ascending order. `None` when the search is over.
    pub fn probe(&self) -> Option<Vec<usize>> {
        let extra =
            if self.pending.is_empty() { self.second_chance()? } else { self.pending[..self.stride()].to_vec() };
        let mut probe = [self.kept.clone(), extra].concat();
        probe.sort_unstable();
        Some(probe)
    }

    /// Takes the result of the current [`probe`](Self::probe).
    pub fn record(&mut self, passed: bool) -> Option<ProbeResult> {
        if self.pending.is_empty() {
            let offered = self.second_chance()?;
            if passed {
                self.dropped.retain(|(culprit, _)| !offered.contains(culprit));
                self.kept.extend(&offered);
            } else if let Some(stale) = self.stale() {
                self.dropped[stale].1 = self.kept.len();
            } else {
                self.left_out += 1;
            }
            return passed.then_some(ProbeResult::Cleared(offered));
        }
        let stride = self.stride();
        let is_rerun = self.failing == Some(1);
        if passed {
            self.kept.extend(self.pending.drain(..stride));
            self.failing = self.failing.filter(|_| !is_rerun).map(|failing| failing - stride);
            is_rerun.then_some(ProbeResult::Flaky)
        } else if is_rerun {
            let culprit = self.pending.remove(0);
            self.dropped.push((culprit, self.kept.len()));
            self.failing = None;
            Some(ProbeResult::Blamed(culprit))
        } else {
            self.failing = Some(stride);
            None
        }
    }

    pub fn dropped_any(&self) -> bool {
        !self.dropped.is_empty()
    }

    /// How many pending changes the next probe takes.
    fn stride(&self) -> usize {
        self.failing.map_or(self.pending.len(), |failing| (failing / 2).max(1))
    }

    /// The culprits to offer back next.
    fn second_chance(&self) -> Option<Vec<usize>> {
        let mut culprits: Vec<_> = self.dropped.iter().map(|(culprit, _)| *culprit).collect();
        if let Some(stale) = self.stale() {
            return Some(vec![culprits[stale]]);
        }
        // With two, each has been tried alone. With many, it is unlikely that all but one are innocent.
        ((3..=6).contains(&culprits.len()) && self.left_out < culprits.len()).then(|| {
            culprits.remove(self.left_out);
            culprits
        })
    }

    /// The first culprit that has not been tried with all that is kept now.
    fn stale(&self) -> Option<usize> {
        self.dropped.iter().position(|(_, kept_then)| *kept_then < self.kept.len())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The final set, how many runs it took, and the lessons.
    fn search(changes: usize, mut passes: impl FnMut(&[usize]) -> bool) -> (Vec<usize>, u32, Vec<ProbeResult>) {
        let (mut search, mut best, mut runs, mut lessons) = (Search::new(changes), Vec::new(), 0, Vec::new());
        while let Some(probe) = search.probe() {
            let passed = passes(&probe);
            lessons.extend(search.record(passed));
            best = if passed { probe } else { best };
            runs += 1;
        }
        (best, runs, lessons)
    }

    #[test]
    fn a_set_that_passes_costs_one_run() {
        assert_eq!(search(16, |_| true), ((0..16).collect(), 1, vec![]));
    }

    #[test]
    fn one_culprit_costs_a_logarithm() {
        for changes in 1..=130_usize {
            for culprit in 0..changes {
                let (best, runs, lessons) = search(changes, |set| !set.contains(&culprit));
                assert_eq!((best.len(), lessons), (changes - 1, vec![ProbeResult::Blamed(culprit)]));
                assert!(runs <= changes.next_power_of_two().ilog2() + 4, "{runs} runs for {culprit} of {changes}");
            }
        }
    }

    #[test]
    fn a_pair_that_passes_only_together_survives_another_culprit() {
        let (best, ..) = search(4, |set| !set.contains(&1) && set.contains(&0) == set.contains(&2));
        assert_eq!(best, [0, 2, 3]);
    }

    #[test]
    fn a_single_flaky_failure_blames_nothing() {
        let mut first = true;
        let (best, _, lessons) = search(9, |_| !std::mem::take(&mut first));
        assert_eq!((best.len(), lessons), (9, vec![ProbeResult::Flaky]));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        /// Each fault is a group of changes that fail together, unless the set also has the one that mends them.
        #[test]
        fn the_result_passes_and_nothing_could_be_added(
            changes in 1..20_usize,
            faults in prop::collection::vec((prop::collection::vec(0..20_usize, 1..3), prop::option::of(0..20_usize)), 0..6),
        ) {
            let passes = |set: &[usize]| {
                faults.iter().all(|(group, mend)| !group.iter().all(|it| set.contains(it)) || mend.is_some_and(|it| set.contains(&it)))
            };
            let (best, _, lessons) = search(changes, passes);
            prop_assert!(passes(&best) && !lessons.contains(&ProbeResult::Flaky));
            for dropped in (0..changes).filter(|change| !best.contains(change)) {
                prop_assert!(!passes(&[&best[..], &[dropped]].concat()));
                prop_assert!(lessons.contains(&ProbeResult::Blamed(dropped)));
            }
        }

        #[test]
        fn it_ends_whatever_the_tests_say(changes in 0..12_usize, answers in prop::collection::vec(any::<bool>(), 200)) {
            let mut answers = answers.into_iter();
            search(changes, |_| answers.next().unwrap());
        }
    }
}
