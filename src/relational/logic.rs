//! Reasoning about scalars: what they read, what they imply, and how they treat NULL.

use std::sync::Arc;

use super::{ColumnId, Comparison, Scalar};

impl Scalar {
    /// Calls `visit` for each mention of a column.
    pub(super) fn each_column(&self, visit: &mut impl FnMut(ColumnId)) {
        match self {
            Scalar::Column(column) => visit(*column),
            _ => self.operands().iter().for_each(|operand| operand.each_column(visit)),
        }
    }

    /// Whether every column that the expression reads passes `test`.
    pub(super) fn reads_only(&self, test: &impl Fn(ColumnId) -> bool) -> bool {
        match self {
            Scalar::Column(column) => test(*column),
            _ => self.operands().iter().all(|operand| operand.reads_only(test)),
        }
    }

    /// Whether the expression reads no column.
    pub(super) fn is_constant(&self) -> bool {
        self.reads_only(&|_| false)
    }

    /// The column that the expression reads, if there is exactly one.
    pub(super) fn sole_column(&self) -> Option<ColumnId> {
        let (mut first, mut several) = (None, false);
        self.each_column(&mut |column| several |= *first.get_or_insert(column) != column);
        first.filter(|_| !several)
    }

    /// The column, if the predicate only compares one with constants. Such a test gives the same
    /// answer for any two values that are equal, which a call of the host's need not.
    pub(super) fn tested_column(&self) -> Option<ColumnId> {
        let (column, constants) = match self {
            Scalar::Compare(Comparison::NotDistinct, _) => return None,
            Scalar::Compare(_, pair) if pair[1].as_column().is_some() => pair.split_last()?,
            Scalar::Compare(..) | Scalar::In(_) => self.operands().split_first()?,
            _ => return None,
        };
        column.as_column().filter(|_| constants.iter().all(Scalar::is_constant))
    }

    /// If the predicate lists the values that a column may have, how many there are.
    pub(super) fn listed_values(&self) -> Option<usize> {
        match self {
            Scalar::Compare(Comparison::Eq, _) | Scalar::In(_) => {
                self.tested_column().map(|_| self.operands().len() - 1)
            }
            Scalar::Or(any) => any.iter().map(Scalar::listed_values).sum(),
            _ => None,
        }
    }

    /// Whether the predicate cannot be true while the columns that pass `is_null` are NULL.
    pub(super) fn rejects_nulls(&self, is_null: &impl Fn(ColumnId) -> bool) -> bool {
        self.is_never(true, is_null)
    }

    fn is_never(&self, truth: bool, is_null: &impl Fn(ColumnId) -> bool) -> bool {
        let never = |operand: &Scalar| operand.is_never(truth, is_null);
        match (self, truth) {
            (Scalar::And(all), true) | (Scalar::Or(all), false) => all.iter().any(never),
            (Scalar::And(all), false) | (Scalar::Or(all), true) => all.iter().all(never),
            (Scalar::Not(operand), _) => operand.is_never(!truth, is_null),
            (Scalar::IsNull(operand), false) => operand.must_be_null(is_null),
            _ => self.must_be_null(is_null),
        }
    }

    fn must_be_null(&self, is_null: &impl Fn(ColumnId) -> bool) -> bool {
        let strict_in = match self {
            Scalar::Column(column) => return is_null(*column),
            Scalar::Compare(Comparison::NotDistinct, _) => &[],
            Scalar::Compare(..) | Scalar::Like(_) | Scalar::Not(_) => self.operands(),
            Scalar::Call(function, arguments) if function.strict => arguments,
            Scalar::In(operands) if operands.len() > 1 => &operands[..1],
            _ => &[],
        };
        strict_in.iter().any(|operand| operand.must_be_null(is_null))
    }

    /// A predicate over only the columns that pass `has`, which is true whenever this one is.
    pub(super) fn implied(&self, has: &impl Fn(ColumnId) -> bool) -> Option<Scalar> {
        match self {
            Scalar::And(all) => {
                let implied: Vec<_> = all.iter().filter_map(|one| one.implied(has)).collect();
                (!implied.is_empty()).then(|| Scalar::and(implied))
            }
            Scalar::Or(any) => {
                let mut implied = any.iter().map(|one| one.implied(has)).collect::<Option<_>>()?;
                deduplicate(&mut implied);
                Some(Scalar::or(implied))
            }
            _ => (self.reads_only(has) && !self.is_constant()).then(|| self.clone()),
        }
    }

    /// Calls `visit` with conjuncts that together mean the same as the predicate. Those that all
    /// branches of an OR have in common are taken out of it.
    pub(super) fn factor(&self, visit: &mut impl FnMut(Scalar)) {
        let (first, branches) = match self {
            Scalar::And(all) => return all.iter().for_each(|one| one.factor(visit)),
            Scalar::Or(any) if !any.is_empty() && !self.is_volatile() => (&any[0], any),
            _ => return visit(self.clone()),
        };
        let mut common: Vec<&Scalar> = first.conjuncts().iter().collect();
        for branch in &branches[1..] {
            common.retain(|one| branch.conjuncts().iter().any(|other| one.means(other)));
        }
        if common.is_empty() {
            return visit(self.clone());
        }
        common.iter().for_each(|one| one.factor(visit));
        let rest = branches.iter().map(|branch| {
            let own = branch.conjuncts().iter().filter(|one| !common.iter().any(|c| c.means(one)));
            let own: Vec<_> = own.cloned().collect();
            (!own.is_empty()).then(|| Scalar::and(own))
        });
        // A branch with nothing else in it makes the rest of the OR true.
        if let Some(rest) = rest.collect::<Option<Vec<_>>>() {
            visit(Scalar::or(rest));
        }
    }

    /// Whether the two are the same, but perhaps for the direction of a comparison.
    fn means(&self, other: &Scalar) -> bool {
        self == other
            || matches!((self, other), (Scalar::Compare(ours, a), Scalar::Compare(theirs, b))
                if *ours == theirs.flipped() && a[0] == b[1] && a[1] == b[0])
    }

    /// The expression with each column replaced.
    pub(super) fn substitute(&self, replace: &impl Fn(ColumnId) -> Scalar) -> Scalar {
        let one = |operand: &Scalar| operand.substitute(replace);
        let each = || self.operands().iter().map(one).collect();
        match self {
            Scalar::Column(column) => replace(*column),
            Scalar::Literal(_) => self.clone(),
            Scalar::Compare(test, pair) => Scalar::Compare(*test, pair.each_ref().map(one).into()),
            Scalar::Like(pair) => Scalar::Like(pair.each_ref().map(one).into()),
            Scalar::Not(operand) => Scalar::Not(one(operand).into()),
            Scalar::IsNull(operand) => Scalar::IsNull(one(operand).into()),
            Scalar::And(_) => Scalar::And(each()),
            Scalar::Or(_) => Scalar::Or(each()),
            Scalar::In(_) => Scalar::In(each()),
            Scalar::Call(function, _) => Scalar::Call(Arc::clone(function), each()),
        }
    }
}

/// Keeps the first of each set of equal scalars, none of which may be volatile.
pub(super) fn deduplicate(scalars: &mut Vec<Scalar>) {
    if scalars.len() > 1 {
        let mut seen = rustc_hash::FxHashSet::default();
        scalars.retain(|scalar| seen.insert(scalar.clone()));
    }
}
