//! CSV as people and spreadsheets write it.

use std::collections::HashSet;
use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use csv::{ErrorKind, ReaderBuilder, StringRecord};
use datafusion::arrow::array::{Array, NullArray, RecordBatch, StringArray, StringBuilder};
use datafusion::arrow::compute::{CastOptions, cast, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::datasource::file_format::csv::CsvFormat;

use super::cells;
use super::error::{Error, InFile, Result};
use super::folder::Partition;
use super::script::not_utf8;

/// The rows that decide the types of a table that is not read whole.
const ROWS_FOR_TYPES: usize = 50_000;

/// The cells of one or more files with the same header.
pub(super) struct Sheet<'a> {
    files: &'a [PathBuf],
    separator: u8,
    /// A name is empty where the header's cell is.
    names: Vec<String>,
    columns: Vec<StringBuilder>,
    /// The file and the offset of each row.
    places: Vec<(usize, u64)>,
    has_quotes: bool,
    /// A file with something before its header.
    has_preamble: Option<usize>,
}

impl<'a> Sheet<'a> {
    /// Reads the header of each file, and `most` rows in all.
    pub fn read(files: &'a [PathBuf], most: usize) -> Result<Self> {
        let (names, columns, places) = (Vec::new(), Vec::new(), Vec::new());
        let (separator, has_quotes, has_preamble) = (b',', false, None);
        let mut sheet =
            Sheet { files, separator, names, columns, places, has_quotes, has_preamble };
        (0..files.len()).try_for_each(|index| sheet.append(index, most.div_ceil(files.len())))?;
        if sheet.names.is_empty() {
            return Err(Error::new(
                &files[0],
                "the file is empty; its first line should name the columns",
            ));
        }
        Ok(sheet)
    }

    fn append(&mut self, index: usize, most: usize) -> Result<()> {
        let file = &self.files[index];
        let mut input = BufReader::with_capacity(1 << 16, File::open(file).in_file(file)?);
        let start = String::from_utf8_lossy(input.fill_buf().in_file(file)?).into_owned();
        let mut lines = start.trim_start_matches('\u{feff}').split(['\r', '\n']);
        let first = lines.find(|line| !line.trim().is_empty()).unwrap_or_default();
        let declared = first.strip_prefix("sep=").and_then(|rest| rest.bytes().next());
        let separator = declared.unwrap_or_else(|| separator(first));
        self.has_quotes |= start.contains('"');

        // An open quote would swallow the rest of the file in silence, and this last line with it.
        const LAST_LINE: &str = "\0end\0";
        let input = input.chain(Cursor::new(format!("\n{LAST_LINE}")));
        let mut reader = ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(input);
        let (mut record, mut width, mut rows) = (StringRecord::new(), None, 0);
        while rows < most
            && reader.read_record(&mut record).map_err(|error| unreadable(file, &error))?
        {
            let byte = record.position().map_or(0, csv::Position::byte);
            let cells = || record.iter().map(trim);
            // The reader skips blank lines, so this one is `""`.
            let is_null = width == Some(1) && record.iter().eq([""]);
            if record.as_slice() == LAST_LINE {
                break;
            } else if record.as_slice().ends_with(LAST_LINE)
                || !is_well_quoted(&record, file, reader.position().byte()).in_file(file)?
            {
                return Err(error_at(file, byte, "a quote opens in this row and never closes"));
            } else if (cells().all(str::is_empty) && !is_null)
                || (width.is_none() && record[0].starts_with("sep="))
            {
                self.has_preamble = self.has_preamble.or(width.is_none().then_some(index));
                continue;
            }
            let Some(width) = width else {
                width = Some(record.len());
                self.set_header(cells(), separator).map_err(|fault| error_at(file, byte, fault))?;
                continue;
            };
            if record.len() < width || cells().skip(width).any(|cell| !cell.is_empty()) {
                let fault = format!(
                    "the header has {width} cell(s) and this row has {}; the first line must name \
                     the columns, and a cell that holds {:?} needs quotes",
                    record.len(),
                    separator as char,
                );
                return Err(error_at(file, byte, fault));
            }
            for (column, cell) in self.columns.iter_mut().zip(cells()) {
                column.append_option((!cell.is_empty()).then_some(cell));
            }
            self.places.push((index, byte));
            rows += 1;
        }
        Ok(())
    }

    fn set_header<'c>(
        &mut self,
        cells: impl Iterator<Item = &'c str>,
        separator: u8,
    ) -> Result<(), String> {
        let names: Vec<String> = cells.map(str::to_owned).collect();
        if self.names.is_empty() {
            let mut seen = HashSet::new();
            if let Some(name) = names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
                return Err(format!("two columns are named {name:?}; rename one"));
            }
            self.columns = names.iter().map(|_| StringBuilder::new()).collect();
            (self.names, self.separator) = (names, separator);
        } else if !names
            .iter()
            .map(|name| name.to_lowercase())
            .eq(self.names.iter().map(|name| name.to_lowercase()))
        {
            return Err(format!(
                "the header is not that of the table's other files: {}",
                self.names.join(", ")
            ));
        }
        Ok(())
    }

    /// The rows, with a type for each column. Columns with neither name nor values are left out.
    pub fn into_batch(self, partitions: &[Partition]) -> Result<RecordBatch> {
        let file = self.files[0].clone();
        let mut of_folders = Vec::new();
        for Partition { name, data_type, values } in partitions {
            if !self.names.contains(name) {
                let cells = self.places.iter().map(|&(file, _)| values[file].as_deref());
                let column = cast(&StringArray::from_iter(cells), data_type).in_file(&file)?;
                of_folders.push((name.clone(), column));
            }
        }
        let is_kept = |(name, values): &(String, Arc<dyn Array>)| {
            !name.is_empty() || values.null_count() < values.len()
        };
        let mut columns: Vec<_> = self.into_columns()?.into_iter().filter(is_kept).collect();
        // A data frame's index is saved as a first column without a name.
        if columns[0].0.is_empty() {
            columns[0].0 = "column1".to_owned();
        }
        if columns.iter().any(|(name, _)| name.is_empty()) {
            return Err(Error::new(
                &file,
                "a column has values but no name; the first line must name every column",
            ));
        }
        columns.extend(of_folders);
        // A column without values, as in a file without rows, can stand in for any type.
        let columns = columns.into_iter().map(|(name, values)| {
            let is_empty = values.null_count() == values.len();
            (name, if is_empty { Arc::new(NullArray::new(values.len())) } else { values }, true)
        });
        RecordBatch::try_from_iter_with_nullable(columns).in_file(&file)
    }

    fn into_columns(self) -> Result<Vec<(String, Arc<dyn Array>)>> {
        let mut columns = Vec::new();
        for (name, mut text) in self.names.into_iter().zip(self.columns) {
            let text = text.finish();
            let data_type = cells::type_of(text.iter().flatten());
            if data_type == DataType::Utf8View {
                let filled = text.iter().enumerate().filter_map(|(row, cell)| Some((row, cell?)));
                if let Some((row, why)) = cells::disguise(&filled.collect::<Vec<_>>()) {
                    let (file, byte) = self.places[row];
                    log::warn!(
                        "{}",
                        error_at(&self.files[file], byte, format!("column {name:?} {why}"))
                    );
                }
            }
            let strict = CastOptions { safe: false, ..CastOptions::default() };
            columns.push((
                name,
                cast_with_options(&text, &data_type, &strict).in_file(&self.files[0])?,
            ));
        }
        Ok(columns)
    }

    /// What DataFusion needs to stream the files itself, judged from their first rows.
    pub fn describe(files: &[PathBuf]) -> Result<(CsvFormat, Schema)> {
        let sheet = Sheet::read(files, ROWS_FOR_TYPES)?;
        if let Some(file) = sheet.has_preamble {
            let fault = "a table this large must have its header on the first line of each file";
            return Err(Error::new(&files[file], fault));
        }
        // Where there are quotes there may be line breaks in them, and the file cannot be split.
        let format = CsvFormat::default()
            .with_has_header(true)
            .with_delimiter(sheet.separator)
            .with_newlines_in_values(sheet.has_quotes);
        let fields =
            sheet.into_columns()?.into_iter().enumerate().map(|(index, (name, values))| {
                let name = if name.is_empty() { format!("column{}", index + 1) } else { name };
                Field::new(name, values.data_type().clone(), true)
            });
        Ok((format, Schema::new(fields.collect::<Vec<_>>())))
    }
}

/// A cell without the spaces around it. After a space, the reader takes quotes for text.
fn trim(cell: &str) -> &str {
    let bare = cell.trim();
    let quoted = bare.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    quoted.filter(|inner| cell.starts_with(' ') && !inner.contains('"')).unwrap_or(bare)
}

/// Whether each cell of several lines stands in quotes of its own, in a record that ends at `end`.
/// The reader lets a stray quote run on to the next quote, and so makes one row of many.
fn is_well_quoted(record: &StringRecord, file: &Path, end: u64) -> std::io::Result<bool> {
    let mut long = record.iter().filter(|cell| cell.contains(['\r', '\n'])).peekable();
    let Some(start) = long.peek().and(record.position()).map(csv::Position::byte) else {
        return Ok(true);
    };
    let (mut file, mut raw) = (File::open(file)?, String::new());
    file.seek(SeekFrom::Start(start))?;
    file.take(end - start).read_to_string(&mut raw)?;
    let is_quoted = |cell: &str| raw.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
    Ok(long.all(|cell| is_quoted(cell) || is_quoted(cell.trim_end_matches(' '))))
}

/// The separator that a header uses most, outside quotes.
fn separator(header: &str) -> u8 {
    let bare: String = header.split('"').step_by(2).collect();
    let uses = |separator: &u8| bare.matches(*separator as char).count();
    // The last one wins a tie.
    (*b"|\t;,").into_iter().max_by_key(uses).unwrap_or(b',')
}

/// An error in the row that the reader began to look for at `byte`. The reader's own count of
/// lines is taken before it skips line ends, and knows no carriage returns.
fn error_at(file: &Path, byte: u64, fault: impl Display) -> Error {
    let bytes = File::open(file)
        .into_iter()
        .flat_map(|file| BufReader::new(file).bytes())
        .map_while(Result::ok);
    let (mut line, mut last) = (1, 0);
    for (_, next) in (0..).zip(bytes).take_while(|(at, next)| *at < byte || b"\r\n".contains(next))
    {
        line += u64::from(next == b'\r' || (next == b'\n' && last != b'\r'));
        last = next;
    }
    Error::at(file, line, fault)
}

fn unreadable(file: &Path, error: &csv::Error) -> Error {
    match error.kind() {
        ErrorKind::Utf8 { .. } => not_utf8(file),
        _ => Error::new(file, error),
    }
}

/// The rows in batches of the size that DataFusion works best with.
pub(super) fn cut(rows: &RecordBatch) -> Vec<RecordBatch> {
    const BATCH: usize = 8192;
    let starts = (0..rows.num_rows()).step_by(BATCH);
    starts.map(|start| rows.slice(start, BATCH.min(rows.num_rows() - start))).collect()
}
