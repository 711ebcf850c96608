//! A lock-free index from hashes to IDs. It only grows.
//!
//! Each shard is a series of ever larger levels of open addressing. A slot goes from empty either
//! to an entry or to *sealed*, and never changes again. A probe that meets a sealed slot goes on
//! in the next level. So a key enters the next level only when no slot that it could have taken
//! in this one is still empty, and two inserts of one key always meet.
//!
//! The insert that half fills a level copies it into the next, sealing as it goes. Nobody waits
//! for that: until the copy is complete, others look in both levels.

use crate::sync::{AtomicU32, AtomicU64, CachePadded, OnceBox, Ordering};

const EMPTY: u64 = 0;
const SEALED: u64 = u64::MAX;
/// Each level has `2^GROWTH` times the slots of the one before.
const GROWTH: u32 = 2;
const LEVELS: usize = 14;

type Level = Box<[AtomicU64]>;

pub(crate) struct Table {
    shards: Box<[CachePadded<Shard>]>,
    /// The first level of a shard has `2^first_bits` slots.
    first_bits: u32,
}

#[derive(Default)]
struct Shard {
    levels: [OnceBox<Level>; LEVELS],
    /// A bit for each level whose entries are all in later ones.
    copied: AtomicU32,
    /// On a line of its own: inserts write it, and look-ups need only the rest.
    entries: CachePadded<AtomicU32>,
}

/// An entry is the high half of a hash, which also places it, and an ID plus one.
fn entry(tag: u32, id: u32) -> u64 {
    u64::from(tag) << 32 | u64::from(id + 1)
}

fn tag(word: u64) -> u32 {
    (word >> 32) as u32
}

fn id(entry: u64) -> u32 {
    entry as u32 - 1
}

/// The slots of a level in the order in which `tag` tries them.
#[inline]
fn probe(level: &[AtomicU64], tag: u32) -> impl Iterator<Item = &AtomicU64> {
    let home = ((u64::from(tag) * level.len() as u64) >> 32) as usize;
    (0..level.len()).map(move |i| &level[(home + i) & (level.len() - 1)])
}

impl Table {
    /// `shards` must be a power of two. The high half of each hash must be well mixed.
    pub fn new(shards: usize, first_bits: u32) -> Self {
        Table { shards: (0..shards).map(|_| CachePadded::default()).collect(), first_bits }
    }

    #[inline]
    fn shard(&self, tag: u32) -> &Shard {
        &self.shards[(tag ^ tag >> 13) as usize & (self.shards.len() - 1)]
    }

    /// Offers `check` the IDs that may belong to `hash`, and returns the first that it accepts.
    #[inline]
    pub fn find<T>(&self, hash: u64, mut check: impl FnMut(u32) -> Option<T>) -> Option<T> {
        let shard = self.shard(tag(hash));
        for level in &shard.levels[shard.first_live()..] {
            for slot in probe(level.get()?, tag(hash)) {
                // Pairs with the exchange in `fill`: whatever the ID names is visible.
                match slot.load(Ordering::Acquire) {
                    EMPTY => return None,
                    SEALED => break,
                    entry if tag(entry) == tag(hash) => {
                        if let Some(found) = check(id(entry)) {
                            return Some(found);
                        }
                    }
                    _ => {}
                }
            }
        }
        None
    }

    /// Adds `new`, unless an ID for which `same` holds is there. Returns the one that stays.
    pub fn insert(&self, hash: u64, new: u32, same: impl FnMut(u32) -> bool) -> u32 {
        let shard = self.shard(tag(hash));
        let kept = self.place(shard, shard.first_live(), entry(tag(hash), new), same);
        if kept == new {
            // Only a count: each value goes to one insert, which is all that growth needs.
            let slots = 2 * (u64::from(shard.entries.fetch_add(1, Ordering::Relaxed)) + 1);
            let level = (slots.ilog2().saturating_sub(self.first_bits) / GROWTH) as usize;
            if slots == self.slots(level) as u64 {
                self.copy(shard, level);
            }
        }
        kept
    }

    fn place(
        &self,
        shard: &Shard,
        first: usize,
        new: u64,
        mut same: impl FnMut(u32) -> bool,
    ) -> u32 {
        for level in first.. {
            for slot in probe(self.level(shard, level), tag(new)) {
                match fill(slot, new) {
                    EMPTY => return id(new),
                    SEALED => break,
                    entry if tag(entry) == tag(new) && same(id(entry)) => return id(entry),
                    _ => {}
                }
            }
        }
        unreachable!("the levels hold more entries than there are IDs")
    }

    #[cold]
    fn copy(&self, shard: &Shard, level: usize) {
        // Made before the first seal, so that other threads rarely race to make it.
        self.level(shard, level + 1);
        for slot in self.level(shard, level) {
            let entry = fill(slot, SEALED);
            if entry != EMPTY {
                self.place(shard, level + 1, entry, |_| false);
            }
        }
        // Pairs with `first_live`: whoever skips this level sees the copies.
        shard.copied.fetch_or(1 << level, Ordering::Release);
    }

    fn slots(&self, level: usize) -> usize {
        1 << (self.first_bits + GROWTH * level as u32)
    }

    fn level<'s>(&self, shard: &'s Shard, level: usize) -> &'s [AtomicU64] {
        let empty = || Box::new((0..self.slots(level)).map(|_| AtomicU64::new(EMPTY)).collect());
        shard.levels[level].get_or_init(empty)
    }
}

impl Shard {
    #[inline]
    fn first_live(&self) -> usize {
        // Pairs with the end of `Table::copy`.
        self.copied.load(Ordering::Acquire).trailing_ones() as usize
    }
}

/// Writes `word` if the slot is empty. Returns what the slot held before.
#[inline]
fn fill(slot: &AtomicU64, word: u64) -> u64 {
    // Release publishes what the ID names; Acquire pairs with it in whoever wrote first.
    match slot.load(Ordering::Acquire) {
        EMPTY => slot
            .compare_exchange(EMPTY, word, Ordering::AcqRel, Ordering::Acquire)
            .unwrap_or_else(|first| first),
        first => first,
    }
}
