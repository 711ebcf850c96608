//! DataFusion's joins as mocona's.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{JoinType, NullEquality, Result};
use datafusion::logical_expr::{self as df, BinaryExpr, Expr, ExprSchemable, Operator};
use mocona::Tree;
use mocona::relational::{ColumnSet, Comparison, Join, JoinKind, Op, Scalar};

use super::scalar::chain;
use super::scope::Scope;
use super::{Importer, Relation};

impl<'a> Importer<'a> {
    pub(super) fn join(&mut self, join: &'a df::Join) -> Result<Relation<'a>> {
        let (left, right) = (self.relation(&join.left)?, self.relation(&join.right)?);
        let equality = match join.null_equality {
            NullEquality::NullEqualsNothing => Comparison::Eq,
            NullEquality::NullEqualsNull => Comparison::NotDistinct,
        };
        // The sides of an `INTERSECT` may have the same names, so each key looks on its own side.
        let mut condition = Vec::new();
        for (a, b) in &join.on {
            let (a, b) = (self.scalar(a, &left.scope)?, self.scalar(b, &right.scope)?);
            condition.push(a.compare(equality, b));
        }
        let outer: Option<ColumnSet> = join.null_aware.then(|| left.scope.columns().collect());
        let mut scope = left.scope;
        let between = scope.append(right.scope);
        for conjunct in join.filter.iter().flat_map(|filter| chain(filter, Operator::And)) {
            condition.push(self.scalar(conjunct, &scope)?);
        }

        let mut inputs = [left.tree, right.tree];
        let mut join_type = join.join_type;
        if matches!(join_type, JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark) {
            inputs.reverse();
            join_type = join_type.swap();
            scope = scope.split_off(between);
        } else if !matches!(join_type, JoinType::Inner) && !join_type.is_outer() {
            scope.split_off(between);
        }
        let kind = match join_type {
            JoinType::Inner => JoinKind::Inner,
            JoinType::Left => JoinKind::Left,
            JoinType::Right => JoinKind::Right,
            JoinType::Full => JoinKind::Full,
            JoinType::LeftSemi | JoinType::RightSemi => JoinKind::Semi,
            JoinType::LeftAnti | JoinType::RightAnti => JoinKind::Anti,
            JoinType::LeftMark | JoinType::RightMark => {
                let mark = self.new_column();
                scope.append(Scope::new(&join.schema, vec![mark]));
                JoinKind::Mark(mark)
            }
        };
        let is_fixed = may_fail(join)?;
        let join = match outer {
            Some(outer) => {
                Join { is_fixed, ..not_in(condition, join.null_aware_value_keys.max(1), &outer) }
            }
            None => Join { residual: condition, is_fixed, ..Join::new(kind) },
        };
        Ok(Relation { tree: Tree::new(Op::Join(Arc::new(join)), inputs), scope })
    }
}

/// Whether a join's condition parses text or divides by a column. The joins below it may be what
/// removes the rows on which that fails.
fn may_fail(join: &df::Join) -> Result<bool> {
    let is_text = |expr: &Expr| {
        let types = [&join.left, &join.right].map(|input| expr.get_type(input.schema()));
        types.iter().flatten().any(DataType::is_string)
    };
    let fails = |node: &Expr| {
        Ok(match node {
            Expr::Cast(cast) => !cast.field.data_type().is_string() && is_text(&cast.expr),
            Expr::ScalarFunction(call) if call.name().starts_with("to_") => {
                call.args.first().is_some_and(is_text)
            }
            Expr::BinaryExpr(BinaryExpr {
                op: Operator::Divide | Operator::Modulo, right, ..
            }) => right.any_column_refs(),
            _ => false,
        })
    };
    let mut exprs = join.on.iter().flat_map(|(a, b)| [a, b]).chain(&join.filter);
    exprs.try_fold(false, |found, expr| Ok(found || expr.exists(fails)?))
}

/// The join for `NOT IN`. Its first conjuncts are the `tests`, and any others correlate the subquery.
///
/// With more than one conjunct, it is a plain anti join in which a test that is unknown counts as a
/// match. That can be partitioned by the correlation.
fn not_in(mut condition: Vec<Scalar>, tests: usize, outer: &ColumnSet) -> Join {
    let mut join = Join::new(JoinKind::NullAwareAnti);
    condition.iter().for_each(|conjunct| join.add(conjunct, outer));
    if join.keys.len() == 1 && join.residual.is_empty() {
        return join;
    }
    for test in condition.iter_mut().take(tests) {
        *test = Scalar::or([test.clone(), Scalar::IsNull(test.clone().into())]);
    }
    Join { residual: condition, ..Join::new(JoinKind::Anti) }
}
