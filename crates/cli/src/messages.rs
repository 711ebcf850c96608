//! Errors and warnings, a line each.

use std::fmt::Display;
use std::io::Write;

use log::{Level, LevelFilter, Log, Metadata, Record};

/// A message may quote a whole expression. Its start is enough to find it by.
const LONGEST: usize = 1000;

/// Prints one line on standard error.
pub fn print(kind: &str, message: impl Display) {
    let mut line = printable(&message.to_string());
    if let Some((end, _)) = line.char_indices().nth(LONGEST) {
        line.replace_range(end.., "…");
    }
    // There is nowhere left to report a failure to write this.
    _ = writeln!(std::io::stderr(), "{kind}: {line}");
}

/// The text with escapes for line breaks and for whatever else a terminal would act on.
pub fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() { printable.extend(c.escape_default()) } else { printable.push(c) }
    }
    printable
}

/// Sends the warnings of mocona's libraries to standard error.
pub fn show_warnings() {
    if log::set_logger(&Warnings).is_ok() {
        log::set_max_level(LevelFilter::Warn);
    }
}

struct Warnings;

impl Log for Warnings {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() <= Level::Warn && metadata.target().starts_with("mocona")
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            print("warning", record.args());
        }
    }

    fn flush(&self) {}
}
