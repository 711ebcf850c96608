//! Join ordering: exact within the budget, good past it, and the same however it is searched.

mod brute_force;
mod shapes;
mod stopping;

use fastrand::Rng;
use mocona::relational::{
    Budget, COut, Cluster, ColumnId, Estimate, Estimator, Join, JoinGraph, JoinKey, JoinKind, Op,
    Planner, Query, Relational, RowCosts, Scan, Statistics, Table, Weights,
};
use mocona::{Config, Optimized, Pruning, Tree};
use shapes::{SHAPES, Shape};

fn models() -> [Relational; 2] {
    [Relational::default(), Relational::default().with_cost(COut)]
}

fn plan(model: &Relational, budget: Budget, query: &Tree<Op>) -> Optimized<Relational> {
    Planner::new(model.clone()).with_budget(budget).plan(query, &Config::default()).unwrap()
}

fn assert_one_plan(planner: &Planner, query: &Tree<Op>) {
    let first = planner.plan(query, &Config::default()).unwrap();
    let unpruned = [1, 3].map(|n| Config { pruning: Pruning::Off, ..Config::with_threads(n) });
    for config in [2, 3, 8, 32].map(Config::with_threads).into_iter().chain(unpruned) {
        assert_eq!(planner.plan(query, &config).unwrap().plan, first.plan, "{config:?}");
    }
}

/// Up to seven tables that share a few columns, so with wide classes and cross products.
fn random_query(rng: &mut Rng) -> Query {
    let table = |rng: &mut Rng| {
        let rows = 10f64.powf(5.0 * rng.f64()).round();
        let distinct = |rng: &mut Rng| rows.powf(rng.f64().sqrt()).round();
        ["a", "b", "c"]
            .into_iter()
            .fold(Table::new("t", rows), |t, name| t.column(name, distinct(rng)))
    };
    let (count, mut query) = (rng.usize(2..=7), Query::scan("t0", table(rng)));
    for t in 1..count {
        let pair = |rng: &mut Rng| {
            let column = rng.char('a'..='c');
            (format!("t{}.{column}", rng.usize(..t)), format!("t{t}.{column}"))
        };
        let on: Vec<_> = (0..[0, 1, 1, 1, 1, 2][rng.usize(..6)]).map(|_| pair(rng)).collect();
        query = query.join(&format!("t{t}"), table(rng), on.iter().map(|(a, b)| (&**a, &**b)));
    }
    if rng.bool() { query.order_by([&*format!("t{}.a", rng.usize(..count))]) } else { query }
}

#[test]
fn random_queries_cost_what_a_brute_force_finds_with_required_orders_too() {
    let mut merges = 0;
    for seed in 0..300 {
        let query = random_query(&mut Rng::with_seed(seed)).build().unwrap();
        let dear_sorts = RowCosts { sort: 20.0, merge: 0.01, ..RowCosts::default() };
        for costs in [RowCosts::default(), dear_sorts] {
            let planner = Planner::new(Relational::default().with_cost(costs));
            let result = planner.plan(&query, &Config::default()).unwrap();
            let optimum = brute_force::optimum(&planner, &query);
            assert!(result.exact);
            assert!(
                (result.cost / optimum - 1.0).abs() < 1e-6,
                "seed {seed}: {optimum}, {result:?}"
            );
            let unpruned = Config { pruning: Pruning::Off, ..Config::default() };
            assert_eq!(planner.plan(&query, &unpruned).unwrap().plan, result.plan, "seed {seed}");
            merges +=
                usize::from(result.plan.walk().any(|n| matches!(n.op().op, Op::MergeJoin(_))));
        }
    }
    assert!(merges > 20, "only {merges} plans have a merge join");
}

#[test]
fn every_shape_costs_what_a_brute_force_finds() {
    for (shape, seed) in SHAPES.into_iter().flat_map(|shape| (0..4).map(move |seed| (shape, seed)))
    {
        let query = shape.query(7, seed).build().unwrap();
        for planner in models().map(Planner::new) {
            let cost = planner.plan(&query, &Config::default()).unwrap().cost;
            let optimum = brute_force::optimum(&planner, &query);
            assert!((cost / optimum - 1.0).abs() < 1e-6, "{shape:?} {seed}: {cost}, {optimum}");
        }
    }
}

#[test]
fn every_shape_gets_one_plan_at_every_thread_count_and_with_pruning_off() {
    for shape in SHAPES {
        let query = shape.query(if shape == Shape::Clique { 8 } else { 12 }, 1).build().unwrap();
        for planner in models().map(Planner::new) {
            assert_one_plan(&planner.with_budget(Budget::Exact), &query);
        }
    }
}

/// Equal tables, each joined on a key with the one that `parent` names.
fn lookalikes(
    count: usize,
    rows: f64,
    kind: JoinKind,
    parent: impl Fn(usize) -> (usize, usize),
) -> Tree<Op> {
    let table =
        (0..count).fold(Table::new("t", rows), |table, c| table.column(format!("c{c}"), rows));
    let table = std::sync::Arc::new(table);
    let join = |query: Query, t| {
        let (parent, c) = parent(t);
        let on = (format!("t{parent}.c{c}"), format!("t{t}.c{c}"));
        query.join_as(kind, &format!("t{t}"), table.clone(), [(&*on.0, &*on.1)])
    };
    (1..count).fold(Query::scan("t0", table.clone()), join).build().unwrap()
}

#[test]
fn graphs_where_every_plan_ties_get_one_plan() {
    let shapes: [fn(usize) -> (usize, usize); 3] = [|t| (0, t), |t| (t - 1, t), |_| (0, 0)];
    for (parent, rows) in shapes.into_iter().flat_map(|shape| [(shape, 0.0), (shape, 1000.0)]) {
        for planner in models().map(Planner::new) {
            assert_one_plan(&planner, &lookalikes(9, rows, JoinKind::Inner, parent));
        }
    }
}

#[test]
fn ties_are_pruned_so_a_star_of_lookalikes_makes_few_groups() {
    let star = lookalikes(100, 1000.0, JoinKind::Inner, |t| (0, t));
    let result = plan(&Relational::default().with_cost(COut), Budget::Exact, &star);
    assert!(result.exact && (result.cost / 99_000.0 - 1.0).abs() < 1e-6, "{result:?}");
    assert!(result.counts.groups < 10_000, "{:?}", result.counts);
}

#[test]
fn a_clique_whose_splits_come_in_parts_gets_one_plan() {
    let query = Shape::Clique.query(14, 1).build().unwrap();
    let planner = Planner::new(Relational::default().with_cost(COut)).with_budget(Budget::Exact);
    let first = planner.plan(&query, &Config::default()).unwrap();
    for threads in [2, 8] {
        assert_eq!(planner.plan(&query, &Config::with_threads(threads)).unwrap().plan, first.plan);
    }
}

#[test]
fn a_chain_of_more_than_64_tables_is_exact_and_as_cheap_as_any_narrowing() {
    let chain = |count| Shape::Chain.query(count, 1).build().unwrap();
    for query in [chain(70), lookalikes(260, 1000.0, JoinKind::Inner, |t| (t - 1, t))] {
        let model = Relational::default().with_cost(COut);
        let exact = plan(&model, Budget::Exact, &query);
        assert!(exact.exact && exact.cost <= plan(&model, Budget::Splits(10_000), &query).cost);
    }
}

#[test]
fn a_narrowed_plan_lies_between_the_optimum_and_the_greedy_plan() {
    for (shape, model) in SHAPES.into_iter().flat_map(|shape| models().map(|model| (shape, model)))
    {
        let query = shape.query(if shape == Shape::Clique { 9 } else { 14 }, 2).build().unwrap();
        let budgets = [Budget::Exact, Budget::Splits(400), Budget::Splits(0)];
        let [exact, narrow, greedy] = budgets.map(|budget| plan(&model, budget, &query));
        assert!(exact.exact && !narrow.exact && !greedy.exact, "{shape:?}");
        assert!(exact.cost <= narrow.cost && narrow.cost <= greedy.cost, "{shape:?}");
    }
}

#[test]
fn past_the_budget_a_graph_with_cycles_gets_nearly_the_optimum() {
    let model = Relational::default().with_cost(COut);
    for (shape, tables) in [(Shape::Clique, 12), (Shape::Sparse, 20)] {
        for seed in 0..10 {
            let query = shape.query(tables, seed).build().unwrap();
            let [exact, narrow] =
                [Budget::Exact, Budget::Splits(50_000)].map(|budget| plan(&model, budget, &query));
            assert!(narrow.cost <= 2.0 * exact.cost, "{shape:?}, seed {seed}");
        }
    }
}

#[test]
fn past_the_budget_the_plan_is_still_the_same_at_every_thread_count() {
    let planner = Planner::default().with_budget(Budget::Splits(50_000));
    for shape in SHAPES {
        assert_one_plan(
            &planner,
            &shape.query(if shape == Shape::Clique { 30 } else { 90 }, 3).build().unwrap(),
        );
    }
    for kind in [JoinKind::Left, JoinKind::Full] {
        assert_one_plan(&planner, &lookalikes(40, 1000.0, kind, |t| (t / 3, t)));
    }
}

#[test]
fn on_a_cluster_a_large_star_of_ties_is_not_searched_whole() {
    let model = Relational::default().with_cluster(Cluster::of(16));
    for kind in [JoinKind::Inner, JoinKind::Left] {
        let star = lookalikes(16, 1e6, kind, |t| (0, t));
        let result = plan(&model, Budget::Auto, &star);
        assert!(!result.exact && result.counts.groups < 1000, "{:?}", result.counts);
        assert!(plan(&model, Budget::Auto, &lookalikes(20, 1e6, kind, |t| (t - 1, t))).exact);
    }
}

#[test]
fn larger_tables_get_a_larger_budget() {
    let star = |rows| lookalikes(17, rows, JoinKind::Inner, |t| (0, t));
    let model = Relational::default().with_cost(COut);
    assert!(!plan(&model, Budget::Auto, &star(10.0)).exact);
    assert!(plan(&model, Budget::Auto, &star(1e8)).exact);
}

#[test]
fn weights_far_above_the_estimates_of_their_leaves_lose_no_optimum() {
    struct Heavy;
    impl Estimator for Heavy {
        fn weigh(&self, graph: &JoinGraph, leaves: &[&Estimate]) -> Weights {
            let mut weights = Statistics.weigh(graph, leaves);
            let all = weights.leaves.iter_mut().chain(weights.classes.iter_mut().flatten());
            all.for_each(|weight| *weight *= 1e4);
            weights
        }
    }
    let planner = Planner::new(Relational::default().with_estimator(Heavy));
    for (shape, seed) in (0..10).flat_map(|seed| [(Shape::Star, seed), (Shape::Chain, seed)]) {
        assert_one_plan(&planner, &shape.query(7, seed).build().unwrap());
    }
}

#[test]
fn a_semi_join_with_a_long_chain_is_exact_within_the_budget() {
    let chain = Shape::Chain.query(30, 1).build().unwrap();
    let result = plan(&Relational::default(), Budget::Auto, &semi_join_with(chain));
    assert!(result.exact);
}

/// A new table, kept where its key is among the values of `right`'s first column.
fn semi_join_with(right: Tree<Op>) -> Tree<Op> {
    let (table, first) = (Table::new("left", 100.0).key("id").into(), ColumnId(10_000));
    let left = Op::Scan(Scan { id: 10_000, table, alias: "left".into(), first }.into());
    let mut join = Join::new(JoinKind::Semi);
    join.keys.push(JoinKey::columns(first, ColumnId(0)));
    Tree::new(Op::Join(join.into()), [Tree::leaf(left), right])
}

#[test]
fn a_pinned_order_is_not_called_exact() {
    let query = Shape::Star.query(5, 1).build().unwrap();
    assert!(!Planner::default().pin_join_order().plan(&query, &Config::default()).unwrap().exact);
}
