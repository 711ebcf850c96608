//! The share of rows for which a predicate is true.

use smallvec::SmallVec;

use super::values::{Lookup, Values};
use super::{equality, share};
use crate::relational::{ColumnId, Comparison, Scalar, Value};

/// The selectivity of an inequality that statistics say nothing about.
const DEFAULT_RANGE: f64 = 1.0 / 3.0;
/// The selectivity of `LIKE` with a wildcard.
const DEFAULT_LIKE: f64 = 0.05;
/// The selectivity of a predicate that only the host understands.
const DEFAULT_CALL: f64 = 0.25;

pub(super) fn of(predicate: &Scalar, lookup: Lookup<'_, '_>) -> f64 {
    share(match predicate {
        Scalar::And(conjuncts) => by_column(conjuncts, lookup, |_, _| {}),
        Scalar::Or(any) => 1.0 - any.iter().map(|one| 1.0 - of(one, lookup)).product::<f64>(),
        Scalar::Not(inner) => decided(inner, lookup) - of(inner, lookup),
        Scalar::IsNull(operand) => {
            let values = Values::of(operand, lookup);
            let unknown = values.spread.guessed && values.spread.null_fraction == 0.0;
            if unknown { 1.0 / values.spread.distinct.max(2.0) } else { 1.0 - values.not_null() }
        }
        Scalar::Compare(comparison, pair) => compare(*comparison, pair, lookup),
        Scalar::In(operands) => operands.split_first().map_or(0.0, |(operand, list)| {
            let values = Values::of(operand, lookup);
            list.iter().map(|item| equal(&values, item, lookup)).sum::<f64>().min(values.not_null())
        }),
        Scalar::Like(pair) => {
            let values = Values::of(&pair[0], lookup);
            match literal(&pair[1]) {
                Some(exact @ Value::Text(text)) if !text.contains(['%', '_']) => {
                    values.equal_to(exact)
                }
                _ => DEFAULT_LIKE * values.not_null(),
            }
        }
        Scalar::Literal(literal) => f64::from(literal.value == Value::Bool(true)),
        Scalar::Column(column) => {
            let values = lookup(*column);
            let counted = !values.common().is_empty();
            if counted { values.equal_to(&Value::Bool(true)) } else { values.not_null() / 2.0 }
        }
        Scalar::Call(..) => DEFAULT_CALL,
    })
}

/// The selectivity of a conjunction. Those conjuncts that read the same single column are judged
/// together, and `report` gets that column with their selectivity. All else is independent.
pub(super) fn by_column(
    conjuncts: &[Scalar],
    lookup: Lookup<'_, '_>,
    mut report: impl FnMut((ColumnId, &[&Scalar]), f64),
) -> f64 {
    let mut sorted: SmallVec<_, 8> = conjuncts.iter().map(|c| (c.sole_column(), c)).collect();
    sorted.sort_by_key(|(column, _)| *column);
    let groups = sorted.chunk_by(|a, b| a.0 == b.0).map(|group| {
        let tests: SmallVec<&Scalar, 4> = group.iter().map(|(_, test)| *test).collect();
        let Some(column) = group[0].0 else {
            return tests.iter().map(|test| of(test, lookup)).product();
        };
        let selectivity = one_column(&tests, &lookup(column));
        report((column, &tests), selectivity);
        selectivity
    });
    groups.product()
}

/// The selectivity of several tests of one column. Its bounds make one range, and of its lists of
/// values the rarest is taken to lie within the others.
fn one_column(tests: &[&Scalar], values: &Values<'_>) -> f64 {
    let (mut range, mut listed, mut others) = (None, 1f64, 1.0);
    for test in tests {
        match bound(test, values) {
            Some((from, to)) => {
                let (old_from, old_to) = range.unwrap_or((from, to));
                range = Some((from.max(old_from), to.min(old_to)));
            }
            None if test.listed_values().is_some() => listed = listed.min(of(test, &|_| *values)),
            None => others *= of(test, &|_| *values),
        }
    }
    listed * others * range.map_or(1.0, |range| range_rows(range, values))
}

/// If `test` bounds a column by a constant, the part of the column's sorted rows that passes.
fn bound(test: &Scalar, values: &Values<'_>) -> Option<(f64, f64)> {
    let Scalar::Compare(comparison, pair) = test else { return None };
    let (comparison, operand, other) = constant_last(*comparison, pair);
    operand.as_column().and_then(|_| passing(comparison, values, literal(other)?))
}

fn passing(comparison: Comparison, values: &Values<'_>, bound: &Value) -> Option<(f64, f64)> {
    match comparison {
        Comparison::Lt => Some((0.0, values.below(bound, false)?)),
        Comparison::LtEq => Some((0.0, values.below(bound, true)?)),
        Comparison::Gt => Some((values.below(bound, true)?, values.not_null())),
        Comparison::GtEq => Some((values.below(bound, false)?, values.not_null())),
        _ => None,
    }
}

/// A range that seems empty gets the rows of one rare value, in case the statistics are stale.
fn range_rows((from, to): (f64, f64), values: &Values<'_>) -> f64 {
    let (rest, distinct) = values.rest();
    (to - from).max(rest / distinct)
}

fn compare(comparison: Comparison, pair: &[Scalar; 2], lookup: Lookup<'_, '_>) -> f64 {
    if let Some(order) = literal(&pair[0]).and_then(|a| a.compare(literal(&pair[1])?)) {
        return f64::from(comparison.holds(order));
    }
    let (comparison, operand, other) = constant_last(comparison, pair);
    let values = Values::of(operand, lookup);
    let others = Values::of(other, lookup);
    let decided = values.not_null() * others.not_null();
    match (comparison, literal(other)) {
        (Comparison::NotDistinct, Some(Value::Null)) => values.spread.null_fraction,
        (_, Some(Value::Null)) => 0.0,
        (Comparison::Eq, _) => equal(&values, other, lookup),
        (Comparison::NotEq, _) => decided - equal(&values, other, lookup),
        (Comparison::NotDistinct, _) => {
            equal(&values, other, lookup) + equality::both_null(&values, &others)
        }
        (_, bound) => bound
            .and_then(|bound| passing(comparison, &values, bound))
            .map_or(DEFAULT_RANGE * decided, |range| range_rows(range, &values)),
    }
}

fn equal(values: &Values<'_>, other: &Scalar, lookup: Lookup<'_, '_>) -> f64 {
    match literal(other) {
        Some(Value::Null) => 0.0,
        Some(value) => values.equal_to(value),
        None if other.is_constant() => values.not_null() / values.spread.distinct,
        None => equality::pair(values, &Values::of(other, lookup)),
    }
}

/// The share of rows for which a predicate is true or false, and not NULL.
fn decided(predicate: &Scalar, lookup: Lookup<'_, '_>) -> f64 {
    match predicate {
        Scalar::Compare(Comparison::NotDistinct, _) => 1.0,
        Scalar::Compare(..) | Scalar::In(_) | Scalar::Like(_) => {
            let columns = predicate.operands().iter().filter_map(Scalar::as_column);
            columns.map(|column| lookup(column).not_null()).product()
        }
        _ => 1.0,
    }
}

fn constant_last(comparison: Comparison, [a, b]: &[Scalar; 2]) -> (Comparison, &Scalar, &Scalar) {
    if a.is_constant() { (comparison.flipped(), b, a) } else { (comparison, a, b) }
}

fn literal(scalar: &Scalar) -> Option<&Value> {
    if let Scalar::Literal(literal) = scalar { Some(&literal.value) } else { None }
}

/// The selectivity of a join's conjunct. The filters that it implies have run below the join, so
/// what they removed is not counted again.
pub(super) fn across(
    conjunct: &Scalar,
    inputs: impl Iterator<Item = impl Fn(ColumnId) -> bool>,
    lookup: Lookup<'_, '_>,
) -> f64 {
    let selectivity = of(conjunct, lookup);
    if !matches!(conjunct, Scalar::Or(_)) {
        return selectivity;
    }
    let implied = inputs.filter_map(|has| conjunct.implied(&has));
    share(selectivity / implied.map(|filter| of(&filter, lookup)).product::<f64>())
}
