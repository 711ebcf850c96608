//! Rules that make two aggregates of one.

use std::sync::Arc;

use super::contract::{Joined, leaf_of};
use crate::Call;
use crate::relational::{
    Aggregate, ColumnSet, Function, JoinGraph, Leaves, Op, Output, Phase, Relational, Scalar,
};

/// Lets each worker aggregate its own rows before they are exchanged.
pub(super) fn split(call: &mut Call<'_, Relational>) {
    if let Op::Aggregate(whole) = call.op(0)
        && whole.phase == Phase::Whole
        && call.model().cluster().is_some()
        && let Some(aggregates) =
            second_step(whole, |function| function.has_phases.then_some(function))
    {
        let partial =
            Aggregate { phase: Phase::Partial, is_fixed: true, ..Aggregate::clone(whole) };
        let partial = call.node(Op::Aggregate(Arc::new(partial)), [call.inputs(0)[0]]);
        let groups = whole.groups.iter().map(|group| Output::keep(group.id)).collect();
        let last = Aggregate { groups, aggregates, phase: Phase::Final, is_fixed: true };
        call.emit(Op::Aggregate(Arc::new(last)), [partial]);
    }
}

/// Aggregates the leaves that the arguments come from before the others are joined, and combines
/// the results afterwards (Yan and Larson's eager group-by).
///
/// The early groups also go by the keys of the later joins, so a join repeats or drops a group as
/// it would have each of its rows. Both aggregates have groups, so no rows still give no rows.
pub(super) fn push(call: &mut Call<'_, Relational>) {
    let (Op::Aggregate(whole), Some(joined @ (graph, leaves))) =
        (call.op(0), Joined::matched(call, 1))
    else {
        return;
    };
    if !whole.is_movable() || !graph.edges.is_empty() {
        return;
    }
    let Some(aggregates) = second_step(whole, |function| function.combine.as_ref()) else { return };
    let last = Arc::new(Aggregate { aggregates, is_fixed: true, ..Aggregate::clone(whole) });
    let [grouped, read] = [&whole.groups, &whole.aggregates].map(|outputs| {
        let mut found = vec![false; leaves.len()];
        let mut note =
            |column| leaf_of(call, leaves, column).into_iter().for_each(|l| found[l] = true);
        outputs.iter().for_each(|output| output.value.each_column(&mut note));
        (0..leaves.len()).filter(|&leaf| found[leaf]).collect::<Leaves>()
    });
    for part in parts(graph, &grouped, &read) {
        let mut columns = ColumnSet::default();
        part.iter().for_each(|&leaf| columns.insert_all(&call.facts(leaves[leaf]).columns));
        let Some(groups) = early_groups(graph, whole, &part, &columns) else { continue };
        let early = Aggregate { groups, is_fixed: true, ..Aggregate::clone(whole) };
        let input = Joined::contract(call, joined, &part, early).build(call);
        call.emit(Op::Aggregate(Arc::clone(&last)), [input]);
    }
}

/// For each aggregate, a call of the `next` function on its result, if all have one.
fn second_step(
    first: &Aggregate,
    next: impl Fn(&Arc<Function>) -> Option<&Arc<Function>>,
) -> Option<Vec<Output>> {
    let step = |output: &Output| {
        let Scalar::Call(function, _) = &output.value else { return None };
        let value = Scalar::Call(Arc::clone(next(function)?), [output.id.into()].into());
        Some(Output { value, ..output.clone() })
    };
    first.aggregates.iter().map(step).collect()
}

/// The connected sets of leaves to aggregate early: those that are `read`, and the most that leave
/// out one of the `grouped`, whose groups then need not be carried through the aggregate.
fn parts(graph: &JoinGraph, grouped: &Leaves, read: &Leaves) -> Vec<Leaves> {
    let all = || 0..=graph.written.len();
    let without = grouped.iter().map(|&out| all().filter(|&leaf| leaf != out).collect());
    let connected = |among: Leaves| {
        let mut part = Leaves::inline([*read.first().or(among.first())?]);
        while let Some(&next) =
            among.iter().find(|&leaf| !part.contains(leaf) && meets(graph, *leaf, &part))
        {
            part.push(next);
        }
        part.sort_unstable();
        let is_whole = read.iter().all(|leaf| part.contains(leaf) && among.contains(leaf));
        (is_whole && part.len() < all().count()).then_some(part)
    };
    let mut parts: Vec<Leaves> = without.chain([read.clone()]).filter_map(connected).collect();
    parts.sort_unstable();
    parts.dedup();
    parts
}

fn meets(graph: &JoinGraph, leaf: usize, part: &Leaves) -> bool {
    graph.classes.iter().any(|class| {
        class.iter().any(|it| it.leaf == leaf) && class.iter().any(|it| part.contains(&it.leaf))
    })
}

/// The `columns` of `part` that later joins and groups read. There must be some, and they must be
/// read only as keys: an expression might tell apart values that fall in one group.
fn early_groups(
    graph: &JoinGraph,
    whole: &Aggregate,
    part: &Leaves,
    columns: &ColumnSet,
) -> Option<Vec<Output>> {
    let inside = |leaves: &Leaves| leaves.iter().filter(|leaf| part.contains(leaf)).count();
    if graph.predicates.iter().any(|it| ![0, it.leaves.len()].contains(&inside(&it.leaves))) {
        return None;
    }
    let mut groups = ColumnSet::default();
    for class in
        graph.classes.iter().filter(|class| class.iter().any(|it| !part.contains(&it.leaf)))
    {
        groups.extend(class.iter().find(|it| part.contains(&it.leaf)).map(|it| it.column));
    }
    for group in whole.groups.iter().filter(|it| !it.value.reads_only(&|c| !columns.contains(c))) {
        groups.insert(group.value.as_column()?);
    }
    (!groups.is_empty()).then(|| groups.iter().map(Output::keep).collect())
}
