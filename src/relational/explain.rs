//! Plans and trees as text for people.

use rustc_hash::FxHashMap;

use super::{
    Aggregate, ColumnId, Comparison, Distribution, Estimate, Function, HashKey, Join, JoinGraph,
    JoinKind, Op, Order, Output, Phase, Props, Relational, Scalar, Side,
};
use crate::trace::Labels;
use crate::{Plan, Tree};

/// A longer list is cut off after this many items.
const LONGEST_LIST: usize = 12;

/// A plan as a tree with one line for each operator: what it does, its rows, and its cost with
/// that of its inputs.
pub fn explain(plan: &Plan<Relational>) -> String {
    let names = Names::of(plan.walk().map(|tree| &tree.op().op));
    let lines = plan.fold(|step, inputs: &[Tree<String>]| {
        let (rows, cost) = (rounded(step.estimate.rows), rounded(step.cost));
        let line = format!("{}  rows={rows} cost={cost}", names.describe(&step.op));
        Tree::new(line, inputs.iter().cloned())
    });
    lines.to_string()
}

/// A tree of operators with one line for each.
pub fn explain_tree(tree: &Tree<Op>) -> String {
    let names = Names::of(tree.walk().map(Tree::op));
    let line = |op, inputs: &[Tree<String>]| Tree::new(names.describe(op), inputs.iter().cloned());
    tree.fold(line).to_string()
}

/// Rows or a cost, as plans show them.
pub fn rounded(number: f64) -> String {
    match number {
        1e12.. => format!("{number:.2e}"),
        1.0.. | 0.0 => format!("{number:.0}"),
        _ => format!("{number:.1e}"),
    }
}

/// The names of a query's columns, with which its operators can be described.
#[derive(Clone, Debug, Default)]
pub struct Names(FxHashMap<ColumnId, String>);

impl Names {
    /// The names of the columns that `ops` define. Give it parents before their inputs.
    pub fn of<'a>(ops: impl IntoIterator<Item = &'a Op>) -> Names {
        let mut names = FxHashMap::default();
        let mut name = |id, name: &str| {
            if !name.is_empty() {
                names.insert(id, name.to_owned());
            }
        };
        for op in ops {
            match op {
                Op::Scan(scan) => {
                    for (id, column) in scan.columns().zip(&scan.table.columns) {
                        name(id, &format!("{}.{}", scan.alias, column.name));
                    }
                }
                Op::Project(outputs) => outputs.iter().for_each(|out| name(out.id, &out.name)),
                Op::Aggregate(all) | Op::StreamAggregate(all) => {
                    all.outputs().for_each(|out| name(out.id, &out.name))
                }
                Op::Opaque(opaque) => opaque.columns.iter().for_each(|c| name(c.id, &c.name)),
                _ => {}
            }
        }
        Names(names)
    }

    /// A column's name, or `#` and its ID if it has none.
    pub fn column(&self, column: ColumnId) -> String {
        self.0.get(&column).cloned().unwrap_or_else(|| format!("{column:?}"))
    }

    /// An operator with its arguments, on one line.
    pub fn describe(&self, op: &Op) -> String {
        let building = |name: &str, join: &Join, side: &Side| {
            let side = if *side == Side::Left { "left" } else { "right" };
            format!("{name} {} build={side}", self.join(join))
        };
        let text = match op {
            Op::Scan(scan) if scan.alias == scan.table.name => format!("Scan {}", scan.alias),
            Op::Scan(scan) => format!("Scan {} AS {}", scan.table.name, scan.alias),
            Op::Filter(predicate) => format!("Filter {}", self.scalar(predicate)),
            Op::Project(outputs) => format!("Project {}", self.outputs(outputs)),
            Op::Join(join) => format!("Join {}", self.join(join)),
            Op::JoinGraph(graph) => format!("JoinGraph {}", self.graph(graph)),
            Op::Aggregate(aggregate) => format!("Aggregate {}", self.aggregate(aggregate)),
            Op::StreamAggregate(aggregate) => {
                format!("StreamAggregate {}", self.aggregate(aggregate))
            }
            Op::OrderBy(order) => format!("OrderBy {}", self.order(order)),
            Op::Limit { skip, fetch } => {
                let fetch = fetch.map_or("all".to_owned(), |fetch| fetch.to_string());
                let skip = if *skip > 0 { format!(" skip={skip}") } else { String::new() };
                format!("Limit {fetch}{skip}")
            }
            Op::Opaque(opaque) => opaque.name.clone(),
            Op::HashJoin(join, side) => building("HashJoin", join, side),
            Op::MergeJoin(join) => format!("MergeJoin {}", self.join(join)),
            Op::NestedLoopJoin(join, side) => building("NestedLoopJoin", join, side),
            Op::Sort(order) => format!("Sort {}", self.order(order)),
            Op::TopN(order, rows) => format!("TopN {rows} by {}", self.order(order)),
            Op::Shuffle(keys) => format!("Shuffle {}", self.keys(keys)),
            Op::Broadcast => "Broadcast".to_owned(),
            Op::Gather(order) => format!("Gather {}", self.order(order)),
        };
        // Names and literals are the user's, and must not break a line or steer a terminal.
        text.trim_end().replace(char::is_control, "\u{fffd}")
    }

    fn aggregate(&self, aggregate: &Aggregate) -> String {
        let Aggregate { groups, aggregates, phase, .. } = aggregate;
        let by = (!groups.is_empty()).then(|| format!("by {}", self.outputs(groups)));
        let (phase, results) = match phase {
            Phase::Whole => ("", self.outputs(aggregates)),
            Phase::Partial => ("partial", self.outputs(aggregates)),
            Phase::Final => ("final", list(aggregates.iter().map(|it| self.column(it.id)), ", ")),
        };
        let parts = [phase.to_owned(), results].into_iter().chain(by);
        list(parts.filter(|part| !part.is_empty()), " ")
    }

    fn keys(&self, keys: &[HashKey]) -> String {
        list(keys.iter().filter_map(|key| key.first()).map(|key| self.scalar(key)), ", ")
    }

    fn join(&self, join: &Join) -> String {
        let condition = list(join.conjuncts().map(|one| self.operand_of_and(&one)), " AND ");
        let kind = match join.kind {
            JoinKind::Inner if condition.is_empty() => "cross",
            JoinKind::Inner => return condition,
            JoinKind::Left => "left",
            JoinKind::Right => "right",
            JoinKind::Full => "full",
            JoinKind::Semi => "semi",
            JoinKind::Anti => "anti",
            JoinKind::NullAwareAnti => "null-aware anti",
            JoinKind::Mark(mark) => &format!("mark {}", self.column(mark)),
        };
        if condition.is_empty() { kind.to_owned() } else { format!("{kind} on {condition}") }
    }

    fn graph(&self, graph: &JoinGraph) -> String {
        let classes = graph.classes.iter();
        let classes = classes.map(|all| list(all.iter().map(|m| self.column(m.column)), " = "));
        let predicates = graph.predicates.iter().map(|one| self.scalar(&one.condition));
        let edges = graph.edges.iter().map(|edge| {
            format!("{:?} {:?} {}", &edge.left[..], &edge.right[..], self.join(&edge.join))
        });
        list(classes.chain(predicates).chain(edges), "; ")
    }

    fn outputs(&self, outputs: &[Output]) -> String {
        let output = |output: &Output| match self.scalar(&output.value) {
            value if output.is_kept() || value == output.name => value,
            value => format!("{value} AS {}", self.column(output.id)),
        };
        list(outputs.iter().map(output), ", ")
    }

    fn order(&self, order: &Order) -> String {
        let keys = order.iter().map(|key| {
            let suffix = match (key.descending, key.nulls_first) {
                (false, false) => "",
                (false, true) => " NULLS FIRST",
                (true, true) => " DESC",
                (true, false) => " DESC NULLS LAST",
            };
            self.column(key.column) + suffix
        });
        list(keys, ", ")
    }

    fn scalar(&self, scalar: &Scalar) -> String {
        let operands = || scalar.operands().iter().map(|operand| self.operand(operand));
        let terms = || scalar.operands().iter().map(|operand| self.operand_of_and(operand));
        match scalar {
            Scalar::Column(column) => self.column(*column),
            Scalar::Literal(literal) => literal.value.to_string(),
            Scalar::Compare(comparison, _) => list(operands(), symbol(*comparison)),
            Scalar::And(all) if all.is_empty() => "true".to_owned(),
            Scalar::Or(any) if any.is_empty() => "false".to_owned(),
            Scalar::And(_) => list(terms(), " AND "),
            Scalar::Or(_) => list(terms(), " OR "),
            Scalar::Not(_) => format!("NOT {}", list(operands(), "")),
            Scalar::IsNull(_) => format!("{} IS NULL", list(operands(), "")),
            Scalar::In(_) => {
                format!("{} IN ({})", list(operands().take(1), ""), list(operands().skip(1), ", "))
            }
            Scalar::Like(_) => list(operands(), " LIKE "),
            Scalar::Call(function, _) => call(function, operands()),
        }
    }

    /// A scalar in parentheses, unless it is a single term.
    fn operand(&self, scalar: &Scalar) -> String {
        match scalar {
            Scalar::Column(_) | Scalar::Literal(_) | Scalar::Call(..) => self.scalar(scalar),
            _ => format!("({})", self.scalar(scalar)),
        }
    }

    /// A scalar in parentheses if it is itself an AND or an OR.
    fn operand_of_and(&self, scalar: &Scalar) -> String {
        match scalar {
            Scalar::And(_) | Scalar::Or(_) => self.operand(scalar),
            _ => self.scalar(scalar),
        }
    }
}

impl Labels<Relational> for Names {
    fn operator(&self, op: &Op) -> String {
        self.describe(op)
    }

    fn source(&self, op: &Op) -> String {
        if let Op::Scan(scan) = op { scan.alias.clone() } else { self.describe(op) }
    }

    fn properties(&self, properties: &Props) -> String {
        let Props { order, distribution } = properties;
        let distribution = match distribution {
            Distribution::Any => None,
            Distribution::Single => Some("on one worker".to_owned()),
            Distribution::Hashed(keys) => Some(format!("hashed on {}", self.keys(keys))),
            Distribution::Replicated => Some("replicated".to_owned()),
        };
        let order = (!order.is_empty()).then(|| format!("ordered by {}", self.order(order)));
        list(distribution.into_iter().chain(order), " and ")
    }

    fn rows(&self, estimate: &Estimate) -> Option<f64> {
        Some(estimate.rows)
    }
}

fn symbol(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Eq => " = ",
        Comparison::NotEq => " <> ",
        Comparison::Lt => " < ",
        Comparison::LtEq => " <= ",
        Comparison::Gt => " > ",
        Comparison::GtEq => " >= ",
        Comparison::NotDistinct => " IS NOT DISTINCT FROM ",
    }
}

fn call(function: &Function, mut arguments: impl Iterator<Item = String>) -> String {
    let Some((start, rest)) = function.name.split_once("{}") else {
        let (name, arguments) = (&function.name, list(arguments, ", "));
        let is_whole =
            arguments.is_empty() && !name.chars().all(|c| c.is_alphanumeric() || c == '_');
        return if is_whole { name.clone() } else { format!("{name}({arguments})") };
    };
    rest.split("{}")
        .fold(start.to_owned(), |text, part| text + &arguments.next().unwrap_or_default() + part)
}

fn list(mut items: impl Iterator<Item = String>, separator: &str) -> String {
    let mut shown: Vec<String> = items.by_ref().take(LONGEST_LIST).collect();
    if let more @ 1.. = items.count() {
        shown.push(format!("… {more} more"));
    }
    shown.join(separator)
}
