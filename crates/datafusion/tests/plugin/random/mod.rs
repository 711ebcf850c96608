//! Random queries, run with mocona and without any optimization.
//!
//! `MOCONA_SEEDS=7,100..200` picks other seeds. Each seed makes its tables and 25 queries.

mod sql;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::extract_equijoin_predicate::ExtractEquijoinPredicate;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::collect;
use datafusion::prelude::SessionContext;
use fastrand::Rng;
use mocona_datafusion::Mocona;
use tokio::time::timeout;

use crate::support::{Rows, STORAGES, Session, beside, rows, run, sorted, store, with_join_cost};

const QUERIES_PER_SEED: usize = 25;
/// How a query's own order starts. That of a derived table goes by numbers.
const ORDER_BY_OUTPUTS: &str = " ORDER BY r";

#[tokio::test]
async fn random_queries_give_the_answers_of_an_unoptimized_run() {
    let (mut compared, mut refused, mut faults) = (0, 0, Vec::new());
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let (session, tables) = (Session::new(), sql::tables(&mut rng));
        session.run(&tables).await;
        let storage = STORAGES[seed as usize % 2];
        let _files = store(&session.context, storage).await;
        let reference = unoptimized(&session.context).await;
        for _ in 0..QUERIES_PER_SEED {
            let (query, salt) = (sql::query(&mut rng), rng.u64(..));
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

fn seeds() -> Vec<u64> {
    // The single seeds trip DataFusion in ways that take a particular plan.
    let seeds = std::env::var("MOCONA_SEEDS").unwrap_or("0..12,331,436,979,1092,1926".into());
    let number = |text: &str| text.parse::<u64>().expect("MOCONA_SEEDS looks like 7,100..200");
    let range = |text: &str| match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(text)..number(text) + 1,
    };
    seeds.split(',').flat_map(range).collect()
}

async fn answer(session: &SessionContext, query: &str) -> Result<(SchemaRef, Rows)> {
    let plan = session.sql(query).await?.create_physical_plan().await?;
    let schema = plan.schema();
    let rows = rows(&collect(plan, session.task_ctx()).await?);
    Ok((schema, if query.contains(ORDER_BY_OUTPUTS) { rows } else { sorted(rows) }))
}

/// Sorts and cuts the result itself, since DataFusion passes over keys that it takes for constants.
async fn expected(reference: &SessionContext, query: &str) -> Result<(SchemaRef, Rows)> {
    let Some((unordered, order)) = query.split_once(ORDER_BY_OUTPUTS) else {
        return answer(reference, query).await;
    };
    let (schema, mut rows) = answer(reference, unordered).await?;
    rows.sort_by_key(|row| Vec::from_iter(row.iter().map(|it| it.parse().unwrap_or(i64::MAX))));
    rows.truncate(order.split_once(" LIMIT ").map_or(usize::MAX, |it| it.1.parse().unwrap()));
    Ok((schema, rows))
}

async fn fault(session: &Session, query: &str, expected: &(SchemaRef, Rows)) -> Option<String> {
    let failures = session.mocona.failures();
    let Ok(answer) = timeout(Duration::from_secs(60), answer(&session.context, query)).await else {
        return Some("it hangs".into());
    };
    match answer {
        Err(error) => Some(error.to_string()),
        Ok(_) if session.mocona.failures() > failures => Some("mocona failed".into()),
        // A filter can prove that a column of an outer join is never NULL, but not the reverse.
        Ok((schema, _)) if !expected.0.contains(&schema) => {
            Some(format!("columns {schema} and not {}", expected.0))
        }
        Ok((_, rows)) => (rows != expected.1).then(|| format!("{rows:?} and not {:?}", expected.1)),
    }
}

/// A session that runs joins as written, by nested loops, with only the rules that it cannot run
/// without. Decorrelation drops `x = x` unless that has been simplified.
async fn unoptimized(tables: &SessionContext) -> SessionContext {
    let mut logical = tables.state().optimizers().to_vec();
    logical.retain(|rule| {
        let name = rule.name();
        name.contains("subquery")
            || ["rewrite_set_comparison", "replace_distinct_aggregate", "simplify_expressions"]
                .contains(&name)
    });
    logical.push(Arc::new(KeysOfNotIn));
    let mut physical = PhysicalOptimizer::new().rules;
    physical.retain(|rule| rule.name().ends_with("Requirements"));
    let builder =
        beside(tables).with_optimizer_rules(logical).with_physical_optimizer_rules(physical);
    let session = SessionContext::from(builder.build());
    run(&session, "SET datafusion.execution.target_partitions = 1").await.unwrap();
    session
}

/// Only DataFusion's hash join knows what `NOT IN` makes of NULL.
#[derive(Debug)]
struct KeysOfNotIn;

impl OptimizerRule for KeysOfNotIn {
    fn name(&self) -> &str {
        "keys_of_not_in"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        match &plan {
            LogicalPlan::Join(join) if join.null_aware => {
                ExtractEquijoinPredicate.rewrite(plan, config)
            }
            _ => Ok(Transformed::no(plan)),
        }
    }
}

/// Costs that have nothing to do with the work, so that any valid plan may win.
fn perturbed(salt: u64) -> Mocona {
    with_join_cost(move |algorithm, join, rows| {
        let mut hasher = DefaultHasher::new();
        (salt, algorithm, join, rows.map(f64::to_bits)).hash(&mut hasher);
        (hasher.finish() % 1000) as f64
    })
}
