//! Makes Ballista broadcast the inputs that mocona chose, and no others.
//!
//! It broadcasts whatever DataFusion's statistics put under a threshold. So the threshold is set
//! to next to nothing, and the chosen inputs say that they are smaller still.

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

use crate::stages::Plan;

/// The threshold, in bytes. Zero would forbid broadcasts, and a size of zero counts as unknown.
pub(crate) const THRESHOLD: usize = 2;

/// It comes after DataFusion's rules, which would not see through its operator.
#[derive(Debug)]
pub(crate) struct MarkBroadcasts;

impl PhysicalOptimizerRule for MarkBroadcasts {
    fn optimize(&self, plan: Plan, _config: &ConfigOptions) -> Result<Plan> {
        let mark = |plan: Plan| match plan.downcast_ref::<HashJoinExec>() {
            Some(join) if *join.partition_mode() == PartitionMode::CollectLeft => {
                let inputs = vec![marked(join.left())?, Arc::clone(join.right())];
                replace_children_if_necessary(plan, inputs).map(Transformed::yes)
            }
            _ => Ok(Transformed::no(plan)),
        };
        plan.transform_up(mark).data()
    }

    fn name(&self) -> &str {
        "mocona_mark_broadcasts"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Ballista leaves out a gather directly below the join, and so saves a stage. It would leave out
/// the limit of one too.
fn marked(build: &Plan) -> Result<Plan> {
    match build.downcast_ref::<CoalescePartitionsExec>().filter(|_| build.fetch().is_none()) {
        Some(gather) => replace_children_if_necessary(
            Arc::clone(build),
            vec![BroadcastExec::over(gather.input())],
        ),
        None => Ok(BroadcastExec::over(build)),
    }
}

/// Takes part in planning alone: executors get only its input.
#[derive(Debug)]
struct BroadcastExec(Plan);

impl BroadcastExec {
    fn over(input: &Plan) -> Plan {
        Arc::new(BroadcastExec(Arc::clone(input)))
    }
}

impl DisplayAs for BroadcastExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        if format == DisplayFormatType::TreeRender { Ok(()) } else { f.write_str(self.name()) }
    }
}

impl ExecutionPlan for BroadcastExec {
    fn name(&self) -> &str {
        "BroadcastExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.0]
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        Ok(BroadcastExec::over(&children[0]))
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let unknown = Statistics::new_unknown(&self.schema());
        Ok(Arc::new(unknown.with_total_byte_size(Precision::Inexact(THRESHOLD - 1))))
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
        self.0.execute(partition, context)
    }

    fn try_to_proto(
        &self,
        encoder: &ExecutionPlanEncodeCtx<'_>,
    ) -> Result<Option<PhysicalPlanNode>> {
        encoder.encode_child(&self.0).map(Some)
    }
}
