//! The plug-in, and how it gets into a session.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use datafusion::common::{Result, not_impl_datafusion_err};
use datafusion::config::ConfigOptions;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use mocona::relational::Cluster;
use mocona::{Config, Threads, relational};

use crate::options::Options;
use crate::passes;
use crate::planner::{CORRELATED, Planner};
use crate::prepared::Prepared;
use crate::statistics::Collector;

/// Puts mocona in a session with its default settings.
pub trait WithMocona {
    /// Short for `Mocona::new().install(self)`.
    #[must_use]
    fn with_mocona(self) -> Self;
}

impl WithMocona for SessionStateBuilder {
    fn with_mocona(self) -> Self {
        Mocona::new().install(self)
    }
}

/// The plug-in. Its clones share their cache of statistics and their count of failures, so one
/// can serve many sessions.
#[derive(Clone)]
pub struct Mocona {
    planner: relational::Planner,
    config: Config,
    collector: Arc<Collector>,
    failures: Arc<AtomicU64>,
    cluster: fn(usize) -> Cluster,
    pub(crate) is_remote: bool,
}

impl Mocona {
    /// The default cost model and estimator, with a search that may use every core.
    pub fn new() -> Self {
        Mocona {
            planner: relational::Planner::default(),
            config: Config::with_threads(datafusion::common::utils::get_available_parallelism()),
            collector: Arc::default(),
            failures: Arc::default(),
            cluster: Cluster::of_threads,
            is_remote: false,
        }
    }

    /// Replaces the cost model, the estimator and the budget.
    #[must_use]
    pub fn with_planner(self, planner: relational::Planner) -> Self {
        Mocona { planner, ..self }
    }

    /// Replaces the settings of the search. A session's [`Options`] override them, and dropping
    /// a query takes the place of [`Config::cancel`].
    #[must_use]
    pub fn with_config(self, config: Config) -> Self {
        Mocona { config, ..self }
    }

    /// Replaces the source of statistics.
    #[must_use]
    pub fn with_collector(self, collector: Collector) -> Self {
        Mocona { collector: Arc::new(collector), ..self }
    }

    /// Replaces what a number of workers stands for, which is [`Cluster::of_threads`]. That number
    /// is a session's [`Options::workers`].
    #[must_use]
    pub fn with_cluster(self, cluster: fn(usize) -> Cluster) -> Self {
        Mocona { cluster, ..self }
    }

    /// Makes plans for a host that sends them to other processes. The session's physical rules must
    /// replace any [`ForgetExec`](crate::ForgetExec). The plug-in then adds no other operator of
    /// its own, and no row to `EXPLAIN`.
    #[must_use]
    pub fn for_remote_execution(self) -> Self {
        Mocona { is_remote: true, ..self }
    }

    /// Puts mocona in the session that `builder` will build.
    ///
    /// Call it after setting the builder's configuration, optimizer rules and query planner. It
    /// adds to all three, and setting one later would undo that.
    #[must_use]
    pub fn install(&self, mut builder: SessionStateBuilder) -> SessionStateBuilder {
        Options::register(builder.config().get_or_insert_default().options_mut());
        let inner = builder.query_planner().take();
        let planner = Arc::new(Planner { mocona: self.clone(), inner });
        // Another planner may yet take this one's place in the session.
        let installed = Arc::downgrade(&planner);
        passes::defer(builder.optimizer().get_or_insert_default(), move || {
            installed.strong_count() > 0
        });
        builder.with_query_planner(planner)
    }

    /// Readies a session that sends its logical plans to another, which has the plug-in. It gets
    /// the [`Options`], and leaves filters and joins where they were written.
    #[must_use]
    pub fn install_client(mut builder: SessionStateBuilder) -> SessionStateBuilder {
        Options::register(builder.config().get_or_insert_default().options_mut());
        passes::defer(builder.optimizer().get_or_insert_default(), || true);
        builder
    }

    /// How many queries have run in their written order because mocona failed on them. Each is
    /// also logged as a warning.
    pub fn failures(&self) -> u64 {
        self.failures.load(Ordering::SeqCst)
    }

    /// Does DataFusion's part of planning a bound statement, and gathers its statistics, for a
    /// caller that wants mocona's plan without running it. `state` need not have the plug-in.
    pub async fn prepare(&self, state: &SessionState, bound: &LogicalPlan) -> Result<Prepared> {
        let prepared = Prepared::new(self, state, passes::early(state, bound.clone())?).await?;
        prepared.ok_or_else(|| not_impl_datafusion_err!("{CORRELATED}; write it as one"))
    }

    pub(crate) fn collector(&self) -> &Collector {
        &self.collector
    }

    pub(crate) fn count_failure(&self) {
        self.failures.fetch_add(1, Ordering::SeqCst);
    }

    /// The planner and the settings of the search, as a session's options change them.
    pub(crate) fn settings(&self, session: &ConfigOptions) -> (relational::Planner, Config) {
        let (mut planner, mut config) = (self.planner.clone(), self.config.clone());
        let options = Options::of(session);
        let workers =
            options.workers.filter(|&n| n > 0).unwrap_or(session.execution.target_partitions);
        if workers > 1 {
            planner = planner.with_cluster((self.cluster)(workers));
        }
        if !options.reorder_joins {
            planner = planner.pin_join_order();
        }
        if options.exact {
            planner = planner.with_budget(relational::Budget::Exact);
        }
        config.threads = options.threads.filter(|&n| n > 0).map_or(config.threads, Threads::Count);
        config.deadline = options.deadline_ms.map(Duration::from_millis).or(config.deadline);
        (planner, config)
    }
}

impl Default for Mocona {
    fn default() -> Self {
        Mocona::new()
    }
}

impl fmt::Debug for Mocona {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mocona").field("config", &self.config).finish_non_exhaustive()
    }
}
