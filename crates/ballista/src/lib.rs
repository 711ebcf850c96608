//! The mocona query optimizer for a Ballista cluster.
//!
//! One call puts it in a [`scheduler`], which then chooses the order of joins, where aggregates go
//! and which rows move, all in one search. Another readies a [`client`]. Executors need nothing.

mod empty;
mod stages;

use std::sync::Arc;

use ballista_core::config::BALLISTA_ADAPTIVE_JOIN_ENABLED;
use ballista_core::utils::{default_config_producer, default_session_builder};
use ballista_scheduler::config::SchedulerConfig;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionConfig;
use mocona::relational::Cluster;
use mocona_datafusion::{Mocona, Options};

/// Puts mocona in a scheduler, with its default settings.
///
/// Call it after setting a session builder or a config producer of your own. It adds to both.
#[must_use]
pub fn scheduler(config: SchedulerConfig) -> SchedulerConfig {
    scheduler_with(config, plugin())
}

/// The plug-in with the costs of a network, to be changed further for [`scheduler_with`].
pub fn plugin() -> Mocona {
    Mocona::new().with_cluster(Cluster::of)
}

/// Like [`scheduler`], with a choice of costs, statistics and threads.
#[must_use]
pub fn scheduler_with(mut config: SchedulerConfig, mocona: Mocona) -> SchedulerConfig {
    let mocona = mocona.for_remote_execution(stages::FitForStages);
    let produce =
        config.override_config_producer.take().unwrap_or(Arc::new(default_config_producer));
    let build = config.override_session_builder.take().unwrap_or(Arc::new(default_session_builder));
    config
        .with_override_config_producer(Arc::new(move || {
            let mut session = produce();
            Options::register(session.options_mut());
            session
        }))
        .with_override_session_builder(Arc::new(move |session| {
            let state = build(keep_choices(session)?)?;
            let id = state.session_id().to_owned();
            Ok(mocona.install(SessionStateBuilder::from(state).with_session_id(id)).build())
        }))
}

/// Readies the session that `builder` will build for `SessionContext::remote_with_state`.
///
/// A client optimizes a query before it sends it. Without this, it would move filters and joins
/// in ways that can change the answer, and `SET mocona.…` would be unknown to it.
#[must_use]
pub fn client(builder: SessionStateBuilder) -> SessionStateBuilder {
    Mocona::install_client(builder)
}

/// Stops Ballista from choosing each join's algorithm, sides and exchanges anew between stages.
fn keep_choices(mut session: SessionConfig) -> datafusion::error::Result<SessionConfig> {
    let options = session.options_mut();
    if Options::of(options).enabled {
        options.set(BALLISTA_ADAPTIVE_JOIN_ENABLED, "false")?;
        options.optimizer.join_reordering = false;
        options.optimizer.prefer_hash_join = true;
    }
    Ok(session)
}

/// Compiles the snippets of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/ballista.md")]
mod manual {}
