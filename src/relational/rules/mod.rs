//! The rules of the relational model.

mod implement;
mod pushdown;
mod written;

pub(super) use written::join_as_written;

use super::gather::gather;
use super::{Budget, Op, OpKind, Relational, Scalar, joins};
use crate::{Call, Handle, Pattern, Rule};

/// The rules that Hep applies together, parents first. They push filters down, and leave every
/// join in a [`JoinGraph`](super::JoinGraph).
pub fn rewrite_rules() -> Vec<Rule<Relational>> {
    let filter_over = |kind| Pattern::over(OpKind::Filter, [Pattern::op(kind)]);
    let push = |name, kind| Rule::substitution(name, filter_over(kind), pushdown::push_filter);
    vec![
        Rule::substitution("merge-filters", filter_over(OpKind::Filter), pushdown::merge_filters),
        push("push-filter-through-project", OpKind::Project),
        push("push-filter-through-aggregate", OpKind::Aggregate),
        push("push-filter-through-order-by", OpKind::OrderBy),
        push("push-filter-through-opaque", OpKind::Opaque),
        Rule::substitution("gather-filtered-joins", filter_over(OpKind::Join), gather),
        Rule::substitution("gather-joins", Pattern::op(OpKind::Join), gather),
    ]
}

/// The rules of the search. They order the joins of a graph, choose an algorithm for each, and
/// sort where an order is required.
pub fn search_rules(budget: Budget) -> Vec<Rule<Relational>> {
    let join = |name, implement: fn(&mut Call<'_, Relational>)| {
        Rule::implementation(name, Pattern::op(OpKind::Join), implement)
    };
    vec![
        joins::rule(budget),
        join("implement-hash-join", implement::hash_join).produces([OpKind::HashJoin]),
        join("implement-merge-join", implement::merge_join).produces([OpKind::MergeJoin]),
        join("implement-nested-loops", implement::nested_loops).produces([OpKind::NestedLoopJoin]),
        Rule::enforcer("enforce-order", implement::sort),
    ]
}

/// `input` under a filter of `conjuncts`, if there are any.
pub(super) fn filtered(
    call: &mut Call<'_, Relational>,
    input: Handle,
    conjuncts: Vec<Scalar>,
) -> Handle {
    if conjuncts.is_empty() {
        input
    } else {
        call.node(Op::Filter(Scalar::and(conjuncts)), [input])
    }
}
