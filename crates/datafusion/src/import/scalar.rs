//! DataFusion's expressions as mocona's scalars.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result, ScalarValue};
use datafusion::logical_expr::expr::{InList, Like};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use mocona::relational::{ColumnId, Comparison, Function, Literal, Scalar};

use super::Importer;
use super::scope::Scope;
use crate::statistics;

/// What lies deeper in an expression becomes one call, so that mocona never recurses far.
const DEEPEST: usize = 32;

/// The operators that mocona knows as comparisons.
pub(crate) const COMPARISONS: [(Operator, Comparison); 7] = [
    (Operator::Eq, Comparison::Eq),
    (Operator::NotEq, Comparison::NotEq),
    (Operator::Lt, Comparison::Lt),
    (Operator::LtEq, Comparison::LtEq),
    (Operator::Gt, Comparison::Gt),
    (Operator::GtEq, Comparison::GtEq),
    (Operator::IsNotDistinctFrom, Comparison::NotDistinct),
];

impl<'a> Importer<'a> {
    pub(super) fn scalar(&mut self, expr: &'a Expr, scope: &Scope) -> Result<Scalar> {
        self.nested(expr, scope, 0)
    }

    fn nested(&mut self, expr: &'a Expr, scope: &Scope, depth: usize) -> Result<Scalar> {
        let mut operand = |expr: &'a Expr| self.nested(expr, scope, depth + 1);
        let negate = |scalar: Scalar, negated: bool| if negated { !scalar } else { scalar };
        Ok(match expr {
            Expr::Column(column) => Scalar::Column(self.read(column, scope)?),
            Expr::Literal(value, None) => match self.literal(value) {
                Some(literal) => literal,
                None => self.call(expr, scope)?,
            },
            _ if depth == DEEPEST => self.call(expr, scope)?,
            Expr::Alias(alias) if alias.metadata.is_none() => operand(&alias.expr)?,
            Expr::BinaryExpr(BinaryExpr { op: op @ (Operator::And | Operator::Or), .. }) => {
                let operands = chain(expr, *op).map(operand).collect::<Result<_>>()?;
                if *op == Operator::And { Scalar::And(operands) } else { Scalar::Or(operands) }
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                match COMPARISONS.iter().find(|(known, _)| known == op) {
                    Some(&(_, comparison)) => operand(left)?.compare(comparison, operand(right)?),
                    None => self.call(expr, scope)?,
                }
            }
            Expr::Not(expr) => !operand(expr)?,
            Expr::IsNull(expr) => Scalar::IsNull(operand(expr)?.into()),
            Expr::IsNotNull(expr) => !Scalar::IsNull(operand(expr)?.into()),
            Expr::InList(InList { expr, list, negated }) if !list.is_empty() => {
                let operands = std::iter::once(&**expr).chain(list).map(operand);
                negate(Scalar::In(operands.collect::<Result<_>>()?), *negated)
            }
            Expr::Like(Like {
                negated,
                expr,
                pattern,
                escape_char: None,
                case_insensitive: false,
            }) => negate(Scalar::Like(Arc::new([operand(expr)?, operand(pattern)?])), *negated),
            _ => self.call(expr, scope)?,
        })
    }

    /// Resolves a column, and notes that the query needs it.
    pub(super) fn read(&mut self, column: &Column, scope: &Scope) -> Result<ColumnId> {
        let id = scope.resolve(column)?;
        self.host.read.insert(id);
        Ok(id)
    }

    /// Equal constants get one number, so that mocona sees when two predicates are the same.
    fn literal(&mut self, value: &'a ScalarValue) -> Option<Scalar> {
        // Timestamps are equal whatever their time zones, so the type is part of the key.
        let id = *self.literals.entry((value, value.data_type())).or_insert_with(|| {
            self.host.literals.push(value);
            self.host.literals.len() - 1
        });
        Some(Scalar::Literal(Arc::new(Literal { value: statistics::value(value)?, id })))
    }

    /// A whole expression as one function, with an argument for each mention of a column.
    pub(super) fn call(&mut self, expr: &'a Expr, scope: &Scope) -> Result<Scalar> {
        let id = self.host.functions.len();
        self.host.functions.push(expr);
        let mut function = Function { id, name: text(expr)?, strict: true, ..Function::default() };
        let mut arguments = Vec::new();
        expr.apply(|node| {
            if let Expr::Column(column) = node {
                arguments.push(Scalar::Column(self.read(column, scope)?));
            }
            function.volatile |= must_stay(node);
            function.strict &= is_strict(node);
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(Scalar::Call(Arc::new(function), arguments.into()))
    }
}

/// The operands of a chain of `op`, from left to right.
pub(super) fn chain(expr: &Expr, op: Operator) -> impl Iterator<Item = &Expr> {
    let mut pending = vec![expr];
    std::iter::from_fn(move || {
        let mut expr = pending.pop()?;
        while let Expr::BinaryExpr(binary) = expr
            && binary.op == op
        {
            pending.push(&binary.right);
            expr = &binary.left;
        }
        Some(expr)
    })
}

/// Whether a node has to be evaluated where it was written. A join cannot await a function.
fn must_stay(node: &Expr) -> bool {
    node.is_volatile_node()
        || matches!(node, Expr::ScalarFunction(call) if call.func.as_async().is_some())
}

/// Whether a node is known to be NULL whenever a child of it is.
fn is_strict(node: &Expr) -> bool {
    match node {
        Expr::BinaryExpr(binary) => binary.op.returns_null_on_null(),
        Expr::ScalarFunction(call) => call.func.is_strict(),
        Expr::Column(_) | Expr::Literal(..) | Expr::ScalarSubquery(_) | Expr::Alias(_) => true,
        Expr::Cast(_) | Expr::TryCast(_) | Expr::Negative(_) | Expr::Not(_) => true,
        Expr::Like(_) | Expr::SimilarTo(_) => true,
        _ => false,
    }
}

/// How plans show an expression, with `{}` for each column.
fn text(expr: &Expr) -> Result<String> {
    if let Expr::AggregateFunction(call) = expr
        && matches!(call.params.args.as_slice(), [Expr::Column(_)])
        && !call.params.distinct
        && call.params.filter.is_none()
        && call.params.order_by.is_empty()
    {
        return Ok(call.func.name().to_owned());
    }
    let word = |text: String| Transformed::yes(Expr::Column(Column::from_name(text)));
    let holes = expr.clone().transform_up(|node| {
        Ok(match node {
            Expr::Column(_) => word("{}".into()),
            Expr::Literal(value, _) => {
                let text = statistics::value(&value).map_or(value.to_string(), |it| it.to_string());
                word(text.replace("{}", "{ }"))
            }
            Expr::Alias(alias) => Transformed::yes(*alias.expr),
            other => Transformed::no(other),
        })
    })?;
    Ok(holes.data.to_string())
}
