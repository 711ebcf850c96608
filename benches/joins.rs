//! Latency and queries a second for many-join queries, by shape and threads.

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

criterion_group!(benches, threads);
criterion_main!(benches);
