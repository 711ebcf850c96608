//! The ways of a join.

use smallvec::SmallVec;

use super::{Node, Ways, columns_of, include};
use crate::relational::{
    Algorithm, Cluster, Distribution, HashKey, Join, JoinKey, JoinKind, Order, Props, Relational,
    Scalar, Side, SortKey,
};

/// Whether a join is ever asked to provide this. One worker joins alone only where that is the
/// cheapest plan of all, and none joins replicas: it is their result that is exchanged.
#[inline]
pub(in crate::relational) fn may_provide(required: &Props) -> bool {
    matches!(required.distribution, Distribution::Any | Distribution::Hashed(_))
}

/// A join that holds one side in memory. It provides no order, since hosts run it in partitions.
#[inline]
pub(super) fn building(
    model: &Relational,
    algorithm: Algorithm,
    join: &Join,
    side: Side,
    node: &Node<'_>,
    ways: &mut Ways,
) {
    if !node.required.order.is_empty() {
        return;
    }
    let [left, right] = [0, 1].map(|input| node.inputs[input].estimate.rows);
    let (build, probe, is_smaller) = match side {
        Side::Left => (left, right, left <= right),
        Side::Right => (right, left, right < left),
    };
    let cost = |build, probe, rows| model.cost().join(algorithm, join, build, probe, rows);
    let rows = node.estimate.rows;
    let work = cost(build, probe, rows);
    // The larger side is built on only where that is strictly cheaper, or the only choice.
    let loses =
        !is_smaller && join.kind != JoinKind::NullAwareAnti && cost(probe, build, rows) <= work;
    match model.cluster() {
        None if loses => {}
        None => ways.add(work, Props::default(), []),
        Some(_) if !may_provide(node.required) => {}
        Some(cluster) => {
            if !loses {
                place(cluster, join, node, (work, build), |cost, provided, inputs| {
                    ways.add(cost, provided.into(), inputs.map(Props::from));
                });
            }
            let share = 1.0 / cluster.workers as f64;
            let each = cost(build, probe * share, rows * share);
            let cost = cluster.unshared(each).max(work) + cluster.holding(build);
            broadcast(cluster, join, side, cost, node, ways);
        }
    }
}

#[inline]
pub(super) fn merging(model: &Relational, join: &Join, node: &Node<'_>, ways: &mut Ways) {
    let [left, right] = [0, 1].map(|input| node.inputs[input].estimate.rows);
    let (rows, smaller) = (node.estimate.rows, left.min(right));
    let work = model.cost().join(Algorithm::Merge, join, left, right, rows);
    let required = &node.required.order;
    // Sorted inputs are never cheaper than unsorted ones, so they are not even asked for unless
    // the order is of use, or the merge itself is cheaper.
    if required.is_empty()
        && model.cost().join(Algorithm::Hash, join, smaller, left.max(right), rows) <= work
        && model.cluster().is_none_or(|cluster| cluster.holding(smaller) == 0.0)
    {
        return;
    }
    let Some(orders) = merge_orders(join, required) else { return };
    let mut add = |cost, distribution, inputs: [Distribution; 2]| {
        let order = if required.is_empty() { &orders[0] } else { required }.clone();
        let inputs = orders.iter().cloned().zip(inputs);
        let inputs = inputs.map(|(order, distribution)| Props { order, distribution });
        ways.add(cost, Props { order, distribution }, inputs);
    };
    match model.cluster() {
        None => add(work, Distribution::Any, Default::default()),
        Some(cluster) if may_provide(node.required) => place(cluster, join, node, (work, 0.0), add),
        Some(_) => {}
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

fn operand(key: &JoinKey, input: usize) -> &Scalar {
    if input == 0 { &key.left } else { &key.right }
}

/// Whether each row of the result has a row of this input in it, and is not padded there.
fn keeps(kind: JoinKind, input: usize) -> bool {
    if input == 0 { !kind.pads_left() } else { kind.keeps_right() && !kind.pads_right() }
}

/// Calls `add` with the cost, the result's distribution and the inputs', for each way to do `work`
/// that holds so many rows without copying any: on one worker, or on partitions that match.
fn place(
    cluster: &Cluster,
    join: &Join,
    node: &Node<'_>,
    (work, held): (f64, f64),
    mut add: impl FnMut(f64, Distribution, [Distribution; 2]),
) {
    let offered = [0, 1].map(|input| &node.inputs[input].provided.distribution);
    // A NULL key of `NOT IN` matches the rows of every partition.
    let has_keys = !join.keys.is_empty() && join.kind != JoinKind::NullAwareAnti;
    if !has_keys || offered == [&Distribution::Single; 2] {
        let cost = cluster.unshared(work) + cluster.holding(held);
        add(cost, Distribution::Single, [Distribution::Single, Distribution::Single]);
    }
    if !has_keys {
        return;
    }
    let equals =
        |key: &JoinKey, input: usize| node.inputs[input].estimate.equals(operand(key, input));
    let mut partition = |keys: &[&JoinKey]| {
        let kept = || (0..2).filter(|&input| keeps(join.kind, input));
        let key = |key: &&JoinKey| kept().map(|input| operand(key, input).clone()).collect();
        let provided = match kept().next() {
            Some(_) => Distribution::Hashed(keys.iter().map(key).collect()),
            None => Distribution::Any,
        };
        if provided.satisfies(&node.required.distribution) {
            let side =
                |input| Distribution::Hashed(keys.iter().map(|key| equals(key, input)).collect());
            add(work + cluster.holding_shares(held), provided, [0, 1].map(side));
        }
    };
    let all: SmallVec<&JoinKey, 2> = join.keys.iter().collect();
    partition(&all);
    // An input that is hashed on some of the keys, in any order, can stay where it is.
    for (input, offered) in offered.into_iter().enumerate().filter(|_| all.len() > 1) {
        let Distribution::Hashed(hashed) = offered else { continue };
        let find = |hashed: &HashKey| {
            join.keys.iter().find(|key| equals(key, input).iter().any(|it| hashed.contains(it)))
        };
        if let Some(some) = hashed.iter().map(find).collect::<Option<SmallVec<_, 2>>>()
            && some != all
        {
            partition(&some);
        }
    }
}

/// The way in which every worker has all of the `built` input, and the other stays where it is.
fn broadcast(
    cluster: &Cluster,
    join: &Join,
    built: Side,
    cost: f64,
    node: &Node<'_>,
    ways: &mut Ways,
) {
    let probed = usize::from(built == Side::Left);
    let (input, required) = (&node.inputs[probed], &node.required.distribution);
    let mut add = |provided: Distribution, needed: Distribution| {
        let mut inputs = [Distribution::Replicated, Distribution::Replicated];
        inputs[probed] = needed;
        ways.add(cost, provided.into(), inputs.map(Props::from));
    };
    // A worker cannot tell by itself whether a row of the copy has a match on some other worker.
    if !keeps(join.kind, probed) {
        if cluster.shares_memory {
            add(Distribution::Any, Distribution::Any);
        }
        return;
    }
    let with_partners = |key: &HashKey| {
        let mut all = key.clone();
        for JoinKey { left, right, .. } in join.keys.iter().filter(|_| join.kind == JoinKind::Inner)
        {
            for (one, other) in [(left, right), (right, left)] {
                if key.contains(one) {
                    include(&mut all, other.clone());
                }
            }
        }
        all
    };
    let offered = match &input.provided.distribution {
        hashed @ Distribution::Hashed(_) => hashed.renamed(with_partners).unwrap_or_default(),
        _ => Distribution::Any,
    };
    if offered.satisfies(required) {
        return add(offered, Distribution::Any);
    }
    if let Some(needed) = required.renamed(|key| columns_of(&with_partners(key), input.estimate)) {
        add(required.clone(), needed);
    }
}
