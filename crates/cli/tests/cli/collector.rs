//! Statistics that nobody asked for.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics};
use datafusion::logical_expr::{Expr, LogicalPlan, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{CsvReadOptions, SessionContext};
use mocona::relational::{Table, Value};
use mocona_datafusion::statistics::Collector;

use crate::Folder;

async fn run(context: &SessionContext, sql: &str) {
    context.sql(sql).await.unwrap().collect().await.unwrap();
}

/// What the collector finds of the last table in `sql`.
async fn collect(collector: &Collector, context: &SessionContext, sql: &str) -> Arc<Table> {
    let plan = context.state().create_logical_plan(sql).await.unwrap();
    let tables = collector.collect(&context.state(), &plan).await;
    let mut found = None;
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node {
            found = Some(tables.get(scan));
        }
        Ok(TreeNodeRecursion::Continue)
    })
    .unwrap();
    found.unwrap()
}

#[track_caller]
fn assert_near(found: Option<f64>, truth: f64) {
    assert!((found.unwrap() / truth - 1.0).abs() < 0.25, "{found:?} is far from {truth}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sample_finds_the_distinct_values_of_keys_runs_and_scattered_columns_in_every_storage() {
    let (folder, context) = (Folder::new(), SessionContext::new());
    run(
        &context,
        "CREATE TABLE memory AS SELECT value AS id, value / 4 * 100 AS run, value / 50000 AS sorted,
           value * value % 1000003 % 20000 * 7 AS scattered, CASE WHEN value % 4 = 0 THEN 'a' END AS rare
         FROM range(100000, 500000) ORDER BY 1",
    )
    .await;
    for format in ["parquet", "csv"] {
        let file = folder.path(&format!("t.{format}")).display().to_string();
        run(&context, &format!("COPY (SELECT * FROM memory ORDER BY id) TO '{file}'")).await;
        run(
            &context,
            &format!("CREATE EXTERNAL TABLE {format} STORED AS {format} LOCATION '{file}'"),
        )
        .await;
    }
    for name in ["memory", "parquet", "csv"] {
        let table =
            collect(&Collector::new(), &context, &format!("SELECT DISTINCT * FROM {name}")).await;
        let [id, run, sorted, scattered, rare] = &table.columns[..] else { panic!() };
        assert_near(table.rows, 400_000.0);
        assert_near(id.distinct, 400_000.0);
        assert_near(run.distinct, 100_000.0);
        assert_near(sorted.distinct, 8.0);
        assert_near(scattered.distinct, 20_000.0);
        assert_near(rare.null_fraction, 0.75);
        assert_eq!(rare.distinct, Some(1.0));
        assert_near(scattered.histogram[50].number(), 70_000.0);
        // Blocks of a sorted column would show a few values as common, and the rest as absent.
        assert!(sorted.common.is_empty() && id.histogram.is_empty(), "{name}");
    }
}

#[tokio::test]
async fn only_columns_that_decide_a_row_count_are_described() {
    let (collector, context) = (Collector::new(), SessionContext::new());
    run(&context, "CREATE TABLE t (a int PRIMARY KEY, b int, c int, d int) AS VALUES (1, 2, 3, 4)")
        .await;
    for (sql, expected) in [
        ("SELECT d FROM t WHERE a = 1 GROUP BY d", "ad"),
        (
            "SELECT * FROM (SELECT b + 1 AS x, d FROM t UNION ALL SELECT c, d FROM t) WHERE x > 0",
            "bc",
        ),
        ("SELECT 1 WHERE 1 IN (SELECT c FROM t)", "c"),
        ("SELECT * FROM t ORDER BY a", ""),
    ] {
        let table = collect(&collector, &context, sql).await;
        let described = table.columns.iter().filter(|column| column.distinct.is_some());
        assert_eq!(described.map(|column| column.name.as_str()).collect::<String>(), expected);
        assert_eq!((table.rows, &table.keys), (Some(1.0), &vec![vec![0]]));
    }
}

#[tokio::test]
async fn a_file_is_read_once_and_again_when_it_changes() {
    let (collector, context) = (Collector::new(), SessionContext::new());
    let folder = Folder::new().with("t.csv", "a\n1\n2\n");
    let file = folder.path("t.csv");
    context.register_csv("t", file.to_str().unwrap(), CsvReadOptions::new()).await.unwrap();
    let max = async || {
        collect(&collector, &context, "SELECT * FROM t WHERE a > 0").await.columns[0].max.clone()
    };
    assert_eq!(max().await, Some(Value::Int(2)));

    // Only by reading it again could the collector see a change that keeps the size and the time.
    let modified = file.metadata().unwrap().modified().unwrap();
    folder.write("t.csv", "a\n1\n3\n");
    std::fs::File::options().write(true).open(&file).unwrap().set_modified(modified).unwrap();
    assert_eq!(max().await, Some(Value::Int(2)));

    folder.write("t.csv", "a\n1\n40\n");
    assert_eq!(max().await, Some(Value::Int(40)));
}

#[tokio::test]
async fn changes_to_a_memory_table_are_noticed() {
    let (collector, context) = (Collector::new(), SessionContext::new());
    for (change, max) in [
        ("CREATE TABLE t (a int) AS VALUES (1)", 1),
        ("INSERT INTO t VALUES (2)", 2),
        ("UPDATE t SET a = a + 1", 3),
        ("CREATE OR REPLACE TABLE t (a int) AS VALUES (9)", 9),
    ] {
        run(&context, change).await;
        let table = collect(&collector, &context, "SELECT * FROM t WHERE a > 0").await;
        assert_eq!(table.columns[0].max, Some(Value::Int(max)));
    }
}

#[derive(Debug)]
struct Remote;

#[async_trait::async_trait]
impl TableProvider for Remote {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(vec![Field::new("a", DataType::Int32, true)]))
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn statistics(&self) -> Option<Statistics> {
        let mut statistics =
            Statistics::new_unknown(&self.schema()).with_num_rows(Precision::Inexact(800));
        statistics.column_statistics[0].distinct_count = Precision::Inexact(30);
        statistics.column_statistics[0].null_count = Precision::Exact(200);
        Some(statistics)
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&[usize]>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        panic!("a provider that has statistics need not be scanned");
    }
}

#[tokio::test]
async fn a_provider_supplies_its_own_statistics() {
    let context = SessionContext::new();
    context.register_table("t", Arc::new(Remote)).unwrap();
    let table = collect(&Collector::new(), &context, "SELECT * FROM t WHERE a = 1").await;
    let column = &table.columns[0];
    assert_eq!(
        (table.rows, column.distinct, column.null_fraction),
        (Some(800.0), Some(30.0), Some(0.25))
    );
}
