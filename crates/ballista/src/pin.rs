//! Makes the static planner keep the sides and the broadcasts that mocona chose.
//!
//! It broadcasts whatever DataFusion's statistics put under a threshold. So the threshold is set
//! to next to nothing, and the chosen inputs say that they are smaller still. It also swaps a join
//! whose left input is the larger, even if the plan counts on the order of the right. So right
//! inputs tell no size.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::replace_children_if_necessary;

use crate::hint::Hint;
use crate::stages::{Plan, gathered, has_no_keys};

/// The threshold, in bytes. Zero would forbid broadcasts, and a size of zero counts as unknown.
pub(crate) const THRESHOLD: usize = 2;

/// It comes after DataFusion's rules, which would not see through its operator.
pub(crate) fn pin(plan: Plan) -> Result<Plan> {
    plan.transform_up(|plan| pin_join(plan).map(Transformed::yes)).data()
}

fn pin_join(plan: Plan) -> Result<Plan> {
    let mode = plan.downcast_ref().map(|join: &HashJoinExec| *join.partition_mode());
    let (left, right) = match plan.children()[..] {
        [left, right] if mode == Some(PartitionMode::CollectLeft) => (broadcast(left)?, right),
        [left, right] if mode.is_some() || has_no_keys(&plan) => (Arc::clone(left), right),
        _ => return Ok(plan),
    };
    let right = Hint::Hidden.over(right);
    replace_children_if_necessary(plan, vec![left, right])
}

/// Ballista leaves out a gather directly below the join, and so saves a stage.
fn broadcast(build: &Plan) -> Result<Plan> {
    let tiny = |input| Hint::Bytes(THRESHOLD - 1).over(input);
    match gathered(build) {
        Some(rows) => replace_children_if_necessary(Arc::clone(build), vec![tiny(rows)]),
        None => Ok(tiny(build)),
    }
}
