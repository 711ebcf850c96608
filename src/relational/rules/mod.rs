//! The rules of the relational model.

mod aggregate;
mod contract;
mod implement;
mod pushdown;
mod semi;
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

/// The rules of the search. They order the joins of a graph, move aggregates among them, choose an
/// algorithm for each operator, and sort and exchange rows where that is required.
pub(super) fn search_rules(budget: Budget) -> Vec<Rule<Relational>> {
    let join = |name, implement: fn(&mut Call<'_, Relational>)| {
        Rule::implementation(name, Pattern::op(OpKind::Join), implement)
    };
    let over = |kind, input| Pattern::over(kind, [Pattern::op(input)]);
    let reduce = |name, leaf| {
        Rule::transformation(name, Pattern::over_some(OpKind::JoinGraph, leaf), semi::reduce)
    };
    let (graph, group) = (OpKind::JoinGraph, OpKind::Aggregate);
    vec![
        joins::rule(budget),
        Rule::transformation("push-aggregate-below-join", over(group, graph), aggregate::push),
        Rule::transformation("split-aggregate", Pattern::op(group), aggregate::split),
        Rule::transformation("make-semi-join-inner", Pattern::op(graph), semi::make_inner),
        reduce("reduce-aggregate", Pattern::op(group)),
        reduce("reduce-projected-aggregate", over(OpKind::Project, group)),
        Rule::implementation(
            "implement-stream-aggregate",
            Pattern::op(group),
            implement::stream_aggregate,
        ),
        Rule::implementation(
            "implement-top-n",
            over(OpKind::Limit, OpKind::OrderBy),
            implement::top_n,
        ),
        join("implement-hash-join", implement::hash_join).produces([OpKind::HashJoin]),
        join("implement-merge-join", implement::merge_join).produces([OpKind::MergeJoin]),
        join("implement-nested-loops", implement::nested_loops).produces([OpKind::NestedLoopJoin]),
        Rule::enforcer("enforce-order", implement::sort),
        Rule::enforcer("enforce-distribution", implement::exchange),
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
