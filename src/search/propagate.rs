//! The cost-propagate task: limits go down to inputs, and costs and bounds come up.

use smallvec::SmallVec;

use super::optimize::{Job, OptimizeGroup};
use super::round::Round;
use super::worker::{Busy, Need, Worker};
use crate::config::Pruning;
use crate::cost::Cost;
use crate::memo::{self, GoalId, GroupId, Memo, Rank, Winner, WinnerId};
use crate::model::Model;

/// What became of a request under a limit.
pub(super) enum Outcome<T> {
    /// The cheapest there is, and it is under the limit.
    Best(T),
    /// Nothing costs less than this, which is not under the limit.
    AtLeast(Cost),
}

/// How many unsolved inputs are looked at together. More would make wide operators quadratic.
const WINDOW: usize = 4;

/// Solves the inputs of one alternative in turn, each under what the others leave of the limit.
#[derive(Clone, Copy)]
pub(super) struct Inputs {
    /// The inputs before this one are solved.
    next: usize,
    /// Their costs, and the alternative's own.
    spent: Cost,
}

impl Inputs {
    #[inline]
    pub fn new(own_cost: Cost) -> Self {
        Inputs { next: 0, spent: own_cost }
    }

    /// Gets on with the `count` inputs whose goals `goal` gives. Ends with the total cost.
    #[inline]
    pub fn solve<M: Model>(
        &mut self,
        worker: &mut Worker<'_, M>,
        count: usize,
        goal: impl Fn(usize) -> GoalId,
        limit: Cost,
    ) -> Result<Outcome<Cost>, Need<M>> {
        let memo = worker.memo;
        let mut total = self.spent;
        let mut unsolved = [None; WINDOW];
        let (mut seen, mut found) = (self.next, 0);
        while seen < count.min(self.next + WINDOW) {
            let (id, state) = (goal(seen), memo.goal(goal(seen)));
            let best = state.best().map(|best| memo.winner(best).cost);
            let bound = best.unwrap_or_else(|| state.bound());
            (total, seen) = (total + bound, seen + 1);
            if best.is_none() {
                unsolved[found] = Some((id, state, bound));
                found += 1;
            } else if found == 0 {
                (self.spent, self.next) = (total, seen);
            }
        }
        if total >= limit {
            return Ok(Outcome::AtLeast(total));
        }
        if found == 0 {
            return Ok(Outcome::Best(total));
        }
        // An input that another task owns is passed over for one that nobody does.
        for &(id, state, bound) in unsolved.iter().flatten() {
            if state.gate.claim() {
                let off = worker.search.pruning == Pruning::Off;
                let limit = if off { Cost::INFINITE } else { limit - (total - bound) };
                return Err(Need::Call(OptimizeGroup::open(worker, id, limit)));
            }
        }
        Err(Need::Busy(Busy::Goal(goal(self.next))))
    }

    /// The cheapest plan for a group that provides `required`, if it costs less than `limit`.
    pub fn solve_for<M: Model>(
        worker: &mut Worker<'_, M>,
        group: GroupId,
        required: &M::Props,
        limit: Cost,
    ) -> Result<Outcome<WinnerId>, Need<M>> {
        let memo = worker.memo;
        let solve = |worker: &mut Worker<'_, M>, goal| {
            Ok(match Inputs::new(Cost::ZERO).solve(worker, 1, |_| goal, limit)? {
                Outcome::Best(_) => Outcome::Best(solved(memo, goal)),
                Outcome::AtLeast(bound) => Outcome::AtLeast(bound),
            })
        };
        // The default goal comes first: it fixes the group's estimate and bounds the other.
        match solve(worker, group.goal())? {
            Outcome::Best(best) => {
                solve(worker, memo.goal_for(worker.index, group, memo.winner(best), required))
            }
            over => Ok(over),
        }
    }
}

/// The winner of a goal that is known to be solved.
#[inline]
pub(super) fn solved<M: Model>(memo: &Memo<M>, goal: GoalId) -> WinnerId {
    memo.goal(goal).best().expect("the goal was solved before")
}

/// One way of one physical operator, from its own cost to a plan or a bound.
pub(super) struct Propagate<M: Model> {
    pub op: M::Op,
    pub estimate: M::Estimate,
    pub provided: M::Props,
    pub own_cost: f64,
    pub rank: Rank,
    pub goals: SmallVec<GoalId, 4>,
    pub inputs: Inputs,
}

impl<M: Model> Propagate<M> {
    /// Gets on with the inputs. Returns the plan's cost once it has one that is under the limit.
    #[inline]
    pub fn step(
        &mut self,
        worker: &mut Worker<'_, M>,
        round: &mut Round<M>,
    ) -> Result<Option<Cost>, Need<M>> {
        let limit = round.limit(worker, self.rank);
        let outcome = self.inputs.solve(worker, self.goals.len(), |i| self.goals[i], limit)?;
        Ok(round.accept(worker, outcome))
    }

    /// Offers the finished plan to the goal.
    #[inline]
    pub fn publish(self, worker: &mut Worker<'_, M>, round: &Round<M>, cost: Cost) {
        let memo = worker.memo;
        let Propagate { op, estimate, provided, own_cost, rank, goals, .. } = self;
        let inputs: SmallVec<_, _> = goals.iter().map(|&goal| solved(memo, goal)).collect();
        let rank = rank.close(
            || memo::hash((&op, &provided, own_cost.to_bits())),
            inputs.iter().map(|&input| memo.winner(input).rank),
        );
        if round.incumbent(memo).is_none_or(|incumbent| (cost, rank) < incumbent) {
            let winner = Winner { cost, rank, own_cost, op, estimate, provided, inputs };
            round.offer(memo, memo.keep(worker.index, winner));
        }
    }
}

/// Takes another group's plan as this goal's: after a merge, or from the root of a space.
pub(super) struct Adopt<M: Model> {
    group: GroupId,
    /// For a space, the estimate and the rank of the expression that it computes.
    label: Option<(M::Estimate, Rank)>,
}

impl<M: Model> Adopt<M> {
    pub fn job(group: GroupId, label: Option<(M::Estimate, Rank)>) -> Job<M> {
        Job::Adopt(Box::new(Adopt { group, label }))
    }

    pub fn step(
        &mut self,
        worker: &mut Worker<'_, M>,
        round: &mut Round<M>,
    ) -> Result<(), Need<M>> {
        let memo = worker.memo;
        let limit = round.limit(worker, Rank::FIRST);
        let outcome = Inputs::solve_for(worker, self.group, &round.required, limit)?;
        let Some(mut plan) = round.accept(worker, outcome) else { return Ok(()) };
        if let Some((estimate, rank)) = self.label.take() {
            let root = memo.winner(plan);
            let (op, provided, inputs) =
                (root.op.clone(), root.provided.clone(), root.inputs.clone());
            let rank = Rank::OPEN.close(|| 0, [rank, root.rank].into_iter());
            plan =
                memo.keep(worker.index, Winner { rank, op, estimate, provided, inputs, ..*root });
        }
        round.offer(memo, plan);
        Ok(())
    }
}
