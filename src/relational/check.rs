//! Refuses malformed trees with a clear message, so that no rule has to.

use super::{ColumnId, ColumnSet, Distribution, JoinKind, Names, Op, Output, Scalar};
use crate::{Error, Tree};

/// How deeply a scalar may be nested. Rules recurse over scalars.
const DEEPEST_SCALAR: usize = 256;
/// All column IDs are below this. Rules keep bitsets and arrays over them.
const MOST_COLUMNS: u32 = 1 << 24;

#[derive(Clone)]
struct Scope {
    columns: ColumnSet,
    /// Those, and the hidden ones that a rule may bring back into view.
    reachable: ColumnSet,
}

pub(super) fn check(tree: &Tree<Op>) -> Result<(), Error> {
    let checked = tree.try_fold(|op, inputs| scope(op, inputs).map_err(|fault| (op, fault)));
    checked.map(drop).map_err(|(op, fault)| {
        let names = || Names::of(tree.walk().map(Tree::op));
        let fault = match fault {
            Fault::Inputs { expected, found } => format!("needs {expected} inputs, not {found}"),
            Fault::LargeId => format!("has a column ID of {MOST_COLUMNS} or more; count from zero"),
            Fault::Layout => {
                "is hashed on no column, or laid out by one that its table lacks".into()
            }
            Fault::Deep => {
                format!("has an expression nested over {DEEPEST_SCALAR} deep; flatten or split it")
            }
            Fault::Missing(column) => {
                format!("reads column {}, which its input does not have", names().column(column))
            }
            Fault::Twice(column) => format!(
                "gets column {} twice; give each use of a table its own column IDs",
                names().column(column)
            ),
        };
        Error::Invalid(format!("a {:?} operator {fault}", crate::Operator::kind(op)))
    })
}

enum Fault {
    Inputs { expected: usize, found: usize },
    LargeId,
    Layout,
    Deep,
    Missing(ColumnId),
    Twice(ColumnId),
}

fn scope(op: &Op, inputs: &[Scope]) -> Result<Scope, Fault> {
    let expected = match op {
        Op::Scan(_) => 0,
        Op::Opaque(_) => inputs.len(),
        Op::JoinGraph(graph) => graph.written.len() + 1,
        _ => 1 + usize::from(op.as_join().is_some()),
    };
    if inputs.len() != expected {
        return Err(Fault::Inputs { expected, found: inputs.len() });
    }
    if largest_new_id(op) >= u64::from(MOST_COLUMNS) {
        return Err(Fault::LargeId);
    }
    check_reads(op, inputs)?;
    if let Op::Scan(scan) = op
        && !scan.table.has_its_layout()
    {
        return Err(Fault::Layout);
    }

    let columns = op.columns(inputs.iter().map(|input| &input.columns));
    let mut reachable = ColumnSet::default();
    let is_transparent = match op {
        Op::Project(outputs) => outputs.iter().all(Output::is_kept),
        _ => matches!(op, Op::Filter(_) | Op::Join(_) | Op::JoinGraph(_)),
    };
    for input in inputs.iter().filter(|_| is_transparent) {
        if let Some(twice) = input.reachable.first_in(&reachable) {
            return Err(Fault::Twice(twice));
        }
        reachable.insert_all(&input.reachable);
    }
    if let Some(JoinKind::Mark(mark)) = op.as_join().map(|join| join.kind)
        && reachable.contains(mark)
    {
        return Err(Fault::Twice(mark));
    }
    reachable.insert_all(&columns);
    Ok(Scope { columns, reachable })
}

fn largest_new_id(op: &Op) -> u64 {
    let largest = match op {
        Op::Scan(scan) => return u64::from(scan.first.0) + scan.table.columns.len() as u64,
        Op::Project(outputs) => outputs.iter().map(|output| output.id).max(),
        Op::Aggregate(aggregate) | Op::StreamAggregate(aggregate) => {
            aggregate.outputs().map(|output| output.id).max()
        }
        Op::Opaque(opaque) => opaque.columns.iter().map(|column| column.id).max(),
        _ => op.as_join().and_then(|join| join.kind.mark()),
    };
    largest.map_or(0, |column| column.0.into())
}

fn check_reads(op: &Op, inputs: &[Scope]) -> Result<(), Fault> {
    let reads = |scalar: &Scalar| check_scalar(scalar, inputs, 0);
    match op {
        Op::Filter(predicate) => reads(predicate),
        Op::Project(outputs) => outputs.iter().try_for_each(|output| reads(&output.value)),
        Op::Aggregate(aggregate) | Op::StreamAggregate(aggregate) => {
            aggregate.outputs().try_for_each(|output| reads(&output.value))
        }
        Op::Shuffle(keys) => keys.iter().flatten().try_for_each(reads),
        Op::OrderBy(order) | Op::Sort(order) | Op::TopN(order, _) | Op::Gather(order) => {
            order.iter().try_for_each(|key| reads(&key.column.into()))
        }
        Op::Opaque(opaque) => {
            if let Distribution::Hashed(keys) = &opaque.requires {
                for input in inputs.chunks(1) {
                    keys.iter().flatten().try_for_each(|key| check_scalar(key, input, 0))?;
                }
            }
            let mut sources =
                opaque.columns.iter().flat_map(|c| c.sources.iter().zip(inputs.chunks(1)));
            sources.try_for_each(|(&source, input)| check_scalar(&source.into(), input, 0))
        }
        _ => op.as_join().map_or(Ok(()), |join| {
            for key in &join.keys {
                check_scalar(&key.left, &inputs[..1], 0)?;
                check_scalar(&key.right, &inputs[1..], 0)?;
            }
            join.residual.iter().try_for_each(reads)
        }),
    }
}

fn check_scalar(scalar: &Scalar, inputs: &[Scope], depth: usize) -> Result<(), Fault> {
    match *scalar {
        _ if depth > DEEPEST_SCALAR => Err(Fault::Deep),
        Scalar::Column(column) if !inputs.iter().any(|input| input.columns.contains(column)) => {
            Err(Fault::Missing(column))
        }
        _ => scalar.operands().iter().try_for_each(|one| check_scalar(one, inputs, depth + 1)),
    }
}
