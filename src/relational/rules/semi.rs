//! Rules that take semi joins out of a join graph, and that put them in.

use std::sync::Arc;

use super::contract::{Joined, leaf_of};
use crate::relational::{
    Aggregate, ColumnId, ColumnSet, Edge, Join, JoinGraph, JoinKey, JoinKind, Member, Op, Output,
    Relational,
};
use crate::{Call, Handle};

/// Turns a semi join into an inner join with the distinct keys of its right input. Those can then
/// meet any column that equals the left key, and need not wait for that one.
pub(super) fn make_inner(call: &mut Call<'_, Relational>) {
    let Some(joined @ (graph, leaves)) = Joined::matched(call, 0) else { return };
    for edge in graph.edges.iter().filter(|edge| is_plain_semi(graph, edge)) {
        let key = |key: &JoinKey| {
            let column = key.left.as_column().filter(|_| !key.null_safe)?;
            Some((Member { leaf: leaf_of(call, leaves, column)?, column }, key.right.as_column()?))
        };
        let Some(keys) = edge.join.keys.iter().map(key).collect::<Option<Vec<_>>>() else {
            continue;
        };
        // A class has one member in a leaf, and a column is in one class.
        let class_of = |left: &Member| {
            graph.classes.iter().find(|class| class.contains(left)).map_or(*left, |class| class[0])
        };
        let [lefts, rights]: [ColumnSet; 2] = [
            keys.iter().map(|(left, _)| class_of(left).column).collect(),
            keys.iter().map(|(_, right)| *right).collect(),
        ];
        if lefts.iter().count().min(rights.iter().count()) < keys.len() {
            continue;
        }
        let groups = rights.iter().map(Output::keep).collect();
        let distinct = Aggregate { groups, is_fixed: true, ..Aggregate::default() };
        let mut new = Joined::contract(call, joined, &edge.right, distinct);
        let leaf = new.leaves.len() - 1;
        new.graph.edges.retain(|other| other.right[..] != [leaf] || other.join != edge.join);
        for (mut left, column) in keys {
            left.leaf -= edge.right.iter().filter(|&&gone| gone < left.leaf).count();
            match new.graph.classes.iter_mut().find(|class| class.contains(&left)) {
                Some(class) => class.push(Member { leaf, column }),
                None => new.graph.classes.push(vec![left, Member { leaf, column }]),
            }
        }
        new.graph.classes.sort_unstable();
        // The keys stay hidden, or a parent might ask the semi join for them.
        let (input, columns) = (new.build(call), &call.facts(call.handle(0)).columns);
        call.emit(Op::Project(columns.iter().map(Output::keep).collect()), [input]);
    }
}

/// Whether an edge is a semi join on keys alone, which no other join pads or hides.
fn is_plain_semi(graph: &JoinGraph, edge: &Edge) -> bool {
    let Join { kind, keys, residual, .. } = &*edge.join;
    let limits = graph.edges.iter().flat_map(|other| [&other.left_limit, &other.right_limit]);
    *kind == JoinKind::Semi
        && !keys.is_empty()
        && residual.is_empty()
        && limits.flatten().flatten().all(|leaf| !edge.left.contains(leaf))
}

/// Spares an aggregate the groups that its join with a filtered table will drop, by a semi join
/// with that table below it. Correlated subqueries become such aggregates.
///
/// The pattern is a graph, perhaps a projection as its leaf, and the aggregate.
pub(super) fn reduce(call: &mut Call<'_, Relational>) {
    let Some((graph, leaves)) = Joined::matched(call, 0) else { return };
    let (leaf, top) = (call.position(1), call.op(1));
    let below = if let Op::Project(_) = top { 2 } else { 1 };
    let Op::Aggregate(aggregate) = call.op(below) else { return };
    let is_stable = |outputs: &[Output]| outputs.iter().all(|output| !output.value.is_volatile());
    if !aggregate.is_movable() || matches!(top, Op::Project(outputs) if !is_stable(outputs)) {
        return;
    }
    for (other, &selection) in leaves.iter().enumerate() {
        let key = |class: &Vec<Member>| {
            let group = Output::keep(class.iter().find(|member| member.leaf == leaf)?.column);
            let partner =
                partner(graph, class, other).filter(|_| aggregate.groups.contains(&group));
            Some(JoinKey::columns(group.id, partner?))
        };
        let join = Join {
            keys: graph.classes.iter().filter_map(key).collect(),
            ..Join::new(JoinKind::Semi)
        };
        if other == leaf || join.keys.is_empty() || !call.facts(selection).is_selection {
            continue;
        }
        let input = call.node(Op::Join(Arc::new(join)), [call.inputs(below)[0], selection]);
        let fixed = Aggregate { is_fixed: true, ..Aggregate::clone(aggregate) };
        let reduced = call.node(Op::Aggregate(Arc::new(fixed)), [input]);
        let mut leaves: Vec<Handle> = leaves.to_vec();
        leaves[leaf] = if below == 2 { call.node(top.clone(), [reduced]) } else { reduced };
        let result = Joined { graph: graph.clone(), leaves }.build(call);
        call.emit_handle(result);
    }
}

/// The column of a leaf that a class must equal: as a member, or by a semi join with that leaf.
fn partner(graph: &JoinGraph, class: &[Member], leaf: usize) -> Option<ColumnId> {
    let is_semi = |edge: &&Edge| edge.join.kind == JoinKind::Semi && edge.right[..] == [leaf];
    let mut keys = graph.edges.iter().filter(is_semi).flat_map(|edge| &edge.join.keys);
    let tests =
        |key: &&JoinKey| !key.null_safe && class.iter().any(|it| key.left == it.column.into());
    let member = class.iter().find(|member| member.leaf == leaf);
    member.map(|member| member.column).or_else(|| keys.find(tests)?.right.as_column())
}
