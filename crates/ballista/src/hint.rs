//! An operator that steers Ballista's planners. Executors get only its input.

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

/// What is said of an input. Nothing else is told of its size.
#[derive(Clone, Debug)]
pub(crate) enum Hint {
    /// Nothing.
    Hidden,
    /// That it has about so many bytes.
    Bytes(usize),
    /// That if it is hashed, it is by these keys.
    HashedBy(Vec<Arc<dyn PhysicalExpr>>),
    /// That it is in no order.
    Unordered,
    /// That it stays as it is, unless the function accepts the new plan in place of the old.
    Guarded(fn(&Plan, &Plan) -> Result<bool>),
}

#[derive(Debug)]
pub(crate) struct HintExec {
    input: Plan,
    hint: Hint,
    properties: Arc<PlanProperties>,
}

impl Hint {
    pub fn over(self, input: &Plan) -> Plan {
        let mut properties = Arc::clone(input.properties());
        if let Hint::HashedBy(keys) = &self
            && let Partitioning::Hash(known, _) = &mut Arc::make_mut(&mut properties).partitioning
        {
            known.clone_from(keys);
        }
        if let Hint::Unordered = self {
            let mut known = properties.eq_properties.clone();
            known.clear_orderings();
            Arc::make_mut(&mut properties).set_eq_properties(known);
        }
        Arc::new(HintExec { input: Arc::clone(input), hint: self, properties })
    }
}

impl DisplayAs for HintExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        if format == DisplayFormatType::TreeRender { Ok(()) } else { f.write_str(self.name()) }
    }
}

impl ExecutionPlan for HintExec {
    fn name(&self) -> &str {
        "HintExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![!matches!(self.hint, Hint::Unordered)]
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        match self.hint {
            Hint::Guarded(accepts) if !accepts(&self.input, &children[0])? => Ok(self),
            _ => Ok(self.hint.clone().over(&children[0])),
        }
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let mut statistics = Statistics::new_unknown(&self.schema());
        if let Hint::Bytes(bytes) = self.hint {
            statistics.total_byte_size = Precision::Inexact(bytes);
        }
        Ok(Arc::new(statistics))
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
