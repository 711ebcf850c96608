//! The ways of an aggregate.

use std::sync::Arc;

use super::{Node, Ways, above, equals};
use crate::relational::{
    Aggregate, Cluster, Distribution, HashKey, Op, Order, Output, Phase, Props, Relational, SortKey,
};

pub(super) fn hashing(model: &Relational, aggregate: &Aggregate, node: &Node<'_>, ways: &mut Ways) {
    if !node.required.order.is_empty() {
        return;
    }
    let rows = node.estimate.rows;
    let work = model.cost().other(node.op, node.inputs[0].estimate.rows, rows);
    // A partial phase that runs out of memory passes on what it has.
    let held = if aggregate.phase == Phase::Partial { 0.0 } else { rows };
    place(model, aggregate, node, (work, held), |cost, provided, input| {
        ways.add(cost, provided.into(), [input.into()]);
    });
}

pub(super) fn streaming(
    model: &Relational,
    aggregate: &Arc<Aggregate>,
    node: &Node<'_>,
    ways: &mut Ways,
) {
    let (input, rows) = (node.inputs[0].estimate.rows, node.estimate.rows);
    let work = model.cost().other(node.op, input, rows);
    let hashed = model.cost().other(&Op::Aggregate(Arc::clone(aggregate)), input, rows);
    let spills = model.cluster().is_some_and(|cluster| cluster.holding(rows) > 0.0);
    let required = &node.required.order;
    // As for a merge join, a sorted input is asked for only where that can pay.
    if required.is_empty() && hashed <= work && !spills {
        return;
    }
    let Some([order, input_order]) = orders(&aggregate.groups, required) else { return };
    place(model, aggregate, node, (work, 0.0), |cost, distribution, input| {
        let input = Props { order: input_order.clone(), distribution: input };
        ways.add(cost, Props { order: order.clone(), distribution }, [input]);
    });
}

/// An order of all groups that starts with the `required` one, and the input's order for it.
fn orders(groups: &[Output], required: &Order) -> Option<[Order; 2]> {
    let mut order = required.clone();
    let rest = groups.iter().filter(|group| required.iter().all(|key| key.column != group.id));
    order.extend(rest.map(|group| SortKey::ascending(group.id)));
    let below = order.iter().map(|key| {
        let column = groups.iter().find(|group| group.id == key.column)?.value.as_column()?;
        Some(SortKey { column, ..*key })
    });
    below.collect::<Option<_>>().map(|below| [order, below])
}

/// Calls `add` with the cost, the result's distribution and the input's, for each place where
/// `work` that holds so many rows can be done.
fn place(
    model: &Relational,
    aggregate: &Aggregate,
    node: &Node<'_>,
    (work, held): (f64, f64),
    mut add: impl FnMut(f64, Distribution, Distribution),
) {
    let Some(cluster) = model.cluster().filter(|_| aggregate.phase != Phase::Partial) else {
        return add(work, Distribution::Any, Distribution::Any);
    };
    let hashes = hashes(cluster, &aggregate.groups, node);
    let alone = cluster.unshared(work) + cluster.holding(held);
    // A gather sends as many rows as a shuffle. It spares only the start of each worker.
    if hashes.is_empty()
        || node.inputs[0].provided.distribution == Distribution::Single
        || alone < work + cluster.shuffle(0.0)
    {
        add(alone, Distribution::Single, Distribution::Single);
    }
    for hashed in hashes {
        let provided = above(&hashed, &aggregate.groups, node.inputs[0].estimate);
        add(work + cluster.holding_shares(held), provided, hashed);
    }
}

/// The distributions worth trying that bring each group to one worker: by all groups, by any one
/// that a join below may be hashed on, and as the input lies already.
fn hashes(cluster: &Cluster, groups: &[Output], node: &Node<'_>) -> Vec<Distribution> {
    let input = &node.inputs[0];
    if groups.is_empty() || groups.iter().any(|group| group.value.is_volatile()) {
        return Vec::new();
    }
    let keys: Arc<[HashKey]> =
        groups.iter().map(|it| equals([&it.value], input.estimate)).collect();
    let spreads = |key: &&HashKey| {
        keys.len() > 1
            && key.len() > 1
            && input.estimate.distinct(&key[0]) >= cluster.workers as f64
    };
    let alone = keys.iter().filter(spreads).map(|key| Distribution::Hashed([key.clone()].into()));
    let mut hashes: Vec<_> =
        [Distribution::Hashed(Arc::clone(&keys))].into_iter().chain(alone).collect();
    let offered = &input.provided.distribution;
    if let Distribution::Hashed(_) = above(offered, groups, input.estimate)
        && !hashes.iter().any(|hashed| offered.satisfies(hashed))
    {
        hashes.push(offered.clone());
    }
    hashes
}
