//! Sums over bitsets by table look-up.

use std::ops::Add;

use super::set::Set;

/// For each four bits of a bitset, the sum of each of their sixteen subsets. Summing over a set
/// then takes a look-up for each four bits, and no branch that depends on the set.
#[derive(Default)]
pub(super) struct Nibbles<T>(Vec<[T; 16]>);

impl<T: Copy + Default + PartialEq + Add<Output = T>> Nibbles<T> {
    /// Each bit has a value for when it is clear, and one for when it is set.
    pub fn new(values: impl ExactSizeIterator<Item = [T; 2]>) -> Self {
        let mut tables = vec![[T::default(); 16]; values.len().div_ceil(4)];
        let padded = values.chain(std::iter::repeat(Default::default())).take(4 * tables.len());
        for (i, [clear, set]) in padded.enumerate() {
            let (table, bit) = (&mut tables[i / 4], 1 << (i % 4));
            for lower in 0..bit {
                (table[lower], table[lower + bit]) = (table[lower] + clear, table[lower] + set);
            }
        }
        // Tables that add nothing need no look-up, as where all leaves are free.
        while tables.pop_if(|last| *last == [T::default(); 16]).is_some() {}
        Nibbles(tables)
    }

    #[inline(always)]
    pub fn sum(&self, words: &[u64]) -> T {
        let (mut sum, mut word) = (T::default(), words[0]);
        for (at, table) in self.0.iter().enumerate() {
            if words.len() > 1 && at % 16 == 0 {
                word = words[at / 16];
            }
            (sum, word) = (sum + table[word as usize & 15], word >> 4);
        }
        sum
    }
}

/// Tells which of up to 64 sets lie within another.
#[derive(Default)]
pub(super) struct Containment {
    outside: Nibbles<Mask>,
    all: u64,
}

impl Containment {
    pub fn new<const N: usize>(leaves: usize, sets: impl Iterator<Item = Set<N>>) -> Self {
        let (mut holding, mut all) = (vec![[Mask(0); 2]; leaves], 0);
        for (bit, set) in sets.enumerate() {
            set.iter().for_each(|leaf| holding[leaf][0].0 |= 1 << bit);
            all |= 1 << bit;
        }
        Containment { outside: Nibbles::new(holding.into_iter()), all }
    }

    /// A bit for each of the sets that has a leaf of `set`.
    pub fn meeting<const N: usize>(&self, set: Set<N>) -> u64 {
        self.outside.sum(&set.0.map(|word| !word)).0
    }

    /// A bit for each of the sets that lies within `set`.
    #[inline(always)]
    pub fn within<const N: usize>(&self, set: Set<N>) -> u64 {
        self.all & !self.outside.sum(&set.0).0
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Mask(u64);

impl Add for Mask {
    type Output = Mask;

    #[inline(always)]
    #[expect(clippy::suspicious_arithmetic_impl, reason = "the sum of two masks is their union")]
    fn add(self, other: Mask) -> Mask {
        Mask(self.0 | other.0)
    }
}
