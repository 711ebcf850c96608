//! A query optimizer that uses every core, and returns the same plan at every thread count.
//!
//! A query goes through [`hep`], which rewrites it greedily, and then through a Cascades search.
//! With the built-in [`relational`] model, that is one call:
//!
//! ```
//! use mocona::Config;
//! use mocona::relational::{Comparison, Planner, Query, Table, explain};
//!
//! let sales = Table::new("sales", 1e8).column("customer", 1e6).column("store", 500.0);
//! let customers = Table::new("customers", 1e6).key("id");
//! let stores = Table::new("stores", 500.0).key("id").column("city", 100.0);
//! let query = Query::scan("sale", sales)
//!     .join("customer", customers, [("sale.customer", "customer.id")])
//!     .join("store", stores, [("sale.store", "store.id")])
//!     .filter("store.city", Comparison::Eq, "Lima")
//!     .build()?;
//!
//! let best = Planner::default().plan(&query, &Config::with_threads(4))?;
//! assert!(best.exact);
//! println!("{}", explain(&best.plan));
//! # Ok::<(), mocona::Error>(())
//! ```
//!
//! For an algebra of your own, implement [`Model`], write [`Rule`]s, and give both to an
//! [`Optimizer`]. [`trace`] shows why a plan won.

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
#[doc = include_str!("../docs/hep.md")]
#[doc = include_str!("../docs/relational.md")]
#[doc = include_str!("../docs/cluster.md")]
#[doc = include_str!("../docs/rules.md")]
#[doc = include_str!("../docs/calcite.md")]
#[doc = include_str!("../docs/trace.md")]
mod manual {}
