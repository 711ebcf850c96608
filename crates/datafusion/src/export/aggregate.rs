//! mocona's aggregates as DataFusion's.

use std::collections::HashSet;

use datafusion::common::{Result, internal_datafusion_err};
use datafusion::logical_expr::{self as df, Expr, ExprSchemable, LogicalPlan, lit, when};
use mocona::Plan;
use mocona::relational::{Aggregate, Distribution, Output, Phase, Relational, Scalar};

use super::names::call;
use super::{Exporter, columns, project};
use crate::import::combiner;

impl Exporter<'_> {
    pub(super) fn aggregate(
        &mut self,
        aggregate: &Aggregate,
        input: LogicalPlan,
    ) -> Result<LogicalPlan> {
        let groups = self.outputs(&aggregate.groups)?;
        // DataFusion rewrites only aggregates without an alias, so a projection names them.
        let mut names: HashSet<_> = groups.iter().map(|group| group.qualified_name().1).collect();
        let mut calls = Vec::new();
        for output in &aggregate.aggregates {
            let mut value = match combined(output) {
                Some(written) => combiner(self.host.functions[written])
                    .ok_or_else(|| internal_datafusion_err!("cannot combine {}", output.name))?
                    .call(vec![self.names.get(output.id)?]),
                None => self.expr(&output.value)?,
            };
            if !names.insert(value.qualified_name().1) {
                value = call(value, &self.names.fresh(&output.name));
            }
            calls.push(value);
        }
        let below = input.schema().clone();
        let node = LogicalPlan::Aggregate(df::Aggregate::try_new(input.into(), groups, calls)?);

        let mut outputs = Vec::new();
        for (output, mut value) in aggregate.outputs().zip(columns(&node)) {
            // A sum of sums is wider than a sum, and a sum of counts may be NULL by its type.
            if combined(output).is_some() {
                let part: Expr = self.names.get(output.id)?;
                value = value.cast_to(&part.get_type(&below)?, node.schema())?;
                if !part.nullable(&below)? {
                    value = when(value.clone().is_not_null(), value).otherwise(lit(0i64))?;
                }
            }
            outputs.push(self.names.define(output.id, &output.name, value));
        }
        project(node, outputs)
    }

    /// Records where `aggregate`, the root of `plan`, is to run, once its groups have names.
    pub(super) fn note_place(
        &mut self,
        plan: &Plan<Relational>,
        aggregate: &Aggregate,
    ) -> Result<()> {
        if aggregate.phase == Phase::Partial {
            return Ok(());
        }
        let name = |group: &Output| Ok(self.names.get(group.id)?.qualified_name().1);
        let names = aggregate.groups.iter().map(name).collect::<Result<_>>()?;
        let is_gathered = plan.op().provided.distribution == Distribution::Single;
        *self.choices.methods.gathered.entry(names).or_insert(true) &= is_gathered;
        Ok(())
    }
}

/// If an aggregate combines the results of an earlier one, the number of that one's function.
fn combined(output: &Output) -> Option<usize> {
    match &output.value {
        Scalar::Call(function, arguments) if **arguments == [output.id.into()] => Some(function.id),
        _ => None,
    }
}
