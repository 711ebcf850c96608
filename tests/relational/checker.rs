//! Checks that each operator of a plan gets the order and the distribution that it needs.
//!
//! It reads the operators alone, and nothing that the search says they require or provide.

use mocona::Plan;
use mocona::relational::{
    Aggregate, ColumnId, ColumnSet, Comparison, Distribution, Join, JoinKind, Op, Order, Output,
    Phase, Relational, Scalar, Side, SortKey, explain,
};

/// Where the rows of a result are.
#[derive(Clone, PartialEq)]
enum Place {
    Spread,
    Single,
    Hashed(Vec<Scalar>),
    Copies,
    /// On each worker, so that they can be read as copies or as shares.
    Everywhere,
}

#[derive(Clone)]
struct Known {
    place: Place,
    order: Order,
    columns: ColumnSet,
    /// Pairs of expressions that agree in every row.
    equal: Vec<[Scalar; 2]>,
}

/// Panics at the first operator that would give wrong rows on so many workers.
pub fn check(plan: &Plan<Relational>, workers: usize) {
    let root = plan.fold(|step, inputs: &[Known]| {
        let known = derive(&step.op, inputs);
        let known =
            known.unwrap_or_else(|need| panic!("{:?} needs {need}\n{}", step.op, explain(plan)));
        assert!(workers > 1 || !matches!(step.op, Op::Shuffle(_) | Op::Broadcast | Op::Gather(_)));
        if workers == 1 { Known { place: Place::Single, ..known } } else { known }
    });
    assert!(root.place != Place::Copies, "the result is repeated\n{}", explain(plan));
}

fn need(holds: bool, what: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(what)
}

fn derive(op: &Op, inputs: &[Known]) -> Result<Known, &'static str> {
    let columns = op.columns(inputs.iter().map(|input| &input.columns));
    let equal = inputs.iter().flat_map(|input| input.equal.clone()).collect();
    let mut known = Known { place: Place::Spread, order: Order::new(), columns, equal };
    let keeps = |known: &mut Known| {
        (known.place, known.order) = (inputs[0].place.clone(), inputs[0].order.clone())
    };
    let is_row_by_row =
        matches!(op, Op::Filter(_) | Op::Project(_) | Op::Sort(_)) || op.as_join().is_some();
    need(is_row_by_row || inputs.iter().all(|it| it.place != Place::Copies), "each row once")?;
    match op {
        Op::Scan(scan) => {
            let column = |index: ColumnId| scan.column(index.0 as usize);
            let layout = &scan.table.layout;
            known.order = layout
                .order
                .iter()
                .map(|it| SortKey { column: column(it.column), ..*it })
                .collect();
            known.place = match &layout.distribution {
                Distribution::Any => Place::Spread,
                Distribution::Single => Place::Single,
                Distribution::Replicated => Place::Everywhere,
                Distribution::Hashed(keys) => Place::Hashed(
                    keys.iter().map(|key| column(key[0].as_column().unwrap()).into()).collect(),
                ),
            };
        }
        Op::Filter(test) => {
            keeps(&mut known);
            for conjunct in test.conjuncts() {
                if let Scalar::Compare(Comparison::Eq, pair) = conjunct {
                    known.equal.push((**pair).clone());
                }
            }
            known.draws(test.is_volatile())?;
        }
        Op::Project(outputs) => {
            keeps(&mut known);
            known.defines(outputs);
            known.draws(outputs.iter().any(|output| output.value.is_volatile()))?;
        }
        Op::Aggregate(aggregate) | Op::StreamAggregate(aggregate) => {
            group(aggregate, matches!(op, Op::StreamAggregate(_)), &inputs[0], &mut known)?;
        }
        Op::OrderBy(_) | Op::Limit { .. } => {
            need(inputs[0].place == Place::Single, "one worker")?;
            need(!matches!(op, Op::OrderBy(order) if !inputs[0].is_sorted(order)), "its order")?;
            keeps(&mut known);
        }
        Op::Sort(order) | Op::TopN(order, _) => {
            (known.place, known.order) = (inputs[0].place.clone(), order.clone())
        }
        Op::Shuffle(keys) => {
            need(
                keys.iter().flatten().all(|key| key.columns().is_subset(&known.columns)),
                "its keys",
            )?;
            known.place = Place::Hashed(keys.iter().map(|key| key[0].clone()).collect());
        }
        Op::Broadcast => known.place = Place::Copies,
        Op::Gather(order) => {
            need(inputs[0].is_sorted(order), "sorted streams")?;
            (known.place, known.order) = (Place::Single, order.clone());
        }
        Op::Opaque(opaque) => {
            let fits = |input: &Known| match &opaque.requires {
                Distribution::Any => true,
                Distribution::Hashed(keys) => input.brings_together(keys.iter().map(|key| &key[0])),
                _ => input.place == Place::Single,
            };
            need(inputs.iter().all(fits), "what it says")?;
            if inputs.len() > 1 {
                known.equal.clear();
            }
            if opaque.requires == Distribution::Single {
                known.place = Place::Single;
            }
        }
        Op::Join(_) | Op::JoinGraph(_) => return Err("an algorithm"),
        Op::HashJoin(two, side) | Op::NestedLoopJoin(two, side) => {
            join(two, Some(*side), inputs, &mut known)?
        }
        Op::MergeJoin(two) => join(two, None, inputs, &mut known)?,
    }
    Ok(known)
}

fn group(
    aggregate: &Aggregate,
    streams: bool,
    input: &Known,
    known: &mut Known,
) -> Result<(), &'static str> {
    let values = || aggregate.groups.iter().map(|group| &group.value);
    if aggregate.phase != Phase::Partial {
        need(input.brings_together(values()), "each group on one worker")?;
        known.place = input.place.clone();
    }
    if streams {
        let is_group =
            |key: &&SortKey| values().any(|value| input.agree(value, &key.column.into()));
        known.order = input.order.iter().take_while(is_group).copied().collect();
        let is_sorted =
            |value| known.order.iter().any(|key| input.agree(value, &key.column.into()));
        need(values().all(is_sorted), "its groups in order")?;
    }
    known.defines(&aggregate.groups);
    Ok(())
}

/// Without a side to build on, it is a merge.
fn join(
    join: &Join,
    built: Option<Side>,
    inputs: &[Known],
    known: &mut Known,
) -> Result<(), &'static str> {
    use JoinKind::{Anti, Full, Inner, Left, Mark, NullAwareAnti, Right, Semi};
    let [left, right] = inputs else { return Err("two inputs") };
    let is_key = |a: &Scalar, b: &Scalar| {
        join.keys.iter().any(|key| left.agree(a, &key.left) && right.agree(b, &key.right))
    };
    known.place = match (&left.place, &right.place, join.kind, built) {
        (Place::Single, Place::Single, ..) => Place::Single,
        (
            probe,
            Place::Copies | Place::Everywhere,
            Inner | Left | Semi | Anti | Mark(_),
            Some(Side::Right),
        )
        | (Place::Copies | Place::Everywhere, probe, Inner | Right, Some(Side::Left)) => {
            match probe {
                Place::Copies => return Err("one input that is not copied"),
                Place::Everywhere => Place::Spread,
                _ => probe.clone(),
            }
        }
        (Place::Hashed(a), Place::Hashed(b), kind, _) if kind != NullAwareAnti => {
            need(
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_key(a, b)),
                "partitions that match",
            )?;
            match kind {
                Full => Place::Spread,
                Right => right.place.clone(),
                _ => left.place.clone(),
            }
        }
        _ => return Err("rows that match on one worker"),
    };
    if built.is_none() {
        let pairs = left.order.iter().zip(&right.order).take_while(|(a, b)| {
            (a.descending, a.nulls_first) == (b.descending, b.nulls_first)
                && is_key(&a.column.into(), &b.column.into())
        });
        let covers = |key: &Scalar| pairs.clone().any(|(a, _)| left.agree(key, &a.column.into()));
        need(join.keys.iter().all(|key| covers(&key.left)), "inputs in the order of its keys")?;
        known.order = left.order.clone();
    }
    // Padding keeps two columns equal, but not a column and an expression.
    let holds = |(input, is_padded): (&Known, bool)| {
        let pairs = input
            .equal
            .iter()
            .filter(|pair| !is_padded || pair.iter().all(|it| it.as_column().is_some()));
        pairs.cloned().collect::<Vec<_>>()
    };
    known.equal = holds((left, join.kind.pads_left()));
    known.equal.extend(
        holds((right, join.kind.pads_right())).into_iter().filter(|_| join.kind.keeps_right()),
    );
    known.equal.extend(
        join.keys
            .iter()
            .filter(|_| join.kind == Inner)
            .map(|key| [key.left.clone(), key.right.clone()]),
    );
    Ok(())
}

impl Known {
    fn agree(&self, a: &Scalar, b: &Scalar) -> bool {
        let mut class = vec![a];
        while let Some(pair) =
            self.equal.iter().find(|[x, y]| class.contains(&x) != class.contains(&y))
        {
            class.extend(pair);
        }
        class.contains(&b)
    }

    fn is_sorted(&self, order: &Order) -> bool {
        let same = |(a, b): (&SortKey, &SortKey)| {
            SortKey { column: b.column, ..*a } == *b
                && self.agree(&a.column.into(), &b.column.into())
        };
        order.len() <= self.order.len() && order.iter().zip(&self.order).all(same)
    }

    /// Whether rows that agree in `values` are on one worker.
    fn brings_together<'a>(&self, values: impl Iterator<Item = &'a Scalar> + Clone) -> bool {
        match &self.place {
            Place::Hashed(keys) => {
                keys.iter().all(|key| values.clone().any(|it| self.agree(key, it)))
            }
            place => *place == Place::Single,
        }
    }

    fn defines(&mut self, outputs: &[Output]) {
        let stable = outputs.iter().filter(|output| !output.value.is_volatile());
        self.equal.extend(stable.map(|output| [output.id.into(), output.value.clone()]));
    }

    /// Workers draw different values, so their copies would no longer be the same.
    fn draws(&mut self, is_volatile: bool) -> Result<(), &'static str> {
        if is_volatile && self.place == Place::Everywhere {
            self.place = Place::Spread;
        }
        need(!is_volatile || self.place != Place::Copies, "each row once")
    }
}
