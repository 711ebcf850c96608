//! Callers, pools, stacks and profiles.

use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use mocona::{Config, Optimized, Optimizer, Pruning, Threads, Tree};

use crate::toy::{Op, Toy, optimize, text, transformation, tree};

/// A search that lasts long enough for other threads to join it.
fn joins() -> Optimizer<Toy> {
    let mut model = Toy::new(|node, ways| {
        std::thread::sleep(Duration::from_micros(100));
        ways.add(node.inputs.first().map_or(0.0, |left| *left.estimate) + node.estimate, None, []);
    });
    model.rows.extend([("a", 90.0), ("b", 7.0), ("c", 500.0), ("d", 1.0), ("e", 30.0)]);
    let rules = ["j(?x, ?y) -> j(?y, ?x)", "j(j(?x, ?y), ?z) -> j(?x, j(?y, ?z))"];
    Optimizer::new(model, rules.map(|text| transformation(text).reversible()))
}

#[track_caller]
fn search(optimizer: &Optimizer<Toy>, threads: Threads) -> Optimized<Toy> {
    let config = Config { threads, pruning: Pruning::Off, ..Config::default() };
    let result = optimizer.optimize(&tree("j(j(j(j(a, b), c), d), e)"), None, &config).unwrap();
    assert_eq!(text(&result), "j(j(j(j(d, b), e), a), c)");
    result
}

fn pool(threads: usize) -> Arc<rayon::ThreadPool> {
    Arc::new(rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap())
}

#[test]
fn one_optimizer_serves_many_callers_at_once() {
    let optimizer = &joins();
    std::thread::scope(|scope| {
        for caller in 0..12 {
            scope.spawn(move || search(optimizer, Threads::Count(1 + caller % 5)));
        }
    });
}

#[test]
fn a_search_runs_on_the_threads_of_the_callers_pool() {
    let (optimizer, pool) = (joins(), pool(3));
    let threads = || search(&optimizer, Threads::Pool(Arc::clone(&pool))).counts.threads;
    // On a busy machine, a helper may come too late for one search.
    assert!((0..50).map(|_| threads()).any(|threads| (2..=3).contains(&threads)));
}

#[test]
fn every_thread_of_a_pool_can_search_on_that_pool_at_once() {
    let optimizer = joins();
    for pool in [pool(1), pool(3)] {
        pool.broadcast(|_| search(&optimizer, Threads::Pool(Arc::clone(&pool))));
    }
}

#[test]
fn a_search_does_not_wait_for_a_pool_that_is_busy() {
    let (pool, freed, (started, busy)) = (pool(2), Arc::new(Barrier::new(3)), mpsc::channel());
    let blocked = Arc::clone(&freed);
    pool.spawn_broadcast(move |_| {
        started.send(()).unwrap();
        blocked.wait();
    });
    assert_eq!(busy.iter().take(2).count(), 2);
    assert_eq!(search(&joins(), Threads::Pool(pool)).counts.threads, 1);
    freed.wait();
}

#[test]
fn a_tree_100_000_deep_is_searched_printed_and_dropped_on_a_small_stack() {
    let search = || {
        let query = (0..100_000).fold(tree("a"), |input, _| Tree::new(Op("f"), [input]));
        let rules = ["f(?x) -> g(?x)", "f(h(?x)) -> h(?x)"].map(transformation);
        let optimizer = Optimizer::new(Toy::costing(&[("f", 2.0)]), rules);
        for threads in [1, 2] {
            let result = optimizer.optimize(&query, None, &Config::with_threads(threads)).unwrap();
            assert_eq!(result.cost, 100_001.0);
            assert_eq!(format!("{:?}", result.plan).lines().count(), 100_001);
        }
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(search).unwrap().join().unwrap();
}

#[test]
fn a_shared_subtree_is_searched_once() {
    let query = (0..80).fold(tree("a"), |input, _| Tree::new(Op("union"), [input.clone(), input]));
    let optimizer = Optimizer::new(Toy::costing(&[]), []);
    let result = optimizer.optimize(&query, None, &Config::default()).unwrap();
    assert_eq!((result.counts.groups, result.cost), (81, 2f64.powi(81)));
}

#[test]
fn a_profile_counts_each_rule_on_request() {
    let rules = ["f(?x) -> g(?x)", "h(?x) -> g(?x)"].map(transformation);
    let optimizer = Optimizer::new(Toy::costing(&[]), rules);
    assert!(optimize(&optimizer, "f(f(a))", Pruning::Off).unwrap().rules.is_empty());

    let config = Config { profile: true, ..Config::default() };
    let rules = optimizer.optimize(&tree("f(f(a))"), None, &config).unwrap().rules;
    let counts = Vec::from_iter(rules.iter().map(|r| (r.name.as_str(), r.calls, r.results)));
    assert_eq!(counts, [("f(?x) -> g(?x)", 2, 2), ("h(?x) -> g(?x)", 0, 0)]);
    assert!(rules[0].time > Duration::ZERO && rules[1].time == Duration::ZERO);
}

#[test]
fn a_rule_that_waits_inside_the_pool_is_not_buried_under_a_helper() {
    // While a thread of `outer` waits for `inner`, it takes up whatever `outer` has queued.
    let (outer, inner) = (pool(2), pool(1));
    let model = Toy::new(move |_, ways| {
        inner.install(|| std::thread::sleep(Duration::from_millis(1)));
        ways.add(1.0, None, []);
    });
    let optimizer = Optimizer::new(model, []);
    let query = (0..60).fold(tree("a"), |input, _| Tree::new(Op("f"), [input]));
    let config = Config { threads: Threads::Pool(Arc::clone(&outer)), ..Config::default() };
    let costs = outer.broadcast(|_| optimizer.optimize(&query, None, &config).unwrap().cost);
    assert_eq!(costs, [61.0, 61.0]);
}
