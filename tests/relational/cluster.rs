//! The plans that a planner chooses for a cluster.

use fastrand::Rng;
use insta::assert_snapshot;
use mocona::relational::Relational;
use mocona::relational::{Cluster, JoinKind, Op, Planner, Query, RowCosts, Table, explain};
use mocona::{Config, Optimized};

use crate::checker;

fn optimize(workers: usize, query: &Query) -> Optimized<Relational> {
    let planner = Planner::default().with_cluster(Cluster::of(workers));
    let best = planner.plan(&query.clone().build().unwrap(), &Config::default()).unwrap();
    checker::check(&best.plan, workers);
    best
}

/// The plan without its numbers.
fn plan(workers: usize, query: &Query) -> String {
    let text = explain(&optimize(workers, query).plan);
    text.lines().map(|line| line.split("  rows=").next().unwrap().to_owned() + "\n").collect()
}

fn orders() -> Table {
    Table::new("orders", 1e7).key("id").column("customer", 1e6).column("total", 1e4)
}

fn items() -> Table {
    Table::new("items", 4e7).column("order", 1e7).column("price", 1e4)
}

fn customers() -> Table {
    Table::new("customers", 1e6).key("id").column("name", 1e6).column("town", 1e3)
}

#[test]
fn co_partitioned_tables_join_with_no_shuffle() {
    let query = Query::scan("o", orders().partitioned_by([0])).join(
        "i",
        items().partitioned_by([0]),
        [("o.id", "i.order")],
    );
    assert_snapshot!(plan(8, &query), @"
    HashJoin i.order = o.id build=right
    ├─ Scan items AS i
    └─ Scan orders AS o
    ");
}

#[test]
fn a_broadcast_turns_into_a_shuffle_as_workers_grow() {
    let query = Query::scan("o", orders()).join("c", customers(), [("o.customer", "c.id")]);
    assert_snapshot!(plan(4, &query), @"
    HashJoin c.id = o.customer build=left
    ├─ Broadcast
    │  └─ Scan customers AS c
    └─ Scan orders AS o
    ");
    assert_snapshot!(plan(64, &query), @"
    HashJoin c.id = o.customer build=left
    ├─ Shuffle c.id
    │  └─ Scan customers AS c
    └─ Shuffle o.customer
       └─ Scan orders AS o
    ");
}

#[test]
fn one_shuffle_serves_a_join_and_the_aggregate_above_it() {
    let joined = Query::scan("o", orders()).join(
        "c",
        customers().partitioned_by([0]),
        [("o.customer", "c.id")],
    );
    assert_snapshot!(plan(8, &joined.group_by(["o.customer", "c.town"], [("avg", "o.total")])), @"
    Aggregate avg(o.total) by o.customer, c.town
    └─ HashJoin c.id = o.customer build=left
       ├─ Scan customers AS c
       └─ Shuffle o.customer
          └─ Scan orders AS o
    ");
}

#[test]
fn a_join_order_that_is_dearer_on_one_machine_wins_on_a_cluster() {
    let items = Table { rows: Some(1.2e7), ..items() };
    let query = Query::scan("o", orders().partitioned_by([0]))
        .join("i", items.partitioned_by([0]), [("o.id", "i.order")])
        .join("c", customers(), [("o.customer", "c.id")]);
    assert_snapshot!(plan(1, &query), @"
    HashJoin o.id = i.order build=left
    ├─ HashJoin c.id = o.customer build=left
    │  ├─ Scan customers AS c
    │  └─ Scan orders AS o
    └─ Scan items AS i
    ");
    assert_snapshot!(plan(1000, &query), @"
    HashJoin c.id = o.customer build=left
    ├─ Shuffle c.id
    │  └─ Scan customers AS c
    └─ Shuffle o.customer
       └─ HashJoin i.order = o.id build=right
          ├─ Scan items AS i
          └─ Scan orders AS o
    ");
}

#[test]
fn the_side_that_an_outer_join_keeps_is_never_broadcast() {
    let query = Query::scan("c", Table::new("few", 10.0).key("id")).join_as(
        JoinKind::Left,
        "o",
        orders(),
        [("c.id", "o.customer")],
    );
    assert_snapshot!(plan(8, &query), @"
    HashJoin left on c.id = o.customer build=left
    ├─ Shuffle c.id
    │  └─ Scan few AS c
    └─ Shuffle o.customer
       └─ Scan orders AS o
    ");
}

#[test]
fn each_worker_aggregates_and_keeps_its_top_rows_before_any_move() {
    let query = Query::scan("c", customers()).group_by(["c.town"], [("count", "c.id")]);
    assert_snapshot!(plan(8, &query.order_by(["count(c.id) DESC"]).limit(3)), @"
    Limit 3
    └─ OrderBy count(c.id) DESC
       └─ Gather count(c.id) DESC
          └─ TopN 3 by count(c.id) DESC
             └─ Aggregate final count(c.id) by c.town
                └─ Shuffle c.town
                   └─ Aggregate partial count(c.id) by c.town
                      └─ Scan customers AS c
    ");
}

#[test]
fn sorted_partitions_are_merged_and_grouped_as_streams() {
    let query = Query::scan("o", orders().partitioned_by([0]).sorted_by([0]))
        .join("i", items().partitioned_by([0]).sorted_by([0]), [("o.id", "i.order")])
        .group_by(["o.id"], [("avg", "i.price")]);
    assert_snapshot!(plan(8, &query.order_by(["o.id"])), @"
    OrderBy o.id
    └─ Gather o.id
       └─ StreamAggregate avg(i.price) by o.id
          └─ MergeJoin i.order = o.id
             ├─ Scan items AS i
             └─ Scan orders AS o
    ");
}

#[test]
fn a_join_that_does_not_fit_in_memory_is_a_merge() {
    let huge = |name| Table::new(name, 1e10).key("id");
    let query = Query::scan("a", huge("a")).join(
        "b",
        huge("b").partitioned_by([0]).sorted_by([0]),
        [("a.id", "b.id")],
    );
    assert_snapshot!(plan(8, &query), @"
    MergeJoin a.id = b.id
    ├─ Sort a.id
    │  └─ Shuffle a.id
    │     └─ Scan a
    └─ Scan b
    ");
}

#[test]
fn an_aggregate_moves_below_a_join_that_only_brings_its_groups() {
    let query = Query::scan("o", orders()).join("c", customers(), [("o.customer", "c.id")]);
    assert_snapshot!(plan(1, &query.group_by(["c.id", "c.name", "c.town"], [("count", "o.id")])), @"
    Aggregate sum(count(o.id)) AS count(o.id) by c.id, c.name, c.town
    └─ HashJoin c.id = o.customer build=left
       ├─ Scan customers AS c
       └─ Aggregate count(o.id) by o.customer
          └─ Scan orders AS o
    ");
}

#[test]
fn the_distinct_keys_of_a_semi_join_are_all_that_is_broadcast() {
    let visits = Table::new("visits", 1e8).column("town", 10.0);
    let query =
        Query::scan("c", customers()).join_as(JoinKind::Semi, "v", visits, [("c.town", "v.town")]);
    assert_snapshot!(plan(8, &query), @"
    Project c.id, c.name, c.town
    └─ HashJoin c.town = v.town build=right
       ├─ Scan customers AS c
       └─ Broadcast
          └─ Aggregate final by v.town
             └─ Shuffle v.town
                └─ Aggregate partial by v.town
                   └─ Scan visits AS v
    ");
}

#[test]
fn a_layout_must_name_columns_that_the_table_has() {
    for table in
        [orders().partitioned_by([3]), orders().partitioned_by([]), orders().sorted_by([3])]
    {
        let error =
            Planner::default().plan(&Query::scan("o", table).build().unwrap(), &Config::default());
        assert!(error.unwrap_err().to_string().contains("laid out by one that its table lacks"));
    }
}

#[test]
fn an_infinite_cost_of_spilling_only_forbids_it() {
    let planner =
        Planner::default().with_cluster(Cluster { spill: f64::INFINITY, ..Cluster::of(8) });
    let query = Query::scan("o", orders()).join("c", customers(), [("o.customer", "c.id")]);
    let best = planner.plan(&query.clone().build().unwrap(), &Config::default()).unwrap();
    assert_eq!(best.cost, optimize(8, &query).cost);
}

/// Tables with two columns each, some of which are in classes of equal columns.
struct Small {
    cluster: Cluster,
    rows: Vec<f64>,
    /// The class of each table's first column and of its second.
    classes: Vec<[usize; 2]>,
    /// The distinct values of each class.
    values: Vec<f64>,
    /// The column that each table is partitioned by.
    partitioned: Vec<Option<usize>>,
}

impl Small {
    /// A tree in which each table's first column equals one of an earlier table.
    fn new(rng: &mut Rng) -> (Small, Query) {
        let network = [0.5, 20.0, 300.0][rng.usize(..3)];
        let cluster = Cluster {
            network,
            startup: 100.0,
            memory: f64::INFINITY,
            ..Cluster::of(1 << rng.u32(1..10))
        };
        let values = (0..6).map(|_| f64::from(1 << rng.u32(4..12))).collect();
        let mut small =
            Small { cluster, rows: vec![], classes: vec![], values, partitioned: vec![] };
        let mut query: Option<Query> = None;
        for at in 0..rng.usize(2..=5) {
            let (parent, column) = (rng.usize(..at.max(1)), rng.usize(..2));
            let classes = [small.classes.get(parent).map_or(0, |it| it[column]), at + 1];
            let (rows, by) = (f64::from(1 << rng.u32(12..20)), rng.bool().then(|| rng.usize(..2)));
            let [x, y] = classes.map(|class| small.values[class]);
            let mut table = Table::new("t", rows).column("0", x).column("1", y);
            if let Some(by) = by {
                table = table.partitioned_by([by as u32]);
            }
            let (alias, ours, theirs) =
                (format!("t{at}"), format!("t{at}.0"), format!("t{parent}.{column}"));
            query = Some(match query {
                Some(query) => query.join(&alias, table, [(&*ours, &*theirs)]),
                None => Query::scan(&alias, table),
            });
            small.rows.push(rows);
            small.classes.push(classes);
            small.partitioned.push(by);
        }
        (small, query.unwrap())
    }

    fn tables(&self, set: usize) -> impl Iterator<Item = usize> + Clone {
        (0..self.rows.len()).filter(move |table| set >> table & 1 == 1)
    }

    fn members(&self, set: usize, class: usize) -> i32 {
        self.tables(set).filter(|&table| self.classes[table].contains(&class)).count() as i32
    }

    fn size(&self, set: usize) -> f64 {
        let kept = |class: usize| self.values[class].powi(1 - self.members(set, class).max(1));
        self.tables(set)
            .map(|table| self.rows[table])
            .chain((0..self.values.len()).map(kept))
            .product()
    }

    /// Every plan for a set of tables, as its cost and the class that it is hashed on.
    fn plans(&self, set: usize) -> Vec<(f64, Option<usize>)> {
        let RowCosts { scan, build, probe, output, .. } = RowCosts::default();
        let (workers, Cluster { network, copy, startup, .. }) =
            (self.cluster.workers as f64, self.cluster);
        let mut plans = Vec::new();
        if set.is_power_of_two() {
            let table = set.ilog2() as usize;
            plans.push((
                scan * self.rows[table],
                self.partitioned[table].map(|by| self.classes[table][by]),
            ));
        }
        for (built, probed) in
            (1..set).filter(|part| part & !set == 0).map(|part| (part, set - part))
        {
            let meets =
                |&class: &usize| self.members(built, class) * self.members(probed, class) > 0;
            let Some(key) = (0..self.values.len()).find(meets) else { continue };
            let [small, large] = [built, probed].map(|side| self.size(side));
            let work = build * small + probe * large + output * self.size(set);
            let shuffle =
                |on, rows| if on == Some(key) { 0.0 } else { network * rows + startup * workers };
            let broadcast = workers * copy * small + (workers - 1.0) * build * small;
            let others = self.plans(probed);
            for (a, a_on) in self.plans(built) {
                for &(b, b_on) in &others {
                    plans.push((a + b + work + broadcast, b_on));
                    plans.push((
                        a + b + work + shuffle(a_on, small) + shuffle(b_on, large),
                        Some(key),
                    ));
                }
            }
        }
        // A result may be shuffled early, on a class that only a later join needs.
        let early = |&(cost, _): &(f64, _)| {
            let classes = (0..self.values.len()).filter(move |&class| self.members(set, class) > 0);
            classes.map(move |class| {
                (cost + network * self.size(set) + startup * workers, Some(class))
            })
        };
        let cheapest = plans.iter().copied().min_by(|a, b| a.0.total_cmp(&b.0));
        plans.extend(cheapest.iter().flat_map(early));
        plans
    }
}

#[test]
fn a_small_join_costs_what_the_cheapest_of_all_its_plans_does() {
    let mut exchanges = [0; 2];
    for seed in 0..300 {
        let (small, query) = Small::new(&mut Rng::with_seed(seed));
        let planner = Planner::default().with_cluster(small.cluster);
        let best = planner.plan(&query.build().unwrap(), &Config::default()).unwrap();
        let all = small.plans((1 << small.rows.len()) - 1);
        let least = all.iter().map(|plan| plan.0).fold(f64::INFINITY, f64::min);
        assert!(
            (best.cost / least - 1.0).abs() < 1e-6,
            "seed {seed}: {least}\n{}",
            explain(&best.plan)
        );
        for step in best.plan.walk() {
            exchanges[0] += usize::from(matches!(step.op().op, Op::Shuffle(_)));
            exchanges[1] += usize::from(step.op().op == Op::Broadcast);
        }
    }
    assert!(exchanges.iter().all(|&count| count > 50), "{exchanges:?}");
}
