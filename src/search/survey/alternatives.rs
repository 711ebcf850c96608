//! The alternatives of one goal, each with the cost or the bound that the memo has for it.

use super::index::{Index, Place};
use crate::config::{Config, Pruning};
use crate::cost::Cost;
use crate::memo::{GoalId, GroupId, Keyed, SpaceId, WinnerId};
use crate::model::{Model, Node, Operator, Properties, Way, Ways};
use crate::rule::{Action, Handle, Key, Matched};
use crate::search::watch::Watch;
use crate::search::worker::{Made, Worker};
use crate::search::{implement, splits};

/// A group with more splits than this is not streamed to its end.
const MOST_SPLITS: usize = 1 << 19;
/// Nor is a part whose splits take more bytes than this.
const MOST_BYTES: usize = 32 << 20;

/// An input of an alternative, with its cost or its bound.
pub(super) struct Source<M: Model> {
    pub place: Place,
    pub required: M::Props,
    pub cost: Cost,
    pub plan: Option<WinnerId>,
}

pub(super) struct Found<M: Model> {
    /// None if it takes over the plan of its input.
    pub op: Option<M::Op>,
    pub rule: Option<usize>,
    pub own: Cost,
    /// Whether `own` is the operator's cost, and not just a floor.
    pub costed: bool,
    pub inputs: Vec<Source<M>>,
    pub limit: Cost,
}

impl<M: Model> Found<M> {
    pub fn cost(&self) -> Cost {
        self.own + self.inputs.iter().map(|input| input.cost).sum()
    }

    pub fn has_plan(&self) -> bool {
        self.costed && self.inputs.iter().all(|input| input.plan.is_some())
    }
}

/// Lists a goal's alternatives as the search did, but solves nothing.
pub(super) struct Listing<'a, 's, M: Model> {
    worker: &'a mut Worker<'s, M>,
    index: &'a Index<'s, M>,
    group: GroupId,
    required: M::Props,
    limit: Cost,
    pub found: Vec<Found<M>>,
    /// Splits that were counted but not looked into, and whether there are yet more.
    pub passed_over: usize,
    pub uncounted: bool,
}

impl<'a, 's, M: Model> Listing<'a, 's, M> {
    /// The alternatives of `goal` under `limit`. Of its splits, only the `most` with least bounds.
    pub fn of(
        worker: &'a mut Worker<'s, M>,
        index: &'a Index<'s, M>,
        goal: GoalId,
        limit: Cost,
        most: usize,
    ) -> Self {
        let (memo, (group, required)) = (worker.memo, worker.memo.parts(goal));
        let (found, passed_over, uncounted) = Default::default();
        let mut listing =
            Listing { worker, index, group, required, limit, found, passed_over, uncounted };
        if goal != group.goal() {
            listing.enforcers();
        }
        if let Some(keyed) = memo.key_of(group) {
            listing.splits(keyed, most);
        }
        for expr in memo.members(group) {
            let has_streams = !listing.worker.rules.of(expr.op.kind()).streams.is_empty();
            if has_streams && expr.spaces.get().is_none() {
                listing.bounded(&expr.op, None, &expr.inputs);
            }
            listing.implement(expr.matched(), None);
        }
        listing
    }

    /// The winner of a goal as one of its alternatives.
    pub fn winner(worker: &Worker<'s, M>, index: &Index<'s, M>, id: WinnerId) -> Found<M> {
        let (memo, winner) = (worker.memo, worker.memo.winner(id));
        let input = |&plan: &WinnerId| {
            let (group, required) = memo.parts(index.goal_of(plan));
            let (place, cost) = (Place::Group(group), memo.winner(plan).cost);
            Source { place, required, cost, plan: Some(plan) }
        };
        let (op, own) = (Some(winner.op.clone()), Cost::new(winner.own_cost));
        let inputs = winner.inputs.iter().map(input).collect();
        Found { op, rule: None, own, costed: true, inputs, limit: winner.cost }
    }

    fn enforcers(&mut self) {
        let Worker { memo, model, rules, .. } = *self.worker;
        let estimate = memo.best(self.group.goal()).map(|cheapest| &cheapest.estimate);
        for &rule in &rules.enforcers {
            if let Action::Enforce(enforce) = &*rules.rules[rule].action
                && let Some(op) = enforce(model, &self.required)
            {
                self.physical(&op, Some(rule), &[self.group.handle()], estimate);
            }
        }
    }

    fn splits(&mut self, keyed: &Keyed<M>, most: usize) {
        let memo = self.worker.memo;
        let watch = Watch::new(&Config { memory_cap: MOST_BYTES, ..Config::default() });
        let mut best = Vec::new();
        for part in 0..memo.space(keyed.space).space.parts(keyed.key) {
            if watch.is_hurried() || self.passed_over > MOST_SPLITS {
                self.uncounted = true;
                break;
            }
            best.extend(splits::again(memo, &watch, keyed, part));
            best.sort_by_key(|&(bound, ..)| bound);
            self.passed_over += best.len().saturating_sub(most);
            best.truncate(most);
        }
        self.uncounted |= watch.is_hurried();
        for (_, floor, keys) in best {
            self.split(keyed, floor, keys);
        }
    }

    fn split(&mut self, keyed: &Keyed<M>, floor: Cost, keys: [Key; 2]) {
        let (memo, opened) = (self.worker.memo, self.worker.memo.space(keyed.space));
        let op = opened.space.operator(keys[0], keys[1]);
        let inputs = keys.iter().map(|&key| self.keyed_source(keyed.space, key)).collect();
        let (rule, limit) = (Some(opened.rule), self.limit);
        let split = Found { op: Some(op.clone()), rule, own: floor, costed: false, inputs, limit };
        let passes = split.cost() <= limit || self.worker.search.pruning == Pruning::Off;
        let (true, Some(left), Some(right)) = (passes, split.inputs[0].plan, split.inputs[1].plan)
        else {
            return self.found.push(split);
        };
        let estimates = [left, right].map(|plan| &memo.winner(plan).estimate);
        let estimate = opened.space.estimate(keyed.key, keyed.size, estimates);
        let inputs = &keys.map(|key| memo.keyed(0, keyed.space, key).handle());
        let root = Matched {
            handle: self.group.handle(),
            op: &op,
            inputs,
            position: 0,
            reversible: false,
        };
        self.implement(root, Some(&estimate));
    }

    /// Adds the physical forms of an expression. Only a streamed one brings its estimate.
    fn implement<'m>(&mut self, root: Matched<'m, M::Op>, estimate: Option<&M::Estimate>)
    where
        's: 'm,
    {
        let Worker { memo, rules, .. } = *self.worker;
        if root.op.is_physical() {
            self.physical(root.op, None, root.inputs, estimate);
        }
        for &rule in &rules.of(root.op.kind()).implementations.rules {
            let (pattern, mut results) = (&rules.rules[rule].pattern, Vec::new());
            if estimate.is_none() || pattern.depth() == 1 {
                pattern.bind(memo, Matched { ..root }, |bound| {
                    self.worker.fire(rule, bound, |_, made| results.push(made));
                });
            }
            for made in results {
                match made {
                    Made::Expr(op, inputs) => self.physical(&op, Some(rule), &inputs, estimate),
                    Made::Group(_) if estimate.is_some() => {}
                    Made::Group(group) => {
                        let inputs = vec![self.source(group, &self.required)];
                        self.add(None, Some(rule), Some(Cost::ZERO), inputs);
                    }
                }
            }
        }
    }

    /// Adds each way of an operator, or just its bound if an input has no plan to cost it from.
    fn physical(
        &mut self,
        op: &M::Op,
        rule: Option<usize>,
        groups: &[Handle],
        estimate: Option<&M::Estimate>,
    ) {
        let Worker { memo, model, .. } = *self.worker;
        if groups.iter().any(|&group| memo.best(GroupId::from(group).goal()).is_none()) {
            return self.bounded(op, rule, groups);
        }
        let plans = implement::cheapest(memo, groups);
        let estimate = &estimate.cloned().unwrap_or_else(|| implement::estimate(model, op, &plans));
        let (inputs, mut ways) = (&implement::describe(&plans), Ways(Vec::new()));
        model.ways(&Node { op, estimate, required: &self.required, inputs }, &mut ways);
        for Way { cost, provided, inputs: required } in ways.0 {
            let required = required.into_iter().chain(std::iter::repeat_with(M::Props::default));
            let inputs = groups.iter().zip(required);
            let inputs = inputs.map(|(&group, required)| self.source(group.into(), &required));
            if provided.satisfies(&self.required) {
                self.add(Some(op), rule, Some(Cost::new(cost)), inputs.collect());
            }
        }
    }

    fn bounded(&mut self, op: &M::Op, rule: Option<usize>, groups: &[Handle]) {
        let inputs = groups.iter().map(|&group| self.source(group.into(), &M::Props::default()));
        self.add(Some(op), rule, None, inputs.collect());
    }

    fn add(
        &mut self,
        op: Option<&M::Op>,
        rule: Option<usize>,
        own: Option<Cost>,
        inputs: Vec<Source<M>>,
    ) {
        let is_itself = |input: &Source<M>| {
            matches!(input.place, Place::Group(group) if group == self.group)
                && input.required == self.required
        };
        if !inputs.iter().any(is_itself) {
            let (op, costed, own) = (op.cloned(), own.is_some(), own.unwrap_or_default());
            self.found.push(Found { op, rule, own, costed, inputs, limit: self.limit });
        }
    }

    fn source(&self, group: GroupId, required: &M::Props) -> Source<M> {
        let (memo, place) = (self.worker.memo, Place::Group(group));
        let known = |goal, required| {
            let (plan, bound) = (memo.goal(goal).best(), memo.goal(goal).bound());
            let cost = plan.map_or(bound, |plan| memo.winner(plan).cost);
            Source { place, required, cost, plan }
        };
        let cheapest = known(group.goal(), M::Props::default());
        let provided = cheapest.plan.map(|plan| &memo.winner(plan).provided);
        if provided.unwrap_or(&cheapest.required).satisfies(required) {
            return cheapest;
        }
        match self.index.strict_goal(group, required) {
            Some(goal) => known(goal, required.clone()),
            None => Source { required: required.clone(), plan: None, ..cheapest },
        }
    }

    fn keyed_source(&self, id: SpaceId, key: Key) -> Source<M> {
        let (memo, required) = (self.worker.memo, M::Props::default());
        let space = &memo.space(id).space;
        let predicted = space.predict(key).bound;
        if space.input(key).is_none() && !memo.has_keyed(id, key) {
            return Source { place: Place::Key(id, key), required, cost: predicted, plan: None };
        }
        let known = self.source(memo.keyed(0, id, key), &required);
        // The search may have gone by the prediction, before it made the group.
        let cost = if known.plan.is_some() { known.cost } else { known.cost.max(predicted) };
        Source { cost, ..known }
    }
}
