//! How each physical operator can run: what it costs, requires and provides.

use smallvec::SmallVec;

use super::{Algorithm, CostModel, Join, JoinKind, Op, Order, Props, Relational, Side, SortKey};
use crate::{Node, Ways};

#[inline]
pub(super) fn list(cost: &dyn CostModel, node: &Node<'_, Relational>, ways: &mut Ways<Relational>) {
    match node.op {
        Op::HashJoin(join, side) => building_join(cost, Algorithm::Hash, join, *side, node, ways),
        Op::NestedLoopJoin(join, side) => {
            building_join(cost, Algorithm::NestedLoop, join, *side, node, ways);
        }
        Op::MergeJoin(join) => merge_join(cost, join, node, ways),
        _ => other(cost, node, ways),
    }
}

fn other(cost: &dyn CostModel, node: &Node<'_, Relational>, ways: &mut Ways<Relational>) {
    let input = node.inputs.iter().map(|input| input.estimate.rows).sum();
    let cost = cost.other(node.op, input, node.estimate.rows);
    let is_output = |key: &SortKey| node.estimate.columns.contains(key.column);
    match node.op {
        Op::Filter(_) | Op::Project(_) => {
            let order = node.pass_through(0);
            let is_input = |key: &SortKey| node.inputs[0].estimate.columns.contains(key.column);
            if order.order.iter().all(is_input) {
                let kept = order.order.iter().copied().take_while(is_output);
                ways.add(cost, Props::ordered(kept), [order.clone()]);
            }
        }
        // Any other order of its input would change which rows a limit keeps.
        Op::Limit { .. } => {
            let offered = node.inputs[0].provided;
            ways.add(cost, offered.clone(), [offered.clone()]);
        }
        Op::OrderBy(order) => {
            let order = Props { order: order.clone() };
            ways.add(cost, order.clone(), [order]);
        }
        Op::Sort(order) if order.iter().all(is_output) => {
            ways.add(cost, Props { order: order.clone() }, []);
        }
        Op::Sort(_) => {}
        _ => ways.add(cost, Props::default(), []),
    }
}

/// A join that holds one side in memory. It provides no order, since hosts run it in partitions.
#[inline]
fn building_join(
    model: &dyn CostModel,
    algorithm: Algorithm,
    join: &Join,
    side: Side,
    node: &Node<'_, Relational>,
    ways: &mut Ways<Relational>,
) {
    if !node.required.order.is_empty() {
        return;
    }
    let [left, right] = [0, 1].map(|input| node.inputs[input].estimate.rows);
    let (build, probe, is_smaller) = match side {
        Side::Left => (left, right, left <= right),
        Side::Right => (right, left, right < left),
    };
    let cost = model.join(algorithm, join, build, probe, node.estimate.rows);
    // The larger side is built on only where that is strictly cheaper, or the only choice.
    let loses = !is_smaller
        && join.kind != JoinKind::NullAwareAnti
        && model.join(algorithm, join, probe, build, node.estimate.rows) <= cost;
    if !loses {
        ways.add(cost, Props::default(), []);
    }
}

#[inline]
fn merge_join(
    model: &dyn CostModel,
    join: &Join,
    node: &Node<'_, Relational>,
    ways: &mut Ways<Relational>,
) {
    let [left, right] = [0, 1].map(|input| node.inputs[input].estimate.rows);
    let rows = node.estimate.rows;
    let cost = model.join(Algorithm::Merge, join, left, right, rows);
    let required = &node.required.order;
    // Sorted inputs are never cheaper than unsorted ones, so they are not even asked for unless
    // the order is of use, or the merge itself is cheaper.
    if required.is_empty()
        && model.join(Algorithm::Hash, join, left.min(right), left.max(right), rows) <= cost
    {
        return;
    }
    if let Some([left, right]) = merge_orders(join, required) {
        let provided = if required.is_empty() { &left } else { required }.clone();
        ways.add(cost, Props { order: provided }, [Props { order: left }, Props { order: right }]);
    }
}

/// The orders of the two inputs under which a merge puts out its rows in the `required` order.
fn merge_orders(join: &Join, required: &Order) -> Option<[Order; 2]> {
    let mut unused = SmallVec::<_, 4>::new();
    for key in &join.keys {
        unused.push([key.left.as_column()?, key.right.as_column()?]);
    }
    // Only in an inner join do the right keys always equal the left ones.
    let sorted_sides = if join.kind == JoinKind::Inner { 2 } else { 1 };
    let mut orders = [Order::new(), Order::new()];
    for wanted in required {
        let at = unused.iter().position(|pair| pair[..sorted_sides].contains(&wanted.column))?;
        for (order, column) in orders.iter_mut().zip(unused.remove(at)) {
            order.push(SortKey { column, ..*wanted });
        }
    }
    for (side, order) in orders.iter_mut().enumerate() {
        order.extend(unused.iter().map(|pair| SortKey::ascending(pair[side])));
    }
    Some(orders)
}
