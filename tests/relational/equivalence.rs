//! Random queries give the same rows before and after optimizing.

use mocona::relational::{
    Algorithm, Cluster, CostModel, Join, JoinRates, Op, Planner, Props, Relational, RowCosts,
    SortKey, explain, explain_tree, rewrite_rules,
};
use mocona::{Config, Plan, Pruning, Tree, hep};

use crate::generate::{Case, case, columns, grouped_case};
use crate::interpret::{Relation, Row, apply, compare, run};
use crate::{checker, workers};

/// `MOCONA_CASES` sets how many queries each test tries.
fn cases() -> impl Iterator<Item = (u64, Case)> {
    let count = std::env::var("MOCONA_CASES").map_or(2000, |count| count.parse().unwrap());
    (0..count).map(|seed| (seed, if seed % 3 == 0 { grouped_case(seed) } else { case(seed) }))
}

fn assert_same(seed: u64, case: &Case, found: &Relation, text: impl Fn() -> String) {
    let expected = run(&case.query, &case.tables);
    assert!(
        expected.bag(&expected.columns) == found.bag(&expected.columns),
        "seed {seed}:\n{}\nbecame\n{}",
        explain_tree(&case.query),
        text()
    );
}

fn volatile_calls(tree: &Tree<Op>) -> usize {
    tree.walk().map(|node| format!("{:?}", node.op()).matches("volatile: true").count()).sum()
}

#[test]
fn every_valid_join_tree_of_a_rewritten_query_gives_its_rows() {
    let program = hep::Program::new().rules(rewrite_rules());
    for (seed, case) in cases() {
        let rewritten = program.run(&Relational::default(), &case.query, &Config::default());
        let rewritten = rewritten.unwrap();
        let tree = &rewritten.tree;
        assert!(rewritten.loops.is_empty(), "seed {seed}");
        assert!(tree.walk().all(|node| !matches!(node.op(), Op::Join(_))), "seed {seed}");
        assert_eq!(volatile_calls(tree), volatile_calls(&case.query), "seed {seed}");
        assert_same(seed, &case, &run(tree, &case.tables), || explain_tree(tree));
    }
}

/// Runs a plan, and asserts that each step has sane numbers and the order that it claims.
fn run_plan(plan: &Plan<Relational>, tables: &[Vec<Row>]) -> Relation {
    plan.fold(|step, inputs: &[Relation]| {
        let is_sorted =
            |rows: &[Row], order| rows.is_sorted_by(|a, b| compare(order, a, b).is_le());
        let result = apply(&step.op, inputs, tables);
        assert!(step.estimate.rows.is_finite() && step.estimate.rows >= 0.0, "{}", explain(plan));
        assert!(is_sorted(&result.rows, &step.provided.order), "{}", explain(plan));
        if let Op::OrderBy(order) = &step.op {
            assert!(is_sorted(&inputs[0].rows, order), "{}", explain(plan));
        }
        result
    })
}

fn assert_plans_are_right(planner: &Planner) {
    let config = Config::default();
    for (seed, case) in cases() {
        let tree = planner.rewrite(&case.query, &config).unwrap();
        let order = columns(&case.query).iter().take(seed as usize % 2).collect::<Vec<_>>();
        let required = Props::ordered(order.into_iter().map(SortKey::ascending));
        let optimized = planner.optimizer().optimize(&tree, required, &config);
        let plan = optimized.unwrap_or_else(|error| panic!("seed {seed}: {error}")).plan;
        assert_same(seed, &case, &run_plan(&plan, &case.tables), || explain(&plan));
    }
}

#[test]
fn a_plan_in_the_written_order_gives_the_rows_of_its_query_under_any_statistics() {
    assert_plans_are_right(&Planner::default().pin_join_order());
}

#[test]
fn a_reordered_plan_gives_the_rows_of_its_query_under_any_statistics() {
    assert_plans_are_right(&Planner::default());
}

#[test]
fn workers_that_follow_a_plan_to_the_letter_get_the_rows_of_its_query() {
    let planners = [0.0, 0.1, 20.0, 1e4].map(|network| {
        Planner::default().with_cluster(Cluster {
            network,
            memory: 100.0,
            ..Cluster::of(workers::COUNT)
        })
    });
    for (seed, case) in cases() {
        let planner = &planners[seed as usize % 4];
        let best = planner.plan(&case.query, &Config::default());
        let best = best.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        checker::check(&best.plan, workers::COUNT);
        assert_same(seed, &case, &workers::run(&best.plan, &case.tables), || explain(&best.plan));

        let unpruned = Config { pruning: Pruning::Off, ..Config::with_threads(2) };
        let unpruned = planner.plan(&case.query, &unpruned).unwrap();
        assert_eq!(explain(&best.plan), explain(&unpruned.plan), "seed {seed}");
    }
}

/// Costs under which any rewriting of an aggregate or a semi join wins.
struct Restless;

impl CostModel for Restless {
    fn join(&self, algorithm: Algorithm, join: &Join, build: f64, probe: f64, rows: f64) -> f64 {
        let usual = RowCosts::default().join(algorithm, join, build, probe, rows).min(1e3);
        usual + if join.kind == mocona::relational::JoinKind::Semi { 1e4 } else { 0.0 }
    }

    fn join_floor(&self, _: f64, _: f64, _: f64) -> f64 {
        0.0
    }

    fn join_rates(&self) -> JoinRates {
        JoinRates::default()
    }

    fn other(&self, op: &Op, _: f64, _: f64) -> f64 {
        if op.as_aggregate().is_some_and(|aggregate| !aggregate.is_fixed) { 1e6 } else { 0.0 }
    }
}

#[test]
fn each_rule_that_moves_aggregates_and_semi_joins_keeps_the_rows() {
    let planner = Planner::new(Relational::default().with_cost(Restless));
    for rule in ["push-aggregate-below-join", "make-semi-join-inner", "reduce-aggregate"] {
        let without = Config { disabled: vec![rule.into()], ..Config::default() };
        let mut used = 0;
        for (seed, case) in cases() {
            let best = planner.plan(&case.query, &Config::default()).unwrap();
            assert_same(seed, &case, &run_plan(&best.plan, &case.tables), || explain(&best.plan));
            used += usize::from(best.cost < planner.plan(&case.query, &without).unwrap().cost);
        }
        assert!(used >= 10, "{rule} won only {used} times");
    }
}
