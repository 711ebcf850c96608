//! A model and rules that are plain data, so that a seed can make them and a brute force can read
//! them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::time::Duration;

use mocona::{
    Call, Class, Handle, Model, Node, Operator, Optimizer, Pattern, Properties, Rule, Tree, Ways,
};

/// The inputs of each operator that rewrite rules match. Higher numbers are physical operators.
pub const ARITY: [usize; 10] = [0, 0, 0, 1, 1, 1, 1, 2, 2, 3];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    N(usize),
    /// An enforcer's number, and what it establishes.
    Enforce(usize, Flags),
}

impl Operator for Op {
    type Kind = Op;

    fn kind(&self) -> Op {
        *self
    }

    /// Two operators are both logical and physical.
    fn is_physical(&self) -> bool {
        !matches!(*self, Op::N(n) if n < ARITY.len() && n != 0 && n != 3)
    }
}

/// Two independent properties, a bit each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags(pub u8);

impl Properties for Flags {
    fn satisfies(&self, required: &Flags) -> bool {
        self.0 & required.0 == required.0
    }
}

/// Where an operator's properties come from.
#[derive(Clone, Debug)]
pub enum Source {
    /// It provides the first, and requires the rest of its inputs.
    Fixed(Flags, Vec<Flags>),
    /// It passes a requirement down to this input.
    PassThrough(usize),
    /// It provides all that its inputs happen to offer.
    Derived,
}

/// An operator's estimate and its ways. Numbers are whole, so that costs compare exactly.
#[derive(Clone, Debug)]
pub struct Behaviour {
    pub rows: u64,
    /// For each way: a cost, a cost for each input row, and the properties.
    pub ways: Vec<(u64, u64, Source)>,
}

/// Establishes `flag` over an input that has the rest of what is required, and `needs`.
#[derive(Clone, Debug)]
pub struct Enforcer {
    pub flag: u8,
    pub needs: u8,
    pub cost: u64,
    pub per_row: u64,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Term {
    /// The pattern's `n`th wildcard, from the left.
    Var(usize),
    /// The result of the pattern's `n`th operator.
    Matched(usize),
    Op(usize, Vec<Term>),
}

#[derive(Clone, Debug)]
pub struct Rewrite {
    pub class: Class,
    pub from: Term,
    pub to: Term,
    pub reversible: bool,
    pub declared: bool,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub tree: Term,
    pub required: Flags,
    pub rewrites: Vec<Rewrite>,
    pub behaviours: Vec<Behaviour>,
    pub enforcers: Vec<Enforcer>,
    /// Whether every expression has the same estimate.
    pub stable: bool,
}

/// A way's cost, what it provides, and what it requires of each input.
pub type Way = (u64, Flags, Vec<Flags>);

impl Case {
    pub fn rows(&self, op: Op, inputs: &[u64]) -> u64 {
        match op {
            Op::N(_) if self.stable => 1,
            Op::N(n) => inputs.iter().fold(self.behaviours[n].rows, |a, b| (3 * a + b) % 23),
            Op::Enforce(..) => inputs[0],
        }
    }

    pub fn enforcer(&self, n: usize, required: Flags) -> Option<Op> {
        (required.0 & self.enforcers[n].flag != 0).then_some(Op::Enforce(n, required))
    }

    /// `inputs` has the rows of each input, and what it offers.
    pub fn ways(&self, op: Op, required: Flags, inputs: &[(u64, Flags)]) -> Vec<Way> {
        let rows: u64 = inputs.iter().zip(1..).map(|(input, weight)| input.0 * weight).sum();
        let way = |(cost, per_row, source): &(u64, u64, Source)| {
            let mut requires = vec![Flags(0); inputs.len()];
            let provides = match source {
                Source::Fixed(provides, fixed) => {
                    requires.clone_from(fixed);
                    *provides
                }
                &Source::PassThrough(input) => {
                    let offered = inputs[input].1;
                    requires[input] = if offered.satisfies(&required) { offered } else { required };
                    requires[input]
                }
                Source::Derived => Flags(inputs.iter().fold(0, |all, input| all | input.1.0)),
            };
            (cost + per_row * rows, provides, requires)
        };
        match op {
            Op::N(n) => self.behaviours[n].ways.iter().map(way).collect(),
            Op::Enforce(n, provides) => {
                let Enforcer { flag, needs, cost, per_row } = self.enforcers[n];
                vec![(cost + per_row * rows, provides, vec![Flags(provides.0 & !flag | needs)])]
            }
        }
    }

    /// Whether it matters what an input's cheapest plan happens to provide.
    pub fn derives(&self) -> bool {
        let mut ways = self.behaviours.iter().flat_map(|behaviour| &behaviour.ways);
        ways.any(|way| matches!(way.2, Source::Derived))
    }

    pub fn optimizer(&self) -> Optimizer<Random> {
        let rewrites = self.rewrites.iter().enumerate().map(|(n, rewrite)| rewrite.rule(n));
        let enforcers = (0..self.enforcers.len()).map(|n| {
            Rule::enforcer(format!("enforcer {n}"), move |model: &Random, required: &Flags| {
                model.case.enforcer(n, *required)
            })
        });
        let model = Random { case: self.clone(), noise: Noise::default() };
        Optimizer::new(model, rewrites.chain(enforcers))
    }
}

impl Term {
    /// This term and all below it, parents first.
    pub fn subterms(&self) -> Vec<&Term> {
        let inputs = if let Term::Op(_, inputs) = self { &inputs[..] } else { &[] };
        std::iter::once(self).chain(inputs.iter().flat_map(Term::subterms)).collect()
    }

    pub fn operators(&self) -> Vec<usize> {
        let number = |term: &Term| if let Term::Op(n, _) = term { Some(*n) } else { None };
        self.subterms().into_iter().filter_map(number).collect()
    }

    pub fn tree(&self) -> Tree<Op> {
        let Term::Op(n, inputs) = self else { panic!("a query has no wildcards") };
        Tree::new(Op::N(*n), inputs.iter().map(Term::tree))
    }

    fn pattern(&self) -> Pattern<Op> {
        match self {
            Term::Op(n, inputs) => Pattern::over(Op::N(*n), inputs.iter().map(Term::pattern)),
            _ => Pattern::any(),
        }
    }

    /// Collects the handles of the wildcards. `next` numbers the pattern's operators.
    fn bind(&self, call: &Call<'_, Random>, this: Handle, next: &mut usize, to: &mut Vec<Handle>) {
        let Term::Op(_, inputs) = self else { return to.push(this) };
        let handles = call.inputs(*next);
        *next += 1;
        inputs.iter().zip(handles).for_each(|(input, &handle)| input.bind(call, handle, next, to));
    }

    fn build(&self, call: &mut Call<'_, Random>, vars: &[Handle]) -> Handle {
        match self {
            Term::Var(n) => vars[*n],
            Term::Matched(n) => call.handle(*n),
            Term::Op(n, inputs) => {
                let inputs: Vec<_> = inputs.iter().map(|input| input.build(call, vars)).collect();
                call.node(Op::N(*n), inputs)
            }
        }
    }
}

impl std::fmt::Debug for Term {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Term::Var(n) => write!(f, "x{n}"),
            Term::Matched(n) => write!(f, "matched{n}"),
            Term::Op(n, inputs) if inputs.is_empty() => write!(f, "{n}"),
            Term::Op(n, inputs) => write!(f, "{n}{inputs:?}"),
        }
    }
}

impl Rewrite {
    fn rule(&self, number: usize) -> Rule<Random> {
        let (name, pattern) = (format!("rule {number}"), self.from.pattern());
        let Rewrite { from, to, .. } = self.clone();
        let fire = move |call: &mut Call<'_, Random>| {
            call.model().noise.disturb();
            let mut vars = Vec::new();
            from.bind(call, call.handle(0), &mut 0, &mut vars);
            let result = to.build(call, &vars);
            call.emit_handle(result);
        };
        let rule = match self.class {
            Class::Substitution => Rule::substitution(name, pattern, fire),
            Class::Implementation => Rule::implementation(name, pattern, fire),
            _ => Rule::transformation(name, pattern, fire),
        };
        let rule = if self.reversible { rule.reversible() } else { rule };
        if self.declared { rule.produces(self.to.operators().into_iter().map(Op::N)) } else { rule }
    }
}

/// Slows a search at random places, so that even a small one is shared between threads.
#[derive(Default)]
pub struct Noise {
    /// How many more places may be slowed, so that a large search is not slowed throughout.
    left: AtomicI32,
    /// Whether the next search has yet to outlast the time in which it stays on one thread.
    fresh: AtomicBool,
    /// Runs wherever the search might be slowed.
    hook: arc_swap::ArcSwapOption<Box<dyn Fn() + Send + Sync>>,
}

impl Noise {
    pub fn prepare(&self, threads: usize, hook: Option<Box<dyn Fn() + Send + Sync>>) {
        self.left.store(if threads > 1 { 600 } else { 0 }, Ordering::SeqCst);
        self.fresh.store(threads > 1, Ordering::SeqCst);
        self.hook.store(hook.map(Arc::new));
    }

    fn disturb(&self) {
        if let Some(hook) = &*self.hook.load() {
            hook();
        }
        if self.left.fetch_sub(1, Ordering::SeqCst) > 0 {
            match fastrand::u8(..32) {
                0 => std::thread::yield_now(),
                1..3 => std::thread::sleep(Duration::from_micros(1)),
                _ => {}
            }
        }
    }
}

pub struct Random {
    case: Case,
    pub noise: Noise,
}

impl Model for Random {
    type Op = Op;
    type Facts = ();
    type Estimate = u64;
    type Props = Flags;

    fn facts(&self, _: &Op, _: &[&()]) {
        if self.noise.fresh.swap(false, Ordering::SeqCst) {
            std::thread::sleep(Duration::from_micros(1600));
        }
        self.noise.disturb();
    }

    fn estimate(&self, op: &Op, inputs: &[&u64]) -> u64 {
        self.case.rows(*op, &inputs.iter().map(|&&rows| rows).collect::<Vec<_>>())
    }

    fn ways(&self, node: &Node<'_, Self>, ways: &mut Ways<Self>) {
        self.noise.disturb();
        let inputs: Vec<_> = node.inputs.iter().map(|i| (*i.estimate, *i.provided)).collect();
        for (cost, provided, requires) in self.case.ways(*node.op, *node.required, &inputs) {
            ways.add(cost as f64, provided, requires);
        }
    }
}
