//! Rules, patterns and bindings. Hep and the search share them.

mod call;
mod index;
mod pattern;
mod space;

use std::borrow::Cow;
use std::sync::Arc;

pub use call::{Call, Handle};
pub(crate) use call::{Handles, Matched, Output};
pub(crate) use index::RuleIndex;
pub(crate) use pattern::Host;
pub use pattern::Pattern;
pub use space::{Key, Opening, Prediction, Space};

use crate::model::{Kind, Model};

/// What a rule is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// Gives an equivalent expression, and keeps every input.
    Transformation,
    /// Gives a simpler expression, and may drop inputs.
    Substitution,
    /// Gives a physical expression, and keeps every input. Calcite calls it a converter rule.
    Implementation,
    /// Gives an operator that establishes a required property.
    Enforcer,
    /// Streams alternatives over groups that it names by keys.
    Stream,
}

type Rewrite<M> = dyn Fn(&mut Call<'_, M>) + Send + Sync;
type Enforce<M> = dyn Fn(&M, &<M as Model>::Props) -> Option<<M as Model>::Op> + Send + Sync;

type Open<M> = dyn Fn(&mut Opening<'_, M>) + Send + Sync;

pub(crate) enum Action<M: Model> {
    Rewrite(Box<Rewrite<M>>),
    Enforce(Box<Enforce<M>>),
    Open(Box<Open<M>>),
}

/// A named pattern and what to do with each match. Cloning a rule is cheap.
///
/// A rule must be a pure function of what it is given.
pub struct Rule<M: Model> {
    name: Cow<'static, str>,
    class: Class,
    pub(crate) pattern: Pattern<Kind<M>>,
    pub(crate) action: Arc<Action<M>>,
    pub(crate) reversible: bool,
    pub(crate) keeps_inputs: bool,
    pub(crate) produces: Option<Vec<Kind<M>>>,
}

impl<M: Model> Rule<M> {
    fn new(
        name: Cow<'static, str>,
        class: Class,
        pattern: Pattern<Kind<M>>,
        action: Action<M>,
    ) -> Self {
        Rule {
            name,
            class,
            pattern,
            action: Arc::new(action),
            reversible: false,
            keeps_inputs: class != Class::Substitution,
            produces: None,
        }
    }

    /// A rule that emits equivalent expressions, each of which uses every input of the match.
    pub fn transformation(
        name: impl Into<Cow<'static, str>>,
        pattern: Pattern<Kind<M>>,
        rewrite: impl Fn(&mut Call<'_, M>) + Send + Sync + 'static,
    ) -> Self {
        Rule::new(name.into(), Class::Transformation, pattern, Action::Rewrite(Box::new(rewrite)))
    }

    /// A rule that emits a simpler expression, which may do without some inputs of the match.
    /// No pruning keeps it from firing.
    pub fn substitution(
        name: impl Into<Cow<'static, str>>,
        pattern: Pattern<Kind<M>>,
        rewrite: impl Fn(&mut Call<'_, M>) + Send + Sync + 'static,
    ) -> Self {
        Rule::new(name.into(), Class::Substitution, pattern, Action::Rewrite(Box::new(rewrite)))
    }

    /// A rule that emits physical operators, each of which uses every input of the match.
    /// In the search, no other rule matches on them.
    pub fn implementation(
        name: impl Into<Cow<'static, str>>,
        pattern: Pattern<Kind<M>>,
        rewrite: impl Fn(&mut Call<'_, M>) + Send + Sync + 'static,
    ) -> Self {
        Rule::new(name.into(), Class::Implementation, pattern, Action::Rewrite(Box::new(rewrite)))
    }

    /// A rule that names an operator to meet required properties, such as a sort for an order.
    /// The operator's one input is the same result with the weaker properties that
    /// [`Model::ways`] asks for. Only the search uses enforcers.
    pub fn enforcer(
        name: impl Into<Cow<'static, str>>,
        enforce: impl Fn(&M, &M::Props) -> Option<M::Op> + Send + Sync + 'static,
    ) -> Self {
        Rule::new(name.into(), Class::Enforcer, Pattern::any(), Action::Enforce(Box::new(enforce)))
    }

    /// A rule that opens a [`Space`] of alternatives for each operator of a kind. Only the search
    /// uses streams.
    pub fn stream(
        name: impl Into<Cow<'static, str>>,
        kind: Kind<M>,
        open: impl Fn(&mut Opening<'_, M>) + Send + Sync + 'static,
    ) -> Self {
        Rule::new(name.into(), Class::Stream, Pattern::op(kind), Action::Open(Box::new(open)))
    }

    /// Declares that the rules of the search can always turn this rule's result back into what
    /// it matched. Groups merge only along such rules, so join commute and associate need it.
    #[must_use]
    pub fn reversible(mut self) -> Self {
        self.reversible = true;
        self
    }

    /// Declares every kind of operator that the rule builds. Logical pruning then knows which
    /// rules can follow it, and need not assume that all of them can.
    #[must_use]
    pub fn produces(mut self, kinds: impl IntoIterator<Item = Kind<M>>) -> Self {
        self.produces = Some(kinds.into_iter().collect());
        self
    }

    /// Declares that a substitution uses every input of its match, as other rules must.
    #[must_use]
    pub fn keeps_inputs(mut self) -> Self {
        self.keeps_inputs = true;
        self
    }

    /// The name by which the rule is reported and switched off.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the rule is for.
    pub fn class(&self) -> Class {
        self.class
    }

    /// Fires the rule on one binding, and adds what it builds to `output`.
    pub(crate) fn fire(
        &self,
        model: &M,
        host: &impl Host<M>,
        bound: &[Matched<'_, M::Op>],
        output: &mut Output<M::Op>,
    ) {
        if let Action::Rewrite(rewrite) = &*self.action {
            let facts = &|handle| host.facts(handle);
            let expression = &|handle| host.expression(handle);
            rewrite(&mut Call { model, bound, facts, expression, output });
        }
    }
}

impl<M: Model> Clone for Rule<M> {
    fn clone(&self) -> Self {
        Rule {
            name: self.name.clone(),
            pattern: self.pattern.clone(),
            action: Arc::clone(&self.action),
            produces: self.produces.clone(),
            ..*self
        }
    }
}
