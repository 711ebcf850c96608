//! Owners, winners, bounds and crews.

use std::rc::Rc;

use super::workers::Do::{Repeat, Start};
use super::workers::{Task, World, run};
use super::{Data, check, on_threads};
use crate::cost::Cost;
use crate::goal::{Crew, Goal, WinnerId};
use crate::scheduler::{Scheduler, Step};

#[test]
fn a_goal_has_one_owner_at_a_time_who_sees_the_work_of_the_last() {
    check(4, || {
        let shared = Rc::new((Goal::new(Cost::ZERO), Scheduler::<()>::new(), Data::default()));
        let owners = on_threads(3, &shared, |(goal, scheduler, work), _| {
            let owns = goal.gate.claim();
            if owns {
                work.add(1);
                scheduler.release(&goal.gate);
            }
            u32::from(owns)
        });
        assert!(shared.2.get() >= 1);
        assert_eq!(shared.2.get(), owners.iter().sum());
    });
}

#[test]
fn a_winner_never_gets_dearer_and_whoever_sees_it_can_read_its_plan() {
    check(4, || {
        let shared = Rc::new((Goal::new(Cost::ZERO), <[Data; 3]>::default()));
        on_threads(3, &shared, |(goal, plans), index| {
            let cost = |plan: WinnerId| plans[plan.0 as usize].get();
            let own = [20, 10, 30][index];
            plans[index].add(own);
            goal.improve(WinnerId(index as u32), |incumbent| own < cost(incumbent));
            assert!(cost(goal.incumbent().unwrap()) <= own);
        });
        assert_eq!(shared.0.incumbent(), Some(WinnerId(1)));
    });
}

#[test]
fn a_bound_never_falls() {
    check(4, || {
        let shared = Rc::new((Goal::new(Cost::new(1.0)), Scheduler::<()>::new()));
        let proved = on_threads(3, &shared, |(goal, scheduler), index| {
            let before = goal.bound();
            let bound = [7.0, 3.0].get(index).filter(|_| goal.gate.claim()).map(|&bound| {
                goal.raise(Cost::new(bound));
                scheduler.release(&goal.gate);
                Cost::new(bound)
            });
            assert!(goal.bound() >= before);
            bound
        });
        assert_eq!(Some(shared.0.bound()), proved.into_iter().flatten().max());
    });
}

#[test]
fn the_last_of_a_crew_to_leave_gets_the_least_bound_and_the_best_plan_of_all() {
    check(4, || {
        let shared = Rc::new((Goal::new(Cost::ZERO), Crew::new(), Data::default()));
        shared.1.join();
        shared.1.join();
        let closed = on_threads(3, &shared, |(goal, crew, plan), index| {
            if index == 1 {
                plan.add(9);
                goal.improve(WinnerId(0), |_| true);
            }
            let least = crew.leave(Cost::new([12.0, 13.0, 11.0][index]));
            if least.is_some() {
                goal.solve(goal.incumbent().unwrap(), Cost::new(9.0));
            } else if goal.best().is_some() {
                assert_eq!(plan.get(), 9);
            }
            least
        });
        assert_eq!(Vec::from_iter(closed.into_iter().flatten()), [Cost::new(11.0)]);
    });
}

/// Asks for a goal whose only plan costs 10, as the search does: look, claim or wait, look again.
fn request<const LIMIT: u32>(world: &World) -> Step<'_, Task> {
    let (goal, limit, cost) = (&world.goal, Cost::new(LIMIT.into()), Cost::new(10.0));
    let is_answered = || goal.best().is_some() || goal.bound() >= limit;
    if is_answered() {
        assert!(limit <= cost || goal.best().is_some(), "a lower limit's failure was the answer");
        return Step::Done;
    }
    if !goal.gate.claim() {
        return Step::Wait { gates: vec![&goal.gate], count: 1 };
    }
    if !is_answered() {
        world.count.add(1);
        if cost < limit {
            goal.improve(WinnerId(0), |_| true);
            goal.solve(WinnerId(0), cost);
        } else {
            goal.raise(limit);
        }
    }
    world.scheduler.release(&goal.gate);
    Step::Yield
}

#[test]
fn a_goal_that_failed_under_one_limit_is_reopened_under_a_higher_one() {
    check(3, || {
        let world = run(2, || vec![Repeat(request::<5>), Start(vec![Repeat(request::<20>)])]);
        assert_eq!((world.goal.best(), world.goal.bound()), (Some(WinnerId(0)), Cost::new(10.0)));
        assert!(world.count.get() <= 2);
        assert_eq!(world.stalls.get(), 0);
    });
}
