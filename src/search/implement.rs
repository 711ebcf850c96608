//! The implement task: from a logical alternative to physical operators, and on to their ways.

use smallvec::SmallVec;

use super::optimize::{Agenda, Job};
use super::propagate::{Adopt, Inputs, Propagate, solved};
use super::round::Round;
use super::worker::{Made, Need, Worker};
use super::{explore, stream};
use crate::cost::Cost;
use crate::error::Error;
use crate::memo::{ExprId, GroupId, Memo, Rank, Winner};
use crate::model::{Input, Model, Node, Operator, Properties, Way};
use crate::rule::{Handle, Handles, Matched};

/// Implements one expression of a listed group.
pub(super) fn expression<M: Model>(
    worker: &mut Worker<'_, M>,
    round: &mut Round<M>,
    agenda: &mut Agenda<M>,
    id: ExprId,
) -> Result<(), Need<M>> {
    let expr = worker.memo.expr(id);
    let rules = worker.rules.of(expr.op.kind());
    explore::complete_below(worker, expr, rules.implementations.levels)?;
    if !rules.streams.is_empty() {
        agenda.push(Job::Open(stream::Open::new(id)));
    }
    if expr.op.is_physical() {
        agenda.push(Physical::job(expr.op.clone(), expr.inputs.clone(), None));
    }
    fire(worker, round, agenda, expr.matched(), None);
    Ok(())
}

/// Fires the implementation rules on an alternative. A streamed one brings its estimate and rank.
#[inline]
pub(super) fn fire<'s: 'm, 'm, M: Model>(
    worker: &mut Worker<'s, M>,
    round: &mut Round<M>,
    agenda: &mut Agenda<M>,
    root: Matched<'m, M::Op>,
    streamed: Option<(&M::Estimate, Rank)>,
) {
    let (memo, index) = (worker.memo, worker.rules);
    let mut forms = 0;
    let mut take = |worker: &mut Worker<'s, M>, made| match (made, streamed) {
        (Made::Group(group), None) => agenda.push(Adopt::job(group, None)),
        // A split's bound counts on an operator over both of its inputs.
        (Made::Group(_), Some(_)) => {}
        (Made::Expr(op, inputs), Some((estimate, rank))) => {
            forms += 1;
            if inputs.iter().all(|input| root.inputs.iter().any(|solved| solved.0 == input.0)) {
                ways(worker, round, agenda, &op, &inputs, Some(estimate), rank.form(forms));
            } else {
                let streamed = Some((estimate.clone(), rank.form(forms)));
                agenda.push(Physical::job(op, inputs, streamed));
            }
        }
        (Made::Expr(op, inputs), None) => agenda.push(Physical::job(op, inputs, None)),
    };
    let selection = &index.of(root.op.kind()).implementations;
    for &rule in &selection.rules {
        let pattern = &index.rules[rule].pattern;
        if streamed.is_none() || pattern.depth() == 1 {
            pattern.bind(memo, Matched { ..root }, |bound| worker.fire(rule, bound, &mut take));
        }
    }
}

/// A physical operator that waits for the cheapest plans of its inputs, which fix their estimates.
pub(super) struct Physical<M: Model> {
    op: M::Op,
    groups: Handles,
    streamed: Option<(M::Estimate, Rank)>,
    inputs: Inputs,
}

impl<M: Model> Physical<M> {
    fn job(op: M::Op, groups: Handles, streamed: Option<(M::Estimate, Rank)>) -> Job<M> {
        Job::Physical(Box::new(Physical { op, groups, streamed, inputs: Inputs::new(Cost::ZERO) }))
    }

    pub fn step(
        &mut self,
        worker: &mut Worker<'_, M>,
        round: &mut Round<M>,
        agenda: &mut Agenda<M>,
    ) -> Result<(), Need<M>> {
        let Physical { op, groups, streamed, inputs } = self;
        let (estimate, rank) = streamed.as_ref().map(|(estimate, rank)| (estimate, *rank)).unzip();
        let rank = rank.unwrap_or(Rank::OPEN);
        if solve_defaults(worker, round, inputs, groups, rank)? {
            ways(worker, round, agenda, op, groups, estimate, rank);
        }
        Ok(())
    }
}

/// Solves the default goals of `groups`. Returns false if their costs rule out the alternative.
pub(super) fn solve_defaults<M: Model>(
    worker: &mut Worker<'_, M>,
    round: &mut Round<M>,
    inputs: &mut Inputs,
    groups: &[Handle],
    rank: Rank,
) -> Result<bool, Need<M>> {
    let goal = |input: usize| GroupId::from(groups[input]).goal();
    // A plan is never cheaper for having a plan for the same goal inside it. Longer cycles, and
    // those through operators with many inputs, are resolved when the search stalls.
    if (0..groups.len().min(2)).any(|input| goal(input) == round.goal) {
        return Ok(false);
    }
    let limit = round.limit(worker, rank);
    let outcome = inputs.solve(worker, groups.len(), goal, limit)?;
    Ok(round.accept(worker, outcome).is_some())
}

/// The cheapest plans of groups whose default goals are solved.
#[inline]
pub(super) fn cheapest<'m, M: Model>(
    memo: &'m Memo<M>,
    groups: &[Handle],
) -> SmallVec<&'m Winner<M>, 2> {
    map(groups, |&group| memo.winner(solved(memo, GroupId::from(group).goal())))
}

/// Maps an operator's inputs. For two, `collect` would take longer than the rest.
#[inline(always)]
fn map<T, U>(inputs: &[T], each: impl Fn(&T) -> U) -> SmallVec<U, 2> {
    match inputs {
        [left, right] => SmallVec::inline([each(left), each(right)]),
        _ => inputs.iter().map(each).collect(),
    }
}

#[inline]
pub(super) fn describe<'m, M: Model>(plans: &[&'m Winner<M>]) -> SmallVec<Input<'m, M>, 2> {
    map(plans, |&plan| Input {
        estimate: &plan.estimate,
        provided: &plan.provided,
        cost: plan.cost,
    })
}

pub(super) fn estimate<M: Model>(model: &M, op: &M::Op, inputs: &[&Winner<M>]) -> M::Estimate {
    model.estimate(op, &map(inputs, |&plan| &plan.estimate))
}

/// Starts a cost-propagate task for each way of an operator that its own cost does not rule out.
/// The default goals of `groups` are solved. Without an `estimate`, the model derives it.
#[inline]
pub(super) fn ways<M: Model>(
    worker: &mut Worker<'_, M>,
    round: &mut Round<M>,
    agenda: &mut Agenda<M>,
    op: &M::Op,
    groups: &[Handle],
    estimate: Option<&M::Estimate>,
    rank: Rank,
) {
    let (memo, model) = (worker.memo, worker.model);
    let plans = cheapest(memo, groups);
    let derived;
    let estimate = match estimate {
        Some(estimate) => estimate,
        None => {
            derived = self::estimate(model, op, &plans);
            &derived
        }
    };
    let node = Node { op, estimate, required: &round.required, inputs: &describe(&plans) };
    model.ways(&node, &mut worker.ways);

    let least_inputs: Cost = plans.iter().map(|plan| plan.cost).sum();
    let mut ways = std::mem::take(&mut worker.ways.0);
    for (n, Way { cost: own_cost, provided, inputs: required }) in ways.drain(..).enumerate() {
        if own_cost.is_nan() || own_cost < 0.0 {
            worker
                .search
                .fail(Error::BadCost { op: format!("{op:?}"), cost: own_cost.to_string() });
            break;
        }
        if !provided.satisfies(&round.required) {
            continue;
        }
        worker.tally.counts.alternatives += 1;
        let (own, rank) = (Cost::new(own_cost), rank.form(n));
        if own + least_inputs >= round.limit(worker, rank) {
            round.reject(worker, own + least_inputs, 1);
            continue;
        }
        let goal =
            |(input, (&group, plan)): (usize, (&Handle, &&Winner<M>))| match required.get(input) {
                Some(required) => memo.goal_for(worker.index, group.into(), plan, required),
                None => GroupId::from(group).goal(),
            };
        let goals: SmallVec<_, _> = groups.iter().zip(&plans).enumerate().map(goal).collect();
        if goals.contains(&round.goal) {
            continue;
        }
        let ready =
            goals.iter().zip(groups).all(|(&goal, &group)| goal == GroupId::from(group).goal());
        let (op, estimate, inputs) = (op.clone(), estimate.clone(), Inputs::new(own));
        let task = Propagate { op, estimate, provided, own_cost, rank, goals, inputs };
        if ready {
            worker.tally.counts.tasks += 1;
            task.publish(worker, round, own + least_inputs);
        } else {
            agenda.push(Job::Propagate(Box::new(task)));
        }
    }
    worker.ways.0 = ways;
}
