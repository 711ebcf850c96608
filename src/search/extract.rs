//! Reads the plan out of the memo, or the reason why there is none.

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Search;
use crate::cost::Cost;
use crate::error::Error;
use crate::memo::{GroupId, Winner, WinnerId};
use crate::model::{Model, Operator};
use crate::plan::{Plan, Step, Stop};
use crate::tree::Tree;

impl<M: Model> Search<M> {
    pub(super) fn plan(&self) -> Result<Plan<M>, Error> {
        let memo = &self.memo;
        let Some(cheapest) = memo.best(self.root.goal()) else {
            return Err(self.no_plan(M::Props::default()));
        };
        let goal = memo.goal_for(0, self.root, cheapest, &self.required);
        let root = memo.goal(goal).best().ok_or_else(|| self.no_plan(self.required.clone()))?;

        let mut plans = FxHashMap::<WinnerId, Plan<M>>::with_capacity_and_hasher(56, FxBuildHasher);
        let mut stack = Vec::with_capacity(32);
        stack.push((root, false));
        while let Some((id, ready)) = stack.pop() {
            let Winner { cost, own_cost, op, estimate, provided, inputs, .. } = memo.winner(id);
            if ready {
                let inputs = inputs.iter().map(|input| plans[input].clone());
                let in_floats =
                    || own_cost + inputs.clone().map(|plan| plan.op().cost).sum::<f64>();
                let cost = cost.units().unwrap_or_else(in_floats);
                let (op, estimate, provided) = (op.clone(), estimate.clone(), provided.clone());
                plans.insert(id, Tree::new(Step { op, estimate, provided, cost }, inputs));
            } else if !plans.contains_key(&id) {
                stack.push((id, true));
                stack.extend(inputs.iter().map(|&input| (input, false)));
            }
        }
        Ok(plans[&root].clone())
    }

    /// Follows goals without a plan down from the root's, and blames the last.
    fn no_plan(&self, mut required: M::Props) -> Error {
        let memo = &self.memo;
        let impossible = memo.strict_goals().filter(|(goal, _)| goal.bound() == Cost::INFINITE);
        let impossible: FxHashMap<_, _> =
            impossible.map(|(_, (group, required))| (memo.find(*group), required)).collect();
        let failure = |group: GroupId| match memo.goal(group.goal()).bound() {
            Cost::INFINITE => Some((group, M::Props::default())),
            _ => impossible.get(&group).map(|&required| (group, required.clone())),
        };
        let mut group = memo.find(self.root);
        let mut seen = FxHashSet::from_iter([group]);
        while let Some(input) = memo
            .members(group)
            .flat_map(|expr| expr.input_groups().map(|input| memo.find(input)))
            .filter(|&input| seen.insert(input))
            .find_map(failure)
        {
            (group, required) = input;
        }

        let op = &memo.members(group).next().expect("it is listed").op;
        let missing = match self.watch.reason() {
            Stop::Finished if required == M::Props::default() => {
                format!("no rule gives an implementation of {:?} that can run", op.kind())
            }
            Stop::Finished => {
                format!("no implementation of {:?} and no enforcer provides them", op.kind())
            }
            stop => format!("the search stopped ({stop:?}) before it found one"),
        };
        Error::NoPlan { group: format!("{op:?}"), required: format!("{required:?}"), missing }
    }
}
