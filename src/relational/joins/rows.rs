//! The rows of a set of leaves, laid out to be quick.

use super::magnitude::Magnitude;
use super::problem::Problem;
use super::set::{Part, Set};

/// The factors of a [`Problem`], as masks.
pub(super) struct Rows<const N: usize> {
    /// Each leaf's rows over its distinct values in each wide class, and its partners in `pairs`
    /// among the leaves before it.
    leaves: Vec<(Magnitude, Set<N>)>,
    /// The product of all factors on exactly two leaves, as a square matrix.
    pairs: Vec<Magnitude>,
    /// For each class of three or more, its members by ascending distinct values.
    classes: Vec<Vec<(usize, Magnitude)>>,
    /// The other factors on three or more leaves.
    others: Vec<(Set<N>, Magnitude)>,
}

impl<const N: usize> Rows<N> {
    pub fn new(problem: &Problem) -> Self {
        let count = problem.leaves.len();
        let mut rows = Rows {
            leaves: problem.leaves.iter().map(|leaf| (leaf.magnitude, Set::EMPTY)).collect(),
            pairs: vec![Magnitude::ONE; count * count],
            classes: Vec::new(),
            others: Vec::new(),
        };
        for (members, distinct) in problem.graph.classes.iter().zip(&problem.distinct) {
            if let [a, b] = members[..] {
                rows.add_pair(a.leaf, b.leaf, Magnitude::ONE - distinct[0].max(distinct[1]));
                continue;
            }
            let mut class: Vec<_> =
                members.iter().map(|m| m.leaf).zip(distinct.iter().copied()).collect();
            class.sort_by_key(|&(_, distinct)| distinct);
            class
                .iter()
                .for_each(|&(leaf, distinct)| rows.leaves[leaf].0 += Magnitude::ONE - distinct);
            rows.classes.push(class);
        }
        for (leaves, factor) in problem.factors() {
            match leaves[..] {
                [a, b] => rows.add_pair(a, b, factor),
                _ => rows.others.push((leaves.into_iter().collect(), factor)),
            }
        }
        rows
    }

    fn add_pair(&mut self, a: usize, b: usize, factor: Magnitude) {
        let count = self.leaves.len();
        self.pairs[a * count + b] += factor;
        self.pairs[b * count + a] += factor;
        let partners = &mut self.leaves[a.max(b)].1;
        *partners = *partners | Set::single(a.min(b));
    }

    /// Whether every factor is on two leaves.
    pub fn is_pairwise(&self) -> bool {
        self.classes.is_empty() && self.others.is_empty()
    }

    #[inline(always)]
    pub fn pair(&self, a: usize, b: usize) -> Magnitude {
        self.pairs[a * self.leaves.len() + b]
    }

    #[inline(always)]
    pub fn of(&self, problem: &Problem, set: Set<N>) -> f64 {
        if let Some(rows) = &problem.weights.sets {
            return rows(&set.0);
        }
        let mut rows = Magnitude::ONE;
        for leaf in set.iter() {
            let (own, partners) = self.leaves[leaf];
            rows += own + (partners & set).iter().map(|partner| self.pair(leaf, partner)).sum();
        }
        for class in &self.classes {
            rows +=
                class.iter().find(|member| set.contains(member.0)).map_or(Magnitude::ONE, |m| m.1);
        }
        rows +=
            self.others.iter().filter(|other| other.0.is_within(set)).map(|other| other.1).sum();
        rows.value()
    }
}
