//! Which leaves may be joined without a needless cross product.

use super::problem::Problem;
use crate::relational::components::Components;
use crate::relational::{Edge, JoinGraph, Leaves};

/// Two leaves that a condition connects, the lower first.
pub(super) type Link = (usize, usize);

/// A condition on more leaves than this links only its first leaf with the others, which keeps
/// the list linear. It leaves out some orders, but they could never all be searched.
const WIDEST: usize = 64;

/// Whether [`links`] allows every order.
pub(super) fn are_complete(graph: &JoinGraph) -> bool {
    graph.classes.iter().all(|class| class.len() <= WIDEST)
        && graph.predicates.iter().all(|predicate| predicate.leaves.len() <= WIDEST)
}

/// The graph's links, sorted. A class or a predicate links each with each: every valid
/// split at which it applies then cuts a link, and the few other splits that do are checked.
pub(super) fn links(problem: &Problem) -> Vec<Link> {
    let JoinGraph { classes, predicates, edges, .. } = &*problem.graph;
    let mut links = Vec::with_capacity(2 * problem.leaves.len());
    for class in classes {
        link_all(&mut links, &class.iter().map(|member| member.leaf).collect::<Leaves>());
    }
    predicates.iter().for_each(|predicate| link_all(&mut links, &predicate.leaves));
    // Every split at which an edge is valid parts its two sides, so one link will do.
    for Edge { left, right, .. } in edges {
        links.push((left[0].min(right[0]), left[0].max(right[0])));
    }
    // The leaves that one side of an edge needs must be able to meet before it.
    let count = problem.leaves.len();
    for edge in edges {
        let off_left = edge.right_limit.as_ref().unwrap_or(&edge.right);
        let sides = [
            (&edge.right, &edge.right_limit, &edge.left),
            (&edge.left, &edge.left_limit, off_left),
        ];
        for (needs, limit, others) in sides.into_iter().filter(|side| side.0.len() > 1) {
            let has = |leaves: &Leaves, leaf| leaves.binary_search(&leaf).is_ok();
            let allowed =
                |leaf| limit.as_ref().map_or(!has(others, leaf), |limit| has(limit, leaf));
            let mut components = Components::new(count);
            for &(a, b) in links.iter().filter(|&&(a, b)| allowed(a) && allowed(b)) {
                components.unite(a, b);
            }
            let mut apart = needs.clone();
            apart.sort_by_key(|&leaf| components.find(leaf));
            apart.dedup_by_key(|leaf| components.find(*leaf));
            link_all(&mut links, &apart);
        }
    }
    links.sort_unstable();
    links.dedup();
    links
}

fn link_all(links: &mut Vec<Link>, leaves: &[usize]) {
    let hubs = if leaves.len() > WIDEST { 1 } else { leaves.len() };
    for (i, &a) in leaves.iter().enumerate().take(hubs) {
        links.extend(leaves[i + 1..].iter().map(|&b| (a.min(b), a.max(b))));
    }
}
