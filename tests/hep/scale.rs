//! Large inputs. Work is counted here; `benches/hep.rs` times it.

use mocona::hep::Program;
use mocona::{Call, Pattern, Rule, Tree};

use crate::terms::*;

#[test]
fn a_plan_100_000_deep_is_rewritten_printed_and_dropped_on_a_small_stack() {
    const DEPTH: usize = 100_000;
    let work = || {
        let push = Rule::transformation("push", pattern(&term("filter(project(X))")), |call| {
            call.facts(call.handle(0));
            let filter = call.node(op("filter"), [call.inputs(1)[0]]);
            call.emit(op("project"), [filter]);
        });
        let input = Tree::new(op("filter"), [chain(&["project"], DEPTH, term("a"))]);
        for order in ORDERS {
            let rewritten = run(&Program::new().order(order).rule(push.clone()), &input);
            assert!(rewritten.tree == chain(&["project"], DEPTH, term("filter(a)")));
            assert_eq!(rewritten.counts.calls, DEPTH as u64);
            assert_eq!(format!("{:?}", rewritten.tree).lines().count(), DEPTH + 2);
        }
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap();
}

#[test]
fn a_graph_with_exponentially_many_paths_takes_linear_work() {
    let ladder = |name| (0..200).fold(term("a"), |x, _| Tree::new(op(name), [x.clone(), x]));
    for order in ORDERS {
        let program = Program::new().order(order).rule(rule("u(X, Y) -> v(X, Y)"));
        let rewritten = run(&program, &ladder("u"));
        assert!(rewritten.tree == ladder("v") && rewritten.loops.is_empty());
        assert_eq!(rewritten.counts.rewrites, 200);
    }
}

#[test]
fn memory_follows_the_live_graph_and_not_the_rewrites() {
    let input = Tree::new(op("u"), (0..1_000).map(|n| number(n * 1_000)));
    let expected = Tree::new(op("u"), (0..1_000).map(|n| number(n * 1_000 + 100)));
    let count = counter(|n| (n[0] % 1_000 < 100).then(|| vec![n[0] + 1]));
    for order in ORDERS {
        let rewritten = run(&Program::new().order(order).rule(count.clone()), &input);
        assert!(rewritten.tree == expected);
        assert_eq!(rewritten.counts.calls, 101_000);
        assert!(rewritten.counts.peak_vertices < 10_000, "{:?}", rewritten.counts);
    }
}

#[test]
fn an_operator_that_swallows_its_inputs_is_not_mistaken_for_growth() {
    let nested = Pattern::over_some("union", Pattern::op("union"));
    let flatten = Rule::transformation("flatten", nested, |call: &mut Call<'_, Terms>| {
        let (outer, at) = (call.inputs(0), call.position(1));
        call.emit(op("union"), [&outer[..at], call.inputs(1), &outer[at + 1..]].concat());
    });
    let input = (1..1_000).fold(number(0), |left, n| Tree::new(op("union"), [left, number(n)]));
    for order in ORDERS {
        let rewritten = run(&Program::new().order(order).rule(flatten.clone()), &input);
        assert!(rewritten.tree == Tree::new(op("union"), (0..1_000).map(number)));
        assert!(rewritten.loops.is_empty() && rewritten.counts.collections > 0);
    }
}
