//! Classes of equal columns, and the filters that they imply.

use rustc_hash::FxHashMap;

use super::region::Region;
use crate::relational::components::Components;
use crate::relational::logic::deduplicate;
use crate::relational::{ColumnId, ColumnSet, Comparison, Member, Scalar};

/// A class with more tests than this keeps each where it was written. Copying all of them to all
/// members would take quadratic time and space.
const MOST_COPIED_TESTS: usize = 8;

/// The equal columns of a region.
pub(super) struct Equalities {
    first: u32,
    classes: Components,
    /// The columns that are in some equality.
    equated: ColumnSet,
    /// Keys of joins for which a right row matters only if it equals a left one, inputs first.
    one_way: Vec<[ColumnId; 2]>,
}

impl Equalities {
    pub fn new(region: &Region<'_>) -> Self {
        let span = region.column_span();
        let (first, classes) = (span.start, Components::new(span.len()));
        Equalities { first, classes, equated: ColumnSet::default(), one_way: Vec::new() }
    }

    pub fn equate(&mut self, a: ColumnId, b: ColumnId) {
        self.equated.extend([a, b]);
        let [a, b] = [a, b].map(|column| (column.0 - self.first) as usize);
        self.classes.unite(a, b);
    }

    /// Lets what is known of `left` be required of `right`, but not the other way round.
    pub fn pass_on(&mut self, left: ColumnId, right: ColumnId) {
        self.equated.extend([left, right]);
        self.one_way.push([left, right]);
    }

    fn root(&mut self, column: ColumnId) -> ColumnId {
        ColumnId(self.first + self.classes.find((column.0 - self.first) as usize) as u32)
    }

    /// The classes that span several leaves, each leaf numbered by `rank`. Adds to each leaf's
    /// `filters` the equalities within it, and the tests that its columns' equals have to pass.
    pub fn finish(
        mut self,
        region: &Region<'_>,
        rank: &[usize],
        filters: &mut [Vec<Scalar>],
    ) -> Vec<Vec<Member>> {
        let tests = self.tests(filters);
        let mut members = Vec::with_capacity(16);
        for column in std::mem::take(&mut self.equated).iter() {
            let (root, leaf) = (self.root(column), region.leaf_of(column));
            members.push((root, Member { leaf: rank[leaf], column }));
            let copies = tests.get(&root).into_iter().flatten();
            filters[leaf].extend(copies.map(|test| on_column(test, column)));
        }
        members.sort_unstable();

        let mut classes = Vec::new();
        for equal in members.chunk_by(|a, b| a.0 == b.0) {
            let mut class: Vec<Member> = Vec::with_capacity(equal.len());
            let is_equality = |test: &Scalar| matches!(test, Scalar::Compare(Comparison::Eq, _));
            let is_constant = || tests.get(&equal[0].0).into_iter().flatten().any(is_equality);
            for &(_, member) in equal {
                match class.last() {
                    // Two columns that equal one constant need no test against each other.
                    Some(first) if first.leaf == member.leaf && is_constant() => {}
                    Some(first) if first.leaf == member.leaf => {
                        let within = Scalar::Column(first.column).equals(member.column);
                        filters[region.leaf_of(member.column)].push(within);
                    }
                    _ => class.push(member),
                }
            }
            classes.extend((class.len() > 1).then_some(class));
        }
        classes.sort_unstable();
        classes
    }

    /// For each class, the comparisons with constants that hold for it, written on its root.
    fn tests(&mut self, filters: &[Vec<Scalar>]) -> FxHashMap<ColumnId, Vec<Scalar>> {
        let mut tests: FxHashMap<ColumnId, Vec<Scalar>> = FxHashMap::default();
        for filter in filters.iter().flatten() {
            if let Some(column) = filter.tested_column().filter(|&c| self.equated.contains(c)) {
                let root = self.root(column);
                tests.entry(root).or_default().push(on_column(filter, root));
            }
        }
        let is_short = |list: &mut Vec<Scalar>| {
            deduplicate(list);
            list.len() <= MOST_COPIED_TESTS
        };
        tests.retain(|_, list| is_short(list));
        // Of a chain of such joins, the lowest passes its tests on first.
        for keys in std::mem::take(&mut self.one_way) {
            let [left, right] = keys.map(|column| self.root(column));
            let Some(known) = tests.get(&left) else { continue };
            let mut list: Vec<_> = known.iter().map(|test| on_column(test, right)).collect();
            list.extend(tests.remove(&right).into_iter().flatten());
            if is_short(&mut list) {
                tests.insert(right, list);
            }
        }
        tests
    }
}

fn on_column(test: &Scalar, column: ColumnId) -> Scalar {
    test.substitute(&|_| Scalar::Column(column))
}
