//! Replaces the operators that stock executors cannot decode, or would run wrongly.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinType, Result};
use datafusion::config::ConfigOptions;
use datafusion::functions::math::random;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column, case, lit};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::joins::{
    HashJoinExec, HashJoinExecBuilder, NestedLoopJoinExec, PartitionMode, SortMergeJoinExec,
};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, Partitioning, replace_children_if_necessary,
};
use mocona_datafusion::ForgetExec;

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug)]
pub(crate) struct FitForStages;

impl PhysicalOptimizerRule for FitForStages {
    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let fit = |mut plan: Plan| {
            if plan.is::<ForgetExec>() {
                plan = veil(plan.children()[0], config)?;
            } else if let Some(join) = plan.downcast_ref::<NestedLoopJoinExec>()
                && answers_for_left(*join.join_type())
            {
                plan = in_one_task(join)?;
            }
            co_partitioned(plan, config.execution.target_partitions).map(Transformed::yes)
        };
        plan.transform_up(fit).data()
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
        // An expression would lose the metadata.
        let is_hidden =
            (hidden.is_empty() || hidden.contains(&column)) && field.metadata().is_empty();
        let mut value: Arc<dyn PhysicalExpr> = Arc::new(column);
        if is_hidden {
            value = case(None, vec![(Arc::clone(&always), Arc::clone(&value))], Some(value))?;
        }
        outputs.push((value, field.name().clone()));
    }
    Ok(Arc::new(ProjectionExec::try_new(outputs, Arc::clone(input))?))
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
