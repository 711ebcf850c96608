//! Runs a shuffle or a broadcast once if a plan has it several times, as where a view is used twice.
//!
//! Ballista's static planner cuts a tree into stages, from the leaves up and from left to right. It
//! puts a reader in the place of each exchange, and the graph that it builds lets several stages
//! read one. So the first use of an exchange passes its reader on to the others.

use std::fmt;
use std::sync::{Arc, OnceLock};

use ballista_core::execution_plans::UnresolvedShuffleExec;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{Partitioning, PhysicalExpr};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, replace_children_if_necessary,
};
use datafusion_proto::physical_plan::PhysicalExtensionCodec;

use crate::nameless::nameless;
use crate::pin::is_broadcast;
use crate::stages::{Plan, may_vary, renamed};

/// It comes last. An exchange that `codec` cannot encode is not shared.
pub(crate) fn share_exchanges(plan: Plan, codec: &dyn PhysicalExtensionCodec) -> Result<Plan> {
    let (mut seen, mut readers) = (Vec::new(), Vec::new());
    let share =
        |plan: Plan| {
            let key = match exchanged(&plan) {
                Some(rows) if !rows.exists(may_vary)? => nameless(rows, codec).ok(),
                _ => None,
            };
            let Some(key) = key else { return Ok(Transformed::no(plan)) };
            let earlier = seen.iter().position(|other| *other == key);
            let inputs = match earlier {
                None => vec![Arc::clone(&plan)],
                // Its build side is cut before that of a join below it, and may have readers to pass on.
                Some(_) if plan.children()[0].exists(is_first_use)? => {
                    return Ok(Transformed::no(plan));
                }
                Some(_) => {
                    let others = plan.children().into_iter().skip(1).cloned();
                    std::iter::once(stand_in(&plan)?).chain(others).collect()
                }
            };
            let number = earlier.unwrap_or_else(|| {
                seen.push(key);
                readers.push(Arc::default());
                seen.len() - 1
            });
            let (reader, is_first) = (Arc::clone(&readers[number]), earlier.is_none());
            Ok(Transformed::yes(
                Arc::new(SharedExec { plan, number, is_first, reader, inputs }) as Plan
            ))
        };
    plan.transform_up(share).data()
}

/// What the planner will replace with a reader: a shuffle itself, or a join's broadcast input.
fn exchanged(plan: &Plan) -> Option<&Plan> {
    if let Some(shuffle) = plan.downcast_ref::<RepartitionExec>() {
        return matches!(shuffle.partitioning(), Partitioning::Hash(..)).then_some(plan);
    }
    let join = plan.downcast_ref::<HashJoinExec>()?;
    is_broadcast(join).then(|| join.left())
}

fn is_first_use(plan: &Plan) -> Result<bool> {
    Ok(plan.downcast_ref().is_some_and(|it: &SharedExec| it.is_first))
}

/// An input without stages. The planner takes its top away, and so gives its parent a turn.
fn stand_in(plan: &Plan) -> Result<Plan> {
    let nothing = Arc::new(EmptyExec::new(plan.schema()));
    Ok(Arc::new(RepartitionExec::try_new(nothing, Partitioning::RoundRobinBatch(1))?))
}

/// One use of an exchange. It is gone once the stages are cut.
#[derive(Clone, Debug)]
pub(crate) struct SharedExec {
    /// The shuffle or the join that it stands for.
    pub plan: Plan,
    /// The same for all uses.
    pub number: usize,
    is_first: bool,
    reader: Arc<OnceLock<Plan>>,
    /// For the first use, `plan`. For others, a stand-in, and then the probe side of a join.
    inputs: Vec<Plan>,
}

impl SharedExec {
    /// What takes its place, if the planner has been through `inputs`.
    fn cut(&self, inputs: &[Plan]) -> Result<Option<Plan>> {
        if self.is_first {
            let reader = exchanged(&inputs[0]).unwrap_or(&inputs[0]);
            if reader.is::<UnresolvedShuffleExec>() {
                self.reader.get_or_init(|| Arc::clone(reader));
            }
            return Ok(self.reader.get().map(|_| Arc::clone(&inputs[0])));
        }
        let Some((reader, own)) = self.reader.get().zip(exchanged(&self.plan)) else {
            return Ok(None);
        };
        let rows = renamed(reader, &own.schema())?;
        let Some(probe) = inputs.get(1) else { return Ok(Some(rows)) };
        replace_children_if_necessary(Arc::clone(&self.plan), vec![rows, Arc::clone(probe)])
            .map(Some)
    }
}

impl DisplayAs for SharedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: exchange={}, first={}", self.name(), self.number, self.is_first)
    }
}

impl ExecutionPlan for SharedExec {
    fn name(&self) -> &str {
        "SharedExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.plan.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        self.inputs.iter().collect()
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> Result<Plan> {
        let cut = self.cut(&inputs)?;
        Ok(cut.unwrap_or_else(|| Arc::new(SharedExec { inputs, ..Self::clone(&self) })))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        internal_err!("exchange {} was not cut into a stage", self.number)
    }
}
