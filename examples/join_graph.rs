//! Orders the joins of bare graphs under C_out, with each file's rows as a custom estimator.
//!
//! ```text
//! cargo run --release --example join_graph -- [--threads N] [--pruning MODE] [--exact] [--repeat N] GRAPH...
//! ```
//!
//! A file has `n m s` on its first line, the `n` aliases on the second, and the `m` edges as pairs
//! of indexes on the third. Then come either `s` lines of `bitset rows`, one for each connected
//! subset, or, where `s` is 0, the `n` row counts and the `m` independent selectivities.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use mocona::relational::{
    Budget, COut, Column, ColumnId, Estimate, Estimator, Join, JoinGraph, JoinKey, JoinKind, Op,
    Planner, Relational, Scan, SetRows, Table, Weights, explain,
};
use mocona::{Config, Pruning, Tree};
use rustc_hash::{FxHashMap, FxHashSet};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The rows of a graph's subsets, by bitset.
type TrueRows = FxHashMap<u64, f64>;

/// A join graph as a file has it.
struct Graph {
    aliases: Vec<String>,
    rows: Vec<f64>,
    /// The two relations of each edge, and its selectivity.
    edges: Vec<(usize, usize, f64)>,
    true_rows: Option<Arc<TrueRows>>,
}

/// Reads the next word of a file as a `T`.
fn next<'a, T: FromStr>(words: &mut impl Iterator<Item = &'a str>, what: &str) -> Result<T> {
    let word = words.next().with_context(|| format!("the file ends where {what} should be"))?;
    word.parse().ok().with_context(|| format!("\"{word}\" is not {what}"))
}

fn next_factor<'a>(words: &mut impl Iterator<Item = &'a str>, what: &str) -> Result<f64> {
    let number: f64 = next(words, what)?;
    ensure!(number >= 0.0 && number.is_finite(), "{number} is not {what}");
    Ok(number)
}

impl Graph {
    fn parse(text: &str) -> Result<Graph> {
        let words = &mut text.trim_start_matches('\u{feff}').split_whitespace();
        let count: NonZeroUsize = next(words, "a count of relations")?;
        let (n, m, s): (_, usize, usize) =
            (count.get(), next(words, "a count of edges")?, next(words, "a count of subsets")?);
        let aliases = (0..n).map(|_| next(words, "an alias")).collect::<Result<_>>()?;
        let mut edges = Vec::new();
        for _ in 0..m {
            let (a, b) = (next(words, "a relation's index")?, next(words, "a relation's index")?);
            ensure!(
                a < n && b < n && a != b,
                "{a} {b} is not an edge between two of {n} relations"
            );
            edges.push((a, b, 1.0));
        }
        let mut graph = Graph { aliases, rows: Vec::new(), edges, true_rows: None };
        if s == 0 {
            graph.rows =
                (0..n).map(|_| next_factor(words, "a row count")).collect::<Result<_>>()?;
            for edge in &mut graph.edges {
                edge.2 = next_factor(words, "a selectivity")?;
            }
        } else {
            let subset = |_| Ok((next(words, "a bitset")?, next_factor(words, "a row count")?));
            graph.set_true_rows((0..s).map(subset).collect::<Result<_>>()?)?;
        }
        if let Some(word) = words.next() {
            bail!("\"{word}\" comes after all that the first line announces");
        }
        Ok(graph)
    }

    /// Takes the rows of subsets, if they cover all that the search can ask for.
    fn set_true_rows(&mut self, rows: TrueRows) -> Result<()> {
        let count = self.aliases.len();
        ensure!(count <= 64, "a bitset holds 64 relations, and there are {count}");
        let of =
            |set: u64| rows.get(&set).copied().with_context(|| format!("subset {set} has no rows"));
        self.rows = (0..count).map(|relation| of(1 << relation)).collect::<Result<_>>()?;
        let mut whole = false;
        let mut todo: Vec<u64> = (0..count).map(|relation| 1 << relation).collect();
        let mut seen = FxHashSet::default();
        while let Some(set) = todo.pop() {
            of(set)?;
            whole |= set.count_ones() as usize == count;
            let edges = self.edges.iter().map(|&(a, b, _)| 1 << a | 1 << b);
            todo.extend(
                edges
                    .filter(|edge| edge & set != 0)
                    .map(|edge| set | edge)
                    .filter(|&set| seen.insert(set)),
            );
        }
        ensure!(
            whole,
            "the graph is not connected, so its subsets do not give the rows of its joins"
        );
        self.true_rows = Some(Arc::new(rows));
        Ok(())
    }

    /// The relations joined in the file's order, with a column at each end of each edge, and the
    /// estimator for that tree.
    fn query(&self) -> (Tree<Op>, FileRows) {
        let mut ends: Vec<Vec<usize>> = vec![Vec::new(); self.aliases.len()];
        for (edge, &(a, b, _)) in self.edges.iter().enumerate() {
            ends[a].push(edge);
            ends[b].push(edge);
        }
        let mut selectivities = Vec::new();
        let mut first_ends: Vec<Option<ColumnId>> = vec![None; self.edges.len()];
        let mut tree = None;
        for (id, alias) in self.aliases.iter().enumerate() {
            let first = ColumnId(selectivities.len() as u32);
            let (mut table, mut join) =
                (Table::new(alias, self.rows[id]), Join::new(JoinKind::Inner));
            for &edge in &ends[id] {
                let column = ColumnId(selectivities.len() as u32);
                table.columns.push(Column::new(format!("e{edge}")));
                selectivities.push(self.edges[edge].2);
                let earlier = first_ends[edge].replace(column);
                join.keys.extend(earlier.map(|earlier| JoinKey::columns(earlier, column)));
            }
            let scan = Scan { id, table: table.into(), alias: alias.clone(), first };
            let scan = Tree::leaf(Op::Scan(scan.into()));
            tree = Some(match tree {
                Some(left) => Tree::new(Op::Join(join.into()), [left, scan]),
                None => scan,
            });
        }
        (
            tree.expect("a graph has a relation"),
            FileRows { selectivities, true_rows: self.true_rows.clone() },
        )
    }
}

/// Estimates from a file's numbers.
struct FileRows {
    /// The selectivity of each column's edge.
    selectivities: Vec<f64>,
    true_rows: Option<Arc<TrueRows>>,
}

impl Estimator for FileRows {
    fn weigh(&self, graph: &JoinGraph, leaves: &[&Estimate]) -> Weights {
        // An edge is a class of two columns, and keeps one pair in as many as they have values.
        let distinct = |column: ColumnId| 1.0 / self.selectivities[column.0 as usize];
        let sets = self.true_rows.clone().map(|rows| {
            // The leaves are not in the file's order, so sets are translated, four bits at a time.
            let mut tables = vec![[0u64; 16]; leaves.len().div_ceil(4)];
            for (at, leaf) in leaves.iter().enumerate() {
                let bit = 1 << leaf.scan().expect("every leaf is a scan").id;
                let holding = (0..16).filter(|four| four >> (at % 4) & 1 == 1);
                holding.for_each(|four| tables[at / 4][four] |= bit);
            }
            Arc::new(move |words: &[u64]| {
                let fours = (0..).map(|at| (words[0] >> (4 * at)) as usize % 16);
                rows[&tables.iter().zip(fours).map(|(table, four)| table[four]).sum()]
            }) as SetRows
        });
        Weights {
            leaves: leaves.iter().map(|leaf| leaf.rows).collect(),
            classes: graph.classes.iter().map(|class| vec![distinct(class[0].column); 2]).collect(),
            sets,
            ..Weights::default()
        }
    }
}

/// Reads a file, and returns its query with a planner for it.
fn load(path: &Path, budget: Budget) -> Result<(Tree<Op>, Planner)> {
    let (tree, rows) = Graph::parse(&std::fs::read_to_string(path)?)?.query();
    let model = Relational::default().with_cost(COut).with_estimator(rows);
    Ok((tree, Planner::new(model).with_budget(budget)))
}

#[derive(Parser)]
#[command(
    about = "Orders the joins of bare graphs under C_out, and prints a line of JSON for each"
)]
struct Args {
    /// The default is one for each core.
    #[arg(long)]
    threads: Option<NonZeroUsize>,
    /// off, physical, logical or aggressive.
    #[arg(long, default_value = "logical")]
    pruning: Pruning,
    /// Search every order, however long that takes.
    #[arg(long)]
    exact: bool,
    /// Report the median time of this many runs.
    #[arg(long, default_value = "1")]
    repeat: NonZeroUsize,
    #[arg(required = true)]
    graphs: Vec<PathBuf>,
}

fn report(path: &Path, args: &Args, config: &Config) -> Result<serde_json::Value> {
    let (tree, planner) = load(path, if args.exact { Budget::Exact } else { Budget::Auto })?;
    let mut times = Vec::new();
    let result = loop {
        let start = Instant::now();
        let result = planner.plan(&tree, config)?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
        if times.len() == args.repeat.get() {
            break result;
        }
    };
    times.sort_by(f64::total_cmp);
    let counts = result.counts;
    Ok(serde_json::json!({
        "query": path.to_string_lossy(),
        "cost": result.cost,
        "rows": result.plan.op().estimate.rows,
        "exact": result.exact,
        "optimize_ms": times[times.len() / 2],
        "plan": explain(&result.plan),
        "search": {
            "groups": counts.groups,
            "alternatives": counts.alternatives,
            "pruned": counts.pruned,
            "tasks": counts.tasks,
        },
    }))
}

fn run(args: &Args) -> Result<()> {
    let threads = args.threads.map_or_else(std::thread::available_parallelism, Ok)?;
    let config = Config { pruning: args.pruning, ..Config::with_threads(threads.get()) };
    for path in &args.graphs {
        let line = report(path, args, &config).with_context(|| path.display().to_string())?;
        if writeln!(std::io::stdout(), "{line}").is_err() {
            break;
        }
    }
    Ok(())
}

fn main() -> std::process::ExitCode {
    let outcome = run(&Args::parse()).inspect_err(|error| eprintln!("error: {error:#}"));
    outcome.map_or(std::process::ExitCode::FAILURE, |()| std::process::ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg_attr(not(shared), ignore = "set MOCONA_SHARED")]
    fn every_job_graph_gets_its_known_optimum_and_one_plan_at_every_thread_count() {
        let folder =
            Path::new(&std::env::var("MOCONA_SHARED").unwrap()).join("workloads/true-rows");
        let optimal = std::fs::read_to_string(folder.join("optimal.tsv")).unwrap();
        assert_eq!(optimal.lines().skip(1).count(), 113);
        for line in optimal.lines().skip(1) {
            let fields: Vec<&str> = line.split('\t').collect();
            let (tree, planner) = load(&folder.join("job").join(fields[0]), Budget::Auto).unwrap();
            let first = planner.plan(&tree, &Config::default()).unwrap();
            assert!(first.exact, "{line}");
            assert_eq!(first.cost, fields[3].parse::<f64>().unwrap(), "{line}");
            let unpruned = Config { pruning: Pruning::Off, ..Config::with_threads(2) };
            for config in [2, 3, 8, 32].map(Config::with_threads).into_iter().chain([unpruned]) {
                assert_eq!(planner.plan(&tree, &config).unwrap().plan, first.plan, "{line}");
            }
        }
    }

    #[test]
    fn a_faulty_file_is_refused_with_its_fault() {
        for (text, fault) in [
            ("2 1 0\na b\n0 1\n10 20", "the file ends where a selectivity should be"),
            ("2 1 0\na b\n0 2\n10 20\n0.1", "0 2 is not an edge between two of 2 relations"),
            ("2 1 0\na b\n0 1\n10 -2\n0.1", "-2 is not a row count"),
            ("2 1 2\na b\n0 1\n1 10\n2 20", "subset 3 has no rows"),
        ] {
            assert_eq!(Graph::parse(text).err().unwrap().to_string(), fault);
        }
    }
}
