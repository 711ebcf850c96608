//! Limits. A round is one search of a goal, under the limit of the request that opened it.

use std::sync::Arc;

use super::propagate::Outcome;
use super::worker::Worker;
use crate::config::Pruning;
use crate::cost::Cost;
use crate::memo::{Crew, GoalId, GroupId, Memo, Rank, WinnerId};
use crate::model::Model;

/// One task's share of a round.
pub(super) struct Round<M: Model> {
    pub goal: GoalId,
    pub group: GroupId,
    pub required: M::Props,
    /// Only a plan that costs less than this is wanted.
    pub asked: Cost,
    /// The least bound among the alternatives that this task has rejected.
    least: Cost,
    /// The tasks in the round, once there are several.
    crew: Option<Arc<Crew>>,
}

impl<M: Model> Round<M> {
    #[inline]
    pub fn new(memo: &Memo<M>, goal: GoalId, limit: Cost) -> Self {
        let (group, required) = memo.parts(goal);
        // The bound of a failed round is rounded down, and must still reach the limit.
        Round { goal, group, required, asked: limit.round_up(), least: Cost::INFINITE, crew: None }
    }

    /// Another task's share of this round.
    pub fn join(&mut self) -> Self {
        let crew = self.crew.get_or_insert_with(|| Arc::new(Crew::new()));
        crew.join();
        Round { crew: Some(Arc::clone(crew)), required: self.required.clone(), ..*self }
    }

    /// The cost and rank of the cheapest plan so far.
    #[inline]
    pub fn incumbent(&self, memo: &Memo<M>) -> Option<(Cost, Rank)> {
        memo.goal(self.goal).incumbent().map(|id| memo.winner(id).score())
    }

    /// An alternative of at least this rank can win only if it costs less than this.
    #[inline]
    pub fn limit(&self, worker: &Worker<'_, M>, rank: Rank) -> Cost {
        match self.incumbent(worker.memo) {
            _ if worker.search.pruning == Pruning::Off => Cost::INFINITE,
            Some((cost, incumbent)) if rank <= incumbent => cost + Cost::STEP,
            Some((cost, _)) => cost,
            None => self.asked,
        }
    }

    /// Notes that `count` alternatives, which cost at least `bound`, are over their limit.
    #[inline]
    pub fn reject(&mut self, worker: &mut Worker<'_, M>, bound: Cost, count: usize) {
        if bound < Cost::INFINITE {
            worker.tally.counts.pruned += count as u64;
        }
        self.note(bound);
    }

    /// Notes that the goal may have a plan that costs as little as `bound`.
    #[inline]
    pub fn note(&mut self, bound: Cost) {
        self.least = self.least.min(bound);
    }

    /// What a request brought, or nothing if it rules out the alternative that made it.
    #[inline]
    pub fn accept<T>(&mut self, worker: &mut Worker<'_, M>, outcome: Outcome<T>) -> Option<T> {
        match outcome {
            Outcome::Best(best) => return Some(best),
            Outcome::AtLeast(bound) => self.reject(worker, bound, 1),
        }
        None
    }

    /// Makes a plan that is under its limit the winner, if it beats the incumbent.
    #[inline]
    pub fn offer(&self, memo: &Memo<M>, plan: WinnerId) {
        let score = memo.winner(plan).score();
        memo.goal(self.goal).improve(plan, |incumbent| score < memo.winner(incumbent).score());
    }

    /// The best that the goal can do with the alternatives that are settled.
    pub fn settled(&self, memo: &Memo<M>) -> (Cost, Rank) {
        let crew = self.crew.as_ref().map_or(Cost::INFINITE, |crew| crew.least());
        self.incumbent(memo).unwrap_or((self.least.min(crew), Rank::FIRST))
    }

    /// Leaves the round. The last to leave publishes the outcome and wakes the goal's dependents.
    #[inline]
    pub fn leave(&mut self, worker: &mut Worker<'_, M>) {
        let least = self.crew.take().map_or(Some(self.least), |crew| crew.leave(self.least));
        let Some(least) = least else { return };
        let goal = worker.memo.goal(self.goal);
        match goal.incumbent() {
            Some(winner) => goal.solve(winner, worker.memo.winner(winner).cost),
            // The least bound among the alternatives, not the limit that they failed under: the
            // next request usually comes with a limit only a little higher.
            None => goal.raise(least),
        }
        worker.memo.refresh(self.goal);
        worker.search.scheduler.release(&goal.gate);
    }
}
