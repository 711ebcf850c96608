//! Keys for names that do not fit in a word.

use std::hash::Hash;

use super::arena::Arena;
use super::table::Table;
use crate::rule::Key;

/// Gives each distinct value a [`Key`], without a lock. A [`Space`](crate::Space) whose groups
/// need longer names than a word keeps one of these.
///
/// Which value gets which key depends on timing, so nothing may be ordered by key.
pub struct Names<T> {
    values: Arena<T>,
    index: Table,
}

impl<T> Default for Names<T> {
    fn default() -> Self {
        Names { values: Arena::default(), index: Table::new(1, 8) }
    }
}

impl<T: Clone + Eq + Hash> Names<T> {
    /// The key of `value`. It is below `2^32`.
    pub fn key(&self, value: &T) -> Key {
        let hash = super::hash(value);
        let same = |id| self.values.get(id) == value;
        let known = self.index.find(hash, |id| same(id).then_some(id));
        // Values are spread over shards by hash, as callers know no worker.
        let add = || self.index.insert(hash, self.values.push(hash as usize, value.clone()), same);
        known.unwrap_or_else(add).into()
    }

    /// Roughly how much memory the names take.
    pub fn bytes(&self) -> usize {
        /// A value's share of the table, with the levels that it has outgrown.
        const SLOTS: usize = 64;
        self.values.len() * (size_of::<T>() + SLOTS)
    }

    /// The value that `key` was given for.
    pub fn value(&self, key: Key) -> &T {
        self.values.get(key as u32)
    }
}
