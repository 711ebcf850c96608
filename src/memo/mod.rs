//! The groups, expressions, goals and plans that all workers share. Nothing here takes a lock.

mod arena;
mod cache;
mod expr;
mod goal;
mod identity;
mod keyed;
mod names;
mod slot;
mod table;
mod winner;

use std::hash::{BuildHasher, Hash};
use std::sync::atomic::{AtomicU32, Ordering};

use arena::Arena;
pub(crate) use cache::{Cache, Level};
pub(crate) use expr::{Expr, ExprId, Listed};
pub(crate) use goal::{Crew, Goal, WinnerId};
pub(crate) use keyed::{Keyed, Opened, SpaceId};
pub use names::Names;
use table::Table;
pub(crate) use winner::{Rank, Winner};

use crate::model::{Model, Properties};
use crate::rule::Handle;
use crate::sync::CachePadded;

/// Names a goal: a group with the properties that are required of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GoalId(u32);

/// Names a group, by its default goal. It stays valid when the group is merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GroupId(GoalId);

impl GroupId {
    /// The goal that requires nothing of the group.
    #[inline]
    pub fn goal(self) -> GoalId {
        self.0
    }

    #[inline]
    pub fn handle(self) -> Handle {
        Handle(self.0.0)
    }
}

impl From<Handle> for GroupId {
    #[inline]
    fn from(handle: Handle) -> Self {
        GroupId(GoalId(handle.0))
    }
}

/// What a goal is about.
pub(crate) enum Subject<M: Model> {
    /// The default goal of a group that lists its expressions.
    Listed(Box<Listed<M>>),
    /// The default goal of a group that a stream names.
    Keyed(Keyed<M>),
    /// A goal that requires something which the group's cheapest plan does not provide.
    Strict(Box<(GroupId, M::Props)>),
}

struct Entry<M: Model> {
    goal: Goal,
    subject: Subject<M>,
}

pub(crate) struct Memo<M: Model> {
    goals: Arena<Entry<M>>,
    exprs: Arena<Expr<M>>,
    winners: Arena<Winner<M>>,
    spaces: Arena<Opened<M>>,
    /// Keyed groups by key, and strict goals by group and properties.
    goal_index: Table,
    /// The expressions that their groups stand for.
    expr_index: Table,
    /// Expressions by group, but for the first of each.
    member_index: Table,
    births: CachePadded<AtomicU32>,
    /// The groups that forward to others.
    merged: boxcar::Vec<GroupId>,
    /// Entries of `goals` that are no groups: strict goals, and the losers of races.
    abandoned: CachePadded<AtomicU32>,
}

/// A hash that is the same in every run, and well mixed in every bit.
#[inline]
pub(crate) fn hash(value: impl Hash) -> u64 {
    let product = u128::from(rustc_hash::FxBuildHasher.hash_one(value)) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

impl<M: Model> Memo<M> {
    pub fn new(threads: usize) -> Self {
        // Only keyed groups come fast enough for workers to meet at one shard's counter.
        let shards = if threads == 1 { 1 } else { (2 * threads).next_power_of_two().min(32) };
        Memo {
            goals: Arena::default(),
            exprs: Arena::default(),
            winners: Arena::default(),
            spaces: Arena::default(),
            goal_index: Table::new(shards, 7),
            expr_index: Table::new(1, 6),
            member_index: Table::new(1, 6),
            births: CachePadded::default(),
            merged: boxcar::Vec::new(),
            abandoned: CachePadded::default(),
        }
    }

    #[inline]
    pub fn goal(&self, id: GoalId) -> &Goal {
        &self.goals.get(id.0).goal
    }

    #[inline]
    pub fn subject(&self, id: GoalId) -> &Subject<M> {
        &self.goals.get(id.0).subject
    }

    /// A goal's group, and what it requires.
    #[inline]
    pub fn parts(&self, id: GoalId) -> (GroupId, M::Props) {
        match self.subject(id) {
            Subject::Strict(strict) => (**strict).clone(),
            _ => (GroupId(id), M::Props::default()),
        }
    }

    #[inline]
    pub fn listed(&self, group: GroupId) -> Option<&Listed<M>> {
        match self.subject(group.goal()) {
            Subject::Listed(listed) => Some(listed),
            _ => None,
        }
    }

    /// The group that stands for this one after merges.
    #[inline]
    pub fn find(&self, mut group: GroupId) -> GroupId {
        while let Some(next) = self.listed(group).and_then(|listed| listed.identity.forward()) {
            group = Handle(next).into();
        }
        group
    }

    /// The goal for a group with `required`, given the group's cheapest plan. That is the default
    /// goal if the plan provides enough; otherwise the plan's cost is the new goal's first bound.
    #[inline]
    pub fn goal_for(
        &self,
        worker: usize,
        group: GroupId,
        best: &Winner<M>,
        required: &M::Props,
    ) -> GoalId {
        if best.provided.satisfies(required) {
            return group.goal();
        }
        let same = |id| match self.subject(GoalId(id)) {
            Subject::Strict(strict) => strict.0 == group && strict.1 == *required,
            _ => false,
        };
        self.intern_goal(worker, hash((group, required)), same, || Entry {
            goal: Goal::new(best.cost),
            subject: Subject::Strict(Box::new((group, required.clone()))),
        })
    }

    pub fn goal_ids(&self) -> impl Iterator<Item = GoalId> {
        self.goals.ids().map(GoalId)
    }

    /// Every goal that requires something.
    pub fn strict_goals(&self) -> impl Iterator<Item = (&Goal, &(GroupId, M::Props))> {
        self.goals.iter().filter_map(|entry| match &entry.subject {
            Subject::Strict(strict) => Some((&entry.goal, &**strict)),
            _ => None,
        })
    }

    #[inline]
    pub fn winner(&self, id: WinnerId) -> &Winner<M> {
        self.winners.get(id.0)
    }

    /// The cheapest plan for a goal, if that is known.
    #[inline]
    pub fn best(&self, goal: GoalId) -> Option<&Winner<M>> {
        self.goal(goal).best().map(|id| self.winner(id))
    }

    #[inline]
    pub fn keep(&self, worker: usize, winner: Winner<M>) -> WinnerId {
        WinnerId(self.winners.push(worker, winner))
    }

    pub fn merges(&self) -> usize {
        self.merged.count()
    }

    /// How many groups there are, not counting those merged into others.
    pub fn groups(&self) -> usize {
        self.goals.len() - self.merges() - self.abandoned.load(Ordering::SeqCst) as usize
    }

    /// Rises whenever a rule could match something that it could not before.
    pub fn version(&self) -> usize {
        self.exprs.len() + self.merges()
    }

    /// Whether the memo holds more than about `cap` bytes, or is running out of IDs.
    pub fn exceeds(&self, cap: usize) -> bool {
        /// An entry's share of a table, and a guess at what it holds on the heap.
        const OVERHEAD: usize = 64;
        let parts = [
            (self.goals.len(), size_of::<Entry<M>>()),
            (self.exprs.len(), size_of::<Expr<M>>() + OVERHEAD),
            (self.winners.len(), size_of::<Winner<M>>()),
            (self.births.load(Ordering::SeqCst) as usize, size_of::<Listed<M>>()),
        ];
        parts.iter().map(|(count, size)| count * (size + OVERHEAD)).sum::<usize>() > cap
            || parts.iter().any(|&(count, _)| count > arena::CAPACITY / 8 * 7)
    }
}
