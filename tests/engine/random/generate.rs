//! Makes a case from a seed.

use fastrand::Rng;
use mocona::{Class, Operator};

use super::algebra::{ARITY, Behaviour, Case, Enforcer, Flags, Op, Rewrite, Source, Term};
use super::brute::{Answer, brute_force};

/// A case, and what the brute force makes of it. Rules that grow without end are drawn again.
pub fn case(seed: u64) -> (Case, Answer) {
    let mut rng = Rng::with_seed(seed);
    loop {
        let case = Generator::new(rng.fork()).case();
        if let Some(answer) = brute_force(&case) {
            return (case, answer);
        }
    }
}

struct Generator {
    rng: Rng,
    /// Costs are below this. Where it is small, most plans tie and many operators are free.
    costs: u64,
    derives: bool,
    /// The percentage of rules that declare what they produce.
    declared: u8,
    /// Whether rules are mostly shallow, and never drop inputs, so that logical pruning can bite.
    tame: bool,
    /// Terms that the search will meet, from which patterns are cut.
    seen: Vec<Term>,
    rewrites: Vec<Rewrite>,
    behaviours: Vec<Behaviour>,
}

impl Generator {
    fn new(mut rng: Rng) -> Self {
        let costs = [2, 4, 1000, 1000, 1000][rng.usize(..5)];
        let (derives, declared) = (rng.u8(..4) == 0, [0, 70, 100, 100][rng.usize(..4)]);
        let (seen, rewrites, behaviours) = Default::default();
        let tame = rng.bool();
        Generator { rng, costs, derives, declared, tame, seen, rewrites, behaviours }
    }

    fn case(mut self) -> Case {
        let size = self.rng.usize(2..9);
        let tree = self.term(size, Vec::new());
        self.seen.push(tree.clone());
        for _ in 0..self.rng.usize(if self.tame { 0..5 } else { 3..9 }) {
            self.rewrite();
        }
        if self.tame {
            self.detour();
        }
        for arity in ARITY {
            self.physical(arity);
        }
        for (n, arity) in ARITY.into_iter().enumerate() {
            let count = if Op::N(n).is_physical() { 0 } else { 1 } + usize::from(self.chance(20));
            for _ in 0..count - usize::from(count > 0 && self.chance(3)) {
                self.implementation(Term::Op(n, (0..arity).map(Term::Var).collect()));
            }
        }
        for _ in 0..self.rng.usize(..if self.tame { 2 } else { 4 }) {
            let depth = self.rng.usize(2..4);
            let pattern = self.pattern(depth);
            self.implementation(pattern);
        }
        let mut enforcers = Vec::new();
        for flag in [1, 2, 1, 2] {
            // One that needs the other flag waits in a cycle with one that needs this flag.
            let needs = if enforcers.len() < 2 { 0 } else { 3 - flag };
            if self.chance(if needs == 0 { 90 } else { 40 }) {
                enforcers.push(Enforcer {
                    flag,
                    needs,
                    cost: self.cost(),
                    per_row: self.per_row(),
                });
            }
        }
        let (required, stable) = (self.flags(), self.chance(if self.costs < 10 { 75 } else { 25 }));
        let Generator { rewrites, behaviours, .. } = self;
        Case { tree, required, rewrites, behaviours, enforcers, stable }
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    /// A few operators are far dearer than the rest, which gives pruning something to do.
    fn cost(&mut self) -> u64 {
        self.rng.u64(..self.costs) * if self.chance(20) { 30 } else { 1 }
    }

    fn per_row(&mut self) -> u64 {
        self.rng.u64(..=self.costs / 10)
    }

    fn flags(&mut self) -> Flags {
        Flags(if self.chance(50) { 0 } else { self.rng.u8(..4) })
    }

    /// A term of about `size` operators that uses each of `leaves` once.
    fn term(&mut self, size: usize, mut leaves: Vec<Term>) -> Term {
        if size == 0 && leaves.len() == 1 {
            return leaves.remove(0);
        }
        let arities = match (size, leaves.len()) {
            (0 | 1, 0) => 0..=0,
            (0 | 1, count) => count.min(3)..=count.min(3),
            _ => 1..=if self.chance(15) { 3 } else { 2 },
        };
        let fitting = (0..ARITY.len()).filter(|&n| arities.contains(&ARITY[n]));
        let op = self.rng.choice(fitting.collect::<Vec<_>>()).unwrap();
        let mut inputs = vec![(0, Vec::new()); ARITY[op]];
        self.rng.shuffle(&mut leaves);
        for (n, leaf) in leaves.into_iter().enumerate() {
            inputs[n % ARITY[op]].1.push(leaf);
        }
        for _ in 1..size {
            inputs[self.rng.usize(..ARITY[op])].0 += 1;
        }
        self.rng.shuffle(&mut inputs);
        Term::Op(op, inputs.into_iter().map(|(size, leaves)| self.term(size, leaves)).collect())
    }

    /// The top of a term that the search will meet, at most `depth` deep.
    fn pattern(&mut self, depth: usize) -> Term {
        fn cut(rng: &mut Rng, term: &Term, depth: usize, vars: &mut usize) -> Term {
            let Term::Op(op, inputs) = term else { return cut(rng, &Term::Op(0, vec![]), 0, vars) };
            if depth == 0 {
                *vars += 1;
                return Term::Var(*vars - 1);
            }
            let input = |input| {
                let depth = if rng.u8(..3) == 0 { 0 } else { depth - 1 };
                cut(rng, input, depth, vars)
            };
            Term::Op(*op, inputs.iter().map(input).collect())
        }
        let terms = self.seen.iter().flat_map(Term::subterms);
        let terms: Vec<_> = terms.filter(|term| matches!(term, Term::Op(..))).collect();
        let term = match self.seen.last() {
            Some(last @ Term::Op(..)) if self.tame && self.rng.bool() => last,
            _ => terms[self.rng.usize(..terms.len())],
        };
        cut(&mut self.rng, term, depth, &mut 0)
    }

    fn add(&mut self, class: Class, from: Term, to: Term, reversible: bool) {
        let declared = self.chance(self.declared);
        self.rewrites.push(Rewrite { class, from, to, reversible, declared });
    }

    fn rewrite(&mut self) {
        let depths = if self.tame { [1, 1, 1, 1, 1, 2] } else { [1, 2, 2, 2, 3, 3] };
        let depth = depths[self.rng.usize(..6)];
        let from = self.pattern(depth);
        let (mut leaves, operators) = (vars(&from), from.operators().len());
        let size = self.rng.usize(operators - 1..=operators + 1) + usize::from(self.tame);
        let (mut class, mut reversible) = (Class::Transformation, false);
        match self.rng.u8(if self.tame { 10..20 } else { 0..20 }) {
            0..2 => {
                class = Class::Substitution;
                leaves.retain(|_| self.rng.bool());
            }
            // The result reads the group that it joins, or one that was matched below.
            2 | 3 => {
                class = Class::Substitution;
                leaves = vec![Term::Matched(self.rng.usize(..operators))];
            }
            4..13 => reversible = true,
            _ => {}
        }
        let to = self.term(size, leaves);
        if reversible {
            // A pattern that is one wildcard can only reuse its whole match.
            let class = if matches!(to, Term::Var(_)) { Class::Substitution } else { class };
            // The way back numbers its wildcards from the left too.
            let order = vars(&to);
            self.add(class, renumber(&to, &order), renumber(&from, &order), true);
        }
        self.seen.push(to.clone());
        self.add(class, from, to, reversible);
    }

    /// Rewrites the query's root to a unary operator over a larger term, and that operator in turn.
    fn detour(&mut self) {
        let Term::Op(root, _) = self.seen[0] else { return };
        let inputs = Vec::from_iter((0..ARITY[root]).map(Term::Var));
        let (size, below) = (self.rng.usize(2..4), inputs.clone());
        let term = self.term(size, below);
        let mut unary = Vec::from_iter((0..ARITY.len()).filter(|&n| ARITY[n] == 1 && n != root));
        self.rng.shuffle(&mut unary);
        let over = |n: usize, input| Term::Op(unary[n], vec![input]);
        self.add(Class::Transformation, Term::Op(root, inputs), over(0, term), false);
        self.add(Class::Transformation, over(0, Term::Var(0)), over(1, Term::Var(0)), false);
    }

    fn implementation(&mut self, from: Term) {
        let mut inputs = vars(&from);
        if inputs.len() == 1 && self.chance(5) {
            return self.add(Class::Implementation, from, inputs.remove(0), false);
        }
        if !inputs.is_empty() && self.chance(3) {
            inputs[0] = self.term(1, vec![Term::Var(0)]);
        }
        let to = Term::Op(self.physical(inputs.len()), inputs);
        self.add(Class::Implementation, from, to, false);
    }

    /// Makes up the behaviour of the next operator, and returns its number.
    fn physical(&mut self, arity: usize) -> usize {
        let mut ways = Vec::new();
        for _ in 0..self.rng.usize(1..3) {
            let source = match self.rng.u8(..4) {
                0 | 1 if arity > 0 => Source::PassThrough(self.rng.usize(..arity)),
                2 if self.derives => Source::Derived,
                _ => Source::Fixed(self.flags(), (0..arity).map(|_| self.flags()).collect()),
            };
            ways.push((self.cost(), self.per_row(), source));
        }
        self.behaviours.push(Behaviour { rows: self.rng.u64(..23), ways });
        self.behaviours.len() - 1
    }
}

fn vars(term: &Term) -> Vec<Term> {
    term.subterms().into_iter().filter(|term| matches!(term, Term::Var(_))).cloned().collect()
}

/// Numbers each wildcard by its place in `order`.
fn renumber(term: &Term, order: &[Term]) -> Term {
    match term {
        Term::Op(op, inputs) => Term::Op(*op, inputs.iter().map(|t| renumber(t, order)).collect()),
        _ => Term::Var(order.iter().position(|var| var == term).unwrap()),
    }
}
