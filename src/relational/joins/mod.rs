//! Join ordering, as one stream rule.
//!
//! The rule opens spaces for a [`JoinGraph`](super::JoinGraph), and the engine does the rest. Within
//! the [`Budget`], the space is [`subsets`], which has every order. Past it, the spaces are
//! [`ranges`] over a few good orders. Greedy and linearization only supply those orders: every
//! plan is built and costed by the search.

mod beam;
mod blocks;
mod bound;
mod budget;
mod exchanges;
mod greedy;
mod linearize;
mod links;
mod magnitude;
mod nibbles;
mod partition;
mod problem;
mod ranges;
mod rates;
mod rows;
mod set;
mod starts;
mod subsets;

use std::sync::Arc;

use blocks::Layout;
pub use budget::Budget;
use budget::Narrowing;
use greedy::Greedy;
use links::Link;
use partition::Adjacency;
use problem::Problem;
use ranges::Ranges;
use subsets::Subsets;

use super::{Op, OpKind, Relational};
use crate::{Opening, Rule};

/// The rule that searches the orders of a join graph.
pub(super) fn rule(budget: Budget) -> Rule<Relational> {
    Rule::stream("order-joins", OpKind::JoinGraph, move |opening: &mut Opening<'_, Relational>| {
        let (Op::JoinGraph(graph), Some(weights)) = (opening.op, opening.estimate.weights()) else {
            return;
        };
        let problem = Arc::new(Problem::new(opening.model, graph, weights, opening.inputs));
        let links = links::links(&problem);
        match problem.leaves.len() {
            ..=64 => open::<1>(opening, problem, links, budget),
            65..=128 => open::<2>(opening, problem, links, budget),
            129..=256 => open::<4>(opening, problem, links, budget),
            _ => open::<16>(opening, problem, links, budget),
        }
    })
}

/// Opens the spaces for a graph, with sets of `N` words for the exact one.
fn open<const N: usize>(
    opening: &mut Opening<'_, Relational>,
    problem: Arc<Problem>,
    links: Vec<Link>,
    budget: Budget,
) {
    let leaves = problem.leaves.len();
    let may_be_exact = leaves <= 64 * N && links::are_complete(&problem.graph);
    let adjacency = may_be_exact.then(|| Adjacency::<N>::new(leaves, &links));
    let is_small = budget.covers_any(leaves) && problem.graph.edges.is_empty();
    let greedy = (!is_small).then(|| Greedy::new(&problem, &links));
    let allowed =
        budget.splits(greedy.as_ref().map_or(0.0, |greedy| greedy.rows), opening.model.cluster());
    let fits = |graph: &Adjacency<N>, greedy| {
        budget::fits(graph, leaves, &links, (allowed, budget.sets(greedy, opening.model.cluster())))
    };
    let exact = adjacency.filter(|graph| greedy.as_ref().is_none_or(|greedy| fits(graph, greedy)));

    if let Some(Greedy { joins, links, .. }) = greedy {
        // Before an exact search, the greedy tree alone is a limit and a plan to fall back on.
        let tree_alone = Narrowing { width: 2, orders: 0, steps: 0 };
        let narrowing = if exact.is_some() {
            tree_alone
        } else {
            budget::narrowing(leaves, links.len(), allowed)
        };
        let layout = Layout::of_tree(leaves, &joins, narrowing.width);
        let others = layout.linearized(&problem, &links, &narrowing);
        for layout in [layout].into_iter().chain(others) {
            opening.add(Ranges::new(Arc::clone(&problem), layout, &links));
        }
    }
    match exact {
        Some(adjacency) => opening.add(Subsets::new(problem, &links, adjacency)),
        None => opening.narrow(),
    }
}
