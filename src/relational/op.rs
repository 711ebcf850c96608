//! The operators.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{ColumnId, Distribution, HashKey, Join, JoinGraph, Order, Scalar, Side, Table};
use crate::Operator;

/// A relational operator. All but `Join` and `JoinGraph` can be part of a plan.
///
/// Columns go by their IDs and have no positions. Rules drop projections that only hide columns,
/// so an input may come to have more columns than it was written with.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Reads a table.
    Scan(Arc<Scan>),
    /// Keeps the rows for which the predicate is true.
    Filter(Scalar),
    /// Computes these columns, and drops all others.
    Project(Arc<[Output]>),
    /// Joins a left and a right input, by an algorithm yet to be chosen.
    Join(Arc<Join>),
    /// Joins any number of inputs, in an order yet to be chosen.
    JoinGraph(Arc<JoinGraph>),
    /// Groups rows in a hash table.
    Aggregate(Arc<Aggregate>),
    /// SQL's `ORDER BY`. It does no work itself: it requires the order of its input, which gets a
    /// [`Op::Sort`] unless it has a cheaper way.
    OrderBy(Order),
    /// Skips some rows, and ends after some more.
    Limit {
        /// How many rows to skip.
        skip: u64,
        /// How many rows to keep after those, if not all.
        fetch: Option<u64>,
    },
    /// An operator of the host's, which stays as it is.
    Opaque(Arc<Opaque>),
    /// Builds a hash table on the keys of the given side, and probes it with the other.
    HashJoin(Arc<Join>, Side),
    /// Merges two inputs that are sorted on their keys. The order that each input provides tells
    /// which key comes first, and in which direction.
    MergeJoin(Arc<Join>),
    /// Holds the given side in memory, and tests it against each row of the other. It has no keys.
    NestedLoopJoin(Arc<Join>, Side),
    /// Sorts its input. It is the enforcer of an order.
    Sort(Order),
    /// Groups an input that is sorted by its groups, one group at a time.
    StreamAggregate(Arc<Aggregate>),
    /// Puts out the first so many of each worker's rows in an order, and holds no more than those.
    TopN(Order, u64),
    /// Sends each row to the worker that the hash of the keys names.
    Shuffle(Arc<[HashKey]>),
    /// Sends each row to every worker.
    Broadcast,
    /// Sends all rows to one worker, which merges them to keep this order, if it is not empty.
    Gather(Order),
}

/// What patterns match on: one kind for each variant of [`Op`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the variants of `Op` have the docs")]
pub enum OpKind {
    Scan,
    Filter,
    Project,
    Join,
    JoinGraph,
    Aggregate,
    OrderBy,
    Limit,
    Opaque,
    HashJoin,
    MergeJoin,
    NestedLoopJoin,
    Sort,
    StreamAggregate,
    TopN,
    Shuffle,
    Broadcast,
    Gather,
}

/// One use of a table in a query.
#[derive(Clone, Debug)]
pub struct Scan {
    /// The host's number for this use.
    pub id: usize,
    /// The table.
    pub table: Arc<Table>,
    /// The name that the query knows it by.
    pub alias: String,
    /// The ID of the table's first column. The others follow in order.
    pub first: ColumnId,
}

/// A column that a projection or an aggregate puts out.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Output {
    /// The column. One that is only passed on, under any name, should keep its ID: joins are
    /// reordered across a projection only if all its columns do.
    pub id: ColumnId,
    /// The name that plans show for a new column.
    pub name: String,
    /// Its value.
    pub value: Scalar,
}

/// `GROUP BY`, or `DISTINCT`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Aggregate {
    /// What rows are grouped by. With nothing here the result is one row, even for no input.
    pub groups: Vec<Output>,
    /// The aggregates, each a [`Scalar::Call`].
    ///
    /// Where a rule has made two operators of one, both use the same IDs for their results, so
    /// each call of the upper one has its own column as its only argument.
    pub aggregates: Vec<Output>,
    /// Which part of the work it does.
    pub phase: Phase,
    /// Whether no join may move into or out of its input. Rules fix the aggregates that they make.
    pub is_fixed: bool,
}

/// Which part of the work an [`Aggregate`] does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Phase {
    /// All of it, so the rows of a group must be on one worker.
    #[default]
    Whole,
    /// Turns each worker's rows into states. It may put out a group more than once.
    Partial,
    /// Merges those states into results.
    Final,
}

/// An operator that only the host understands, such as a window or a union, over any inputs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Opaque {
    /// The host's number for it. Operators that agree in every field must be interchangeable.
    pub id: usize,
    /// The text that plans show.
    pub name: String,
    /// Every column that it puts out, new or passed on.
    pub columns: Vec<OpaqueColumn>,
    /// How many rows to expect of it.
    pub rows: RowsHint,
    /// How it needs each input to lie among the workers of a cluster.
    pub requires: Distribution,
}

/// A column that an [`Opaque`] operator puts out.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OpaqueColumn {
    /// The column. If an input has the same ID, its estimate is kept.
    pub id: ColumnId,
    /// The name that plans show for a new column.
    pub name: String,
    /// For each input, the column whose values this one has, provided that a filter on it may as
    /// well run on every input: a column of a union, or one that a window partitions by.
    /// If empty, no filter on this column moves below the operator.
    pub sources: Vec<ColumnId>,
}

/// How the rows of an [`Opaque`] operator follow from those of its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RowsHint {
    /// As many as all its inputs together.
    Sum,
    /// As many as its first input.
    First,
    /// This many, whatever its inputs.
    About(u64),
}

impl Op {
    /// The join, if this is a logical or a physical one of two inputs.
    #[inline]
    pub fn as_join(&self) -> Option<&Arc<Join>> {
        match self {
            Op::Join(join)
            | Op::HashJoin(join, _)
            | Op::MergeJoin(join)
            | Op::NestedLoopJoin(join, _) => Some(join),
            _ => None,
        }
    }

    /// The aggregate, if this is a hashed or a streaming one.
    pub fn as_aggregate(&self) -> Option<&Arc<Aggregate>> {
        match self {
            Op::Aggregate(aggregate) | Op::StreamAggregate(aggregate) => Some(aggregate),
            _ => None,
        }
    }
}

impl Operator for Op {
    type Kind = OpKind;

    #[inline]
    fn kind(&self) -> OpKind {
        match self {
            Op::Scan(_) => OpKind::Scan,
            Op::Filter(_) => OpKind::Filter,
            Op::Project(_) => OpKind::Project,
            Op::Join(_) => OpKind::Join,
            Op::JoinGraph(_) => OpKind::JoinGraph,
            Op::Aggregate(_) => OpKind::Aggregate,
            Op::OrderBy(_) => OpKind::OrderBy,
            Op::Limit { .. } => OpKind::Limit,
            Op::Opaque(_) => OpKind::Opaque,
            Op::HashJoin(..) => OpKind::HashJoin,
            Op::MergeJoin(_) => OpKind::MergeJoin,
            Op::NestedLoopJoin(..) => OpKind::NestedLoopJoin,
            Op::Sort(_) => OpKind::Sort,
            Op::StreamAggregate(_) => OpKind::StreamAggregate,
            Op::TopN(..) => OpKind::TopN,
            Op::Shuffle(_) => OpKind::Shuffle,
            Op::Broadcast => OpKind::Broadcast,
            Op::Gather(_) => OpKind::Gather,
        }
    }

    #[inline]
    fn is_physical(&self) -> bool {
        !matches!(self, Op::Join(_) | Op::JoinGraph(_))
    }
}

impl Scan {
    /// The ID of the table's column at `index`.
    pub fn column(&self, index: usize) -> ColumnId {
        ColumnId(self.first.0 + index as u32)
    }

    /// The IDs of all the table's columns, in order.
    pub fn columns(&self) -> impl Iterator<Item = ColumnId> {
        (0..self.table.columns.len()).map(|index| self.column(index))
    }
}

/// Within one query these fields tell scans apart, so statistics are never compared or hashed.
impl PartialEq for Scan {
    fn eq(&self, other: &Scan) -> bool {
        (self.id, self.first, &self.alias) == (other.id, other.first, &other.alias)
    }
}

impl Eq for Scan {}

impl Hash for Scan {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.id, self.first).hash(state);
    }
}

impl Aggregate {
    /// The groups, and then the aggregates.
    pub fn outputs(&self) -> impl Iterator<Item = &Output> {
        self.groups.iter().chain(&self.aggregates)
    }

    /// Whether it does nothing but drop columns and duplicates.
    pub(super) fn is_distinct(&self) -> bool {
        self.aggregates.is_empty() && self.groups.iter().all(Output::is_kept)
    }

    /// Whether it has groups, and rules may move joins into and out of its input.
    pub(super) fn is_movable(&self) -> bool {
        !self.is_fixed
            && !self.groups.is_empty()
            && self.outputs().all(|output| !output.value.is_volatile())
    }
}

impl Output {
    /// Passes a column on as it is.
    pub fn keep(id: ColumnId) -> Self {
        Output { id, name: String::new(), value: Scalar::Column(id) }
    }

    /// Whether this only passes a column on.
    pub fn is_kept(&self) -> bool {
        self.value.as_column() == Some(self.id)
    }
}
