//! Makes Ballista keep the sides and the broadcasts that mocona chose.
//!
//! It broadcasts whatever DataFusion's statistics put under a threshold. So the threshold is set
//! to next to nothing, and the chosen inputs say that they are smaller still. It also swaps a join
//! whose left input is the larger, even if the plan counts on the order of the right. So right
//! inputs tell no size.
//!
//! Last, it checks each stage by itself, where it no longer knows which columns are equal, and adds
//! the shuffles that then seem to lack. So a hashed input names the very keys that are asked of it.

use std::sync::Arc;

use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinType, Result};
use datafusion::physical_expr::Partitioning;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::{ExecutionPlanProperties, replace_children_if_necessary};

use crate::sized::SizedExec;
use crate::stages::{Plan, has_no_keys, map_hashed_inputs};

/// The threshold, in bytes. Zero would forbid broadcasts, and a size of zero counts as unknown.
pub(crate) const THRESHOLD: usize = 2;

/// It comes after DataFusion's rules, which would not see through its operator.
pub(crate) fn pin(plan: Plan) -> Result<Plan> {
    plan.transform_up(|plan| pin_join(name_keys(plan)?).map(Transformed::yes)).data()
}

fn pin_join(plan: Plan) -> Result<Plan> {
    let mode = plan.downcast_ref().map(|join: &HashJoinExec| *join.partition_mode());
    let (left, right) = match plan.children()[..] {
        [left, right] if mode == Some(PartitionMode::CollectLeft) => (broadcast(left)?, right),
        [left, right] if mode.is_some() || has_no_keys(&plan) => (Arc::clone(left), right),
        _ => return Ok(plan),
    };
    let right = SizedExec::hiding(right);
    replace_children_if_necessary(plan, vec![left, right])
}

fn name_keys(plan: Plan) -> Result<Plan> {
    map_hashed_inputs(plan, |input, asked| {
        let Partitioning::Hash(hashed, _) = input.output_partitioning() else {
            return Ok(Arc::clone(input));
        };
        let equal = input.equivalence_properties().eq_group();
        let keys = hashed.iter().enumerate().map(|(place, key)| {
            // Of several keys that are equal, each keeps its place.
            let mut names = asked.iter().skip(place).chain(asked);
            Arc::clone(names.find(|name| equal.exprs_equal(name, key)).unwrap_or(key))
        });
        Ok(SizedExec::hashed_by(input, keys.collect()))
    })
}

/// Ballista leaves out a gather directly below the join, and so saves a stage. It would leave out
/// the limit of one too.
fn broadcast(build: &Plan) -> Result<Plan> {
    let tiny = |input| SizedExec::over(input, Precision::Inexact(THRESHOLD - 1));
    match build.downcast_ref::<CoalescePartitionsExec>().filter(|_| build.fetch().is_none()) {
        Some(gather) => {
            replace_children_if_necessary(Arc::clone(build), vec![tiny(gather.input())])
        }
        None => Ok(tiny(build)),
    }
}

/// Whether Ballista will broadcast the left input of a pinned join as it stands.
pub(crate) fn is_broadcast(join: &HashJoinExec) -> bool {
    use JoinType::{Inner, Right, RightAnti, RightMark, RightSemi};
    *join.partition_mode() == PartitionMode::CollectLeft
        && matches!(join.join_type(), Inner | Right | RightAnti | RightMark | RightSemi)
        && !join.null_aware
}
