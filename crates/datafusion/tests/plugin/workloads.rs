//! Planning the public workloads from their schemas and statistics.

use std::ops::ControlFlow;

use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, Select, VisitMut, VisitorMut};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use fastrand::Rng;
use mocona::relational::Cluster;
use mocona_datafusion::Mocona;
use mocona_datafusion::catalog::{Catalog, StatsFile};
use mocona_datafusion::statistics::Collector;

use crate::checker;
use crate::support::{Session, builder, files, read, shared};

/// The tables of a workload, without rows but with their statistics.
async fn open(workload: &str) -> Session {
    let stats = StatsFile::read(&shared(&format!("workloads/{workload}/stats.json"))).unwrap();
    let mocona = Mocona::new().with_collector(Collector::new().with_supplied(stats));
    let mut catalog = Catalog::new(mocona.install(builder()));
    catalog.add_schema(&shared(&format!("workloads/{workload}/schema.sql"))).await.unwrap();
    Session { context: catalog.context().clone(), mocona }
}

async fn bind(session: &Session, statement: &ast::Statement) -> LogicalPlan {
    let statement = Statement::Statement(statement.clone().into());
    session.context.state().statement_to_plan(statement).await.unwrap()
}

async fn cost(session: &Session, query: &ast::Statement) -> f64 {
    let (state, bound) = (session.context.state(), bind(session, query).await);
    session.mocona.prepare(&state, &bound).await.unwrap().optimize().unwrap().cost
}

struct ShuffleFrom(Rng);

impl VisitorMut for ShuffleFrom {
    type Break = ();

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        self.0.shuffle(&mut select.from);
        ControlFlow::Continue(())
    }
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "set MOCONA_SHARED")]
async fn shuffling_the_from_list_of_a_tpc_query_leaves_its_cost_the_same() {
    let (mut shuffle, mut changed) = (ShuffleFrom(Rng::with_seed(1)), Vec::new());
    for workload in ["tpch", "tpcds"] {
        let session = open(workload).await;
        for file in files(&shared(&format!("workloads/{workload}/queries"))) {
            for mut statement in Parser::parse_sql(&GenericDialect, &read(&file)).unwrap() {
                if !matches!(statement, ast::Statement::Query(_)) {
                    session.run(&statement.to_string()).await;
                    continue;
                }
                let written = cost(&session, &statement).await;
                for _ in 0..2 {
                    _ = statement.visit(&mut shuffle);
                    let shuffled = cost(&session, &statement).await;
                    if (shuffled - written).abs() > 1e-9 * written {
                        changed.push((file.clone(), written, shuffled));
                    }
                }
            }
        }
    }
    assert_eq!(changed, []);
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "set MOCONA_SHARED")]
async fn each_operator_gets_the_order_and_the_distribution_that_it_needs() {
    let mut checked = 0;
    for workload in ["job", "tpch", "tpcds"] {
        let session = open(workload).await;
        let mocona = session.mocona.clone().with_cluster(Cluster::of);
        for file in files(&shared(&format!("workloads/{workload}/queries"))) {
            for statement in Parser::parse_sql(&GenericDialect, &read(&file)).unwrap() {
                if !matches!(statement, ast::Statement::Query(_)) {
                    session.run(&statement.to_string()).await;
                    continue;
                }
                let bound = bind(&session, &statement).await;
                for workers in [1, 8, 1000] {
                    session.run(&format!("SET mocona.workers = {workers}")).await;
                    let prepared = mocona.prepare(&session.context.state(), &bound).await.unwrap();
                    let best = prepared.optimize().unwrap();
                    assert!(best.exact || workload != "job", "{}", file.display());
                    checker::check(&best.plan, workers);
                    checked += 1;
                }
            }
        }
    }
    assert_eq!(checked, 3 * (113 + 22 + 103));
}
