//! Costs as integers, so that sums, bounds and limits made by subtraction are exact.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub};

/// A cost in fixed point. Addition and subtraction saturate, and infinity absorbs both.
///
/// A model gives each operator's cost as an `f64`, which [`Cost::new`] rounds once. Floats would
/// let the order of additions decide between two plans, and that order varies with threads.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(Rust, packed(8))]
pub struct Cost(u128);

/// One unit of a model's cost is `2^FRACTION_BITS` steps.
const FRACTION_BITS: u32 = 24;
/// Costs below `2^LINEAR_BITS` (about 2·10²⁵) add up truly. Larger ones only keep their order.
const LINEAR_BITS: u32 = 84;
/// The low bits of an `f64` that rounding drops, so that costs equal but for noise tie.
const NOISE_BITS: u32 = 18;
/// The bits of a packed cost that hold its leading digits; the rest hold a shift.
const PACKED_BITS: u32 = 57;

impl Cost {
    /// No cost at all.
    pub const ZERO: Cost = Cost(0);
    /// More than any plan costs.
    pub const INFINITE: Cost = Cost(u128::MAX);
    /// The least difference between two costs.
    pub(crate) const STEP: Cost = Cost(1);

    /// Rounds one operator's cost to about ten digits. A larger `f64` never gives a smaller
    /// `Cost`, and none gives [`Cost::INFINITE`]. Negative numbers and NaN give zero.
    #[inline]
    pub fn new(cost: f64) -> Cost {
        const STEPS: f64 = (1u64 << FRACTION_BITS) as f64;
        const LINEAR_END: f64 = (1u128 << LINEAR_BITS) as f64;

        let cost = if cost > 0.0 { cost } else { 0.0 };
        let bits = (cost.to_bits() + (1 << (NOISE_BITS - 1))) >> NOISE_BITS << NOISE_BITS;
        let steps = f64::from_bits(bits) * STEPS;
        if steps < i64::MAX as f64 {
            Cost(steps as i64 as u128)
        } else if steps < LINEAR_END * STEPS {
            Cost(steps as u128)
        } else {
            let beyond = u128::from(bits - LINEAR_END.to_bits());
            Cost((1 << (LINEAR_BITS + FRACTION_BITS)) + (beyond << 46))
        }
    }

    /// The cost in the model's units, unless it is too large to have been added up truly.
    pub(crate) fn units(self) -> Option<f64> {
        let linear = self.0 < 1 << (LINEAR_BITS + FRACTION_BITS);
        linear.then(|| self.0 as f64 / (1u64 << FRACTION_BITS) as f64)
    }

    /// Rounds down to one word, for an atomic. Packed costs compare as costs do.
    #[inline]
    pub(crate) fn pack(self) -> u64 {
        if self == Cost::INFINITE {
            return u64::MAX;
        }
        let shift = (u128::BITS - self.0.leading_zeros()).saturating_sub(PACKED_BITS);
        u64::from(shift) << PACKED_BITS | (self.0 >> shift) as u64
    }

    /// The inverse of [`Cost::pack`].
    #[inline]
    pub(crate) fn unpack(word: u64) -> Cost {
        match word >> PACKED_BITS {
            0 => Cost(word.into()),
            _ if word == u64::MAX => Cost::INFINITE,
            shift => Cost(u128::from(word & ((1 << PACKED_BITS) - 1)) << shift),
        }
    }

    /// The least cost, from this one up, that packing does not round.
    #[inline]
    pub(crate) fn round_up(self) -> Cost {
        let shift = (u128::BITS - self.0.leading_zeros()).saturating_sub(PACKED_BITS);
        let dropped = (1 << shift) - 1;
        self.0.checked_add(dropped).map_or(Cost::INFINITE, |sum| Cost(sum & !dropped))
    }

    /// The cost in two words, with nothing lost.
    #[inline]
    pub(crate) fn words(self) -> [u64; 2] {
        [self.0 as u64, (self.0 >> u64::BITS) as u64]
    }

    #[inline]
    pub(crate) fn from_words([low, high]: [u64; 2]) -> Cost {
        Cost(u128::from(high) << u64::BITS | u128::from(low))
    }
}

impl Add for Cost {
    type Output = Cost;

    #[inline]
    fn add(self, other: Cost) -> Cost {
        Cost(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Cost {
    #[inline]
    fn add_assign(&mut self, other: Cost) {
        *self = *self + other;
    }
}

impl Sub for Cost {
    type Output = Cost;

    #[inline]
    fn sub(self, other: Cost) -> Cost {
        if self == Cost::INFINITE {
            return self;
        }
        Cost(self.0.saturating_sub(other.0))
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Cost>>(costs: I) -> Cost {
        costs.fold(Cost::ZERO, Add::add)
    }
}

impl fmt::Debug for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.units() {
            Some(units) => units.fmt(f),
            None if *self == Cost::INFINITE => f.write_str("infinite"),
            None => f.write_str("over 1e25"),
        }
    }
}
