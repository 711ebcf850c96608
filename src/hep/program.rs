//! Programs: which rules run, in what order.

use std::sync::OnceLock;

use super::report::{Rewrite, Rewritten};
use super::run::{Observer, Run};
use super::schedule::Schedule;
use crate::{Class, Config, Error, Model, Rule, Tree};

/// Where an instruction looks for its next match. Every order ends with no match left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MatchOrder {
    /// No promise, for rules whose result does not depend on the order. It runs as depth-first.
    Arbitrary,
    /// A vertex is tried only when nothing below it matches.
    BottomUp,
    /// A vertex is tried before its inputs. After a rewrite, the ancestors whose patterns reach
    /// the new vertex come first.
    TopDown,
    /// A vertex is tried before its inputs. After a rewrite, the new subtree is finished first,
    /// and its ancestors are tried again on the way back.
    #[default]
    DepthFirst,
}

pub(super) enum Instruction<M: Model> {
    Register(Vec<Rule<M>>),
    Rules(Vec<Rule<M>>),
    Common(Vec<Rule<M>>),
    Named(String),
    Class(Class),
    Group(Vec<Instruction<M>>),
    Subprogram(Vec<Instruction<M>>),
    Order(MatchOrder),
    MatchLimit(usize),
}

/// A list of instructions, each of which applies some rules until none of them matches.
///
/// Build it once, and run it for any number of queries on any number of threads.
pub struct Program<M: Model> {
    instructions: Vec<Instruction<M>>,
    growth_limit: u32,
    schedule: OnceLock<Result<Schedule<M>, Error>>,
}

impl<M: Model> Default for Program<M> {
    fn default() -> Self {
        Program { instructions: Vec::new(), growth_limit: 16, schedule: OnceLock::new() }
    }
}

impl<M: Model> Program<M> {
    /// A program that does nothing.
    pub fn new() -> Self {
        Program::default()
    }

    fn then(mut self, instruction: Instruction<M>) -> Self {
        self.instructions.push(instruction);
        Program { schedule: OnceLock::new(), ..self }
    }

    /// Applies one rule.
    #[must_use]
    pub fn rule(self, rule: Rule<M>) -> Self {
        self.rules([rule])
    }

    /// Applies rules together. Where several match one vertex, the first is taken.
    #[must_use]
    pub fn rules(self, rules: impl IntoIterator<Item = Rule<M>>) -> Self {
        self.then(Instruction::Rules(rules.into_iter().collect()))
    }

    /// Applies rules only to common subexpressions, the vertices with more than one use.
    /// They are visited bottom-up, whatever the match order.
    #[must_use]
    pub fn common_rules(self, rules: impl IntoIterator<Item = Rule<M>>) -> Self {
        self.then(Instruction::Common(rules.into_iter().collect()))
    }

    /// Makes rules known to [`Program::named`] and [`Program::class`] without applying them.
    /// A rule that is given to any other instruction is known too, and subprograms share all.
    #[must_use]
    pub fn register(self, rules: impl IntoIterator<Item = Rule<M>>) -> Self {
        self.then(Instruction::Register(rules.into_iter().collect()))
    }

    /// Applies the known rule of this name.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        self.then(Instruction::Named(name.into()))
    }

    /// Applies the known rules of a class together. [`Class::Implementation`] gives the
    /// converter rules.
    #[must_use]
    #[doc(alias = "converters")]
    pub fn class(self, class: Class) -> Self {
        self.then(Instruction::Class(class))
    }

    /// Applies together all that `members` selects by rule, by name and by class.
    #[must_use]
    pub fn group(self, members: Program<M>) -> Self {
        self.then(Instruction::Group(members.instructions))
    }

    /// Runs `program` again and again, until it changes nothing. It starts with the default
    /// match order and no match limit, and what it sets stays inside it.
    #[must_use]
    pub fn subprogram(mut self, program: Program<M>) -> Self {
        self.growth_limit = self.growth_limit.max(program.growth_limit);
        self.then(Instruction::Subprogram(program.instructions))
    }

    /// Sets the match order of the instructions that follow.
    #[must_use]
    pub fn order(self, order: MatchOrder) -> Self {
        self.then(Instruction::Order(order))
    }

    /// Ends each instruction that follows after this many rewrites. `usize::MAX` lifts the limit.
    #[must_use]
    pub fn match_limit(self, rewrites: usize) -> Self {
        self.then(Instruction::MatchLimit(rewrites))
    }

    /// Lets a run add `factor` times the size of its input, and make 16 times `factor` rewrites
    /// for each vertex of it, before a rule is switched off as a [`Loop`](super::Loop). Small
    /// inputs get some more. The default is 16.
    #[must_use]
    pub fn growth_limit(self, factor: u32) -> Self {
        Program { growth_limit: factor, ..self }
    }

    /// The names of the rules that the program knows, each rule once.
    pub fn rule_names(&self) -> impl Iterator<Item = &str> {
        super::schedule::known_rules(&self.instructions).into_iter().map(Rule::name)
    }

    /// Rewrites `tree`, on the calling thread.
    ///
    /// Of `config`, this reads `disabled`, `profile`, `deadline` and `cancel`. The last two end
    /// the run early, with the tree so far. Disabled names that are not known are passed over.
    ///
    /// # Errors
    ///
    /// If a rule or the model panics, or the program is malformed.
    pub fn run(
        &self,
        model: &M,
        tree: &Tree<M::Op>,
        config: &Config,
    ) -> Result<Rewritten<M>, Error> {
        self.start(model, tree, config, None)
    }

    /// Like [`Program::run`], and shows each rewrite to `observer` as it is made.
    pub fn run_observed(
        &self,
        model: &M,
        tree: &Tree<M::Op>,
        config: &Config,
        mut observer: impl FnMut(Rewrite<M::Op>),
    ) -> Result<Rewritten<M>, Error> {
        self.start(model, tree, config, Some(&mut observer))
    }

    fn start<'r>(
        &'r self,
        model: &'r M,
        tree: &'r Tree<M::Op>,
        config: &'r Config,
        observer: Option<Observer<'r, M>>,
    ) -> Result<Rewritten<M>, Error> {
        let schedule = self.schedule.get_or_init(|| Schedule::new(&self.instructions));
        let schedule = schedule.as_ref().map_err(Error::clone)?;
        Error::catch(|| {
            Ok(Run::rewrite(schedule, self.growth_limit, model, tree, config, observer))
        })
    }
}
