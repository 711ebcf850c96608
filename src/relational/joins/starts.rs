//! The least that the first joins of a plan can cost.
//!
//! Where joins shrink their inputs, the first few are nearly all that an order decides.

use super::links::Link;
use super::nibbles::Containment;
use super::partition::Adjacency;
use super::problem::Problem;
use super::rows::Rows;
use super::set::{Part, Set};
use crate::Cost;

/// Starts get one leaf longer for so many in the graph. In a small one, searching takes no longer
/// than looking ahead.
const LEAVES_PER_STEP: usize = 3;
const LONGEST: usize = 5;

/// A left-deep tree of a few leaves.
#[derive(Clone, Copy)]
struct Start<const N: usize> {
    /// What its joins add to a larger plan, apart from reading the leaves.
    cost: Cost,
    set: Set<N>,
    rows: f64,
}

/// The cheapest starts of one length.
struct Cheapest {
    sets: Containment,
    /// Theirs in ascending order, and then a bound for any other start.
    costs: Vec<Cost>,
}

impl Cheapest {
    /// Keeps the 64 cheapest of `starts`. No start that is not among those costs less than `other`.
    fn new<const N: usize>(leaves: usize, starts: &mut Vec<Start<N>>, other: Cost) -> Self {
        starts.sort_unstable_by_key(|start| start.cost);
        let mut kept: Vec<Start<N>> = Vec::with_capacity(64);
        let mut rest = starts.iter().take_while(|start| start.cost < other);
        while kept.len() < 64
            && let Some(start) = rest.next()
        {
            if start.set.len() == 2 || kept.iter().all(|known| known.set != start.set) {
                kept.push(*start);
            }
        }
        let other = rest.next().map_or(other, |start| start.cost);
        *starts = kept;
        Cheapest {
            sets: Containment::new(leaves, starts.iter().map(|start| start.set)),
            costs: starts.iter().map(|start| start.cost).chain([other]).collect(),
        }
    }

    /// The cost of the first of the starts in `mask`.
    #[inline(always)]
    fn first(&self, mask: u64) -> Cost {
        self.costs[(mask.trailing_zeros() as usize).min(self.costs.len() - 1)]
    }
}

pub(super) struct Starts {
    /// By length, from two leaves on.
    lengths: Vec<Cheapest>,
    /// For each start of two leaves, those that share a leaf with it.
    overlapping: Vec<u64>,
}

impl Starts {
    /// The graph must be connected.
    pub fn new<const N: usize>(
        problem: &Problem,
        rows: &Rows<N>,
        links: &[Link],
        adjacency: &Adjacency<N>,
    ) -> Self {
        let (count, shares) = (problem.leaves.len(), &problem.shares);
        let grow = |start: &Start<N>, leaf: usize| {
            let set = start.set | Set::single(leaf);
            let (rows, smaller) =
                (rows.of(problem, set), start.rows.min(problem.leaves[leaf].rows));
            let exchanges = problem
                .exchanges([start.set.only(), Some(leaf)], [start.rows, problem.leaves[leaf].rows]);
            Start {
                cost: start.cost + shares.smaller(smaller) + exchanges + shares.intermediate(rows),
                set,
                rows,
            }
        };
        let alone = |leaf| Start {
            cost: Cost::ZERO,
            set: Set::single(leaf),
            rows: problem.leaves[leaf].rows,
        };
        let mut starts: Vec<_> = links.iter().map(|&(a, b)| grow(&alone(a), b)).collect();
        let mut lengths = vec![Cheapest::new(count, &mut starts, Cost::INFINITE)];
        let overlapping = starts.iter().map(|pair| lengths[0].sets.meeting(pair.set)).collect();
        for _ in 3..=LONGEST.min(count / LEAVES_PER_STEP) {
            let near = |set: Set<N>| adjacency.around(set) - set;
            let longer =
                starts.iter().flat_map(|it| near(it.set).iter().map(|leaf| grow(it, leaf)));
            starts = longer.collect();
            let other = lengths[lengths.len() - 1].first(0);
            lengths.push(Cheapest::new(count, &mut starts, other));
        }
        Starts { lengths, overlapping }
    }

    /// A bound on the joins of a connected set of three or more leaves, but for the last.
    ///
    /// A tree is left-deep, or else it has two joins of two leaves.
    #[inline(always)]
    pub fn bound<const N: usize>(&self, set: Set<N>) -> Cost {
        let pairs = &self.lengths[0];
        let within = pairs.sets.within(set);
        let Some(overlapping) = self.overlapping.get(within.trailing_zeros() as usize) else {
            return pairs.first(0);
        };
        // The cheapest pair is one of the two, or it is not.
        let others = within & (within - 1);
        let with = pairs.first(within) + pairs.first(within & !overlapping);
        let without = pairs.first(others) + pairs.first(others & others.wrapping_sub(1));
        let longest = &self.lengths[(set.len() - 3).min(self.lengths.len() - 1)];
        longest.first(longest.sets.within(set)).min(with).min(without).max(pairs.first(within))
    }
}
