//! mocona's physical joins as DataFusion's logical ones.

use std::sync::Arc;

use datafusion::common::{Column, JoinConstraint, JoinType, NullEquality, Result};
use datafusion::logical_expr::utils::{can_hash, conjunction};
use datafusion::logical_expr::{self as df, Expr, ExprSchemable, LogicalPlan};
use datafusion::physical_plan::joins::PartitionMode;
use mocona::Plan;
use mocona::relational::{Distribution, Join, JoinKind, Op, Relational, Side};

use super::names::{MARK, call};
use super::{Exporter, columns, project};
use crate::physical::Method;

impl Exporter<'_> {
    pub(super) fn join(&mut self, plan: &Plan<Relational>, join: &Join) -> Result<LogicalPlan> {
        let (left, mut right) = (self.plan(&plan.inputs()[0])?, self.plan(&plan.inputs()[1])?);
        if let JoinKind::Mark(_) = join.kind {
            // The mark takes its qualifier from these columns, and pruning them would change it.
            let outputs = self.names.unqualify(right.schema());
            right = project(right, outputs)?;
        }
        let mut inputs = [left, right];

        // All keys of one join treat NULL alike, so NULL-safe ones give way to plain ones.
        let null_safe = join.keys.iter().all(|key| key.null_safe);
        let (mut keys, mut filters) = ([Vec::new(), Vec::new()], Vec::new());
        for key in &join.keys {
            let left = self.expr(&key.left)?;
            if key.null_safe == null_safe && can_hash(&left.get_type(inputs[0].schema())?) {
                keys[0].push(left);
                keys[1].push(self.expr(&key.right)?);
            } else {
                filters.push(self.expr(&key.to_scalar())?);
            }
        }
        for residual in &join.residual {
            filters.push(self.expr(residual)?);
        }

        // DataFusion builds on the left.
        let mut join_type = join_type(join.kind);
        let op = &plan.op().op;
        let is_swapped =
            matches!(op, Op::HashJoin(_, Side::Right) | Op::NestedLoopJoin(_, Side::Right));
        if is_swapped {
            join_type = join_type.swap();
            inputs.reverse();
            keys.reverse();
        }
        let ([left, right], [left_keys, right_keys]) = (inputs, keys);
        let (left, left_keys) = self.key_columns(left, left_keys)?;
        let (right, right_keys) = self.key_columns(right, right_keys)?;
        let mut null_equality = NullEquality::NullEqualsNothing;
        if let (Some(left), Some(right)) = (left_keys.first(), right_keys.first()) {
            let method = match op {
                Op::MergeJoin(_) => Method::Merge,
                _ => hashing(plan.inputs(), is_swapped),
            };
            self.choices
                .methods
                .joins
                .insert(([left.name.clone(), right.name.clone()], join_type), method);
            if null_safe {
                null_equality = NullEquality::NullEqualsNull;
            }
        }
        let on = left_keys.into_iter().zip(right_keys).map(|(a, b)| (a.into(), b.into()));
        let joined = LogicalPlan::Join(df::Join::try_new(
            Arc::new(left),
            Arc::new(right),
            on.collect(),
            conjunction(filters),
            join_type,
            JoinConstraint::On,
            null_equality,
            join.kind == JoinKind::NullAwareAnti,
        )?);

        let JoinKind::Mark(mark) = join.kind else { return Ok(joined) };
        let mut outputs: Vec<Expr> = columns(&joined).collect();
        let value = outputs.pop().map(|value| self.names.define(mark, MARK, value));
        project(joined, outputs.into_iter().chain(value).collect())
    }

    /// Computes the keys that are not columns yet, since a join is recognized by its keys' names.
    fn key_columns(
        &mut self,
        input: LogicalPlan,
        keys: Vec<Expr>,
    ) -> Result<(LogicalPlan, Vec<Column>)> {
        let mut computed = Vec::new();
        let column = |key| match key {
            Expr::Column(column) => column,
            _ => {
                let column = self.names.fresh("key");
                computed.push(call(key, &column));
                column
            }
        };
        let keys = keys.into_iter().map(column).collect();
        if computed.is_empty() {
            return Ok((input, keys));
        }
        let outputs = columns(&input).chain(computed).collect();
        Ok((project(input, outputs)?, keys))
    }
}

fn hashing(inputs: &[Plan<Relational>], is_swapped: bool) -> Method {
    let (build, probe) =
        (inputs[usize::from(is_swapped)].op(), inputs[usize::from(!is_swapped)].op());
    let mode = match build.provided.distribution {
        Distribution::Hashed(_) => PartitionMode::Partitioned,
        Distribution::Replicated | Distribution::Single => PartitionMode::CollectLeft,
        // A plan for one worker says nothing of partitions.
        Distribution::Any => PartitionMode::Auto,
    };
    Method::Hash { mode, probe: probe.estimate.rows }
}

fn join_type(kind: JoinKind) -> JoinType {
    match kind {
        JoinKind::Inner => JoinType::Inner,
        JoinKind::Left => JoinType::Left,
        JoinKind::Right => JoinType::Right,
        JoinKind::Full => JoinType::Full,
        JoinKind::Semi => JoinType::LeftSemi,
        JoinKind::Anti | JoinKind::NullAwareAnti => JoinType::LeftAnti,
        JoinKind::Mark(_) => JoinType::LeftMark,
    }
}
