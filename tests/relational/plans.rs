//! The plans that a planner chooses.

use insta::assert_snapshot;
use mocona::relational::{
    COut, Comparison, JoinKind, OpKind, Planner, Query, Relational, Table, Value, explain,
};
use mocona::{Config, Pattern, Rule};

use crate::{call, table};

fn plan(planner: &Planner, query: Query) -> String {
    explain(&planner.plan(&query.build().unwrap(), &Config::default()).unwrap().plan)
}

fn pinned() -> Planner {
    Planner::default().pin_join_order()
}

fn sales() -> Query {
    let orders = Table::new("orders", 1e6).key("id").column("customer", 1e5).column("day", 1e3);
    Query::scan("o", orders)
        .join("i", Table::new("items", 4e6).column("order", 1e6), [("o.id", "i.order")])
        .join("c", table(1e5), [("o.customer", "c.id")])
        .filter("c.x", Comparison::Eq, "it's")
        .filter("o.day", Comparison::Lt, Value::Date(11016))
        .group_by(["c.id"], [("count", "i.order")])
        .order_by(["count(i.order) DESC"])
        .limit(10)
}

#[test]
fn a_pinned_plan_keeps_the_written_order_and_builds_on_the_smaller_sides() {
    assert_snapshot!(plan(&pinned(), sales()), @"
    Limit 10  rows=10 cost=42529690
    └─ OrderBy count(i.order) DESC  rows=10 cost=42529690
       └─ TopN 10 by count(i.order) DESC  rows=10 cost=42529690
          └─ Aggregate count(i.order) by c.id  rows=1000 cost=42528667
             └─ HashJoin o.customer = c.id build=right  rows=13333 cost=42493833
                ├─ HashJoin o.id = i.order build=left  rows=1333333 cost=40416667
                │  ├─ Filter o.day < 2000-02-29  rows=333333 cost=7250000
                │  │  └─ Scan orders AS o  rows=1000000 cost=6500000
                │  └─ Scan items AS i  rows=4000000 cost=26000000
                └─ Filter c.x = 'it''s'  rows=1000 cost=725000
                   └─ Scan t AS c  rows=100000 cost=650000
    ");
}

#[test]
fn the_selective_join_comes_first() {
    assert_snapshot!(plan(&Planner::default(), sales()), @"
    Limit 10  rows=10 cost=38384690
    └─ OrderBy count(i.order) DESC  rows=10 cost=38384690
       └─ TopN 10 by count(i.order) DESC  rows=10 cost=38384690
          └─ Aggregate count(i.order) by c.id  rows=1000 cost=38383667
             └─ HashJoin o.id = i.order build=left  rows=13333 cost=38348833
                ├─ HashJoin c.id = o.customer build=left  rows=3333 cost=8317167
                │  ├─ Filter c.x = 'it''s'  rows=1000 cost=725000
                │  │  └─ Scan t AS c  rows=100000 cost=650000
                │  └─ Filter o.day < 2000-02-29  rows=333333 cost=7250000
                │     └─ Scan orders AS o  rows=1000000 cost=6500000
                └─ Scan items AS i  rows=4000000 cost=26000000
    ");
}

#[test]
fn the_plan_does_not_depend_on_the_from_order() {
    let mut tables = [("a", 1e4), ("b", 3e3), ("c", 1e4), ("d", 50.0), ("e", 2e5)];
    let (planner, mut rng) = (Planner::default(), fastrand::Rng::with_seed(1));
    let mut shuffled = || {
        rng.shuffle(&mut tables);
        let [(alias, rows), rest @ ..] = tables;
        let first = Query::scan(alias, table(rows));
        let from =
            rest.iter().fold(first, |from, (alias, rows)| from.join(alias, table(*rows), []));
        let equal =
            [["a.x", "b.x"], ["b.x", "c.x"], ["a.y", "c.y"], ["d.id", "a.y"], ["e.id", "b.id"]];
        let query =
            equal.into_iter().fold(from, |q, pair| q.filter_with(pair, |[a, b]| a.equals(b)));
        plan(&planner, query.order_by(["b.x"]))
    };
    let first = shuffled();
    (0..30).for_each(|_| assert_eq!(shuffled(), first));
}

#[test]
fn a_tie_between_build_sides_goes_to_the_smaller() {
    let planner = Planner::new(Relational::default().with_cost(COut)).pin_join_order();
    for (left, right, side) in [(10.0, 20.0, "build=left"), (20.0, 10.0, "build=right")] {
        let query = Query::scan("a", table(left)).join("b", table(right), [("a.x", "b.x")]);
        assert!(plan(&planner, query).contains(side));
    }
}

#[test]
fn a_merge_join_saves_sorting_a_large_result() {
    let query = Query::scan("a", table(1e4))
        .join("b", table(1e4), [("a.y", "b.y"), ("a.x", "b.x")])
        .order_by(["b.x DESC"]);
    assert_snapshot!(plan(&pinned(), query), @"
    OrderBy b.x DESC  rows=100000 cost=590754
    └─ MergeJoin a.x = b.x AND a.y = b.y  rows=100000 cost=590754
       ├─ Sort a.x DESC, a.y  rows=10000 cost=197877
       │  └─ Scan t AS a  rows=10000 cost=65000
       └─ Sort b.x DESC, b.y  rows=10000 cost=197877
          └─ Scan t AS b  rows=10000 cost=65000
    ");
}

#[test]
fn expressions_are_hashed_and_inequalities_get_nested_loops() {
    let query = Query::scan("a", table(1e3))
        .join("b", table(10.0), [])
        .join("c", table(20.0), [])
        .filter_with(["a.x", "b.x"], |[a, b]| b.compare(Comparison::NotDistinct, call("f", [a])))
        .filter_with(["a.y", "c.y"], |[a, c]| a.compare(Comparison::Lt, c));
    assert_snapshot!(plan(&pinned(), query), @"
    NestedLoopJoin a.y < c.y build=right  rows=667 cost=9227
    ├─ HashJoin f(a.x) IS NOT DISTINCT FROM b.x build=right  rows=100 cost=7720
    │  ├─ Scan t AS a  rows=1000 cost=6500
    │  └─ Scan t AS b  rows=10 cost=65
    └─ Scan t AS c  rows=20 cost=130
    ");
}

#[test]
fn not_in_builds_on_its_left_input_however_large() {
    let query = Query::scan("a", table(1e6));
    let query = query.join_as(JoinKind::NullAwareAnti, "b", table(10.0), [("a.x", "b.x")]);
    assert!(plan(&pinned(), query).contains("build=left"));
}

#[test]
fn rules_of_hep_and_of_the_search_are_switched_off_by_name() {
    let query = Query::scan("a", table(1e3)).join("b", table(1e3), [("a.x", "b.x")]);
    let query = query.select(["a.y"]).filter("a.y", Comparison::Eq, 1).build().unwrap();
    let disabled = ["push-filter-through-project", "implement-merge-join"].map(String::from).into();
    let optimized = pinned().plan(&query, &Config { disabled, ..Config::default() }).unwrap();
    assert!(explain(&optimized.plan).starts_with("Filter"));
}

#[test]
fn a_users_rules_run_in_hep_and_in_the_search() {
    let over_filter = Pattern::over(OpKind::OrderBy, [Pattern::op(OpKind::Filter)]);
    let drop_filter = Rule::<Relational>::substitution("drop-filter", over_filter, |call| {
        call.emit(call.op(0).clone(), [call.inputs(1)[0]]);
    })
    .keeps_inputs();
    let query = || {
        Query::scan("t", table(1e3)).filter("t.x", Comparison::NotEq, 0).order_by(["t.y"]).limit(5)
    };
    let in_hep = Planner::default().with_rewrite_rule(drop_filter.clone());
    let in_search = Planner::default().with_search_rule(drop_filter);
    assert!(plan(&Planner::default(), query()).contains("Filter"));
    assert!(!plan(&in_hep, query()).contains("Filter"));
    assert!(!plan(&in_search, query()).contains("Filter"));
}
