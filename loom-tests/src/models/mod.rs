//! The models, and what they share.

mod goals;
mod merging;
mod scheduling;
mod slots;
mod tables;
mod workers;

use std::cell::Cell;
use std::rc::Rc;

/// Runs `model` in every interleaving with up to so many preemptions, or `LOOM_MAX_PREEMPTIONS`.
fn check(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(model);
}

/// Runs `work` on `count` threads, the caller's first, and returns what each gave.
fn on_threads<S: 'static, T: 'static>(
    count: usize,
    shared: &Rc<S>,
    work: impl Fn(&S, usize) -> T + Copy + 'static,
) -> Vec<T> {
    let spawn = |index| {
        let shared = Rc::clone(shared);
        loom::thread::spawn(move || work(&shared, index))
    };
    let others: Vec<_> = (1..count).map(spawn).collect();
    let first = work(shared, 0);
    std::iter::once(first).chain(others.into_iter().map(|other| other.join().unwrap())).collect()
}

/// Plain memory. loom fails a model in which nothing orders a write with another access.
#[derive(Default)]
struct Data(Cell<u32>, loom::cell::UnsafeCell<()>);

impl Data {
    fn get(&self) -> u32 {
        self.1.with(|_| self.0.get())
    }

    fn add(&self, amount: u32) {
        self.1.with_mut(|_| self.0.update(|value| value + amount));
    }
}
