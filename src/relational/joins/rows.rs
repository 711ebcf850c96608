//! Sums over a set of leaves, laid out to be quick: a search asks for millions of them.

use std::ops::Add;

use super::links::Link;
use super::magnitude::Magnitude;
use super::problem::Problem;
use super::set::{Part, Set};
use crate::Cost;

/// For each four bits of a bitset, the sum of each of their sixteen subsets. Summing over a set
/// then takes a look-up for each four bits, and no branch that depends on the set.
struct Nibbles<T>(Vec<[T; 16]>);

impl<T: Copy + Default + Add<Output = T>> Nibbles<T> {
    /// Each bit has a value for when it is clear, and one for when it is set.
    fn new(values: impl ExactSizeIterator<Item = [T; 2]>) -> Self {
        let mut tables = vec![[T::default(); 16]; values.len().div_ceil(4)];
        for (i, [clear, set]) in values.enumerate() {
            let (table, bit) = (&mut tables[i / 4], 1 << (i % 4));
            for lower in 0..bit {
                (table[lower], table[lower + bit]) = (table[lower] + clear, table[lower] + set);
            }
        }
        Nibbles(tables)
    }

    /// No bit past the last value may be set.
    #[inline(always)]
    fn sum(&self, words: &[u64]) -> T {
        let nibble = |at: usize| (words[at / 16 % words.len()] >> (at % 16 * 4)) as usize & 15;
        self.0.iter().enumerate().fold(T::default(), |sum, (at, table)| sum + table[nibble(at)])
    }
}

/// Which of up to 64 conditions a set lacks a leaf for.
#[derive(Clone, Copy, Default)]
struct Unmet(u64);

impl Add for Unmet {
    type Output = Unmet;

    #[inline(always)]
    #[expect(clippy::suspicious_arithmetic_impl, reason = "the sum of two sets is their union")]
    fn add(self, other: Unmet) -> Unmet {
        Unmet(self.0 | other.0)
    }
}

/// For each of `leaves`, which of the conditions need it.
fn needing<const N: usize>(leaves: usize, conditions: impl Iterator<Item = Set<N>>) -> Vec<Unmet> {
    let mut needing = vec![Unmet(0); leaves];
    for (bit, set) in conditions.enumerate() {
        set.iter().for_each(|leaf| needing[leaf].0 |= 1 << bit);
    }
    needing
}

/// What leaves add to a set by being in it, or by not being in it.
#[derive(Clone, Copy, Default)]
struct Sums {
    /// Their rows, over their distinct values in each wide class.
    rows: Magnitude,
    cost: Cost,
    base_joins: Unmet,
}

impl Add for Sums {
    type Output = Sums;

    #[inline(always)]
    fn add(self, other: Sums) -> Sums {
        let base_joins = self.base_joins + other.base_joins;
        Sums { rows: self.rows + other.rows, cost: self.cost + other.cost, base_joins }
    }
}

/// Up to 64 factors, each of which holds for the sets that have all its leaves.
struct Terms {
    unmet: Nibbles<Unmet>,
    factors: Nibbles<Magnitude>,
    /// A bit for each factor.
    all: u64,
}

impl Terms {
    fn new<const N: usize>(leaves: usize, terms: &[(Set<N>, Magnitude)]) -> Self {
        let needing = needing(leaves, terms.iter().map(|term| term.0));
        Terms {
            unmet: Nibbles::new(needing.into_iter().map(|unmet| [unmet, Unmet(0)])),
            factors: Nibbles::new(terms.iter().map(|term| [Magnitude::ONE, term.1])),
            all: u64::MAX >> (64 - terms.len()),
        }
    }

    #[inline(always)]
    fn product<const N: usize>(&self, set: Set<N>) -> Magnitude {
        self.factors.sum(&[self.all & !self.unmet.sum(&set.0).0])
    }
}

/// What a set's leaves, and the conditions among them, add up to.
pub(super) struct Totals {
    pub rows: f64,
    /// The sum of the leaves' unavoidable costs.
    pub leaves: Cost,
    /// The least that a join of two of the leaves adds to a larger plan.
    pub base_join: Cost,
}

/// The factors and costs of a [`Problem`], by set.
pub(super) struct Rows<const N: usize> {
    sums: Nibbles<Sums>,
    terms: Vec<Terms>,
    /// The costs of the 64 cheapest joins of two leaves at most, and then a bound for any other.
    base_joins: Vec<Cost>,
    /// For each class of three or more, its members by ascending distinct values.
    classes: Vec<Vec<(usize, Magnitude)>>,
    /// The product of all factors on exactly two leaves, as a square matrix.
    pairs: Vec<Magnitude>,
    count: usize,
    /// Whether every factor is on two leaves, and the estimator does not override them.
    pub is_pairwise: bool,
}

impl<const N: usize> Rows<N> {
    pub fn new(problem: &Problem, links: &[Link]) -> Self {
        let count = problem.leaves.len();
        let mut own: Vec<Magnitude> = problem.leaves.iter().map(|leaf| leaf.magnitude).collect();
        let (mut classes, mut wide) = (Vec::new(), Vec::new());
        let mut pairs = vec![Magnitude::ONE; count * count];
        let mut add = |leaves: &[usize], factor| match *leaves {
            [a, b] => [a * count + b, b * count + a].into_iter().for_each(|at| pairs[at] += factor),
            _ => wide.push((leaves.iter().copied().collect::<Set<N>>(), factor)),
        };
        for (members, distinct) in problem.graph.classes.iter().zip(&problem.distinct) {
            if let [a, b] = members[..] {
                add(&[a.leaf, b.leaf], Magnitude::ONE - distinct[0].max(distinct[1]));
                continue;
            }
            let mut class: Vec<_> =
                members.iter().map(|m| m.leaf).zip(distinct.iter().copied()).collect();
            class.sort_by_key(|&(_, distinct)| distinct);
            class.iter().for_each(|&(leaf, distinct)| own[leaf] += Magnitude::ONE - distinct);
            classes.push(class);
        }
        problem.factors().for_each(|(leaves, factor)| add(&leaves, factor));

        let mut rows = Rows {
            sums: Nibbles(Vec::new()),
            terms: Vec::new(),
            base_joins: Vec::new(),
            is_pairwise: classes.is_empty() && wide.is_empty() && problem.weights.sets.is_none(),
            classes,
            pairs,
            count,
        };
        let link = |&(a, b): &Link| {
            let (set, factor) = (Set::single(a) | Set::single(b), rows.pair(a, b));
            let size = rows.finish(problem, set, own[a] + own[b] + factor);
            let smaller = problem.leaves[a].rows.min(problem.leaves[b].rows);
            (problem.shares.intermediate(size) + problem.shares.smaller(smaller), set, factor)
        };
        let mut links: Vec<_> = links.iter().map(link).collect();
        links.sort_unstable_by_key(|link| link.0);
        rows.base_joins = links.iter().take(64).map(|link| link.0).collect();
        rows.base_joins.push(rows.base_joins.last().copied().unwrap_or_default());

        let needing = needing(count, links.iter().take(64).map(|link| link.1));
        rows.sums = Nibbles::new((0..count).map(|leaf| {
            let (cost, none) = (problem.leaves[leaf].unavoidable, Sums::default());
            [Sums { base_joins: needing[leaf], ..none }, Sums { rows: own[leaf], cost, ..none }]
        }));
        if problem.weights.sets.is_none() {
            let terms = links.iter().map(|&(_, set, factor)| (set, factor)).chain(wide);
            let terms: Vec<_> = terms.filter(|term| term.1 != Magnitude::ONE).collect();
            rows.terms = terms.chunks(64).map(|terms| Terms::new(count, terms)).collect();
        }
        rows
    }

    #[inline(always)]
    pub fn pair(&self, a: usize, b: usize) -> Magnitude {
        self.pairs[a * self.count + b]
    }

    #[inline(always)]
    pub fn totals(&self, problem: &Problem, set: Set<N>) -> Totals {
        let Sums { rows, cost, base_joins } = self.sums.sum(&set.0);
        let product = self.terms.iter().fold(rows, |product, terms| product + terms.product(set));
        let cheapest = (base_joins.0.trailing_ones() as usize).min(self.base_joins.len() - 1);
        Totals {
            rows: self.finish(problem, set, product),
            leaves: cost,
            base_join: self.base_joins[cheapest],
        }
    }

    /// The rows of a set, given the product of its leaves and terms.
    #[inline(always)]
    fn finish(&self, problem: &Problem, set: Set<N>, mut product: Magnitude) -> f64 {
        if problem.weights.sets.is_some() {
            return problem.weights.rows(&problem.graph, &set.0[..self.count.div_ceil(64)]);
        }
        for class in &self.classes {
            product +=
                class.iter().find(|member| set.contains(member.0)).map_or(Magnitude::ONE, |m| m.1);
        }
        product.value()
    }
}
