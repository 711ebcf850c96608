//! `stats.json`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::{ScalarValue, TableReference};
use serde::de::{Error as _, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value as Json, json};

use super::error::{Error, Result, near_miss};
use super::script::read_text;

const VERSION: u64 = 1;
#[rustfmt::skip]
const FIELDS: [&str; 14] = [
    "version", "tables", "rows", "columns", "distinct", "null_fraction", "min", "max", "common",
    "histogram", "referrers", "table", "column", "key",
];

/// The statistics of some tables, as `stats.json` holds them. `Display` writes that file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with \"tables\"")]
pub struct StatsFile {
    #[serde(skip)]
    file: PathBuf,
    #[serde(default, rename = "version", deserialize_with = "version")]
    _version: (),
    #[serde(deserialize_with = "by_name")]
    pub(crate) tables: BTreeMap<String, TableStats>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with \"rows\"")]
pub(crate) struct TableStats {
    pub rows: Count,
    #[serde(default, deserialize_with = "by_name")]
    pub columns: BTreeMap<String, ColumnStats>,
    #[serde(default)]
    pub referrers: Vec<ReferrerStats>,
}

/// A table's `columns` over its join with another `table`, on `column` there and `key` here.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub(crate) struct ReferrerStats {
    pub table: String,
    pub column: String,
    pub key: String,
    #[serde(deserialize_with = "by_name")]
    pub columns: BTreeMap<String, ColumnStats>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub(crate) struct ColumnStats {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distinct: Option<Count>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub null_fraction: Option<Fraction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<Json>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub common: Vec<(Json, Fraction)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub histogram: Vec<Json>,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(try_from = "Json", into = "u64")]
pub(crate) struct Count(pub f64);

impl TryFrom<Json> for Count {
    type Error = String;

    fn try_from(json: Json) -> Result<Self, String> {
        let count = json.as_f64().filter(|count| *count >= 0.0).map(Count);
        count.ok_or_else(|| format!("expected a count of zero or more, found {json}"))
    }
}

impl From<Count> for u64 {
    fn from(count: Count) -> u64 {
        count.0.round() as u64
    }
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(try_from = "Json")]
pub(crate) struct Fraction(pub f64);

impl TryFrom<Json> for Fraction {
    type Error = String;

    fn try_from(json: Json) -> Result<Self, String> {
        let fraction =
            json.as_f64().filter(|fraction| (0.0..=1.0).contains(fraction)).map(Fraction);
        fraction.ok_or_else(|| format!("expected a fraction from 0 to 1, found {json}"))
    }
}

fn version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
    match Json::deserialize(deserializer)? {
        found if found.as_f64() == Some(VERSION as f64) => Ok(()),
        found => {
            Err(D::Error::custom(format!("this mocona reads version {VERSION}, found {found}")))
        }
    }
}

/// A map that refuses a repeated name, where serde's would keep the last in silence.
fn by_name<'de, D, T>(deserializer: D) -> Result<BTreeMap<String, T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    struct Entries<T>(BTreeMap<String, T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<T> {
        type Value = BTreeMap<String, T>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object with an entry for each name")
        }

        fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self::Value, A::Error> {
            while let Some((name, entry)) = map.next_entry::<String, T>()? {
                if self.0.insert(name.clone(), entry).is_some() {
                    return Err(A::Error::custom(format!("{name:?} is given twice")));
                }
            }
            Ok(self.0)
        }
    }

    deserializer.deserialize_map(Entries(BTreeMap::new()))
}

impl StatsFile {
    /// Reads and checks a file. [`Catalog::check`](super::Catalog::check) checks its names.
    pub fn read(file: &Path) -> Result<Self> {
        let text = read_text(file)?;
        let mut json = serde_json::Deserializer::from_str(&text);
        let stats: StatsFile = serde_path_to_error::deserialize(&mut json).map_err(|error| {
            let (path, fault) = (error.path().to_string(), error.inner().to_string());
            let field = path.rsplit('.').next().unwrap_or_default();
            match error.inner().is_data() {
                true if fault.starts_with("unknown field") => Error::new(
                    file,
                    format!("{path}: there is no such field{}", near_miss(field, FIELDS)),
                ),
                true if path == "." => Error::new(file, fault),
                true => Error::new(file, format!("{path}: {fault}")),
                false if field.is_empty() || field == "?" => {
                    Error::new(file, format!("not valid JSON: {fault}"))
                }
                false => Error::new(file, format!("{path}: not valid JSON: {fault}")),
            }
        })?;
        json.end().map_err(|fault| Error::new(file, format!("not valid JSON: {fault}")))?;
        Ok(StatsFile { file: file.to_owned(), ..stats })
    }

    /// The entry for a table, under `schema.table` or its name alone.
    pub(crate) fn table(&self, name: &TableReference) -> Option<&TableStats> {
        let qualified = format!("{}.{}", name.schema().unwrap_or("public"), name.table());
        find(&self.tables, &qualified).or_else(|| find(&self.tables, name.table()))
    }

    /// Fails on a table that is none of `known`.
    pub(super) fn check_tables(&self, known: &[String]) -> Result<()> {
        let folded: std::collections::HashSet<_> =
            known.iter().map(|name| name.to_lowercase()).collect();
        let Some(name) = self.tables.keys().find(|name| !folded.contains(&name.to_lowercase()))
        else {
            return Ok(());
        };
        let fault = format!("table {name:?} is not in the schema{}", near_miss(name, known));
        Err(Error::new(&self.file, fault))
    }

    /// Fails on a column that the table lacks, or on a value that is not of its column's type.
    pub(super) fn check_columns(&self, table: &TableReference, schema: &Schema) -> Result<()> {
        let types: BTreeMap<String, &DataType> =
            schema.fields().iter().map(|field| (field.name().clone(), field.data_type())).collect();
        for (name, column) in self.table(table).iter().flat_map(|table| &table.columns) {
            let table = table.table();
            let Some(data_type) = find(&types, name) else {
                let hint = near_miss(name, types.keys());
                return Err(Error::new(
                    &self.file,
                    format!("table {table:?} has no column {name:?}{hint}"),
                ));
            };
            let values = (column.min.iter().map(|value| ("min", value)))
                .chain(column.max.iter().map(|value| ("max", value)))
                .chain(column.common.iter().map(|(value, _)| ("common", value)))
                .chain(column.histogram.iter().map(|value| ("histogram", value)));
            for (field, value) in values {
                if from_json(value, data_type).is_none() {
                    let fault = format!(
                        "tables.{table}.columns.{name}.{field}: {value} is not of type {data_type}"
                    );
                    return Err(Error::new(&self.file, fault));
                }
            }
        }
        Ok(())
    }
}

/// The entry of exactly this name, or else of this name in another case.
pub(crate) fn find<'a, T>(entries: &'a BTreeMap<String, T>, name: &str) -> Option<&'a T> {
    let folded = || entries.iter().find(|(other, _)| other.eq_ignore_ascii_case(name));
    entries.get(name).or_else(|| Some(folded()?.1))
}

/// A value of a column of the given type. Numbers are all read as `Float64`, so that a bound that
/// has gone stale need not fit the type.
pub(crate) fn from_json(json: &Json, data_type: &DataType) -> Option<ScalarValue> {
    let text = match json {
        Json::Number(number) if data_type.is_numeric() => return number.as_f64().map(Into::into),
        Json::String(text) if data_type.is_numeric() => {
            return text.parse::<f64>().ok().map(Into::into);
        }
        Json::String(text) => text.clone(),
        Json::Bool(_) | Json::Number(_) if !data_type.is_temporal() => json.to_string(),
        _ => return None,
    };
    ScalarValue::Utf8(Some(text)).cast_to(data_type).ok()
}

/// Numbers and booleans as themselves; dates, times and text as strings.
pub(crate) fn to_json(value: &ScalarValue) -> Option<Json> {
    let ScalarValue::Utf8(Some(text)) = value.cast_to(&DataType::Utf8).ok()? else { return None };
    let data_type = value.data_type();
    let is_bare = data_type.is_numeric() || data_type == DataType::Boolean;
    let json = if is_bare { text.parse().ok()? } else { Json::String(text) };
    from_json(&json, &data_type).map(|_| json)
}

/// Writes a line for each column, which keeps the file short enough to read and to compare.
impl fmt::Display for StatsFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{\"version\": {VERSION}, \"tables\": {{")?;
        for (index, (name, table)) in self.tables.iter().enumerate() {
            write!(f, "{}\n  {}: {{\"rows\": {}, ", comma(index), json!(name), json!(table.rows))?;
            write_columns(f, &table.columns)?;
            for (index, referrer) in table.referrers.iter().enumerate() {
                let ReferrerStats { table, column, key, columns } = referrer;
                let [table, column, key] = [table, column, key].map(|name| json!(name));
                f.write_str(if index == 0 { ", \"referrers\": [" } else { "," })?;
                write!(f, "\n  {{\"table\": {table}, \"column\": {column}, \"key\": {key}, ")?;
                write_columns(f, columns)?;
                f.write_str("}")?;
            }
            f.write_str(if table.referrers.is_empty() { "}" } else { "]}" })?;
        }
        f.write_str("\n}}")
    }
}

fn write_columns(
    f: &mut fmt::Formatter<'_>,
    columns: &BTreeMap<String, ColumnStats>,
) -> fmt::Result {
    f.write_str("\"columns\": {")?;
    for (index, (name, column)) in columns.iter().enumerate() {
        write!(f, "{}\n    {}: {}", comma(index), json!(name), json!(column))?;
    }
    f.write_str("\n  }")
}

fn comma(index: usize) -> &'static str {
    if index > 0 { "," } else { "" }
}
