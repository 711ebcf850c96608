//! The valid splits of a join graph, straight from their definition.

use std::collections::HashMap;
use std::sync::Arc;

use mocona::relational::{Edge, Join, JoinGraph, JoinKey, JoinKind, Leaves, Op};

use crate::interpret::{Relation, apply};

/// A set of leaves.
type Set = u32;

fn set(leaves: &Leaves) -> Set {
    leaves.iter().map(|leaf| 1 << leaf).sum()
}

fn within(a: Set, b: Set) -> bool {
    a & !b == 0
}

fn applies(leaves: Set, left: Set, right: Set) -> bool {
    within(leaves, left | right) && !within(leaves, left) && !within(leaves, right)
}

fn applying(graph: &JoinGraph, left: Set, right: Set) -> impl Iterator<Item = &Edge> {
    graph.edges.iter().filter(move |edge| applies(set(&edge.left) | set(&edge.right), left, right))
}

fn class_keys(graph: &JoinGraph, left: Set, right: Set) -> impl Iterator<Item = JoinKey> {
    graph.classes.iter().filter_map(move |class| {
        let first = |side: Set| class.iter().find(|member| within(1 << member.leaf, side));
        Some(JoinKey::columns(first(left)?.column, first(right)?.column))
    })
}

fn is_valid(graph: &JoinGraph, left: Set, right: Set) -> bool {
    let side = |needs: &Leaves, limit: &Option<Leaves>, part| {
        within(set(needs), part) && limit.as_ref().is_none_or(|limit| within(part, set(limit)))
    };
    let fits = |edge: &Edge, left, right| {
        side(&edge.left, &edge.left_limit, left) && side(&edge.right, &edge.right_limit, right)
    };
    let crossing = applying(graph, left, right).count()
        + class_keys(graph, left, right).count()
        + graph.predicates.iter().filter(|p| applies(set(&p.leaves), left, right)).count();
    applying(graph, left, right).all(|edge| match edge.join.kind {
        JoinKind::Inner => fits(edge, left, right) || fits(edge, right, left),
        _ => crossing == 1 && fits(edge, left, right),
    })
}

/// For each set, its valid splits into parts that have trees of their own.
fn all_splits(graph: &JoinGraph) -> Vec<Vec<(Set, Set)>> {
    let mut splits: Vec<Vec<(Set, Set)>> = Vec::new();
    for whole in 0..(2 as Set) << graph.written.len() {
        let has_tree = |part: Set| part.is_power_of_two() || !splits[part as usize].is_empty();
        let parts = (1..whole).filter(|&left| within(left, whole)).map(|left| (left, whole ^ left));
        let valid = parts.filter(|&(l, r)| has_tree(l) && has_tree(r) && is_valid(graph, l, r));
        splits.push(valid.collect());
    }
    splits
}

/// Every valid tree, with leaves as letters. The two inputs of a join are in either order.
pub fn trees(graph: &JoinGraph) -> Vec<String> {
    let mut trees: Vec<Vec<String>> = Vec::new();
    for (whole, splits) in all_splits(graph).into_iter().enumerate() {
        let mut own = Vec::new();
        if whole.is_power_of_two() {
            own.push(char::from(b'a' + whole.trailing_zeros() as u8).to_string());
        }
        for (left, right) in splits {
            let [a, b] = [left, right].map(|part| &trees[part as usize]);
            let [a, b] =
                if left.trailing_zeros() < right.trailing_zeros() { [a, b] } else { [b, a] };
            own.extend(a.iter().flat_map(|a| b.iter().map(move |b| format!("({a}{b})"))));
        }
        own.sort();
        own.dedup();
        trees.push(own);
    }
    trees.pop().unwrap()
}

/// The graph's result. Asserts that the written tree is valid, and that each set in any valid
/// tree has the same rows by all its splits, and so that all trees agree.
pub fn run_every_tree(graph: &JoinGraph, leaves: &[Relation]) -> Relation {
    let mut sets: Vec<Set> = (0..leaves.len()).map(|leaf| 1 << leaf).collect();
    let mut results: HashMap<Set, Relation> = sets.iter().copied().zip(leaves.to_vec()).collect();
    for &[left, right] in &graph.written {
        assert!(is_valid(graph, sets[left], sets[right]), "the written tree is not valid");
        sets.push(sets[left] | sets[right]);
    }
    run_set(graph, &all_splits(graph), sets[sets.len() - 1], &mut results)
}

fn run_set(
    graph: &JoinGraph,
    splits: &[Vec<(Set, Set)>],
    whole: Set,
    results: &mut HashMap<Set, Relation>,
) -> Relation {
    if !results.contains_key(&whole) {
        for &(left, right) in &splits[whole as usize] {
            let outer = applying(graph, left, right).find(|edge| edge.join.kind != JoinKind::Inner);
            if outer.is_none() && left > right {
                continue;
            }
            let inputs = [left, right].map(|part| run_set(graph, splits, part, results));
            let mut inner = Join::new(JoinKind::Inner);
            inner.keys.extend(class_keys(graph, left, right));
            let predicates =
                graph.predicates.iter().filter(|p| applies(set(&p.leaves), left, right));
            inner.residual.extend(predicates.map(|predicate| predicate.condition.clone()));
            inner.residual.extend(applying(graph, left, right).flat_map(|e| e.join.conjuncts()));
            let join = outer.map_or(Arc::new(inner), |edge| Arc::clone(&edge.join));
            let result = apply(&Op::Join(join), &inputs, &[]);
            let first = results.entry(whole).or_insert_with(|| result.clone());
            let same = first.columns == result.columns
                && first.bag(&first.columns) == result.bag(&first.columns);
            assert!(same, "the split {left:b} | {right:b} differs from another in {graph:#?}");
        }
    }
    results[&whole].clone()
}
