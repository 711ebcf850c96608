//! `schema.sql`.

use std::path::Path;

use datafusion::common::Constraint;
use datafusion::execution::SessionStateBuilder;
use insta::assert_snapshot;
use mocona_datafusion::catalog::Catalog;

use crate::Folder;

/// Written by `pg_dump --schema-only` of PostgreSQL 15.
const DUMP: &str = include_str!("pg_dump.sql");

async fn describe(file: &Path, tables: &[&str]) -> String {
    let mut catalog = Catalog::new(SessionStateBuilder::new().with_default_features());
    catalog.add_schema(file).await.unwrap();
    let mut text = String::new();
    for name in tables {
        let table = catalog.context().table_provider(*name).await.unwrap();
        let schema = table.schema();
        text += &format!("{name}\n");
        for field in schema.fields() {
            let required = if field.is_nullable() { "" } else { " NOT NULL" };
            text += &format!("  {} {}{required}\n", field.name(), field.data_type());
        }
        for Constraint::PrimaryKey(key) | Constraint::Unique(key) in
            table.constraints().unwrap().iter()
        {
            text += &format!(
                "  key {:?}\n",
                key.iter().map(|&i| schema.field(i).name()).collect::<Vec<_>>()
            );
        }
    }
    text
}

#[tokio::test]
async fn a_dump_gives_its_tables_types_and_keys() {
    let folder = Folder::new().with("schema.sql", DUMP);
    let tables = ["customer", "sales.\"Order\"", "line", "vip"];
    assert_snapshot!(describe(&folder.path("schema.sql"), &tables).await, @r#"
    customer
      id Int32 NOT NULL
      name Utf8View NOT NULL
      email Utf8View
      feeling Utf8View
      postcode Utf8View
      tags List(Utf8View)
      profile Utf8View
      token Utf8View
      seen Timestamp(ms)
      born Date32
      addr Utf8View
      photo Binary
      wait Interval(MonthDayNano)
      at Time64(ns)
      credit Decimal128(38, 10)
      score Float64
      half Float32
      key ["email"]
      key ["id"]
    sales."Order"
      Id Int64 NOT NULL
      customer_id Int32 NOT NULL
      total Decimal128(12, 2)
      placed Timestamp(ns)
      code Utf8View
      key ["Id"]
      key ["code"]
    line
      order_id Int64 NOT NULL
      n Int16 NOT NULL
      qty Int32
      day Date32 NOT NULL
      key ["order_id", "n", "day"]
    vip
      k Int32
      level Int32
    "#);
}

#[tokio::test]
async fn columns_and_keys_may_be_added_or_inherited() {
    let folder = Folder::new().with(
        "schema.sql",
        "create table if not exists A (ID serial unique);
         alter table a add column day date not null, add primary key (id, day);
         create table b partition of a for values in (1);",
    );
    assert_snapshot!(describe(&folder.path("schema.sql"), &["a", "b"]).await, @r#"
    a
      id Int32
      day Date32 NOT NULL
      key ["id"]
      key ["id", "day"]
    b
      id Int32
      day Date32 NOT NULL
    "#);
}

#[test]
fn a_dump_s_tables_and_views_are_found_with_or_without_their_schema() {
    let folder = Folder::new().with("schema.sql", DUMP.replace('\n', "\r\n")).with(
        "q.sql",
        r#"SELECT * FROM public.customer c, sales."Order" o WHERE c.id = o.customer_id;
           SELECT * FROM customer c, "Order" o, big_order b, spend s
           WHERE c.id = o.customer_id AND b."Id" = o."Id" AND s.customer_id = c.id"#,
    );
    assert_eq!(folder.json("plan --schema schema.sql q.sql").len(), 2);
}

#[test]
fn a_view_that_cannot_be_planned_fails_only_the_queries_that_use_it() {
    let schema = "CREATE TABLE t (a int);\nCREATE VIEW v AS SELECT pg_backend_pid() FROM t;";
    let folder = Folder::new().with("schema.sql", schema).with("t.sql", "SELECT * FROM t");
    folder.ok("plan --schema schema.sql t.sql");
    let error = folder.with("v.sql", "SELECT * FROM v").error("plan --schema schema.sql v.sql");
    assert!(error.starts_with("schema.sql:2: ") && error.contains("pg_backend_pid"), "{error}");
}

#[test]
fn a_fault_in_a_schema_is_named_with_its_line() {
    let folder = Folder::new().with("q.sql", "SELECT 1");
    let errors = [
        "-- nothing",
        "CREATE TABEL t (a int)",
        "CRAETE TABLE t (a int)",
        "CREATE TABLE t (a intger)",
        "CREATE TABLE t (a int, a int)",
        "CREATE TABLE t (a int)\nCREATE TABLE u (a int)",
        "CREATE TABLE t (a int);\nCREATE TABLE T (b int)",
        "CREATE TABLE t (name int, PRIMARY KEY (nmae))",
        "CREATE TABLE title (a int);\nALTER TABLE titel ADD PRIMARY KEY (a)",
    ]
    .map(|schema| {
        folder.write("schema.sql", schema);
        folder.error("plan --schema schema.sql q.sql")
    });
    assert_snapshot!(errors.join("\n"), @r#"
    schema.sql: there is no CREATE TABLE in the file
    schema.sql:1: cannot create a "tabel"; did you mean "table"?
    schema.sql:1: bad SQL: Expected: CREATE, found: CRAETE at Line: 1, Column: 1
    schema.sql:1: This feature is not implemented: Unsupported SQL type intger
    schema.sql:1: Schema contains duplicate unqualified field name a
    schema.sql:1: bad SQL: Expected: a semicolon, found: CREATE at Line: 2, Column: 1
    schema.sql:2: table "t" is declared twice
    schema.sql:1: a key has no column "nmae"; did you mean "name"?
    schema.sql:2: table "titel" is not declared above; did you mean "title"?
    "#);
}

#[test]
fn bodies_with_semicolons_and_words_of_inheritance_are_passed_over() {
    let schema = r#"
        CREATE FUNCTION f() RETURNS int LANGUAGE sql BEGIN ATOMIC
            DELETE FROM t; RETURN CASE WHEN true THEN 1 END; END;
        CREATE TABLE sales.t (id int, kind "char", CONSTRAINT c CHECK (id > 0) NO INHERIT);
        CREATE RULE r AS ON DELETE TO sales.t DO (UPDATE u SET a = 1; DELETE FROM u;);
        CREATE UNIQUE INDEX i ON ONLY sales.t USING btree (id);
        ALTER TABLE sales.t ALTER COLUMN id DROP DEFAULT, ADD COLUMN IF NOT EXISTS n int,
            ADD COLUMN IF NOT EXISTS id int;"#;
    let folder = Folder::new()
        .with("schema.sql", schema)
        .with("stats.json", r#"{"tables": {"sales.t": {"rows": 777}}}"#)
        .with("q.sql", "SELECT n, kind FROM t; SELECT * FROM t WHERE id = 1");
    let lines = folder.json("plan --schema schema.sql --stats stats.json q.sql");
    assert_eq!([&lines[0]["rows"], &lines[1]["rows"]], [777.0, 1.0]);
}
