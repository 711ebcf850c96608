//! Random queries, run with mocona and without any optimization.
//!
//! `MOCONA_SEEDS=7,100..200` picks other seeds. Each seed makes its tables and 35 queries.

mod compare;
mod sql;

use std::hash::{DefaultHasher, Hash, Hasher};

use compare::{expected, fault, seeds, unoptimized, writers};
use fastrand::Rng;
use mocona::relational::{Algorithm, Cluster, CostModel, Join, JoinRates, Op, Planner, Relational};
use mocona_datafusion::Mocona;

use crate::support::{STORAGES, Session, beside, run, store};

#[tokio::test]
async fn random_queries_give_the_answers_of_an_unoptimized_run() {
    let (mut compared, mut refused, mut faults) = (0, 0, Vec::new());
    // The single seeds trip DataFusion in ways that take a particular plan.
    for seed in seeds("0..12,331,436,585,722,927,979,1092,1156,1926") {
        let mut rng = Rng::with_seed(seed);
        let (session, tables) = (Session::default(), sql::tables(&mut rng));
        session.run(&tables).await;
        let storage = STORAGES[seed as usize % 2];
        let _files = store(&session.context, storage).await;
        let reference = unoptimized(&session.context).await;
        for write in writers() {
            let (query, salt) = (write(&mut rng), rng.u64(..));
            let expected = expected(&reference, &query).await;
            let Ok(expected) = expected.inspect_err(|error| println!("refused: {error}")) else {
                refused += 1;
                continue;
            };
            compared += 1;
            let perturbed = Session::with(perturbed(salt), beside(&session.context));
            for (costs, session) in [("default", &session), ("perturbed", &perturbed)] {
                if let Some(fault) = fault(session, &query, &expected).await {
                    let plan = run(&session.context, &format!("EXPLAIN {query}")).await;
                    let plan = plan.unwrap_or_default().concat().join("\n");
                    println!(
                        "seed {seed}, {storage:?}, {costs} costs: {fault}\n{tables}{query};\n{plan}\n"
                    );
                    faults.push(seed);
                }
            }
        }
    }
    println!("{compared} queries compared; DataFusion could not run {refused} more");
    assert_eq!(faults, [0; 0], "the seeds with a fault");
    assert!(refused * 10 < compared);
}

/// Costs that have nothing to do with the work, so that any valid plan may win.
fn perturbed(salt: u64) -> Mocona {
    let planner = Planner::new(Relational::default().with_cost(Perturbed(salt)));
    let cheap = |workers| Cluster { startup: 0.0, ..Cluster::of_threads(workers) };
    Mocona::new().with_planner(planner).with_cluster(cheap)
}

struct Perturbed(u64);

impl Perturbed {
    fn of(&self, what: impl Hash, rows: [f64; 3]) -> f64 {
        let mut hasher = DefaultHasher::new();
        (self.0, what, rows.map(f64::to_bits)).hash(&mut hasher);
        (hasher.finish() % 1000) as f64
    }
}

impl CostModel for Perturbed {
    fn join(&self, algorithm: Algorithm, join: &Join, build: f64, probe: f64, rows: f64) -> f64 {
        self.of((algorithm, join), [build, probe, rows])
    }

    fn join_floor(&self, _: f64, _: f64, _: f64) -> f64 {
        0.0
    }

    fn join_rates(&self) -> JoinRates {
        JoinRates::default()
    }

    /// An aggregate is dear where it was written, so that the rules which move it are used.
    fn other(&self, op: &Op, input: f64, rows: f64) -> f64 {
        match op.as_aggregate() {
            Some(aggregate) if !aggregate.is_fixed => 4.0 * self.of(op, [input, rows, 0.0]),
            _ => 0.0,
        }
    }
}
