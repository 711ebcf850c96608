//! Join ordering as the textbooks have it: an algebra of its own, commute, associate, no keys.
//!
//! ```text
//! cargo run --release --example textbook -- [--tables N] [--star] [--threads N] [--pruning MODE]
//! ```
//!
//! Cross products are allowed, so the rules reach every bushy tree. Most of what they build is a
//! duplicate, which the memo finds; it ends with one group for each subset of the tables.

use std::time::Instant;

use clap::Parser;
use mocona::{Config, Model, Node, Operator, Optimizer, Pattern, Pruning, Rule, Tree, Ways};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Op {
    Scan(usize),
    Join,
    HashJoin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    Scan,
    Join,
    HashJoin,
}

impl Operator for Op {
    type Kind = Kind;

    fn kind(&self) -> Kind {
        match self {
            Op::Scan(_) => Kind::Scan,
            Op::Join => Kind::Join,
            Op::HashJoin => Kind::HashJoin,
        }
    }

    fn is_physical(&self) -> bool {
        *self != Op::Join
    }
}

/// Tables, and the predicates between them with their selectivities.
#[derive(Clone)]
struct Query {
    rows: Vec<f64>,
    predicates: Vec<(usize, usize, f64)>,
}

/// A set of tables, and the rows of their join.
#[derive(Clone, Copy)]
struct Estimate {
    tables: u32,
    rows: f64,
}

impl Query {
    /// A chain or a star of foreign keys, some of whose rows a filter has removed.
    fn new(tables: usize, star: bool) -> Query {
        let rows: Vec<f64> = (0..tables).map(|t| 10f64.powi(1 + (5 + 5 * t as i32) % 6)).collect();
        let predicate =
            |t: usize| (if star { 0 } else { t - 1 }, t, (1 + t % 3) as f64 / 3.0 / rows[t]);
        Query { predicates: (1..tables).map(predicate).collect(), rows }
    }

    fn join_of(&self, tables: u32) -> Estimate {
        let has = |table: usize| tables >> table & 1 == 1;
        let sizes = (0..self.rows.len()).filter(|&t| has(t)).map(|t| self.rows[t]);
        let selectivities = self.predicates.iter().filter(|p| has(p.0) && has(p.1)).map(|p| p.2);
        Estimate { tables, rows: sizes.chain(selectivities).product() }
    }

    /// The tables joined in the order of their numbers.
    fn tree(&self) -> Tree<Op> {
        let scan = |table| Tree::leaf(Op::Scan(table));
        (1..self.rows.len()).fold(scan(0), |left, right| Tree::new(Op::Join, [left, scan(right)]))
    }
}

fn hash_join_cost(build: f64, probe: f64, output: f64) -> f64 {
    2.0 * build + probe + output
}

impl Model for Query {
    type Op = Op;
    type Facts = ();
    type Estimate = Estimate;
    type Props = ();

    fn facts(&self, _: &Op, _: &[&()]) {}

    fn estimate(&self, op: &Op, inputs: &[&Estimate]) -> Estimate {
        match op {
            Op::Scan(table) => self.join_of(1 << table),
            Op::Join | Op::HashJoin => self.join_of(inputs[0].tables | inputs[1].tables),
        }
    }

    fn ways(&self, node: &Node<'_, Self>, ways: &mut Ways<Self>) {
        let cost = match node.inputs {
            [build, probe] => {
                hash_join_cost(build.estimate.rows, probe.estimate.rows, node.estimate.rows)
            }
            _ => node.estimate.rows,
        };
        ways.add(cost, (), []);
    }
}

fn rules() -> [Rule<Query>; 3] {
    let join = || Pattern::op(Kind::Join);
    let commute = Rule::transformation("commute", join(), |call| {
        let inputs = call.inputs(0);
        call.emit(Op::Join, [inputs[1], inputs[0]]);
    });
    // (a ⋈ b) ⋈ c becomes a ⋈ (b ⋈ c). With commute, the way back is there too.
    let left_deep = Pattern::over(Kind::Join, [join(), Pattern::any()]);
    let associate = Rule::transformation("associate", left_deep, |call| {
        let (a, b, c) = (call.inputs(1)[0], call.inputs(1)[1], call.inputs(0)[1]);
        let bc = call.node(Op::Join, [b, c]);
        call.emit(Op::Join, [a, bc]);
    });
    let hash_join = Rule::implementation("hash_join", join(), |call| {
        call.emit(Op::HashJoin, call.inputs(0).iter().copied());
    });
    [commute.reversible(), associate.reversible(), hash_join]
}

#[derive(Parser)]
struct Args {
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u8).range(1..=32))]
    tables: u8,
    /// Join a star, not a chain.
    #[arg(long)]
    star: bool,
    #[arg(long, default_value_t = 1)]
    threads: usize,
    #[arg(long, default_value = "logical")]
    pruning: Pruning,
    /// Report the median time of this many searches.
    #[arg(long, default_value = "1")]
    repeat: std::num::NonZeroUsize,
}

fn main() -> Result<(), mocona::Error> {
    let args = Args::parse();
    let query = Query::new(args.tables.into(), args.star);
    let (tree, optimizer) = (query.tree(), Optimizer::new(query, rules()));
    let config = Config { pruning: args.pruning, ..Config::with_threads(args.threads) };
    let mut runs = Vec::new();
    for _ in 0..args.repeat.get() {
        let start = Instant::now();
        let result = optimizer.optimize(&tree, (), &config)?;
        runs.push((start.elapsed().as_secs_f64() * 1e3, result));
    }
    runs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (ms, result) = &runs[runs.len() / 2];
    println!("{result:?}optimize_ms {ms:.3}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tries every split of every subset.
    fn optimum(query: &Query) -> f64 {
        let rows = |tables: usize| query.join_of(tables as u32).rows;
        let mut best = vec![0.0; 1 << query.rows.len()];
        for set in 1..best.len() {
            let cost = |l: usize| {
                best[l] + best[set ^ l] + hash_join_cost(rows(l), rows(set ^ l), rows(set))
            };
            let splits = (1..set).filter(|left| left & set == *left);
            best[set] = splits.map(cost).reduce(f64::min).unwrap_or(rows(set));
        }
        best[best.len() - 1]
    }

    #[test]
    fn eight_tables_get_the_optimum_and_one_plan_at_every_thread_count() {
        for query in [Query::new(8, false), Query::new(8, true)] {
            let optimizer = Optimizer::new(query.clone(), rules());
            let first = optimizer.optimize(&query.tree(), (), &Config::default()).unwrap();
            assert!((first.cost / optimum(&query) - 1.0).abs() < 1e-9);
            for threads in [1, 2, 3, 8, 32] {
                for pruning in [Pruning::Off, Pruning::Logical] {
                    let config = Config { pruning, ..Config::with_threads(threads) };
                    let result = optimizer.optimize(&query.tree(), (), &config).unwrap();
                    assert_eq!(result.plan, first.plan, "{threads} threads, {pruning:?}");
                }
            }
        }
    }

    #[test]
    fn without_pruning_the_memo_ends_with_one_group_for_each_subset() {
        let query = Query::new(8, false);
        let optimizer = Optimizer::new(query.clone(), rules());
        for threads in [1, 2, 8] {
            let config = Config { pruning: Pruning::Off, ..Config::with_threads(threads) };
            let counts = optimizer.optimize(&query.tree(), (), &config).unwrap().counts;
            assert_eq!(counts.groups, 255, "{threads} threads");
            assert!(counts.merges > 0);
        }
    }
}
