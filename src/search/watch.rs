//! The deadline, the memory cap and the cancel handle.
//!
//! Reaching one does not abandon the search; it makes it *hurry*. A goal that has a plan keeps it.
//! A goal with a limit gives up, since some goal above it has a plan. Any other takes the first
//! plan that it finds. So the best plan so far is completed, and comes out the usual way.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::{Duration, Instant};

use crate::config::{Cancel, Config};
use crate::plan::Stop;

/// How many expressions a hurried search may still explore, for groups that have no plan without.
const GRACE: i32 = 2000;

pub(super) struct Watch {
    start: Instant,
    deadline: Option<Duration>,
    cancel: Option<Cancel>,
    pub memory_cap: usize,
    reason: OnceLock<Stop>,
    grace: AtomicI32,
}

impl Watch {
    pub fn new(config: &Config) -> Self {
        Watch {
            start: Instant::now(),
            deadline: config.deadline,
            cancel: config.cancel.clone(),
            memory_cap: config.memory_cap,
            reason: OnceLock::new(),
            grace: AtomicI32::new(GRACE),
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    /// Looks at the cancel handle and the clock, and tells whether to hurry.
    #[inline]
    pub fn check(&self) -> bool {
        if self.is_hurried() {
            return true;
        }
        if self.cancel.as_ref().is_some_and(Cancel::is_cancelled) {
            self.hurry(Stop::Cancelled);
        } else if self.deadline.is_some_and(|deadline| self.elapsed() >= deadline) {
            self.hurry(Stop::Deadline);
        }
        self.is_hurried()
    }

    #[inline]
    pub fn is_hurried(&self) -> bool {
        self.reason.get().is_some()
    }

    #[cold]
    pub fn hurry(&self, reason: Stop) {
        let _ = self.reason.set(reason);
    }

    /// Whether a hurried search may explore one more expression.
    pub fn grant(&self) -> bool {
        self.grace.fetch_sub(1, Ordering::SeqCst) > 0
    }

    pub fn reason(&self) -> Stop {
        self.reason.get().copied().unwrap_or(Stop::Finished)
    }
}
