//! The trees that go into the optimizer and come out of it.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// An immutable tree whose subtrees may be shared. Cloning it is cheap.
///
/// Nothing here recurses, so a tree of any depth can be compared, printed and dropped.
pub struct Tree<T>(Arc<Branch<T>>);

struct Branch<T> {
    op: T,
    inputs: SmallVec<Tree<T>, 2>,
}

impl<T> Tree<T> {
    /// An operator over its inputs.
    pub fn new(op: T, inputs: impl IntoIterator<Item = Tree<T>>) -> Self {
        let inputs = inputs.into_iter().collect();
        Tree(Arc::new(Branch { op, inputs }))
    }

    /// An operator without inputs.
    pub fn leaf(op: T) -> Self {
        Tree::new(op, [])
    }

    /// The operator at the root.
    pub fn op(&self) -> &T {
        &self.0.op
    }

    /// The root's inputs.
    pub fn inputs(&self) -> &[Tree<T>] {
        &self.0.inputs
    }

    /// Every subtree, parents first and left to right. A shared one comes once for each use.
    pub fn walk(&self) -> impl Iterator<Item = &Tree<T>> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            let tree = stack.pop()?;
            stack.extend(tree.inputs().iter().rev());
            Some(tree)
        })
    }

    /// Computes a value for each node from the values of its inputs, and returns the root's.
    /// A shared subtree is computed once.
    pub fn fold<'t, V: Clone>(&'t self, mut visit: impl FnMut(&'t T, &[V]) -> V) -> V {
        let Ok(value) = self.try_fold(|op, inputs| Ok::<V, Infallible>(visit(op, inputs)));
        value
    }

    /// Like [`Tree::fold`], but ends at the first error.
    pub(crate) fn try_fold<'t, V: Clone, E>(
        &'t self,
        mut visit: impl FnMut(&'t T, &[V]) -> Result<V, E>,
    ) -> Result<V, E> {
        let mut shared: FxHashMap<*const Branch<T>, V> = FxHashMap::default();
        let mut values: Vec<V> = Vec::with_capacity(16);
        let mut stack = Vec::with_capacity(16);
        stack.push((self, 0));
        while let Some((tree, next)) = stack.pop() {
            if let Some(input) = tree.inputs().get(next) {
                stack.push((tree, next + 1));
                match shared.get(&Arc::as_ptr(&input.0)) {
                    Some(value) => values.push(value.clone()),
                    None => stack.push((input, 0)),
                }
                continue;
            }
            let first = values.len() - tree.inputs().len();
            let value = visit(tree.op(), &values[first..])?;
            if Arc::strong_count(&tree.0) > 1 {
                shared.insert(Arc::as_ptr(&tree.0), value.clone());
            }
            values.truncate(first);
            values.push(value);
        }
        Ok(values.swap_remove(0))
    }

    /// Writes one line a node, with `label` for the text.
    fn draw(
        &self,
        f: &mut fmt::Formatter<'_>,
        label: impl Fn(&T, &mut fmt::Formatter<'_>) -> fmt::Result,
    ) -> fmt::Result {
        /// Deeper lines give their depth as a number, which keeps the text linear in the tree.
        const DEEPEST_INDENT: usize = 64;

        // For each ancestor of the current node, whether it has a sibling still to come.
        let mut open: Vec<bool> = Vec::new();
        let mut stack = vec![(self, 0, false)];
        while let Some((tree, depth, more)) = stack.pop() {
            open.truncate(depth);
            if depth > DEEPEST_INDENT {
                write!(f, "[depth {depth}] ")?;
            } else if depth > 0 {
                for &open in &open[1..] {
                    f.write_str(if open { "│  " } else { "   " })?;
                }
                f.write_str(if more { "├─ " } else { "└─ " })?;
            }
            open.push(more);
            label(tree.op(), f)?;
            f.write_str("\n")?;
            let last_first = tree.inputs().iter().rev().enumerate();
            stack.extend(last_first.map(|(i, input)| (input, depth + 1, i > 0)));
        }
        Ok(())
    }
}

impl<T> Clone for Tree<T> {
    fn clone(&self) -> Self {
        Tree(Arc::clone(&self.0))
    }
}

impl<T> Drop for Branch<T> {
    fn drop(&mut self) {
        let mut orphans = std::mem::take(&mut self.inputs);
        while let Some(tree) = orphans.pop() {
            if let Some(mut branch) = Arc::into_inner(tree.0) {
                orphans.append(&mut branch.inputs);
            }
        }
    }
}

impl<T: PartialEq> PartialEq for Tree<T> {
    fn eq(&self, other: &Self) -> bool {
        let mut seen = FxHashSet::default();
        let mut stack = vec![(self, other)];
        while let Some((a, b)) = stack.pop() {
            if !seen.insert((Arc::as_ptr(&a.0), Arc::as_ptr(&b.0))) {
                continue;
            }
            if a.op() != b.op() || a.inputs().len() != b.inputs().len() {
                return false;
            }
            stack.extend(a.inputs().iter().zip(b.inputs()));
        }
        true
    }
}

impl<T: Eq> Eq for Tree<T> {}

impl<T: fmt::Display> fmt::Display for Tree<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.draw(f, |op, f| write!(f, "{op}"))
    }
}

impl<T: fmt::Debug> fmt::Debug for Tree<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.draw(f, |op, f| write!(f, "{op:?}"))
    }
}
