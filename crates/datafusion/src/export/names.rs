//! A name of its own for every column of an exported plan.
//!
//! Reordering lifts tables out of the aliases that kept their names apart. And a physical plan
//! has no qualifiers, yet its joins must be told apart by the names of their keys.

use datafusion::common::{Column, DFSchema, Result, internal_err};
use datafusion::logical_expr::{Aggregate, Expr};
use mocona::relational::ColumnId;
use rustc_hash::{FxHashMap, FxHashSet};

/// What DataFusion calls the column that a mark join adds.
pub(super) const MARK: &str = "mark";

pub(super) struct Names {
    columns: FxHashMap<ColumnId, Column>,
    /// Each name in use, with the column that may still take it, if there is one.
    taken: FxHashMap<String, Option<ColumnId>>,
    /// How many names have needed a number.
    numbered: usize,
}

impl Names {
    /// Holds back the names of the result, each for the column that will have it there.
    pub fn new<'a>(result: impl Iterator<Item = (&'a String, ColumnId)>) -> Self {
        let mut taken: FxHashMap<_, _> =
            result.map(|(name, id)| (name.clone(), Some(id))).collect();
        taken.extend([MARK, Aggregate::INTERNAL_GROUPING_ID].map(|name| (name.into(), None)));
        Names { columns: FxHashMap::default(), taken, numbered: 0 }
    }

    /// A reference to a column that has been defined.
    pub fn get(&self, id: ColumnId) -> Result<Expr> {
        match self.columns.get(&id) {
            Some(column) => Ok(Expr::Column(column.clone())),
            None => internal_err!("the plan reads the column {id:?} before it is defined"),
        }
    }

    /// Names a column `wanted` if that is free, and returns `value` under the column's name.
    /// A column that has a name keeps it.
    pub fn define(&mut self, id: ColumnId, wanted: &str, value: Expr) -> Expr {
        if !self.columns.contains_key(&id) {
            let name = self.take(wanted, Some(id));
            let column = value.try_as_col().filter(|column| column.name == name).cloned();
            self.columns.insert(id, column.unwrap_or_else(|| Column::from_name(name)));
        }
        call(value, &self.columns[&id])
    }

    /// A name for a column that mocona does not know.
    pub fn fresh(&mut self, wanted: &str) -> Column {
        Column::from_name(self.take(wanted, None))
    }

    /// Takes the qualifiers off the columns of `schema`, and returns them under their new names.
    pub fn unqualify(&mut self, schema: &DFSchema) -> Vec<Expr> {
        let columns = schema.columns();
        let known: FxHashSet<_> = columns.iter().collect();
        self.columns
            .values_mut()
            .filter(|it| known.contains(&**it))
            .for_each(|it| it.relation = None);
        columns.iter().map(|it| call(it.clone().into(), &Column::from_name(&it.name))).collect()
    }

    fn take(&mut self, wanted: &str, id: Option<ColumnId>) -> String {
        // Some of DataFusion's rules would take `t.a` for the column `a` of a table `t`.
        let stem = wanted.replace('.', "_");
        let mut name = stem.clone();
        while self.taken.get(&name).is_some_and(|holder| holder.is_none() || *holder != id) {
            self.numbered += 1;
            name = format!("{stem}_{}", self.numbered);
        }
        self.taken.insert(name.clone(), None);
        name
    }
}

/// `value` under the name of `column`.
pub(super) fn call(value: Expr, column: &Column) -> Expr {
    if value.try_as_col() == Some(column) {
        return value;
    }
    value.alias_qualified(column.relation.clone(), &column.name)
}
