//! The rows that each operator of a plan really has.

use datafusion::common::Result;
use datafusion::execution::SessionState;
use datafusion::prelude::DataFrame;
use mocona::Plan;
use mocona::relational::{Op, Phase, Relational};

use crate::import::SUBQUERIES;
use crate::{Prepared, export};

impl Prepared {
    /// Optimizes the statement, and counts the rows of each operator by running its part of the
    /// plan alone. Those are the rows that its estimate is of, whereas a run of the whole plan
    /// lets limits and dynamic filters cut them short.
    ///
    /// The counts are in the order of [`mocona::Tree::walk`]. A part that cannot run alone, such as
    /// the step of a recursive query, has none, and nor has one whose rows depend on how they are
    /// spread over workers. If the whole cannot run, that is an error.
    pub async fn count_rows(
        &self,
        state: &SessionState,
    ) -> Result<(Plan<Relational>, Vec<Option<u64>>)> {
        let (optimized, host) = self.search()?;
        let mut counts = Vec::new();
        for mut part in optimized.plan.walk() {
            if matches!(&part.op().op, Op::Opaque(it) if it.name == SUBQUERIES) {
                part = &part.inputs()[0];
            }
            if depends_on_workers(part) {
                counts.push(None);
                continue;
            }
            let count =
                async { DataFrame::new(state.clone(), export::part(part, &host)?).count().await };
            match count.await {
                Err(error) if counts.is_empty() => return Err(error),
                count => counts.push(count.ok().map(|rows| rows as u64)),
            }
        }
        Ok((optimized.plan, counts))
    }
}

fn depends_on_workers(part: &Plan<Relational>) -> bool {
    match &part.op().op {
        Op::TopN(..) => true,
        Op::Sort(_) | Op::OrderBy(_) | Op::Shuffle(_) | Op::Gather(_) => {
            depends_on_workers(&part.inputs()[0])
        }
        op => op.as_aggregate().is_some_and(|aggregate| aggregate.phase == Phase::Partial),
    }
}
