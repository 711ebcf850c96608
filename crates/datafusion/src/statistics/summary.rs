//! From the values of a sample to the statistics of a column.

use std::cmp::{Ordering, Reverse};

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::hash_utils::{QualityRandomState, create_hashes};
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, HashMap, Result, ScalarValue};
use datafusion::functions_aggregate::min_max::{MaxAccumulator, MinAccumulator};
use datafusion::logical_expr::Accumulator;
use mocona::relational::{Column, Value};

use super::sample::Values;
use super::value;
use crate::catalog::stats_file::{ColumnStats, Count, Fraction, from_json, to_json};

const COMMON_VALUES: usize = 100;
const BUCKETS: usize = 100;
/// The values that are sorted to find the buckets' bounds.
const BUCKET_SAMPLE: usize = 20 * BUCKETS;
/// Longer strings are not kept. They are rarely compared with, and would swell `stats.json`.
const LONGEST_TEXT: usize = 256;

/// A column's statistics, in DataFusion's values.
#[derive(Clone, Debug, Default)]
pub(super) struct Summary {
    pub distinct: Option<f64>,
    pub null_fraction: Option<f64>,
    pub min: Option<ScalarValue>,
    pub max: Option<ScalarValue>,
    pub common: Vec<(ScalarValue, f64)>,
    pub histogram: Vec<ScalarValue>,
}

/// How one value occurs in a sample.
struct Tally {
    first_row: u32,
    count: u32,
    /// A bit for each block that has the value.
    blocks: u32,
}

impl Summary {
    /// What a footer or a provider says.
    pub fn stated(stated: &ColumnStatistics, rows: Option<f64>) -> Summary {
        let count = |count: &Precision<usize>| count.get_value().map(|&count| count as f64);
        let bound =
            |bound: &Precision<ScalarValue>| bound.get_value().filter(|v| !v.is_null()).cloned();
        Summary {
            distinct: count(&stated.distinct_count),
            null_fraction: count(&stated.null_count)
                .zip(rows)
                .map(|(nulls, rows)| nulls / rows.max(1.0)),
            min: bound(&stated.min_value),
            max: bound(&stated.max_value),
            ..Summary::default()
        }
    }

    /// What a sample shows. The bounds and the share of NULLs in `stated` cover every row, so they
    /// stand. Its distinct count does not: a footer's is that of one row group.
    pub fn sampled(values: &Values, stated: Summary) -> Result<Summary> {
        let Values { array, block_ends, rows } = values;
        let hashes = hashes(array)?;
        let nulls = array.logical_nulls();
        let is_filled = |row: &usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row));
        let mut tallies: HashMap<u64, Tally> = HashMap::default();
        for row in (0..array.len()).filter(is_filled) {
            let tally = tallies.entry(hashes[row]).or_insert(Tally {
                first_row: row as u32,
                count: 0,
                blocks: 0,
            });
            tally.count += 1;
            tally.blocks |= 1 << block_ends.partition_point(|&end| end <= row);
        }

        let sampled = array.len().max(1) as f64;
        let null_fraction =
            stated.null_fraction.unwrap_or(array.logical_null_count() as f64 / sampled);
        let mut extremes = Extremes::new(array.data_type())?;
        if stated.min.is_none() || stated.max.is_none() {
            extremes.add(array)?;
        }
        let (min, max) = extremes.finish()?;
        let (min, max) = (stated.min.or(min), stated.max.or(max));
        let most = (rows * (1.0 - null_fraction)).min(whole_numbers_between(
            array.data_type(),
            &min,
            &max,
        ));
        let distinct = distinct(&tallies, block_ends.len(), sampled / rows.max(sampled));
        let distinct = Some(distinct.min(most).max(tallies.len() as f64).round());
        let mut summary = Summary {
            distinct,
            null_fraction: Some(null_fraction),
            min,
            max,
            ..Summary::default()
        };

        let common = common(&tallies, values);
        for tally in &common {
            let value = ScalarValue::try_from_array(array, tally.first_row as usize)?;
            summary.common.push((value, f64::from(tally.count) / sampled));
        }
        let common: datafusion::common::HashSet<u64> =
            common.iter().map(|t| hashes[t.first_row as usize]).collect();
        let rest: Vec<usize> = (0..array.len())
            .filter(|row| is_filled(row) && !common.contains(&hashes[*row]))
            .collect();
        summary.histogram = summary.bounds(values, &rest)?;
        Ok(summary)
    }

    /// The bounds of buckets with equally many of `rows`. There are none if the blocks lie apart,
    /// as those of a sorted column do: the gaps between them would seem to be empty.
    fn bounds(&self, values: &Values, rows: &[usize]) -> Result<Vec<ScalarValue>> {
        let mut picked = Vec::new();
        for &row in rows.iter().step_by(rows.len().div_ceil(BUCKET_SAMPLE).max(1)) {
            let value = ScalarValue::try_from_array(&values.array, row)?;
            picked.push((value, values.block_ends.partition_point(|&end| end <= row)));
        }
        picked.retain(|(value, _)| value.partial_cmp(value).is_some());
        picked.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(Ordering::Equal));
        let is_mixed = |half: &[(ScalarValue, usize)]| {
            let share = |block| half.iter().filter(|(_, own)| *own == block).count();
            (0..values.block_ends.len())
                .all(|block| 2 * values.block_ends.len() * share(block) >= half.len())
        };
        let (lower, upper) = picked.split_at(picked.len() / 2);
        if picked.len() < 2 || !is_mixed(lower) || !is_mixed(upper) {
            return Ok(Vec::new());
        }
        let buckets = BUCKETS.min(picked.len() - 1);
        let mut bounds: Vec<_> =
            (0..=buckets).map(|i| picked[i * (picked.len() - 1) / buckets].0.clone()).collect();
        // The extremes are seldom among the values picked, but they belong in the outer buckets.
        for (index, extreme) in [(0, &self.min), (buckets, &self.max)] {
            if let Some(extreme) =
                extreme.as_ref().filter(|e| self.common.iter().all(|(v, _)| v != *e))
            {
                bounds[index] = extreme.clone();
            }
        }
        Ok(bounds)
    }

    pub fn from_file(stats: &ColumnStats, data_type: &DataType) -> Summary {
        let read = |json| from_json(json, data_type);
        Summary {
            distinct: stats.distinct.map(|count| count.0),
            null_fraction: stats.null_fraction.map(|fraction| fraction.0),
            min: stats.min.as_ref().and_then(read),
            max: stats.max.as_ref().and_then(read),
            common: stats
                .common
                .iter()
                .filter_map(|(json, share)| Some((read(json)?, share.0)))
                .collect(),
            histogram: stats.histogram.iter().filter_map(read).collect(),
        }
    }

    pub fn to_file(&self) -> ColumnStats {
        let write = |scalar: &ScalarValue| match value(scalar)? {
            Value::Text(text) if text.len() > LONGEST_TEXT => None,
            _ => to_json(scalar),
        };
        let rounded = |share: f64| Fraction(format!("{share:.5e}").parse().unwrap_or(share));
        ColumnStats {
            distinct: self.distinct.map(Count),
            null_fraction: self.null_fraction.map(rounded),
            min: self.min.as_ref().and_then(write),
            max: self.max.as_ref().and_then(write),
            common: self
                .common
                .iter()
                .filter_map(|(v, share)| Some((write(v)?, rounded(*share))))
                .collect(),
            histogram: self.histogram.iter().map(write).collect::<Option<_>>().unwrap_or_default(),
        }
    }

    /// The optimizer's column, as yet without a name.
    pub fn column(&self) -> Column {
        Column {
            distinct: self.distinct,
            null_fraction: self.null_fraction,
            min: self.min.as_ref().and_then(value),
            max: self.max.as_ref().and_then(value),
            common: self.common.iter().filter_map(|(v, share)| Some((value(v)?, *share))).collect(),
            histogram: self.histogram.iter().filter_map(value).collect(),
            ..Column::default()
        }
    }
}

pub(super) fn hashes(array: &ArrayRef) -> Result<Vec<u64>> {
    let mut hashes = vec![0; array.len()];
    create_hashes([array], &QualityRandomState::default(), &mut hashes)?;
    Ok(hashes)
}

/// Estimates a table's distinct values from a sample of `share` of its rows, by the first-order
/// jackknife: the more values were seen only once, the more were never seen.
///
/// Rows of a block are not independent. The lines of an order lie together, and would make its
/// key look common. So a value counts once for each block that has it.
fn distinct(tallies: &HashMap<u64, Tally>, blocks: usize, share: f64) -> f64 {
    let sightings =
        |tally: &Tally| if blocks > 1 { tally.blocks.count_ones() } else { tally.count };
    let seen = tallies.values().map(|tally| f64::from(sightings(tally))).sum::<f64>().max(1.0);
    let once = tallies.values().filter(|tally| sightings(tally) == 1).count() as f64;
    tallies.len() as f64 / (1.0 - (1.0 - share) * once / seen)
}

/// The most frequent values, among those whose frequency in the sample says something of the table.
fn common<'a>(tallies: &'a HashMap<u64, Tally>, values: &Values) -> Vec<&'a Tally> {
    let mean =
        tallies.values().map(|tally| f64::from(tally.count)).sum::<f64>() / tallies.len() as f64;
    let is_whole = values.array.len() as f64 >= values.rows;
    let in_every_block =
        |tally: &Tally| tally.blocks.count_ones() as usize == values.block_ends.len();
    let lists_all =
        tallies.len() <= COMMON_VALUES && (is_whole || tallies.values().all(in_every_block));
    // Among many equally frequent values, some come four standard deviations above the mean by chance.
    let threshold = if is_whole { 1.25 * mean } else { mean + 4.0 * mean.sqrt() };
    let stands_out = |tally: &&Tally| f64::from(tally.count) > threshold && in_every_block(tally);
    let mut common: Vec<&Tally> =
        tallies.values().filter(|tally| lists_all || stands_out(tally)).collect();
    common.sort_unstable_by_key(|tally| (Reverse(tally.count), tally.first_row));
    common.truncate(COMMON_VALUES);
    common
}

fn whole_numbers_between(
    data_type: &DataType,
    min: &Option<ScalarValue>,
    max: &Option<ScalarValue>,
) -> f64 {
    let number = |bound: &Option<ScalarValue>| value(bound.as_ref()?)?.number();
    match number(min).zip(number(max)) {
        Some((min, max)) if data_type.is_integer() || *data_type == DataType::Date32 => {
            max - min + 1.0
        }
        _ => f64::INFINITY,
    }
}

/// The least and the greatest value so far, for the types that have an order.
pub(super) struct Extremes(Option<(MinAccumulator, MaxAccumulator)>);

impl Extremes {
    pub fn new(data_type: &DataType) -> Result<Self> {
        let is_ordered =
            data_type.is_primitive() || data_type.is_string() || *data_type == DataType::Boolean;
        let pair = || -> Result<_> {
            Ok((MinAccumulator::try_new(data_type)?, MaxAccumulator::try_new(data_type)?))
        };
        Ok(Extremes(is_ordered.then(pair).transpose()?))
    }

    pub fn add(&mut self, array: &ArrayRef) -> Result<()> {
        let Some((min, max)) = &mut self.0 else { return Ok(()) };
        min.update_batch(std::slice::from_ref(array))?;
        max.update_batch(std::slice::from_ref(array))
    }

    pub fn finish(self) -> Result<(Option<ScalarValue>, Option<ScalarValue>)> {
        let Some((mut min, mut max)) = self.0 else { return Ok((None, None)) };
        let filled = |bound: ScalarValue| (!bound.is_null()).then_some(bound);
        Ok((filled(min.evaluate()?), filled(max.evaluate()?)))
    }
}
