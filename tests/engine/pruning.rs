//! What logical pruning skips, and what it must not.

use mocona::{Class, Optimized, Optimizer, Pruning, Rule};

use crate::toy::{Toy, optimize, plan, rule, text, transformation, tree};

const QUERY: &str = "sink(op1(op2(scan)))";

/// op1 ← op2 can become op3 ← op4, where op4 alone costs more than the whole query.
fn with_dear_op4(on_op3: Rule<Toy>) -> Optimizer<Toy> {
    let first = transformation("op1(op2(?x)) -> op3(op4(?x))").produces(["op3", "op4"]);
    Optimizer::new(Toy::costing(&[("op4", 100.0)]), [first, on_op3])
}

/// The result, and how often the rule on op3 fired.
fn search(optimizer: &Optimizer<Toy>, pruning: Pruning) -> (Optimized<Toy>, u64) {
    let config = mocona::Config { pruning, profile: true, ..Default::default() };
    let result = optimizer.optimize(&tree(QUERY), None, &config).unwrap();
    let calls = result.rules[1].calls;
    (result, calls)
}

#[test]
fn op3_is_not_explored_when_op4_alone_costs_too_much() {
    let optimizer = with_dear_op4(transformation("op3(?x) -> op5(?x)").produces(["op5"]));
    assert_eq!(plan(&optimizer, QUERY), QUERY);
    assert_eq!(search(&optimizer, Pruning::Physical).1, 1);
    let (result, calls) = search(&optimizer, Pruning::Logical);
    assert_eq!((calls, result.counts.unexplored, result.exact), (0, 1, true));
}

#[test]
fn a_rule_that_declares_nothing_is_skipped_as_long_as_no_rule_looks_into_op4() {
    let optimizer = with_dear_op4(transformation("op3(?x) -> op5(?x)"));
    assert_eq!(search(&optimizer, Pruning::Logical).1, 0);
}

#[test]
fn op3_is_explored_when_a_later_rule_can_get_rid_of_op4() {
    let rules = [
        transformation("op1(op2(?x)) -> op3(op4(?x))").produces(["op3", "op4"]),
        transformation("op3(?x) -> op5(?x)").produces(["op5"]),
        transformation("op5(op4(?x)) -> op6(?x)").produces(["op6"]),
    ];
    let optimizer = Optimizer::new(Toy::costing(&[("op4", 100.0)]), rules);
    assert_eq!(plan(&optimizer, QUERY), "sink(op6(scan))");

    let (aggressive, _) = search(&optimizer, Pruning::Aggressive);
    assert_eq!((text(&aggressive).as_str(), aggressive.exact), (QUERY, false));
}

#[test]
fn a_substitution_that_drops_a_dear_input_always_fires() {
    let optimizer = with_dear_op4(rule(Class::Substitution, "op3(?x) -> empty"));
    assert_eq!(plan(&optimizer, QUERY), "sink(empty)");
}

#[test]
fn nothing_is_pruned_by_a_row_count_that_exploration_will_change() {
    // `sort` costs a unit for each row. `wide` is estimated at 1,000 rows, so by that count a sort
    // over it loses to `stream`, and Columbia would prune it before exploring `wide`.
    let model = || {
        let mut model = Toy::new(|node, ways| {
            let cost = match node.op.0 {
                "sort" => *node.inputs[0].estimate,
                "stream" => 100.0,
                "wide" => 5.0,
                _ => 1.0,
            };
            ways.add(cost, None, []);
        });
        model.rows.extend([("wide", 1000.0), ("narrow", 10.0)]);
        model
    };
    let rules = ["stream(?x) -> sort(wide(?x))", "wide(?x) -> narrow(?x)"].map(transformation);
    assert_eq!(plan(&Optimizer::new(model(), rules[..1].to_vec()), "stream(scan)"), "stream(scan)");

    let optimizer = Optimizer::new(model(), rules);
    assert_eq!(plan(&optimizer, "stream(scan)"), "sort(narrow(scan))");
    assert_eq!(optimize(&optimizer, "stream(scan)", Pruning::Logical).unwrap().cost, 12.0);
}

#[test]
fn a_goal_that_failed_under_one_parent_is_searched_again_for_another() {
    // `shared` is first asked for under what `dear` leaves of the limit, which is too little.
    let rules = ["start -> dear(shared(scan))", "dear(?x) -> light(?x)"].map(transformation);
    let model = Toy::new(|node, ways| match (node.op.0, *node.required) {
        ("start", _) => ways.add(20.0, None, []),
        ("dear", _) => ways.add(15.0, None, [Some("k")]),
        ("light", _) => ways.add(1.0, None, [Some("k")]),
        ("shared", Some(order)) => ways.add(10.0, Some(order), []),
        _ => ways.add(1.0, None, []),
    });
    assert_eq!(plan(&Optimizer::new(model, rules), "start"), "light(shared(scan))");
}
