//! Plans a twelve-table query about a shop, and compares that with the order it was written in.

use mocona::relational::{Comparison, Planner, Query, Table, explain};
use mocona::{Config, Error};

/// Revenue by brand from one region's gold members, for the toys of one country's suppliers.
fn query() -> Query {
    let table = |name, rows| Table::new(name, rows).key("id");
    let sales = Table::new("sales", 2e8)
        .column("receipt", 4e7)
        .column("product", 3e5)
        .column("amount", 1e4);
    let receipts =
        table("receipts", 4e7).column("customer", 2e6).column("store", 900.0).column("day", 3650.0);
    let products = table("products", 3e5)
        .column("brand", 2e3)
        .column("category", 60.0)
        .column("supplier", 8e3);
    let customers = table("customers", 2e6).column("tier", 5.0);
    let stores = table("stores", 900.0).column("city", 400.0);
    let suppliers = table("suppliers", 8e3).column("country", 90.0);

    Query::scan("sale", sales)
        .join("receipt", receipts, [("sale.receipt", "receipt.id")])
        .join("customer", customers, [("receipt.customer", "customer.id")])
        .join("store", stores, [("receipt.store", "store.id")])
        .join("day", table("days", 3650.0).column("year", 10.0), [("receipt.day", "day.id")])
        .join("product", products, [("sale.product", "product.id")])
        .join("brand", table("brands", 2e3).key("name"), [("product.brand", "brand.id")])
        .join("supplier", suppliers, [("product.supplier", "supplier.id")])
        .join("city", table("cities", 400.0).column("region", 12.0), [("store.city", "city.id")])
        .join("region", table("regions", 12.0).key("name"), [("city.region", "region.id")])
        .join("kind", table("categories", 60.0).key("name"), [("product.category", "kind.id")])
        .join("origin", table("countries", 90.0).key("name"), [("supplier.country", "origin.id")])
        .filter("customer.tier", Comparison::Eq, "gold")
        .filter("day.year", Comparison::Eq, 2024)
        .filter("region.name", Comparison::Eq, "North")
        .filter("kind.name", Comparison::Eq, "Toys")
        .filter("origin.name", Comparison::Eq, "Denmark")
        .group_by(["brand.name"], [("sum", "sale.amount")])
        .order_by(["sum(sale.amount) DESC"])
        .limit(10)
}

fn main() -> Result<(), Error> {
    let (query, config) = (query().build()?, Config::with_threads(4));
    let best = Planner::default().plan(&query, &config)?;
    let written = Planner::default().pin_join_order().plan(&query, &config)?;
    println!("{}", explain(&best.plan));
    println!("exact: {}, after costing {} alternatives", best.exact, best.counts.alternatives);
    println!("the written join order would cost {:.2} times as much", written.cost / best.cost);
    Ok(())
}
