//! A query optimizer that uses every core.

mod config;
mod cost;
mod error;
pub mod hep;
mod model;
mod plan;
pub mod relational;
mod rule;
mod tree;

pub use config::{Cancel, Config, Pruning, Threads};
pub use cost::Cost;
pub use error::Error;
pub use model::{Input, Kind, Model, Node, Operator, Properties, Ways};
pub use plan::{Counts, Optimized, Plan, RuleProfile, Step, Stop};
pub use rule::{Call, Class, Handle, Pattern, Rule};
pub use tree::Tree;
