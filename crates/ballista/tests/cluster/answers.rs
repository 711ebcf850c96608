//! A cluster gives the right answers.

use std::time::Duration;

use fastrand::Rng;
use tempfile::TempDir;
use tokio::time::timeout;

use crate::compare::{expected, fault, seeds, unoptimized, writers};
use crate::processes::{Cluster, Optimizer};
use crate::support::{Session, Storage, files, read, run, shared, store, tpch};
use crate::{client, slt, sql, start, start_with};

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(shared), ignore = "set MOCONA_SHARED")]
async fn the_cases_that_trip_optimizers_get_their_answers() {
    let cluster = start(Optimizer::Mocona).await;
    for file in files(&shared("cases")) {
        let tables = Session::default();
        let session = client(&cluster, &tables).await;
        assert!(slt::check_beside(&tables, &session, &read(&file), Storage::Parquet, 1).await > 0);
    }
    cluster.stop().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(shared), ignore = "set MOCONA_SHARED")]
async fn some_of_tpch_gets_its_published_answers() {
    let cluster = start(Optimizer::Mocona).await;
    let (tables, text) = tpch();
    let session = client(&cluster, &tables).await;
    assert_eq!(slt::check_beside(&tables, &session, &text, Storage::Parquet, 4).await, 6);
    cluster.stop().unwrap();
}

/// `MOCONA_SEEDS=7,100..200` picks other seeds.
#[tokio::test(flavor = "multi_thread")]
async fn random_queries_give_the_answers_of_an_unoptimized_run() {
    let cluster = start(Optimizer::Mocona).await;
    let (mut compared, mut faults) = (0, Vec::new());
    // These trip Ballista with a join on no rows, keys that are equal only across stages, a swapped
    // join, a shuffle within a stage and an unsorted union.
    for seed in seeds("0,11,14,40,68") {
        let mut rng = Rng::with_seed(seed);
        let (tables, script) = (Session::default(), sql::tables(&mut rng));
        tables.run(&script).await;
        let _files = store(&tables.context, Storage::Parquet).await;
        let (reference, session) =
            (unoptimized(&tables.context).await, client(&cluster, &tables).await);
        // Tables this small are otherwise always broadcast.
        let workers = [3, 1000][seed as usize % 2];
        run(&session.context, &format!("SET mocona.workers = {workers}")).await.unwrap();
        for write in writers() {
            let query = write(&mut rng);
            let Ok(expected) = expected(&reference, &query).await else { continue };
            compared += 1;
            for is_adaptive in [true, false] {
                let choice = format!("SET ballista.planner.adaptive.enabled = {is_adaptive}");
                run(&session.context, &choice).await.unwrap();
                if let Some(fault) = fault(&session, &query, &expected).await {
                    println!("seed {seed}, {choice}: {fault}\n{script}{query};\n");
                    faults.push(seed);
                }
            }
        }
    }
    println!("{compared} queries compared");
    assert_eq!(faults, [0; 0], "the seeds with a fault");
    assert!(compared > 0);
    cluster.stop().unwrap();
}

/// A cluster with 3,000 numbers in three partitions, and ten in one.
async fn numbers() -> (Cluster, Session, TempDir) {
    let script = "CREATE TABLE few AS SELECT value AS n FROM range(10);
                  CREATE TABLE many AS SELECT value % 20 AS n, value AS id FROM range(3000)";
    start_with(script).await
}

/// The numbers of `many`, shuffled so that each task of the next stage has some.
const SPREAD: &str = "(SELECT id, min(n) OVER (PARTITION BY id) AS n FROM many) spread";

#[tokio::test(flavor = "multi_thread")]
async fn every_task_sees_the_same_broadcast_rows() {
    let (cluster, session, _files) = numbers().await;
    let drawn = "(SELECT n, random() AS r FROM few) drawn";
    for condition in ["spread.n = drawn.n", "spread.n >= drawn.n"] {
        let query = format!("SELECT count(DISTINCT r) FROM {SPREAD} JOIN {drawn} ON {condition}");
        assert_eq!(session.run(&query).await, [["10"]], "{condition}");
    }
    cluster.stop().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn nested_loops_answer_once_for_each_row_that_they_keep() {
    let (cluster, session, _files) = numbers().await;
    let query = format!("SELECT count(*) FROM few FULL JOIN {SPREAD} ON few.n > spread.id + 5");
    assert_eq!(session.run(&query).await, [[(10 + 6 + 2996).to_string()]]);
    cluster.stop().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_join_of_two_gathered_inputs_gives_one_total() {
    let (cluster, session, _files) = numbers().await;
    let first = "(SELECT id FROM many ORDER BY id LIMIT 30) a";
    let others = [
        "(SELECT id FROM many ORDER BY id DESC LIMIT 2990) b",
        "(SELECT min(id) + 10 AS id FROM many GROUP BY id % 2990) b",
    ];
    for is_adaptive in [true, false] {
        session.run(&format!("SET ballista.planner.adaptive.enabled = {is_adaptive}")).await;
        for (kind, count) in [("LEFT", 30), ("FULL", 3000), ("LEFT SEMI", 20), ("LEFT ANTI", 10)] {
            for other in others {
                let query =
                    format!("SELECT count(*) FROM {first} {kind} JOIN {other} ON a.id = b.id");
                let rows = timeout(Duration::from_secs(60), session.run(&query)).await;
                assert_eq!(rows.expect("it hangs"), [[count.to_string()]], "{query}");
            }
        }
    }
    cluster.stop().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn every_task_sees_the_same_gathered_groups() {
    let (cluster, session, _files) = numbers().await;
    let firsts = format!("(SELECT n, first_value(id) AS first FROM {SPREAD} GROUP BY n) firsts");
    let query =
        format!("SELECT count(DISTINCT first) FROM {SPREAD} JOIN {firsts} ON id >= firsts.n");
    assert_eq!(session.run(&query).await, [["20"]]);
    let ran = session.run(&format!("EXPLAIN ANALYZE {query}")).await.concat().concat();
    let last = ran
        .lines()
        .find(|it| it.contains("mode=Final,") && it.contains("first_value"))
        .expect(&ran);
    assert!(last.contains("output_rows=20,"), "{ran}");
    cluster.stop().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_window_over_gathered_groups_gets_them_in_order() {
    let (cluster, session, files) = numbers().await;
    let folder = files.path().display();
    for part in 0..3 {
        let rows = format!("SELECT value / 30 AS k, value % 30 * 3 + {part} AS j FROM range(300)");
        Session::default().run(&format!("COPY ({rows}) TO '{folder}/t/{part}.parquet'")).await;
    }
    for (table, order) in [("sorted", "WITH ORDER (k, j)"), ("plain", "")] {
        let place = format!("STORED AS PARQUET LOCATION '{folder}/t/' {order}");
        session.run(&format!("CREATE EXTERNAL TABLE {table} {place}")).await;
        let query = format!(
            "SELECT count(*) FROM (SELECT k, j, row_number() OVER (PARTITION BY k ORDER BY j) AS r
             FROM (SELECT DISTINCT k, j FROM {table})) JOIN few ON k = n WHERE r = j + 1"
        );
        for is_adaptive in [true, false] {
            session.run(&format!("SET ballista.planner.adaptive.enabled = {is_adaptive}")).await;
            assert_eq!(session.run(&query).await, [["900"]], "{table}, {is_adaptive}");
        }
    }
    cluster.stop().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_semi_join_that_can_fail_stays_above_the_join_that_guards_it() {
    let (cluster, session, _files) = numbers().await;
    let query = "SELECT count(*) FROM many JOIN few ON many.n = few.n + 1
                 WHERE 1 / many.n IN (SELECT n FROM few)";
    assert_eq!(session.run(query).await, [["1500"]]);
    cluster.stop().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shuffle_without_rows_is_run_only_once() {
    let (cluster, session, _files) = numbers().await;
    let none = "(SELECT * FROM many WHERE n + id < 0) empty";
    for (query, count) in [
        (format!("SELECT count(few.n) FROM few FULL JOIN {none} ON few.n = empty.id"), "10"),
        (
            format!(
                "SELECT count(r) FROM (SELECT rank() OVER (PARTITION BY n ORDER BY id) r FROM {SPREAD} WHERE n + id < 0)"
            ),
            "0",
        ),
    ] {
        let rows = timeout(Duration::from_secs(60), session.run(&query)).await;
        assert_eq!(rows.expect("it hangs"), [[count]]);
    }
    cluster.stop().unwrap();
}
