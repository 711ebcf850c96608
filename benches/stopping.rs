//! How long a search takes to return once it is cancelled or its deadline has passed.
//!
//! The time includes completing the best plan so far.

use std::time::{Duration, Instant};

use mocona::{Cancel, Config, Optimizer, Stop, Tree};

#[expect(dead_code, reason = "the rest serves the tests")]
#[path = "../tests/engine/toy.rs"]
mod toy;

use toy::{Op, Toy, transformation, tree};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RUNS: usize = 15;

fn main() {
    let rules = ["j(?x, ?y) -> j(?y, ?x)", "j(j(?x, ?y), ?z) -> j(?x, j(?y, ?z))"];
    let optimizer =
        Optimizer::new(Toy::costing(&[]), rules.map(|text| transformation(text).reversible()));
    let tables = "a b c d e f g h i k l m n o p q".split(' ').map(tree);
    let query = tables.reduce(|left, right| Tree::new(Op("j"), [left, right])).unwrap();

    // Returns how long after it should have stopped the search returned.
    let lateness = |stop, threads, after| {
        let (cancel, start) = (Cancel::default(), Instant::now());
        let deadline = (stop == Stop::Deadline).then_some(after);
        let config =
            Config { deadline, cancel: Some(cancel.clone()), ..Config::with_threads(threads) };
        let canceller = deadline.is_none().then(|| {
            std::thread::spawn(move || {
                std::thread::sleep(after);
                let now = Instant::now();
                cancel.cancel();
                now
            })
        });
        assert_eq!(optimizer.optimize(&query, None, &config).unwrap().stop, stop);
        Instant::now() - canceller.map_or(start + after, |thread| thread.join().unwrap())
    };
    for stop in [Stop::Cancelled, Stop::Deadline] {
        for (threads, ms) in [(1, 10), (2, 10), (1, 200), (2, 200)] {
            let mut times = [(); RUNS].map(|()| lateness(stop, threads, Duration::from_millis(ms)));
            times.sort();
            let (median, worst) = (times[RUNS / 2], times[RUNS - 1]);
            println!(
                "{stop:?} after {ms} ms on {threads} threads: median {median:.2?}, worst {worst:.2?}"
            );
        }
    }
}
