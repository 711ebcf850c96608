//! From DataFusion's column names to mocona's column IDs.

use std::hash::BuildHasher;

use datafusion::common::{Column, DFSchema, Result, TableReference, internal_err};
use mocona::relational::ColumnId;
use rustc_hash::FxBuildHasher;

/// The columns that an operator puts out, in the order of its schema.
///
/// A join's scope is the parts of its inputs' scopes, so a look-up passes over whole tables where
/// one in the join's schema would compare every name.
pub(super) struct Scope<'a>(Vec<Part<'a>>);

struct Part<'a> {
    /// Its last fields name the columns.
    schema: &'a DFSchema,
    /// The hash of the table that qualifies every name, if one does.
    table: Option<u64>,
    columns: Vec<ColumnId>,
}

fn hash(table: &TableReference) -> u64 {
    FxBuildHasher.hash_one(table.table())
}

impl<'a> Scope<'a> {
    /// `columns` under the last names of `schema`.
    pub fn new(schema: &'a DFSchema, columns: Vec<ColumnId>) -> Self {
        Scope(vec![Part { schema, table: None, columns }])
    }

    /// `columns` under the names of `schema`, which `table` qualifies.
    pub fn of_table(table: &TableReference, schema: &'a DFSchema, columns: Vec<ColumnId>) -> Self {
        Scope(vec![Part { schema, table: Some(hash(table)), columns }])
    }

    /// Adds the columns of `other`, and returns where [`Scope::split_off`] finds them again.
    pub fn append(&mut self, mut other: Scope<'a>) -> usize {
        let at = self.0.len();
        self.0.append(&mut other.0);
        at
    }

    pub fn split_off(&mut self, at: usize) -> Scope<'a> {
        Scope(self.0.split_off(at))
    }

    pub fn columns(&self) -> impl Iterator<Item = ColumnId> {
        self.0.iter().flat_map(|part| part.columns.iter().copied())
    }

    pub fn into_columns(mut self) -> Vec<ColumnId> {
        match self.0.as_mut_slice() {
            [only] => std::mem::take(&mut only.columns),
            _ => self.columns().collect(),
        }
    }

    /// The first column of that name, as in [`DFSchema::index_of_column`].
    pub fn resolve(&self, column: &Column) -> Result<ColumnId> {
        let table = column.relation.as_ref().map(hash);
        let may_hold =
            |part: &&Part| table.is_none() || part.table.is_none_or(|it| Some(it) == table);
        match self.0.iter().filter(may_hold).find_map(|part| part.resolve(column)) {
            Some(id) => Ok(id),
            None => internal_err!("no input has the column {column}"),
        }
    }
}

impl Part<'_> {
    fn resolve(&self, column: &Column) -> Option<ColumnId> {
        let unnamed = self.schema.fields().len().checked_sub(self.columns.len())?;
        let qualifies = |found: Option<&TableReference>| match &column.relation {
            Some(wanted) => found.is_some_and(|found| wanted.resolved_eq(found)),
            None => true,
        };
        let mut fields = self.schema.iter().skip(unnamed);
        let at =
            fields.position(|(table, field)| *field.name() == column.name && qualifies(table))?;
        Some(self.columns[at])
    }
}
