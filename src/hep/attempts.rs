//! What each rule made of each binding, so that none is tried twice.

use smallvec::SmallVec;

use super::arena::{Arena, Id};
use super::graph::{Graph, Live, hash_ids};
use super::schedule::RuleId;
use crate::model::Model;
use crate::rule::Matched;

/// All that a rule can see of a binding without reading facts. Handles are opaque, so which
/// vertices lie below the matched operators is not part of it.
pub(super) struct Binding {
    rule: RuleId,
    /// For each matched operator: its number, how many inputs it has, and its position.
    operators: SmallVec<[u32; 3], 2>,
    hash: u64,
}

impl Binding {
    #[inline]
    pub fn new<M: Model>(rule: RuleId, bound: &[Matched<'_, M::Op>], graph: &Graph<M>) -> Self {
        let mut operators = SmallVec::new();
        for Matched { handle, inputs, position, .. } in bound {
            operators.push([graph.vertices[handle.0].op, inputs.len() as u32, *position as u32]);
        }
        let hash = hash_ids(operators.as_flattened().iter().copied().chain([rule]));
        Binding { rule, operators, hash }
    }

    fn hash(&self, root: Option<Id>) -> u64 {
        root.map_or(self.hash, |root| hash_ids([self.hash as u32, root]))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Outcome {
    /// The rule declined without reading facts, and would over any other inputs.
    Never,
    /// The rule turned the vertex `from` into `to`. They are the same if it did not apply.
    At { from: Id, to: Id },
}

impl Outcome {
    fn root(self) -> Option<Id> {
        match self {
            Outcome::Never => None,
            Outcome::At { from, .. } => Some(from),
        }
    }
}

pub(super) struct Attempts(Arena<(Binding, Outcome)>);

impl Attempts {
    pub fn new() -> Self {
        Attempts(Arena::new())
    }

    /// What the binding's rule turns `root` into, if that is known.
    #[inline]
    pub fn recall(&self, binding: &Binding, root: Id) -> Option<Id> {
        let find = |root| {
            self.0.find(binding.hash(root), |(known, outcome)| {
                outcome.root() == root
                    && known.rule == binding.rule
                    && known.operators == binding.operators
            })
        };
        match self.0[find(None).or_else(|| find(Some(root)))?].1 {
            Outcome::Never => Some(root),
            Outcome::At { to, .. } => Some(to),
        }
    }

    #[inline]
    pub fn record(&mut self, binding: Binding, outcome: Outcome) {
        self.0.insert(binding.hash(outcome.root()), (binding, outcome));
    }

    /// Forgets what refers to garbage.
    pub fn collect(&mut self, live: &Live, rules: usize) {
        self.0.retain(|_, (binding, outcome)| match *outcome {
            Outcome::Never => binding.operators.iter().all(|&[op, ..]| live.op(op)),
            Outcome::At { from, to } => live.vertex(from) && live.vertex(to),
        });
        // Live operators can meet in far more ways than there are live bindings.
        if self.0.len() > 2 * live.weight * rules {
            self.0.retain(|_, (_, outcome)| outcome.root().is_some());
        }
    }
}
