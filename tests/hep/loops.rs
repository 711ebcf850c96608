//! Rules that would never stop.

use mocona::Tree;
use mocona::hep::{LoopKind, Program, Rewritten};

use crate::terms::*;

const COMMUTE: &str = "join(X, Y) -> join(Y, X)";
const UNDO: [&str; 2] =
    ["filter(project(X)) -> project(filter(X))", "project(filter(X)) -> filter(project(X))"];

fn kinds(rewritten: &Rewritten<Terms>) -> Vec<LoopKind> {
    rewritten.loops.iter().map(|found| found.kind).collect()
}

#[test]
fn a_rule_that_undoes_itself_is_reported_once_and_other_rules_go_on() {
    let rules = rules(&[COMMUTE, "join(c, X) -> X"]);
    let rewritten = run(&Program::new().rules(rules), &term("u(join(a, b), join(c, d))"));
    assert_eq!(text(&rewritten.tree), "u(join(a, b), d)");
    assert_eq!((rewritten.loops.len(), rewritten.loops[0].count), (1, 2));
    insta::assert_snapshot!(rewritten.loops[0], @r#"
    loop in "join(X, Y) -> join(Y, X)": a subtree came back to an earlier state
      join(X, Y) -> join(Y, X): join[a, b] → join[b, a]
      join(X, Y) -> join(Y, X): join[b, a] → join[a, b]
    "#);
}

#[test]
fn two_rules_that_undo_each_other_are_both_named() {
    for order in ORDERS {
        let program = Program::new().order(order).rules(rules(&UNDO));
        let rewritten = run(&program, &term("u(filter(project(a)))"));
        assert_eq!(kinds(&rewritten), [LoopKind::Cycle], "{order:?}");
        assert_eq!(rewritten.loops[0].rules, UNDO);
        assert_eq!(rewritten.counts.rewrites, 2);
    }
}

#[test]
fn a_cycle_through_two_levels_is_found() {
    for order in ORDERS {
        let program = Program::new().order(order).rules(rules(&["a -> b", "f(b) -> f(a)"]));
        let rewritten = run(&program, &term("f(a)"));
        assert_eq!(kinds(&rewritten), [LoopKind::Cycle], "{order:?}");
        assert!(rewritten.counts.rewrites <= 4);
    }
}

#[test]
fn a_cycle_between_the_instructions_of_a_subprogram_is_found() {
    let round = UNDO.into_iter().map(rule).fold(Program::new(), Program::rule);
    let rewritten = run(&Program::new().subprogram(round), &term("filter(project(a))"));
    assert_eq!(kinds(&rewritten), [LoopKind::Cycle]);
    assert_eq!(rewritten.loops[0].rules, UNDO);

    let round = Program::new().match_limit(1).rule(counter(|n| Some(vec![n[0] % 7 + 1])));
    assert_eq!(kinds(&run(&Program::new().subprogram(round), &number(0))), [LoopKind::Cycle]);
}

#[test]
fn a_cycle_is_found_even_if_its_states_are_collected() {
    let program = Program::new().growth_limit(100).rule(counter(|n| Some(vec![n[0] % 50_000 + 1])));
    let rewritten = run(&program, &number(0));
    assert_eq!(kinds(&rewritten), [LoopKind::Cycle]);
    assert!(rewritten.counts.peak_vertices < 10_000);
}

#[test]
fn a_rule_that_matches_inside_its_own_result_stops_at_once() {
    for order in ORDERS {
        let round = Program::new().order(order).rules([wrap("a", "f"), rule("b -> c")]);
        let rewritten = run(&round, &term("u(a, b)"));
        assert_eq!(text(&rewritten.tree), "u(f(a), c)");
        assert_eq!(rewritten.loops[0].turn[0].to_string(), "f: a → f[a]");
        let repeated = run(&Program::new().subprogram(round), &term("u(a, b)"));
        assert_eq!((kinds(&repeated), repeated.tree), (vec![LoopKind::Nesting], rewritten.tree));
    }
}

#[test]
fn growth_stops_at_a_limit_that_follows_the_input_and_can_be_raised() {
    let growing = ["f(X) -> g(pad(X))", "g(X) -> f(X)"];
    for order in ORDERS {
        let padding = |factor, depth| {
            let program = Program::new().growth_limit(factor).order(order);
            let program = program.rules(rules(&growing).into_iter().chain([rule("b -> c")]));
            let input = Tree::new(op("u"), [term("f(a)"), chain(&["h"], depth, term("b"))]);
            let rewritten = run(&program, &input);
            assert_eq!(kinds(&rewritten), [LoopKind::Growth]);
            assert_eq!(rewritten.loops[0].rules, growing);
            assert!(rewritten.tree.walk().any(|term| term.op().0 == "c"));
            rewritten.tree.walk().filter(|term| term.op().0 == "pad").count()
        };
        assert!((200..300).contains(&padding(1, 0)));
        assert!((2_000..3_000).contains(&padding(10, 0)));
        assert!((20_000..21_000).contains(&padding(2, 10_000)));
    }
}

#[test]
fn growth_is_seen_in_shared_subtrees_and_in_arguments() {
    for doubling in [rule("n(X) -> n(u(X, X))"), counter(|n| Some(n.repeat(2)))] {
        let rewritten =
            run(&Program::new().rule(doubling), &Tree::new(Op("n", vec![1]), [number(0)]));
        assert_eq!(kinds(&rewritten), [LoopKind::Growth]);
        assert!(rewritten.counts.rewrites < 20);
    }
}

#[test]
fn one_large_expansion_is_not_a_loop() {
    let expand = counter(|n| (n.len() == 1).then(|| vec![0; 1_000_000]));
    assert!(run(&Program::new().rule(expand), &number(0)).loops.is_empty());
}

#[test]
fn a_rule_that_neither_grows_nor_repeats_is_stopped_too() {
    let count = || Program::new().rule(counter(|n| Some(vec![n[0] + 1])));
    insta::assert_snapshot!(run(&count(), &number(0)).loops[0], @r#"
    loop in "count": too many rewrites; Program::growth_limit allows more
      count: n#65793 → n#65794
    "#);
    let round = Program::new().match_limit(1).rule(counter(|n| Some(vec![n[0] + 1])));
    assert_eq!(kinds(&run(&Program::new().subprogram(round), &number(0))), [LoopKind::Endless]);
}

#[test]
fn commute_with_associate_ends_and_keeps_every_table() {
    let rules = rules(&[COMMUTE, "join(join(X, Y), Z) -> join(X, join(Y, Z))"]);
    let input = (1..30).fold(number(0), |left, n| Tree::new(op("join"), [left, number(n)]));
    for order in ORDERS {
        let rewritten = run(&Program::new().order(order).rules(rules.clone()), &input);
        let mut tables: Vec<u32> = rewritten.tree.walk().flat_map(|t| t.op().1.clone()).collect();
        tables.sort_unstable();
        assert_eq!(tables, Vec::from_iter(0..30));
        assert!(!rewritten.loops.is_empty());
    }
}
