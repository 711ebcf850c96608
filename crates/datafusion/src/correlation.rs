//! Keeps DataFusion from mixing up columns as it turns correlated subqueries into joins.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, Result};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::optimizer::{AnalyzerRule, ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::options::Options;
use crate::passes::any_node;

/// Gives a name of its own to each column that a correlated predicate reads, if it shares one.
///
/// Decorrelation puts all of a subquery's columns under one alias. `a.id = outer.x AND b.id =
/// outer.y` would then compare one `id` twice.
#[derive(Debug)]
pub(crate) struct NameCorrelated;

impl OptimizerRule for NameCorrelated {
    fn name(&self) -> &str {
        "mocona_subquery_names"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let LogicalPlan::Filter(filter) = &plan else { return Ok(Transformed::no(plan)) };
        if !filter.predicate.contains_outer() || !Options::of(&config.options()).enabled {
            return Ok(Transformed::no(plan));
        }
        let (schema, mut copies) = (filter.input.schema(), Vec::<(Column, String)>::new());
        let mut rename = |expr: Expr| match expr {
            Expr::Column(column) if schema.fields_with_unqualified_name(&column.name).len() > 1 => {
                let known = copies.iter().position(|copy| copy.0 == column).unwrap_or_else(|| {
                    copies.push((column, config.alias_generator().next("correlated")));
                    copies.len() - 1
                });
                Ok(Transformed::yes(Column::from_name(&copies[known].1).into()))
            }
            _ => Ok(Transformed::no(expr)),
        };
        let conjuncts = split_conjunction_owned(filter.predicate.clone());
        let (correlated, local): (Vec<_>, Vec<_>) =
            conjuncts.into_iter().partition(Expr::contains_outer);
        let Some(correlated) = conjunction(correlated) else { return Ok(Transformed::no(plan)) };
        let correlated = correlated.transform_up(&mut rename).data()?;
        if copies.is_empty() {
            return Ok(Transformed::no(plan));
        }

        let mut renamed = LogicalPlanBuilder::from(Arc::clone(&filter.input));
        if let Some(local) = conjunction(local) {
            renamed = renamed.filter(local)?;
        }
        let columns = || schema.iter().map(Expr::from);
        let copies = copies.into_iter().map(|(column, name)| Expr::from(column).alias(name));
        let renamed = renamed.project(columns().chain(copies))?.filter(correlated)?;
        renamed.project(columns())?.build().map(Transformed::yes)
    }
}

/// Adds the casts that a decorrelated predicate lacks if it reads a union. It was typed as if the
/// union's columns had the types of its first branch.
pub(crate) fn retype(plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
    if any_node(&plan, |node| matches!(node, LogicalPlan::Union(_)))? {
        TypeCoercion::new().analyze(plan, options)
    } else {
        Ok(plan)
    }
}
