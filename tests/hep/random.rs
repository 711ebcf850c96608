//! Seeded random rule sets, against a rewriter that starts from the root after every step.

use fastrand::Rng;
use mocona::hep::{MatchOrder, Program};
use mocona::{Config, Rule, Tree};

use crate::terms::*;

const SEEDS: u64 = 300;
/// Names and arities, from the lightest to the heaviest.
const SYMBOLS: [(&str, usize); 7] =
    [("empty", 0), ("a", 0), ("b", 0), ("f", 1), ("g", 1), ("u", 2), ("v", 2)];
const VARIABLES: [&str; 8] = ["A", "B", "C", "D", "E", "F", "G", "H"];

#[derive(Clone)]
struct Equation {
    left: Term,
    right: Term,
    /// The facts that the match must have, if the rule reads them.
    facts: Option<bool>,
    /// Whether the rule also builds much garbage, which brings on a collection.
    litters: bool,
}

fn random_term(rng: &mut Rng, depth: usize, leaf: &mut impl FnMut(&mut Rng) -> Term) -> Term {
    if depth == 0 || rng.u8(..5) == 0 {
        return leaf(rng);
    }
    let (name, arity) = SYMBOLS[rng.usize(3..SYMBOLS.len())];
    Tree::new(op(name), (0..arity).map(|_| random_term(rng, depth - 1, leaf)))
}

fn constant(rng: &mut Rng) -> Term {
    term(SYMBOLS[rng.usize(..3)].0)
}

fn weight(term: &Term) -> usize {
    term.walk().filter_map(|term| SYMBOLS.iter().position(|(name, _)| *name == term.op().0)).sum()
}

impl Equation {
    /// No variable comes twice on a side.
    fn random(rng: &mut Rng) -> Self {
        let mut variables = Vec::new();
        let depth = rng.usize(1..=3);
        let left = random_term(rng, depth, &mut |rng| {
            if rng.u8(..5) == 0 {
                return constant(rng);
            }
            variables.push(VARIABLES[variables.len()]);
            term(variables[variables.len() - 1])
        });
        rng.shuffle(&mut variables);
        let right = random_term(rng, 2, &mut |rng| variables.pop().map_or(constant(rng), term));
        let facts = (rng.u8(..4) == 0).then(|| rng.bool());
        if is_variable(&left) {
            return Equation::random(rng);
        }
        Equation { left, right, facts, litters: rng.u8(..4) == 0 }
    }

    /// Rules that all lose weight come to an end.
    fn loses_weight(&self) -> bool {
        weight(&self.right) < weight(&self.left)
    }

    fn rule(&self) -> Rule<Terms> {
        let Equation { left, right, facts, litters } = self.clone();
        let name = format!("{} -> {}", text(&left), text(&right));
        Rule::substitution(name, pattern(&left), move |call| {
            if facts.is_none_or(|wanted| *call.facts(call.handle(0)) == wanted) {
                if litters {
                    call.node(Op("litter", vec![0; 50_000]), []);
                }
                substitute(call, &left, &right);
            }
        })
    }

    fn apply(&self, term: &Term) -> Option<Term> {
        fn bind(left: &Term, term: &Term, bound: &mut Vec<(Op, Term)>) -> bool {
            if is_variable(left) {
                bound.push((left.op().clone(), term.clone()));
                return true;
            }
            let mut inputs = left.inputs().iter().zip(term.inputs());
            left.op() == term.op() && inputs.all(|(left, term)| bind(left, term, bound))
        }
        let mut bound = Vec::new();
        let facts = || term.walk().any(|term| term.op().0 == "empty");
        if !bind(&self.left, term, &mut bound) || self.facts.is_some_and(|want| want != facts()) {
            return None;
        }
        Some(self.right.fold(|op, inputs| match bound.iter().find(|(name, _)| name == op) {
            Some((_, value)) => value.clone(),
            None => Tree::new(op.clone(), inputs.iter().cloned()),
        }))
    }
}

fn equations(rng: &mut Rng, wanted: impl Fn(&Equation) -> bool) -> Vec<Equation> {
    let count = rng.usize(2..20);
    std::iter::repeat_with(|| Equation::random(rng)).filter(wanted).take(count).collect()
}

fn program(equations: &[Equation], order: MatchOrder) -> Program<Terms> {
    Program::new().order(order).rules(equations.iter().map(Equation::rule))
}

fn at_root(equations: &[Equation], term: &Term) -> Option<Term> {
    equations.iter().find_map(|equation| equation.apply(term))
}

/// The term after the leftmost rewrite among the outermost, or among the innermost.
fn step(equations: &[Equation], term: &Term, outermost: bool) -> Option<Term> {
    let here = || at_root(equations, term);
    let below = || {
        (0..term.inputs().len()).find_map(|position| {
            let mut inputs = term.inputs().to_vec();
            inputs[position] = step(equations, &inputs[position], outermost)?;
            Some(Tree::new(term.op().clone(), inputs))
        })
    };
    if outermost { here().or_else(below) } else { below().or_else(here) }
}

fn restarting(equations: &[Equation], term: &Term, outermost: bool) -> Term {
    let states = std::iter::successors(Some(term.clone()), |term| step(equations, term, outermost));
    states.last().expect("the input is a state")
}

fn depth_first(equations: &[Equation], term: &Term) -> Term {
    let next = at_root(equations, term).unwrap_or_else(|| {
        let inputs = term.inputs().iter().map(|input| depth_first(equations, input));
        Tree::new(term.op().clone(), inputs)
    });
    if next == *term { next } else { depth_first(equations, &next) }
}

#[test]
fn rules_that_end_give_what_a_naive_rewriter_gives_and_report_no_loop() {
    let (mut orders_differ, mut collected) = (0, 0);
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let equations = equations(rng, Equation::loses_weight);
        let input = random_term(rng, 7, &mut constant);
        let [arbitrary, bottom_up, top_down, default] = ORDERS.map(|order| {
            let rewritten = run(&program(&equations, order), &input);
            assert!(rewritten.loops.is_empty(), "seed {seed}, {order:?}");
            assert_eq!(step(&equations, &rewritten.tree, true), None, "seed {seed}, {order:?}");
            collected += u64::from(rewritten.counts.collections > 0);
            rewritten.tree
        });
        assert_eq!(bottom_up, restarting(&equations, &input, false), "seed {seed}");
        assert_eq!(default, depth_first(&equations, &input), "seed {seed}");
        orders_differ += u64::from(arbitrary != bottom_up || top_down != bottom_up);
    }
    assert!(orders_differ > SEEDS / 10 && collected > SEEDS / 10, "{orders_differ}, {collected}");
}

/// Top-down takes a shared vertex's result whole, and comes to changed facts on its way back.
#[test]
fn without_sharing_or_facts_top_down_is_a_restart_from_the_root() {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let makes_no_leaf =
            |term: &Term| term.walk().all(|term| is_variable(term) || !term.inputs().is_empty());
        let equations = equations(rng, |equation| {
            equation.loses_weight() && equation.facts.is_none() && makes_no_leaf(&equation.right)
        });
        let mut leaves = (0..).map(number);
        let input = random_term(rng, 7, &mut |_| leaves.next().unwrap());
        let rewritten = run(&program(&equations, MatchOrder::TopDown), &input);
        assert_eq!(rewritten.tree, restarting(&equations, &input, true), "seed {seed}");
    }
}

#[test]
fn any_rules_end_by_valid_steps_with_no_match_left_or_a_loop_reported() {
    let mut looped = 0;
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let equations = equations(rng, |_| true);
        let input = random_term(rng, 5, &mut constant);
        let order = ORDERS[rng.usize(..ORDERS.len())];
        let halves = equations.split_at(rng.usize(..equations.len()));
        let round = program(halves.0, order).rules(halves.1.iter().map(Equation::rule));
        let program = Program::new().subprogram(round).growth_limit(1);
        let rewritten = program.run_observed(&Terms, &input, &Config::default(), |step| {
            let gives =
                |equation: &Equation| equation.apply(&step.before) == Some(step.after.clone());
            assert!(equations.iter().any(gives), "seed {seed}: {step}");
        });
        let rewritten = rewritten.unwrap();
        if rewritten.loops.is_empty() {
            let stays = |term: &Term| {
                equations.iter().filter_map(|equation| equation.apply(term)).all(|new| new == *term)
            };
            assert!(rewritten.tree.walk().all(stays), "seed {seed}");
        }
        assert!(rewritten.loops.iter().all(|found| !found.turn.is_empty()), "seed {seed}");
        looped += u64::from(!rewritten.loops.is_empty());
    }
    assert!((SEEDS / 10..SEEDS * 9 / 10).contains(&looped), "{looped}");
}
