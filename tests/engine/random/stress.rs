//! Searches on up to 32 threads that are disturbed at random. `MOCONA_SEARCHES` sets how many.

use std::sync::atomic::{AtomicU32, Ordering};

use mocona::{Cancel, Config, Error, Operator, Optimized, Plan, Properties, Stop};

use super::algebra::{Case, Random};
use super::{for_each_seed, generate, search, seeds};
use crate::SAFE_MODES;

/// One optimizer, and so one pool, goes through this many searches.
const SEARCHES_PER_CASE: u64 = 20;

/// Whether each operator can run, and has inputs that suit one of its ways.
fn is_sound(case: &Case, plan: &Plan<Random>) -> bool {
    plan.walk().all(|node| {
        let (step, inputs) = (node.op(), node.inputs());
        let offers = Vec::from_iter(inputs.iter().map(|i| (i.op().estimate, i.op().provided)));
        let suits = |(_, _, requires): &super::algebra::Way| {
            offers.iter().zip(requires).all(|(offer, required)| offer.1.satisfies(required))
        };
        step.op.is_physical()
            && step.cost >= inputs.iter().map(|input| input.op().cost).sum()
            && case.ways(step.op, step.provided, &offers).iter().any(suits)
    })
}

#[test]
fn yields_cancels_and_panics_cause_no_hang_and_no_wrong_plan() {
    let seeds = seeds("MOCONA_SEARCHES", 1000);
    let cases = (seeds.end - seeds.start).div_ceil(SEARCHES_PER_CASE);
    let outcomes = for_each_seed(seeds.start..seeds.start + cases, |seed| {
        let (case, mut rng) = (generate::case(seed).0, fastrand::Rng::with_seed(seed));
        let optimizer = case.optimizer();
        let best = search(&optimizer, &case, SAFE_MODES[0], 1).unwrap();
        let plan = |result: &Optimized<Random>| result.plan.clone();
        let disturbed = |_| {
            let (threads, fate, at) = (1 << rng.u8(..6), rng.u8(..3), rng.u32(..40));
            let (cancel, calls) = (Cancel::default(), AtomicU32::new(0));
            let (pruning, handle) = (SAFE_MODES[rng.usize(..3)], Some(cancel.clone()));
            let hook = move || match (fate, calls.fetch_add(1, Ordering::SeqCst) == at) {
                (0, true) => cancel.cancel(),
                // A panic, without its message on the terminal.
                (1, true) => std::panic::resume_unwind(Box::new("on purpose")),
                _ => {}
            };
            optimizer.model().noise.prepare(threads, Some(Box::new(hook)));
            let config = Config { pruning, cancel: handle, ..Config::with_threads(threads) };
            match optimizer.optimize(&case.tree.tree(), case.required, &config) {
                Ok(result) if result.stop == Stop::Finished => {
                    assert_eq!(Some(plan(&result)), best.as_ref().map(plan), "seed {seed}");
                    "finished"
                }
                Ok(result) => {
                    assert_eq!((fate, result.stop), (0, Stop::Cancelled), "seed {seed}");
                    assert!(is_sound(&case, &result.plan), "seed {seed}: {result:?}");
                    assert!(result.plan.op().provided.satisfies(&case.required), "seed {seed}");
                    "cancelled"
                }
                Err(Error::Panicked(text)) if fate == 1 && text == "on purpose" => "panicked",
                Err(Error::NoPlan { .. }) if best.is_none() => "no plan",
                Err(Error::NoPlan { .. }) if fate == 0 => "cancelled before any plan",
                Err(error) => panic!("seed {seed}: {error}"),
            }
        };
        Vec::from_iter((0..SEARCHES_PER_CASE).map(disturbed))
    });
    let counts = super::tally(outcomes.into_iter().flatten().map(|outcome| (outcome, 1)));
    println!("{counts:#?}");
    assert!(["finished", "cancelled", "panicked"].iter().all(|kind| counts.contains_key(kind)));
}
