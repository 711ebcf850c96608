//! A model that does nothing for traces.

use insta::assert_snapshot;
use mocona::trace::{DebugLabels, Trace};
use mocona::{Config, Error, Model, Node, Operator, Optimizer, Pattern, Rule, Tree, Ways};

use crate::{Data, items};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Op {
    Parcel,
    Deliver,
    Bicycle,
    Van,
}

impl Operator for Op {
    type Kind = Op;

    fn kind(&self) -> Op {
        *self
    }

    fn is_physical(&self) -> bool {
        *self != Op::Deliver
    }
}

struct Post;

impl Model for Post {
    type Op = Op;
    type Facts = ();
    type Estimate = ();
    type Props = ();

    fn facts(&self, _: &Op, _: &[&()]) {}

    fn estimate(&self, _: &Op, _: &[&()]) {}

    fn ways(&self, node: &Node<'_, Self>, ways: &mut Ways<Self>) {
        ways.add(if *node.op == Op::Van { 9.0 } else { 2.0 }, (), []);
    }
}

fn deliver(vehicles: &[Op]) -> (Result<f64, Error>, Data) {
    let rule = |&vehicle: &Op| {
        Rule::<Post>::implementation(
            format!("by {vehicle:?}"),
            Pattern::over(Op::Deliver, [Pattern::any()]),
            move |call| {
                let result = call.node(vehicle, call.inputs(0).to_vec());
                call.emit_handle(result);
            },
        )
    };
    let optimizer = Optimizer::new(Post, vehicles.iter().map(rule));
    let (query, mut trace) = (Tree::new(Op::Deliver, [Tree::leaf(Op::Parcel)]), Trace::new(""));
    let result = trace.optimize(&optimizer, &query, (), &Config::default(), &DebugLabels);
    (result.map(|optimized| optimized.cost), Data::of(&trace.html()))
}

#[test]
fn any_model_is_traced_in_the_words_of_debug() {
    let (cost, data) = deliver(&[Op::Van, Op::Bicycle]);
    assert_eq!(cost, Ok(4.0));
    assert_snapshot!(data.alternatives(&data.groups().next().unwrap()["goals"][0]), @r"
    won Bicycle [Parcel] cost=4
    lost Van [Parcel] cost=11
    ");
    assert!(items(&data.0["rules"]).map(|rule| &rule["calls"]).eq([1, 1]));
}

#[test]
fn a_search_without_a_plan_leaves_its_error_and_its_memo() {
    let (cost, data) = deliver(&[]);
    assert_eq!(data.0["warnings"][0], cost.unwrap_err().to_string());
    assert_eq!(data.groups().count(), 2);
}
