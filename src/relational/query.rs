//! Builds queries by hand.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{
    Aggregate, ColumnId, Comparison, Function, Join, JoinKind, Op, Output, Scalar, Scan, SortKey,
    Table, Total,
};
use crate::{Error, Tree};

/// Builds a tree of operators one clause at a time, with columns named `alias.column`.
///
/// The first mistake is kept, and [`Query::build`] returns it.
///
/// ```
/// use mocona::relational::{Comparison, Query, Table};
///
/// let orders = Table::new("orders", 1e6).key("id").column("customer", 9e4);
/// let customers = Table::new("customers", 1e5).key("id").column("country", 25.0);
/// let tree = Query::scan("o", orders)
///     .join("c", customers, [("o.customer", "c.id")])
///     .filter("c.country", Comparison::Eq, "Peru")
///     .group_by(["c.id"], [("count", "o.id")])
///     .order_by(["count(o.id) DESC"])
///     .limit(10)
///     .build()?;
/// # Ok::<(), mocona::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Query {
    tree: Result<Tree<Op>, Error>,
    scope: Scope,
}

#[derive(Clone, Debug, Default)]
struct Scope {
    columns: FxHashMap<String, ColumnId>,
    scans: usize,
}

impl Scope {
    fn define(&mut self, name: String) -> Result<ColumnId, Error> {
        let id = ColumnId(self.columns.len() as u32);
        if self.columns.insert(name.clone(), id).is_some() {
            let fault = format!("two columns are named \"{name}\"; give each table its own alias");
            return Err(Error::Invalid(fault));
        }
        Ok(id)
    }

    fn find(&self, name: &str) -> Result<ColumnId, Error> {
        self.columns.get(name).copied().ok_or_else(|| {
            Error::Invalid(format!("there is no column \"{name}\"; write it as alias.column"))
        })
    }

    fn keep<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<Vec<Output>, Error> {
        names.into_iter().map(|name| self.find(name).map(Output::keep)).collect()
    }

    fn scan(&mut self, alias: &str, table: Arc<Table>) -> Result<Tree<Op>, Error> {
        let first = ColumnId(self.columns.len() as u32);
        for column in &table.columns {
            self.define(format!("{alias}.{}", column.name))?;
        }
        let scan = Scan { id: self.scans, table, alias: alias.to_owned(), first };
        self.scans += 1;
        Ok(Tree::leaf(Op::Scan(Arc::new(scan))))
    }
}

/// The aggregate function of this name.
fn aggregate(name: &str) -> Arc<Function> {
    let has_phases = matches!(name, "count" | "sum" | "min" | "max" | "avg");
    let named = |name: &str| {
        let total = match name {
            "count" => Some(Total::Count),
            "sum" => Some(Total::Sum),
            _ => None,
        };
        Function { name: name.to_owned(), has_phases, total, ..Function::default() }
    };
    let combine = match name {
        "count" => Some(named("sum").into()),
        "sum" | "min" | "max" => Some(named(name).into()),
        _ => None,
    };
    Arc::new(Function { combine, ..named(name) })
}

impl Query {
    /// `FROM table AS alias`. Scans get the IDs 0, 1, 2 and so on.
    pub fn scan(alias: &str, table: impl Into<Arc<Table>>) -> Query {
        let mut scope = Scope::default();
        Query { tree: scope.scan(alias, table.into()), scope }
    }

    /// An inner join with another table, on pairs of equal columns.
    pub fn join<'a>(
        self,
        alias: &str,
        table: impl Into<Arc<Table>>,
        on: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Query {
        self.join_as(JoinKind::Inner, alias, table, on)
    }

    /// A join of any kind with another table, on pairs of equal columns.
    pub fn join_as<'a>(
        mut self,
        kind: JoinKind,
        alias: &str,
        table: impl Into<Arc<Table>>,
        on: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Query {
        self.tree = self.tree.and_then(|left| {
            let first = ColumnId(self.scope.columns.len() as u32);
            let right = self.scope.scan(alias, table.into())?;
            let mut join = Join::new(kind);
            for (a, b) in on {
                let equality = Scalar::Column(self.scope.find(a)?).equals(self.scope.find(b)?);
                join.add_with(&equality, |column| column < first);
            }
            Ok(Tree::new(Op::Join(Arc::new(join)), [left, right]))
        });
        self
    }

    /// Keeps the rows in which a column compares so with a value.
    pub fn filter(self, column: &str, comparison: Comparison, value: impl Into<Scalar>) -> Query {
        self.filter_with([column], |[column]| column.compare(comparison, value))
    }

    /// Keeps the rows that pass any predicate, which `predicate` makes of the named columns.
    pub fn filter_with<const N: usize>(
        self,
        columns: [&str; N],
        predicate: impl FnOnce([Scalar; N]) -> Scalar,
    ) -> Query {
        self.then(|scope| {
            let found = scope.keep(columns)?;
            Ok(Op::Filter(predicate(std::array::from_fn(|at| found[at].value.clone()))))
        })
    }

    /// Keeps only these columns.
    pub fn select<'a>(self, columns: impl IntoIterator<Item = &'a str>) -> Query {
        self.then(|scope| Ok(Op::Project(scope.keep(columns)?.into())))
    }

    /// Groups by columns. The aggregate `("sum", "o.total")` makes the column `sum(o.total)`.
    /// `count`, `sum`, `min` and `max` may move below a join, and they and `avg` may run in phases.
    pub fn group_by<'a>(
        self,
        groups: impl IntoIterator<Item = &'a str>,
        aggregates: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Query {
        self.then(|scope| {
            let groups = scope.keep(groups)?;
            let aggregates = aggregates.into_iter().map(|(function, column)| {
                let name = format!("{function}({column})");
                let value = Scalar::Call(aggregate(function), [scope.find(column)?.into()].into());
                Ok(Output { id: scope.define(name.clone())?, name, value })
            });
            let aggregates = aggregates.collect::<Result<_, Error>>()?;
            Ok(Op::Aggregate(Arc::new(Aggregate { groups, aggregates, ..Aggregate::default() })))
        })
    }

    /// Sorts by columns, each of which may be followed by ` DESC`.
    pub fn order_by<'a>(self, keys: impl IntoIterator<Item = &'a str>) -> Query {
        self.then(|scope| {
            let keys = keys.into_iter().map(|key| match key.strip_suffix(" DESC") {
                Some(column) => scope.find(column).map(SortKey::descending),
                None => scope.find(key).map(SortKey::ascending),
            });
            keys.collect::<Result<_, _>>().map(Op::OrderBy)
        })
    }

    /// Keeps the first `rows` rows.
    pub fn limit(self, rows: u64) -> Query {
        self.then(|_| Ok(Op::Limit { skip: 0, fetch: Some(rows) }))
    }

    /// The finished tree.
    ///
    /// # Errors
    ///
    /// If a column was named that does not exist, or an alias was used twice.
    pub fn build(self) -> Result<Tree<Op>, Error> {
        self.tree
    }

    fn then(mut self, op: impl FnOnce(&mut Scope) -> Result<Op, Error>) -> Query {
        self.tree = self.tree.and_then(|input| Ok(Tree::new(op(&mut self.scope)?, [input])));
        self
    }
}
