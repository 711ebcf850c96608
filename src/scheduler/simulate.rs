//! Plays many workers on one thread, each with a clock of its own.
//!
//! The worker whose clock is earliest takes the next step, and its clock moves on by what that
//! step really took. Tasks are shared, parked and woken by the scheduler's own code.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::{Runner, Scheduler};

/// What it is taken to cost a worker to pick up a task from another.
const HAND_OVER: Duration = Duration::from_micros(1);

struct Player<T> {
    clock: Duration,
    stack: Vec<T>,
    unasked: usize,
}

impl<T> Scheduler<T> {
    /// Runs `first` to its end with a worker for each runner, all but the first of which join
    /// after `solo`. Returns the time at the end, and the sum of the times that each was busy.
    pub fn simulate<'g>(
        &self,
        runners: &mut [impl Runner<'g, Task = T>],
        first: T,
        solo: Duration,
    ) -> (Duration, Duration) {
        let helper = |_| Player { clock: solo, stack: Vec::new(), unasked: 0 };
        let mut players = vec![Player { clock: Duration::ZERO, stack: vec![first], unasked: 0 }];
        players.extend((1..runners.len()).map(helper));
        // The queue's tasks, each with the time at which it was pushed.
        let mut ready: VecDeque<(Duration, T)> = VecDeque::new();
        let (mut end, mut busy) = (Duration::ZERO, Duration::ZERO);

        while !self.queue.is_closed() {
            let next_event = |(at, player): (usize, &Player<T>)| match ready.front() {
                _ if !player.stack.is_empty() => Some((player.clock, at)),
                task => task.map(|(pushed, _)| (player.clock.max(*pushed), at)),
            };
            let Some((now, at)) = players.iter().enumerate().filter_map(next_event).min() else {
                self.stall(&mut runners[0]);
                ready.extend(self.queue.drain().map(|task| (end, task)));
                continue;
            };
            let idle = players.iter().filter(|it| it.stack.is_empty() && it.clock <= now).count();
            let (Player { clock, stack, unasked }, runner) = (&mut players[at], &mut runners[at]);
            if stack.is_empty() {
                stack.extend(ready.pop_front().map(|(_, task)| task));
                (*clock, *unasked) = (now + HAND_OVER, 0);
                continue;
            }
            let mut timed = |hunger: i32, work: &mut dyn FnMut()| {
                self.queue.set_hunger(hunger);
                let start = Instant::now();
                work();
                *clock += start.elapsed();
                self.queue.drain().map(|task| (*clock, task)).collect::<Vec<_>>()
            };
            if idle > ready.len() {
                let hunger = (idle - ready.len()) as i32;
                ready.extend(timed(hunger, &mut || self.share(runner, stack, unasked)));
            }
            // A worker may fall idle at any moment, so a step must yield whenever it can.
            ready.extend(timed(i32::MAX, &mut || self.step(runner, stack, unasked)));
            (end, busy) = (end.max(*clock), busy + (*clock - now));
        }
        (end, busy)
    }
}
