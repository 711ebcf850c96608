//! What the commands have in common.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::builder::RangedU64ValueParser;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionConfig;
use mocona::Config;
use mocona_datafusion::Mocona;
use mocona_datafusion::catalog::{Catalog, Statement, StatsFile};
use mocona_datafusion::statistics::Collector;

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn thread_count() -> RangedU64ValueParser<usize> {
    (1..=1024).into()
}

pub fn count() -> RangedU64ValueParser<usize> {
    (1..=1_000_000).into()
}

/// A stock DataFusion session that runs queries on `threads` threads.
pub fn builder(threads: usize) -> SessionStateBuilder {
    let config = SessionConfig::new().with_target_partitions(threads);
    SessionStateBuilder::new().with_default_features().with_config(config)
}

/// The plug-in, with the statistics that were given.
pub fn plugin(config: Config, stats: &StatsFile) -> Mocona {
    Mocona::new().with_config(config).with_collector(Collector::new().with_supplied(stats.clone()))
}

pub fn read_stats(file: Option<&Path>) -> Result<StatsFile> {
    Ok(file.map(StatsFile::read).transpose()?.unwrap_or_default())
}

/// Adds the tables in `folder`, and returns their names.
pub fn add_data(catalog: &mut Catalog, folder: &Path) -> Result<Vec<String>> {
    let tables = catalog.add_data(folder)?;
    ensure!(!tables.is_empty(), "{}: there is no Parquet or CSV file in it", folder.display());
    Ok(tables)
}

/// The statements of some files, in order.
#[derive(Default)]
pub struct Script {
    pub statements: Vec<Statement>,
    /// Each statement's share of the time that its file took to cut into tokens.
    pub read_times: Vec<Duration>,
}

impl Script {
    /// Reads every file before anything runs, so that a bad name does not stop a script midway.
    pub fn read(files: &[PathBuf]) -> Result<Script> {
        let mut script = Script::default();
        for file in files {
            let start = Instant::now();
            let statements = Statement::read_all(file)?;
            ensure!(!statements.is_empty(), "{}: there is no SQL statement in it", file.display());
            let share = start.elapsed().div_f64(statements.len() as f64);
            script.read_times.extend(statements.iter().map(|_| share));
            script.statements.extend(statements);
        }
        Ok(script)
    }
}

/// The median of some times, in milliseconds.
pub fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    let middle = (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2;
    middle.as_nanos() as f64 / 1e6
}
