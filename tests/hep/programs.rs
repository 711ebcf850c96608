//! Instructions and settings.

use std::time::Duration;

use mocona::hep::{MatchOrder, Program};
use mocona::{Call, Cancel, Class, Config, Error, Pattern, Rule, Stop, Tree};

use crate::terms::*;

fn backwards() -> Vec<Rule<Terms>> {
    rules(&["b -> c", "a -> b"])
}

fn error(program: Program<Terms>) -> String {
    program.run(&Terms, &term("a"), &Config::default()).unwrap_err().to_string()
}

#[test]
fn single_rules_run_in_turn_and_a_collection_runs_together() {
    assert_eq!(rewrite(&backwards().into_iter().fold(Program::new(), Program::rule), "a"), "b");
    assert_eq!(rewrite(&Program::new().rules(backwards()), "a"), "c");
}

#[test]
fn the_first_rule_and_its_first_result_are_taken() {
    let two = Rule::transformation("two", Pattern::op("a"), |call| {
        call.emit(op("first"), []);
        call.emit(op("second"), []);
    });
    assert_eq!(rewrite(&Program::new().rules([two, rule("a -> third")]), "a"), "first");
}

#[test]
fn rules_are_selected_by_name_by_class_and_in_groups() {
    let convert =
        Rule::implementation("convert", Pattern::op("c"), |call| call.emit(op("physical"), []));
    let known = || Program::new().register(backwards()).register([convert.clone()]);
    assert_eq!(rewrite(&known(), "f(a, c)"), "f(a, c)");
    assert_eq!(rewrite(&known().named("a -> b"), "f(a, c)"), "f(b, c)");
    assert_eq!(rewrite(&known().class(Class::Implementation), "f(a, c)"), "f(a, physical)");
    let members = || Program::new().class(Class::Implementation).named("b -> c").named("a -> b");
    assert_eq!(rewrite(&known().group(members()), "a"), "physical");
    assert_eq!(rewrite(&known().subprogram(members()), "a"), "physical");
    let again = known().rule(convert.clone());
    assert_eq!(again.rule_names().collect::<Vec<_>>(), ["b -> c", "a -> b", "convert"]);
}

#[test]
fn a_match_limit_holds_for_each_instruction_that_follows_but_not_in_a_subprogram() {
    let (f, g) = (rule("f(X) -> X"), rule("g(X) -> X"));
    let input = "u(f(f(f(a))), g(g(g(a))))";
    let limited = || Program::new().match_limit(2).rule(f.clone());
    assert_eq!(rewrite(&limited().rule(g.clone()), input), "u(f(a), g(a))");
    assert_eq!(rewrite(&limited().subprogram(Program::new().rule(g)), input), "u(f(a), a)");
    assert_eq!(rewrite(&Program::new().subprogram(limited()), input), "u(a, g(g(g(a))))");
}

#[test]
fn equal_subtrees_are_rewritten_once_for_all_their_uses() {
    for order in ORDERS {
        let program = Program::new().order(order).match_limit(1).rule(rule("f(X) -> g(X)"));
        assert_eq!(rewrite(&program, "u(f(a), f(b), h(f(a)))"), "u(g(a), f(b), h(g(a)))");
    }
}

#[test]
fn a_result_may_hold_the_vertex_that_it_replaces() {
    let program = Program::new().match_limit(1).rule(wrap("a", "f"));
    assert_eq!(rewrite(&program, "u(a, g(a))"), "u(f(a), g(f(a)))");
}

#[test]
fn common_rules_apply_only_where_a_vertex_has_several_uses() {
    let spool = || [wrap("f", "spool"), wrap("g", "spool")];
    let program = Program::new().common_rules(spool()).common_rules(spool());
    assert_eq!(
        rewrite(&program, "u(f(g(a)), f(g(a)), f(b))"),
        "u(spool(f(g(a))), spool(f(g(a))), f(b))"
    );
    assert_eq!(
        rewrite(&program, "u(f(g(a)), f(g(a)), g(a))"),
        "u(spool(f(spool(g(a)))), spool(f(spool(g(a)))), spool(g(a)))"
    );
}

#[test]
fn a_rule_that_gives_back_its_match_goes_on_to_the_next_binding() {
    let pattern = Pattern::over_some("u", Pattern::op("f"));
    let drop_last = Rule::substitution("drop", pattern, |call| {
        let inputs = call.inputs(0);
        let kept = if call.position(1) == 2 { &inputs[..2] } else { inputs };
        call.emit(op("u"), kept.iter().copied());
    });
    assert_eq!(rewrite(&Program::new().rule(drop_last), "u(f(a), f(b), f(c))"), "u(f(a), f(b))");
}

#[test]
fn a_pattern_without_a_kind_matches_kinds_that_no_rule_names() {
    let prune = Rule::substitution("prune", Pattern::any(), |call: &mut Call<'_, Terms>| {
        if call.op(0).0 != "u" && *call.facts(call.handle(0)) {
            call.emit(op("empty"), []);
        }
    });
    assert_eq!(rewrite(&Program::new().rule(prune), "u(f(g(empty)), f(a))"), "u(empty, f(a))");
}

#[test]
fn untouched_subtrees_are_returned_without_a_copy() {
    let input = term("u(f(b), a)");
    let output = run(&Program::new().rule(rule("a -> c")), &input).tree;
    assert!(std::ptr::eq(input.inputs()[0].op(), output.inputs()[0].op()));
}

#[test]
fn a_disabled_rule_is_off_and_an_unknown_one_is_passed_over() {
    let config = Config { disabled: vec!["b -> c".into(), "other".into()], ..Config::default() };
    let rewritten = Program::new().rules(backwards()).run(&Terms, &term("a"), &config).unwrap();
    assert_eq!(text(&rewritten.tree), "b");
}

#[test]
fn a_profile_counts_calls_and_results() {
    let program = Program::new().rule(counter(|n| (n[0] < 3).then(|| vec![n[0] + 1])));
    assert!(run(&program, &number(0)).rules.is_empty());
    let config = Config { profile: true, ..Config::default() };
    let rules = program.run(&Terms, &number(0), &config).unwrap().rules;
    assert_eq!((rules[0].name.as_str(), rules[0].calls, rules[0].results), ("count", 4, 3));
}

#[test]
fn a_cancel_keeps_the_rewrites_so_far() {
    for order in ORDERS {
        let cancel = Cancel::default();
        let config = Config { cancel: Some(cancel.clone()), ..Config::default() };
        let program = Program::new().order(order).rules(rules(&["a -> b", "c -> d"]));
        let input = term("u(z, f(g(a), c))");
        let rewritten = program.run_observed(&Terms, &input, &config, |_| cancel.cancel()).unwrap();
        assert_eq!(rewritten.stop, Stop::Cancelled);
        assert_eq!(text(&rewritten.tree), "u(z, f(g(b), c))");
    }
}

#[test]
fn a_deadline_that_has_passed_leaves_the_tree_as_it_is() {
    let program = Program::new().rule(rule("a -> b"));
    let within = |time| {
        let config = Config { deadline: Some(time), ..Config::default() };
        let rewritten = program.run(&Terms, &term("a"), &config).unwrap();
        (rewritten.stop, text(&rewritten.tree))
    };
    assert_eq!(within(Duration::ZERO), (Stop::Deadline, "a".into()));
    assert_eq!(within(Duration::MAX), (Stop::Finished, "b".into()));
}

#[test]
fn a_panic_is_an_error_and_the_program_stays_usable() {
    let broken = Rule::transformation("broken", Pattern::op("z"), |_| panic!("no z"));
    let program = Program::new().rules([broken, rule("a -> b")]);
    let failed = program.run(&Terms, &term("z"), &Config::default());
    assert_eq!(failed.unwrap_err(), Error::Panicked("no z".into()));
    assert_eq!(rewrite(&program, "a"), "b");
}

#[test]
fn a_malformed_program_says_what_to_do() {
    insta::assert_snapshot!(error(Program::new().named("x")), @r#"there is no rule named "x""#);
    insta::assert_snapshot!(
        error(Program::new().rules(backwards()).order(MatchOrder::TopDown)),
        @"a Hep program ends with a match order or limit; put it before the rules it is for"
    );
    insta::assert_snapshot!(
        error(Program::new().group(Program::new().match_limit(1))),
        @"a Hep group can only select rules; move subprograms, common rules, match orders and limits out of it"
    );
}

#[test]
fn one_program_serves_many_threads() {
    let program = &Program::new().rule(rule("f(X) -> X"));
    std::thread::scope(|scope| {
        for n in 0..4 {
            let input = Tree::new(op("f"), [number(n)]);
            scope.spawn(move || assert_eq!(run(program, &input).tree, number(n)));
        }
    });
}
