//! Makes DataFusion's physical planner keep mocona's choices.
//!
//! A logical plan can carry the order of joins, the side to build on (the left) and nested loops
//! (a join without keys). What it cannot carry is applied here, by rules made for one query.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinType, Result};
use datafusion::config::ConfigOptions;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{ExprSchemable, LogicalPlan};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::sanity_checker::input_requirements_hold;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::execution_plan::InvariantLevel;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode, SortMergeJoinExec};
use datafusion::physical_plan::projection::ProjectionExec;

use crate::Mocona;
use crate::constants::hide_constants;
use crate::deadlock::avoid_deadlock;
use crate::direct::look_up_directly;
use crate::options::Options;
use crate::passes::any_node;
use crate::step::{Exec, Rule, Step};

/// How a join with keys is to run.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Method {
    /// By hashing, into one table or one for each partition, with so many rows to probe it.
    Hash { mode: PartitionMode, probe: f64 },
    /// By merging sorted inputs.
    Merge,
}

/// The names of a join's first pair of keys, and its type. Names are unique in an exported plan,
/// and two columns meet in only one join, but for a semi join that a rule has added.
type JoinName = ([String; 2], JoinType);

/// What mocona chose, beyond what its logical plan says.
#[derive(Debug, Default)]
pub(crate) struct Choices {
    pub methods: Methods,
    /// The right name for each column of the result that has a stand-in in the logical plan.
    pub names: HashMap<String, String>,
}

/// A session that plans `plan` as `state` would alone, but follows mocona's `choices` if there are
/// any, and stays clear of DataFusion's wrong answers.
pub(crate) fn session_for(
    mocona: &Mocona,
    plan: &LogicalPlan,
    mut state: SessionState,
    choices: Option<Choices>,
) -> Result<SessionState> {
    let (mut first, mut last) = (Vec::new(), Vec::new());
    last.push(Step::new("mocona_avoid_deadlock", |plan, _| avoid_deadlock(plan)));
    let options = state.config_mut().options_mut();
    Options::switch_off(options);
    if any_node(plan, joins_on_floats)? {
        options.set("datafusion.optimizer.enable_dynamic_filter_pushdown", "false")?;
    }
    if let Some(Choices { methods, names }) = choices {
        options.optimizer.join_reordering = false;
        let methods = Arc::new(methods);
        let lookups = Arc::clone(&methods);
        let apply = move |plan, config: &_| apply_methods(&methods, plan, config);
        first.push(Step::new("mocona_methods", apply));
        if !mocona.is_remote {
            let look_up = move |plan, config: &_| look_up_directly(&lookups, plan, config);
            last.push(Step::new("mocona_direct_lookups", look_up));
        }
        if !names.is_empty() {
            let rename = move |plan, _: &_| name_result(&names, plan);
            last.push(Step::new("mocona_result_names", rename).renaming());
        }
    }
    first.push(Step::new("mocona_hide_constants", |plan, _| hide_constants(plan)));
    let [first, last] = [first, last].map(|steps| steps.into_iter().map(|it| Arc::new(it) as Rule));
    let rules = first.chain(state.physical_optimizers().iter().map(careful)).chain(last).collect();
    let id = state.session_id().to_owned();
    let builder = SessionStateBuilder::new_from_existing(state).with_session_id(id);
    Ok(builder.with_physical_optimizer_rules(rules).build())
}

/// Pushing projections down may drop the one column by which rows are known to be partitioned or
/// sorted. DataFusion would then refuse the plan, so it is better left as it was.
fn careful(rule: &Rule) -> Rule {
    const PUSHDOWN: &str = "ProjectionPushdown";
    if rule.name() != PUSHDOWN {
        return Arc::clone(rule);
    }
    let rule = Arc::clone(rule);
    Arc::new(Step::new(PUSHDOWN, move |plan, config| {
        let pushed = rule.optimize(Arc::clone(&plan), config)?;
        let breaks = !can_run(&pushed) && can_run(&plan);
        Ok(if breaks { plan } else { pushed })
    }))
}

fn can_run(plan: &Exec) -> bool {
    let is_broken = |node: &Exec| Ok(node.check_invariants(InvariantLevel::Executable).is_err());
    input_requirements_hold(plan) && matches!(plan.exists(is_broken), Ok(false))
}

/// Whether a dynamic filter could lose rows of this join. It skips parts of a file by their least
/// and greatest values, which leave out NaN.
fn joins_on_floats(node: &LogicalPlan) -> bool {
    let LogicalPlan::Join(join) = node else { return false };
    join.on.iter().any(|(key, _)| key.get_type(join.left.schema()).is_ok_and(|it| it.is_floating()))
}

/// How joins and aggregates are to run.
#[derive(Debug, Default)]
pub(crate) struct Methods {
    pub joins: HashMap<JoinName, Method>,
    /// For the names of an aggregate's groups, whether each aggregate by them runs on one worker.
    pub gathered: HashMap<Vec<String>, bool>,
}

impl Methods {
    pub fn method(&self, join: &HashJoinExec) -> Option<Method> {
        let name = |key: &Arc<dyn PhysicalExpr>| Some(key.downcast_ref::<Column>()?.name().into());
        let (left, right) = join.on().first()?;
        let keys = [name(left)?, name(right)?];
        // DataFusion makes a semi join of an inner one whose other side is unique and unread.
        let types = [*join.join_type(), JoinType::Inner];
        types.into_iter().find_map(|kind| self.joins.get(&(keys.clone(), kind))).copied()
    }

    fn is_gathered(&self, aggregate: &AggregateExec) -> bool {
        let names = aggregate.group_expr().expr().iter().map(|(_, name)| name.clone());
        self.gathered.get(&names.collect::<Vec<_>>()) == Some(&true)
    }
}

fn apply_methods(methods: &Methods, plan: Exec, config: &ConfigOptions) -> Result<Exec> {
    // A threshold of zero asks for partitioned joins alone.
    let partitions_always = config.optimizer.hash_join_single_partition_threshold_rows == 0;
    let apply = |plan: Exec| {
        if let Some(aggregate) = plan.downcast_ref::<AggregateExec>()
            && *aggregate.mode() == AggregateMode::FinalPartitioned
            && methods.is_gathered(aggregate)
        {
            return in_one_partition(aggregate).map(Transformed::yes);
        }
        let Some(join) = plan.downcast_ref::<HashJoinExec>() else {
            return Ok(Transformed::no(plan));
        };
        match methods.method(join) {
            Some(Method::Merge) => merge_join(join).map(Transformed::yes),
            Some(Method::Hash { mode, .. }) if *join.partition_mode() == PartitionMode::Auto => {
                let mode = if partitions_always { PartitionMode::Partitioned } else { mode };
                join.builder().with_partition_mode(mode).build_exec().map(Transformed::yes)
            }
            _ => Ok(Transformed::no(plan)),
        }
    };
    plan.transform_up(apply).data()
}

/// DataFusion then gathers the partial results, and does not shuffle them.
fn in_one_partition(last: &AggregateExec) -> Result<Exec> {
    Ok(Arc::new(AggregateExec::try_new(
        AggregateMode::Final,
        last.group_expr().clone(),
        last.aggr_expr().to_vec(),
        last.filter_expr().to_vec(),
        Arc::clone(last.input()),
        last.input_schema(),
    )?))
}

fn merge_join(join: &HashJoinExec) -> Result<Exec> {
    // The order of a plain `ORDER BY`, which can then go without a sort of its own.
    let ascending = SortOptions { descending: false, nulls_first: false };
    Ok(Arc::new(SortMergeJoinExec::try_new(
        Arc::clone(join.left()),
        Arc::clone(join.right()),
        join.on().to_vec(),
        join.filter().cloned(),
        *join.join_type(),
        vec![ascending; join.on().len()],
        join.null_equality(),
    )?))
}

/// Gives the result's columns names that repeat, as in `SELECT a.id, b.id`.
///
/// It has to come last. DataFusion would push the names down the plan, where joins are told apart
/// by those of their keys.
fn name_result(names: &HashMap<String, String>, plan: Exec) -> Result<Exec> {
    let schema = plan.schema();
    let columns = schema.fields().iter().enumerate().map(|(i, field)| {
        let name = names.get(field.name()).unwrap_or(field.name());
        (Arc::new(Column::new(field.name(), i)) as Arc<dyn PhysicalExpr>, name.clone())
    });
    Ok(Arc::new(ProjectionExec::try_new(columns, plan)?))
}
