//! A few words that are read and written together, by threads that never wait for each other.
//!
//! This is a sequence lock whose users give up: a read that meets a write finds nothing, and a write
//! that meets another is dropped.

use crate::sync::{AtomicU64, Ordering, fence};

pub(crate) struct Slot<const N: usize> {
    /// Zero until the first write, and odd during each.
    version: AtomicU64,
    words: [AtomicU64; N],
}

impl<const N: usize> Slot<N> {
    #[inline]
    pub fn new() -> Self {
        Slot { version: AtomicU64::new(0), words: std::array::from_fn(|_| AtomicU64::new(0)) }
    }

    /// Whether it has never been written. This is only a hint, and orders nothing.
    #[inline(always)]
    pub fn seems_empty(&self) -> bool {
        self.version.load(Ordering::Relaxed) == 0
    }

    /// The first word, or zero. This too is only a hint.
    #[inline(always)]
    pub fn glance(&self) -> u64 {
        self.words[0].load(Ordering::Relaxed)
    }

    /// The words of one write.
    #[inline(always)]
    pub fn read(&self) -> Option<[u64; N]> {
        // Pairs with the end of `write`, so no word is older than this version.
        let version = self.version.load(Ordering::Acquire);
        let words = std::array::from_fn(|at| self.words[at].load(Ordering::Relaxed));
        // Pairs with the fence in `write`: after a newer word, a newer version is seen too.
        fence(Ordering::Acquire);
        let is_whole = self.version.load(Ordering::Relaxed) == version & !1;
        (is_whole && version != 0).then_some(words)
    }

    #[inline]
    pub fn write(&self, words: [u64; N]) {
        // Only a guess, which the exchange checks.
        let even = self.version.load(Ordering::Relaxed) & !1;
        // Acquire puts this write's words after those of the last.
        if self
            .version
            .compare_exchange(even, even + 1, Ordering::Acquire, Ordering::Relaxed)
            .is_ok()
        {
            // The fence pairs with the one in `read`, and the last store with its first load.
            fence(Ordering::Release);
            self.words.iter().zip(words).for_each(|(word, new)| word.store(new, Ordering::Relaxed));
            self.version.store(even + 2, Ordering::Release);
        }
    }
}
