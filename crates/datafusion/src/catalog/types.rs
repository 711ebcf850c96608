//! The SQL types that DataFusion's planner refuses.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, IntervalUnit, TimeUnit};
use datafusion::common::Result;
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::sql::sqlparser::ast::{DataType as Sql, ExactNumberInfo};

/// Gives each of the standard's and PostgreSQL's other types the nearest Arrow type.
#[derive(Debug)]
pub(super) struct MoreTypes;

impl TypePlanner for MoreTypes {
    fn plan_type_field(&self, sql: &Sql) -> Result<Option<FieldRef>> {
        Ok(nearest(sql).map(|data_type| Arc::new(Field::new("", data_type, true))))
    }
}

fn nearest(sql: &Sql) -> Option<DataType> {
    Some(match sql {
        Sql::Character(_) | Sql::CharacterVarying(_) | Sql::CharVarying(_) => DataType::Utf8View,
        Sql::Nvarchar(_) | Sql::Clob(_) | Sql::MediumText | Sql::LongText => DataType::Utf8View,
        Sql::JSON | Sql::JSONB | Sql::Uuid | Sql::Regclass | Sql::Enum(..) => DataType::Utf8View,
        Sql::Bit(_) | Sql::BitVarying(_) | Sql::VarBit(_) => DataType::Utf8View,
        Sql::TsVector | Sql::TsQuery | Sql::GeometricType(_) => DataType::Utf8View,
        Sql::Binary(_) | Sql::Varbinary(_) | Sql::Blob(_) => DataType::Binary,
        Sql::MediumInt(_) => DataType::Int32,
        Sql::Numeric(ExactNumberInfo::Precision(77..))
        | Sql::Numeric(ExactNumberInfo::PrecisionAndScale(77.., _)) => DataType::Float64,
        Sql::Datetime(_) | Sql::Timestamp(Some(1 | 2 | 4 | 5), _) => {
            DataType::Timestamp(TimeUnit::Microsecond, None)
        }
        Sql::Time(..) => DataType::Time64(TimeUnit::Nanosecond),
        Sql::Interval { .. } => DataType::Interval(IntervalUnit::MonthDayNano),
        Sql::Custom(name, _) => match name.to_string().to_lowercase().as_str() {
            "smallserial" => DataType::Int16,
            "serial" => DataType::Int32,
            "bigserial" | "oid" => DataType::Int64,
            "money" => DataType::Decimal128(19, 2),
            "bpchar" | "\"char\"" | "name" | "citext" | "xml" | "inet" | "cidr" | "macaddr"
            | "macaddr8" | "point" | "line" | "box" | "path" | "polygon" | "circle"
            | "tsvector" | "tsquery" | "int4range" | "int8range" | "numrange" | "daterange"
            | "tsrange" | "tstzrange" => DataType::Utf8View,
            _ => return None,
        },
        _ => return None,
    })
}
