//! `mocona demo`.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use datafusion::arrow::array::{RecordBatch, RecordBatchReader};
use datafusion::datasource::MemTable;
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::SessionContext;
use mocona::Tree;
use mocona_datafusion::Mocona;
use tpchgen::distribution::Distributions;
use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, SupplierGenerator,
};
use tpchgen::text::TextPool;
use tpchgen_arrow::{CustomerArrow, LineItemArrow, NationArrow, OrderArrow, SupplierArrow};

use crate::{results, session};

/// What suppliers sell within their own country. As written, it first pairs each supplier with
/// every customer in that country.
const QUERY: &str = "\
SELECT n_name, count(*) AS items, sum(l_extendedprice) AS sales
FROM supplier, customer, orders, lineitem, nation
WHERE s_nationkey = c_nationkey AND c_custkey = o_custkey
  AND o_orderkey = l_orderkey AND l_suppkey = s_suppkey
  AND s_nationkey = n_nationkey AND n_name IN ('JAPAN', 'KENYA', 'PERU')
GROUP BY n_name ORDER BY n_name";

#[derive(clap::Args)]
pub struct Args {
    /// The TPC-H scale factor, from 0.001 to 1
    #[arg(long, value_name = "FACTOR", default_value_t = 0.1)]
    scale: f64,
}

pub async fn execute(args: Args, out: &mut impl Write) -> Result<()> {
    ensure!((0.001..=1.0).contains(&args.scale), "--scale must be from 0.001 to 1");
    writeln!(out, "Generating TPC-H data in memory, at scale factor {}.\n\n{QUERY}\n", args.scale)?;
    out.flush()?;
    let tables = generate(args.scale)?;

    let stock = || session::builder(session::cores());
    let mut runs = Vec::new();
    for (name, builder) in
        [("DataFusion", stock()), ("DataFusion with mocona", Mocona::new().install(stock()))]
    {
        let context = SessionContext::new_with_state(builder.build());
        for (name, table) in &tables {
            context.register_table(*name, table.clone())?;
        }
        let (plan, rows, time) = run(&context).await?;
        writeln!(out, "{name}: {} ms, planning included\n{}", time.as_millis(), joins(&*plan))?;
        out.flush()?;
        let mut answer = Vec::new();
        results::table(&rows, &mut answer)?;
        runs.push((answer, time));
    }
    ensure!(runs[0].0 == runs[1].0, "the two answers differ, which is a bug in mocona");
    out.write_all(&runs[0].0)?;
    let ratio = runs[0].1.div_duration_f64(runs[1].1);
    Ok(writeln!(out, "Both give this answer. With mocona it came {ratio:.1} times as fast.")?)
}

fn generate(scale: f64) -> Result<Vec<(&'static str, Arc<MemTable>)>> {
    // The standard pool of text for comments takes longer to make than all the rest.
    let shapes = Distributions::static_default();
    let text: &TextPool = Box::leak(Box::new(TextPool::new(1 << 20, shapes)));
    macro_rules! rows {
        ($arrow:ident, $generator:ident) => {
            table($arrow::new($generator::new_with_distributions_and_text_pool(
                scale, 1, 1, shapes, text,
            )))?
        };
    }
    let nations = NationGenerator::new_with_distributions_and_text_pool(shapes, text);
    Ok(vec![
        ("nation", table(NationArrow::new(nations))?),
        ("supplier", rows!(SupplierArrow, SupplierGenerator)),
        ("customer", rows!(CustomerArrow, CustomerGenerator)),
        ("orders", rows!(OrderArrow, OrderGenerator)),
        ("lineitem", rows!(LineItemArrow, LineItemGenerator)),
    ])
}

fn table(rows: impl RecordBatchReader) -> Result<Arc<MemTable>> {
    Ok(Arc::new(MemTable::try_new(rows.schema(), vec![rows.collect::<Result<_, _>>()?])?))
}

async fn run(
    context: &SessionContext,
) -> Result<(Arc<dyn ExecutionPlan>, Vec<RecordBatch>, Duration)> {
    let start = Instant::now();
    let plan = context.sql(QUERY).await?.create_physical_plan().await?;
    let rows = collect(plan.clone(), context.task_ctx()).await?;
    Ok((plan, rows, start.elapsed()))
}

/// The joins of a plan that has run, with the rows that each one made.
fn joins(plan: &dyn ExecutionPlan) -> Tree<String> {
    let inputs = plan.children();
    if let [input] = inputs[..] {
        return joins(&**input);
    }
    let label = if !inputs.is_empty() {
        format!("join: {} rows", plan.metrics().and_then(|it| it.output_rows()).unwrap_or_default())
    } else {
        // A scan in memory has lost its table's name, but TPC-H starts each column with its initial.
        let is_named =
            |table: &&str| plan.schema().fields().iter().any(|f| f.name()[..1] == table[..1]);
        ["customer", "lineitem", "nation", "orders", "supplier"]
            .into_iter()
            .find(is_named)
            .unwrap_or("scan")
            .into()
    };
    Tree::new(label, inputs.into_iter().map(|input| joins(&**input)))
}
