//! The rows of every part of a join graph.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use super::equality::{self, Matching};
use super::values::Values;
use super::{Estimate, MOST_ROWS, bounded, referrers, selectivity};
use crate::relational::{ColumnId, ColumnSet, Edge, JoinGraph, JoinKind, Member};

/// No weight is smaller, so that none is zero and the product of two is not either.
const LEAST_WEIGHT: f64 = 1.0 / MOST_ROWS;
/// Larger classes are not searched for composite keys, which takes a look at each pair of members.
const LARGEST_COMPOSITE_CLASS: usize = 16;

/// Gives the rows of a set of leaves. Leaf `i` is bit `i % 64` of word `i / 64`.
pub type SetRows = Arc<dyn Fn(&[u64]) -> f64 + Send + Sync>;

/// The factors whose product is the rows of a set of a [`JoinGraph`]'s leaves, in whatever
/// order they are joined. Each list runs parallel to the graph's.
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

impl Weights {
    /// The rows of a set of leaves, in which leaf `i` is bit `i % 64` of word `i / 64`.
    #[inline]
    pub fn rows(&self, graph: &JoinGraph, set: &[u64]) -> f64 {
        bounded(self.sets.as_ref().map_or_else(|| self.product(graph, set), |rows| rows(set)), 0.0)
    }

    fn product(&self, graph: &JoinGraph, set: &[u64]) -> f64 {
        let has = |leaf: &usize| set[leaf / 64] >> (leaf % 64) & 1 != 0;
        let mut product = Product::ONE;
        for (_, rows) in self.leaves.iter().enumerate().filter(|(leaf, _)| has(leaf)) {
            product.times(*rows);
        }
        for (class, counts) in graph.classes.iter().zip(&self.classes) {
            let inside = class.iter().zip(counts).filter(|(member, _)| has(&member.leaf));
            inside.map(|(_, count)| *count).reduce(|least, count| {
                product.times(1.0 / least.max(count));
                least.min(count)
            });
        }
        let predicates = graph.predicates.iter().map(|p| p.leaves.iter().all(has));
        let edges = graph.edges.iter().map(|edge| edge.needs().all(|leaf| has(&leaf)));
        for (inside, factor) in predicates.zip(&self.predicates).chain(edges.zip(&self.edges)) {
            if inside {
                product.times(*factor);
            }
        }
        product.value()
    }

    pub(super) fn new(graph: &JoinGraph, leaves: &[&Estimate]) -> Weights {
        let members: SmallVec<_, 8> =
            graph.classes.iter().map(|class| members(class, leaves)).collect();
        let mut weights = Weights {
            leaves: leaves.iter().map(|leaf| bounded(leaf.rows, LEAST_WEIGHT)).collect(),
            classes: members.iter().map(|members| equality::class(members)).collect(),
            ..Weights::default()
        };
        for (class, counts) in weights.classes.iter_mut().enumerate() {
            referrers::correct(counts, class, (graph, &members), leaves);
        }
        weights.correct_composite_keys(graph, &members);
        for predicate in &graph.predicates {
            let read = predicate.leaves.iter().copied();
            let inputs = read.clone().map(|leaf| move |c| leaves[leaf].columns.contains(c));
            let lookup = |column| values_among(read.clone(), leaves, column);
            let selectivity = selectivity::across(&predicate.condition, inputs, &lookup);
            weights.predicates.push(bounded(selectivity, least_selectivity(read.clone(), leaves)));
        }
        // The sides of an edge hold only edges that come before it, whose factors are known.
        for edge in &graph.edges {
            let (matching, [left, right]) = weights.matching(graph, edge, leaves);
            let factor = matching.rows(edge.join.kind) / left / right;
            weights.edges.push(bounded(factor, least_selectivity(edge.needs(), leaves)));
        }
        weights
    }

    /// Where two leaves meet in several classes, their columns are seldom independent. Lowers
    /// their counts until they make no more combinations than there can be. The smallest class
    /// gives way first, since the fewest other joins depend on it.
    fn correct_composite_keys(&mut self, graph: &JoinGraph, values: &[SmallVec<Values<'_>, 2>]) {
        let mut meetings = SmallVec::<_, 16>::new();
        for (class, members) in graph.classes.iter().enumerate() {
            let size = if members.len() <= LARGEST_COMPOSITE_CLASS { members.len() } else { 0 };
            for pair in (0..size).flat_map(|b| (0..b).map(move |a| [a, b])) {
                meetings.push((pair.map(|member| members[member].leaf), size, class, pair));
            }
        }
        meetings.sort_unstable();
        for shared in meetings.chunk_by(|a, b| a.0 == b.0).filter(|shared| shared.len() > 1) {
            let shared = shared.iter().map(|&(_, _, class, pair)| (class, pair));
            let pairs: Vec<_> = shared.clone().map(|(c, p)| p.map(|m| values[c][m])).collect();
            let counts =
                shared.clone().map(|(c, [a, b])| self.classes[c][a].max(self.classes[c][b]));
            let mut excess = counts.product::<f64>() / equality::combinations(&pairs);
            for (class, [a, b]) in shared {
                let counts = &mut self.classes[class];
                let old = counts[a].max(counts[b]);
                let new = (old / excess.max(1.0)).max(1.0);
                (counts[a], counts[b]) = (counts[a].min(new), counts[b].min(new));
                excess *= new / old;
            }
        }
    }

    /// How the leaves that an edge needs match, and the rows on each side.
    fn matching(
        &self,
        graph: &JoinGraph,
        edge: &Edge,
        leaves: &[&Estimate],
    ) -> (Matching, [f64; 2]) {
        let rows = [&edge.left, &edge.right].map(|side| match side[..] {
            [leaf] => self.leaves[leaf],
            _ => self.product(graph, &bits(side.iter().copied(), leaves.len())),
        });
        let rows = rows.map(|rows| bounded(rows, LEAST_WEIGHT));
        let lookup = |column| values_among(edge.needs(), leaves, column);
        (Matching::plain(&edge.join, rows, &lookup), rows)
    }

    /// Makes every weight finite and positive, whatever an estimator gave.
    pub(super) fn bounded(mut self, graph: &JoinGraph, leaves: usize) -> Weights {
        assert!(
            self.leaves.len() == leaves
                && self.classes.iter().map(Vec::len).eq(graph.classes.iter().map(Vec::len))
                && self.predicates.len() == graph.predicates.len()
                && self.edges.len() == graph.edges.len(),
            "an estimator's weights must run parallel to the lists of the join graph"
        );
        let lists = [&mut self.leaves, &mut self.predicates, &mut self.edges];
        for weight in lists.into_iter().chain(&mut self.classes).flatten() {
            *weight = bounded(*weight, LEAST_WEIGHT);
        }
        self
    }
}

/// The values of the members of a class.
fn members<'a>(class: &[Member], leaves: &[&'a Estimate]) -> SmallVec<Values<'a>, 2> {
    let mut values: SmallVec<_, 2> =
        class.iter().map(|m| leaves[m.leaf].values(m.column)).collect();
    // A leaf that a semi join has cut down to another's values loses no rows to that one again.
    for at in 0..class.len() {
        let Some(within) = values[at].spread.within else { continue };
        if let Some(other) = class.iter().position(|member| member.column == within) {
            values[other].spread.distinct = values[other].present();
        }
    }
    values
}

/// The columns that the outer joins of a graph pad, with the share of rows in which they do.
pub(super) fn padded(
    graph: &JoinGraph,
    leaves: &[&Estimate],
    weights: &Weights,
) -> Vec<(ColumnSet, f64)> {
    let mut padded = Vec::new();
    for edge in &graph.edges {
        if matches!(edge.join.kind, JoinKind::Left | JoinKind::Full) {
            let padding = weights.matching(graph, edge, leaves).0.padding(edge.join.kind);
            for (side, share) in [&edge.left, &edge.right].into_iter().zip(padding) {
                let columns = || side.iter().flat_map(|&leaf| leaves[leaf].columns.iter());
                padded.extend(share.map(|share| (columns().collect(), share)));
            }
        }
    }
    padded
}

/// The values of a column of one of the leaves `among`. A mark is in none, and so unknown.
fn values_among<'a>(
    mut among: impl Iterator<Item = usize>,
    leaves: &[&'a Estimate],
    column: ColumnId,
) -> Values<'a> {
    leaves[among.find(|&leaf| leaves[leaf].columns.contains(column)).unwrap_or(0)].values(column)
}

/// A condition is taken to keep at least one of all the combinations of its leaves' rows.
fn least_selectivity(read: impl Iterator<Item = usize>, leaves: &[&Estimate]) -> f64 {
    read.map(|leaf| 1.0 / leaves[leaf].rows.max(1.0)).product::<f64>().max(LEAST_WEIGHT)
}

/// The bitset of some of `count` leaves.
pub(in crate::relational) fn bits(
    leaves: impl Iterator<Item = usize>,
    count: usize,
) -> SmallVec<u64, 2> {
    let mut words = SmallVec::from_iter(std::iter::repeat_n(0, count.div_ceil(64)));
    leaves.for_each(|leaf| words[leaf / 64] |= 1 << (leaf % 64));
    words
}

/// A product of weights that cannot overflow on its way, as the rows of 100 tables would before
/// their selectivities come in. It is `digits * STEP.powi(steps)`.
struct Product {
    digits: f64,
    steps: i32,
}

impl Product {
    const ONE: Product = Product { digits: 1.0, steps: 0 };
    /// 2⁵⁰⁰: just above any weight, and a power of two, so that scaling loses nothing.
    const STEP: f64 = f64::from_bits((1023 + 500) << 52);

    fn times(&mut self, factor: f64) {
        self.digits *= factor;
        if self.digits > Product::STEP {
            *self = Product { digits: self.digits / Product::STEP, steps: self.steps + 1 };
        } else if self.digits < 1.0 / Product::STEP {
            *self = Product { digits: self.digits * Product::STEP, steps: self.steps - 1 };
        }
    }

    fn value(&self) -> f64 {
        self.digits * Product::STEP.powi(self.steps)
    }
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
