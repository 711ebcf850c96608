//! The explore task, which fires rewrite rules on a group, and the pruning that spares it.

use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::implement::solve_defaults;
use super::propagate::Inputs;
use super::round::Round;
use super::worker::{Busy, Made, Need, Task, Worker};
use crate::config::Pruning;
use crate::cost::Cost;
use crate::memo::{Expr, ExprId, GroupId, Listed, Memo, Rank};
use crate::model::{Model, Operator};
use crate::rule::{Handles, Rule};
use crate::scheduler::Step;

/// Completes the groups down to `levels` below an expression, so that no pattern misses a match.
#[inline]
pub(super) fn complete_below<M: Model>(
    worker: &mut Worker<'_, M>,
    expr: &Expr<M>,
    levels: usize,
) -> Result<(), Need<M>> {
    if levels == 0 {
        return Ok(());
    }
    let mut progress = complete_all(worker, expr.input_groups());
    if levels > 1 {
        let memo = worker.memo;
        for member in expr.input_groups().flat_map(|input| memo.members(memo.find(input))) {
            if let Err(Need::Call(_)) = progress {
                break;
            }
            progress = complete_below(worker, member, levels - 1).and(progress);
        }
    }
    progress
}

/// Makes sure that groups have all their expressions.
fn complete_all<M: Model>(
    worker: &mut Worker<'_, M>,
    groups: impl Iterator<Item = GroupId>,
) -> Result<(), Need<M>> {
    if worker.search.watch.is_hurried() {
        return Ok(());
    }
    let (memo, mut progress) = (worker.memo, Ok(()));
    let may_grow = |group| memo.members(group).any(|expr| has_rewrites(worker, expr));
    for group in groups.map(|group| memo.find(group)) {
        match memo.listed(group) {
            Some(listed) if !listed.identity.is_complete() && may_grow(group) => {
                match claim(group, listed, None) {
                    Need::Busy(busy) => progress = Err(Need::Busy(busy)),
                    call => return Err(call),
                }
            }
            _ => {}
        }
    }
    progress
}

fn has_rewrites<M: Model>(worker: &Worker<'_, M>, expr: &Expr<M>) -> bool {
    !worker.rules.of(expr.op.kind()).rewrites.rules.is_empty()
}

/// Starts to explore one expression of a group, or all, unless another task is at it.
fn claim<M: Model>(group: GroupId, listed: &Listed<M>, only: Option<ExprId>) -> Need<M> {
    if !listed.gate.claim() {
        return Need::Busy(Busy::Exploring(group));
    }
    Need::Call(Task::Explore(Box::new(Explore {
        group,
        cursor: only.is_none().then_some(listed.first()),
        todo: SmallVec::inline([only.unwrap_or(listed.first())]),
        deferred: Vec::new(),
        eager_at: None,
        eager: false,
    })))
}

/// Decides, for one goal, whether an expression is worth exploring.
///
/// If every expression that it can lead to keeps some of its inputs, and those alone are over
/// the limit, none of them can win. A goal with a higher limit may still explore it later.
pub(super) struct Consider {
    expr: ExprId,
    /// The inputs that are sure to be kept, once they are known.
    kept: Option<Handles>,
    inputs: Inputs,
}

impl Consider {
    /// The task, unless there is nothing to explore.
    pub fn new<M: Model>(worker: &Worker<'_, M>, id: ExprId) -> Option<Self> {
        let has_rules = has_rewrites(worker, worker.memo.expr(id));
        has_rules.then_some(Consider { expr: id, kept: None, inputs: Inputs::new(Cost::ZERO) })
    }

    pub fn step<M: Model>(
        &mut self,
        worker: &mut Worker<'_, M>,
        round: &mut Round<M>,
    ) -> Result<(), Need<M>> {
        let (memo, watch) = (worker.memo, &worker.search.watch);
        let expr = memo.expr(self.expr);
        let listed = memo.listed(expr.group).expect("it has an expression");
        if expr.explored.load(Ordering::SeqCst) || !listed.identity.is_growing() {
            return Ok(());
        }
        if worker.search.pruning >= Pruning::Logical
            && round.limit(worker, Rank::FIRST) < Cost::INFINITE
        {
            let kept = match &self.kept {
                Some(kept) => kept,
                None => self.kept.insert(kept_inputs(worker, expr)?),
            };
            if !solve_defaults(worker, round, &mut self.inputs, kept, Rank::FIRST)? {
                worker.tally.counts.unexplored += 1;
                return Ok(());
            }
        }
        if watch.is_hurried() && !watch.grant() {
            return Ok(());
        }
        Err(claim(expr.group, listed, Some(self.expr)))
    }
}

/// The inputs of `expr` that no rule can drop or take apart, in it or in anything it leads to.
fn kept_inputs<M: Model>(worker: &mut Worker<'_, M>, expr: &Expr<M>) -> Result<Handles, Need<M>> {
    let (memo, rules) = (worker.memo, worker.rules.of(expr.op.kind()));
    if worker.search.pruning == Pruning::Aggressive {
        return Ok(expr.inputs.clone());
    }
    if rules.may_drop {
        return Ok(Handles::new());
    }
    let is_safe = |&input: &GroupId| {
        // Through its own group, an expression may lead to one that was merged into it.
        let input = memo.find(input);
        input != expr.group
            && memo.members(input).all(|member| !rules.may_consume.contains(&member.op.kind()))
    };
    // Chosen once: an input that is left incomplete may look safe again after a merge.
    let candidates: SmallVec<_, 4> = expr.input_groups().filter(is_safe).collect();
    if !rules.may_consume.is_empty() {
        complete_all(worker, candidates.iter().copied())?;
    }
    Ok(candidates.into_iter().filter(is_safe).map(GroupId::handle).collect())
}

/// How many expressions ahead a task looks for an input that an idle worker could explore.
const LOOKAHEAD: usize = 8;

/// Owns a group's gate, and explores one of its expressions or all of them.
pub(super) struct Explore {
    pub group: GroupId,
    /// When exploring all, the last expression that was put in `todo`.
    cursor: Option<ExprId>,
    todo: SmallVec<ExprId, 4>,
    /// Expressions that wait for groups which other tasks are exploring.
    deferred: Vec<(ExprId, Busy)>,
    /// The version of the memo at which a stall last made this task eager.
    pub eager_at: Option<usize>,
    /// Whether to fire on what inputs have so far, as they wait for this group in turn.
    eager: bool,
}

impl Explore {
    pub fn step<'s, M: Model>(&mut self, worker: &mut Worker<'s, M>) -> Step<'s, Task<M>> {
        let memo = worker.memo;
        let listed = memo.listed(self.group).expect("only listed groups are explored");
        // A hurried search explores only what a goal without a plan asks for.
        while !(worker.tick() && self.cursor.is_some()) && listed.identity.is_growing() {
            if let Some(expr) = self.todo.pop() {
                match self.expression(worker, memo.expr(expr)) {
                    Ok(()) if worker.search.scheduler.wants_yield() => return Step::Yield,
                    Ok(()) => {}
                    Err(Need::Busy(busy)) => self.deferred.push((expr, busy)),
                    Err(Need::Call(child)) => {
                        self.todo.push(expr);
                        return Step::Call(child);
                    }
                }
            } else if let Some(next) = self.cursor.and_then(|last| memo.expr(last).next()) {
                self.cursor = Some(next);
                self.todo.push(next);
            } else if !self.deferred.is_empty() {
                let gates: Vec<_> = self.deferred.iter().map(|(_, busy)| busy.gate(memo)).collect();
                self.todo.extend(self.deferred.drain(..).map(|(expr, _)| expr));
                self.eager = false;
                return Step::Wait { count: gates.len(), gates };
            } else if self.cursor.is_some() {
                listed.identity.complete();
            } else {
                break;
            }
        }
        worker.tally.counts.tasks += 1;
        worker.search.scheduler.release(&listed.gate);
        Step::Done
    }

    /// Fires the rewrite rules on every binding of an expression.
    fn expression<M: Model>(
        &self,
        worker: &mut Worker<'_, M>,
        expr: &Expr<M>,
    ) -> Result<(), Need<M>> {
        let (memo, index) = (worker.memo, worker.rules);
        if expr.explored.load(Ordering::SeqCst) {
            return Ok(());
        }
        let rewrites = &index.of(expr.op.kind()).rewrites;
        let inputs = complete_below(worker, expr, rewrites.levels);
        if !self.may_go_on(&inputs) {
            return inputs;
        }
        if expr.input_groups().any(|input| memo.find(input) != input) {
            // Under the new names it may be a duplicate, or show that this group is one.
            memo.add(
                worker.index,
                self.group,
                expr.op.clone(),
                expr.inputs.clone(),
                expr.reversible,
            );
            expr.replaced.store(true, Ordering::SeqCst);
            expr.explored.store(true, Ordering::SeqCst);
            return Ok(());
        }

        // Groups that a rule gave as its result, such as `x` for `x + 0`.
        let mut included: Vec<(GroupId, bool)> = Vec::new();
        for &rule in &rewrites.rules {
            let Rule { pattern, reversible, .. } = &index.rules[rule];
            pattern.bind(memo, expr.matched(), |bound| {
                let reversible = *reversible && bound.iter().all(|matched| matched.reversible);
                worker.tally.counts.transformations += 1;
                worker.fire(rule, bound, |worker, made| match made {
                    Made::Expr(op, inputs) => {
                        memo.add(worker.index, self.group, op, inputs, reversible)
                    }
                    Made::Group(group) => included.push((group, reversible)),
                });
            });
        }
        // That may be this very group, after a merge. It then waits for itself, and inherits.
        let results = complete_all(worker, included.iter().map(|&(group, _)| group));
        if !self.may_go_on(&results) {
            return results;
        }
        for (group, reversible) in included {
            for member in memo.members(memo.find(group)) {
                let (op, inputs) = (member.op.clone(), member.inputs.clone());
                memo.add(worker.index, self.group, op, inputs, reversible && member.reversible);
            }
        }
        inputs.and(results).map(|()| expr.explored.store(true, Ordering::SeqCst))
    }

    fn may_go_on<M: Model>(&self, groups: &Result<(), Need<M>>) -> bool {
        groups.is_ok() || (self.eager && matches!(groups, Err(Need::Busy(_))))
    }

    /// Makes the task go through its whole group once, without waiting for anything.
    pub fn make_eager<M: Model>(&mut self, memo: &Memo<M>, version: usize) {
        if self.cursor.is_none() {
            self.cursor = memo.listed(self.group).map(Listed::first);
            self.todo = self.cursor.into_iter().collect();
        }
        (self.eager, self.eager_at) = (true, Some(version));
    }

    /// Gives an idle worker an input that this task is going to need.
    pub fn share<M: Model>(&mut self, worker: &mut Worker<'_, M>) -> Option<Task<M>> {
        let (memo, index) = (worker.memo, worker.rules);
        let ahead = std::iter::successors(self.cursor, |&expr| memo.expr(expr).next());
        let nested = |expr: &&Expr<M>| index.of(expr.op.kind()).rewrites.levels > 0;
        let ahead = ahead.take(LOOKAHEAD).map(|expr| memo.expr(expr)).filter(nested);
        match complete_all(worker, ahead.flat_map(Expr::input_groups)) {
            Err(Need::Call(task)) => Some(task),
            _ => None,
        }
    }
}
