//! Lists the ways to split a connected set of leaves into two connected parts, each way once.
//!
//! This is top-down partitioning after Fender and Moerkotte. One part starts as the set's lowest
//! leaf and grows by one neighbour at a time. When that cuts the rest in pieces, all but one piece
//! join it. A neighbour that has had its turn stays in the rest, so no split comes twice, and no
//! step is wasted on a split that is not connected.

use std::ops::ControlFlow;

use smallvec::SmallVec;

use super::links::Link;
use super::set::{Part, Set};

/// Each leaf's neighbours.
pub(super) struct Adjacency<const N: usize> {
    /// With a place for every leaf that a set can hold, so that no index has to be checked.
    near: Box<[[Set<N>; 64]; N]>,
    leaves: usize,
}

/// A split whose growing part may grow further.
#[derive(Clone, Copy)]
struct Growth<const N: usize> {
    /// The other part. It is connected.
    rest: Set<N>,
    /// The leaves of `rest` that can move next.
    near: Set<N>,
    /// The leaves that must stay in `rest`.
    staying: Set<N>,
}

impl<const N: usize> Adjacency<N> {
    pub fn new(leaves: usize, links: &[Link]) -> Self {
        let mut near = Box::new([[Set::EMPTY; 64]; N]);
        let of = near.as_flattened_mut();
        for &(a, b) in links {
            of[a] = of[a] | Set::single(b);
            of[b] = of[b] | Set::single(a);
        }
        Adjacency { near, leaves }
    }

    #[inline(always)]
    pub fn of(&self, leaf: usize) -> Set<N> {
        self.near[leaf / 64 % N][leaf % 64]
    }

    /// The neighbours of all leaves in `set`.
    #[inline]
    pub fn around(&self, set: Set<N>) -> Set<N> {
        set.iter().fold(Set::EMPTY, |all, leaf| all | self.of(leaf))
    }

    /// The leaves of `within` that `start` reaches. The walk ends early once it has all `wanted`.
    #[inline(always)]
    pub fn reach(&self, start: usize, within: Set<N>, wanted: Set<N>) -> Set<N> {
        let (mut seen, mut todo) = (Set::single(start), Set::single(start));
        while !wanted.is_within(seen)
            && let Some(leaf) = todo.pop()
        {
            let new = (self.of(leaf) & within) - seen;
            (seen, todo) = (seen | new, todo | new);
        }
        seen
    }

    /// Visits the part without the lowest leaf, for each split of `set` that has the leaves of
    /// `moving` beside the lowest, and those of `staying` in the other part.
    #[inline(always)]
    pub fn splits(
        &self,
        set: Set<N>,
        moving: Set<N>,
        staying: Set<N>,
        mut visit: impl FnMut(Set<N>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut stack: SmallVec<Growth<N>, 16> = SmallVec::new();
        let mut next = set.first().map(|low| Growth { rest: set, near: Set::single(low), staying });
        while let Some(Growth { rest, mut near, mut staying }) = next {
            while let Some(leaf) = near.pop() {
                // Each piece of what is left holds a neighbour of the leaf that moves.
                let mut left = rest - Set::single(leaf);
                let mut touching = self.of(leaf) & left;
                while let Some(start) = touching.first() {
                    let reached = self.reach(start, left, touching);
                    let piece = if touching.is_within(reached) { left } else { reached };
                    (left, touching) = (left - piece, touching - piece);
                    if !staying.is_within(piece) {
                        continue;
                    }
                    if !moving.meets(piece) {
                        visit(piece)?;
                    }
                    let near = ((near | self.of(leaf)) & piece) - staying;
                    if !near.is_empty() && piece.only().is_none() {
                        stack.push(Growth { rest: piece, near, staying });
                    }
                }
                if moving.contains(leaf) {
                    break;
                }
                staying = staying | Set::single(leaf);
            }
            next = stack.pop();
        }
        ControlFlow::Continue(())
    }

    /// Counts the connected sets, up to about `most`.
    pub fn count_connected(&self, most: usize) -> usize {
        let (mut count, mut below) = (0, Set::EMPTY);
        // A set grows by each subset of its new neighbours, which are then out of bounds.
        let mut stack: Vec<(Set<N>, Set<N>)> = Vec::new();
        for lowest in 0..self.leaves {
            below = below | Set::single(lowest);
            count += 1;
            stack.push((self.of(lowest) - below, below));
            while let Some((near, barred)) = stack.pop() {
                count += (1 << near.len().min(40)) - 1;
                if count > most {
                    return count;
                }
                let barred = barred | near;
                let beyond = |set: Set<N>| self.around(set) - barred;
                let mut added = if beyond(near).is_empty() { near } else { Set::EMPTY };
                while added != near {
                    added = added.next_subset(near);
                    stack.extend(Some((beyond(added), barred)).filter(|next| !next.0.is_empty()));
                }
            }
        }
        count
    }
}
