//! Lets a join with many rows to probe look its keys up in an array, and hash none.
//!
//! DataFusion does so for one integer key, if the build side's keys are dense or lie within a
//! small range. It does not know how long the probe side is, which is what pays for an array.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::config::ConfigOptions;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
    replace_children_if_necessary,
};

use crate::physical::{Method, Methods};
use crate::step::Exec;

/// Clearing this many slots takes about as long as hashing one row. One thread clears them all,
/// while the others wait.
const SLOTS_PER_PROBE: f64 = 8.0;
/// Fewer are not worth an operator.
const LEAST_SLOTS: usize = 1 << 18;
/// They take four bytes each.
const MOST_SLOTS: usize = 1 << 23;

/// It has to come after DataFusion's rules, which would not see through its operator.
pub(crate) fn look_up_directly(
    methods: &Methods,
    plan: Exec,
    config: &ConfigOptions,
) -> Result<Exec> {
    match config.execution.perfect_hash_join_small_build_threshold {
        0 => Ok(plan),
        usual => visit(methods, plan, usual, usual),
    }
}

/// A join hands its range down to its inputs, so one that wants the `usual` range needs an operator
/// too if it has `inherited` another.
#[recursive::recursive]
fn visit(methods: &Methods, plan: Exec, usual: usize, inherited: usize) -> Result<Exec> {
    let slots =
        plan.downcast_ref().map_or(inherited, |join| slots(methods, join).unwrap_or(0).max(usual));
    let inputs = plan.children().into_iter().map(|it| visit(methods, Arc::clone(it), usual, slots));
    let inputs = inputs.collect::<Result<_>>()?;
    let join = replace_children_if_necessary(plan, inputs)?;
    Ok(if slots == inherited { join } else { Arc::new(DirectLookupExec { join, slots }) })
}

/// The largest array that pays for a join, if one does.
fn slots(methods: &Methods, join: &HashJoinExec) -> Option<usize> {
    let ([(key, _)], Method::Hash { probe, .. }) = (join.on(), methods.method(join)?) else {
        return None;
    };
    let threads = join.right().output_partitioning().partition_count().max(2) as f64;
    let slots = ((probe / threads * SLOTS_PER_PROBE) as usize).min(MOST_SLOTS);
    let gains = slots >= LEAST_SLOTS
        && *join.partition_mode() == PartitionMode::CollectLeft
        && key.data_type(&join.left().schema()).ok()?.is_integer();
    gains.then_some(slots)
}

/// Runs a join with its own range of keys for which it takes an array.
#[derive(Debug)]
struct DirectLookupExec {
    join: Exec,
    slots: usize,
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

    fn children(&self) -> Vec<&Exec> {
        vec![&self.join]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Exec>) -> Result<Exec> {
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
        // Under a limit, the array might fail a query that a hash table would not.
        if matches!(context.memory_pool().memory_limit(), MemoryLimit::Finite(_)) {
            return self.join.execute(partition, context);
        }
        let mut config = context.session_config().clone();
        config.options_mut().execution.perfect_hash_join_small_build_threshold = self.slots;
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
