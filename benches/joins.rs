//! Latency and queries a second for many-join queries, by shape, threads and callers.

use std::time::Instant;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use mocona::Config;
use mocona::relational::{Budget, Planner};

#[path = "../tests/joins/shapes.rs"]
mod shapes;

use shapes::{SHAPES, Shape};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// One, two, four and so on, up to the machine's cores.
fn core_counts() -> impl Iterator<Item = usize> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    (0..).map(|power| 1 << power).take_while(move |&count| count <= cores)
}

/// One exact search at a time, on more and more threads.
fn threads(criterion: &mut Criterion) {
    let planner = Planner::default().with_budget(Budget::Exact);
    for shape in SHAPES {
        let tables = match shape {
            Shape::Chain | Shape::Cycle => 60,
            Shape::Star | Shape::Clique => 16,
            Shape::Snowflake | Shape::Sparse => 24,
        };
        let query = shape.query(tables, 1).build().unwrap();
        let mut group = criterion.benchmark_group(format!("{shape:?} {tables}"));
        group.sample_size(10).throughput(Throughput::Elements(1));
        for threads in core_counts() {
            let config = Config::with_threads(threads);
            group.bench_function(BenchmarkId::new("threads", threads), |bencher| {
                bencher.iter(|| planner.plan(&query, &config).unwrap());
            });
        }
    }
}

/// Small queries, from more and more callers that share one planner.
fn callers(criterion: &mut Criterion) {
    let (planner, config) = (Planner::default(), Config::default());
    for tables in [4, 10] {
        let mut group = criterion.benchmark_group(format!("Snowflake {tables}"));
        for callers in core_counts() {
            let call = |times: u64| {
                let query = Shape::Snowflake.query(tables, 1).build().unwrap();
                (0..times).for_each(|_| drop(planner.plan(&query, &config).unwrap()));
            };
            group.throughput(Throughput::Elements(callers as u64));
            group.bench_function(BenchmarkId::new("callers", callers), |bencher| {
                bencher.iter_custom(|times| {
                    let start = Instant::now();
                    std::thread::scope(|scope| {
                        (0..callers).for_each(|_| drop(scope.spawn(|| call(times))));
                    });
                    start.elapsed()
                });
            });
        }
    }
}

criterion_group!(benches, threads, callers);
criterion_main!(benches);
