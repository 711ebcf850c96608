//! Gets tasks that wait for each other going again. Nothing else runs meanwhile.
//!
//! With threads, "in progress" does not mean "my ancestor", so no task can tell that it is in a
//! cycle. It does what it may and waits. Only when every task waits is there a cycle for sure.

use super::optimize::OptimizeGroup;
use super::worker::Task;
use crate::cost::Cost;
use crate::memo::Memo;
use crate::model::Model;

pub(super) fn resolve<M: Model>(memo: &Memo<M>, tasks: &mut [Task<M>]) {
    let (mut explorers, mut goals) = (Vec::new(), Vec::new());
    for task in tasks {
        match task {
            Task::Explore(task) => explorers.push(task),
            Task::Optimize(task) => goals.push(&mut **task),
            Task::Query => {}
        }
    }
    if explorers.is_empty() {
        let before = memo.version();
        memo.inherit(&goals.iter().map(|task| task.round.group).collect());
        if memo.version() == before {
            close_cheapest(memo, &mut goals);
        }
        return;
    }
    memo.inherit(&explorers.iter().map(|task| task.group).collect());
    // Explorers never wait for goals, so they have a cycle of their own. They take turns firing on
    // what the others have so far, until a whole turn adds nothing.
    let version = memo.version();
    if explorers.iter().all(|task| task.eager_at == Some(version)) {
        let groups = explorers.iter().filter_map(|task| memo.listed(task.group));
        groups.for_each(|group| group.identity.complete());
    } else {
        explorers.into_iter().for_each(|task| task.make_eager(memo, version));
    }
}

/// Closes the goal that does best with its settled alternatives, as Dijkstra's algorithm would.
/// Each of its other alternatives contains a plan for a waiting goal, and so does no better.
fn close_cheapest<M: Model>(memo: &Memo<M>, tasks: &mut [&mut OptimizeGroup<M>]) {
    if tasks.iter().any(|task| task.holds_back()) {
        // No goal may close on untried splits.
        return tasks.iter_mut().for_each(|task| task.eager = true);
    }
    let settled = tasks.iter().map(|task| (task.round.settled(memo), task.round.goal));
    let Some(((least, _), goal)) = settled.min_by_key(|&(score, _)| score) else { return };
    for task in tasks.iter_mut().filter(|task| task.round.goal == goal || least == Cost::INFINITE) {
        task.give_up(least);
    }
}
