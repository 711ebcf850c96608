//! Ownership of a piece of work, and the tasks that wait for it to end.

use crate::sync::{AtomicCell, AtomicI32, AtomicU32, Ordering};

/// Nobody owns the gate.
const OPEN: u32 = u32::MAX;
/// The gate has an owner, and this is the end of its list of dependents.
const END: u32 = u32::MAX - 1;

/// Guards work that one task does and others may wait for.
///
/// It is one word: open, or else the head of a list of dependents. Joining the list and opening
/// the gate both change that word atomically, so a task is either on the list that the owner
/// takes, or sees the gate open. No wake-up is lost in between.
pub(crate) struct Gate(AtomicU32);

impl Default for Gate {
    fn default() -> Self {
        Gate(AtomicU32::new(OPEN))
    }
}

impl Gate {
    /// Makes the caller the owner, unless there is one. The owner ends with
    /// [`Scheduler::release`](super::Scheduler::release).
    #[inline]
    pub fn claim(&self) -> bool {
        // Acquire pairs with the last owner's release, so that this one sees its work. The load
        // only saves a write to a line that other cores are reading.
        self.0.load(Ordering::Relaxed) == OPEN
            && self.0.compare_exchange(OPEN, END, Ordering::Acquire, Ordering::Relaxed).is_ok()
    }
}

/// A task that is parked until enough gates have opened.
struct Dependent<T> {
    /// How many more it waits for. Whoever brings this to zero takes the task.
    awaited: AtomicI32,
    task: AtomicCell<Option<Box<T>>>,
}

/// A dependent's place in one gate's list.
struct Link {
    dependent: usize,
    next: AtomicU32,
}

/// The parked tasks. Entries are never used twice, so a stale link finds no task to wake.
pub(super) struct Dependents<T> {
    parked: boxcar::Vec<Dependent<T>>,
    links: boxcar::Vec<Link>,
    /// Entries before this one have been drained.
    drained: AtomicU32,
}

impl<T> Dependents<T> {
    pub fn new() -> Self {
        let drained = AtomicU32::new(0);
        Dependents { parked: boxcar::Vec::new(), links: boxcar::Vec::new(), drained }
    }

    /// Parks `task` until `count` of `gates` have been open. It comes back at once if they have.
    pub fn park(&self, task: T, gates: &[&Gate], count: usize) -> Option<T> {
        let dependent = self.parked.push(Dependent {
            awaited: AtomicI32::new(count as i32),
            task: AtomicCell::new(Some(Box::new(task))),
        });
        let mut open = gates.iter().filter(|gate| !self.join(gate, dependent));
        open.find_map(|_| self.count_down(dependent))
    }

    /// Puts a dependent on a gate's list, unless the gate is open.
    fn join(&self, gate: &Gate, dependent: usize) -> bool {
        let link = self.links.push(Link { dependent, next: AtomicU32::new(END) });
        let push = |head| {
            // Published by the exchange below.
            self.links[link].next.store(head, Ordering::Relaxed);
            (head != OPEN).then_some(link as u32)
        };
        // Both sides pair with the swap in `open`: it sees the link, or we see the owner's work.
        gate.0.try_update(Ordering::AcqRel, Ordering::Acquire, push).is_ok()
    }

    /// Opens a gate, and passes on each task that waited for nothing else.
    #[inline]
    pub fn open(&self, gate: &Gate, mut wake: impl FnMut(T)) {
        // Pairs with `Gate::claim` and `join`.
        let mut link = gate.0.swap(OPEN, Ordering::AcqRel);
        while link != END {
            let Link { dependent, next } = &self.links[link as usize];
            self.count_down(*dependent).map(&mut wake);
            // Written before the exchange in `join` that the swap acquired.
            link = next.load(Ordering::Relaxed);
        }
    }

    fn count_down(&self, dependent: usize) -> Option<T> {
        let Dependent { awaited, task } = &self.parked[dependent];
        // Pairs with itself: the last to count sees the work of all the owners before it.
        if awaited.fetch_sub(1, Ordering::AcqRel) == 1 {
            task.take().map(|task| *task)
        } else {
            None
        }
    }

    pub fn bytes(&self) -> usize {
        self.parked.count() * size_of::<Dependent<T>>() + self.links.count() * size_of::<Link>()
    }

    /// Takes every task that is still parked. No task may be running.
    pub fn drain(&self) -> Vec<T> {
        let end = self.parked.count();
        let start = self.drained.swap(end as u32, Ordering::SeqCst) as usize;
        (start..end).filter_map(|i| self.parked[i].task.take()).map(|task| *task).collect()
    }
}
