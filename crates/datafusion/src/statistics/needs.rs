//! Which statistics a plan has any use for.

use std::collections::{BTreeSet, HashMap, HashSet};

use datafusion::arrow::datatypes::Schema;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan};

/// A plan's scans, and the columns that decide how many rows its operators return.
///
/// Columns are followed by name alone. That may take in a column too many where tables share a
/// name, which costs a little reading and nothing else.
#[derive(Default)]
pub(super) struct Needs {
    pub scans: Vec<TableScan>,
    wanted: HashSet<String>,
    /// For each name that a projection or a union gives, the names that it is computed from.
    sources: HashMap<String, HashSet<String>>,
}

impl Needs {
    pub fn of(plan: &LogicalPlan) -> Needs {
        let mut needs = Needs::default();
        _ = plan.apply_with_subqueries(|node| {
            needs.visit(node);
            Ok(TreeNodeRecursion::Continue)
        });
        let mut open: Vec<String> = needs.wanted.iter().cloned().collect();
        while let Some(name) = open.pop() {
            let sources = needs.sources.remove(&name).unwrap_or_default();
            open.extend(sources.into_iter().filter(|source| needs.wanted.insert(source.clone())));
        }
        needs
    }

    /// The wanted columns of a table, leaving out lists and the like.
    pub fn columns(&self, schema: &Schema) -> BTreeSet<usize> {
        let fields = schema.fields().iter().enumerate();
        let wanted =
            fields.filter(|(_, f)| self.wanted.contains(f.name()) && !f.data_type().is_nested());
        wanted.map(|(index, _)| index).collect()
    }

    fn visit(&mut self, node: &LogicalPlan) {
        match node {
            LogicalPlan::TableScan(scan) => {
                add_names(&scan.filters, &mut self.wanted);
                self.scans.push(scan.clone());
            }
            LogicalPlan::Filter(filter) => add_names([&filter.predicate], &mut self.wanted),
            LogicalPlan::Join(join) => {
                let keys = join.on.iter().flat_map(|(left, right)| [left, right]);
                add_names(keys.chain(&join.filter), &mut self.wanted);
            }
            LogicalPlan::Aggregate(aggregate) => add_names(&aggregate.group_expr, &mut self.wanted),
            LogicalPlan::Distinct(_) | LogicalPlan::Subquery(_) => {
                self.wanted.extend(node.schema().fields().iter().map(|field| field.name().clone()));
            }
            LogicalPlan::Projection(projection) => {
                for (expr, field) in projection.expr.iter().zip(projection.schema.fields()) {
                    if !matches!(expr, Expr::Column(_)) {
                        add_names([expr], self.sources.entry(field.name().clone()).or_default());
                    }
                }
            }
            LogicalPlan::Union(union) => {
                for input in &union.inputs {
                    for (output, input) in union.schema.fields().iter().zip(input.schema().fields())
                    {
                        self.sources
                            .entry(output.name().clone())
                            .or_default()
                            .insert(input.name().clone());
                    }
                }
            }
            _ => {}
        }
    }
}

fn add_names<'a>(exprs: impl IntoIterator<Item = &'a Expr>, names: &mut HashSet<String>) {
    for expr in exprs {
        _ = expr.apply(|part| {
            if let Expr::Column(column) | Expr::OuterReferenceColumn(_, column) = part {
                names.insert(column.name.clone());
            }
            Ok(TreeNodeRecursion::Continue)
        });
    }
}
