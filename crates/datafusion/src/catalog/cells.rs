//! The type of a column of text.

use datafusion::arrow::compute::kernels::cast_utils::Parser;
use datafusion::arrow::datatypes::{DataType, Date32Type, TimeUnit, TimestampMicrosecondType};

/// What one cell holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Boolean,
    Integer,
    /// An integer that a fraction's type would round.
    Long,
    Fraction,
    Date,
    Timestamp,
    /// A timestamp with its offset from UTC.
    Instant,
    Text,
}

fn kind(cell: &str) -> Kind {
    let digits = cell.strip_prefix('-').unwrap_or(cell);
    let is_whole = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    let is_day = cell.len() >= 10 && cell.as_bytes()[4] == b'-' && cell.as_bytes()[7] == b'-';
    // As numbers, postcodes would lose their zeros and long identifiers their last digits.
    let is_code = matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..] | [b'+', ..]);
    if is_whole {
        match cell.parse::<i64>() {
            Ok(number) if !is_code && number.unsigned_abs() <= 1 << 53 => Kind::Integer,
            Ok(_) if !is_code => Kind::Long,
            _ => Kind::Text,
        }
    } else if !is_code && cell.parse::<f64>().is_ok() {
        Kind::Fraction
    } else if cell.eq_ignore_ascii_case("true") || cell.eq_ignore_ascii_case("false") {
        Kind::Boolean
    } else if is_day && cell.len() == 10 && Date32Type::parse(cell).is_some() {
        Kind::Date
    } else if is_day && TimestampMicrosecondType::parse(cell).is_some() {
        let has_zone = cell.get(11..).is_some_and(|time| time.contains(['+', '-', 'Z', 'z']));
        if has_zone { Kind::Instant } else { Kind::Timestamp }
    } else {
        Kind::Text
    }
}

/// The narrowest type that holds all of `cells`.
pub(super) fn type_of<'a>(cells: impl IntoIterator<Item = &'a str>) -> DataType {
    let mut widest = None;
    for cell in cells {
        widest = Some(match (widest, kind(cell)) {
            (_, Kind::Text) => return DataType::Utf8View,
            (None, kind) => kind,
            (Some(widest), kind) if widest == kind => kind,
            (Some(Kind::Integer | Kind::Fraction), Kind::Integer | Kind::Fraction) => {
                Kind::Fraction
            }
            (Some(Kind::Integer | Kind::Long), Kind::Integer | Kind::Long) => Kind::Long,
            (Some(Kind::Date | Kind::Timestamp), Kind::Date | Kind::Timestamp) => Kind::Timestamp,
            _ => return DataType::Utf8View,
        });
    }
    match widest {
        Some(Kind::Boolean) => DataType::Boolean,
        Some(Kind::Integer | Kind::Long) => DataType::Int64,
        Some(Kind::Fraction) => DataType::Float64,
        Some(Kind::Date) => DataType::Date32,
        Some(Kind::Timestamp) => DataType::Timestamp(TimeUnit::Microsecond, None),
        Some(Kind::Instant) => DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
        Some(Kind::Text) | None => DataType::Utf8View,
    }
}

/// Why a column of text may be a column of numbers or dates in disguise, with the row that shows
/// it. Text sorts and compares differently, so the user should know; but to pick a reading of
/// `1,234` or `01/02/2024` would be to guess.
pub(super) fn disguise(cells: &[(usize, &str)]) -> Option<(usize, String)> {
    let is_plain = |cell: &str| cell.bytes().all(|byte| byte.is_ascii_digit());
    let mut odd = cells.iter().filter(|(_, cell)| kind(cell) == Kind::Text && !is_plain(cell));
    let Some(&(row, cell)) = odd.clone().next() else {
        let &(row, cell) =
            cells.iter().find(|(_, cell)| type_of([cells[0].1, cell]).is_string())?;
        let why = format!("is read as text because no other type holds both {:?} and", cells[0].1);
        let is_code = [cell, cells[0].1].into_iter().any(|cell| kind(cell) == Kind::Text);
        return (!is_code).then(|| (row, format!("{why} {cell:?}")));
    };
    let advice = if odd.clone().all(|(_, cell)| is_local_date(cell)) {
        "write dates like 2024-01-31"
    } else if odd.clone().all(|(_, cell)| is_local_number(cell)) {
        "write numbers like 1234.5"
    } else if odd.nth((cells.len() - 1) / 2).is_none() {
        "leave the cell empty if it has no value"
    } else {
        return None;
    };
    Some((row, format!("is read as text because of {cell:?}; {advice}")))
}

/// Such as `31/01/2024`, `2024/1/31` or `31 Jan 2024`, with or without a time.
fn is_local_date(cell: &str) -> bool {
    let parts: Vec<&str> = cell.split(['/', '.', '-', ' ']).take(3).collect();
    let is_number = |part: &str, most| part.len() <= most && part.parse::<u16>().is_ok();
    let is_month = |part: &str| is_number(part, 2) || (part.len() == 3 && !is_number(part, 3));
    matches!(parts[..], [a, b, c] if is_month(b) && is_number(a, 4) && is_number(c, 4)
        && (a.len() == 4) != (c.len() == 4))
}

/// Such as `12,5`, `1 234,5`, `$1,200`, `12%` or `3.5 kg`.
fn is_local_number(cell: &str) -> bool {
    let number = cell.trim_start_matches(['-', '$', '€', '£', '¥']);
    let number = number.trim_end_matches(['%', '€', ' ', '\u{a0}']);
    let number = match number.rsplit_once(' ') {
        Some((number, unit)) if unit.len() <= 3 && !unit.starts_with(char::is_numeric) => number,
        _ => number,
    };
    number.starts_with(char::is_numeric)
        && number.matches('.').count() < 3
        && number.chars().all(|c| c.is_numeric() || ",.'\u{a0}\u{202f}".contains(c))
}
