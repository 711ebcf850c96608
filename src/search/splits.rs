//! Bounds the splits that a space offers, and keeps those that may win.

use std::cmp::Ordering;
use std::ops::ControlFlow;

use super::watch::Watch;
use crate::cost::Cost;
use crate::memo::{Cache, Keyed, Level, Memo};
use crate::model::Model;
use crate::plan::Stop;
use crate::rule::{Key, Prediction, Space};

/// A stream looks at the clock and at its memory once in so many splits.
pub(super) const SPLITS_PER_CHECK: u64 = 1 << 10;

/// A split whose bound was under the limit when it was streamed.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub bound: Cost,
    pub place: u64,
    /// The part of the bound that is the operator's own.
    pub floor: Cost,
    pub keys: [Key; 2],
}

/// The greatest is the one to try first.
impl Ord for Candidate {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        (other.bound, other.place).cmp(&(self.bound, self.place))
    }
}

impl PartialOrd for Candidate {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Candidate {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Candidate {}

/// Takes the splits of one group from a [`Space`], and keeps those that may win.
pub struct Splits<'a, M: Model> {
    pub(super) cache: &'a Cache,
    /// The cache's level as of the last miss.
    pub(super) level: &'a Level,
    pub(super) watch: &'a Watch,
    pub(super) group: &'a Keyed<M>,
    pub(super) limit: Cost,
    /// The place of the next split.
    pub(super) place: u64,
    /// The least bound among the rejected splits.
    pub(super) least_rejected: Cost,
    pub(super) kept: Vec<Candidate>,
}

impl<'a, M: Model> Splits<'a, M> {
    /// Keeps every split.
    #[inline]
    pub(super) fn new(cache: &'a Cache, watch: &'a Watch, group: &'a Keyed<M>) -> Self {
        let (limit, least_rejected, kept) = (Cost::INFINITE, Cost::INFINITE, Vec::new());
        let (level, place) = (cache.current(), 0);
        Splits { cache, level, watch, group, limit, place, least_rejected, kept }
    }

    /// The size that the space predicted for the group.
    #[inline]
    pub fn size(&self) -> f64 {
        self.group.size
    }

    /// Names a side of a split that will be offered a few splits from now. It changes no result,
    /// but spares a large search the wait for that group's bound to come from memory.
    #[inline(always)]
    pub fn prefetch(&self, side: Key) {
        self.level.prefetch(side);
    }

    /// Offers the split of the group into `left` and `right`, and tells whether to go on.
    ///
    /// `floor` gets the sizes of the two, and returns a cost that no implementation of the split's
    /// operator goes below, beyond the cheapest plans of its inputs. `space` is the caller.
    #[inline(always)]
    pub fn offer(
        &mut self,
        space: &impl Space<M>,
        left: Key,
        right: Key,
        floor: impl FnOnce(f64, f64) -> Cost,
    ) -> ControlFlow<()> {
        // One side may be enough to show that the split neither wins nor lowers the group's bound.
        let r = self.known(space, right);
        if r.bound < self.least_rejected
            && let l = self.known(space, left)
            && l.bound + r.bound < self.least_rejected
        {
            self.weigh([left, right], floor(l.size, r.size), l.bound + r.bound);
        }
        self.skip(space)
    }

    /// Stands in for a split that the space itself rules out, and tells whether to go on. It lets
    /// a deadline end a long run of those.
    #[inline(always)]
    pub fn skip(&mut self, space: &impl Space<M>) -> ControlFlow<()> {
        self.place += 1;
        if self.place.is_multiple_of(SPLITS_PER_CHECK) {
            self.check(space.bytes())
        } else {
            ControlFlow::Continue(())
        }
    }

    #[inline(always)]
    fn weigh(&mut self, keys: [Key; 2], floor: Cost, inputs: Cost) {
        let bound = floor + inputs;
        if bound < self.limit {
            self.kept.push(Candidate { bound, place: self.place, floor, keys });
        } else {
            self.least_rejected = self.least_rejected.min(bound);
        }
    }

    #[inline(always)]
    fn known(&mut self, space: &impl Space<M>, key: Key) -> Prediction {
        self.level.get(key).unwrap_or_else(|| self.learn(space, key))
    }

    #[inline(never)]
    fn learn(&mut self, space: &impl Space<M>, key: Key) -> Prediction {
        let known = space.predict(key);
        self.cache.put(key, known);
        self.level = self.cache.current();
        known
    }

    #[cold]
    fn check(&mut self, held: usize) -> ControlFlow<()> {
        // A vector that grows holds up to twice its length.
        if held + 2 * size_of_val(self.kept.as_slice()) > self.watch.memory_cap {
            self.watch.hurry(Stop::MemoryCap);
        }
        if self.watch.check() && (self.limit < Cost::INFINITE || !self.kept.is_empty()) {
            self.least_rejected = self.least_rejected.min(self.limit);
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }
}

/// Streams a part under no limit, for a trace. Gives each split's bound, floor and keys.
pub(super) fn again<M: Model>(
    memo: &Memo<M>,
    watch: &Watch,
    group: &Keyed<M>,
    part: u32,
) -> Vec<(Cost, Cost, [Key; 2])> {
    let cache = Cache::default();
    let mut splits = Splits::new(&cache, watch, group);
    let _ = memo.space(group.space).space.split(group.key, part, &mut splits);
    splits.kept.iter().map(|split| (split.bound, split.floor, split.keys)).collect()
}
