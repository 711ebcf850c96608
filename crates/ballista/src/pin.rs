//! Makes Ballista keep the sides and the broadcasts that mocona chose.
//!
//! It broadcasts whatever DataFusion's statistics put under a threshold. So the threshold is set
//! to next to nothing, and the chosen inputs say that they are smaller still. It also swaps a join
//! whose left input is the larger, even if the plan counts on the order of the right. So right
//! inputs tell no size.

use std::fmt;
use std::sync::Arc;

use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, Statistics};
use datafusion::config::ConfigOptions;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::proto::ExecutionPlanEncodeCtx;
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, replace_children_if_necessary,
};
use datafusion_proto::protobuf::PhysicalPlanNode;

use crate::stages::{Plan, has_no_keys};

/// The threshold, in bytes. Zero would forbid broadcasts, and a size of zero counts as unknown.
pub(crate) const THRESHOLD: usize = 2;

/// It comes after DataFusion's rules, which would not see through its operator.
#[derive(Debug)]
pub(crate) struct PinJoins;

impl PhysicalOptimizerRule for PinJoins {
    fn optimize(&self, plan: Plan, _config: &ConfigOptions) -> Result<Plan> {
        let pin = |plan: Plan| {
            let mode = plan.downcast_ref().map(|join: &HashJoinExec| *join.partition_mode());
            let (left, right) = match plan.children()[..] {
                [left, right] if mode == Some(PartitionMode::CollectLeft) => {
                    (broadcast(left)?, right)
                }
                [left, right] if mode.is_some() || has_no_keys(&plan) => (Arc::clone(left), right),
                _ => return Ok(Transformed::no(plan)),
            };
            let right = SizedExec::over(right, Precision::Absent);
            replace_children_if_necessary(plan, vec![left, right]).map(Transformed::yes)
        };
        plan.transform_up(pin).data()
    }

    fn name(&self) -> &str {
        "mocona_pin_joins"
    }

    fn schema_check(&self) -> bool {
        true
    }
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

/// Tells a size of our choosing. It takes part in planning alone: executors get only its input.
#[derive(Debug)]
struct SizedExec {
    input: Plan,
    bytes: Precision<usize>,
}

impl SizedExec {
    fn over(input: &Plan, bytes: Precision<usize>) -> Plan {
        Arc::new(SizedExec { input: Arc::clone(input), bytes })
    }
}

impl DisplayAs for SizedExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        if format == DisplayFormatType::TreeRender { Ok(()) } else { f.write_str(self.name()) }
    }
}

impl ExecutionPlan for SizedExec {
    fn name(&self) -> &str {
        "SizedExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        Ok(SizedExec::over(&children[0], self.bytes))
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let unknown = Statistics::new_unknown(&self.schema());
        Ok(Arc::new(unknown.with_total_byte_size(self.bytes)))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        self.input.execute(partition, context)
    }

    fn try_to_proto(
        &self,
        encoder: &ExecutionPlanEncodeCtx<'_>,
    ) -> Result<Option<PhysicalPlanNode>> {
        encoder.encode_child(&self.input).map(Some)
    }
}
