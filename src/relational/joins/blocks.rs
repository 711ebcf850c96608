//! Cuts a join tree into blocks, and puts the items of each block in an order.
//!
//! This is Neumann and Radke's way with large queries (2018): linearize, and past a size that even
//! that can take, improve a greedy tree piece by piece.

use std::ops::Range;

use super::beam;
use super::budget::Narrowing;
use super::greedy::Joins;
use super::linearize::Spanning;
use super::links::Link;
use super::magnitude::Magnitude;
use super::problem::Problem;
use super::set::Part;

/// A piece of a join tree. Its items are leaves, or blocks before it.
#[derive(Clone)]
pub(super) struct Block {
    /// Numbers below the count of leaves are leaves; the others count on through the blocks.
    pub items: Vec<usize>,
}

/// Blocks, inputs first, with the leaves laid out so that every run of items is a run of leaves.
pub(super) struct Layout {
    pub blocks: Vec<Block>,
    /// The leaf at each position, and the position of each leaf.
    leaves: Vec<usize>,
    positions: Vec<usize>,
    /// The positions of each item.
    spans: Vec<Range<usize>>,
}

/// The leaves at some positions of a [`Layout`].
#[derive(Clone, Copy)]
pub(super) struct Span<'a> {
    layout: &'a Layout,
    pub start: usize,
    end: usize,
}

impl Part for Span<'_> {
    fn len(&self) -> usize {
        self.end - self.start
    }

    fn contains(&self, leaf: usize) -> bool {
        (self.start..self.end).contains(&self.layout.positions[leaf])
    }

    fn leaves(&self) -> impl Iterator<Item = usize> {
        self.layout.leaves[self.start..self.end].iter().copied()
    }
}

impl Layout {
    /// Cuts a tree into blocks of at most `width` items, each in the tree's own order.
    pub fn of_tree(leaves: usize, joins: &Joins, width: usize) -> Self {
        let mut blocks = Vec::new();
        let mut items: Vec<Vec<usize>> = (0..leaves).map(|leaf| vec![leaf]).collect();
        for inputs in joins {
            let mut sides = inputs.map(|input| std::mem::take(&mut items[input]));
            while sides[0].len() + sides[1].len() > width {
                let larger = &mut sides[usize::from(sides[1].len() > sides[0].len())];
                blocks
                    .push(Block { items: std::mem::replace(larger, vec![leaves + blocks.len()]) });
            }
            let [mut left, right] = sides;
            left.extend(right);
            items.push(left);
        }
        blocks.extend(items.pop().map(|items| Block { items }));
        Layout::new(leaves, blocks)
    }

    fn new(count: usize, blocks: Vec<Block>) -> Self {
        let mut spans = vec![0..1; count];
        for block in &blocks {
            spans.push(0..block.items.iter().map(|&item| spans[item].len()).sum());
        }
        for (i, block) in blocks.iter().enumerate().rev() {
            let mut start = spans[count + i].start;
            for &item in &block.items {
                spans[item] = start..start + spans[item].len();
                start = spans[item].end;
            }
        }
        let positions: Vec<usize> = spans[..count].iter().map(|span| span.start).collect();
        let mut leaves = vec![0; count];
        positions.iter().enumerate().for_each(|(leaf, &position)| leaves[position] = leaf);
        Layout { blocks, leaves, positions, spans }
    }

    /// The leaves of the items from `first` to `last`, which are of one block and in order.
    pub fn span(&self, first: usize, last: usize) -> Span<'_> {
        Span { layout: self, start: self.spans[first].start, end: self.spans[last].end }
    }

    /// For each block, which of its items are linked, as pairs of places in it, the lower first.
    pub fn item_links(&self, links: &[Link]) -> Vec<Vec<Link>> {
        // The block and the place of each item. A block comes after those that it contains.
        let mut homes = vec![(usize::MAX, 0); self.spans.len()];
        for (block, Block { items }) in self.blocks.iter().enumerate() {
            items.iter().enumerate().for_each(|(place, &item)| homes[item] = (block, place));
        }
        let mut linked = vec![Vec::new(); self.blocks.len()];
        for &(a, b) in links {
            let (mut a, mut b) = (homes[a], homes[b]);
            while a.0 != b.0 {
                let lower = if a.0 < b.0 { &mut a } else { &mut b };
                *lower = homes[self.leaves.len() + lower.0];
            }
            linked[a.0].push((a.1.min(b.1), a.1.max(b.1)));
        }
        for links in &mut linked {
            links.sort_unstable();
            links.dedup();
        }
        linked
    }

    /// The same blocks in other orders: for each block, its best left-deep orders from different
    /// starts. The links must connect all leaves.
    pub fn linearized(&self, problem: &Problem, links: &[Link], effort: &Narrowing) -> Vec<Layout> {
        if effort.orders == 0 {
            return Vec::new();
        }
        let mut layouts = vec![Vec::new(); effort.orders];
        let mut rows: Vec<Magnitude> = problem.leaves.iter().map(|leaf| leaf.magnitude).collect();
        for (Block { items }, links) in self.blocks.iter().zip(self.item_links(links)) {
            let item = |place: usize| self.span(items[place], items[place]);
            let links = links.iter().map(|&(a, b)| (problem.selectivity(&item(a), &item(b)), a, b));
            let (links, sizes) = (Vec::from_iter(links), items.iter().map(|&item| rows[item]));
            let (sizes, has_cycle) = (Vec::from_iter(sizes), links.len() >= items.len());
            let tree = Spanning::new(sizes.clone(), links.clone());
            let mut orders: Vec<_> = (0..items.len()).map(|root| tree.order_from(root)).collect();
            orders.sort_by(|a, b| a.0.total_cmp(&b.0));
            let beam = (has_cycle && items.len() <= beam::MOST_ITEMS)
                .then(|| beam::order(&sizes, &links, &orders[0].1, effort.steps * items.len()));
            let orders = beam.iter().chain(orders.iter().map(|(_, order)| order));
            for (blocks, order) in layouts.iter_mut().zip(orders.cycle()) {
                blocks.push(Block { items: order.iter().map(|&place| items[place]).collect() });
            }
            rows.extend(self.prefix_rows(problem, items, &rows).last());
        }
        layouts.into_iter().map(|blocks| Layout::new(self.leaves.len(), blocks)).collect()
    }

    /// The rows of the first of `items`, of the first two, and so on, given those of each item.
    pub fn prefix_rows(
        &self,
        problem: &Problem,
        items: &[usize],
        rows: &[Magnitude],
    ) -> impl Iterator<Item = Magnitude> {
        let gains = items.windows(2).map(|pair| {
            let (before, added) = (self.span(items[0], pair[0]), self.span(pair[1], pair[1]));
            rows[pair[1]] + problem.selectivity(&before, &added)
        });
        std::iter::once(rows[items[0]]).chain(gains).scan(Magnitude::ONE, |total, gain| {
            *total += gain;
            Some(*total)
        })
    }
}
