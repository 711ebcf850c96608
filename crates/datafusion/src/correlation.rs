//! Keeps DataFusion from mixing up columns as it turns correlated subqueries into joins.

use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use crate::passes::Rewritten;

/// DataFusion's rules for `EXISTS` and `IN`, for scalar subqueries, and for `LATERAL`.
pub(crate) const PREDICATES_TO_JOINS: &str = "decorrelate_predicate_subquery";
pub(crate) const SCALARS_TO_JOINS: &str = "scalar_subquery_to_join";
pub(crate) const LATERALS_TO_JOINS: &str = "decorrelate_lateral_join";

/// Applies one of those rules, once each column that a correlated predicate reads has a name of
/// its own.
///
/// They put all of a subquery's columns under one alias, so `a.id = outer.x AND b.id = outer.y`
/// would compare one `id` twice. The renaming cannot be a rule by itself, since a scalar subquery
/// that is grouped by such a column is not valid between the two steps.
pub(crate) fn decorrelate(
    rule: &dyn OptimizerRule,
    plan: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Rewritten {
    let takes_scalars = rule.name() == SCALARS_TO_JOINS;
    let rename_within = |mut expr: Expr| {
        let subquery = match &mut expr {
            Expr::ScalarSubquery(subquery) if takes_scalars => subquery,
            Expr::Exists(Exists { subquery, .. })
            | Expr::InSubquery(InSubquery { subquery, .. })
                if !takes_scalars =>
            {
                subquery
            }
            _ => return Ok(Transformed::no(expr)),
        };
        let renamed =
            LogicalPlan::clone(&subquery.subquery).transform_up(|it| rename(it, config))?;
        subquery.subquery = Arc::new(renamed.data);
        Ok(Transformed::new_transformed(expr, renamed.transformed))
    };
    let rename_lateral = |input: LogicalPlan| {
        if is_lateral(&input) {
            input.transform_up(|it| rename(it, config))
        } else {
            Ok(Transformed::no(input))
        }
    };
    let renamed = match (rule.name(), &plan) {
        (LATERALS_TO_JOINS, LogicalPlan::Join(join)) if is_lateral(&join.right) => {
            plan.map_children(rename_lateral)?
        }
        (LATERALS_TO_JOINS, _) => Transformed::no(plan),
        _ => plan.map_expressions(|expr| expr.transform_up(rename_within))?,
    };
    renamed.transform_data(|plan| rule.rewrite(plan, config))
}

fn is_lateral(input: &LogicalPlan) -> bool {
    match input {
        LogicalPlan::SubqueryAlias(alias) => is_lateral(&alias.input),
        _ => matches!(input, LogicalPlan::Subquery(_)),
    }
}

/// Makes the correlated part of a filter read copies of the columns that share a name.
fn rename(plan: LogicalPlan, config: &dyn OptimizerConfig) -> Rewritten {
    let filter = match &plan {
        LogicalPlan::Filter(filter) if filter.predicate.contains_outer() => filter,
        _ => return Ok(Transformed::no(plan)),
    };
    let conjuncts = split_conjunction_owned(filter.predicate.clone());
    let (correlated, local): (Vec<_>, Vec<_>) =
        conjuncts.into_iter().partition(Expr::contains_outer);
    let Some(correlated) = conjunction(correlated) else { return Ok(Transformed::no(plan)) };

    let (schema, mut copies) = (filter.input.schema(), Vec::<(Column, String)>::new());
    let to_copy = |expr: Expr| match expr {
        Expr::Column(column) if schema.fields_with_unqualified_name(&column.name).len() > 1 => {
            let known = copies.iter().position(|copy| copy.0 == column).unwrap_or_else(|| {
                copies.push((column, config.alias_generator().next("correlated")));
                copies.len() - 1
            });
            Ok(Transformed::yes(Column::from_name(&copies[known].1).into()))
        }
        _ => Ok(Transformed::no(expr)),
    };
    let correlated = correlated.transform_up(to_copy).data()?;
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
