//! What Hep makes of queries.

use std::sync::Arc;

use insta::assert_snapshot;
use mocona::relational::Comparison::{Eq, Gt};
use mocona::relational::JoinKind::{Anti, Full, Inner, Left, NullAwareAnti, Right, Semi};
use mocona::relational::{
    ColumnId, JoinKind, Op, Output, Planner, Query, Scalar, Table, explain_tree,
};
use mocona::{Config, Tree};

use crate::{call, splits, table};

fn rewrite(query: Query) -> Tree<Op> {
    Planner::default().rewrite(&query.build().unwrap(), &Config::default()).unwrap()
}

fn rewritten(query: Query) -> String {
    explain_tree(&rewrite(query))
}

/// `a`, joined in turn with `b`, `c` and so on. An empty pair of columns is no condition.
fn joins<const N: usize>(joins: [(JoinKind, &str, &str); N]) -> Query {
    let named = joins.into_iter().zip(["b", "c", "d"]);
    named.fold(Query::scan("a", table(1e3)), |query, ((kind, left, right), alias)| {
        query.join_as(kind, alias, table(1e3), (!left.is_empty()).then_some((left, right)))
    })
}

fn trees(query: Query) -> String {
    let Op::JoinGraph(graph) = rewrite(query).op().clone() else { panic!("not a graph") };
    splits::trees(&graph).join(" ")
}

#[test]
fn equalities_form_classes_and_carry_constants() {
    let query = joins([(Inner, "", ""), (Inner, "b.x", "c.x")])
        .filter_with(["a.x", "b.x"], |[a, b]| a.equals(b))
        .filter_with(["a.y", "c.x"], |[a, c]| a.equals(c))
        .filter("c.x", Eq, 7);
    assert_snapshot!(rewritten(query), @"
    JoinGraph a.x = b.x = c.x
    ├─ Filter a.x = 7 AND a.y = 7
    │  └─ Scan t AS a
    ├─ Filter b.x = 7
    │  └─ Scan t AS b
    └─ Filter c.x = 7
       └─ Scan t AS c
    ");
}

#[test]
fn two_equal_columns_of_one_table_become_a_filter_on_it() {
    let query = joins([(Inner, "a.x", "b.x")]).filter_with(["a.y", "b.x"], |[a, b]| a.equals(b));
    assert_snapshot!(rewritten(query), @"
    JoinGraph a.x = b.x
    ├─ Filter a.x = a.y
    │  └─ Scan t AS a
    └─ Scan t AS b
    ");
}

#[test]
fn an_equality_through_a_cast_is_no_class() {
    let query = joins([(Inner, "", ""), (Inner, "b.x", "c.x")])
        .filter_with(["a.x", "b.x"], |[a, b]| call("cast", [a]).equals(b))
        .filter("b.x", Eq, 7);
    assert_snapshot!(rewritten(query), @"
    JoinGraph b.x = c.x; cast(a.x) = b.x
    ├─ Scan t AS a
    ├─ Filter b.x = 7
    │  └─ Scan t AS b
    └─ Filter c.x = 7
       └─ Scan t AS c
    ");
}

#[test]
fn an_or_gives_up_its_common_conjuncts_and_implies_filters() {
    let columns = ["a.id", "b.id", "a.x", "b.y"];
    let query = joins([(Inner, "", "")]).filter_with(columns, |[a, b, x, y]| {
        Scalar::or([
            Scalar::and([a.clone().equals(b.clone()), x.clone().equals(1), y.clone().equals(2)]),
            Scalar::and([b.equals(a), x.equals(2), y.equals(1)]),
        ])
    });
    assert_snapshot!(rewritten(query), @"
    JoinGraph a.id = b.id; (a.x = 1 AND b.y = 2) OR (a.x = 2 AND b.y = 1)
    ├─ Filter a.x = 1 OR a.x = 2
    │  └─ Scan t AS a
    └─ Filter b.y = 2 OR b.y = 1
       └─ Scan t AS b
    ");
}

#[test]
fn a_filter_passes_groups_and_sorts_but_no_aggregate_or_limit() {
    let query = Query::scan("a", table(1e3))
        .limit(5)
        .group_by(["a.x"], [("sum", "a.y")])
        .order_by(["a.x"])
        .filter("a.x", Gt, 1)
        .filter("sum(a.y)", Gt, 2);
    assert_snapshot!(rewritten(query), @"
    OrderBy a.x
    └─ Filter sum(a.y) > 2
       └─ Aggregate sum(a.y) by a.x
          └─ Filter a.x > 1
             └─ Limit 5
                └─ Scan t AS a
    ");
}

#[test]
fn a_volatile_filter_stays_above_the_very_join_it_was_written_over() {
    let query = joins([(Inner, "a.x", "b.x")])
        .filter_with(["a.y"], |[y]| call("random", []).compare(Gt, y))
        .join("c", table(1e3), [("b.y", "c.y")]);
    assert_snapshot!(rewritten(query), @"
    JoinGraph b.y = c.y
    ├─ Filter random() > a.y
    │  └─ JoinGraph a.x = b.x
    │     ├─ Scan t AS a
    │     └─ Scan t AS b
    └─ Scan t AS c
    ");
}

#[test]
fn joins_are_gathered_across_a_projection_of_columns() {
    let query =
        joins([(Inner, "a.x", "b.x")]).select(["b.y"]).join("c", table(1e3), [("b.y", "c.y")]);
    assert_snapshot!(rewritten(query), @"
    JoinGraph a.x = b.x; b.y = c.y
    ├─ Scan t AS a
    ├─ Scan t AS b
    └─ Scan t AS c
    ");
}

#[test]
fn a_filter_that_rejects_nulls_makes_outer_joins_inner() {
    let query = joins([(Full, "a.x", "b.x"), (Left, "b.y", "c.y")]).filter("c.id", Gt, 1);
    assert_snapshot!(rewritten(query), @"
    JoinGraph b.y = c.y; [1] [0] left on b.x = a.x
    ├─ Scan t AS a
    ├─ Scan t AS b
    └─ Filter c.id > 1
       └─ Scan t AS c
    ");
}

#[test]
fn a_filter_that_accepts_padding_stays_directly_above_its_join() {
    let query = joins([(Left, "a.x", "b.x"), (Inner, "a.y", "c.y")])
        .filter_with(["b.id"], |[id]| Scalar::IsNull(id.into()));
    assert_snapshot!(rewritten(query), @"
    JoinGraph a.y = c.y
    ├─ Filter b.id IS NULL
    │  └─ JoinGraph [0] [1] left on a.x = b.x
    │     ├─ Scan t AS a
    │     └─ Scan t AS b
    └─ Scan t AS c
    ");
}

#[test]
fn a_constant_crosses_into_an_anti_join_but_not_into_not_in() {
    let query = joins([(Anti, "a.x", "b.x"), (NullAwareAnti, "a.x", "c.x")]).filter("a.x", Eq, 7);
    assert_snapshot!(rewritten(query), @"
    JoinGraph [0] [1] anti on a.x = b.x; [0] [2] null-aware anti on a.x = c.x
    ├─ Filter a.x = 7
    │  └─ Scan t AS a
    ├─ Filter b.x = 7
    │  └─ Scan t AS b
    └─ Scan t AS c
    ");
}

#[test]
fn outer_and_semi_joins_reorder_where_that_is_valid() {
    let first = (Left, "a.x", "b.x");
    assert_eq!(trees(joins([first, (Left, "b.y", "c.y")])), "((ab)c) (a(bc))");
    assert_eq!(trees(joins([first, (Left, "a.y", "c.y")])), "((ab)c) ((ac)b)");
    assert_eq!(trees(joins([first, (Inner, "a.y", "c.y")])), "((ab)c) ((ac)b)");
    assert_eq!(trees(joins([first, (Semi, "a.y", "c.y")])), "((ab)c) ((ac)b)");
    assert_eq!(trees(joins([first, (Anti, "b.y", "c.y")])), "((ab)c)");
    assert_eq!(trees(joins([first, (Right, "a.y", "c.y")])), "((ab)c) ((ac)b)");
    assert_eq!(trees(joins([(Full, "a.x", "b.x"), (Left, "b.y", "c.y")])), "((ab)c) (a(bc))");
    assert_eq!(trees(joins([(Inner, "a.x", "b.x"), (Right, "a.y", "c.y")])), "((ab)c)");
}

#[test]
fn five_thousand_cross_joins_under_one_filter_become_one_graph() {
    let table = Arc::new(Table::new("t", 1e3).key("id").column("next", 1e3));
    let first = Query::scan("t0", Arc::clone(&table));
    let query =
        (1..5000).fold(first, |query, i| query.join(&format!("t{i}"), Arc::clone(&table), []));
    let links = (1..5000).map(|i| Scalar::Column(ColumnId(2 * i - 1)).equals(ColumnId(2 * i)));
    let tree = rewrite(query.filter_with([], |[]| Scalar::and(links)));
    let Op::JoinGraph(graph) = tree.op() else { panic!("not a graph") };
    assert_eq!((tree.inputs().len(), graph.classes.len()), (5000, 4999));
}

#[test]
fn projections_that_double_an_expression_do_not_blow_a_filter_up() {
    let mut tree = Query::scan("a", table(1e3)).build().unwrap();
    for id in 3..100 {
        let value = call("plus", [ColumnId(id - 1).into(), ColumnId(id - 1).into()]);
        let output = Output { id: ColumnId(id), name: String::new(), value };
        tree = Tree::new(Op::Project([output].into()), [tree]);
    }
    let tree = Tree::new(Op::Filter(Scalar::Column(ColumnId(99)).equals(1)), [tree]);
    let tree = Planner::default().rewrite(&tree, &Config::default()).unwrap();
    assert_eq!(tree.walk().position(|node| matches!(node.op(), Op::Filter(_))), Some(5));
}

#[test]
fn a_malformed_query_is_refused_with_its_fault() {
    let scan = || Query::scan("a", table(1e3));
    let fault = |tree: Result<Tree<Op>, _>| {
        let planned = tree.and_then(|tree| Planner::default().plan(&tree, &Config::default()));
        planned.unwrap_err().to_string()
    };
    let (cross, leaf) = (joins([(Inner, "", "")]).build().unwrap(), scan().build().unwrap());
    let faults = [
        fault(scan().filter("a.z", Eq, 1).build()),
        fault(scan().join("a", table(1e3), []).build()),
        fault(scan().select(["a.x"]).filter("a.y", Eq, 1).build()),
        fault(scan().filter_with(["a.x"], |[x]| (0..300).fold(x, |x, _| !x)).build()),
        fault(Ok(Tree::new(cross.op().clone(), [leaf.clone()]))),
        fault(Ok(Tree::new(cross.op().clone(), [leaf.clone(), leaf]))),
    ];
    assert_snapshot!(faults.join("\n"), @r#"
    there is no column "a.z"; write it as alias.column
    two columns are named "a.id"; give each table its own alias
    a Filter operator reads column a.y, which its input does not have
    a Filter operator has an expression nested over 256 deep; flatten or split it
    a Join operator needs 2 inputs, not 1
    a Join operator gets column a.id twice; give each use of a table its own column IDs
    "#);
}
