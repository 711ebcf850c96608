//! Dependencies, sleep, stalls and the end of a search.
//!
//! A stall wakes every parked task, which would hide a lost wake-up. So these models count stalls.

use super::check;
use super::workers::Do::{Release, Repeat, Run, Start, Wait};
use super::workers::run;
use crate::scheduler::Step;

#[test]
fn a_task_runs_only_after_all_that_it_waits_for_and_sees_their_work() {
    check(3, || {
        let world = run(2, || {
            let sum = Run(|world| world.count.add(world.work[0].get() + world.work[1].get()));
            vec![Start(vec![Wait(&[0, 1], 2), sum]), Release(0), Start(vec![Release(1)])]
        });
        assert_eq!((world.count.get(), world.stalls.get()), (2, 0));
    });
}

#[test]
fn a_task_that_waits_for_any_gate_runs_once_though_two_open() {
    check(3, || {
        let world = run(2, || {
            let waiter = vec![Wait(&[0, 1, 2], 1), Run(|world| world.count.add(1)), Release(2)];
            vec![Start(waiter), Release(0), Start(vec![Release(1)])]
        });
        assert_eq!((world.count.get(), world.stalls.get()), (1, 0));
    });
}

#[test]
fn no_wake_up_is_lost_when_a_gate_opens_as_a_task_joins_it() {
    check(3, || {
        let world = run(2, || {
            let read = Run(|world| world.count.add(world.work[0].get()));
            vec![Release(0), Start(vec![Wait(&[0], 1), read])]
        });
        assert_eq!((world.count.get(), world.stalls.get()), (1, 0));
    });
}

#[test]
fn no_wake_up_is_lost_when_a_task_is_published_as_a_worker_falls_asleep() {
    check(4, || {
        // The publisher blocks until the task has run, so only the sleeper can run it.
        run(2, || {
            let woken = vec![Wait(&[0], 1), Run(|world| world.signal.0.send(()).unwrap())];
            vec![Start(woken), Release(0), Run(|world| world.signal.1.recv().unwrap())]
        });
    });
}

#[test]
fn every_search_ends_and_not_before_its_last_task() {
    for (workers, preemptions) in [(2, 3), (3, 2)] {
        check(preemptions, move || {
            let world = run(workers, || vec![Release(0), Start(vec![Release(1)])]);
            assert_eq!((world.work[0].get(), world.work[1].get()), (1, 1));
        });
    }
}

#[test]
fn tasks_that_wait_in_a_cycle_stall_once_with_nothing_running_and_then_go_on() {
    check(3, || {
        let world = run(2, || {
            let after_the_stall = || Run(|world| assert_eq!(world.stalled.get(), 2));
            let first = vec![Wait(&[0], 1), after_the_stall(), Release(1)];
            vec![Start(first), Start(vec![Wait(&[1], 1), after_the_stall(), Release(0)])]
        });
        assert_eq!((world.stalls.get(), world.work[0].get(), world.work[1].get()), (1, 1, 1));
        assert!(world.scheduler.bytes() > 0);
    });
}

#[test]
fn stopping_sends_home_workers_that_sleep_while_tasks_are_parked() {
    check(2, || {
        let world = run(3, || {
            let never = || Run(|world| world.count.add(1));
            vec![Start(vec![Wait(&[0], 1), never()]), Run(|world| world.scheduler.stop()), never()]
        });
        assert_eq!(world.count.get(), 0);
    });
}

#[test]
fn stopping_ends_a_task_that_would_run_for_ever() {
    check(3, || {
        run(2, || {
            let endless = Repeat(|world| {
                while !world.scheduler.wants_yield() {
                    loom::thread::yield_now();
                }
                loom::thread::yield_now();
                Step::Yield
            });
            vec![endless, Start(vec![Run(|world| world.scheduler.stop())])]
        });
    });
}
