//! The relational algebra as a [`Model`].

use std::sync::Arc;

use super::{
    Cluster, ColumnSet, CostModel, Estimate, Estimator, JoinKind, Op, Phase, Props, RowCosts,
    Statistics, ways,
};
use crate::{Model, Node, Ways};

/// The relational model. It holds nothing of any one query, so one serves them all.
#[derive(Clone)]
pub struct Relational {
    estimator: Arc<dyn Estimator>,
    cost: Arc<dyn CostModel>,
    cluster: Option<Cluster>,
}

/// What holds for a result however it is computed.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// Its columns.
    pub columns: ColumnSet,
    /// The start of the first alias in the alphabet among its scans. It puts the leaves of a join
    /// graph in an order that does not depend on the FROM list.
    pub(super) label: [u8; 16],
    /// Whether it is what filters leave of one table, and the same if it is computed again.
    pub(super) is_selection: bool,
    /// Whether it is all of one such table.
    pub(super) is_table: bool,
}

impl Default for Relational {
    /// Estimates from [`Statistics`], and the default [`RowCosts`].
    fn default() -> Self {
        Relational {
            estimator: Arc::new(Statistics),
            cost: Arc::new(RowCosts::default()),
            cluster: None,
        }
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

    /// Plans for these workers. One worker is no cluster: nothing moves, and memory is not counted.
    #[must_use]
    pub fn with_cluster(self, cluster: Cluster) -> Self {
        Relational { cluster: (cluster.workers > 1).then_some(cluster), ..self }
    }

    /// The workers, if there are several.
    #[inline]
    pub(super) fn cluster(&self) -> Option<&Cluster> {
        self.cluster.as_ref()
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
        let is_table = matches!(op, Op::Scan(scan) if scan.table.is_repeatable);
        let is_selection = match op {
            Op::Filter(test) => {
                (inputs[0].is_table || inputs[0].is_selection) && !test.is_volatile()
            }
            _ => op.as_aggregate().is_some_and(|it| it.is_distinct()) && inputs[0].is_selection,
        };
        let columns = op.columns(inputs.iter().map(|input| &input.columns));
        Facts { columns, label, is_selection, is_table }
    }

    fn estimate(&self, op: &Op, inputs: &[&Estimate]) -> Estimate {
        let estimate = || self.estimator.estimate(op, inputs).bounded();
        let workers = self.cluster.map_or(1.0, |cluster| cluster.workers as f64);
        match op {
            Op::JoinGraph(graph) => {
                Estimate::of_graph(graph, inputs, self.estimator.weigh(graph, inputs))
            }
            Op::TopN(_, rows) => inputs[0].at_most(*rows as f64 * workers),
            _ => match op.as_aggregate().map(|aggregate| aggregate.phase) {
                Some(Phase::Partial) => estimate().partial(inputs[0].rows, workers),
                Some(Phase::Final) => inputs[0].finished(),
                _ => estimate(),
            },
        }
    }

    #[inline]
    fn ways(&self, node: &Node<'_, Self>, ways: &mut Ways<Self>) {
        ways::list(self, node, ways);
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
            Op::Aggregate(aggregate) | Op::StreamAggregate(aggregate) => {
                columns.extend(aggregate.outputs().map(|output| output.id))
            }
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
