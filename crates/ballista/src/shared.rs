//! Runs a shuffle once if a plan has it several times, as where a view is used twice.
//!
//! Ballista's static planner cuts a tree into stages, from left to right. It puts a reader in the
//! place of each shuffle, and the graph that it builds lets several stages read one. So the first
//! copy of a shuffle passes its reader on to the others.

use std::fmt;
use std::sync::{Arc, OnceLock};

use ballista_core::execution_plans::UnresolvedShuffleExec;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{Partitioning, PhysicalExpr};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion_proto::physical_plan::PhysicalExtensionCodec;

use crate::nameless::nameless;
use crate::stages::{Plan, may_vary};

/// It comes last. A shuffle that `codec` cannot encode is not shared.
pub(crate) fn share_shuffles(plan: Plan, codec: &dyn PhysicalExtensionCodec) -> Result<Plan> {
    let (mut seen, mut readers) = (Vec::new(), Vec::new());
    let share = |plan: Plan| {
        let is_shuffle = plan.downcast_ref().is_some_and(|it: &RepartitionExec| {
            matches!(it.partitioning(), Partitioning::Hash(..))
        });
        if !is_shuffle || plan.exists(may_vary)? {
            return Ok(Transformed::no(plan));
        }
        let Ok(key) = nameless(&plan, codec) else { return Ok(Transformed::no(plan)) };
        let properties = Arc::clone(plan.properties());
        let (number, input) = match seen.iter().position(|other| *other == key) {
            Some(number) => (number, stand_in(&plan)?),
            None => {
                seen.push(key);
                readers.push(Arc::default());
                (seen.len() - 1, plan)
            }
        };
        let reader = Arc::clone(&readers[number]);
        Ok(Transformed::yes(Arc::new(SharedExec { number, reader, input, properties }) as Plan))
    };
    plan.transform_up(share).data()
}

/// An input without stages. The planner takes its top away, and so gives its parent a turn.
fn stand_in(shuffle: &Plan) -> Result<Plan> {
    let nothing = Arc::new(EmptyExec::new(shuffle.schema()));
    Ok(Arc::new(RepartitionExec::try_new(nothing, Partitioning::RoundRobinBatch(1))?))
}

/// One use of a shuffle. It turns into a reader as the stages are cut.
#[derive(Clone, Debug)]
pub(crate) struct SharedExec {
    /// The same for all copies.
    pub number: usize,
    reader: Arc<OnceLock<Plan>>,
    /// The shuffle for its first use, and a stand-in for the others.
    input: Plan,
    properties: Arc<PlanProperties>,
}

impl SharedExec {
    /// The rows of `reader`, under the names of this use.
    fn renamed(&self, reader: &Plan) -> Result<Plan> {
        let (theirs, ours) = (reader.schema(), self.schema());
        if theirs == ours {
            return Ok(Arc::clone(reader));
        }
        let fields = theirs.fields().iter().zip(ours.fields()).enumerate();
        let columns = fields.map(|(index, (old, new))| {
            (Arc::new(Column::new(old.name(), index)) as Arc<dyn PhysicalExpr>, new.name().clone())
        });
        let input = Arc::clone(reader);
        Ok(Arc::new(ProjectionExec::try_new_with_schema_metadata(columns, input, &ours)?))
    }
}

impl DisplayAs for SharedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: shuffle={}", self.name(), self.number)
    }
}

impl ExecutionPlan for SharedExec {
    fn name(&self) -> &str {
        "SharedExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let input = children.swap_remove(0);
        if input.is::<UnresolvedShuffleExec>() {
            self.reader.get_or_init(|| Arc::clone(&input));
        }
        match self.reader.get() {
            Some(reader) => self.renamed(reader),
            None => Ok(Arc::new(SharedExec { input, ..Self::clone(&self) })),
        }
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        internal_err!("shuffle {} was not cut into a stage", self.number)
    }
}
