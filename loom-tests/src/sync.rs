//! The names of mocona's `sync`, on loom.
//!
//! loom cannot see inside other crates, so each of their types has a stand-in here that orders no
//! more than the real one promises. loom runs all threads on one, and switches only *before* one of
//! its own operations, so such an operation and the plain code after it are one atomic step.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::time::Duration;

pub(crate) use crossbeam::utils::CachePadded;
pub(crate) use loom::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64, Ordering, fence};
pub(crate) use loom::thread::yield_now as pause;

/// A worker goes straight to sleep, which is the path on which a wake-up could be lost.
pub(crate) const SPINS: u32 = 0;

/// Orders nothing: the protocol alone has to keep two threads from taking one task.
pub(crate) struct AtomicCell<T>(Cell<T>, loom::cell::UnsafeCell<()>);

impl<T: Default> AtomicCell<T> {
    pub fn new(value: T) -> Self {
        AtomicCell(Cell::new(value), loom::cell::UnsafeCell::new(()))
    }

    pub fn take(&self) -> T {
        self.1.with_mut(|_| self.0.take())
    }
}

pub(crate) struct SegQueue<T> {
    len: AtomicU32,
    items: RefCell<VecDeque<T>>,
}

impl<T> SegQueue<T> {
    pub fn new() -> Self {
        SegQueue { len: AtomicU32::new(0), items: RefCell::default() }
    }

    pub fn push(&self, item: T) {
        self.len.fetch_add(1, Ordering::Release);
        self.items.borrow_mut().push_back(item);
    }

    pub fn pop(&self) -> Option<T> {
        self.len.try_update(Ordering::Acquire, Ordering::Relaxed, |n| n.checked_sub(1)).ok()?;
        self.items.borrow_mut().pop_front()
    }

    pub fn is_empty(&self) -> bool {
        self.len.load(Ordering::Relaxed) == 0
    }
}

pub(crate) struct OnceBox<T> {
    is_set: AtomicBool,
    value: OnceCell<Box<T>>,
}

impl<T> Default for OnceBox<T> {
    fn default() -> Self {
        OnceBox { is_set: AtomicBool::new(false), value: OnceCell::new() }
    }
}

impl<T> OnceBox<T> {
    pub fn get(&self) -> Option<&T> {
        self.is_set.load(Ordering::Acquire).then(|| &**self.value.get().unwrap())
    }

    pub fn get_or_init(&self, make: impl FnOnce() -> Box<T>) -> &T {
        self.get().unwrap_or_else(|| {
            let value = make();
            let _ = self.is_set.compare_exchange(false, true, Ordering::AcqRel, Ordering::Acquire);
            self.value.get_or_init(|| value)
        })
    }
}

pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

/// parking_lot waits on a borrowed guard, and loom on one that it takes.
pub(crate) struct Guard<'a, T>(Option<loom::sync::MutexGuard<'a, T>>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Mutex(loom::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> Guard<'_, T> {
        Guard(self.0.lock().ok())
    }
}

pub(crate) struct Woken;

impl Woken {
    pub fn timed_out(&self) -> bool {
        false
    }
}

pub(crate) struct Condvar(loom::sync::Condvar);

impl Condvar {
    pub fn new() -> Self {
        Condvar(loom::sync::Condvar::new())
    }

    pub fn wait<T>(&self, guard: &mut Guard<'_, T>) {
        guard.0 = self.0.wait(guard.0.take().unwrap()).ok();
    }

    /// It never times out, or a lost wake-up would go unnoticed.
    pub fn wait_for<T>(&self, guard: &mut Guard<'_, T>, _: Duration) -> Woken {
        self.wait(guard);
        Woken
    }

    pub fn notify_one(&self) {
        self.0.notify_one();
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}
