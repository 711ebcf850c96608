//! Files of SQL.

use insta::assert_snapshot;

use crate::Folder;

#[test]
fn comments_a_byte_order_mark_and_other_line_ends_change_nothing() {
    let clean = "SELECT name FROM title t JOIN kind k ON t.kind_id = k.id WHERE label = 'a;b'";
    let saved = format!(
        "\u{feff}-- it's; a query\r\n/* of; two\r\ntables */\r\n{};;\r\n-- end",
        clean.replace(" FROM", "\r\nFROM")
    );
    let folder = Folder::with_schema()
        .with("clean.sql", clean)
        .with("old.sql", saved.replace('\n', ""))
        .with("saved.sql", saved);
    let lines = folder.json("plan --schema schema.sql clean.sql saved.sql old.sql");
    assert_eq!(lines.len(), 3);
    assert!(lines.iter().all(|line| line["plan"] == lines[0]["plan"]));
}

#[test]
fn a_file_may_create_a_view_use_it_and_drop_it() {
    let sql = "CREATE VIEW v (n) AS SELECT id FROM kind; SELECT * FROM v, title WHERE n = kind_id; DROP VIEW v";
    let folder = Folder::with_schema().with("q.sql", sql);
    assert_eq!(folder.json("plan --schema schema.sql q.sql q.sql").len(), 2);
}

#[test]
fn only_queries_print_and_only_queries_repeat() {
    let sql = "CREATE TABLE t (a int, b character varying(5)); INSERT INTO t VALUES (1, 'x');
               SET mocona.reorder_joins = false; PREPARE p(int) AS SELECT b FROM t WHERE a = $1;
               SELECT count(*) FROM t; EXECUTE p(1)";
    let lines = Folder::new().with("q.sql", sql).json("run --repeat 3 q.sql");
    let rows: Vec<String> = lines.iter().map(|line| line["rows"].to_string()).collect();
    assert_eq!(rows, ["[[1]]", r#"[["x"]]"#]);
}

#[test]
fn a_fault_in_a_query_is_one_line_that_names_it() {
    let folder = Folder::with_schema();
    let queries: [&[u8]; 10] = [
        b"SELECT *\nFROM titel",
        b"SELECT id,\n  nmae FROM title",
        b"SELECT t.yaer FROM title t",
        b"SELECT id FROM title, kind",
        b"SELECT 1;\n\nSELECT FROM WHERE )",
        b"SELECT 'open",
        b"SELECT lenght(name) FROM title",
        b"INSERT INTO kind VALUES (1, 'a')",
        b"-- empty",
        b"\xff\xfeS\0E\0L\0",
    ];
    let errors = queries.map(|sql| {
        folder.write("q.sql", sql);
        folder.error("plan --schema schema.sql q.sql")
    });
    assert_snapshot!(errors.join("\n"), @r#"
    q.sql:2: there is no table "titel"; did you mean "title"?
    q.sql:2: there is no column "nmae"; did you mean "name"?
    q.sql:1: there is no column "t.yaer"; did you mean "t.year"?
    q.sql:1: Ambiguous reference to unqualified field id
    q.sql:3: bad SQL: Expected: end of statement, found: ) at Line: 3, Column: 19
    q.sql:1: Unterminated string literal
    q.sql:1: Invalid function 'lenght'. Did you mean 'length'?
    q.sql:1: `mocona plan` writes no rows; use `mocona run`
    q.sql: there is no SQL statement in it
    q.sql: the file is not UTF-8 text; save it with the encoding UTF-8
    "#);
}

#[test]
fn a_missing_file_is_named() {
    let folder = Folder::with_schema().with("q.sql", "SELECT 1");
    for args in [
        "plan --schema absent q.sql",
        "plan --schema schema.sql --stats absent q.sql",
        "plan --schema schema.sql q.sql absent",
        "run --data absent q.sql",
        "analyze absent",
    ] {
        assert!(folder.error(args).starts_with("absent: "), "{args}");
    }
}

#[test]
fn a_failure_while_running_names_its_statement() {
    let folder = Folder::new().with("q.sql", "SELECT 1;\nSELECT 1 / x FROM (VALUES (0)) t(x)");
    assert_snapshot!(folder.error("run q.sql"), @r#"q.sql:2: Arrow error: Divide by zero error"#);
}
