//! One firing of a rule: what it matched, and what it builds.

use smallvec::SmallVec;

use crate::model::Model;

/// Stands for an input of a matched operator, or for a node that the rule has built.
///
/// In the search, two handles that differ may still stand for the same result: that depends on
/// which merges have been found. So handles cannot be compared.
#[derive(Clone, Copy, Debug)]
pub struct Handle(pub(crate) u32);

impl Handle {
    /// Set in the handles of nodes that a rule has built. A host's own numbers stay below it.
    const BUILT: u32 = 1 << 31;

    /// The node's index in [`Output::nodes`], unless the handle is one of the host's.
    #[inline]
    pub(crate) fn built(self) -> Option<usize> {
        (self.0 & Handle::BUILT != 0).then_some((self.0 & !Handle::BUILT) as usize)
    }
}

/// The inputs of one operator.
pub(crate) type Handles = SmallVec<Handle, 4>;

/// An operator and its inputs.
pub(crate) type Expression<'a, Op> = (&'a Op, &'a [Handle]);

/// One operator of a binding.
pub(crate) struct Matched<'a, Op> {
    /// The vertex or the group that the operator computes.
    pub handle: Handle,
    pub op: &'a Op,
    pub inputs: &'a [Handle],
    /// Which input of its parent this is. The matcher sets it.
    pub position: usize,
    /// Whether the expression leads back to all others of its group. Only the search reads it.
    pub reversible: bool,
}

/// What rules have built. A host clears it and uses it again.
pub(crate) struct Output<Op> {
    /// Each node comes after those that it reads.
    pub nodes: Vec<(Op, Handles)>,
    /// The results, each equivalent to the root of the binding.
    pub results: Vec<Handle>,
}

impl<Op> Default for Output<Op> {
    fn default() -> Self {
        Output { nodes: Vec::new(), results: Vec::new() }
    }
}

/// What a rule gets when its pattern has matched. A rule that emits nothing does not apply.
pub struct Call<'a, M: Model> {
    pub(super) model: &'a M,
    pub(super) bound: &'a [Matched<'a, M::Op>],
    pub(super) facts: &'a dyn Fn(Handle) -> &'a M::Facts,
    pub(super) expression: &'a dyn Fn(Handle) -> Option<Expression<'a, M::Op>>,
    pub(super) output: &'a mut Output<M::Op>,
}

impl<'a, M: Model> Call<'a, M> {
    /// The model.
    pub fn model(&self) -> &'a M {
        self.model
    }

    /// The pattern's `n`th operator; 0 is the root.
    pub fn op(&self, n: usize) -> &'a M::Op {
        self.bound[n].op
    }

    /// The inputs of the pattern's `n`th operator.
    pub fn inputs(&self, n: usize) -> &'a [Handle] {
        self.bound[n].inputs
    }

    /// The result of the pattern's `n`th operator.
    pub fn handle(&self, n: usize) -> Handle {
        self.bound[n].handle
    }

    /// Which input of its parent the pattern's `n`th operator is.
    pub fn position(&self, n: usize) -> usize {
        self.bound[n].position
    }

    /// The facts of a matched operator's result, or of one of its inputs.
    ///
    /// # Panics
    ///
    /// If the rule built the node itself.
    pub fn facts(&self, handle: Handle) -> &'a M::Facts {
        assert!(handle.built().is_none(), "a node that a rule has just built has no facts yet");
        (self.facts)(handle)
    }

    /// The operator and the inputs behind a handle, for a Hep rule that looks deeper than a
    /// pattern can. `None` in the search, where a handle has many, and for a node just built.
    pub fn expression(&self, handle: Handle) -> Option<(&'a M::Op, &'a [Handle])> {
        if handle.built().is_some() { None } else { (self.expression)(handle) }
    }

    /// Builds a node, for use as an input of another or with [`Call::emit_handle`].
    #[inline]
    pub fn node(&mut self, op: M::Op, inputs: impl IntoIterator<Item = Handle>) -> Handle {
        let handle = Handle(self.output.nodes.len() as u32 | Handle::BUILT);
        self.output.nodes.push((op, inputs.into_iter().collect()));
        handle
    }

    /// States that `op` over `inputs` is equivalent to the pattern's root.
    ///
    /// A rule may emit several results. The search keeps them all; Hep takes the first.
    #[inline]
    pub fn emit(&mut self, op: M::Op, inputs: impl IntoIterator<Item = Handle>) {
        let node = self.node(op, inputs);
        self.emit_handle(node);
    }

    /// States that an input, or a node already built, is equivalent to the pattern's root.
    #[inline]
    pub fn emit_handle(&mut self, handle: Handle) {
        self.output.results.push(handle);
    }
}
