//! The mocona query optimizer for a Ballista cluster.
//!
//! One call puts it in a [`scheduler`], which then chooses the order of joins, where aggregates go
//! and which rows move, all in one search. Another readies a [`client`]. Executors need nothing.

mod adaptive;
mod copies;
mod hint;
mod merging;
mod nameless;
mod pin;
mod scans;
mod stages;
mod unions;

use std::sync::Arc;

use ballista_core::config::{
    BALLISTA_BROADCAST_JOIN_THRESHOLD_BYTES, BALLISTA_NOT_IN_SUBQUERY_REWRITE,
    BALLISTA_SEMI_JOIN_PUSHDOWN, BALLISTA_SEMI_JOIN_REDUCTION,
};
use ballista_core::extension::SessionConfigExt;
use ballista_core::utils::{default_config_producer, default_session_builder};
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::physical_optimizer::file_group_balance::BalanceAndPruneFileGroups;
use datafusion::common::Result;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::prelude::SessionConfig;
use datafusion_proto::physical_plan::PhysicalExtensionCodec;
use mocona::relational::Cluster;
use mocona_datafusion::{Mocona, Options, Step};

use crate::stages::Plan;

type Rule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

/// The switches of Ballista's own rules that move and add joins.
const JOIN_RULES: [&str; 3] =
    [BALLISTA_NOT_IN_SUBQUERY_REWRITE, BALLISTA_SEMI_JOIN_PUSHDOWN, BALLISTA_SEMI_JOIN_REDUCTION];

/// Puts mocona in a scheduler, with its default settings.
///
/// Call it after setting a session builder, a config producer or adaptive rules of your own. It
/// adds to them.
#[must_use]
pub fn scheduler(config: SchedulerConfig) -> SchedulerConfig {
    scheduler_with(config, plugin())
}

/// The plug-in with the costs of a network, to be changed further for [`scheduler_with`].
pub fn plugin() -> Mocona {
    Mocona::new().with_cluster(cluster)
}

/// What moving rows costs among so many tasks. The tasks of an executor, of which there are taken
/// to be eight, share one copy of a broadcast. A shuffle adds a task for each partition, and that
/// takes some milliseconds to send, start and report.
pub fn cluster(tasks: usize) -> Cluster {
    let apart = Cluster::of(tasks);
    Cluster { copy: apart.copy / 8.0, startup: 5e5, ..apart }
}

/// Like [`scheduler`], with a choice of costs, statistics and threads.
#[must_use]
pub fn scheduler_with(mut config: SchedulerConfig, mocona: Mocona) -> SchedulerConfig {
    let mocona = mocona.for_remote_execution();
    let produce =
        config.override_config_producer.take().unwrap_or(Arc::new(default_config_producer));
    let build = config.override_session_builder.take().unwrap_or(Arc::new(default_session_builder));
    let codec = config.override_physical_codec.clone();
    let rules = merging::ThroughHints(config.adaptive_rules.take());
    config
        .with_adaptive_rules(Arc::new(rules))
        .with_override_config_producer(Arc::new(move || {
            let mut session = produce();
            Options::register(session.options_mut());
            session
        }))
        .with_override_session_builder(Arc::new(move |session| {
            let state = build(session)?;
            let is_enabled = Options::of(state.config_options()).enabled;
            if is_enabled { with_plugin(state, &mocona, codec.clone()) } else { Ok(state) }
        }))
}

/// Readies the session that `builder` will build for `SessionContext::remote_with_state`.
///
/// A client optimizes a query before it sends it. Without this, it would move filters and joins
/// in ways that can change the answer, and `SET mocona.…` would be unknown to it.
#[must_use]
pub fn client(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    let config = builder.config().take().unwrap_or_default().upgrade_for_ballista();
    let config = JOIN_RULES.iter().fold(config, |config, rule| config.set_bool(rule, false));
    Mocona::install_client(builder.with_config(config))
}

/// A session whose stages have the joins and the exchanges that mocona chose.
fn with_plugin(
    mut state: SessionState,
    mocona: &Mocona,
    codec: Option<Arc<dyn PhysicalExtensionCodec>>,
) -> Result<SessionState> {
    let codec = codec.unwrap_or_else(|| state.config().ballista_physical_extension_codec());
    keep_joins(state.config_mut())?;
    // It would spare shuffles that Ballista then adds within a stage, which repeats rows.
    let execution = &mut state.config_mut().options_mut().execution;
    execution.use_row_number_estimates_to_optimize_partitioning = false;
    // This one makes semi joins of some inner joins, whose left input cannot then be broadcast.
    let mut logical = state.optimizers().to_vec();
    logical.retain(|rule| rule.name() != "eliminate_join");

    let mut physical: Vec<Rule> = vec![Arc::new(Step::new(stages::FIT, stages::fit_for_stages))];
    if std::mem::take(&mut state.config_mut().options_mut().optimizer.repartition_file_scans) {
        physical.insert(0, Arc::new(Step::new("mocona_split_scans", scans::split_scans)));
    }
    physical.extend_from_slice(state.physical_optimizers());
    physical.push(rule("mocona_aggregate_branches", unions::aggregate_branches));
    physical.push(rule("mocona_name_keys", stages::name_keys));
    // The static planner takes the session's rules, and the adaptive one gets these.
    let mut rules = physical.clone();
    physical.push(rule("mocona_pin_joins", pin::pin));
    rules.extend([
        Arc::new(BalanceAndPruneFileGroups::new()),
        rule("mocona_unify_copies", move |plan| copies::unify_copies(plan, &*codec)),
        rule("mocona_pin_exchanges", adaptive::pin_exchanges),
    ]);

    let id = state.session_id().to_owned();
    let builder = SessionStateBuilder::from(state).with_session_id(id);
    let mut builder = mocona
        .install(builder.with_optimizer_rules(logical).with_physical_optimizer_rules(physical));
    let planner = builder.query_planner().take().expect("the plug-in has a planner");
    Ok(builder.with_query_planner(Arc::new(adaptive::Adaptive { planner, rules })).build())
}

/// Turns off what would add, move or swap joins.
fn keep_joins(config: &mut SessionConfig) -> Result<()> {
    let may_broadcast = config.ballista_config().broadcast_join_threshold_bytes() > 0;
    let options = config.options_mut();
    JOIN_RULES.iter().try_for_each(|rule| options.set(rule, "false"))?;
    options.optimizer.prefer_hash_join = true;
    options.optimizer.join_reordering = false;
    if may_broadcast {
        return options.set(BALLISTA_BROADCAST_JOIN_THRESHOLD_BYTES, &pin::THRESHOLD.to_string());
    }
    options.optimizer.hash_join_single_partition_threshold_rows = 0;
    Ok(())
}

fn rule(
    name: &'static str,
    rewrite: impl Fn(Plan) -> Result<Plan> + Send + Sync + 'static,
) -> Rule {
    Arc::new(Step::new(name, move |plan, _| rewrite(plan)))
}

/// Compiles the snippets of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/ballista.md")]
mod manual {}
