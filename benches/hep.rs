//! Hep's own time: the operators are two words, and the rules do next to nothing.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use mocona::hep::{MatchOrder, Program};
use mocona::{Call, Config, Model, Node, Operator, Pattern, Rule, Tree, Ways};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct Bare;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    Scan,
    Filter,
    Project,
    Join,
}

/// A scan's number is its table. A filter's is the table that it tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Op(Kind, u32);

impl Operator for Op {
    type Kind = Kind;

    fn kind(&self) -> Kind {
        self.0
    }

    fn is_physical(&self) -> bool {
        true
    }
}

impl Model for Bare {
    type Op = Op;
    /// The last table below.
    type Facts = u32;
    type Estimate = ();
    type Props = ();

    fn facts(&self, op: &Op, inputs: &[&u32]) -> u32 {
        inputs.last().map_or(op.1, |last| **last)
    }

    fn estimate(&self, _: &Op, _: &[&()]) {}

    fn ways(&self, _: &Node<'_, Self>, _: &mut Ways<Self>) {}
}

fn pushdown(order: MatchOrder) -> Program<Bare> {
    let push = |call: &mut Call<'_, Bare>| {
        let (filter, mut inputs) = (*call.op(0), call.inputs(1).iter().copied().peekable());
        let skipped = inputs.next_if(|&left| *call.facts(left) < filter.1);
        let pushed = call.node(filter, inputs.next());
        call.emit(*call.op(1), skipped.into_iter().chain([pushed]).chain(inputs));
    };
    let past = |kind| {
        let pattern = Pattern::over(Kind::Filter, [Pattern::op(kind)]);
        Rule::transformation(format!("push past {kind:?}"), pattern, push)
    };
    Program::new().order(order).rules([Kind::Project, Kind::Join].map(past))
}

/// A left-deep join of projected tables, under one filter for each of the first `filters`.
fn query(tables: u32, filters: u32) -> Tree<Op> {
    let table = |n| Tree::new(Op(Kind::Project, n), [Tree::leaf(Op(Kind::Scan, n))]);
    let joins =
        (1..tables).fold(table(0), |left, n| Tree::new(Op(Kind::Join, n), [left, table(n)]));
    (0..filters).fold(joins, |input, n| Tree::new(Op(Kind::Filter, n), [input]))
}

fn small(criterion: &mut Criterion) {
    let (program, config) = (pushdown(MatchOrder::default()), Config::default());
    for tree in [query(4, 2), query(10, 8)] {
        let run = || program.run(&Bare, &tree, &config).unwrap();
        let name = format!("{} nodes, {} rewrites", tree.walk().count(), run().counts.rewrites);
        criterion.bench_function(&name, |bencher| bencher.iter(run));
    }
}

fn large(criterion: &mut Criterion) {
    let config = Config::default();
    for order in [MatchOrder::DepthFirst, MatchOrder::TopDown, MatchOrder::BottomUp] {
        let program = pushdown(order);
        let mut group = criterion.benchmark_group(format!("{order:?}"));
        for nodes in [10_000, 30_000, 100_000] {
            let tree = query(nodes / 3, 2);
            group.sample_size(10).throughput(Throughput::Elements(nodes.into()));
            group.bench_function(BenchmarkId::from_parameter(nodes), |bencher| {
                bencher.iter(|| program.run(&Bare, &tree, &config).unwrap());
            });
        }
    }
}

criterion_group!(benches, small, large);
criterion_main!(benches);
