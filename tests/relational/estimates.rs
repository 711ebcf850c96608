//! The default estimator.

use mocona::relational::Comparison::{Eq, Gt, GtEq, Lt, NotEq};
use mocona::relational::{
    Column, Estimate, JoinKind, Planner, Query, Relational, Scalar, Table, Value,
};
use mocona::{Config, Model};

use crate::table;

fn rows_with(planner: &Planner, query: Query) -> f64 {
    let tree = planner.rewrite(&query.build().unwrap(), &Config::default()).unwrap();
    let estimate = |op, inputs: &[Estimate]| {
        Relational::default().estimate(op, &inputs.iter().collect::<Vec<_>>())
    };
    tree.fold(estimate).rows.round()
}

fn rows(query: Query) -> f64 {
    rows_with(&Planner::default(), query)
}

/// 1,000 rows with the one column `x`.
fn only(column: Column) -> Table {
    Table { columns: vec![Column { name: "x".into(), ..column }], ..Table::new("t", 1e3) }
}

/// A fifth is NULL, half is 1, and 100 other values share the rest.
fn skewed() -> Table {
    only(Column {
        distinct: Some(101.0),
        null_fraction: Some(0.2),
        common: vec![(Value::Int(1), 0.5)],
        histogram: [2, 10, 20, 1000].map(Value::Int).into(),
        ..Column::default()
    })
}

#[test]
fn filters_use_common_values_histograms_and_nulls() {
    let filter =
        |comparison, value: i64| rows(Query::scan("a", skewed()).filter("a.x", comparison, value));
    assert_eq!([filter(Eq, 1), filter(Eq, 5), filter(NotEq, 1)], [500.0, 3.0, 300.0]);
    assert_eq!([filter(Lt, 10), filter(GtEq, 20)], [599.0, 102.0]);
    let is_null = |[x]: [Scalar; 1]| Scalar::IsNull(x.into());
    assert_eq!(rows(Query::scan("a", skewed()).filter_with(["a.x"], is_null)), 200.0);
}

#[test]
fn a_value_and_a_list_that_has_it_count_once() {
    let listed =
        |[x]: [Scalar; 1]| Scalar::In([x, Value::Int(5).into(), Value::Int(6).into()].into());
    let some = || Query::scan("a", skewed()).filter_with(["a.x"], listed);
    assert_eq!([rows(some()), rows(some().filter("a.x", Eq, 5))], [6.0, 3.0]);
}

#[test]
fn two_bounds_make_one_range_and_a_stale_maximum_leaves_some_rows() {
    let (min, max) = (Some(Value::Date(1)), Some(Value::Date(100)));
    let days = || {
        Query::scan("a", only(Column { min: min.clone(), max: max.clone(), ..Column::default() }))
    };
    let range = days().filter("a.x", GtEq, Value::Date(41)).filter("a.x", Lt, Value::Date(51));
    assert_eq!(rows(range), 100.0);
    assert_eq!(rows(days().filter("a.x", Gt, Value::Date(500))), 10.0);
}

#[test]
fn a_table_without_statistics_gets_the_stated_defaults() {
    let bare = |rows| Table { rows, ..only(Column::default()) };
    assert_eq!(rows(Query::scan("a", bare(None))), 1000.0);
    assert_eq!(rows(Query::scan("a", bare(None)).filter("a.x", Eq, 1)), 5.0);
    assert_eq!(rows(Query::scan("a", bare(None)).filter("a.x", Gt, 1)), 333.0);
    assert_eq!(
        rows(Query::scan("a", bare(None)).join("b", bare(Some(25.0)), [("a.x", "b.x")])),
        1e3
    );
}

#[test]
fn a_class_counts_once_however_many_equalities_spell_it_out() {
    let query = Query::scan("a", table(1e3)).join("b", table(1e3), [("a.x", "b.x")]);
    assert_eq!(rows(query.join("c", table(1e3), [("a.x", "c.x"), ("b.x", "c.x")])), 1e5);
}

#[test]
fn a_constant_that_is_carried_across_a_join_counts_once() {
    let query = Query::scan("a", table(1e3)).join("b", table(1e3), [("a.x", "b.x")]);
    assert_eq!(rows(query.filter("a.x", Eq, 1)), 100.0);
}

#[test]
fn the_filters_that_an_or_implies_count_once() {
    let query = Query::scan("a", table(1e3)).join("b", table(1e3), []);
    let query = query.filter_with(["a.x", "b.x"], |[a, b]| {
        Scalar::or([1, 2].map(|n| Scalar::and([a.clone().equals(n), b.clone().equals(n)])))
    });
    assert!((200.0..320.0).contains(&rows(query)));
}

#[test]
fn a_join_sees_skew_and_nulls() {
    let join = |other, key| rows(Query::scan("a", skewed()).join("b", other, [("a.x", key)]));
    assert_eq!(join(skewed(), "b.x"), 500.0 * 500.0 + 100.0 * 3.0 * 3.0);
    assert_eq!(join(table(2e3), "b.id"), 800.0);
}

#[test]
fn a_join_on_a_composite_key_keeps_the_referring_rows() {
    let pair = |rows| Table::new("t", rows).column("part", 2e5).column("supplier", 1e4);
    let query = Query::scan("l", pair(6e6)).join(
        "ps",
        Table { keys: vec![vec![0, 1]], ..pair(8e5) },
        [("l.part", "ps.part"), ("l.supplier", "ps.supplier")],
    );
    assert_eq!(rows_with(&Planner::default().pin_join_order(), query.clone()), 6e6);
    let query = query.join("p", table(2e5), [("l.part", "p.id")]);
    assert_eq!(rows(query.join("s", table(1e4), [("l.supplier", "s.id")])), 6e6);
}

#[test]
fn each_kind_of_join_has_the_same_rows_in_a_graph_as_by_itself() {
    use JoinKind::{Anti, Full, Inner, Left, Right, Semi};
    for planner in [Planner::default(), Planner::default().pin_join_order()] {
        let found = [Inner, Left, Right, Full, Semi, Anti].map(|kind| {
            let query = Query::scan("a", table(400.0));
            rows_with(&planner, query.join_as(kind, "b", table(1e3), [("a.id", "b.x")]))
        });
        assert_eq!(found, [1000.0, 1300.0, 1000.0, 1300.0, 100.0, 300.0]);
    }
}

#[test]
fn a_padded_column_is_null_in_the_unmatched_rows() {
    let query = Query::scan("a", table(400.0))
        .join_as(JoinKind::Left, "b", table(1e3), [("a.id", "b.x")])
        .filter_with(["b.id"], |[id]| Scalar::IsNull(id.into()));
    assert_eq!(rows(query), 300.0);
}

#[test]
fn few_groups_have_a_total_far_above_the_mean() {
    let having = |least: i64, function: &str, bound: i64| {
        let mut table = Table::new("t", 4000.0).column("g", 1000.0).column("x", 11.0);
        (table.columns[1].min, table.columns[1].max) = (Some(least.into()), Some(Value::Int(10)));
        let grouped = Query::scan("a", table).group_by(["a.g"], [(function, "a.x")]);
        rows(grouped.filter(&format!("{function}(a.x)"), Gt, bound))
    };
    // A group has four rows, which add up to 20. One in e³ has three times as much.
    assert_eq!(having(0, "sum", 60), 50.0);
    assert_eq!([0, 1, 3].map(|bound| having(0, "count", bound)), [1000.0, 750.0, 422.0]);
    assert_eq!([having(0, "sum", -1), having(0, "sum", 1000)], [1000.0, 5.0]);
    assert_eq!([having(-1, "sum", 60), having(0, "max", 60)], [333.0, 333.0]);
}

#[test]
fn the_columns_of_one_table_make_no_more_groups_than_it_has_rows() {
    let query = Query::scan("a", table(1e6)).join("b", table(100.0), [("a.x", "b.id")]);
    assert_eq!(rows(query.clone().group_by(["b.id", "b.x", "b.y"], [])), 100.0);
    assert_eq!(rows(query.group_by([], [("sum", "a.y")])), 1.0);
}

#[test]
fn the_rows_of_a_long_chain_of_key_joins_do_not_overflow() {
    let chain = (1..200).fold(Query::scan("t0", table(1e9)), |query, i| {
        let (previous, key) = (format!("t{}.id", i - 1), format!("t{i}.id"));
        query.join(&format!("t{i}"), table(1e9), [(&*previous, &*key)])
    });
    assert_eq!(rows(chain), 1e9);
}

#[test]
fn a_filter_on_a_calendar_is_taken_to_ask_for_days_that_have_sales() {
    let days = |distinct: f64, min: i64, max: i64| Column {
        distinct: Some(distinct),
        min: Some(Value::Int(min)),
        max: Some(Value::Int(max)),
        ..Column::new("day")
    };
    let calendar = Table { columns: vec![days(20_001.0, 0, 20_000)], ..Table::new("d", 20_001.0) };
    let sales = Table { columns: vec![days(501.0, 9000, 9500)], ..Table::new("s", 501_000.0) };
    let all = || {
        let calendar = calendar.clone().column("year", 200.01).column("month", 10.0);
        Query::scan("s", sales.clone()).join("d", calendar, [("s.day", "d.day")])
    };
    let is = |column: Scalar, value: i64| column.compare(Eq, Scalar::literal(value));
    let year_and_a_month = all().filter_with(["d.year", "d.month"], |[year, month]| {
        Scalar::or([is(year.clone(), 1), Scalar::and([is(year, 2), is(month, 1)])])
    });
    assert_eq!([rows(all()), rows(all().filter("d.year", Eq, 1))], [501_000.0, 100_195.0]);
    assert!((105_000.0..115_000.0).contains(&rows(year_and_a_month)));

    let one_year = Table::new("y", 200.0).key("id").column("name", 200.0);
    let through_a_join = all().join("y", one_year, [("d.year", "y.id")]).filter("y.name", Eq, 1);
    assert!((99_000.0..101_000.0).contains(&rows(through_a_join)));
}
