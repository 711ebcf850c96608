//! The speed-up of exact searches on simulated workers, beside that of two real threads.
//!
//! Arguments such as `star=20` replace the default queries. Run it on an idle machine.

use std::time::{Duration, Instant};

use mocona::Config;
use mocona::relational::{Budget, COut, Planner, Props, Relational};
use mocona::trace::simulate;

#[path = "../tests/joins/shapes.rs"]
mod shapes;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SEEDS: u64 = 3;

fn main() {
    let mut queries: Vec<_> = std::env::args().filter(|arg| arg.contains('=')).collect();
    if queries.is_empty() {
        queries.extend(["star=22", "snowflake=28", "clique=17"].map(String::from));
    }
    let planner = Planner::new(Relational::default().with_cost(COut)).with_budget(Budget::Exact);
    for query in &queries {
        let (name, tables) = query.split_once('=').unwrap();
        let shape = shapes::SHAPES.iter().find(|it| format!("{it:?}").eq_ignore_ascii_case(name));
        let (shape, tables) = (shape.expect("no such shape"), tables.parse().expect("not a count"));
        for seed in 0..SEEDS {
            print!("{name} {tables}, seed {seed}: ");
            report(&planner, shape.query(tables, seed));
        }
    }
}

fn report(planner: &Planner, query: mocona::relational::Query) {
    let tree = planner.rewrite(&query.build().unwrap(), &Config::default()).unwrap();
    let optimizer = planner.optimizer();
    let measure = |threads| {
        let start = Instant::now();
        optimizer.optimize(&tree, Props::default(), &Config::with_threads(threads)).unwrap();
        start.elapsed()
    };
    let best = |threads| measure(threads).min(measure(threads));
    let (one, two) = (best(1), best(2));
    println!("{one:.1?} on one thread; measured on two: {:.2}×", one.div_duration_f64(two));

    let play = |n| simulate(optimizer, &tree, Props::default(), &Config::with_threads(n)).unwrap();
    let alone = play(1);
    for workers in [2, 4, 8, 16, 32, 64] {
        let run = play(workers);
        assert_eq!(run.optimized.plan, alone.optimized.plan);
        let share = |time: Duration| 100.0 * time.div_duration_f64(run.elapsed);
        println!(
            "  simulated on {workers:2}: {:5.2}×, work {:.2}×, idle {:2.0}%, serial {:2.0}%",
            alone.elapsed.div_duration_f64(run.elapsed),
            run.busy.div_duration_f64(alone.busy),
            100.0 - share(run.busy / workers as u32),
            share(run.serial),
        );
    }
}
