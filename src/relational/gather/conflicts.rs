//! Conflict detection: which leaves each join needs, and which it may have.
//!
//! The reorderings are those of Moerkotte, Fender and Eich (2013). Their conflict rules assume that
//! every join of a plan is one of the query's, but classes and cross products make new ones. So a
//! rule that bears on a join's own leaves is folded into what it needs, and a limit on each padded
//! or hidden side stands in for the others.

use super::region::Region;
use crate::relational::{JoinKind, Leaves, Scalar};

/// What is known of each node. Joins must be added inputs first.
pub(super) struct Conflicts<'r> {
    region: &'r Region<'r>,
    /// For a join that is not inner, the leaves that it needs on its left and on its right.
    needs: Vec<[Leaves; 2]>,
    /// For a block, leaves of the blocks within it that cannot move out of it.
    anchors: Vec<Vec<usize>>,
    /// For a block, the right blocks of the left joins that may move into it from above.
    guests: Vec<Vec<usize>>,
}

impl<'r> Conflicts<'r> {
    pub fn new(region: &'r Region<'r>) -> Self {
        let has_blocks = region.nodes.iter().any(|node| node.block != 0);
        let nodes = if has_blocks { region.nodes.len() } else { 0 };
        Conflicts {
            region,
            needs: vec![Default::default(); nodes],
            anchors: vec![Vec::new(); nodes],
            guests: vec![Vec::new(); nodes],
        }
    }

    /// The leaves that an inner predicate of `block` has to wait for, if it reads `read`.
    pub fn add_predicate(&mut self, read: Leaves, block: usize) -> Leaves {
        let needs = self.close(read, block);
        self.anchors[block].extend(&needs);
        needs
    }

    /// Finds what the join at node `at`, which is not inner, needs on its left and on its right.
    pub fn add_join(
        &mut self,
        at: usize,
        kind: JoinKind,
        [left, right]: [usize; 2],
        condition: &[&Scalar],
    ) -> [Leaves; 2] {
        let region = self.region;
        let whole = |node: usize| region.nodes[node].leaves.clone().collect::<Leaves>();
        let (read_left, mut read_right): (Leaves, Leaves) = (region
            .read_by(condition.iter().copied()))
        .into_iter()
        .partition(|leaf| region.nodes[left].leaves.contains(leaf));
        // `(A left B) left C` is `A left (B left C)` if the second join cannot match a padded B.
        let associates_with = |node: usize| {
            let is_null = |column| region.is_below(column, node);
            kind == JoinKind::Left && condition.iter().any(|one| one.rejects_nulls(&is_null))
        };

        let block = region.nodes[at].block;
        let needs_left = if kind == JoinKind::Full || read_left.is_empty() {
            whole(left)
        } else {
            let mut host = block;
            for inner in self.blocks_around(read_left[0], block).into_iter().rev() {
                let holds_all = read_left.iter().all(|l| region.nodes[inner].leaves.contains(l));
                if !(holds_all && self.is_padded(inner) && associates_with(inner)) {
                    break;
                }
                self.guests[inner].push(right);
                host = inner;
            }
            self.close(read_left, host)
        };
        let needs_right = if kind == JoinKind::Left {
            read_right.extend(whole(right).into_iter().filter(|&l| region.block_of(l) == right));
            read_right.extend(&self.anchors[right]);
            self.close(read_right, right)
        } else {
            whole(right)
        };
        if block != 0 && !associates_with(left) {
            self.anchors[block].extend(needs_left.iter().chain(&needs_right));
        }
        self.needs[at] = [needs_left, needs_right];
        self.needs[at].clone()
    }

    /// The only leaves that may be on the side of a join that `block` is, once all joins are added.
    pub fn limit(&self, block: usize) -> Leaves {
        let (mut limit, mut pending) = (Leaves::new(), vec![block]);
        while let Some(block) = pending.pop() {
            limit.extend(self.region.nodes[block].leaves.clone());
            pending.extend(&self.guests[block]);
        }
        limit
    }

    /// Whether a block is the input of an outer join, and not of a semi, anti or mark join.
    fn is_padded(&self, block: usize) -> bool {
        let opener = &self.region.nodes[self.region.nodes[block].parent];
        opener.join.as_ref().is_some_and(|join| join.kind.keeps_right())
    }

    /// The blocks that hold `leaf` and lie within `outer`, innermost first.
    fn blocks_around(&self, leaf: usize, outer: usize) -> Leaves {
        let nodes = &self.region.nodes;
        let around = |block: &usize| Some(nodes[nodes[*block].parent].block);
        let blocks = std::iter::successors(Some(self.region.block_of(leaf)), around);
        blocks.take_while(|block| *block != outer).collect()
    }

    /// Adds to `leaves` what is needed by each join that lies between one of them and `block`.
    fn close(&self, mut leaves: Leaves, block: usize) -> Leaves {
        let nodes = &self.region.nodes;
        let mut added = rustc_hash::FxHashSet::default();
        let mut next = 0;
        while let Some(&leaf) = leaves.get(next) {
            let mut inner = self.region.block_of(leaf);
            while inner != block && added.insert(inner) {
                let opener = nodes[inner].parent;
                leaves.extend(self.needs[opener].iter().flatten().copied());
                inner = nodes[opener].block;
            }
            next += 1;
        }
        leaves.sort_unstable();
        leaves.dedup();
        leaves
    }
}
