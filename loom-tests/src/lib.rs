//! Model checks of the files that mocona ships, compiled against a `sync` that is built on loom.
//!
//! `scripts/weaken.py` breaks the shipped code once for each model, and shows that the model fails.

#![cfg(test)]

#[expect(dead_code, reason = "goals use only a part of it")]
#[path = "../../src/cost.rs"]
mod cost;
#[path = "../../src/memo/goal.rs"]
mod goal;
#[path = "../../src/memo/identity.rs"]
mod identity;
#[expect(dead_code, reason = "a simulation has no threads to check")]
#[path = "../../src/scheduler/mod.rs"]
mod scheduler;
#[path = "../../src/memo/slot.rs"]
mod slot;
#[path = "../../src/memo/table.rs"]
mod table;

mod models;
mod sync;
