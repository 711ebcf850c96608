//! A cluster gives the right answers.

use fastrand::Rng;

use crate::compare::{expected, fault, seeds, unoptimized, writers};
use crate::processes::Optimizer;
use crate::support::{Session, Storage, files, read, run, shared, store, tpch};
use crate::{client, slt, sql, start};

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(shared), ignore = "set MOCONA_SHARED")]
async fn the_cases_that_trip_optimizers_get_their_answers() {
    let cluster = start(Optimizer::Mocona).await;
    for file in files(&shared("cases")) {
        let tables = Session::new();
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
    for seed in seeds("0..2") {
        let mut rng = Rng::with_seed(seed);
        let (tables, script) = (Session::new(), sql::tables(&mut rng));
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
            if let Some(fault) = fault(&session, &query, &expected).await {
                println!("seed {seed}: {fault}\n{script}{query};\n");
                faults.push(seed);
            }
        }
    }
    println!("{compared} queries compared");
    assert_eq!(faults, [0; 0], "the seeds with a fault");
    assert!(compared > 0);
    cluster.stop().unwrap();
}
