//! The settings that `SET mocona.…` changes.

use std::any::Any;
use std::fmt::Display;
use std::sync::LazyLock;

use datafusion::common::{Result, config_namespace};
use datafusion::config::{
    ConfigEntry, ConfigExtension, ConfigField, ConfigOptions, ExtensionOptions, Visit,
};

config_namespace! {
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
        /// How many workers run a plan side by side. Zero stands for the default, which is one for
        /// each of DataFusion's `target_partitions`.
        pub workers: Option<usize>, default = None
        /// The milliseconds after which a search settles for the best plan so far.
        pub deadline_ms: Option<u64>, default = None
    }
}

impl ConfigExtension for Options {
    const PREFIX: &'static str = "mocona";
}

/// Written out, since DataFusion's macro lists settings without their prefix. They could then
/// neither be shown nor be sent to a scheduler.
impl ExtensionOptions for Options {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn cloned(&self) -> Box<dyn ExtensionOptions> {
        Box::new(self.clone())
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        ConfigField::set(self, key, value)
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        let mut entries = Entries(Vec::new());
        self.visit(&mut entries, Options::PREFIX, "");
        entries.0
    }
}

struct Entries(Vec<ConfigEntry>);

impl Visit for Entries {
    fn some<V: Display>(&mut self, key: &str, value: V, description: &'static str) {
        self.0.push(ConfigEntry { key: key.into(), value: Some(value.to_string()), description });
    }

    fn none(&mut self, key: &str, description: &'static str) {
        self.0.push(ConfigEntry { key: key.into(), value: None, description });
    }
}

impl Options {
    /// The settings among a session's options.
    pub fn of(options: &ConfigOptions) -> &Options {
        static DEFAULTS: LazyLock<Options> = LazyLock::new(Options::default);
        options.extensions.get().unwrap_or(&DEFAULTS)
    }

    /// Adds the settings to a session's options, unless they are there.
    pub fn register(options: &mut ConfigOptions) {
        options.extensions.insert(Options::of(options).clone());
    }

    /// Leaves the rest of a statement's planning to DataFusion.
    pub(crate) fn switch_off(options: &mut ConfigOptions) {
        let mut ours = Options::of(options).clone();
        ours.enabled = false;
        options.extensions.insert(ours);
    }
}
