//! Runs trees, logical or physical, on small tables of integers.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use mocona::Tree;
use mocona::relational::{
    Aggregate, ColumnId, ColumnSet, Comparison, Join, JoinKind, Op, Order, Output, Scalar,
};

use crate::splits;

/// A value, where `None` is NULL, and truth is 1 or 0.
pub type Cell = Option<i64>;
pub type Row = BTreeMap<ColumnId, Cell>;

#[derive(Clone, Debug, PartialEq)]
pub struct Relation {
    pub columns: ColumnSet,
    pub rows: Vec<Row>,
}

impl Relation {
    /// The rows cut down to `columns`, in an order that does not depend on the plan.
    pub fn bag(&self, columns: &ColumnSet) -> Vec<Vec<Cell>> {
        let cut = |row: &Row| columns.iter().map(|column| row[&column]).collect();
        let mut bag: Vec<_> = self.rows.iter().map(cut).collect();
        bag.sort();
        bag
    }
}

/// `tables` has the rows of each scan, by its ID.
pub fn run(tree: &Tree<Op>, tables: &[Vec<Row>]) -> Relation {
    tree.fold(|op, inputs| apply(op, inputs, tables))
}

pub fn apply(op: &Op, inputs: &[Relation], tables: &[Vec<Row>]) -> Relation {
    let input = || inputs[0].rows.iter();
    let rows = match op {
        Op::Scan(scan) => tables[scan.id].clone(),
        Op::Filter(predicate) => input().filter(|row| holds(predicate, row)).cloned().collect(),
        Op::Project(outputs) => input().map(|row| project(outputs, row)).collect(),
        Op::Aggregate(aggregate) | Op::StreamAggregate(aggregate) => {
            group(aggregate, &inputs[0].rows, matches!(op, Op::StreamAggregate(_)))
        }
        Op::OrderBy(order) | Op::Sort(order) | Op::Gather(order) => sorted(order, &inputs[0].rows),
        Op::TopN(order, rows) => {
            sorted(order, &inputs[0].rows).into_iter().take(*rows as usize).collect()
        }
        Op::Limit { skip, fetch } => {
            input().skip(*skip as usize).take(fetch.unwrap_or(u64::MAX) as usize).cloned().collect()
        }
        // The only opaque operator of these tests is UNION ALL.
        Op::Opaque(union) => (inputs.iter().enumerate())
            .flat_map(|(at, input)| input.rows.iter().map(move |row| (at, row)))
            .map(|(at, row)| union.columns.iter().map(|c| (c.id, row[&c.sources[at]])).collect())
            .collect(),
        Op::JoinGraph(graph) => splits::run_every_tree(graph, inputs).rows,
        _ => join(op.as_join().unwrap(), &inputs[0], &inputs[1]),
    };
    Relation { columns: op.columns(inputs.iter().map(|input| &input.columns)), rows }
}

fn sorted(order: &Order, rows: &[Row]) -> Vec<Row> {
    let mut rows = rows.to_vec();
    rows.sort_by(|a, b| compare(order, a, b));
    rows
}

/// The aggregates are `count` and `sum`. A stream sees only the group of the row before.
fn group(aggregate: &Aggregate, rows: &[Row], streams: bool) -> Vec<Row> {
    let mut groups: Vec<(Row, Vec<&Row>)> = Vec::new();
    groups.extend(aggregate.groups.is_empty().then(Default::default));
    for row in rows {
        let key = project(&aggregate.groups, row);
        let seen = if streams { 1 } else { groups.len() };
        match groups.iter_mut().rev().take(seen).find(|group| group.0 == key) {
            Some(group) => group.1.push(row),
            None => groups.push((key, vec![row])),
        }
    }
    let result = |output: &Output, rows: &[&Row]| match &output.value {
        Scalar::Call(_, arguments) if arguments.is_empty() => Some(rows.len() as i64),
        call => {
            rows.iter().filter_map(|row| evaluate(&call.operands()[0], row)).reduce(|a, b| a + b)
        }
    };
    let finish = |(mut key, rows): (Row, Vec<&Row>)| {
        key.extend(aggregate.aggregates.iter().map(|output| (output.id, result(output, &rows))));
        key
    };
    groups.into_iter().map(finish).collect()
}

pub fn compare(order: &Order, a: &Row, b: &Row) -> Ordering {
    let keys = order.iter().map(|key| match (a[&key.column], b[&key.column]) {
        (Some(a), Some(b)) if key.descending => b.cmp(&a),
        (Some(a), Some(b)) => a.cmp(&b),
        (a, b) if key.nulls_first => a.is_some().cmp(&b.is_some()),
        (a, b) => a.is_none().cmp(&b.is_none()),
    });
    keys.fold(Ordering::Equal, Ordering::then)
}

fn project(outputs: &[Output], row: &Row) -> Row {
    outputs.iter().map(|output| (output.id, evaluate(&output.value, row))).collect()
}

/// Keeps the order of the left input, as a merge join does.
fn join(join: &Join, left: &Relation, right: &Relation) -> Vec<Row> {
    let keys: Vec<_> = join.keys.iter().map(|key| key.to_scalar()).collect();
    let is_match = |row: &Row| {
        let unknown = join.kind == JoinKind::NullAwareAnti;
        keys.iter().all(|key| evaluate(key, row).map_or(unknown, |truth| truth == 1))
            && join.residual.iter().all(|conjunct| holds(conjunct, row))
    };
    let pad = |row: &Row, other: &Relation| -> Row {
        row.clone().into_iter().chain(other.columns.iter().map(|c| (c, None))).collect()
    };
    let (mut rows, mut matched) = (Vec::new(), vec![false; right.rows.len()]);
    for row in &left.rows {
        let mut pairs = Vec::new();
        for (other, matched) in right.rows.iter().zip(&mut matched) {
            let pair: Row = row.iter().chain(other).map(|(c, cell)| (*c, *cell)).collect();
            if is_match(&pair) {
                *matched = true;
                pairs.push(pair);
            }
        }
        let found = !pairs.is_empty();
        match join.kind {
            JoinKind::Semi => rows.extend(found.then(|| row.clone())),
            JoinKind::Anti | JoinKind::NullAwareAnti => rows.extend((!found).then(|| row.clone())),
            JoinKind::Mark(mark) => {
                rows.push(row.clone().into_iter().chain([(mark, Some(found.into()))]).collect());
            }
            JoinKind::Left | JoinKind::Full if !found => rows.push(pad(row, right)),
            _ => rows.append(&mut pairs),
        }
    }
    if matches!(join.kind, JoinKind::Right | JoinKind::Full) {
        let unmatched = right.rows.iter().zip(matched).filter(|(_, matched)| !matched);
        rows.extend(unmatched.map(|(row, _)| pad(row, left)));
    }
    rows
}

fn holds(predicate: &Scalar, row: &Row) -> bool {
    evaluate(predicate, row) == Some(1)
}

pub fn evaluate(scalar: &Scalar, row: &Row) -> Cell {
    let cells: Vec<Cell> = scalar.operands().iter().map(|one| evaluate(one, row)).collect();
    let decided_by = |truth: i64, cells: &[Cell]| match cells.contains(&Some(truth)) {
        true => Some(truth),
        false => (!cells.contains(&None)).then_some(1 - truth),
    };
    let test = |test: Comparison, a: Cell, b: Cell| Some(i64::from(test.holds(a?.cmp(&b?))));
    match scalar {
        Scalar::Column(column) => row[column],
        Scalar::Literal(literal) => literal.value.number().map(|number| number as i64),
        Scalar::Compare(Comparison::NotDistinct, _) => Some((cells[0] == cells[1]).into()),
        Scalar::Compare(comparison, _) => test(*comparison, cells[0], cells[1]),
        Scalar::And(_) => decided_by(0, &cells),
        Scalar::Or(_) => decided_by(1, &cells),
        Scalar::Not(_) => Some(1 - cells[0]?),
        Scalar::IsNull(_) => Some(cells[0].is_none().into()),
        Scalar::In(_) => {
            let each = cells[1..].iter().map(|item| test(Comparison::Eq, cells[0], *item));
            decided_by(1, &each.collect::<Vec<_>>())
        }
        Scalar::Like(_) => test(Comparison::Eq, cells[0], cells[1]),
        Scalar::Call(function, _) if function.strict => {
            Some(cells.into_iter().sum::<Cell>()?.rem_euclid(3))
        }
        Scalar::Call(..) => Some(cells[0].unwrap_or(0)),
    }
}
