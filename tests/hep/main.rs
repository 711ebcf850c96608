//! The Hep planner, through its public interface.

mod loops;
mod orders;
mod programs;
mod random;
mod scale;
mod terms;
