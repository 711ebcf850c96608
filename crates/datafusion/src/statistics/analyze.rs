//! Statistics from every row, in one pass and bounded memory.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, BooleanArray, RecordBatch, UInt64Array, new_empty_array,
};
use datafusion::arrow::compute::{cast, concat, filter};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{Result, ScalarValue, TableReference};
use datafusion::execution::SessionStateBuilder;
use datafusion::functions_aggregate::approx_distinct::approx_distinct_udaf;
use datafusion::logical_expr::Accumulator;
use datafusion::physical_expr::aggregate::AggregateExprBuilder;
use datafusion::physical_expr::expressions::col;
use datafusion::prelude::{DataFrame, SessionContext};
use futures::{StreamExt, TryFutureExt, TryStreamExt};

use super::Collector;
use super::referrers::{self, Analyzed, AnalyzedColumn};
use super::sample::Values;
use super::summary::{Extremes, Summary, hashes};
use crate::catalog::StatsFile;
use crate::catalog::stats_file::{Count, TableStats};
use crate::task::join;

/// The most rows kept for common values and histograms. A table that fits is described exactly.
const KEPT_ROWS: usize = 1 << 18;

/// A step of [`analyze`], in rows.
#[derive(Clone, Copy, Debug)]
pub enum Progress {
    /// About this many more are to be read. Every table reports this before any is read.
    Expected(u64),
    /// This many more have been read.
    Read(u64),
}

/// Reads every row of the named tables, several tables at a time.
pub async fn analyze(
    context: &SessionContext,
    tables: &[String],
    progress: impl Fn(Progress) + Clone + Send + 'static,
) -> Result<StatsFile> {
    // Each table is read in order, so that the same data gives the same file.
    let at_once = context.state().config().target_partitions();
    let config = context
        .copied_config()
        .with_target_partitions(1)
        .with_create_default_catalog_and_schema(false);
    let state = SessionStateBuilder::new_from_existing(context.state()).with_config(config).build();
    let context = &SessionContext::new_with_state(state);

    let (collector, mut frames) = (Collector::new(), Vec::new());
    for name in tables {
        let frame = context.table(TableReference::bare(name.as_str())).await?;
        let found = collector.collect(&context.state(), frame.logical_plan()).await;
        progress(Progress::Expected(
            found.0.values().filter_map(|table| table.rows).sum::<f64>() as u64
        ));
        frames.push((name, frame));
    }
    let analyzed = futures::stream::iter(frames).map(|(name, frame)| {
        let task = SpawnedTask::spawn(read(name.clone(), frame, progress.clone()));
        join(task).map_err(move |error| error.context(format!("table {name:?}")))
    });
    let mut tables: Vec<Analyzed> = analyzed.buffer_unordered(at_once).try_collect().await?;
    tables.sort_by(|a, b| a.name.cmp(&b.name));

    let mut referrers = referrers::find(&tables)?;
    let mut stats = StatsFile::default();
    for Analyzed { name, rows, columns } in &tables {
        let columns = columns.iter().map(|it| (it.name.clone(), it.summary.to_file())).collect();
        let referrers = referrers.extract_if(.., |it| it.0 == name).map(|it| it.1).collect();
        stats.tables.insert(name.clone(), TableStats { rows: Count(*rows), columns, referrers });
    }
    Ok(stats)
}

async fn read(name: String, frame: DataFrame, progress: impl Fn(Progress)) -> Result<Analyzed> {
    let mut table = TableReader::new(frame.schema().as_arrow())?;
    let mut batches = frame.execute_stream().await?;
    while let Some(batch) = batches.try_next().await? {
        table.add(&batch)?;
        progress(Progress::Read(batch.num_rows() as u64));
    }
    let rows = table.rows as f64;
    let columns = table.columns.into_iter().map(|column| column.finish(rows));
    let mut table = Analyzed { name, rows, columns: columns.collect::<Result<_>>()? };
    table.trim();
    Ok(table)
}

/// What has been seen of a table so far.
struct TableReader {
    columns: Vec<ColumnReader>,
    rows: usize,
    /// The length of each batch of kept rows.
    kept: Vec<usize>,
    /// Each row has had this chance to be kept. It halves whenever too many are.
    chance: f64,
    random: fastrand::Rng,
}

struct ColumnReader {
    name: String,
    index: usize,
    nulls: usize,
    extremes: Extremes,
    /// A HyperLogLog sketch of the values' hashes.
    sketch: Box<dyn Accumulator>,
    kept_type: DataType,
    kept: Vec<ArrayRef>,
}

impl TableReader {
    fn new(schema: &Schema) -> Result<Self> {
        let fields =
            schema.fields().iter().enumerate().filter(|(_, field)| !field.data_type().is_nested());
        let columns =
            fields.map(|(index, field)| ColumnReader::new(index, field)).collect::<Result<_>>()?;
        Ok(TableReader {
            columns,
            rows: 0,
            kept: Vec::new(),
            chance: 1.0,
            random: fastrand::Rng::with_seed(0),
        })
    }

    fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rows += batch.num_rows();
        let keep = self.draw(batch.num_rows(), self.chance);
        self.kept.push(keep.true_count());
        self.columns
            .iter_mut()
            .try_for_each(|column| column.add(batch.column(column.index), &keep))?;
        if self.kept.iter().sum::<usize>() > KEPT_ROWS {
            self.chance /= 2.0;
            let keep = self.draw(self.kept.iter().sum(), 0.5);
            self.kept = vec![keep.true_count()];
            for column in &mut self.columns {
                column.kept = vec![filter(&column.all_kept()?, &keep)?];
            }
        }
        Ok(())
    }

    fn draw(&mut self, rows: usize, chance: f64) -> BooleanArray {
        (0..rows).map(|_| Some(self.random.f64() < chance)).collect()
    }
}

impl ColumnReader {
    fn new(index: usize, field: &Field) -> Result<Self> {
        let schema = Arc::new(Schema::new(vec![Field::new("hash", DataType::UInt64, true)]));
        let sketch = AggregateExprBuilder::new(approx_distinct_udaf(), vec![col("hash", &schema)?]);
        // A few rows of a view or a dictionary would keep all their batch's strings alive.
        let kept_type = match field.data_type() {
            DataType::Dictionary(_, values) => (**values).clone(),
            other => other.clone(),
        };
        let kept_type = match kept_type {
            DataType::Utf8 | DataType::Utf8View => DataType::LargeUtf8,
            DataType::Binary | DataType::BinaryView => DataType::LargeBinary,
            other => other,
        };
        Ok(ColumnReader {
            name: field.name().clone(),
            index,
            nulls: 0,
            extremes: Extremes::new(field.data_type())?,
            sketch: sketch.schema(schema).alias("distinct").build()?.create_accumulator()?,
            kept: vec![new_empty_array(&kept_type)],
            kept_type,
        })
    }

    fn add(&mut self, array: &ArrayRef, keep: &BooleanArray) -> Result<()> {
        self.nulls += array.logical_null_count();
        self.extremes.add(array)?;
        self.sketch.update_batch(&[Arc::new(UInt64Array::new(
            hashes(array)?.into(),
            array.logical_nulls(),
        ))])?;
        self.kept.push(cast(&filter(array, keep)?, &self.kept_type)?);
        Ok(())
    }

    fn all_kept(&self) -> Result<ArrayRef> {
        Ok(concat(&self.kept.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    }

    fn finish(mut self, rows: f64) -> Result<AnalyzedColumn> {
        let array = self.all_kept()?;
        let is_whole = array.len() as f64 == rows;
        let (min, max) = self.extremes.finish()?;
        let convert = |bound: Option<ScalarValue>| {
            bound.map(|bound| bound.cast_to(&self.kept_type)).transpose()
        };
        let null_fraction = Some(self.nulls as f64 / rows.max(1.0));
        let counted =
            Summary { null_fraction, min: convert(min)?, max: convert(max)?, ..Summary::default() };
        let values = Values { block_ends: vec![array.len()], array, rows };
        let mut summary = Summary::sampled(&values, counted)?;
        if let (false, ScalarValue::UInt64(Some(sketched))) = (is_whole, self.sketch.evaluate()?) {
            // Within the sketch's own error, the sample is the better guide: it counts a column of
            // few values exactly, and a key too.
            const SKETCH_ERROR: f64 = 0.025;
            let sketched = (sketched as f64).min(rows - self.nulls as f64);
            let agrees = |sampled: &f64| (sampled - sketched).abs() <= SKETCH_ERROR * sketched;
            summary.distinct = summary.distinct.filter(agrees).or(Some(sketched));
        }
        Ok(AnalyzedColumn { name: self.name, summary, kept: values.array })
    }
}
