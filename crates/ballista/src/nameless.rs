//! What a stage computes, whatever its columns are called.
//!
//! It is the message that an executor would get, without the names that only label columns:
//! operators read those by position. A name that is overlooked here only keeps two copies apart.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion_proto::bytes::physical_plan_to_bytes_with_proto_converter;
use datafusion_proto::physical_plan::to_proto::serialize_physical_expr_with_converter;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalPlanNodeExt,
    PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::physical_expr_node::ExprType;
use datafusion_proto::protobuf::physical_plan_node::PhysicalPlanType as Node;
use datafusion_proto::protobuf::{PhysicalExprNode, PhysicalPlanNode};

use crate::stages::Plan;

/// Either of two plans for which this is equal can stand for the other.
pub(crate) fn nameless(plan: &Plan, codec: &dyn PhysicalExtensionCodec) -> Result<Vec<u8>> {
    physical_plan_to_bytes_with_proto_converter(Arc::clone(plan), codec, &Nameless).map(Vec::from)
}

struct Nameless;

impl PhysicalProtoConverterExtension for Nameless {
    fn execution_plan_to_proto(
        &self,
        plan: &Plan,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalPlanNode> {
        if let Some(projection) = plan.downcast_ref().filter(|it| only_renames(it)) {
            return self.execution_plan_to_proto(projection.input(), codec);
        }
        let mut node =
            PhysicalPlanNode::try_from_physical_plan_with_converter(Arc::clone(plan), codec, self)?;
        node.physical_plan_type.iter_mut().for_each(unname_operator);
        Ok(node)
    }

    fn physical_expr_to_proto(
        &self,
        expr: &Arc<dyn PhysicalExpr>,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalExprNode> {
        let mut node = serialize_physical_expr_with_converter(expr, codec, self)?;
        unname_expression(&mut node);
        Ok(node)
    }

    fn proto_to_execution_plan(
        &self,
        node: &PhysicalPlanNode,
        context: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Plan> {
        self.default_proto_to_execution_plan(node, context)
    }

    fn proto_to_physical_expr(
        &self,
        node: &PhysicalExprNode,
        input: &Schema,
        context: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Arc<dyn PhysicalExpr>> {
        self.default_proto_to_physical_expr(node, input, context)
    }
}

pub(crate) fn only_renames(projection: &ProjectionExec) -> bool {
    let indexes = projection.expr().iter().map(|it| it.expr.downcast_ref().map(Column::index));
    indexes.eq((0..projection.input().schema().fields().len()).map(Some))
}

fn unname_operator(node: &mut Node) {
    match node {
        Node::ParquetScan(scan) => {
            let outputs = scan.base_conf.iter_mut().flat_map(|it| &mut it.projection_exprs);
            outputs.flat_map(|it| &mut it.projections).for_each(|output| output.alias.clear());
        }
        Node::Projection(it) => (it.expr_name, it.schema) = Default::default(),
        Node::Aggregate(it) => {
            (it.group_expr_name, it.aggr_expr_name, it.input_schema, it.schema) =
                Default::default();
            it.aggr_expr.iter_mut().for_each(unname_expression);
        }
        Node::HashJoin(join) => join.filter.iter_mut().for_each(|filter| filter.schema = None),
        Node::NestedLoopJoin(join) => {
            join.filter.iter_mut().for_each(|filter| filter.schema = None)
        }
        Node::Window(window) => window.window_expr.iter_mut().for_each(|call| call.name.clear()),
        _ => {}
    }
}

fn unname_expression(node: &mut PhysicalExprNode) {
    match &mut node.expr_type {
        Some(ExprType::Column(column)) => column.name.clear(),
        Some(ExprType::AggregateExpr(call)) => call.human_display.clear(),
        Some(ExprType::ScalarUdf(call)) => call.return_field_name.clear(),
        Some(ExprType::Cast(cast)) => cast.target_field.iter_mut().for_each(|it| it.name.clear()),
        _ => {}
    }
}
