//! A tree of joins and filters, flattened so that every pass over it is one loop.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::relational::{
    ColumnId, ColumnSet, Join, JoinKind, Leaves, Op, Output, Relational, Scalar,
};
use crate::{Call, Handle};

/// The joins below a rule's root, down to the first operators that are something else.
///
/// A *block* is a part of the region within which inner predicates move freely. The right input
/// of a join that is not inner opens a new one, and so do both inputs of a full join.
pub(super) struct Region<'a> {
    /// Parents come before their inputs, so the root is node 0.
    pub nodes: Vec<Node<'a>>,
    /// The node of each leaf, in written order.
    pub leaves: Vec<usize>,
    /// The conjuncts of all filters and join conditions.
    pub conjuncts: Vec<Scalar>,
    /// The leaf of each column, from `first_column` on. A mark goes with the first leaf of its
    /// join's right input, since it too exists only once that join has run.
    owners: Vec<u32>,
    first_column: u32,
    marks: ColumnSet,
}

pub(super) struct Node<'a> {
    pub handle: Handle,
    pub parent: usize,
    /// The leaves below it.
    pub leaves: Range<usize>,
    /// The topmost node of its block.
    pub block: usize,
    /// The conjuncts of the filters directly above it.
    pub filters: Range<usize>,
    pub join: Option<Binary<'a>>,
}

pub(super) struct Binary<'a> {
    pub written: &'a Arc<Join>,
    /// The kind after simplification, which is never `Right`.
    pub kind: JoinKind,
    pub inputs: [usize; 2],
    /// The conjuncts of its condition.
    pub condition: Range<usize>,
}

fn is_volatile(join: &Join) -> bool {
    let keys = join.keys.iter().flat_map(|key| [&key.left, &key.right]);
    keys.chain(&join.residual).any(Scalar::is_volatile)
}

fn stands_alone(join: &Join) -> bool {
    join.is_fixed || is_volatile(join)
}

impl<'a> Region<'a> {
    /// Collects the region at the root of `call`. The joins in `cuts` are taken for leaves.
    pub fn collect(call: &Call<'a, Relational>, cuts: &FxHashSet<u32>) -> Self {
        let mut region = Region {
            nodes: Vec::with_capacity(32),
            leaves: Vec::with_capacity(16),
            conjuncts: Vec::with_capacity(32),
            owners: Vec::new(),
            first_column: 0,
            marks: ColumnSet::default(),
        };
        // A volatile or fixed condition has to see the very inputs that it was written over.
        let mut is_fixed = false;
        let mut stack = vec![(call.handle(0), 0, 0)];
        while let Some((top, parent, position)) = stack.pop() {
            let at = region.nodes.len();
            if let Some(join) = region.nodes.get_mut(parent).and_then(|node| node.join.as_mut()) {
                join.inputs[position] = at;
            }
            let (handle, filters) = region.peel(call, top);
            let leaves = region.leaves.len()..region.leaves.len() + 1;
            let join = match call.expression(handle) {
                Some((Op::Join(join), &[left, right]))
                    if at == 0 || !(is_fixed || stands_alone(join) || cuts.contains(&handle.0)) =>
                {
                    is_fixed = join.is_fixed || (join.kind != JoinKind::Inner && is_volatile(join));
                    stack.extend([(right, at, 1), (left, at, 0)]);
                    let condition = region.add_conjuncts(join.conjuncts());
                    Some(Binary { written: join, kind: join.kind, inputs: [0; 2], condition })
                }
                _ => {
                    region.leaves.push(at);
                    None
                }
            };
            region.nodes.push(Node { handle, parent, leaves, block: 0, filters, join });
        }
        for at in (0..region.nodes.len()).rev() {
            if let Some(join) = &region.nodes[at].join {
                region.nodes[at].leaves.end = region.nodes[join.inputs[1]].leaves.end;
            }
        }
        region.find_owners(call);
        region
    }

    /// Goes down through filters, whose conjuncts it adds, and through projections that compute
    /// nothing. A volatile filter stops it, except above the root, where it will stay.
    fn peel(&mut self, call: &Call<'a, Relational>, mut handle: Handle) -> (Handle, Range<usize>) {
        let first = self.conjuncts.len();
        while let Some((op, &[input])) = call.expression(handle) {
            match op {
                Op::Filter(predicate) if self.nodes.is_empty() || !predicate.is_volatile() => {
                    predicate.factor(&mut |conjunct| self.conjuncts.push(conjunct));
                }
                Op::Project(outputs) if outputs.iter().all(Output::is_kept) => {}
                _ => break,
            }
            handle = input;
        }
        (handle, first..self.conjuncts.len())
    }

    fn add_conjuncts(&mut self, predicates: impl Iterator<Item = Scalar>) -> Range<usize> {
        let first = self.conjuncts.len();
        predicates.for_each(|one| one.factor(&mut |conjunct| self.conjuncts.push(conjunct)));
        first..self.conjuncts.len()
    }

    fn find_owners(&mut self, call: &Call<'a, Relational>) {
        let joins = || self.nodes.iter().filter_map(|node| node.join.as_ref());
        self.marks.extend(joins().filter_map(|join| join.kind.mark()));
        let columns = |leaf: &usize| &call.facts(self.nodes[*leaf].handle).columns;
        let spans = self.leaves.iter().map(columns).chain([&self.marks]);
        let spans = spans.filter_map(ColumnSet::span);
        let span = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0);

        let mut owners = vec![0; span.len()];
        let mut own =
            |column: ColumnId, leaf| owners[(column.0 - span.start) as usize] = leaf as u32;
        for (leaf, node) in self.leaves.iter().enumerate() {
            columns(node).iter().for_each(|column| own(column, leaf));
        }
        for join in joins() {
            if let Some(mark) = join.kind.mark() {
                own(mark, self.nodes[join.inputs[1]].leaves.start);
            }
        }
        (self.owners, self.first_column) = (owners, span.start);
    }

    /// The IDs between which all the region's columns lie.
    pub fn column_span(&self) -> Range<u32> {
        self.first_column..self.first_column + self.owners.len() as u32
    }

    pub fn leaf_of(&self, column: ColumnId) -> usize {
        self.owners[(column.0 - self.first_column) as usize] as usize
    }

    pub fn block_of(&self, leaf: usize) -> usize {
        self.nodes[self.leaves[leaf]].block
    }

    /// Whether a column comes from below a node.
    pub fn is_below(&self, column: ColumnId, node: usize) -> bool {
        self.nodes[node].leaves.contains(&self.leaf_of(column))
    }

    /// The leaves that some conjuncts read.
    pub fn read_by<'s>(&self, conjuncts: impl IntoIterator<Item = &'s Scalar>) -> Leaves {
        let mut leaves = Leaves::new();
        for conjunct in conjuncts {
            conjunct.each_column(&mut |column| leaves.push(self.leaf_of(column)));
        }
        leaves.sort_unstable();
        leaves.dedup();
        leaves
    }

    /// Turns outer joins into inner or one-sided ones where their padded rows would be rejected
    /// further up, turns right joins into left ones, and then finds the blocks.
    pub fn simplify(&mut self) {
        let kinds = || self.nodes.iter().filter_map(|node| Some(node.join.as_ref()?.kind));
        if kinds().all(|kind| kind == JoinKind::Inner) {
            return;
        }
        // Whether the rows in which a leaf is padded make no difference above the current node.
        let mut rejected = vec![false; self.leaves.len()];
        for at in 0..self.nodes.len() {
            self.reject(self.nodes[at].filters.clone(), at, &mut rejected);
            let Some(mut join) = self.nodes[at].join.take() else { continue };
            let is_rejected =
                |input: usize| rejected[self.nodes[input].leaves.clone()].contains(&true);
            let pads_left = join.kind.pads_left() && !is_rejected(join.inputs[0]);
            let pads_right = join.kind.pads_right() && !is_rejected(join.inputs[1]);
            join.kind = match (pads_left, pads_right) {
                (true, true) => JoinKind::Full,
                (true, false) | (false, true) => JoinKind::Left,
                (false, false) if join.kind.keeps_right() => JoinKind::Inner,
                (false, false) => join.kind,
            };
            if pads_left && !pads_right {
                join.inputs.reverse();
            }
            let [left, right] = join.inputs;
            let condition = join.condition.clone();
            match join.kind {
                JoinKind::Inner | JoinKind::Semi => self.reject(condition, at, &mut rejected),
                JoinKind::Full | JoinKind::NullAwareAnti => {}
                _ => self.reject(condition, right, &mut rejected),
            }
            let block = self.nodes[at].block;
            self.nodes[left].block = if join.kind == JoinKind::Full { left } else { block };
            self.nodes[right].block = if join.kind == JoinKind::Inner { block } else { right };
            self.nodes[at].join = Some(join);
        }
    }

    /// Marks the leaves below `node` for whose padded rows one of the conjuncts cannot hold.
    fn reject(&self, conjuncts: Range<usize>, node: usize, rejected: &mut [bool]) {
        for conjunct in &self.conjuncts[conjuncts] {
            for leaf in self.read_by([conjunct]) {
                let is_null = |c| self.leaf_of(c) == leaf && !self.marks.contains(c);
                rejected[leaf] |=
                    self.nodes[node].leaves.contains(&leaf) && conjunct.rejects_nulls(&is_null);
            }
        }
    }
}
