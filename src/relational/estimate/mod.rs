//! Estimates of rows.

mod weights;

use std::sync::Arc;

pub use weights::{SetRows, Weights};

use super::{ColumnSet, Scan};

/// What is guessed about a result.
#[derive(Clone, Debug)]
pub struct Estimate {
    /// How many rows it has.
    pub rows: f64,
    /// Its columns.
    pub columns: ColumnSet,
    detail: Option<Arc<Detail>>,
}

#[derive(Debug)]
struct Detail {
    scan: Option<Arc<Scan>>,
    weights: Option<Arc<Weights>>,
}

impl Estimate {
    /// An estimate that knows nothing of the values in its columns.
    #[inline]
    pub fn new(rows: f64, columns: ColumnSet) -> Self {
        Estimate { rows, columns, detail: None }
    }

    /// The scan that the rows come from, if only filters and projections lie between.
    pub fn scan(&self) -> Option<&Arc<Scan>> {
        self.detail.as_ref()?.scan.as_ref()
    }

    /// The weights, if this is the estimate of a [`JoinGraph`](super::JoinGraph).
    pub fn weights(&self) -> Option<&Arc<Weights>> {
        self.detail.as_ref()?.weights.as_ref()
    }
}
