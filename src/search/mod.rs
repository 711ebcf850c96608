//! The Cascades search: five kinds of task over the memo. DESIGN.md walks through one query.
//!
//! [`optimize`] and [`explore`] tasks own a gate and go on a worker's stack. [`implement`],
//! [`enforce`] and [`propagate`] tasks each serve one goal, and wait on its agenda until the
//! goal's owner runs them inline or hands them to an idle worker.

mod cycles;
mod enforce;
mod explore;
mod extract;
mod implement;
mod optimize;
mod propagate;
mod round;
mod splits;
mod stream;
mod survey;
mod timeline;
mod watch;
mod worker;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use rayon::ThreadPool;

pub use splits::Splits;
use timeline::{Timed, Timeline};
use watch::Watch;
use worker::{Tally, Task, Worker};

use crate::config::{Config, Pruning};
use crate::error::Error;
use crate::memo::{GroupId, Memo};
use crate::model::Model;
use crate::optimizer::Engine;
use crate::plan::{Optimized, RuleProfile, Stop};
use crate::rule::Handle;
use crate::scheduler::Scheduler;
use crate::tree::Tree;

/// The memo of a search that has lasted this long may take a millisecond to free.
const SLOW_TO_FREE: Duration = Duration::from_millis(20);

/// The threads that may join the caller's.
pub(crate) struct Helpers {
    pub count: usize,
    /// Where they come from, if not from the optimizer's own pool.
    pub pool: Option<Arc<ThreadPool>>,
}

/// What the workers of one search share.
pub(crate) struct Search<M: Model> {
    engine: Arc<Engine<M>>,
    memo: Memo<M>,
    scheduler: Scheduler<Task<M>>,
    watch: Watch,
    pruning: Pruning,
    profile: bool,
    root: GroupId,
    required: M::Props,
    /// Whether a stream has left out alternatives.
    narrowed: AtomicBool,
    helpers: Helpers,
    /// For helpers, which must not keep a search alive while they wait in a busy pool.
    this: Weak<Search<M>>,
    /// Each helper holds this to read while it works, so the caller can wait for them to leave.
    present: RwLock<()>,
    tally: Mutex<Tally>,
    error: Mutex<Option<Error>>,
    /// What each worker did, if the search is traced.
    timelines: OnceLock<Mutex<Vec<Timeline>>>,
}

/// Sets up one search.
pub(crate) fn search<M: Model>(
    engine: Arc<Engine<M>>,
    tree: &Tree<M::Op>,
    required: M::Props,
    config: &Config,
    helpers: Helpers,
) -> Arc<Search<M>> {
    let watch = Watch::new(config);
    let memo = Memo::new(helpers.count + 1);
    let root = tree.fold(|op, inputs: &[Handle]| {
        memo.intern(0, &*engine.model, op.clone(), inputs.into()).handle()
    });
    Arc::new_cyclic(|this| Search {
        engine,
        memo,
        scheduler: Scheduler::new(),
        watch,
        pruning: config.pruning,
        profile: config.profile,
        root: root.into(),
        required,
        narrowed: AtomicBool::new(false),
        helpers,
        this: this.clone(),
        present: RwLock::new(()),
        tally: Mutex::default(),
        error: Mutex::new(None),
        timelines: OnceLock::new(),
    })
}

impl<M: Model> Search<M> {
    /// Runs the search to its end.
    pub(crate) fn run(&self) -> Result<Optimized<M>, Error> {
        self.work(0, Some(Task::Query));
        let _alone = self.present.write();
        self.result()
    }

    /// Frees the search. A caller that has cut a long one short does not wait for that.
    pub(crate) fn dispose(self: Arc<Self>) {
        let is_awaited = matches!(self.watch.reason(), Stop::Cancelled | Stop::Deadline);
        if is_awaited && self.watch.elapsed() > SLOW_TO_FREE {
            // If no thread can start, it is dropped here.
            let _ = std::thread::Builder::new().spawn(move || drop(self));
        }
    }

    /// Makes the workers time their tasks, for [`Search::survey`].
    pub(crate) fn keep_timelines(&self) {
        self.timelines.get_or_init(Mutex::default);
    }

    /// Plays all workers on this thread. Returns the time at the end, and their time in tasks.
    pub(crate) fn simulate(&self) -> (Duration, Duration) {
        let mut workers: Vec<_> =
            (0..=self.helpers.count).map(|at| Worker::new(self, at)).collect();
        workers[0].may_recruit = false;
        let times = self.scheduler.simulate(&mut workers, Task::Query, worker::SOLO);
        workers.into_iter().for_each(|worker| self.tally.lock().add(worker.index, worker.tally));
        times
    }

    fn work(&self, index: usize, first: Option<Task<M>>) {
        let mut worker = Worker::new(self, index);
        let run = || {
            match self.timelines.get() {
                None => self.scheduler.work(&mut worker, first),
                Some(timelines) => {
                    let earlier = timelines.lock().extract_if(.., |it| it.worker == index).next();
                    let mut timed = Timed::new(&mut worker, earlier);
                    self.scheduler.work(&mut timed, first);
                    timelines.lock().push(timed.finish());
                }
            }
            Ok(())
        };
        if let Err(error) = Error::catch(run) {
            self.fail(error);
        }
        self.tally.lock().add(index, worker.tally);
    }

    /// Asks the pool for helpers. The search never waits for one that has not started.
    fn recruit(&self) {
        let Helpers { count, pool } = &self.helpers;
        let Some(pool) = pool.clone().or_else(|| self.engine.pool(*count)) else { return };
        for index in 1..=*count {
            let search = self.this.clone();
            pool.spawn(move || Self::help(search, index));
        }
    }

    /// Runs on a thread of the pool.
    fn help(this: Weak<Self>, index: usize) {
        let goes_on = this.upgrade().is_some_and(|search| {
            let Some(_present) = search.present.try_read() else { return false };
            search.work(index, None);
            !search.scheduler.is_stopped()
        });
        if goes_on {
            // It was idle. A thread takes its own jobs first, so it offers to run another's.
            rayon::yield_now();
            rayon::spawn_fifo(move || Self::help(this, index));
        }
    }

    /// Ends the search with an error. The first one stays.
    #[cold]
    fn fail(&self, error: Error) {
        self.error.lock().get_or_insert(error);
        self.scheduler.stop();
    }

    pub(crate) fn result(&self) -> Result<Optimized<M>, Error> {
        if let Some(error) = self.error.lock().take() {
            return Err(error);
        }
        let plan = self.plan()?;
        let stop = self.watch.reason();
        let Tally { mut counts, rules, workers } = std::mem::take(&mut *self.tally.lock());
        counts.threads = workers.len() as u64;
        counts.groups = self.memo.groups() as u64;
        counts.merges = self.memo.merges() as u64;
        let rules = rules.into_iter().zip(&self.engine.rules.rules);
        Ok(Optimized {
            cost: plan.op().cost,
            plan,
            exact: stop == Stop::Finished
                && self.pruning != Pruning::Aggressive
                && !self.narrowed.load(Ordering::SeqCst),
            stop,
            counts,
            rules: rules
                .map(|(work, rule)| RuleProfile { name: rule.name().into(), ..work })
                .collect(),
        })
    }
}
