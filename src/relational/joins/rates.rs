//! The parts of a join's cost that can be told before its inputs are known.

use super::magnitude::Magnitude;
use crate::Cost;
use crate::relational::JoinRates;

const SHAVE: f64 = 1.0 - 1e-9;
/// Five of these still add up truly as a [`Cost`].
const MOST: f64 = 3e24;

/// Turns rows into shares of a bound, at the cost model's [`JoinRates`].
///
/// An operator's cost is rounded once, but a bound adds up to five shares of it, each rounded by
/// itself. They are shaved so that their sum is never the greater. Where output is all that costs,
/// there is one share and nothing is shaved, so the bound can tie with the cost and prune by rank.
#[derive(Clone, Copy)]
pub(super) struct Shares {
    pub rates: JoinRates,
    most: f64,
}

impl Shares {
    pub fn new(rates: JoinRates) -> Self {
        let JoinRates { input, smaller, output } = rates;
        if input == 0.0 && smaller == 0.0 {
            return Shares { rates, most: f64::MAX };
        }
        let rates =
            JoinRates { input: input * SHAVE, smaller: smaller * SHAVE, output: output * SHAVE };
        Shares { rates, most: MOST }
    }

    #[inline]
    fn share(&self, rate: f64, rows: f64) -> Cost {
        if rate == 0.0 { Cost::ZERO } else { Cost::new((rate * rows).min(self.most)) }
    }

    /// A share that is never the whole of an operator's cost.
    #[inline]
    pub fn shaved(cost: f64) -> Cost {
        Cost::new((cost * SHAVE).min(MOST))
    }

    /// For reading an input.
    #[inline]
    pub fn input(&self, rows: f64) -> Cost {
        self.share(self.rates.input, rows)
    }

    /// For the smaller input, on top of reading it.
    #[inline]
    pub fn smaller(&self, rows: f64) -> Cost {
        self.share(self.rates.smaller, rows)
    }

    /// The same for an input that may be a leaf. That is costed from its own estimate, `leaf`,
    /// which can be under its weight.
    #[inline]
    pub fn smaller_of(&self, rows: Magnitude, leaf: f64) -> Cost {
        if self.rates.smaller == 0.0 { Cost::ZERO } else { self.smaller(rows.value().min(leaf)) }
    }

    /// For a whole join, on a cluster.
    #[inline]
    pub fn join(&self, left: f64, right: f64, rows: f64) -> Cost {
        let JoinRates { input, smaller, output } = self.rates;
        Shares::shaved(input * (left + right) + smaller * left.min(right) + output * rows)
    }

    /// For putting out a result.
    #[inline]
    pub fn output(&self, rows: f64) -> Cost {
        self.share(self.rates.output, rows)
    }

    /// For putting out a result that another join reads.
    #[inline]
    pub fn intermediate(&self, rows: f64) -> Cost {
        self.output(rows) + self.input(rows)
    }
}
