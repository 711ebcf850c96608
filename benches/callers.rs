//! Small queries a second from callers that share one planner, beside callers with one each.
//!
//! The second shows what the machine allows. They take turns, since its speed drifts.

use std::time::{Duration, Instant};

use mocona::Config;
use mocona::relational::Planner;

#[path = "../tests/joins/shapes.rs"]
#[expect(dead_code, reason = "one shape is enough here")]
mod shapes;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TURNS: usize = 41;
const TURN: Duration = Duration::from_millis(150);

fn main() {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let planners: Vec<_> = (0..cores).map(|_| Planner::default()).collect();
    for tables in [4, 10] {
        let turn = |_| {
            let one = rate(&[&planners[0]], tables);
            let shared = rate(&vec![&planners[0]; cores], tables);
            let apart = rate(&planners.iter().collect::<Vec<_>>(), tables);
            [1e6 / one, shared / one, apart / one]
        };
        let mut turns: Vec<_> = (0..TURNS).map(turn).collect();
        let [micros, shared, apart] = [0, 1, 2].map(|at| {
            turns.sort_by(|a, b| a[at].total_cmp(&b[at]));
            turns[TURNS / 2][at]
        });
        println!(
            "{tables} tables: {micros:.1} µs; {cores} callers get {shared:.2}× on one planner, \
             {apart:.2}× on one each"
        );
    }
}

/// The queries a second of one caller for each of `planners`, all at once.
fn rate(planners: &[&Planner], tables: usize) -> f64 {
    let call = |planner: &Planner| {
        let query = shapes::Shape::Snowflake.query(tables, 1).build().unwrap();
        let (config, start, mut count) = (Config::default(), Instant::now(), 0.0);
        while start.elapsed() < TURN {
            planner.plan(&query, &config).unwrap();
            count += 1.0;
        }
        count / start.elapsed().as_secs_f64()
    };
    std::thread::scope(|scope| {
        let callers: Vec<_> = planners.iter().map(|&it| scope.spawn(move || call(it))).collect();
        callers.into_iter().map(|caller| caller.join().unwrap()).sum()
    })
}
