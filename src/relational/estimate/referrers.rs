//! Filters on a table, as the rows that refer to it meet them.
//!
//! A join is usually taken to meet the rows of a filtered table at random. But a calendar of two
//! centuries loses nearly all its rows to a filter on one year, and five years of sales only four
//! fifths of theirs.

use std::sync::Arc;

use smallvec::SmallVec;

use super::values::{Spread, Values};
use super::{Estimate, operators};
use crate::relational::{JoinGraph, Member, Op, Referrer, Scan};

/// Statistics seen through a foreign key come from a sample, which cannot show rarer values.
const LEAST_FAVOUR: f64 = 1e-3;
/// A column with this many values for each row is taken for a key.
const NEARLY_ALL: f64 = 0.9;
/// A foreign key that spans more than this share of its key's range is not narrow.
const WIDEST_REACH: f64 = 0.25;

/// A graph's classes, and the values of their members.
pub(super) type Classes<'c, 'a> = (&'c JoinGraph, &'c [SmallVec<Values<'a>, 2>]);

/// Corrects the `counts` of one class for each member that is a key with filters on its table.
pub(super) fn correct(
    counts: &mut [f64],
    class: usize,
    all: Classes<'_, '_>,
    leaves: &[&Estimate],
) {
    let (class, values) = (&all.0.classes[class], &all.1[class]);
    for (at, (member, key)) in class.iter().zip(values).enumerate() {
        let Some((scan, key)) = key.origin else { continue };
        let is_in_class = |referrer: &&Referrer| {
            let mut origins = values.iter().filter_map(|other| other.origin);
            referrer.key == key
                && origins.any(|(other, index)| {
                    other.table.name.eq_ignore_ascii_case(&referrer.table)
                        && other.table.columns[index].name.eq_ignore_ascii_case(&referrer.column)
                })
        };
        let referrers = scan.table.referrers.iter().filter(is_in_class);
        let leaf = leaves[member.leaf];
        let mut favours: Vec<f64> = referrers.filter_map(|it| favour(leaf, it)).collect();
        if favours.is_empty() {
            favours.extend(favour_by_range(leaf, member, &values[at], values, all));
        }
        if favours.is_empty() {
            continue;
        }
        // One count has to serve every foreign key in the class.
        counts[at] /= favours.iter().product::<f64>().powf(1.0 / favours.len() as f64);
        // Only a count that is not the least has any effect, and so the least can give way.
        let own = counts[at];
        let others = counts.iter_mut().enumerate().filter(|(other, _)| *other != at);
        if let Some((_, least)) = others.min_by(|a, b| a.1.total_cmp(b.1)) {
            *least = least.min(own);
        }
    }
}

/// A guess at [`favour`] from least and greatest values alone. If the other columns of the class
/// reach only a narrow range of the key, the query is taken to ask for rows in that range.
fn favour_by_range(
    leaf: &Estimate,
    member: &Member,
    key: &Values<'_>,
    class: &[Values<'_>],
    all: Classes<'_, '_>,
) -> Option<f64> {
    if key.spread.distinct < NEARLY_ALL * key.spread.population {
        return None;
    }
    let (first, last) = key.range()?;
    let covered = |(from, to): (f64, f64)| (to.min(last) - from.max(first)) / (last - first);
    let reach = class.iter().filter_map(Values::range).map(covered).reduce(f64::min)?;
    if !(reach > 0.0 && reach < WIDEST_REACH) {
        return None;
    }
    let picked = picked(leaf, key, reach) * picked_by_joins(member, all, reach);
    (picked < 1.0).then(|| 1.0 / picked.max(reach))
}

/// The share of a leaf's rows that pass those of its filters which can pick out such a range.
/// One on the year can. One on the month has too few values for that.
fn picked(leaf: &Estimate, key: &Values<'_>, reach: f64) -> f64 {
    let (Some(scan), Some(detail)) = (leaf.scan(), &leaf.detail) else { return 1.0 };
    let blind = detail.walk().flat_map(|it| &it.op().changed).filter_map(|(column, kept)| {
        let whole = Spread::of_table(&scan.table, scan.columns().position(|it| it == *column)?);
        (whole.distinct * reach < 1.0).then_some(kept.population / whole.population)
    });
    key.survivors / key.spread.population / blind.product::<f64>()
}

/// The same for filters that come to the leaf of `key` through a join on another column, as when
/// a second calendar is joined by week. Parts of the graph that lack that join get too many rows.
fn picked_by_joins(key: &Member, (graph, values): Classes<'_, '_>, reach: f64) -> f64 {
    let through = |(class, values): (&Vec<Member>, &SmallVec<Values<'_>, 2>)| {
        let own = class.iter().position(|it| it.leaf == key.leaf && it.column != key.column)?;
        let distinct = values[own].spread.distinct;
        let others = values.iter().enumerate().filter(|(at, _)| *at != own);
        let present = others.map(|(_, other)| other.present()).reduce(f64::min)?;
        (distinct * reach >= 1.0).then_some(present / distinct)
    };
    graph.classes.iter().zip(values).filter_map(through).fold(1.0, f64::min)
}

/// How much likelier a row is to pass the leaf's filters if it is reached through `referrer`.
fn favour(leaf: &Estimate, referrer: &Referrer) -> Option<f64> {
    let scan = leaf.scan()?;
    let filters: Vec<_> =
        leaf.detail.as_ref()?.walk().filter_map(|it| it.op().filter.as_ref()).collect();
    let passing = |table| {
        let scan = Op::Scan(Arc::new(Scan { table, ..Scan::clone(scan) }));
        let all = operators::estimate(&scan, &[]);
        let each =
            filters.iter().map(|&filter| operators::estimate(&Op::Filter(filter.clone()), &[&all]));
        each.map(|kept| kept.rows / all.rows).product::<f64>()
    };
    let is_alike = referrer.seen.columns.len() == scan.table.columns.len();
    (is_alike && !filters.is_empty())
        .then(|| (passing(referrer.seen.clone()) / passing(scan.table.clone())).max(LEAST_FAVOUR))
}
