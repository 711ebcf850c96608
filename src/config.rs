//! How one search runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// The settings of one search. Only `deadline`, `memory_cap`, `cancel`, `disabled` and
/// [`Pruning::Aggressive`] can change the plan.
#[derive(Clone, Debug)]
pub struct Config {
    /// Where the search runs. The default is the calling thread alone.
    pub threads: Threads,
    /// What the search may leave out.
    pub pruning: Pruning,
    /// How long the search may take before it settles for the best plan so far.
    pub deadline: Option<Duration>,
    /// Roughly how many bytes the search may hold before it settles for the best plan so far.
    /// The default is 2 GiB.
    pub memory_cap: usize,
    /// Lets another thread make the search settle for the best plan so far.
    pub cancel: Option<Cancel>,
    /// The names of rules to switch off.
    pub disabled: Vec<String>,
    /// Whether to count and time each rule.
    pub profile: bool,
}

impl Default for Config {
    fn default() -> Self {
        Config {
            threads: Threads::Count(1),
            pruning: Pruning::default(),
            deadline: None,
            memory_cap: 2 << 30,
            cancel: None,
            disabled: Vec::new(),
            profile: false,
        }
    }
}

impl Config {
    /// The default settings, on `count` threads.
    pub fn with_threads(count: usize) -> Self {
        Config { threads: Threads::Count(count), ..Config::default() }
    }
}

/// Where a search runs. It starts on the calling thread, and a small one never leaves it.
#[derive(Clone, Debug)]
pub enum Threads {
    /// On this many threads, the caller included. The optimizer keeps the others for next time.
    Count(usize),
    /// On the caller and the threads of its pool, as many in all as the pool has.
    Pool(Arc<rayon::ThreadPool>),
}

/// What a search may leave out. All modes but the last give the same plan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pruning {
    /// Nothing: every alternative is explored and costed.
    Off,
    /// Costing alternatives that cannot win.
    Physical,
    /// That, and exploring expressions that lead only to alternatives that cannot win.
    #[default]
    Logical,
    /// That, and exploring any expression whose inputs cost too much, even where a rule might
    /// get rid of them. It may lose the optimum. What it loses depends on the order of work, so
    /// it runs on one thread.
    Aggressive,
}

impl std::str::FromStr for Pruning {
    type Err = crate::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "off" => Ok(Pruning::Off),
            "physical" => Ok(Pruning::Physical),
            "logical" => Ok(Pruning::Logical),
            "aggressive" => Ok(Pruning::Aggressive),
            _ => Err(crate::Error::Invalid(format!(
                "\"{name}\" is not a pruning mode; use off, physical, logical or aggressive"
            ))),
        }
    }
}

/// Stops the searches that were given a clone of it.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Makes the searches settle for the best plan so far.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    /// Whether [`Cancel::cancel`] has been called.
    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}
