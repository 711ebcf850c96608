//! A user's own space: the ways to merge neighbouring runs, two at a time.

use std::ops::ControlFlow;
use std::time::Duration;

use mocona::{Config, Cost, Key, Optimizer, Prediction, Rule, Space, Splits, Stop, Tree};

use crate::toy::{Op, Order, Toy, tree};

const RUNS: [(&str, f64); 4] = [("none", 0.0), ("one", 1.0), ("few", 7.0), ("many", 100.0)];

/// A key is a range of inputs: `start << 32 | end`.
struct Runs {
    rows: Vec<f64>,
    parts: u32,
}

fn range(key: Key) -> std::ops::Range<usize> {
    (key >> 32) as usize..key as u32 as usize
}

impl Space<Toy> for Runs {
    fn root(&self) -> Key {
        self.rows.len() as Key
    }

    fn input(&self, key: Key) -> Option<usize> {
        (range(key).len() == 1).then_some(range(key).start)
    }

    fn parts(&self, _: Key) -> u32 {
        self.parts
    }

    fn split(&self, key: Key, part: u32, splits: &mut Splits<'_, Toy>) -> ControlFlow<()> {
        let (start, end) = (range(key).start as Key, range(key).end as Key);
        (start + 1 + Key::from(part)..end).step_by(self.parts as usize).try_for_each(|middle| {
            splits.offer(self, start << 32 | middle, middle << 32 | end, |l, r| Cost::new(l + r))
        })
    }

    fn predict(&self, key: Key) -> Prediction {
        let size = self.rows[range(key)].iter().sum();
        Prediction { bound: Cost::new(if range(key).len() > 1 { size } else { 0.0 }), size }
    }

    fn operator(&self, _: Key, _: Key) -> Op {
        Op("merge")
    }

    fn estimate(&self, _: Key, size: f64, _: [&f64; 2]) -> f64 {
        size
    }

    fn facts(&self, _: Key) {}
}

/// A merge costs its rows, and keeps an order that both inputs have. A sort costs as much again.
fn optimizer(parts: u32, narrow: bool) -> Optimizer<Toy> {
    let mut model = Toy::new(|node, ways| {
        // Slow enough for other threads to be called, and then to get a turn.
        if node.inputs.is_empty() || fastrand::u8(..4) == 0 {
            std::thread::sleep(Duration::from_micros(400));
        }
        match node.op.0 {
            "merge" => ways.add(*node.estimate, *node.required, [*node.required; 2]),
            "sort" => ways.add(*node.estimate, *node.required, []),
            name => ways.add(0.0, (name == "many").then_some("k"), []),
        }
    });
    model.rows.extend(RUNS);
    let runs = Rule::stream("runs", "Runs", move |opening| {
        opening.add(Runs { rows: opening.inputs.iter().map(|i| *i.estimate).collect(), parts });
        if narrow {
            opening.narrow();
        }
    });
    let sort = Rule::enforcer("sort", |_: &Toy, order: &Order| order.map(|_| Op("sort")));
    Optimizer::new(model, [runs, sort])
}

fn cheapest(rows: &[f64]) -> f64 {
    let splits =
        (1..rows.len()).map(|middle| cheapest(&rows[..middle]) + cheapest(&rows[middle..]));
    splits.reduce(f64::min).map_or(0.0, |inputs| inputs + rows.iter().sum::<f64>())
}

#[test]
fn a_space_gives_the_optimum_and_one_plan_in_every_mode_at_every_thread_count() {
    let mut shared = 0;
    for seed in 0..16 {
        let mut rng = fastrand::Rng::with_seed(seed);
        // With one kind of run, most plans tie.
        let (kinds, required) = (rng.usize(1..=RUNS.len()), rng.bool().then_some("k"));
        let runs = Vec::from_iter((0..rng.usize(1..11)).map(|_| RUNS[rng.usize(..kinds)]));
        let unsorted = runs.iter().filter(|run| required.is_some() && run.0 != "many");
        let optimum = cheapest(&Vec::from_iter(runs.iter().map(|run| run.1)))
            + unsorted.map(|run| run.1).sum::<f64>();

        let query = Tree::new(Op("Runs"), runs.iter().map(|run| tree(run.0)));
        let optimizer = optimizer(rng.u32(1..4), false);
        let first = optimizer.optimize(&query, required, &Config::default()).unwrap();
        assert_eq!((first.cost, first.exact), (optimum, true), "seed {seed}");
        for (pruning, threads) in crate::SAFE_MODES.iter().flat_map(|&m| [(m, 1), (m, 2), (m, 8)]) {
            let config = Config { pruning, ..Config::with_threads(threads) };
            let result = optimizer.optimize(&query, required, &config).unwrap();
            assert_eq!(result.plan, first.plan, "seed {seed}, {pruning:?}, {threads} threads");
            shared += u32::from(result.counts.threads > 1);
        }
    }
    assert!(shared > 0);
}

#[test]
fn a_narrowed_space_is_not_exact() {
    let result = optimizer(1, true).optimize(&tree("Runs(one, few)"), None, &Config::default());
    assert!(!result.unwrap().exact);
}

#[test]
fn a_space_that_is_stopped_from_the_start_still_gives_a_whole_plan() {
    let query = Tree::new(Op("Runs"), (0..300).map(|n| tree(RUNS[n % 4].0)));
    let config = Config { deadline: Some(Duration::ZERO), ..Config::default() };
    let result = optimizer(3, false).optimize(&query, Some("k"), &config).unwrap();
    assert_eq!(result.stop, Stop::Deadline);
    assert_eq!(result.plan.walk().filter(|step| step.inputs().is_empty()).count(), 300);
}
