//! A table in front of the memo and one space's predictions, which all workers share.
//!
//! One group is a side of many splits, and asking the memo or the space each time would be most of
//! a search. An entry may be lost or out of date. That is safe: a bound only rises, and a split that
//! passes is checked against the memo before any work is done for it.

use prefetch_index::prefetch_index;

use super::slot::Slot;
use crate::cost::Cost;
use crate::rule::{Key, Prediction};
use crate::sync::{AtomicU32, OnceBox, Ordering};

/// The slots of each level that a cache moves through. Most spaces are tiny. The last takes 20 MB.
const SLOTS: [usize; 7] = [1 << 5, 1 << 9, 1 << 11, 1 << 13, 1 << 15, 1 << 17, 1 << 19];
/// A key may be in one of so many neighbouring slots.
const WAYS: usize = 4;
/// A level is outgrown when it has lost an entry for every so many slots. It is then about half full.
const SLOTS_PER_LOSS: usize = 48;

#[derive(Default)]
pub(crate) struct Cache {
    levels: [OnceBox<Level>; SLOTS.len()],
    /// The level in use. The others are kept, since a worker may still be reading one.
    current: AtomicU32,
}

pub(crate) struct Level {
    /// Each has a key, a size and a bound.
    slots: Box<[Slot<4>]>,
    /// How many bits of a hash to drop for the first of a key's slots.
    shift: u32,
    losses: AtomicU32,
}

impl Cache {
    /// The level to read. It can serve many reads, but misses what is put after it is outgrown.
    #[inline]
    pub fn current(&self) -> &Level {
        self.level(self.index())
    }

    #[inline]
    pub fn put(&self, key: Key, known: Prediction) {
        let (index, [low, high]) = (self.index(), known.bound.words());
        let entry = [key, known.size.to_bits(), low, high];
        if !self.level(index).add(entry) {
            self.make_room(index, entry);
        }
    }

    /// One worker copies a level into the next, while the others go on with the old.
    #[cold]
    fn make_room(&self, index: usize, entry: [u64; 4]) {
        let full = self.level(index);
        // Only a count: each value goes to one worker, which is all that growth needs.
        let losses = || full.losses.fetch_add(1, Ordering::Relaxed) as usize;
        if index + 1 == SLOTS.len() || losses() != SLOTS[index] / SLOTS_PER_LOSS {
            return full.ways(entry[0])[0].write(entry);
        }
        let next = self.level(index + 1);
        for entry in full.slots.iter().filter_map(Slot::read).chain([entry]) {
            next.add(entry);
        }
        // Pairs with `index`.
        self.current.store(index as u32 + 1, Ordering::Release);
    }

    #[inline]
    fn index(&self) -> usize {
        // Pairs with the end of `make_room`: whoever moves on sees the copies.
        self.current.load(Ordering::Acquire) as usize
    }

    #[inline]
    fn level(&self, index: usize) -> &Level {
        self.levels[index].get_or_init(|| {
            let slots = (1..SLOTS[index] + WAYS).map(|_| Slot::new()).collect();
            Box::new(Level { slots, shift: u64::BITS - SLOTS[index].ilog2(), losses: 0.into() })
        })
    }
}

impl Level {
    #[inline(always)]
    pub fn get(&self, key: Key) -> Option<Prediction> {
        let slot = self.ways(key).iter().find(|slot| slot.glance() == key)?;
        let [_, size, low, high] = slot.read().filter(|entry| entry[0] == key)?;
        Some(Prediction { bound: Cost::from_words([low, high]), size: f64::from_bits(size) })
    }

    /// Has the processor start to fetch a key's slots.
    #[inline(always)]
    pub fn prefetch(&self, key: Key) {
        prefetch_index(self.ways(key), 0);
        prefetch_index(self.ways(key), WAYS / 2);
    }

    /// Writes an entry over its key's last or in an empty slot, if there is either.
    #[inline]
    fn add(&self, entry: [u64; 4]) -> bool {
        let fits = |slot: &&Slot<4>| slot.glance() == entry[0] || slot.seems_empty();
        self.ways(entry[0]).iter().find(fits).map(|slot| slot.write(entry)).is_some()
    }

    #[inline(always)]
    fn ways(&self, key: Key) -> &[Slot<4>] {
        // Keys are often sets, which a product alone would leave in clusters.
        let home = (key ^ key >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> self.shift;
        &self.slots[home as usize..][..WAYS]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_keeps_most_keys_as_it_grows_and_mixes_none_up() {
        let (cache, keys) = (Cache::default(), (0..20_000).flat_map(|it| [it, (it + 1) << 40]));
        assert!(cache.current().get(0).is_none());
        let bound = |key: Key| Cost::new(key as f64 * 1e20) + Cost::STEP;
        for key in keys.clone() {
            cache.put(key, Prediction { bound: Cost::ZERO, size: key as f64 });
            cache.put(key, Prediction { bound: bound(key), size: key as f64 });
        }
        let kept = keys.filter_map(|key| Some((key, cache.current().get(key)?)));
        let checked =
            kept.inspect(|&(key, it)| assert_eq!((it.bound, it.size), (bound(key), key as f64)));
        assert!(checked.count() > 36_000);
    }
}
