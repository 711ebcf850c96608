//! The deadline, the memory cap and the cancel handle, against rules that never end.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use mocona::{Cancel, Config, Optimizer, Pruning, Stop, Threads, Tree};

use crate::toy::{Op, Toy, text, transformation, tree};

/// Rules that grow in depth, in width, and below a nested pattern.
const ENDLESS: [&[&str]; 3] = [
    &["f(?x) -> f(g(?x))"],
    &["f(?x) -> pair(f(g(?x)), f(h(?x)))"],
    &["f(?x) -> f(g(?x))", "top(f(?x)) -> top(h(?x))"],
];

/// Every search has to be stopped. The query costs 52, and 3 once `better` is found.
fn stops(config: Config, reason: Stop, most: f64) {
    for (rules, threads) in ENDLESS.into_iter().flat_map(|rules| [(rules, 1), (rules, 4)]) {
        let all = rules.iter().chain(&["scan -> better"]).copied().map(transformation);
        let config =
            Config { threads: Threads::Count(threads), pruning: Pruning::Off, ..config.clone() };
        let result =
            Optimizer::new(dear_scan(), all).optimize(&tree("top(f(scan))"), None, &config);
        let result = result.unwrap();
        assert_eq!((result.stop, result.exact), (reason, false), "{rules:?}");
        assert!(result.cost <= most, "{rules:?}: {}", text(&result));
    }
}

fn dear_scan() -> Toy {
    Toy::costing(&[("scan", 50.0)])
}

#[test]
fn the_memory_cap_ends_rules_that_grow_without_end_with_the_best_plan_so_far() {
    stops(Config { memory_cap: 1 << 20, ..Config::default() }, Stop::MemoryCap, 3.0);
}

#[test]
fn a_deadline_ends_them_with_a_plan_however_far_the_search_got() {
    let deadline = Some(Duration::from_millis(20));
    stops(Config { deadline, ..Config::default() }, Stop::Deadline, 52.0);
}

#[test]
fn what_waiting_tasks_hold_counts_against_the_memory_cap() {
    // The memo stays small, but there is a cycle at each level, and all above it wait.
    let query = (0..1000).fold(tree("scan"), |input, _| Tree::new(Op("f"), [input]));
    let rules = ["f(?x) -> h(g(?x))", "g(?x) -> h(f(?x))"].map(transformation);
    let optimizer = Optimizer::new(Toy::costing(&[("f", 5.0)]), rules);
    let config = Config { memory_cap: 4 << 20, ..Config::default() };
    assert_eq!(optimizer.optimize(&query, None, &config).unwrap().stop, Stop::MemoryCap);
}

#[test]
fn a_cancel_returns_the_best_plan_so_far() {
    for threads in [1, 4] {
        let (cancel, costed) = (Cancel::default(), AtomicU32::new(0));
        let config = Config { cancel: Some(cancel.clone()), ..Config::with_threads(threads) };
        let model = Toy::new(move |node, ways| {
            if costed.fetch_add(1, Ordering::SeqCst) == 500 {
                cancel.cancel();
            }
            ways.add(if node.op.0 == "scan" { 50.0 } else { 0.0 }, None, []);
        });
        let rules = ["f(?x) -> f(g(?x))", "scan -> better"].map(transformation);
        let result =
            Optimizer::new(model, rules).optimize(&tree("f(scan)"), None, &config).unwrap();
        assert_eq!((text(&result).as_str(), result.stop), ("f(better)", Stop::Cancelled));
    }
}

#[test]
fn a_search_that_is_stopped_from_the_start_still_explores_enough_to_have_a_plan() {
    let optimizer = Optimizer::new(dear_scan(), ["A -> B", "B -> scan"].map(transformation));
    let config = Config { deadline: Some(Duration::ZERO), ..Config::default() };
    let result = optimizer.optimize(&tree("f(A)"), None, &config).unwrap();
    assert_eq!((text(&result).as_str(), result.stop), ("f(scan)", Stop::Deadline));
}

#[test]
fn a_search_that_is_stopped_before_it_has_any_plan_says_so() {
    let optimizer = Optimizer::new(dear_scan(), [transformation("F(?x) -> F(g(?x))")]);
    let config = Config { memory_cap: 1 << 18, ..Config::default() };
    let error = optimizer.optimize(&tree("F(scan)"), None, &config).unwrap_err();
    insta::assert_snapshot!(error, @"no plan for F with properties None: the search stopped (MemoryCap) before it found one");
}
