//! Traces: what they record, and their pages in a browser.

mod any_model;
mod browser;
mod contents;
mod simulated;

use mocona::relational::{Budget, Comparison, Planner, Query, Table};
use mocona::trace::Trace;
use mocona::{Config, Optimized};
use serde_json::Value;

/// Revenue by nation, from four tables.
fn shop() -> Query {
    let items = Table::new("items", 6e6).column("order", 1.5e6).column("price", 9e4);
    let orders = Table::new("orders", 1.5e6).key("id").column("customer", 1e5).column("year", 7.0);
    let customers = Table::new("customers", 1.5e5).key("id").column("nation", 25.0);
    let nations = Table::new("nations", 25.0).key("id").key("name").column("region", 5.0);
    Query::scan("items", items)
        .join("orders", orders, [("items.order", "orders.id")])
        .join("customers", customers, [("orders.customer", "customers.id")])
        .join("nations", nations, [("customers.nation", "nations.id")])
        .filter("nations.region", Comparison::Eq, "Asia")
        .filter("orders.year", Comparison::Eq, 1994)
        .group_by(["nations.name"], [("avg", "items.price")])
        .order_by(["avg(items.price) DESC"])
}

/// Tables `t0`, `t1`, … as a tree in which each has up to `fan_out` children.
fn snowflake(count: usize, fan_out: usize, seed: u64) -> Query {
    let mut rng = fastrand::Rng::with_seed(seed);
    let rows: Vec<f64> = (0..count).map(|_| 10f64.powf(1.0 + 5.0 * rng.f64()).round()).collect();
    let table = |at: usize| {
        let table = Table::new(format!("t{at}"), rows[at]).key("id").column("flag", 3.0);
        let children = (1..count).filter(|child| (child - 1) / fan_out == at);
        children.fold(table, |table, child| table.column(format!("t{child}"), rows[child]))
    };
    (1..count).fold(Query::scan("t0", table(0)), |query, at| {
        let (from, to) = (format!("t{}.t{at}", (at - 1) / fan_out), format!("t{at}.id"));
        let query = query.join(&format!("t{at}"), table(at), [(&*from, &*to)]);
        if at % 3 == 0 { query.filter(&format!("t{at}.flag"), Comparison::Eq, 1) } else { query }
    })
}

fn exact() -> Planner {
    Planner::default().with_budget(Budget::Exact)
}

fn traced(
    title: &str,
    planner: &Planner,
    query: Query,
    config: &Config,
) -> (Optimized<mocona::relational::Relational>, String) {
    let mut trace = Trace::new(title);
    let optimized = planner.plan_traced(&query.build().unwrap(), config, &mut trace).unwrap();
    (optimized, trace.html())
}

/// The data in a page.
struct Data(Value);

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

impl Data {
    fn of(html: &str) -> Data {
        let (_, rest) = html.split_once(r#"type="application/json">"#).unwrap();
        Data(serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap())
    }

    fn text(&self, index: &Value) -> &str {
        self.0["texts"][index.as_u64().unwrap() as usize].as_str().unwrap()
    }

    fn groups(&self) -> impl Iterator<Item = &Value> {
        items(&self.0["memo"]["groups"])
    }

    /// The alternatives of a goal, one to a line.
    fn alternatives(&self, goal: &Value) -> String {
        let line = |one: &Value| {
            let inputs: Vec<_> = items(&one["inputs"]).map(|at| self.text(&at["name"])).collect();
            let (verdict, op) = (one["verdict"].as_str().unwrap(), self.text(&one["op"]));
            let [cost, limit] = ["cost", "limit"].map(|field| one[field].as_f64().unwrap());
            let limit = if verdict == "pruned" { format!(" limit={limit:.0}") } else { "".into() };
            format!("{verdict} {op} [{}] cost={cost:.0}{limit}\n", inputs.join(" | "))
        };
        items(&goal["alternatives"]).map(line).collect()
    }
}
