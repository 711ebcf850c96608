//! Everything that the concurrency protocol uses to synchronize.
//!
//! `loom-tests` compiles the protocol's files against a module with the same names, built on
//! loom, so the model checker runs the code that ships.

pub(crate) use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64, Ordering, fence};

pub(crate) use crossbeam::atomic::AtomicCell;
pub(crate) use crossbeam::queue::SegQueue;
pub(crate) use crossbeam::utils::CachePadded;
pub(crate) use once_cell::race::OnceBox;
pub(crate) use parking_lot::{Condvar, Mutex};

/// How often an idle worker looks for a task before it sleeps: about a fifth of a millisecond.
pub(crate) const SPINS: u32 = 400;

/// Passes a little time between two looks. Yielding instead would, on a busy machine, keep a
/// worker awake but off its core for whole time slices.
pub(crate) fn pause() {
    (0..16).for_each(|_| std::hint::spin_loop());
}
