//! Gives a scan no more tasks than its files have work for.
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
        let tasks = (bytes as usize).div_ceil(share).min(config.execution.target_partitions);
        if tasks <= scan.file_groups.len() {
            return Ok(plan);
        }
        Ok(plan.repartitioned(tasks, config)?.unwrap_or(plan))
    };
    plan.transform_up(|plan| split(plan).map(Transformed::yes)).data()
}
