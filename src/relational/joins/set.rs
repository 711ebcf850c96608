//! Sets of a join graph's leaves.

use std::hash::Hash;
use std::ops::{BitAnd, BitOr, Sub};

/// Some leaves, however they are stored.
pub(super) trait Part {
    fn len(&self) -> usize;
    fn contains(&self, leaf: usize) -> bool;
    fn leaves(&self) -> impl Iterator<Item = usize>;
}

/// A bitset of `N` words. One word serves up to 64 leaves at the speed of a plain integer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Set<const N: usize>(pub [u64; N]);

impl<const N: usize> Set<N> {
    pub const EMPTY: Self = Set([0; N]);

    #[inline(always)]
    pub fn single(leaf: usize) -> Self {
        let mut set = Self::EMPTY;
        set.0[leaf / 64 % N] = 1 << (leaf % 64);
        set
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    #[inline(always)]
    pub fn meets(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    #[inline(always)]
    pub fn is_within(self, other: Self) -> bool {
        (self - other).is_empty()
    }

    /// The lowest leaf.
    #[inline(always)]
    pub fn first(self) -> Option<usize> {
        let word = self.0.iter().position(|&word| word != 0)?;
        Some(word * 64 + self.0[word].trailing_zeros() as usize)
    }

    /// Takes out the lowest leaf.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<usize> {
        let leaf = self.first()?;
        let word = &mut self.0[leaf / 64 % N];
        *word &= *word - 1;
        Some(leaf)
    }

    /// The leaf of a set of one.
    #[inline(always)]
    pub fn only(mut self) -> Option<usize> {
        self.pop().filter(|_| self.is_empty())
    }

    #[inline(always)]
    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || self.pop())
    }

    #[inline(always)]
    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Set(std::array::from_fn(|word| combine(self.0[word], other.0[word])))
    }

    /// The next subset of `of`, counting up from the empty one and then around to it again.
    #[inline(always)]
    pub fn next_subset(mut self, of: Self) -> Self {
        let mut carry = true;
        for (word, mask) in self.0.iter_mut().zip(of.0) {
            (*word, carry) = (*word | !mask).overflowing_add(carry.into());
        }
        self & of
    }
}

impl<const N: usize> Part for Set<N> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    #[inline(always)]
    fn contains(&self, leaf: usize) -> bool {
        self.0[leaf / 64 % N] >> (leaf % 64) & 1 == 1
    }

    #[inline(always)]
    fn leaves(&self) -> impl Iterator<Item = usize> {
        self.iter()
    }
}

impl<const N: usize> FromIterator<usize> for Set<N> {
    fn from_iter<I: IntoIterator<Item = usize>>(leaves: I) -> Self {
        leaves.into_iter().fold(Self::EMPTY, |set, leaf| set | Self::single(leaf))
    }
}

impl<const N: usize> BitOr for Set<N> {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        self.zip(other, |a, b| a | b)
    }
}

impl<const N: usize> BitAnd for Set<N> {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        self.zip(other, |a, b| a & b)
    }
}

impl<const N: usize> Sub for Set<N> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.zip(other, |a, b| a & !b)
    }
}
