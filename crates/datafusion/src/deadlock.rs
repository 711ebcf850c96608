//! Takes the dynamic filter off each hash join where it could hang the query.
//!
//! A join fills in its filter once all its partitions have started, and each waits for that. But a
//! partition never starts if the join above it finds its own other input empty.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode, SortMergeJoinExec};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlan, replace_children_if_necessary};

/// It has to come after the rule that pushes dynamic filters down.
#[derive(Debug)]
pub(crate) struct AvoidDeadlock;

impl PhysicalOptimizerRule for AvoidDeadlock {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        visit(plan, false)
    }

    fn name(&self) -> &str {
        "mocona_avoid_deadlock"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// `may_skip` tells whether only some partitions of `plan` may be read.
#[recursive::recursive]
fn visit(plan: Arc<dyn ExecutionPlan>, may_skip: bool) -> Result<Arc<dyn ExecutionPlan>> {
    let mode = plan.downcast_ref().map(|join: &HashJoinExec| *join.partition_mode());
    let reads_all = plan.is::<RepartitionExec>() || plan.is::<CoalescePartitionsExec>();
    let input = |(side, input): (usize, &Arc<dyn ExecutionPlan>)| {
        let skips = plan.is::<SortMergeJoinExec>()
            || (mode == Some(PartitionMode::Partitioned) && side == 1);
        visit(Arc::clone(input), skips || (may_skip && !reads_all))
    };
    let inputs = plan.children().into_iter().enumerate().map(input).collect::<Result<_>>()?;
    let plan = replace_children_if_necessary(plan, inputs)?;
    if may_skip && mode.is_some() { plan.reset_state() } else { Ok(plan) }
}
