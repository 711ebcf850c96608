//! The memo's index and arena beside dashmap, on keys that are mostly known, as in a search.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use dashmap::DashMap;
use mocona::Names;
use rustc_hash::FxBuildHasher;

const KEYS: u64 = 1 << 14;
const CALLS: u64 = 1 << 18;

fn on_two_threads(intern: impl Fn(u64) -> u64 + Sync) {
    let calls = |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        black_box((0..CALLS / 2).map(|_| intern(rng.u64(..KEYS))).max());
    };
    std::thread::scope(|scope| {
        scope.spawn(|| calls(1));
        calls(2);
    });
}

fn interning(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("interning");
    group.throughput(Throughput::Elements(CALLS));
    group.bench_function("memo", |bencher| {
        bencher.iter(|| {
            let names = Names::default();
            on_two_threads(|key| names.key(&key));
        });
    });
    group.bench_function("dashmap", |bencher| {
        bencher.iter(|| {
            let map = DashMap::with_hasher(FxBuildHasher);
            let known = |key| map.get(&key).map(|id| *id);
            on_two_threads(|key| known(key).unwrap_or_else(|| *map.entry(key).or_insert(key)));
        });
    });
}

criterion_group!(benches, interning);
criterion_main!(benches);
