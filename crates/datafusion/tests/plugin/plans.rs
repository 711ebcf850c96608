//! What mocona chose is what runs, whatever else the query has.

use datafusion::prelude::{JoinType, col};
use insta::assert_snapshot;
use mocona::relational::Algorithm;
use mocona_datafusion::Mocona;

use crate::support::{
    Rows, STORAGES, Session, builder, rows, run, shop, sorted, store, with_join_cost,
};

/// Written so that the first two tables have nothing to join on.
pub const BADLY_ORDERED: &str = "SELECT count(*) FROM item, shop, sale
    WHERE sale.item = item.id AND sale.shop = shop.id AND price = 15";

/// The joins of the plan that runs, without their projections.
pub async fn joins(session: &Session, query: &str) -> String {
    let plan = session.explain("physical_plan", query).await;
    let joins = plan.lines().map(str::trim).filter(|line| line.contains("Join"));
    joins.map(|line| line.split(", projection=").next().unwrap().to_owned() + "\n").collect()
}

#[tokio::test]
async fn the_most_selective_join_runs_first() {
    let session = shop(Mocona::new(), builder()).await;
    assert_snapshot!(joins(&session, BADLY_ORDERED).await, @"
    HashJoinExec: mode=CollectLeft, join_type=Inner, on=[(id_1@0, shop@0)]
    HashJoinExec: mode=CollectLeft, join_type=Inner, on=[(id@0, item@0)]
    ");
}

#[tokio::test]
async fn each_algorithm_and_build_side_runs_as_chosen() {
    let mut plans = String::new();
    for (wanted, condition) in [
        (Algorithm::Hash, "sale.item = item.id"),
        (Algorithm::Merge, "sale.item = item.id"),
        (Algorithm::NestedLoop, "sale.item - item.id = 0"),
    ] {
        // It favours the larger build side, which DataFusion would swap away.
        let mocona = with_join_cost(
            move |algorithm, _, [_, probe, _]| {
                if algorithm == wanted { probe } else { 1e9 }
            },
        );
        let session = shop(mocona, builder()).await;
        let query = format!("SELECT sale.id, price FROM item LEFT JOIN sale ON {condition}");
        assert_eq!(session.run(&query).await.len(), 1000);
        plans += &joins(&session, &query).await;
    }
    assert_snapshot!(plans, @"
    HashJoinExec: mode=Partitioned, join_type=Right, on=[(item@1, id_1@0)]
    SortMergeJoinExec: join_type=Left, on=[(id_1@0, item@1)]
    NestedLoopJoinExec: join_type=Right, filter=item@0 - id_1@1 = 0
    ");
}

#[tokio::test]
async fn columns_that_share_a_name_still_get_dynamic_filters() {
    let session = shop(Mocona::new(), builder()).await;
    let _files = store(&session.context, STORAGES[1]).await;
    let query = "SELECT sale.id, item.id FROM sale JOIN item ON sale.item = item.id";
    assert!(session.explain("physical_plan", query).await.contains("DynamicFilter"));
    let batches = session.context.sql(query).await.unwrap().collect().await.unwrap();
    assert!(batches[0].schema().fields().iter().map(|field| field.name()).eq(["id", "id"]));
}

#[tokio::test]
async fn every_kind_of_operator_goes_through_with_the_same_answer() {
    const JOIN: &str = "FROM item, shop, sale WHERE sale.item = item.id AND sale.shop = shop.id";
    let queries = [
        format!("SELECT town, rank() OVER (PARTITION BY price ORDER BY sale.id) {JOIN}"),
        format!("SELECT town, price, grouping(town), count(*) {JOIN} GROUP BY CUBE (town, price)"),
        format!("SELECT DISTINCT ON (town) town, sale.id {JOIN} ORDER BY town, sale.id"),
        format!("SELECT unnest([price, sale.id]), town {JOIN}"),
        format!("SELECT sale.id {JOIN} ORDER BY price + sale.id, sale.id DESC LIMIT 2 + 3"),
        format!("SELECT count(DISTINCT price), max(town ILIKE 'o%') {JOIN}"),
        format!(
            "SELECT sum(a), sum(b), avg(a) FILTER (WHERE b > 5) FROM (SELECT price a, price b {JOIN})"
        ),
        format!("SELECT array_agg(sale.id ORDER BY sale.id) {JOIN} GROUP BY price % 2, town"),
        format!("SELECT struct(price, town)['c0'], price AS id, item.id AS price {JOIN}"),
        format!("SELECT (SELECT max(price) {JOIN} AND price < (SELECT avg(price) {JOIN}))"),
        format!("SELECT town {JOIN} AND false"),
        format!(
            "SELECT price {JOIN} UNION SELECT column1 FROM (VALUES (7)) EXCEPT SELECT id FROM item"
        ),
        "WITH RECURSIVE walk AS (SELECT 1::BIGINT AS n UNION ALL
            SELECT item.id + 1 FROM item, walk, shop WHERE item.id = n AND shop.id = n % 3)
         SELECT * FROM walk JOIN item ON n = id"
            .into(),
        "SELECT * FROM item JOIN sale USING (id) NATURAL FULL JOIN shop".into(),
        "SELECT * FROM item JOIN shop ON item.id = shop.id WHERE item.id IN (SELECT shop FROM sale)"
            .into(),
        "SELECT * FROM shop s, LATERAL (SELECT count(*) FROM sale WHERE shop = s.id) AS n".into(),
        "SELECT * FROM item JOIN shop ON [item.id] = [shop.id] JOIN range(2) ON value = shop.id"
            .into(),
    ];
    let session = shop(Mocona::new(), builder()).await;
    let stock = session.stock();
    run(&stock, "SET datafusion.optimizer.enable_dynamic_filter_pushdown = false").await.unwrap();
    for storage in STORAGES {
        let _files = store(&session.context, storage).await;
        for query in &queries {
            let expected = sorted(run(&stock, query).await.unwrap());
            assert_eq!(sorted(session.run(query).await), expected, "{query}");
            assert!(session.explain("mocona_plan", query).await.contains("rows="), "{query}");
        }
    }
}

#[tokio::test]
async fn statements_that_write_take_the_rows_of_a_reordered_join() {
    let (session, folder) = (shop(Mocona::new(), builder()).await, tempfile::tempdir().unwrap());
    let file = folder.path().join("copy.parquet").display().to_string();
    let script = format!(
        "CREATE TABLE total AS {BADLY_ORDERED};
         INSERT INTO total {BADLY_ORDERED};
         COPY (SELECT price FROM sale JOIN item ON sale.item = item.id) TO '{file}';
         DELETE FROM sale WHERE id < 10;
         SELECT * FROM total"
    );
    assert_eq!(session.run(&script).await, [["1"], ["1000"], ["10"], ["100"], ["100"]]);
}

#[tokio::test]
async fn a_data_frame_keeps_the_order_that_it_was_sorted_in() {
    let session = shop(Mocona::new(), builder()).await;
    let [sale, item] = [session.context.table("sale").await, session.context.table("item").await];
    let frame = (sale.unwrap().join(item.unwrap(), JoinType::Inner, &["item"], &["id"], None))
        .and_then(|frame| frame.sort(vec![col("sale.id").sort(false, false)]))
        .and_then(|frame| frame.filter(col("sale.id").lt(col("price"))))
        .and_then(|frame| frame.select(vec![col("sale.id")]));
    let ids = rows(&frame.unwrap().collect().await.unwrap()).concat();
    assert_eq!(ids[..3], ["39", "38", "29"]);
    assert_eq!(session.mocona.failures(), 0);
}

#[tokio::test]
async fn a_large_build_side_is_shared_where_that_spares_more_than_it_costs() {
    let session = shop(Mocona::new(), builder()).await;
    let tables = "CREATE TABLE few AS SELECT * FROM range(20000);
                  CREATE TABLE many AS SELECT * FROM range(200000)";
    session.run(tables).await;
    let query = "SELECT count(*) FROM few JOIN many USING (value)";
    for (threshold, partitions, mode) in
        [(1, 2, "CollectLeft"), (1, 64, "Partitioned"), (0, 2, "Partitioned")]
    {
        let settings = format!(
            "SET datafusion.optimizer.hash_join_single_partition_threshold_rows = {threshold};
             SET datafusion.execution.target_partitions = {partitions}"
        );
        session.run(&settings).await;
        assert!(joins(&session, query).await.contains(mode), "{settings}");
    }
}

#[tokio::test]
async fn a_long_probe_side_gets_an_array_for_sparse_keys() {
    let session = Session::default();
    let tables = "CREATE TABLE few AS SELECT value * 1000 AS value FROM range(100);
                  CREATE TABLE many AS SELECT * FROM range(100000)";
    session.run(tables).await;
    let query = "SELECT count(*) FROM few JOIN many USING (value)";
    assert_eq!(session.run(query).await, [["100"]]);
    let analyzed = format!("EXPLAIN ANALYZE {query}");
    let has_array = |rows: Rows| rows.concat().concat().contains("array_map_created_count=1");
    assert!(has_array(session.run(&analyzed).await));
    assert!(!has_array(run(&session.stock(), &analyzed).await.unwrap()));

    session.run("SET mocona.workers = 2").await;
    session.run("SET datafusion.execution.target_partitions = 12").await;
    session.run("CREATE OR REPLACE TABLE many AS SELECT * FROM range(100000)").await;
    assert!(!has_array(session.run(&analyzed).await), "eleven threads would wait for it");
}

#[tokio::test]
async fn an_aggregate_moves_below_a_join_unless_its_argument_can_fail() {
    let session = shop(Mocona::new(), builder()).await;
    // So few rows would not pay for a second shuffle.
    session.run("SET mocona.workers = 1").await;
    let is_moved = async |call: &str| {
        let query =
            format!("SELECT town, {call} FROM sale JOIN shop ON shop = shop.id GROUP BY town");
        let answer = run(&session.stock(), &query).await.map(sorted).ok();
        assert_eq!(run(&session.context, &query).await.map(sorted).ok(), answer, "{call}");
        let plan = session.explain("mocona_plan", &query).await;
        plan.split_once("Join").unwrap().1.contains("Aggregate")
    };
    for call in
        ["count(*)", "sum(item * 2 + 1)", "max(item)", "sum(CAST(item AS DECIMAL(25, 2)) / 2)"]
    {
        assert!(is_moved(call).await, "{call}");
    }
    for call in [
        "count(DISTINCT item)",
        "sum(1 / (item + 1))",
        "sum(CAST(item AS TINYINT))",
        "sum(CAST(item AS DECIMAL(30, 2)) / CAST(1.5 AS DECIMAL(20, 18)))",
        "sum(CAST(item AS DECIMAL(30, 0)) * CAST(sale.id AS DECIMAL(30, 0)) * 1000)",
    ] {
        assert!(!is_moved(call).await, "{call}");
    }
    assert_eq!(session.mocona.failures(), 0);
}

#[tokio::test]
async fn the_two_zeros_of_a_float_key_make_no_extra_rows_when_keys_are_grouped_early() {
    let session = Session::default();
    let tables =
        "CREATE TABLE a AS SELECT * FROM (VALUES (0.0), (-0.0), ('NaN'::DOUBLE), (1.0)) t(x);
                  CREATE TABLE b AS SELECT x FROM a, range(300);
                  SET mocona.workers = 1";
    session.run(tables).await;
    for query in [
        "SELECT a.x, count(*) FROM a JOIN b ON a.x = b.x GROUP BY a.x",
        "SELECT one.x FROM b one WHERE one.x IN (SELECT x FROM b)",
    ] {
        let plan = session.explain("mocona_plan", query).await;
        assert!(plan.split_once("Join").unwrap().1.contains("Aggregate"), "{plan}");
        assert_eq!(
            sorted(session.run(query).await),
            sorted(run(&session.stock(), query).await.unwrap())
        );
    }
}

#[tokio::test]
async fn an_aggregate_that_a_query_repeats_is_computed_once() {
    let session = shop(Mocona::new(), builder()).await;
    let reads = async |total: &str, rest: &str| {
        let query = format!(
            "WITH total AS (SELECT item, {total} AS n, count(*) AS c FROM sale GROUP BY item) {rest}"
        );
        let expected = sorted(run(&session.stock(), &query).await.unwrap());
        assert_eq!(sorted(session.run(&query).await), expected, "{query}");
        session.explain("logical_plan", &query).await.matches("TableScan: sale").count()
    };
    let best =
        "SELECT id, n FROM item JOIN total ON item = id WHERE n = (SELECT max(n) FROM total)";
    let pairs = "SELECT a.item, b.item FROM total a JOIN total b ON a.c = b.c + 0";
    assert_eq!(reads("sum(id)", best).await, 1);
    assert_eq!(reads("sum(id)", pairs).await, 1);
    assert_eq!(reads("sum(id)", &format!("{pairs} WHERE a.item < 3")).await, 2);
    assert_eq!(reads("sum(random())", pairs).await, 2);
    assert_eq!(reads("sum(1 / shop)", pairs).await, 2);
}

#[tokio::test]
async fn joins_are_ordered_around_what_stays_as_it_was_written() {
    let session = shop(Mocona::new(), builder()).await;
    let stock = session.stock();
    for context in [&session.context, &stock] {
        run(context, "SET datafusion.sql_parser.dialect = 'postgresql'").await.unwrap();
    }
    for query in [
        "WITH cheap AS MATERIALIZED (SELECT item.id, town FROM item, shop WHERE item.id = shop.id)
         SELECT a.id, count(*) FROM cheap a, cheap b, sale WHERE a.id = item AND b.id = shop GROUP BY 1",
        "SELECT sale.id, item.id, town FROM sale ASOF JOIN item MATCH_CONDITION (sale.id >= price)
         JOIN shop ON shop.id = sale.shop WHERE sale.id < 12",
        "SELECT item.id, CAST(item.id AS TEXT) IN (SELECT town FROM shop) FROM item JOIN shop USING (id)",
        "SELECT id FROM item WHERE (id, 'Oslo') NOT IN (SELECT id, town FROM shop)",
    ] {
        let expected = sorted(run(&stock, query).await.unwrap());
        assert_eq!(sorted(session.run(query).await), expected, "{query}");
    }
}
