//! Long chains of one associative operator.
//!
//! DataFusion's passes take time quadratic in the depth of a tree. A balanced tree has the same
//! operands in the same order.

/// Chains of up to this length stay as they were written.
pub(crate) const SHORT: usize = 64;

/// Joins `operands` from the left if they are few, and else as a balanced tree.
pub(crate) fn fold<T>(mut operands: Vec<T>, join: impl Fn(T, T) -> T) -> Option<T> {
    let most = if operands.len() > SHORT { 1 } else { SHORT };
    while operands.len() > most {
        let mut rest = operands.into_iter();
        let pairs = std::iter::from_fn(|| rest.by_ref().take(2).reduce(&join));
        operands = pairs.collect();
    }
    operands.into_iter().reduce(join)
}
