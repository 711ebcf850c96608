//! The narrow space: a group for each connected run of items in a block.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::blocks::{Block, Layout, Span};
use super::links::Link;
use super::magnitude::Magnitude;
use super::problem::Problem;
use super::set::Part;
use crate::relational::components::Components;
use crate::relational::estimate::bits;
use crate::relational::{Estimate, Facts, Op, Props, Relational, ways};
use crate::{Cost, Key, Prediction, Space, Splits};

/// The bushy trees that keep the blocks of a [`Layout`] together and their items in order.
/// A block of `k` items has at most `k²/2` groups and `k³/6` splits.
pub(super) struct Ranges {
    problem: Arc<Problem>,
    layout: Layout,
    /// For each block, where its square of runs starts in `keys`.
    squares: Vec<usize>,
    /// For each first and last place in a block, the key of that run, if it is connected.
    keys: Vec<Option<u32>>,
    /// By key. The leaves come first, and are their own keys.
    groups: Vec<Group>,
}

/// A leaf, or two or more items of a block.
#[derive(Clone, Copy)]
struct Group {
    block: usize,
    first: usize,
    last: usize,
    prediction: Prediction,
}

impl Ranges {
    /// The links must connect all leaves.
    pub fn new(problem: Arc<Problem>, layout: Layout, links: &[Link]) -> Self {
        let (leaves, shares) = (&problem.leaves, &problem.shares);
        let leaf = |leaf| Group { block: 0, first: 0, last: 0, prediction: problem.input(leaf) };
        let mut groups: Vec<Group> = (0..leaves.len()).map(leaf).collect();
        let (mut squares, mut keys) = (Vec::new(), Vec::new());
        // For each item: its key, its rows, and the least that it adds to a plan that joins it.
        let mut item_keys: Vec<u32> = (0..leaves.len() as u32).collect();
        let mut item_rows: Vec<Magnitude> = leaves.iter().map(|leaf| leaf.magnitude).collect();
        let mut item_costs: Vec<Cost> = leaves.iter().map(|leaf| leaf.unavoidable).collect();

        for (block, (Block { items }, mut links)) in
            layout.blocks.iter().zip(layout.item_links(links)).enumerate()
        {
            let (width, square) = (items.len(), keys.len());
            squares.push(square);
            keys.resize(square + width * width, None);
            links.sort_unstable_by_key(|&(_, later)| later);
            // The whole block is the last run, and its values stay in these.
            let (mut rows, mut cost) = (Magnitude::ONE, Cost::ZERO);
            for first in (0..width).rev() {
                let (mut components, mut pieces) = (Components::new(width), 0);
                let mut links = links.iter().filter(|link| link.0 >= first).peekable();
                cost = Cost::ZERO;
                for (last, run_rows) in
                    (first..).zip(layout.prefix_rows(&problem, &items[first..], &item_rows))
                {
                    (rows, cost, pieces) = (run_rows, cost + item_costs[items[last]], pieces + 1);
                    while let Some(&(a, b)) = links.next_if(|link| link.1 == last) {
                        pieces -= usize::from(components.unite(a, b));
                    }
                    let key = &mut keys[square + first * width + last];
                    if first == last {
                        *key = Some(item_keys[items[first]]);
                    } else if pieces == 1 {
                        *key = Some(groups.len() as u32);
                        let size = size(&problem, &layout.span(items[first], items[last]), rows);
                        let prediction = Prediction { bound: cost + shares.output(size), size };
                        groups.push(Group { block, first, last, prediction });
                    }
                }
            }
            item_keys.push(groups.len() as u32 - 1);
            item_rows.push(rows);
            item_costs.push(cost + shares.intermediate(groups[groups.len() - 1].prediction.size));
        }
        Ranges { problem, layout, squares, keys, groups }
    }

    fn span(&self, key: Key) -> Span<'_> {
        if let Some(leaf) = self.input(key) {
            return self.layout.span(leaf, leaf);
        }
        let Group { block, first, last, .. } = self.groups[key as usize];
        let items = &self.layout.blocks[block].items;
        self.layout.span(items[first], items[last])
    }
}

/// The rows of a span: the product of its factors, unless the estimator knows better.
fn size(problem: &Problem, span: &Span<'_>, product: Magnitude) -> f64 {
    if problem.weights.sets.is_none() {
        return product.value();
    }
    problem.weights.rows(&problem.graph, &bits(span.leaves(), problem.leaves.len()))
}

impl Space<Relational> for Ranges {
    fn root(&self) -> Key {
        self.groups.len() as Key - 1
    }

    #[inline]
    fn input(&self, key: Key) -> Option<usize> {
        Some(key as usize).filter(|&leaf| leaf < self.problem.leaves.len())
    }

    fn inputs(&self, key: Key) -> Vec<usize> {
        self.span(key).leaves().collect()
    }

    fn split(&self, key: Key, _: u32, splits: &mut Splits<'_, Relational>) -> ControlFlow<()> {
        let Group { block, first, last, prediction } = self.groups[key as usize];
        let width = self.layout.blocks[block].items.len();
        let run = |first: usize, last: usize| {
            self.keys[self.squares[block] + first * width + last].map(Key::from)
        };
        for middle in first..last {
            let Some((mut left, mut right)) = run(first, middle).zip(run(middle + 1, last)) else {
                continue;
            };
            if !self.problem.graph.edges.is_empty() {
                match self.problem.orient(self.span(left), self.span(right)) {
                    Some((a, b)) if a.start > b.start => (left, right) = (right, left),
                    Some(_) => {}
                    None => continue,
                }
            }
            splits.offer(self, left, right, |a, b| {
                self.problem.floor(
                    || [left, right].map(|key| self.input(key)),
                    [a, b],
                    prediction.size,
                )
            })?;
        }
        ControlFlow::Continue(())
    }

    #[inline]
    fn predict(&self, key: Key) -> Prediction {
        self.groups[key as usize].prediction
    }

    fn may_provide(&self, required: &Props) -> bool {
        ways::join::may_provide(required)
    }

    fn operator(&self, left: Key, right: Key) -> Op {
        self.problem.join(&self.span(left), &self.span(right))
    }

    fn estimate(&self, _: Key, rows: f64, inputs: [&Estimate; 2]) -> Estimate {
        Problem::estimate(rows, inputs)
    }

    fn facts(&self, key: Key) -> Facts {
        self.problem.facts(&self.span(key))
    }
}
