//! Runs tasks that depend on each other, on any number of workers. It knows nothing of plans.
//!
//! A task is a state machine. A worker keeps a stack of them and steps the top one, which may
//! call a child, end, or wait for [`Gate`]s that other tasks own. A waiting task leaves the stack
//! and its parent goes on with other work, so no worker ever blocks on a task.
//!
//! Work moves between workers only on demand: when one is idle, another asks its newest task to
//! share. One thread therefore runs the same state machines as many, without touching a queue.
//!
//! When no task can run but some are parked, they wait in a cycle. The last worker to run dry
//! hands them all to [`Runner::stalled`], with nothing else running, and then wakes them.

mod gate;
mod queue;
mod simulate;

use gate::Dependents;
pub(crate) use gate::Gate;
use queue::Queue;

use crate::sync::{AtomicU32, CachePadded, Ordering};

/// What a task does next.
pub(crate) enum Step<'g, T> {
    /// Runs a child first. The task is stepped again when the child has ended or is waiting.
    Call(T),
    /// Lets the worker share or stop, and goes on.
    Yield,
    /// Waits until `count` of the gates have been open, or until a stall.
    Wait { gates: Vec<&'g Gate>, count: usize },
    /// Ends.
    Done,
}

/// One worker's way of running tasks, whose gates live for `'g`.
pub(crate) trait Runner<'g> {
    type Task;

    /// Advances a task.
    fn step(&mut self, task: &mut Self::Task) -> Step<'g, Self::Task>;

    /// Splits off some of a task's work for an idle worker, if that is worthwhile.
    fn share(&mut self, task: &mut Self::Task) -> Option<Self::Task>;

    /// Changes tasks that wait in a cycle so that one of them can get further.
    fn stalled(&mut self, tasks: &mut [Self::Task]);

    /// Takes a task that has ended, to use its memory again.
    fn retire(&mut self, task: Self::Task);
}

pub(crate) struct Scheduler<T> {
    queue: Queue<T>,
    dependents: Dependents<T>,
    /// Tasks in the queue, plus workers with a task. Only what it counts can raise it.
    active: CachePadded<AtomicU32>,
}

impl<T> Scheduler<T> {
    pub fn new() -> Self {
        let active = CachePadded::new(AtomicU32::new(1));
        Scheduler { queue: Queue::new(), dependents: Dependents::new(), active }
    }

    /// Works until every task has ended or [`Scheduler::stop`] is called. Exactly one worker
    /// brings the `first` task; others may join at any time, and leave after a long wait for work.
    pub fn work<'g>(&self, runner: &mut impl Runner<'g, Task = T>, mut first: Option<T>) {
        let (mut stack, is_helper) = (Vec::new(), first.is_none());
        while let Some(task) = first.take().or_else(|| self.queue.pop(is_helper)) {
            stack.push(task);
            if !self.run(runner, &mut stack) {
                return;
            }
            // Pairs with itself: the last worker to run dry sees all that the others did.
            if self.active.fetch_sub(1, Ordering::AcqRel) == 1 {
                self.stall(runner);
            }
        }
    }

    /// Steps tasks until the stack is empty. Returns false if the scheduler stopped first.
    fn run<'g>(&self, runner: &mut impl Runner<'g, Task = T>, stack: &mut Vec<T>) -> bool {
        // Tasks below this one have declined to share, and have not run since.
        let mut unasked = 0;
        while !stack.is_empty() {
            if self.queue.is_closed() {
                return false;
            }
            self.share(runner, stack, &mut unasked);
            self.step(runner, stack, &mut unasked);
        }
        true
    }

    /// Asks the newest tasks for work while a worker is idle. They have what a lone worker would do
    /// next, so the workers stay close to its order.
    #[inline]
    fn share<'g>(
        &self,
        runner: &mut impl Runner<'g, Task = T>,
        stack: &mut [T],
        unasked: &mut usize,
    ) {
        while *unasked < stack.len() && self.queue.is_hungry() {
            match stack[*unasked..].iter_mut().rev().find_map(|task| runner.share(task)) {
                Some(task) => self.spawn(task),
                None => *unasked = stack.len(),
            }
        }
    }

    /// Steps the top task.
    #[inline]
    fn step<'g>(
        &self,
        runner: &mut impl Runner<'g, Task = T>,
        stack: &mut Vec<T>,
        unasked: &mut usize,
    ) {
        let top = stack.len() - 1;
        match runner.step(&mut stack[top]) {
            Step::Call(child) => stack.push(child),
            Step::Yield => {}
            Step::Wait { gates, count } => {
                let task = stack.swap_remove(top);
                stack.extend(self.dependents.park(task, &gates, count));
            }
            Step::Done => runner.retire(stack.swap_remove(top)),
        }
        *unasked = top.min(*unasked).min(stack.len().saturating_sub(1));
    }

    fn stall<'g>(&self, runner: &mut impl Runner<'g, Task = T>) {
        let mut tasks = self.dependents.drain();
        if tasks.is_empty() {
            return self.stop();
        }
        runner.stalled(&mut tasks);
        // Counted all at once, or the first to end would look like the next stall.
        self.active.store(tasks.len() as u32, Ordering::SeqCst);
        tasks.into_iter().for_each(|task| self.queue.push(task));
    }

    fn spawn(&self, task: T) {
        // The caller's own count keeps this above zero, and the queue orders it with the task.
        self.active.fetch_add(1, Ordering::Relaxed);
        self.queue.push(task);
    }

    /// Ends the running task's ownership of `gate`, and wakes what waited for it.
    #[inline]
    pub fn release(&self, gate: &Gate) {
        self.dependents.open(gate, |task| self.spawn(task));
    }

    /// Whether a long step should yield, because a worker is idle or the scheduler has stopped.
    #[inline]
    pub fn wants_yield(&self) -> bool {
        self.queue.is_hungry() || self.queue.is_closed()
    }

    pub fn is_stopped(&self) -> bool {
        self.queue.is_closed()
    }

    /// The memory that waiting has taken so far. It is freed only with the scheduler.
    pub fn bytes(&self) -> usize {
        self.dependents.bytes()
    }

    /// Makes every worker return after its current step. Tasks that are left are dropped.
    pub fn stop(&self) {
        self.queue.close();
    }
}
