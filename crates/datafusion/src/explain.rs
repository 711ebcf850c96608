//! mocona's row in the result of `EXPLAIN`.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use mocona::relational::{self, Op, Relational, Scalar};
use mocona::{Optimized, Stop};

use crate::import::SUBQUERIES;
use futures::{StreamExt, TryStreamExt, stream};

/// The plan with its estimates, and then what limited the choice of it.
pub(crate) fn text(optimized: &Optimized<Relational>) -> String {
    let mut notes: Vec<String> = optimized
        .plan
        .walk()
        .filter_map(|node| why_left_alone(&node.op().op, node.inputs().len()))
        .collect();
    notes.sort();
    notes.dedup();
    notes.extend(
        why_inexact(optimized).map(|reason| format!("A cheaper plan may exist: {reason}.")),
    );
    relational::explain(&optimized.plan) + &notes.join("\n")
}

fn why_left_alone(op: &Op, inputs: usize) -> Option<String> {
    let volatile = match op {
        Op::Opaque(opaque) if inputs > 0 && opaque.name != SUBQUERIES => {
            return Some(format!("Left in place: {}, which no join can cross.", opaque.name));
        }
        Op::Filter(predicate) => predicate.is_volatile(),
        Op::Project(outputs) => outputs.iter().any(|output| output.value.is_volatile()),
        _ => op.as_join()?.residual.iter().any(Scalar::is_volatile),
    };
    volatile.then(|| "Left in place: a volatile expression, which must see the same rows.".into())
}

fn why_inexact(optimized: &Optimized<Relational>) -> Option<&'static str> {
    match optimized.stop {
        Stop::Finished if optimized.exact => None,
        Stop::Finished => Some("the budget or the settings narrowed the search"),
        Stop::Deadline => Some("the search reached its deadline"),
        Stop::MemoryCap => Some("the search reached its memory cap"),
        Stop::Cancelled => Some("the search was cancelled"),
    }
}

/// Puts a row with `text` before the rows of an `EXPLAIN` or an `EXPLAIN ANALYZE`.
///
/// DataFusion's own list of plans has no room for a label of ours.
pub(crate) fn prepend(text: &str, rest: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let cell = |text| Arc::new(StringArray::from(vec![text])) as ArrayRef;
    let first = RecordBatch::try_new(rest.schema(), vec![cell("mocona_plan"), cell(text)])?;
    let schema = rest.schema();
    let rows = Arc::new(Rows { first, rest });
    Ok(Arc::new(StreamingTableExec::try_new(schema, vec![rows], None, [], false, None)?))
}

#[derive(Debug)]
struct Rows {
    first: RecordBatch,
    rest: Arc<dyn ExecutionPlan>,
}

impl PartitionStream for Rows {
    fn schema(&self) -> &SchemaRef {
        self.first.schema_ref()
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let rest = stream::iter([execute_stream(Arc::clone(&self.rest), context)]).try_flatten();
        let rows = stream::iter([Ok(self.first.clone())]).chain(rest);
        Box::pin(RecordBatchStreamAdapter::new(self.first.schema(), rows))
    }
}
