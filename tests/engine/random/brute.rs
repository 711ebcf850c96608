//! The optimum by brute force. It shares no code with the engine, merges nothing and prunes nothing.
//!
//! Every tree that a rule builds is kept apart under its own name, with all that the rules turn
//! its root into. Plans are then settled cheapest first, so each estimate is that of the tree's
//! cheapest plan, and is final before anything is costed from it.

use std::collections::{HashMap, HashSet};

use mocona::{Class, Operator, Properties};

use super::algebra::{Case, Flags, Op, Rewrite, Term};

/// More alternatives than this are taken for growth without end.
const MOST_FORMS: usize = 250;

pub struct Answer {
    /// The cost of the cheapest plan, if there is a plan.
    pub cost: Option<u64>,
    /// Whether the cost may depend on how a tie is broken, which the brute force does not know.
    pub ambiguous: bool,
    pub uses_one_way_rule: bool,
    /// Whether some tree's cheapest plan has another estimate than another plan for it.
    pub changes_estimate: bool,
}

/// An operator over named trees.
type Form = (usize, Vec<usize>);

/// The trees that a pattern's wildcards and its operators stand for.
#[derive(Clone, Default)]
struct Binding {
    vars: Vec<usize>,
    matched: Vec<usize>,
}

/// What a rule gives: a new root, or a tree that is named already.
#[derive(Clone, PartialEq)]
enum Made {
    Form(Form),
    Tree(usize),
}

#[derive(Default)]
struct Trees {
    names: HashMap<Form, usize>,
    /// For each tree, what its root can become.
    forms: Vec<Vec<Form>>,
    physical: Vec<Vec<Made>>,
    uses_one_way_rule: bool,
}

impl Trees {
    fn name(&mut self, term: &Term, binding: &Binding) -> usize {
        match self.build(term, binding) {
            Made::Tree(tree) => tree,
            Made::Form(form) => *self.names.entry(form.clone()).or_insert_with(|| {
                self.forms.push(vec![form]);
                self.physical.push(Vec::new());
                self.forms.len() - 1
            }),
        }
    }

    fn build(&mut self, term: &Term, binding: &Binding) -> Made {
        match term {
            Term::Var(n) => Made::Tree(binding.vars[*n]),
            Term::Matched(n) => Made::Tree(binding.matched[*n]),
            Term::Op(op, inputs) => {
                Made::Form((*op, inputs.iter().map(|input| self.name(input, binding)).collect()))
            }
        }
    }

    /// Every way to extend `binding` so that `pattern` matches `tree`.
    fn bind(&self, pattern: &Term, tree: usize, mut binding: Binding) -> Vec<Binding> {
        let Term::Op(op, patterns) = pattern else {
            binding.vars.push(tree);
            binding.matched.extend(binding.matched.is_empty().then_some(tree));
            return vec![binding];
        };
        binding.matched.push(tree);
        let of_form = |(_, inputs): &Form| {
            patterns.iter().zip(inputs).fold(vec![binding.clone()], |all, (pattern, &input)| {
                let longer = all.into_iter().flat_map(|binding| self.bind(pattern, input, binding));
                longer.take(MOST_FORMS + 1).collect()
            })
        };
        let forms = self.forms[tree].iter().filter(|form| form.0 == *op);
        forms.flat_map(of_form).take(MOST_FORMS + 1).collect()
    }

    /// Fires a rule in every way on one tree. Returns whether that added anything.
    fn fire(&mut self, rule: &Rewrite, tree: usize) -> Option<bool> {
        let mut grew = false;
        let bindings = self.bind(&rule.from, tree, Binding::default());
        if bindings.len() > MOST_FORMS {
            return None;
        }
        for binding in &bindings {
            let forms = match self.build(&rule.to, binding) {
                made if rule.class == Class::Implementation => {
                    grew |= insert(&mut self.physical[tree], made);
                    continue;
                }
                Made::Form(form) => vec![form],
                Made::Tree(other) => self.forms[other].clone(),
            };
            for form in forms {
                let new = insert(&mut self.forms[tree], form);
                self.uses_one_way_rule |= new && !rule.reversible;
                grew |= new;
            }
        }
        Some(grew)
    }

    /// Fires every rule on every tree until nothing changes, unless that takes too many forms.
    fn close(&mut self, rules: &[Rewrite]) -> Option<()> {
        let mut grew = true;
        while std::mem::take(&mut grew) {
            let mut tree = 0;
            while tree < self.forms.len() {
                for rule in rules {
                    grew |= self.fire(rule, tree)?;
                }
                if self.forms.iter().map(Vec::len).sum::<usize>() > MOST_FORMS {
                    return None;
                }
                tree += 1;
            }
        }
        for (forms, physical) in self.forms.iter().zip(&mut self.physical) {
            let runs = forms.iter().filter(|form| Op::N(form.0).is_physical());
            physical.extend(runs.cloned().map(Made::Form));
        }
        Some(())
    }
}

fn insert<T: PartialEq>(set: &mut Vec<T>, value: T) -> bool {
    let new = !set.contains(&value);
    set.extend(new.then_some(value));
    new
}

#[derive(Clone, Copy)]
struct Plan {
    cost: u64,
    rows: u64,
    provided: Flags,
}

/// The cheapest plans that are settled, by tree and by the flags required of it.
struct Costs<'a> {
    case: &'a Case,
    trees: &'a Trees,
    settled: Vec<[Option<Plan>; 4]>,
}

impl Costs<'_> {
    /// The plans for a goal that can be put together from those that are settled.
    fn plans(&self, tree: usize, required: Flags) -> Vec<Plan> {
        let mut plans = Vec::new();
        if required != Flags(0) {
            let Some(cheapest) = self.settled[tree][0] else { return plans };
            if cheapest.provided.satisfies(&required) {
                return vec![cheapest];
            }
            for op in (0..self.case.enforcers.len()).flat_map(|n| self.case.enforcer(n, required)) {
                plans.extend(self.run(op, &[tree], required).unwrap_or_default());
            }
        }
        for made in &self.trees.physical[tree] {
            match made {
                Made::Tree(other) => plans.extend(self.settled[*other][usize::from(required.0)]),
                Made::Form((op, inputs)) => {
                    plans.extend(self.run(Op::N(*op), inputs, required).unwrap_or_default());
                }
            }
        }
        plans
    }

    fn run(&self, op: Op, inputs: &[usize], required: Flags) -> Option<Vec<Plan>> {
        let offer = |&input: &usize| self.settled[input][0].map(|plan| (plan.rows, plan.provided));
        let offers = inputs.iter().map(offer).collect::<Option<Vec<_>>>()?;
        let rows = self.case.rows(op, &offers.iter().map(|offer| offer.0).collect::<Vec<_>>());
        let plan = |(own, provided, requires): (u64, Flags, Vec<Flags>)| {
            let inputs = inputs.iter().zip(requires);
            let costs = inputs.map(|(&i, flags)| Some(self.settled[i][usize::from(flags.0)]?.cost));
            let plan = Plan { cost: own + costs.sum::<Option<u64>>()?, rows, provided };
            provided.satisfies(&required).then_some(plan)
        };
        Some(self.case.ways(op, required, &offers).into_iter().filter_map(plan).collect())
    }

    fn settle(&mut self) {
        let count = self.settled.len();
        let mut readers: Vec<HashSet<usize>> = (0..count).map(|tree| [tree].into()).collect();
        for (tree, physical) in self.trees.physical.iter().enumerate() {
            for made in physical {
                match made {
                    Made::Tree(input) => readers[*input].extend([tree]),
                    Made::Form((_, inputs)) => {
                        inputs.iter().for_each(|&i| readers[i].extend([tree]))
                    }
                }
            }
        }
        let mut open: Vec<Option<Plan>> = vec![None; 4 * count];
        let mut stale: HashSet<usize> = (0..count).collect();
        loop {
            for (tree, flags) in stale.iter().flat_map(|&tree| (0..4).map(move |f| (tree, f))) {
                let cheapest =
                    || self.plans(tree, Flags(flags as u8)).into_iter().min_by_key(|p| p.cost);
                open[4 * tree + flags] =
                    self.settled[tree][flags].is_none().then(cheapest).flatten();
            }
            let costs = open
                .iter()
                .enumerate()
                .filter_map(|(goal, plan)| Some((plan.as_ref()?.cost, goal)));
            let Some((_, goal)) = costs.min() else { return };
            self.settled[goal / 4][goal % 4] = open[goal];
            stale.clone_from(&readers[goal / 4]);
        }
    }
}

/// Solves a case, unless its rules reach too many trees.
pub fn brute_force(case: &Case) -> Option<Answer> {
    let mut trees = Trees::default();
    let root = trees.name(&case.tree, &Binding::default());
    trees.close(&case.rewrites)?;
    let mut costs = Costs { case, trees: &trees, settled: vec![[None; 4]; trees.forms.len()] };
    costs.settle();

    let (mut ambiguous, mut changes_estimate, derives) = (false, false, case.derives());
    for (tree, settled) in costs.settled.iter().enumerate() {
        let Some(best) = settled[0] else { continue };
        for plan in costs.plans(tree, Flags(0)) {
            let differs = plan.rows != best.rows || (derives && plan.provided != best.provided);
            ambiguous |= plan.cost == best.cost && differs;
            changes_estimate |= plan.rows != best.rows;
        }
    }
    let cost = costs.settled[root][usize::from(case.required.0)].map(|plan| plan.cost);
    Some(Answer { cost, ambiguous, uses_one_way_rule: trees.uses_one_way_rule, changes_estimate })
}

/// Every whole tree that the rules reach by rewriting one place at a time, if there are few.
pub fn whole_trees(tree: &Term, rules: &[Rewrite]) -> Option<Vec<Term>> {
    fn bind<'t>(pattern: &Term, term: &'t Term, vars: &mut Vec<&'t Term>) -> bool {
        match (pattern, term) {
            (Term::Op(a, patterns), Term::Op(b, inputs)) => {
                a == b && patterns.iter().zip(inputs).all(|(p, input)| bind(p, input, vars))
            }
            _ => {
                vars.push(term);
                true
            }
        }
    }
    fn build(term: &Term, vars: &[&Term]) -> Option<Term> {
        match term {
            Term::Var(n) => Some(vars[*n].clone()),
            Term::Matched(_) => None,
            Term::Op(op, inputs) => {
                Some(Term::Op(*op, inputs.iter().map(|t| build(t, vars)).collect::<Option<_>>()?))
            }
        }
    }
    fn steps(term: &Term, rules: &[Rewrite]) -> Option<Vec<Term>> {
        let Term::Op(op, inputs) = term else { return None };
        let mut results = Vec::new();
        for rule in rules {
            let mut vars = Vec::new();
            if bind(&rule.from, term, &mut vars) {
                results.push(build(&rule.to, &vars)?);
            }
        }
        for (n, input) in inputs.iter().enumerate() {
            for step in steps(input, rules)? {
                results.push(Term::Op(*op, [&inputs[..n], &[step], &inputs[n + 1..]].concat()));
            }
        }
        Some(results)
    }

    let (mut trees, mut next) = (vec![tree.clone()], 0);
    while let Some(tree) = trees.get(next) {
        for step in steps(tree, rules)? {
            insert(&mut trees, step);
        }
        next += 1;
        if trees.len() > 150 {
            return None;
        }
    }
    Some(trees)
}
