//! The exact space: a group for each connected set of leaves.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::bound::Bounds;
use super::links::Link;
use super::partition::Adjacency;
use super::problem::Problem;
use super::set::{Part, Set};
use crate::relational::{Estimate, Facts, Op, Props, Relational, ways};
use crate::{Cost, Key, Names, Prediction, Space, Splits};

/// A part of a group's splits should hold about `2^PART_BITS` of them, or more.
const PART_BITS: usize = 11;
/// A group's splits come in at most `2^MOST_PART_BITS` parts.
const MOST_PART_BITS: usize = 8;

/// Splits are offered so many at a time.
const BATCH: usize = 16;

/// Every bushy tree whose only cross products are between whole components of the graph.
pub(super) struct Subsets<const N: usize> {
    problem: Arc<Problem>,
    adjacency: Adjacency<N>,
    bounds: Bounds<N>,
    /// The connected components, if there are several.
    components: Vec<Set<N>>,
    /// Whether any group may have enough splits for several parts.
    dense: bool,
    /// The keys of sets of several words. One word is its own key.
    names: Option<Names<Set<N>>>,
}

/// Marks the key of a single leaf among those of [`Names`].
const LEAF: Key = 1 << 63;

impl<const N: usize> Subsets<N> {
    pub fn new(problem: Arc<Problem>, links: &[Link], adjacency: Adjacency<N>) -> Self {
        let all: Set<N> = (0..problem.leaves.len()).collect();
        let (mut components, mut rest) = (Vec::new(), all);
        while let Some(leaf) = rest.first()
            && let component = adjacency.reach(leaf, rest, rest)
            && component != all
        {
            components.push(component);
            rest = rest - component;
        }
        let hubs = all.iter().filter(|&leaf| adjacency.of(leaf).len() > PART_BITS);
        Subsets {
            bounds: Bounds::new(&problem, links, &adjacency, components.is_empty()),
            dense: hubs.count() > PART_BITS,
            names: (N > 1).then(Names::default),
            problem,
            adjacency,
            components,
        }
    }

    #[inline(always)]
    fn key(&self, set: Set<N>) -> Key {
        match &self.names {
            Some(names) if N > 1 => {
                set.only().map_or_else(|| names.key(&set), |leaf| LEAF | leaf as Key)
            }
            _ => set.0[0],
        }
    }

    #[inline(always)]
    fn set(&self, key: Key) -> Set<N> {
        match &self.names {
            Some(names) if N > 1 && key & LEAF == 0 => *names.value(key),
            _ if N > 1 => Set::single((key - LEAF) as usize),
            _ => Set([key; N]),
        }
    }

    /// The leaves whose sides tell the parts of a group's splits apart.
    fn part_leaves(&self, mut set: Set<N>) -> impl Iterator<Item = usize> {
        // A leaf has a split for about each subset of its neighbours, if all have that many.
        let degree = |leaf| (self.adjacency.of(leaf) & set).len();
        let least = if self.dense { set.iter().map(degree).min().unwrap_or(0) } else { 0 };
        set.pop();
        set.iter().take(least.saturating_sub(PART_BITS).min(MOST_PART_BITS))
    }

    /// Whether `set` reaches over several components.
    #[inline]
    fn is_disconnected(&self, set: Set<N>) -> bool {
        !self.components.is_empty() && !self.components.iter().any(|&one| set.is_within(one))
    }

    /// Offers the splits of `set` that have one of `sides` each.
    #[inline(never)]
    fn offer(
        &self,
        set: Set<N>,
        sides: &[Set<N>],
        splits: &mut Splits<'_, Relational>,
    ) -> ControlFlow<()> {
        let rows = splits.size();
        for &side in sides {
            let Some((left, right)) = self.problem.orient(set - side, side) else {
                splits.skip(self)?;
                continue;
            };
            let floor = |a, b| self.problem.floor(|| [left.only(), right.only()], [a, b], rows);
            splits.offer(self, self.key(left), self.key(right), floor)?;
        }
        ControlFlow::Continue(())
    }

    /// Offers the cross products between the components that make up `set`.
    #[cold]
    fn cross(&self, set: Set<N>, splits: &mut Splits<'_, Relational>) -> ControlFlow<()> {
        let components: Vec<_> = self.components.iter().filter(|one| one.meets(set)).collect();
        let (others, mut chosen) = ((1..components.len()).collect::<Set<N>>(), Set::EMPTY);
        while chosen != others {
            chosen = chosen.next_subset(others);
            let right = chosen.iter().fold(Set::EMPTY, |all, one| all | *components[one]);
            self.offer(set, &[right], splits)?;
        }
        ControlFlow::Continue(())
    }
}

impl<const N: usize> Space<Relational> for Subsets<N> {
    fn root(&self) -> Key {
        self.key((0..self.problem.leaves.len()).collect())
    }

    #[inline(always)]
    fn input(&self, key: Key) -> Option<usize> {
        if N == 1 || key & LEAF != 0 { self.set(key).only() } else { None }
    }

    fn inputs(&self, key: Key) -> Vec<usize> {
        self.set(key).iter().collect()
    }

    fn bytes(&self) -> usize {
        self.names.as_ref().map_or(0, Names::bytes)
    }

    fn parts(&self, key: Key) -> u32 {
        let set = self.set(key);
        if self.dense && !self.is_disconnected(set) {
            1 << self.part_leaves(set).count()
        } else {
            1
        }
    }

    fn split(&self, key: Key, part: u32, splits: &mut Splits<'_, Relational>) -> ControlFlow<()> {
        let set = self.set(key);
        if self.is_disconnected(set) {
            return self.cross(set, splits);
        }
        let mut sides = [Set::EMPTY; 2];
        for (bit, leaf) in self.part_leaves(set).enumerate() {
            let side = &mut sides[(part >> bit & 1) as usize];
            *side = *side | Set::single(leaf);
        }
        let (mut batch, mut count) = ([Set::EMPTY; BATCH], 0);
        self.adjacency.splits(set, sides[0], sides[1], |right| {
            // Finding a longer set's key would take as long as the wait that this saves.
            if N == 1 {
                splits.prefetch(self.key(right));
                splits.prefetch(self.key(set - right));
            }
            batch[count] = right;
            count = (count + 1) % BATCH;
            if count == 0 { self.offer(set, &batch, splits) } else { ControlFlow::Continue(()) }
        })?;
        self.offer(set, &batch[..count], splits)
    }

    #[inline(always)]
    fn predict(&self, key: Key) -> Prediction {
        match self.input(key) {
            Some(leaf) => self.problem.input(leaf),
            None => self.bounds.quick(&self.problem, self.set(key)),
        }
    }

    fn refine(&self, key: Key) -> Option<Cost> {
        self.bounds.thorough(&self.problem, &self.adjacency, self.set(key))
    }

    fn may_provide(&self, required: &Props) -> bool {
        ways::join::may_provide(required)
    }

    fn operator(&self, left: Key, right: Key) -> Op {
        self.problem.join(&self.set(left), &self.set(right))
    }

    fn estimate(&self, _: Key, rows: f64, inputs: [&Estimate; 2]) -> Estimate {
        Problem::estimate(rows, inputs)
    }

    fn facts(&self, key: Key) -> Facts {
        self.problem.facts(&self.set(key))
    }
}
