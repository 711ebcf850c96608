//! Lets the adaptive planner merge the partitions of a small shuffle, where a session asks for it.
//!
//! That planner leaves out any stage with an operator that it does not know.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use ballista_core::execution_plans::CoalescePlan;
use ballista_scheduler::state::adaptive::{AdaptiveRule, AdaptiveRules};
use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlan;

use crate::hint::HintExec;
use crate::stages::Plan;

/// Tells the planner that a hint does not mind, and leaves all else to the scheduler's own rules.
#[derive(Debug)]
pub(crate) struct ThroughHints(pub Option<Arc<dyn AdaptiveRules>>);

impl AdaptiveRules for ThroughHints {
    fn preparation_rules(&self, ids: Arc<AtomicUsize>) -> Vec<AdaptiveRule> {
        self.0.as_ref().map_or_default(|own| own.preparation_rules(ids))
    }

    fn replan_rules(&self, ids: Arc<AtomicUsize>) -> Vec<AdaptiveRule> {
        self.0.as_ref().map_or_default(|own| own.replan_rules(ids))
    }

    fn tolerates_partition_count_change(&self, plan: &dyn ExecutionPlan) -> bool {
        plan.is::<HintExec>()
            || self.0.as_ref().is_some_and(|own| own.tolerates_partition_count_change(plan))
    }

    fn with_coalesced_children(
        &self,
        plan: &Plan,
        inputs: Vec<Plan>,
        merged: &CoalescePlan,
    ) -> Option<Result<Plan>> {
        let own = self.0.as_ref().filter(|_| !plan.is::<HintExec>())?;
        own.with_coalesced_children(plan, inputs, merged)
    }
}
