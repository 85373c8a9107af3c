//! Seeded choices for generated projects. `CODEGENIE_SEEDS=100..200` tries other projects.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub(crate) struct Dice(TestRng);

impl Dice {
    pub(crate) fn new(seed: u64) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.next_u32() as usize % choices.len()]
    }

    pub(crate) fn one_in(&mut self, count: u32) -> bool {
        self.0.next_u32().is_multiple_of(count)
    }
}

/// `holds` says whether the seed's project got a branch.
pub(crate) fn for_seeds(usual: std::ops::Range<u64>, holds: impl Fn(u64) -> bool) {
    let asked = std::env::var("CODEGENIE_SEEDS").ok().map(|range| {
        let (first, end) = range.split_once("..").unwrap();
        first.parse().unwrap()..end.parse().unwrap()
    });
    let seeds = asked.unwrap_or(usual);
    let branches = seeds.clone().filter(|seed| holds(*seed)).count();
    assert!(2 * branches >= seeds.count(), "only {branches} projects got a branch, so little was shown");
}
