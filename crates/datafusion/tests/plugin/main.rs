//! The plug-in, tested through SQL.

mod answers;
mod faults;
mod plans;
mod random;
mod session;
mod slt;
mod support;
mod workloads;
