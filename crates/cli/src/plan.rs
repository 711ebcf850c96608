//! `mocona plan`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::{ArgGroup, ValueEnum};
use datafusion::logical_expr::{self, LogicalPlan};
use mocona::relational::{Budget, COut, Cluster, Planner, Relational};
use mocona::trace::Trace;
use mocona::{Config, Optimized, Pruning};
use mocona_datafusion::catalog::{Catalog, Statement};
use mocona_datafusion::{Mocona, Options};
use serde_json::json;

use crate::session::{self, Script};
use crate::{draw, messages};

#[derive(clap::Args)]
#[command(group = ArgGroup::new("tables").required(true))]
pub struct Args {
    /// A file of CREATE TABLE statements, such as pg_dump --schema-only writes
    #[arg(long, value_name = "FILE", group = "tables")]
    schema: Option<PathBuf>,
    /// A folder in which each Parquet or CSV file, or folder of them, is a table
    #[arg(long, value_name = "DIR", group = "tables")]
    data: Option<PathBuf>,
    /// Statistics, as `mocona analyze` prints them
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Threads for the search; the plan is the same with any number
    #[arg(long, value_name = "N", default_value_t = session::cores(), value_parser = session::thread_count())]
    threads: usize,
    /// The cost model
    #[arg(long, value_enum, default_value = "default")]
    cost: Cost,
    /// What the search may skip: off, physical, logical or aggressive
    #[arg(long, value_name = "MODE", default_value = "logical")]
    pruning: Pruning,
    /// Search every join order, however long that takes
    #[arg(long)]
    exact: bool,
    /// Plan for a cluster of this many workers
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = session::count())]
    workers: usize,
    /// Plan each query this many times, and report the median time
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = session::count())]
    repeat: usize,
    /// How to print each plan
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Write a page that shows why the plan won; later queries get FILE-2.html and so on
    #[arg(long, value_name = "FILE.html")]
    trace: Option<PathBuf>,
    /// Files of queries, which may also create and drop views
    #[arg(value_name = "QUERY.sql", required = true)]
    queries: Vec<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Cost {
    /// The work of DataFusion's operators
    Default,
    /// The sum of the rows of every join
    Cout,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// A tree, with rows and cost on each operator
    Text,
    /// A line for each query
    Json,
    /// A graph for each query, for Graphviz
    Dot,
}

/// A query's plan, and the time that it took.
struct Planned {
    optimized: Optimized<Relational>,
    optimize_ms: f64,
    host_ms: f64,
}

pub async fn execute(args: Args, out: &mut impl Write) -> Result<()> {
    let options = Options { workers: Some(args.workers), ..Options::default() };
    let mut builder = session::builder(session::cores());
    builder.config().get_or_insert_default().options_mut().extensions.insert(options);
    let mut catalog = Catalog::new(builder);
    if let Some(file) = &args.schema {
        catalog.add_schema(file).await?;
    }
    if let Some(folder) = &args.data {
        session::add_data(&mut catalog, folder)?;
    }
    let stats = session::read_stats(args.stats.as_deref())?;
    let script = Script::read(&args.queries)?;
    catalog.check(&stats, &script.statements).await?;

    let config = Config { pruning: args.pruning, ..Config::with_threads(args.threads) };
    let mocona =
        session::plugin(config, &stats).with_planner(args.planner()).with_cluster(Cluster::of);
    let mut queries = 0;
    for (statement, &read_time) in script.statements.iter().zip(&script.read_times) {
        let page = args.trace.as_deref().map(|first| numbered(first, queries + 1));
        if let Some(planned) =
            plan(&mut catalog, &mocona, statement, read_time, args.repeat, page).await?
        {
            queries += 1;
            planned.print(statement, args.format, out)?;
            out.flush()?;
        }
    }
    Ok(())
}

impl Args {
    fn planner(&self) -> Planner {
        let planner = match self.cost {
            Cost::Default => Planner::default(),
            Cost::Cout => Planner::new(Relational::default().with_cost(COut)),
        };
        if self.exact { planner.with_budget(Budget::Exact) } else { planner }
    }
}

/// The file for the `n`th page: `out.html`, `out-2.html` and so on.
fn numbered(first: &Path, n: usize) -> PathBuf {
    if n == 1 {
        return first.to_owned();
    }
    let mut name = first.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{n}"));
    first.with_file_name(name).with_added_extension(first.extension().unwrap_or_default())
}

/// Plans a query, or carries out a statement that later queries may depend on.
async fn plan(
    catalog: &mut Catalog,
    mocona: &Mocona,
    statement: &Statement,
    read_time: Duration,
    repeat: usize,
    page: Option<PathBuf>,
) -> Result<Option<Planned>> {
    let explain = |error| statement.explain(&error);
    catalog.open_for(statement).await;
    let start = Instant::now();
    let query = match catalog.bind(statement).await? {
        LogicalPlan::Explain(logical_expr::Explain { plan, .. })
        | LogicalPlan::Analyze(logical_expr::Analyze { input: plan, .. }) => (*plan).clone(),
        setting @ (LogicalPlan::Ddl(_) | LogicalPlan::Statement(_)) => {
            catalog.context().execute_logical_plan(setting).await.map_err(explain)?;
            return Ok(None);
        }
        LogicalPlan::Dml(_) | LogicalPlan::Copy(_) => {
            return Err(statement.error("`mocona plan` writes no rows; use `mocona run`").into());
        }
        query => query,
    };
    let prepared = mocona.prepare(&catalog.context().state(), &query).await.map_err(explain)?;
    let host_ms = session::median_ms(vec![read_time + start.elapsed()]);

    // In a run of its own, since tracing slows the search. The page shows a failure too.
    if let Some(page) = page {
        let mut trace = Trace::new(statement.file().to_string_lossy());
        let traced = prepared.optimize_traced(&mut trace);
        std::fs::write(&page, trace.html())
            .with_context(|| format!("{}: cannot write the trace", page.display()))?;
        traced.map_err(explain)?;
    }

    let mut times = Vec::new();
    loop {
        let start = Instant::now();
        let optimized = prepared.optimize().map_err(explain)?;
        times.push(start.elapsed());
        if times.len() == repeat {
            return Ok(Some(Planned {
                optimized,
                optimize_ms: session::median_ms(times),
                host_ms,
            }));
        }
    }
}

impl Planned {
    fn print(&self, statement: &Statement, format: Format, out: &mut impl Write) -> Result<()> {
        let Planned { optimized, optimize_ms, host_ms } = self;
        let Optimized { plan, cost, exact, counts, .. } = optimized;
        let query = statement.file().to_string_lossy();
        match format {
            Format::Text => {
                let space = if *exact { "exact" } else { "not exact" };
                let query = messages::printable(&query);
                writeln!(out, "{query}: {space}, {optimize_ms:.2} ms, {} groups", counts.groups)?;
                writeln!(out, "{}", mocona::relational::explain(plan))?;
            }
            Format::Json => {
                let line = json!({
                    "query": query,
                    "cost": cost,
                    "rows": plan.op().estimate.rows,
                    "exact": exact,
                    "optimize_ms": optimize_ms,
                    "host_ms": host_ms,
                    "plan": draw::nodes(plan),
                    "search": {
                        "groups": counts.groups,
                        "alternatives": counts.alternatives,
                        "pruned": counts.pruned,
                        "tasks": counts.tasks,
                    },
                });
                writeln!(out, "{line}")?;
            }
            Format::Dot => draw::dot(&query, &draw::nodes(plan), out)?,
        }
        Ok(())
    }
}
