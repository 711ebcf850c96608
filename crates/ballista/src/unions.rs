//! Aggregates the branches of a union before their rows are written.
//!
//! Ballista gives a stage of its own to each branch that has a broadcast join. A partial aggregate
//! works on one partition at a time, so it can as well run within each branch.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::replace_children_if_necessary;
use datafusion::physical_plan::union::UnionExec;

use crate::stages::{Plan, renamed};

/// It comes after DataFusion's rules, which decide on the phases.
pub(crate) fn aggregate_branches(plan: Plan) -> Result<Plan> {
    plan.transform_down(|plan| below_union(plan).map(Transformed::yes)).data()
}

fn below_union(plan: Plan) -> Result<Plan> {
    let mode = plan.downcast_ref().map(|it: &AggregateExec| *it.mode());
    if mode != Some(AggregateMode::Partial) {
        return Ok(plan);
    }
    let (mut above, mut input) = (vec![&plan], plan.children()[0]);
    while (input.is::<ProjectionExec>() || input.is::<FilterExec>()) && input.fetch().is_none() {
        above.push(input);
        input = input.children()[0];
    }
    if !input.is::<UnionExec>() {
        return Ok(plan);
    }
    let aggregated = |branch| {
        let wrap =
            |below, node: &&Plan| replace_children_if_necessary(Arc::clone(node), vec![below]);
        above.iter().rev().try_fold(renamed(branch, &input.schema())?, wrap)
    };
    UnionExec::try_new(input.children().into_iter().map(aggregated).collect::<Result<_>>()?)
}
