//! What one worker has lately learned about keyed groups.

use rustc_hash::FxHashMap;

use crate::cost::Cost;
use crate::memo::SpaceId;
use crate::rule::{Key, Prediction};

/// A cache starts with this many slots.
const FIRST_SLOTS: usize = 1 << 4;
/// It grows fourfold at a time, up to 8 MB.
const MOST_SLOTS: usize = 1 << 18;

/// A direct-mapped cache in front of the memo and one space's predictions.
///
/// One group is a side of many splits, and asking the memo or the space each time would be most of
/// a search. An entry may be out of date, since others raise bounds too. That is safe: a bound only
/// rises, and a split that passes is checked against the memo before any work is done for it.
#[derive(Default)]
pub(super) struct Cache {
    /// An empty slot holds a key that belongs in another.
    slots: Vec<(Key, Prediction)>,
    /// The keys that have come in since the cache last grew.
    arrivals: usize,
}

impl Cache {
    #[inline(always)]
    fn index(&self, key: Key) -> usize {
        let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        ((hash * self.slots.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    pub fn get(&self, key: Key) -> Option<Prediction> {
        self.slots.get(self.index(key)).filter(|slot| slot.0 == key).map(|slot| slot.1)
    }

    #[inline]
    pub fn put(&mut self, key: Key, known: Prediction) {
        if self.arrivals >= self.slots.len() && self.slots.len() < MOST_SLOTS {
            self.grow();
        }
        let index = self.index(key);
        self.arrivals += usize::from(self.slots[index].0 != key);
        self.slots[index] = (key, known);
    }

    #[cold]
    fn grow(&mut self) {
        let empty = (0, Prediction { bound: Cost::ZERO, size: 0.0 });
        let slots = vec![empty; FIRST_SLOTS.max(4 * self.slots.len())];
        let old = std::mem::replace(self, Cache { slots, arrivals: 0 });
        // Key 0 belongs in the first slot, and key 1 does not.
        self.slots[0].0 = 1;
        for (_, &slot) in old.slots.iter().enumerate().filter(|(at, slot)| old.index(slot.0) == *at)
        {
            let index = self.index(slot.0);
            self.slots[index] = slot;
        }
    }
}

/// A worker's cache for each space.
#[derive(Default)]
pub(super) struct Caches {
    space: Option<SpaceId>,
    current: Cache,
    others: FxHashMap<SpaceId, Cache>,
}

impl Caches {
    #[inline]
    pub fn of(&mut self, space: SpaceId) -> &mut Cache {
        if self.space != Some(space) {
            self.switch(space);
        }
        &mut self.current
    }

    #[cold]
    fn switch(&mut self, space: SpaceId) {
        let next = self.others.remove(&space).unwrap_or_default();
        let left = std::mem::replace(&mut self.current, next);
        self.others.extend(self.space.replace(space).map(|space| (space, left)));
    }
}
