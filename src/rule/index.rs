//! The rules of a search by the kind that they match, and where they can lead.

use rustc_hash::FxHashMap;

use super::{Class, Rule};
use crate::model::{Kind, Model};

pub(crate) struct RuleIndex<M: Model> {
    pub rules: Vec<Rule<M>>,
    pub enforcers: Vec<usize>,
    by_kind: FxHashMap<Kind<M>, KindRules<M>>,
    /// For the kinds that no pattern has at its root.
    other: KindRules<M>,
}

/// Some of the rules, by index.
#[derive(Default)]
pub(crate) struct Selection {
    pub rules: Vec<usize>,
    /// How many levels of inputs they look into. Those must be explored first.
    pub levels: usize,
}

/// The rules that match one kind of operator.
pub(crate) struct KindRules<M: Model> {
    /// Transformations and substitutions.
    pub rewrites: Selection,
    pub implementations: Selection,
    pub streams: Vec<usize>,
    /// Whether a rule that may drop inputs can fire on it, or on anything that it leads to.
    pub may_drop: bool,
    /// The kinds that such rules look for in inputs, and so may take apart.
    pub may_consume: Vec<Kind<M>>,
}

impl<M: Model> RuleIndex<M> {
    pub fn new(rules: Vec<Rule<M>>) -> Self {
        let kinds = rules.iter().filter_map(|rule| rule.pattern.root());
        let mut by_kind = FxHashMap::default();
        for kind in kinds {
            by_kind.entry(kind).or_insert_with(|| KindRules::new(&rules, Some(kind)));
        }
        let enforcers = (0..rules.len()).filter(|&i| rules[i].class == Class::Enforcer).collect();
        RuleIndex { other: KindRules::new(&rules, None), by_kind, enforcers, rules }
    }

    #[inline]
    pub fn of(&self, kind: Kind<M>) -> &KindRules<M> {
        self.by_kind.get(&kind).unwrap_or(&self.other)
    }
}

fn matches<M: Model>(rule: &Rule<M>, kind: Option<Kind<M>>) -> bool {
    rule.class != Class::Enforcer && rule.pattern.root().is_none_or(|root| Some(root) == kind)
}

impl<M: Model> KindRules<M> {
    fn new(rules: &[Rule<M>], kind: Option<Kind<M>>) -> Self {
        let select = |classes: &[Class]| {
            let chosen = |&i: &usize| classes.contains(&rules[i].class) && matches(&rules[i], kind);
            let chosen: Vec<usize> = (0..rules.len()).filter(chosen).collect();
            Selection {
                levels: chosen.iter().map(|&i| rules[i].pattern.depth() - 1).max().unwrap_or(0),
                rules: chosen,
            }
        };
        let reachable = reachable(rules, kind);
        KindRules {
            rewrites: select(&[Class::Transformation, Class::Substitution]),
            implementations: select(&[Class::Implementation]),
            streams: select(&[Class::Stream]).rules,
            may_drop: reachable.iter().any(|rule| !rule.keeps_inputs),
            may_consume: reachable.iter().flat_map(|rule| rule.pattern.nested_kinds()).collect(),
        }
    }
}

/// The rules that can fire on an operator of this kind, or on what they build from it.
fn reachable<M: Model>(rules: &[Rule<M>], kind: Option<Kind<M>>) -> Vec<&Rule<M>> {
    let (mut reached, mut rest): (Vec<_>, Vec<_>) = rules.iter().partition(|r| matches(r, kind));
    let mut next = 0;
    while let Some(&rule) = reached.get(next) {
        // A rule that does not say what it builds may build anything.
        let follows = |other: &mut &Rule<M>| match &rule.produces {
            Some(kinds) => kinds.iter().any(|&kind| matches(other, Some(kind))),
            None => true,
        };
        reached.extend(rest.extract_if(.., follows));
        next += 1;
    }
    reached
}
