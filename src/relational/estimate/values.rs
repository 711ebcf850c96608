//! What is known of the values of one column or expression.

use std::cmp::Ordering;

use super::{Estimate, bounded, share};
use crate::relational::{Column, ColumnId, Scalar, Scan, Table, Total, Value};

/// The rows of a table without a count.
const DEFAULT_ROWS: f64 = 1000.0;
/// The distinct values of a column of which nothing is known, unless it has fewer rows.
const DEFAULT_DISTINCT: f64 = 200.0;

/// Finds the values of a column among an operator's inputs.
pub(super) type Lookup<'l, 'a> = &'l dyn Fn(ColumnId) -> Values<'a>;

/// How values are spread over the rows of the operator that they come from.
#[derive(Clone, Copy)]
pub(super) struct Spread {
    /// The distinct values. Filters on other columns leave this as it is: they thin out the rows
    /// that have each value, and the chance that two rows agree stays the same.
    pub distinct: f64,
    /// Whether `distinct` is only a default.
    pub guessed: bool,
    pub null_fraction: f64,
    /// The rows that `distinct` was counted in.
    pub population: f64,
    /// The column whose values a semi join has cut these down to.
    pub within: Option<ColumnId>,
    /// If the values are the totals of groups, of what, and their mean.
    pub total: Option<(Total, f64)>,
}

/// The values of a column, as an operator finds them in its input.
#[derive(Clone, Copy)]
pub(super) struct Values<'a> {
    pub spread: Spread,
    /// How many rows of the population are left at most.
    pub survivors: f64,
    /// The scan and the index of the column, as long as the table's statistics describe it.
    pub origin: Option<(&'a Scan, usize)>,
}

pub(super) fn table_rows(table: &Table) -> f64 {
    bounded(table.rows.unwrap_or(DEFAULT_ROWS), 1.0)
}

impl Spread {
    pub fn unknown(rows: f64) -> Spread {
        let population = rows.max(1.0);
        let distinct = population.min(DEFAULT_DISTINCT);
        Spread {
            distinct,
            guessed: true,
            null_fraction: 0.0,
            population,
            within: None,
            total: None,
        }
    }

    pub fn of_table(table: &Table, index: usize) -> Spread {
        let (column, population) = (&table.columns[index], table_rows(table));
        let null_fraction = share(column.null_fraction.unwrap_or(0.0));
        let most = (population * (1.0 - null_fraction)).max(1.0);
        let is_key = table.keys.iter().any(|key| key[..] == [index]);
        let counted = column.distinct.filter(|&distinct| distinct > 0.0);
        let known = if is_key { Some(most) } else { counted.or_else(|| width(column)) };
        let distinct = known.unwrap_or(DEFAULT_DISTINCT).clamp(1.0, most);
        Spread {
            distinct,
            guessed: known.is_none(),
            null_fraction,
            population,
            within: None,
            total: None,
        }
    }
}

/// How many values lie between a column's least and greatest, if they can be counted.
fn width(column: &Column) -> Option<f64> {
    let (min, max) = (column.min.as_ref()?, column.max.as_ref()?);
    let width = max.number()? - min.number()? + 1.0;
    (!matches!(min, Value::Float(_)) && width >= 1.0).then_some(width)
}

impl Estimate {
    /// Follows a column down to the operator that last changed it.
    pub(super) fn values(&self, column: ColumnId) -> Values<'_> {
        let (mut survivors, mut unpadded, mut origin) = (self.rows, 1.0, None);
        let mut next = self.detail.as_ref();
        let mut spread = loop {
            let Some(tree) = next else { break Spread::unknown(survivors) };
            let detail = tree.op();
            if let Some((_, spread)) = detail.changed.iter().find(|(id, _)| *id == column) {
                break *spread;
            }
            let padded = detail.padded.iter().filter(|(columns, _)| columns.contains(column));
            unpadded *= padded.map(|(_, share)| 1.0 - share).product::<f64>();
            if let (Some(scan), []) = (&detail.scan, tree.inputs())
                && detail.columns.contains(column)
            {
                let index = (column.0 - scan.first.0) as usize;
                origin = (unpadded == 1.0).then_some((&**scan, index));
                break Spread::of_table(&scan.table, index);
            }
            next = tree.inputs().iter().find(|input| input.op().columns.contains(column));
            survivors = next.map_or(survivors, |input| survivors.min(input.op().rows));
        };
        spread.null_fraction = 1.0 - (1.0 - spread.null_fraction) * unpadded;
        Values { spread, survivors, origin }
    }
}

impl<'a> Values<'a> {
    /// The values of an expression. It is taken to have those of its most varied column, as a
    /// cast or a shift by a constant does.
    pub fn of(scalar: &Scalar, lookup: Lookup<'_, 'a>) -> Values<'a> {
        if let Some(column) = scalar.as_column() {
            return lookup(column);
        }
        let spread = Spread { guessed: false, ..Spread::unknown(1.0) };
        let mut widest = Values { spread, survivors: 1.0, origin: None };
        scalar.each_column(&mut |column| {
            let values = lookup(column);
            if values.spread.distinct >= widest.spread.distinct {
                let spread = Spread { total: None, ..values.spread };
                widest = Values { spread, origin: None, ..values };
            }
        });
        widest
    }

    pub fn not_null(&self) -> f64 {
        1.0 - self.spread.null_fraction
    }

    /// How many of the distinct values the surviving rows still have.
    pub fn present(&self) -> f64 {
        let Spread { distinct, population, .. } = self.spread;
        let lost = (1.0 - share(self.survivors / population)).powf(population / distinct);
        (distinct * (1.0 - lost)).min(self.survivors).max(1.0)
    }

    fn statistics(&self) -> Option<&'a Column> {
        self.origin.map(|(scan, index)| &scan.table.columns[index])
    }

    /// The least and the greatest value, if they are known and are numbers.
    pub fn range(&self) -> Option<(f64, f64)> {
        let column = self.statistics()?;
        Some((column.min.as_ref()?.number()?, column.max.as_ref()?.number()?))
    }

    /// The mean of the values, if it can be guessed and none is negative.
    pub fn mean(&self) -> Option<f64> {
        let middle = |(least, most): (f64, f64)| (least >= 0.0).then(|| least.midpoint(most));
        self.spread.total.map(|(_, mean)| mean).or_else(|| middle(self.range()?))
    }

    /// The most common values, with their shares of the rows.
    pub fn common(&self) -> &'a [(Value, f64)] {
        self.statistics().map_or(&[], |column| &column.common)
    }

    /// The share of the rows that are neither NULL nor common, and how many values they have.
    pub fn rest(&self) -> (f64, f64) {
        let common = self.common();
        let rest = self.not_null() - common.iter().map(|(_, rows)| share(*rows)).sum::<f64>();
        (share(rest), (self.spread.distinct - common.len() as f64).max(1.0))
    }

    /// The share of the rows that have `value`. One outside the known range counts like any
    /// other, because statistics are most often stale at their ends.
    pub fn equal_to(&self, value: &Value) -> f64 {
        let is_it = |common: &&(Value, f64)| common.0.compare(value) == Some(Ordering::Equal);
        self.common().iter().find(is_it).map_or_else(
            || {
                let (rest, distinct) = self.rest();
                rest / distinct
            },
            |(_, rows)| share(*rows),
        )
    }

    /// The share of the rows with a value below `value`, or also at it, if statistics tell.
    pub fn below(&self, value: &Value, inclusive: bool) -> Option<f64> {
        if let Some((total, mean)) = self.spread.total {
            return Some(
                share(1.0 - beyond(total, mean, value.number()?, inclusive)) * self.not_null(),
            );
        }
        let column = self.statistics()?;
        let position = match &column.histogram[..] {
            bounds @ [_, _, ..] => position(bounds, value)?,
            _ => position(&[column.min.clone()?, column.max.clone()?], value)?,
        };
        let (rest, distinct) = self.rest();
        let mut rows = match position {
            Position::Before => 0.0,
            Position::After => rest,
            // Each value takes up some room, so a bound at the least one already lets rows in.
            Position::At(at) => rest * (at * (distinct - 1.0) + f64::from(inclusive)) / distinct,
        };
        for (common, its_rows) in &column.common {
            let order = common.compare(value)?;
            if order.is_lt() || inclusive && order.is_eq() {
                rows += share(*its_rows);
            }
        }
        Some(rows.min(self.not_null()))
    }
}

/// The share of totals that are over `bound`, or else not under it. The geometric and the
/// exponential distribution assume nothing beyond the mean, and have long tails.
fn beyond(total: Total, mean: f64, bound: f64, is_strict: bool) -> f64 {
    match total {
        Total::Count if mean >= 1.0 => {
            let most = if is_strict { bound.floor() } else { bound.ceil() - 1.0 };
            (1.0 - 1.0 / mean).powf(most.max(0.0))
        }
        _ => (-bound / mean).exp(),
    }
}

/// Where a value lies among the rows of a histogram.
enum Position {
    Before,
    /// After this share of them.
    At(f64),
    After,
}

fn position(bounds: &[Value], value: &Value) -> Option<Position> {
    let (first, last) = (bounds.first()?, bounds.last()?);
    if first.compare(last)?.is_gt() {
        return None;
    } else if value.compare(first)?.is_lt() {
        return Some(Position::Before);
    } else if value.compare(last)?.is_gt() {
        return Some(Position::After);
    }
    let inner = &bounds[1..bounds.len() - 1];
    let bucket = inner.partition_point(|bound| bound.compare(value) == Some(Ordering::Less));
    let within = match [&bounds[bucket], &bounds[bucket + 1], value].map(Value::number) {
        [Some(low), Some(high), Some(value)] => share((value - low) / (high - low)),
        _ => 0.5,
    };
    Some(Position::At((bucket as f64 + within) / (bounds.len() - 1) as f64))
}
