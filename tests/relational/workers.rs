//! Runs a plan as a cluster would: each worker applies each operator to its own rows alone.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use mocona::Plan;
use mocona::relational::{
    ColumnId, Distribution, HashKey, Op, Phase, Props, Relational, Scalar, Scan, explain,
};

use crate::interpret::{Relation, Row, apply, compare, evaluate};

pub const COUNT: usize = 3;

/// All rows of the result. Each step must have the order and the distribution that it claims.
pub fn run(plan: &Plan<Relational>, tables: &[Vec<Row>]) -> Relation {
    let shares = plan.fold(|step, inputs: &[Vec<Relation>]| {
        let columns = step.op.columns(inputs.iter().map(|input| &input[0].columns));
        let all = || inputs[0].iter().flat_map(|share| share.rows.iter().cloned());
        let rows = |worker: usize| match &step.op {
            Op::Scan(scan) => read(scan, &step.provided, worker, &tables[scan.id]),
            Op::Shuffle(keys) => all().filter(|row| home(keys, row) == worker).collect(),
            Op::Broadcast => all().collect(),
            Op::Gather(_) if worker > 0 => Vec::new(),
            Op::Gather(order) => {
                assert!(
                    inputs[0]
                        .iter()
                        .all(|it| it.rows.is_sorted_by(|a, b| compare(order, a, b).is_le()))
                );
                apply(
                    &step.op,
                    &[Relation { columns: columns.clone(), rows: all().collect() }],
                    tables,
                )
                .rows
            }
            Op::OrderBy(_) => inputs[0][worker].rows.clone(),
            Op::Aggregate(it)
                if it.groups.is_empty() && it.phase != Phase::Partial && worker > 0 =>
            {
                Vec::new()
            }
            op => {
                apply(op, &Vec::from_iter(inputs.iter().map(|it| it[worker].clone())), tables).rows
            }
        };
        let shares =
            (0..COUNT).map(|worker| Relation { columns: columns.clone(), rows: rows(worker) });
        let shares: Vec<_> = shares.collect();
        assert!(has(&shares, &step.provided), "{:?} in\n{}", step.op, explain(plan));
        shares
    });
    let columns = shares[0].columns.clone();
    Relation { columns, rows: shares.into_iter().flat_map(|share| share.rows).collect() }
}

fn read(scan: &Scan, provided: &Props, worker: usize, rows: &[Row]) -> Vec<Row> {
    let is_here = |(at, row): &(usize, &Row)| match &scan.table.layout.distribution {
        Distribution::Single => worker == 0,
        Distribution::Hashed(keys) => {
            home(keys, &(0..).map(ColumnId).zip(row.values().copied()).collect()) == worker
        }
        Distribution::Replicated if provided.distribution == Distribution::Replicated => true,
        _ => at % COUNT == worker,
    };
    rows.iter().enumerate().filter(is_here).map(|(_, row)| row.clone()).collect()
}

fn home(keys: &[HashKey], row: &Row) -> usize {
    let values: Vec<_> = keys.iter().map(|key| evaluate(&key[0], row)).collect();
    BuildHasherDefault::<DefaultHasher>::default().hash_one(values) as usize % COUNT
}

fn has(shares: &[Relation], Props { order, distribution }: &Props) -> bool {
    let is_placed = |(worker, share): (usize, &Relation)| match distribution {
        Distribution::Any => true,
        Distribution::Single => worker == 0 || share.rows.is_empty(),
        Distribution::Replicated => share.bag(&share.columns) == shares[0].bag(&share.columns),
        Distribution::Hashed(keys) => share.rows.iter().all(|row| {
            let agree = |key: &HashKey| {
                key.iter().all(|it: &Scalar| evaluate(it, row) == evaluate(&key[0], row))
            };
            home(keys, row) == worker && keys.iter().all(agree)
        }),
    };
    shares.iter().all(|share| share.rows.is_sorted_by(|a, b| compare(order, a, b).is_le()))
        && shares.iter().enumerate().all(is_placed)
}
