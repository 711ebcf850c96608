//! Joins of two inputs.

use smallvec::SmallVec;

use super::{ColumnId, ColumnSet, Comparison, Scalar};

/// A join of a left and a right input. Two rows match if all keys and all residuals hold.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Join {
    /// What becomes of rows with and without a match.
    pub kind: JoinKind,
    /// The equalities that a hash or a merge can test.
    pub keys: SmallVec<JoinKey, 2>,
    /// The other conjuncts of the condition. A host may put them all here: Hep finds the keys.
    pub residual: Vec<Scalar>,
    /// Whether no other join may move into or out of its inputs, as when its condition can fail
    /// on rows that they remove.
    pub is_fixed: bool,
}

/// What a [`Join`] puts out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum JoinKind {
    /// Each pair of matching rows. Without a condition, it is a cross product.
    Inner,
    /// Those, and each left row without a match, padded with NULLs.
    Left,
    /// Those, and each right row without a match, padded with NULLs.
    Right,
    /// Those, and each row of either side without a match, padded with NULLs.
    Full,
    /// Each left row that has a match.
    Semi,
    /// Each left row that has no match.
    Anti,
    /// `NOT IN`: like `Anti`, but a key that is NULL on either side counts as equal. Its keys and
    /// residuals mean different things, so rules leave both as they are.
    NullAwareAnti,
    /// Each left row, with a new column that is true if it has a match, and false otherwise.
    Mark(ColumnId),
}

/// An equality between an expression over a join's left input and one over its right.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct JoinKey {
    /// The left input's side.
    pub left: Scalar,
    /// The right input's side.
    pub right: Scalar,
    /// Whether NULL equals NULL.
    pub null_safe: bool,
}

/// One input of a join.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// The first input.
    Left,
    /// The second input.
    Right,
}

impl JoinKind {
    /// Whether the right input's columns are part of the result.
    pub fn keeps_right(self) -> bool {
        matches!(self, JoinKind::Inner | JoinKind::Left | JoinKind::Right | JoinKind::Full)
    }

    /// Whether the left input's columns are NULL in rows without a match.
    pub fn pads_left(self) -> bool {
        matches!(self, JoinKind::Right | JoinKind::Full)
    }

    /// Whether the right input's columns are NULL in rows without a match.
    pub fn pads_right(self) -> bool {
        matches!(self, JoinKind::Left | JoinKind::Full)
    }

    /// The new column of a mark join.
    pub(super) fn mark(self) -> Option<ColumnId> {
        if let JoinKind::Mark(column) = self { Some(column) } else { None }
    }
}

impl JoinKey {
    /// `left = right`.
    #[inline]
    pub fn columns(left: ColumnId, right: ColumnId) -> Self {
        JoinKey { left: Scalar::Column(left), right: Scalar::Column(right), null_safe: false }
    }

    /// The equality as a predicate.
    pub fn to_scalar(&self) -> Scalar {
        let comparison = if self.null_safe { Comparison::NotDistinct } else { Comparison::Eq };
        self.left.clone().compare(comparison, self.right.clone())
    }
}

impl Join {
    /// A join without a condition.
    #[inline]
    pub fn new(kind: JoinKind) -> Self {
        Join { kind, keys: SmallVec::new(), residual: Vec::new(), is_fixed: false }
    }

    /// Adds a conjunct to the condition: as a key if it equates an expression over the columns in
    /// `left` with one over other columns, and otherwise as a residual.
    pub fn add(&mut self, conjunct: &Scalar, left: &ColumnSet) {
        self.add_with(conjunct, |column| left.contains(column));
    }

    /// Like [`Join::add`], with a test for the columns of the left input.
    pub(super) fn add_with(&mut self, conjunct: &Scalar, is_left: impl Fn(ColumnId) -> bool) {
        let side = |operand: &Scalar| {
            let left = operand.reads_only(&is_left);
            let right = operand.reads_only(&|column| !is_left(column));
            (left != right && !operand.is_volatile()).then_some(left)
        };
        if let Scalar::Compare(test @ (Comparison::Eq | Comparison::NotDistinct), pair) = conjunct
            && let [a, b] = &**pair
            && let Some(a_is_left) = side(a)
            && side(b) == Some(!a_is_left)
        {
            let (left, right) = if a_is_left { (a, b) } else { (b, a) };
            let null_safe = *test == Comparison::NotDistinct;
            self.keys.push(JoinKey { left: left.clone(), right: right.clone(), null_safe });
        } else {
            self.residual.push(conjunct.clone());
        }
    }

    /// The keys and the residuals, all as predicates.
    pub fn conjuncts(&self) -> impl Iterator<Item = Scalar> {
        self.keys.iter().map(JoinKey::to_scalar).chain(self.residual.iter().cloned())
    }
}
