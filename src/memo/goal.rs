//! What is known about a goal: a bound that only rises, and a winner that only gets cheaper.

use crate::cost::Cost;
use crate::scheduler::Gate;
use crate::sync::{AtomicU32, AtomicU64, Ordering};

/// Names a plan in the memo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct WinnerId(pub u32);

/// Set in the winner's word once no cheaper plan can come.
const SOLVED: u32 = 1 << 31;
const NO_WINNER: u32 = SOLVED - 1;

/// The state of the search for one group with some required properties.
///
/// The task that claims the gate searches under a limit. It ends with the cheapest plan there is,
/// or with a bound no lower than that limit; a request with a higher limit then reopens the goal.
pub(crate) struct Goal {
    /// The bound that the goal was made with. It is exact, so that ties can be pruned by it.
    pub floor: Cost,
    /// The bound that searches have proved, packed.
    raised: AtomicU64,
    winner: AtomicU32,
    pub gate: Gate,
}

impl Goal {
    pub fn new(floor: Cost) -> Self {
        let (raised, winner) = (AtomicU64::new(0), AtomicU32::new(NO_WINNER));
        Goal { floor, raised, winner, gate: Gate::default() }
    }

    /// No plan costs less than this.
    #[inline]
    pub fn bound(&self) -> Cost {
        // Any value that was ever stored is a true bound. The gate orders the latest one.
        self.floor.max(Cost::unpack(self.raised.load(Ordering::Relaxed)))
    }

    /// The cheapest plan so far.
    #[inline]
    pub fn incumbent(&self) -> Option<WinnerId> {
        // Pairs with `improve`: the plan that the ID names is visible.
        let winner = self.winner.load(Ordering::Acquire) & !SOLVED;
        (winner != NO_WINNER).then_some(WinnerId(winner))
    }

    /// The cheapest plan there is, if that is known.
    #[inline]
    pub fn best(&self) -> Option<WinnerId> {
        // Pairs with `improve`, through `solve`.
        let winner = self.winner.load(Ordering::Acquire);
        (winner & SOLVED != 0).then_some(WinnerId(winner & !SOLVED))
    }

    /// Makes `plan` the winner if it `beats` the incumbent. Only the owner's crew may call this.
    #[inline]
    pub fn improve(&self, plan: WinnerId, beats: impl Fn(WinnerId) -> bool) {
        let better = |old| (old == NO_WINNER || beats(WinnerId(old))).then_some(plan.0);
        // Release publishes the plan; Acquire pairs with it, to compare with another's plan.
        let _ = self.winner.try_update(Ordering::AcqRel, Ordering::Acquire, better);
    }

    /// Records that no plan costs less than `bound`.
    #[inline]
    pub fn raise(&self, bound: Cost) {
        // Only the owner writes, and the gate orders one owner after another.
        let raised = self.raised.load(Ordering::Relaxed);
        self.raised.store(raised.max(bound.pack()), Ordering::Relaxed);
    }

    /// Records that `winner`, the incumbent, is the cheapest plan there is.
    #[inline]
    pub fn solve(&self, winner: WinnerId, cost: Cost) {
        self.raise(cost);
        // Pairs with `best`. The rest of the crew has left, so nobody else writes.
        self.winner.store(winner.0 | SOLVED, Ordering::Release);
    }
}

/// The tasks that share the ownership of one goal. The last to leave closes it.
pub(crate) struct Crew {
    members: AtomicU32,
    /// The least bound, packed, among the alternatives that those who left have rejected.
    least: AtomicU64,
}

impl Crew {
    /// A crew of one.
    pub fn new() -> Self {
        Crew { members: AtomicU32::new(1), least: AtomicU64::new(Cost::INFINITE.pack()) }
    }

    /// Counts one more member. Only a member may call this.
    pub fn join(&self) {
        // The caller's own count keeps this above zero.
        self.members.fetch_add(1, Ordering::Relaxed);
    }

    /// Leaves with the least bound that this member rejected. The last gets the whole crew's.
    pub fn leave(&self, least: Cost) -> Option<Cost> {
        // Published by the decrement, which pairs with itself.
        self.least.fetch_min(least.pack(), Ordering::Relaxed);
        (self.members.fetch_sub(1, Ordering::AcqRel) == 1).then(|| self.least())
    }

    /// The least bound that those who left have rejected.
    pub fn least(&self) -> Cost {
        // Ordered by `leave`, or by the stall in which no member runs.
        Cost::unpack(self.least.load(Ordering::Relaxed))
    }
}
