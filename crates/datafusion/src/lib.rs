//! The mocona query optimizer as a DataFusion plug-in.
//!
//! One line on a session's builder lets mocona choose the order, the algorithm and the build side
//! of every join:
//!
//! ```
//! use datafusion::execution::SessionStateBuilder;
//! use datafusion::prelude::SessionContext;
//! use mocona_datafusion::WithMocona;
//!
//! # #[tokio::main]
//! # async fn main() -> datafusion::error::Result<()> {
//! let state = SessionStateBuilder::new_with_default_features().with_mocona().build();
//! let session = SessionContext::new_with_state(state);
//!
//! session.sql("CREATE TABLE pet (name TEXT, owner INT) AS VALUES ('Rex', 1), ('Tom', 2)").await?;
//! session.sql("CREATE TABLE owner (id INT, town TEXT) AS VALUES (1, 'Oslo')").await?;
//! let pets = session.sql("SELECT name, town FROM pet, owner WHERE pet.owner = owner.id").await?;
//! assert_eq!(pets.count().await?, 1);
//! # Ok(())
//! # }
//! ```
//!
//! [`Mocona`] is the same with a choice of cost model, statistics and threads, and [`Options`]
//! lists what `SET` can change.

mod actual;
pub mod catalog;
mod chain;
mod constants;
mod correlation;
mod deadlock;
mod direct;
mod explain;
mod export;
mod import;
mod options;
mod passes;
mod physical;
mod planner;
mod plugin;
mod prepared;
pub mod statistics;
mod step;
mod task;

pub use constants::ForgetExec;
pub use options::Options;
pub use plugin::{Mocona, WithMocona};
pub use prepared::Prepared;
pub use step::Step;

/// Compiles and runs the snippets of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/datafusion.md")]
mod manual {}
