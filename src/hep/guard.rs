//! The growth limit, and the record from which loops are reported.

use super::arena::Id;
use super::graph::Graph;
use super::report::{Loop, LoopKind, Rewrite};
use super::schedule::RuleId;
use crate::{Model, Rule};

/// How many of the latest rewrites are kept for reports.
const RECENT: usize = 8;
/// Added to the input's size and to its vertices, so that a small tree has room to expand.
const SPARE_SIZE: i64 = 1024;
const SPARE_VERTICES: i64 = 256;
/// The rewrites allowed for each vertex and each unit of the growth limit.
const REWRITES_PER_VERTEX: i64 = 16;
/// A round of a subprogram walks the whole graph, so it counts as this many rewrites.
const ROUND: i64 = 64;

/// A rewrite, in the graph's terms.
#[derive(Clone, Copy, Default)]
pub(super) struct Move {
    pub rule: RuleId,
    pub from: Id,
    pub to: Id,
}

#[derive(Clone, Copy)]
struct Allowance {
    size: i64,
    rewrites: i64,
}

#[derive(Clone, Copy)]
struct RuleState {
    on: bool,
    /// The time just after its latest rewrite, or 0.
    fired: u64,
}

pub(super) struct Guard<'r, M: Model> {
    rules: &'r [Rule<M>],
    states: Vec<RuleState>,
    /// Time, as the number of rewrites so far.
    pub now: u64,
    recent: [Move; RECENT],
    full: Allowance,
    left: Allowance,
    pub loops: Vec<Loop<M::Op>>,
}

impl<'r, M: Model> Guard<'r, M> {
    pub fn new(
        rules: &'r [Rule<M>],
        disabled: &[String],
        factor: u32,
        graph: &Graph<M>,
        root: Id,
    ) -> Self {
        let on = |rule: &Rule<M>| disabled.iter().all(|name| name != rule.name());
        let states = rules.iter().map(|rule| RuleState { on: on(rule), fired: 0 }).collect();
        let size = graph.vertices[root].size.saturating_add(SPARE_SIZE);
        let rewrites = (graph.vertices.len() as i64 + SPARE_VERTICES) * REWRITES_PER_VERTEX;
        let [size, rewrites] = [size, rewrites].map(|unit| unit.saturating_mul(factor.into()));
        let (full, recent) = (Allowance { size, rewrites }, [Move::default(); RECENT]);
        Guard { rules, states, now: 0, recent, full, left: full, loops: Vec::new() }
    }

    pub fn allows(&self, rule: RuleId) -> bool {
        self.states[rule as usize].on
    }

    /// Notes a rewrite, and switches its rule off if it passes a limit.
    pub fn record(&mut self, step: Move, graph: &Graph<M>) {
        self.recent[self.now as usize % RECENT] = step;
        self.now += 1;
        let state = &mut self.states[step.rule as usize];
        let previous = std::mem::replace(&mut state.fired, self.now);
        // A rule's first rewrite is no loop, however much it builds.
        if previous == 0 {
            return;
        }
        let growth = graph.vertices[step.to].size - graph.vertices[step.from].size;
        self.left.size = self.left.size.saturating_sub(growth);
        self.left.rewrites -= 1;
        if self.left.size < 0 || self.left.rewrites < 0 {
            state.on = false;
            let kind = if self.left.size < 0 { LoopKind::Growth } else { LoopKind::Endless };
            self.report(kind, previous, graph);
            // The other rules get to finish. Each renewal costs a rule, so the run still ends.
            self.left = self.full;
        }
    }

    pub fn record_round(&mut self) {
        self.left.rewrites -= ROUND;
    }

    /// Reports the rewrites after the time `since` as one turn of a loop.
    #[cold]
    pub fn report(&mut self, kind: LoopKind, since: u64, graph: &Graph<M>) {
        let fired = self.rules.iter().zip(&self.states).filter(|(_, state)| state.fired > since);
        let names = fired.map(|(rule, _)| rule.name());
        let is_it = |known: &&mut Loop<_>| known.kind == kind && names.clone().eq(&known.rules);
        if let Some(known) = self.loops.iter_mut().find(is_it) {
            known.count += 1;
            return;
        }
        let turn = self.moves(since).map(|step| self.show(step, graph)).collect();
        self.loops.push(Loop { kind, rules: names.map(str::to_owned).collect(), turn, count: 1 });
    }

    /// The rewrites after the time `since`, as far as they are kept.
    pub fn moves(&self, since: u64) -> impl Iterator<Item = Move> {
        let first = since.max(self.now.saturating_sub(RECENT as u64));
        (first..self.now).map(|time| self.recent[time as usize % RECENT])
    }

    pub fn show(&self, step: Move, graph: &Graph<M>) -> Rewrite<M::Op> {
        let rule = self.rules[step.rule as usize].name().to_owned();
        Rewrite { rule, before: graph.tree(step.from), after: graph.tree(step.to) }
    }
}
