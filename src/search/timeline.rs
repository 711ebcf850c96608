//! Times a worker's tasks for a trace. It wraps the worker, so an untraced search never sees it.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::worker::{Task, Worker};
use crate::cost::Cost;
use crate::memo::GoalId;
use crate::model::Model;
use crate::scheduler::{Runner, Step};
use crate::trace::page::Outcome;

/// All workers together keep about this many spans: the longest.
const MOST_SPANS: usize = 6000;
/// A worker keeps the limits of this many goals: the first.
const MOST_LIMITS: usize = 1 << 17;

/// A task's stay on the stack, in nanoseconds from the start of the search.
pub(super) struct Span {
    pub goal: GoalId,
    pub start: u64,
    pub end: u64,
    pub depth: usize,
    pub outcome: Outcome,
}

/// What one worker did.
#[derive(Default)]
pub(super) struct Timeline {
    pub worker: usize,
    pub spans: Vec<Span>,
    /// How many spans there were, kept or not.
    pub count: u64,
    /// The highest limit that each goal was searched under.
    pub limits: FxHashMap<GoalId, Cost>,
}

pub(super) struct Timed<'w, 's, M: Model> {
    worker: &'w mut Worker<'s, M>,
    timeline: Timeline,
    /// The goal and the start of each task on the worker's stack.
    stack: Vec<(GoalId, u64)>,
    /// Whether the last step called a child.
    called: bool,
    room: usize,
    /// Spans shorter than this have been dropped.
    shortest: u64,
}

impl<'w, 's, M: Model> Timed<'w, 's, M> {
    /// A helper that comes back goes on with its `earlier` timeline.
    pub fn new(worker: &'w mut Worker<'s, M>, earlier: Option<Timeline>) -> Self {
        let room = MOST_SPANS.div_ceil(worker.search.helpers.count + 1);
        let timeline = earlier.unwrap_or(Timeline { worker: worker.index, ..Timeline::default() });
        Timed { worker, timeline, stack: Vec::new(), called: false, room, shortest: 0 }
    }

    pub fn finish(mut self) -> Timeline {
        self.thin();
        self.timeline
    }

    fn now(&self) -> u64 {
        self.worker.search.watch.elapsed().as_nanos() as u64
    }

    fn leave(&mut self, outcome: Outcome) {
        let Some((goal, start)) = self.stack.pop() else { return };
        let end = self.now();
        self.timeline.count += 1;
        if end - start >= self.shortest {
            self.timeline.spans.push(Span { goal, start, end, depth: self.stack.len(), outcome });
            if self.timeline.spans.len() == 2 * self.room {
                self.thin();
            }
        }
    }

    /// Drops the shortest spans. A task outlasts its children, so none is left without its parent.
    fn thin(&mut self) {
        let spans = &mut self.timeline.spans;
        if spans.len() > self.room {
            let (_, first_dropped, _) =
                spans.select_nth_unstable_by_key(self.room, |span| Reverse(span.end - span.start));
            self.shortest = first_dropped.end - first_dropped.start;
            spans.truncate(self.room);
        }
    }
}

impl<'s, M: Model> Runner<'s> for Timed<'_, 's, M> {
    type Task = Task<M>;

    fn step(&mut self, task: &mut Task<M>) -> Step<'s, Task<M>> {
        let (goal, limit) = match task {
            Task::Query => return self.worker.step(task),
            Task::Optimize(task) => (task.round.goal, Some(task.round.asked)),
            Task::Explore(task) => (task.group.goal(), None),
        };
        // A task may also come from the queue, or straight back from a wait.
        if self.called || self.stack.last().is_none_or(|top| top.0 != goal) {
            let limits = &mut self.timeline.limits;
            if let Some(limit) = limit
                && (limits.len() < MOST_LIMITS || limits.contains_key(&goal))
            {
                limits.entry(goal).and_modify(|old| *old = limit.max(*old)).or_insert(limit);
            }
            self.stack.push((goal, self.now()));
        }
        let step = self.worker.step(task);
        self.called = matches!(step, Step::Call(_));
        let has_plan = || self.worker.memo.goal(goal).incumbent().is_some();
        match step {
            Step::Call(_) | Step::Yield => {}
            Step::Wait { .. } => self.leave(Outcome::Waited),
            Step::Done if limit.is_none() => self.leave(Outcome::Explored),
            Step::Done if has_plan() => self.leave(Outcome::Planned),
            Step::Done => self.leave(Outcome::Bounded),
        }
        step
    }

    fn share(&mut self, task: &mut Task<M>) -> Option<Task<M>> {
        self.worker.share(task)
    }

    fn stalled(&mut self, tasks: &mut [Task<M>]) {
        self.worker.stalled(tasks);
    }

    fn retire(&mut self, task: Task<M>) {
        self.worker.retire(task);
    }
}
