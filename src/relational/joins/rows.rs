//! Sums over a set of leaves, laid out to be quick: a search asks for millions of them.

use super::links::Link;
use super::magnitude::Magnitude;
use super::problem::Problem;
use super::set::{Part, Set};
use crate::Cost;

/// For each four bits of a bitset, the combined value of each of their sixteen subsets. Combining
/// over a set then takes a look-up for each four bits, and no branch that depends on the set.
struct Nibbles<T>(Vec<[T; 16]>);

impl<T: Copy + Default> Nibbles<T> {
    fn new(values: impl ExactSizeIterator<Item = T>, combine: impl Fn(T, T) -> T) -> Self {
        let mut tables = vec![[T::default(); 16]; values.len().div_ceil(4)];
        for (i, value) in values.enumerate() {
            let (table, bit) = (&mut tables[i / 4], 1 << (i % 4));
            (0..16)
                .filter(|set| set & bit != 0)
                .for_each(|set| table[set] = combine(table[set], value));
        }
        Nibbles(tables)
    }

    #[inline(always)]
    fn fold(&self, words: &[u64], combine: impl Fn(T, T) -> T) -> T {
        let mut total = T::default();
        for (tables, mut word) in self.0.chunks(16).zip(words.iter().copied()) {
            for table in tables {
                total = combine(total, table[word as usize & 15]);
                word >>= 4;
            }
        }
        total
    }
}

/// Up to 64 terms. A term is a link, or a factor on three or more leaves, and holds for the sets
/// that have all its leaves.
struct Terms {
    /// For each leaf, the terms that need it.
    needing: Nibbles<u64>,
    factors: Nibbles<Magnitude>,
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
    /// Each leaf's rows, over its distinct values in each wide class.
    magnitudes: Nibbles<Magnitude>,
    costs: Nibbles<Cost>,
    /// The links come first, by ascending cost as a base join.
    terms: Vec<Terms>,
    /// The costs of the first 64 links at most, and then a bound for any other.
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
            magnitudes: Nibbles::new(own.iter().copied(), |a, b| a + b),
            costs: Nibbles::new(problem.leaves.iter().map(|leaf| leaf.unavoidable), |a, b| a + b),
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

        let terms: Vec<_> =
            links.iter().map(|&(_, set, factor)| (set, factor)).chain(wide).collect();
        rows.terms = terms.chunks(64).map(|terms| Terms::new(count, terms)).collect();
        rows
    }

    #[inline(always)]
    pub fn pair(&self, a: usize, b: usize) -> Magnitude {
        self.pairs[a * self.count + b]
    }

    #[inline(always)]
    pub fn totals(&self, problem: &Problem, set: Set<N>) -> Totals {
        let outside = set.0.map(|word| !word);
        let inside = |terms: &Terms| !terms.needing.fold(&outside, |a, b| a | b);
        let first = self.terms.first().map_or(0, inside);
        let mut product = Magnitude::ONE;
        if problem.weights.sets.is_none() {
            product = self.magnitudes.fold(&set.0, |a, b| a + b);
            for (i, terms) in self.terms.iter().enumerate() {
                product +=
                    terms.factors.fold(&[if i == 0 { first } else { inside(terms) }], |a, b| a + b);
            }
        }
        Totals {
            rows: self.finish(problem, set, product),
            leaves: self.costs.fold(&set.0, |a, b| a + b),
            base_join: self.base_joins
                [(first.trailing_zeros() as usize).min(self.base_joins.len() - 1)],
        }
    }

    /// The rows of a set, given the product of its leaves and terms.
    #[inline(always)]
    fn finish(&self, problem: &Problem, set: Set<N>, mut product: Magnitude) -> f64 {
        if let Some(rows) = &problem.weights.sets {
            return rows(&set.0);
        }
        for class in &self.classes {
            product +=
                class.iter().find(|member| set.contains(member.0)).map_or(Magnitude::ONE, |m| m.1);
        }
        product.value()
    }
}

impl Terms {
    fn new<const N: usize>(leaves: usize, terms: &[(Set<N>, Magnitude)]) -> Self {
        let mut needing = vec![0; leaves];
        for (bit, (set, _)) in terms.iter().enumerate() {
            set.iter().for_each(|leaf| needing[leaf] |= 1 << bit);
        }
        Terms {
            needing: Nibbles::new(needing.into_iter(), |a, b| a | b),
            factors: Nibbles::new(terms.iter().map(|term| term.1), |a, b| a + b),
        }
    }
}
