//! Computes an aggregate once if a plan has it several times, as where a view is used twice.
//!
//! It waits until the plan is chosen. Filters have moved into each copy by then, so copies that
//! are still the same lose nothing by being one.

use std::ptr;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::logical_expr::logical_plan::{
    MaterializedCte, MaterializedCteId, MaterializedCtePlan, MaterializedCteScan,
};
use datafusion::logical_expr::{Expr, LogicalPlan};
use mocona::Plan;
use mocona::relational::{Aggregate, Op, Phase, Relational};
use rustc_hash::FxHashMap;

use super::{Exporter, part};
use crate::import::{Host, cannot_fail};
use crate::passes::any_node;

/// The aggregates that a plan repeats.
#[derive(Default)]
pub(super) struct Repeats {
    /// For each copy, by its address, the name that it shares with the others.
    ids: FxHashMap<usize, MaterializedCteId>,
    /// Those that have been exported. Each reads only earlier ones.
    bodies: Vec<(MaterializedCteScan, LogicalPlan)>,
}

fn address(plan: &Plan<Relational>) -> usize {
    ptr::from_ref(plan.op()).addr()
}

impl Repeats {
    pub fn of(plan: &Plan<Relational>, host: &Host) -> Result<Self> {
        let (mut repeats, mut pending) = (Repeats::default(), vec![plan]);
        // Copies cost the same, so few others are ever compared.
        let mut seen: FxHashMap<u64, Vec<_>> = FxHashMap::default();
        'plan: while let Some(next) = pending.pop() {
            match &next.op().op {
                Op::Opaque(it) if host.kept.get(it.id).is_some_and(|it| stands_apart(it.node)) => {
                    continue;
                }
                op if op.as_aggregate().is_some_and(|it| it.phase != Phase::Final) => {
                    let alike = seen.entry(next.op().cost.to_bits()).or_default();
                    for &first in alike.iter().take(MOST_COMPARED) {
                        if are_copies(first, next, host)? {
                            let id = *repeats
                                .ids
                                .entry(address(first))
                                .or_insert_with(MaterializedCteId::next);
                            repeats.ids.insert(address(next), id);
                            continue 'plan;
                        }
                    }
                    alike.push(next);
                }
                _ => {}
            }
            pending.extend(next.inputs().iter().rev());
        }
        Ok(repeats)
    }

    /// Puts the bodies around the `query` that reads them.
    pub fn around(self, query: LogicalPlan) -> Result<LogicalPlan> {
        self.bodies.into_iter().try_rfold(query, |query, (scan, body)| {
            let declared = MaterializedCte::try_new(scan.id, scan.name, body.into(), query.into())?;
            Ok(LogicalPlan::MaterializedCte(MaterializedCtePlan::Cte(declared)))
        })
    }
}

/// More aggregates of one cost would take quadratic time to tell apart.
const MOST_COMPARED: usize = 4;

/// A write has to be the root of its plan, and the step of a recursive query runs many times.
fn stands_apart(node: &LogicalPlan) -> bool {
    matches!(
        node,
        LogicalPlan::Dml(_)
            | LogicalPlan::Copy(_)
            | LogicalPlan::Ddl(_)
            | LogicalPlan::RecursiveQuery(_)
    )
}

fn are_copies(a: &Plan<Relational>, b: &Plan<Relational>, host: &Host) -> Result<bool> {
    // Plans compare their tables by name alone, and a data frame's tables all have the same one.
    let same_tables = a.walk().zip(b.walk()).all(|(a, b)| match (&a.op().op, &b.op().op) {
        (Op::Scan(a), Op::Scan(b)) => a.table.is_repeatable && Arc::ptr_eq(&a.table, &b.table),
        _ => true,
    });
    if !same_tables {
        return Ok(false);
    }
    let exported = part(a, host)?;
    Ok(exported == part(b, host)? && !any_node(&exported, must_be_repeated)?)
}

fn must_be_repeated(node: &LogicalPlan) -> bool {
    match node {
        LogicalPlan::Subquery(_) | LogicalPlan::Extension(_) | LogicalPlan::MaterializedCte(_) => {
            true
        }
        // One that no copy reads would no longer be left out.
        LogicalPlan::Aggregate(it)
            if !it.aggr_expr.iter().all(|call| cannot_fail(call, it.input.schema())) =>
        {
            true
        }
        _ => node.expressions().iter().any(Expr::is_volatile),
    }
}

impl Exporter<'_> {
    /// Exports `aggregate`, the root of `plan`, or reads the result of a copy of it.
    pub(super) fn aggregate_once(
        &mut self,
        plan: &Plan<Relational>,
        aggregate: &Aggregate,
    ) -> Result<LogicalPlan> {
        let id = self.repeats.ids.get(&address(plan)).copied();
        let scan = match self.repeats.bodies.iter().find(|(scan, _)| Some(scan.id) == id) {
            Some((scan, _)) => scan.clone(),
            None => {
                let input = self.plan(&plan.inputs()[0])?;
                let body = self.aggregate(aggregate, input)?;
                let Some(id) = id else { return Ok(body) };
                let name = format!("repeated_{}", self.repeats.bodies.len() + 1);
                let scan = MaterializedCteScan::new(id, name, Arc::clone(body.schema()));
                self.repeats.bodies.push((scan.clone(), body));
                scan
            }
        };
        let scan = LogicalPlan::MaterializedCte(MaterializedCtePlan::Scan(scan));
        self.rename(scan, aggregate.outputs().map(|output| (output.id, &output.name)))
    }
}
