//! The optimize-group task: owns a goal and its limit, starts the other tasks, closes the goal.

use super::explore::Consider;
use super::implement::Physical;
use super::propagate::{Adopt, Propagate};
use super::round::Round;
use super::stream::{Open, Split, Stream};
use super::worker::{Busy, Need, Task, Worker};
use super::{enforce, implement};
use crate::cost::Cost;
use crate::memo::{ExprId, GoalId, Memo, Rank};
use crate::model::Model;
use crate::scheduler::Step;

/// Limits that creep up would have a group streamed again and again. After this many rounds, each
/// gets twice the room above the group's first bound that was asked for.
const ROUNDS_BEFORE_WIDENING: u32 = 8;

/// A task that works on one alternative of a goal. Those that hold a model's values are boxed,
/// since jobs are moved all the time and most are splits.
pub(super) enum Job<M: Model> {
    /// Explores an expression, unless logical pruning rules out all that it leads to.
    Consider(Consider),
    /// The stages of the implement task.
    Implement(ExprId),
    Open(Open),
    Split(Split),
    Physical(Box<Physical<M>>),
    Enforce,
    /// The two forms of the cost-propagate task.
    Propagate(Box<Propagate<M>>),
    Adopt(Box<Adopt<M>>),
}

/// The jobs that are ready. The last runs first, so an alternative is finished before the next.
pub(super) type Agenda<M> = Vec<Job<M>>;

/// How far the owner of a listed group's goal has read the group.
#[derive(Clone, Copy)]
enum Cursor {
    Before,
    After(ExprId),
    /// There is nothing to read: the group is keyed or merged, or this task only helps.
    Closed,
}

pub(super) struct OptimizeGroup<M: Model> {
    pub round: Round<M>,
    agenda: Agenda<M>,
    stream: Stream,
    cursor: Cursor,
    /// Jobs that wait for a gate which another task owns. They are tried again when no other can start.
    deferred: Vec<(Job<M>, Busy)>,
    /// Whether the deferred jobs were all tried since anything else happened.
    retried: bool,
    /// How many alternatives have been started.
    started: u32,
    /// Whether to go on to other splits even while one is waiting.
    pub eager: bool,
}

impl<M: Model> OptimizeGroup<M> {
    /// The task for a goal whose gate the caller has just claimed.
    #[inline]
    pub fn open(worker: &mut Worker<'_, M>, goal: GoalId, limit: Cost) -> Task<M> {
        let memo = worker.memo;
        let mut task = Self::new(worker, Round::new(memo, goal, limit));
        let (state, group) = (memo.goal(goal), task.round.group);
        if state.best().is_some() || state.bound() >= limit {
            // Another round ended between the caller's look and its claim.
            task.give_up(state.bound());
            return Task::Optimize(task);
        }
        match memo.key_of(group) {
            Some(keyed) if !memo.space(keyed.space).space.may_provide(&task.round.required) => {}
            Some(keyed) => {
                task.stream.start(memo, keyed);
                if keyed.count_round() >= ROUNDS_BEFORE_WIDENING {
                    task.round.asked = (limit + (limit - state.floor)).round_up();
                }
            }
            None => task.cursor = Cursor::Before,
        }
        if goal != group.goal() {
            // First, since an enforcer over the cheapest plan is a limit for all the rest.
            task.agenda.push(Job::Enforce);
        }
        Task::Optimize(task)
    }

    #[inline]
    fn new(worker: &mut Worker<'_, M>, round: Round<M>) -> Box<Self> {
        worker.tally.counts.tasks += 1;
        let (cursor, retried, started, eager) = (Cursor::Closed, false, 0, false);
        match worker.spare.pop() {
            Some(mut task) => {
                (task.round, task.cursor) = (round, cursor);
                (task.retried, task.started, task.eager) = (retried, started, eager);
                task
            }
            None => {
                let (agenda, stream, deferred) = Default::default();
                Box::new(OptimizeGroup {
                    round,
                    agenda,
                    stream,
                    cursor,
                    deferred,
                    retried,
                    started,
                    eager,
                })
            }
        }
    }

    #[inline]
    pub fn step<'s>(&mut self, worker: &mut Worker<'s, M>) -> Step<'s, Task<M>> {
        loop {
            let hurried = worker.tick();
            if hurried
                && (self.round.asked < Cost::INFINITE
                    || self.round.incumbent(worker.memo).is_some())
            {
                // What a space has found so far may be the best plan, so it is still fetched.
                self.drop_jobs(self.round.asked, |job| matches!(job, Job::Adopt(_)));
            }
            if let Some(job) = self.agenda.pop() {
                if let Some(child) = self.run(worker, job) {
                    return Step::Call(child);
                }
            } else if (self.deferred.is_empty() || !self.holds_back())
                && self.refill(worker, hurried)
            {
                self.retried = false;
            } else if self.deferred.is_empty() {
                self.round.leave(worker);
                return Step::Done;
            } else if std::mem::replace(&mut self.retried, true) {
                self.retried = false;
                let gates = self.deferred.iter().map(|(_, busy)| busy.gate(worker.memo)).collect();
                return Step::Wait { gates, count: 1 };
            } else {
                self.agenda.extend(self.deferred.drain(..).rev().map(|(job, _)| job));
            }
            if worker.search.scheduler.wants_yield() {
                return Step::Yield;
            }
        }
    }

    /// Whether this task has splits that it does not start while one of its jobs waits.
    ///
    /// Later splits reach many of the same groups, under lower limits. If they went first, those
    /// groups would all be searched again for the earlier one.
    #[inline]
    pub fn holds_back(&self) -> bool {
        !self.eager && self.stream.has_candidates()
    }

    /// Whether some alternative has been tried, so that the limit is as good as it will soon be.
    fn has_limit(&self, memo: &Memo<M>) -> bool {
        self.started > 1 || self.round.incumbent(memo).is_some()
    }

    /// Steps a job, and keeps it if it cannot finish yet. Returns a task that must run first.
    #[inline]
    fn run(&mut self, worker: &mut Worker<'_, M>, mut job: Job<M>) -> Option<Task<M>> {
        let OptimizeGroup { round, agenda, .. } = self;
        let progress = match &mut job {
            Job::Consider(task) => task.step(worker, round),
            Job::Implement(expr) => implement::expression(worker, round, agenda, *expr),
            Job::Open(task) => task.step(worker, round, agenda),
            Job::Split(task) => task.step(worker, round, agenda),
            Job::Physical(task) => task.step(worker, round, agenda),
            Job::Enforce => {
                enforce::enforce(worker, round, agenda);
                Ok(())
            }
            Job::Adopt(task) => task.step(worker, round),
            Job::Propagate(task) => match task.step(worker, round) {
                Ok(Some(cost)) => {
                    let Job::Propagate(task) = std::mem::replace(&mut job, Job::Enforce) else {
                        unreachable!("it was just matched")
                    };
                    task.publish(worker, round, cost);
                    Ok(())
                }
                other => other.map(drop),
            },
        };
        match progress {
            Ok(()) => worker.tally.counts.tasks += 1,
            Err(Need::Busy(busy)) => self.deferred.push((job, busy)),
            Err(Need::Call(child)) => {
                agenda.push(job);
                return Some(child);
            }
        }
        None
    }

    /// Puts the next alternative on the agenda, or streams more. Returns false if none is left.
    #[inline]
    fn refill(&mut self, worker: &mut Worker<'_, M>, hurried: bool) -> bool {
        let (memo, round) = (worker.memo, &mut self.round);
        if let Some(keyed) = memo.key_of(round.group) {
            if !(hurried && self.stream.has_candidates())
                && self.stream.advance(worker, round, keyed)
            {
                return true;
            }
            let Some(split) = self.stream.next(worker, round, keyed.space) else {
                return self.stream.has_parts();
            };
            self.started += 1;
            self.agenda.push(Job::Split(split));
            return true;
        }
        let listed = memo.listed(round.group).expect("a group is keyed or listed");
        let next = match self.cursor {
            Cursor::Closed => return false,
            Cursor::Before => Some(listed.first()),
            Cursor::After(expr) => memo.expr(expr).next(),
        };
        if listed.identity.forward().is_some() {
            // The other group derives all that this one would have, and its plan does as well.
            self.cursor = Cursor::Closed;
            self.deferred.clear();
            self.agenda.push(Adopt::job(memo.find(round.group), None));
            return true;
        }
        let Some(expr) = next else { return false };
        self.cursor = Cursor::After(expr);
        // Only the list's reader may skip it: a helper's owner may have left before the new one came.
        if memo.expr(expr).replaced.load(std::sync::atomic::Ordering::SeqCst) {
            return true;
        }
        self.started += 1;
        // Implemented first, so that its plan is a limit for what it leads to.
        self.agenda.extend(Consider::new(worker, expr).map(Job::Consider));
        self.agenda.push(Job::Implement(expr));
        true
    }

    /// Drops all that is left, none of which costs less than `bound`.
    pub fn give_up(&mut self, bound: Cost) {
        self.drop_jobs(bound, |_| false);
    }

    fn drop_jobs(&mut self, bound: Cost, keep: impl Fn(&Job<M>) -> bool) {
        self.agenda.retain(&keep);
        self.deferred.retain(|(job, _)| keep(job));
        self.stream.clear();
        self.cursor = Cursor::Closed;
        self.round.note(bound);
    }

    /// Gives an idle worker some alternatives, but only once the first has set a limit for them.
    pub fn share(&mut self, worker: &mut Worker<'_, M>) -> Option<Task<M>> {
        let tried = self.has_limit(worker.memo);
        if worker.search.watch.is_hurried() {
            return None;
        }
        let limit = tried.then(|| self.round.limit(worker, Rank::FIRST));
        if self.stream.can_share(limit, !self.agenda.is_empty()) {
            let mut helper = Self::new(worker, self.round.join());
            self.stream.share(&mut helper.stream);
            helper.started = self.started;
            return Some(Task::Optimize(helper));
        }
        // Only the owner explores and reads the list, or it could miss what a helper adds.
        let Cursor::After(last) = self.cursor else { return None };
        let next = worker.memo.expr(last).next().filter(|_| tried)?;
        let mut helper = Self::new(worker, self.round.join());
        helper.agenda.push(Job::Implement(next));
        self.cursor = Cursor::After(next);
        self.agenda.splice(..0, Consider::new(worker, next).map(Job::Consider));
        Some(Task::Optimize(helper))
    }
}
