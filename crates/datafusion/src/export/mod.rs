//! From mocona's physical plan back to a logical plan of DataFusion's.
//!
//! Going back to a logical plan lets DataFusion push filters into scans and prune columns, and
//! lets the session's own planner handle its extension nodes. What a logical plan cannot say
//! travels beside it, as [`Choices`].

mod aggregate;
mod join;
mod names;
mod repeats;
mod scalar;

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, Result, internal_datafusion_err, internal_err};
use datafusion::logical_expr::{self as df, Expr, LogicalPlan, LogicalPlanBuilder};
use mocona::Plan;
use mocona::relational::{ColumnId, Op, Opaque, Output, Phase, Relational, Scan};

use self::names::{Names, call};
use self::repeats::Repeats;
use crate::import::{Host, Kept, scan_columns};
use crate::physical::Choices;

/// Converts the plan that mocona made of `query` and its scalar `subqueries`. Stages that run
/// on other processes cannot share what it repeats.
pub(crate) fn export(
    plan: &Plan<Relational>,
    host: &Host,
    query: &LogicalPlan,
    subqueries: &[Arc<LogicalPlan>],
    is_remote: bool,
) -> Result<(LogicalPlan, Choices)> {
    let (schema, result) = (query.schema(), &host.results[0]);
    let wanted = schema.fields().iter().map(|field| field.name());
    let names = Names::new(wanted.zip(result.iter().copied()));
    let repeats = if is_remote { Repeats::default() } else { Repeats::of(plan, host)? };
    let mut exporter = Exporter { host, names, repeats, choices: Choices::default() };
    let parts = if subqueries.is_empty() { std::slice::from_ref(plan) } else { plan.inputs() };

    let body = exporter.plan(&parts[0])?;
    let mut seen = HashSet::new();
    let repeats_a_name = !schema.fields().iter().all(|field| seen.insert(field.name()));
    let mut exported = if repeats_a_name {
        let mut outputs = Vec::new();
        for (&id, field) in result.iter().zip(schema.fields()) {
            let name = exporter.names.fresh(field.name());
            outputs.push(call(exporter.names.get(id)?, &name));
            exporter.choices.names.insert(name.name, field.name().clone());
        }
        project(body, outputs)?
    } else {
        exporter.restore(body, result, schema)?
    };

    if !subqueries.is_empty() {
        let mut chosen = Vec::new();
        for ((part, result), written) in parts.iter().zip(&host.results).skip(1).zip(subqueries) {
            let body = exporter.plan(part)?;
            chosen.push((&**written, exporter.restore(body, result, written.schema())?));
        }
        exported = replace_subqueries(exported, &chosen)?;
    }
    Ok((exporter.repeats.around(exported)?, exporter.choices))
}

/// Converts one subtree of such a plan, with columns of any names.
pub(crate) fn part(plan: &Plan<Relational>, host: &Host) -> Result<LogicalPlan> {
    let (names, repeats) = (Names::new(std::iter::empty()), Repeats::default());
    Exporter { host, names, repeats, choices: Choices::default() }.plan(plan)
}

/// Swaps each written subquery for its chosen plan, at every depth.
#[recursive::recursive]
fn replace_subqueries(
    plan: LogicalPlan,
    chosen: &[(&LogicalPlan, LogicalPlan)],
) -> Result<LogicalPlan> {
    let replace = |node| {
        let LogicalPlan::Subquery(mut subquery) = node else { return Ok(Transformed::no(node)) };
        if let Some((_, plan)) = chosen.iter().find(|(written, _)| **written == *subquery.subquery)
        {
            subquery.subquery = Arc::new(replace_subqueries(plan.clone(), chosen)?);
        }
        Ok(Transformed::yes(LogicalPlan::Subquery(subquery)))
    };
    plan.transform_up(|node| node.map_subqueries(replace)).data()
}

struct Exporter<'a> {
    host: &'a Host<'a>,
    names: Names,
    repeats: Repeats,
    choices: Choices,
}

impl Exporter<'_> {
    #[recursive::recursive]
    fn plan(&mut self, plan: &Plan<Relational>) -> Result<LogicalPlan> {
        let op = &plan.op().op;
        let input = match (op, plan.inputs()) {
            (Op::Scan(scan), _) => return self.scan(scan),
            (Op::Opaque(opaque), inputs) => return self.opaque(opaque, inputs),
            (_, [_, _]) if let Some(join) = op.as_join() => return self.join(plan, join),
            // DataFusion makes two phases of one aggregate wherever rows have to move for it.
            (_, [input]) if let Some(aggregate) = op.as_aggregate() => {
                let exported = match aggregate.phase {
                    Phase::Whole | Phase::Partial => self.aggregate_once(plan, aggregate)?,
                    Phase::Final => self.plan(input)?,
                };
                self.note_place(plan, aggregate)?;
                return Ok(exported);
            }
            (_, [input]) => self.plan(input)?,
            _ => return internal_err!("cannot export {op:?}"),
        };
        match op {
            Op::Filter(predicate) => {
                df::Filter::try_new(self.expr(predicate)?, input.into()).map(LogicalPlan::Filter)
            }
            Op::Project(outputs) => {
                let needed = |it: &&Output| !it.is_kept() || self.host.read.contains(it.id);
                let outputs: Vec<_> = outputs.iter().filter(needed).collect();
                project(input, self.outputs(outputs)?)
            }
            Op::OrderBy(order) => {
                let mut expr = Vec::new();
                for key in order {
                    expr.push(self.names.get(key.column)?.sort(!key.descending, key.nulls_first));
                }
                Ok(LogicalPlan::Sort(df::Sort { expr, input: input.into(), fetch: None }))
            }
            // DataFusion adds these itself, where the operators above them need it.
            Op::Sort(_) | Op::TopN(..) | Op::Shuffle(_) | Op::Broadcast | Op::Gather(_) => {
                Ok(input)
            }
            Op::Limit { skip, fetch } => LogicalPlanBuilder::new(input)
                .limit(*skip as usize, fetch.map(|fetch| fetch as usize))?
                .build(),
            _ => internal_err!("cannot export {op:?}"),
        }
    }

    fn scan(&mut self, scan: &Scan) -> Result<LogicalPlan> {
        let host = self.host.scans[scan.id];
        let all = scan_columns(scan, host).into_iter().zip(host.projected_schema.iter());
        let read = all.filter(|(id, _)| self.host.read.contains(*id));
        let outputs = read.map(|(id, field)| self.names.define(id, field.1.name(), field.into()));
        project(LogicalPlan::TableScan(host.clone()), outputs.collect())
    }

    fn outputs<'o>(&mut self, outputs: impl IntoIterator<Item = &'o Output>) -> Result<Vec<Expr>> {
        let define = |output: &Output| {
            let value = self.expr(&output.value)?;
            Ok(self.names.define(output.id, &output.name, value))
        };
        outputs.into_iter().map(define).collect()
    }

    /// A kept node gets inputs with the names that it was written for.
    fn opaque(&mut self, opaque: &Opaque, inputs: &[Plan<Relational>]) -> Result<LogicalPlan> {
        let Kept { node, inputs: columns } = &self.host.kept[opaque.id];
        let mut restored = Vec::new();
        for ((input, columns), written) in inputs.iter().zip(columns).zip(node.inputs()) {
            let input = self.plan(input)?;
            // A union's columns go by position, so its inputs can have the names that it has.
            let named = if let LogicalPlan::Union(_) = node { node } else { written };
            restored.push(self.restore(input, columns, named.schema())?);
        }
        let mut restored = restored.into_iter();
        let node = (*node).clone().map_children(|_| {
            let missing = || internal_datafusion_err!("{} lost an input", opaque.name);
            restored.next().map(Transformed::yes).ok_or_else(missing)
        })?;
        self.rename(node.data, opaque.columns.iter().map(|column| (column.id, &column.name)))
    }

    /// Gives the outputs of `node` the names of these columns.
    fn rename<'n>(
        &mut self,
        node: LogicalPlan,
        ids: impl Iterator<Item = (ColumnId, &'n String)>,
    ) -> Result<LogicalPlan> {
        let mut seen = HashSet::new();
        let distinct = ids.zip(columns(&node)).filter(|((id, _), _)| seen.insert(*id));
        let outputs = distinct.map(|((id, name), value)| self.names.define(id, name, value));
        let outputs = outputs.collect();
        project(node, outputs)
    }

    /// Puts out `ids` under the names of `schema`.
    fn restore(
        &self,
        plan: LogicalPlan,
        ids: &[ColumnId],
        schema: &DFSchema,
    ) -> Result<LogicalPlan> {
        let outputs = ids.iter().zip(schema.columns());
        let outputs = outputs.map(|(&id, name)| Ok(call(self.names.get(id)?, &name)));
        project(plan, outputs.collect::<Result<_>>()?)
    }
}

fn columns(plan: &LogicalPlan) -> impl Iterator<Item = Expr> {
    plan.schema().iter().map(Expr::from)
}

/// A projection, unless it would change nothing.
fn project(input: LogicalPlan, outputs: Vec<Expr>) -> Result<LogicalPlan> {
    if outputs.len() == input.schema().fields().len()
        && columns(&input).zip(&outputs).all(|(a, b)| a == *b)
    {
        return Ok(input);
    }
    df::Projection::try_new(outputs, input.into()).map(LogicalPlan::Projection)
}
