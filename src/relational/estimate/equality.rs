//! The selectivity of equalities between columns, and how joins match rows.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::values::{Lookup, Values};
use super::{selectivity, share};
use crate::relational::{Join, JoinKind, Value};

/// The least share of rows that is taken to find no match. Estimates assume that the values of
/// one side contain the other's, but a query that asks for unmatched rows expects some.
const LEAST_UNMATCHED: f64 = 0.1;

/// The chance that a row of `a` and a row of `b` have the same value.
pub(super) fn pair(a: &Values<'_>, b: &Values<'_>) -> f64 {
    if a.common().is_empty() || b.common().is_empty() {
        return a.not_null() * b.not_null() / domain(a, b);
    }
    // Values that are common on both sides match exactly. The other values of the side with fewer
    // are taken to be among the other side's.
    let in_b: FxHashMap<&Value, f64> = b.common().iter().map(|(v, rows)| (v, *rows)).collect();
    let (mut matched, mut shared, mut rest_a, mut rest_b) = (0.0, 0.0, a.not_null(), b.not_null());
    for (value, rows_a) in a.common() {
        if let Some(rows_b) = in_b.get(value) {
            let (rows_a, rows_b) = (share(*rows_a), share(*rows_b));
            matched += rows_a * rows_b;
            shared += 1.0;
            rest_a -= rows_a;
            rest_b -= rows_b;
        }
    }
    share(matched + share(rest_a) * share(rest_b) / (domain(a, b) - shared).max(1.0))
}

pub(super) fn both_null(a: &Values<'_>, b: &Values<'_>) -> f64 {
    a.spread.null_fraction * b.spread.null_fraction
}

/// How many values two columns that are compared have between them. Without a count for either,
/// the one from the smaller table is taken for a key that the other refers to.
fn domain(a: &Values<'_>, b: &Values<'_>) -> f64 {
    let (a, b) = (a.spread, b.spread);
    match (a.guessed, b.guessed) {
        (false, false) => a.distinct.max(b.distinct),
        (true, true) => a.population.min(b.population),
        (false, true) => a.distinct,
        (true, false) => b.distinct,
    }
}

/// For each member of a class, a distinct count `d` such that `min(d) / product(d)` is the
/// selectivity of the class, with NULLs and skew.
pub(super) fn class(members: &[Values<'_>]) -> Vec<f64> {
    let known = members.iter().filter(|member| !member.spread.guessed);
    let least_rows = members.iter().map(|member| member.spread.population).reduce(f64::min);
    let guess = known.map(|member| member.spread.distinct).reduce(f64::max).or(least_rows);
    let mut sorted: SmallVec<_, 8> = members.iter().copied().enumerate().collect();
    for (_, Values { spread, .. }) in sorted.iter_mut().filter(|(_, m)| m.spread.guessed) {
        spread.distinct = guess.unwrap_or(1.0).min(spread.population);
        spread.guessed = false;
    }
    sorted.sort_by(|(_, a), (_, b)| a.spread.distinct.total_cmp(&b.spread.distinct));

    // Each member is matched with the next smaller one, whose NULLs count only the first time.
    let mut counts = vec![0.0; members.len()];
    let Some(&(smallest, first)) = sorted.first() else { return counts };
    counts[smallest] = first.spread.distinct;
    for (step, neighbours) in sorted.windows(2).enumerate() {
        let ((_, smaller), (at, member)) = (&neighbours[0], &neighbours[1]);
        let counted = if step == 0 { 1.0 } else { smaller.not_null() };
        let rarest = 1.0 / (smaller.spread.population * member.spread.population);
        counts[*at] = 1.0 / share(pair(smaller, member) / counted).max(rarest);
        counts[smallest] = counts[smallest].min(counts[*at]);
    }
    counts
}

/// The most combinations of values that the columns of two inputs in several equalities can
/// have: the rows of the side on which they are a key, or else of the larger side.
pub(super) fn combinations(pairs: &[[Values<'_>; 2]]) -> f64 {
    let rows = |side: usize| pairs.iter().map(|p| p[side].spread.population).fold(1.0, f64::max);
    let is_key = |side: usize| {
        let origins = || pairs.iter().filter_map(|pair| pair[side].origin);
        origins().next().is_some_and(|(scan, _)| {
            let has = |index: &usize| origins().any(|origin| origin == (scan, *index));
            scan.table.keys.iter().any(|key| !key.is_empty() && key.iter().all(has))
        })
    };
    match (is_key(0), is_key(1)) {
        (true, false) => rows(0),
        (false, true) => rows(1),
        _ => rows(0).max(rows(1)),
    }
}

/// How the rows of a join's two inputs match.
pub(super) struct Matching {
    /// The chance that a pair of rows does.
    selectivity: f64,
    /// The share of each input's rows that has a match.
    matched: [f64; 2],
    /// The rows of each input.
    rows: [f64; 2],
}

impl Matching {
    /// `residual` is the selectivity of the join's residuals.
    pub fn new(join: &Join, rows: [f64; 2], residual: f64, lookup: Lookup<'_, '_>) -> Matching {
        let keys = join.keys.iter().map(|key| [&key.left, &key.right]);
        let pairs: SmallVec<_, 2> = keys.map(|key| key.map(|k| Values::of(k, lookup))).collect();
        let (mut selectivity, mut covered) = (1.0, [1.0; 2]);
        for (key, [a, b]) in join.keys.iter().zip(&pairs) {
            let nulls = if key.null_safe { both_null(a, b) } else { 0.0 };
            selectivity *= pair(a, b) + nulls;
            for (covered, (own, other)) in covered.iter_mut().zip([(a, b), (b, a)]) {
                let present = if other.spread.guessed { other.survivors } else { other.present() };
                *covered *= share(own.not_null() * share(present / domain(a, b)) + nulls);
            }
        }
        if pairs.len() > 1 {
            selectivity = selectivity.max(1.0 / combinations(&pairs));
        }
        let matched = [0, 1].map(|side| {
            let partners = selectivity * rows[1 - side];
            let with_partner = covered[side].min(partners);
            share(with_partner * (1.0 - (1.0 - residual).powf(partners / with_partner)))
        });
        Matching { selectivity: selectivity * residual, matched, rows }
    }

    /// Like [`Matching::new`], with each residual taken by itself.
    pub fn plain(join: &Join, rows: [f64; 2], lookup: Lookup<'_, '_>) -> Matching {
        let residual = join.residual.iter().map(|conjunct| selectivity::of(conjunct, lookup));
        Matching::new(join, rows, residual.product(), lookup)
    }

    /// The rows of the join.
    pub fn rows(&self, kind: JoinKind) -> f64 {
        let [left, right] = self.rows;
        let pairs = left * right * self.selectivity;
        let unmatched = |side: usize| self.rows[side] * (1.0 - self.matched[side]);
        match kind {
            JoinKind::Inner => pairs,
            JoinKind::Left => (pairs + unmatched(0)).max(left),
            JoinKind::Right => (pairs + unmatched(1)).max(right),
            JoinKind::Full => (pairs + unmatched(0) + unmatched(1)).max(left).max(right),
            JoinKind::Semi => left * self.matched[0],
            JoinKind::Anti | JoinKind::NullAwareAnti => unmatched(0).max(left * LEAST_UNMATCHED),
            JoinKind::Mark(_) => left,
        }
    }

    /// The share of the join's rows in which its left and its right input are padded with NULLs.
    pub fn padding(&self, kind: JoinKind) -> [Option<f64>; 2] {
        let pads = [kind.pads_left(), kind.pads_right()];
        [0, 1].map(|side| {
            let unmatched = (1.0 - self.matched[1 - side]).max(LEAST_UNMATCHED);
            pads[side].then(|| share(self.rows[1 - side] * unmatched / self.rows(kind)))
        })
    }
}
