//! The settings that `SET mocona.…` changes.

use std::sync::LazyLock;

use datafusion::common::extensions_options;
use datafusion::config::{ConfigExtension, ConfigOptions};

extensions_options! {
    /// mocona's settings in a session, each under the prefix `mocona.`.
    pub struct Options {
        /// Whether mocona plans the session's queries. If not, DataFusion does, as it would alone.
        pub enabled: bool, default = true
        /// Whether joins may leave their written order.
        pub reorder_joins: bool, default = true
        /// Whether to search for the cheapest plan however long it takes.
        pub exact: bool, default = false
        /// How many threads a search may use. Zero stands for the default.
        pub threads: Option<usize>, default = None
        /// The milliseconds after which a search settles for the best plan so far.
        pub deadline_ms: Option<u64>, default = None
    }
}

impl ConfigExtension for Options {
    const PREFIX: &'static str = "mocona";
}

impl Options {
    /// The settings among a session's options.
    pub(crate) fn of(options: &ConfigOptions) -> &Options {
        static DEFAULTS: LazyLock<Options> = LazyLock::new(Options::default);
        options.extensions.get().unwrap_or(&DEFAULTS)
    }

    /// Leaves the rest of a statement's planning to DataFusion.
    pub(crate) fn switch_off(options: &mut ConfigOptions) {
        let mut ours = Options::of(options).clone();
        ours.enabled = false;
        options.extensions.insert(ours);
    }
}
