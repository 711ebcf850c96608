//! The greedy pass: a [`Program`] of rules rewrites a tree, and every rewrite is kept.
//!
//! The tree becomes a graph of immutable vertices in which equal subtrees are one. A rewrite
//! makes a new vertex, and its ancestors are rebuilt once, when the walk returns to them. So a
//! vertex's number names a whole subtree: its facts never go stale, what a rule made of it stays
//! true, and a repeated state is a repeated number.
//!
//! `docs/hep.md` is the manual.

mod arena;
mod attempts;
mod graph;
mod guard;
mod program;
mod report;
mod run;
mod schedule;
mod walk;

pub use program::{MatchOrder, Program};
pub use report::{Counts, Loop, LoopKind, Rewrite, Rewritten};
