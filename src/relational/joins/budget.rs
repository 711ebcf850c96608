//! How much searching a join graph is worth.
//!
//! The budget is spent before the search starts, by choosing the space to search. One that counted
//! finished work would vary with threads and pruning, and so would the plan.

use super::greedy::Greedy;
use super::links::Link;
use super::partition::Adjacency;
use super::set::Part;
use crate::relational::Cluster;
use crate::relational::components::Components;

/// How hard to look for the best join order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Budget {
    /// In proportion to the rows that each worker is expected to handle: from 300,000 splits, which
    /// covers any join of 12 inputs, to 2,000,000. A cluster gets fewer for a larger join in which
    /// most orders tie. Past that, a narrower space is searched and the plan is not exact.
    #[default]
    Auto,
    /// Every order, however long that takes, for joins of up to 1,024 inputs.
    Exact,
    /// Every order if the graph has no more than about this many splits, and else a narrower space.
    Splits(usize),
}

const LEAST: usize = 300_000;
const MOST: usize = 2_000_000;
/// A split takes as long to look at as a row or two take to join, and planning should be a small
/// part of the whole.
const ROWS_PER_SPLIT: f64 = 8.0;
/// On a cluster, a split takes this many times as long, since exchanges loosen the bounds.
const CLUSTER_WEIGHT: f64 = 4.0;
/// If most joins tie as well, next to nothing is pruned, and each set counts as this many splits.
const TIED_SET_WEIGHT: usize = 100;
/// The most left-deep orders whose bushy trees are searched.
const MOST_ORDERS: usize = 8;
/// A narrow space prunes little, so each of its splits counts this many times.
const NARROW_WEIGHT: usize = 4;
/// And each step of a beam search this many. A wider beam seldom finds a better order.
const BEAM_WEIGHT: usize = 16;

/// How a graph that is too large for its budget is searched.
pub(super) struct Narrowing {
    /// The most items in a block.
    pub width: usize,
    /// How many orders of them to search, besides greedy's.
    pub orders: usize,
    /// How many joins a beam search may try for each item of a block with cycles.
    pub steps: usize,
}

impl Budget {
    /// The splits that a graph may have, if its greedy plan handles this many rows.
    pub(super) fn splits(self, rows: f64, cluster: Option<&Cluster>) -> usize {
        let rows = cluster.map_or(rows, |it| rows / CLUSTER_WEIGHT / it.workers as f64);
        match self {
            Budget::Auto => ((rows / ROWS_PER_SPLIT) as usize).clamp(LEAST, MOST),
            Budget::Exact => usize::MAX,
            Budget::Splits(splits) => splits,
        }
    }

    /// The connected sets of leaves that a graph with this `greedy` plan may have, beside its limit
    /// on splits. There are always enough for a chain or a cycle.
    pub(super) fn sets(self, greedy: &Greedy, cluster: Option<&Cluster>) -> usize {
        let leaves = greedy.joins.len() + 1;
        let is_tied = cluster.is_some() && 2 * greedy.ties >= leaves;
        if self != Budget::Auto || !is_tied || self.covers_any(leaves) {
            return usize::MAX;
        }
        (self.splits(greedy.rows, cluster) / TIED_SET_WEIGHT).max(leaves * leaves)
    }

    /// Whether any graph of this many leaves is within the budget, and quick to search.
    pub(super) fn covers_any(self, leaves: usize) -> bool {
        clique_splits(leaves) <= self.splits(0.0, None).min(LEAST) as f64
    }
}

fn clique_splits(leaves: usize) -> f64 {
    3f64.powi(leaves as i32) / 2.0
}

/// Whether a graph has no more than about `allowed` splits, and so many connected `sets`. It takes
/// a small part of their time.
pub(super) fn fits<const N: usize>(
    adjacency: &Adjacency<N>,
    leaves: usize,
    links: &[Link],
    (allowed, sets): (usize, usize),
) -> bool {
    if allowed == usize::MAX {
        return true;
    }
    // A set of a tree has a split for each link. A set of a clique of `k` has `1.5^k / 2` on
    // average, and a clique needs `k` leaves with `k - 1` neighbours.
    let mut degrees: Vec<usize> = (0..leaves).map(|leaf| adjacency.of(leaf).len()).collect();
    degrees.sort_unstable_by(|a, b| b.cmp(a));
    let clique =
        degrees.iter().enumerate().take_while(|&(others, &degree)| degree >= others).count();
    let per_set = (leaves as f64).max(1.5f64.powi(clique as i32)) / 2.0;

    let mut components = Components::new(leaves);
    let apart = leaves - links.iter().filter(|&&(a, b)| components.unite(a, b)).count();
    let most_sets = ((allowed as f64 - clique_splits(apart)) / per_set).min(sets as f64) as usize;
    adjacency.count_connected(most_sets) <= most_sets
}

/// The widest blocks, and then the most orders, that `allowed` splits pay for.
pub(super) fn narrowing(leaves: usize, links: usize, allowed: usize) -> Narrowing {
    // Building a join takes time for each link that it cuts.
    let weight = NARROW_WEIGHT + links / leaves;
    // Blocks of `k` items come to `leaves · k² / 6` splits for each order.
    let squares = 6 * (allowed.min(64 * MOST) / weight) / leaves;
    let width = (squares / 2).isqrt().clamp(2, leaves);
    let orders = (squares / (width * width)).saturating_sub(1).min(MOST_ORDERS);
    Narrowing { width, orders, steps: allowed.min(MOST) / BEAM_WEIGHT / leaves }
}
