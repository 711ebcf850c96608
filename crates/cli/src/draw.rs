//! A plan as text, as JSON and as a graph.

use std::io::{self, Write};

use mocona::relational::{Names, Relational, rounded};
use mocona::{Plan, Tree};
use serde::Serialize;

use crate::messages::printable;

/// One operator. Plans are flat lists of these, since few JSON readers can take deep nesting.
#[derive(Serialize)]
pub struct Node {
    operator: String,
    rows: f64,
    /// The rows that it really has, if they were counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actual_rows: Option<u64>,
    cost: f64,
    /// Indexes into the list.
    inputs: Vec<usize>,
}

/// The operators of a plan in the order of [`Tree::walk`], which has the root first.
pub fn nodes(plan: &Plan<Relational>) -> Vec<Node> {
    let names = Names::of(plan.walk().map(|tree| &tree.op().op));
    let mut nodes: Vec<Node> = Vec::new();
    let mut parents: Vec<usize> = Vec::new();
    for (index, tree) in plan.walk().enumerate() {
        if let Some(parent) = parents.pop() {
            nodes[parent].inputs.push(index);
        }
        parents.extend(tree.inputs().iter().map(|_| index));
        let step = tree.op();
        let operator = names.describe(&step.op);
        nodes.push(Node {
            operator,
            rows: step.estimate.rows,
            actual_rows: None,
            cost: step.cost,
            inputs: Vec::new(),
        });
    }
    nodes
}

/// The plan as a tree, after a column of estimated rows and one of actual rows.
pub fn comparison(nodes: &[Node]) -> String {
    let mut trees = Vec::new();
    for node in nodes.iter().rev() {
        let inputs: Vec<_> = node.inputs.iter().filter_map(|_| trees.pop()).collect();
        trees.push(Tree::new(&node.operator, inputs));
    }
    let mut text = format!("{:>12} {:>12}  operator\n", "estimated", "actual");
    for (node, line) in nodes.iter().zip(trees[0].to_string().lines()) {
        let actual = node.actual_rows.map(|rows| rows.to_string()).unwrap_or_default();
        text += &format!("{:>12} {actual:>12}  {line}\n", rounded(node.rows));
    }
    text
}

/// Writes a Graphviz graph in which rows flow upwards, along edges as thick as their logarithm.
pub fn dot(title: &str, nodes: &[Node], out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "digraph plan {{")?;
    writeln!(out, "  graph [label=\"{}\", labelloc=t, ordering=out];", escape(title))?;
    writeln!(out, "  node [shape=box, style=rounded];\n  edge [dir=back];")?;
    for (index, node) in nodes.iter().enumerate() {
        let (operator, rows, cost) =
            (escape(&node.operator), rounded(node.rows), rounded(node.cost));
        writeln!(out, "  n{index} [label=\"{operator}\\nrows={rows} cost={cost}\"];")?;
        for &input in &node.inputs {
            let width = (nodes[input].rows.log10() / 2.0).clamp(0.5, 6.0);
            writeln!(out, "  n{index} -> n{input} [penwidth={width:.1}];")?;
        }
    }
    writeln!(out, "}}")
}

/// Text for a quoted label, in lines short enough for a box. Graphviz reads HTML entities in it.
fn escape(text: &str) -> String {
    const WIDTH: usize = 48;
    let (mut label, mut column) = (String::new(), 0);
    for c in printable(text).chars() {
        column += 1;
        match c {
            ' ' if column > WIDTH => (label, column) = (label + "\\n", 0),
            '"' | '\\' => label.extend(['\\', c]),
            '&' => label += "&amp;",
            _ => label.push(c),
        }
    }
    label
}
