//! Other people's queries, with their answers.

use std::path::Path;

use datafusion::arrow::array::RecordBatch;
use mocona_datafusion::catalog::Catalog;

use crate::slt;
use crate::support::{
    STORAGES, Session, Storage, add, agree, builder, files, read, rows, shared, sorted, statements,
    store, tpch,
};

/// Whether to run all of the larger workloads, which takes a release build to be quick.
fn is_thorough() -> bool {
    std::env::var_os("MOCONA_THOROUGH").is_some()
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "set MOCONA_SHARED")]
async fn the_cases_that_trip_optimizers_get_their_answers() {
    for file in files(&shared("cases")) {
        for storage in STORAGES {
            assert!(slt::check(&Session::default(), &read(&file), storage, 1).await > 0);
        }
    }
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "set MOCONA_SHARED")]
async fn joins_of_up_to_64_tables_get_sqlites_answers() {
    let text = read(&shared("workloads/sqlite-select5/select5.test"));
    let (step, queries) = if is_thorough() { (1, 732) } else { (61, 12) };
    for storage in STORAGES {
        assert_eq!(slt::check(&Session::default(), &text, storage, step).await, queries);
    }
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "set MOCONA_SHARED")]
async fn tpch_gets_its_published_answers() {
    let (session, text) = tpch();
    for &storage in &STORAGES[..if is_thorough() { 2 } else { 1 }] {
        assert_eq!(slt::check(&session, &text, storage, 1).await, 22);
    }
}

/// A session with the files of a folder as memory tables.
async fn load(folder: &Path) -> Session {
    let (mut catalog, session) = (Catalog::new(builder()), Session::default());
    for name in catalog.add_data(folder).unwrap() {
        catalog.open(&name).await.unwrap();
        let table = catalog.context().table(&name).await.unwrap();
        let empty = RecordBatch::new_empty(table.schema().inner().clone());
        add(
            &session.context,
            &name,
            table.collect().await.unwrap().into_iter().chain([empty]).map(Ok),
        );
    }
    session
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "set MOCONA_SHARED")]
async fn joins_of_skewed_tables_get_their_true_counts() {
    let session = load(&shared("workloads/stats-exchange/data")).await;
    let joins = read(&shared("workloads/stats-exchange/joins.tsv"));
    for storage in STORAGES {
        let _files = store(&session.context, storage).await;
        for line in joins.lines().skip(1).step_by(if is_thorough() { 1 } else { 12 }) {
            let (count, query) = line.split_once('\t').unwrap();
            let query = query.replace("SELECT *", "SELECT count(*)");
            assert_eq!(session.run(&query).await, [[count]], "on {storage:?}: {query}");
        }
    }
}

#[tokio::test]
#[ignore = "set MOCONA_SHARED, and MOCONA_TPCDS to TPC-DS at scale factor 0.1"]
async fn tpcds_gets_the_rows_and_columns_that_datafusion_alone_does() {
    let session = load(std::env::var("MOCONA_TPCDS").expect("set MOCONA_TPCDS").as_ref()).await;
    let stock = session.stock();
    for storage in [Storage::Memory, Storage::Parquet] {
        let _files = store(&session.context, storage).await;
        for file in files(&shared("workloads/tpcds/queries")) {
            for query in statements(&read(&file)) {
                // Rows that tie may fall on either side of a limit.
                let query =
                    query.to_lowercase().rfind("limit 100").map_or(query, |at| &query[..at]);
                let mut results = Vec::new();
                for context in [&session.context, &stock] {
                    let frame = context.sql(query).await.unwrap();
                    let schema = frame.create_physical_plan().await.unwrap().schema();
                    let cells = match frame.collect().await {
                        // At small scales it divides by zero, and must do so in both.
                        Err(error) if file.ends_with("90.sql") => vec![error.to_string()],
                        batches => sorted(rows(&batches.unwrap())).concat(),
                    };
                    results.push((schema, cells));
                }
                let [(our_columns, ours), (their_columns, theirs)] = &results[..] else { panic!() };
                let place = format!("{} on {storage:?}", file.display());
                assert_eq!(our_columns, their_columns, "{place}");
                assert_eq!(ours.len(), theirs.len(), "{place}");
                assert_eq!(ours.iter().zip(theirs).find(|(a, b)| !agree(a, b)), None, "{place}");
            }
        }
    }
    assert_eq!(session.mocona.failures(), 0);
}
