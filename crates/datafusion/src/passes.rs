//! When each of DataFusion's logical rules runs.
//!
//! A session runs its rules before it calls its query planner, which is too early for those that
//! move filters and joins. So the plug-in defers them: while mocona is enabled, the session only
//! simplifies and decorrelates. The deferred rules then finish the plan that mocona chose.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{NullEquality, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan, Operator};
use datafusion::optimizer::{ApplyOrder, Optimizer, OptimizerConfig, OptimizerRule};

use crate::correlation::{LATERALS_TO_JOINS, PREDICATES_TO_JOINS, SCALARS_TO_JOINS, decorrelate};
use crate::options::Options;

type Rule = Arc<dyn OptimizerRule + Send + Sync>;
pub(crate) type Rewritten = Result<Transformed<LogicalPlan>>;

/// The rules of DataFusion's that come before mocona: decorrelation, and the simplifications that
/// it expects to have run. None of them moves a filter or a join.
const EARLY: [&str; 8] = [
    "rewrite_set_comparison",
    "optimize_unions",
    "unions_to_filter",
    "simplify_expressions",
    "replace_distinct_aggregate",
    PREDICATES_TO_JOINS,
    SCALARS_TO_JOINS,
    LATERALS_TO_JOINS,
];

/// Rebuilds inner joins as a left-deep tree, all with the top join's treatment of NULL keys.
const ELIMINATE_CROSS_JOIN: &str = "eliminate_cross_join";
const EXTRACT_EQUIJOIN: &str = "extract_equijoin_predicate";
const PUSH_DOWN_FILTER: &str = "push_down_filter";

/// Tells the rules to defer from the early ones and the user's own, which run before and after.
fn lateness() -> impl Fn(&Rule) -> bool {
    let stock = Optimizer::new().rules;
    move |rule| !EARLY.contains(&rule.name()) && stock.iter().any(|it| it.name() == rule.name())
}

/// Makes the late rules do nothing while mocona is enabled, and as long as there is a planner
/// that `will_run` them.
pub(crate) fn defer(
    optimizer: &mut Optimizer,
    will_run: impl Fn() -> bool + Clone + Send + Sync + 'static,
) {
    let is_late = lateness();
    for rule in optimizer.rules.iter_mut().filter(|rule| is_late(rule)) {
        let will_run = will_run.clone();
        *rule = Wrapped::rule(rule, move |rule, plan, config| {
            let is_deferred = Options::of(&config.options()).enabled && will_run();
            if is_deferred && !(rule.name() == EXTRACT_EQUIJOIN && is_null_aware(&plan)) {
                return Ok(Transformed::no(plan));
            }
            rule.rewrite(plan, config)
        });
    }
    for rule in optimizer.rules.iter_mut().filter(|rule| decorrelates(rule)) {
        *rule = Wrapped::rule(rule, |rule, plan, config| {
            let is_enabled = Options::of(&config.options()).enabled;
            if is_enabled { decorrelate(rule, plan, config) } else { rule.rewrite(plan, config) }
        });
    }
}

fn decorrelates(rule: &Rule) -> bool {
    [PREDICATES_TO_JOINS, SCALARS_TO_JOINS, LATERALS_TO_JOINS].contains(&rule.name())
}

/// The rule, with the care that it needs if it decorrelates.
fn careful(rule: &Rule) -> Rule {
    if decorrelates(rule) { Wrapped::rule(rule, decorrelate) } else { Arc::clone(rule) }
}

/// Such a join is right only once it has its keys, whichever planner gets it.
fn is_null_aware(plan: &LogicalPlan) -> bool {
    matches!(plan, LogicalPlan::Join(join) if join.null_aware)
}

/// Whether `test` holds for some operator of a plan or of its subqueries.
pub(crate) fn any_node(plan: &LogicalPlan, test: impl Fn(&LogicalPlan) -> bool) -> Result<bool> {
    let end = plan.apply_with_subqueries(|node| {
        Ok(if test(node) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    })?;
    Ok(end == TreeNodeRecursion::Stop)
}

/// DataFusion clones, compares and drops expressions recursively, and the stacks of a runtime's
/// threads are small. Only the pages that are touched take memory.
pub(crate) fn on_large_stack<T>(work: impl FnOnce() -> T) -> T {
    const BYTES: usize = 64 << 20;
    stacker::maybe_grow(BYTES / 2, BYTES, work)
}

/// Does to a bound plan what a session with the plug-in does before it calls its planner.
pub(crate) fn early(state: &SessionState, plan: LogicalPlan) -> Result<LogicalPlan> {
    let plan = state.analyzer().execute_and_check(plan, state.config_options(), |_, _| {})?;
    let is_late = lateness();
    let rules = state.optimizers().iter().filter(|rule| !is_late(rule)).map(careful);
    Optimizer::with_rules(rules.collect()).optimize(plan, state, |_, _| {})
}

/// Who arranged the joins of a plan.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Joins {
    /// The query's author. Their keys are still to be found.
    Written,
    /// mocona. A join without keys is meant to be nested loops.
    Chosen,
}

/// Runs all of a session's rules that keep the answer, and the joins that mocona chose.
pub(crate) fn late(state: &SessionState, plan: LogicalPlan, joins: Joins) -> Result<LogicalPlan> {
    let keeps_crosses = joins == Joins::Chosen || any_node(&plan, is_null_safe)?;
    let rules = state.optimizers().iter().filter_map(|rule| match rule.name() {
        ELIMINATE_CROSS_JOIN if keeps_crosses => None,
        EXTRACT_EQUIJOIN if joins == Joins::Chosen => None,
        EXTRACT_EQUIJOIN => Some(Wrapped::rule(rule, keep_null_safe_keys_apart)),
        PUSH_DOWN_FILTER => Some(Wrapped::rule(rule, keep_filters_that_must_stay)),
        _ => Some(careful(rule)),
    });
    let mut undeferred = state.clone();
    Options::switch_off(undeferred.config_mut().options_mut());
    let optimizer = Optimizer::with_rules(rules.collect());
    on_large_stack(|| optimizer.optimize(plan, &undeferred, |_, _| {}))
}

/// Whether an operator has keys under which NULL equals NULL, or a predicate that may become one.
fn is_null_safe(node: &LogicalPlan) -> bool {
    let is_test = |expr: &Expr| {
        Ok(matches!(expr, Expr::BinaryExpr(it) if it.op == Operator::IsNotDistinctFrom))
    };
    matches!(node, LogicalPlan::Join(join) if join.null_equality == NullEquality::NullEqualsNull)
        || node.expressions().iter().any(|expr| expr.exists(is_test).unwrap_or(true))
}

/// All keys of a join treat NULL alike, so a plain equality must not join NULL-safe keys.
fn keep_null_safe_keys_apart(
    rule: &dyn OptimizerRule,
    plan: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Rewritten {
    match &plan {
        LogicalPlan::Join(join) if join.null_equality == NullEquality::NullEqualsNull => {
            Ok(Transformed::no(plan))
        }
        _ => rule.rewrite(plan, config),
    }
}

/// Below a join, `random() < 0.5` would be drawn once for many rows. Below an aggregate that makes
/// a row even of no rows, `false` would not remove it. And [`decorrelate`] must see a correlated
/// predicate whole.
fn keep_filters_that_must_stay(
    rule: &dyn OptimizerRule,
    plan: LogicalPlan,
    config: &dyn OptimizerConfig,
) -> Rewritten {
    let is_barrier = |plan: &LogicalPlan| match plan {
        LogicalPlan::Aggregate(it) => matches!(it.group_expr[..], [] | [Expr::GroupingSet(_)]),
        LogicalPlan::Filter(it) => it.predicate.is_volatile() || it.predicate.contains_outer(),
        LogicalPlan::Join(join) => join.filter.as_ref().is_some_and(Expr::is_volatile),
        _ => false,
    };
    match plan {
        LogicalPlan::Filter(Filter { predicate, input, .. }) if predicate.is_volatile() => {
            // The stable part becomes a filter of its own, which the rule visits next.
            let (volatile, stable): (Vec<_>, Vec<_>) =
                split_conjunction_owned(predicate).into_iter().partition(Expr::is_volatile);
            let split = !stable.is_empty();
            let mut plan = input;
            for predicate in [stable, volatile].into_iter().filter_map(conjunction) {
                plan = Arc::new(LogicalPlan::Filter(Filter::try_new(predicate, plan)?));
            }
            Ok(Transformed::new_transformed(Arc::unwrap_or_clone(plan), split))
        }
        // The rule merges a filter with the filters and the join below it, and pushes them all.
        _ if std::iter::successors(Some(&plan), below_filter).any(is_barrier) => {
            Ok(Transformed::no(plan))
        }
        _ => rule.rewrite(plan, config),
    }
}

fn below_filter<'a>(plan: &&'a LogicalPlan) -> Option<&'a LogicalPlan> {
    match plan {
        LogicalPlan::Filter(filter) => Some(&filter.input),
        _ => None,
    }
}

/// A rule under its own name, called through a function that may hold it back.
struct Wrapped<F> {
    rule: Rule,
    around: F,
}

impl<F> Wrapped<F>
where
    F: Fn(&dyn OptimizerRule, LogicalPlan, &dyn OptimizerConfig) -> Rewritten,
    F: Send + Sync + 'static,
{
    fn rule(rule: &Rule, around: F) -> Rule {
        Arc::new(Wrapped { rule: Arc::clone(rule), around })
    }
}

impl<F> fmt::Debug for Wrapped<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rule.fmt(f)
    }
}

impl<F> OptimizerRule for Wrapped<F>
where
    F: Fn(&dyn OptimizerRule, LogicalPlan, &dyn OptimizerConfig) -> Rewritten,
{
    fn name(&self) -> &str {
        self.rule.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.rule.apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Rewritten {
        (self.around)(self.rule.as_ref(), plan, config)
    }
}
