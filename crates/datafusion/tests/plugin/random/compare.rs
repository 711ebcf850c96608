//! The answer that a query should have, and how a session departs from it.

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
use tokio::time::timeout;

use super::sql;
use crate::support::{Rows, Session, beside, rows, run, sorted};

/// What writes each of a seed's queries.
pub fn writers() -> impl Iterator<Item = fn(&mut Rng) -> String> {
    (0..35).map(|number| if number < 25 { sql::query } else { sql::grouped })
}

/// How a query's own order starts. That of a derived table goes by numbers.
const ORDER_BY_OUTPUTS: &str = " ORDER BY r";

/// The seeds in `MOCONA_SEEDS`, or else the `usual` ones.
pub fn seeds(usual: &str) -> Vec<u64> {
    let seeds = std::env::var("MOCONA_SEEDS").unwrap_or(usual.into());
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
pub async fn expected(reference: &SessionContext, query: &str) -> Result<(SchemaRef, Rows)> {
    let Some((unordered, order)) = query.split_once(ORDER_BY_OUTPUTS) else {
        return answer(reference, query).await;
    };
    let (schema, mut rows) = answer(reference, unordered).await?;
    rows.sort_by_key(|row| Vec::from_iter(row.iter().map(|it| it.parse().unwrap_or(i64::MAX))));
    rows.truncate(order.split_once(" LIMIT ").map_or(usize::MAX, |it| it.1.parse().unwrap()));
    Ok((schema, rows))
}

pub async fn fault(session: &Session, query: &str, expected: &(SchemaRef, Rows)) -> Option<String> {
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
pub async fn unoptimized(tables: &SessionContext) -> SessionContext {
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
