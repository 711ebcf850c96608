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
use values::{Spread, Values};
pub(super) use weights::bits;
pub use weights::{SetRows, Weights};

use super::{ColumnId, ColumnSet, HashKey, JoinGraph, Op, Scalar, Scan};
use crate::Tree;

/// No estimate is larger, so that the product of two is still finite.
const MOST_ROWS: f64 = 1e150;
/// A partial aggregate is taken to keep no more than this share of its input. Estimates of groups
/// err high, and one that finds few duplicates can pass its rows on at little cost.
const MOST_PARTIAL: f64 = 0.99;

/// Guesses how many rows results have. Each method defaults to what [`Statistics`] does, so an
/// estimator can call that, and change only what it knows better.
pub trait Estimator: Send + Sync + 'static {
    /// The estimate of an operator. That of a join graph, a top-N or a final phase follows from
    /// others, and a partial phase is estimated as if it did the whole work.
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
    /// Whether the operator is the host's, and so may put other values under the same IDs.
    is_opaque: bool,
    /// The operator and its weights, if it is a join graph.
    graph: Option<(Arc<JoinGraph>, Arc<Weights>)>,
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
    pub(super) fn weights(&self) -> Option<&Arc<Weights>> {
        self.detail.as_ref()?.op().graph.as_ref().map(|(_, weights)| weights)
    }

    /// `value`, and then the other columns of the result that joins below have made equal to it.
    #[inline]
    pub(super) fn equals(&self, value: &Scalar) -> HashKey {
        let mut equal = HashKey::inline([value.clone()]);
        let (Some(column), mut next) = (value.as_column(), self.detail.as_ref()) else {
            return equal;
        };
        while let Some(tree) = next.filter(|tree| !tree.op().is_opaque) {
            let classes = tree.op().graph.iter().flat_map(|(graph, _)| &graph.classes);
            for class in classes.filter(|class| class.iter().any(|member| member.column == column))
            {
                let others = class.iter().map(|member| member.column).filter(|&it| it != column);
                equal.extend(others.filter(|&it| self.columns.contains(it)).map(Scalar::Column));
            }
            next = tree.inputs().iter().find(|input| input.op().columns.contains(column));
        }
        equal
    }

    /// How many different values an expression has in the result.
    pub(super) fn distinct(&self, value: &Scalar) -> f64 {
        Values::of(value, &|column| self.values(column)).present()
    }

    pub(super) fn at_most(&self, rows: f64) -> Self {
        Estimate { rows: self.rows.min(rows), ..self.clone() }
    }

    /// From the estimate of a whole aggregate, that of its partial phase: each worker puts out the
    /// groups of which it has a row.
    pub(super) fn partial(self, input: f64, workers: f64) -> Self {
        let seen = 1.0 - (1.0 - 1.0 / workers).powf(input / self.rows);
        let rows = (self.rows * workers * seen).min(input * MOST_PARTIAL);
        let whole = Detail { rows: self.rows, columns: self.columns.clone(), ..Detail::default() };
        Estimate { rows: bounded(rows, 1.0), ..Estimate::detailed(whole, &[&self]) }
    }

    /// The inverse of [`Estimate::partial`], so that phases change no estimate above them.
    pub(super) fn finished(&self) -> Self {
        let rows = self.detail.as_ref().map_or(self.rows, |whole| whole.op().rows);
        Estimate { rows, ..self.clone() }
    }

    fn detailed(detail: Detail, inputs: &[&Estimate]) -> Self {
        let inputs = inputs.iter().filter_map(|input| input.detail.clone());
        let (rows, columns) = (detail.rows, detail.columns.clone());
        Estimate { rows, columns, detail: Some(Tree::new(detail, inputs)) }
    }

    pub(super) fn of_graph(graph: &Arc<JoinGraph>, leaves: &[&Estimate], weights: Weights) -> Self {
        let weights = weights.bounded(graph, leaves.len());
        let detail = Detail {
            rows: weights.rows(graph, &bits(0..leaves.len(), leaves.len())),
            columns: graph.columns(leaves.iter().map(|leaf| &leaf.columns)),
            padded: weights::padded(graph, leaves, &weights),
            graph: Some((Arc::clone(graph), Arc::new(weights))),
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
