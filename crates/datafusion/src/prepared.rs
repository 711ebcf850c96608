//! A statement that is ready for mocona.

use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan};
use mocona::relational::{Planner, Relational};
use mocona::trace::Trace;
use mocona::{Config, Optimized};

use crate::Mocona;
use crate::export::export;
use crate::import::{Host, import};
use crate::passes::{self, Joins};
use crate::physical::Choices;
use crate::statistics::Tables;

/// A statement after DataFusion's part of planning, with the statistics of its tables.
///
/// [`Mocona::prepare`] makes one.
pub struct Prepared {
    plan: LogicalPlan,
    subqueries: Vec<Arc<LogicalPlan>>,
    tables: Tables,
    planner: Planner,
    pub(crate) config: Config,
}

impl Prepared {
    /// Takes a plan that has been through the early passes. Gives `None` if it has a subquery
    /// that DataFusion cannot turn into a join.
    pub(crate) async fn new(
        mocona: &Mocona,
        state: &SessionState,
        mut plan: LogicalPlan,
    ) -> Result<Option<Prepared>> {
        let mut subqueries = uncorrelated_subqueries(&plan)?;
        if subqueries.is_none() {
            // One in a join's condition is decorrelated only after it has been pushed down.
            plan = passes::late(state, plan, Joins::Written)?;
            subqueries = uncorrelated_subqueries(&plan)?;
        }
        let Some(subqueries) = subqueries else { return Ok(None) };
        let tables = mocona.collector().collect(state, &plan).await;
        let (planner, config) = mocona.settings(state.config_options());
        Ok(Some(Prepared { plan, subqueries, tables, planner, config }))
    }

    /// Converts the statement, rewrites it and searches for its cheapest plan, on the calling
    /// thread. Each call does all of that again.
    ///
    /// Uncorrelated scalar subqueries are the later inputs of a root named `WithSubqueries`.
    pub fn optimize(&self) -> Result<Optimized<Relational>> {
        self.search().map(|(optimized, _)| optimized)
    }

    /// Like [`Prepared::optimize`], and records how the plan came about.
    pub fn optimize_traced(&self, trace: &mut Trace) -> Result<Optimized<Relational>> {
        let (tree, _) = import(&self.plan, &self.subqueries, &self.tables)?;
        self.planner.plan_traced(&tree, &self.config, trace).map_err(external)
    }

    /// Optimizes the statement, and gives the result in DataFusion's terms too.
    pub(crate) fn choose(
        &self,
        is_remote: bool,
    ) -> Result<(Optimized<Relational>, LogicalPlan, Choices)> {
        let (optimized, host) = self.search()?;
        let (logical, choices) =
            export(&optimized.plan, &host, &self.plan, &self.subqueries, is_remote)?;
        Ok((optimized, logical, choices))
    }

    pub(crate) fn search(&self) -> Result<(Optimized<Relational>, Host<'_>)> {
        let (tree, host) = import(&self.plan, &self.subqueries, &self.tables)?;
        Ok((self.planner.plan(&tree, &self.config).map_err(external)?, host))
    }
}

fn external(error: mocona::Error) -> DataFusionError {
    DataFusionError::External(error.into())
}

/// The different scalar subqueries of a plan, at any depth, or `None` if it has a subquery that
/// is correlated or not scalar.
fn uncorrelated_subqueries(plan: &LogicalPlan) -> Result<Option<Vec<Arc<LogicalPlan>>>> {
    let mut found: Vec<Arc<LogicalPlan>> = Vec::new();
    let mut visit = |expr: &Expr| {
        Ok(match expr {
            Expr::Exists(_)
            | Expr::InSubquery(_)
            | Expr::SetComparison(_)
            | Expr::OuterReferenceColumn(..) => TreeNodeRecursion::Stop,
            Expr::ScalarSubquery(subquery) if !found.contains(&subquery.subquery) => {
                found.push(Arc::clone(&subquery.subquery));
                TreeNodeRecursion::Continue
            }
            _ => TreeNodeRecursion::Continue,
        })
    };
    let end =
        plan.apply_with_subqueries(|node| node.apply_expressions(|it| it.apply(&mut visit)))?;
    Ok((end != TreeNodeRecursion::Stop).then_some(found))
}
