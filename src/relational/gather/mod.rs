//! Turns a tree of joins and filters into a [`JoinGraph`] over filtered leaves.
//!
//! One firing takes in the whole tree and places each predicate once. Rules that moved a filter
//! down, or merged two graphs, one join at a time would take quadratic time.

mod conflicts;
mod equalities;
mod region;

use std::sync::Arc;

use conflicts::Conflicts;
use equalities::Equalities;
use region::{Binary, Region};
use rustc_hash::FxHashSet;

use super::logic::deduplicate;
use super::rules::filtered;
use super::{
    Comparison, Edge, Join, JoinGraph, JoinKind, Leaves, Op, Predicate, Relational, Scalar,
};
use crate::Call;

/// Rewrites the join, or the filter over a join, at the root of `call`.
pub(super) fn gather(call: &mut Call<'_, Relational>) {
    let mut cuts = FxHashSet::default();
    loop {
        let mut region = Region::collect(call, &cuts);
        // Only Hep lets a rule look below its pattern.
        if region.nodes[0].join.is_none() {
            return;
        }
        region.simplify();
        let mut placement = Placement::new(&region, call);
        (0..region.nodes.len()).rev().for_each(|node| placement.add_node(node));
        if placement.cuts.is_empty() {
            return placement.emit(call);
        }
        cuts.extend(placement.cuts.iter().map(|&node| region.nodes[node].handle.0));
    }
}

/// Where the conjuncts of a region go. Leaves are numbered as written until the very end.
struct Placement<'r> {
    region: &'r Region<'r>,
    /// The leaves in the order of their labels, which is the order of the graph's inputs.
    order: Vec<usize>,
    /// The inverse of `order`.
    rank: Vec<usize>,
    conflicts: Conflicts<'r>,
    equalities: Equalities,
    /// The conjuncts that run on each leaf.
    filters: Vec<Vec<Scalar>>,
    /// The conjuncts that run above the whole graph.
    top: Vec<Scalar>,
    predicates: Vec<Predicate>,
    /// Each edge, with the inputs of its written join.
    edges: Vec<(Edge, [usize; 2])>,
    /// The joins that need a filter directly above them, such as `IS NULL` on a padded column.
    /// A graph has no place for one, so each becomes a leaf, and later a graph of its own.
    cuts: Vec<usize>,
}

impl<'r> Placement<'r> {
    fn new(region: &'r Region<'r>, call: &Call<'_, Relational>) -> Self {
        let label = |leaf: usize| call.facts(region.nodes[region.leaves[leaf]].handle).label;
        let mut labels: Vec<_> = (0..region.leaves.len()).map(|leaf| (label(leaf), leaf)).collect();
        labels.sort_unstable();
        let order: Vec<usize> = labels.iter().map(|(_, leaf)| *leaf).collect();
        let mut rank = vec![0; order.len()];
        order.iter().enumerate().for_each(|(at, &leaf)| rank[leaf] = at);
        Placement {
            region,
            conflicts: Conflicts::new(region),
            equalities: Equalities::new(region),
            filters: vec![Vec::new(); order.len()],
            top: Vec::new(),
            predicates: Vec::new(),
            edges: Vec::new(),
            cuts: Vec::new(),
            order,
            rank,
        }
    }

    fn add_node(&mut self, at: usize) {
        let (node, conjuncts) = (&self.region.nodes[at], &self.region.conjuncts);
        match &node.join {
            Some(join) if join.kind == JoinKind::Inner => {
                conjuncts[join.condition.clone()].iter().for_each(|one| self.place(one, at));
            }
            Some(join) => self.add_edge(at, join),
            None => {}
        }
        conjuncts[node.filters.clone()].iter().for_each(|one| self.place(one, at));
    }

    /// Places a conjunct that filters the result of node `origin`.
    fn place(&mut self, conjunct: &Scalar, origin: usize) {
        let region = self.region;
        let block = region.nodes[origin].block;
        if conjunct.is_volatile() {
            return self.top.push(conjunct.clone());
        }
        let mut read = region.read_by([conjunct]);
        if read.is_empty() {
            let below = region.nodes[origin].leaves.clone();
            read.extend(below.min_by_key(|&l| (region.block_of(l) != block, self.rank[l])));
        }
        if read.len() > 1 && matches!(conjunct, Scalar::Or(_)) {
            for &leaf in read.iter().filter(|&&leaf| region.block_of(leaf) == block) {
                self.filters[leaf].extend(conjunct.implied(&|c| region.leaf_of(c) == leaf));
            }
        }
        if read.iter().any(|&leaf| region.block_of(leaf) != block) {
            self.place_late(conjunct, read, block);
        } else if let Scalar::Compare(Comparison::Eq, pair) = conjunct
            && let [Scalar::Column(a), Scalar::Column(b)] = **pair
            && a != b
        {
            self.equalities.equate(a, b);
        } else if let [leaf] = read[..] {
            self.filters[leaf].push(conjunct.clone());
        } else {
            self.predicates.push(Predicate { leaves: read, condition: conjunct.clone() });
        }
    }

    /// Places a conjunct that reads a padded column or a mark, and so has to wait for that join.
    fn place_late(&mut self, conjunct: &Scalar, read: Leaves, block: usize) {
        let region = self.region;
        let needs = self.conflicts.add_predicate(read, block);
        let mut at = region.leaves[needs[0]];
        while !region.nodes[at].leaves.contains(&needs[needs.len() - 1]) {
            at = region.nodes[at].parent;
        }
        match &region.nodes[at].join {
            Some(Binary { kind: JoinKind::Inner, inputs, .. }) => {
                let on_left = |leaf: &usize| region.nodes[inputs[0]].leaves.contains(leaf);
                let (left, right) = needs.into_iter().partition(on_left);
                let join = self.join(JoinKind::Inner, &[conjunct], inputs[0]);
                self.push_edge(join, [left, right], *inputs);
            }
            _ if at == 0 => self.top.push(conjunct.clone()),
            _ => self.cuts.push(at),
        }
    }

    /// Adds a join that is not inner, and moves what it can of its condition into its inputs.
    fn add_edge(&mut self, at: usize, binary: &Binary<'_>) {
        let region = self.region;
        let (kind, [left, right]) = (binary.kind, binary.inputs);
        let filters_right = !matches!(kind, JoinKind::Full | JoinKind::NullAwareAnti);
        let mut condition = Vec::new();
        for conjunct in &region.conjuncts[binary.condition.clone()] {
            let fits = |input| {
                !conjunct.is_volatile() && conjunct.reads_only(&|c| region.is_below(c, input))
            };
            if filters_right && fits(right) {
                self.place(conjunct, right);
            } else if kind == JoinKind::Semi && fits(left) {
                self.place(conjunct, left);
            } else {
                condition.push(conjunct);
            }
        }
        let join = match kind {
            JoinKind::NullAwareAnti => Arc::clone(binary.written),
            _ => self.join(kind, &condition, left),
        };
        for key in join.keys.iter().filter(|key| filters_right && !key.null_safe) {
            if let (Some(from), Some(to)) = (key.left.as_column(), key.right.as_column())
                && region.block_of(region.leaf_of(to)) == right
            {
                self.equalities.pass_on(from, to);
            }
        }
        let needs = self.conflicts.add_join(at, kind, binary.inputs, &condition);
        self.push_edge(join, needs, binary.inputs);
    }

    fn join(&self, kind: JoinKind, condition: &[&Scalar], left: usize) -> Arc<Join> {
        let mut join = Join::new(kind);
        condition.iter().for_each(|one| join.add_with(one, |c| self.region.is_below(c, left)));
        Arc::new(join)
    }

    fn push_edge(&mut self, join: Arc<Join>, [left, right]: [Leaves; 2], inputs: [usize; 2]) {
        self.edges.push((Edge { join, left, right, left_limit: None, right_limit: None }, inputs));
    }

    fn emit(mut self, call: &mut Call<'_, Relational>) {
        let (region, written) = (self.region, self.written());
        let ranked = |mut leaves: Leaves| {
            leaves.iter_mut().for_each(|leaf| *leaf = self.rank[*leaf]);
            leaves.sort_unstable();
            leaves.dedup();
            leaves
        };
        let limit = |input: usize| {
            let opens_block = region.nodes[input].block == input;
            opens_block.then(|| ranked(self.conflicts.limit(input)))
        };
        let edges = self.edges.into_iter().map(|(edge, [left, right])| Edge {
            left: ranked(edge.left),
            right: ranked(edge.right),
            left_limit: limit(left),
            right_limit: limit(right),
            ..edge
        });
        let predicates = self.predicates.into_iter();
        let graph = JoinGraph {
            classes: self.equalities.finish(region, &self.rank, &mut self.filters),
            predicates: predicates.map(|p| Predicate { leaves: ranked(p.leaves), ..p }).collect(),
            edges: edges.collect(),
            written,
            rewrites: 0,
        };
        let inputs = self.order.iter().map(|&leaf| {
            let mut filters = std::mem::take(&mut self.filters[leaf]);
            deduplicate(&mut filters);
            filtered(call, region.nodes[region.leaves[leaf]].handle, filters)
        });
        let inputs: Vec<_> = inputs.collect();
        let graph = call.node(Op::JoinGraph(Arc::new(graph)), inputs);
        let result = filtered(call, graph, self.top);
        call.emit_handle(result);
    }

    fn written(&self) -> Vec<[usize; 2]> {
        let mut written = Vec::with_capacity(self.rank.len() - 1);
        let mut numbers = vec![0; self.region.nodes.len()];
        for (at, node) in self.region.nodes.iter().enumerate().rev() {
            numbers[at] = match &node.join {
                Some(join) => {
                    written.push(join.inputs.map(|input| numbers[input]));
                    self.rank.len() + written.len() - 1
                }
                None => self.rank[node.leaves.start],
            };
        }
        written
    }
}
