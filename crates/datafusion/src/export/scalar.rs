//! mocona's scalars as DataFusion's expressions.

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::logical_expr::{Expr, binary_expr, lit};
use mocona::relational::Scalar;
use rustc_hash::FxHashMap;

use super::Exporter;
use crate::chain;
use crate::import::COMPARISONS;

impl Exporter<'_> {
    pub(super) fn expr(&self, scalar: &Scalar) -> Result<Expr> {
        let operands = scalar.operands().iter().map(|operand| self.expr(operand));
        let mut operands = operands.collect::<Result<Vec<_>>>()?.into_iter();
        let malformed = || internal_datafusion_err!("cannot export {scalar:?}");
        let mut next = || operands.next().ok_or_else(malformed);
        Ok(match scalar {
            Scalar::Column(id) => self.names.get(*id)?,
            Scalar::Literal(literal) => lit(self.host.literals[literal.id].clone()),
            Scalar::Compare(comparison, _) => {
                let known = COMPARISONS.iter().find(|(_, known)| known == comparison);
                binary_expr(next()?, known.ok_or_else(malformed)?.0, next()?)
            }
            Scalar::And(_) => chain::fold(operands.collect(), Expr::and).unwrap_or(lit(true)),
            Scalar::Or(_) => chain::fold(operands.collect(), Expr::or).unwrap_or(lit(false)),
            Scalar::Not(_) => !next()?,
            Scalar::IsNull(_) => next()?.is_null(),
            Scalar::In(_) => next()?.in_list(operands.collect(), false),
            Scalar::Like(_) => next()?.like(next()?),
            Scalar::Call(function, _) => fill(self.host.functions[function.id], operands)?,
        })
    }
}

/// Replaces the columns of `template` by `arguments`, of which there is one for each mention.
fn fill(template: &Expr, mut arguments: impl Iterator<Item = Expr>) -> Result<Expr> {
    let mut values = FxHashMap::default();
    template.apply(|node| {
        values.extend(node.try_as_col().map(|column| (column, arguments.next())));
        Ok(TreeNodeRecursion::Continue)
    })?;
    let replace = |node: Expr| {
        let value = node.try_as_col().and_then(|column| values.get(column)?.clone());
        Ok(value.map_or(Transformed::no(node), Transformed::yes))
    };
    template.clone().transform_up(replace).data()
}
