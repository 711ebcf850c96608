//! The least that a join pays on a cluster to bring its inputs together.

use super::rates::Shares;
use crate::relational::{Cluster, Distribution, JoinRates, Relational};
use crate::{Cost, Input};

/// What it takes to have an input of a join hashed, or on every worker.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    /// A table that declares no distribution. Either takes an exchange.
    Table,
    /// A join. It may come out hashed as needed, but copies take an exchange.
    Join,
    /// Anything else. Either may be free.
    Unknown,
}

impl Source {
    pub fn of_leaf(leaf: &Input<'_, Relational>) -> Source {
        match leaf.estimate.scan().filter(|_| leaf.provided.distribution == Distribution::Any) {
            Some(scan) if scan.table.layout.distribution == Distribution::Any => Source::Table,
            _ => Source::Unknown,
        }
    }
}

/// A bound on what a join and the exchanges directly below it cost beyond the same join on one
/// machine, whose cost is taken to be what `rates` give. Each input has a source and so many rows.
pub(super) fn least(cluster: &Cluster, rates: &JoinRates, inputs: [(Source, f64); 2]) -> Cost {
    let shuffle =
        |(source, rows)| if source == Source::Table { cluster.shuffle(rows) } else { 0.0 };
    let smaller = inputs[0].1.min(inputs[1].1);
    let broadcast = |(source, rows): (Source, f64), (_, other): (Source, f64)| {
        let copies = cluster.unshared(rows);
        let built = rates.input * (copies - rows) + rates.smaller * (copies.min(other) - smaller);
        built + if source == Source::Unknown { 0.0 } else { cluster.collect(rows) }
    };
    let [a, b] = inputs;
    Shares::shaved((shuffle(a) + shuffle(b)).min(broadcast(a, b)).min(broadcast(b, a)))
}
