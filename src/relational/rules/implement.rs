//! Rules that choose physical operators.

use std::sync::Arc;

use crate::Call;
use crate::relational::{Distribution, Join, JoinKey, JoinKind, Op, Props, Relational, Side};

pub(super) fn hash_join(call: &mut Call<'_, Relational>) {
    if let Op::Join(join) = call.op(0)
        && !join.keys.is_empty()
    {
        on_each_side(call, join, Op::HashJoin);
    }
}

/// Nested loops are never offered where a hash join can run: they win only on tiny inputs, and
/// lose badly if those were underestimated.
pub(super) fn nested_loops(call: &mut Call<'_, Relational>) {
    if let Op::Join(join) = call.op(0)
        && join.keys.is_empty()
    {
        on_each_side(call, join, Op::NestedLoopJoin);
    }
}

pub(super) fn merge_join(call: &mut Call<'_, Relational>) {
    let is_plain = |key: &JoinKey| key.left.as_column().and(key.right.as_column()).is_some();
    if let Op::Join(join) = call.op(0)
        && matches!(join.kind, JoinKind::Inner | JoinKind::Left | JoinKind::Semi | JoinKind::Anti)
        && !join.keys.is_empty()
        && join.keys.iter().all(is_plain)
    {
        emit(call, Op::MergeJoin(Arc::clone(join)));
    }
}

pub(super) fn stream_aggregate(call: &mut Call<'_, Relational>) {
    if let Op::Aggregate(aggregate) = call.op(0)
        && !aggregate.groups.is_empty()
        && aggregate.groups.iter().all(|group| group.value.as_column().is_some())
    {
        emit(call, Op::StreamAggregate(Arc::clone(aggregate)));
    }
}

/// Lets each worker keep only the rows that a limit over an `ORDER BY` may want of it.
pub(super) fn top_n(call: &mut Call<'_, Relational>) {
    if let (limit @ Op::Limit { skip, fetch: Some(fetch) }, Op::OrderBy(order)) =
        (call.op(0), call.op(1))
    {
        let top = Op::TopN(order.clone(), skip.saturating_add(*fetch));
        let top = call.node(top, [call.inputs(1)[0]]);
        let ordered = call.node(Op::OrderBy(order.clone()), [top]);
        call.emit(limit.clone(), [ordered]);
    }
}

pub(super) fn exchange(_: &Relational, required: &Props) -> Option<Op> {
    match &required.distribution {
        Distribution::Any => None,
        Distribution::Single => Some(Op::Gather(required.order.clone())),
        Distribution::Hashed(keys) => Some(Op::Shuffle(Arc::clone(keys))),
        Distribution::Replicated => Some(Op::Broadcast),
    }
}

pub(super) fn sort(_: &Relational, required: &Props) -> Option<Op> {
    (!required.order.is_empty()).then(|| Op::Sort(required.order.clone()))
}

#[inline]
fn on_each_side(call: &mut Call<'_, Relational>, join: &Arc<Join>, op: fn(Arc<Join>, Side) -> Op) {
    emit(call, op(Arc::clone(join), Side::Left));
    // No left row of a null-aware anti join can go out before all right rows have been seen.
    if join.kind != JoinKind::NullAwareAnti {
        emit(call, op(Arc::clone(join), Side::Right));
    }
}

#[inline]
fn emit(call: &mut Call<'_, Relational>, op: Op) {
    call.emit(op, call.inputs(0).iter().copied());
}
