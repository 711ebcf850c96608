//! A union-find.

/// Disjoint sets of numbers, for finding what is connected.
pub(super) struct Components(Vec<usize>);

impl Components {
    pub fn new(count: usize) -> Self {
        Components((0..count).collect())
    }

    /// The least number in the set of `item`.
    pub fn find(&mut self, mut item: usize) -> usize {
        while self.0[item] != item {
            self.0[item] = self.0[self.0[item]];
            item = self.0[item];
        }
        item
    }

    /// Returns whether the two were apart.
    pub fn unite(&mut self, a: usize, b: usize) -> bool {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b)] = a.min(b);
        a != b
    }
}
