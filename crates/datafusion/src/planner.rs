//! The query planner that runs mocona, and then the planner that the session had before.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::SessionState;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::{ExplainFormat, LogicalPlan, WriteOp};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use mocona::Cancel;

use crate::options::Options;
use crate::passes::{self, Joins};
use crate::prepared::Prepared;
use crate::{Mocona, explain, physical};

/// Why a statement whose subquery is still there runs as it was written.
pub(crate) const CORRELATED: &str = "DataFusion cannot turn one of its subqueries into a join";

#[derive(Debug)]
pub(crate) struct Planner {
    pub mocona: Mocona,
    /// The session's own planner, unless that was DataFusion's default.
    pub inner: Option<Arc<dyn QueryPlanner + Send + Sync>>,
}

#[async_trait]
impl QueryPlanner for Planner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let state = session.as_any().downcast_ref::<SessionState>();
        let Some(state) = state.filter(|state| Options::of(state.config_options()).enabled) else {
            return self.inner(plan, session).await;
        };
        let statement = Statement::new(plan);
        if let Some(reason) = reason_to_leave_alone(statement.query)? {
            return self.as_written(statement, state, reason).await;
        }
        let error = match self.optimized(statement, state).await {
            Ok(Some(plan)) => return Ok(plan),
            Ok(None) => return self.as_written(statement, state, CORRELATED).await,
            Err(error) => error,
        };
        // If this fails too, the fault is the query's and not mocona's.
        let reason = format!("mocona failed: {}", error.strip_backtrace());
        let plan = self.as_written(statement, state, &reason).await?;
        self.mocona.count_failure();
        log::warn!("a query runs in its written order because {reason}");
        Ok(plan)
    }
}

impl Planner {
    async fn optimized(
        &self,
        statement: Statement<'_>,
        state: &SessionState,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let prepared = Prepared::new(&self.mocona, state, statement.query.clone()).await?;
        let Some(mut prepared) = prepared else { return Ok(None) };
        let _guard = CancelOnDrop(prepared.config.cancel.insert(Cancel::default()).clone());
        let (mocona, state) = (self.mocona.clone(), state.clone());
        let search = move || {
            let (optimized, query, choices) = prepared.choose(mocona.is_remote)?;
            let query = passes::late(&state, query, Joins::Chosen)?;
            let state = physical::session_for(&mocona, &query, state, Some(choices))?;
            Ok::<_, DataFusionError>((optimized, query, state))
        };
        let search = SpawnedTask::spawn_blocking(|| passes::on_large_stack(search));
        let (optimized, query, state) = crate::task::join(search).await?;
        let plan = self.inner(&statement.with_query(query)?, &state).await?;
        self.explained(statement, plan, || explain::text(&optimized)).map(Some)
    }

    async fn as_written(
        &self,
        statement: Statement<'_>,
        state: &SessionState,
        reason: &str,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let query = passes::late(state, statement.query.clone(), Joins::Written)?;
        let state = physical::session_for(&self.mocona, &query, state.clone(), None)?;
        let plan = self.inner(&statement.with_query(query)?, &state).await?;
        self.explained(statement, plan, || format!("Left alone: {reason}."))
    }

    /// Adds mocona's row to an `EXPLAIN`, unless its format is for a program to read.
    fn explained(
        &self,
        statement: Statement<'_>,
        plan: Arc<dyn ExecutionPlan>,
        text: impl FnOnce() -> String,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let format = match statement.explain.filter(|_| !self.mocona.is_remote) {
            Some(LogicalPlan::Explain(explain)) => &explain.explain_format,
            Some(LogicalPlan::Analyze(analyze)) => &analyze.format,
            _ => return Ok(plan),
        };
        match format {
            ExplainFormat::Indent | ExplainFormat::Tree => explain::prepend(&text(), plan),
            ExplainFormat::PostgresJSON | ExplainFormat::Graphviz => Ok(plan),
        }
    }

    async fn inner(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        match &self.inner {
            Some(planner) => planner.create_physical_plan(plan, session).await,
            None => DefaultPhysicalPlanner::default().create_physical_plan(plan, session).await,
        }
    }
}

fn reason_to_leave_alone(query: &LogicalPlan) -> Result<Option<&'static str>> {
    let has_joins = passes::any_node(query, |node| matches!(node, LogicalPlan::Join(_)))?;
    Ok(match query {
        LogicalPlan::Dml(dml) if !matches!(dml.op, WriteOp::Insert(_)) => {
            Some("it changes rows in place")
        }
        _ => (!has_joins).then_some("it has no joins"),
    })
}

/// A query, perhaps inside an `EXPLAIN`.
#[derive(Clone, Copy)]
struct Statement<'a> {
    explain: Option<&'a LogicalPlan>,
    query: &'a LogicalPlan,
}

impl<'a> Statement<'a> {
    fn new(plan: &'a LogicalPlan) -> Self {
        match plan {
            LogicalPlan::Explain(explain) => {
                Statement { explain: Some(plan), query: &explain.plan }
            }
            LogicalPlan::Analyze(analyze) => {
                Statement { explain: Some(plan), query: &analyze.input }
            }
            _ => Statement { explain: None, query: plan },
        }
    }

    fn with_query(self, query: LogicalPlan) -> Result<LogicalPlan> {
        let Some(explain) = self.explain else { return Ok(query) };
        explain.clone().map_children(|_| Ok(Transformed::yes(query.clone()))).data()
    }
}

/// Ends a search when the query that waits for it is dropped.
struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
