//! What one worker has lately learned about keyed groups.

use crate::cost::Cost;
use crate::memo::SpaceId;
use crate::rule::{Key, Prediction};

/// The cache starts with `2^FIRST_BITS` slots, and has at most `2^MOST_BITS`: 8 MB.
const FIRST_BITS: u32 = 5;
const MOST_BITS: u32 = 18;

#[derive(Clone, Copy, Default)]
struct Slot {
    key: Key,
    space: Option<SpaceId>,
    /// Packed, so that a slot is half a cache line.
    bound: u64,
    size: f64,
}

/// A direct-mapped cache in front of the memo and the spaces' predictions.
///
/// One group is a side of many splits, and asking the memo or the space each time would be most of
/// a search. An entry may be out of date, since others raise bounds too. That is safe: a bound only
/// rises, and a split that passes is checked against the memo before any work is done for it.
#[derive(Default)]
pub(super) struct Cache {
    slots: Vec<Slot>,
    /// Entries that were overwritten since the cache last grew.
    evictions: usize,
}

impl Cache {
    #[inline(always)]
    fn index(&self, key: Key) -> usize {
        let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        ((hash * self.slots.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    pub fn get(&self, space: SpaceId, key: Key) -> Option<Prediction> {
        let slot = self.slots.get(self.index(key))?;
        (slot.key == key && slot.space == Some(space))
            .then(|| Prediction { bound: Cost::unpack(slot.bound), size: slot.size })
    }

    #[inline]
    pub fn put(&mut self, space: SpaceId, key: Key, known: Prediction) {
        if 4 * self.evictions >= self.slots.len() && self.slots.len() < 1 << MOST_BITS {
            self.grow();
        }
        let index = self.index(key);
        let slot = &mut self.slots[index];
        self.evictions += usize::from(slot.space == Some(space) && slot.key != key);
        *slot = Slot { key, space: Some(space), bound: known.bound.pack(), size: known.size };
    }

    #[cold]
    fn grow(&mut self) {
        let slots =
            vec![Slot::default(); (4 * self.slots.len()).clamp(1 << FIRST_BITS, 1 << MOST_BITS)];
        for slot in std::mem::replace(&mut self.slots, slots) {
            if slot.space.is_some() {
                let index = self.index(slot.key);
                self.slots[index] = slot;
            }
        }
        self.evictions = 0;
    }
}
