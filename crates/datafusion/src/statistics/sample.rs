//! A bounded sample of a table.
//!
//! Single rows cannot be picked cheaply from a file, so a large table is read in a few blocks of
//! adjacent rows, spread evenly. The blocks depend on the data alone, and so does the plan.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch};
use datafusion::arrow::compute::concat;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{Result, internal_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::parquet::ParquetRowSelection;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig, FileScanConfigBuilder};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::TaskContext;
use datafusion::parquet::arrow::arrow_reader::RowSelection;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::TryStreamExt;
use futures::future::{join_all, try_join_all};

use super::source::Storage;
use crate::task::join;

/// A table of up to this many rows is read whole. That takes in most dimension tables, whose
/// filters matter most and whose rows tend to be sorted.
const WHOLE_ROWS: usize = 1 << 17;
/// The same for text files, whose rows are not known beforehand.
const WHOLE_BYTES: u64 = 2 << 20;
const BLOCKS: usize = 4;
const BLOCK_ROWS: usize = 8192;
const BLOCK_BYTES: u64 = WHOLE_BYTES / BLOCKS as u64;

/// Some rows of a table.
pub(super) struct Sample {
    /// The batches of each block.
    blocks: Vec<Vec<RecordBatch>>,
    /// The rows of the whole table.
    pub rows: f64,
}

/// One column of a sample.
pub(super) struct Values {
    pub array: ArrayRef,
    /// Where in `array` each block ends. One block is the whole table, or rows drawn at random.
    pub block_ends: Vec<usize>,
    /// The rows of the whole table.
    pub rows: f64,
}

impl Sample {
    /// Samples what `scan` would return. `rows` is the size of that, if known.
    pub async fn take(
        scan: Arc<dyn ExecutionPlan>,
        rows: Option<f64>,
        task: Arc<TaskContext>,
    ) -> Result<Sample> {
        let sample = match Storage::of(&*scan) {
            Some(Storage::Memory(config)) => {
                let batches = config.partitions().iter().flatten();
                let project = |batch: &RecordBatch| match config.projection() {
                    Some(columns) => batch.project(columns),
                    None => Ok(batch.clone()),
                };
                Sample::of_batches(batches.map(project).collect::<Result<_, _>>()?)
            }
            Some(Storage::Files(config)) => Sample::of_files(config, rows, task).await?,
            None => return internal_err!("only files and memory can be sampled"),
        };
        let empty = || vec![vec![RecordBatch::new_empty(scan.schema())]];
        let blocks: Vec<_> = sample.blocks.into_iter().filter(|block| length(block) > 0).collect();
        Ok(Sample { blocks: if blocks.is_empty() { empty() } else { blocks }, ..sample })
    }

    fn whole(batches: Vec<RecordBatch>) -> Sample {
        Sample { rows: length(&batches) as f64, blocks: vec![batches] }
    }

    fn of_batches(batches: Vec<RecordBatch>) -> Sample {
        let rows = length(&batches);
        if rows <= WHOLE_ROWS {
            return Sample::whole(batches);
        }
        let blocks =
            starts(rows as u64, BLOCK_ROWS as u64).map(|start| block(&batches, start as usize));
        Sample { blocks: blocks.collect(), rows: rows as f64 }
    }

    async fn of_files(
        config: &FileScanConfig,
        rows: Option<f64>,
        task: Arc<TaskContext>,
    ) -> Result<Sample> {
        let files = files(config);
        let bytes: Vec<u64> = files.iter().map(|file| file.object_meta.size).collect();
        let total_bytes: u64 = bytes.iter().sum();
        let counted =
            |file: &PartitionedFile| Some(*file.statistics.as_ref()?.num_rows.get_value()? as u64);
        let counts: Option<Vec<u64>> = files.iter().map(counted).collect();
        let format = config.file_source.file_type();
        let read = |files, most| read(config, files, most, task.clone());

        if let ("parquet", Some(counts), Some(rows)) = (format, counts, rows)
            && rows > WHOLE_ROWS as f64
        {
            let blocks = spans(&counts, BLOCK_ROWS as u64).map(|(file, span)| {
                let span = span.start as usize..span.end as usize;
                let selection = RowSelection::from_consecutive_ranges(
                    [span].into_iter(),
                    counts[file] as usize,
                );
                read(
                    vec![files[file].clone().with_extension(ParquetRowSelection::new(selection))],
                    BLOCK_ROWS,
                )
            });
            return Ok(Sample { blocks: try_join_all(blocks).await?, rows });
        }

        if matches!(format, "csv" | "json")
            && total_bytes > WHOLE_BYTES
            && !config.file_compression_type.is_compressed()
        {
            let blocks = spans(&bytes, BLOCK_BYTES).map(|(file, span)| {
                let rows = read(
                    vec![files[file].clone().with_range(span.start as i64, span.end as i64)],
                    usize::MAX,
                );
                async move { Some((span.end - span.start, rows.await.ok()?)) }
            });
            // A block that begins at a line break inside quotes may not parse. The others will do.
            let (bytes_read, blocks): (Vec<u64>, Vec<_>) =
                join_all(blocks).await.into_iter().flatten().unzip();
            if blocks.len() > 1 {
                let rows_read: usize = blocks.iter().map(|block| length(block)).sum();
                let rows =
                    rows_read as f64 * total_bytes as f64 / bytes_read.iter().sum::<u64>() as f64;
                return Ok(Sample { blocks, rows: rows.round() });
            }
        }

        // Small, or not to be entered in the middle: read from the start.
        let bounded = total_bytes > WHOLE_BYTES
            || config.file_compression_type.is_compressed()
            || format == "parquet";
        let most = if bounded { WHOLE_ROWS + 1 } else { usize::MAX };
        let batches = read(files, most).await?;
        if length(&batches) < most {
            return Ok(Sample::whole(batches));
        }
        /// A guess at the bytes that a value takes in a compressed file.
        const BYTES_A_VALUE: u64 = 3;
        let columns = config.file_schema().fields().len().max(1) as u64;
        let guess = (total_bytes / (BYTES_A_VALUE * columns)).max(most as u64);
        Ok(Sample { rows: rows.unwrap_or(guess as f64), ..Sample::of_batches(batches) })
    }

    pub fn column(&self, index: usize) -> Result<Values> {
        let arrays: Vec<&dyn Array> =
            self.blocks.iter().flatten().map(|batch| &**batch.column(index)).collect();
        let block_ends = self.blocks.iter().scan(0, |end, block| {
            *end += length(block);
            Some(*end)
        });
        Ok(Values { array: concat(&arrays)?, block_ends: block_ends.collect(), rows: self.rows })
    }
}

/// A scan's files, in an order that does not depend on how they were listed or grouped.
pub(super) fn files(config: &FileScanConfig) -> Vec<PartitionedFile> {
    let mut files: Vec<_> = config.file_groups.iter().flat_map(FileGroup::iter).cloned().collect();
    files.sort_by(|a, b| a.path().cmp(b.path()));
    files
}

fn length(batches: &[RecordBatch]) -> usize {
    batches.iter().map(RecordBatch::num_rows).sum()
}

/// Where blocks of `size` begin, from the very start of `total` to its very end, since that is
/// where a sorted column has its extremes.
fn starts(total: u64, size: u64) -> impl Iterator<Item = u64> {
    (0..BLOCKS as u64).map(move |block| total.saturating_sub(size) * block / (BLOCKS as u64 - 1))
}

/// For each block, the part in which it begins and its range in that part.
fn spans(parts: &[u64], size: u64) -> impl Iterator<Item = (usize, std::ops::Range<u64>)> {
    starts(parts.iter().sum(), size).filter_map(move |mut start| {
        let part = parts
            .iter()
            .position(|&part| start.checked_sub(part).map(|rest| start = rest).is_none())?;
        let start = start.min(parts[part].saturating_sub(size));
        Some((part, start..parts[part].min(start + size)))
    })
}

/// The [`BLOCK_ROWS`] rows from `start` on.
fn block(batches: &[RecordBatch], start: usize) -> Vec<RecordBatch> {
    let (mut skip, mut left) = (start, BLOCK_ROWS);
    let slices = batches.iter().filter_map(|batch| {
        let skipped = skip.min(batch.num_rows());
        let taken = left.min(batch.num_rows() - skipped);
        (skip, left) = (skip - skipped, left - taken);
        (taken > 0).then(|| batch.slice(skipped, taken))
    });
    slices.collect()
}

/// Reads `files` as `config` would, up to about `most` rows, on a task of its own.
fn read(
    config: &FileScanConfig,
    files: Vec<PartitionedFile>,
    most: usize,
    task: Arc<TaskContext>,
) -> impl Future<Output = Result<Vec<RecordBatch>>> + use<> {
    let builder = FileScanConfigBuilder::from(config.clone())
        .with_file_groups(vec![FileGroup::new(files)])
        .with_output_ordering(Vec::new())
        .with_output_partitioning(None);
    let scan = DataSourceExec::from_data_source(builder.build());
    join(SpawnedTask::spawn(async move {
        let (mut stream, mut batches, mut rows) = (execute_stream(scan, task)?, Vec::new(), 0);
        while rows < most
            && let Some(batch) = stream.try_next().await?
        {
            rows += batch.num_rows();
            batches.push(batch);
        }
        Ok(batches)
    }))
}
