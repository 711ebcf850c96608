//! Hands the adaptive planner a plan whose joins and exchanges are already chosen.
//!
//! That planner makes its first plan with rules of its own, which leave every join open. Given
//! exchanges instead, it keeps them, and runs those that are alike only once.

use std::sync::Arc;

use async_trait::async_trait;
use ballista_scheduler::state::adaptive::ExchangeExec;
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_expr::Partitioning;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlanProperties, replace_children_if_necessary};

use crate::Rule;
use crate::hint::Hint;
use crate::nameless::only_renames;
use crate::stages::{FIT, Plan, gathered, may_copy_left};

/// Runs `planner` with `rules` where the adaptive planner has put its own in the session.
#[derive(Debug)]
pub(crate) struct Adaptive {
    pub planner: Arc<dyn QueryPlanner + Send + Sync>,
    pub rules: Vec<Rule>,
}

#[async_trait]
impl QueryPlanner for Adaptive {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Plan> {
        let is_ours =
            |it: &SessionState| it.physical_optimizers().iter().any(|it| it.name() == FIT);
        let Some(state) = session.as_any().downcast_ref().filter(|state| !is_ours(state)) else {
            return self.planner.create_physical_plan(plan, session).await;
        };
        let builder = SessionStateBuilder::from(state.clone());
        let state = builder.with_physical_optimizer_rules(self.rules.clone()).build();
        self.planner.create_physical_plan(plan, &state).await
    }
}

/// Makes the end of a stage of each shuffle and each broadcast. It comes last.
///
/// An exchange mixes partitions, yet would claim their order, so that is hidden from it.
pub(crate) fn pin_exchanges(plan: Plan) -> Result<Plan> {
    let mut count = 0;
    let mut pin = |plan: Plan| {
        count += 1;
        match plan.children()[..] {
            [input] if is_shuffle(&plan) => {
                let hashed = Some(plan.output_partitioning().clone());
                Ok(Arc::new(ExchangeExec::new(Hint::Unordered.over(input), hashed, count)) as Plan)
            }
            [build, probe] if is_broadcast(&plan) => {
                let inputs = vec![broadcast(build, count)?, Arc::clone(probe)];
                replace_children_if_necessary(plan, inputs)
            }
            _ => Ok(plan),
        }
    };
    let pinned = plan.transform_up(|plan| pin(plan).map(Transformed::yes)).data()?;
    Ok(Hint::Guarded(keeps_exchanges).over(&pinned))
}

/// The planner takes out an exchange that has brought no rows. If a join needs that one, it puts
/// it back, and goes on so for ever. So an exchange may give way only to its reader.
fn keeps_exchanges(old: &Plan, new: &Plan) -> Result<bool> {
    let is_exchange = |it: &Plan| it.is::<ExchangeExec>();
    let is_reader = |it: &Plan| it.name().ends_with("ShuffleReaderExec");
    Ok(count(new, is_exchange)? >= count(old, is_exchange)?
        || count(new, is_reader)? > count(old, is_reader)?)
}

fn count(plan: &Plan, counts: impl Fn(&Plan) -> bool) -> Result<usize> {
    let mut count = 0;
    plan.apply(|node| {
        count += usize::from(counts(node));
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(count)
}

/// The exchange goes below new names, which would tell copies apart, and does a gather's work.
fn broadcast(build: &Plan, id: usize) -> Result<Plan> {
    if build.downcast_ref().is_some_and(only_renames) {
        let input = broadcast(build.children()[0], id)?;
        return replace_children_if_necessary(Arc::clone(build), vec![input]);
    }
    let rows = gathered(build).unwrap_or(build);
    Ok(Arc::new(ExchangeExec::new_broadcast(Hint::Unordered.over(rows), None, id)))
}

pub(crate) fn is_shuffle(plan: &Plan) -> bool {
    plan.is::<RepartitionExec>() && matches!(plan.output_partitioning(), Partitioning::Hash(..))
}

pub(crate) fn is_broadcast(plan: &Plan) -> bool {
    plan.downcast_ref().is_some_and(|join: &HashJoinExec| {
        *join.partition_mode() == PartitionMode::CollectLeft && may_copy_left(join)
    })
}
