//! One thread's part in a search: it steps tasks, fires rules and keeps count.

use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::explore::Explore;
use super::optimize::OptimizeGroup;
use super::propagate::{Inputs, Outcome};
use super::{Search, cycles};
use crate::cost::Cost;
use crate::error::Error;
use crate::memo::{GoalId, GroupId, Memo};
use crate::model::{Model, Operator, Ways};
use crate::plan::{Counts, RuleProfile, Stop};
use crate::rule::{Class, Handle, Handles, Matched, Output, Rule, RuleIndex};
use crate::scheduler::{Gate, Runner, Step};

/// A search that ends sooner than this never wakes a second thread.
pub(super) const SOLO: Duration = Duration::from_micros(1500);
/// A worker looks at the memo's size, and at whether to wake others, once in so many tasks.
const TASKS_PER_CHECK: u32 = 64;

/// What goes on a worker's stack.
pub(super) enum Task<M: Model> {
    /// Asks for the root's goal, and stops the scheduler once that is answered.
    Query,
    Optimize(Box<OptimizeGroup<M>>),
    Explore(Box<Explore>),
}

/// Why a task cannot go on yet.
pub(super) enum Need<M: Model> {
    /// It has claimed a gate, and this task must do the work.
    Call(Task<M>),
    /// Another task owns the gate.
    Busy(Busy),
}

/// A gate that another task owns.
#[derive(Clone, Copy)]
pub(super) enum Busy {
    Goal(GoalId),
    Exploring(GroupId),
}

impl Busy {
    pub fn gate<M: Model>(self, memo: &Memo<M>) -> &Gate {
        match self {
            Busy::Goal(goal) => &memo.goal(goal).gate,
            Busy::Exploring(group) => &memo.listed(group).expect("it is being explored").gate,
        }
    }
}

/// One worker's counts, or the sum of all.
#[derive(Default)]
pub(super) struct Tally {
    pub counts: Counts,
    /// By index, and without names. Empty unless rules are profiled.
    pub rules: Vec<RuleProfile>,
    /// In a sum, the workers that ran a task.
    pub workers: SmallVec<usize, 2>,
}

impl Tally {
    pub fn add(&mut self, worker: usize, other: Tally) {
        let (sum, counts) = (&mut self.counts, other.counts);
        sum.alternatives += counts.alternatives;
        sum.pruned += counts.pruned;
        sum.tasks += counts.tasks;
        sum.transformations += counts.transformations;
        sum.unexplored += counts.unexplored;
        sum.cycles += counts.cycles;
        if counts.tasks > 0 && !self.workers.contains(&worker) {
            self.workers.push(worker);
        }
        self.rules.resize_with(other.rules.len(), RuleProfile::default);
        for (sum, rule) in self.rules.iter_mut().zip(other.rules) {
            sum.calls += rule.calls;
            sum.results += rule.results;
            sum.time += rule.time;
        }
    }
}

/// What a rule has stated to be equivalent to its match.
pub(super) enum Made<Op> {
    Expr(Op, Handles),
    Group(GroupId),
}

pub(super) struct Worker<'s, M: Model> {
    pub search: &'s Search<M>,
    pub memo: &'s Memo<M>,
    pub model: &'s M,
    pub rules: &'s RuleIndex<M>,
    pub index: usize,
    pub tally: Tally,
    /// Buffers, kept for their memory.
    pub ways: Ways<M>,
    output: Output<M::Op>,
    pub spare: Vec<Box<OptimizeGroup<M>>>,
    until_check: u32,
    /// The splits since the last check.
    pub streamed: u64,
    pub may_recruit: bool,
}

impl<'s, M: Model> Worker<'s, M> {
    pub fn new(search: &'s Search<M>, index: usize) -> Self {
        let rules = &search.engine.rules;
        let profiled = if search.profile { rules.rules.len() } else { 0 };
        Worker {
            search,
            memo: &search.memo,
            model: &search.engine.model,
            rules,
            index,
            tally: Tally { rules: vec![RuleProfile::default(); profiled], ..Tally::default() },
            ways: Ways(Vec::new()),
            output: Output::default(),
            spare: Vec::new(),
            until_check: 0,
            streamed: 0,
            may_recruit: index == 0 && search.helpers.count > 0,
        }
    }

    /// Called between small pieces of work. Tells whether the search has to hurry.
    #[inline]
    pub fn tick(&mut self) -> bool {
        if self.until_check == 0 {
            self.check(0);
        }
        self.until_check -= 1;
        self.search.watch.check()
    }

    /// Looks at the memory, `held` bytes of which are outside the memo, and at the time alone.
    #[cold]
    pub fn check(&mut self, held: usize) {
        (self.until_check, self.streamed) = (TASKS_PER_CHECK, 0);
        let watch = &self.search.watch;
        let held = held + self.search.scheduler.bytes();
        if self.memo.exceeds(watch.memory_cap.saturating_sub(held)) {
            watch.hurry(Stop::MemoryCap);
        }
        if self.may_recruit && watch.elapsed() > SOLO {
            self.may_recruit = false;
            self.search.recruit();
        }
    }

    /// Runs a call of a rule, which returns how many results it gave, and times it on request.
    #[inline]
    pub fn profiled(&mut self, rule: usize, call: impl FnOnce(&mut Self) -> usize) {
        let start = self.search.profile.then(Instant::now);
        let results = call(self);
        if let Some(start) = start {
            let work = &mut self.tally.rules[rule];
            work.calls += 1;
            work.results += results as u64;
            work.time += start.elapsed();
        }
    }

    /// Fires a rule on a binding. Interns the inputs of each result, and passes it to `take`.
    #[inline]
    pub fn fire(
        &mut self,
        index: usize,
        bound: &[Matched<'_, M::Op>],
        mut take: impl FnMut(&mut Self, Made<M::Op>),
    ) {
        let rule = &self.rules.rules[index];
        self.profiled(index, |worker| {
            rule.fire(worker.model, worker.memo, bound, &mut worker.output);
            worker.output.results.len()
        });
        if self.output.results.is_empty() {
            return self.output.nodes.clear();
        }
        let mut output = std::mem::take(&mut self.output);
        if let Some(fault) = broken_promise(rule, bound, &output) {
            return self.search.fail(Error::BadRule { rule: rule.name().into(), fault });
        }
        // A node gets a group only if another reads it.
        let mut groups: SmallVec<Option<Handle>, 8> = output.nodes.iter().map(|_| None).collect();
        for input in output.nodes.iter().flat_map(|(_, inputs)| inputs) {
            if let Some(node) = input.built() {
                groups[node] = Some(*input);
            }
        }
        for (node, (op, mut inputs)) in output.nodes.drain(..).enumerate() {
            for input in &mut inputs {
                *input = input.built().and_then(|node| groups[node]).unwrap_or(*input);
            }
            if groups[node].is_some() {
                let group = self.memo.intern(self.index, self.model, op.clone(), inputs.clone());
                groups[node] = Some(group.handle());
            }
            if output.results.iter().any(|result| result.built() == Some(node)) {
                take(self, Made::Expr(op, inputs));
            }
        }
        for result in output.results.drain(..).filter(|result| result.built().is_none()) {
            take(self, Made::Group(result.into()));
        }
        self.output = output;
    }

    fn query(&mut self) -> Step<'s, Task<M>> {
        let Search { root, required, scheduler, .. } = self.search;
        match Inputs::solve_for(self, *root, required, Cost::INFINITE) {
            Err(Need::Call(task)) => Step::Call(task),
            Err(Need::Busy(busy)) => Step::Wait { gates: vec![busy.gate(self.memo)], count: 1 },
            Ok(Outcome::Best(_) | Outcome::AtLeast(_)) => {
                scheduler.stop();
                Step::Done
            }
        }
    }
}

/// The fault of a rule that has to give a physical operator, if `op` is none.
#[inline]
pub(super) fn not_physical(op: &impl Operator) -> Option<String> {
    (!op.is_physical()).then(|| format!("gave {op:?}, which is not a physical operator"))
}

/// How a rule's output breaks what pruning relies on, if it does.
#[inline]
fn broken_promise<M: Model>(
    rule: &Rule<M>,
    bound: &[Matched<'_, M::Op>],
    output: &Output<M::Op>,
) -> Option<String> {
    if let Some(kinds) = &rule.produces
        && let Some((op, _)) = output.nodes.iter().find(|(op, _)| !kinds.contains(&op.kind()))
    {
        return Some(format!("built a {:?}, which is not among those it produces", op.kind()));
    }
    if rule.class() == Class::Implementation {
        let mut roots = output.results.iter().filter_map(|result| result.built());
        if let Some(fault) = roots.find_map(|root| not_physical(&output.nodes[root].0)) {
            return Some(fault);
        }
    }
    /// Looking for each of many inputs would take quadratic time.
    const MOST_CHECKED: usize = 16;
    let used = output.nodes.iter().flat_map(|(_, inputs)| inputs).chain(&output.results);
    let is_used = |handle: &Handle| used.clone().any(|used| used.0 == handle.0);
    let is_matched = |input: &Handle| bound[1..].iter().any(|below| below.handle.0 == input.0);
    let drops = |matched: &Matched<'_, M::Op>| {
        let mut inputs = matched.inputs.iter().take(MOST_CHECKED);
        inputs.any(|input| !is_used(input) && !is_matched(input))
    };
    (rule.keeps_inputs && bound.iter().any(drops) && !bound[1..].iter().any(|m| is_used(&m.handle)))
        .then(|| "dropped an input of its match, which only a substitution may do".into())
}

impl<'s, M: Model> Runner<'s> for Worker<'s, M> {
    type Task = Task<M>;

    #[inline]
    fn step(&mut self, task: &mut Task<M>) -> Step<'s, Task<M>> {
        match task {
            Task::Query => self.query(),
            Task::Optimize(task) => task.step(self),
            Task::Explore(task) => task.step(self),
        }
    }

    fn share(&mut self, task: &mut Task<M>) -> Option<Task<M>> {
        match task {
            Task::Query => None,
            Task::Optimize(task) => task.share(self),
            Task::Explore(task) => task.share(self),
        }
    }

    fn stalled(&mut self, tasks: &mut [Task<M>]) {
        self.tally.counts.cycles += 1;
        cycles::resolve(self.memo, tasks);
    }

    #[inline]
    fn retire(&mut self, task: Task<M>) {
        if let Task::Optimize(task) = task {
            self.spare.push(task);
        }
    }
}
