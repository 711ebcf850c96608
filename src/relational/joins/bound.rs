//! Lower bounds on the cost of joining a set of leaves, without searching it.

use smallvec::SmallVec;

use super::links::Link;
use super::magnitude::Magnitude;
use super::nibbles::Nibbles;
use super::partition::Adjacency;
use super::problem::Problem;
use super::rows::Rows;
use super::set::{Part, Set};
use super::starts::Starts;
use crate::{Cost, Prediction};

/// For fewer leaves, searching a set takes no longer than bounding it thoroughly.
const LEAST_FOR_TREE_BOUND: usize = 4;

pub(super) struct Bounds<const N: usize> {
    rows: Rows<N>,
    /// Each leaf's unavoidable cost.
    leaves: Nibbles<Cost>,
    /// Unless the graph is in pieces, so that a plan may start with a cross product.
    starts: Option<Starts>,
}

/// A leaf of a set without cycles, which is seen as a tree that hangs from its largest leaf.
#[derive(Clone, Copy, Default)]
struct Vertex {
    leaf: usize,
    /// Where its children are in the list of vertices.
    children: (usize, usize),
    /// The selectivity of the link to its parent.
    link: Magnitude,
    /// The fewest rows of any connected set that has this leaf at its top.
    down: Magnitude,
    /// The least factor by which leaves outside its subtree can change a set that has this leaf.
    up: Magnitude,
}

impl<const N: usize> Bounds<N> {
    pub fn new(
        problem: &Problem,
        links: &[Link],
        adjacency: &Adjacency<N>,
        is_connected: bool,
    ) -> Self {
        let rows = Rows::new(problem, links);
        Bounds {
            leaves: Nibbles::new(problem.leaves.iter().map(|leaf| [Cost::ZERO, leaf.unavoidable])),
            starts: is_connected.then(|| Starts::new(problem, &rows, links, adjacency)),
            rows,
        }
    }

    /// Every plan reads each leaf, puts out the result, and has to start somehow.
    #[inline]
    pub fn quick(&self, problem: &Problem, set: Set<N>) -> Prediction {
        let mut rest = set;
        let inner = match (rest.pop().zip(rest.only()), &self.starts) {
            (Some((a, b)), _) => {
                let rows = [a, b].map(|leaf| problem.leaves[leaf].rows);
                problem.shares.smaller(rows[0].min(rows[1]))
                    + problem.exchanges(|| [Some(a), Some(b)], rows)
            }
            (None, Some(starts)) => starts.bound(set),
            (None, None) => Cost::ZERO,
        };
        self.predict(problem, set, inner)
    }

    /// Adds what a plan pays for its leaves and its result to a bound on the rest.
    #[inline(always)]
    fn predict(&self, problem: &Problem, set: Set<N>, inner: Cost) -> Prediction {
        let size = self.rows.of(problem, set);
        Prediction { bound: self.leaves.sum(&set.0) + problem.shares.output(size) + inner, size }
    }

    /// A bound that takes some time for each leaf, for the sets that have one.
    pub fn thorough(
        &self,
        problem: &Problem,
        adjacency: &Adjacency<N>,
        set: Set<N>,
    ) -> Option<Cost> {
        if problem.is_dead_end(set.len(), |leaf| set.contains(leaf)) {
            return Some(Cost::INFINITE);
        }
        if !self.rows.is_pairwise || set.len() < LEAST_FOR_TREE_BOUND {
            return None;
        }
        let inner = inner_joins(problem, &mut self.hang(problem, adjacency, set)?);
        Some(self.predict(problem, set, inner).bound)
    }

    /// The set as a tree, parents first, unless it has a cycle or is not connected.
    fn hang(
        &self,
        problem: &Problem,
        adjacency: &Adjacency<N>,
        set: Set<N>,
    ) -> Option<SmallVec<Vertex, 32>> {
        let vertex = |leaf: usize, link| Vertex {
            leaf,
            link,
            down: problem.leaves[leaf].magnitude,
            ..Vertex::default()
        };
        let top = set.iter().max_by_key(|&leaf| problem.leaves[leaf].magnitude)?;
        let mut tree: SmallVec<Vertex, 32> = SmallVec::inline([vertex(top, Magnitude::ONE)]);
        let (mut unseen, mut next) = (set - Set::single(top), 0);
        while let Some(&Vertex { leaf, .. }) = tree.get(next) {
            let near = adjacency.of(leaf) & set;
            if (near - unseen).len() > usize::from(next > 0) {
                return None;
            }
            let first = tree.len();
            tree.extend(
                (near & unseen).iter().map(|child| vertex(child, self.rows.pair(leaf, child))),
            );
            tree[next].children = (first, tree.len());
            (unseen, next) = (unseen - near, next + 1);
        }
        unseen.is_empty().then_some(tree)
    }
}

impl Vertex {
    /// The least factor by which joining this subtree, or a part of it, changes its parent's rows.
    fn fan_out(&self) -> Magnitude {
        self.link + self.down
    }
}

/// A bound on what the joins of a tree cost, apart from reading leaves and the last one's result.
///
/// Each link is one join. The joins of a leaf's links to its children all hold that leaf, so they
/// are nested, and the `k`th has `k` of the children. It has no fewer rows than with the `k` least
/// fan-outs. For a star that is the cost of a real plan, so nothing else is ever searched.
fn inner_joins(problem: &Problem, tree: &mut [Vertex]) -> Cost {
    let shares = &problem.shares;
    for parent in (0..tree.len()).rev() {
        let (first, end) = tree[parent].children;
        let shrink = tree[first..end].iter().map(|child| child.fan_out().min(Magnitude::ONE));
        tree[parent].down += shrink.sum();
    }
    // The last join of all is some leaf's last. It may be any leaf's, so the dearest is left out.
    let (mut total, mut dearest) = (Cost::ZERO, Cost::ZERO);
    for parent in 0..tree.len() {
        let Vertex { leaf, children: (first, end), down, up, .. } = tree[parent];
        let children = &mut tree[first..end];
        children.sort_unstable_by_key(Vertex::fan_out);
        let mut rows = problem.leaves[leaf].magnitude + up;
        let mut join = Cost::ZERO;
        for child in children {
            // The fewest rows on the parent's side of this link.
            let above = down + up - child.fan_out().min(Magnitude::ONE);
            child.up = (above + child.link).min(Magnitude::ONE);
            rows += child.fan_out();
            join = shares.intermediate(rows.value());
            let least_leaf = problem.leaves[leaf].rows.min(problem.leaves[child.leaf].rows);
            total += join + shares.smaller_of(above.min(child.down), least_leaf);
        }
        dearest = dearest.max(join);
    }
    total - dearest
}
