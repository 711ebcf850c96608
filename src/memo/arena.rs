//! Storage that only grows, so that an ID stays valid and a reader takes no lock.

use crate::sync::{CachePadded, OnceBox};

const SHARD_BITS: u32 = 4;
const SHARDS: usize = 1 << SHARD_BITS;

/// The most values that one worker may add. IDs then stay below `2^30`.
pub(crate) const CAPACITY: usize = 1 << (30 - SHARD_BITS);

/// Each worker appends to a shard of its own, so that two rarely write to one cache line.
pub(crate) struct Arena<T> {
    shards: [OnceBox<CachePadded<boxcar::Vec<T>>>; SHARDS],
}

impl<T> Default for Arena<T> {
    fn default() -> Self {
        Arena { shards: Default::default() }
    }
}

impl<T> Arena<T> {
    #[inline]
    pub fn push(&self, worker: usize, value: T) -> u32 {
        let shard = worker % SHARDS;
        let index = self.shards[shard].get_or_init(Box::default).push(value);
        (index << SHARD_BITS | shard) as u32
    }

    #[inline]
    pub fn get(&self, id: u32) -> &T {
        let shard = self.shards[id as usize % SHARDS].get();
        shard
            .and_then(|shard| shard.get((id >> SHARD_BITS) as usize))
            .expect("IDs come from `push`")
    }

    pub fn len(&self) -> usize {
        self.shards.iter().filter_map(OnceBox::get).map(|shard| shard.count()).sum()
    }

    /// No value may be on its way in.
    pub fn ids(&self) -> impl Iterator<Item = u32> {
        self.shards.iter().enumerate().flat_map(|(shard, values)| {
            let count = values.get().map_or(0, |values| values.count());
            (0..count).map(move |index| (index << SHARD_BITS | shard) as u32)
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let shards = self.shards.iter().filter_map(OnceBox::get);
        shards.flat_map(|shard| shard.iter().map(|(_, value)| value))
    }
}
