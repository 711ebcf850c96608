//! What the commands print, and how they end.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use insta::assert_snapshot;
use serde_json::json;

use crate::Folder;

fn shop() -> Folder {
    let sales: String = (0..100).map(|i| format!("{},{}\n", i % 4, i % 4 * 10)).collect();
    Folder::new()
        .with("data/item.csv", "id,name\n0,nail\n1,nut\n2,bolt\n3,screw\n")
        .with("data/sale.csv", format!("item,price\n{sales}"))
        .with(
            "q.sql",
            "SELECT sum(price) AS total FROM sale, item WHERE item = id AND name = 'nut'",
        )
}

fn fields(line: &serde_json::Value) -> String {
    line.as_object().unwrap().keys().map(String::as_str).collect::<Vec<_>>().join(" ")
}

#[test]
fn plan_prints_the_documented_fields() {
    let line = &shop().json("plan --data data --cost cout --exact --repeat 3 q.sql")[0];
    assert_eq!(fields(line), "query cost rows exact optimize_ms host_ms plan search");
    assert_eq!(fields(&line["search"]), "groups alternatives pruned tasks");
    assert_eq!(fields(&line["plan"][0]), "operator rows cost inputs");
    assert_eq!(json!([line["query"], line["cost"], line["exact"]]), json!(["q.sql", 25.0, true]));
}

#[test]
fn each_query_gets_a_trace_page() {
    let folder = shop().with("other.sql", "SELECT name FROM item");
    folder.ok("plan --data data --trace why.html q.sql other.sql");
    let page = |name| std::fs::read_to_string(folder.path(name)).unwrap();
    assert!(page("why.html").contains("HashJoin item.id = sale.item"));
    assert!(page("why-2.html").contains(r#""title":"other.sql""#));
    let error = folder.error("plan --data data --trace nowhere/why.html q.sql");
    assert!(error.starts_with("nowhere/why.html: cannot write the trace: "), "{error}");
}

#[test]
fn aggressive_pruning_is_never_exact() {
    assert_eq!(shop().json("plan --data data --pruning aggressive q.sql")[0]["exact"], false);
}

#[test]
fn a_plan_is_drawn_as_a_tree_or_a_graph() {
    let text = shop().ok("plan --data data --cost cout q.sql");
    assert_snapshot!(text.split_once('\n').unwrap().1, @r#"
    Project sum(sale.price)  rows=1 cost=25
    └─ Aggregate sum(sale.price)  rows=1 cost=25
       └─ HashJoin item.id = sale.item build=left  rows=25 cost=25
          ├─ Filter item.name = 'nut'  rows=1 cost=0
          │  └─ Scan item  rows=4 cost=0
          └─ Scan sale  rows=100 cost=0
    "#);
    assert_snapshot!(shop().ok("plan --data data --cost cout --format dot q.sql"), @r#"
    digraph plan {
      graph [label="q.sql", labelloc=t, ordering=out];
      node [shape=box, style=rounded];
      edge [dir=back];
      n0 [label="Project sum(sale.price)\nrows=1 cost=25"];
      n0 -> n1 [penwidth=0.5];
      n1 [label="Aggregate sum(sale.price)\nrows=1 cost=25"];
      n1 -> n2 [penwidth=0.7];
      n2 [label="HashJoin item.id = sale.item build=left\nrows=25 cost=25"];
      n2 -> n3 [penwidth=0.5];
      n2 -> n5 [penwidth=1.0];
      n3 [label="Filter item.name = 'nut'\nrows=1 cost=0"];
      n3 -> n4 [penwidth=0.5];
      n4 [label="Scan item\nrows=4 cost=0"];
      n5 [label="Scan sale\nrows=100 cost=0"];
    }
    "#);
}

#[test]
fn explain_puts_estimated_beside_actual_rows() {
    // The two filters keep the same rows, which no statistic shows.
    let sql = "SELECT name, count(*) FROM sale, item WHERE item = id AND item % 2 = 1 AND price % 20 = 10 GROUP BY name";
    assert_snapshot!(shop().with("q.sql", sql).ok("run --data data --threads 2 --explain q.sql"), @"
    estimated       actual  operator
            1            2  Project item.name, count(Int64(1))
            1            2  └─ Aggregate sum(count(Int64(1))) AS count(Int64(1)) by item.name
            1            2     └─ Gather
            1            2        └─ HashJoin item.id = sale.item build=right
            4            4           ├─ Scan item
            1            2           └─ Broadcast
            1            2              └─ Aggregate final count(Int64(1)) by sale.item
            2                              └─ Gather
            2                                 └─ Aggregate partial count(1) AS count(Int64(1)) by sale.item
            6           50                       └─ Filter sale.item % 2 = 1 AND sale.price % 20 = 10
          100          100                          └─ Scan sale
    ");
}

#[test]
fn both_optimizers_give_the_answer() {
    for optimizer in ["mocona", "datafusion"] {
        let line =
            &shop().json(&format!("run --data data --threads 3 --optimizer {optimizer} q.sql"))[0];
        assert_eq!(fields(line), "query columns rows elapsed_ms");
        assert_eq!(json!([line["columns"], line["rows"]]), json!([["total"], [[250]]]));
    }
}

#[test]
fn each_format_keeps_values_and_the_header_of_an_empty_result() {
    let sql = "SELECT 'a,\"b' AS t, NULL AS n, '12345678901234567.89'::decimal(20, 2) AS d, DATE '2024-01-31' AS day;
               SELECT 1 AS none WHERE false";
    let folder = Folder::new().with("q.sql", sql);
    let texts = ["table", "csv", "json"]
        .map(|format| folder.ok(&format!("run --format {format} q.sql")))
        .concat();
    let timeless = texts.lines().map(|line| line.split(" in ").next()?.split(",\"elapsed").next());
    assert_snapshot!(timeless.flatten().collect::<Vec<_>>().join("\n"), @r#"
    +------+------+----------------------+------------+
    | t    | n    | d                    | day        |
    +------+------+----------------------+------------+
    | a,"b | NULL | 12345678901234567.89 | 2024-01-31 |
    +------+------+----------------------+------------+
    1 row

    +------+
    | none |
    +------+
    +------+
    0 rows

    t,n,d,day
    "a,""b",,12345678901234567.89,2024-01-31
    none
    {"query":"q.sql","columns":["t","n","d","day"],"rows":[["a,\"b",null,12345678901234567.89,"2024-01-31"]]
    {"query":"q.sql","columns":["none"],"rows":[]
    "#);
}

#[test]
fn hostile_names_stay_text() {
    let name = "<script>\"];}{&lt;\\\n\u{1b}";
    let quoted = format!("\"{}\"", name.replace('"', "\"\""));
    let folder = Folder::new()
        .with("schema.sql", format!("CREATE TABLE {quoted} (a int)"))
        .with("q.sql", format!("SELECT a FROM {quoted}"))
        .with("r.sql", format!("SELECT 1 AS {quoted}"));
    assert_eq!(folder.json("run r.sql")[0]["columns"], json!([name]));
    let plan = folder.json("plan --schema schema.sql q.sql")[0]["plan"].clone();
    assert!(
        plan.as_array()
            .unwrap()
            .iter()
            .any(|node| node["operator"].as_str().unwrap().contains("<script>"))
    );
    assert!(!folder.ok("plan --schema schema.sql q.sql").contains('\u{1b}'));
    assert_snapshot!(folder.ok("plan --schema schema.sql --cost cout --format dot q.sql"), @r#"
    digraph plan {
      graph [label="q.sql", labelloc=t, ordering=out];
      node [shape=box, style=rounded];
      edge [dir=back];
      n0 [label="Project <script>\"];}{&amp;lt;\\��.a\nrows=1000 cost=0"];
      n0 -> n1 [penwidth=1.5];
      n1 [label="Scan <script>\"];}{&amp;lt;\\��\nrows=1000 cost=0"];
    }
    "#);
    assert!(folder.error("run q.sql").contains("<script>"));
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let folder = Folder::new().with("q.sql", "SELECT * FROM range(1000000000000)");
    let mut command = folder.command("run --format csv q.sql");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(
        BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(),
        "value"
    );
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_the_command_and_keeps_the_results_so_far() {
    use std::os::unix::process::ExitStatusExt;

    let folder = Folder::new()
        .with("q.sql", "SELECT 7 AS n; SELECT sum(value % 3) FROM range(1000000000000)");
    let mut command = folder.command("run --format json q.sql");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.next().unwrap().unwrap().contains("[[7]]"));
    std::process::Command::new("sh")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .status()
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.signal(), output.stderr.len(), lines.count()), (Some(2), 0, 0));
}

#[test]
fn the_demo_needs_no_files_and_gets_the_same_answer_twice() {
    let text = Folder::new().ok("demo --scale 0.01");
    assert!(text.contains("DataFusion with mocona: ") && text.contains("| JAPAN"), "{text}");
}
