//! What the page's script reads, as JSON. An infinite cost becomes `null`.

use std::time::Duration;

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use crate::{Config, Model, Optimized};

/// A longer text is cut off after this many characters.
const LONGEST_TEXT: usize = 400;
/// A larger tree is cut off after this many operators.
pub(crate) const MOST_LINES: usize = 5000;

#[derive(Debug, Default, Serialize)]
pub(crate) struct Page {
    pub title: String,
    pub texts: Texts,
    /// Errors, and the loops that Hep cut short.
    pub warnings: Vec<String>,
    pub query: Outline,
    pub baseline: Outline,
    pub steps: Vec<Step>,
    pub steps_left_out: u64,
    pub rules: Vec<RuleWork>,
    pub search: Option<Summary>,
    pub memo: Survey,
}

/// An index into [`Texts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Text(usize);

/// Each operator and name once, as most come many times.
#[derive(Debug, Default)]
pub(crate) struct Texts(FxHashMap<String, Text>);

impl Texts {
    pub fn add(&mut self, mut text: String) -> Text {
        if let Some((end, _)) = text.char_indices().nth(LONGEST_TEXT) {
            text = format!("{}…", &text[..end]);
        }
        let next = Text(self.0.len());
        *self.0.entry(text).or_insert(next)
    }
}

impl Serialize for Texts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut texts = vec![""; self.0.len()];
        self.0.iter().for_each(|(text, index)| texts[index.0] = text);
        texts.serialize(serializer)
    }
}

/// A tree, parents first.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Outline {
    pub lines: Vec<Line>,
    /// Whether it has more operators than these.
    pub cut: bool,
}

#[derive(Debug, Serialize)]
pub(crate) struct Line {
    pub depth: usize,
    pub op: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// The goal that the operator won.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal: Option<Link>,
    /// Whether its inputs are not shown, because a Hep step left them alone.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub folded: bool,
}

impl Line {
    pub fn new(op: Text) -> Self {
        Line { depth: 0, op, rows: None, cost: None, goal: None, folded: false }
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct Step {
    pub rule: Text,
    pub before: Outline,
    pub after: Outline,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) enum Phase {
    Hep,
    Search,
}

#[derive(Debug, Serialize)]
pub(crate) struct RuleWork {
    pub phase: Phase,
    pub name: String,
    pub calls: u64,
    pub results: u64,
    pub nanos: u64,
}

#[derive(Debug, Serialize)]
pub(crate) struct Summary {
    cost: f64,
    exact: bool,
    stop: String,
    pruning: String,
    nanos: u64,
    counts: [(&'static str, u64); 9],
}

impl Summary {
    pub fn new<M: Model>(result: &Optimized<M>, config: &Config, time: Duration) -> Self {
        let Optimized { cost, exact, stop, counts, .. } = result;
        Summary {
            cost: *cost,
            exact: *exact,
            stop: format!("{stop:?}"),
            pruning: format!("{:?}", config.pruning),
            nanos: time.as_nanos() as u64,
            counts: [
                ("groups", counts.groups),
                ("costed", counts.alternatives),
                ("pruned", counts.pruned),
                ("tasks", counts.tasks),
                ("threads", counts.threads),
                ("transformations", counts.transformations),
                ("unexplored", counts.unexplored),
                ("merges", counts.merges),
                ("cycles", counts.cycles),
            ],
        }
    }
}

/// The memo as the search left it, and the tasks that ran.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Survey {
    pub plan: Outline,
    pub groups: Vec<Group>,
    pub groups_left_out: usize,
    pub threads: Vec<Thread>,
}

/// Names a goal, whose group may not be on the page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Link {
    /// Absent if the search never made the group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<usize>,
    pub name: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub required: Option<Text>,
}

/// One result. Where several spaces have a group for the same inputs, it stands for them all.
#[derive(Debug, Serialize)]
pub(crate) struct Group {
    pub id: usize,
    pub name: Text,
    /// The kind of its first operator.
    pub kind: Text,
    pub in_plan: bool,
    pub expressions: Vec<Expression>,
    pub expressions_left_out: usize,
    pub goals: Vec<Goal>,
    pub goals_left_out: usize,
}

#[derive(Debug, Serialize)]
pub(crate) struct Expression {
    pub op: Text,
    pub inputs: Vec<Link>,
    /// Whether there are rules for it that never fired.
    pub unexplored: bool,
}

#[derive(Debug, Serialize)]
pub(crate) struct Goal {
    pub required: Option<Text>,
    pub rows: Option<f64>,
    /// The winner's cost, or else a bound.
    pub cost: f64,
    pub solved: bool,
    pub searches: Vec<Searched>,
    /// The winner, and then the others from the cheapest.
    pub alternatives: Vec<Alternative>,
    pub left_out: usize,
    /// Whether there are yet more, too many to count.
    pub uncounted: bool,
}

/// What became of a goal in one space.
#[derive(Debug, Serialize)]
pub(crate) struct Searched {
    pub space: Option<Text>,
    pub cost: f64,
    pub solved: bool,
    /// The highest limit that it was searched under.
    pub limit: Option<f64>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Alternative {
    pub verdict: Verdict,
    pub op: Text,
    pub rule: Option<Text>,
    /// With the inputs. It is a bound unless the alternative won or lost.
    pub cost: f64,
    pub own: f64,
    pub limit: f64,
    pub inputs: Vec<Operand>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Won,
    /// Its cost is known.
    Lost,
    /// Its bound is not under the limit.
    Pruned,
    /// Nothing in the memo rules it out: the search stopped early, or it lies on a cycle.
    Open,
}

#[derive(Debug, Serialize)]
pub(crate) struct Operand {
    #[serde(flatten)]
    pub goal: Link,
    pub cost: f64,
    pub solved: bool,
}

#[derive(Debug, Serialize)]
pub(crate) struct Thread {
    pub index: usize,
    pub spans: Vec<Span>,
    pub left_out: u64,
}

/// A task's stay on a worker's stack. Times are nanoseconds from the start of the search.
#[derive(Debug, Serialize)]
pub(crate) struct Span {
    pub start: u64,
    pub end: u64,
    pub depth: usize,
    pub outcome: Outcome,
    #[serde(flatten)]
    pub goal: Link,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    /// It ended with a plan for its goal.
    Planned,
    /// It ended with none under its limit.
    Bounded,
    Explored,
    /// It left the stack to wait for another task.
    Waited,
}
