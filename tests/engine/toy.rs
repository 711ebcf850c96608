//! An algebra that is written as text: `sink(filter(scan))`, with `?x` for a wildcard.

use std::collections::HashMap;
use std::fmt;

use mocona::{
    Call, Class, Config, Error, Handle, Model, Node, Operator, Optimized, Optimizer, Pattern,
    Pruning, Rule, Tree, Ways,
};

pub const SAFE_MODES: [Pruning; 3] = [Pruning::Off, Pruning::Physical, Pruning::Logical];

/// An operator is its name. One that starts with a capital needs an implementation.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Op(pub &'static str);

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl Operator for Op {
    type Kind = &'static str;

    fn kind(&self) -> &'static str {
        self.0
    }

    fn is_physical(&self) -> bool {
        !self.0.starts_with(char::is_uppercase)
    }
}

/// The column that a result is sorted by.
pub type Order = Option<&'static str>;

type Costing = dyn Fn(&Node<'_, Toy>, &mut Ways<Toy>) + Send + Sync;

pub struct Toy {
    /// The rows of some operators. Any other has as many as its inputs together.
    pub rows: HashMap<&'static str, f64>,
    ways: Box<Costing>,
}

impl Toy {
    pub fn new(ways: impl Fn(&Node<'_, Toy>, &mut Ways<Toy>) + Send + Sync + 'static) -> Toy {
        Toy { rows: HashMap::new(), ways: Box::new(ways) }
    }

    /// Operators with fixed costs, and no order. Any that is not listed costs 1.
    pub fn costing(costs: &[(&'static str, f64)]) -> Toy {
        let costs: HashMap<_, _> = costs.iter().copied().collect();
        Toy::new(move |node, ways| ways.add(*costs.get(node.op.0).unwrap_or(&1.0), None, []))
    }
}

impl Model for Toy {
    type Op = Op;
    type Facts = ();
    type Estimate = f64;
    type Props = Order;

    fn facts(&self, _: &Op, _: &[&()]) {}

    fn estimate(&self, op: &Op, inputs: &[&f64]) -> f64 {
        self.rows.get(op.0).copied().unwrap_or_else(|| inputs.iter().copied().sum())
    }

    fn ways(&self, node: &Node<'_, Self>, ways: &mut Ways<Self>) {
        (self.ways)(node, ways);
    }
}

pub fn tree(mut text: &'static str) -> Tree<Op> {
    fn parse(text: &mut &'static str) -> Tree<Op> {
        let (name, rest) = text.split_at(text.find(['(', ',', ')']).unwrap_or(text.len()));
        let mut inputs = Vec::new();
        *text = rest;
        if rest.starts_with('(') {
            while let Some(rest) = text.strip_prefix(['(', ',']) {
                *text = rest;
                inputs.push(parse(text));
            }
            *text = &text[1..];
        }
        Tree::new(Op(name.trim()), inputs)
    }
    parse(&mut text)
}

/// A rule whose text, `from -> to`, is also its name.
pub fn rule(class: Class, text: &'static str) -> Rule<Toy> {
    let (from, to) = text.split_once("->").map(|(from, to)| (tree(from), tree(to))).unwrap();
    let is_wildcard = |op: &Op| op.0.starts_with('?');
    let pattern = from.fold(|op, inputs: &[Pattern<_>]| match is_wildcard(op) {
        true => Pattern::any(),
        false => Pattern::over(op.0, inputs.to_vec()),
    });
    let fire = move |call: &mut Call<'_, Toy>| {
        let mut wildcards: HashMap<&Op, &Handle> = HashMap::new();
        for (n, operator) in from.walk().filter(|term| !is_wildcard(term.op())).enumerate() {
            wildcards.extend(operator.inputs().iter().map(Tree::op).zip(call.inputs(n)));
        }
        let result = to.fold(|op, inputs: &[Handle]| match is_wildcard(op) {
            true => *wildcards[op],
            false => call.node(*op, inputs.to_vec()),
        });
        call.emit_handle(result);
    };
    match class {
        Class::Substitution => Rule::substitution(text, pattern, fire),
        Class::Implementation => Rule::implementation(text, pattern, fire),
        _ => Rule::transformation(text, pattern, fire),
    }
}

pub fn transformation(text: &'static str) -> Rule<Toy> {
    rule(Class::Transformation, text)
}

/// A plan as the text of its tree.
pub fn text(result: &Optimized<Toy>) -> String {
    result.plan.fold(|step, inputs: &[String]| match inputs {
        [] => step.op.0.to_owned(),
        _ => format!("{}({})", step.op.0, inputs.join(", ")),
    })
}

pub fn optimize(
    optimizer: &Optimizer<Toy>,
    query: &'static str,
    pruning: Pruning,
) -> Result<Optimized<Toy>, Error> {
    optimizer.optimize(&tree(query), None, &Config { pruning, ..Config::default() })
}

/// The plan for a query, which must be the same in every safe mode.
#[track_caller]
pub fn plan(optimizer: &Optimizer<Toy>, query: &'static str) -> String {
    let plans = SAFE_MODES.map(|mode| text(&optimize(optimizer, query, mode).unwrap()));
    assert!(plans.iter().all(|plan| *plan == plans[0]), "{plans:?}");
    plans[0].clone()
}
