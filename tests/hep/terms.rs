//! A model of bare terms, written as `join(a, filter(b))`, with rules written as `f(X) -> g(X)`.

use std::fmt;

use mocona::hep::{MatchOrder, Program, Rewritten};
use mocona::{Call, Config, Handle, Model, Node, Operator, Pattern, Rule, Tree, Ways};

pub const ORDERS: [MatchOrder; 4] =
    [MatchOrder::Arbitrary, MatchOrder::BottomUp, MatchOrder::TopDown, MatchOrder::DepthFirst];

pub struct Terms;

/// A name and its arguments.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Op(pub &'static str, pub Vec<u32>);

pub type Term = Tree<Op>;

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)?;
        self.1.iter().take(3).try_for_each(|argument| write!(f, "#{argument}"))
    }
}

impl Operator for Op {
    type Kind = &'static str;

    fn kind(&self) -> &'static str {
        self.0
    }

    fn is_physical(&self) -> bool {
        true
    }
}

impl Model for Terms {
    type Op = Op;
    /// Whether there is an `empty` anywhere in the term.
    type Facts = bool;
    type Estimate = ();
    type Props = ();

    fn facts(&self, op: &Op, inputs: &[&bool]) -> bool {
        op.0 == "empty" || inputs.contains(&&true)
    }

    fn estimate(&self, _: &Op, _: &[&()]) {}

    fn ways(&self, _: &Node<'_, Self>, _: &mut Ways<Self>) {}
}

pub fn op(name: &'static str) -> Op {
    Op(name, Vec::new())
}

pub fn term(text: &'static str) -> Term {
    fn parse(rest: &mut &'static str) -> Term {
        let (name, after) = rest.split_at(rest.find(['(', ',', ')']).unwrap_or(rest.len()));
        *rest = after;
        let mut inputs = Vec::new();
        while let Some(after) = rest.strip_prefix(if inputs.is_empty() { '(' } else { ',' }) {
            *rest = after;
            inputs.push(parse(rest));
        }
        *rest = &rest[usize::from(!inputs.is_empty())..];
        Tree::new(op(name.trim()), inputs)
    }
    parse(&mut { text })
}

pub fn text(term: &Term) -> String {
    term.fold(|op, inputs: &[String]| match inputs {
        [] => format!("{op:?}"),
        _ => format!("{op:?}({})", inputs.join(", ")),
    })
}

/// `leaf` under `depth` operators, named in turn from the bottom.
pub fn chain(names: &[&'static str], depth: usize, leaf: Term) -> Term {
    names.iter().cycle().take(depth).fold(leaf, |input, name| Tree::new(op(name), [input]))
}

pub fn is_variable(term: &Term) -> bool {
    term.op().0.starts_with(char::is_uppercase)
}

pub fn pattern(left: &Term) -> Pattern<&'static str> {
    if is_variable(left) {
        return Pattern::any();
    }
    Pattern::over(left.op().0, left.inputs().iter().map(pattern))
}

/// Emits `right`, with the variables as the match of `left` has them.
pub fn substitute(call: &mut Call<'_, Terms>, left: &Term, right: &Term) {
    let operators = left.walk().filter(|term| !is_variable(term)).enumerate();
    let inputs = operators.flat_map(|(n, term)| term.inputs().iter().zip(call.inputs(n)));
    let bound: Vec<(&Term, &Handle)> = inputs.filter(|(term, _)| is_variable(term)).collect();
    let result = right.fold(|op, inputs| match bound.iter().find(|(term, _)| term.op() == op) {
        Some((_, handle)) => **handle,
        None => call.node(op.clone(), inputs.iter().copied()),
    });
    call.emit_handle(result);
}

/// The rule `left -> right`, which is also its name. Capitals are variables.
pub fn rule(text: &'static str) -> Rule<Terms> {
    let (left, right) = text.split_once(" -> ").expect("a rule has an arrow");
    let (left, right) = (term(left), term(right));
    Rule::substitution(text, pattern(&left), move |call| substitute(call, &left, &right))
}

pub fn rules(texts: &[&'static str]) -> Vec<Rule<Terms>> {
    texts.iter().copied().map(rule).collect()
}

/// Puts `wrapper` over the vertex that it matched.
pub fn wrap(kind: &'static str, wrapper: &'static str) -> Rule<Terms> {
    Rule::transformation(wrapper, Pattern::op(kind), move |call| {
        call.emit(op(wrapper), [call.handle(0)]);
    })
}

/// Changes the arguments of `n`, for as long as `next` gives new ones.
pub fn counter(next: impl Fn(&[u32]) -> Option<Vec<u32>> + Send + Sync + 'static) -> Rule<Terms> {
    Rule::transformation("count", Pattern::op("n"), move |call: &mut Call<'_, Terms>| {
        if let Some(arguments) = next(&call.op(0).1) {
            call.emit(Op("n", arguments), call.inputs(0).iter().copied());
        }
    })
}

pub fn number(value: u32) -> Term {
    Tree::leaf(Op("n", vec![value]))
}

pub fn run(program: &Program<Terms>, input: &Term) -> Rewritten<Terms> {
    program.run(&Terms, input, &Config::default()).unwrap()
}

/// The result of a program that must not loop.
pub fn rewrite(program: &Program<Terms>, input: &'static str) -> String {
    let rewritten = run(program, &term(input));
    assert!(rewritten.loops.is_empty(), "{rewritten:?}");
    text(&rewritten.tree)
}

/// Each step of a run, as `before -> after`.
pub fn steps(program: &Program<Terms>, input: &Term) -> Vec<String> {
    let mut steps = Vec::new();
    let observer = |step: mocona::hep::Rewrite<Op>| {
        steps.push(format!("{} -> {}", text(&step.before), text(&step.after)));
    };
    program.run_observed(&Terms, input, &Config::default(), observer).unwrap();
    steps
}
