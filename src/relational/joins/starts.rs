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

/// The most leaves in a start. Longer ones seldom raise a bound.
const LONGEST: usize = 12;
/// How many starts of each length are listed. Pairs fill a whole mask, as they bound bushy trees too.
const LISTED: usize = 40;

/// A left-deep tree of a few leaves.
#[derive(Clone, Copy)]
struct Start<const N: usize> {
    /// What its joins add to a larger plan, apart from reading the leaves.
    cost: Cost,
    set: Set<N>,
    /// The neighbours of its leaves.
    near: Set<N>,
    rows: f64,
}

/// The cheapest starts of one length, while they are being collected.
struct Shortlist<const N: usize> {
    /// In ascending order.
    starts: Vec<Start<N>>,
    most: usize,
    /// No start that is left out costs less.
    other: Cost,
}

impl<const N: usize> Shortlist<N> {
    fn new(most: usize, other: Cost) -> Self {
        Shortlist { starts: Vec::with_capacity(most + 1), most, other }
    }

    #[inline(always)]
    fn offer(&mut self, start: Start<N>) {
        if start.cost < self.other {
            self.starts.insert(self.starts.partition_point(|it| it.cost <= start.cost), start);
            if self.starts.len() > self.most {
                self.other = self.starts[self.most].cost;
                self.starts.truncate(self.most);
            }
        }
    }
}

/// A finished [`Shortlist`], laid out for look-ups.
struct Cheapest {
    sets: Containment,
    /// Theirs in ascending order, and in all other places a bound for any other start.
    costs: [Cost; 65],
}

impl Cheapest {
    fn new<const N: usize>(leaves: usize, Shortlist { starts, other, .. }: &Shortlist<N>) -> Self {
        let mut costs = [*other; _];
        costs.iter_mut().zip(starts).for_each(|(cost, start)| *cost = start.cost);
        Cheapest { sets: Containment::new(leaves, starts.iter().map(|start| start.set)), costs }
    }

    /// The cost of the first of the starts in `mask`.
    #[inline(always)]
    fn first(&self, mask: u64) -> Cost {
        self.costs[mask.trailing_zeros() as usize]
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
        // What a start costs with one more leaf, apart from the result of that join.
        let extended = |start: &Start<N>, leaf: usize| {
            let inputs = [start.rows, problem.leaves[leaf].rows];
            let exchanges = problem.exchanges(|| [start.set.only(), Some(leaf)], inputs);
            start.cost + shares.smaller(inputs[0].min(inputs[1])) + exchanges
        };
        let grown = |start: &Start<N>, leaf: usize, cost: Cost| {
            let (set, near) = (start.set | Set::single(leaf), start.near | adjacency.of(leaf));
            let rows = rows.of(problem, set);
            Start { cost: cost + shares.intermediate(rows), set, near, rows }
        };

        let mut list = Shortlist::new(64, Cost::INFINITE);
        for &(a, b) in links {
            let (set, near, rows) = (Set::single(a), adjacency.of(a), problem.leaves[a].rows);
            let alone = Start { cost: Cost::ZERO, set, near, rows };
            list.offer(grown(&alone, b, extended(&alone, b)));
        }
        // A longer start would bound only the whole graph, which is searched anyway.
        let longest = LONGEST.min(count.saturating_sub(2));
        let mut lengths = Vec::with_capacity(longest);
        lengths.push(Cheapest::new(count, &list));
        let overlapping = list.starts.iter().map(|it| lengths[0].sets.meeting(it.set)).collect();
        for length in 3..=longest {
            let mut longer = Shortlist::new(LISTED, list.other);
            for (at, start) in list.starts.iter().enumerate() {
                if start.cost >= longer.other {
                    break;
                }
                for leaf in (start.near - start.set).iter() {
                    // Several starts may grow into this set. The cheapest does it for them all.
                    let set = start.set | Set::single(leaf);
                    let mut within = Set([lengths[length - 3].sets.within(set)]);
                    if within.pop() != Some(at) {
                        continue;
                    }
                    let mut cost = extended(start, leaf);
                    while let Some(other) = within.pop().map(|at| &list.starts[at])
                        && other.cost < cost
                        && let Some(leaf) = (set - other.set).first()
                    {
                        cost = cost.min(extended(other, leaf));
                    }
                    longer.offer(grown(start, leaf, cost));
                }
            }
            list = longer;
            lengths.push(Cheapest::new(count, &list));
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
        self.left_deep(set).min(with).min(without).max(pairs.first(within))
    }

    /// The same for left-deep trees. The longest listed start within the set gives one bound, and
    /// that no longer one is listed gives another.
    #[inline(always)]
    fn left_deep<const N: usize>(&self, set: Set<N>) -> Cost {
        let mut unlisted = Cost::ZERO;
        for list in self.lengths.iter().take(set.len() - 2).rev() {
            match list.sets.within(set) {
                0 => unlisted = list.first(0),
                within => return list.first(within).max(unlisted),
            }
        }
        unlisted
    }
}
