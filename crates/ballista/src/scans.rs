//! Gives a scan no more tasks than its columns have work for.
//!
//! DataFusion cuts all but the smallest files into a range for every partition. On a cluster, each
//! of those is a task that has to be sent, and that hashes every broadcast of its stage.

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;

use crate::stages::Plan;

/// A task gets this many times the bytes below which DataFusion leaves files whole.
const SHARE: usize = 8;

/// It comes before DataFusion's rules, whose own cutting of files has to be off.
pub(crate) fn split_scans(plan: Plan, config: &ConfigOptions) -> Result<Plan> {
    let share = config.optimizer.repartition_file_min_size.max(1).saturating_mul(SHARE);
    let split = |plan: Plan| {
        let source = plan.downcast_ref().map(|scan: &DataSourceExec| scan.data_source());
        let Some(scan) = source.and_then(|it| it.downcast_ref::<FileScanConfig>()) else {
            return Ok(plan);
        };
        let files = scan.file_groups.iter().flat_map(|group| group.iter());
        let bytes: u64 = files.map(|file| file.effective_size()).sum();
        let bytes = bytes as f64 * part_read(scan).unwrap_or(1.0);
        let tasks = (bytes as usize).div_ceil(share).min(config.execution.target_partitions);
        if tasks <= scan.file_groups.len() {
            return Ok(plan);
        }
        Ok(plan.repartitioned(tasks, config)?.unwrap_or(plan))
    };
    plan.transform_up(|plan| split(plan).map(Transformed::yes)).data()
}

/// The part of the files that is in the scan's columns, if their format tells the size of each.
fn part_read(scan: &FileScanConfig) -> Option<f64> {
    let statistics = scan.statistics();
    // A column of few strings is tiny in its file, but no less work than one of numbers.
    let least = size_of::<i32>() as f64 * *statistics.num_rows.get_value()? as f64;
    let columns = &statistics.column_statistics;
    let size = |at: usize| Some(least.max(*columns.get(at)?.byte_size.get_value()? as f64));
    let read = scan.file_source().projection()?.column_indices().into_iter().map(size);
    let all = (0..columns.len()).filter_map(size).sum::<f64>();
    let read = least.max(read.sum::<Option<f64>>()?);
    Some(read / all.max(read).max(1.0))
}
