//! Merging groups without a lock, and without moving anything.
//!
//! Two groups merge only when each can derive all of the other. So one of them simply stops
//! exploring and forwards to the other from then on. Its ID stays valid.
//!
//! A group forwards to a complete one, or else to an older one, and a complete group never
//! forwards. So forwarding has no cycles. And as a group is younger than the inputs of its first
//! expression, it never comes to be defined by itself alone.
//!
//! One derivation does not survive a merge: the one that goes through the merged group, as from
//! `a` by way of `f(b)` to `b`. It leaves the survivor waiting for itself, and in that stall the
//! survivor inherits what it can no longer derive.

use crate::sync::{AtomicU32, Ordering};

const GROWING: u32 = u32::MAX;
const COMPLETE: u32 = u32::MAX - 1;

/// Whether a group is still growing, has all its expressions, or forwards to another.
pub(crate) struct Identity {
    state: AtomicU32,
    /// Higher than that of any group that existed when this one was made.
    birth: u32,
}

impl Identity {
    pub fn new(birth: u32) -> Self {
        Identity { state: AtomicU32::new(GROWING), birth }
    }

    #[inline]
    fn state(&self) -> u32 {
        // Pairs with `change`: a complete group's expressions are visible.
        self.state.load(Ordering::Acquire)
    }

    fn change(&self, to: u32) -> bool {
        // Release pairs with `state`.
        self.state.compare_exchange(GROWING, to, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }

    /// Whether the group has all its expressions, and stands for itself for good.
    #[inline]
    pub fn is_complete(&self) -> bool {
        self.state() == COMPLETE
    }

    /// Whether exploring may still add to the group.
    #[inline]
    pub fn is_growing(&self) -> bool {
        self.state() == GROWING
    }

    /// Marks the group as complete, unless it forwards by now.
    pub fn complete(&self) {
        self.change(COMPLETE);
    }

    /// The group that this one was merged into.
    #[inline]
    pub fn forward(&self) -> Option<u32> {
        Some(self.state()).filter(|&state| state < COMPLETE)
    }
}

/// Merges two groups, of which each can derive the other, unless both are complete.
/// Returns the group that this call made forward, if any.
pub(crate) fn merge<'a>(
    mut a: u32,
    mut b: u32,
    identity: impl Fn(u32) -> &'a Identity,
) -> Option<u32> {
    while a != b {
        let (x, y) = (identity(a), identity(b));
        let (loser, survivor) = match (x.state(), y.state()) {
            (COMPLETE, COMPLETE) => break,
            (GROWING, COMPLETE) => (a, b),
            (COMPLETE, GROWING) => (b, a),
            (GROWING, GROWING) if x.birth > y.birth => (a, b),
            (GROWING, GROWING) => (b, a),
            _ => {
                (a, b) = (x.forward().unwrap_or(a), y.forward().unwrap_or(b));
                continue;
            }
        };
        if identity(loser).change(survivor) {
            return Some(loser);
        }
    }
    None
}
