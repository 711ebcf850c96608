//! The plug-in, tested through SQL.

mod answers;
#[path = "../../../../tests/relational/checker.rs"]
mod checker;
mod faults;
mod plans;
mod random;
mod session;
mod slt;
mod support;
mod workloads;
