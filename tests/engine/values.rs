//! Costs and trees.

use mocona::{Cost, Tree};

use crate::toy::tree;

#[test]
fn a_larger_number_never_gives_a_smaller_cost() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut numbers = Vec::from_iter((0..20_000).map(|_| 10f64.powf(rng.f64() * 60.0 - 12.0)));
    let edges = [39, 84].map(|power| 2f64.powi(power));
    numbers.extend(edges.into_iter().flat_map(|edge| [edge.next_down(), edge, edge.next_up()]));
    numbers.extend([0.0, 1e300, f64::MAX, f64::INFINITY]);
    numbers.sort_by(f64::total_cmp);
    assert!(numbers.iter().map(|&number| Cost::new(number)).is_sorted());
    assert!(Cost::new(f64::INFINITY) < Cost::INFINITE);
}

#[test]
fn costs_tie_when_only_noise_parts_them_and_huge_ones_keep_their_order() {
    assert_eq!(Cost::new((0.1 + 0.2) * 1e15), Cost::new(0.3 * 1e15));
    assert!([1.0, 1e24, 1e100].iter().all(|&cost| Cost::new(cost) < Cost::new(cost * 1.000_001)));
}

#[test]
fn sums_and_differences_of_costs_are_exact() {
    let (huge, small) = (Cost::new(1e24), Cost::new(0.001));
    assert_eq!(huge + small - huge, small);
    assert_eq!(small - huge, Cost::ZERO);
    assert_eq!((Cost::INFINITE + huge, Cost::INFINITE - huge), (Cost::INFINITE, Cost::INFINITE));
}

#[test]
fn a_tree_is_drawn_and_walked_parents_first() {
    let tree = tree("join(filter(a), union(b, c))");
    assert_eq!(
        Vec::from_iter(tree.walk().map(|t| t.op().0)),
        ["join", "filter", "a", "union", "b", "c"]
    );
    insta::assert_debug_snapshot!(tree, @"
    join
    ├─ filter
    │  └─ a
    └─ union
       ├─ b
       └─ c
    ");
}

#[test]
fn trees_are_equal_by_structure_and_shared_subtrees_are_visited_once() {
    let doubled = |leaf| (0..100).fold(Tree::leaf(leaf), |t, n| Tree::new(n, [t.clone(), t]));
    assert!(doubled(0) == doubled(0) && doubled(0) != doubled(1));
    assert!(tree("f(a, b)") != tree("f(a)"));
    let mut visits = 0;
    doubled(0).fold(|_, _| visits += 1);
    assert_eq!(visits, 101);
}
