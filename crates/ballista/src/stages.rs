//! Replaces the operators that stock executors cannot decode, or would run wrongly.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, Result};
use datafusion::config::ConfigOptions;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::functions::math::random;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::{BinaryExpr, Column, case, lit};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{
    AcrossPartitions, Distribution, Partitioning, PhysicalExpr, ScalarFunctionExpr,
};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode,
};
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, replace_children_if_necessary,
};
use mocona_datafusion::ForgetExec;

use crate::hint::Hint;

pub(crate) type Plan = Arc<dyn ExecutionPlan>;

/// The name of the rule [`fit_for_stages`].
pub(crate) const FIT: &str = "mocona_fit_for_stages";

/// It comes before DataFusion's rules.
pub(crate) fn fit_for_stages(plan: Plan, config: &ConfigOptions) -> Result<Plan> {
    let fit = |plan| {
        let plan = built_once(partitioned_unless_copyable(plan, config)?)?;
        always_shuffled(always_sorted(plan, config)?, config).map(Transformed::yes)
    };
    let replace = |plan: Plan| match plan.is::<ForgetExec>() {
        true => veil(plan.children()[0], config).map(Transformed::yes),
        false => Ok(Transformed::no(plan)),
    };
    plan.transform_up(fit).data()?.transform_up(replace).data()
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
    let draw: Arc<dyn PhysicalExpr> = Arc::new(draw);
    let mut outputs = Vec::new();
    for (index, field) in schema.fields().iter().enumerate() {
        let column = Column::new(field.name(), index);
        let is_hidden = hidden.is_empty() || hidden.contains(&column);
        let mut value: Arc<dyn PhysicalExpr> = Arc::new(column);
        if is_hidden {
            // A bound of its own, or equal columns would be equal again.
            let always =
                Arc::new(BinaryExpr::new(Arc::clone(&draw), Operator::Lt, lit(2.0 + index as f64)));
            value = case(None, vec![(always, Arc::clone(&value))], Some(value))?;
        }
        outputs.push((value, field.name().clone()));
    }
    Ok(Arc::new(ProjectionExec::try_new_with_schema_metadata(outputs, Arc::clone(input), &schema)?))
}

/// Both planners partition a join whose left input cannot be copied, even if it had one task. The
/// operators above it would still count on one partition, so this is done before they are placed.
fn partitioned_unless_copyable(plan: Plan, config: &ConfigOptions) -> Result<Plan> {
    let may_broadcast = config.optimizer.hash_join_single_partition_threshold_rows > 0;
    match plan.downcast_ref::<HashJoinExec>() {
        Some(join) if !(join.null_aware || (may_broadcast && may_copy_left(join))) => {
            join.builder().with_partition_mode(PartitionMode::Partitioned).build_exec()
        }
        _ => Ok(plan),
    }
}

/// Whether each task of a join can work with a copy of its left input.
pub(crate) fn may_copy_left(join: &HashJoinExec) -> bool {
    use JoinType::{Inner, Right, RightAnti, RightMark, RightSemi};
    matches!(join.join_type(), Inner | Right | RightAnti | RightMark | RightSemi)
        && !join.null_aware
}

/// Each task computes the left input of a join without keys for itself, if that has one partition.
/// This is wrong if it may come out differently, and slow if it is the total of a whole file. An
/// empty partition gives it a stage of its own.
fn built_once(plan: Plan) -> Result<Plan> {
    let mut inputs: Vec<_> = plan.children().into_iter().cloned().collect();
    if has_no_keys(&plan) && (inputs[0].exists(may_vary)? || aggregates_alone(&inputs[0])) {
        let nothing = MemorySourceConfig::try_new_exec(&[Vec::new()], inputs[0].schema(), None)?;
        inputs[0] = UnionExec::try_new(vec![Arc::clone(&inputs[0]), nothing])?;
    }
    replace_children_if_necessary(plan, inputs)
}

/// DataFusion spares a sort where each partition has one value, as for a total. The adaptive planner
/// forgets that when it gives a branch of a union a stage, and then refuses the plan.
fn always_sorted(plan: Plan, config: &ConfigOptions) -> Result<Plan> {
    if !plan.is::<UnionExec>() {
        return Ok(plan);
    }
    let hide = |branch: &Plan| {
        let constants = branch.equivalence_properties().constants();
        let varies =
            constants.iter().any(|it| it.across_partitions == AcrossPartitions::Heterogeneous);
        if varies { veil(branch, config) } else { Ok(Arc::clone(branch)) }
    };
    let branches = plan.children().into_iter().map(hide).collect::<Result<_>>()?;
    replace_children_if_necessary(plan, branches)
}

/// DataFusion spares a shuffle where it knows of few rows. Ballista asks it again for each stage,
/// when less is known, and the shuffle that it then adds within the stage repeats rows. So the
/// size of what has to be hashed is hidden from the start.
///
/// A window also loses what it knew of equal and constant columns at the shuffle, and then fails.
/// And the static planner drops the merge that kept a gathered aggregate in order.
fn always_shuffled(plan: Plan, config: &ConfigOptions) -> Result<Plan> {
    // Its two phases become one where no shuffle is between them.
    if plan.is::<AggregateExec>() {
        return Ok(plan);
    }
    let is_window = plan.children().len() == 1;
    map_hashed_inputs(plan, |input, _| {
        let forgets = is_window && !input.equivalence_properties().eq_group().is_empty();
        let is_gathered = input.exists(|it| Ok(merges_by_arrival(it)))?;
        let hint = if is_gathered { Hint::Unordered } else { Hint::Hidden };
        Ok(hint.over(&if forgets { veil(input, config)? } else { Arc::clone(input) }))
    })
}

/// Both planners check the plan again when it is no longer known which columns are equal, and add
/// or ask for the shuffles that then seem to lack. So after DataFusion's rules, a hashed input
/// names the very keys that are asked of it.
pub(crate) fn name_keys(plan: Plan) -> Result<Plan> {
    plan.transform_up(|plan| name_own_keys(plan).map(Transformed::yes)).data()
}

fn name_own_keys(plan: Plan) -> Result<Plan> {
    map_hashed_inputs(plan, |input, asked| {
        let Partitioning::Hash(hashed, _) = input.output_partitioning() else {
            return Ok(Arc::clone(input));
        };
        let equal = input.equivalence_properties().eq_group();
        let keys = hashed.iter().enumerate().map(|(place, key)| {
            // Of several keys that are equal, each keeps its place.
            let mut names = asked.iter().skip(place).chain(asked);
            Arc::clone(names.find(|name| equal.exprs_equal(name, key)).unwrap_or(key))
        });
        Ok(Hint::HashedBy(keys.collect()).over(input))
    })
}

/// Replaces each input that `plan` needs hashed. `replace` also gets the keys.
fn map_hashed_inputs(
    plan: Plan,
    replace: impl Fn(&Plan, &[Arc<dyn PhysicalExpr>]) -> Result<Plan>,
) -> Result<Plan> {
    let needs = plan.input_distribution_requirements().into_per_child();
    let inputs = plan.children().into_iter().zip(needs).map(|(input, need)| match need {
        Distribution::KeyPartitioned(keys) => replace(input, &keys),
        _ => Ok(Arc::clone(input)),
    });
    let inputs = inputs.collect::<Result<_>>()?;
    replace_children_if_necessary(plan, inputs)
}

/// The rows of `input`, under the names of `schema`.
pub(crate) fn renamed(input: &Plan, schema: &SchemaRef) -> Result<Plan> {
    let own = input.schema();
    if own == *schema {
        return Ok(Arc::clone(input));
    }
    let columns =
        own.fields().iter().zip(schema.fields()).enumerate().map(|(index, (old, new))| {
            (Arc::new(Column::new(old.name(), index)) as Arc<dyn PhysicalExpr>, new.name().clone())
        });
    Ok(Arc::new(ProjectionExec::try_new_with_schema_metadata(columns, Arc::clone(input), schema)?))
}

/// The input of a gather that has no limit, whose work a broadcast can do.
pub(crate) fn gathered(plan: &Plan) -> Option<&Plan> {
    plan.downcast_ref().filter(|_| plan.fetch().is_none()).map(CoalescePartitionsExec::input)
}

pub(crate) fn has_no_keys(plan: &Plan) -> bool {
    plan.is::<NestedLoopJoinExec>() || plan.is::<CrossJoinExec>()
}

/// Whether `plan` aggregates the rows of a scan that has one task.
fn aggregates_alone(plan: &Plan) -> bool {
    let probed = std::iter::successors(Some(plan), |it| it.children().pop());
    let scan = probed.skip_while(|it| !it.is::<AggregateExec>()).last();
    scan.is_some_and(|scan| scan.output_partitioning().partition_count() == 1)
}

fn may_vary(plan: &Plan) -> Result<bool> {
    let end = plan.apply_expressions(&mut |expr| {
        let is_volatile = expr.exists(|node| Ok(node.is_volatile_node()))?;
        Ok(if is_volatile { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    })?;
    let is_limit =
        plan.fetch().is_some() || plan.is::<GlobalLimitExec>() || plan.is::<LocalLimitExec>();
    Ok(is_limit || end == TreeNodeRecursion::Stop || merges_by_arrival(plan))
}

/// Whether `plan` ends an aggregate in one task, and the order in which its states arrive may show.
fn merges_by_arrival(plan: &Plan) -> bool {
    let is_exact = |call: &Arc<AggregateFunctionExpr>| {
        matches!(call.fun().name(), "count" | "min" | "max" | "sum" | "avg")
            && !call.field().data_type().is_floating()
    };
    plan.downcast_ref().is_some_and(|last: &AggregateExec| {
        *last.mode() == AggregateMode::Final
            && !(last.group_expr().is_empty() && last.aggr_expr().iter().all(is_exact))
    })
}
