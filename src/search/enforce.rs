//! The enforce task: meets required properties with an enforcer over a weaker goal.

use super::implement;
use super::optimize::Agenda;
use super::propagate::solved;
use super::round::Round;
use super::worker::{Worker, not_physical};
use crate::error::Error;
use crate::memo::Rank;
use crate::model::Model;
use crate::rule::Action;

/// Tries each enforcer rule for a goal that requires something.
pub(super) fn enforce<M: Model>(
    worker: &mut Worker<'_, M>,
    round: &mut Round<M>,
    agenda: &mut Agenda<M>,
) {
    let (memo, model, index) = (worker.memo, worker.model, worker.rules);
    // The goal exists only because the group's cheapest plan, which fixed this, did not do.
    let estimate = &memo.winner(solved(memo, round.group.goal())).estimate;
    for &rule in &index.enforcers {
        let Action::Enforce(enforce) = &*index.rules[rule].action else { continue };
        let mut op = None;
        worker.profiled(rule, |_| {
            op = enforce(model, &round.required);
            op.iter().len()
        });
        if let Some(fault) = op.as_ref().and_then(not_physical) {
            worker.search.fail(Error::BadRule { rule: index.rules[rule].name().into(), fault });
        } else if let Some(op) = op {
            let input = [round.group.handle()];
            implement::ways(worker, round, agenda, &op, &input, Some(estimate), Rank::OPEN);
        }
    }
}
