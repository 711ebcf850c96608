//! The operators that mocona keeps as they are, while it optimizes what is above and below.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, Window};
use mocona::Tree;
use mocona::relational::{ColumnId, Distribution, Op, Opaque, OpaqueColumn, RowsHint};

use super::scope::Scope;
use super::{Importer, Relation};

/// A node of DataFusion's that stands behind an [`Opaque`].
pub(crate) struct Kept<'a> {
    pub node: &'a LogicalPlan,
    /// The columns of each input, in the order that the node expects.
    pub inputs: Vec<Vec<ColumnId>>,
}

impl<'a> Importer<'a> {
    pub(super) fn opaque(&mut self, node: &'a LogicalPlan) -> Result<Relation<'a>> {
        let (mut trees, mut inputs) = (Vec::new(), Vec::new());
        for input in node.inputs() {
            let (tree, columns) = self.whole(input)?;
            trees.push(tree);
            inputs.push(columns);
        }
        let mut columns = Vec::new();
        for (index, field) in node.schema().fields().iter().enumerate() {
            let (id, sources) = match node {
                LogicalPlan::Union(_) => {
                    (self.new_column(), inputs.iter().map(|input| input[index]).collect())
                }
                LogicalPlan::Window(window) if let Some(&id) = inputs[0].get(index) => {
                    (id, if partitions_by(window, index) { vec![id] } else { Vec::new() })
                }
                LogicalPlan::Join(_) | LogicalPlan::AsOfJoin(_)
                    if let Some(&id) = inputs[0].get(index) =>
                {
                    (id, Vec::new())
                }
                _ => (self.new_column(), Vec::new()),
            };
            columns.push(OpaqueColumn { id, name: field.name().clone(), sources });
        }
        let scope = Scope::new(node.schema(), columns.iter().map(|column| column.id).collect());
        let rows = match node {
            LogicalPlan::Values(values) => RowsHint::About(values.values.len() as u64),
            LogicalPlan::EmptyRelation(empty) => RowsHint::About(empty.produce_one_row.into()),
            LogicalPlan::Join(_) | LogicalPlan::AsOfJoin(_) => RowsHint::First,
            _ if inputs.is_empty() => RowsHint::About(UNKNOWN_ROWS),
            _ => RowsHint::Sum,
        };
        let requires = match node {
            LogicalPlan::Window(_) => {
                let keys = columns.iter().filter(|it| !it.sources.is_empty()).map(|it| it.id);
                if keys.clone().count() > 0 {
                    Distribution::hashed(keys)
                } else {
                    Distribution::Single
                }
            }
            LogicalPlan::Limit(_) | LogicalPlan::RecursiveQuery(_) => Distribution::Single,
            // DataFusion exchanges what the others need within them.
            _ => Distribution::Any,
        };
        let opaque =
            Opaque { id: self.host.kept.len(), name: name(node).into(), columns, rows, requires };
        self.host.kept.push(Kept { node, inputs });
        Ok(Relation { tree: Tree::new(Op::Opaque(Arc::new(opaque)), trees), scope })
    }
}

/// The rows of a source that says nothing of its size.
const UNKNOWN_ROWS: u64 = 1000;

/// Whether all of a window's functions partition by its input's column at `index`.
fn partitions_by(window: &Window, index: usize) -> bool {
    let schema = window.input.schema();
    let is_it = |key: &Expr| {
        key.try_as_col().is_some_and(|key| schema.maybe_index_of_column(key) == Some(index))
    };
    window.window_expr.iter().all(|expr| match super::unalias(expr) {
        Expr::WindowFunction(function) => function.params.partition_by.iter().any(is_it),
        _ => false,
    })
}

fn name(node: &LogicalPlan) -> &str {
    match node {
        LogicalPlan::Aggregate(_) => "GroupingSets",
        LogicalPlan::AsOfJoin(_) => "AsOfJoin",
        LogicalPlan::Copy(_) => "Copy",
        LogicalPlan::Distinct(_) => "Distinct",
        LogicalPlan::Dml(statement) => statement.name(),
        LogicalPlan::EmptyRelation(_) | LogicalPlan::Values(_) => "Values",
        LogicalPlan::Extension(extension) => extension.node.name(),
        LogicalPlan::Join(_) => "NullAwareMarkJoin",
        LogicalPlan::Limit(_) => "Limit",
        LogicalPlan::MaterializedCte(_) => "MaterializedCte",
        LogicalPlan::RecursiveQuery(_) => "RecursiveQuery",
        LogicalPlan::Repartition(_) => "Repartition",
        LogicalPlan::Union(_) => "Union",
        LogicalPlan::Unnest(_) => "Unnest",
        LogicalPlan::Window(_) => "Window",
        _ => "Statement",
    }
}
