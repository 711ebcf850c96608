//! The entry point of the search.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::config::{Config, Pruning, Threads};
use crate::error::Error;
use crate::model::Model;
use crate::plan::Optimized;
use crate::rule::{Rule, RuleIndex};
use crate::search::{Helpers, Search, search};
use crate::tree::Tree;

/// More threads than this are taken for a mistake.
const MOST_THREADS: usize = 1024;

/// A model with its rules. One optimizer serves any number of queries at once.
pub struct Optimizer<M: Model> {
    engine: Arc<Engine<M>>,
}

impl<M: Model> Clone for Optimizer<M> {
    fn clone(&self) -> Self {
        Optimizer { engine: Arc::clone(&self.engine) }
    }
}

/// What a search needs of its optimizer. Each search writes to the count of its [`Arc`], so it
/// starts on a cache line of its own.
#[repr(align(128))]
pub(crate) struct Engine<M: Model> {
    pub model: Arc<M>,
    pub rules: RuleIndex<M>,
    /// The threads for [`Threads::Count`]. None is started until a search needs it.
    pool: Arc<ArcSwapOption<ThreadPool>>,
}

impl<M: Model> Optimizer<M> {
    /// An optimizer that searches with `rules`.
    pub fn new(model: M, rules: impl IntoIterator<Item = Rule<M>>) -> Self {
        let rules = RuleIndex::new(rules.into_iter().collect());
        Optimizer {
            engine: Arc::new(Engine { model: Arc::new(model), rules, pool: Arc::default() }),
        }
    }

    /// An optimizer with another model and other rules, which shares this one's threads.
    #[must_use]
    pub fn with(&self, model: M, rules: impl IntoIterator<Item = Rule<M>>) -> Self {
        let (rules, pool) =
            (RuleIndex::new(rules.into_iter().collect()), Arc::clone(&self.engine.pool));
        Optimizer { engine: Arc::new(Engine { model: Arc::new(model), rules, pool }) }
    }

    /// The model.
    pub fn model(&self) -> &M {
        &self.engine.model
    }

    /// The rules.
    pub fn rules(&self) -> &[Rule<M>] {
        &self.engine.rules.rules
    }

    /// Finds the cheapest plan for `tree` that provides `required`.
    ///
    /// # Errors
    ///
    /// If the rules lead to no plan, a rule or the model panics or breaks its contract, or the
    /// configuration is unusable. The optimizer and its threads stay usable.
    pub fn optimize(
        &self,
        tree: &Tree<M::Op>,
        required: M::Props,
        config: &Config,
    ) -> Result<Optimized<M>, Error> {
        self.with_search(tree, required, config, Search::run)
    }

    /// Sets up a search, for `run` to carry out.
    pub(crate) fn with_search<T>(
        &self,
        tree: &Tree<M::Op>,
        required: M::Props,
        config: &Config,
        run: impl FnOnce(&Search<M>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let engine = self.without(&config.disabled)?;
        let helpers = match &config.threads {
            Threads::Count(count) if !(1..=MOST_THREADS).contains(count) => {
                let message = format!("cannot search on {count} threads; use 1 to {MOST_THREADS}");
                return Err(Error::Invalid(message));
            }
            _ if config.pruning == Pruning::Aggressive => Helpers { count: 0, pool: None },
            Threads::Count(count) => Helpers { count: count - 1, pool: None },
            Threads::Pool(pool) => {
                Helpers { count: pool.current_num_threads() - 1, pool: Some(Arc::clone(pool)) }
            }
        };
        Error::catch(|| {
            let search = search(engine, tree, required, config, helpers);
            let result = run(&search);
            search.dispose();
            result
        })
    }

    /// The engine without the rules of these names.
    fn without(&self, names: &[String]) -> Result<Arc<Engine<M>>, Error> {
        if names.is_empty() {
            return Ok(Arc::clone(&self.engine));
        }
        if let Some(name) = names.iter().find(|name| self.rules().iter().all(|r| r.name() != *name))
        {
            return Err(Error::UnknownRule(name.clone()));
        }
        let mut rules = self.rules().to_vec();
        rules.retain(|rule| names.iter().all(|name| name != rule.name()));
        let Engine { model, pool, .. } = &*self.engine;
        let (model, pool) = (Arc::clone(model), Arc::clone(pool));
        Ok(Arc::new(Engine { model, rules: RuleIndex::new(rules), pool }))
    }
}

impl<M: Model> Engine<M> {
    /// The optimizer's own pool, with at least `threads` threads, unless the system has none left.
    pub fn pool(&self, threads: usize) -> Option<Arc<ThreadPool>> {
        let is_enough = |pool: &Arc<ThreadPool>| pool.current_num_threads() >= threads;
        self.pool.load_full().filter(is_enough).or_else(|| {
            let builder = ThreadPoolBuilder::new().thread_name(|i| format!("mocona-{i}"));
            let pool = Arc::new(builder.num_threads(threads).build().ok()?);
            // Another search may have put in a larger one meanwhile.
            self.pool.rcu(|other| other.clone().filter(is_enough).or(Some(Arc::clone(&pool))));
            Some(pool)
        })
    }
}
