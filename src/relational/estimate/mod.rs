//! Estimates of rows.

mod equality;
mod operators;
mod referrers;
mod selectivity;
mod values;
mod weights;

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;
use values::Spread;
pub(super) use weights::bits;
pub use weights::{SetRows, Weights};

use super::{ColumnId, ColumnSet, JoinGraph, Op, Scalar, Scan};
use crate::Tree;

/// No estimate is larger, so that the product of two is still finite.
const MOST_ROWS: f64 = 1e150;

/// Guesses how many rows results have. Each method defaults to what [`Statistics`] does, so an
/// estimator can call that, and change only what it knows better.
pub trait Estimator: Send + Sync + 'static {
    /// The estimate of any operator but a join graph.
    fn estimate(&self, op: &Op, inputs: &[&Estimate]) -> Estimate {
        operators::estimate(op, inputs)
    }

    /// The weights of a join graph, from which the rows of all its parts follow.
    /// [`Estimate::scan`] tells which table a leaf is.
    fn weigh(&self, graph: &JoinGraph, leaves: &[&Estimate]) -> Weights {
        Weights::new(graph, leaves)
    }
}

/// The default estimator. It reads the keys and statistics of each [`Table`](super::Table).
#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics;

impl Estimator for Statistics {}

/// What is guessed about a result.
#[derive(Clone)]
pub struct Estimate {
    /// How many rows it has.
    pub rows: f64,
    /// Its columns.
    pub columns: ColumnSet,
    /// A tree with the shape of the expression. Each operator records only what it changes, and
    /// a column is looked up when it is needed, so wide tables and deep plans cost nothing extra.
    detail: Option<Tree<Detail>>,
}

/// What one operator adds to the knowledge of columns.
#[derive(Default)]
struct Detail {
    rows: f64,
    columns: ColumnSet,
    /// The scan that the rows come from, if only filters and projections lie between.
    scan: Option<Arc<Scan>>,
    /// The operator's predicate, if it is a filter.
    filter: Option<Scalar>,
    /// The columns that the operator computes or narrows.
    changed: SmallVec<(ColumnId, Spread), 1>,
    /// The columns that an outer join pads, with the share of rows in which it does.
    padded: Vec<(ColumnSet, f64)>,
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
        self.detail.as_ref()?.op().scan.as_ref()
    }

    /// The weights, if this is the estimate of a [`JoinGraph`].
    pub fn weights(&self) -> Option<&Arc<Weights>> {
        self.detail.as_ref()?.op().weights.as_ref()
    }

    fn detailed(detail: Detail, inputs: &[&Estimate]) -> Self {
        let inputs = inputs.iter().filter_map(|input| input.detail.clone());
        let (rows, columns) = (detail.rows, detail.columns.clone());
        Estimate { rows, columns, detail: Some(Tree::new(detail, inputs)) }
    }

    pub(super) fn of_graph(graph: &JoinGraph, leaves: &[&Estimate], weights: Weights) -> Self {
        let weights = weights.bounded(graph, leaves.len());
        let detail = Detail {
            rows: weights.rows(graph, &bits(0..leaves.len(), leaves.len())),
            columns: graph.columns(leaves.iter().map(|leaf| &leaf.columns)),
            padded: weights::padded(graph, leaves, &weights),
            weights: Some(Arc::new(weights)),
            ..Detail::default()
        };
        Estimate::detailed(detail, leaves)
    }

    /// Makes the rows a finite number, whatever an estimator gave.
    pub(super) fn bounded(self) -> Self {
        Estimate { rows: bounded(self.rows, 0.0), ..self }
    }
}

/// Brings `number` between `least` and [`MOST_ROWS`]. NaN becomes `least`.
fn bounded(number: f64, least: f64) -> f64 {
    if number > least { number.min(MOST_ROWS) } else { least }
}

/// Brings `number` between zero and one. NaN becomes zero.
fn share(number: f64) -> f64 {
    bounded(number, 0.0).min(1.0)
}

impl fmt::Debug for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rows of {:?}", self.rows, self.columns)
    }
}
