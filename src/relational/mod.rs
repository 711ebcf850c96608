//! The built-in relational model.
//!
//! A host converts its query to a [`Tree`](crate::Tree) of [`Op`]s, or a person writes one with
//! [`Query`]. A [`Planner`] turns it into a plan, and [`explain`] prints that. The [`Estimator`]
//! and the [`CostModel`] can be replaced.

mod check;
mod cluster;
mod column;
mod components;
mod cost;
mod estimate;
mod explain;
mod gather;
mod graph;
mod join;
mod joins;
mod logic;
mod model;
mod op;
mod planner;
mod props;
mod query;
mod rules;
mod scalar;
mod table;
mod value;
mod ways;

pub use cluster::Cluster;
pub use column::{ColumnId, ColumnSet};
pub use cost::{Algorithm, COut, CostModel, JoinRates, RowCosts};
pub use estimate::{Estimate, Estimator, SetRows, Statistics, Weights};
pub use explain::{Names, explain, explain_tree, rounded};
pub use graph::{Edge, JoinGraph, Leaves, Member, Predicate};
pub use join::{Join, JoinKey, JoinKind, Side};
pub use joins::Budget;
pub use model::{Facts, Relational};
pub use op::{Aggregate, Op, OpKind, Opaque, OpaqueColumn, Output, Phase, RowsHint, Scan};
pub use planner::Planner;
pub use props::{Distribution, HashKey, Order, Props, SortKey};
pub use query::Query;
pub use rules::rewrite_rules;
pub use scalar::{Comparison, Function, Literal, Scalar, Total};
pub use table::{Column, Referrer, Table};
pub use value::Value;
