//! A program made ready to run: names resolved, and rules indexed by the kind at their root.

use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::program::{Instruction, MatchOrder};
use crate::{Error, Kind, Model, Rule};

/// An index into [`Schedule::rules`].
pub(super) type RuleId = u32;

/// Numbers the kinds at the roots of patterns from 1. All other kinds are 0.
pub(super) struct Kinds<K>(FxHashMap<K, u32>);

impl<K: Eq + Hash> Kinds<K> {
    pub fn number(&self, kind: K) -> u32 {
        self.0.get(&kind).copied().unwrap_or(0)
    }
}

/// A set of kinds. Past 64 they share bits, so it may hold more than was put in.
#[derive(Clone, Copy, Default)]
pub(super) struct KindSet(u64);

impl KindSet {
    pub fn of(kind: u32) -> Self {
        KindSet(1 << (kind % 64))
    }

    pub fn union(self, other: Self) -> Self {
        KindSet(self.0 | other.0)
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

pub(super) struct Schedule<M: Model> {
    pub rules: Vec<Rule<M>>,
    pub kinds: Kinds<Kind<M>>,
    pub tasks: Vec<Task>,
    stages: u32,
}

pub(super) enum Task {
    Walk(Stage),
    Common(Stage),
    Repeat(Vec<Task>),
}

/// Rules that are applied together.
pub(super) struct Stage {
    pub id: u32,
    /// By the number of a kind, what can match there.
    pub at: Vec<Candidates>,
    /// The kinds that have any candidate.
    pub kinds: KindSet,
    /// The greatest reach among the candidates.
    pub reach: usize,
    pub order: MatchOrder,
    pub limit: usize,
}

#[derive(Clone, Default)]
pub(super) struct Candidates {
    pub rules: Vec<RuleId>,
    /// How many levels below their root the patterns look.
    pub reach: usize,
}

/// Every rule that the instructions hold, once each and in order.
pub(super) fn known_rules<M: Model>(instructions: &[Instruction<M>]) -> Vec<&Rule<M>> {
    use Instruction::{Common, Group, Register, Rules, Subprogram};
    let mut known: Vec<&Rule<M>> = Vec::new();
    for instruction in instructions {
        let rules = match instruction {
            Register(rules) | Rules(rules) | Common(rules) => rules.iter().collect(),
            Group(inner) | Subprogram(inner) => known_rules(inner),
            _ => continue,
        };
        for rule in rules {
            if !known.iter().any(|other| is_clone(rule, other)) {
                known.push(rule);
            }
        }
    }
    known
}

fn is_clone<M: Model>(a: &Rule<M>, b: &Rule<M>) -> bool {
    Arc::ptr_eq(&a.action, &b.action)
}

impl<M: Model> Schedule<M> {
    pub fn new(instructions: &[Instruction<M>]) -> Result<Self, Error> {
        let rules: Vec<Rule<M>> = known_rules(instructions).into_iter().cloned().collect();
        let mut kinds = FxHashMap::default();
        for kind in rules.iter().filter_map(|rule| rule.pattern.root()) {
            let next = kinds.len() as u32 + 1;
            kinds.entry(kind).or_insert(next);
        }
        let mut schedule = Schedule { rules, kinds: Kinds(kinds), tasks: Vec::new(), stages: 0 };
        schedule.tasks = schedule.compile(instructions)?;
        Ok(schedule)
    }

    fn compile(&mut self, instructions: &[Instruction<M>]) -> Result<Vec<Task>, Error> {
        if let Some(Instruction::Order(_) | Instruction::MatchLimit(_)) = instructions.last() {
            return Err(Error::Invalid(
                "a Hep program ends with a match order or limit; put it before the rules it is for"
                    .into(),
            ));
        }
        let (mut order, mut limit) = (MatchOrder::default(), usize::MAX);
        let mut tasks = Vec::new();
        for instruction in instructions {
            match instruction {
                Instruction::Register(_) => {}
                Instruction::Order(next) => order = *next,
                Instruction::MatchLimit(next) => limit = *next,
                Instruction::Subprogram(inner) => tasks.push(Task::Repeat(self.compile(inner)?)),
                Instruction::Common(rules) => {
                    tasks.push(Task::Common(self.stage(&self.ids(rules), order, limit)));
                }
                _ => tasks.push(Task::Walk(self.stage(&self.select(instruction)?, order, limit))),
            }
        }
        Ok(tasks)
    }

    /// The rules that an instruction applies.
    fn select(&self, instruction: &Instruction<M>) -> Result<Vec<RuleId>, Error> {
        match instruction {
            Instruction::Register(_) => Ok(Vec::new()),
            Instruction::Rules(rules) => Ok(self.ids(rules)),
            Instruction::Class(class) => Ok(self.filter(|rule| rule.class() == *class)),
            Instruction::Named(name) => match self.filter(|rule| rule.name() == name) {
                none if none.is_empty() => Err(Error::UnknownRule(name.clone())),
                named => Ok(named),
            },
            Instruction::Group(members) => {
                let each: Result<Vec<_>, _> = members.iter().map(|one| self.select(one)).collect();
                Ok(each?.concat())
            }
            _ => Err(Error::Invalid(
                "a Hep group can only select rules; move subprograms, common rules, match orders \
                 and limits out of it"
                    .into(),
            )),
        }
    }

    fn ids(&self, rules: &[Rule<M>]) -> Vec<RuleId> {
        rules.iter().flat_map(|rule| self.filter(|known| is_clone(rule, known))).collect()
    }

    fn filter(&self, wanted: impl Fn(&Rule<M>) -> bool) -> Vec<RuleId> {
        (0..).zip(&self.rules).filter(|(_, rule)| wanted(rule)).map(|(id, _)| id).collect()
    }

    fn stage(&mut self, rules: &[RuleId], order: MatchOrder, limit: usize) -> Stage {
        self.stages += 1;
        let at = vec![Candidates::default(); self.kinds.0.len() + 1];
        let kinds = KindSet::default();
        let mut stage = Stage { id: self.stages, at, kinds, reach: 0, order, limit };
        for &id in rules {
            let pattern = &self.rules[id as usize].pattern;
            let root = pattern.root().map(|kind| self.kinds.number(kind));
            for (kind, candidates) in (0..).zip(&mut stage.at) {
                if root.is_none_or(|root| root == kind) && !candidates.rules.contains(&id) {
                    candidates.rules.push(id);
                    candidates.reach = candidates.reach.max(pattern.depth() - 1);
                    stage.reach = stage.reach.max(candidates.reach);
                    stage.kinds = stage.kinds.union(KindSet::of(kind));
                }
            }
        }
        stage
    }
}
