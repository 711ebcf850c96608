//! Joins of many inputs, free of any order.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{ColumnId, ColumnSet, Join, Scalar};

/// Ascending indexes of a [`JoinGraph`]'s inputs.
pub type Leaves = SmallVec<usize, 2>;

/// A join of two or more inputs, its leaves, with all that limits their order.
///
/// An edge *applies* to a split of a set of leaves in two if the set holds all leaves that the
/// edge needs, and neither part does. The split is valid if:
///
/// - each edge that applies has its `left` in one part and its `right` in the other, and each part
///   is within the edge's limit for it;
/// - where an edge that is not inner applies, no other edge, class or predicate does.
///
/// All trees of valid splits give the same result, whatever cross products they have, and the
/// written tree is one of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct JoinGraph {
    /// Sets of columns that are all equal, and not NULL. Each has at most one member in a leaf,
    /// and lists them by ascending leaf.
    pub classes: Vec<Vec<Member>>,
    /// The other inner predicates that may run as soon as their leaves have met.
    pub predicates: Vec<Predicate>,
    /// The joins that are not inner, and the inner predicates that have to wait for one.
    /// Each comes after those that lie within one of its sides.
    pub edges: Vec<Edge>,
    /// The left and right input of each join as written, inputs first.
    /// With `n` leaves, a number below `n` is a leaf and
    /// `n + i` is the result of `written[i]`. So there are `n - 1` of them.
    pub written: Vec<[usize; 2]>,
    /// How many rules of the search it took to make this graph from a written one.
    pub rewrites: usize,
}

/// A column in a class of equal columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Member {
    /// The leaf that has the column.
    pub leaf: usize,
    /// The column.
    pub column: ColumnId,
}

/// A conjunct over two or more leaves. [`Join::add`] makes it part of a join.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Predicate {
    /// The leaves that it reads.
    pub leaves: Leaves,
    /// The conjunct.
    pub condition: Scalar,
}

/// A join that needs certain leaves on each side.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    /// Its kind, which is never `Right`, and its condition.
    pub join: Arc<Join>,
    /// The leaves that its left input must have; at least one.
    pub left: Leaves,
    /// The leaves that its right input must have; at least one.
    pub right: Leaves,
    /// The only leaves that its left input may have. Only a full join has this limit.
    pub left_limit: Option<Leaves>,
    /// The only leaves that its right input may have. All but inner joins have this limit.
    pub right_limit: Option<Leaves>,
}

impl JoinGraph {
    /// The columns of the result, given those of each leaf.
    pub(super) fn columns<'a>(&self, leaves: impl Iterator<Item = &'a ColumnSet>) -> ColumnSet {
        let hiding = || self.edges.iter().filter(|edge| !edge.join.kind.keeps_right());
        // In how many right sides of semi, anti and mark joins each leaf lies.
        let mut hidden = vec![0; if self.edges.is_empty() { 0 } else { self.written.len() + 1 }];
        hiding().flat_map(|edge| &edge.right).for_each(|&leaf| hidden[leaf] += 1);
        let visible = |leaf: usize| hidden.get(leaf).is_none_or(|&count| count == 0);

        let mut columns = ColumnSet::default();
        leaves.enumerate().filter(|(at, _)| visible(*at)).for_each(|(_, l)| columns.insert_all(l));
        let marks = hiding().filter(|edge| edge.left.iter().any(|&leaf| visible(leaf)));
        columns.extend(marks.filter_map(|edge| edge.join.kind.mark()));
        columns
    }
}

impl Edge {
    /// The leaves that it needs, on either side.
    pub(super) fn needs(&self) -> impl Iterator<Item = usize> + Clone {
        self.left.iter().chain(&self.right).copied()
    }
}
