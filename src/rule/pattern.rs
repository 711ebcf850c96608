//! Patterns, and the one matcher that Hep and the search share.

use smallvec::SmallVec;

use super::call::{Expression, Handle, Matched};
use crate::model::{Kind, Model, Operator};

/// The shape that a rule looks for, over the kinds `K` of a model's operators.
///
/// The operators that a pattern names are numbered from 0, parents first and left to right;
/// [`Call::op`](super::Call::op) takes those numbers.
#[derive(Clone, Debug)]
pub struct Pattern<K> {
    kind: Option<K>,
    inputs: Inputs<K>,
}

#[derive(Clone, Debug)]
enum Inputs<K> {
    Any,
    Each(Vec<Pattern<K>>),
    OneOf(Box<Pattern<K>>),
}

/// A graph of operators that rules can match on: Hep's, or the memo.
pub(crate) trait Host<M: Model> {
    /// Visits the expressions that compute `handle`.
    fn expressions<'a>(&'a self, handle: Handle, visit: impl FnMut(Matched<'a, M::Op>));

    /// The facts of `handle`'s result.
    fn facts(&self, handle: Handle) -> &M::Facts;

    /// The operator and the inputs behind `handle`, in a host where it has only one expression.
    fn expression(&self, _handle: Handle) -> Option<Expression<'_, M::Op>> {
        None
    }
}

impl<K: Copy + Eq> Pattern<K> {
    /// Anything. As an input it is not looked into, and takes no number.
    pub fn any() -> Self {
        Pattern { kind: None, inputs: Inputs::Any }
    }

    /// An operator of this kind, with any inputs.
    pub fn op(kind: K) -> Self {
        Pattern { kind: Some(kind), inputs: Inputs::Any }
    }

    /// An operator of this kind with exactly these inputs.
    pub fn over(kind: K, inputs: impl IntoIterator<Item = Pattern<K>>) -> Self {
        Pattern { kind: Some(kind), inputs: Inputs::Each(inputs.into_iter().collect()) }
    }

    /// An operator of this kind with any number of inputs. It matches once for each of them that
    /// matches `input`.
    pub fn over_some(kind: K, input: Pattern<K>) -> Self {
        Pattern { kind: Some(kind), inputs: Inputs::OneOf(Box::new(input)) }
    }

    /// The kind at the root, unless any will do.
    pub(crate) fn root(&self) -> Option<K> {
        self.kind
    }

    /// How many levels of operators the pattern looks at.
    pub(crate) fn depth(&self) -> usize {
        1 + self.operands().map(Pattern::depth).max().unwrap_or(0)
    }

    /// The kinds that the pattern names below its root.
    pub(crate) fn nested_kinds(&self) -> Vec<K> {
        let below = |operand: &Self| operand.kind.into_iter().chain(operand.nested_kinds());
        self.operands().flat_map(below).collect()
    }

    /// The inputs that name an operator.
    fn operands(&self) -> impl Iterator<Item = &Self> {
        let inputs = match &self.inputs {
            Inputs::Any => &[],
            Inputs::Each(inputs) => inputs.as_slice(),
            Inputs::OneOf(input) => std::slice::from_ref(&**input),
        };
        inputs.iter().filter(|input| input.kind.is_some())
    }

    /// Calls `found` with each binding of the pattern whose root is `root`.
    pub(crate) fn bind<'a, M, H>(
        &self,
        host: &'a H,
        root: Matched<'a, M::Op>,
        found: impl FnMut(&[Matched<'a, M::Op>]),
    ) where
        M: Model<Op: Operator<Kind = K>>,
        H: Host<M>,
    {
        Matcher::<M, H, _> { host, bound: SmallVec::new(), found }.operator(self, root, None);
    }
}

/// The inputs that still have to match, as a list on the call stack.
struct Pending<'p, K> {
    patterns: &'p [Pattern<K>],
    handles: &'p [Handle],
    /// The position of `handles[0]` among its operator's inputs.
    position: usize,
    outer: Option<&'p Pending<'p, K>>,
}

/// Backtracks over a pattern. It recurses as deep as the pattern goes, not the graph.
struct Matcher<'a, M: Model, H, F> {
    host: &'a H,
    bound: SmallVec<Matched<'a, M::Op>, 4>,
    found: F,
}

impl<'a, M: Model, H: Host<M>, F: FnMut(&[Matched<'a, M::Op>])> Matcher<'a, M, H, F> {
    fn operator(
        &mut self,
        pattern: &Pattern<Kind<M>>,
        matched: Matched<'a, M::Op>,
        outer: Option<&Pending<'_, Kind<M>>>,
    ) {
        if pattern.kind.is_some_and(|kind| kind != matched.op.kind()) {
            return;
        }
        let handles = matched.inputs;
        self.bound.push(matched);
        match &pattern.inputs {
            Inputs::Any => self.inputs(outer),
            Inputs::Each(patterns) if patterns.len() != handles.len() => {}
            Inputs::Each(patterns) => {
                self.inputs(Some(&Pending { patterns, handles, position: 0, outer }));
            }
            Inputs::OneOf(pattern) => {
                let patterns = std::slice::from_ref(&**pattern);
                for (position, handles) in handles.chunks(1).enumerate() {
                    self.inputs(Some(&Pending { patterns, handles, position, outer }));
                }
            }
        }
        self.bound.pop();
    }

    fn inputs(&mut self, pending: Option<&Pending<'_, Kind<M>>>) {
        let Some(pending) = pending else { return (self.found)(&self.bound) };
        let Some(next) = pending.patterns.iter().position(|input| input.kind.is_some()) else {
            return self.inputs(pending.outer);
        };
        let position = pending.position + next;
        let rest = Pending {
            patterns: &pending.patterns[next + 1..],
            handles: &pending.handles[next + 1..],
            position: position + 1,
            outer: pending.outer,
        };
        self.host.expressions(pending.handles[next], |matched| {
            self.operator(&pending.patterns[next], Matched { position, ..matched }, Some(&rest));
        });
    }
}
