//! The plug-in as part of a session: its options, `EXPLAIN`, failure and cancellation.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use datafusion::catalog::Session as HostSession;
use datafusion::common::Result;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use insta::assert_snapshot;
use mocona_datafusion::Mocona;
use tokio::sync::mpsc;

use crate::plans::{BADLY_ORDERED, joins};
use crate::slt;
use crate::support::{STORAGES, Session, builder, files, read, run, shared, shop, with_join_cost};

#[tokio::test]
async fn explain_shows_the_estimates_and_what_was_left_in_place() {
    let session = shop(Mocona::new(), builder()).await;
    let query = "SELECT rank() OVER (ORDER BY price) FROM sale JOIN item ON sale.item = item.id
        WHERE random() < 0.5";
    let plan = session.explain("mocona_plan", query).await;
    let without_costs = plan.lines().filter_map(|line| line.split(" cost=").next());
    assert_snapshot!(without_costs.skip(1).collect::<Vec<_>>().join("\n"), @"
    └─ Window  rows=333
       └─ Filter random() < 0.5  rows=333
          └─ Gather  rows=1000
             └─ HashJoin item.id = sale.item build=left  rows=1000
                ├─ Broadcast  rows=10
                │  └─ Scan item  rows=10
                └─ Scan sale  rows=1000
    Left in place: Window, which no join can cross.
    Left in place: a volatile expression, which must see the same rows.
    ");
    assert_snapshot!(session.explain("mocona_plan", "SELECT * FROM sale").await, @"Left alone: it has no joins.");
    let analyzed = session.run(&format!("EXPLAIN ANALYZE {query}")).await;
    assert!(analyzed.iter().map(|row| &row[0]).eq(["mocona_plan", "Plan with Metrics"]));
}

#[tokio::test]
async fn a_session_with_mocona_disabled_plans_as_datafusion_alone_does() {
    let session = shop(Mocona::new(), builder()).await;
    let explain = format!("EXPLAIN {BADLY_ORDERED}");
    let stock = run(&session.stock(), &explain).await.unwrap();
    assert_ne!(session.run(&explain).await, stock);
    session.run("SET mocona.enabled = false").await;
    assert_eq!(session.run(&explain).await, stock);
}

#[tokio::test]
async fn the_written_order_can_be_pinned() {
    let session = shop(Mocona::new(), builder()).await;
    session.run("SET mocona.reorder_joins = false").await;
    assert_snapshot!(joins(&session, BADLY_ORDERED).await, @"
    HashJoinExec: mode=CollectLeft, join_type=Inner, on=[(id@0, item@0), (id_1@1, shop@1)]
    CrossJoinExec
    ");
}

#[tokio::test]
async fn a_prepared_statement_is_planned_for_each_set_of_parameters() {
    let session = shop(Mocona::new(), builder()).await;
    let script = "PREPARE sold(BIGINT) AS SELECT count(*) FROM item, shop, sale
        WHERE sale.item = item.id AND sale.shop = shop.id AND price < $1;
        EXECUTE sold(1);
        EXECUTE sold(26)";
    assert_eq!(session.run(script).await, [["100"], ["600"]]);
}

fn broken() -> Mocona {
    with_join_cost(|_, _, _| f64::NAN)
}

#[tokio::test]
async fn a_query_that_mocona_fails_on_runs_as_written_and_is_counted() {
    let Session { context, mocona } = shop(broken(), builder()).await;
    assert_eq!(run(&context, BADLY_ORDERED).await.unwrap(), [["100"]]);
    assert_eq!(mocona.failures(), 1);
    let explained = run(&context, &format!("EXPLAIN {BADLY_ORDERED}")).await.unwrap();
    assert!(explained[0][1].starts_with("Left alone: mocona failed"), "{explained:?}");
    assert!(!explained[2][1].contains("CrossJoin"), "{explained:?}");
}

#[tokio::test]
#[cfg_attr(not(shared), ignore = "set MOCONA_SHARED")]
async fn the_written_order_also_gets_the_cases_right() {
    let mocona = broken();
    for file in files(&shared("cases")) {
        for storage in STORAGES {
            let context = mocona.install(builder()).build().into();
            slt::check(&Session { context, mocona: Mocona::new() }, &read(&file), storage, 1).await;
        }
    }
    assert!(mocona.failures() > 0);
}

#[tokio::test]
async fn a_query_that_cannot_run_at_all_is_not_counted_as_a_failure() {
    let session = shop(Mocona::new(), builder()).await;
    let query = "SELECT * FROM item i JOIN shop ON i.id = shop.id
        WHERE price = (SELECT max(id) FROM sale WHERE item > i.id)";
    let error = run(&session.context, query).await.unwrap_err().to_string();
    assert!(error.contains("ScalarSubquery"), "{error}");
    assert_eq!(session.mocona.failures(), 0);
}

#[derive(Debug, Default)]
struct CountingPlanner(AtomicUsize);

#[async_trait]
impl QueryPlanner for CountingPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn HostSession,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.0.fetch_add(1, Ordering::SeqCst);
        DefaultPhysicalPlanner::default().create_physical_plan(plan, session).await
    }
}

#[tokio::test]
async fn the_sessions_own_planner_gets_the_plan_that_mocona_chose() {
    let own = Arc::new(CountingPlanner::default());
    let session = shop(Mocona::new(), builder().with_query_planner(own.clone())).await;
    let before = own.0.load(Ordering::SeqCst);
    let plain = shop(Mocona::new(), builder()).await;
    assert_eq!(joins(&session, BADLY_ORDERED).await, joins(&plain, BADLY_ORDERED).await);
    assert_eq!(own.0.load(Ordering::SeqCst), before + 1);
}

#[tokio::test]
async fn a_planner_that_is_set_afterwards_gets_datafusions_own_plan() {
    let replaced = Mocona::new().install(builder());
    let context = replaced.with_query_planner(Arc::new(CountingPlanner::default())).build().into();
    let session = Session { context, mocona: Mocona::new() };
    session.run("CREATE TABLE t (id INT) AS VALUES (1), (NULL)").await;
    let explain =
        "EXPLAIN SELECT * FROM t a, t b WHERE a.id = b.id AND a.id NOT IN (SELECT id FROM t)";
    assert_eq!(session.run(explain).await, run(&session.stock(), explain).await.unwrap());
}

#[tokio::test]
async fn installing_the_plug_in_twice_plans_once() {
    let twice = shop(Mocona::new(), Mocona::new().install(builder())).await;
    let explained = twice.run(&format!("EXPLAIN {BADLY_ORDERED}")).await;
    assert_eq!(explained.iter().filter(|row| row[0] == "mocona_plan").count(), 1);
}

/// The runtime has one thread, so nothing else would run if the search ran on it.
#[tokio::test(flavor = "current_thread")]
async fn a_long_search_leaves_the_runtime_free_and_ends_when_its_query_is_dropped() {
    let (costing, mut costed) = mpsc::unbounded_channel();
    let mocona = with_join_cost(move |_, _, [build, ..]| {
        costing.send(()).unwrap();
        std::thread::sleep(Duration::from_micros(200));
        build
    });
    let session = shop(mocona, builder()).await;
    session.run("SET mocona.exact = true").await;
    let joins: String = (1..16).map(|n| format!(" JOIN item i{n} ON i0.id = i{n}.id")).collect();
    let query = format!("SELECT count(*) FROM item i0{joins}");
    tokio::select! {
        _ = session.run(&query) => panic!("the search was meant to take hours"),
        _ = costed.recv() => {}
    }
    // The channel closes when the search, the last to hold the cost model, has ended.
    drop(session);
    let ended = async { while costed.recv().await.is_some() {} };
    tokio::time::timeout(Duration::from_secs(120), ended).await.expect("the search goes on");
}
