//! The rows of every part of a join graph.

use std::fmt;
use std::sync::Arc;

/// Gives the rows of a set of leaves. Leaf `i` is bit `i % 64` of word `i / 64`.
pub type SetRows = Arc<dyn Fn(&[u64]) -> f64 + Send + Sync>;

/// The factors whose product is the rows of a set of a [`JoinGraph`](crate::relational::JoinGraph)'s
/// leaves, in whatever order they are joined. Each list runs parallel to the graph's.
///
/// By the time that the search reads them, all are finite and above zero.
#[derive(Clone, Default)]
pub struct Weights {
    /// The rows of each leaf.
    pub leaves: Vec<f64>,
    /// For each member of each class, its distinct values `d`, corrected for NULLs, skew and
    /// composite keys. The members within a set have the selectivity `min(d) / product(d)`.
    pub classes: Vec<Vec<f64>>,
    /// The selectivity of each predicate, for the sets that hold all its leaves.
    pub predicates: Vec<f64>,
    /// The factor of each edge, for the sets that hold all leaves that it needs.
    pub edges: Vec<f64>,
    /// Replaces the product, for an estimator that knows the rows of whole sets.
    pub sets: Option<SetRows>,
}

impl fmt::Debug for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Weights")
            .field("leaves", &self.leaves)
            .field("classes", &self.classes)
            .field("predicates", &self.predicates)
            .field("edges", &self.edges)
            .finish_non_exhaustive()
    }
}
