//! A first join tree: always join the two parts that give the fewest rows (Fegaras's GOO).

use super::links::Link;
use super::magnitude::Magnitude;
use super::problem::Problem;
use super::set::Part;

/// Joins, inputs first. With `n` leaves, a number below `n` is a leaf, and `n + i` is join `i`.
pub(super) type Joins = Vec<[usize; 2]>;

/// The leaves that have been joined so far, as subtrees. Each is named after one of its leaves.
struct Forest {
    of_leaf: Vec<usize>,
    members: Vec<Vec<usize>>,
    rows: Vec<Magnitude>,
    /// The number that stands for each subtree in the tree.
    node: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Subtree<'a>(&'a Forest, usize);

impl Part for Subtree<'_> {
    fn len(&self) -> usize {
        self.0.members[self.1].len()
    }

    fn contains(&self, leaf: usize) -> bool {
        self.0.of_leaf[leaf] == self.1
    }

    fn leaves(&self) -> impl Iterator<Item = usize> {
        self.0.members[self.1].iter().copied()
    }
}

/// Two subtrees that could be joined.
struct Pair {
    ends: [usize; 2],
    selectivity: Magnitude,
    /// Whether joining them was found not to be valid, and neither has changed since.
    barred: bool,
}

impl Forest {
    fn new(problem: &Problem) -> Self {
        let leaves = 0..problem.leaves.len();
        Forest {
            of_leaf: leaves.clone().collect(),
            members: leaves.clone().map(|leaf| vec![leaf]).collect(),
            rows: problem.leaves.iter().map(|leaf| leaf.magnitude).collect(),
            node: leaves.collect(),
        }
    }

    fn pair(&self, problem: &Problem, a: usize, b: usize) -> Pair {
        let selectivity = problem.selectivity(&Subtree(self, a), &Subtree(self, b));
        Pair { ends: [a, b], selectivity, barred: false }
    }

    fn rows_of(&self, pair: &Pair) -> Magnitude {
        self.rows[pair.ends[0]] + self.rows[pair.ends[1]] + pair.selectivity
    }

    fn may_join(&self, problem: &Problem, ends: [usize; 2]) -> bool {
        let [a, b] = ends.map(|subtree| Subtree(self, subtree));
        problem.orient(a, b).is_some()
            && !problem.is_dead_end(a.len() + b.len(), |leaf| a.contains(leaf) || b.contains(leaf))
    }

    /// Joins a pair. Returns the subtree that is gone, and the one that has taken it in.
    fn join(&mut self, pair: &Pair, tree: &mut Greedy) -> (usize, usize) {
        let [a, b] = pair.ends;
        let (gone, kept) =
            if self.members[a].len() < self.members[b].len() { (a, b) } else { (b, a) };
        let rows = self.rows_of(pair);
        let keeps = |end: &usize| (0.8..1.25).contains(&(rows - self.rows[*end]).value());
        tree.ties += usize::from(pair.ends.iter().any(keeps));
        self.rows[kept] = rows;
        tree.rows += self.rows[kept].value();
        tree.joins.push([self.node[kept], self.node[gone]]);
        self.node[kept] = self.node.len() + tree.joins.len() - 1;
        let moved = std::mem::take(&mut self.members[gone]);
        moved.iter().for_each(|&leaf| self.of_leaf[leaf] = kept);
        self.members[kept].extend(moved);
        (gone, kept)
    }

    /// Joins two subtrees that need not be linked. Returns the one that has taken in the other.
    fn cross(&mut self, problem: &Problem, a: usize, b: usize, tree: &mut Greedy) -> usize {
        tree.links.push((a.min(b), a.max(b)));
        self.join(&self.pair(problem, a, b), tree).1
    }
}

/// A valid join tree.
pub(super) struct Greedy {
    pub joins: Joins,
    /// The graph's links, and one more for each cross product in the tree.
    pub links: Vec<Link>,
    /// The rows of all its leaves and joins.
    pub rows: f64,
    /// How many joins have about the rows of one input, and so cost much the same in any order.
    pub ties: usize,
}

impl Greedy {
    /// The greedy tree, or the written one if joins that are not inner lead greed to a dead end.
    pub fn new(problem: &Problem, links: &[Link]) -> Self {
        attempt(problem, links).unwrap_or_else(|| {
            let mut tree = Greedy::start(problem, links);
            let mut forest = Forest::new(problem);
            let mut subtree_of: Vec<usize> = (0..problem.leaves.len()).collect();
            for &[a, b] in &problem.graph.written {
                subtree_of.push(forest.cross(problem, subtree_of[a], subtree_of[b], &mut tree));
            }
            tree
        })
    }

    fn start(problem: &Problem, links: &[Link]) -> Self {
        let rows = problem.leaves.iter().map(|leaf| leaf.rows).sum();
        Greedy {
            joins: Joins::with_capacity(problem.leaves.len()),
            links: links.to_vec(),
            rows,
            ties: 0,
        }
    }
}

fn attempt(problem: &Problem, links: &[Link]) -> Option<Greedy> {
    let count = problem.leaves.len();
    let (mut forest, mut tree) = (Forest::new(problem), Greedy::start(problem, links));
    let mut pairs: Vec<Pair> = links.iter().map(|&(a, b)| forest.pair(problem, a, b)).collect();
    // For each subtree, the last join after which it was paired anew.
    let mut paired = vec![usize::MAX; count];
    while !pairs.is_empty() {
        let best =
            pairs.iter_mut().filter(|pair| !pair.barred).min_by_key(|pair| forest.rows_of(pair))?;
        if !forest.may_join(problem, best.ends) {
            best.barred = true;
            continue;
        }
        let (gone, kept) = forest.join(best, &mut tree);
        let other =
            |pair: &Pair, end| pair.ends.iter().position(|&e| e == end).map(|i| pair.ends[1 - i]);
        // Only the neighbours of the subtree that is gone see other conditions than before.
        let stale = pairs.extract_if(.., |pair| pair.ends.contains(&gone));
        let mut near: Vec<usize> = stale.filter_map(|pair| other(&pair, gone)).collect();
        near.retain(|&subtree| subtree != kept);
        if !near.is_empty() || !problem.graph.edges.is_empty() {
            near.iter().for_each(|&subtree| paired[subtree] = tree.joins.len());
            pairs.retain_mut(|pair| {
                let neighbour = other(pair, kept);
                pair.barred &= neighbour.is_none();
                neighbour.is_none_or(|subtree| paired[subtree] != tree.joins.len())
            });
        }
        pairs.extend(near.into_iter().map(|subtree| forest.pair(problem, kept, subtree)));
    }
    // What no condition connects is crossed, the two smallest first.
    let mut apart: Vec<usize> = (0..count).filter(|&c| !forest.members[c].is_empty()).collect();
    apart.sort_by_key(|&subtree| std::cmp::Reverse(forest.rows[subtree]));
    while let [.., a, b] = apart[..] {
        forest.may_join(problem, [a, b]).then_some(())?;
        let kept = forest.cross(problem, a, b, &mut tree);
        apart.truncate(apart.len() - 2);
        apart.insert(apart.partition_point(|&c| forest.rows[c] > forest.rows[kept]), kept);
    }
    Some(tree)
}
