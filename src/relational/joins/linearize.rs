//! Good left-deep orders, by the IKKBZ algorithm over a spanning tree of the most selective links.

use super::magnitude::Magnitude;
use crate::relational::components::Components;

/// A run of items that stay together in the order.
#[derive(Clone, Copy)]
struct Run {
    first: usize,
    last: usize,
    /// The factor by which it changes the rows.
    growth: f64,
    /// Its C_out for each row that goes in.
    cost: f64,
}

impl Run {
    /// Runs that nothing else constrains are cheapest in ascending rank.
    fn rank(&self) -> f64 {
        (self.growth - 1.0) / self.cost
    }
}

/// Items with their rows, connected by links with their selectivities.
pub(super) struct Spanning {
    rows: Vec<Magnitude>,
    near: Vec<Vec<(usize, Magnitude)>>,
}

impl Spanning {
    /// The links must connect all items.
    pub fn new(rows: Vec<Magnitude>, mut links: Vec<(Magnitude, usize, usize)>) -> Self {
        links.sort_unstable();
        let mut components = Components::new(rows.len());
        let mut near = vec![Vec::new(); rows.len()];
        for (selectivity, a, b) in links.into_iter().filter(|&(_, a, b)| components.unite(a, b)) {
            near[a].push((b, selectivity));
            near[b].push((a, selectivity));
        }
        Spanning { rows, near }
    }

    /// The best order that starts with `root`, and its C_out.
    pub fn order_from(&self, root: usize) -> (f64, Vec<usize>) {
        // Keeps products of many factors from overflowing, at the price of their order.
        let cap = |value: f64| value.clamp(1e-150, 1e150);
        let mut visits = vec![(root, root, Magnitude::ONE)];
        for next in 0..self.rows.len() {
            let (item, parent, _) = visits[next];
            let children = self.near[item].iter().filter(|near| near.0 != parent);
            visits.extend(children.map(|&(child, selectivity)| (child, item, selectivity)));
        }
        // For each item, the runs of its subtree in descending rank, and the item after it.
        let mut runs: Vec<Vec<Run>> = vec![Vec::new(); self.rows.len()];
        let mut after = vec![root; self.rows.len()];
        for &(item, parent, selectivity) in visits.iter().rev() {
            let mut below = std::mem::take(&mut runs[item]);
            below.sort_by(|a, b| b.rank().total_cmp(&a.rank()));
            let growth = (self.rows[item] + selectivity).value();
            let mut run = Run { first: item, last: item, growth, cost: growth };
            // An item must come before its subtree, so it takes in all that would rather precede it.
            while let Some(next) = below.pop_if(|next| item == root || next.rank() <= run.rank()) {
                after[run.last] = next.first;
                let cost = cap(run.cost + run.growth * next.cost);
                run = Run { last: next.last, growth: cap(run.growth * next.growth), cost, ..run };
            }
            below.push(run);
            if below.len() > runs[parent].len() {
                std::mem::swap(&mut below, &mut runs[parent]);
            }
            runs[parent].append(&mut below);
        }
        let order = std::iter::successors(Some(root), |&item| Some(after[item]));
        (runs[root][0].cost - self.rows[root].value(), order.take(self.rows.len()).collect())
    }
}
