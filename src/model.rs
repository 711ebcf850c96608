//! What a user implements: operators, properties, estimates and cost.

use std::fmt::Debug;
use std::hash::Hash;

use smallvec::SmallVec;

use crate::cost::Cost;

/// An algebra, with what the optimizer has to know about it.
///
/// Every method must be a pure function of its arguments: the engine calls them on any thread,
/// in any order, and as often as it needs to.
pub trait Model: Sized + Send + Sync + 'static {
    /// The logical and the physical operators.
    type Op: Operator;
    /// What holds for a result however it is computed, such as its columns. Rules read facts.
    type Facts: Send + Sync;
    /// What is guessed about a result, such as its rows. Costs read estimates.
    ///
    /// Equivalent expressions may have different estimates. A group takes the estimate of its
    /// cheapest plan, and nothing is costed from it before that plan is known.
    type Estimate: Clone + Send + Sync;
    /// The physical properties that a plan provides and a parent may require, such as an order.
    type Props: Properties;

    /// The facts of `op`'s result, given those of its inputs.
    fn facts(&self, op: &Self::Op, inputs: &[&Self::Facts]) -> Self::Facts;

    /// The estimate of `op`'s result, given those of its inputs.
    fn estimate(&self, op: &Self::Op, inputs: &[&Self::Estimate]) -> Self::Estimate;

    /// Lists the ways in which a physical operator can run. The engine drops those that do not
    /// provide `node.required`.
    ///
    /// Requiring something must never make an operator cheaper: the search takes the cost of a
    /// group's cheapest plan as a bound for all its other plans.
    fn ways(&self, node: &Node<'_, Self>, ways: &mut Ways<Self>);
}

/// An operator with its arguments, but without its inputs.
///
/// The hash breaks ties between plans, so it must not depend on an address or a random seed.
pub trait Operator: Clone + Eq + Hash + Debug + Send + Sync {
    /// What patterns match on: a fieldless enum, or `&'static str`.
    type Kind: Copy + Eq + Hash + Debug + Send + Sync;

    /// The kind of this operator.
    fn kind(&self) -> Self::Kind;

    /// Whether the operator can be part of a plan as it is. One that cannot needs an
    /// [implementation rule](crate::Rule::implementation).
    fn is_physical(&self) -> bool;
}

/// The kind of a model's operators.
pub type Kind<M> = <<M as Model>::Op as Operator>::Kind;

/// Physical properties, in a partial order. The default value is the weakest: it requires nothing.
pub trait Properties: Clone + Default + Eq + Hash + Debug + Send + Sync {
    /// Whether a plan that provides `self` will do where `required` is asked for.
    fn satisfies(&self, required: &Self) -> bool;
}

/// For a model without physical properties.
impl Properties for () {
    fn satisfies(&self, (): &()) -> bool {
        true
    }
}

/// For a property with unrelated values, such as a storage layout. `None` stands for any.
impl<T: Clone + Eq + Hash + Debug + Send + Sync> Properties for Option<T> {
    fn satisfies(&self, required: &Self) -> bool {
        required.is_none() || self == required
    }
}

/// An operator in its place in a plan. All its estimates are final.
pub struct Node<'a, M: Model> {
    /// The operator.
    pub op: &'a M::Op,
    /// The estimate of its result.
    pub estimate: &'a M::Estimate,
    /// What its parent requires of it.
    pub required: &'a M::Props,
    /// What is known about each input.
    pub inputs: &'a [Input<'a, M>],
}

/// An input of a [`Node`], as its cheapest plan has it.
pub struct Input<'a, M: Model> {
    /// The estimate of the input's result.
    pub estimate: &'a M::Estimate,
    /// What the input offers at no extra cost. An operator derives properties upward from this.
    pub provided: &'a M::Props,
    /// The cost of the input's cheapest plan.
    pub cost: Cost,
}

impl<'a, M: Model> Node<'a, M> {
    /// The properties to require of an input, and to provide, for an operator that keeps that
    /// input's properties: what the input offers anyway if that will do, or else what is required.
    pub fn pass_through(&self, input: usize) -> &'a M::Props {
        let offered = self.inputs[input].provided;
        if offered.satisfies(self.required) { offered } else { self.required }
    }
}

/// Collects the ways in which one operator can run; see [`Model::ways`].
pub struct Ways<M: Model>(pub(crate) Vec<Way<M>>);

pub(crate) struct Way<M: Model> {
    pub cost: f64,
    pub provided: M::Props,
    pub inputs: SmallVec<M::Props, 2>,
}

impl<M: Model> Ways<M> {
    /// Adds a way that costs `cost`, not counting the inputs, and provides `provided` as long as
    /// each input has the properties in `inputs`. Nothing is required of inputs past its end.
    ///
    /// A negative or NaN cost ends the search with an error.
    #[inline]
    pub fn add(
        &mut self,
        cost: f64,
        provided: M::Props,
        inputs: impl IntoIterator<Item = M::Props>,
    ) {
        let inputs = inputs.into_iter().collect();
        self.0.push(Way { cost, provided, inputs });
    }
}
