//! Match orders, and what is not tried again.

use mocona::hep::{MatchOrder, Program};
use mocona::{Call, Pattern, Rule, Tree};

use crate::terms::*;

#[test]
fn the_orders_differ_in_which_match_comes_first() {
    let rules = rules(&["f(X) -> g(X)", "a -> b", "u(g(X)) -> v(X)"]);
    let steps = |order| steps(&Program::new().order(order).rules(rules.clone()), &term("u(f(a))"));
    assert_eq!(steps(MatchOrder::BottomUp), ["a -> b", "f(b) -> g(b)", "u(g(b)) -> v(b)"]);
    assert_eq!(steps(MatchOrder::TopDown), ["f(a) -> g(a)", "u(g(a)) -> v(a)", "a -> b"]);
    assert_eq!(steps(MatchOrder::DepthFirst), ["f(a) -> g(a)", "a -> b", "u(g(b)) -> v(b)"]);
}

#[test]
fn a_change_of_facts_is_noticed_far_above_it() {
    let prune = Rule::substitution("prune", Pattern::op("top"), |call: &mut Call<'_, Terms>| {
        if *call.facts(call.inputs(0)[0]) {
            call.emit(op("pruned"), []);
        }
    });
    for order in ORDERS {
        let program = Program::new().order(order).rules([prune.clone(), rule("a -> empty")]);
        assert_eq!(rewrite(&program, "u(top(f(f(f(a)))), top(b))"), "u(pruned, top(b))");
    }
}

/// The calls of `declines` on a chain of 100 different operators whose leaf changes twice.
fn calls(declines: &Rule<Terms>, order: MatchOrder) -> u64 {
    let input = (0..100).fold(term("a"), |input, n| Tree::new(Op("n", vec![n]), [input]));
    let round = Program::new().order(order).rules([declines.clone(), rule("b -> c")]);
    let rewritten = run(&Program::new().subprogram(round.rule(rule("a -> b"))), &input);
    assert_eq!(rewritten.counts.rewrites, 2);
    rewritten.counts.calls - 2
}

#[test]
fn a_rule_is_not_tried_again_when_only_what_it_cannot_see_has_changed() {
    let pair = Rule::transformation("pair", Pattern::over("n", [Pattern::op("n")]), |_| {});
    for order in ORDERS {
        assert_eq!(calls(&pair, order), 99, "{order:?}");
    }
}

#[test]
fn a_rule_that_reads_facts_is_tried_once_for_each_state_of_its_inputs() {
    let reads = Rule::transformation("reads", Pattern::op("n"), |call| {
        call.facts(call.handle(0));
    });
    for order in ORDERS {
        // Bottom-up, `b` has become `c` before anything above it is tried.
        let states = if order == MatchOrder::BottomUp { 2 } else { 3 };
        assert_eq!(calls(&reads, order), 100 * states, "{order:?}");
    }
}

#[test]
fn a_rewrite_that_is_needed_again_is_not_computed_again() {
    let (there, back) = (rule("a -> b"), rule("b -> a"));
    let rewritten = run(&Program::new().rule(there.clone()).rule(back).rule(there), &term("a"));
    assert_eq!(text(&rewritten.tree), "b");
    assert_eq!((rewritten.counts.rewrites, rewritten.counts.calls), (3, 2));
}
