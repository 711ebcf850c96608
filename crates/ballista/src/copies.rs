//! Gives the copies of an exchange the same names, as where a view is used twice.
//!
//! The adaptive planner runs a stage once if it is encoded like another. But each column of
//! mocona's plans has a name of its own.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_plan::replace_children_if_necessary;
use datafusion_proto::physical_plan::PhysicalExtensionCodec;

use crate::adaptive::{is_broadcast, is_shuffle};
use crate::nameless::nameless;
use crate::stages::{Plan, renamed};

/// Replaces each copy with the first, under the names that it had. One that `codec` cannot encode
/// is left as it is.
pub(crate) fn unify_copies(plan: Plan, codec: &dyn PhysicalExtensionCodec) -> Result<Plan> {
    let mut firsts = HashMap::new();
    let mut first = |rows: &Plan| match nameless(rows, codec) {
        Ok(key) => renamed(firsts.entry(key).or_insert_with(|| Arc::clone(rows)), &rows.schema()),
        Err(_) => Ok(Arc::clone(rows)),
    };
    let mut unify = |plan: Plan| match plan.children()[..] {
        [_] if is_shuffle(&plan) => first(&plan),
        [build, probe] if is_broadcast(&plan) => {
            let inputs = vec![first(build)?, Arc::clone(probe)];
            replace_children_if_necessary(plan, inputs)
        }
        _ => Ok(plan),
    };
    plan.transform_up(|plan| unify(plan).map(Transformed::yes)).data()
}
