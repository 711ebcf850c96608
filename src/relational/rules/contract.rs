//! Cuts some leaves out of a join graph, so that an aggregate over them can take their place.

use std::sync::Arc;

use crate::relational::{
    Aggregate, ColumnId, Edge, JoinGraph, Leaves, Member, Op, Predicate, Relational,
};
use crate::{Call, Handle};

/// Each graph that a rule makes is searched anew, so larger ones are left as they are.
const MOST_LEAVES: usize = 10;
/// And a graph is made by no more than this many rules in a row.
const MOST_REWRITES: usize = 2;

/// A join graph with its inputs.
#[derive(Clone)]
pub(super) struct Joined {
    pub graph: JoinGraph,
    pub leaves: Vec<Handle>,
}

impl Joined {
    /// The pattern's `n`th operator, if it is a graph that is worth another search.
    pub fn matched<'a>(
        call: &Call<'a, Relational>,
        n: usize,
    ) -> Option<(&'a JoinGraph, &'a [Handle])> {
        let (Op::JoinGraph(graph), leaves) = (call.op(n), call.inputs(n)) else { return None };
        (leaves.len() <= MOST_LEAVES && graph.rewrites < MOST_REWRITES).then_some((graph, leaves))
    }

    /// Joins the leaves in `part` and aggregates them. The result is the last leaf of the new graph,
    /// which has no condition that lay within the part.
    pub fn contract(
        call: &mut Call<'_, Relational>,
        (graph, leaves): (&JoinGraph, &[Handle]),
        part: &Leaves,
        aggregate: Aggregate,
    ) -> Joined {
        let rest: Leaves = (0..leaves.len()).filter(|leaf| !part.contains(leaf)).collect();
        let place = |among: &Leaves, leaf| among.binary_search(&leaf).ok();
        let pick = |among: &Leaves| among.iter().map(|&leaf| leaves[leaf]).collect::<Vec<_>>();

        let inner = renumbered(graph, part.len(), |leaf| place(part, leaf));
        let input = Joined { graph: inner, leaves: pick(part) }.build(call);
        let mut leaves = pick(&rest);
        leaves.push(call.node(Op::Aggregate(Arc::new(aggregate)), [input]));
        let number = |leaf| place(&rest, leaf).or(Some(rest.len()));
        Joined { graph: renumbered(graph, leaves.len(), number), leaves }
    }

    pub fn build(mut self, call: &mut Call<'_, Relational>) -> Handle {
        self.graph.rewrites += 1;
        match self.leaves[..] {
            [only] => only,
            _ => call.node(Op::JoinGraph(Arc::new(self.graph)), self.leaves),
        }
    }
}

/// Which of `leaves` has a column. A mark is in none.
pub(super) fn leaf_of(
    call: &Call<'_, Relational>,
    leaves: &[Handle],
    column: ColumnId,
) -> Option<usize> {
    leaves.iter().position(|&leaf| call.facts(leaf).columns.contains(column))
}

/// The graph over `count` leaves in which each old leaf has a new `number`, or is gone. Of the
/// members of a class that get the same number, the first stays.
fn renumbered(
    graph: &JoinGraph,
    count: usize,
    number: impl Fn(usize) -> Option<usize>,
) -> JoinGraph {
    let some = |leaves: &Leaves| {
        let mut leaves: Leaves = leaves.iter().filter_map(|&leaf| number(leaf)).collect();
        leaves.sort_unstable();
        leaves.dedup();
        leaves
    };
    let all = |leaves: &Leaves| leaves.iter().all(|&l| number(l).is_some()).then(|| some(leaves));
    let class = |class: &Vec<Member>| {
        let moved = |member: &Member| Some(Member { leaf: number(member.leaf)?, ..*member });
        let mut class: Vec<_> = class.iter().filter_map(moved).collect();
        class.sort_by_key(|member| member.leaf);
        class.dedup_by_key(|member| member.leaf);
        (class.len() > 1).then_some(class)
    };
    let predicate = |predicate: &Predicate| {
        let leaves = all(&predicate.leaves).filter(|leaves| leaves.len() > 1)?;
        Some(Predicate { leaves, condition: predicate.condition.clone() })
    };
    let edge = |edge: &Edge| {
        let (left, right) = (all(&edge.left)?, all(&edge.right)?);
        let [left_limit, right_limit] =
            [&edge.left_limit, &edge.right_limit].map(|limit| limit.as_ref().map(some));
        let join = Arc::clone(&edge.join);
        (left != right).then_some(Edge { join, left, right, left_limit, right_limit })
    };

    let mut is_taken = vec![false; count];
    let first = |leaf| number(leaf).filter(|&new| !std::mem::replace(&mut is_taken[new], true));
    let (mut nodes, mut written): (Vec<_>, _) =
        ((0..=graph.written.len()).map(first).collect(), vec![]);
    for inputs in &graph.written {
        nodes.push(match inputs.map(|input| nodes[input]) {
            [Some(left), Some(right)] => {
                written.push([left, right]);
                Some(count + written.len() - 1)
            }
            [left, right] => left.or(right),
        });
    }
    JoinGraph {
        classes: graph.classes.iter().filter_map(class).collect(),
        predicates: graph.predicates.iter().filter_map(predicate).collect(),
        edges: graph.edges.iter().filter_map(edge).collect(),
        written,
        rewrites: graph.rewrites,
    }
}
