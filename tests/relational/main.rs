//! The relational model: its rules, estimates and plans.

mod checker;
mod cluster;
mod equivalence;
mod estimates;
mod generate;
mod interpret;
mod plans;
mod rewrites;
mod splits;
mod workers;

use mocona::relational::{Function, Scalar, Table};

/// A table with the key `id`, and the columns `x` and `y`.
fn table(rows: f64) -> Table {
    Table::new("t", rows).key("id").column("x", 100.0).column("y", 10.0)
}

/// A call of a function that is not strict. Only `random` is volatile.
fn call(name: &str, arguments: impl IntoIterator<Item = Scalar>) -> Scalar {
    let function = Function { name: name.into(), volatile: name == "random", ..Default::default() };
    Scalar::Call(function.into(), arguments.into_iter().collect())
}
