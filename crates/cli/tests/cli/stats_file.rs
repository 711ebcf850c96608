//! `stats.json`, read and written.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::Folder;

fn with_column(column: &str, stats: &str) -> String {
    format!(r#"{{"tables": {{"title": {{"rows": 5000, "columns": {{"{column}": {stats}}}}}}}}}"#)
}

#[test]
fn a_fault_in_statistics_names_the_file_the_field_and_the_near_miss() {
    let folder = Folder::with_schema().with("q.sql", "SELECT * FROM title");
    let errors = [
        r#"{"tables": {"titel": {"rows": 1}}}"#.to_owned(),
        r#"{"tables": {"title": {"rows": -1}}}"#.to_owned(),
        r#"{"tables": {"title": {"rows": "many"}}}"#.to_owned(),
        r#"{"tables": {"title": {}}}"#.to_owned(),
        r#"{"tables": {"kind": {"rows": 1}, "kind": {"rows": 2}}}"#.to_owned(),
        r#"{"version": 2, "tables": {}}"#.to_owned(),
        r#"{"tables": {},}"#.to_owned(),
        with_column("yaer", "{}"),
        with_column("year", r#"{"distinc": 3}"#),
        with_column("year", r#"{"distinct": -3}"#),
        with_column("year", r#"{"null_fraction": 20}"#),
        with_column("day", r#"{"min": "31/01/2024"}"#),
    ]
    .map(|stats| {
        folder.write("stats.json", stats);
        folder.error("plan --schema schema.sql --stats stats.json q.sql")
    });
    assert_snapshot!(errors.join("\n"), @r#"
    stats.json: table "titel" is not in the schema; did you mean "title"?
    stats.json: tables.title.rows: expected a count of zero or more, found -1 at line 1 column 33
    stats.json: tables.title.rows: expected a count of zero or more, found "many" at line 1 column 37
    stats.json: tables.title: missing field `rows` at line 1 column 23
    stats.json: tables: "kind" is given twice at line 1 column 53
    stats.json: version: this mocona reads version 1, found 2 at line 1 column 13
    stats.json: not valid JSON: trailing comma at line 1 column 15
    stats.json: table "title" has no column "yaer"; did you mean "year"?
    stats.json: tables.title.columns.year.distinc: there is no such field; did you mean "distinct"?
    stats.json: tables.title.columns.year.distinct: expected a count of zero or more, found -3 at line 1 column 72
    stats.json: tables.title.columns.year.null_fraction: expected a fraction from 0 to 1, found 20 at line 1 column 77
    stats.json: tables.title.columns.day.min: "31/01/2024" is not of type Date32
    "#);
}

#[test]
fn dates_in_statistics_compare_with_dates_in_queries() {
    let stats =
        with_column("DAY", r#"{"min": "2000-01-01", "max": "2019-12-31", "null_fraction": 0}"#);
    let folder = Folder::with_schema()
        .with("stats.json", format!("\u{feff}{stats}"))
        .with("q.sql", "SELECT * FROM title WHERE day < '2002-01-01'");
    let rows = folder.json("plan --schema schema.sql --stats stats.json q.sql")[0]["rows"]
        .as_f64()
        .unwrap();
    assert!((490.0..510.0).contains(&rows), "{rows}");
}

#[test]
fn a_table_without_statistics_has_a_thousand_rows() {
    let folder = Folder::with_schema().with("q.sql", "SELECT * FROM title");
    assert_eq!(folder.json("plan --schema schema.sql q.sql")[0]["rows"], 1000.0);
}

#[test]
fn wrong_statistics_still_give_the_right_answer_and_a_plan_without_cross_products() {
    let folder = Folder::new()
        .with("data/a.csv", "x\n1\n2\n2\n")
        .with("data/b.csv", "x,y\n2,5\n3,6\n")
        .with("data/c.csv", "y\n5\n5\n")
        .with("q.sql", "SELECT count(*) FROM a, c, b WHERE a.x = b.x AND b.y = c.y AND a.x > 1");
    for (rows, column) in [
        (0.0, json!({"distinct": 0, "null_fraction": 1})),
        (3.0, json!({"distinct": 1e9, "min": 9, "max": -9})),
        (1e300, json!({"distinct": 0.1, "min": 100, "max": 100, "histogram": [5, 1, 3]})),
        (10.0, json!({"distinct": 1, "null_fraction": 0.9, "common": [[7, 1], [8, 1], [7, 0]]})),
    ] {
        let table = json!({"rows": rows, "columns": {"x": column}});
        folder.write("stats.json", json!({"tables": {"a": table, "b": table}}).to_string());
        assert_eq!(
            folder.json("run --data data --stats stats.json q.sql")[0]["rows"],
            json!([[4]])
        );
        let line = &folder.json("plan --data data --stats stats.json q.sql")[0];
        let nodes = line["plan"].as_array().unwrap();
        assert!(
            nodes.iter().all(
                |node| node["rows"].as_f64() >= Some(0.0) && node["cost"].as_f64() >= Some(0.0)
            ),
            "{line}"
        );
        let mut joins = nodes.iter().filter(|node| node["inputs"].as_array().unwrap().len() == 2);
        assert!(joins.all(|join| join["operator"].as_str().unwrap().contains(" = ")), "{line}");
    }
}

#[test]
fn analyze_describes_a_small_table_exactly() {
    let folder = Folder::new().with(
        "data/Sale.csv",
        "Item,Day,Price\nb,2024-01-31,1.5\na,,2\nb,2024-02-01,\nb,2024-01-31,2\n",
    );
    let stats = folder.ok("analyze data");
    assert_snapshot!(stats, @r#"
    {"version": 1, "tables": {
      "sale": {"rows": 4, "columns": {
        "day": {"distinct":2,"null_fraction":0.25,"min":"2024-01-31","max":"2024-02-01","common":[["2024-01-31",0.5],["2024-02-01",0.25]]},
        "item": {"distinct":2,"null_fraction":0.0,"min":"a","max":"b","common":[["b",0.75],["a",0.25]]},
        "price": {"distinct":2,"null_fraction":0.25,"min":1.5,"max":2.0,"common":[[2.0,0.5],[1.5,0.25]]}
      }}
    }}
    "#);
    let folder =
        folder.with("stats.json", stats).with("q.sql", "SELECT * FROM sale WHERE item = 'b'");
    assert_eq!(folder.json("plan --data data --stats stats.json q.sql")[0]["rows"], 3.0);
}

#[test]
fn analyze_describes_a_large_table_closely_and_the_same_each_time() {
    let sql = "COPY (SELECT value AS id, value / 4 AS quad, CASE WHEN value % 5 = 0 THEN -1 ELSE value END AS skew
               FROM range(300000)) TO 'data/t.parquet'";
    let folder = Folder::new().with("make.sql", sql);
    folder.ok("run make.sql");
    let text = folder.ok("analyze data");
    assert_eq!(text, folder.ok("analyze data"));

    let stats: Value = serde_json::from_str(&text).unwrap();
    let columns = &stats["tables"]["t"]["columns"];
    let is_near = |found: &Value, truth: f64| (found.as_f64().unwrap() / truth - 1.0).abs() < 0.03;
    assert_eq!(columns["id"]["distinct"], 300_000);
    assert_eq!(columns["id"]["max"], 299_999);
    assert!(is_near(&columns["id"]["histogram"][50], 150_000.0));
    assert!(is_near(&columns["quad"]["distinct"], 75_000.0));
    assert!(is_near(&columns["skew"]["distinct"], 240_000.0));
    assert_eq!(columns["skew"]["common"][0][0], -1);
    assert!(is_near(&columns["skew"]["common"][0][1], 0.2));
}

#[test]
fn after_analyze_a_filter_keeps_the_share_of_a_join_that_refers_to_its_rows() {
    // Ten users in a thousand are staff, and they wrote half of the posts.
    let users: String = (0..1000).map(|id| format!("{id},{}\n", id < 10)).collect();
    let posts: String = (0..990).map(|post| format!("{}\n{}\n", post % 10, post + 10)).collect();
    let folder = Folder::new()
        .with("data/Users.csv", format!("Id,Staff\n{users}"))
        .with("data/Posts.csv", format!("UserId\n{posts}"))
        .with("q.sql", "SELECT * FROM posts, users WHERE userid = id AND staff");
    folder.write("stats.json", folder.ok("analyze data"));
    let rows = |args| folder.json(args)[0]["rows"].as_f64().unwrap().round();
    assert_eq!(rows("plan --data data q.sql"), 20.0);
    assert_eq!(rows("plan --data data --stats stats.json q.sql"), 990.0);
}
