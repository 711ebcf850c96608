//! One run of a program: its tasks in turn, and the rules at one vertex.

use std::time::Instant;

use rustc_hash::FxHashSet;

use super::arena::Id;
use super::attempts::{Attempts, Binding, Outcome};
use super::graph::{Graph, Live};
use super::guard::{Guard, Move};
use super::report::{Counts, LoopKind, Rewrite, Rewritten};
use super::schedule::{RuleId, Schedule, Stage, Task};
use super::walk::{Path, Walk};
use crate::rule::{Handle, Handles, Output};
use crate::{Cancel, Config, Model, Rule, RuleProfile, Stop, Tree};

pub(super) type Observer<'r, M> = &'r mut dyn FnMut(Rewrite<<M as Model>::Op>);

pub(super) struct Run<'r, M: Model> {
    rules: &'r [Rule<M>],
    pub graph: Graph<'r, M>,
    pub guard: Guard<'r, M>,
    attempts: Attempts,
    output: Output<M::Op>,
    /// A stage, and a rule of it that led from a vertex into a loop.
    pub barred: FxHashSet<(u32, RuleId, Id)>,
    /// Earlier roots, with which subprograms compare.
    pinned: Vec<Id>,
    deadline: Option<Instant>,
    cancel: Option<&'r Cancel>,
    pub stop: Stop,
    counts: Counts,
    /// Empty unless it was asked for.
    profile: Vec<RuleProfile>,
    observer: Option<Observer<'r, M>>,
}

impl<'r, M: Model> Run<'r, M> {
    pub fn rewrite(
        schedule: &'r Schedule<M>,
        growth_limit: u32,
        model: &'r M,
        tree: &'r Tree<M::Op>,
        config: &'r Config,
        observer: Option<Observer<'r, M>>,
    ) -> Rewritten<M> {
        let deadline = config.deadline.and_then(|time| Instant::now().checked_add(time));
        let (graph, root) = Graph::new(model, &schedule.kinds, tree);
        let rules = schedule.rules.as_slice();
        let blank = |rule: &Rule<M>| RuleProfile { name: rule.name().into(), ..Default::default() };
        let mut run = Run {
            rules,
            guard: Guard::new(rules, &config.disabled, growth_limit, &graph, root),
            graph,
            attempts: Attempts::new(),
            output: Output::default(),
            barred: FxHashSet::default(),
            pinned: Vec::new(),
            deadline,
            cancel: config.cancel.as_ref(),
            stop: Stop::Finished,
            counts: Counts::default(),
            profile: if config.profile { rules.iter().map(blank).collect() } else { Vec::new() },
            observer,
        };
        let root = run.tasks(&schedule.tasks, root, &mut Path::new());
        let peak_vertices = run.graph.vertices.peak() as u64;
        Rewritten {
            tree: run.graph.tree(root),
            loops: run.guard.loops,
            stop: run.stop,
            counts: Counts { rewrites: run.guard.now, peak_vertices, ..run.counts },
            rules: run.profile,
        }
    }

    fn tasks(&mut self, tasks: &[Task], root: Id, path: &mut Path) -> Id {
        tasks.iter().fold(root, |root, task| match task {
            Task::Walk(stage) => Walk::rewrite(self, stage, path, root),
            Task::Repeat(tasks) => self.repeat(root, |run, root| run.tasks(tasks, root, path)),
            Task::Common(stage) => {
                let mut left = stage.limit;
                self.repeat(root, |run, root| run.common(stage, root, &mut left))
            }
        })
    }

    /// Runs `round` until it rewrites nothing, or the root is one that it has been before.
    fn repeat(&mut self, mut root: Id, mut round: impl FnMut(&mut Self, Id) -> Id) -> Id {
        // Brent's method: a checkpoint that moves at each power of two meets any cycle.
        let mut checkpoint = (root, self.guard.now);
        for rounds in 1u64.. {
            let previous = (root, self.guard.now);
            self.pinned.extend([previous.0, checkpoint.0]);
            root = round(self, root);
            self.pinned.truncate(self.pinned.len() - 2);
            if self.guard.now == previous.1 {
                break;
            }
            if let Some((_, since)) = [previous, checkpoint].iter().find(|seen| seen.0 == root) {
                self.guard.report(LoopKind::Cycle, *since, &self.graph);
                break;
            }
            if rounds.is_power_of_two() {
                checkpoint = (root, self.guard.now);
            }
            self.guard.record_round();
        }
        root
    }

    /// Rewrites each vertex that has several uses, once at most. The result is not looked into:
    /// it usually holds the old vertex, now with a single use.
    fn common(&mut self, stage: &Stage, root: Id, left: &mut usize) -> Id {
        if self.graph.wants_collection() {
            self.collect(vec![root]);
        }
        let mut inputs_first = Vec::new();
        let uses = self.graph.count_uses(&[root], |id| inputs_first.push(id));
        let mut results = vec![Handle(root); uses.len()];
        for id in inputs_first {
            let inputs = self.graph.vertices[id].inputs.iter();
            let inputs: Handles = inputs.map(|input| results[input.0 as usize]).collect();
            let mut result = self.graph.with_inputs(id, &inputs);
            if uses[id as usize] > 1 {
                result = self.step(stage, result, left).map_or(result, |step| step.to);
            }
            results[id as usize] = Handle(result);
        }
        results[root as usize].0
    }

    /// Makes the first rewrite that a stage's rules have for a vertex, if any are `left` to make.
    #[inline]
    pub fn step(&mut self, stage: &Stage, from: Id, left: &mut usize) -> Option<Move> {
        let candidates = &stage.at[self.graph.vertices[from].kind as usize].rules;
        if candidates.is_empty() || *left == 0 || self.must_stop() {
            return None;
        }
        let step = candidates.iter().find_map(|&rule| {
            let on = self.guard.allows(rule) && !self.barred.contains(&(stage.id, rule, from));
            on.then(|| self.apply(rule, from))?.map(|to| Move { rule, from, to })
        })?;
        *left -= 1;
        self.guard.record(step, &self.graph);
        if let Some(observer) = &mut self.observer {
            observer(self.guard.show(step, &self.graph));
        }
        Some(step)
    }

    /// What a rule makes of the first binding at `from` that it changes.
    fn apply(&mut self, id: RuleId, from: Id) -> Option<Id> {
        let rule = &self.rules[id as usize];
        loop {
            let Run { graph, attempts, output, counts, profile, .. } = self;
            let (mut recalled, mut fired) = (None, None);
            rule.pattern.bind::<M, _>(graph, graph.matched(from), |bound| {
                if recalled.is_some() || fired.is_some() {
                    return;
                }
                let binding = Binding::new(id, bound, graph);
                if let Some(to) = attempts.recall(&binding, from) {
                    recalled = (to != from).then_some(to);
                    return;
                }
                counts.calls += 1;
                graph.facts_read.set(false);
                let timed = profile.get_mut(id as usize).map(|entry| (entry, Instant::now()));
                rule.fire(graph.model, graph, bound, output);
                if let Some((entry, start)) = timed {
                    entry.time += start.elapsed();
                    entry.calls += 1;
                    entry.results += u64::from(!output.results.is_empty());
                }
                if output.results.is_empty() {
                    output.nodes.clear();
                    let here = Outcome::At { from, to: from };
                    let outcome = if graph.facts_read.get() { here } else { Outcome::Never };
                    attempts.record(binding, outcome);
                } else {
                    fired = Some(binding);
                }
            });
            let Some(binding) = fired else { return recalled };
            let to = graph.absorb(output);
            attempts.record(binding, Outcome::At { from, to });
            // A rule that gives back what it matched has not applied, but may to a later binding.
            if to != from {
                return Some(to);
            }
        }
    }

    fn must_stop(&mut self) -> bool {
        if self.cancel.is_some_and(Cancel::is_cancelled) {
            self.stop = Stop::Cancelled;
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            self.stop = Stop::Deadline;
        }
        self.stop != Stop::Finished
    }

    /// Removes all that neither `roots` nor the run's own records need.
    #[cold]
    pub fn collect(&mut self, mut roots: Vec<Id>) -> Live {
        roots.extend(&self.pinned);
        roots.extend(self.guard.moves(0).flat_map(|step| [step.from, step.to]));
        let live = self.graph.collect(&roots);
        self.attempts.collect(&live, self.rules.len());
        self.barred.retain(|&(.., vertex)| live.vertex(vertex));
        self.counts.collections += 1;
        live
    }
}
