//! How each physical operator can run: what it costs, requires and provides.
//!
//! A requirement must never make a plan cheaper. So what is required only narrows an operator's
//! ways, or is passed on to an input: it never adds a way that an operator would not have without.

mod aggregate;
pub(super) mod join;

use super::{
    Algorithm, ColumnId, Distribution, Estimate, HashKey, Op, Order, Output, Props, Relational,
    Scalar, Scan, SortKey,
};
use crate::Properties;

type Node<'a> = crate::Node<'a, Relational>;
type Ways = crate::Ways<Relational>;

#[inline]
pub(super) fn list(model: &Relational, node: &Node<'_>, ways: &mut Ways) {
    match node.op {
        Op::HashJoin(join, side) => join::building(model, Algorithm::Hash, join, *side, node, ways),
        Op::NestedLoopJoin(join, side) => {
            join::building(model, Algorithm::NestedLoop, join, *side, node, ways);
        }
        Op::MergeJoin(join) => join::merging(model, join, node, ways),
        Op::Aggregate(aggregate) => aggregate::hashing(model, aggregate, node, ways),
        Op::StreamAggregate(aggregate) => aggregate::streaming(model, aggregate, node, ways),
        Op::Shuffle(_) | Op::Broadcast | Op::Gather(_) => exchange(model, node, ways),
        _ => other(model, node, ways),
    }
}

fn other(model: &Relational, node: &Node<'_>, ways: &mut Ways) {
    let input = node.inputs.iter().map(|input| input.estimate.rows).sum();
    let cost = model.cost().other(node.op, input, node.estimate.rows);
    let unshared = model.cluster().map_or(cost, |cluster| cluster.unshared(cost));
    let on_cluster = |it: &Distribution| model.cluster().map(|_| it.clone()).unwrap_or_default();
    let (wanted, single) = (&node.required.distribution, on_cluster(&Distribution::Single));
    match node.op {
        Op::Scan(scan) => {
            let Props { order, distribution } = layout(scan);
            match on_cluster(&distribution) {
                // Unless copies are wanted, each worker reads a share of its own.
                Distribution::Replicated if *wanted != distribution => {
                    ways.add(cost, Props::ordered(order), []);
                }
                Distribution::Replicated => ways.add(unshared, Props { order, distribution }, []),
                distribution => ways.add(cost, Props { order, distribution }, []),
            }
        }
        Op::Filter(_) | Op::Project(_) if *wanted != Distribution::Replicated => {
            pass(cost, node, ways)
        }
        // Each worker would draw other values for its copy.
        Op::Filter(test) if test.is_volatile() => {}
        Op::Project(outputs) if outputs.iter().any(|output| output.value.is_volatile()) => {}
        Op::Filter(_) | Op::Project(_) => pass(unshared, node, ways),
        // Any other order of its input would change which rows a limit keeps.
        Op::Limit { .. } => {
            let kept = Props { order: node.inputs[0].provided.order.clone(), distribution: single };
            ways.add(cost, kept.clone(), [kept]);
        }
        Op::OrderBy(order) => {
            let sorted = Props { order: order.clone(), distribution: single };
            ways.add(cost, sorted.clone(), [sorted]);
        }
        Op::Sort(order) if order.iter().all(|key| node.estimate.columns.contains(key.column)) => {
            let is_shared = matches!(wanted, Distribution::Any | Distribution::Hashed(_));
            let sorted = Props { order: order.clone(), distribution: wanted.clone() };
            ways.add(if is_shared { cost } else { unshared }, sorted, [wanted.clone().into()]);
        }
        Op::Sort(_) => {}
        Op::TopN(order, _) => {
            let distribution = node.inputs[0].provided.distribution.clone();
            ways.add(cost, Props { order: order.clone(), distribution }, []);
        }
        Op::Opaque(opaque) => match on_cluster(&opaque.requires) {
            Distribution::Any => ways.add(cost, Props::default(), []),
            Distribution::Single => {
                let inputs = node.inputs.iter().map(|_| single.clone().into());
                ways.add(unshared, single.clone().into(), inputs);
            }
            needed => {
                let with_equals = |input: &Estimate| needed.renamed(|key| equals(key, input));
                let inputs =
                    node.inputs.iter().map(|it| with_equals(it.estimate).unwrap_or(single.clone()));
                ways.add(cost, Props::default(), inputs.map(Props::from));
            }
        },
        _ => ways.add(cost, Props::default(), []),
    }
}

/// What a table declares, in terms of one scan's columns.
fn layout(scan: &Scan) -> Props {
    let Props { order, distribution } = &scan.table.layout;
    let column = |index: ColumnId| scan.column(index.0 as usize);
    let key = |key: &HashKey| key.iter().map(|it| it.substitute(&|it| column(it).into())).collect();
    Props {
        order: order.iter().map(|key| SortKey { column: column(key.column), ..*key }).collect(),
        distribution: distribution.renamed(key).unwrap_or_default(),
    }
}

/// A filter or a projection keeps what its input offers, or else asks it for what is required.
fn pass(cost: f64, node: &Node<'_>, ways: &mut Ways) {
    let (input, required) = (&node.inputs[0], node.required);
    let outputs = if let Op::Project(outputs) = node.op { Some(&**outputs) } else { None };
    let has = |estimate: &Estimate, key: &SortKey| estimate.columns.contains(key.column);
    let order = input.provided.order.iter().copied().take_while(|key| has(node.estimate, key));
    let distribution = match outputs {
        Some(outputs) => above(&input.provided.distribution, outputs, input.estimate),
        None => input.provided.distribution.clone(),
    };
    let offered = Props { order: order.collect::<Order>(), distribution };
    if offered.satisfies(required) {
        return ways.add(cost, offered, []);
    }
    let needed = match outputs {
        Some(outputs) => below(&required.distribution, outputs, input.estimate),
        None => required.distribution.renamed(|key| columns_of(key, input.estimate)),
    };
    if let Some(distribution) = needed
        && required.order.iter().all(|key| has(input.estimate, key) && has(node.estimate, key))
    {
        ways.add(cost, required.clone(), [Props { order: required.order.clone(), distribution }]);
    }
}

/// Only a gather keeps an order. An exchange takes its input from wherever that lies.
fn exchange(model: &Relational, node: &Node<'_>, ways: &mut Ways) {
    let Some(cluster) = model.cluster() else { return };
    let (rows, has) = (node.estimate.rows, |column| node.estimate.columns.contains(column));
    match node.op {
        Op::Shuffle(keys) if keys.iter().flatten().all(|key| key.reads_only(&has)) => {
            ways.add(cluster.shuffle(rows), Distribution::Hashed(keys.clone()).into(), []);
        }
        Op::Broadcast => ways.add(cluster.collect(rows), Distribution::Replicated.into(), []),
        Op::Gather(order) => {
            let merged = Props { order: order.clone(), distribution: Distribution::Single };
            ways.add(cluster.collect(rows), merged, [Props::ordered(order.iter().copied())]);
        }
        _ => {}
    }
}

/// A key, with all else that is known to equal it in `input`.
fn equals<'a>(key: impl IntoIterator<Item = &'a Scalar>, input: &Estimate) -> HashKey {
    let mut all = HashKey::new();
    key.into_iter().flat_map(|one| input.equals(one)).for_each(|one| include(&mut all, one));
    all
}

/// What can stand for a key in an input whose rows are yet to be filtered or joined. An expression
/// cannot, since it may fail on those that will be dropped.
fn columns_of(key: &HashKey, input: &Estimate) -> HashKey {
    let is_there =
        |it: &&Scalar| it.as_column().is_some_and(|column| input.columns.contains(column));
    key.iter().filter(is_there).cloned().collect()
}

fn include(key: &mut HashKey, value: Scalar) {
    if !key.contains(&value) {
        key.push(value);
    }
}

/// How `outputs` lie, if they are computed from an input that lies so.
fn above(distribution: &Distribution, outputs: &[Output], input: &Estimate) -> Distribution {
    let rename = |key: &HashKey| {
        let key = equals(key, input);
        outputs.iter().filter(|it| key.contains(&it.value)).map(|it| it.id.into()).collect()
    };
    distribution.renamed(rename).unwrap_or_default()
}

/// How an input must lie for the `outputs` that are computed from it to lie so.
fn below(
    distribution: &Distribution,
    outputs: &[Output],
    input: &Estimate,
) -> Option<Distribution> {
    distribution.renamed(|key| {
        let values = outputs.iter().filter(|it| key.contains(&it.id.into())).map(|it| &it.value);
        equals(values.filter(|value| !value.is_volatile()), input)
    })
}
