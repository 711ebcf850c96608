//! Workers of the shipped scheduler, whose tasks follow scripts.

use std::collections::VecDeque;
use std::rc::Rc;

use loom::sync::mpsc::{Receiver, Sender, channel};

use super::{Data, on_threads};
use crate::cost::Cost;
use crate::goal::Goal;
use crate::scheduler::{Gate, Runner, Scheduler, Step};

pub const GATES: usize = 3;

/// One step of a task.
pub enum Do {
    /// Runs a task as a child, unless an idle worker has taken it first.
    Start(Vec<Do>),
    /// Waits until so many of these gates have been open.
    Wait(&'static [usize], usize),
    /// Does the work behind a gate, and opens it.
    Release(usize),
    /// Repeats until it returns [`Step::Done`].
    Repeat(fn(&World) -> Step<'_, Task>),
    Run(fn(&World)),
}

pub type Task = VecDeque<Do>;

pub struct World {
    pub scheduler: Scheduler<Task>,
    /// All are claimed at the start.
    pub gates: [Gate; GATES],
    /// The work behind each gate.
    pub work: [Data; GATES],
    pub goal: Goal,
    /// For a model's own use.
    pub count: Data,
    pub signal: (Sender<()>, Receiver<()>),
    pub stalls: Data,
    /// The tasks that were handed over in stalls.
    pub stalled: Data,
}

struct Worker<'w>(&'w World);

impl<'w> Runner<'w> for Worker<'w> {
    type Task = Task;

    fn step(&mut self, task: &mut Task) -> Step<'w, Task> {
        let world = self.0;
        match task.pop_front() {
            None => return Step::Done,
            Some(Do::Start(child)) => return Step::Call(child.into()),
            Some(Do::Wait(gates, count)) => {
                return Step::Wait {
                    gates: gates.iter().map(|&g| &world.gates[g]).collect(),
                    count,
                };
            }
            Some(Do::Release(gate)) => {
                world.work[gate].add(1);
                world.scheduler.release(&world.gates[gate]);
            }
            Some(Do::Repeat(step)) => match step(world) {
                Step::Done => {}
                again => {
                    task.push_front(Do::Repeat(step));
                    return again;
                }
            },
            Some(Do::Run(run)) => run(world),
        }
        if task.is_empty() { Step::Done } else { Step::Yield }
    }

    /// Gives away the last child that the task has yet to start.
    fn share(&mut self, task: &mut Task) -> Option<Task> {
        match task.pop_back_if(|last| matches!(last, Do::Start(_)))? {
            Do::Start(child) => Some(child.into()),
            _ => None,
        }
    }

    fn stalled(&mut self, tasks: &mut [Task]) {
        self.0.stalls.add(1);
        self.0.stalled.add(tasks.len() as u32);
    }

    fn retire(&mut self, _: Task) {}
}

/// Runs a script on so many workers, until all of them have returned.
pub fn run(workers: usize, script: fn() -> Vec<Do>) -> Rc<World> {
    let (gates, work, count, stalls, stalled) = Default::default();
    let (scheduler, goal, signal) = (Scheduler::new(), Goal::new(Cost::ZERO), channel());
    let world = Rc::new(World { scheduler, gates, work, goal, count, signal, stalls, stalled });
    assert!(world.gates.iter().all(Gate::claim));
    on_threads(workers, &world, move |world, index| {
        world.scheduler.work(&mut Worker(world), (index == 0).then(|| script().into()));
    });
    world
}
