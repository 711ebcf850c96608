//! Plans in the memo, and the order that decides between them.

use smallvec::SmallVec;

use super::WinnerId;
use crate::cost::Cost;
use crate::model::Model;

/// The root of a plan for some goal. It never changes.
pub(crate) struct Winner<M: Model> {
    /// With the inputs.
    pub cost: Cost,
    pub rank: Rank,
    /// The operator's own cost, as the model gave it.
    pub own_cost: f64,
    pub op: M::Op,
    pub estimate: M::Estimate,
    pub provided: M::Props,
    pub inputs: SmallVec<WinnerId, 4>,
}

impl<M: Model> Winner<M> {
    /// Of a goal's plans, the one with the least score wins.
    #[inline]
    pub fn score(&self) -> (Cost, Rank) {
        (self.cost, self.rank)
    }
}

/// Breaks ties by structure, never by ID or by order of arrival.
///
/// A streamed alternative ranks by its place in the stream. That is known before it is costed, so
/// a tie that would lose can be pruned. Expressions come in no fixed order, so they rank by their
/// plan's depth and then its hash. Depth makes a free trip around a cycle lose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Rank {
    /// Zero for a streamed alternative.
    depth: u32,
    /// The place in the stream, or the hash.
    major: u64,
    /// Which of a streamed alternative's physical forms this is.
    minor: u32,
}

impl Rank {
    /// No plan ranks before this.
    pub const FIRST: Rank = Rank::streamed(0);
    /// Stands for a rank that depends on the plan, until there is one. None of those is lower.
    pub const OPEN: Rank = Rank { depth: 1, major: 0, minor: 0 };

    pub const fn streamed(place: u64) -> Rank {
        Rank { depth: 0, major: place, minor: 0 }
    }

    /// The rank of the `n`th of the forms that the alternative takes. It nests twice.
    #[inline]
    pub fn form(self, n: usize) -> Rank {
        if self.depth == 0 { Rank { minor: self.minor << 16 | n as u32, ..self } } else { self }
    }

    /// The final rank of a plan with these inputs, whose root has this hash.
    #[inline]
    pub fn close(self, root: impl FnOnce() -> u64, inputs: impl Iterator<Item = Rank>) -> Rank {
        if self.depth == 0 {
            return self;
        }
        inputs.fold(Rank { major: root(), ..self }, |rank, input| Rank {
            depth: rank.depth.max(input.depth + 1),
            major: super::hash((rank.major, input)),
            minor: 0,
        })
    }
}
