//! Hides constant columns from DataFusion where it would lose track of them through a join.
//!
//! It drops a constant from the keys of a sort. But it may put that sort below a join that then
//! forgets the constant, and refuse its own plan.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::{Column, Literal};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::statistics::{ChildStats, StatisticsArgs};
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
    replace_children_if_necessary,
};

use crate::step::Exec;

/// Puts a [`ForgetExec`] over each input that is to be sorted and needs one.
pub(crate) fn hide_constants(plan: Exec) -> Result<Exec> {
    let mark = |plan: Exec| {
        let merges = plan.is::<SortMergeJoinExec>();
        let is_window = plan.is::<WindowAggExec>() || plan.is::<BoundedWindowAggExec>();
        if !(merges || is_window || plan.is::<SortExec>()) {
            return Ok(Transformed::no(plan));
        }
        let hide = |input: &Exec| {
            let is_hidden =
                (merges && misleads(input)) || input.exists(|it| Ok(loses_constant(it)))?;
            let input = Arc::clone(input);
            Ok(if is_hidden { ForgetExec::over(input) } else { input })
        };
        let inputs = plan.children().into_iter().map(hide).collect::<Result<_>>()?;
        replace_children_if_necessary(plan, inputs).map(Transformed::yes)
    };
    plan.transform_up(mark).data()
}

/// Whether a join may forget a constant of an input, as it does where no literal stands for it.
fn loses_constant(plan: &Exec) -> bool {
    let has_one = |input: &&Exec| {
        let known = input.equivalence_properties().eq_group();
        known.iter().any(|class| {
            class.iter().all(|expr| !expr.is::<Literal>() && known.is_expr_constant(expr).is_some())
        })
    };
    let is_join = plan.is::<HashJoinExec>()
        || plan.is::<NestedLoopJoinExec>()
        || plan.is::<SortMergeJoinExec>();
    is_join && plan.children().iter().any(has_one)
}

/// Whether a column is known to equal a constant or an expression.
fn misleads(input: &Exec) -> bool {
    let known = input.equivalence_properties();
    let mut equal = known.eq_group().iter().flat_map(|class| class.iter());
    !known.constants().is_empty() || equal.any(|expr| !expr.is::<Column>())
}

/// Passes rows on, and tells nothing of their values or their order. Nothing is pushed through it.
///
/// The plug-in puts it where DataFusion would draw wrong conclusions. Other processes cannot
/// decode it: see [`Mocona::for_remote_execution`](crate::Mocona::for_remote_execution).
#[derive(Debug)]
pub struct ForgetExec {
    input: Exec,
    properties: Arc<PlanProperties>,
}

impl ForgetExec {
    fn over(input: Exec) -> Exec {
        let nothing = EquivalenceProperties::new(input.schema());
        let properties = PlanProperties::clone(input.properties()).with_eq_properties(nothing);
        Arc::new(ForgetExec { input, properties: properties.into() })
    }
}

impl DisplayAs for ForgetExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        if format == DisplayFormatType::TreeRender { Ok(()) } else { f.write_str(self.name()) }
    }
}

impl ExecutionPlan for ForgetExec {
    fn name(&self) -> &str {
        "ForgetExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Exec> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Exec>) -> Result<Exec> {
        Ok(ForgetExec::over(children.swap_remove(0)))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        self.input.execute(partition, context)
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    /// Without the least and greatest values, from which a filter would find the constants again.
    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let column_statistics = Statistics::unknown_column(&self.schema());
        Ok(Arc::new(Statistics { column_statistics, ..*inputs[0] }))
    }
}
