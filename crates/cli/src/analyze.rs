//! `mocona analyze`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use mocona_datafusion::catalog::Catalog;
use mocona_datafusion::statistics::{Progress, analyze};

use crate::session;

#[derive(clap::Args)]
pub struct Args {
    /// A folder in which each Parquet or CSV file, or folder of them, is a table
    #[arg(value_name = "DIR")]
    data: PathBuf,
}

pub async fn execute(args: Args, out: &mut impl Write) -> Result<()> {
    let mut catalog = Catalog::new(session::builder(session::cores()));
    let tables = session::add_data(&mut catalog, &args.data)?;
    for table in &tables {
        catalog.open(table).await?;
    }

    // It draws itself only on a terminal.
    let style =
        ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} rows, {eta} left")?;
    let bar = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
    let stats = analyze(catalog.context(), &tables, move |progress| match progress {
        Progress::Expected(rows) => bar.inc_length(rows),
        Progress::Read(rows) => bar.inc(rows),
    });
    Ok(writeln!(out, "{}", stats.await?)?)
}
