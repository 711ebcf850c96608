//! What a search returns.

use std::fmt;
use std::time::Duration;

use crate::model::Model;
use crate::tree::Tree;

/// A physical plan.
pub type Plan<M> = Tree<Step<M>>;

/// One operator of a plan.
pub struct Step<M: Model> {
    /// The physical operator.
    pub op: M::Op,
    /// The estimate of its result.
    pub estimate: M::Estimate,
    /// The properties that it provides.
    pub provided: M::Props,
    /// Its cost, with that of its inputs.
    pub cost: f64,
}

impl<M: Model> Clone for Step<M> {
    fn clone(&self) -> Self {
        let Step { op, estimate, provided, cost } = self;
        Step { op: op.clone(), estimate: estimate.clone(), provided: provided.clone(), cost: *cost }
    }
}

impl<M: Model> PartialEq for Step<M> {
    fn eq(&self, other: &Self) -> bool {
        self.op == other.op && self.provided == other.provided && self.cost == other.cost
    }
}

impl<M: Model> fmt::Debug for Step<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.op)?;
        if self.provided != M::Props::default() {
            write!(f, " provides={:?}", self.provided)?;
        }
        write!(f, " cost={}", self.cost)
    }
}

/// The result of a search.
pub struct Optimized<M: Model> {
    /// The cheapest plan found.
    pub plan: Plan<M>,
    /// The plan's cost.
    pub cost: f64,
    /// Whether the rules lead to no cheaper plan: the search finished, its pruning was safe, and
    /// no stream narrowed its space.
    pub exact: bool,
    /// Why the search stopped.
    pub stop: Stop,
    /// How much work it did.
    pub counts: Counts,
    /// The work of each rule, if [`Config::profile`](crate::Config::profile) asked for it.
    pub rules: Vec<RuleProfile>,
}

impl<M: Model> fmt::Debug for Optimized<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}, {:?}\n{:?}", self.stop, self.counts, self.plan)
    }
}

/// Why a search stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Nothing was left to try.
    Finished,
    /// The deadline passed.
    Deadline,
    /// The memory cap was reached.
    MemoryCap,
    /// It was cancelled.
    Cancelled,
}

/// The work that a search did. With several threads, it varies a little from run to run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Groups in the memo at the end, not counting those merged into others.
    pub groups: u64,
    /// Groups that were merged into others.
    pub merges: u64,
    /// Physical alternatives whose inputs were requested or costed.
    pub alternatives: u64,
    /// Alternatives, logical or physical, that a bound ruled out.
    pub pruned: u64,
    /// Tasks that ran, inline or from a queue.
    pub tasks: u64,
    /// Firings of transformation and substitution rules.
    pub transformations: u64,
    /// Expressions that logical pruning left unexplored.
    pub unexplored: u64,
    /// Times that tasks were found waiting on each other in a cycle.
    pub cycles: u64,
    /// Threads that took part.
    pub threads: u64,
}

/// The work of one rule.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RuleProfile {
    /// The rule's name.
    pub name: String,
    /// How often it was called.
    pub calls: u64,
    /// How many results it gave.
    pub results: u64,
    /// The time spent in it, summed over threads.
    pub time: Duration,
}
