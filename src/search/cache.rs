//! What one worker has learned about keyed groups.

use rustc_hash::FxHashMap;

use crate::memo::SpaceId;
use crate::rule::{Key, Prediction};

/// A cache first has room for this many entries, in 1 KB.
const FEW: usize = 28;
/// A cache starts afresh when it has this many entries, in 16 MB.
const MOST: usize = 7 << 16;

/// A private table in front of the memo and one space's predictions.
///
/// One group is a side of many splits, and asking the memo or the space each time would be most of
/// a search. An entry may be out of date, since others raise bounds too. That is safe: a bound only
/// rises, and a split that passes is checked against the memo before any work is done for it.
#[derive(Default)]
pub(super) struct Cache {
    entries: FxHashMap<Key, Prediction>,
    /// Whether it has lost any of what it was told.
    pub has_forgotten: bool,
}

impl Cache {
    #[inline(always)]
    pub fn get(&self, key: Key) -> Option<Prediction> {
        self.entries.get(&key).copied()
    }

    #[inline]
    pub fn put(&mut self, key: Key, known: Prediction) {
        match self.entries.len() {
            // Most spaces are tiny, and the others should not rehash at every doubling.
            0 => self.entries.reserve(FEW),
            FEW => self.entries.reserve(31 * FEW),
            MOST => {
                self.entries.clear();
                self.has_forgotten = true;
            }
            _ => {}
        }
        self.entries.insert(key, known);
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
