//! The plug-in, tested through SQL.

mod answers;
mod plans;
mod random;
mod session;
mod slt;
mod support;
mod workloads;
