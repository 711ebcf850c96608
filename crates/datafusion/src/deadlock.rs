//! Takes the dynamic filter off each hash join where it could hang the query.
//!
//! A join fills in its filter once all its partitions have started, and each waits for that. But a
//! partition never starts if the join above it finds its own other input empty.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode, SortMergeJoinExec};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::replace_children_if_necessary;

use crate::step::Exec;

/// It has to come after the rule that pushes dynamic filters down.
pub(crate) fn avoid_deadlock(plan: Exec) -> Result<Exec> {
    visit(plan, false)
}

/// `may_skip` tells whether only some partitions of `plan` may be read.
#[recursive::recursive]
fn visit(plan: Exec, may_skip: bool) -> Result<Exec> {
    let mode = plan.downcast_ref().map(|join: &HashJoinExec| *join.partition_mode());
    let reads_all = plan.is::<RepartitionExec>() || plan.is::<CoalescePartitionsExec>();
    let input = |(side, input): (usize, &Exec)| {
        let skips = plan.is::<SortMergeJoinExec>()
            || (mode == Some(PartitionMode::Partitioned) && side == 1);
        visit(Arc::clone(input), skips || (may_skip && !reads_all))
    };
    let inputs = plan.children().into_iter().enumerate().map(input).collect::<Result<_>>()?;
    let plan = replace_children_if_necessary(plan, inputs)?;
    if may_skip && mode.is_some() { plan.reset_state() } else { Ok(plan) }
}
