//! DataFusion's values as the optimizer's.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use mocona::relational::Value;

/// The value that estimates use, for literals and statistics alike, unless it is of a type that
/// they cannot order.
pub(crate) fn value(scalar: &ScalarValue) -> Option<Value> {
    use ScalarValue as S;

    const MILLISECONDS_A_DAY: i64 = 86_400_000;
    Some(match *scalar {
        _ if scalar.is_null() => Value::Null,
        S::Boolean(value) => Value::Bool(value?),
        S::Int8(value) => Value::Int(value?.into()),
        S::Int16(value) => Value::Int(value?.into()),
        S::Int32(value) => Value::Int(value?.into()),
        S::Int64(value) => Value::Int(value?),
        S::UInt8(value) => Value::Int(value?.into()),
        S::UInt16(value) => Value::Int(value?.into()),
        S::UInt32(value) => Value::Int(value?.into()),
        S::UInt64(Some(value)) => value.try_into().map_or(Value::Float(value as f64), Value::Int),
        S::Float64(value) => Value::Float(value?),
        S::Decimal128(value, _, scale) => Value::Float(value? as f64 / 10f64.powi(scale.into())),
        S::Date32(days) => Value::Date(days?),
        S::Date64(milliseconds) => {
            Value::Date(milliseconds?.div_euclid(MILLISECONDS_A_DAY).try_into().ok()?)
        }
        S::TimestampSecond(time, _) => Value::Int(time?.saturating_mul(1_000_000)),
        S::TimestampMillisecond(time, _) => Value::Int(time?.saturating_mul(1_000)),
        S::TimestampMicrosecond(time, _) | S::Time64Microsecond(time) => Value::Int(time?),
        S::TimestampNanosecond(time, _) | S::Time64Nanosecond(time) => {
            Value::Int(time?.div_euclid(1_000))
        }
        S::Dictionary(_, ref inner) => value(inner)?,
        _ if scalar.data_type().is_numeric() => value(&scalar.cast_to(&DataType::Float64).ok()?)?,
        _ => Value::Text(scalar.try_as_str()??.into()),
    })
}
