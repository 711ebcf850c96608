//! Regroups long chains of `AND`, `OR` and `UNION`.
//!
//! The parser makes a [chain](crate::chain) into a tree as deep as it is long.

use std::convert::Infallible;
use std::mem::replace;
use std::ops::ControlFlow;

use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Query, SetExpr, SetOperator, SetQuantifier, Value, Values, VisitMut,
    VisitorMut,
};

use crate::chain::{self, SHORT};

pub(super) fn balance(statement: &mut Statement) {
    match statement {
        Statement::Statement(statement) => _ = statement.visit(&mut Balancer),
        Statement::Explain(explain) => balance(&mut explain.statement),
        _ => {}
    }
}

struct Balancer;

impl VisitorMut for Balancer {
    type Break = Infallible;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        if let Expr::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } = expr {
            let chained = op.clone();
            regroup(
                expr,
                || Expr::value(Value::Null),
                |expr| match expr {
                    Expr::BinaryOp { left, op, right } if *op == chained => Some((left, right)),
                    _ => None,
                },
                |left, right| Expr::BinaryOp { left, op: chained.clone(), right },
            );
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Infallible> {
        use SetQuantifier as Q;

        // The last branch stays where it is, since it may be the step of a recursive query.
        if let SetExpr::SetOperation { left, .. } = &mut *query.body
            && let SetExpr::SetOperation {
                set_quantifier: chained @ (Q::All | Q::Distinct | Q::None),
                ..
            } = **left
        {
            regroup(
                &mut **left,
                || {
                    SetExpr::Values(Values {
                        explicit_row: false,
                        value_keyword: false,
                        rows: Vec::new(),
                    })
                },
                |set| match set {
                    SetExpr::SetOperation {
                        left,
                        op: SetOperator::Union,
                        set_quantifier,
                        right,
                    } if *set_quantifier == chained => Some((left, right)),
                    _ => None,
                },
                |left, right| SetExpr::SetOperation {
                    left,
                    op: SetOperator::Union,
                    set_quantifier: chained,
                    right,
                },
            );
        }
        ControlFlow::Continue(())
    }
}

/// Balances the chain at `root`. `split` gives the operands of a link in it, `join` makes a link,
/// and `blank` makes a node to leave in the place of one that is moved.
fn regroup<T>(
    root: &mut T,
    blank: impl Fn() -> T,
    split: impl Fn(&mut T) -> Option<(&mut Box<T>, &mut Box<T>)>,
    join: impl Fn(Box<T>, Box<T>) -> T,
) {
    if (0..SHORT).try_fold(&mut *root, |link, _| Some(&mut **split(link)?.0)).is_none() {
        return;
    }
    let (mut first, mut operands) = (replace(root, blank()), Vec::new());
    while let Some((left, right)) = split(&mut first) {
        operands.push(replace(&mut **right, blank()));
        first = replace(&mut **left, blank());
    }
    operands.push(first);
    operands.reverse();
    let balanced = chain::fold(operands, |left, right| join(Box::new(left), Box::new(right)));
    *root = balanced.expect("a chain has operands");
}
