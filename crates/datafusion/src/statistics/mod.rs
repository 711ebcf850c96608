//! What the optimizer knows about tables.
//!
//! A [`Collector`] finds statistics as queries need them: from the table's provider, from file
//! footers and from a bounded sample. [`analyze`] reads everything instead, for a `stats.json`.

mod analyze;
mod needs;
mod referrers;
mod sample;
mod source;
mod summary;
mod value;

use std::collections::{BTreeSet, HashMap};
use std::hash::BuildHasher;
use std::sync::{Arc, Weak};

use dashmap::DashMap;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Constraint, Result, TableReference};
use datafusion::datasource::listing::ListingTable;
use datafusion::datasource::{MemTable, source_as_provider};
use datafusion::logical_expr::{LogicalPlan, TableScan};
use mocona::relational::{Column, Referrer, Table};
use rustc_hash::FxBuildHasher;
use tokio::sync::Mutex;

pub use self::analyze::{Progress, analyze};
use self::source::Source;
use self::summary::Summary;
pub(crate) use self::value::value;
use crate::catalog::stats_file::{self, TableStats};
use crate::catalog::{Declared, StatsFile};

/// Finds the statistics of the tables in a plan, and remembers them until their data changes.
///
/// A custom [`TableProvider`] supplies its own through [`TableProvider::statistics`], or through
/// those of the plan that it scans with. Only files and memory tables are ever sampled.
#[derive(Debug, Default)]
pub struct Collector {
    supplied: StatsFile,
    cache: DashMap<Key, Arc<Slot>>,
}

/// A table's name, and a hash of its paths and columns or else the address of its provider. A
/// cluster's scheduler gets a new provider for the same files with every query.
type Key = (TableReference, u64);

/// Beyond this many tables, those that no session has any more are forgotten.
const MOST_TABLES: usize = 1024;

#[derive(Debug)]
struct Slot {
    /// Keeps the address from being used again, and tells when the table is gone.
    provider: Weak<dyn TableProvider>,
    /// Held while reading, so that queries that arrive together read once.
    known: Mutex<Known>,
}

#[derive(Debug, Default)]
struct Known {
    supplied: Option<Arc<Table>>,
    /// The [`Source::version`] of the data that the rest describes.
    version: u64,
    rows: Option<f64>,
    columns: HashMap<usize, Column>,
}

/// The statistics of one plan's tables.
#[derive(Clone, Debug, Default)]
pub struct Tables(HashMap<Key, Arc<Table>>);

impl Tables {
    /// The table behind `scan`, with every column of its source, in order.
    pub fn get(&self, scan: &TableScan) -> Arc<Table> {
        let found = identify(scan).and_then(|(key, _)| self.0.get(&key).cloned());
        found.unwrap_or_else(|| Arc::new(outline(scan)))
    }
}

impl Collector {
    /// A collector that knows nothing yet.
    pub fn new() -> Self {
        Collector::default()
    }

    /// Takes the tables in `stats` on trust, and reads nothing of them.
    #[must_use]
    pub fn with_supplied(self, stats: StatsFile) -> Self {
        Collector { supplied: stats, cache: DashMap::new() }
    }

    /// Finds the rows of each table in `plan`, and describes the columns that the plan joins,
    /// filters or groups by. A table that cannot be read is logged and left without statistics.
    pub async fn collect(&self, session: &dyn Session, plan: &LogicalPlan) -> Tables {
        let needs = needs::Needs::of(plan);
        let scans: HashMap<Key, _> = (needs.scans.iter())
            .filter_map(|scan| identify(scan).map(|(key, provider)| (key, (scan, provider))))
            .collect();
        let slots: Vec<_> =
            scans.iter().map(|(key, (_, provider))| self.slot(key, provider)).collect();
        if slots.iter().any(|(_, is_new)| *is_new) && self.cache.len() > MOST_TABLES {
            self.cache.retain(|_, slot| slot.provider.strong_count() > 0);
        }
        let needs = &needs;
        let tables =
            scans.into_iter().zip(slots).map(|((key, (scan, provider)), (slot, _))| async move {
                let mut known = slot.known.lock().await;
                if known.supplied.is_none() {
                    let declared = provider.downcast_ref().map(|it: &Declared| &it.name);
                    let stats = self.supplied.table(declared.unwrap_or(&scan.table_name));
                    known.supplied = stats.map(|stats| Arc::new(supplied(scan, stats)));
                }
                if let Some(table) = &known.supplied {
                    return (key, table.clone());
                }
                let mut table = outline(scan);
                let wanted = needs.columns(&provider.schema());
                match known.update(session, &*provider, &wanted).await {
                    Ok(()) => known.fill(&mut table, &wanted),
                    Err(error) => {
                        log::warn!("no statistics for table {}: {error}", scan.table_name)
                    }
                }
                (key, Arc::new(table))
            });
        Tables(futures::future::join_all(tables).await.into_iter().collect())
    }

    fn slot(&self, key: &Key, provider: &Arc<dyn TableProvider>) -> (Arc<Slot>, bool) {
        let mut is_new = false;
        let slot = self.cache.entry(key.clone()).or_insert_with(|| {
            is_new = true;
            Arc::new(Slot { provider: Arc::downgrade(provider), known: Mutex::default() })
        });
        (slot.clone(), is_new)
    }
}

impl Known {
    /// Reads those of the `wanted` columns that are not known for the data as it is now.
    async fn update(
        &mut self,
        session: &dyn Session,
        provider: &dyn TableProvider,
        wanted: &BTreeSet<usize>,
    ) -> Result<()> {
        if provider.is::<Declared>() {
            return Ok(());
        }
        let source = Source::of(session, provider).await?;
        if source.version().is_none_or(|version| version != self.version) {
            *self = Known { version: source.version().unwrap_or_default(), ..Known::default() };
        }
        self.rows = source.rows().or(self.rows);
        let missing: Vec<usize> =
            wanted.iter().copied().filter(|i| !self.columns.contains_key(i)).collect();
        if missing.is_empty() && self.rows.is_some() {
            return Ok(());
        }
        let (rows, summaries) = source.describe(session, provider, &missing).await?;
        self.rows = rows;
        self.columns.extend(missing.into_iter().zip(summaries.iter().map(Summary::column)));
        Ok(())
    }

    /// Only the wanted columns, so that a plan does not depend on which queries came before.
    fn fill(&self, table: &mut Table, wanted: &BTreeSet<usize>) {
        table.rows = self.rows;
        for index in wanted {
            if let (Some(known), Some(column)) =
                (self.columns.get(index), table.columns.get_mut(*index))
            {
                *column = Column { name: std::mem::take(&mut column.name), ..known.clone() };
            }
        }
    }
}

fn identify(scan: &TableScan) -> Option<(Key, Arc<dyn TableProvider>)> {
    let provider = source_as_provider(&scan.source).ok()?;
    let identity = match provider.downcast_ref::<ListingTable>() {
        Some(files) => FxBuildHasher.hash_one((files.table_paths(), files.schema())),
        None => Arc::as_ptr(&provider).addr() as u64,
    };
    Some(((scan.table_name.clone(), identity), provider))
}

/// A table's names and declared keys.
fn outline(scan: &TableScan) -> Table {
    let is_stored = |it: Arc<dyn TableProvider>| {
        it.is::<ListingTable>() || it.is::<MemTable>() || it.is::<Declared>()
    };
    let keys = scan.source.constraints().into_iter().flat_map(|constraints| constraints.iter());
    Table {
        name: scan.table_name.table().to_owned(),
        columns: scan
            .source
            .schema()
            .fields()
            .iter()
            .map(|field| Column::new(field.name()))
            .collect(),
        keys: keys
            .map(|(Constraint::PrimaryKey(key) | Constraint::Unique(key))| key.clone())
            .collect(),
        is_repeatable: source_as_provider(&scan.source).is_ok_and(is_stored),
        ..Table::default()
    }
}

fn supplied(scan: &TableScan, stats: &TableStats) -> Table {
    let schema = scan.source.schema();
    let describe = |mut table: Table, columns| {
        for (column, field) in table.columns.iter_mut().zip(schema.fields()) {
            if let Some(stats) = stats_file::find(columns, field.name()) {
                let summary = Summary::from_file(stats, field.data_type());
                *column = Column { name: field.name().clone(), ..summary.column() };
            }
        }
        table
    };
    let table = describe(Table { rows: Some(stats.rows.0), ..outline(scan) }, &stats.columns);
    let referrers = stats.referrers.iter().filter_map(|referrer| {
        Some(Referrer {
            table: referrer.table.clone(),
            column: referrer.column.clone(),
            key: table.columns.iter().position(|it| it.name.eq_ignore_ascii_case(&referrer.key))?,
            seen: Arc::new(describe(table.clone(), &referrer.columns)),
        })
    });
    Table { referrers: referrers.collect(), ..table }
}
