//! Groups that list their expressions, and the interning that finds duplicates among them.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use rustc_hash::FxHashSet;

use super::identity::{self, Identity};
use super::{Entry, Goal, GoalId, GroupId, Memo, SpaceId, Subject, hash};
use crate::cost::Cost;
use crate::model::Model;
use crate::rule::{Handle, Handles, Host, Matched};
use crate::scheduler::Gate;
use crate::sync::OnceBox;

/// Names an expression in the memo.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ExprId(u32);

const NONE: u32 = u32::MAX;

/// An operator over groups, as a member of one group.
pub(crate) struct Expr<M: Model> {
    pub op: M::Op,
    pub inputs: Handles,
    pub group: GroupId,
    /// Whether the rules lead from here back to the group's first expression. Only then may the
    /// group stand for this expression elsewhere.
    pub reversible: bool,
    /// Whether the rules have fired on it, and all that they made is in the group.
    pub explored: AtomicBool,
    /// Whether the group also has it with its inputs under their names after a merge.
    pub replaced: AtomicBool,
    /// The spaces that stream rules have opened for it.
    pub spaces: OnceBox<Vec<SpaceId>>,
    hash: u64,
    next: AtomicU32,
}

/// A group without a key: what the rules derive from its first expression.
pub(crate) struct Listed<M: Model> {
    pub facts: M::Facts,
    pub identity: Identity,
    /// Its owner explores the group, and is the only one to add to it.
    pub gate: Gate,
    first: AtomicU32,
    last: AtomicU32,
}

impl<M: Model> Listed<M> {
    pub fn first(&self) -> ExprId {
        // Written before the table published the group.
        ExprId(self.first.load(Ordering::Relaxed))
    }
}

impl<M: Model> Expr<M> {
    fn new(op: M::Op, inputs: Handles, hash: u64, group: GroupId, reversible: bool) -> Self {
        let (explored, replaced, spaces) = Default::default();
        Expr { op, inputs, group, reversible, explored, replaced, spaces, hash, next: NONE.into() }
    }

    /// The next expression of the group, so far.
    #[inline]
    pub fn next(&self) -> Option<ExprId> {
        // Pairs with the store in `Memo::add`.
        Some(self.next.load(Ordering::Acquire)).filter(|&next| next != NONE).map(ExprId)
    }

    pub fn input_groups(&self) -> impl Iterator<Item = GroupId> {
        self.inputs.iter().map(|&input| GroupId::from(input))
    }

    /// The expression as the root of a binding.
    #[inline]
    pub fn matched(&self) -> Matched<'_, M::Op> {
        let Expr { op, inputs, group, reversible, .. } = self;
        Matched { handle: group.handle(), op, inputs, position: 0, reversible: *reversible }
    }

    #[inline]
    fn is(&self, hash: u64, op: &M::Op, inputs: &[Handle]) -> bool {
        self.hash == hash && numbers(&self.inputs).eq(numbers(inputs)) && self.op == *op
    }
}

fn numbers(handles: &[Handle]) -> impl Iterator<Item = u32> {
    handles.iter().map(|handle| handle.0)
}

impl<M: Model> Memo<M> {
    #[inline]
    pub fn expr(&self, id: ExprId) -> &Expr<M> {
        self.exprs.get(id.0)
    }

    /// The expressions that a group has so far. A keyed group lists none.
    pub fn members(&self, group: GroupId) -> impl Iterator<Item = &Expr<M>> {
        let first = self.listed(group).map(|listed| self.expr(listed.first()));
        std::iter::successors(first, |expr| expr.next().map(|next| self.expr(next)))
            .filter(|expr| !expr.replaced.load(Ordering::SeqCst))
    }

    /// Renames `inputs` after merges, and hashes the expression.
    fn canonical(&self, op: &M::Op, inputs: &mut [Handle]) -> u64 {
        inputs.iter_mut().fold(hash(op), |state, input| {
            *input = self.find((*input).into()).handle();
            hash((state, input.0))
        })
    }

    /// The group that stands for an expression; a new one if there is none.
    pub fn intern(&self, worker: usize, model: &M, op: M::Op, mut inputs: Handles) -> GroupId {
        let hash = self.canonical(&op, &mut inputs);
        let known = |id| Some(self.exprs.get(id)).filter(|expr| expr.is(hash, &op, &inputs));
        if let Some(expr) = self.expr_index.find(hash, known) {
            return self.find(expr.group);
        }
        let facts: smallvec::SmallVec<_, 4> =
            inputs.iter().map(|&input| self.facts(input)).collect();
        let listed = Listed {
            facts: model.facts(&op, &facts),
            identity: Identity::new(self.births.fetch_add(1, Ordering::SeqCst)),
            gate: Gate::default(),
            first: NONE.into(),
            last: NONE.into(),
        };
        let entry = Entry { goal: Goal::new(Cost::ZERO), subject: Subject::Listed(listed.into()) };
        let group = GroupId(GoalId(self.goals.push(worker, entry)));
        let id = self.exprs.push(worker, Expr::new(op, inputs, hash, group, true));
        let listed = self.listed(group).expect("it was just made");
        // Both are published by the insert into the table.
        listed.first.store(id, Ordering::Relaxed);
        listed.last.store(id, Ordering::Relaxed);

        // If another thread was first, nobody else has seen our group, and it is simply left.
        let kept = self.publish(id);
        if kept != group {
            self.abandoned.fetch_add(1, Ordering::SeqCst);
        }
        self.find(kept)
    }

    /// Lets an expression's group stand for it, unless one does already. Returns that group.
    fn publish(&self, id: u32) -> GroupId {
        let Expr { hash, op, inputs, .. } = self.exprs.get(id);
        let kept = self.expr_index.insert(*hash, id, |id| self.exprs.get(id).is(*hash, op, inputs));
        self.exprs.get(kept).group
    }

    /// Adds an expression to a group whose gate the caller owns, unless the group has it. A
    /// reversible one that another group stands for merges the two.
    pub fn add(
        &self,
        worker: usize,
        group: GroupId,
        op: M::Op,
        mut inputs: Handles,
        reversible: bool,
    ) {
        let listed = self.listed(group).expect("only listed groups are explored");
        let expr_hash = self.canonical(&op, &mut inputs);
        let member_hash = hash((expr_hash, group.handle().0));
        let same = |expr: &Expr<M>| expr.group == group && expr.is(expr_hash, &op, &inputs);
        if self
            .member_index
            .find(member_hash, |id| same(self.exprs.get(id)).then_some(()))
            .is_some()
            || same(self.expr(listed.first()))
        {
            return;
        }
        let id = self.exprs.push(worker, Expr::new(op, inputs, expr_hash, group, reversible));
        self.member_index.insert(member_hash, id, |_| false);
        // The gate orders `last` between owners. Release pairs with `Expr::next`.
        self.exprs.get(listed.last.load(Ordering::Relaxed)).next.store(id, Ordering::Release);
        listed.last.store(id, Ordering::Relaxed);

        if reversible {
            let identity = |id| &self.listed(Handle(id).into()).expect("it has members").identity;
            let other = self.publish(id).handle().0;
            if let Some(merged) = identity::merge(group.handle().0, other, identity) {
                self.merged.push(Handle(merged).into());
            }
        }
    }

    /// Gives each of `heirs` that still grows the first expression of every group that was merged
    /// into it. No task may be running.
    pub fn inherit(&self, heirs: &FxHashSet<GroupId>) {
        for (_, &merged) in &self.merged {
            let heir = self.find(merged);
            if let (Some(from), Some(to)) = (self.listed(merged), self.listed(heir))
                && to.identity.is_growing()
                && heirs.contains(&heir)
            {
                let Expr { op, inputs, .. } = self.expr(from.first());
                self.add(0, heir, op.clone(), inputs.clone(), true);
            }
        }
    }
}

impl<M: Model> Host<M> for Memo<M> {
    #[inline]
    fn expressions<'a>(&'a self, handle: Handle, mut visit: impl FnMut(Matched<'a, M::Op>)) {
        for expr in self.members(self.find(handle.into())) {
            visit(Matched { handle, ..expr.matched() });
        }
    }

    fn facts(&self, handle: Handle) -> &M::Facts {
        match self.subject(GroupId::from(handle).goal()) {
            Subject::Listed(listed) => &listed.facts,
            Subject::Keyed(keyed) => {
                keyed.facts.get_or_init(|| self.space(keyed.space).space.facts(keyed.key).into())
            }
            Subject::Strict(_) => unreachable!("a group is named by its default goal"),
        }
    }
}
