//! A query's rows as a table, as CSV and as JSON.

use std::io::Write;

use anyhow::Result;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::csv;
use datafusion::arrow::json::writer::{EncoderOptions, make_encoder};
use datafusion::arrow::util::display::FormatOptions;
use datafusion::arrow::util::pretty::pretty_format_batches_with_options;

pub fn table(batches: &[RecordBatch], out: &mut impl Write) -> Result<()> {
    let options = FormatOptions::default().with_null("NULL");
    let table = pretty_format_batches_with_options(batches, &options)?;
    Ok(writeln!(out, "{table}")?)
}

/// Goes through a buffer, because Arrow's writer hides why a write failed.
pub fn csv(batch: &RecordBatch, header: bool, out: &mut impl Write) -> Result<()> {
    let mut text = Vec::new();
    csv::WriterBuilder::new().with_header(header).build(&mut text).write(batch)?;
    Ok(out.write_all(&text)?)
}

/// An array of arrays, in which a decimal keeps all its digits.
pub fn json(batches: &[RecordBatch]) -> Result<String> {
    let options = EncoderOptions::default().with_explicit_nulls(true);
    let mut text = b"[".to_vec();
    for batch in batches {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        let encoders = columns.map(|(field, array)| make_encoder(field, array, &options));
        let mut encoders = encoders.collect::<Result<Vec<_>, _>>()?;
        for row in 0..batch.num_rows() {
            text.extend(if text.len() > 1 { &b",["[..] } else { b"[" });
            for (index, encoder) in encoders.iter_mut().enumerate() {
                text.extend((index > 0).then_some(b','));
                if encoder.is_null(row) {
                    text.extend(b"null")
                } else {
                    encoder.encode(row, &mut text)
                }
            }
            text.push(b']');
        }
    }
    text.push(b']');
    Ok(String::from_utf8(text)?)
}
