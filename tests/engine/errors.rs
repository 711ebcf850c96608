//! What comes back when the rules, the model or the configuration are at fault.

use insta::assert_snapshot;
use mocona::{Class, Config, Error, Optimizer, Pattern, Pruning, Rule};

use crate::toy::{Op, Toy, optimize, rule, text, transformation, tree};

fn error(model: Toy, rules: impl IntoIterator<Item = Rule<Toy>>, query: &'static str) -> Error {
    optimize(&Optimizer::new(model, rules), query, Pruning::Logical).unwrap_err()
}

fn plain() -> Toy {
    Toy::costing(&[])
}

#[test]
fn no_plan_names_the_operator_that_lacks_an_implementation() {
    assert_snapshot!(error(plain(), [], "f(g(a, Window(b)))"), @r#"no plan for Window with properties None: no rule gives an implementation of "Window" that can run"#);
}

#[test]
fn no_plan_names_the_properties_that_nothing_provides() {
    let needs_order =
        Toy::new(|node, ways| ways.add(1.0, None, (node.op.0 == "merge").then_some(Some("k"))));
    assert_snapshot!(error(needs_order, [], "f(merge(a, b))"), @r#"no plan for a with properties Some("k"): no implementation of "a" and no enforcer provides them"#);

    let at_the_root =
        Optimizer::new(plain(), []).optimize(&tree("f(a)"), Some("k"), &Config::default());
    assert_snapshot!(at_the_root.unwrap_err(), @r#"no plan for f with properties Some("k"): no implementation of "f" and no enforcer provides them"#);
}

#[test]
fn a_cost_that_is_negative_or_not_a_number_is_an_error() {
    assert_snapshot!(error(Toy::costing(&[("a", -1.0)]), [], "f(a)"), @"the cost of a is -1; a cost must be a number, zero or more");
    assert_snapshot!(error(Toy::costing(&[("f", f64::NAN)]), [], "f(a)"), @"the cost of f is NaN; a cost must be a number, zero or more");
}

#[test]
fn an_infinite_cost_is_only_a_last_resort() {
    let optimizer = Optimizer::new(
        Toy::costing(&[("a", f64::INFINITY), ("b", 1e300)]),
        [transformation("g(a) -> b")],
    );
    assert_eq!(optimize(&optimizer, "f(a)", Pruning::Logical).unwrap().cost, f64::INFINITY);
    assert_eq!(text(&optimize(&optimizer, "g(a)", Pruning::Logical).unwrap()), "b");
}

#[test]
fn a_transformation_that_drops_an_input_is_an_error() {
    assert_snapshot!(error(plain(), [transformation("f(?x, ?y) -> g(?x)")], "f(a, b)"), @r#"rule "f(?x, ?y) -> g(?x)" dropped an input of its match, which only a substitution may do"#);
}

#[test]
fn reading_its_own_result_does_not_count_as_keeping_the_inputs() {
    let wrap =
        Rule::transformation("wrap", Pattern::op("f"), |call| call.emit(Op("g"), [call.handle(0)]));
    assert!(matches!(error(plain(), [wrap], "f(a)"), Error::BadRule { .. }));
}

#[test]
fn a_rule_that_builds_what_it_did_not_declare_is_an_error() {
    assert_snapshot!(error(plain(), [transformation("a -> f(b)").produces(["f"])], "a"), @r#"rule "a -> f(b)" built a "b", which is not among those it produces"#);
}

#[test]
fn an_implementation_or_an_enforcer_that_is_not_physical_is_an_error() {
    assert_snapshot!(error(plain(), [rule(Class::Implementation, "A -> B")], "A"), @r#"rule "A -> B" gave B, which is not a physical operator"#);

    let optimizer = Optimizer::new(plain(), [Rule::enforcer("sort", |_, _| Some(Op("Sort")))]);
    let error = optimizer.optimize(&tree("a"), Some("k"), &Config::default()).unwrap_err();
    assert_snapshot!(error, @r#"rule "sort" gave Sort, which is not a physical operator"#);
}

#[test]
fn a_panic_in_a_rule_or_in_the_model_comes_back_as_an_error() {
    let broken = Rule::transformation("broken", Pattern::op("f"), |_| panic!("out of {}", "ideas"));
    assert_eq!(error(plain(), [broken], "f(a)"), Error::Panicked("out of ideas".into()));
    assert_eq!(
        error(Toy::new(|_, _| panic!("no cost")), [], "a"),
        Error::Panicked("no cost".into())
    );
}

#[test]
fn rules_are_switched_off_by_name_for_one_search() {
    let optimizer = Optimizer::new(Toy::costing(&[("a", 5.0)]), [transformation("a -> b")]);
    let without = |name: &str| {
        let config = Config { disabled: vec![name.into()], ..Config::default() };
        optimizer.optimize(&tree("a"), None, &config)
    };
    assert_eq!(text(&without("a -> b").unwrap()), "a");
    assert_snapshot!(without("a -> c").unwrap_err(), @r#"there is no rule named "a -> c""#);
    assert_eq!(text(&optimize(&optimizer, "a", Pruning::Logical).unwrap()), "b");
}

#[test]
fn a_thread_count_of_zero_is_refused() {
    let result = Optimizer::new(plain(), []).optimize(&tree("a"), None, &Config::with_threads(0));
    assert_snapshot!(result.unwrap_err(), @"cannot search on 0 threads; use 1 to 1024");
}
