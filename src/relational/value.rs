//! The values in literals and statistics.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// A value, as exactly as estimates need it. No rewrite depends on how two values compare.
#[derive(Clone, Debug)]
pub enum Value {
    /// SQL's NULL.
    Null,
    /// True or false.
    Bool(bool),
    /// An integer, or a timestamp in microseconds since 1970.
    Int(i64),
    /// A float, or a decimal rounded to one.
    Float(f64),
    /// A date, in days since 1970.
    Date(i32),
    /// A string.
    Text(Arc<str>),
}

impl Value {
    /// Where the value lies on the number line, unless it is NULL, NaN or text.
    pub fn number(&self) -> Option<f64> {
        match *self {
            Value::Bool(value) => Some(value.into()),
            Value::Int(value) => Some(value as f64),
            Value::Float(value) if !value.is_nan() => Some(value),
            Value::Date(days) => Some(days.into()),
            _ => None,
        }
    }

    /// Orders two numbers of any kind, or two strings.
    pub fn compare(&self, other: &Value) -> Option<Ordering> {
        match (self, other) {
            (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
            (Value::Text(a), Value::Text(b)) => Some(a.cmp(b)),
            _ => self.number()?.partial_cmp(&other.number()?),
        }
    }

    /// What equality and hashing look at.
    fn identity(&self) -> (u8, u64, &str) {
        match self {
            Value::Null => (0, 0, ""),
            Value::Bool(value) => (1, u64::from(*value), ""),
            Value::Int(value) => (2, *value as u64, ""),
            Value::Float(value) => (3, value.to_bits(), ""),
            Value::Date(days) => (4, *days as u64, ""),
            Value::Text(text) => (5, 0, text),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Value::Bool(value)
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Self {
        Value::Int(value)
    }
}

impl From<f64> for Value {
    fn from(value: f64) -> Self {
        Value::Float(value)
    }
}

impl From<&str> for Value {
    fn from(value: &str) -> Self {
        Value::Text(value.into())
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Null => f.write_str("NULL"),
            Value::Bool(value) => write!(f, "{value}"),
            Value::Int(value) => write!(f, "{value}"),
            Value::Float(value) => write!(f, "{value:?}"),
            Value::Date(days) => {
                let (year, month, day) = calendar(*days);
                write!(f, "{year:04}-{month:02}-{day:02}")
            }
            Value::Text(text) => write!(f, "'{}'", text.replace('\'', "''")),
        }
    }
}

/// The Gregorian year, month and day that lie `days` after 1 January 1970.
fn calendar(days: i32) -> (i64, i64, i64) {
    const DAYS_IN_400_YEARS: i64 = 146_097;
    let leap = |year: i64| i64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
    let mut year = 1970 + 400 * i64::from(days).div_euclid(DAYS_IN_400_YEARS);
    let mut day = i64::from(days).rem_euclid(DAYS_IN_400_YEARS);
    while day >= 365 + leap(year) {
        day -= 365 + leap(year);
        year += 1;
    }
    let mut month = 1;
    for length in [31, 28 + leap(year), 31, 30, 31, 30, 31, 31, 30, 31, 30] {
        if day < length {
            break;
        }
        day -= length;
        month += 1;
    }
    (year, month, day + 1)
}
