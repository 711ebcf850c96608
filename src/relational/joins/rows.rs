//! The rows of a set of leaves, laid out to be quick: a search asks for millions of them.

use super::links::Link;
use super::magnitude::Magnitude;
use super::nibbles::{Containment, Nibbles};
use super::problem::Problem;
use super::set::{Part, Set};

/// The factors of a [`Problem`], by set.
pub(super) struct Rows<const N: usize> {
    /// Each leaf's rows, over its distinct values in each wide class.
    leaves: Nibbles<Magnitude>,
    /// Factors that hold for the sets that have all their leaves, 64 at a time.
    terms: Vec<(Containment, Nibbles<Magnitude>)>,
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
        if problem.weights.sets.is_some() {
            let (leaves, terms, classes, pairs) = Default::default();
            return Rows { leaves, terms, classes, pairs, count, is_pairwise: false };
        }
        let mut own: Vec<Magnitude> = problem.leaves.iter().map(|leaf| leaf.magnitude).collect();
        let (mut classes, mut terms) = (Vec::new(), Vec::new());
        let mut pairs = vec![Magnitude::ONE; count * count];
        let mut add = |leaves: &[usize], factor| match *leaves {
            [a, b] => [a * count + b, b * count + a].into_iter().for_each(|at| pairs[at] += factor),
            _ => terms.push((leaves.iter().copied().collect::<Set<N>>(), factor)),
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

        let is_pairwise = classes.is_empty() && terms.is_empty();
        let links =
            links.iter().map(|&(a, b)| (Set::single(a) | Set::single(b), pairs[a * count + b]));
        terms.extend(links.filter(|link| link.1 != Magnitude::ONE));
        let table = |terms: &[(Set<N>, Magnitude)]| {
            let factors = Nibbles::new(terms.iter().map(|term| [Magnitude::ONE, term.1]));
            (Containment::new(count, terms.iter().map(|term| term.0)), factors)
        };
        let leaves = Nibbles::new(own.iter().map(|&rows| [Magnitude::ONE, rows]));
        let terms = terms.chunks(64).map(table).collect();
        Rows { leaves, terms, classes, pairs, count, is_pairwise }
    }

    /// Only for a graph that [is pairwise](Rows::is_pairwise).
    #[inline(always)]
    pub fn pair(&self, a: usize, b: usize) -> Magnitude {
        self.pairs[a * self.count + b]
    }

    #[inline(always)]
    pub fn of(&self, problem: &Problem, set: Set<N>) -> f64 {
        if problem.weights.sets.is_some() {
            return problem.weights.rows(&problem.graph, &set.0[..self.count.div_ceil(64)]);
        }
        let mut product = self.leaves.sum(&set.0);
        for (sets, factors) in &self.terms {
            product += factors.sum(&[sets.within(set)]);
        }
        for class in &self.classes {
            let least = class.iter().find(|member| set.contains(member.0));
            product += least.map_or(Magnitude::ONE, |member| member.1);
        }
        product.value()
    }
}
