//! The stages that run have the joins and the exchanges that mocona chose.

use mocona::relational::{Distribution, Op, explain};
use tempfile::TempDir;

use crate::processes::{Cluster, Optimizer};
use crate::support::{Session, Storage, files, read, shared, store, tpch};
use crate::{client, plugin, start, start_with};

async fn stages(session: &Session, query: &str) -> String {
    session.run(&format!("EXPLAIN ANALYZE {query}")).await.concat().concat()
}

/// A cluster with 3,000 sales of 100 items.
async fn shop() -> (Cluster, Session, TempDir) {
    let script = "CREATE TABLE sale AS SELECT value % 100 AS k, value AS v FROM range(3000);
                  CREATE TABLE item AS SELECT value AS id, value % 7 AS price FROM range(100)";
    let (cluster, session, files) = start_with(script).await;
    session.run("SET datafusion.optimizer.repartition_file_min_size = 1").await;
    (cluster, session, files)
}

/// Asserts that stages have as many shuffles, broadcast joins and partitioned joins as mocona's
/// plan, and gives those numbers.
async fn compare(session: &Session, query: &str) -> [usize; 3] {
    let state = session.context.state();
    let bound = state.create_logical_plan(query).await.unwrap();
    let plan = plugin().prepare(&state, &bound).await.unwrap().optimize().unwrap().plan;
    let mut chosen = [0; 3];
    for step in plan.walk() {
        let is_hashed = || {
            step.inputs()
                .iter()
                .all(|it| matches!(it.op().provided.distribution, Distribution::Hashed(_)))
        };
        match step.op().op {
            Op::Shuffle(_) => chosen[0] += 1,
            Op::HashJoin(..) => chosen[1 + usize::from(is_hashed())] += 1,
            _ => {}
        }
    }
    let stages = stages(session, query).await;
    let ran = [
        "SortShuffleWriterExec",
        "HashJoinExec: mode=CollectLeft",
        "HashJoinExec: mode=Partitioned",
    ];
    assert_eq!(ran.map(|it| stages.matches(it).count()), chosen, "{}\n{stages}", explain(&plan));
    chosen
}

#[tokio::test(flavor = "multi_thread")]
async fn a_clients_settings_turn_a_broadcast_into_a_shuffle_that_serves_the_aggregate_too() {
    let script = "CREATE TABLE item AS SELECT value AS id, value % 7 AS price FROM range(2000);
                  CREATE TABLE sale AS SELECT value % 2000 AS item, value AS paid FROM range(20000)";
    let (cluster, session, _files) = start_with(script).await;
    session.run("SET datafusion.optimizer.repartition_file_min_size = 1").await;

    let query = "SELECT id, avg(paid + price) FROM sale JOIN item ON item = id GROUP BY id";
    assert_eq!(compare(&session, query).await, [0, 1, 0]);
    session.run("SET mocona.workers = 1000").await;
    assert_eq!(compare(&session, query).await, [2, 0, 1]);
    assert!(session.explain("physical_plan", query).await.contains("mode=Partitioned"));
    cluster.stop().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn few_groups_are_gathered_and_many_are_shuffled() {
    let script = "CREATE TABLE item AS SELECT value AS id FROM range(10);
                  CREATE TABLE sale AS SELECT value % 10 AS k, value AS v FROM range(300000)";
    let (cluster, session, _files) = start_with(script).await;
    session.run("SET datafusion.optimizer.repartition_file_min_size = 1").await;

    for (group, shuffles, count) in [("id", 0, "10"), ("v", 1, "300000")] {
        let groups =
            format!("SELECT avg(v + id) AS m FROM sale JOIN item ON k = id GROUP BY {group}");
        let query = format!("SELECT count(m), avg(m) FROM ({groups})");
        assert_eq!(compare(&session, &query).await, [shuffles, 1, 0]);
        assert_eq!(session.run(&query).await, [[count, "150004.0"]]);
    }
    cluster.stop().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn copies_of_a_shuffle_run_once_unless_they_differ_or_draw_numbers() {
    let (cluster, session, _files) = shop().await;
    session.run("SET mocona.workers = 1000").await;

    let (all, some, drawn) = ("v < 9000", "v < 2900", "v < 9000 + random()");
    for (tests, shuffles, sum) in
        [([all, all], 1, "299900.0"), ([all, some], 2, "294900.0"), ([drawn, drawn], 2, "299900.0")]
    {
        let [a, b] =
            tests.map(|it| format!("(SELECT k, avg(v) AS m FROM sale WHERE {it} GROUP BY k)"));
        let query = format!("SELECT sum(a.m + b.m) FROM {a} a JOIN {b} b ON a.k = b.k");
        assert_eq!(session.run(&query).await, [[sum]]);
        let stages = stages(&session, &query).await;
        assert_eq!(stages.matches("SortShuffleWriterExec").count(), shuffles, "{stages}");
    }
    cluster.stop().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_branches_of_a_union_share_a_broadcast_and_aggregate_their_own_rows() {
    let (cluster, session, _files) = shop().await;
    let branch =
        |test| format!("SELECT price * 0 + v AS x FROM sale JOIN item ON k = id WHERE {test}");
    let query =
        format!("SELECT avg(x) FROM ({} UNION ALL {})", branch("v < 2000"), branch("v >= 2000"));
    assert_eq!(session.run(&query).await, [["1499.5"]]);
    let ran = stages(&session, &query).await;
    let counts = ["projection=[id", "mode=CollectLeft", "AggregateExec: mode=Partial"];
    assert_eq!(counts.map(|it| ran.matches(it).count()), [1, 2, 2], "{ran}");

    session.run("SET ballista.optimizer.broadcast_join_threshold_bytes = 0").await;
    assert_eq!(stages(&session, &query).await.matches("mode=Partitioned").count(), 2);
    cluster.stop().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_total_of_a_small_file_is_computed_once_for_all_tasks() {
    let (cluster, session, _files) = shop().await;
    session.run("SET datafusion.optimizer.repartition_file_min_size = 1000000").await;
    let query = "SELECT count(*) FROM (SELECT avg(v) OVER (PARTITION BY k) AS m FROM sale),
                 (SELECT sum(price * 5) AS total FROM item) WHERE m > total";
    assert_eq!(session.run(query).await, [["2220"]]);
    let ran = stages(&session, query).await;
    let scan = ran.lines().find(|line| line.contains("item.parquet")).unwrap();
    assert!(scan.contains("output_rows=100,"), "{ran}");
    cluster.stop().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_gets_tasks_by_the_size_of_the_columns_that_are_read() {
    let (cluster, session, files) = shop().await;
    let bytes = files.path().join("sale.parquet").metadata().unwrap().len();
    for (least, groups) in [(bytes / 4, "{1 group"), (bytes / 12, "{2 groups"), (1, "{3 groups")] {
        session.run(&format!("SET datafusion.optimizer.repartition_file_min_size = {least}")).await;
        let ran = stages(&session, "SELECT sum(v + k) FROM sale").await;
        assert!(ran.contains(groups), "{ran}");
    }
    let least = bytes / 12;
    session.run(&format!("SET datafusion.optimizer.repartition_file_min_size = {least}")).await;
    let ran = stages(&session, "SELECT sum(v * v) FROM sale").await;
    assert!(ran.contains("{1 group"), "{ran}");

    let path = files.path().join("sale.csv");
    std::fs::write(&path, "n\n1\n".repeat(100)).unwrap();
    let path = path.display();
    session.run(&format!("CREATE EXTERNAL TABLE lines STORED AS CSV LOCATION '{path}'")).await;
    session.run("SET datafusion.optimizer.repartition_file_min_size = 1").await;
    let ran = stages(&session, "SELECT count(*) FROM lines").await;
    assert!(ran.contains("{3 groups"), "{ran}");
    cluster.stop().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn small_shuffles_are_merged_on_request() {
    let (cluster, session, _files) = shop().await;
    session.run("SET mocona.workers = 1000").await;
    let join = "SELECT sum(v + price) FROM sale JOIN item ON k = id";
    let counts = "SELECT k, count(*) AS n FROM sale GROUP BY k";
    let union = format!(
        "SELECT count(*), sum(n) FROM (SELECT k, sum(n) AS n FROM ({counts} UNION ALL
         SELECT k, n FROM (SELECT max(id) AS m FROM item), ({counts}) WHERE n < m) GROUP BY k)"
    );
    assert!(stages(&session, join).await.contains("partitions=3]=========\nShuffleWriterExec"));

    session.run("SET ballista.planner.coalesce.enabled = true").await;
    assert!(!stages(&session, join).await.contains("partitions=3]=========\nShuffleWriterExec"));
    for bytes in [1 << 20, 40_000, 1200] {
        let setting = format!("SET ballista.planner.coalesce.target_partition_bytes = {bytes}");
        session.run(&setting).await;
        assert_eq!(session.run(join).await, [["4507350"]]);
        assert_eq!(session.run(&union).await, [["100", "6000"]]);
    }
    cluster.stop().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn an_exchange_of_sorted_files_is_not_taken_for_sorted() {
    let (cluster, session, files) = shop().await;
    let folder = files.path().display();
    let script = format!(
        "COPY (SELECT value % 2 AS k, value AS a FROM range(3000)) TO '{folder}/p/0.parquet';
         COPY (SELECT 0 AS k, value * 2 AS b FROM range(2)) TO '{folder}/s/0.parquet';
         COPY (SELECT 0 AS k, value * 2 + 1 AS b FROM range(2)) TO '{folder}/s/1.parquet'"
    );
    Session::default().run(&script).await;
    for (table, column) in [("p", "a"), ("s", "b")] {
        let place = format!("LOCATION '{folder}/{table}/' WITH ORDER ({column})");
        session.run(&format!("CREATE EXTERNAL TABLE {table} STORED AS PARQUET {place}")).await;
    }
    let query = "SELECT a, b FROM p JOIN s ON p.k = s.k ORDER BY a, b";
    assert_eq!(session.run(query).await[..4].concat(), ["0", "0", "0", "1", "0", "2", "0", "3"]);
    let query = "SELECT array_agg(b ORDER BY b) FROM s GROUP BY k";
    assert_eq!(session.run(query).await, [["[0, 1, 2, 3]"]]);
    cluster.stop().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(shared), ignore = "set MOCONA_SHARED")]
async fn tpch_runs_as_planned() {
    let (cluster, (tables, _)) = (start(Optimizer::Mocona).await, tpch());
    let _files = store(&tables.context, Storage::Parquet).await;
    let session = client(&cluster, &tables).await;
    session.run("SET datafusion.optimizer.repartition_file_min_size = 1").await;
    session.run("SET ballista.planner.reuse_exchange.enabled = false").await;
    let step = if std::env::var_os("MOCONA_THOROUGH").is_some() { 1 } else { 5 };
    for file in files(&shared("workloads/tpch/queries")).iter().step_by(step) {
        let query = read(file);
        // One is a script, and the first has no joins. DataFusion makes two aggregates of a
        // distinct count, with a shuffle each.
        if !query.contains("view") && !query.contains("distinct") && !file.ends_with("q1.sql") {
            for is_adaptive in [true, false] {
                session
                    .run(&format!("SET ballista.planner.adaptive.enabled = {is_adaptive}"))
                    .await;
                compare(&session, &query).await;
            }
        }
    }
    cluster.stop().unwrap();
}
