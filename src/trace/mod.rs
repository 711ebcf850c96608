//! Shows why a plan won, on one HTML page that needs no network.
//!
//! A [`Trace`] runs Hep and the search in the caller's place, for any model, and keeps what the
//! page shows. [`Labels`] puts the model's values into words.

pub(crate) mod page;
mod simulate;
mod trees;

use std::time::{Duration, Instant};

use page::{Line, Page, Phase, RuleWork};
pub use simulate::{Simulated, simulate};

use crate::hep::{Program, Rewritten};
use crate::{Config, Error, Model, Optimized, Optimizer, Plan, RuleProfile, Tree};

/// How a page words the values of a model. Every method has a default.
pub trait Labels<M: Model> {
    /// An operator with its arguments, on one line.
    fn operator(&self, op: &M::Op) -> String {
        format!("{op:?}")
    }

    /// A short name for an operator without inputs. Groups are named after those below them.
    fn source(&self, op: &M::Op) -> String {
        self.operator(op)
    }

    /// Physical properties other than the default.
    fn properties(&self, properties: &M::Props) -> String {
        format!("{properties:?}")
    }

    /// The rows that an estimate stands for, if the model has such a thing.
    fn rows(&self, _estimate: &M::Estimate) -> Option<f64> {
        None
    }
}

/// Words everything as `Debug` does.
#[derive(Clone, Copy, Debug)]
pub struct DebugLabels;

impl<M: Model> Labels<M> for DebugLabels {}

/// The record of how one query was planned: any runs of Hep, and then one search.
#[derive(Debug)]
pub struct Trace {
    page: Page,
}

impl Trace {
    /// An empty trace, whose page will have this title.
    pub fn new(title: impl Into<String>) -> Self {
        Trace { page: Page { title: title.into(), ..Page::default() } }
    }

    /// Calls [`Program::run`], and records each step.
    ///
    /// # Errors
    ///
    /// As for [`Program::run`]. The trace then has the steps up to the error.
    pub fn rewrite<M: Model>(
        &mut self,
        program: &Program<M>,
        model: &M,
        tree: &Tree<M::Op>,
        config: &Config,
        labels: &dyn Labels<M>,
    ) -> Result<Rewritten<M>, Error> {
        let page = &mut self.page;
        page.record_query(model, tree, labels);
        let record = |step| page.record_step(&step, labels);
        let rewritten = program.run_observed(model, tree, &profiled(config), record);
        let Rewritten { rules, loops, .. } = self.note_error(&rewritten)?;
        self.record_rules(Phase::Hep, rules);
        self.page.warnings.extend(loops.iter().map(ToString::to_string));
        rewritten
    }

    /// Calls [`Optimizer::optimize`], and records its memo and its tasks in place of any earlier
    /// search's. The plan is the same as without a trace.
    ///
    /// # Errors
    ///
    /// As for [`Optimizer::optimize`]. After [`Error::NoPlan`] the trace still has the memo.
    pub fn optimize<M: Model>(
        &mut self,
        optimizer: &Optimizer<M>,
        tree: &Tree<M::Op>,
        required: M::Props,
        config: &Config,
        labels: &dyn Labels<M>,
    ) -> Result<Optimized<M>, Error> {
        let page = &mut self.page;
        page.record_query(optimizer.model(), tree, labels);
        page.rules.retain(|rule| rule.phase == Phase::Hep);
        let mut time = Duration::ZERO;
        let optimized = optimizer.with_search(tree, required, &profiled(config), |search| {
            search.keep_timelines();
            let start = Instant::now();
            let result = search.run();
            time = start.elapsed();
            if let Ok(_) | Err(Error::NoPlan { .. }) = result {
                page.memo = search.survey(labels, &mut page.texts);
            }
            result
        });
        let result = self.note_error(&optimized)?;
        self.page.search = Some(page::Summary::new(result, config, time));
        self.record_rules(Phase::Search, &result.rules);
        optimized
    }

    /// Shows `plan` as the one before optimization, for the winner to be compared with.
    pub fn compare_with<M: Model>(&mut self, plan: &Plan<M>, labels: &dyn Labels<M>) {
        let texts = &mut self.page.texts;
        self.page.baseline = trees::outline(plan, |step| Line {
            rows: labels.rows(&step.estimate),
            cost: Some(step.cost),
            ..Line::new(texts.add(labels.operator(&step.op)))
        });
    }

    /// The page.
    pub fn html(&self) -> String {
        let data = serde_json::to_string(&self.page).expect("a page has no maps");
        format!(
            include_str!("page.html"),
            style = include_str!("page.css"),
            // Only a `<` can end a script element early, and JSON has it in strings alone.
            data = data.replace('<', "\\u003c"),
            script = concat!(
                include_str!("common.js"),
                include_str!("memo.js"),
                include_str!("timeline.js"),
                include_str!("page.js"),
            ),
        )
    }

    fn note_error<'r, T>(&mut self, result: &'r Result<T, Error>) -> Result<&'r T, Error> {
        let error = result.as_ref().err();
        self.page.warnings.extend(error.map(Error::to_string));
        result.as_ref().map_err(Error::clone)
    }

    fn record_rules(&mut self, phase: Phase, rules: &[RuleProfile]) {
        self.page.rules.extend(rules.iter().map(|rule| RuleWork {
            phase,
            name: rule.name.clone(),
            calls: rule.calls,
            results: rule.results,
            nanos: rule.time.as_nanos() as u64,
        }));
    }
}

fn profiled(config: &Config) -> Config {
    Config { profile: true, ..config.clone() }
}
