//! Physical properties.

use smallvec::SmallVec;

use super::ColumnId;
use crate::Properties;

/// What a plan provides, or a parent requires, beyond the rows themselves.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Props {
    /// The order of the rows. An empty one is any order.
    pub order: Order,
}

/// A sort order, most significant key first. Up to three keys need no allocation.
pub type Order = SmallVec<SortKey, 3>;

/// One column of an [`Order`]. To sort by an expression, project it first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SortKey {
    /// The column.
    pub column: ColumnId,
    /// Whether greater values come first.
    pub descending: bool,
    /// Whether NULLs come before all values.
    pub nulls_first: bool,
}

impl SortKey {
    /// Ascending, with NULLs last.
    pub fn ascending(column: ColumnId) -> Self {
        SortKey { column, descending: false, nulls_first: false }
    }

    /// Descending, with NULLs first.
    pub fn descending(column: ColumnId) -> Self {
        SortKey { column, descending: true, nulls_first: true }
    }
}

impl Props {
    /// Rows in this order.
    pub fn ordered(keys: impl IntoIterator<Item = SortKey>) -> Self {
        Props { order: keys.into_iter().collect() }
    }
}

impl Properties for Props {
    #[inline]
    fn satisfies(&self, required: &Self) -> bool {
        self.order.starts_with(&required.order)
    }
}
