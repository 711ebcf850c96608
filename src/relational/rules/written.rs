//! The rule that pins the written join order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use crate::relational::{Join, JoinGraph, JoinKind, Op, OpKind, Relational, Scalar};
use crate::{Call, Pattern, Rule};

/// Turns a join graph back into the joins that were written, each with all that it can test.
pub(in crate::relational) fn join_as_written() -> Rule<Relational> {
    Rule::substitution("join-as-written", Pattern::op(OpKind::JoinGraph), |call| {
        if let Op::JoinGraph(graph) = call.op(0) {
            rebuild(graph, call);
        }
    })
}

fn rebuild(graph: &JoinGraph, call: &mut Call<'_, Relational>) {
    let leaves = call.inputs(0);
    let mut parents = vec![usize::MAX; leaves.len() + graph.written.len()];
    for (at, inputs) in (leaves.len()..).zip(&graph.written) {
        inputs.iter().for_each(|&input| parents[input] = at);
    }

    let mut conjuncts = vec![Vec::new(); parents.len()];
    for class in &graph.classes {
        for (at, a, b) in meetings(&parents, class.iter().map(|m| (m.leaf, m.column))) {
            conjuncts[at].push(Scalar::Column(a).equals(b));
        }
    }
    for predicate in &graph.predicates {
        let at = last_meeting(&parents, predicate.leaves.iter().copied());
        conjuncts[at].push(predicate.condition.clone());
    }
    let mut ready = vec![None; parents.len()];
    for edge in &graph.edges {
        let at = last_meeting(&parents, edge.needs());
        match edge.join.kind {
            JoinKind::Inner => conjuncts[at].extend(edge.join.conjuncts()),
            _ => ready[at] = Some(Arc::clone(&edge.join)),
        }
    }

    let mut results: Vec<_> = leaves.iter().map(|&l| (l, call.facts(l).columns.clone())).collect();
    for (at, inputs) in (leaves.len()..).zip(&graph.written) {
        let [left, right] =
            inputs.map(|input| (results[input].0, std::mem::take(&mut results[input].1)));
        let op = Op::Join(ready[at].take().unwrap_or_else(|| {
            let mut join = Join::new(JoinKind::Inner);
            conjuncts[at].iter().for_each(|conjunct| join.add(conjunct, &left.1));
            Arc::new(join)
        }));
        let columns = op.columns([&left.1, &right.1]);
        results.push((call.node(op, [left.0, right.0]), columns));
    }
    call.emit_handle(results[results.len() - 1].0);
}

/// Moves items up from their leaves, and gives each join at which two meet. One of them goes on.
fn meetings<T: Ord + Copy>(
    parents: &[usize],
    items: impl Iterator<Item = (usize, T)>,
) -> impl Iterator<Item = (usize, T, T)> {
    // A join has a higher number than its inputs, so the lowest item can always move.
    let mut pending: BinaryHeap<_> = items.map(Reverse).collect();
    std::iter::from_fn(move || {
        loop {
            let Reverse((mut at, item)) = pending.pop()?;
            let &Reverse((next, other)) = pending.peek()?;
            while at < next {
                at = parents[at];
            }
            if at == next {
                return Some((at, item, other));
            }
            pending.push(Reverse((at, item)));
        }
    })
}

fn last_meeting(parents: &[usize], leaves: impl Iterator<Item = usize>) -> usize {
    meetings(parents, leaves.map(|leaf| (leaf, ()))).last().map_or(0, |(at, (), ())| at)
}
