//! Scalar expressions.

use std::cmp::Ordering;
use std::sync::Arc;

use super::{ColumnId, ColumnSet, Value};

/// An expression over the columns of one row, in SQL's three-valued logic. Cloning it is cheap.
///
/// The operands of a comparison must have the same type, because equalities are chained. A host
/// writes every conversion out, as a [`Function`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    /// A column of the operator's inputs.
    Column(ColumnId),
    /// A constant.
    Literal(Arc<Literal>),
    /// A comparison of two operands.
    Compare(Comparison, Arc<[Scalar; 2]>),
    /// Whether all operands hold.
    And(Arc<[Scalar]>),
    /// Whether some operand holds.
    Or(Arc<[Scalar]>),
    /// The negation, which also makes `IS NOT NULL`, `NOT IN` and `NOT LIKE`.
    Not(Arc<Scalar>),
    /// Whether the operand is NULL.
    IsNull(Arc<Scalar>),
    /// Whether the first operand equals one of the others.
    In(Arc<[Scalar]>),
    /// Whether the first operand matches the pattern that is the second.
    Like(Arc<[Scalar; 2]>),
    /// Anything else, which only the host can evaluate, with its arguments.
    Call(Arc<Function>, Arc<[Scalar]>),
}

/// A constant. Rules copy literals, but never make or evaluate one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Literal {
    /// The value, for estimates and for display.
    pub value: Value,
    /// The host's number for the exact, typed constant. Literals that agree in both fields must
    /// be interchangeable.
    pub id: usize,
}

/// How two operands are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// `=`
    Eq,
    /// `<>`
    NotEq,
    /// `<`
    Lt,
    /// `<=`
    LtEq,
    /// `>`
    Gt,
    /// `>=`
    GtEq,
    /// `IS NOT DISTINCT FROM`: equality under which NULL equals NULL.
    NotDistinct,
}

/// A function of the host's, or a whole expression with holes for its arguments.
///
/// Rules may replace an argument by another expression with the same value, so a function must
/// read columns through its arguments alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    /// The host's number for it. Functions that agree in every field must be interchangeable.
    pub id: usize,
    /// How plans show it: a name, or a text with `{}` for each argument in turn.
    pub name: String,
    /// Whether two calls with the same arguments may differ. Such calls are never moved or copied.
    pub volatile: bool,
    /// Whether the result is NULL whenever any argument is.
    pub strict: bool,
    /// For an aggregate, whether it can run in two [phases](super::Phase).
    pub has_phases: bool,
    /// For an aggregate, the one that combines its results for parts of a group into that for the
    /// whole, with the same type: a sum for a count. It lets the aggregate move below a join, so it
    /// must be `None` if the arguments can fail on rows that the join would have removed.
    pub combine: Option<Arc<Function>>,
    /// For an aggregate, what it adds up. It only steers estimates.
    pub total: Option<Total>,
}

/// What an aggregate adds up over a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Total {
    /// One for each row.
    Count,
    /// The values of its only argument.
    Sum,
}

impl Comparison {
    /// Whether the comparison holds between two values that are in this order.
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Comparison::Eq | Comparison::NotDistinct => order.is_eq(),
            Comparison::NotEq => order.is_ne(),
            Comparison::Lt => order.is_lt(),
            Comparison::LtEq => order.is_le(),
            Comparison::Gt => order.is_gt(),
            Comparison::GtEq => order.is_ge(),
        }
    }

    /// The comparison that means the same with its operands swapped.
    #[must_use]
    pub(super) fn flipped(self) -> Comparison {
        match self {
            Comparison::Lt => Comparison::Gt,
            Comparison::LtEq => Comparison::GtEq,
            Comparison::Gt => Comparison::Lt,
            Comparison::GtEq => Comparison::LtEq,
            symmetric => symmetric,
        }
    }
}

impl Scalar {
    /// A constant that its [`Value`] describes exactly.
    pub fn literal(value: impl Into<Value>) -> Scalar {
        Scalar::Literal(Arc::new(Literal { value: value.into(), id: 0 }))
    }

    /// Compares this expression with another.
    #[must_use]
    pub fn compare(self, comparison: Comparison, other: impl Into<Scalar>) -> Scalar {
        Scalar::Compare(comparison, Arc::new([self, other.into()]))
    }

    /// `self = other`.
    #[must_use]
    pub fn equals(self, other: impl Into<Scalar>) -> Scalar {
        self.compare(Comparison::Eq, other)
    }

    /// The conjunction of `operands`, without nested conjunctions. One operand stands for itself.
    pub fn and(operands: impl IntoIterator<Item = Scalar>) -> Scalar {
        Scalar::flat(operands, Scalar::conjuncts, Scalar::And)
    }

    /// The disjunction of `operands`, without nested disjunctions. One operand stands for itself.
    pub fn or(operands: impl IntoIterator<Item = Scalar>) -> Scalar {
        Scalar::flat(operands, Scalar::disjuncts, Scalar::Or)
    }

    fn flat(
        operands: impl IntoIterator<Item = Scalar>,
        parts: fn(&Scalar) -> &[Scalar],
        combine: fn(Arc<[Scalar]>) -> Scalar,
    ) -> Scalar {
        let mut flat = Vec::new();
        operands.into_iter().for_each(|operand| flat.extend_from_slice(parts(&operand)));
        if flat.len() == 1 { flat.swap_remove(0) } else { combine(flat.into()) }
    }

    /// The operands of a conjunction, or else the expression itself.
    pub fn conjuncts(&self) -> &[Scalar] {
        if let Scalar::And(operands) = self { operands } else { std::slice::from_ref(self) }
    }

    /// The operands of a disjunction, or else the expression itself.
    pub(super) fn disjuncts(&self) -> &[Scalar] {
        if let Scalar::Or(operands) = self { operands } else { std::slice::from_ref(self) }
    }

    /// The expressions directly below this one.
    pub fn operands(&self) -> &[Scalar] {
        match self {
            Scalar::Column(_) | Scalar::Literal(_) => &[],
            Scalar::Compare(_, pair) | Scalar::Like(pair) => &**pair,
            Scalar::Not(operand) | Scalar::IsNull(operand) => std::slice::from_ref(operand),
            Scalar::And(all) | Scalar::Or(all) | Scalar::In(all) | Scalar::Call(_, all) => all,
        }
    }

    /// The column, if the expression is nothing more.
    #[inline]
    pub fn as_column(&self) -> Option<ColumnId> {
        if let Scalar::Column(column) = self { Some(*column) } else { None }
    }

    /// The columns that the expression reads.
    pub fn columns(&self) -> ColumnSet {
        let mut columns = ColumnSet::default();
        self.each_column(&mut |column| columns.insert(column));
        columns
    }

    /// Whether the expression calls a volatile function.
    pub fn is_volatile(&self) -> bool {
        matches!(self, Scalar::Call(function, _) if function.volatile)
            || self.operands().iter().any(Scalar::is_volatile)
    }
}

impl From<ColumnId> for Scalar {
    fn from(column: ColumnId) -> Self {
        Scalar::Column(column)
    }
}

impl<T: Into<Value>> From<T> for Scalar {
    fn from(value: T) -> Self {
        Scalar::literal(value)
    }
}

impl std::ops::Not for Scalar {
    type Output = Scalar;

    fn not(self) -> Scalar {
        Scalar::Not(Arc::new(self))
    }
}
