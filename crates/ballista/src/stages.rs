//! Replaces the operators that stock executors cannot decode, or would run wrongly.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, Result};
use datafusion::config::ConfigOptions;
use datafusion::functions::math::random;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column, case, lit};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, HashJoinExecBuilder, NestedLoopJoinExec, PartitionMode,
    SortMergeJoinExec,
};
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, Partitioning, replace_children_if_necessary,
};
use mocona_datafusion::ForgetExec;

use crate::empty::GuardExec;

pub(crate) type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug)]
pub(crate) struct FitForStages;

impl PhysicalOptimizerRule for FitForStages {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let fit = |mut plan: Plan| {
            if let Some(join) = plan.downcast_ref::<NestedLoopJoinExec>()
                && answers_for_left(*join.join_type())
            {
                plan = in_one_task(join)?;
            }
            co_partitioned(built_once(plan)?, config.execution.target_partitions)
                .map(Transformed::yes)
        };
        let replace = |plan: Plan| match plan.is::<ForgetExec>() {
            true => veil(plan.children()[0], config).map(Transformed::yes),
            false => Ok(Transformed::no(plan)),
        };
        GuardExec::over_all(plan.transform_up(fit).data()?.transform_up(replace).data()?)
    }

    fn name(&self) -> &str {
        "mocona_fit_for_stages"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Hides what is known of the values of `input`, with a stock operator. Nothing is concluded of
/// `CASE WHEN random() < 2 THEN x ELSE x END`.
///
/// Only the columns that equal a constant or an expression are hidden, if there are any, since
/// the others may be what the rows are partitioned by.
fn veil(input: &Plan, config: &ConfigOptions) -> Result<Plan> {
    let (schema, known) = (input.schema(), input.equivalence_properties().eq_group());
    let misleads =
        |one: &Arc<dyn PhysicalExpr>| !one.is::<Column>() || known.is_expr_constant(one).is_some();
    let classes = known.iter().filter(|class| class.iter().any(misleads));
    let hidden: Vec<_> = classes.flat_map(|class| class.iter().flat_map(collect_columns)).collect();

    let draw =
        ScalarFunctionExpr::try_new(random(), Vec::new(), &schema, Arc::new(config.clone()))?;
    let always: Arc<dyn PhysicalExpr> =
        Arc::new(BinaryExpr::new(Arc::new(draw), Operator::Lt, lit(2.0)));
    let mut outputs = Vec::new();
    for (index, field) in schema.fields().iter().enumerate() {
        let column = Column::new(field.name(), index);
        let is_hidden = (hidden.is_empty() || hidden.contains(&column));
        let mut value: Arc<dyn PhysicalExpr> = Arc::new(column);
        if is_hidden {
            value = case(None, vec![(Arc::clone(&always), Arc::clone(&value))], Some(value))?;
        }
        outputs.push((value, field.name().clone()));
    }
    Ok(Arc::new(ProjectionExec::try_new_with_schema_metadata(outputs, Arc::clone(input), &schema)?))
}

/// Whether a join puts out rows of its left input by whether they had a match.
fn answers_for_left(kind: JoinType) -> bool {
    use JoinType::{Full, Left, LeftAnti, LeftMark, LeftSemi};
    matches!(kind, Left | Full | LeftSemi | LeftAnti | LeftMark)
}

/// Ballista gives each task all of the left input of nested loops and a part of the right, so each
/// would answer for the left rows by itself. A constant key brings all rows to one task.
fn in_one_task(join: &NestedLoopJoinExec) -> Result<Plan> {
    let (left, right) = (Arc::clone(join.left()), Arc::clone(join.right()));
    HashJoinExecBuilder::new(left, right, vec![(lit(true), lit(true))], *join.join_type())
        .with_filter(join.filter().cloned())
        .with_projection_ref(join.projection().clone())
        .with_partition_mode(PartitionMode::Partitioned)
        .build_exec()
}

/// Each task computes a small broadcast input for itself, which is wrong if it may come out
/// differently. A second, empty partition gives it a stage of its own.
fn built_once(plan: Plan) -> Result<Plan> {
    let is_partitioned = |join: &HashJoinExec| *join.partition_mode() == PartitionMode::Partitioned;
    let broadcasts = plan.is::<NestedLoopJoinExec>()
        || plan.is::<CrossJoinExec>()
        || plan.downcast_ref().is_some_and(|join| !is_partitioned(join));
    let mut inputs: Vec<_> = plan.children().into_iter().cloned().collect();
    if broadcasts && inputs[0].exists(may_vary)? {
        let nothing = Arc::new(EmptyExec::new(inputs[0].schema()));
        inputs[0] = UnionExec::try_new(vec![Arc::clone(&inputs[0]), nothing])?;
    }
    replace_children_if_necessary(plan, inputs)
}

fn may_vary(plan: &Plan) -> Result<bool> {
    let end = plan.apply_expressions(&mut |expr| {
        let is_volatile = expr.exists(|node| Ok(node.is_volatile_node()))?;
        Ok(if is_volatile { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    })?;
    let is_limit =
        plan.fetch().is_some() || plan.is::<GlobalLimitExec>() || plan.is::<LocalLimitExec>();
    Ok(is_limit || end == TreeNodeRecursion::Stop)
}

/// The adaptive planner checks a join's inputs before it runs the rule that partitions them. That
/// rule then drops the exchanges that are not needed.
fn co_partitioned(plan: Plan, partitions: usize) -> Result<Plan> {
    let keys = match (plan.downcast_ref::<HashJoinExec>(), plan.downcast_ref::<SortMergeJoinExec>())
    {
        (Some(join), _) if *join.partition_mode() == PartitionMode::Partitioned => join.on(),
        (_, Some(join)) => join.on(),
        _ => return Ok(plan),
    };
    let (left, right) = keys.iter().cloned().unzip();
    let shuffle = |(input, keys): (&Plan, _)| {
        let hashed = Partitioning::Hash(keys, partitions);
        Ok(Arc::new(RepartitionExec::try_new(Arc::clone(input), hashed)?) as Plan)
    };
    let inputs =
        plan.children().into_iter().zip([left, right]).map(shuffle).collect::<Result<_>>()?;
    replace_children_if_necessary(plan, inputs)
}
