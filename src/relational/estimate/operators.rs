//! The default estimate of each operator.

use std::sync::Arc;

use smallvec::SmallVec;

use super::equality::Matching;
use super::values::{Spread, Values, table_rows};
use super::{Detail, Estimate, Weights, bounded, selectivity, share};
use crate::relational::{
    Aggregate, ColumnId, Join, JoinKind, Op, Opaque, Output, RowsHint, Scalar, Total,
};

pub(super) fn estimate(op: &Op, inputs: &[&Estimate]) -> Estimate {
    let columns = op.columns(inputs.iter().map(|input| &input.columns));
    let mut detail = Detail { columns, ..Detail::default() };
    let rows = match op {
        Op::Scan(scan) => {
            detail.scan = Some(Arc::clone(scan));
            table_rows(&scan.table)
        }
        Op::Filter(predicate) => {
            detail.scan = inputs[0].scan().cloned();
            detail.filter = Some(predicate.clone());
            filter(predicate, inputs[0], &mut detail)
        }
        Op::Project(outputs) => {
            detail.scan = inputs[0].scan().cloned();
            compute(outputs, inputs[0], &mut detail);
            inputs[0].rows
        }
        Op::Aggregate(aggregate) | Op::StreamAggregate(aggregate) => {
            group(aggregate, inputs[0], &mut detail)
        }
        Op::Limit { skip, fetch } => {
            (inputs[0].rows - *skip as f64).min(fetch.map_or(f64::INFINITY, |fetch| fetch as f64))
        }
        Op::Opaque(opaque) => {
            detail.is_opaque = true;
            host(opaque, inputs, &mut detail)
        }
        // On one worker. The model allows for more.
        Op::TopN(_, rows) => return inputs[0].at_most(*rows as f64),
        Op::OrderBy(_) | Op::Sort(_) | Op::Shuffle(_) | Op::Broadcast | Op::Gather(_) => {
            return inputs[0].clone();
        }
        Op::JoinGraph(graph) => {
            return Estimate::of_graph(graph, inputs, Weights::new(graph, inputs));
        }
        Op::Join(two) | Op::HashJoin(two, _) | Op::MergeJoin(two) | Op::NestedLoopJoin(two, _) => {
            join(two, inputs, &mut detail)
        }
    };
    Estimate::detailed(Detail { rows: bounded(rows, 1.0), ..detail }, inputs)
}

fn filter(predicate: &Scalar, input: &Estimate, detail: &mut Detail) -> f64 {
    let narrow = |(column, tests): (ColumnId, &[&Scalar]), selectivity: f64| {
        let values = input.values(column);
        let mut spread = Spread { total: None, ..values.spread };
        let listed = tests.iter().filter_map(|test| test.listed_values()).min();
        let thinned = spread.distinct * share(selectivity / values.not_null());
        spread.distinct = listed.map_or(thinned, |n| spread.distinct.min(n as f64)).max(1.0);
        spread.guessed &= listed.is_none();
        spread.population = (spread.population * selectivity).max(spread.distinct);
        if tests.iter().any(|test| test.rejects_nulls(&|_| true)) {
            spread.null_fraction = 0.0;
        } else if tests.iter().any(|test| matches!(test, Scalar::IsNull(_))) {
            spread.null_fraction = 1.0;
        }
        detail.changed.push((column, spread));
    };
    input.rows * selectivity::by_column(predicate.conjuncts(), &|c| input.values(c), narrow)
}

/// Records the new columns among `outputs`.
fn compute(outputs: &[Output], input: &Estimate, detail: &mut Detail) {
    for output in outputs.iter().filter(|output| !output.is_kept()) {
        let spread = Values::of(&output.value, &|column| input.values(column)).spread;
        detail.changed.push((output.id, spread));
    }
}

fn group(aggregate: &Aggregate, input: &Estimate, detail: &mut Detail) -> f64 {
    // The columns of one table cannot make more groups than that table has rows left.
    let mut sources: SmallVec<(Option<ColumnId>, f64, f64), 4> = SmallVec::new();
    for output in &aggregate.groups {
        let values = Values::of(&output.value, &|column| input.values(column));
        let table = values.origin.map(|(scan, _)| scan.first);
        match sources.iter_mut().find(|source| table.is_some() && source.0 == table) {
            Some((_, groups, _)) => *groups *= values.present(),
            None => sources.push((table, values.present(), values.survivors)),
        }
    }
    let groups: f64 = sources.iter().map(|(_, groups, rows)| groups.min(*rows)).product();
    let rows = groups.min(input.rows);
    compute(&aggregate.groups, input, detail);
    for output in &aggregate.aggregates {
        let size = input.rows / rows.max(1.0);
        let total = added(&output.value, input).map(|(total, each)| (total, each * size));
        detail.changed.push((output.id, Spread { total, ..Spread::unknown(rows) }));
    }
    rows
}

/// What each row of `input` adds to an aggregate, if that is a total.
fn added(aggregate: &Scalar, input: &Estimate) -> Option<(Total, f64)> {
    let Scalar::Call(function, arguments) = aggregate else { return None };
    let values = arguments.first().and_then(Scalar::as_column).map(|column| input.values(column));
    let total = function.total?;
    let each = match total {
        Total::Count => 1.0,
        Total::Sum => values?.mean()?,
    };
    Some((total, each * values.map_or(1.0, |values| values.not_null())))
}

fn host(opaque: &Opaque, inputs: &[&Estimate], detail: &mut Detail) -> f64 {
    let rows = match opaque.rows {
        RowsHint::Sum => inputs.iter().map(|input| input.rows).sum(),
        RowsHint::First => inputs.first().map_or(1.0, |input| input.rows),
        RowsHint::About(rows) => rows as f64,
    };
    for column in opaque.columns.iter().filter(|column| column.sources != [column.id]) {
        let sources = column.sources.iter().zip(inputs).map(|(id, input)| input.values(*id).spread);
        if let Some(widest) = sources.max_by(|a, b| a.distinct.total_cmp(&b.distinct)) {
            detail.changed.push((column.id, widest));
        }
    }
    rows
}

fn join(join: &Join, inputs: &[&Estimate], detail: &mut Detail) -> f64 {
    let (left, right) = (inputs[0], inputs[1]);
    let lookup = |column| if left.columns.contains(column) { left } else { right }.values(column);
    let sides = || inputs.iter().map(|input| |column| input.columns.contains(column));
    let residual = join.residual.iter().map(|test| selectivity::across(test, sides(), &lookup));
    let matching = Matching::new(join, [left.rows, right.rows], residual.product(), &lookup);
    for (input, padding) in inputs.iter().zip(matching.padding(join.kind)) {
        detail.padded.extend(padding.map(|padding| (input.columns.clone(), padding)));
    }
    let rows = matching.rows(join.kind);
    for key in join.keys.iter().filter(|key| join.kind == JoinKind::Semi && !key.null_safe) {
        if let Some((column, within)) = key.left.as_column().zip(key.right.as_column()) {
            let (spread, population) = (lookup(column).spread, rows.max(1.0));
            let distinct = spread.distinct.min(lookup(within).present()).min(population);
            let within = Some(within);
            detail.changed.push((
                column,
                Spread { distinct, population, within, null_fraction: 0.0, ..spread },
            ));
        }
    }
    rows
}
