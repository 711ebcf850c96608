//! Queries that DataFusion alone gets wrong, or that trip it once their joins have moved.

use mocona::relational::Algorithm;
use mocona_datafusion::Mocona;

use crate::plans::joins;
use crate::support::{STORAGES, Session, builder, run, shop, sorted, store, with_join_cost};

#[tokio::test]
async fn not_in_sees_only_the_nulls_of_its_own_subquery() {
    let session = shop(Mocona::new(), builder()).await;
    let query = "SELECT id FROM item WHERE id < 4
        AND 'Bern' NOT IN (SELECT town FROM shop WHERE shop.id = item.id) ORDER BY id";
    assert_eq!(session.run(query).await, [["0"], ["3"]]);
}

#[tokio::test]
async fn a_subquery_in_a_join_condition_gets_its_answer() {
    let session = shop(Mocona::new(), builder()).await;
    let query = "SELECT town FROM item JOIN shop ON item.id = shop.id
        AND item.id IN (SELECT shop FROM sale WHERE id = 1)";
    for storage in STORAGES {
        let _files = store(&session.context, storage).await;
        assert_eq!(session.run(query).await, [["Bern"]]);
    }
}

#[tokio::test]
async fn a_constant_that_an_outer_join_pads_is_still_sorted_by() {
    let session = shop(Mocona::new(), builder()).await;
    for (right, on) in [
        ("item", "item.id = 1"),
        ("(SELECT max(id) - 8 AS id FROM item) item", "true"),
        ("(SELECT 1 AS id FROM item WHERE id < 1) item", "true"),
    ] {
        for kind in ["LEFT", "FULL"] {
            let query = format!(
                "SELECT item.id, shop.id AS s FROM shop {kind} JOIN {right}
                 ON shop.id = item.id AND {on} WHERE shop.id IS DISTINCT FROM NULL ORDER BY 1, 2"
            );
            assert_eq!(session.run(&query).await.concat(), ["1", "1", "NULL", "0", "NULL", "2"]);
        }
    }
}

#[tokio::test]
async fn a_join_on_floats_finds_nan_in_parquet() {
    let session = Session::default();
    for (table, rows) in [("big", 1000), ("small", 50)] {
        let value = "CASE WHEN value = 7 THEN 'NaN'::DOUBLE ELSE value::DOUBLE END";
        let rows = format!("SELECT value AS id, {value} AS f FROM range({rows})");
        session.run(&format!("CREATE TABLE {table} AS {rows}")).await;
    }
    let _files = store(&session.context, STORAGES[1]).await;
    let query = "SELECT small.id FROM small JOIN big ON big.f = small.f WHERE abs(big.id) = 7";
    assert_eq!(session.run(query).await, [["7"]]);
}

#[tokio::test]
async fn a_join_condition_that_can_fail_sees_only_the_rows_that_it_was_written_over() {
    let session = shop(Mocona::new(), builder()).await;
    let tables = "
        CREATE TABLE tag AS SELECT value % 50 AS kind, CASE WHEN value % 50 = 1 THEN '1' ELSE 'red'
            END AS text FROM range(200);
        CREATE TABLE kind AS SELECT 1::BIGINT AS kind FROM range(500)";
    session.run(tables).await;
    for rest in [
        "JOIN shop ON CAST(text AS INT) = shop.id",
        "JOIN shop ON 1 / tag.kind = shop.id",
        "WHERE 1 / tag.kind IN (SELECT id FROM shop)",
    ] {
        let query = format!("SELECT count(*) FROM tag JOIN kind ON tag.kind = kind.kind {rest}");
        assert_eq!(session.run(&query).await, [["2000"]], "{rest}");
    }
}

#[tokio::test]
async fn a_delete_that_would_take_every_row_by_mistake_is_refused() {
    let session = shop(Mocona::new(), builder()).await;
    let delete = run(&session.context, "DELETE FROM item WHERE id IN (SELECT id FROM shop)").await;
    assert!(delete.unwrap_err().to_string().contains("is not supported"));
    assert_eq!(session.run("SELECT count(*) FROM item").await, [["10"]]);
}

#[tokio::test]
async fn a_merge_join_keeps_the_columns_that_only_its_filter_reads() {
    let merging = with_join_cost(|algorithm, _, _| f64::from(algorithm != Algorithm::Merge));
    let sessions = [shop(merging, builder()).await, shop(Mocona::new(), builder()).await];
    sessions[1].run("SET datafusion.optimizer.prefer_hash_join = false").await;
    let query = "SELECT item.id, sale.item FROM item JOIN sale
        ON sale.item = item.id AND price > sale.id + 30";
    for session in sessions {
        assert!(joins(&session, query).await.contains("SortMergeJoin"));
        assert_eq!(sorted(session.run(query).await), [["8", "8"], ["9", "9"]]);
    }
}

#[tokio::test]
async fn a_subquery_tells_apart_correlated_columns_of_one_name() {
    let session = Session::default();
    let tables = "CREATE TABLE o (x INT, y INT) AS VALUES (1, 2), (1, 1);
        CREATE TABLE a (id INT) AS VALUES (1);
        CREATE TABLE b (id INT) AS VALUES (2)";
    session.run(tables).await;
    let both = "FROM a, b WHERE a.id = x AND b.id = y";
    for rest in [
        format!("WHERE EXISTS (SELECT 1 {both})"),
        format!("WHERE x = 5 OR EXISTS (SELECT 1 {both})"),
        format!("WHERE 1 = (SELECT count(*) {both} AND a.id < b.id)"),
        format!("WHERE 2 = (SELECT max(b.id) {both})"),
        format!("WHERE 2 = (SELECT max(b.id) {both} GROUP BY a.id, b.id)"),
        format!("JOIN a p ON p.id = x AND EXISTS (SELECT 1 {both})"),
        format!(", LATERAL (SELECT b.id AS k {both}) l"),
        "WHERE NOT EXISTS (SELECT 1 FROM a, b WHERE a.id = x AND b.id > y)".into(),
        "WHERE x IN (SELECT a.id FROM a, b WHERE b.id = y)".into(),
    ] {
        assert_eq!(session.run(&format!("SELECT y FROM o {rest}")).await, [["2"]], "{rest}");
    }
}

#[tokio::test]
async fn a_subquery_may_read_a_union_whose_first_branch_is_narrower() {
    let session = shop(Mocona::new(), builder()).await;
    let query =
        "SELECT n FROM (SELECT max(id)::INT AS n FROM shop UNION ALL SELECT count(*) FROM item) u
        WHERE EXISTS (SELECT 1 FROM shop WHERE n <> 2)";
    assert_eq!(session.run(query).await, [["10"]]);
}

#[tokio::test]
async fn a_contradiction_over_a_total_removes_its_row() {
    let session = shop(Mocona::new(), builder()).await;
    for groups in ["", "GROUP BY ROLLUP (price)"] {
        for others in ["", ", shop"] {
            let query = format!(
                "SELECT n FROM (SELECT count(*) AS n FROM item {groups}) total {others}
                 WHERE n = 1 AND n = 2"
            );
            assert_eq!(session.run(&query).await.len(), 0, "{query}");
        }
    }
}

#[tokio::test]
async fn a_mark_join_survives_the_pruning_of_its_subquerys_columns() {
    let session = shop(Mocona::new(), builder()).await;
    for rest in ["", "AND price <> 5"] {
        let query = format!(
            "SELECT count(*) FROM (SELECT DISTINCT price, price + 1.5 AS p FROM item) prices
             WHERE EXISTS (SELECT 1 FROM sale WHERE p = sale.id + 0.5 {rest}) OR price + 1 = 6"
        );
        assert_eq!(session.run(&query).await, [["10"]]);
    }
}
