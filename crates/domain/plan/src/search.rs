//! Finds a set of changes that passes, when all of them together do not.
//!
//! It tries everything first. After a failure it adds the changes a few at a time, the least suspect first, and narrows a
//! failing set down until one change tips it. That also finds changes that fail only together. Each such change is then
//! offered back to the final set, and blamed if it fails again. Last come all culprits but one, in case some pass only
//! together.
//!
//! One culprit among n costs at most ⌈log2 n⌉ + 3 runs without a clue, and about twice that if all are suspect.
//! The search assumes that the empty set passes.

/// How likely a change is to be at fault. A set with [`EVEN_ODDS`] in all is as likely to fail as to pass.
pub type Suspicion = u32;

pub const EVEN_ODDS: Suspicion = 128;

/// What is known of a change before the search.
#[derive(Debug, Clone, Default)]
pub struct Background {
    /// The earlier changes without which it may have no effect.
    pub needs: Vec<usize>,
    /// Whether another version of it has been blamed. It is then tried alone, until others pass.
    pub has_failed_before: bool,
}

/// What a failure says about one of the changes in it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Clue {
    pub suspicion: Suspicion,
    /// Whether another version of it was blamed for this very failure, which has then been seen twice.
    pub is_a_repeat: bool,
}

/// A search over the changes `0..n`. Ask it for a [`probe`](Self::probe), test that, and [`record`](Self::record).
#[derive(Debug, Clone)]
pub struct Search {
    changes: Vec<Background>,
    /// By the last failure that each change was in.
    suspicion: Vec<Suspicion>,
    /// By the first, which had them all.
    first_suspicion: Option<Vec<Suspicion>>,
    /// Passed together, in the last probe that passed.
    kept: Vec<usize>,
    pending: Vec<usize>,
    /// The kept changes and this many of the pending ones have failed together.
    failing: Option<usize>,
    /// Less one for each failure. The more there are, the less the suspicion has been worth.
    passes: u32,
    dropped: Vec<Dropped>,
}

#[derive(Debug, Clone)]
struct Dropped {
    change: usize,
    /// How many changes were kept when it last failed.
    kept_then: usize,
    is_blamed: bool,
    /// Whether the other culprits have been tried without it.
    was_left_out: bool,
}

/// What a result showed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ProbeResult {
    /// A set that passes has failed twice with this change.
    Blamed(usize),
    /// The same set failed and then passed.
    Flaky,
    /// These culprits pass after all: together, or with changes that were kept after them.
    Cleared(Vec<usize>),
}

/// What is left to try once nothing is pending. Each names a place among the dropped changes.
#[derive(Clone, Copy)]
enum SecondChance {
    Alone(usize),
    AllBut(usize),
}

impl Search {
    pub fn new(changes: usize) -> Self {
        Self::of(vec![Background::default(); changes])
    }

    pub fn of(changes: Vec<Background>) -> Self {
        let suspicion = changes.iter().map(|it| if it.has_failed_before { EVEN_ODDS + 1 } else { 0 }).collect();
        let (pending, kept, dropped) = ((0..changes.len()).collect(), Vec::new(), Vec::new());
        let mut search =
            Self { changes, suspicion, first_suspicion: None, kept, pending, failing: None, passes: 0, dropped };
        search.sort_pending();
        search
    }

    /// The next set to test, in ascending order. `None` when the search is over.
    pub fn probe(&self) -> Option<Vec<usize>> {
        let extra = match self.pending[..] {
            [] => self.offered(self.second_chance()?),
            _ => self.pending[..self.stride()].to_vec(),
        };
        let mut probe = [self.kept.clone(), extra].concat();
        probe.sort_unstable();
        Some(probe)
    }

    /// Takes the result of the current [`probe`](Self::probe).
    pub fn record(&mut self, passed: bool) -> Option<ProbeResult> {
        self.record_with(passed, None)
    }

    /// The same for a failure that says something about each change.
    pub fn record_failure(&mut self, clues: &dyn Fn(usize) -> Clue) -> Option<ProbeResult> {
        self.record_with(false, Some(clues))
    }

    pub fn dropped_any(&self) -> bool {
        !self.dropped.is_empty()
    }

    fn record_with(&mut self, passed: bool, clues: Option<&dyn Fn(usize) -> Clue>) -> Option<ProbeResult> {
        if self.pending.is_empty() {
            return self.record_second_chance(passed);
        }
        let stride = self.stride();
        self.passes = if passed { self.passes + 1 } else { self.passes.saturating_sub(1) };
        if passed {
            self.kept.extend(self.pending.drain(..stride));
            self.failing = self.failing.map(|failing| failing - stride);
        } else {
            self.failing = Some(stride);
            for &change in self.pending[..stride].iter().filter(|it| !self.changes[**it].has_failed_before) {
                self.suspicion[change] = clues.map_or(self.suspicion[change], |clues| clues(change).suspicion);
            }
            self.first_suspicion.get_or_insert_with(|| self.suspicion.clone());
        }
        let blamed = if self.failing == Some(1) { self.drop_first(clues) } else { None };
        self.sort_pending();
        blamed
    }

    /// There are `clues` only if the last probe failed.
    fn drop_first(&mut self, clues: Option<&dyn Fn(usize) -> Clue>) -> Option<ProbeResult> {
        let change = self.pending.remove(0);
        let is_blamed = clues.is_some_and(|clues| clues(change).is_a_repeat);
        // The earlier version has had its second chance.
        let kept_then = if is_blamed { self.changes.len() } else { self.kept.len() };
        self.dropped.push(Dropped { change, kept_then, is_blamed, was_left_out: false });
        self.failing = None;
        is_blamed.then_some(ProbeResult::Blamed(change))
    }

    fn record_second_chance(&mut self, passed: bool) -> Option<ProbeResult> {
        let chance = self.second_chance()?;
        let offered = self.offered(chance);
        let result = match chance {
            SecondChance::Alone(place) => {
                let own = &mut self.dropped[place];
                let result = match (passed, own.is_blamed) {
                    (true, true) => Some(ProbeResult::Cleared(offered.clone())),
                    (true, false) => (own.kept_then == self.kept.len()).then_some(ProbeResult::Flaky),
                    (false, true) => None,
                    (false, false) => Some(ProbeResult::Blamed(own.change)),
                };
                (own.kept_then, own.is_blamed) = (self.kept.len(), true);
                result
            }
            SecondChance::AllBut(place) => {
                self.dropped[place].was_left_out = true;
                passed.then(|| ProbeResult::Cleared(offered.clone()))
            }
        };
        if passed {
            self.dropped.retain(|it| !offered.contains(&it.change));
            self.kept.extend(offered);
        }
        result
    }

    /// The least suspect first, among those that failed together or else among all. None comes before what it needs.
    fn sort_pending(&mut self) {
        let mut rank = self.suspicion.clone();
        for (change, Background { needs, .. }) in self.changes.iter().enumerate() {
            rank[change] = needs.iter().map(|needed| rank[*needed]).fold(rank[change], Ord::max);
        }
        let end = self.failing.unwrap_or(self.pending.len());
        self.pending[..end].sort_by_key(|change| (rank[*change], *change));
    }

    /// How many pending changes the next probe takes: as many as are likely to pass, and half of a failing set at most.
    fn stride(&self) -> usize {
        let within = |budget: Suspicion, of: &dyn Fn(&usize) -> Suspicion| {
            let sums = self.pending.iter().scan(0, |sum, change| {
                *sum += of(change);
                Some(*sum)
            });
            sums.take_while(|sum| *sum <= budget).count()
        };
        let likely = within(EVEN_ODDS << self.passes.saturating_sub(1).min(16), &|change| self.suspicion[*change]);
        let share = |change: &usize| self.suspicion[*change].max(1);
        let half = |failing: usize| within(self.pending[..failing].iter().map(share).sum::<Suspicion>() / 2, &share);
        self.failing.map_or(likely, half).min(likely).max(1)
    }

    fn second_chance(&self) -> Option<SecondChance> {
        let is_unsettled = |it: &Dropped| !it.is_blamed || it.kept_then < self.kept.len();
        if let Some(place) = self.dropped.iter().position(is_unsettled) {
            return Some(SecondChance::Alone(place));
        }
        // With two, each has been tried alone. With many, it is unlikely that all but one are innocent.
        let is_new = |it: &Dropped| !self.changes[it.change].has_failed_before;
        if !(3..=6).contains(&self.dropped.len()) || !self.dropped.iter().any(is_new) {
            return None;
        }
        // One that the failure of them all pointed to fails whichever others are there.
        let suspicion = |it: &Dropped| self.first_suspicion.as_ref().map(|all| all[it.change]);
        let highest = self.dropped.iter().map(suspicion).max()?;
        self.dropped.iter().position(|it| !it.was_left_out && suspicion(it) == highest).map(SecondChance::AllBut)
    }

    fn offered(&self, chance: SecondChance) -> Vec<usize> {
        let mut changes: Vec<_> = self.dropped.iter().map(|it| it.change).collect();
        match chance {
            SecondChance::Alone(place) => vec![changes[place]],
            SecondChance::AllBut(place) => {
                changes.remove(place);
                changes
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The final set, how many runs it took, and the lessons.
    fn search(changes: usize, passes: impl FnMut(&[usize]) -> bool) -> (Vec<usize>, u32, Vec<ProbeResult>) {
        with_clues(Search::new(changes), &|_| Clue::default(), passes)
    }

    fn suspect(suspicion: Suspicion) -> Clue {
        Clue { suspicion, is_a_repeat: false }
    }

    fn with_clues(
        mut search: Search,
        clues: &dyn Fn(usize) -> Clue,
        mut passes: impl FnMut(&[usize]) -> bool,
    ) -> (Vec<usize>, u32, Vec<ProbeResult>) {
        let (mut best, mut runs, mut lessons) = (Vec::new(), 0, Vec::new());
        while let Some(probe) = search.probe() {
            let passed = passes(&probe);
            lessons.extend(if passed { search.record(true) } else { search.record_failure(clues) });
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
                assert!(runs <= changes.next_power_of_two().ilog2() + 3, "{runs} runs for {culprit} of {changes}");
            }
        }
    }

    #[test]
    fn a_good_clue_spares_the_halving() {
        let clues = |change| suspect(if change == 17 { EVEN_ODDS } else { 1 });
        let (best, runs, lessons) = with_clues(Search::new(60), &clues, |set| !set.contains(&17));
        assert_eq!((best.len(), runs, lessons), (59, 3, vec![ProbeResult::Blamed(17)]));
    }

    #[test]
    fn a_suspect_is_not_blamed_for_what_it_only_made_way_for() {
        let changes = vec![Background::default(), Background { needs: vec![0], ..Background::default() }];
        let clues = |change| suspect(if change == 0 { EVEN_ODDS } else { 1 });
        let (best, _, lessons) = with_clues(Search::of(changes), &clues, |set| set.len() < 2);
        assert_eq!((best, lessons), (vec![0], vec![ProbeResult::Blamed(1)]));
    }

    #[test]
    fn suspecting_them_all_about_doubles_the_cost() {
        for changes in [2, 5, 16, 100_usize] {
            for culprit in 0..changes {
                let (_, runs, _) =
                    with_clues(Search::new(changes), &|_| suspect(EVEN_ODDS), |set| !set.contains(&culprit));
                assert!(
                    runs <= 2 * (changes.next_power_of_two().ilog2() + 5),
                    "{runs} runs for {culprit} of {changes}"
                );
            }
        }
    }

    #[test]
    fn another_version_of_a_culprit_costs_one_run_if_it_fails_in_the_same_way() {
        let changes = vec![Background { has_failed_before: true, ..Background::default() }; 3];
        let clues = |change| Clue { suspicion: 1, is_a_repeat: change != 1 };
        let (_, runs, lessons) = with_clues(Search::of(changes), &clues, |_| false);
        assert_eq!((runs, lessons), (4, [0, 2, 1].map(ProbeResult::Blamed).to_vec()));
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
            clues in prop::collection::vec(prop::sample::select(vec![0, 1, 4, 32, 128]), 20),
        ) {
            let passes = |set: &[usize]| {
                faults.iter().all(|(group, mend)| !group.iter().all(|it| set.contains(it)) || mend.is_some_and(|it| set.contains(&it)))
            };
            let (best, _, lessons) = with_clues(Search::new(changes), &|change| suspect(clues[change]), passes);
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
