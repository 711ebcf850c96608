//! Streams of alternatives over groups that are named by keys.

use std::ops::ControlFlow;

use crate::cost::Cost;
use crate::model::{Input, Model};
use crate::search::Splits;

/// Names a group within its [`Space`]. For longer names there is [`Names`](crate::Names).
pub type Key = u64;

/// What a [`Space`] can tell about a group without searching it.
#[derive(Clone, Copy, Debug)]
pub struct Prediction {
    /// No plan for the group costs less. The nearer to the truth, the less is searched.
    pub bound: Cost,
    /// A number of the space's choosing, such as rows, which the engine keeps with the group.
    pub size: f64,
}

/// All the ways to compute one operator with many inputs by operators with two, such as the
/// orders of a join. A [stream rule](crate::Rule::stream) opens it.
///
/// Rewrite rules would reach each such way many times over. A space names each partial result by
/// a key and lists its splits, once each. The engine checks a split's bound before it builds
/// anything, so most groups never exist. A split that passes becomes an expression, which goes
/// through the implementation rules whose patterns name only a root, and then [`Model::ways`].
pub trait Space<M: Model>: Send + Sync {
    /// The key of the whole result.
    fn root(&self) -> Key;

    /// Which input of the matched operator a key stands for, if any.
    fn input(&self, key: Key) -> Option<usize>;

    /// All the inputs that a group covers. Only a [trace](crate::trace) asks, to name the group.
    fn inputs(&self, _key: Key) -> Vec<usize> {
        Vec::new()
    }

    /// Streams one part of a group's splits into `splits`, in the same order every time.
    /// It must return as soon as [`Splits::offer`] tells it to.
    fn split(&self, key: Key, part: u32, splits: &mut Splits<'_, M>) -> ControlFlow<()>;

    /// In how many parts a group's splits come. Workers can stream them side by side.
    fn parts(&self, _key: Key) -> u32 {
        1
    }

    /// How much memory the space has taken during the search. It counts against the cap.
    fn bytes(&self) -> usize {
        0
    }

    /// A quick prediction for a group or an input. It may be asked for at every split.
    fn predict(&self, key: Key) -> Prediction;

    /// A higher bound than the predicted one, if the space can prove one with more time. It is
    /// asked for once, when the group is made.
    fn refine(&self, _key: Key) -> Option<Cost> {
        None
    }

    /// Whether the operator of some split can provide these properties. If not, a goal that
    /// requires them goes to the enforcers alone.
    fn may_provide(&self, _required: &M::Props) -> bool {
        true
    }

    /// The operator of a split that has passed its bound, over `left` and `right`.
    fn operator(&self, left: Key, right: Key) -> M::Op;

    /// The estimate of a group, given its predicted size and the inputs of one of its splits.
    /// It must be the same whichever split that is.
    fn estimate(&self, key: Key, size: f64, inputs: [&M::Estimate; 2]) -> M::Estimate;

    /// The facts of a group, should a rule ask for them.
    fn facts(&self, key: Key) -> M::Facts;
}

/// What a stream rule gets: an operator whose inputs are already optimized.
pub struct Opening<'a, M: Model> {
    /// The model.
    pub model: &'a M,
    /// The matched operator.
    pub op: &'a M::Op,
    /// The estimate of its result.
    pub estimate: &'a M::Estimate,
    /// Its inputs.
    pub inputs: &'a [Input<'a, M>],
    pub(crate) spaces: Vec<Box<dyn Space<M>>>,
    pub(crate) narrowed: bool,
}

impl<M: Model> Opening<'_, M> {
    /// Adds a space to search. They are searched in order, each under the limit of the best plan
    /// so far, so a small one that comes first gives a limit, and a plan to fall back on.
    pub fn add(&mut self, space: impl Space<M> + 'static) {
        self.spaces.push(Box::new(space));
    }

    /// States that the spaces leave out some alternatives, so that the result is not exact.
    pub fn narrow(&mut self) {
        self.narrowed = true;
    }
}
