//! An algebra that is not SQL: the order in which to multiply matrices, and the layout of each.
//!
//! ```text
//! cargo run --example matrix_chain
//! ```

use mocona::{Config, Error, Model, Node, Operator, Optimized, Optimizer};
use mocona::{Pattern, Rule, Tree, Ways};

/// How a matrix lies in memory. `Option<Layout>` is the physical property; `None` asks for any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Layout {
    ByRow,
    ByColumn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Op {
    /// A stored matrix: its rows, its columns and its layout.
    Load(u32, u32, Layout),
    /// The one logical operator.
    Product,
    /// Dot products: fast, but it needs rows on the left and columns on the right.
    Dot,
    /// Takes any layouts, at three times the cost.
    Strided,
    Relayout,
}

impl Operator for Op {
    type Kind = bool;

    /// Rules only ask whether an operator is a product.
    fn kind(&self) -> bool {
        *self == Op::Product
    }

    fn is_physical(&self) -> bool {
        *self != Op::Product
    }
}

struct Matrices;

impl Model for Matrices {
    type Op = Op;
    type Facts = ();
    /// Rows and columns.
    type Estimate = (f64, f64);
    type Props = Option<Layout>;

    fn facts(&self, _: &Op, _: &[&()]) {}

    fn estimate(&self, op: &Op, inputs: &[&(f64, f64)]) -> (f64, f64) {
        match *op {
            Op::Load(rows, columns, _) => (rows.into(), columns.into()),
            _ => (inputs[0].0, inputs[inputs.len() - 1].1),
        }
    }

    fn ways(&self, node: &Node<'_, Self>, ways: &mut Ways<Self>) {
        let cells = node.estimate.0 * node.estimate.1;
        let multiplications = || cells * node.inputs[0].estimate.1;
        let (by_row, by_column) = (Some(Layout::ByRow), Some(Layout::ByColumn));
        match *node.op {
            Op::Load(.., layout) => ways.add(0.0, Some(layout), []),
            Op::Dot => ways.add(multiplications(), by_row, [by_row, by_column]),
            Op::Strided => ways.add(3.0 * multiplications(), by_row, []),
            Op::Relayout => ways.add(4.0 * cells, *node.required, []),
            Op::Product => {}
        }
    }
}

fn rules() -> [Rule<Matrices>; 4] {
    let (product, any) = (|| Pattern::op(true), Pattern::any);
    // (ab)c becomes a(bc), and back.
    let right = Rule::transformation("right", Pattern::over(true, [product(), any()]), |call| {
        let bc = call.node(Op::Product, [call.inputs(1)[1], call.inputs(0)[1]]);
        call.emit(Op::Product, [call.inputs(1)[0], bc]);
    });
    let left = Rule::transformation("left", Pattern::over(true, [any(), product()]), |call| {
        let ab = call.node(Op::Product, [call.inputs(0)[0], call.inputs(1)[0]]);
        call.emit(Op::Product, [ab, call.inputs(1)[1]]);
    });
    let kernels = Rule::implementation("kernels", product(), |call| {
        for kernel in [Op::Dot, Op::Strided] {
            call.emit(kernel, call.inputs(0).iter().copied());
        }
    });
    let relayout = Rule::enforcer("relayout", |_, _| Some(Op::Relayout));
    [right.reversible(), left.reversible(), kernels, relayout]
}

/// Multiplies matrices stored by row. The `n`th has `sizes[n]` rows and `sizes[n + 1]` columns.
fn multiply(sizes: &[u32], result: Layout) -> Result<Optimized<Matrices>, Error> {
    let load = |n: usize| Tree::leaf(Op::Load(sizes[n], sizes[n + 1], Layout::ByRow));
    let chain = (1..sizes.len() - 1).fold(load(0), |a, n| Tree::new(Op::Product, [a, load(n)]));
    Optimizer::new(Matrices, rules()).optimize(&chain, Some(result), &Config::with_threads(2))
}

fn main() -> Result<(), Error> {
    print!("{:?}", multiply(&[400, 20, 300, 1, 500], Layout::ByColumn)?.plan);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tries every bracketing. Every operand is by row, so only a right one may need a relayout.
    fn optimum(sizes: &[f64]) -> f64 {
        let (rows, columns) = (sizes[0], sizes[sizes.len() - 1]);
        let split = |k: usize| {
            let kernel = f64::min(rows + 4.0, 3.0 * rows) * sizes[k] * columns;
            optimum(&sizes[..=k]) + optimum(&sizes[k..]) + kernel
        };
        (1..sizes.len() - 1).map(split).reduce(f64::min).unwrap_or(0.0)
    }

    #[test]
    fn random_chains_get_the_cheapest_bracketing() {
        let mut rng = fastrand::Rng::with_seed(0);
        for matrices in 1..10 {
            let sizes = Vec::from_iter((0..=matrices).map(|_| rng.u32(1..15).pow(2)));
            let expected = optimum(&Vec::from_iter(sizes.iter().map(|&size| f64::from(size))));
            assert_eq!(multiply(&sizes, Layout::ByRow).unwrap().cost, expected);
        }
    }

    #[test]
    fn the_enforcer_gives_the_layout_that_no_kernel_does() {
        let plan = multiply(&[50, 40, 30], Layout::ByColumn).unwrap().plan;
        insta::assert_debug_snapshot!(plan, @"
        Relayout provides=Some(ByColumn) cost=70800
        └─ Dot provides=Some(ByRow) cost=64800
           ├─ Load(50, 40, ByRow) provides=Some(ByRow) cost=0
           └─ Relayout provides=Some(ByColumn) cost=4800
              └─ Load(40, 30, ByRow) provides=Some(ByRow) cost=0
        ");
    }
}
