//! Tables and their statistics.

use std::sync::Arc;

use super::{ColumnId, Distribution, HashKey, Props, SortKey, Value};

/// A table, with all that estimates know about it. Queries share it through an `Arc`.
///
/// Keys and statistics only steer the choice of a plan. Wrong ones never change an answer.
/// Its `layout` and `is_repeatable` are promises that plans rely on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// The name that plans show.
    pub name: String,
    /// How many rows it has. Without a count, it is taken to have 1,000.
    pub rows: Option<f64>,
    /// Its columns.
    pub columns: Vec<Column>,
    /// The sets of columns, as indexes into `columns`, in which no two rows agree.
    pub keys: Vec<Vec<usize>>,
    /// The foreign keys that refer to some of its rows more than to others.
    pub referrers: Vec<Referrer>,
    /// How its rows are already sorted and spread over workers. A column's ID here is its index.
    pub layout: Props,
    /// Whether a query may read it once more than it says, and get the same rows.
    pub is_repeatable: bool,
}

/// A foreign key, and how the [`Table`] that it refers to looks through it.
#[derive(Clone, Debug, PartialEq)]
pub struct Referrer {
    /// The name of the table that has the foreign key.
    pub table: String,
    /// The name of the foreign key.
    pub column: String,
    /// The index of the column that it refers to.
    pub key: usize,
    /// The table referred to, described as if it had each row once for every reference to it.
    pub seen: Arc<Table>,
}

/// A column of a [`Table`]. Any of its statistics may be missing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Column {
    /// The name that plans show.
    pub name: String,
    /// How many different values it has, not counting NULL.
    pub distinct: Option<f64>,
    /// The share of the rows in which it is NULL.
    pub null_fraction: Option<f64>,
    /// Its least value.
    pub min: Option<Value>,
    /// Its greatest value.
    pub max: Option<Value>,
    /// Its most common values, each with its share of all the table's rows.
    pub common: Vec<(Value, f64)>,
    /// Ascending bounds of buckets with equally many rows, from the least value to the greatest.
    /// The buckets leave out NULLs and the values in `common`.
    pub histogram: Vec<Value>,
}

impl Table {
    /// A table of `rows` rows, as yet without columns.
    pub fn new(name: impl Into<String>, rows: f64) -> Self {
        Table { name: name.into(), rows: Some(rows), ..Table::default() }
    }

    /// Adds a column that is a key by itself.
    #[must_use]
    pub fn key(mut self, name: impl Into<String>) -> Self {
        self.keys.push(vec![self.columns.len()]);
        self.columns.push(Column::new(name));
        self
    }

    /// Adds a column with `distinct` different values.
    #[must_use]
    pub fn column(mut self, name: impl Into<String>, distinct: f64) -> Self {
        self.columns.push(Column { distinct: Some(distinct), ..Column::new(name) });
        self
    }

    /// Declares that the rows are hashed among workers on the columns at these indexes, as a
    /// shuffle would leave them.
    #[must_use]
    pub fn partitioned_by(mut self, columns: impl IntoIterator<Item = u32>) -> Self {
        self.layout.distribution = Distribution::hashed(columns.into_iter().map(ColumnId));
        self
    }

    /// Declares that each worker's rows ascend by the columns at these indexes, with NULLs last.
    #[must_use]
    pub fn sorted_by(mut self, columns: impl IntoIterator<Item = u32>) -> Self {
        self.layout.order = columns.into_iter().map(ColumnId).map(SortKey::ascending).collect();
        self
    }

    /// Whether the layout names only columns that there are, and some for a hash.
    pub(super) fn has_its_layout(&self) -> bool {
        let exists = |column: ColumnId| (column.0 as usize) < self.columns.len();
        let is_key = |key: &HashKey| !key.is_empty() && key.iter().all(|it| it.reads_only(&exists));
        self.layout.order.iter().all(|key| exists(key.column))
            && match &self.layout.distribution {
                Distribution::Hashed(keys) => !keys.is_empty() && keys.iter().all(is_key),
                _ => true,
            }
    }
}

impl Column {
    /// A column without statistics.
    pub fn new(name: impl Into<String>) -> Self {
        Column { name: name.into(), ..Column::default() }
    }
}
