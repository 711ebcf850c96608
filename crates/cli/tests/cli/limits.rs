//! Very large statements: those within the limits work, and the others are refused.

use insta::assert_snapshot;

use crate::Folder;

fn list(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

fn nested(depth: usize, open: &str, inner: &str, close: &str) -> String {
    open.repeat(depth) + inner + &close.repeat(depth)
}

fn data() -> Folder {
    Folder::new().with("data/t.csv", "a,b\n1,1\n2,2\n")
}

#[test]
fn a_join_of_a_thousand_tables_is_planned() {
    let joins = list(999, " ", |i| format!("JOIN t t{} ON t{i}.b = t{0}.a", i + 1));
    let folder = data().with("q.sql", format!("SELECT count(*) FROM t t0 {joins}"));
    let line = &folder.json("plan --data data q.sql")[0];
    let joins =
        line["plan"].as_array().unwrap().iter().filter(|node| node["inputs"][1].is_number());
    assert_eq!(joins.count(), 999);
}

#[test]
fn an_in_list_of_a_hundred_thousand_values_runs() {
    let values = list(100_000, ", ", |i| (2 * i).to_string());
    assert_eq!(
        data().rows(&format!("SELECT y.b FROM t x, t y WHERE x.b = y.b AND x.a IN ({values})")),
        "[[2]]"
    );
}

#[test]
fn a_union_of_a_thousand_branches_runs() {
    let branches = list(1000, " UNION ALL ", |i| format!("SELECT a + {i} AS n FROM t"));
    assert_eq!(data().rows(&format!("SELECT count(*) FROM ({branches}) JOIN t ON n = a")), "[[3]]");
}

#[test]
fn long_chains_keep_their_grouping_and_their_order() {
    let any = list(999, " OR ", |i| format!("a = {i} AND b > 1"));
    let all = list(999, " AND ", |i| format!("b <> {}", i + 3));
    assert_eq!(data().rows(&format!("SELECT a FROM t WHERE ({any}) AND {all}")), "[[2]]");

    // The first union drops its duplicates, and the second keeps its own.
    let distinct = list(70, " UNION ", |i| format!("SELECT {} AS c{i}", i % 7));
    let kept = " UNION ALL SELECT 1".repeat(70);
    assert_eq!(data().rows(&format!("SELECT count(c0) FROM ({distinct}{kept})")), "[[77]]");
}

#[test]
fn nesting_up_to_the_limit_runs() {
    let brackets = nested(200, "(", "a", ")");
    let queries = nested(200, "(SELECT a FROM ", "t", ")");
    let sum = list(500, " + ", |_| "x.a".to_owned());
    let sql = format!("SELECT {brackets} FROM {queries} WHERE a = 2");
    assert_eq!(data().rows(&sql), "[[2]]");
    let folder = data().with("q.sql", format!("SELECT {sum} AS s FROM t x, t y WHERE x.a = y.a"));
    assert_eq!(folder.json("plan --data data q.sql")[0]["rows"], 2.0);
}

#[test]
fn past_a_limit_the_refusal_states_it() {
    let doublings = list(15, ", ", |i| format!("w{} AS (SELECT x.a FROM w{i} x, w{i} y)", i + 1));
    let errors = [
        format!("SELECT {}", nested(100_000, "(", "1", ")")),
        format!("SELECT {}", nested(201, "CASE WHEN true THEN ", "1", " END")),
        format!("SELECT {}true", "NOT ".repeat(100_000)),
        format!("SELECT {}", nested(100, "(", "1", &format!("{})", " + 1".repeat(100)))),
        format!("SELECT 1 WHERE {}", list(30_000, " OR ", |_| "true".to_owned())),
        format!("SELECT 1 FROM {}", list(2001, ", ", |i| format!("t t{i}"))),
        list(5001, " UNION ", |_| "SELECT 1".to_owned()),
        format!("WITH w0 AS (SELECT a FROM t), {doublings} SELECT * FROM w15"),
        format!("SELECT 1 IN ({}1)", "1,".repeat(2_000_000)),
    ]
    .map(|sql| data().with("q.sql", sql).error("plan --data data q.sql"));
    assert_snapshot!(errors.join("\n"), @r#"
    q.sql:1: nested more than 200 levels deep; name the inner queries in a WITH clause
    q.sql:1: nested more than 200 levels deep; name the inner queries in a WITH clause
    q.sql:1: more than 500 operators in one expression; compute it in steps
    q.sql:1: more than 500 operators in one expression; compute it in steps
    q.sql:1: more than 20000 ANDs and ORs in one statement; use IN or a table
    q.sql:1: more than 2000 tables in one FROM clause; join them in steps
    q.sql:1: more than 5000 SELECTs in one statement; split it
    q.sql:1: more than 10000 uses of tables once WITH queries are expanded; store those that are used often as tables
    q.sql: more than 3000000 words, spaces and symbols; split the file
    "#);
}
