//! What a table tells of itself before any of its rows are read.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider};
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{Result, Statistics};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::{DataSource, DataSourceExec};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};

use super::sample::Sample;
use super::summary::Summary;

/// A table's own statistics, and where its rows lie.
pub(super) struct Source {
    stated: Arc<Statistics>,
    /// Only data that can be sampled has one.
    version: Option<u64>,
}

/// The kinds of scan that are cheap and harmless to run in part.
pub(super) enum Storage<'a> {
    Files(&'a FileScanConfig),
    Memory(&'a MemorySourceConfig),
}

impl<'a> Storage<'a> {
    pub fn of(scan: &'a dyn ExecutionPlan) -> Option<Self> {
        let source: &dyn DataSource = &**scan.downcast_ref::<DataSourceExec>()?.data_source();
        source
            .downcast_ref()
            .map(Storage::Files)
            .or_else(|| source.downcast_ref().map(Storage::Memory))
    }

    /// A number that changes when the data does.
    fn version(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        match self {
            Storage::Files(config) => {
                for file in super::sample::files(config) {
                    let meta = &file.object_meta;
                    (&meta.location, meta.size, meta.last_modified, &meta.e_tag).hash(&mut hasher);
                }
            }
            // Arrays are immutable, so a change to a memory table makes new ones.
            Storage::Memory(config) => {
                for batch in config.partitions().iter().flatten() {
                    batch.num_rows().hash(&mut hasher);
                    batch
                        .columns()
                        .iter()
                        .for_each(|array| Arc::as_ptr(array).addr().hash(&mut hasher));
                }
            }
        }
        hasher.finish()
    }
}

impl Source {
    pub async fn of(session: &dyn Session, provider: &dyn TableProvider) -> Result<Source> {
        if let Some(stated) =
            provider.statistics().filter(|stated| stated.num_rows.get_value().is_some())
        {
            return Ok(Source { stated: Arc::new(stated), version: None });
        }
        let scan = provider.scan(session, None, &[], None).await?;
        let stated = StatisticsContext::new().compute(&*scan, &StatisticsArgs::new())?;
        Ok(Source { stated, version: Storage::of(&*scan).map(|storage| storage.version()) })
    }

    pub fn version(&self) -> Option<u64> {
        self.version
    }

    pub fn rows(&self) -> Option<f64> {
        self.stated.num_rows.get_value().map(|&rows| rows as f64)
    }

    /// The table's rows, and a summary of each of `columns`.
    pub async fn describe(
        &self,
        session: &dyn Session,
        provider: &dyn TableProvider,
        columns: &[usize],
    ) -> Result<(Option<f64>, Vec<Summary>)> {
        let stated = columns.iter().map(|&index| {
            let stated = self.stated.column_statistics.get(index);
            stated.map(|stated| Summary::stated(stated, self.rows())).unwrap_or_default()
        });
        let stated: Vec<Summary> = stated.collect();
        if self.version.is_none() {
            return Ok((self.rows(), stated));
        }
        let scan = provider.scan(session, Some(columns), &[], None).await?;
        let sample = Sample::take(scan, self.rows(), session.task_ctx()).await?;
        let rows = sample.rows;
        let summarize = move || {
            let columns = stated.into_iter().enumerate();
            columns
                .map(|(index, stated)| Summary::sampled(&sample.column(index)?, stated))
                .collect()
        };
        // Tables are summarized side by side, and not on a thread that other queries wait for.
        let summaries: Result<_> = crate::task::join(SpawnedTask::spawn_blocking(summarize)).await;
        Ok((Some(rows), summaries?))
    }
}
