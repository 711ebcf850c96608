//! Physical properties.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{ColumnId, Scalar};
use crate::Properties;

/// What a plan provides, or a parent requires, beyond the rows themselves.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Props {
    /// The order of each worker's rows. An empty one is any order.
    pub order: Order,
    /// Which worker has which rows. Without a [`Cluster`](super::Cluster) it is always `Any`.
    pub distribution: Distribution,
}

/// How the rows of a result lie among workers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Distribution {
    /// Each row is on some worker.
    #[default]
    Any,
    /// One worker has them all, and it is the same one throughout a plan.
    Single,
    /// Each row is on the worker that the hash of these keys, in this order, names.
    Hashed(Arc<[HashKey]>),
    /// Every worker has them all. An operator gets such an input only by requiring it.
    Replicated,
}

/// One key of a hash, as one or more expressions that are equal in every row.
pub type HashKey = SmallVec<Scalar, 2>;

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
        Props { order: keys.into_iter().collect(), distribution: Distribution::Any }
    }
}

impl From<Distribution> for Props {
    #[inline]
    fn from(distribution: Distribution) -> Self {
        Props { order: Order::new(), distribution }
    }
}

impl Distribution {
    /// Hashed on these columns or expressions.
    pub fn hashed(keys: impl IntoIterator<Item = impl Into<Scalar>>) -> Self {
        Distribution::Hashed(keys.into_iter().map(|key| HashKey::inline([key.into()])).collect())
    }

    /// Whether rows that lie so will do where `required` is asked for.
    #[inline]
    pub fn satisfies(&self, required: &Distribution) -> bool {
        match (self, required) {
            (_, Distribution::Any) => true,
            (Distribution::Hashed(ours), Distribution::Hashed(theirs)) => {
                let agree = |(a, b): (&HashKey, &HashKey)| a.iter().any(|one| b.contains(one));
                ours.len() == theirs.len() && ours.iter().zip(&**theirs).all(agree)
            }
            _ => self == required,
        }
    }

    /// The same distribution in other terms, unless `rename` leaves nothing of some key.
    pub(super) fn renamed(&self, rename: impl Fn(&HashKey) -> HashKey) -> Option<Distribution> {
        let Distribution::Hashed(keys) = self else { return Some(self.clone()) };
        let keys: Arc<[HashKey]> = keys.iter().map(rename).collect();
        keys.iter().all(|key| !key.is_empty()).then_some(Distribution::Hashed(keys))
    }
}

impl Properties for Props {
    #[inline]
    fn satisfies(&self, required: &Self) -> bool {
        self.order.starts_with(&required.order)
            && self.distribution.satisfies(&required.distribution)
    }
}
