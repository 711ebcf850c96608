//! Rows and selectivities as integer logarithms.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub};

/// A factor, as its base-2 logarithm in fixed point. Adding two multiplies the factors.
///
/// Integers add up alike in any order. So the rows of a set depend on the set alone, to the last
/// bit; a foreign-key join keeps exactly its rows; and a bound that is put together from the same
/// factors is never a rounding error above the truth. Nor can a thousand factors overflow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Magnitude(i64);

const STEPS: f64 = (1u64 << 34) as f64;

impl Magnitude {
    /// A factor of one.
    pub const ONE: Magnitude = Magnitude(0);

    /// `factor` must be finite and above zero.
    pub fn of(factor: f64) -> Self {
        Magnitude((factor.log2() * STEPS).round() as i64)
    }

    /// The factor, or the nearest one that leaves a cost model room to multiply two.
    #[inline]
    pub fn value(self) -> f64 {
        (self.0 as f64 / STEPS).clamp(-500.0, 500.0).exp2()
    }
}

impl Add for Magnitude {
    type Output = Magnitude;

    #[inline]
    fn add(self, other: Magnitude) -> Magnitude {
        Magnitude(self.0.wrapping_add(other.0))
    }
}

impl AddAssign for Magnitude {
    #[inline]
    fn add_assign(&mut self, other: Magnitude) {
        *self = *self + other;
    }
}

impl Sub for Magnitude {
    type Output = Magnitude;

    #[inline]
    fn sub(self, other: Magnitude) -> Magnitude {
        Magnitude(self.0.wrapping_sub(other.0))
    }
}

impl Sum for Magnitude {
    #[inline]
    fn sum<I: Iterator<Item = Magnitude>>(factors: I) -> Magnitude {
        factors.fold(Magnitude::ONE, Add::add)
    }
}
