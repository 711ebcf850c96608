//! A good left-deep order for a graph with cycles, by beam search.
//!
//! A spanning tree leaves out the links that close cycles, and in a dense graph those decide the
//! order. This sees all links, but follows only the most promising sets of each size.

use rustc_hash::FxHashMap;

use super::magnitude::Magnitude;
use super::nibbles::Nibbles;
use super::set::Set;

/// The most items that it can order.
pub(super) const MOST_ITEMS: usize = 64;

/// The cheapest way found to join a set of items.
#[derive(Clone, Copy, Default)]
struct Prefix {
    set: u64,
    /// The items that are linked to it.
    near: u64,
    rows: Magnitude,
    /// The C_out of its joins.
    cost: f64,
    last: usize,
    /// The place of the set without `last`, among those of its size.
    before: usize,
}

/// Orders items with these rows in about `steps` joins, and no worse than `rival` does. The links
/// must connect them all.
pub(super) fn order(
    rows: &[Magnitude],
    links: &[(Magnitude, usize, usize)],
    rival: &[usize],
    steps: usize,
) -> Vec<usize> {
    let count = rows.len();
    let (mut near, mut factors) = (vec![0; count], vec![vec![[Magnitude::ONE; 2]; count]; count]);
    for &(selectivity, a, b) in links {
        for (a, b) in [(a, b), (b, a)] {
            near[a] |= 1 << b;
            factors[a][b][1] = selectivity;
        }
    }
    let factors: Vec<_> = factors.into_iter().map(|it| Nibbles::new(it.into_iter())).collect();
    let alone = |last: usize| Prefix {
        set: 1 << last,
        near: near[last],
        rows: rows[last],
        last,
        ..Prefix::default()
    };
    let mut levels = vec![Vec::from_iter((0..count).map(alone))];
    let (width, mut found) = ((2 * steps / (count * count)).max(1), FxHashMap::default());
    let mut followed = 1 << rival[0];
    for size in 1..count {
        for (before, prefix) in levels[size - 1].iter().enumerate() {
            for last in Set([prefix.near & !prefix.set]).iter() {
                let set = prefix.set | 1 << last;
                let rows = prefix.rows + rows[last] + factors[last].sum(&[prefix.set]);
                let (near, cost) = (prefix.near | near[last], prefix.cost + rows.value());
                let longer = Prefix { set, near, rows, cost, last, before };
                let known = found.entry(set).or_insert(longer);
                if cost < known.cost {
                    *known = longer;
                }
            }
        }
        let mut level: Vec<Prefix> = found.drain().map(|(_, prefix)| prefix).collect();
        followed |= 1 << rival[size];
        // Costs are not negative, so their bits are in order.
        level.sort_unstable_by_key(|it| (it.set != followed, it.cost.to_bits(), it.set));
        level.truncate(width);
        levels.push(level);
    }
    let mut place = 0;
    let mut order = Vec::from_iter(levels.iter().rev().map(|level| {
        let Prefix { last, before, .. } = level[place];
        place = before;
        last
    }));
    order.reverse();
    order
}
