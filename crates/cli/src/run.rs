//! `mocona run`.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use datafusion::arrow::array::RecordBatch;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::{self, LogicalPlan};
use futures::TryStreamExt;
use mocona::Config;
use mocona_datafusion::Mocona;
use mocona_datafusion::catalog::{Catalog, Statement};
use serde_json::json;

use crate::session::{self, Script};
use crate::{draw, results};

#[derive(clap::Args)]
pub struct Args {
    /// A folder in which each Parquet or CSV file, or folder of them, is a table
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Statistics, as `mocona analyze` prints them
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Who orders the joins
    #[arg(long, value_enum, default_value = "mocona")]
    optimizer: Optimizer,
    /// Threads to plan and run on
    #[arg(long, value_name = "N", default_value_t = session::cores(), value_parser = session::thread_count())]
    pub threads: usize,
    /// Run each query this many times, and report the median time
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = session::count())]
    repeat: usize,
    /// How to print each result
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// In place of each result, print the plan with estimated beside actual rows
    #[arg(long)]
    explain: bool,
    /// Files of SQL statements, run in order in one session
    #[arg(value_name = "SCRIPT.sql", required = true)]
    scripts: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Optimizer {
    /// DataFusion with the plug-in
    Mocona,
    /// Stock DataFusion
    Datafusion,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// Aligned columns
    Table,
    /// With a header, and written as the rows arrive
    Csv,
    /// A line for each query
    Json,
}

pub async fn execute(args: Args, out: &mut impl Write) -> Result<()> {
    let can_explain = args.optimizer == Optimizer::Mocona && args.format != Format::Csv;
    ensure!(can_explain || !args.explain, "--explain shows mocona's plan, as a table or as JSON");
    let stats = session::read_stats(args.stats.as_deref())?;
    let mocona = session::plugin(Config::with_threads(args.threads), &stats);
    let mut catalog = Catalog::new(match args.optimizer {
        Optimizer::Mocona => mocona.install(session::builder(args.threads)),
        Optimizer::Datafusion => session::builder(args.threads),
    });
    if let Some(folder) = &args.data {
        session::add_data(&mut catalog, folder)?;
    }
    let script = Script::read(&args.scripts)?;
    catalog.check(&stats, &script.statements).await?;

    for statement in &script.statements {
        catalog.open_for(statement).await;
        let start = Instant::now();
        let plan = catalog.bind(statement).await?;
        let bound = Bound { catalog: &catalog, statement, plan, bind_time: start.elapsed() };
        if !bound.is_query() {
            bound.collect().await?;
        } else if args.explain {
            bound.explain(&mocona, args.format, out).await?;
        } else {
            bound.print(args.format, args.repeat, out).await?;
        }
        out.flush()?;
    }
    Ok(())
}

/// A statement that is ready to be planned and run.
struct Bound<'a> {
    catalog: &'a Catalog,
    statement: &'a Statement,
    plan: LogicalPlan,
    bind_time: Duration,
}

impl Bound<'_> {
    fn is_query(&self) -> bool {
        match &self.plan {
            LogicalPlan::Statement(it) => matches!(it, logical_expr::Statement::Execute(_)),
            LogicalPlan::Ddl(_) | LogicalPlan::Dml(_) | LogicalPlan::Copy(_) => false,
            _ => true,
        }
    }

    async fn start(&self) -> Result<SendableRecordBatchStream> {
        let context = self.catalog.context();
        let rows =
            async { context.execute_logical_plan(self.plan.clone()).await?.execute_stream().await };
        Ok(rows.await.map_err(|error| self.statement.explain(&error))?)
    }

    async fn next(&self, rows: &mut SendableRecordBatchStream) -> Result<Option<RecordBatch>> {
        Ok(rows.try_next().await.map_err(|error| self.statement.explain(&error))?)
    }

    /// Runs the statement to its end. The first batch is empty, so that there is always a schema.
    async fn collect(&self) -> Result<Vec<RecordBatch>> {
        let mut rows = self.start().await?;
        let mut batches = vec![RecordBatch::new_empty(rows.schema())];
        while let Some(batch) = self.next(&mut rows).await? {
            batches.push(batch);
        }
        Ok(batches)
    }

    async fn print(&self, format: Format, repeat: usize, out: &mut impl Write) -> Result<()> {
        let (mut times, mut batches) = (Vec::new(), Vec::new());
        for _ in 0..repeat - usize::from(format == Format::Csv) {
            batches.clear();
            let start = Instant::now();
            batches = self.collect().await?;
            times.push(self.bind_time + start.elapsed());
        }
        match format {
            Format::Table => {
                results::table(&batches, out)?;
                let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
                let plural = if rows == 1 { "" } else { "s" };
                writeln!(out, "{rows} row{plural} in {:.1} ms\n", session::median_ms(times))?;
            }
            Format::Csv => {
                let mut rows = self.start().await?;
                results::csv(&RecordBatch::new_empty(rows.schema()), true, out)?;
                while let Some(batch) = self.next(&mut rows).await? {
                    results::csv(&batch, false, out)?;
                }
            }
            Format::Json => {
                let query = json!(self.statement.file().to_string_lossy());
                let fields = batches[0].schema_ref().fields();
                let columns = json!(fields.iter().map(|field| field.name()).collect::<Vec<_>>());
                let (rows, ms) = (results::json(&batches)?, session::median_ms(times));
                writeln!(
                    out,
                    r#"{{"query":{query},"columns":{columns},"rows":{rows},"elapsed_ms":{ms}}}"#
                )?;
            }
        }
        Ok(())
    }

    async fn explain(&self, mocona: &Mocona, format: Format, out: &mut impl Write) -> Result<()> {
        let context = self.catalog.context();
        let counted = async {
            // This turns an `EXECUTE` into the query that it runs.
            let (state, query) =
                context.execute_logical_plan(self.plan.clone()).await?.into_parts();
            mocona.prepare(&state, &query).await?.count_rows(&state).await
        };
        let (plan, counts) = counted.await.map_err(|error| self.statement.explain(&error))?;
        let mut nodes = draw::nodes(&plan);
        nodes.iter_mut().zip(counts).for_each(|(node, count)| node.actual_rows = count);
        if format == Format::Json {
            let query = self.statement.file().to_string_lossy();
            writeln!(out, "{}", json!({"query": query, "plan": nodes}))?;
        } else {
            writeln!(out, "{}", draw::comparison(&nodes))?;
        }
        Ok(())
    }
}
