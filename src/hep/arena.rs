//! A hash table whose entries have small, stable numbers.

use std::ops::{Index, IndexMut};

/// The number of an entry. It is given out again once the entry has been removed.
pub(super) type Id = u32;

const END: Id = Id::MAX;

/// The caller hashes and compares, so a value is hashed once and a lookup builds no key.
pub(super) struct Arena<T> {
    values: Vec<Option<T>>,
    links: Vec<Link>,
    /// The first entry of each chain. The length is a power of two.
    buckets: Vec<Id>,
    free: Vec<Id>,
}

#[derive(Clone, Copy)]
struct Link {
    hash: u32,
    next: Id,
}

impl<T> Arena<T> {
    pub fn new() -> Self {
        /// Enough for a small query.
        const ROOM: usize = 64;
        Arena {
            values: Vec::with_capacity(ROOM),
            links: Vec::with_capacity(ROOM),
            buckets: vec![END; 4 * ROOM],
            free: Vec::new(),
        }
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
        let mut id = self.buckets[self.bucket(hash as u32)];
        while id != END {
            let link = self.links[id as usize];
            if link.hash == hash as u32 && is_it(&self[id]) {
                return Some(id);
            }
            id = link.next;
        }
        None
    }

    #[inline]
    pub fn insert(&mut self, hash: u64, value: T) -> Id {
        if self.values.len() * 2 > self.buckets.len() {
            self.buckets.resize(self.buckets.len() * 4, END);
            self.relink();
        }
        let id = self.free.pop().unwrap_or_else(|| {
            self.values.push(None);
            self.links.push(Link { hash: 0, next: END });
            self.values.len() as Id - 1
        });
        self.values[id as usize] = Some(value);
        self.link(id, hash as u32);
        id
    }

    pub fn retain(&mut self, mut keep: impl FnMut(Id, &mut T) -> bool) {
        for (id, slot) in (0..).zip(&mut self.values) {
            if slot.take_if(|value| !keep(id, value)).is_some() {
                self.free.push(id);
            }
        }
        self.relink();
    }

    fn bucket(&self, hash: u32) -> usize {
        hash as usize & (self.buckets.len() - 1)
    }

    fn link(&mut self, id: Id, hash: u32) {
        let bucket = self.bucket(hash);
        let next = std::mem::replace(&mut self.buckets[bucket], id);
        self.links[id as usize] = Link { hash, next };
    }

    fn relink(&mut self) {
        self.buckets.fill(END);
        for id in 0..self.values.len() {
            if self.values[id].is_some() {
                self.link(id as Id, self.links[id].hash);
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
