//! Lets a join with many rows to probe look its keys up in an array, and hash none.
//!
//! DataFusion does so for one integer key, if the build side's keys are dense or lie within a
//! small range. It does not know how long the probe side is, which is what pays for an array.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

/// Clearing this many slots takes less time than hashing one row.
const SLOTS_PER_PROBE: f64 = 4.0;
/// Fewer are not worth an operator.
const LEAST_SLOTS: usize = 1 << 18;
/// They take four bytes each.
const MOST_SLOTS: usize = 1 << 23;

/// Runs a join with a wider range of keys for which it takes an array.
#[derive(Debug)]
pub(crate) struct DirectLookupExec {
    join: Arc<dyn ExecutionPlan>,
    slots: usize,
}

impl DirectLookupExec {
    /// `plan` under this operator, if it is a join that gains by it with so many rows to probe.
    pub fn over(plan: &Arc<dyn ExecutionPlan>, probe: f64) -> Option<Arc<dyn ExecutionPlan>> {
        let join = plan.downcast_ref::<HashJoinExec>()?;
        let [(key, _)] = join.on() else { return None };
        let slots = ((probe * SLOTS_PER_PROBE) as usize).min(MOST_SLOTS);
        let gains = slots >= LEAST_SLOTS
            && *join.partition_mode() == PartitionMode::CollectLeft
            && key.data_type(&join.left().schema()).ok()?.is_integer();
        gains.then(|| Arc::new(DirectLookupExec { join: Arc::clone(plan), slots }) as _)
    }
}

impl DisplayAs for DirectLookupExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        match format {
            DisplayFormatType::TreeRender => write!(f, "slots={}", self.slots),
            _ => write!(f, "{}: slots={}", self.name(), self.slots),
        }
    }
}

impl ExecutionPlan for DirectLookupExec {
    fn name(&self) -> &str {
        "DirectLookupExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.join.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.join]
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(DirectLookupExec { join: children.swap_remove(0), slots: self.slots }))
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
        let mut config = context.session_config().clone();
        let range = &mut config.options_mut().execution.perfect_hash_join_small_build_threshold;
        // Under a limit, the array might fail a query that a hash table would not.
        if *range == 0 || matches!(context.memory_pool().memory_limit(), MemoryLimit::Finite(_)) {
            return self.join.execute(partition, context);
        }
        *range = self.slots.max(*range);
        let context = TaskContext::new(
            context.task_id(),
            context.session_id(),
            config,
            context.scalar_functions().clone(),
            context.higher_order_functions().clone(),
            context.aggregate_functions().clone(),
            context.window_functions().clone(),
            context.runtime_env(),
        );
        self.join.execute(partition, Arc::new(context))
    }
}
