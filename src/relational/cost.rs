//! What operators cost.

use super::{Join, Op, Phase};

/// Gives each physical operator's own cost from row counts. Any unit will do.
pub trait CostModel: Send + Sync + 'static {
    /// The cost of a join. `build` is the rows of the input that it holds in memory, or of the
    /// left input of a merge join; `probe` is the rows of the other; `rows` is its result.
    fn join(&self, algorithm: Algorithm, join: &Join, build: f64, probe: f64, rows: f64) -> f64;

    /// No more than [`CostModel::join`] gives for any way to join these inputs. The closer it is
    /// to the cheapest way, the more the search prunes; if it is equal, ties are pruned too.
    fn join_floor(&self, left: f64, right: f64, rows: f64) -> f64;

    /// What every join costs at least for each row. It bounds joins whose inputs are not known yet.
    fn join_rates(&self) -> JoinRates;

    /// The cost of an operator that is not a join. `input` is the rows of all its inputs.
    /// Exchanges have their costs in the [`Cluster`](super::Cluster).
    fn other(&self, op: &Op, input: f64, rows: f64) -> f64;
}

/// No join costs less than `input · (left + right) + smaller · min(left, right) + output · rows`.
/// All zeros are always safe, and prune least.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct JoinRates {
    /// For each row of either input.
    pub input: f64,
    /// For each row of the smaller input, on top of that.
    pub smaller: f64,
    /// For each row of the result.
    pub output: f64,
}

/// How a join runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Algorithm {
    /// [`Op::HashJoin`].
    Hash,
    /// [`Op::MergeJoin`].
    Merge,
    /// [`Op::NestedLoopJoin`].
    NestedLoop,
}

/// The default cost model: so much for each row. All its constants must be zero or more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RowCosts {
    /// For each row that a scan reads.
    pub scan: f64,
    /// For each row that goes into a filter, a projection or an opaque operator.
    pub compute: f64,
    /// For each row that a join holds in memory.
    pub build: f64,
    /// For each row of a join's other input.
    pub probe: f64,
    /// For each input row of a join or an aggregate, and each key after its first.
    pub key: f64,
    /// For each row that a join puts out.
    pub output: f64,
    /// For each input row of a merge join or a streaming aggregate, on top of what hashing costs.
    pub merge: f64,
    /// For each pair of rows that nested loops test, on top of what a hash join costs.
    pub pair: f64,
    /// For each row that goes into an aggregate.
    pub aggregate: f64,
    /// For each group that an aggregate puts out.
    pub group: f64,
    /// For each of the `n log₂ n` comparisons of a sort.
    pub sort: f64,
}

impl Default for RowCosts {
    /// What `scripts/fit_costs.py` measures of DataFusion's operators, in units of one probing row.
    /// Only `merge` is not measured: it is above zero so that a tie goes to the hash join.
    fn default() -> Self {
        RowCosts {
            scan: 6.5,
            compute: 0.75,
            build: 5.5,
            probe: 1.0,
            key: 1.0,
            output: 1.0,
            merge: 0.5,
            pair: 0.25,
            aggregate: 1.75,
            group: 11.5,
            sort: 1.0,
        }
    }
}

impl RowCosts {
    #[inline]
    fn hash_join(&self, build: f64, probe: f64, rows: f64) -> f64 {
        self.build * build + self.probe * probe + self.output * rows
    }
}

impl CostModel for RowCosts {
    #[inline]
    fn join(&self, algorithm: Algorithm, join: &Join, build: f64, probe: f64, rows: f64) -> f64 {
        let more_keys = self.key * join.keys.len().saturating_sub(1) as f64 * (build + probe);
        more_keys
            + match algorithm {
                Algorithm::Hash => self.hash_join(build, probe, rows),
                Algorithm::Merge => {
                    self.join_floor(build, probe, rows) + self.merge * (build + probe)
                }
                Algorithm::NestedLoop => {
                    self.hash_join(build, probe, rows) + self.pair * build * probe
                }
            }
    }

    #[inline]
    fn join_floor(&self, left: f64, right: f64, rows: f64) -> f64 {
        self.hash_join(left, right, rows).min(self.hash_join(right, left, rows))
    }

    fn join_rates(&self) -> JoinRates {
        let RowCosts { build, probe, output, .. } = *self;
        JoinRates { input: build.min(probe), smaller: (build - probe).abs(), output }
    }

    fn other(&self, op: &Op, input: f64, rows: f64) -> f64 {
        match op {
            Op::Scan(_) => self.scan * rows,
            Op::Aggregate(aggregate) | Op::StreamAggregate(aggregate) => {
                let keys = aggregate.groups.len().saturating_sub(1) as f64;
                let each = self.aggregate + self.key * keys;
                let merge = if let Op::Aggregate(_) = op { 0.0 } else { self.merge * input };
                // The rows that a partial phase passes on are charged to the final one.
                merge
                    + match aggregate.phase {
                        Phase::Partial => each * (input - rows).max(0.0),
                        Phase::Whole | Phase::Final => each * input + self.group * rows,
                    }
            }
            Op::Sort(_) => self.sort * rows * rows.max(2.0).log2(),
            Op::TopN(..) => self.sort * (input - rows + rows * rows.max(2.0).log2()),
            Op::OrderBy(_) | Op::Limit { .. } => 0.0,
            _ => self.compute * input,
        }
    }
}

/// C_out, the measure of the literature: a join costs the rows that it puts out, and all else is
/// free.
#[derive(Clone, Copy, Debug, Default)]
pub struct COut;

impl CostModel for COut {
    fn join(&self, _: Algorithm, _: &Join, _: f64, _: f64, rows: f64) -> f64 {
        rows
    }

    fn join_floor(&self, _: f64, _: f64, rows: f64) -> f64 {
        rows
    }

    fn join_rates(&self) -> JoinRates {
        JoinRates { output: 1.0, ..JoinRates::default() }
    }

    fn other(&self, _: &Op, _: f64, _: f64) -> f64 {
        0.0
    }
}
