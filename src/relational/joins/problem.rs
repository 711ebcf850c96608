//! A join graph with its estimates, and what happens where two of its parts meet.

use std::sync::Arc;

use smallvec::SmallVec;

use super::exchanges::{self, Source};
use super::magnitude::Magnitude;
use super::rates::Shares;
use super::set::Part;
use crate::relational::{
    Cluster, ColumnSet, Edge, Estimate, Facts, Join, JoinGraph, JoinKey, JoinKind, Leaves, Op,
    Relational, Weights,
};
use crate::{Cost, Input, Prediction};

/// What all spaces for one join graph share.
pub(super) struct Problem {
    pub graph: Arc<JoinGraph>,
    pub weights: Arc<Weights>,
    pub leaves: Vec<Leaf>,
    /// For each member of each class, its distinct values.
    pub distinct: Vec<SmallVec<Magnitude, 2>>,
    pub shares: Shares,
    model: Relational,
}

pub(super) struct Leaf {
    pub rows: f64,
    pub magnitude: Magnitude,
    /// The cost of its cheapest plan.
    pub cost: Cost,
    /// That, and the least that a join pays to read it.
    pub unavoidable: Cost,
    source: Source,
    columns: ColumnSet,
    conditions: SmallVec<Condition, 4>,
}

/// An index into one of the lists of a [`JoinGraph`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Condition {
    Class(u32),
    Predicate(u32),
    Edge(u32),
}

/// Whether `part` has the leaves that one side of an edge needs, and none beyond its limit.
fn fits(part: &impl Part, needs: &Leaves, limit: Option<&Leaves>) -> bool {
    needs.iter().all(|&leaf| part.contains(leaf))
        && limit.is_none_or(|limit| part.leaves().all(|leaf| limit.binary_search(&leaf).is_ok()))
}

impl Problem {
    pub fn new(
        model: &Relational,
        graph: &Arc<JoinGraph>,
        weights: &Arc<Weights>,
        inputs: &[Input<'_, Relational>],
    ) -> Self {
        let shares = Shares::new(model.cost().join_rates());
        let leaf = |(input, &rows): (&Input<'_, Relational>, &f64)| {
            // A join is costed from the input's own estimate, which may be zero.
            let read = input.estimate.rows;
            Leaf {
                rows: read,
                magnitude: Magnitude::of(rows),
                cost: input.cost,
                unavoidable: input.cost + shares.input(read),
                source: Source::of_leaf(input),
                columns: input.estimate.columns.clone(),
                conditions: SmallVec::new(),
            }
        };
        let mut leaves: Vec<Leaf> = inputs.iter().zip(&weights.leaves).map(leaf).collect();
        for (class, members) in (0..).zip(&graph.classes) {
            members.iter().for_each(|m| leaves[m.leaf].conditions.push(Condition::Class(class)));
        }
        for (i, predicate) in (0..).zip(&graph.predicates) {
            predicate
                .leaves
                .iter()
                .for_each(|&l| leaves[l].conditions.push(Condition::Predicate(i)));
        }
        for (i, edge) in (0..).zip(&graph.edges) {
            edge.needs().for_each(|leaf| leaves[leaf].conditions.push(Condition::Edge(i)));
        }
        let distinct = |class: &Vec<f64>| class.iter().map(|&d| Magnitude::of(d)).collect();
        Problem {
            graph: Arc::clone(graph),
            weights: Arc::clone(weights),
            distinct: weights.classes.iter().map(distinct).collect(),
            leaves,
            shares,
            model: model.clone(),
        }
    }

    /// The leaves and the factor of each predicate and edge.
    pub fn factors(&self) -> impl Iterator<Item = (Leaves, Magnitude)> {
        let predicates = self.graph.predicates.iter().map(|predicate| predicate.leaves.clone());
        let leaves = predicates.chain(self.graph.edges.iter().map(|edge| edge.needs().collect()));
        let factors = self.weights.predicates.iter().chain(&self.weights.edges);
        leaves.zip(factors.map(|&factor| Magnitude::of(factor)))
    }

    /// What is known of a leaf as the input of a split.
    #[inline]
    pub fn input(&self, leaf: usize) -> Prediction {
        Prediction { bound: self.leaves[leaf].cost, size: self.leaves[leaf].rows }
    }

    /// The least that a join of inputs with these rows costs, with the exchanges directly below it.
    /// `leaves` tells which of the two are leaves.
    #[inline(always)]
    pub fn floor(
        &self,
        leaves: impl FnOnce() -> [Option<usize>; 2],
        inputs: [f64; 2],
        rows: f64,
    ) -> Cost {
        let [left, right] = inputs;
        if self.model.cluster().is_none() {
            return Cost::new(self.model.cost().join_floor(left, right, rows));
        }
        self.floor_on_cluster(leaves(), inputs, rows)
    }

    #[inline(never)]
    fn floor_on_cluster(&self, leaves: [Option<usize>; 2], inputs: [f64; 2], rows: f64) -> Cost {
        self.shares.join(inputs[0], inputs[1], rows) + self.exchanges(|| leaves, inputs)
    }

    /// What those exchanges, and the work that they repeat, add to the shares of a join.
    #[inline(always)]
    pub fn exchanges(&self, leaves: impl FnOnce() -> [Option<usize>; 2], rows: [f64; 2]) -> Cost {
        self.model.cluster().map_or(Cost::ZERO, |it| self.exchanges_on(it, leaves(), rows))
    }

    fn exchanges_on(&self, cluster: &Cluster, leaves: [Option<usize>; 2], rows: [f64; 2]) -> Cost {
        let input =
            |at: usize| (leaves[at].map_or(Source::Join, |it| self.leaves[it].source), rows[at]);
        exchanges::least(cluster, &self.shares.rates, [input(0), input(1)])
    }

    /// The conditions that apply where two parts meet, in the graph's order.
    fn between(&self, a: &impl Part, b: &impl Part) -> SmallVec<Condition, 8> {
        let mut found = if a.len() <= b.len() { self.reaching(a, b) } else { self.reaching(b, a) };
        found.sort_unstable();
        found.dedup();
        found
    }

    /// Those conditions, found from the leaves of `small`; some more than once.
    fn reaching(&self, small: &impl Part, large: &impl Part) -> SmallVec<Condition, 8> {
        fn spans(
            mut leaves: impl Iterator<Item = usize> + Clone,
            a: &impl Part,
            b: &impl Part,
        ) -> bool {
            leaves.clone().any(|leaf| b.contains(leaf))
                && leaves.all(|leaf| a.contains(leaf) || b.contains(leaf))
        }
        let JoinGraph { classes, predicates, edges, .. } = &*self.graph;
        let applies = |&&condition: &&Condition| match condition {
            Condition::Class(i) => classes[i as usize].iter().any(|m| large.contains(m.leaf)),
            Condition::Predicate(i) => {
                spans(predicates[i as usize].leaves.iter().copied(), small, large)
            }
            Condition::Edge(i) => spans(edges[i as usize].needs(), small, large),
        };
        let mut found = SmallVec::new();
        for leaf in small.leaves() {
            for condition in self.leaves[leaf].conditions.iter().filter(applies) {
                found.push(*condition);
            }
        }
        found
    }

    /// The selectivity of the join of two parts.
    pub fn selectivity(&self, a: &impl Part, b: &impl Part) -> Magnitude {
        let factor = |condition| match condition {
            Condition::Class(i) => {
                let members = self.graph.classes[i as usize].iter().zip(&self.distinct[i as usize]);
                let in_a =
                    members.clone().filter(|(m, _)| a.contains(m.leaf)).map(|(_, &d)| d).min();
                let in_b = members.filter(|(m, _)| b.contains(m.leaf)).map(|(_, &d)| d).min();
                Magnitude::ONE - in_a.max(in_b).unwrap_or_default()
            }
            Condition::Predicate(i) => Magnitude::of(self.weights.predicates[i as usize]),
            Condition::Edge(i) => Magnitude::of(self.weights.edges[i as usize]),
        };
        self.between(a, b).into_iter().map(factor).sum()
    }

    /// Puts two parts in the order of their join's inputs, unless joining them is not valid.
    #[inline(always)]
    pub fn orient<P: Part>(&self, a: P, b: P) -> Option<(P, P)> {
        if self.graph.edges.is_empty() { Some((a, b)) } else { self.orient_by_edges(a, b) }
    }

    #[inline(never)]
    fn orient_by_edges<P: Part>(&self, a: P, b: P) -> Option<(P, P)> {
        let (conditions, mut swap) = (self.between(&a, &b), false);
        for condition in &conditions {
            let Condition::Edge(i) = *condition else { continue };
            let Edge { join, left, right, left_limit, right_limit } = &self.graph.edges[i as usize];
            let valid =
                |l, r| fits(r, right, right_limit.as_ref()) && fits(l, left, left_limit.as_ref());
            swap = !valid(&a, &b);
            if (swap && !valid(&b, &a)) || (join.kind != JoinKind::Inner && conditions.len() > 1) {
                return None;
            }
        }
        Some(if swap { (b, a) } else { (a, b) })
    }

    /// Whether no plan for the whole graph can join the leaves that `has` before the rest: they
    /// mix a limited side of an edge with other leaves, but do not complete that edge.
    pub fn is_dead_end(&self, count: usize, has: impl Fn(usize) -> bool) -> bool {
        let spills = |needs: &Leaves, limit: &Option<Leaves>| {
            needs.iter().any(|&leaf| has(leaf))
                && limit
                    .as_ref()
                    .is_some_and(|limit| limit.iter().filter(|&&l| has(l)).count() < count)
        };
        self.graph.edges.iter().any(|edge| {
            (spills(&edge.right, &edge.right_limit) || spills(&edge.left, &edge.left_limit))
                && !edge.needs().all(&has)
        })
    }

    /// The logical join of two parts that [`Problem::orient`] has passed.
    pub fn join(&self, left: &impl Part, right: &impl Part) -> Op {
        let JoinGraph { classes, predicates, edges, .. } = &*self.graph;
        let mut join = Join::new(JoinKind::Inner);
        let is_left = |leaves: &[usize], column| {
            leaves
                .iter()
                .any(|&leaf| left.contains(leaf) && self.leaves[leaf].columns.contains(column))
        };
        for condition in self.between(left, right) {
            match condition {
                Condition::Class(i) => {
                    let members = &classes[i as usize];
                    let l = members.iter().find(|member| left.contains(member.leaf));
                    let r = members.iter().find(|member| right.contains(member.leaf));
                    join.keys.extend(l.zip(r).map(|(l, r)| JoinKey::columns(l.column, r.column)));
                }
                Condition::Predicate(i) => {
                    let predicate = &predicates[i as usize];
                    join.add_with(&predicate.condition, |column| {
                        is_left(&predicate.leaves, column)
                    });
                }
                Condition::Edge(i) => {
                    let edge = &edges[i as usize];
                    if edge.join.kind != JoinKind::Inner {
                        return Op::Join(Arc::clone(&edge.join));
                    }
                    let is_left =
                        |column| is_left(&edge.left, column) || is_left(&edge.right, column);
                    edge.join.conjuncts().for_each(|conjunct| join.add_with(&conjunct, is_left));
                }
            }
        }
        Op::Join(Arc::new(join))
    }

    /// The estimate of a partial join.
    #[inline]
    pub fn estimate(rows: f64, [left, right]: [&Estimate; 2]) -> Estimate {
        Estimate::new(rows, left.columns.union(&right.columns))
    }

    /// The facts of a partial join.
    pub fn facts(&self, part: &impl Part) -> Facts {
        let mut columns = ColumnSet::default();
        part.leaves().for_each(|leaf| columns.insert_all(&self.leaves[leaf].columns));
        Facts { columns, ..Facts::default() }
    }
}
