//! The cheapest plan for an inner join graph, from trying every split of every subset.

use std::collections::HashMap;

use mocona::relational::{
    Algorithm, ColumnId, CostModel, Estimate, Estimator, Join, JoinGraph, JoinKey, JoinKind, Op,
    Planner, Props, Statistics, Weights,
};
use mocona::{Config, Tree};

struct BruteForce<'a> {
    graph: &'a JoinGraph,
    weights: Weights,
    leaf_costs: Vec<f64>,
    cost: &'a dyn CostModel,
    known: HashMap<(u64, Vec<ColumnId>), f64>,
}

/// The cost of the best plan for a query that is a join, with or without `ORDER BY` on top.
pub fn optimum(planner: &Planner, query: &Tree<Op>) -> f64 {
    let config = Config::default();
    let mut tree = planner.rewrite(query, &config).unwrap();
    let mut order = Vec::new();
    if let Op::OrderBy(keys) = tree.op() {
        order.extend(keys.iter().map(|key| key.column));
        tree = tree.inputs()[0].clone();
    }
    let Op::JoinGraph(graph) = tree.op() else { panic!("not a join graph: {tree:?}") };
    let plan = |leaf| planner.optimizer().optimize(leaf, Props::default(), &config).unwrap().plan;
    let leaves: Vec<_> = tree.inputs().iter().map(plan).collect();
    let estimates: Vec<&Estimate> = leaves.iter().map(|leaf| &leaf.op().estimate).collect();
    let mut search = BruteForce {
        graph,
        weights: Statistics.weigh(graph, &estimates),
        leaf_costs: leaves.iter().map(|leaf| leaf.op().cost).collect(),
        cost: planner.optimizer().model().cost(),
        known: HashMap::new(),
    };
    search.best((1 << leaves.len()) - 1, &order)
}

impl BruteForce<'_> {
    fn rows(&self, set: u64) -> f64 {
        self.weights.rows(self.graph, &[set])
    }

    /// For each class with members on both sides, the first on each.
    fn keys(&self, left: u64, right: u64) -> Vec<[ColumnId; 2]> {
        let keys = self.graph.classes.iter().filter_map(|class| {
            let first = |set: u64| class.iter().find(|member| set >> member.leaf & 1 == 1);
            Some([first(left)?.column, first(right)?.column])
        });
        keys.collect()
    }

    /// Whether no class links the set with the other leaves.
    fn is_closed(&self, set: u64) -> bool {
        self.keys(set, !set).is_empty()
    }

    fn is_connected(&self, set: u64) -> bool {
        (1..set)
            .filter(|part| part & set == *part)
            .all(|part| !self.keys(part, set ^ part).is_empty())
    }

    fn best(&mut self, set: u64, order: &[ColumnId]) -> f64 {
        if let Some(&cost) = self.known.get(&(set, order.to_vec())) {
            return cost;
        }
        let rows = self.rows(set);
        let mut best = match order {
            [] if set.is_power_of_two() => self.leaf_costs[set.ilog2() as usize],
            [] => f64::INFINITY,
            _ => self.best(set, &[]) + self.cost.other(&Op::Sort(Default::default()), rows, rows),
        };
        for left in (1..set).filter(|part| part & set == *part) {
            let sides = [left, set ^ left];
            let whole_components = sides.iter().all(|&side| self.is_closed(side));
            if whole_components || [left, set ^ left, set].iter().all(|&s| self.is_connected(s)) {
                best = best.min(self.split(sides, order));
            }
        }
        self.known.insert((set, order.to_vec()), best);
        best
    }

    fn split(&mut self, [left, right]: [u64; 2], order: &[ColumnId]) -> f64 {
        let (model, mut join, mut keys) =
            (self.cost, Join::new(JoinKind::Inner), self.keys(left, right));
        join.keys.extend(keys.iter().map(|&[left, right]| JoinKey::columns(left, right)));
        let rows = [left, right, left | right].map(|set| self.rows(set));
        let cost = |algorithm| model.join(algorithm, &join, rows[0], rows[1], rows[2]);
        let mut best = f64::INFINITY;
        if order.is_empty() {
            let algorithm = if keys.is_empty() { Algorithm::NestedLoop } else { Algorithm::Hash };
            best = cost(algorithm) + self.best(left, &[]) + self.best(right, &[]);
        }
        // A merge takes the required columns first, and its other keys as they come.
        let place = |key: &[ColumnId; 2]| order.iter().position(|column| key.contains(column));
        keys.sort_by_key(|key| place(key).unwrap_or(usize::MAX));
        if !keys.is_empty() && keys.iter().filter_map(place).eq(0..order.len()) {
            let [l, r] = [0, 1].map(|side| keys.iter().map(|key| key[side]).collect::<Vec<_>>());
            best = best.min(cost(Algorithm::Merge) + self.best(left, &l) + self.best(right, &r));
        }
        best
    }
}
