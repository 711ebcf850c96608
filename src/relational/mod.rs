//! The built-in relational model.

mod column;
mod estimate;
mod graph;
mod join;
mod op;
mod props;
mod scalar;
mod table;
mod value;

pub use column::{ColumnId, ColumnSet};
pub use estimate::{Estimate, SetRows, Weights};
pub use graph::{Edge, JoinGraph, Leaves, Member, Predicate};
pub use join::{Join, JoinKey, JoinKind, Side};
pub use op::{Aggregate, Op, OpKind, Opaque, OpaqueColumn, Output, RowsHint, Scan};
pub use props::{Order, Props, SortKey};
pub use scalar::{Comparison, Function, Literal, Scalar};
pub use table::{Column, Table};
pub use value::Value;
