//! How a search would run on more cores than the machine has.

use std::time::{Duration, Instant};

use crate::{Config, Error, Model, Optimized, Optimizer, Tree};

/// A search on simulated workers.
#[non_exhaustive]
pub struct Simulated<M: Model> {
    /// Its result, with the same plan as on real threads.
    pub optimized: Optimized<M>,
    /// How long it would take.
    pub elapsed: Duration,
    /// The time in tasks, summed over the workers.
    pub busy: Duration,
    /// The part of `elapsed` before the first task and after the last, when the memo is freed.
    pub serial: Duration,
}

/// Runs a search on the calling thread, as if each of `config.threads` had a core.
///
/// The real tasks run in the order that their real durations would give, so the result shows idle
/// workers, and work that a single thread would have pruned. It does not show what cores cost each
/// other in caches and memory. Timing each step slows it: compare with one simulated worker.
///
/// # Errors
///
/// As for [`Optimizer::optimize`].
pub fn simulate<M: Model>(
    optimizer: &Optimizer<M>,
    tree: &Tree<M::Op>,
    required: M::Props,
    config: &Config,
) -> Result<Simulated<M>, Error> {
    let start = Instant::now();
    let (optimized, (elapsed, busy), playing) =
        optimizer.with_search(tree, required, config, |search| {
            let start = Instant::now();
            let (times, playing) = (search.simulate(), start.elapsed());
            Ok((search.result()?, times, playing))
        })?;
    let serial = start.elapsed() - playing;
    Ok(Simulated { optimized, elapsed: elapsed + serial, busy, serial })
}
