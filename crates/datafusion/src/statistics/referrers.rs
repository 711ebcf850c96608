//! Finds foreign keys, and describes a table as each of them sees it.
//!
//! Few users have a high reputation, but they wrote most of the posts. So a filter on reputation
//! keeps a very different share of `users` than of `users` joined with `posts`.

use std::collections::BTreeMap;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, UInt32Array, new_empty_array};
use datafusion::arrow::compute::{cast, take};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::{HashMap, Result};

use super::sample::Values;
use super::summary::Summary;
use crate::catalog::stats_file::{ColumnStats, ReferrerStats};

/// The values of a foreign key that are followed.
const FOLLOWED: usize = 8192;
/// With fewer matches than this, their rows would say too little.
const LEAST_MATCHES: usize = 100;
/// How foreign keys are named. Small counts lie within any dense key, so values alone cannot tell.
const SUFFIXES: [&str; 6] = ["id", "key", "sk", "fk", "no", "ref"];

/// A table that has been read.
pub(super) struct Analyzed {
    pub name: String,
    pub rows: f64,
    pub columns: Vec<AnalyzedColumn>,
}

pub(super) struct AnalyzedColumn {
    pub name: String,
    pub summary: Summary,
    /// The same random rows in each column, or all of them.
    pub kept: ArrayRef,
}

impl Analyzed {
    /// The first integer column that has a different value in each row.
    fn key(&self) -> Option<&AnalyzedColumn> {
        let is_key = |column: &&AnalyzedColumn| column.summary.distinct == Some(self.rows);
        self.columns.iter().filter(|column| column.kept.data_type().is_integer()).find(is_key)
    }

    /// Lets go of the rows that [`find`] has no use for.
    pub fn trim(&mut self) {
        if self.key().is_none() {
            for column in self.columns.iter_mut().filter(|column| !column.may_refer()) {
                column.kept = new_empty_array(column.kept.data_type());
            }
        }
    }
}

impl AnalyzedColumn {
    fn may_refer(&self) -> bool {
        let name = self.name.to_lowercase();
        self.kept.data_type().is_integer() && SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
    }

    fn integers(&self) -> Result<Vec<i64>> {
        let integers = cast(&self.kept, &DataType::Int64)?;
        Ok(integers.as_primitive::<Int64Type>().iter().flatten().collect())
    }
}

/// A table that can be referred to.
struct Target<'a> {
    table: &'a Analyzed,
    key: &'a AnalyzedColumn,
    /// The kept row of each key.
    rows: HashMap<i64, u32>,
}

/// Each foreign key that favours some rows over others, after the name of the table that it refers
/// to. That is taken to be the smallest one whose key has its values.
pub(super) fn find(tables: &[Analyzed]) -> Result<Vec<(&str, ReferrerStats)>> {
    let mut targets = Vec::new();
    for (table, key) in tables.iter().filter_map(|table| Some((table, table.key()?))) {
        targets.push(Target { table, key, rows: key.integers()?.into_iter().zip(0..).collect() });
    }
    targets.sort_by(|a, b| a.table.rows.total_cmp(&b.table.rows));

    let mut found = Vec::new();
    for table in tables {
        let is_own_key =
            |column: &AnalyzedColumn| table.key().is_some_and(|key| key.name == column.name);
        for column in
            table.columns.iter().filter(|column| column.may_refer() && !is_own_key(column))
        {
            let values = column.integers()?;
            let values: Vec<i64> =
                values.iter().copied().step_by(values.len().div_ceil(FOLLOWED).max(1)).collect();
            let followed =
                targets.iter().find_map(|target| Some((target, target.follow(&values)?)));
            if let Some((target, rows)) =
                followed.filter(|(target, _)| !target.is_evenly_used(&column.summary))
            {
                let referrer = ReferrerStats {
                    table: table.name.clone(),
                    column: column.name.clone(),
                    key: target.key.name.clone(),
                    columns: target.describe(&rows, table.rows)?,
                };
                found.push((target.table.name.as_str(), referrer));
            }
        }
    }
    Ok(found)
}

impl Target<'_> {
    /// The kept rows that `values` refer to, if they do refer to this table.
    fn follow(&self, values: &[i64]) -> Option<UInt32Array> {
        let rows: Vec<u32> =
            values.iter().filter_map(|value| self.rows.get(value).copied()).collect();
        // Where only some rows were kept, only that share of the values can match, give or take.
        let kept = self.rows.len() as f64 / self.table.rows;
        let least = values.len() as f64 * if kept < 1.0 { 0.8 * kept } else { 0.98 };
        (rows.len() >= LEAST_MATCHES && rows.len() as f64 >= least).then(|| rows.into())
    }

    /// Whether a foreign key has nearly every key and favours none, so that it sees the table as it is.
    fn is_evenly_used(&self, foreign_key: &Summary) -> bool {
        let favours = |(_, share): &(_, f64)| share * self.table.rows > 1.5;
        foreign_key.distinct >= Some(0.95 * self.table.rows)
            && !foreign_key.common.iter().any(favours)
    }

    fn describe(&self, rows: &UInt32Array, joined: f64) -> Result<BTreeMap<String, ColumnStats>> {
        let columns = self.table.columns.iter().filter(|column| column.name != self.key.name);
        let described = columns.map(|column| {
            let array = take(&column.kept, rows, None)?;
            let values = Values { block_ends: vec![array.len()], array, rows: joined };
            let mut summary = Summary::sampled(&values, Summary::default())?;
            summary.distinct = summary.distinct.zip(column.summary.distinct).map(|(a, b)| a.min(b));
            Ok((column.name.clone(), summary.to_file()))
        });
        described.collect()
    }
}
