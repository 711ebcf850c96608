//! DataFusion's aggregates as mocona's, and which of them may move below a join.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::functions_aggregate::count::Count;
use datafusion::functions_aggregate::min_max::{Max, Min};
use datafusion::functions_aggregate::sum::{Sum, sum_udaf};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{
    self as df, AggregateUDF, BinaryExpr, Expr, ExprSchemable, Operator,
};
use mocona::Tree;
use mocona::relational::{Aggregate, Function, Op, Scalar, Total};

use super::scope::Scope;
use super::{COMPARISONS, Importer, Outputs, Relation, unalias};

/// A larger argument is not looked into, since finding the type of each node takes cubic time.
const MOST_NODES: usize = 64;

impl<'a> Importer<'a> {
    pub(super) fn aggregate(&mut self, aggregate: &'a df::Aggregate) -> Result<Relation<'a>> {
        let input = self.relation(&aggregate.input)?;
        let (keys, results) = aggregate.schema.fields().split_at(aggregate.group_expr.len());
        let mut groups = Outputs::default();
        for (expr, field) in aggregate.group_expr.iter().zip(keys) {
            let value = self.scalar(expr, &input.scope)?;
            groups.push(self.output(value, field.name()));
        }
        let Outputs { mut columns, distinct: groups, .. } = groups;
        let mut aggregates = Vec::with_capacity(results.len());
        for (expr, field) in aggregate.aggr_expr.iter().zip(results) {
            let mut value = self.call(unalias(expr), &input.scope)?;
            if let Scalar::Call(function, _) = &mut value {
                let function = Arc::make_mut(function);
                function.has_phases = true;
                function.total = total(unalias(expr));
                // Without groups, no rule asks.
                function.combine = combiner(unalias(expr))
                    .filter(|_| !groups.is_empty() && cannot_fail(expr, aggregate.input.schema()))
                    .map(|it| {
                        let (name, total) =
                            (it.name().into(), function.total.and(Some(Total::Sum)));
                        Arc::new(Function { name, combine: None, total, ..*function })
                    });
            }
            aggregates.push(self.output(value, field.name()));
        }
        columns.extend(aggregates.iter().map(|output| output.id));
        let op = Op::Aggregate(Arc::new(Aggregate { groups, aggregates, ..Aggregate::default() }));
        let scope = Scope::new(&aggregate.schema, columns);
        Ok(Relation { tree: Tree::new(op, [input.tree]), scope })
    }
}

/// What an aggregate adds up, if it takes every row as it is.
fn total(expr: &Expr) -> Option<Total> {
    let Expr::AggregateFunction(AggregateFunction { func, params }) = expr else { return None };
    let argument = match params.args.first()? {
        Expr::Cast(cast) => &cast.expr,
        argument => argument,
    };
    match argument {
        _ if params.distinct || params.filter.is_some() => None,
        Expr::Column(_) | Expr::Literal(..) if func.inner().is::<Count>() => Some(Total::Count),
        Expr::Column(_) if func.inner().is::<Sum>() => Some(Total::Sum),
        _ => None,
    }
}

/// The function that combines the results of an aggregate for the parts of a group.
pub(crate) fn combiner(expr: &Expr) -> Option<Arc<AggregateUDF>> {
    let Expr::AggregateFunction(call) = expr else { return None };
    let function = call.func.inner();
    if call.params.distinct || !call.params.order_by.is_empty() {
        None
    } else if function.is::<Count>() {
        Some(sum_udaf())
    } else {
        let is_own = function.is::<Sum>() || function.is::<Min>() || function.is::<Max>();
        is_own.then(|| Arc::clone(&call.func))
    }
}

/// Whether an aggregate is known to take any row without an error.
pub(crate) fn cannot_fail(aggregate: &Expr, input: &DFSchema) -> bool {
    let is_safe = |node: &Expr| match node {
        Expr::AggregateFunction(_) | Expr::Alias(_) | Expr::Column(_) | Expr::Literal(..) => true,
        Expr::Case(_) | Expr::InList(_) | Expr::Not(_) | Expr::IsNull(_) | Expr::IsNotNull(_) => {
            true
        }
        Expr::BinaryExpr(it) if it.op.is_logic_operator() => true,
        Expr::BinaryExpr(it) if COMPARISONS.iter().any(|(op, _)| *op == it.op) => true,
        Expr::Cast(cast) => {
            let room = capacity(cast.field.data_type());
            // Rounding may carry into one more digit.
            digits(&cast.expr, input)
                .zip(room)
                .is_some_and(|(needed, room)| needed < room || room.is_infinite())
        }
        Expr::BinaryExpr(_) => match node.get_type(input) {
            // Integers wrap around and floats become infinite, but decimals fail.
            Ok(number) if number.is_decimal() => digits(node, input)
                .zip(capacity(&number))
                .is_some_and(|(needed, room)| needed <= room),
            _ => digits(node, input).is_some(),
        },
        _ => false,
    };
    let mut nodes = 0;
    let is_large = aggregate.exists(|_| {
        nodes += 1;
        Ok(nodes > MOST_NODES)
    });
    matches!(is_large, Ok(false))
        && matches!(aggregate.exists(|node| Ok(!is_safe(node))), Ok(false))
}

/// How many digits a type of number has room for before its point.
fn capacity(number: &DataType) -> Option<f64> {
    match number {
        DataType::Decimal128(precision, scale) => Some(f64::from(*precision) - f64::from(*scale)),
        DataType::Float64 => Some(f64::INFINITY),
        _ if number.is_signed_integer() => {
            Some(2f64.log10() * (8 * number.primitive_width()? - 1) as f64)
        }
        _ => None,
    }
}

/// The decimal logarithm of the greatest magnitude of some arithmetic, unless it may divide by zero.
fn digits(expr: &Expr, input: &DFSchema) -> Option<f64> {
    let of = |operand| digits(operand, input);
    let room = capacity(&expr.get_type(input).ok()?)?;
    match expr {
        Expr::Literal(value, _) => match value.cast_to(&DataType::Float64) {
            Ok(ScalarValue::Float64(value)) => Some(value.unwrap_or(0.0).abs().log10()),
            _ => None,
        },
        Expr::Cast(cast) => of(&cast.expr),
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::Plus | Operator::Minus => Some(of(left)?.max(of(right)?) + 2f64.log10()),
            Operator::Multiply => Some(of(left)? + of(right)?),
            // The least integer overflows when it is divided by -1. A decimal is first multiplied
            // by the scale of its divisor.
            Operator::Divide if of(right)? > 0.0 => match **right {
                Expr::Literal(ScalarValue::Decimal128(_, _, scale), _) => {
                    Some(of(left)? + f64::from(scale))
                }
                Expr::Literal(..) => of(left),
                _ => None,
            },
            _ => None,
        },
        _ => Some(room),
    }
}
