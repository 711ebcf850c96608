//! Columns and sets of them.

use std::fmt;
use std::iter::repeat_n;

use smallvec::SmallVec;

/// Names one column in a whole query, so that operators can move without renumbering anything.
///
/// Exactly one operator defines each column: a table that is read twice gets two ranges of IDs.
/// IDs should be handed out from zero without large gaps, because sets of them are bitsets.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ColumnId(pub u32);

impl fmt::Debug for ColumnId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

/// A set of columns. It allocates only if they lie more than about 200 IDs apart.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct ColumnSet {
    /// How many empty words come before `words`. It keeps the last table of a wide join as small
    /// as the first.
    skipped: usize,
    /// Neither the first nor the last is zero, so equal sets have equal fields.
    words: SmallVec<u64, 4>,
}

impl ColumnSet {
    /// Adds a column.
    #[inline]
    pub fn insert(&mut self, column: ColumnId) {
        let word = column.0 as usize / 64;
        self.cover(word, word + 1);
        self.words[word - self.skipped] |= 1 << (column.0 % 64);
    }

    /// Adds every column of `other`.
    #[inline]
    pub(super) fn insert_all(&mut self, other: &ColumnSet) {
        if other.is_empty() {
            return;
        }
        self.cover(other.skipped, other.skipped + other.words.len());
        let ours = &mut self.words[other.skipped - self.skipped..];
        ours.iter_mut().zip(&other.words).for_each(|(ours, theirs)| *ours |= theirs);
    }

    /// The columns that are in either set.
    #[inline]
    #[must_use]
    pub fn union(&self, other: &ColumnSet) -> ColumnSet {
        let mut union = self.clone();
        union.insert_all(other);
        union
    }

    /// Whether the set holds `column`.
    #[inline]
    pub fn contains(&self, column: ColumnId) -> bool {
        self.word(column.0 as usize / 64) & 1 << (column.0 % 64) != 0
    }

    /// Whether the set holds no column.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Whether `other` holds every column of this set.
    pub fn is_subset(&self, other: &ColumnSet) -> bool {
        self.numbered().all(|(at, word)| word & !other.word(at) == 0)
    }

    /// The columns in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = ColumnId> {
        self.numbered().flat_map(|(at, mut word)| {
            std::iter::from_fn(move || {
                let bit = (word != 0).then(|| word.trailing_zeros())?;
                word &= word - 1;
                Some(ColumnId(at as u32 * 64 + bit))
            })
        })
    }

    /// `count` consecutive columns.
    pub(super) fn range(first: ColumnId, count: usize) -> ColumnSet {
        if count == 0 {
            return ColumnSet::default();
        }
        let (first, last) = (first.0 as usize, first.0 as usize + count - 1);
        let (from, to) = (u64::MAX << (first % 64), u64::MAX >> (63 - last % 64));
        let words = match last / 64 - first / 64 {
            0 => SmallVec::inline([from & to]),
            more => [from].into_iter().chain(repeat_n(u64::MAX, more - 1)).chain([to]).collect(),
        };
        ColumnSet { skipped: first / 64, words }
    }

    /// The first column that `other` holds too.
    pub(super) fn first_in(&self, other: &ColumnSet) -> Option<ColumnId> {
        let mut shared = self.numbered().map(|(at, word)| (at, word & other.word(at)));
        let (at, word) = shared.find(|(_, word)| *word != 0)?;
        Some(ColumnId(at as u32 * 64 + word.trailing_zeros()))
    }

    /// The IDs from the least column to the greatest.
    pub(super) fn span(&self) -> Option<std::ops::Range<u32>> {
        let (start, end) = (self.skipped as u32, (self.skipped + self.words.len()) as u32);
        let (first, last) = (self.words.first()?, self.words.last()?);
        Some(start * 64 + first.trailing_zeros()..end * 64 - last.leading_zeros())
    }

    #[inline]
    fn word(&self, at: usize) -> u64 {
        self.words.get(at.wrapping_sub(self.skipped)).copied().unwrap_or(0)
    }

    fn numbered(&self) -> impl Iterator<Item = (usize, u64)> {
        (self.skipped..).zip(self.words.iter().copied())
    }

    /// Makes room for the words from `start` up to `end`.
    #[inline]
    fn cover(&mut self, start: usize, end: usize) {
        if self.is_empty() {
            self.skipped = start;
        } else if start < self.skipped {
            self.words.splice(..0, std::iter::repeat_n(0, self.skipped - start));
            self.skipped = start;
        }
        if end - self.skipped > self.words.len() {
            self.words.resize(end - self.skipped, 0);
        }
    }
}

impl Extend<ColumnId> for ColumnSet {
    fn extend<I: IntoIterator<Item = ColumnId>>(&mut self, columns: I) {
        columns.into_iter().for_each(|column| self.insert(column));
    }
}

impl FromIterator<ColumnId> for ColumnSet {
    fn from_iter<I: IntoIterator<Item = ColumnId>>(columns: I) -> Self {
        let mut set = ColumnSet::default();
        set.extend(columns);
        set
    }
}

impl fmt::Debug for ColumnSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_is_the_same_however_it_was_built() {
        for (first, count) in [(0, 0), (0, 64), (63, 2), (64, 1), (100, 400)] {
            let ids = || (first..first + count).map(ColumnId);
            let range = ColumnSet::range(ColumnId(first), count as usize);
            assert!(range.iter().eq(ids()));
            assert_eq!(range.span(), (count > 0).then_some(first..first + count));
            assert_eq!(range, ids().rev().collect());
            let [low, high] =
                [true, false].map(|low| ids().filter(|id| (id.0 < 200) == low).collect());
            assert_eq!(range, ColumnSet::union(&high, &low));
            assert!(low.is_subset(&range) && low.first_in(&high).is_none());
        }
    }
}
