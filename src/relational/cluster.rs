//! The workers that a plan runs on.

/// How many workers run a plan side by side, and what it costs to move rows among them.
///
/// A cost is then the time of all workers together, those that wait included. Work that they share
/// costs what it does on one machine. Work that each repeats, or that one does alone, costs
/// `workers` times that. Rates are in the unit of the [`CostModel`](super::CostModel), and the
/// defaults suit [`RowCosts`](super::RowCosts). All must be zero or more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cluster {
    /// How many workers there are.
    pub workers: usize,
    /// Whether they are threads of one process. They can then agree on which rows of a
    /// replicated input had a match, so any kind of join may broadcast either side.
    pub shares_memory: bool,
    /// For each row that a shuffle hashes, writes, sends and reads.
    pub network: f64,
    /// For each row that a worker reads in a broadcast or a gather.
    pub copy: f64,
    /// For each worker's start on a shuffle, however few rows it moves.
    pub startup: f64,
    /// How many rows one worker can hold in a hash table.
    pub memory: f64,
    /// For each row beyond that.
    pub spill: f64,
}

impl Cluster {
    /// Workers that send each other rows over a network.
    pub fn of(workers: usize) -> Self {
        Cluster {
            workers,
            shares_memory: false,
            network: 40.0,
            copy: 4.0,
            startup: 0.0,
            memory: 1e7,
            spill: 40.0,
        }
    }

    /// The threads of one process.
    pub fn of_threads(workers: usize) -> Self {
        Cluster {
            shares_memory: true,
            network: 2.75,
            copy: 0.0,
            startup: 1e4,
            memory: f64::INFINITY,
            ..Cluster::of(workers)
        }
    }

    /// The cost of `work` that each worker repeats, or that one does while the others wait.
    #[inline]
    pub(super) fn unshared(&self, work: f64) -> f64 {
        work * self.workers as f64
    }

    /// The cost of sending each row to the worker that its hash names.
    #[inline]
    pub(super) fn shuffle(&self, rows: f64) -> f64 {
        self.network * rows + self.unshared(self.startup)
    }

    /// The cost of sending all rows to one worker, or to each.
    #[inline]
    pub(super) fn collect(&self, rows: f64) -> f64 {
        self.unshared(self.copy * rows)
    }

    /// The cost of each worker's holding so many rows.
    #[inline]
    pub(super) fn holding(&self, rows: f64) -> f64 {
        if rows > self.memory { self.unshared(self.spill * (rows - self.memory)) } else { 0.0 }
    }

    /// The cost of the workers' holding a share each of so many rows.
    #[inline]
    pub(super) fn holding_shares(&self, rows: f64) -> f64 {
        self.holding(rows / self.workers as f64)
    }
}
