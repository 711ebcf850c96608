//! Starts a Ballista cluster with mocona on this machine, and runs queries on it.
//!
//! ```text
//! cargo run --release -p mocona-ballista --example cluster -- --data DIR QUERY.sql...
//! ```

mod processes;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use ballista::prelude::SessionConfigExt;
use clap::Parser;
use datafusion::arrow::json::ArrayWriter;
use datafusion::arrow::util::pretty::pretty_format_batches;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionConfig;
use mocona_datafusion::catalog::{Catalog, Statement};
use processes::{Cluster, Optimizer};
use serde_json::{Value, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Args {
    /// A folder in which each Parquet file, or folder of them, is a table
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// Run Ballista without mocona
    #[arg(long)]
    stock: bool,
    /// Print a line of JSON for each query, with its rows, time and shuffled bytes
    #[arg(long)]
    json: bool,
    /// Files of SQL statements
    #[arg(value_name = "QUERY.sql", required = true)]
    queries: Vec<PathBuf>,
}

#[tokio::main]
async fn main() -> Result<()> {
    processes::serve_if_asked(mocona_ballista::plugin());
    let args = Args::parse();
    let optimizer = if args.stock { Optimizer::Stock } else { Optimizer::Mocona };
    let cluster = Cluster::start(optimizer, &[]).await?;
    let config = SessionConfig::new_with_ballista();
    let session = cluster
        .client(SessionStateBuilder::new_with_default_features().with_config(config))
        .await?;
    let mut catalog = Catalog::new(session.into_state_builder());
    catalog.add_data(&args.data)?;

    for file in &args.queries {
        for statement in Statement::read_all(file)? {
            catalog.open_for(&statement).await;
            let (start, before) = (Instant::now(), cluster.shuffled_bytes());
            let plan = catalog.bind(&statement).await?;
            let run = async { catalog.context().execute_logical_plan(plan).await?.collect().await };
            let batches = run.await.map_err(|error| statement.explain(&error))?;
            let ms = start.elapsed().as_secs_f64() * 1e3;
            let bytes = cluster.shuffled_bytes().zip(before).map(|(now, before)| now - before);
            if args.json {
                let mut writer = ArrayWriter::new(Vec::new());
                batches.iter().try_for_each(|batch| writer.write(batch))?;
                writer.finish()?;
                let rows: Value = serde_json::from_slice(&writer.into_inner())?;
                println!(
                    "{}",
                    json!({"query": file, "rows": rows, "elapsed_ms": ms, "bytes": bytes})
                );
            } else {
                let bytes = bytes.map(|bytes| format!(", {bytes} bytes shuffled"));
                println!(
                    "{}\n{ms:.0} ms{}",
                    pretty_format_batches(&batches)?,
                    bytes.unwrap_or_default()
                );
            }
        }
    }
    cluster.stop()
}
