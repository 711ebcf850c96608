//! An operator that decides what Ballista knows of an input: its size, and what it is hashed by.

use std::fmt;
use std::sync::Arc;

use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{Partitioning, PhysicalExpr};
use datafusion::physical_plan::proto::ExecutionPlanEncodeCtx;
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion_proto::protobuf::PhysicalPlanNode;

use crate::stages::Plan;

/// It takes part in planning alone: executors get only its input.
#[derive(Debug)]
pub(crate) struct SizedExec {
    input: Plan,
    bytes: Precision<usize>,
    /// Other names for the keys that the input is hashed by.
    keys: Option<Keys>,
    properties: Arc<PlanProperties>,
}

type Keys = Vec<Arc<dyn PhysicalExpr>>;

impl SizedExec {
    pub fn hiding(input: &Plan) -> Plan {
        SizedExec::over(input, Precision::Absent)
    }

    pub fn over(input: &Plan, bytes: Precision<usize>) -> Plan {
        SizedExec::with(input, bytes, None)
    }

    /// Hides the size of an input that is hashed by columns equal to `keys`, and names these.
    pub fn hashed_by(input: &Plan, keys: Keys) -> Plan {
        SizedExec::with(input, Precision::Absent, Some(keys))
    }

    fn with(input: &Plan, bytes: Precision<usize>, keys: Option<Keys>) -> Plan {
        let mut properties = Arc::clone(input.properties());
        if let Some(keys) = &keys
            && let Partitioning::Hash(known, _) = &mut Arc::make_mut(&mut properties).partitioning
        {
            known.clone_from(keys);
        }
        Arc::new(SizedExec { input: Arc::clone(input), bytes, keys, properties })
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

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        Ok(SizedExec::with(&children[0], self.bytes, self.keys.clone()))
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
