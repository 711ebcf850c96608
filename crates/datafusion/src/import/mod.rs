//! From DataFusion's logical plan to mocona's relational tree.
//!
//! The tree holds what mocona reasons about. All else stays in DataFusion's plan, and the tree
//! refers to it by its place in a [`Host`].

mod aggregate;
mod join;
mod opaque;
mod scalar;
mod scope;

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{JoinType, Result, ScalarValue, TableReference};
use datafusion::logical_expr::{self as df, Expr, FetchType, LogicalPlan, SkipType, TableScan};
use mocona::Tree;
use mocona::relational::{
    ColumnId, ColumnSet, Distribution, Op, Opaque, OpaqueColumn, Order, Output, RowsHint, Scalar,
    Scan, SortKey,
};
use rustc_hash::FxHashMap;

pub(crate) use self::aggregate::{cannot_fail, combiner};
pub(crate) use self::opaque::Kept;
pub(crate) use self::scalar::COMPARISONS;
use self::scope::Scope;
use crate::statistics::Tables;

/// The name of a root that holds a query and its subqueries together.
pub(crate) const SUBQUERIES: &str = "WithSubqueries";

/// The parts of DataFusion's plan that a tree refers to.
#[derive(Default)]
pub(crate) struct Host<'a> {
    pub scans: Vec<&'a TableScan>,
    pub literals: Vec<&'a ScalarValue>,
    pub functions: Vec<&'a Expr>,
    pub kept: Vec<Kept<'a>>,
    /// The columns that something reads.
    pub read: ColumnSet,
    /// The columns of the query's result, and then those of each subquery's.
    pub results: Vec<Vec<ColumnId>>,
}

/// Converts a query and its uncorrelated scalar subqueries. If it has any, the tree's root only
/// holds them together: its inputs are the query and then each subquery.
pub(crate) fn import<'a>(
    query: &'a LogicalPlan,
    subqueries: &'a [Arc<LogicalPlan>],
    tables: &'a Tables,
) -> Result<(Tree<Op>, Host<'a>)> {
    let mut importer = Importer {
        tables,
        host: Host::default(),
        literals: FxHashMap::default(),
        columns: 0,
        within: None,
    };
    let mut trees = Vec::new();
    for plan in std::iter::once(query).chain(subqueries.iter().map(Arc::as_ref)) {
        let (tree, columns) = importer.whole(plan)?;
        trees.push(tree);
        importer.host.results.push(columns);
    }
    let host = importer.host;
    if subqueries.is_empty() {
        return Ok((trees.swap_remove(0), host));
    }
    let passed = |&id| OpaqueColumn { id, name: String::new(), sources: Vec::new() };
    let root = Opaque {
        id: host.kept.len(),
        name: SUBQUERIES.into(),
        columns: host.results[0].iter().map(passed).collect(),
        rows: RowsHint::First,
        requires: Distribution::Any,
    };
    Ok((Tree::new(Op::Opaque(Arc::new(root)), trees), host))
}

struct Importer<'a> {
    tables: &'a Tables,
    host: Host<'a>,
    literals: FxHashMap<(&'a ScalarValue, DataType), usize>,
    /// How many column IDs have been handed out.
    columns: u32,
    /// The name of the derived table that is being converted.
    within: Option<&'a str>,
}

/// A converted subplan.
struct Relation<'a> {
    tree: Tree<Op>,
    scope: Scope<'a>,
}

impl Relation<'_> {
    /// Adds an operator that changes no names.
    fn under(self, op: Op) -> Self {
        Relation { tree: Tree::new(op, [self.tree]), scope: self.scope }
    }
}

impl<'a> Importer<'a> {
    #[recursive::recursive]
    fn relation(&mut self, plan: &'a LogicalPlan) -> Result<Relation<'a>> {
        match plan {
            LogicalPlan::TableScan(scan) => {
                let (tree, columns) = self.scan(scan, &scan.table_name);
                let scope = Scope::of_table(&scan.table_name, &scan.projected_schema, columns);
                Ok(Relation { tree, scope })
            }
            LogicalPlan::SubqueryAlias(alias) => self.alias(alias),
            LogicalPlan::Filter(filter) => {
                let input = self.relation(&filter.input)?;
                let predicate = self.scalar(&filter.predicate, &input.scope)?;
                Ok(input.under(Op::Filter(predicate)))
            }
            LogicalPlan::Projection(projection) => self.project(projection),
            // A mark that may be NULL has no place in the model.
            LogicalPlan::Join(join) if !join.null_aware || join.join_type == JoinType::LeftAnti => {
                self.join(join)
            }
            LogicalPlan::Aggregate(aggregate)
                if !matches!(aggregate.group_expr.as_slice(), [Expr::GroupingSet(_)]) =>
            {
                self.aggregate(aggregate)
            }
            LogicalPlan::Sort(sort) => self.sort(sort),
            LogicalPlan::Limit(limit) => match (limit.get_skip_type()?, limit.get_fetch_type()?) {
                (SkipType::Literal(skip), FetchType::Literal(fetch)) => {
                    Ok(self.relation(&limit.input)?.under(limit_of(skip, fetch)))
                }
                _ => self.opaque(plan),
            },
            _ => self.opaque(plan),
        }
    }

    /// Converts a subplan all of whose columns are needed.
    fn whole(&mut self, plan: &'a LogicalPlan) -> Result<(Tree<Op>, Vec<ColumnId>)> {
        let Relation { tree, scope } = self.relation(plan)?;
        self.host.read.extend(scope.columns());
        Ok((tree, scope.into_columns()))
    }

    fn new_column(&mut self) -> ColumnId {
        self.columns += 1;
        ColumnId(self.columns - 1)
    }

    fn scan(&mut self, host: &'a TableScan, alias: &TableReference) -> (Tree<Op>, Vec<ColumnId>) {
        let scan = Scan {
            id: self.host.scans.len(),
            table: self.tables.get(host),
            // Two uses of one `WITH` query differ only in their own names. mocona breaks ties by
            // alias, so that the order of the `FROM` list does not matter.
            alias: match self.within {
                Some(outer) if outer != alias.table() => format!("{outer}.{}", alias.table()),
                _ => alias.table().into(),
            },
            first: ColumnId(self.columns),
        };
        self.host.scans.push(host);
        self.columns += scan.table.columns.len() as u32;
        let columns = scan_columns(&scan, host);
        (Tree::leaf(Op::Scan(Arc::new(scan))), columns)
    }

    fn alias(&mut self, alias: &'a df::SubqueryAlias) -> Result<Relation<'a>> {
        let mut input = &*alias.input;
        while let LogicalPlan::SubqueryAlias(hidden) = input {
            input = &hidden.input;
        }
        let (tree, columns) = if let LogicalPlan::TableScan(scan) = input {
            self.scan(scan, &alias.alias)
        } else {
            // The names that decorrelation makes up begin with two underscores.
            let written = Some(alias.alias.table()).filter(|name| !name.starts_with("__"));
            let outer = self.within;
            self.within = written.or(outer);
            let input = self.relation(input)?;
            self.within = outer;
            (input.tree, input.scope.into_columns())
        };
        Ok(Relation { tree, scope: Scope::of_table(&alias.alias, &alias.schema, columns) })
    }

    fn project(&mut self, projection: &'a df::Projection) -> Result<Relation<'a>> {
        let input = self.relation(&projection.input)?;
        let mut outputs = Outputs::default();
        for (expr, field) in projection.expr.iter().zip(projection.schema.fields()) {
            let value = self.scalar(expr, &input.scope)?;
            outputs.push(self.output(value, field.name()));
        }
        let tree = Tree::new(Op::Project(outputs.distinct.into()), [input.tree]);
        Ok(Relation { tree, scope: Scope::new(&projection.schema, outputs.columns) })
    }

    fn sort(&mut self, sort: &'a df::Sort) -> Result<Relation<'a>> {
        let mut input = self.relation(&sort.input)?;
        let (mut order, mut computed) = (Order::new(), Vec::new());
        for key in &sort.expr {
            let value = self.scalar(&key.expr, &input.scope)?;
            let output = self.output(value, "sort_key");
            if order.iter().all(|earlier| earlier.column != output.id) {
                let (descending, nulls_first) = (!key.asc, key.nulls_first);
                order.push(SortKey { column: output.id, descending, nulls_first });
            }
            computed.extend((!output.is_kept()).then_some(output));
        }
        if !computed.is_empty() {
            let passed: ColumnSet = input.scope.columns().collect();
            input =
                input.under(Op::Project(passed.iter().map(Output::keep).chain(computed).collect()));
        }
        let sorted = input.under(Op::OrderBy(order));
        Ok(if sort.fetch.is_some() { sorted.under(limit_of(0, sort.fetch)) } else { sorted })
    }

    /// A column that is only passed on keeps its ID, whatever its new name.
    fn output(&mut self, value: Scalar, name: &str) -> Output {
        match value.as_column() {
            Some(id) => Output::keep(id),
            None => Output { id: self.new_column(), name: name.into(), value },
        }
    }
}

/// A list of outputs, in which DataFusion may repeat a column but mocona may not.
#[derive(Default)]
struct Outputs {
    columns: Vec<ColumnId>,
    distinct: Vec<Output>,
    seen: ColumnSet,
}

impl Outputs {
    fn push(&mut self, output: Output) {
        self.columns.push(output.id);
        if !self.seen.contains(output.id) {
            self.seen.insert(output.id);
            self.distinct.push(output);
        }
    }
}

/// The IDs of the columns that DataFusion's scan puts out.
pub(crate) fn scan_columns(scan: &Scan, host: &TableScan) -> Vec<ColumnId> {
    match &host.projection {
        Some(indexes) => indexes.iter().map(|&index| scan.column(index)).collect(),
        None => scan.columns().collect(),
    }
}

fn limit_of(skip: usize, fetch: Option<usize>) -> Op {
    Op::Limit { skip: skip as u64, fetch: fetch.map(|fetch| fetch as u64) }
}

fn unalias(mut expr: &Expr) -> &Expr {
    while let Expr::Alias(alias) = expr {
        expr = &alias.expr;
    }
    expr
}
