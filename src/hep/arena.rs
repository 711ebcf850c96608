//! A hash table whose entries have small, stable numbers.

use std::ops::{Index, IndexMut};

/// The number of an entry. It is given out again once the entry has been removed.
pub(super) type Id = u32;

/// The caller hashes and compares, so a value is hashed once and a lookup builds no key.
pub(super) struct Arena<T> {
    values: Vec<Option<T>>,
    free: Vec<Id>,
    /// Probed linearly. The length is a power of two, and at least half are empty.
    slots: Vec<Slot>,
    filled: usize,
}

#[derive(Clone, Copy, PartialEq)]
struct Slot {
    hash: u32,
    id: Id,
}

const EMPTY: Slot = Slot { hash: u32::MAX, id: Id::MAX };

/// Linear probing needs well-mixed low bits, which a fast hasher does not promise.
fn shorten(hash: u64) -> u32 {
    ((hash ^ (hash >> 32)).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32
}

impl<T> Arena<T> {
    pub fn new() -> Self {
        /// Enough for a small query.
        const ROOM: usize = 128;
        let slots = vec![EMPTY; 2 * ROOM];
        Arena { values: Vec::with_capacity(ROOM), free: Vec::new(), slots, filled: 0 }
    }

    pub fn len(&self) -> usize {
        self.values.len() - self.free.len()
    }

    /// The most entries that there have been at once. Every number is below it.
    pub fn peak(&self) -> usize {
        self.values.len()
    }

    #[inline]
    pub fn find(&self, hash: u64, mut is_it: impl FnMut(&T) -> bool) -> Option<Id> {
        let hash = shorten(hash);
        let mut slots = self.probe(hash).map(|at| self.slots[at]).take_while(|slot| *slot != EMPTY);
        slots.find(|slot| slot.hash == hash && is_it(&self[slot.id])).map(|slot| slot.id)
    }

    /// Adds an entry that [`Arena::find`] does not see until it is enlisted.
    #[inline]
    pub fn add(&mut self, value: T) -> Id {
        if let Some(id) = self.free.pop() {
            self.values[id as usize] = Some(value);
            return id;
        }
        self.values.push(Some(value));
        self.values.len() as Id - 1
    }

    #[inline]
    pub fn enlist(&mut self, hash: u64, id: Id) {
        if 2 * self.filled >= self.slots.len() {
            self.reindex(2 * self.slots.len(), |_| true);
        }
        self.place(Slot { hash: shorten(hash), id });
    }

    #[inline]
    pub fn insert(&mut self, hash: u64, value: T) -> Id {
        let id = self.add(value);
        self.enlist(hash, id);
        id
    }

    pub fn retain(&mut self, mut keep: impl FnMut(Id, &mut T) -> bool) {
        let mut kept = Vec::with_capacity(self.values.len());
        for (id, entry) in (0..).zip(&mut self.values) {
            if entry.take_if(|value| !keep(id, value)).is_some() {
                self.free.push(id);
            }
            kept.push(entry.is_some());
        }
        self.reindex(self.slots.len(), |id| kept[id as usize]);
    }

    #[inline]
    fn probe(&self, hash: u32) -> impl Iterator<Item = usize> + use<T> {
        let mask = self.slots.len() - 1;
        (hash as usize..).map(move |at| at & mask)
    }

    #[inline]
    fn place(&mut self, slot: Slot) {
        let at = self.probe(slot.hash).find(|&at| self.slots[at] == EMPTY);
        self.slots[at.expect("half the slots are empty")] = slot;
        self.filled += 1;
    }

    #[cold]
    fn reindex(&mut self, slots: usize, keep: impl Fn(Id) -> bool) {
        self.filled = 0;
        for slot in std::mem::replace(&mut self.slots, vec![EMPTY; slots]) {
            if slot != EMPTY && keep(slot.id) {
                self.place(slot);
            }
        }
    }
}

impl<T> Index<Id> for Arena<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: Id) -> &T {
        self.values[id as usize].as_ref().expect("an entry in use is never removed")
    }
}

impl<T> IndexMut<Id> for Arena<T> {
    #[inline]
    fn index_mut(&mut self, id: Id) -> &mut T {
        self.values[id as usize].as_mut().expect("an entry in use is never removed")
    }
}
