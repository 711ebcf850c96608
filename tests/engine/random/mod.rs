//! Seeded random models and rule sets against a brute force.
//!
//! `MOCONA_MODELS` sets how many, and `MOCONA_SEED` the first seed.

mod algebra;
mod brute;
mod generate;
mod stress;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use algebra::{Case, Random, Term};
use brute::{Answer, brute_force, whole_trees};
use mocona::{Class, Config, Error, Optimized, Optimizer, Pruning};
use rayon::prelude::*;

use crate::{SAFE_MODES, setting};

fn seeds(variable: &str, default: u64) -> std::ops::Range<u64> {
    let first = setting("MOCONA_SEED", 0);
    first..first + setting(variable, default)
}

/// Runs `check` on several seeds at once, since a noisy search mostly sleeps. Names any that hang.
fn for_each_seed<T: Send>(seeds: std::ops::Range<u64>, check: impl Fn(u64) -> T + Sync) -> Vec<T> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(6).build().unwrap();
    let (alive, watchdog) = mpsc::channel();
    std::thread::spawn(move || {
        let mut running = BTreeSet::new();
        loop {
            match watchdog.recv_timeout(Duration::from_secs(120)) {
                Ok(seed) => running = &running ^ &BTreeSet::from([seed]),
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {
                    // Written past the capture of the test's output, which exiting would lose.
                    let _ = writeln!(std::io::stderr(), "the seeds {running:?} hang");
                    std::process::exit(1);
                }
            }
        }
    });
    let watched = |seed| {
        alive.send(seed).unwrap();
        let outcome = check(seed);
        alive.send(seed).unwrap();
        outcome
    };
    pool.install(|| seeds.par_bridge().map(watched).collect())
}

/// Adds up the counts of each name.
fn tally(counts: impl IntoIterator<Item = (&'static str, u64)>) -> BTreeMap<&'static str, u64> {
    let mut sums = BTreeMap::new();
    counts.into_iter().for_each(|(name, count)| *sums.entry(name).or_default() += count);
    sums
}

/// The result of a search that must finish, unless there is no plan.
fn search(
    optimizer: &Optimizer<Random>,
    case: &Case,
    pruning: Pruning,
    threads: usize,
) -> Result<Option<Optimized<Random>>, String> {
    optimizer.model().noise.prepare(threads, None);
    let config = Config { pruning, memory_cap: 4 << 20, ..Config::with_threads(threads) };
    match optimizer.optimize(&case.tree.tree(), case.required, &config) {
        Ok(result) if result.stop == mocona::Stop::Finished => Ok(Some(result)),
        Err(Error::NoPlan { .. }) => Ok(None),
        other => Err(format!("{other:?}")),
    }
}

/// Searches in every safe mode at 1, 2 and 8 threads. Returns what the case exercised.
fn check(case: &Case, answer: &Answer) -> Result<Vec<(&'static str, bool)>, String> {
    let optimizer = case.optimizer();
    let mut results = Vec::new();
    for (threads, pruning) in [1, 2, 8].into_iter().flat_map(|t| SAFE_MODES.map(|mode| (t, mode))) {
        let fault = |what| format!("{pruning:?} on {threads} threads: {what}");
        let result = search(&optimizer, case, pruning, threads).map_err(fault)?;
        let cost = result.as_ref().map(|result| result.cost as u64);
        if cost != answer.cost && !answer.ambiguous {
            return Err(fault(format!("expected {:?}, got {result:?}", answer.cost)));
        }
        let plan = |result: &Option<Optimized<Random>>| result.as_ref().map(|r| r.plan.clone());
        if let Some(first) = results.first().filter(|first| plan(first) != plan(&result)) {
            return Err(fault(format!("another plan: {result:?}\nafter {first:?}")));
        }
        results.push(result);
    }
    let any =
        |count: fn(&mocona::Counts) -> u64| results.iter().flatten().any(|r| count(&r.counts) > 0);
    Ok(vec![
        ("merge groups", any(|counts| counts.merges)),
        ("wait in a cycle", any(|counts| counts.cycles)),
        ("skip an exploration", any(|counts| counts.unexplored)),
        ("run on several threads", any(|counts| counts.threads - 1)),
        ("use a one-way rule", answer.uses_one_way_rule),
        ("change an estimate", answer.changes_estimate),
        ("have a plan whose cost no tie decides", answer.cost.is_some() && !answer.ambiguous),
    ])
}

#[test]
fn every_safe_mode_finds_the_optimum_and_one_plan_at_every_thread_count() {
    let seeds = seeds("MOCONA_MODELS", 300);
    let outcomes = for_each_seed(seeds.clone(), |seed| {
        let (case, answer) = generate::case(seed);
        check(&case, &answer).map_err(|fault| format!("seed {seed}, {fault}\n{case:?}"))
    });
    let faults: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.clone().err()).collect();
    assert!(faults.is_empty(), "{} cases failed:\n{}", faults.len(), faults.join("\n\n"));

    let happened = outcomes.into_iter().flatten().flatten();
    let shares = tally(happened.map(|(what, happened)| (what, happened.into())));
    println!("of the seeds {seeds:?}: {shares:#?}");
    assert!(shares.values().all(|count| count * 10 >= seeds.end - seeds.start));
}

#[test]
fn with_stable_estimates_the_optimum_is_the_cheapest_of_all_whole_trees_that_the_rules_reach() {
    let compared = for_each_seed(seeds("MOCONA_MODELS", 300), |seed| {
        let case = Case { stable: true, ..generate::case(seed).0 };
        let (implementations, rewrites): (Vec<_>, Vec<_>) =
            case.rewrites.iter().cloned().partition(|rule| rule.class == Class::Implementation);
        // What an implementation builds below its root would have to be rewritten in turn.
        if case.derives() || implementations.iter().any(|rule| rule.to.operators().len() > 1) {
            return false;
        }
        let Some(trees) = whole_trees(&case.tree, &rewrites) else { return false };
        let as_it_stands = |tree: Term| {
            brute_force(&Case { tree, rewrites: implementations.clone(), ..case.clone() })?.cost
        };
        let found = search(&case.optimizer(), &case, Pruning::Logical, 1).unwrap();
        let cheapest = trees.into_iter().filter_map(as_it_stands).min();
        assert_eq!(found.map(|result| result.cost as u64), cheapest, "seed {seed}");
        true
    });
    assert!(compared.iter().filter(|&&compared| compared).count() * 10 >= compared.len());
}

/// With `--nocapture`, this prints the work of each mode.
#[test]
fn logical_pruning_fires_fewer_rules_than_physical_and_loses_no_optimum() {
    let cases = seeds("MOCONA_MODELS", 300).map(|seed| generate::case(seed).0);
    let cases = Vec::from_iter(cases.filter(|case| !case.stable).map(|c| (c.optimizer(), c)));
    let mut optima = Vec::new();
    let modes = [Pruning::Off, Pruning::Physical, Pruning::Logical, Pruning::Aggressive];
    let [off, physical, logical, aggressive] = modes.map(|pruning| {
        let start = Instant::now();
        let results = cases.iter().map(|(optimizer, case)| search(optimizer, case, pruning, 1));
        let results = Vec::from_iter(results.map(Result::unwrap));
        let (time, costs) = (start.elapsed(), results.iter().map(|r| r.as_ref().map(|r| r.cost)));
        if pruning == Pruning::Off {
            optima = costs.clone().collect();
        }
        let lost = costs.zip(&optima).map(|(cost, &best)| ("lost", u64::from(cost != best)));
        let work = results.iter().flatten().flat_map(|Optimized { counts, .. }| {
            let mocona::Counts { transformations, groups, alternatives, .. } = *counts;
            [("fired", transformations), ("groups", groups), ("alternatives", alternatives)]
        });
        let sums = tally(work.chain(lost));
        println!("{pruning:?} on {} cases: {sums:?} in {time:.1?}", cases.len());
        sums
    });
    assert!(off["fired"] >= physical["fired"] && physical["fired"] > logical["fired"]);
    assert!(logical["fired"] > aggressive["fired"]);
    assert_eq!((physical["lost"], logical["lost"]), (0, 0));
}
