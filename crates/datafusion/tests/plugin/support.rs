//! Sessions, and their results as text.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::common::Result;
use datafusion::datasource::MemTable;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use mocona::relational::{Algorithm, Cluster, CostModel, Join, JoinRates, Op, Planner, Relational};
use mocona_datafusion::Mocona;
use tempfile::TempDir;
use tpchgen::generators::*;
use tpchgen_arrow::*;

pub type Rows = Vec<Vec<String>>;

/// Where a session's tables are. Only scans of Parquet take dynamic filters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    Memory,
    Parquet,
}

pub const STORAGES: [Storage; 2] = [Storage::Memory, Storage::Parquet];

/// A path in the folder of public workloads.
pub fn shared(path: &str) -> PathBuf {
    Path::new(&std::env::var("MOCONA_SHARED").expect("set MOCONA_SHARED")).join(path)
}

/// The files of a folder, in the order of their names.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = folder.read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    files
}

pub fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap()
}

/// A builder whose plans do not depend on the machine's cores.
pub fn builder() -> SessionStateBuilder {
    let config = SessionConfig::new().with_target_partitions(2);
    SessionStateBuilder::new_with_default_features().with_config(config)
}

/// A builder for another session over the tables of `session`.
pub fn beside(session: &SessionContext) -> SessionStateBuilder {
    let config = SessionConfig::new()
        .with_target_partitions(2)
        .with_create_default_catalog_and_schema(false);
    builder().with_config(config).with_catalog_list(session.state().catalog_list().clone())
}

/// A session with the plug-in, which checks that no query fell back to its written order.
pub struct Session {
    pub context: SessionContext,
    pub mocona: Mocona,
}

impl Default for Session {
    fn default() -> Self {
        Session::with(Mocona::new(), builder())
    }
}

impl Session {
    pub fn with(mocona: Mocona, builder: SessionStateBuilder) -> Self {
        Session { context: mocona.install(builder).build().into(), mocona }
    }

    /// DataFusion alone, over the same tables.
    pub fn stock(&self) -> SessionContext {
        beside(&self.context).build().into()
    }

    /// Runs statements that are separated by semicolons, and returns the rows of them all.
    pub async fn run(&self, script: &str) -> Rows {
        let rows = run(&self.context, script).await;
        let rows = rows.unwrap_or_else(|error| panic!("{error}\n{script}"));
        if self.mocona.failures() > 0 {
            panic!("{:?}\n{script}", run(&self.context, &format!("EXPLAIN {script}")).await);
        }
        rows
    }

    /// The row of `EXPLAIN` with this label.
    pub async fn explain(&self, label: &str, query: &str) -> String {
        let rows = self.run(&format!("EXPLAIN {query}")).await;
        rows.into_iter().find(|row| row[0] == label).expect("a row with the label").remove(1)
    }
}

/// Moves every table of a session to `storage`. The files last as long as the result.
pub async fn store(session: &SessionContext, storage: Storage) -> TempDir {
    let folder = TempDir::new().unwrap();
    let schema = session.catalog("datafusion").unwrap().schema("public").unwrap();
    for name in schema.table_names().into_iter().filter(|_| storage == Storage::Parquet) {
        let path = folder.path().join(format!("{name}.parquet"));
        let table = session.table(&name).await.unwrap();
        let file = std::fs::File::create(&path).unwrap();
        let columns = table.schema().inner().clone();
        let mut writer =
            datafusion::parquet::arrow::ArrowWriter::try_new(file, columns, None).unwrap();
        table.collect().await.unwrap().iter().for_each(|batch| writer.write(batch).unwrap());
        writer.close().unwrap();
        session.deregister_table(&name).unwrap();
        session.register_parquet(&name, path.to_str().unwrap(), Default::default()).await.unwrap();
    }
    folder
}

pub fn statements(script: &str) -> impl Iterator<Item = &str> {
    let is_code = |line: &str| !line.trim().is_empty() && !line.trim().starts_with("--");
    script
        .split(";\n")
        .map(|it| it.trim().trim_end_matches(';'))
        .filter(move |it| it.lines().any(is_code))
}

pub async fn run(session: &SessionContext, script: &str) -> Result<Rows> {
    let mut all = Vec::new();
    for statement in statements(script) {
        all.extend(rows(&session.sql(statement).await?.collect().await?));
    }
    Ok(all)
}

pub fn rows(batches: &[RecordBatch]) -> Rows {
    let options = FormatOptions::new().with_null("NULL");
    let mut rows = Vec::new();
    for batch in batches {
        let format = |column| ArrayFormatter::try_new(column, &options).unwrap();
        let columns: Vec<_> =
            batch.columns().iter().map(|column| format(column.as_ref())).collect();
        let row = |row| columns.iter().map(|column| column.value(row).to_string()).collect();
        rows.extend((0..batch.num_rows()).map(row));
    }
    rows
}

pub fn sorted(mut rows: Rows) -> Rows {
    rows.sort();
    rows
}

/// Whether two cells agree, but for the last digits of a number.
pub fn agree(a: &str, b: &str) -> bool {
    match (a.parse::<f64>(), b.parse::<f64>()) {
        (Ok(x), Ok(y)) if a.contains('.') || b.contains('.') => {
            (x - y).abs() <= 1e-9 * x.abs().max(1.0)
        }
        _ => a == b,
    }
}

/// A session with 1,000 sales of 10 items in 3 shops. All three tables have a column `id`.
pub async fn shop(mocona: Mocona, builder: SessionStateBuilder) -> Session {
    let session = Session::with(mocona, builder);
    let tables = "
        CREATE TABLE sale AS SELECT value AS id, value % 10 AS item, value % 3 AS shop FROM range(1000);
        CREATE TABLE item AS SELECT value AS id, value * 5 AS price FROM range(10);
        CREATE TABLE shop (id BIGINT, town TEXT) AS VALUES (0, 'Oslo'), (1, 'Bern'), (2, NULL)";
    session.run(tables).await;
    session
}

/// Registers a memory table.
pub fn add(
    session: &SessionContext,
    name: &str,
    batches: impl Iterator<Item = Result<RecordBatch, ArrowError>>,
) {
    let batches: Vec<_> = batches.map(Result::unwrap).collect();
    let table = MemTable::try_new(batches[0].schema(), vec![batches]).unwrap();
    session.register_table(name, Arc::new(table)).unwrap();
}

/// A session with TPC-H at scale factor 0.1, and its queries with their answers.
pub fn tpch() -> (Session, String) {
    const SCALE: f64 = 0.1;
    let session = Session::default();
    let tables = &session.context;
    add(tables, "customer", CustomerArrow::new(CustomerGenerator::new(SCALE, 1, 1)));
    add(tables, "lineitem", LineItemArrow::new(LineItemGenerator::new(SCALE, 1, 1)));
    add(tables, "nation", NationArrow::new(NationGenerator::new(SCALE, 1, 1)));
    add(tables, "orders", OrderArrow::new(OrderGenerator::new(SCALE, 1, 1)));
    add(tables, "part", PartArrow::new(PartGenerator::new(SCALE, 1, 1)));
    add(tables, "partsupp", PartSuppArrow::new(PartSuppGenerator::new(SCALE, 1, 1)));
    add(tables, "region", RegionArrow::new(RegionGenerator::new(SCALE, 1, 1)));
    add(tables, "supplier", SupplierArrow::new(SupplierGenerator::new(SCALE, 1, 1)));
    let answers = files(&shared("workloads/tpch/answers-sf0.1"));
    let text = answers.iter().map(|file| read(file) + "\n\n").collect::<String>();
    (session, text)
}

/// The plug-in, with a function for the cost of each join and all else free.
pub fn with_join_cost(
    cost: impl Fn(Algorithm, &Join, [f64; 3]) -> f64 + Send + Sync + 'static,
) -> Mocona {
    let free = |workers| Cluster { network: 0.0, startup: 0.0, ..Cluster::of_threads(workers) };
    let planner = Planner::new(Relational::default().with_cost(JoinCost(cost)));
    Mocona::new().with_planner(planner).with_cluster(free)
}

/// Takes the rows of the build side, of the probe side and of the result.
struct JoinCost<F>(F);

impl<F: Fn(Algorithm, &Join, [f64; 3]) -> f64 + Send + Sync + 'static> CostModel for JoinCost<F> {
    fn join(&self, algorithm: Algorithm, join: &Join, build: f64, probe: f64, rows: f64) -> f64 {
        self.0(algorithm, join, [build, probe, rows])
    }

    fn join_floor(&self, _: f64, _: f64, _: f64) -> f64 {
        0.0
    }

    fn join_rates(&self) -> JoinRates {
        JoinRates::default()
    }

    fn other(&self, _: &Op, _: f64, _: f64) -> f64 {
        0.0
    }
}
