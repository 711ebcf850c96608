//! What a run returns.

use std::fmt::{self, Debug};

use crate::{Model, RuleProfile, Stop, Tree};

/// The result of a [`Program`](super::Program).
#[non_exhaustive]
pub struct Rewritten<M: Model> {
    /// The rewritten tree, in which equal subtrees may be shared.
    pub tree: Tree<M::Op>,
    /// The loops that were cut short. The tree is valid all the same.
    pub loops: Vec<Loop<M::Op>>,
    /// Why the run stopped.
    pub stop: Stop,
    /// How much work it did.
    pub counts: Counts,
    /// The work of each rule, if [`Config::profile`](crate::Config::profile) asked for it.
    pub rules: Vec<RuleProfile>,
}

impl<M: Model> Debug for Rewritten<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}, {:?}\n{:?}", self.stop, self.counts, self.tree)?;
        self.loops.iter().try_for_each(|found| writeln!(f, "{found}"))
    }
}

/// The work that a run did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Calls of rules.
    pub calls: u64,
    /// Rewrites made.
    pub rewrites: u64,
    /// The most vertices held at once, garbage included.
    pub peak_vertices: u64,
    /// Garbage collections.
    pub collections: u64,
}

/// One step of a run. It displays as a line with the top of both subtrees.
#[derive(Clone, Debug)]
pub struct Rewrite<Op> {
    /// The name of the rule.
    pub rule: String,
    /// The subtree that it matched.
    pub before: Tree<Op>,
    /// The subtree that took its place.
    pub after: Tree<Op>,
}

/// Rules that would not have stopped.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loop<Op> {
    /// How the loop showed.
    pub kind: LoopKind,
    /// The rules that fired in one turn of it.
    pub rules: Vec<String>,
    /// One turn of the loop, or the last eight rewrites of a longer turn.
    pub turn: Vec<Rewrite<Op>>,
    /// How often these rules were caught in this way.
    pub count: u64,
}

/// How a [`Loop`] showed, and what ended it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopKind {
    /// A subtree came back to an earlier state. The rule that led away is not applied to it again.
    Cycle,
    /// A subtree came back inside its own result. The rule that led away is not applied to it again.
    Nesting,
    /// The tree passed the growth limit. The rule that took it there is switched off.
    Growth,
    /// The number of rewrites passed the growth limit. The last rule is switched off.
    Endless,
}

impl<Op: Debug> fmt::Display for Loop<Op> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.kind {
            LoopKind::Cycle => "a subtree came back to an earlier state",
            LoopKind::Nesting => "a subtree came back inside its own result",
            LoopKind::Growth => "the tree grew past the limit; Program::growth_limit raises it",
            LoopKind::Endless => "too many rewrites; Program::growth_limit allows more",
        };
        write!(f, "loop in \"{}\": {what}", self.rules.join("\", \""))?;
        self.turn.iter().try_for_each(|rewrite| write!(f, "\n  {rewrite}"))
    }
}

impl<Op: Debug> fmt::Display for Rewrite<Op> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LEVELS: usize = 3;
        write!(f, "{}: ", self.rule)?;
        sketch(f, &self.before, LEVELS)?;
        f.write_str(" → ")?;
        sketch(f, &self.after, LEVELS)
    }
}

/// Writes the top `levels` of a tree on one line.
fn sketch<Op: Debug>(f: &mut fmt::Formatter<'_>, tree: &Tree<Op>, levels: usize) -> fmt::Result {
    const WIDEST: usize = 4;
    write!(f, "{:?}", tree.op())?;
    for (position, input) in tree.inputs().iter().enumerate() {
        f.write_str(if position == 0 { "[" } else { ", " })?;
        if levels == 1 || position == WIDEST {
            f.write_str("…")?;
            break;
        }
        sketch(f, input, levels - 1)?;
    }
    f.write_str(if tree.inputs().is_empty() { "" } else { "]" })
}
