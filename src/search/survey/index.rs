//! Finds goals by the result that they compute, and names those results.

use rustc_hash::FxHashSet;

use crate::memo::{self, GoalId, GroupId, Memo, SpaceId, WinnerId};
use crate::model::Model;
use crate::rule::Key;
use crate::trace::Labels;

/// A name lists this many sources at most.
const MOST_SOURCES: usize = 20;
/// And it looks through this many groups for them.
const MOST_VISITS: usize = 1000;

/// A group, or a key that the search may never have made one for.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Group(GroupId),
    Key(SpaceId, Key),
}

/// Where a space comes from: the group of its expression, and its place among that one's spaces.
pub(super) struct Origin {
    pub group: GroupId,
    pub position: usize,
    pub count: usize,
}

/// Groups compute the same result if they were merged, or if they cover the same inputs in spaces
/// of one group. A result is numbered by its first entry in `goals`.
pub(super) struct Index<'m, M: Model> {
    memo: &'m Memo<M>,
    origins: Vec<(SpaceId, Origin)>,
    /// Sorted by the hash of the result.
    goals: Vec<(u64, GoalId)>,
    /// Sorted by winner.
    winners: Vec<(WinnerId, GoalId)>,
}

impl<'m, M: Model> Index<'m, M> {
    pub fn new(memo: &'m Memo<M>) -> Self {
        let mut index = Index { memo, origins: vec![], goals: vec![], winners: vec![] };
        for group in memo.goal_ids().map(|goal| memo.parts(goal).0) {
            let first = memo.listed(group).map(|listed| memo.expr(listed.first()));
            let all = std::iter::successors(first, |expr| expr.next().map(|next| memo.expr(next)));
            for spaces in all.filter_map(|expr| expr.spaces.get()) {
                let origin = |position| Origin { group, position, count: spaces.len() };
                index.origins.extend(spaces.iter().copied().zip((0..).map(origin)));
            }
        }
        index.origins.sort_by_key(|entry| entry.0);
        let result = |goal| (index.identity(Place::Group(memo.parts(goal).0)), goal);
        index.goals = memo.goal_ids().map(result).collect();
        index.goals.sort_by_key(|entry| entry.0);
        let winner = |goal| Some((memo.goal(goal).incumbent()?, goal));
        index.winners = memo.goal_ids().filter_map(winner).collect();
        index.winners.sort_by_key(|entry| entry.0.0);
        index
    }

    pub fn origin(&self, space: SpaceId) -> &Origin {
        &self.origins[self.origins.partition_point(|entry| entry.0 < space)].1
    }

    fn keyed(&self, place: Place) -> Place {
        let Place::Group(group) = place else { return place };
        self.memo.key_of(group).map_or(place, |keyed| Place::Key(keyed.space, keyed.key))
    }

    /// A hash that is the same for all places with one result.
    pub fn identity(&self, place: Place) -> u64 {
        match self.keyed(place) {
            Place::Group(group) => memo::hash(self.memo.find(group)),
            Place::Key(id, key) => {
                let (space, group) = (&self.memo.space(id).space, self.origin(id).group);
                let whole = self.identity(Place::Group(group));
                let mut inputs = space.inputs(key);
                inputs.sort_unstable();
                match inputs.as_slice() {
                    _ if key == space.root() => whole,
                    [] => memo::hash((id, key)),
                    _ => inputs.iter().fold(whole, |state, input| memo::hash((state, input))),
                }
            }
        }
    }

    /// The number of a place's result, unless the memo has no group for it.
    pub fn result(&self, place: Place) -> Option<usize> {
        let hash = self.identity(place);
        let first = self.goals.partition_point(|entry| entry.0 < hash);
        self.goals.get(first).filter(|entry| entry.0 == hash).map(|_| first)
    }

    pub fn results(&self) -> impl Iterator<Item = usize> {
        (0..self.goals.len()).filter(|&at| at == 0 || self.goals[at - 1].0 != self.goals[at].0)
    }

    pub fn goals(&self, result: usize) -> impl Iterator<Item = GoalId> {
        let hash = self.goals[result].0;
        self.goals[result..].iter().take_while(move |entry| entry.0 == hash).map(|entry| entry.1)
    }

    /// The goal that requires this of a group, if the search made it.
    pub fn strict_goal(&self, group: GroupId, required: &M::Props) -> Option<GoalId> {
        let is_it = |&goal: &GoalId| self.memo.parts(goal) == (group, required.clone());
        // Two workers may each have made one, and only one of those was searched.
        let goals = self.goals(self.result(Place::Group(group))?).filter(is_it);
        goals.max_by_key(|&goal| (self.memo.best(goal).is_some(), self.memo.goal(goal).bound()))
    }

    /// A goal whose best plan this is. The inputs of a plan all have one.
    pub fn goal_of(&self, winner: WinnerId) -> GoalId {
        self.winners[self.winners.partition_point(|entry| entry.0.0 < winner.0)].1
    }

    /// The sources below a place, such as its tables.
    pub fn name(&self, place: Place, labels: &dyn Labels<M>) -> String {
        let (mut stack, mut seen, mut names) = (vec![place], FxHashSet::default(), Vec::new());
        while names.len() < MOST_SOURCES
            && seen.len() < MOST_VISITS
            && let Some(place) = stack.pop()
        {
            match self.keyed(place) {
                Place::Key(space, key) => {
                    let opened = self.memo.space(space);
                    let mut inputs = opened.space.inputs(key);
                    inputs.sort_unstable();
                    if key == opened.space.root() {
                        inputs = (0..opened.inputs.len()).collect();
                    } else if inputs.is_empty() {
                        names.push(format!("key {key:#x}"));
                    }
                    stack.extend(inputs.iter().rev().map(|&at| Place::Group(opened.inputs[at])));
                }
                Place::Group(group) if seen.insert(group) => {
                    let listed = self.memo.listed(group).expect("a group is keyed or listed");
                    let first = self.memo.expr(listed.first());
                    if first.inputs.is_empty() {
                        names.push(labels.source(&first.op));
                    }
                    stack.extend(first.inputs.iter().rev().map(|&at| Place::Group(at.into())));
                }
                Place::Group(_) => {}
            }
        }
        if !stack.is_empty() {
            names.push(format!("… {} more", stack.len()));
        }
        names.join(", ")
    }
}
