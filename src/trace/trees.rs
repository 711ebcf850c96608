//! Trees as lines: the query, and the two sides of each Hep step.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::Labels;
use super::page::{Line, MOST_LINES, Outline, Page, Step};
use crate::hep::Rewrite;
use crate::{Error, Model, Tree};

/// Later steps are only counted.
const MOST_STEPS: usize = 200;
/// Each side of a step is cut off after this many operators.
const MOST_STEP_LINES: usize = 60;

impl Outline {
    /// The first `most` nodes from `root`. `visit` gives a node's line and its inputs.
    pub(crate) fn of<N, I: DoubleEndedIterator<Item = N>>(
        root: N,
        most: usize,
        mut visit: impl FnMut(N) -> (Line, I),
    ) -> Outline {
        let (mut lines, mut stack) = (Vec::new(), vec![(root, 0)]);
        while lines.len() < most
            && let Some((node, depth)) = stack.pop()
        {
            let (line, inputs) = visit(node);
            if !line.folded {
                stack.extend(inputs.rev().map(|input| (input, depth + 1)));
            }
            lines.push(Line { depth, ..line });
        }
        Outline { lines, cut: !stack.is_empty() }
    }
}

pub(super) fn outline<T>(tree: &Tree<T>, mut line: impl FnMut(&T) -> Line) -> Outline {
    Outline::of(tree, MOST_LINES, |tree| (line(tree.op()), tree.inputs().iter()))
}

impl Page {
    /// Keeps the first tree that the trace sees.
    pub(super) fn record_query<M: Model>(
        &mut self,
        model: &M,
        tree: &Tree<M::Op>,
        labels: &dyn Labels<M>,
    ) {
        if !self.query.lines.is_empty() {
            return;
        }
        let estimate = |op, inputs: &[Tree<(_, M::Estimate)>]| {
            let estimates: Vec<_> = inputs.iter().map(|input| &input.op().1).collect();
            Tree::new((op, model.estimate(op, &estimates)), inputs.iter().cloned())
        };
        let mut line = |op, rows| Line { rows, ..Line::new(self.texts.add(labels.operator(op))) };
        // The search estimates few logical operators, so a model may not expect them.
        self.query = match Error::catch(|| Ok(tree.fold(estimate))) {
            Ok(tree) => outline(&tree, |(op, estimate)| line(op, labels.rows(estimate))),
            Err(_) => Outline::of(tree, MOST_LINES, |at| (line(at.op(), None), at.inputs().iter())),
        };
    }

    pub(super) fn record_step<M: Model>(&mut self, step: &Rewrite<M::Op>, labels: &dyn Labels<M>) {
        if self.steps.len() == MOST_STEPS {
            self.steps_left_out += 1;
            return;
        }
        let mut side = |tree, other| {
            let unchanged = top(other);
            Outline::of(tree, MOST_STEP_LINES, |tree: &Tree<M::Op>| {
                let folded = !tree.inputs().is_empty() && unchanged.contains(&address(tree));
                let op = self.texts.add(labels.operator(tree.op()));
                (Line { folded, ..Line::new(op) }, tree.inputs().iter())
            })
        };
        let (before, after) = (side(&step.before, &step.after), side(&step.after, &step.before));
        self.steps.push(Step { rule: self.texts.add(step.rule.clone()), before, after });
    }
}

/// Hep gives equal subtrees one address.
fn address<T>(tree: &Tree<T>) -> *const T {
    tree.op()
}

/// The subtrees nearest to the root.
fn top<T>(tree: &Tree<T>) -> FxHashSet<*const T> {
    let (mut found, mut queue) = (FxHashSet::default(), VecDeque::from([tree]));
    while found.len() < 8 * MOST_STEP_LINES
        && let Some(tree) = queue.pop_front()
    {
        if found.insert(address(tree)) {
            queue.extend(tree.inputs());
        }
    }
    found
}
