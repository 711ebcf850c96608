//! Properties that pass down through operators, are derived upward, or are enforced.

use mocona::{Config, Optimizer, Rule};

use crate::toy::{Op, Order, Toy, text, tree};

/// The plan, and the order that it provides. `a` comes sorted by x, `b` by y, `heap` by nothing.
#[track_caller]
fn plan(query: &'static str, required: Order) -> (String, Order) {
    let model = Toy::new(|node, ways| {
        let offered = |input: usize| *node.inputs[input].provided;
        match node.op.0 {
            "a" => ways.add(1.0, Some("x"), []),
            "b" => ways.add(1.0, Some("y"), []),
            "sort" => ways.add(10.0, *node.required, []),
            "left" => ways.add(1.0, *node.pass_through(0), [*node.pass_through(0)]),
            "right" => ways.add(1.0, *node.pass_through(1), [None, *node.pass_through(1)]),
            "either" => (0..2).for_each(|input| ways.add(1.0, offered(input), [])),
            // It needs one order on both sides, and picks from those on offer.
            "merge" => {
                for order in [offered(0), offered(1)].into_iter().filter(Option::is_some) {
                    ways.add(1.0, order, [order, order]);
                }
            }
            _ => ways.add(1.0, None, []),
        }
    });
    let sort = Rule::enforcer("sort", |_: &Toy, order: &Order| order.map(|_| Op("sort")));
    let optimizer = Optimizer::new(model, [sort]);
    let plans = crate::SAFE_MODES.map(|pruning| {
        let config = Config { pruning, ..Config::default() };
        let result = optimizer.optimize(&tree(query), required, &config).unwrap();
        (text(&result), result.plan.op().provided)
    });
    assert!(plans.iter().all(|plan| *plan == plans[0]), "{plans:?}");
    plans[0].clone()
}

#[test]
fn an_order_is_derived_from_the_left_input() {
    assert_eq!(plan("left(left(a, b), b)", None), ("left(left(a, b), b)".into(), Some("x")));
}

#[test]
fn an_order_is_derived_from_the_right_input() {
    assert_eq!(plan("right(a, b)", None), ("right(a, b)".into(), Some("y")));
}

#[test]
fn an_operator_that_derives_from_both_inputs_provides_whichever_is_required() {
    assert_eq!(plan("either(a, b)", Some("x")), ("either(a, b)".into(), Some("x")));
    assert_eq!(plan("either(a, b)", Some("y")), ("either(a, b)".into(), Some("y")));
}

#[test]
fn an_operator_chooses_from_what_its_inputs_offer_and_requires_it_of_the_others() {
    assert_eq!(plan("merge(heap, b)", None), ("merge(sort(heap), b)".into(), Some("y")));
    assert_eq!(plan("merge(a, b)", Some("x")), ("merge(a, sort(b))".into(), Some("x")));
}

#[test]
fn a_requirement_passes_down_to_an_input_that_can_meet_it_for_free() {
    let query = "left(right(heap, either(a, b)), heap)";
    assert_eq!(plan(query, Some("x")), (query.into(), Some("x")));
    assert_eq!(plan(query, Some("y")), (query.into(), Some("y")));
}

#[test]
fn an_enforcer_meets_what_no_operator_provides() {
    assert_eq!(plan("union(a, b)", Some("x")), ("sort(union(a, b))".into(), Some("x")));
}
