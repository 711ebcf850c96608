//! A function as one of DataFusion's physical rules.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;

pub(crate) type Exec = Arc<dyn ExecutionPlan>;
pub(crate) type Rule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

type Rewrite = dyn Fn(Exec, &ConfigOptions) -> Result<Exec> + Send + Sync;

/// A function as one of DataFusion's physical rules, such as a host needs to adapt plans for
/// [remote execution](crate::Mocona::for_remote_execution).
pub struct Step {
    name: &'static str,
    rewrite: Box<Rewrite>,
    keeps_schema: bool,
}

impl Step {
    /// A rule that keeps the schema of a plan.
    pub fn new(
        name: &'static str,
        rewrite: impl Fn(Exec, &ConfigOptions) -> Result<Exec> + Send + Sync + 'static,
    ) -> Self {
        Step { name, rewrite: Box::new(rewrite), keeps_schema: true }
    }

    /// Allows it to change the names of the result.
    pub(crate) fn renaming(self) -> Self {
        Step { keeps_schema: false, ..self }
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl PhysicalOptimizerRule for Step {
    fn optimize(&self, plan: Exec, config: &ConfigOptions) -> Result<Exec> {
        (self.rewrite)(plan, config)
    }

    fn name(&self) -> &str {
        self.name
    }

    fn schema_check(&self) -> bool {
        self.keeps_schema
    }
}
