//! Searches of join orders that are cut short.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use mocona::relational::{
    Algorithm, Budget, COut, CostModel, Join, JoinRates, Op, Planner, Relational,
};
use mocona::{Cancel, Config, Pruning, Stop};

use crate::shapes::Shape;
use crate::{plan, semi_join_with};

#[test]
fn a_search_that_could_never_finish_returns_a_plan_at_its_deadline() {
    let query = Shape::Clique.query(40, 1).build().unwrap();
    let greedy = plan(&Relational::default(), Budget::Splits(0), &query);
    for (threads, ms) in [(1, 0), (1, 20), (2, 20)] {
        let config =
            Config { deadline: Some(Duration::from_millis(ms)), ..Config::with_threads(threads) };
        let result = Planner::default().with_budget(Budget::Exact).plan(&query, &config).unwrap();
        assert_eq!((result.stop, result.exact), (Stop::Deadline, false));
        assert!(result.cost <= greedy.cost);
    }
}

#[test]
fn a_deadline_ends_a_stream_whose_splits_are_nearly_all_invalid() {
    let query = semi_join_with(Shape::Clique.query(40, 1).build().unwrap());
    let config = Config { deadline: Some(Duration::from_millis(50)), ..Config::default() };
    let result = Planner::default().with_budget(Budget::Exact).plan(&query, &config).unwrap();
    assert_eq!(result.stop, Stop::Deadline);
}

#[test]
fn the_names_of_wide_sets_count_against_the_memory_cap() {
    let query = Shape::Clique.query(70, 1).build().unwrap();
    let config = Config { memory_cap: 8 << 20, ..Config::default() };
    let result = Planner::default().with_budget(Budget::Exact).plan(&query, &config).unwrap();
    assert_eq!(result.stop, Stop::MemoryCap);
    assert!(result.counts.pruned < 1_000_000, "{:?}", result.counts);
}

/// C_out, which cancels the search once it has been asked for so many joins.
struct Cancelling(AtomicU32, Cancel);

impl CostModel for Cancelling {
    fn join(&self, _: Algorithm, _: &Join, _: f64, _: f64, rows: f64) -> f64 {
        if self.0.fetch_sub(1, Ordering::SeqCst) == 0 {
            self.1.cancel();
        }
        rows
    }

    fn join_floor(&self, _: f64, _: f64, rows: f64) -> f64 {
        rows
    }

    fn join_rates(&self) -> JoinRates {
        COut.join_rates()
    }

    fn other(&self, _: &Op, _: f64, _: f64) -> f64 {
        0.0
    }
}

#[test]
fn a_late_cancel_keeps_what_the_search_has_gained_over_the_greedy_plan() {
    let cost = |budget, query: &_| plan(&Relational::default().with_cost(COut), budget, query).cost;
    let mut queries = (0..100).map(|seed| Shape::Sparse.query(9, seed).build().unwrap());
    let query =
        queries.find(|it| cost(Budget::Exact, it) < cost(Budget::Splits(0), it) * 0.99).unwrap();
    let cancelled_after = |joins: u32| {
        let cancel = Cancel::default();
        let model = Relational::default().with_cost(Cancelling(joins.into(), cancel.clone()));
        let config = Config { cancel: Some(cancel), pruning: Pruning::Off, ..Config::default() };
        Planner::new(model).plan(&query, &config).unwrap()
    };
    let runs = (0..).step_by(20).map(cancelled_after);
    let last = runs.take_while(|run| run.stop == Stop::Cancelled).last().unwrap();
    assert!(last.cost < cost(Budget::Splits(0), &query));
}
