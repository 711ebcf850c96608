//! A query optimizer that uses every core.

mod config;
mod cost;
mod error;
pub mod hep;
mod memo;
mod model;
mod optimizer;
mod plan;
pub mod relational;
mod rule;
mod scheduler;
mod search;
mod sync;
pub mod trace;
mod tree;

pub use config::{Cancel, Config, Pruning, Threads};
pub use cost::Cost;
pub use error::Error;
pub use memo::Names;
pub use model::{Input, Kind, Model, Node, Operator, Properties, Ways};
pub use optimizer::Optimizer;
pub use plan::{Counts, Optimized, Plan, RuleProfile, Step, Stop};
pub use rule::{Call, Class, Handle, Key, Opening, Pattern, Prediction, Rule, Space};
pub use search::Splits;
pub use tree::Tree;

/// Compiles and runs the snippets of the manual.
#[cfg(doctest)]
#[doc = include_str!("../docs/algebra.md")]
#[doc = include_str!("../docs/rules.md")]
#[doc = include_str!("../docs/calcite.md")]
#[doc = include_str!("../docs/trace.md")]
mod manual {}
