//! Tasks that are ready to run, and workers that sleep until there is one.
//!
//! A worker without a task looks for one for a while, then sleeps. To sleep it takes the lock,
//! counts itself as a sleeper, and looks once more. To publish a task, a worker pushes it and
//! then reads the count of sleepers. Each has a fence between its write and its read, so at least
//! one sees the other: the sleeper finds the task, or the publisher finds the sleeper. In the
//! second case the publisher takes the lock, which the sleeper holds until it is waiting, so the
//! notification cannot come too early.
//!
//! A helper sleeps only for so long, and then leaves. Its thread belongs to a pool, and may have
//! taken up the search while waiting inside a job that the search itself needs. The first worker
//! never leaves, so every task is still run.

use std::time::Duration;

use crate::sync::{
    AtomicBool, AtomicI32, AtomicU32, CachePadded, Condvar, Mutex, Ordering, SPINS, SegQueue,
    fence, pause,
};

/// How long a helper sleeps before it leaves.
const PATIENCE: Duration = Duration::from_millis(20);

pub(super) struct Queue<T> {
    ready: SegQueue<T>,
    /// Idle workers less ready tasks. Running workers read it at every step.
    hunger: CachePadded<AtomicI32>,
    closed: AtomicBool,
    sleepers: AtomicU32,
    lock: Mutex<()>,
    wake: Condvar,
}

impl<T> Queue<T> {
    pub fn new() -> Self {
        Queue {
            ready: SegQueue::new(),
            hunger: CachePadded::new(AtomicI32::new(0)),
            closed: AtomicBool::new(false),
            sleepers: AtomicU32::new(0),
            lock: Mutex::new(()),
            wake: Condvar::new(),
        }
    }

    /// Whether a worker is idle with no task on its way. The count behind it is only a hint, so
    /// no access to that orders anything.
    #[inline]
    pub fn is_hungry(&self) -> bool {
        self.hunger.load(Ordering::Relaxed) > 0
    }

    pub fn push(&self, task: T) {
        self.hunger.fetch_sub(1, Ordering::Relaxed);
        self.ready.push(task);
        fence(Ordering::SeqCst);
        // Ordered by the fence, which pairs with the one in `sleep`.
        if self.sleepers.load(Ordering::Relaxed) > 0 {
            let _asleep = self.lock.lock();
            self.wake.notify_one();
        }
    }

    /// Stands in for idle workers, in a simulation.
    pub fn set_hunger(&self, hunger: i32) {
        self.hunger.store(hunger, Ordering::SeqCst);
    }

    /// Takes the tasks that are ready, in a simulation.
    pub fn drain(&self) -> impl Iterator<Item = T> {
        std::iter::from_fn(|| self.ready.pop())
    }

    /// Waits for a task. There is none once the queue is closed, or for a helper that has slept
    /// too long.
    pub fn pop(&self, is_helper: bool) -> Option<T> {
        self.hunger.fetch_add(1, Ordering::Relaxed);
        let mut spins = SPINS;
        while !self.is_closed() {
            if let Some(task) = self.ready.pop() {
                return Some(task);
            }
            if spins > 0 {
                pause();
                spins -= 1;
            } else if self.sleep(is_helper) {
                spins = SPINS;
            } else {
                break;
            }
        }
        self.hunger.fetch_sub(1, Ordering::Relaxed);
        None
    }

    /// Returns false if a helper has not been woken in time.
    fn sleep(&self, is_helper: bool) -> bool {
        let mut guard = self.lock.lock();
        self.sleepers.fetch_add(1, Ordering::Relaxed);
        // Orders the count, and pairs with the fence in `push`.
        fence(Ordering::SeqCst);
        let mut is_woken = true;
        if self.ready.is_empty() && !self.is_closed() {
            if is_helper {
                is_woken = !self.wake.wait_for(&mut guard, PATIENCE).timed_out();
            } else {
                self.wake.wait(&mut guard);
            }
        }
        // A stale count costs only a needless notification.
        self.sleepers.fetch_sub(1, Ordering::Relaxed);
        is_woken
    }

    /// Sends every worker home, now or when it next looks.
    pub fn close(&self) {
        self.closed.store(true, Ordering::SeqCst);
        let _asleep = self.lock.lock();
        self.wake.notify_all();
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        // Pairs with the store in `close`; a sleeper is ordered with it by the lock.
        self.closed.load(Ordering::Acquire)
    }
}
