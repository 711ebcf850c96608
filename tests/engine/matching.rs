//! Nested patterns, merges and cycles in the memo.

use mocona::{Class, Optimizer, Pruning};

use crate::toy::{Toy, optimize, plan, rule, transformation};

#[test]
fn a_pattern_sees_what_rules_make_two_levels_below_its_root() {
    let rules = [transformation("a -> b"), transformation("F(G(b)) -> cheap")];
    assert_eq!(plan(&Optimizer::new(Toy::costing(&[]), rules), "F(G(a))"), "cheap");
}

#[test]
fn an_implementation_rule_sees_what_rules_make_two_levels_below_its_root() {
    let rules = [transformation("a -> b"), rule(Class::Implementation, "F(G(b)) -> fused")];
    assert_eq!(plan(&Optimizer::new(Toy::costing(&[]), rules), "F(G(a))"), "fused");
}

#[test]
fn a_group_keeps_the_expressions_of_an_input_that_was_merged_into_it() {
    let unwrap = ["a -> f(b)", "f(b) -> a", "f(?x) -> ?x", "b -> f(b)"];
    let look_inside = ["a -> f(b)", "f(b) -> a", "f(b) -> b", "b -> f(b)"];
    let through_another = ["a -> g(f(b))", "g(f(b)) -> a", "g(f(?x)) -> ?x", "b -> g(f(b))"];
    for rules in [unwrap, look_inside, through_another] {
        let rules = rules.map(|text| transformation(text).reversible());
        let optimizer = Optimizer::new(Toy::costing(&[("a", 10.0)]), rules);
        assert_eq!(plan(&optimizer, "a"), "b");
    }
}

#[test]
fn equal_groups_merge_along_reversible_rules_only() {
    let merges = |rules: [mocona::Rule<Toy>; 2]| {
        let optimizer = Optimizer::new(Toy::costing(&[]), rules);
        optimize(&optimizer, "union(f(a), g(a))", Pruning::Off).unwrap().counts.merges
    };
    let rules = ["f(?x) -> g(?x)", "g(?x) -> f(?x)"].map(transformation);
    assert_eq!(merges(rules.clone()), 0);
    assert_eq!(merges(rules.map(mocona::Rule::reversible)), 1);
}

#[test]
fn what_a_one_way_rule_makes_does_not_stand_for_what_it_matched() {
    let optimizer = Optimizer::new(Toy::costing(&[("b", 10.0)]), [transformation("a -> b")]);
    assert_eq!(plan(&optimizer, "union(a, b)"), "union(a, b)");
}

#[test]
fn a_free_trip_around_a_cycle_is_not_taken() {
    let rules = ["a -> f(b)", "b -> f(a)"].map(transformation);
    let optimizer = Optimizer::new(Toy::costing(&[("f", 0.0), ("a", 5.0)]), rules);
    assert_eq!(plan(&optimizer, "a"), "f(b)");
    assert!(optimize(&optimizer, "a", Pruning::Off).unwrap().counts.cycles > 0);
}
