//! Alternatives that a space streams: their order, and those that get implemented.

use std::collections::BinaryHeap;
use std::ops::Range;

use super::implement::{self, cheapest, describe};
use super::optimize::Agenda;
use super::propagate::{Adopt, Inputs};
use super::round::Round;
use super::splits::{Candidate, SPLITS_PER_CHECK, Splits};
use super::worker::{Need, Worker};
use crate::cost::Cost;
use crate::memo::{self, Cache, ExprId, GroupId, Keyed, Memo, Opened, Rank, SpaceId};
use crate::model::{Model, Operator};
use crate::rule::{Action, Handle, Key, Matched, Opening};

/// A split's place is its part, and below that this many bits for its position in the part.
const POSITION_BITS: u32 = 40;

/// Fires the stream rules on an expression, once its inputs are optimized.
pub(super) struct Open {
    expr: ExprId,
    inputs: Inputs,
}

impl Open {
    pub fn new(expr: ExprId) -> Self {
        Open { expr, inputs: Inputs::new(Cost::ZERO) }
    }

    pub fn step<M: Model>(
        &mut self,
        worker: &mut Worker<'_, M>,
        round: &mut Round<M>,
        agenda: &mut Agenda<M>,
    ) -> Result<(), Need<M>> {
        let (memo, model, index) = (worker.memo, worker.model, worker.rules);
        let expr = memo.expr(self.expr);
        if !implement::solve_defaults(worker, round, &mut self.inputs, &expr.inputs, Rank::OPEN)? {
            return Ok(());
        }
        let plans = cheapest(memo, &expr.inputs);
        let estimate = implement::estimate(model, &expr.op, &plans);
        let spaces = expr.spaces.get_or_init(|| {
            let (inputs, mut ids) = (describe(&plans), Vec::new());
            let (op, estimate, inputs) = (&expr.op, &estimate, inputs.as_slice());
            let mut opening =
                Opening { model, op, estimate, inputs, spaces: vec![], narrowed: false };
            for &rule in &index.of(op.kind()).streams {
                let Action::Open(open) = &*index.rules[rule].action else { continue };
                worker.profiled(rule, |_| {
                    open(&mut opening);
                    0
                });
                ids.extend(opening.spaces.drain(..).map(|space| {
                    let inputs = expr.input_groups().collect();
                    memo.open(worker.index, Opened { space, inputs, rule, cache: Cache::default() })
                }));
            }
            worker.search.narrowed.fetch_or(opening.narrowed, std::sync::atomic::Ordering::SeqCst);
            Box::new(ids)
        });
        let rank = Rank::OPEN.close(|| memo::hash(&expr.op), plans.iter().map(|plan| plan.rank));
        for (n, &space) in spaces.iter().enumerate().rev() {
            let group = memo.keyed(worker.index, space, memo.space(space).space.root());
            let rank = Rank::OPEN.close(|| n as u64, [rank].into_iter());
            agenda.push(Adopt::job(group, Some((estimate.clone(), rank))));
        }
        Ok(())
    }
}

/// The splits of a keyed group that one task still has to stream or to try.
#[derive(Default)]
pub(super) struct Stream {
    parts: Range<u32>,
    candidates: BinaryHeap<Candidate>,
}

impl Stream {
    #[inline]
    pub fn start<M: Model>(&mut self, memo: &Memo<M>, group: &Keyed<M>) {
        self.parts = 0..memo.space(group.space).space.parts(group.key);
        self.candidates.reserve(32);
    }

    #[inline]
    pub fn clear(&mut self) {
        self.parts = 0..0;
        self.candidates.clear();
    }

    /// Streams one more part, if there is one.
    #[inline]
    pub fn advance<M: Model>(
        &mut self,
        worker: &mut Worker<'_, M>,
        round: &mut Round<M>,
        group: &Keyed<M>,
    ) -> bool {
        let Some(part) = self.parts.next() else { return false };
        let Opened { space, rule, cache, .. } = worker.memo.space(group.space);
        let first = u64::from(part) << POSITION_BITS;
        let before = self.candidates.len();
        // The heap lends its memory for the first part; later ones are added to it.
        let kept =
            if before == 0 { std::mem::take(&mut self.candidates).into_vec() } else { vec![] };
        let mut splits = Splits {
            limit: round.limit(worker, Rank::streamed(first)),
            place: first,
            kept,
            ..Splits::new(cache, &worker.search.watch, group)
        };
        worker.profiled(*rule, |_| {
            let _ = space.split(group.key, part, &mut splits);
            (splits.place - first) as usize
        });
        let Splits { place, least_rejected, kept, .. } = splits;
        round.reject(worker, least_rejected, (place - first) as usize - kept.len());
        if before == 0 {
            self.candidates = kept.into();
        } else {
            self.candidates.extend(kept);
        }
        worker.streamed += place - first;
        if worker.streamed >= SPLITS_PER_CHECK {
            worker.check(space.bytes() + 2 * size_of_val(self.candidates.as_slice()));
        }
        true
    }

    pub fn has_parts(&self) -> bool {
        !self.parts.is_empty()
    }

    /// Whether there is a split to try without streaming more.
    #[inline]
    pub fn has_candidates(&self) -> bool {
        !self.candidates.is_empty()
    }

    /// The split with the least bound, unless that rules out all that are left.
    #[inline]
    pub fn next<M: Model>(
        &mut self,
        worker: &mut Worker<'_, M>,
        round: &mut Round<M>,
        space: SpaceId,
    ) -> Option<Split> {
        let memo = worker.memo;
        loop {
            let best = self.candidates.pop()?;
            let limit = round.limit(worker, Rank::streamed(best.place));
            if best.bound >= limit {
                round.reject(worker, best.bound, 1 + self.candidates.len());
                self.candidates.clear();
                return None;
            }
            // Bounds may have risen since the split was streamed, and a new group's is refined.
            let mut bound = best.floor;
            let groups = best.keys.map(|key| {
                let predicted = memo.space(space).cache.current().get(key);
                let group = memo.keyed_as(worker.index, space, key, predicted);
                let latest = memo.goal(group.goal()).bound();
                if predicted.is_none_or(|known| known.bound < latest) {
                    memo.refresh(group.goal());
                }
                bound += latest;
                group
            });
            if bound >= limit {
                round.reject(worker, bound, 1);
            } else if bound > best.bound
                && self.candidates.peek().is_some_and(|next| next.bound <= bound)
            {
                self.candidates.push(Candidate { bound, ..best });
            } else {
                let (groups, inputs) = (groups.map(GroupId::handle), Inputs::new(best.floor));
                return Some(Split { keys: best.keys, groups, place: best.place, inputs });
            }
        }
    }

    /// Whether another worker could take a part, or else a split once there is a `limit` for it.
    /// A task that is not `busy` with a split keeps its last, or that would be passed around.
    pub fn can_share(&self, limit: Option<Cost>, busy: bool) -> bool {
        let may_win = |limit| self.candidates.peek().is_some_and(|best| best.bound < limit);
        let spare = self.parts.is_empty() && (busy || self.candidates.len() > 1);
        self.parts.len() > 1 || (spare && limit.is_some_and(may_win))
    }

    /// Moves half of the parts to `other`, or else the next split.
    pub fn share(&mut self, other: &mut Stream) {
        if self.parts.is_empty() {
            // One at a time, so that splits are tried nearly in order. A group that is asked for
            // under a low limit first has to be searched again.
            other.candidates.extend(self.candidates.pop());
        } else {
            let middle = self.parts.start + self.parts.len() as u32 / 2;
            other.parts = middle..std::mem::replace(&mut self.parts.end, middle);
        }
    }
}

/// Implements a split, if its inputs turn out cheap enough.
pub(super) struct Split {
    keys: [Key; 2],
    groups: [Handle; 2],
    place: u64,
    inputs: Inputs,
}

impl Split {
    #[inline]
    pub fn step<M: Model>(
        &mut self,
        worker: &mut Worker<'_, M>,
        round: &mut Round<M>,
        agenda: &mut Agenda<M>,
    ) -> Result<(), Need<M>> {
        let (memo, rank, inputs) = (worker.memo, Rank::streamed(self.place), &self.groups);
        if !implement::solve_defaults(worker, round, &mut self.inputs, inputs, rank)? {
            return Ok(());
        }
        let group = memo.key_of(round.group).expect("only keyed groups have splits");
        let space = &memo.space(group.space).space;
        let plans = cheapest(memo, inputs);
        let estimate =
            space.estimate(group.key, group.size, [&plans[0].estimate, &plans[1].estimate]);
        let op = &space.operator(self.keys[0], self.keys[1]);
        if op.is_physical() {
            implement::ways(worker, round, agenda, op, inputs, Some(&estimate), rank);
        }
        let root =
            Matched { handle: round.group.handle(), op, inputs, position: 0, reversible: false };
        implement::fire(worker, round, agenda, root, Some((&estimate, rank)));
        Ok(())
    }
}
