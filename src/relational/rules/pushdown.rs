//! Rules that move filters down through all but joins.

use rustc_hash::FxHashMap;

use super::filtered;
use crate::Call;
use crate::relational::{ColumnId, Op, Output, Relational, Scalar};

/// A conjunct grows to at most this many nodes by taking in the expressions that it reads.
/// Without a limit, a chain of projections could double it at each step.
const LARGEST_INLINED: usize = 128;

/// Makes one filter of a chain of them.
pub(super) fn merge_filters(call: &mut Call<'_, Relational>) {
    let (mut below, mut predicates) = (call.handle(0), Vec::new());
    while let Some((Op::Filter(predicate), &[input])) = call.expression(below) {
        predicates.push(predicate.clone());
        below = input;
    }
    if predicates.len() > 1 {
        call.emit(Op::Filter(Scalar::and(predicates.into_iter().rev())), [below]);
    }
}

/// Moves each conjunct that can go there to the inputs of the operator below the filter.
pub(super) fn push_filter(call: &mut Call<'_, Relational>) {
    let (Op::Filter(predicate), op, inputs) = (call.op(0), call.op(1), call.inputs(1)) else {
        return;
    };
    let Some(sources) = sources(op, inputs.len()) else { return };
    let (mut kept, mut pushed) = (Vec::new(), vec![Vec::new(); inputs.len()]);
    predicate.factor(&mut |conjunct| {
        let each: Option<Vec<_>> = sources.iter().map(|input| input.rewrite(&conjunct)).collect();
        match each {
            Some(each) => pushed.iter_mut().zip(each).for_each(|(list, one)| list.push(one)),
            None => kept.push(conjunct),
        }
    });
    if pushed.iter().all(Vec::is_empty) {
        return;
    }
    let inputs = inputs.iter().zip(pushed).map(|(&input, list)| filtered(call, input, list));
    let inputs: Vec<_> = inputs.collect();
    let below = call.node(op.clone(), inputs);
    let result = filtered(call, below, kept);
    call.emit_handle(result);
}

/// How an operator's columns follow from those of one input.
enum Source {
    /// It has the same ones.
    Same,
    /// A filter can pass only if all the columns that it reads are listed.
    Listed(FxHashMap<ColumnId, Scalar>),
}

/// The source of each input of `op`, unless no filter at all may pass it.
fn sources(op: &Op, inputs: usize) -> Option<Vec<Source>> {
    let computed = |outputs: &[Output]| {
        let stable = outputs.iter().filter(|output| !output.value.is_volatile());
        vec![Source::Listed(stable.map(|output| (output.id, output.value.clone())).collect())]
    };
    match op {
        Op::OrderBy(_) => Some(vec![Source::Same]),
        Op::Project(outputs) => Some(computed(outputs)),
        // Without groups there is a row even for no input, so not even `false` can pass.
        Op::Aggregate(aggregate) if !aggregate.groups.is_empty() => {
            Some(computed(&aggregate.groups))
        }
        Op::Opaque(opaque) => {
            let open = || opaque.columns.iter().filter(|column| column.sources.len() == inputs);
            let of = |input: usize| open().map(|c| (c.id, c.sources[input].into())).collect();
            open().next().map(|_| (0..inputs).map(|input| Source::Listed(of(input))).collect())
        }
        _ => None,
    }
}

impl Source {
    /// The conjunct in terms of the input, if it can run there.
    fn rewrite(&self, conjunct: &Scalar) -> Option<Scalar> {
        match self {
            _ if conjunct.is_volatile() => None,
            Source::Same => Some(conjunct.clone()),
            Source::Listed(values) if conjunct.reads_only(&|c| values.contains_key(&c)) => {
                let mut growth = 0;
                conjunct.each_column(&mut |column| growth += size(&values[&column]) - 1);
                let fits = growth == 0 || size(conjunct) + growth <= LARGEST_INLINED;
                fits.then(|| conjunct.substitute(&|column| values[&column].clone()))
            }
            Source::Listed(_) => None,
        }
    }
}

fn size(scalar: &Scalar) -> usize {
    1 + scalar.operands().iter().map(size).sum::<usize>()
}
