//! Keeps the adaptive planner from running a stage for ever.
//!
//! It replaces a shuffle that had no rows by an empty input, which is not hashed. If that does not
//! rid it of the operator above, that operator gets a new shuffle, which has no rows either.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{Distribution, PhysicalExpr};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::proto::ExecutionPlanEncodeCtx;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties, replace_children_if_necessary,
};
use datafusion_proto::protobuf::PhysicalPlanNode;

use crate::stages::Plan;

/// Takes part in planning alone: executors get only its input.
#[derive(Debug)]
pub(crate) struct GuardExec {
    input: Plan,
    /// The keys that an empty input is said to be hashed on. The guard of a whole plan has none.
    keys: Option<Vec<Arc<dyn PhysicalExpr>>>,
    properties: Arc<PlanProperties>,
}

impl GuardExec {
    /// Guards each empty input in `plan` that has to be hashed. The adaptive planner takes no rules,
    /// but it rebuilds this operator whenever it changes the plan, and so has this done again.
    pub fn over_all(plan: Plan) -> Result<Plan> {
        let guard_inputs = |plan: Plan| {
            let needs = plan.input_distribution_requirements().into_per_child();
            let guard = |(input, need): (&Plan, _)| match need {
                Distribution::KeyPartitioned(keys)
                    if input.is::<EmptyExec>() && partitions(input) > 1 =>
                {
                    GuardExec::over(Arc::clone(input), Some(keys))
                }
                _ => Arc::clone(input),
            };
            let inputs = plan.children().into_iter().zip(needs).map(guard).collect();
            replace_children_if_necessary(plan, inputs).map(Transformed::yes)
        };
        Ok(GuardExec::over(plan.transform_up(guard_inputs)?.data, None))
    }

    fn over(input: Plan, keys: Option<Vec<Arc<dyn PhysicalExpr>>>) -> Plan {
        let mut properties = PlanProperties::clone(input.properties());
        if let Some(keys) = &keys {
            properties =
                properties.with_partitioning(Partitioning::Hash(keys.clone(), partitions(&input)));
        }
        Arc::new(GuardExec { input, keys, properties: properties.into() })
    }
}

fn partitions(plan: &Plan) -> usize {
    plan.output_partitioning().partition_count()
}

impl DisplayAs for GuardExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        if format == DisplayFormatType::TreeRender { Ok(()) } else { f.write_str(self.name()) }
    }
}

impl ExecutionPlan for GuardExec {
    fn name(&self) -> &str {
        "GuardExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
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

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let input = children.swap_remove(0);
        if self.keys.is_some() {
            Ok(GuardExec::over(input, self.keys.clone()))
        } else {
            GuardExec::over_all(input)
        }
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
