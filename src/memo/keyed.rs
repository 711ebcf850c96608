//! Groups that a stream names by keys. They list no expressions, and most never exist.

use std::sync::atomic::{AtomicU32, Ordering};

use super::{Cache, Entry, Goal, GoalId, GroupId, Memo, Subject};
use crate::model::Model;
use crate::rule::{Key, Prediction, Space};
use crate::sync::OnceBox;

/// Names a space in the memo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SpaceId(u32);

/// A space, with the groups that its input keys stand for.
pub(crate) struct Opened<M: Model> {
    pub space: Box<dyn Space<M>>,
    pub inputs: Vec<GroupId>,
    /// The index of the rule that opened it.
    pub rule: usize,
    pub cache: Cache,
}

pub(crate) struct Keyed<M: Model> {
    pub space: SpaceId,
    pub key: Key,
    pub size: f64,
    rounds: AtomicU32,
    /// Made only if a rule asks.
    pub facts: OnceBox<M::Facts>,
}

impl<M: Model> Keyed<M> {
    /// Notes that one of the group's goals is being searched, and tells how often one was before.
    #[inline]
    pub fn count_round(&self) -> u32 {
        // Only a hint: it orders nothing, and a lost count does no harm.
        let before = self.rounds.load(Ordering::Relaxed);
        self.rounds.store(before.saturating_add(1), Ordering::Relaxed);
        before
    }
}

#[inline]
fn key_hash(space: SpaceId, key: Key) -> u64 {
    // Keys are often sets, which differ in few bits. Folding the product mixes high and low.
    let product = u128::from(key ^ u64::from(space.0) << 40) * 0x9e37_79b9_7f4a_7c15;
    (product as u64) ^ ((product >> 64) as u64) << 32
}

impl<M: Model> Memo<M> {
    pub fn open(&self, worker: usize, opened: Opened<M>) -> SpaceId {
        SpaceId(self.spaces.push(worker, opened))
    }

    #[inline]
    pub fn space(&self, id: SpaceId) -> &Opened<M> {
        self.spaces.get(id.0)
    }

    #[inline]
    pub fn key_of(&self, group: GroupId) -> Option<&Keyed<M>> {
        match self.subject(group.goal()) {
            Subject::Keyed(keyed) => Some(keyed),
            _ => None,
        }
    }

    /// Whether the group with this ID has this key.
    #[inline]
    fn has_key(&self, id: u32, space: SpaceId, key: Key) -> bool {
        matches!(&self.goals.get(id).subject, Subject::Keyed(k) if k.key == key && k.space == space)
    }

    /// Whether the group for a key has been made.
    pub fn has_keyed(&self, space: SpaceId, key: Key) -> bool {
        let same = |id| self.has_key(id, space, key).then_some(id);
        self.goal_index.find(key_hash(space, key), same).is_some()
    }

    /// Brings its space's cache up to date with a goal's bound, if the goal is a keyed group's.
    #[inline]
    pub fn refresh(&self, goal: GoalId) {
        if let Entry { goal, subject: Subject::Keyed(keyed) } = self.goals.get(goal.0) {
            let known = Prediction { bound: goal.bound(), size: keyed.size };
            self.space(keyed.space).cache.put(keyed.key, known);
        }
    }

    /// The group for a key, which is made if need be.
    pub fn keyed(&self, worker: usize, id: SpaceId, key: Key) -> GroupId {
        self.keyed_as(worker, id, key, None)
    }

    /// The same, for a caller that may have the space's prediction at hand.
    #[inline]
    pub fn keyed_as(
        &self,
        worker: usize,
        id: SpaceId,
        key: Key,
        predicted: Option<Prediction>,
    ) -> GroupId {
        let Opened { space, inputs, .. } = self.space(id);
        if let Some(input) = space.input(key) {
            return inputs[input];
        }
        let same = |goal| self.has_key(goal, id, key);
        GroupId(self.intern_goal(worker, key_hash(id, key), same, || {
            let Prediction { bound, size } = predicted.unwrap_or_else(|| space.predict(key));
            let keyed = Keyed { space: id, key, size, rounds: 0.into(), facts: OnceBox::new() };
            let bound = bound.max(space.refine(key).unwrap_or_default());
            Entry { goal: Goal::new(bound), subject: Subject::Keyed(keyed) }
        }))
    }

    /// The goal for which `same` holds; the one that `make` gives if there is none.
    #[inline]
    pub(super) fn intern_goal(
        &self,
        worker: usize,
        hash: u64,
        same: impl Fn(u32) -> bool,
        make: impl FnOnce() -> Entry<M>,
    ) -> GoalId {
        let known = self.goal_index.find(hash, |id| same(id).then_some(id));
        GoalId(known.unwrap_or_else(|| {
            let entry = make();
            let is_group = !matches!(entry.subject, Subject::Strict(_));
            let new = self.goals.push(worker, entry);
            let kept = self.goal_index.insert(hash, new, same);
            if kept != new || !is_group {
                self.abandoned.fetch_add(1, Ordering::SeqCst);
            }
            kept
        }))
    }
}
