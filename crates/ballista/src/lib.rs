//! The mocona query optimizer for a Ballista cluster.
//!
//! One call puts it in a [`scheduler`], which then chooses the order of joins, where aggregates go
//! and which rows move, all in one search. Another readies a [`client`]. Executors need nothing.

mod nameless;
mod pin;
mod shared;
mod sized;
mod stages;
mod unions;

use std::sync::Arc;

use ballista_core::config::{
    BALLISTA_ADAPTIVE_PLANNER_ENABLED, BALLISTA_BROADCAST_JOIN_THRESHOLD_BYTES,
    BALLISTA_NOT_IN_SUBQUERY_REWRITE, BALLISTA_SEMI_JOIN_PUSHDOWN, BALLISTA_SEMI_JOIN_REDUCTION,
    ExecutionMode,
};
use ballista_core::extension::SessionConfigExt;
use ballista_core::utils::{default_config_producer, default_session_builder};
use ballista_scheduler::config::SchedulerConfig;
use datafusion::common::Result;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion_proto::physical_plan::PhysicalExtensionCodec;
use mocona::relational::Cluster;
use mocona_datafusion::{Mocona, Options, Step};

/// The switches of Ballista's own rules that move and add joins.
const JOIN_RULES: [&str; 3] =
    [BALLISTA_NOT_IN_SUBQUERY_REWRITE, BALLISTA_SEMI_JOIN_PUSHDOWN, BALLISTA_SEMI_JOIN_REDUCTION];

/// Puts mocona in a scheduler, with its default settings.
///
/// Call it after setting a session builder or a config producer of your own. It adds to both.
#[must_use]
pub fn scheduler(config: SchedulerConfig) -> SchedulerConfig {
    scheduler_with(config, plugin())
}

/// The plug-in with the costs of a network, to be changed further for [`scheduler_with`].
pub fn plugin() -> Mocona {
    Mocona::new().with_cluster(cluster)
}

/// What moving rows costs among so many tasks. The tasks of an executor, of which there are taken
/// to be eight, share one copy of a broadcast.
pub fn cluster(tasks: usize) -> Cluster {
    let apart = Cluster::of(tasks);
    Cluster { copy: apart.copy / 8.0, ..apart }
}

/// Like [`scheduler`], with a choice of costs, statistics and threads.
#[must_use]
pub fn scheduler_with(mut config: SchedulerConfig, mocona: Mocona) -> SchedulerConfig {
    let mocona = mocona.for_remote_execution();
    let produce =
        config.override_config_producer.take().unwrap_or(Arc::new(default_config_producer));
    let build = config.override_session_builder.take().unwrap_or(Arc::new(default_session_builder));
    let codec = config.override_physical_codec.clone();
    config
        .with_override_config_producer(Arc::new(move || {
            let mut session = produce();
            Options::register(session.options_mut());
            session
        }))
        .with_override_session_builder(Arc::new(move |session| {
            let state = build(session)?;
            let is_enabled = Options::of(state.config_options()).enabled;
            if is_enabled {
                Ok(mocona.install(keeping_choices(state, codec.clone())?).build())
            } else {
                Ok(state)
            }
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
fn keeping_choices(
    mut state: SessionState,
    codec: Option<Arc<dyn PhysicalExtensionCodec>>,
) -> Result<SessionStateBuilder> {
    let codec = codec.unwrap_or_else(|| state.config().ballista_physical_extension_codec());
    let settings = state.config().ballista_config();
    // A pipelined stage streams to one reader.
    let shares =
        settings.reuse_exchange_enabled() && settings.execution_mode()? == ExecutionMode::Staged;
    let may_broadcast = settings.broadcast_join_threshold_bytes() > 0;
    let options = state.config_mut().options_mut();
    // The adaptive planner would choose anew after each stage.
    for switch in JOIN_RULES.into_iter().chain([BALLISTA_ADAPTIVE_PLANNER_ENABLED]) {
        options.set(switch, "false")?;
    }
    options.optimizer.prefer_hash_join = true;
    if may_broadcast {
        options.set(BALLISTA_BROADCAST_JOIN_THRESHOLD_BYTES, &pin::THRESHOLD.to_string())?;
    }

    // This one makes semi joins of some inner joins, whose left input cannot then be broadcast.
    let mut logical = state.optimizers().to_vec();
    logical.retain(|rule| rule.name() != "eliminate_join");
    let mut physical = state.physical_optimizers().to_vec();
    physical.insert(0, Arc::new(Step::new("mocona_fit_for_stages", stages::fit_for_stages)));
    physical.push(Arc::new(Step::new("mocona_aggregate_branches", |plan, _| {
        unions::aggregate_branches(plan)
    })));
    physical.push(Arc::new(Step::new("mocona_pin_joins", |plan, _| pin::pin(plan))));
    // Without broadcasts, the planner would make other joins than those that pass readers on.
    if shares && may_broadcast {
        let share = move |plan, _: &_| shared::share_exchanges(plan, &*codec);
        physical.push(Arc::new(Step::new("mocona_share_exchanges", share)));
    }
    let id = state.session_id().to_owned();
    let builder = SessionStateBuilder::from(state).with_session_id(id);
    Ok(builder.with_optimizer_rules(logical).with_physical_optimizer_rules(physical))
}

/// Compiles the snippets of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/ballista.md")]
mod manual {}
