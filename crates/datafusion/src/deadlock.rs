//! Takes the dynamic filter off each hash join where it could hang the query.
//!
//! A join fills in its filter once all its partitions have started, and each waits for that. But a
//! partition never starts if the join above it finds its own other input empty.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::{
    HashJoinExec, HashJoinExecBuilder, PartitionMode, SortMergeJoinExec,
};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlan, replace_children_if_necessary};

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
    match plan.downcast_ref() {
        Some(join) if may_skip => without_dynamic_filter(join),
        _ => Ok(plan),
    }
}

/// It is made anew, since a builder that starts from the join keeps its filter.
fn without_dynamic_filter(join: &HashJoinExec) -> Result<Exec> {
    let (left, right) = (Arc::clone(join.left()), Arc::clone(join.right()));
    HashJoinExecBuilder::new(left, right, join.on().to_vec(), *join.join_type())
        .with_filter(join.filter().cloned())
        .with_projection_ref(join.projection.clone())
        .with_partition_mode(*join.partition_mode())
        .with_null_equality(join.null_equality())
        .with_null_aware(join.null_aware)
        .with_null_aware_value_keys(join.null_aware_value_keys)
        .with_fetch(join.fetch())
        .build_exec()
}
