//! Hep and the search in one call.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use super::check::check;
use super::rules::{join_as_written, search_rules};
use super::{Budget, Cluster, Names, Op, Props, Relational, joins, rewrite_rules};
use crate::hep::{Program, Rewritten};
use crate::trace::Trace;
use crate::{Config, Error, Optimized, Optimizer, Rule, Tree};

/// Plans relational queries. Make one, and share it among all queries and threads.
#[derive(Clone)]
pub struct Planner {
    rewrites: Vec<Rule<Relational>>,
    is_pinned: bool,
    program: Arc<Program<Relational>>,
    optimizer: Optimizer<Relational>,
}

impl Default for Planner {
    fn default() -> Self {
        Planner::new(Relational::default())
    }
}

impl Planner {
    /// A planner with the built-in rules, and the estimator and costs of `model`.
    pub fn new(model: Relational) -> Self {
        Planner::assemble(
            rewrite_rules(),
            false,
            Optimizer::new(model, search_rules(Budget::default())),
        )
    }

    fn assemble(
        rewrites: Vec<Rule<Relational>>,
        is_pinned: bool,
        optimizer: Optimizer<Relational>,
    ) -> Self {
        let mut program = Program::new().rules(rewrites.iter().cloned());
        if is_pinned {
            program = program.rule(join_as_written());
        }
        Planner { rewrites, is_pinned, program: Arc::new(program), optimizer }
    }

    /// Keeps joins in the order in which they were written. Filters still move down, and each
    /// join still gets its cheapest algorithm and build side. No plan is then called exact.
    #[must_use]
    pub fn pin_join_order(self) -> Self {
        Planner::assemble(self.rewrites, true, self.optimizer)
    }

    /// Sets how hard to look for the best order of a large join.
    #[must_use]
    pub fn with_budget(self, budget: Budget) -> Self {
        let new = joins::rule(budget);
        let rules = self.optimizer.rules().iter();
        let rules = rules.map(|rule| if rule.name() == new.name() { &new } else { rule }.clone());
        Planner { optimizer: self.optimizer.with(self.optimizer.model().clone(), rules), ..self }
    }

    /// Plans for these workers.
    #[must_use]
    pub fn with_cluster(self, cluster: Cluster) -> Self {
        let model = self.optimizer.model().clone().with_cluster(cluster);
        Planner { optimizer: self.optimizer.with(model, self.optimizer.rules().to_vec()), ..self }
    }

    /// Adds a rule to Hep. It is tried before the built-in ones, so it sees the joins at the top
    /// of a join tree before they are gathered.
    #[must_use]
    pub fn with_rewrite_rule(mut self, rule: Rule<Relational>) -> Self {
        self.rewrites.insert(0, rule);
        Planner::assemble(self.rewrites, self.is_pinned, self.optimizer)
    }

    /// Adds a rule to the search.
    #[must_use]
    pub fn with_search_rule(self, rule: Rule<Relational>) -> Self {
        let rules = self.optimizer.rules().iter().cloned().chain([rule]);
        Planner { optimizer: self.optimizer.with(self.optimizer.model().clone(), rules), ..self }
    }

    /// The search, for trees that [`Planner::rewrite`] has prepared.
    pub fn optimizer(&self) -> &Optimizer<Relational> {
        &self.optimizer
    }

    /// Runs Hep alone.
    ///
    /// # Errors
    ///
    /// If the tree is malformed, or a rule panics.
    pub fn rewrite(&self, query: &Tree<Op>, config: &Config) -> Result<Tree<Op>, Error> {
        check(query)?;
        Ok(self.program.run(self.optimizer.model(), query, &for_hep(config))?.tree)
    }

    /// Runs Hep and then the search, and returns the cheapest plan.
    ///
    /// # Errors
    ///
    /// As for [`Planner::rewrite`] and [`Optimizer::optimize`].
    pub fn plan(&self, query: &Tree<Op>, config: &Config) -> Result<Optimized<Relational>, Error> {
        let Planner { program, optimizer, .. } = self;
        self.in_two_steps(
            query,
            config,
            &mut (),
            |(), config| program.run(optimizer.model(), query, config),
            |(), tree, config| optimizer.optimize(tree, Props::default(), config),
        )
    }

    /// Like [`Planner::plan`], and records how the plan came about. For comparison, the trace also
    /// gets the best plan that keeps the joins in their written order.
    ///
    /// # Errors
    ///
    /// As for [`Planner::plan`].
    pub fn plan_traced(
        &self,
        query: &Tree<Op>,
        config: &Config,
        trace: &mut Trace,
    ) -> Result<Optimized<Relational>, Error> {
        let Planner { program, optimizer, .. } = self;
        let names = &Names::of(query.walk().map(Tree::op));
        let best = self.in_two_steps(
            query,
            config,
            trace,
            |trace, config| trace.rewrite(program, optimizer.model(), query, config, names),
            |trace, tree, config| trace.optimize(optimizer, tree, Props::default(), config, names),
        )?;
        if let Ok(written) = self.clone().pin_join_order().plan(query, config) {
            trace.compare_with(&written.plan, names);
        }
        Ok(best)
    }

    /// Calls `rewrite` and then `search`, each with its own part of `config`.
    fn in_two_steps<T>(
        &self,
        query: &Tree<Op>,
        config: &Config,
        state: &mut T,
        rewrite: impl FnOnce(&mut T, &Config) -> Result<Rewritten<Relational>, Error>,
        search: impl FnOnce(&mut T, &Tree<Op>, &Config) -> Result<Optimized<Relational>, Error>,
    ) -> Result<Optimized<Relational>, Error> {
        let timed = config.deadline.map(|deadline| (deadline, Instant::now()));
        check(query)?;
        let rewritten = rewrite(state, &for_hep(config))?;

        let mut config = Cow::Borrowed(config);
        if let Some((deadline, start)) = timed {
            config.to_mut().deadline = Some(deadline.saturating_sub(start.elapsed()));
        }
        if !config.disabled.is_empty() {
            // The search refuses names that it does not know, and it does not know Hep's.
            config.to_mut().disabled.retain(|name| self.program.rule_names().all(|n| n != name));
        }
        let mut best = search(state, &rewritten.tree, &config)?;
        // A loop may have cost Hep a rule that would have moved a filter or freed a join.
        best.exact &= !self.is_pinned && rewritten.loops.is_empty();
        Ok(best)
    }
}

/// The search cannot plan a tree that Hep has left half done, and Hep is quick.
fn for_hep(config: &Config) -> Cow<'_, Config> {
    let mut config = Cow::Borrowed(config);
    if config.deadline.is_some() || config.cancel.is_some() {
        (config.to_mut().deadline, config.to_mut().cancel) = (None, None);
    }
    config
}
