//! A constant table of which stage follows which. It routes, and runs nothing.

use std::fmt::Display;

/// A workflow over the caller's own stage ids `S`, outcomes `O` and retry policies `P`.
pub struct Workflow<S: 'static, O: 'static, P: 'static> {
    pub start: S,
    pub edges: &'static [Edge<S, O>],
    pub bindings: &'static [Binding<S, O, P>],
}

/// From a stage, on an outcome, to a stage.
pub struct Edge<S, O>(pub S, pub O, pub S);

/// Says what ends a cycle.
pub struct Binding<S: 'static, O: 'static, P> {
    /// Each stage on the cycle, with the outcome by which it is left, starting anywhere. Another edge between the same
    /// stages makes another cycle, which needs a binding of its own.
    pub signature: &'static [(S, O)],
    pub policy: P,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the workflow has no edge from {stage} for the outcome {outcome}")]
pub struct NoMatch<S: Display, O: Display> {
    pub stage: S,
    pub outcome: O,
}

impl<S: Copy + Ord + Display, O: Copy + Eq + Display, P> Workflow<S, O, P> {
    pub fn next(&self, stage: S, outcome: O) -> Result<S, NoMatch<S, O>> {
        let edge = self.edges.iter().find(|Edge(from, on, _)| (*from, *on) == (stage, outcome));
        edge.map(|Edge(.., to)| *to).ok_or(NoMatch { stage, outcome })
    }

    /// The signature of each cycle that has no binding.
    pub fn unbound_cycles(&self) -> Vec<Vec<(S, O)>> {
        let is_rotation = |a: &[(S, O)], b: &[(S, O)]| (0..a.len()).any(|by| [&a[by..], &a[..by]].concat() == b);
        let mut cycles = self.cycles();
        cycles.retain(|cycle| !self.bindings.iter().any(|binding| is_rotation(binding.signature, cycle)));
        cycles
    }

    /// Every cycle that passes no stage twice, from its lowest stage.
    pub fn cycles(&self) -> Vec<Vec<(S, O)>> {
        let mut paths: Vec<_> = self.edges.iter().map(|&Edge(from, on, to)| (vec![(from, on)], to)).collect();
        let mut cycles = Vec::new();
        while let Some((path, end)) = paths.pop() {
            if end == path[0].0 {
                cycles.push(path);
            } else if end > path[0].0 && path.iter().all(|(stage, _)| *stage != end) {
                let onward = self.edges.iter().filter(|Edge(from, ..)| *from == end);
                paths.extend(onward.map(|&Edge(from, on, to)| ([&path[..], &[(from, on)]].concat(), to)));
            }
        }
        cycles
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOOPS: Workflow<char, &str, ()> = Workflow {
        start: 'a',
        edges: &[
            Edge('a', "go", 'b'),
            Edge('b', "retry", 'a'),
            Edge('b', "repair", 'a'),
            Edge('b', "done", 'c'),
            Edge('c', "poll", 'c'),
        ],
        bindings: &[Binding { signature: &[('b', "retry"), ('a', "go")], policy: () }],
    };

    #[test]
    fn an_outcome_without_an_edge_is_a_typed_failure() {
        assert_eq!(LOOPS.next(LOOPS.start, "go"), Ok('b'));
        assert_eq!(LOOPS.next('a', "done"), Err(NoMatch { stage: 'a', outcome: "done" }));
    }

    #[test]
    fn a_binding_covers_its_own_edges_and_not_just_its_stages() {
        assert_eq!(LOOPS.unbound_cycles(), [vec![('c', "poll")], vec![('a', "go"), ('b', "repair")]]);
    }
}
