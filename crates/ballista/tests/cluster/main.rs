//! Queries on a scheduler and two executors, which each test starts and stops.

#![expect(missing_docs, reason = "shared modules are public, since not all of each is used here")]

#[path = "../../../datafusion/tests/plugin/random/compare.rs"]
pub mod compare;
#[path = "../../examples/cluster/processes.rs"]
pub mod processes;
#[path = "../../../datafusion/tests/plugin/slt.rs"]
pub mod slt;
#[path = "../../../datafusion/tests/plugin/random/sql.rs"]
pub mod sql;
#[path = "../../../datafusion/tests/plugin/support.rs"]
pub mod support;

mod answers;
mod stages;

use ballista::prelude::SessionConfigExt;
use datafusion::prelude::SessionConfig;
use mocona_datafusion::Mocona;
use processes::{Cluster, Optimizer};
use support::{Session, Storage, beside, store};
use tempfile::TempDir;

/// The default rates broadcast any table as small as a test's. For 1,000 workers, these do not.
fn plugin() -> Mocona {
    mocona_ballista::plugin().with_cluster(|workers| match mocona_ballista::cluster(workers) {
        rates if workers == 1000 => mocona::relational::Cluster { startup: 0.0, ..rates },
        rates => rates,
    })
}

/// A cluster whose processes each run the calling test again, as far as this call.
async fn start(optimizer: Optimizer) -> Cluster {
    processes::serve_if_asked(plugin());
    let test = std::thread::current().name().unwrap().to_owned();
    Cluster::start(optimizer, &["--exact", &test, "--include-ignored", "--nocapture"])
        .await
        .unwrap()
}

/// A cluster with mocona, and a session over Parquet files of the tables that `script` creates.
async fn start_with(script: &str) -> (Cluster, Session, TempDir) {
    let (cluster, tables) = (start(Optimizer::Mocona).await, Session::default());
    tables.run(script).await;
    let files = store(&tables.context, Storage::Parquet).await;
    let session = client(&cluster, &tables).await;
    (cluster, session, files)
}

/// A session on the cluster, over the tables of a local one.
async fn client(cluster: &Cluster, tables: &Session) -> Session {
    let config = SessionConfig::new_with_ballista()
        .with_target_partitions(3)
        .with_create_default_catalog_and_schema(false);
    let context = cluster.client(beside(&tables.context).with_config(config)).await.unwrap();
    Session { context, mocona: Mocona::new() }
}
