//! The relational algebra as a [`Model`].

use std::sync::Arc;

use super::{
    ColumnSet, CostModel, Estimate, Estimator, JoinKind, Op, Props, RowCosts, Statistics, ways,
};
use crate::{Model, Node, Ways};

/// The relational model. It holds nothing of any one query, so one serves them all.
#[derive(Clone)]
pub struct Relational {
    estimator: Arc<dyn Estimator>,
    cost: Arc<dyn CostModel>,
}

/// What holds for a result however it is computed.
#[derive(Clone, Debug)]
pub struct Facts {
    /// Its columns.
    pub columns: ColumnSet,
    /// The start of the first alias in the alphabet among its scans. It puts the leaves of a join
    /// graph in an order that does not depend on the FROM list.
    pub(super) label: [u8; 16],
}

impl Default for Relational {
    /// Estimates from [`Statistics`], and the default [`RowCosts`].
    fn default() -> Self {
        Relational { estimator: Arc::new(Statistics), cost: Arc::new(RowCosts::default()) }
    }
}

impl Relational {
    /// Replaces the estimator.
    #[must_use]
    pub fn with_estimator(self, estimator: impl Estimator) -> Self {
        Relational { estimator: Arc::new(estimator), ..self }
    }

    /// Replaces the cost model.
    #[must_use]
    pub fn with_cost(self, cost: impl CostModel) -> Self {
        Relational { cost: Arc::new(cost), ..self }
    }

    /// The cost model.
    #[inline]
    pub fn cost(&self) -> &dyn CostModel {
        &*self.cost
    }
}

impl Model for Relational {
    type Op = Op;
    type Facts = Facts;
    type Estimate = Estimate;
    type Props = Props;

    fn facts(&self, op: &Op, inputs: &[&Facts]) -> Facts {
        let mut label = inputs.iter().map(|input| input.label).min().unwrap_or_default();
        if let Op::Scan(scan) = op {
            label.iter_mut().zip(scan.alias.bytes()).for_each(|(slot, byte)| *slot = byte);
        }
        Facts { columns: op.columns(inputs.iter().map(|input| &input.columns)), label }
    }

    fn estimate(&self, op: &Op, inputs: &[&Estimate]) -> Estimate {
        match op {
            Op::JoinGraph(graph) => {
                Estimate::of_graph(graph, inputs, self.estimator.weigh(graph, inputs))
            }
            _ => self.estimator.estimate(op, inputs).bounded(),
        }
    }

    #[inline]
    fn ways(&self, node: &Node<'_, Self>, ways: &mut Ways<Self>) {
        ways::list(self.cost(), node, ways);
    }
}

impl Op {
    /// The columns of the operator's result, given those of its inputs.
    pub fn columns<'a>(&self, inputs: impl IntoIterator<Item = &'a ColumnSet>) -> ColumnSet {
        let mut columns = ColumnSet::default();
        let inputs = inputs.into_iter();
        match self {
            Op::Scan(scan) => return ColumnSet::range(scan.first, scan.table.columns.len()),
            Op::Project(outputs) => columns.extend(outputs.iter().map(|output| output.id)),
            Op::Aggregate(aggregate) => columns.extend(aggregate.outputs().map(|output| output.id)),
            Op::Opaque(opaque) => columns.extend(opaque.columns.iter().map(|column| column.id)),
            Op::JoinGraph(graph) => return graph.columns(inputs),
            _ => {
                let kind = self.as_join().map_or(JoinKind::Inner, |join| join.kind);
                let kept = if kind.keeps_right() { 2 } else { 1 };
                inputs.take(kept).for_each(|input| columns.insert_all(input));
                columns.extend(kind.mark());
            }
        }
        columns
    }
}
